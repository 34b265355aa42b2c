//! A comparison as CSV.

use std::io;

use cohesim_timing::Run;

use crate::Comparison;

/// Named as in the JSON output. New ones go last.
fn figures(run: &Run) -> Vec<(String, String)> {
    let share = |rate: Option<f64>| rate.map(|it| it.to_string()).unwrap_or_default();
    let totals = [
        ("verified", run.verified.to_string()),
        ("nanoseconds", run.nanoseconds.to_string()),
        ("kernel_nanoseconds", run.kernel_nanoseconds.to_string()),
        ("memory_instructions", run.memory_instructions.to_string()),
        ("requests", run.requests.to_string()),
        ("hit_rates.l1", share(run.hit_rates.l1)),
        ("hit_rates.l2", share(run.hit_rates.l2)),
        ("link_bytes", run.link_bytes.to_string()),
        ("dram_accesses", run.dram_accesses.to_string()),
        ("overflows", run.overflows.to_string()),
        ("rollovers", run.rollovers.to_string()),
        ("seconds", run.seconds.to_string()),
    ];
    let mut figures = Vec::from(totals.map(|(name, value)| (name.to_owned(), value)));
    let all = &run.latency;
    for (kind, it) in [
        ("load", &all.load),
        ("store", &all.store),
        ("atomic", &all.atomic),
        ("fence", &all.fence),
    ] {
        for (name, value) in [("mean", it.mean), ("p50", it.p50), ("p99", it.p99)] {
            figures.push((format!("latency.{kind}.{name}"), value.to_string()));
        }
    }
    let (cpu, paging) = (run.cpu_latency.as_ref(), run.paging.as_ref());
    let optional = [
        ("cpu_latency.mean", cpu.map(|it| it.mean.to_string())),
        ("cpu_latency.p99", cpu.map(|it| it.p99.to_string())),
        ("paging.faults", paging.map(|it| it.faults.to_string())),
        (
            "paging.bytes_moved",
            paging.map(|it| it.bytes_moved.to_string()),
        ),
        (
            "paging.bytes_unused",
            paging.map(|it| it.bytes_unused.to_string()),
        ),
        (
            "paging.ping_pongs",
            paging.map(|it| it.ping_pongs.to_string()),
        ),
    ];
    figures.extend(optional.map(|(name, value)| (name.to_owned(), value.unwrap_or_default())));
    figures
}

/// Keeps a spreadsheet from taking a name for a formula.
pub(crate) fn as_text(name: &str) -> String {
    let formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{name}", if formula { "'" } else { "" })
}

impl Comparison {
    /// Writes a heading and a row for each run: what ran, the swept keys, and its figures.
    pub fn write_csv(&self, output: impl io::Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(output);
        for (index, run) in self.runs.iter().enumerate() {
            let names = [
                ("workload", &run.workload),
                ("system", &run.system),
                ("protocol", &run.protocol),
            ];
            let names = names
                .into_iter()
                .map(|(key, name)| (key.to_owned(), as_text(name)));
            let swept = run
                .sweep
                .iter()
                .map(|(key, it)| (format!("sweep.{key}"), as_text(it)));
            let (heading, row): (Vec<_>, Vec<_>) = names.chain(swept).chain(figures(run)).unzip();
            if index == 0 {
                writer.write_record(heading)?;
            }
            writer.write_record(row)?;
        }
        writer.flush()
    }
}
