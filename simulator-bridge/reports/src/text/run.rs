//! One run as text.

use std::cmp::Reverse;
use std::fmt;

use cohesim_protocols::OpKind;
use cohesim_text::name::printable;
use cohesim_text::number::{bytes, counted, grouped, percent, time};
use cohesim_text::table::Table;
use cohesim_timing::{Latency, Paging, Run};
use cohesim_workloads::{Counts, Workload};
use itertools::Itertools;

use super::transitions::TransitionCounts;
use crate::labels::{UNVERIFIED, settings_suffix};
use crate::results::Repetition;
use crate::set_up::{HIERARCHY, ISSUE, PROMISE, bits_per_line, bytes_per_gpu};

/// How many buffers the table of paging shows, the busiest first.
const TOP_BUFFERS: usize = 12;

/// Displays a run: its time, its latencies with their breakdown, and its traffic.
pub struct RunSummary<'a>(pub &'a Run);

impl RunSummary<'_> {
    /// What ran, and whether its protocol was certified.
    pub fn title(&self) -> String {
        let run = self.0;
        let status = if run.verified {
            "certified"
        } else if run.is_incomplete() {
            "incomplete: not certified"
        } else {
            UNVERIFIED
        };
        let at = (run.certified_at.as_ref()).map_or(String::new(), |it| format!(" at {it}"));
        let (workload, system, protocol) = (&run.workload, &run.system, &run.protocol);
        printable(&format!(
            "{workload} on {system} with {protocol} ({status}{at})"
        ))
    }
}

impl fmt::Display for RunSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = self.0;
        writeln!(f, "{}\n", self.title())?;
        write_design(f, run)?;
        let [total, in_kernels] = [run.nanoseconds, run.kernel_nanoseconds].map(time);
        let kernels = counted(run.kernels, "kernel");
        writeln!(f, "time       {total}, of which {in_kernels} in {kernels}")?;
        writeln!(
            f,
            "requests   {} from {}, simulated in {:.2} s",
            grouped(run.requests),
            counted(run.memory_instructions, "memory instruction"),
            run.seconds
        )?;
        let [l1, l2] = [run.hit_rates.l1, run.hit_rates.l2].map(percent);
        writeln!(f, "load hits  L1 {l1}, L2 {l2}")?;
        if !run.workload_counts.is_empty() {
            let mut counts = (run.workload_counts.iter()).map(|(name, it)| format!("{name} {it}"));
            writeln!(f, "counts     {}", counts.join(", "))?;
        }
        if !run.unbounded.is_empty() {
            writeln!(f, "unbounded  {}", unbounded_entries(run))?;
        }
        if run.rollovers > 0 {
            let (count, held) = (run.rollovers, time(run.rollover_nanoseconds));
            writeln!(f, "rollovers  {count}, which held the warps for {held}")?;
        }
        if let Some(reads) = run.audited.map(grouped) {
            writeln!(
                f,
                "audit      passed, with {reads} loads and atomics judged"
            )?;
        }
        if let Some(Latency { mean, p99, .. }) = &run.cpu_latency {
            writeln!(f, "CPU loads  {mean:.0} ns on average, and {p99:.0} at p99")?;
        }
        if let Some(paging) = &run.paging {
            write_paging(f, paging)?;
        }
        if let Some(table) = latency_table(run) {
            write!(f, "\n{table}")?;
        }
        let mut links = Table::new(1, &["links", "link bytes", "busiest"]);
        for (name, link) in &run.links {
            links.row([name.clone(), bytes(link.bytes), percent(link.utilisation)]);
        }
        let mut messages = Table::new(1, &["messages", "count", "bytes sent"]);
        for (name, sent) in run.messages.iter().filter(|(_, sent)| sent.count > 0) {
            messages.row([name.clone(), sent.count.to_string(), bytes(sent.bytes)]);
        }
        let mut classes = Table::new(1, &["class", "link bytes"]);
        for (class, &carried) in &run.link_bytes_by_class {
            classes.row([class.name().to_owned(), bytes(carried)]);
        }
        write!(f, "\n{links}\n{classes}\n{messages}")?;
        let counts = TransitionCounts::of([run]);
        if !counts.is_empty() {
            write!(
                f,
                "\nHandlers run, by event and state, with stalls in parentheses:"
            )?;
            (counts.tables().iter()).try_for_each(|table| write!(f, "\n{table}"))?;
        }
        (caveats(run).iter()).try_for_each(|caveat| write!(f, "\nwarning: {caveat}"))
    }
}

