//! A comparison as CSV.

use std::fmt::Display;
use std::io;

use cohesim_timing::Run;

use super::run::latencies;
use crate::labels::csv_text;
use crate::results::Comparison;

/// The name and the value of each column. The names are those of the JSON output, and new columns
/// go last.
fn columns(run: &Run) -> (Vec<String>, Vec<String>) {
    fn or_blank(value: Option<impl Display>) -> String {
        value.map(|it| it.to_string()).unwrap_or_default()
    }
    let (mut names, mut values) = (Vec::new(), Vec::new());
    let mut add = |name: &str, value: &dyn Display| {
        names.push(name.to_owned());
        values.push(value.to_string());
    };
    add("workload", &csv_text(&run.workload));
    add("system", &csv_text(&run.system));
    add("protocol", &csv_text(&run.protocol));
    for (key, value) in &run.sweep {
        add(&format!("sweep.{key}"), &csv_text(value));
    }
    add("verified", &run.verified);
    add("nanoseconds", &run.nanoseconds);
    add("kernel_nanoseconds", &run.kernel_nanoseconds);
    add("memory_instructions", &run.memory_instructions);
    add("requests", &run.requests);
    add("hit_rates.l1", &or_blank(run.hit_rates.l1));
    add("hit_rates.l2", &or_blank(run.hit_rates.l2));
    add("link_bytes", &run.link_bytes);
    add("dram_accesses", &run.dram_accesses);
    add("overflows", &run.overflows);
    add("rollovers", &run.rollovers);
    add("seconds", &run.seconds);
    for (kind, it) in latencies(run) {
        for (name, value) in [("mean", it.mean), ("p50", it.p50), ("p99", it.p99)] {
            add(&format!("latency.{}.{name}", kind.name()), &value);
        }
    }
    let (cpu, paging) = (run.cpu_latency.as_ref(), run.paging.as_ref());
    add("cpu_latency.mean", &or_blank(cpu.map(|it| it.mean)));
    add("cpu_latency.p99", &or_blank(cpu.map(|it| it.p99)));
    for (name, count) in [
        ("paging.faults", paging.map(|it| it.faults)),
        ("paging.bytes_moved", paging.map(|it| it.bytes_moved)),
        ("paging.bytes_unused", paging.map(|it| it.bytes_unused)),
        ("paging.ping_pongs", paging.map(|it| it.ping_pongs)),
    ] {
        add(name, &or_blank(count));
    }
    let needed = run.unbounded.values().map(|it| it.needed);
    add(
        "unbounded.needed",
        &or_blank(needed.reduce(u64::saturating_add)),
    );
    add("model_revision", &run.model_revision);
    (names, values)
}

impl Comparison {
    /// A heading, and a row for each run: what ran, the swept keys, and the run's figures.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (index, (names, values)) in self.runs.iter().map(columns).enumerate() {
            if index == 0 {
                writer.write_record(names)?;
            }
            writer.write_record(values)?;
        }
        writer.into_inner().map_err(|error| error.into_error())
    }
}
