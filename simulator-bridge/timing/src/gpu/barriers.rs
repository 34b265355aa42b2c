//! The barriers of one resident thread block: whole, named and split.

use cohesim_workloads::{Barrier, BarrierRole};

/// The arrivals at one barrier. A warp that arrives again before the barrier has opened is counted
/// towards its next opening.
struct Counter {
    id: u8,
    /// How many warps open the barrier, or `None` for all that have not ended.
    quorum: Option<u8>,
    /// For each warp of the block, its arrivals that no opening has used.
    arrivals: Vec<u32>,
    /// How many warps have such an arrival.
    present: u32,
    /// How many of those have ended.
    present_but_ended: u32,
    /// The warps that wait here, in order of arrival.
    waiting: Vec<u32>,
}

/// Warps are known here by their index in the block.
#[derive(Default)]
pub(super) struct Barriers {
    counters: Vec<Counter>,
    has_ended: Vec<bool>,
    /// How many warps have not ended.
    live: u32,
    /// How many of those wait at no barrier.
    running: u32,
}

impl Barriers {
    /// Prepares for a new block of so many warps.
    pub fn reset(&mut self, warps: u32) {
        self.counters.clear();
        self.has_ended.clear();
        self.has_ended.resize(warps as usize, false);
        (self.live, self.running) = (warps, warps);
    }

    pub fn all_have_ended(&self) -> bool {
        self.live == 0
    }

    /// Lets a warp arrive at a barrier, wait there, or both. Calls `release` for each warp whose
    /// wait is over, which may be this one.
    pub fn reach(&mut self, warp: u32, barrier: Barrier, release: &mut impl FnMut(u32)) {
        let index = self.counter_of(barrier);
        let counter = &mut self.counters[index];
        let arrivals = &mut counter.arrivals[warp as usize];
        if barrier.role != BarrierRole::Wait {
            counter.present += u32::from(*arrivals == 0);
            *arrivals += 1;
        }
        match barrier.role {
            BarrierRole::Arrive => {}
            BarrierRole::Wait if *arrivals == 0 => release(warp),
            BarrierRole::Wait | BarrierRole::Sync => {
                counter.waiting.push(warp);
                self.running -= 1;
            }
        }
        self.open_while_full(index, release);
        self.break_deadlock(release);
    }

    /// Notes that a warp has ended, so that a barrier of the whole block no longer waits for it.
    pub fn end(&mut self, warp: u32, release: &mut impl FnMut(u32)) {
        self.has_ended[warp as usize] = true;
        (self.live, self.running) = (self.live - 1, self.running - 1);
        for index in 0..self.counters.len() {
            let counter = &mut self.counters[index];
            counter.present_but_ended += u32::from(counter.arrivals[warp as usize] > 0);
            self.open_while_full(index, release);
        }
        self.break_deadlock(release);
    }

    fn counter_of(&mut self, Barrier { id, quorum, .. }: Barrier) -> usize {
        let known = (self.counters.iter()).position(|it| (it.id, it.quorum) == (id, quorum));
        known.unwrap_or_else(|| {
            self.counters.push(Counter {
                id,
                quorum,
                arrivals: vec![0; self.has_ended.len()],
                present: 0,
                present_but_ended: 0,
                waiting: Vec::new(),
            });
            self.counters.len() - 1
        })
    }

    fn open_while_full(&mut self, index: usize, release: &mut impl FnMut(u32)) {
        loop {
            let counter = &self.counters[index];
            let needed = match counter.quorum {
                Some(warps) => warps.into(),
                None => self.live + counter.present_but_ended,
            };
            if counter.present < needed.max(1) {
                return;
            }
            self.open(index, release);
        }
    }