fn write_design(f: &mut fmt::Formatter<'_>, run: &Run) -> fmt::Result {
    let aspects = [PROMISE, ISSUE].into_iter().chain(HIERARCHY);
    let mut aspects = aspects.filter_map(|(name, value)| Some(format!("{name} {}", value(run)?)));
    writeln!(f, "set-up     {}", aspects.join("; "))?;
    if !run.design.protocol_parameters.is_empty() {
        let parameters = settings_suffix(&run.design.protocol_parameters);
        writeln!(f, "parameters{}", printable(&parameters))?;
    }
    if let Some(total @ 1..) = bytes_per_gpu(run) {
        let (total, bits) = (bytes(total), printable(&bits_per_line(run)));
        writeln!(f, "storage    {total} a GPU; bits a line: {bits}")?;
    }
    match run.seed {
        0 => Ok(()),
        seed => writeln!(f, "seed       {seed}"),
    }
}

/// The entries that each of a run's unbounded machines needed, and those that the system has for it.
pub fn unbounded_entries(run: &Run) -> String {
    let mut machines = run.unbounded.iter().map(|(name, entries)| {
        let [needed, provided] = [entries.needed, entries.provided].map(grouped);
        format!("{} needed {needed} of {provided} entries", printable(name))
    });
    machines.join(", ")
}

/// The run's latency for each kind of operation, loads first.
pub fn latencies(run: &Run) -> [(OpKind, &Latency); 4] {
    OpKind::ALL.map(|kind| match kind {
        OpKind::Load => (kind, &run.latency.load),
        OpKind::Store => (kind, &run.latency.store),
        OpKind::Atomic => (kind, &run.latency.atomic),
        OpKind::Fence => (kind, &run.latency.fence),
    })
}

/// A table with a column for each kind of operation that occurs, if any does.
fn latency_table(run: &Run) -> Option<Table> {
    let kinds = Vec::from_iter(latencies(run).into_iter().filter(|(_, it)| it.count > 0));
    let mut table = Table::new(1, &["latency, ns"]);
    table.rows[0].extend(kinds.iter().map(|(kind, _)| kind.name().to_owned()));
    let mut row = |name: &str, value: &dyn Fn(&Latency) -> f64| {
        let values = kinds.iter().map(|(_, it)| format!("{:.0}", value(it)));
        table.row([name.to_owned()].into_iter().chain(values));
    };
    row("p50", &|it| it.p50);
    row("p99", &|it| it.p99);
    row("mean", &|it| it.mean);
    for stage in run.latency.load.causes.keys() {
        row(&format!("  {}", stage.name()), &|it| it.causes[stage]);
    }
    (!kinds.is_empty()).then_some(table)
}

