//! The divergent paths of a warp, and the choice of the one to run.
//!
//! The path at the lowest rank runs, so that paths meet again as early as they can. A path that
//! keeps polling, or that runs for very long, yields to the others. That is the progress which
//! independent thread scheduling promises: a lane may spin on a lock that its neighbour holds.

use crate::program::Instruction;

/// How much a path may run or poll before it yields. A basic block counts 1.
pub(super) const PATIENCE: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Status {
    Ready,
    /// It is at a shuffle, a vote or the like, which other lanes have yet to reach.
    AtCollective,
    AtBarrier,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Path {
    pub pc: u32,
    pub lanes: u32,
    pub status: Status,
}

#[derive(Default, Hash)]
pub(super) struct Paths {
    /// The next instruction of the running path.
    pub pc: u32,
    /// The lanes of the running path, or 0 if one has to be chosen.
    pub lanes: u32,
    pub others: Vec<Path>,
    /// The lanes that have not ended.
    pub live: u32,
    /// The lanes that have yielded. They run again once all that are ready have.
    yielded: u32,
    impatience: u32,
    /// The lanes that were last chosen to run.
    chosen: u32,
}

impl Paths {
    pub fn reset(&mut self, pc: u32, lanes: u32) {
        self.others.clear();
        (self.pc, self.lanes, self.live) = (pc, lanes, lanes);
        (self.yielded, self.impatience) = (0, 0);
    }

    /// Takes lanes out of the running path, if they are in it, and leaves them at `pc`.
    pub fn park(&mut self, pc: u32, lanes: u32, status: Status) {
        self.lanes &= !lanes;
        match self
            .others
            .iter_mut()
            .find(|it| (it.pc, it.status) == (pc, status))
        {
            Some(path) => path.lanes |= lanes,
            None if lanes != 0 => self.others.push(Path { pc, lanes, status }),
            None => {}
        }
    }

    /// Sends some lanes of the running path to `pc`.
    #[inline]
    pub fn jump(&mut self, pc: u32, lanes: u32) {
        match lanes == self.lanes {
            true => self.pc = pc,
            false => self.park(pc, lanes, Status::Ready),
        }
    }

    pub fn parked(&self, status: Status) -> impl Iterator<Item = Path> {
        self.others
            .iter()
            .copied()
            .filter(move |it| it.status == status)
    }

    /// Lets the lanes that wait with this status go on past their instruction.
    pub fn release(&mut self, status: Status, lanes: u32) {
        while let Some(index) = self
            .others
            .iter()
            .position(|it| it.status == status && it.lanes & lanes != 0)
        {
            let path = self.others.swap_remove(index);
            self.park(path.pc, path.lanes & !lanes, status);
            self.park(path.pc + 1, path.lanes & lanes, Status::Ready);
        }
    }

    pub fn lose_patience(&mut self, amount: u32) {
        if !self.others.is_empty() {
            self.impatience += amount;
        }
    }

    /// Chooses the path to run, or leaves `lanes` at 0 if none is ready.
    pub fn choose(&mut self, code: &[Instruction]) {
        self.impatience += 1;
        if self.impatience >= PATIENCE {
            (self.yielded, self.impatience) = (self.yielded | self.chosen, 0);
        }
        self.park(self.pc, self.lanes, Status::Ready);
        if self
            .parked(Status::Ready)
            .all(|it| it.lanes & !self.yielded == 0)
        {
            self.yielded = 0;
        }
        let candidates = self.others.iter().enumerate();
        let candidates = candidates
            .filter(|(_, it)| it.status == Status::Ready && it.lanes & !self.yielded != 0);
        if let Some((index, _)) = candidates.min_by_key(|(_, it)| code[it.pc as usize].rank) {
            let path = self.others.swap_remove(index);
            (self.pc, self.lanes, self.chosen) = (path.pc, path.lanes, path.lanes);
        }
        if self.others.is_empty() {
            (self.yielded, self.impatience) = (0, 0);
        }
    }
}
