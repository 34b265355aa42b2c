//! `cohesim list`.

use std::fmt::Write;

use anyhow::Result;
use cohesim_protocols::Source;
use cohesim_text::table::Table;
use cohesim_timing::System;
use cohesim_workloads::Workload;
use serde::Serialize;

use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(Serialize)]
struct Entry {
    name: String,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    promises: Option<&'static str>,
}

#[derive(Serialize)]
struct Library {
    protocols: Vec<Entry>,
    systems: Vec<Entry>,
    workloads: Vec<Entry>,
}

pub fn run(terminal: &Terminal) -> Result<Status> {
    let entry = |name: &str, summary: &str| Entry {
        name: name.to_owned(),
        summary: summary.to_owned(),
        promises: None,
    };
    let protocols = Source::built_in().map(|name| {
        let source = Source::open(name)?;
        let mut entry = entry(name, source.summary());
        entry.promises = Some(source.compile(&[])?.protocol.promise.name());
        Ok(entry)
    });
    let systems = System::built_in().map(|name| Ok(entry(name, System::open(name)?.summary())));
    let workloads = Workload::catalogue().map(|it| entry(it.name(), it.summary()));
    let library = Library {
        protocols: protocols.collect::<Result<_>>()?,
        systems: systems.collect::<Result<_>>()?,
        workloads: workloads.collect(),
    };
    let mut text = String::new();
    for (title, entries) in [
        ("Protocols", &library.protocols),
        ("\nSystems", &library.systems),
        ("\nWorkloads", &library.workloads),
    ] {
        let row = |entry: &Entry| {
            let mut row = vec![format!("  {}", entry.name)];
            row.extend(entry.promises.map(|promise| format!("{promise:4}")));
            row.push(entry.summary.clone());
            row
        };
        let (labels, rows) = (3, entries.iter().map(row).collect());
        write!(text, "{title}\n{}", Table { labels, rows })?;
    }
    terminal.print(&library, &text)?;
    Ok(Status::Done)
}