    /// A trace may lack arrivals, because it is a sample or does not say which barrier is meant.
    /// Its program did end, so a barrier opens once no warp is left to arrive. Those with a quorum
    /// go first, since the warps that they hold may be the ones that the others await.
    fn break_deadlock(&mut self, release: &mut impl FnMut(u32)) {
        while self.running == 0 {
            let occupied = (self.counters.iter().enumerate()).filter(|it| !it.1.waiting.is_empty());
            let Some((index, _)) = occupied.min_by_key(|it| it.1.quorum.is_none()) else {
                return;
            };
            self.open(index, release);
        }
    }

    /// Uses up one arrival of each warp that is present.
    fn open(&mut self, index: usize, release: &mut impl FnMut(u32)) {
        let counter = &mut self.counters[index];
        for (arrivals, &has_ended) in counter.arrivals.iter_mut().zip(&self.has_ended) {
            if *arrivals == 1 {
                counter.present -= 1;
                counter.present_but_ended -= u32::from(has_ended);
            }
            *arrivals = arrivals.saturating_sub(1);
        }
        counter.waiting.retain(|&warp| {
            let stays = counter.arrivals[warp as usize] > 0;
            if !stays {
                self.running += 1;
                release(warp);
            }
            stays
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use BarrierRole::{Arrive, Sync, Wait};

    /// A warp's next barrier, or with `None` its end, and the warps that this must release.
    type Step<'a> = (u32, Option<Barrier>, &'a [u32]);

    fn at(role: BarrierRole, id: u8, quorum: Option<u8>) -> Option<Barrier> {
        Some(Barrier { id, quorum, role })
    }

    #[track_caller]
    fn follow(warps: u32, steps: &[Step]) {
        let mut barriers = Barriers::default();
        barriers.reset(warps);
        for (number, &(warp, barrier, expected)) in steps.iter().enumerate() {
            let mut released = Vec::new();
            match barrier {
                Some(barrier) => barriers.reach(warp, barrier, &mut |it| released.push(it)),
                None => barriers.end(warp, &mut |it| released.push(it)),
            }
            assert_eq!(released, expected, "step {number}");
        }
    }

    #[test]
    fn a_barrier_of_the_block_waits_for_every_warp_that_has_not_ended() {
        let all = Some(Barrier::BLOCK);
        follow(3, &[(2, all, &[]), (0, all, &[]), (1, None, &[2, 0])]);
    }

    #[test]
    fn named_barriers_open_apart() {
        let [first, second] = [1, 2].map(|id| at(Sync, id, Some(2)));
        let steps: [Step; 4] = [
            (0, first, &[]),
            (2, second, &[]),
            (3, second, &[2, 3]),
            (1, first, &[0, 1]),
        ];
        follow(5, &steps);
    }

    #[test]
    fn an_arrival_counts_once_for_each_opening_even_after_its_warp_has_ended() {
        let [arrive, sync] = [Arrive, Sync].map(|role| at(role, 1, Some(2)));
        let steps: [Step; 7] = [
            (0, arrive, &[]),
            (0, arrive, &[]),
            (0, None, &[]),
            (1, sync, &[1]),
            (1, sync, &[1]),
            (1, sync, &[]),
            (2, arrive, &[1]),
        ];
        follow(3, &steps);
    }

    #[test]
    fn a_split_barrier_holds_only_a_warp_that_waits_too_early() {
        let [arrive, wait] = [Arrive, Wait].map(|role| at(role, 3, None));
        let steps: [Step; 6] = [
            (2, arrive, &[]),
            (2, None, &[]),
            (0, arrive, &[]),
            (0, wait, &[]),
            (1, arrive, &[0]),
            (1, wait, &[1]),
        ];
        follow(3, &steps);
    }

    #[test]
    fn a_quorum_that_cannot_be_reached_opens_before_the_barrier_of_the_block() {
        let (all, short) = (Some(Barrier::BLOCK), at(Sync, 1, Some(2)));
        follow(2, &[(0, all, &[]), (1, short, &[1]), (1, all, &[0, 1])]);
    }
}
