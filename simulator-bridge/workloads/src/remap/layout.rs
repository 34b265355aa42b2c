//! Where a method puts each job and each element.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::grouping::{label_assign_move, swap};
use super::{ABSENT, Data, Jobs, Method, Moves};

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
    /// The labels and references that the host looked at.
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
    pub fn new(jobs: Arc<Jobs>, Method(moves, data): Method, share: u64) -> Self {
        let mut layout = Self::original(jobs);
        match moves {
            Moves::Stay => {}
            Moves::Following => layout.renumber(),
            _ => layout.regroup(moves, share),
        }
        match (moves, data) {
            (Moves::Following, _) | (_, Data::Stays) => {}
            (_, Data::Relocated) => layout.relocate(),
            (_, Data::Duplicated) => layout.examine_references(),
        }
        let moved = layout.moved().next().is_some();
        layout.redirected = moved && moves == Moves::Redirected;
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

    /// The distinct lines of each access, summed, and the fewest there could be.
    pub fn lines(&self, warp: &[u32]) -> [u64; 2] {
        let columns = &self.jobs.references.columns;
        self.jobs.lines(warp, |edge| self.slot(columns[edge]))
    }

    fn total(&self, measure: impl Fn(&[u32]) -> u64) -> u64 {
        self.order.chunks(self.jobs.width).map(measure).sum()
    }

    pub fn total_lines(&self) -> u64 {
        self.total(|warp| self.lines(warp)[0])
    }

    /// The positions of the worst `share` per cent of the warps in `part`, in order. A warp with no
    /// waste is left out.
    fn worst(
        &self,
        part: Range<usize>,
        share: u64,
        waste: impl Fn(&[u32]) -> u64,
    ) -> Vec<Range<usize>> {
        let (width, end) = (self.jobs.width, part.end);
        let warps = part
            .step_by(width)
            .map(|first| first..end.min(first + width));
        let mut warps: Vec<_> = warps
            .map(|it| (waste(&self.order[it.clone()]), it))
            .collect();
        warps.sort_by_key(|warp| Reverse(warp.0));
        warps.truncate(warps.len() * share as usize / 100);
        warps.sort_by_key(|warp| warp.1.start);
        let wasteful = warps.into_iter().filter(|warp| warp.0 > 0);
        wasteful.map(|warp| warp.1).collect()
    }

    fn examine_references(&mut self) {
        self.examined += self.jobs.references.columns.len() as u64;
    }

    fn regroup(&mut self, moves: Moves, share: u64) {
        let jobs = Arc::clone(&self.jobs);
        let by_class = moves == Moves::Labelled || jobs.diverge(&self.order);
        self.examined += jobs.count() as u64;
        let waste = |warp: &[u32]| match by_class {
            true => jobs.idle(warp),
            false => jobs.excess(warp),
        };
        let cost = |layout: &Self| match by_class {
            true => layout.total(|warp| jobs.steps(warp)),
            false => layout.total_lines(),
        };
        let worst = self.worst(0..jobs.count(), share, waste);
        let positions = || worst.iter().flat_map(Range::clone);
        let chosen: Vec<_> = positions().map(|position| self.order[position]).collect();
        let regrouped = match moves {
            Moves::Labelled => label_assign_move(&chosen, jobs.width, |job| jobs.class(job)),
            _ if by_class => swap(&chosen, jobs.width, |job| jobs.class(job)),
            _ => {
                self.examine_references();
                swap(&chosen, jobs.width, |job| jobs.first_line(job))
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

    /// Each element takes the next slot when it is first used, and unused ones come last.
    fn relocate(&mut self) {
        let (jobs, before) = (&self.jobs, self.total_lines());
        let mut slots = Slots::new(jobs.elements);
        for warp in self.order.chunks(jobs.width) {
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

/// Duplication: an array `B` with an element for each reference, in the order of the accesses.
pub(super) struct Copies {
    /// For each reference, its place in `B`, or `ABSENT` if it still goes to `A`.
    pub places: Vec<u32>,
    /// For each place in `B`, the element that it copies, or `ABSENT` for padding.
    pub sources: Vec<u32>,
}

impl Copies {
    /// The most that `B` holds: padding is always shorter than the access that it aligns.
    pub fn capacity(references: u64) -> u64 {
        (2 * references).next_multiple_of(64)
    }

    /// For the worst `share` per cent of the warps in `part`, if they touch more lines than needed.
    pub fn new(layout: &Layout, part: Range<usize>, share: u64) -> Self {
        let (jobs, line) = (&layout.jobs, layout.jobs.line);
        let columns = &jobs.references.columns;
        let (mut places, mut sources) = (vec![ABSENT; columns.len()], Vec::new());
        let saving = |warp: &[u32]| {
            let mut packed = 0;
            jobs.accesses(warp, |edges| packed += edges.len().div_ceil(line) as u64);
            layout.lines(warp)[0].saturating_sub(packed)
        };
        for warp in layout.worst(part, share, saving) {
            jobs.accesses(&layout.order[warp], |edges| {
                let offset = sources.len() % line;
                if !edges.is_empty()
                    && (offset + edges.len()).div_ceil(line) > edges.len().div_ceil(line)
                {
                    sources.resize(sources.len().next_multiple_of(line), ABSENT);
                }
                for &edge in edges {
                    places[edge] = sources.len() as u32;
                    sources.push(columns[edge]);
                }
            });
        }
        Self { places, sources }
    }
}
