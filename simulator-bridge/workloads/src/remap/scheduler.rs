//! CPU-GPU pipelining: what remapping costs the host, and whether it is ready when a kernel is due.
//!
//! Without `overlap` the GPUs wait for the host. With it, the host works while they run:
//! - jobs that last from round to round run as they were until their layout is ready;
//! - new jobs are prepared some rounds ahead, and dropped if they are late;
//! - data that the last round wrote is duplicated for the second half of a kernel during its first.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, mpsc::Sender};

use super::duplication::Copies;
use super::layout::Layout;
use super::method::{DataOrder, JobOrder, Method};
use super::program::{Arrays, Irregular};
use super::view::View;
use crate::builder::{Array, HostProgram, WORD};
use crate::parameters::{Overlap, Settings};
use crate::stream::{Counts, Error, Permutation, Step, Steps};

/// The settings of a run, and the buffers that its method adds.
struct Remapping {
    method: Method,
    /// The per cent of the warps to remap.
    share: u64,
    picoseconds: u64,
    overlap: Option<Overlap>,
    /// How many rounds ahead new jobs are prepared. Without it, one layout serves every round.
    depth: Option<u64>,
    index: Array,
    duplicate: Array,
}

impl Remapping {
    /// Allocates the method's buffers after the program's own, so that those keep their addresses.
    fn new(
        settings: &Settings,
        host: &mut HostProgram,
        [jobs, references, fields]: [u64; 3],
    ) -> Self {
        let method = settings.choice("remap", &Method::ALL);
        let mut array = |name, elements, needed| match needed {
            true => host.split(name, elements),
            false => Array::default(),
        };
        let indirect = method.0 != JobOrder::Original || method.1 == DataOrder::Relocated;
        let copies = fields * Copies::capacity(references);
        Self {
            method,
            share: settings.number("share"),
            picoseconds: settings.number("host_cost"),
            overlap: settings.overlap(),
            depth: settings.optional_number("depth"),
            index: array("job-index", jobs, indirect),
            duplicate: array("duplicate", copies, method.1 == DataOrder::Duplicated),
        }
    }
}

/// Runs `program` under the method that `settings` choose. `sizes` are the jobs and the references
/// of a round, and the fields that each reference gathers.
pub(crate) fn run(
    settings: &Settings,
    mut host: HostProgram,
    sizes: [u64; 3],
    program: Box<dyn Irregular>,
) -> Result<Steps, Error> {
    let scheduler = Scheduler {
        remapping: Remapping::new(settings, &mut host, sizes),
        program,
        counts: host.counts.clone(),
        permutations: host.permutations.clone(),
        steps: VecDeque::new(),
        round: 0,
        launches: 0,
        began: Vec::new(),
        busy_until: 0,
        clock: (0, 0),
        view: None,
        prepared: None,
        remapped: false,
        second_half: None,
        ended: false,
    };
    host.run(Box::new(scheduler))
}

struct Scheduler {
    remapping: Remapping,
    program: Box<dyn Irregular>,
    counts: Counts,
    permutations: Option<Sender<Permutation>>,
    steps: VecDeque<Step>,
    round: u64,
    launches: usize,
    /// When each round began. Times are nanoseconds for which kernels have run.
    began: Vec<u64>,
    busy_until: u64,
    /// A time, and how many launches it includes.
    clock: (u64, usize),
    /// The layout that the GPUs' arrays are in.
    view: Option<View>,
    /// A lasting layout that the host is working on, with the time that it needs.
    prepared: Option<(View, u64)>,
    remapped: bool,
    /// While the first half of a kernel runs: the view for its second half, and the steps that
    /// follow that.
    second_half: Option<(View, Vec<Step>)>,
    ended: bool,
}

impl Iterator for Scheduler {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        // Nothing is decided before the launches that it depends on have run.
        while self.steps.is_empty() && !self.ended {
            match self.second_half.take() {
                Some((view, after)) => self.finish_split(view, after),
                None => self.begin_round(),
            }
        }
        let step = self.steps.pop_front()?;
        self.launches += usize::from(matches!(step, Step::Kernel(_)));
        Some(step)
    }
}

impl Scheduler {
    fn now(&mut self) -> u64 {
        if let Some(overlap) = &self.remapping.overlap {
            let lengths = (self.clock.1..self.launches).map(|launch| overlap.of_launch(launch));
            self.clock = (
                lengths.fold(self.clock.0, u64::saturating_add),
                self.launches,
            );
        }
        self.clock.0
    }

