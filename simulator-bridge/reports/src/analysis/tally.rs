//! The sums that make a profile.

use cohesim_protocols::OpKind;
use cohesim_timing::{Cause, Completed};
use hdrhistogram::Histogram;
use indexmap::IndexMap;
use itertools::izip;

use super::blame::Blame;
use super::effects::KernelCost;
use super::lines::{Costs, Line};
use super::profile::{NO_BUFFER, Part, Profile, Spread};
use crate::Trace;
use crate::format::key;
use crate::trace::latency;

/// Into how many spans the run's time is cut.
const SPANS: usize = 60;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub cycles: u64,
}

impl Sum {
    pub fn add(&mut self, cycles: u64) {
        self.count += 1;
        self.cycles += cycles;
    }

    fn add_if_any(&mut self, cycles: u64) {
        self.count += u64::from(cycles > 0);
        self.cycles += cycles;
    }

    fn part(self, trace: &Trace, name: &str, label: &str) -> Part {
        Part {
            name: name.to_owned(),
            label: label.to_owned(),
            count: self.count,
            nanoseconds: trace.nanoseconds(self.cycles),
        }
    }
}

/// Those that share a name become one, and the largest comes first.
pub fn by_name<'a>(trace: &Trace, sums: impl Iterator<Item = (&'a str, Sum)>) -> Vec<Part> {
    let mut merged = IndexMap::<&str, Sum>::new();
    for (name, Sum { count, cycles }) in sums.filter(|it| it.1.count > 0) {
        let sum = merged.entry(name).or_default();
        (sum.count, sum.cycles) = (sum.count + count, sum.cycles + cycles);
    }
    merged.sort_by_key(|_, sum| std::cmp::Reverse(sum.cycles));
    let parts = merged.iter().map(|(name, sum)| sum.part(trace, name, name));
    parts.collect()
}

pub struct Tally<'a> {
    trace: &'a Trace,
    kinds: [(Sum, Histogram<u64>); OpKind::ALL.len()],
    blames: [Sum; Blame::ALL.len()],
    /// Their cycles, for each name of a kernel.
    kernels: Vec<[u64; Blame::ALL.len()]>,
    stages: [Sum; Cause::ALL.len()],
    /// With each one's first issue and last completion.
    launches: Vec<(Sum, u64, u64)>,
    /// The last is for no buffer.
    buffers: Vec<Sum>,
    pub lines: Costs,
    spans: [Sum; SPANS],
    /// In cycles.
    span: u64,
}

