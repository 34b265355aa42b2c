//! Data relocation and job swapping: where a method puts each job and each element.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::grouping::{label_assign_move, swap};
use super::jobs::{ABSENT, Jobs};
use super::method::{DataOrder, JobOrder, Method};

/// An order of jobs and of elements. A position is a job's place in the grid.
pub(super) struct Layout {
    pub jobs: Arc<Jobs>,
    /// The job at each position.
    pub order: Vec<u32>,
    /// Whether the jobs' own arrays stay where they were.
    pub redirected: bool,
    /// Where the references of each position begin, if their arrays are permuted.
    pub starts: Option<Vec<u32>>,
    /// The place of each element, if they are relocated.
    pub slots: Option<Vec<u32>>,
    /// Whether a thread must load an index to find its job or its own element.
    pub indirect: bool,
    /// How many labels and references the host looked at, for which it is charged.
    pub examined: u64,
}

impl Layout {
    pub fn original(jobs: Arc<Jobs>) -> Self {
        Self {
            order: (0..jobs.count() as u32).collect(),
            jobs,
            redirected: false,
            starts: None,
            slots: None,
            indirect: false,
            examined: 0,
        }
    }

    /// Moves jobs first, among the worst `share` per cent of the warps, and then data, which cannot
    /// alter divergence. Each stage is kept only if it is better.
    pub fn new(jobs: Arc<Jobs>, Method(job_order, data): Method, share: u64) -> Self {
        let mut layout = Self::original(jobs);
        match job_order {
            JobOrder::Original => {}
            JobOrder::Following => layout.renumber(),
            JobOrder::Swapped | JobOrder::Redirected | JobOrder::Labelled => {
                layout.regroup(job_order, share)
            }
        }
        match (job_order, data) {
            (JobOrder::Following, _) | (_, DataOrder::Original) => {}
            (_, DataOrder::Relocated) => layout.relocate(),
            (_, DataOrder::Duplicated) => layout.examine_references(),
        }
        let moved = layout.moved().next().is_some();
        layout.redirected = moved && job_order == JobOrder::Redirected;
        if moved && !layout.redirected {
            let lengths = layout.order.iter();
            let lengths = lengths.map(|&job| layout.jobs.references.row(job as usize).len() as u32);
            let starts = lengths.scan(0, |next, length| {
                Some(std::mem::replace(next, *next + length))
            });
            layout.starts = Some(starts.collect());
        }
        let strays = |(position, &job)| layout.slot(job) != position;
        layout.indirect =
            layout.redirected || layout.jobs.own_elements && (0..).zip(&layout.order).any(strays);
        layout
    }

    #[inline]
    pub fn slot(&self, element: u32) -> u32 {
        let slots = self.slots.as_ref();
        slots.map_or(element, |slots| slots[element as usize])
    }

    /// The jobs that are not where they were.
    pub fn moved(&self) -> impl Iterator<Item = u32> {
        let moved = (0..).zip(&self.order).filter(|(at, job)| at != *job);
        moved.map(|(_, &job)| job)
    }

    /// The lines that a warp's accesses touch, and the fewest that could hold their elements.
    pub fn lines(&self, warp: &[u32]) -> [u64; 2] {
        let columns = &self.jobs.references.columns;
        self.jobs.lines(warp, |edge| self.slot(columns[edge]))
    }

    fn total(&self, measure: impl Fn(&[u32]) -> u64) -> u64 {
        self.order
            .chunks(self.jobs.jobs_per_warp)
            .map(measure)
            .sum()
    }

    pub fn total_lines(&self) -> u64 {
        self.total(|warp| self.lines(warp)[0])
    }