    fn nanoseconds(&self, elements: u64) -> u64 {
        elements
            .saturating_mul(self.remapping.picoseconds)
            .div_ceil(1000)
    }

    /// The GPUs wait while the host works.
    fn wait(&mut self, nanoseconds: u64) {
        self.counts.add("host_wait_ns", nanoseconds);
        self.steps.push_back(Step::Think(nanoseconds));
    }

    fn whole(&self, layout: Layout) -> View {
        View {
            part: 0..layout.jobs.count() as u64,
            layout: Arc::new(layout),
            copies: None,
            index: self.remapping.index,
            duplicate: self.remapping.duplicate,
            counts: self.counts.clone(),
        }
    }

    fn begin_round(&mut self) {
        let Some(jobs) = self.program.jobs(self.round) else {
            return self.end();
        };
        let arrays = self.program.arrays(self.round);
        let kept = self.view.take();
        let kept = kept.filter(|view| Arc::ptr_eq(&view.layout.jobs, &jobs));
        let mut view = kept.unwrap_or_else(|| {
            self.remapped = false;
            self.whole(Layout::original(jobs))
        });
        let pending = !self.remapped && self.remapping.method != Method::NONE;
        let ready = match self.remapping.depth {
            _ if !pending => None,
            Some(depth) if self.remapping.overlap.is_some() => self.ahead(&view, &arrays, depth),
            _ => self.when_ready(&view, &arrays),
        };
        if let Some(ready) = ready {
            (view, self.remapped) = (ready, true);
            self.install(&view, &arrays);
        }
        self.view = Some(view.clone());
        let [before, after] = self.program.around(self.round, view.clone());
        self.steps.extend(before);
        if self.remapped && arrays.written && self.remapping.method.1 == DataOrder::Duplicated {
            if self.remapping.overlap.is_some() {
                return self.split(view, &arrays, after);
            }
            view = self.duplicated(&view, view.part.clone());
            self.fetch(&arrays);
            self.wait(self.nanoseconds(copied(&view, &arrays)));
            self.send_copies(&view, &arrays);
        }
        self.finish_round(view, after);
    }

    fn finish_round(&mut self, view: View, after: Vec<Step>) {
        if let Some(permutations) = &self.permutations {
            let _ = permutations.send(view.permutation(self.round));
        }
        if self.remapping.method != Method::NONE {
            let changed = view.layout.starts.is_some() || view.layout.slots.is_some();
            let changed = changed || view.layout.indirect || view.field_length() > 0;
            self.counts.add("remapped_rounds", changed.into());
        }
        self.steps
            .push_back(Step::Kernel(self.program.kernel(self.round, view)));
        self.steps.extend(after);
        self.round += 1;
    }

    /// Makes a layout, and returns it with the nanoseconds of that part of the work that needs
    /// nothing from the GPUs.
    fn prepare(&self, original: &View, arrays: &Arrays) -> (View, u64) {
        let Remapping { method, share, .. } = self.remapping;
        let layout = Layout::new(Arc::clone(&original.layout.jobs), method, share);
        let mut view = self.whole(layout);
        if method.1 == DataOrder::Duplicated && !arrays.written {
            view = self.duplicated(&view, view.part.clone());
        }
        let (layout, jobs) = (&view.layout, view.jobs());
        let words = |arrays: &[Array]| arrays.iter().map(|it| it.bytes / WORD).sum::<u64>();
        let references = jobs.references.columns.len() as u64;
        let mut elements = layout.examined + copied(&view, arrays);
        if layout.starts.is_some() {
            let by_job = (words(&arrays.by_job) + words(&arrays.outputs)) / jobs.count() as u64;
            let by_reference = 1 + words(&arrays.by_reference) / references.max(1);
            let row = |job: u32| jobs.references.row(job as usize).len() as u64;
            let moved = layout.moved().map(|job| by_job + by_reference * row(job));
            elements += moved.sum::<u64>();
        }
        if layout.slots.is_some() {
            elements += references + u64::from(!arrays.written) * words(&[arrays.gathered]);
        }
        elements += u64::from(layout.indirect) * jobs.count() as u64;
        let nanoseconds = self.nanoseconds(elements);
        (view, nanoseconds)
    }

