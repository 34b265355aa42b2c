//! The jobs of an irregular kernel, with measures of their divergence and coalescing.

use std::sync::Arc;

use crate::graph::Graph;
use crate::stream::Target;

/// Stands for a reference that a job skips, such as the neighbour of a cell on a boundary.
pub(crate) const ABSENT: u32 = u32::MAX;

/// Job `t` reads `A[P[t]]` for each entry of its row of `P`.
pub(crate) struct Jobs {
    pub references: Arc<Graph>,
    /// The length of `A`.
    pub elements: usize,
    /// The branch that each job takes; empty if there is none.
    pub paths: Vec<u8>,
    /// Whether job `t` also uses `A[t]`.
    pub own_elements: bool,
    /// The lanes that share out one job's references.
    pub team: usize,
    /// How many jobs a warp runs.
    pub(super) jobs_per_warp: usize,
    /// How many elements a cache line holds.
    pub(super) line_elements: usize,
}

impl Jobs {
    /// The jobs of a graph, in which each vertex is a job and owns an element.
    pub fn of_vertices(references: Arc<Graph>, team: u64, target: &Target) -> Self {
        Self {
            elements: references.vertices(),
            references,
            paths: Vec::new(),
            own_elements: true,
            team: team as usize,
            jobs_per_warp: (u64::from(target.lanes) / team).max(1) as usize,
            line_elements: target.line_bytes as usize / 4,
        }
    }

    /// Jobs of one thread each, which look up a table of `elements` and then take a path.
    pub fn branching(references: Graph, elements: u64, paths: Vec<u8>, target: &Target) -> Self {
        Self {
            elements: elements as usize,
            paths,
            own_elements: false,
            ..Self::of_vertices(Arc::new(references), 1, target)
        }
    }

    pub fn count(&self) -> usize {
        self.references.vertices()
    }

    fn path(&self, job: u32) -> u8 {
        self.paths.get(job as usize).copied().unwrap_or(0)
    }

    /// The trip count of a job's loop. A job with no references still takes its path once.
    fn trip_count(&self, job: u32) -> u32 {
        let row = self.references.row(job as usize).iter();
        let present = row.filter(|&&element| element != ABSENT).count();
        present.div_ceil(self.team).max(1) as u32
    }

    /// A job's class: its path and its trip count, which is exact up to 4 and then has four buckets
    /// to each doubling.
    pub(super) fn class(&self, job: u32) -> u32 {
        let trip_count = self.trip_count(job);
        let dropped = trip_count.ilog2().saturating_sub(2);
        u32::from(self.path(job)) << 16 | dropped << 3 | trip_count >> dropped
    }

    /// The line of a job's first reference.
    pub(super) fn first_line(&self, job: u32) -> u32 {
        let row = self.references.row(job as usize);
        let first = row.iter().find(|&&element| element != ABSENT);
        first.map_or(ABSENT, |element| element / self.line_elements as u32)
    }

    /// The iterations for which these jobs hold a warp, which runs their paths one after another.
    pub(super) fn iterations(&self, warp: &[u32]) -> u64 {
        let mut longest = [0; 256];
        for &job in warp {
            let path = &mut longest[usize::from(self.path(job))];
            *path = self.trip_count(job).max(*path);
        }
        longest
            .iter()
            .map(|&trip_count| u64::from(trip_count))
            .sum()
    }

    /// The idle iterations of a warp with these jobs, summed over its lanes.
    pub(super) fn idle_iterations(&self, warp: &[u32]) -> u64 {
        let busy: u64 = warp
            .iter()
            .map(|&job| u64::from(self.trip_count(job)))
            .sum();
        self.iterations(warp) * warp.len() as u64 - busy
    }

    /// Whether divergence idles more than a fifth of the lanes.
    pub(super) fn diverges(&self, order: &[u32]) -> bool {
        let warps = || order.chunks(self.jobs_per_warp);
        let all: u64 = warps()
            .map(|it| self.iterations(it) * it.len() as u64)
            .sum();
        5 * warps().map(|warp| self.idle_iterations(warp)).sum::<u64>() > all
    }

    /// Shows `visit` each access of a warp with these jobs, as positions in `P`, lane by lane.
    pub(super) fn accesses(&self, warp: &[u32], mut visit: impl FnMut(&[usize])) {
        let spans = || warp.iter().map(|&job| self.references.span(job as usize));
        let longest = spans().map(|span| span.len()).max().unwrap_or(0);
        let mut access = Vec::new();
        for done in (0..longest).step_by(self.team) {
            access.clear();
            access.extend(spans().flat_map(|span| span.skip(done).take(self.team)));
            access.retain(|&edge| self.references.columns[edge] != ABSENT);
            visit(&access);
        }
    }

    /// The lines that a warp's accesses touch when `place` gives each reference's address, and
    /// the fewest that could hold their elements.
    pub(super) fn lines(&self, warp: &[u32], place: impl Fn(usize) -> u32) -> [u64; 2] {
        let (mut lines, mut fewest, mut places) = (0, 0, Vec::new());
        self.accesses(warp, |access| {
            places.clear();
            places.extend(access.iter().map(|&edge| place(edge) as usize));
            places.sort_unstable();
            places.dedup();
            fewest += places.len().div_ceil(self.line_elements) as u64;
            places.dedup_by_key(|place| *place / self.line_elements);
            lines += places.len() as u64;
        });
        [lines, fewest]
    }

    /// How many lines a warp touches beyond the fewest possible, before any data is moved.
    pub(super) fn excess_lines(&self, warp: &[u32]) -> u64 {
        let [lines, fewest] = self.lines(warp, |edge| self.references.columns[edge]);
        lines - fewest
    }
}