    /// The positions of the worst `share` per cent of the warps in `part`, in order. A warp with no
    /// waste is left out.
    pub fn worst(
        &self,
        part: Range<usize>,
        share: u64,
        waste: &dyn Fn(&[u32]) -> u64,
    ) -> Vec<Range<usize>> {
        let (jobs_per_warp, end) = (self.jobs.jobs_per_warp, part.end);
        let warp_at = |first: usize| first..end.min(first + jobs_per_warp);
        let warps = part.step_by(jobs_per_warp).map(warp_at);
        let warps = warps.map(|it| (waste(&self.order[it.clone()]), it));
        let mut warps: Vec<_> = warps.collect();
        warps.sort_by_key(|warp| Reverse(warp.0));
        warps.truncate(warps.len() * share as usize / 100);
        let wasteful = warps.into_iter().filter(|warp| warp.0 > 0);
        let mut starts: Vec<_> = wasteful.map(|warp| warp.1.start).collect();
        starts.sort_unstable();
        starts.into_iter().map(warp_at).collect()
    }

    fn examine_references(&mut self) {
        self.examined += self.jobs.references.columns.len() as u64;
    }

    fn regroup(&mut self, job_order: JobOrder, share: u64) {
        let jobs = Arc::clone(&self.jobs);
        let by_class = job_order == JobOrder::Labelled || jobs.diverges(&self.order);
        self.examined += jobs.count() as u64;
        let waste = |warp: &[u32]| match by_class {
            true => jobs.idle_iterations(warp),
            false => jobs.excess_lines(warp),
        };
        let cost = |layout: &Self| match by_class {
            true => layout.total(|warp| jobs.iterations(warp)),
            false => layout.total_lines(),
        };
        let worst = self.worst(0..jobs.count(), share, &waste);
        let positions = || worst.iter().flat_map(Range::clone);
        let chosen: Vec<_> = positions().map(|position| self.order[position]).collect();
        let regrouped = match job_order {
            JobOrder::Labelled => {
                label_assign_move(&chosen, jobs.jobs_per_warp, &|job| jobs.class(job))
            }
            _ if by_class => swap(&chosen, jobs.jobs_per_warp, &|job| jobs.class(job)),
            _ => {
                self.examine_references();
                swap(&chosen, jobs.jobs_per_warp, &|job| jobs.first_line(job))
            }
        };
        let (before, original) = (cost(self), self.order.clone());
        for (position, job) in positions().zip(regrouped) {
            self.order[position] = job;
        }
        if cost(self) >= before {
            self.order = original;
        }
    }

    /// First-touch packing: each element takes the next slot when it is first used, and unused
    /// elements come last.
    fn relocate(&mut self) {
        let (jobs, before) = (&self.jobs, self.total_lines());
        let mut slots = Slots::new(jobs.elements);
        for warp in self.order.chunks(jobs.jobs_per_warp) {
            let columns = &jobs.references.columns;
            jobs.accesses(warp, |edges| {
                edges.iter().for_each(|&edge| slots.place(columns[edge]))
            });
        }
        (0..jobs.elements as u32).for_each(|element| slots.place(element));
        self.slots = Some(slots.of_element);
        self.examine_references();
        if self.total_lines() >= before {
            self.slots = None;
        }
    }

    /// Relocation in which each job follows its own element, which is a breadth-first numbering.
    fn renumber(&mut self) {
        let (jobs, before) = (Arc::clone(&self.jobs), self.total_lines());
        let (mut slots, mut visited) = (Slots::new(jobs.elements), 0);
        for root in 0..jobs.elements as u32 {
            slots.place(root);
            while let Some(&job) = slots.elements.get(visited) {
                visited += 1;
                let row = jobs.references.row(job as usize).iter();
                row.filter(|&&it| it != ABSENT)
                    .for_each(|&element| slots.place(element));
            }
        }
        (self.order, self.slots) = (slots.elements, Some(slots.of_element));
        if self.total_lines() >= before {
            *self = Self::original(jobs);
        }
        self.examine_references();
    }
}

/// Elements in the order of their first use.
struct Slots {
    of_element: Vec<u32>,
    elements: Vec<u32>,
}

impl Slots {
    fn new(elements: usize) -> Self {
        Self {
            of_element: vec![ABSENT; elements],
            elements: Vec::with_capacity(elements),
        }
    }

    fn place(&mut self, element: u32) {
        if self.of_element[element as usize] == ABSENT {
            self.of_element[element as usize] = self.elements.len() as u32;
            self.elements.push(element);
        }
    }
}