    /// The layout of these jobs, if the GPUs wait for it or have run for long enough.
    fn when_ready(&mut self, original: &View, arrays: &Arrays) -> Option<View> {
        let prepared = self.prepared.take();
        let (view, needs) = prepared.unwrap_or_else(|| self.prepare(original, arrays));
        if self.remapping.overlap.is_none() {
            self.wait(needs);
        } else if self.now() < needs {
            self.prepared = Some((view, needs));
            return None;
        }
        Some(view)
    }

    /// The layout of these jobs, if the host has finished it since it met them `depth` rounds ago.
    fn ahead(&mut self, original: &View, arrays: &Arrays, depth: u64) -> Option<View> {
        let now = self.now();
        self.began.push(now);
        let known = self.began[self.round.checked_sub(depth)? as usize];
        let (view, needs) = self.prepare(original, arrays);
        let done = known.max(self.busy_until).saturating_add(needs);
        self.busy_until = done.min(now);
        self.adapt(done <= now).then_some(view)
    }

    /// Remaps more warps after a layout that was in time, and half as many after one that was late.
    /// Returns `in_time`.
    fn adapt(&mut self, in_time: bool) -> bool {
        let share = &mut self.remapping.share;
        *share = if in_time {
            100.min(*share + 10)
        } else {
            *share / 2
        };
        self.counts.add("shutdowns", (!in_time).into());
        in_time
    }

    /// Copies to the GPUs the arrays that a layout changes.
    fn install(&mut self, view: &View, arrays: &Arrays) {
        let (layout, mut changed) = (&view.layout, Vec::new());
        if layout.starts.is_some() {
            changed.extend(arrays.by_job.iter().chain(&arrays.by_reference));
        }
        if layout.starts.is_some() || layout.slots.is_some() {
            changed.push(arrays.indices);
        }
        if layout.slots.is_some() {
            if arrays.written {
                self.fetch(arrays);
                self.wait(self.nanoseconds(arrays.gathered.bytes / WORD));
            }
            changed.push(arrays.gathered);
        }
        changed.extend(layout.indirect.then_some(view.index));
        self.steps.extend(changed.into_iter().map(Array::copy_in));
        self.send_copies(view, arrays);
    }

    /// Brings `A` to the host, which has it already before the first round.
    fn fetch(&mut self, arrays: &Arrays) {
        self.steps
            .extend((self.round > 0).then(|| arrays.gathered.copy_out()));
    }

    fn duplicated(&self, view: &View, part: Range<u64>) -> View {
        let positions = part.start as usize..part.end as usize;
        let copies = Copies::new(&view.layout, positions, self.remapping.share);
        View {
            copies: Some(Arc::new(copies)),
            part,
            ..view.clone()
        }
    }

    fn send_copies(&mut self, view: &View, arrays: &Arrays) {
        let used = view.duplicate.part(0, copied(view, arrays));
        self.steps.extend((used.bytes > 0).then(|| used.copy_in()));
    }

    /// Runs the first half of a kernel as it is, while the host duplicates for the second.
    fn split(&mut self, view: View, arrays: &Arrays, after: Vec<Step>) {
        // A multiple of 64 is at the edge of a warp, whatever its width.
        let (middle, end) = (view.part.end / 128 * 64, view.part.end);
        let second = self.duplicated(&view, middle..end);
        if middle == 0 || second.field_length() == 0 {
            return self.finish_round(view, after);
        }
        self.fetch(arrays);
        let began = self.now();
        self.busy_until = began.saturating_add(self.nanoseconds(copied(&second, arrays)));
        let first = View {
            part: 0..middle,
            ..view
        };
        self.steps
            .push_back(Step::Kernel(self.program.kernel(self.round, first)));
        self.second_half = Some((second, after));
    }

    fn finish_split(&mut self, mut view: View, after: Vec<Step>) {
        let in_time = self.busy_until <= self.now();
        if !self.adapt(in_time) {
            view.copies = None;
        }
        self.send_copies(&view, &self.program.arrays(self.round));
        self.finish_round(view, after);
    }

    /// Puts relocated results back in order.
    fn end(&mut self) {
        let arrays = self.program.arrays(self.round.saturating_sub(1));
        if arrays.written && self.view.take().is_some_and(|it| it.layout.slots.is_some()) {
            self.wait(self.nanoseconds(arrays.gathered.bytes / WORD));
        }
        self.ended = true;
    }
}

/// The elements of `B`, over all fields.
fn copied(view: &View, arrays: &Arrays) -> u64 {
    view.field_length() * (arrays.gathered.bytes / WORD / view.jobs().elements as u64)
}
