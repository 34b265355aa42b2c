//! The profiler: one pass over a trace, which accumulates the sums and histograms of a [`Profile`].

use cohesim_protocols::OpKind;
use cohesim_timing::{Cause as Stage, Completed, Options};
use hdrhistogram::Histogram;
use indexmap::IndexMap;
use itertools::izip;

use super::breakdown::{Category, Component, Phase};
use super::critical_path::CriticalPath;
use super::effects::KernelTotals;
use super::lines::{self, LineLatencies, LineProfile};
use super::profile::{Distribution, Profile};
use super::root_cause::RootCause;
use crate::error::Error;
use crate::statistics::largest_first;
use crate::trace::columns::latency;
use crate::trace::filter::Selection;
use crate::trace::reader::Trace;

/// How many intervals the timeline has.
const INTERVALS: usize = 60;

impl Profile {
    /// The profile of the selected requests.
    pub fn of(selection: &Selection<'_>, options: &Options<'_>) -> Result<Self, Error> {
        Ok(profile(selection, options)?.0)
    }
}

/// Also gives the latency of every cache line, which is too large to keep in the profile.
pub fn profile(
    selection: &Selection<'_>,
    options: &Options<'_>,
) -> Result<(Profile, LineLatencies), Error> {
    let mut profiler = Profiler::new(selection.trace);
    selection.for_each_batch(options, &mut |launch, requests| {
        requests.iter().for_each(|it| profiler.add(launch, it));
        Ok(())
    })?;
    let worst = profiler.lines.worst(&|_, cycles| Some(cycles as f64));
    let worst = lines::profile(selection, &worst, options)?;
    let path = (selection.is_whole()).then(|| CriticalPath::of(selection.trace, options));
    let path = path.transpose()?.flatten();
    Ok((profiler.finish(worst, path), profiler.lines))
}

/// A number of requests or launches, and the sum of their cycles.
#[derive(Clone, Copy, Default)]
struct Total {
    count: u64,
    cycles: u64,
}

impl Total {
    fn add(&mut self, cycles: u64) {
        self.count += 1;
        self.cycles += cycles;
    }

    fn add_if_any(&mut self, cycles: u64) {
        self.count += u64::from(cycles > 0);
        self.cycles += cycles;
    }
}

/// The requests of one launch, and the cycles between which they were in flight.
struct LaunchRequests {
    total: Total,
    first_issue: u64,
    last_completion: u64,
}

struct Profiler<'a> {
    trace: &'a Trace,
    kinds: [(Total, Histogram<u64>); OpKind::ALL.len()],
    causes: [Total; RootCause::ALL.len()],
    /// The cycles of each root cause, indexed as the trace's kernel names are.
    causes_by_kernel: Vec<[u64; RootCause::ALL.len()]>,
    stages: [Total; Stage::ALL.len()],
    launches: Vec<LaunchRequests>,
    /// The last entry is for the requests that lie in no buffer.
    buffers: Vec<Total>,
    /// The first entry is for the requests that have no source line.
    sources: Vec<Total>,
    lines: LineLatencies,
    intervals: [Total; INTERVALS],
    interval_cycles: u64,
}

impl<'a> Profiler<'a> {
    fn new(trace: &'a Trace) -> Self {
        let histogram = || Histogram::new_with_max(1 << 48, 3).expect("the bounds are valid");
        let launches = trace.launches.iter().map(|launch| LaunchRequests {
            total: Total::default(),
            first_issue: launch.end,
            last_completion: launch.start,
        });
        Self {
            trace,
            kinds: OpKind::ALL.map(|_| (Total::default(), histogram())),
            causes: Default::default(),
            causes_by_kernel: vec![Default::default(); trace.kernel_names.len()],
            stages: Default::default(),
            launches: launches.collect(),
            buffers: vec![Total::default(); trace.buffers.len() + 1],
            sources: vec![Total::default(); trace.sources.len() + 1],
            lines: LineLatencies::default(),
            intervals: [Total::default(); INTERVALS],
            interval_cycles: trace.launches.last().map_or(0, |it| it.end) / INTERVALS as u64 + 1,
        }
    }

    fn add(&mut self, launch: usize, request: &Completed) {
        let cycles = latency(request);
        let completion = request.issued + cycles;
        let (total, histogram) = &mut self.kinds[request.class.kind as usize];
        total.add(cycles);
        histogram.saturating_record(cycles);
        let kernel = &mut self.causes_by_kernel[self.trace.launches[launch].kernel];
        let shares = RootCause::attribute(request);
        for (total, in_kernel, share) in izip!(&mut self.causes, kernel, shares) {
            total.add_if_any(share);
            *in_kernel += share;
        }
        for (total, share) in self.stages.iter_mut().zip(request.parts) {
            total.add_if_any(share.into());
        }
        let launch = &mut self.launches[launch];
        launch.total.add(cycles);
        launch.first_issue = launch.first_issue.min(request.issued);
        launch.last_completion = launch.last_completion.max(completion);
        let buffer = self.trace.buffer_of(request);
        self.buffers[buffer.unwrap_or(self.trace.buffers.len())].add(cycles);
        if let Some(source) = self.sources.get_mut(request.source as usize) {
            source.add(cycles);
        }
        if request.class.kind != OpKind::Fence {
            self.lines.add(request.address, cycles);
            let interval = (completion / self.interval_cycles).min(INTERVALS as u64 - 1);
            self.intervals[interval as usize].add(cycles);
        }
    }

    fn component(&self, (category, total): (Category, Total)) -> Component {
        Component {
            category,
            count: total.count,
            nanoseconds: self.trace.nanoseconds(total.cycles),
        }
    }

