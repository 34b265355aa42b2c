//! A comparison as CSV.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io;

use cohesim_protocols::Issue;
use cohesim_protocols::ir::Promise;
use cohesim_timing::{CacheLevel, Run, TrafficClass};
use itertools::Itertools;

use super::run::latencies;
use crate::labels::{csv_text, json_name};
use crate::results::Comparison;
use crate::set_up::bytes_per_gpu;

/// The name and the value of each column that every run has. The names are those of the JSON output,
/// and new columns go last.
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
    add(
        "promises",
        &or_blank(run.design.promises.map(Promise::name)),
    );
    add("issue", &or_blank(run.design.issue.map(Issue::name)));
    let hierarchy = run.design.hierarchy.as_ref();
    let levels = |levels: &[CacheLevel]| levels.iter().map(json_name).join(" ");
    add(
        "hierarchy.caches",
        &or_blank(hierarchy.map(|it| levels(&it.caches))),
    );
    add(
        "hierarchy.home",
        &or_blank(hierarchy.map(|it| json_name(it.home))),
    );
    add(
        "hierarchy.launch_empties",
        &or_blank(hierarchy.map(|it| levels(&it.launch_empties))),
    );
    add("storage.bytes_per_gpu", &or_blank(bytes_per_gpu(run)));
    add("seed", &run.seed);
    add("seeds", &run.seeds.len().max(1));
    add("interval.low", &or_blank(run.interval.map(|it| it[0])));
    add("interval.high", &or_blank(run.interval.map(|it| it[1])));
    for class in TrafficClass::ALL {
        let name = format!("link_bytes_by_class.{}", class.name());
        add(&name, &or_blank(run.link_bytes_by_class.get(&class)));
    }
    (names, values)
}

/// The settings of a run, by the names of their columns. Other runs may have other keys.
fn settings(run: &Run) -> BTreeMap<String, String> {
    let (design, tuned) = (&run.design, run.tuned.iter().flatten());
    let texts = [
        ("workload_parameters", &run.workload_parameters),
        ("system_settings", &design.system_settings),
    ];
    let texts = texts.into_iter().flat_map(|(field, values)| {
        (values.iter()).map(move |(key, value)| (format!("{field}.{key}"), csv_text(value)))
    });
    let parameters = design
        .protocol_parameters
        .iter()
        .map(|it| ("protocol_parameters", it));
    let numbers = parameters.chain(tuned.map(|it| ("tuned", it)));
    let numbers =
        numbers.map(|(field, (key, value))| (format!("{field}.{key}"), value.to_string()));
    texts.chain(numbers).collect()
}

impl Comparison {
    /// A heading, and a row for each run: what ran, the swept keys, the figures and the settings.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let settings = self.runs.iter().map(settings).collect_vec();
        let keys = BTreeSet::from_iter(settings.iter().flat_map(BTreeMap::keys));
        for (index, (names, mut values)) in self.runs.iter().map(columns).enumerate() {
            if index == 0 {
                writer.write_record(names.iter().chain(keys.iter().copied()))?;
            }
            let own = keys.iter().map(|&key| settings[index].get(key).cloned());
            values.extend(own.map(Option::unwrap_or_default));
            writer.write_record(values)?;
        }
        writer.into_inner().map_err(|error| error.into_error())
    }
}
