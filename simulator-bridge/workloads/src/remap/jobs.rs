//! The jobs of an irregular kernel, and how irregular they are.

use std::sync::Arc;

use crate::{Target, graph::Graph};

/// In place of a reference that a job skips, such as the neighbour of a cell on a boundary.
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
    /// The jobs in a warp.
    pub(super) width: usize,
    /// The elements in a line.
    pub(super) line: usize,
}

impl Jobs {
    /// A job and an element for each vertex.
    pub fn of_vertices(references: Arc<Graph>, team: u64, target: &Target) -> Self {
        Self {
            elements: references.vertices(),
            references,
            paths: Vec::new(),
            own_elements: true,
            team: team as usize,
            width: (u64::from(target.lanes) / team).max(1) as usize,
            line: target.line_bytes as usize / 4,
        }
    }

    /// A thread for each job, which looks up a table of `elements` and then takes a path.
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

    /// The turns of its loop. A job with no references still takes its path.
    fn trips(&self, job: u32) -> u32 {
        let row = self.references.row(job as usize).iter();
        let present = row.filter(|&&element| element != ABSENT).count();
        present.div_ceil(self.team).max(1) as u32
    }

    /// Its path, and its trip count: exact up to 4, and then in four steps to each doubling.
    pub(super) fn class(&self, job: u32) -> u32 {
        let trips = self.trips(job);
        let dropped = trips.ilog2().saturating_sub(2);
        u32::from(self.path(job)) << 16 | dropped << 3 | trips >> dropped
    }

    /// The line of its first reference.
    pub(super) fn first_line(&self, job: u32) -> u32 {
        let row = self.references.row(job as usize);
        let first = row.iter().find(|&&element| element != ABSENT);
        first.map_or(ABSENT, |element| element / self.line as u32)
    }

    /// The turns for which these jobs hold a warp, which runs their paths one after another.
    pub(super) fn steps(&self, warp: &[u32]) -> u64 {
        let mut longest = [0; 256];
        for &job in warp {
            let path = &mut longest[usize::from(self.path(job))];
            *path = self.trips(job).max(*path);
        }
        longest.iter().map(|&trips| u64::from(trips)).sum()
    }

    /// The turns for which the lanes of a warp with these jobs stand idle, in all.
    pub(super) fn idle(&self, warp: &[u32]) -> u64 {
        let busy: u64 = warp.iter().map(|&job| u64::from(self.trips(job))).sum();
        self.steps(warp) * warp.len() as u64 - busy
    }

    /// Whether divergence idles more than a fifth of the lanes.
    pub(super) fn diverge(&self, order: &[u32]) -> bool {
        let warps = || order.chunks(self.width);
        let all: u64 = warps().map(|it| self.steps(it) * it.len() as u64).sum();
        5 * warps().map(|warp| self.idle(warp)).sum::<u64>() > all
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
            fewest += places.len().div_ceil(self.line) as u64;
            places.dedup_by_key(|place| *place / self.line);
            lines += places.len() as u64;
        });
        [lines, fewest]
    }

    /// The lines that a warp touches beyond the fewest, with the data where it was.
    pub(super) fn excess(&self, warp: &[u32]) -> u64 {
        let [lines, fewest] = self.lines(warp, |edge| self.references.columns[edge]);
        lines - fewest
    }
}