    /// Merges the totals of kernels or buffers that share a name, and puts the largest first.
    fn merged(&self, totals: &mut dyn Iterator<Item = (Category, Total)>) -> Vec<Component> {
        let mut merged = IndexMap::<Category, Total>::new();
        for (category, Total { count, cycles }) in totals.filter(|(_, it)| it.count > 0) {
            let total = merged.entry(category).or_default();
            (total.count, total.cycles) = (total.count + count, total.cycles + cycles);
        }
        let components = merged.into_iter().map(|it| self.component(it));
        largest_first(components.collect(), |it| it.nanoseconds)
    }

    fn distribution(&self, (total, histogram): &(Total, Histogram<u64>)) -> Distribution {
        let trace = self.trace;
        let quantile = |share| trace.nanoseconds(histogram.value_at_quantile(share));
        let (mut tail, mut left) = (Vec::<[f64; 2]>::new(), total.count);
        for bucket in histogram.iter_recorded() {
            let share = left as f64 / total.count as f64;
            let latency = trace.nanoseconds(bucket.value_iterated_to());
            left -= bucket.count_at_value();
            // Points that are closer than this would fall on one pixel of a chart.
            let is_apart = |last: &[f64; 2]| latency > 1.02 * last[0] || share < 0.9 * last[1];
            if left == 0 || tail.last().is_none_or(is_apart) {
                tail.push([latency, share]);
            }
        }
        Distribution {
            count: total.count,
            mean: trace.nanoseconds(total.cycles) / total.count as f64,
            min: quantile(0.0),
            p25: quantile(0.25),
            p50: quantile(0.5),
            p75: quantile(0.75),
            p99: quantile(0.99),
            p999: quantile(0.999),
            max: quantile(1.0),
            tail,
        }
    }

    fn phases_and_kernels(&self) -> (Vec<Component>, Vec<KernelTotals>) {
        let (trace, run) = (self.trace, self.trace.run());
        let (mut before, mut busy, mut after) = (0, vec![0; trace.kernel_names.len()], 0);
        for (launch, requests) in trace.launches.iter().zip(&self.launches) {
            let first = requests.first_issue.max(launch.start);
            let last = requests.last_completion.clamp(first, launch.end);
            before += first - launch.start;
            busy[launch.kernel] += last - first;
            after += launch.end - last;
        }
        let phases = [
            (Phase::Host, run.nanoseconds - run.kernel_nanoseconds),
            (Phase::Launch, trace.nanoseconds(before)),
            (Phase::Requests, trace.nanoseconds(busy.iter().sum())),
            (Phase::Finish, trace.nanoseconds(after)),
        ];
        let phases = phases.map(|(phase, nanoseconds)| Component {
            category: Category::Phase(phase),
            count: run.kernels,
            nanoseconds,
        });
        let kernels = izip!(&trace.kernel_names, busy, &self.causes_by_kernel);
        let kernels = kernels.map(|(name, busy, causes)| KernelTotals {
            name: name.clone(),
            time: trace.nanoseconds(busy),
            latency: causes.map(|cycles| trace.nanoseconds(cycles)),
        });
        (phases.into(), kernels.collect())
    }

    fn finish(
        &self,
        worst_lines: Vec<LineProfile>,
        critical_path: Option<CriticalPath>,
    ) -> Profile {
        let (trace, component) = (self.trace, |it| self.component(it));
        let kinds = OpKind::ALL.into_iter().zip(&self.kinds);
        let accesses = kinds.clone().filter(|(kind, _)| *kind != OpKind::Fence);
        let present = kinds.filter(|(_, (total, _))| total.count > 0);
        let causes = izip!(RootCause::ALL.map(Category::RootCause), self.causes);
        let stages = izip!(Stage::ALL.map(Category::Stage), self.stages);
        let buffers = (trace.buffers.iter()).map(|buffer| Category::Named(buffer.name.clone()));
        let sources = trace.sources.iter().cloned().map(Category::Named);
        let kernel_of = |launch| Category::Named(trace.kernel_name(launch).to_owned());
        let launches = || (0..trace.launches.len()).map(kernel_of);
        let durations = trace.launches.iter().map(|launch| Total {
            count: 1,
            cycles: launch.end - launch.start,
        });
        let point = |(index, Total { count, cycles }): (u64, Total)| {
            let middle = trace.nanoseconds(self.interval_cycles) * (index as f64 + 0.5);
            (count > 0).then(|| [middle, trace.nanoseconds(cycles) / count as f64])
        };
        let (time_by_phase, kernels) = self.phases_and_kernels();
        Profile {
            requests: accesses.map(|(_, (total, _))| total.count).sum(),
            summed_nanoseconds: trace.nanoseconds(self.kinds.iter().map(|it| it.0.cycles).sum()),
            latency: (present.map(|(kind, it)| (kind, self.distribution(it)))).collect(),
            by_cause: causes.map(component).collect(),
            by_stage: stages.map(component).collect(),
            by_kernel: self.merged(&mut launches().zip(self.launches.iter().map(|it| it.total))),
            by_buffer: (self).merged(
                &mut buffers
                    .chain([Category::NoBuffer])
                    .zip(self.buffers.clone()),
            ),
            by_source: self.merged(&mut sources.zip(self.sources[1..].iter().copied())),
            worst_lines,
            all_lines_followed: self.lines.is_complete(),
            critical_path,
            time_by_phase,
            time_by_kernel: self.merged(&mut launches().zip(durations)),
            kernels,
            timeline: (0..).zip(self.intervals).map(point).collect(),
        }
    }
}
