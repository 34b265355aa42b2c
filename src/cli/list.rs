//! `cohesim list`.

use std::fmt::Write;

use anyhow::Result;
use cohesim_protocols::Source;
use serde::Serialize;

use super::Status;
use super::terminal::Terminal;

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
    let protocols = Source::built_in().map(|name| {
        let source = Source::open(name)?;
        let promises = Some(source.compile(&[])?.protocol.promise.name());
        Ok(Entry {
            name: name.to_owned(),
            summary: source.summary().to_owned(),
            promises,
        })
    });
    let library = Library {
        protocols: protocols.collect::<Result<_>>()?,
        systems: Vec::new(),
        workloads: Vec::new(),
    };
    let mut text = String::new();
    for (title, entries) in [
        ("Protocols", &library.protocols),
        ("\nSystems", &library.systems),
        ("\nWorkloads", &library.workloads),
    ] {
        writeln!(text, "{title}")?;
        let width = entries
            .iter()
            .map(|entry| entry.name.len())
            .max()
            .unwrap_or(0);
        for Entry {
            name,
            summary,
            promises,
        } in entries
        {
            let promises = promises
                .map(|model| format!("{model:4}  "))
                .unwrap_or_default();
            writeln!(text, "  {name:width$}  {promises}{summary}")?;
        }
    }
    terminal.result(&library, text)?;
    Ok(Status::Done)
}