fn write_paging(f: &mut fmt::Formatter<'_>, paging: &Paging) -> fmt::Result {
    let (faults, on_host) = (paging.faults, paging.host_faults);
    let batches = counted(paging.batches, "batch");
    writeln!(
        f,
        "faults     {faults} in {batches}, and {on_host} on the host"
    )?;
    writeln!(
        f,
        "pages      {} to GPUs, {} between them, {} to the host, of which {} were evicted",
        paging.pages_to_gpus, paging.pages_between_gpus, paging.pages_to_host, paging.pages_evicted
    )?;
    let [moved, unused] = [paging.bytes_moved, paging.bytes_unused].map(bytes);
    writeln!(f, "moved      {moved}, of which {unused} was never used")?;
    if paging.throttles + paging.pins > 0 {
        let throttles = counted(paging.throttles, "throttle");
        writeln!(
            f,
            "thrashing  {throttles} and {}",
            counted(paging.pins, "pin")
        )?;
    }
    let mut buffers = Vec::from_iter(&paging.buffers);
    buffers.sort_by_key(|(_, it)| Reverse((it.pages_moved, it.faults)));
    let mut table = Table::new(
        1,
        &[
            "paging",
            "faults",
            "pages moved",
            "never used",
            "ping-pongs",
        ],
    );
    for (name, it) in buffers.into_iter().take(TOP_BUFFERS) {
        let [faults, moved, ping_pongs] =
            [it.faults, it.pages_moved, it.ping_pongs].map(|count| count.to_string());
        let unused = bytes(it.bytes_unused);
        table.row([printable(name), faults, moved, unused, ping_pongs]);
    }
    write!(f, "\n{table}")
}

/// What a reader must know before trusting a run's figures.
pub fn caveats(run: &Run) -> Vec<String> {
    let unchecked = |branch| format!("the run took a branch that no check took: {branch}");
    let mut caveats = Vec::from_iter(run.unchecked_handlers.iter().map(unchecked));
    if let count @ 1.. = run.overflows {
        caveats.push(format!(
            "{count} events took a way or an MSHR beyond those that the system has"
        ));
    }
    for (name, _) in run
        .unbounded
        .iter()
        .filter(|it| it.1.needed > it.1.provided)
    {
        caveats.push(format!(
            "`{name}` cannot evict, and was given more entries than the system has"
        ));
    }
    if let Some(&count) = run.workload_counts.get(Counts::UNKNOWN) {
        caveats.push(format!(
            "the trace has {} with addresses but an unknown opcode, or with a texture, surface or \
             bulk opcode but no addresses; each is timed as arithmetic",
            counted(count, "instruction")
        ));
    }
    if let Some(&count) = run.workload_counts.get(Counts::PARTIAL_WAITS) {
        caveats.push(format!(
            "the trace has {} at an mbarrier or a cluster's barrier; the first holds a warp only for \
             its own copies, and the second only for its own block",
            counted(count, "wait")
        ));
    }
    if let Some(&count) = run.workload_counts.get(Counts::CONTEXTS_WITHOUT_GPU) {
        caveats.push(format!(
            "the trace has {} more than the system has GPUs, so some take turns on one; raise `gpus`",
            counted(count, "CUDA context")
        ));
    }
    if let Some(&count) = run.workload_counts.get(Counts::CONTEXTS_LEFT_OUT) {
        caveats.push(format!(
            "the list's folder has {} besides this one; give the folder to run each on a GPU",
            counted(count, "CUDA context")
        ));
    }
    let generator = Workload::generator_of(&run.workload, &run.workload_parameters);
    if let Some(implied) = generator.filter(|it| it.name() != run.workload) {
        caveats.push(format!(
            "the file was read as a graph, so the run is PageRank: `{} --set graph=FILE`",
            implied.name()
        ));
    }
    caveats
}

impl fmt::Display for Repetition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let same = format!("{} requests and fences", grouped(self.same_requests));
        writeln!(f, "{}", RunSummary(&self.run))?;
        if self.spans_revisions() {
            let (old, new) = (self.recorded_revision, self.run.model_revision);
            writeln!(
                f,
                "the trace is from revision {old} of the timing model, and this is revision {new}, so \
                 a difference is not a regression; record it again"
            )?;
        }
        if self.identical {
            return writeln!(f, "identical: all {same}, and every figure");
        }
        write!(f, "different: the first {same} agree")?;
        match &self.different_figures[..] {
            [] => writeln!(f),
            figures => writeln!(f, ", and these figures do not: {}", figures.join(", ")),
        }
    }
}
