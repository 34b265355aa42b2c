//! One run, as text.

use std::fmt;

use cohesim_timing::{Latencies, Run};

use crate::format::{
    Table, UNVERIFIED, bytes, caveats, counted, grouped, percent, printable, time,
};

/// Displays a run: its time, its latencies and where they went, and its traffic.
pub struct Summary<'a>(pub &'a Run);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = self.0;
        writeln!(f, "{}\n", self.title())?;
        let (total, kernels) = (time(run.nanoseconds), time(run.kernel_nanoseconds));
        writeln!(
            f,
            "time       {total}, of which {kernels} in {}",
            counted(run.kernels, "kernel")
        )?;
        writeln!(
            f,
            "requests   {} from {}, simulated in {:.2} s",
            grouped(run.requests),
            counted(run.memory_instructions, "memory instruction"),
            run.seconds
        )?;
        let (l1, l2) = (percent(run.hit_rates.l1), percent(run.hit_rates.l2));
        writeln!(f, "load hits  L1 {l1}, L2 {l2}")?;
        if !run.workload_counts.is_empty() {
            let counts = run.workload_counts.iter();
            let counts: Vec<_> = counts.map(|(name, it)| format!("{name} {it}")).collect();
            writeln!(f, "counts     {}", counts.join(", "))?;
        }
        if run.rollovers > 0 {
            let held = time(run.rollover_nanoseconds);
            writeln!(
                f,
                "rollovers  {}, which held the warps for {held}",
                run.rollovers
            )?;
        }
        if let Some(reads) = run.audited {
            writeln!(
                f,
                "audit      passed, with {} loads and atomics judged",
                grouped(reads)
            )?;
        }
        if let Some(cpu) = &run.cpu_latency {
            writeln!(
                f,
                "CPU loads  {:.0} ns on average, and {:.0} at p99",
                cpu.mean, cpu.p99
            )?;
        }
        if let Some(paging) = &run.paging {
            write!(f, "{}", crate::paging::PagingView(paging))?;
        }
        self.latencies(f)?;

        let mut links = Table::new(1, &["links", "bytes", "busiest"]);
        for (name, link) in &run.links {
            links.row([name.clone(), bytes(link.bytes), percent(link.utilisation)]);
        }
        let mut messages = Table::new(1, &["messages", "count", "bytes"]);
        for (name, sent) in run.messages.iter().filter(|(_, sent)| sent.count > 0) {
            messages.row([name.clone(), sent.count.to_string(), bytes(sent.bytes)]);
        }
        write!(f, "\n{links}\n{messages}")?;
        caveats(run).try_for_each(|caveat| write!(f, "\nwarning: {caveat}"))
    }
}

impl Summary<'_> {
    /// What ran, and whether it was certified.
    pub fn title(&self) -> String {
        let run = self.0;
        let standing = if run.verified {
            "certified"
        } else {
            UNVERIFIED
        };
        let (workload, system, protocol) = (&run.workload, &run.system, &run.protocol);
        printable(&format!(
            "{workload} on {system} with {protocol} ({standing})"
        ))
    }

    fn latencies(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Latencies {
            load,
            store,
            atomic,
            fence,
            ..
        } = &self.0.latency;
        let kinds = [
            ("load", load),
            ("store", store),
            ("atomic", atomic),
            ("fence", fence),
        ];
        let present = kinds.into_iter().filter(|kind| kind.1.count > 0);
        let (names, kinds): (Vec<_>, Vec<_>) = present.unzip();
        if kinds.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(1, &[&["latency, ns"], &names[..]].concat());
        let mut row = |name: &str, value: &dyn Fn(&cohesim_timing::Latency) -> f64| {
            let values = kinds.iter().map(|kind| format!("{:.0}", value(kind)));
            table.row(std::iter::once(name.to_owned()).chain(values));
        };
        row("p50", &|kind| kind.p50);
        row("p99", &|kind| kind.p99);
        row("mean", &|kind| kind.mean);
        for cause in load.causes.keys() {
            row(&format!("  {}", cause.name()), &|kind| kind.causes[cause]);
        }
        write!(f, "\n{table}")
    }
}