impl<'a> Tally<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let histogram = || Histogram::new_with_max(1 << 48, 3).expect("the bounds are valid");
        let launches = trace.launches.iter();
        Self {
            trace,
            kinds: OpKind::ALL.map(|_| (Sum::default(), histogram())),
            blames: Default::default(),
            kernels: vec![Default::default(); trace.kernel_names.len()],
            stages: Default::default(),
            launches: launches
                .map(|it| (Sum::default(), it.ended, it.began))
                .collect(),
            buffers: vec![Sum::default(); trace.buffers.len() + 1],
            lines: Costs::default(),
            spans: [Sum::default(); SPANS],
            span: trace.launches.last().map_or(0, |it| it.ended) / SPANS as u64 + 1,
        }
    }

    pub fn add(&mut self, launch: usize, request: &Completed) {
        let cycles = latency(request);
        let completed = request.issued + cycles;
        let (sum, histogram) = &mut self.kinds[request.class.kind as usize];
        sum.add(cycles);
        histogram.saturating_record(cycles);
        let kernel = &mut self.kernels[self.trace.launches[launch].name];
        for (sum, in_kernel, share) in izip!(&mut self.blames, kernel, Blame::share_out(request)) {
            sum.add_if_any(share);
            *in_kernel += share;
        }
        for (sum, part) in self.stages.iter_mut().zip(request.parts) {
            sum.add_if_any(part.into());
        }
        let (sum, first, last) = &mut self.launches[launch];
        sum.add(cycles);
        (*first, *last) = (request.issued.min(*first), completed.max(*last));
        let buffer = self.trace.buffer_of(request);
        self.buffers[buffer.unwrap_or(self.trace.buffers.len())].add(cycles);
        if request.class.kind != OpKind::Fence {
            self.lines.add(request.address, cycles);
            self.spans[(completed / self.span).min(SPANS as u64 - 1) as usize].add(cycles);
        }
    }

    fn spread(&self, (sum, histogram): &(Sum, Histogram<u64>)) -> Spread {
        let at = |quantile| {
            self.trace
                .nanoseconds(histogram.value_at_quantile(quantile))
        };
        let (mut tail, mut left) = (Vec::<[f64; 2]>::new(), sum.count);
        for step in histogram.iter_recorded() {
            let share = left as f64 / sum.count as f64;
            let latency = self.trace.nanoseconds(step.value_iterated_to());
            left -= step.count_at_value();
            // Points closer than this fall on one pixel.
            let is_apart = |last: &[f64; 2]| latency > 1.02 * last[0] || share < 0.9 * last[1];
            if left == 0 || tail.last().is_none_or(is_apart) {
                tail.push([latency, share]);
            }
        }
        Spread {
            count: sum.count,
            mean: self.trace.nanoseconds(sum.cycles) / sum.count as f64,
            min: at(0.0),
            p25: at(0.25),
            p50: at(0.5),
            p75: at(0.75),
            p99: at(0.99),
            p999: at(0.999),
            max: at(1.0),
            tail,
        }
    }

    fn phases(&self) -> ([f64; 3], Vec<KernelCost>) {
        let trace = self.trace;
        let (mut phases, mut bodies) = ([0; 3], vec![0; self.kernels.len()]);
        for (launch, &(_, first, last)) in self.trace.launches.iter().zip(&self.launches) {
            let first = first.max(launch.began);
            let last = last.clamp(first, launch.ended);
            phases[0] += first - launch.began;
            phases[1] += last - first;
            phases[2] += launch.ended - last;
            bodies[launch.name] += last - first;
        }
        let kernels = izip!(&trace.kernel_names, bodies, &self.kernels);
        let kernels = kernels.map(|(name, body, blames)| KernelCost {
            name: name.clone(),
            time: trace.nanoseconds(body),
            blames: blames.map(|cycles| trace.nanoseconds(cycles)),
        });
        (phases.map(|it| trace.nanoseconds(it)), kernels.collect())
    }

    pub fn profile(&self, worst_lines: Vec<Line>) -> Profile {
        let trace = self.trace;
        let kinds = OpKind::ALL.into_iter().zip(&self.kinds);
        let accesses = kinds.clone().filter(|it| it.0 != OpKind::Fence);
        let present = kinds.filter(|(_, (sum, _))| sum.count > 0);
        let blames = Blame::ALL.into_iter().zip(self.blames);
        let stages = Cause::ALL.into_iter().zip(self.stages);
        let launches = self.launches.iter().enumerate();
        let buffers = trace.buffers.iter().map(|it| it.name.as_str());

        let point = |(index, Sum { count, cycles }): (u64, Sum)| {
            let middle = trace.nanoseconds(self.span) * (index as f64 + 0.5);
            (count > 0).then(|| [middle, trace.nanoseconds(cycles) / count as f64])
        };
        let (phases, kernels) = self.phases();
        Profile {
            requests: accesses.map(|(_, (sum, _))| sum.count).sum(),
            summed_nanoseconds: trace.nanoseconds(self.kinds.iter().map(|it| it.0.cycles).sum()),
            latency: present.map(|it| (it.0.name(), self.spread(it.1))).collect(),
            by_cause: (blames.map(|(it, sum)| sum.part(trace, &key(it), it.name()))).collect(),
            by_stage: (stages.map(|(it, sum)| sum.part(trace, &key(it), it.name()))).collect(),
            by_kernel: by_name(trace, launches.map(|it| (trace.kernel_name(it.0), it.1.0))),
            by_buffer: by_name(trace, buffers.chain([NO_BUFFER]).zip(self.buffers.clone())),
            worst_lines,
            all_lines_followed: self.lines.is_whole(),
            phases,
            kernels,
            timeline: (0..).zip(self.spans).map(point).collect(),
        }
    }
}
