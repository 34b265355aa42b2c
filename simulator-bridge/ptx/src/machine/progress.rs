//! Telling a warp that gets further from one that spins, and wording what went wrong.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::executor::{Executor, Step};
use super::launch::Launch;
use super::paths::PATIENCE;
use super::warp::State;
use crate::error::Fault;

/// How many turns lie between two samples of a warp's state.
const SAMPLE_TURNS: u64 = 64;
/// How many states a watched warp remembers.
const MOST_STATES: usize = 1024;

#[derive(Default)]
pub(super) struct Progress {
    pub may_spin: bool,
    /// A direct-mapped table of the latest accesses, each as a hash of its instruction and address.
    recent: [u32; 16],
    /// The instruction and the address of the latest global read that may be a poll.
    pub last_poll: Option<(u32, u64)>,
    /// The turns since the warp last saw anything outside its block.
    pub quiet_turns: u64,
    /// The hash of an earlier state, for Brent's detection of cycles.
    sample: u64,
    /// The turns since the warp last polled or met a barrier.
    pub unhindered_turns: u64,
    /// While the warp is watched, the hashes of its states.
    pub seen: Option<HashSet<u64>>,
    /// Whether the latest of those had been seen before.
    pub repeats: bool,
}

impl Progress {
    /// Forgets the earlier states, since the warp has read a clock, which never repeats.
    pub fn forget(&mut self) {
        (self.quiet_turns, self.repeats) = (0, false);
        self.seen.iter_mut().for_each(HashSet::clear);
    }
}

fn coordinates(number: u64, [x, y, z]: [u32; 3]) -> String {
    let (x, y) = (u64::from(x), u64::from(y));
    match (y, z) {
        (1, 1) => number.to_string(),
        _ => format!("({}, {}, {})", number % x, number / x % y, number / x / y),
    }
}

/// An address, as an offset in the buffer at or below it.
pub(super) fn describe_address(launch: &Launch, address: u64) -> String {
    match launch
        .extent_below(address)
        .filter(|it| address - it.address < it.bytes)
    {
        Some(extent) => format!("byte {} of `{}`", address - extent.address, extent.name),
        None => format!("address {address:#x}"),
    }
}

impl State {
    /// A hash of all that decides what the warp does next, apart from memory that others can change.
    fn fingerprint(&self) -> u64 {
        let events = (
            self.barrier.is_some(),
            self.deferred.is_some(),
            self.fenced,
            self.must_drain,
        );
        FixedState::default().hash_one((
            self.registers.as_flattened(),
            &self.paths,
            &self.threads,
            events,
        ))
    }

    /// Notes the state of a warp that is watched, unless loads have yet to complete it.
    pub(super) fn remember(&mut self) {
        if self.progress.seen.is_some() && !self.global.has_loads() {
            let (hash, progress) = (self.fingerprint(), &mut self.progress);
            let seen = progress.seen.get_or_insert_default();
            if seen.len() == MOST_STATES {
                seen.clear();
            }
            progress.repeats = !seen.insert(hash);
        }
    }

    fn block_name(&self, launch: &Launch) -> String {
        let gpu = launch
            .gpu
            .map(|gpu| format!(" on GPU {gpu}"))
            .unwrap_or_default();
        format!("block {}{gpu}", coordinates(self.block, launch.grid))
    }

    pub(super) fn describe_wait(&self, launch: &Launch) -> [String; 2] {
        let who = format!("warp {} of {}", self.index, self.block_name(launch));
        match (
            self.barrier,
            self.progress.last_poll.filter(|_| self.progress.may_spin),
        ) {
            (Some((id, _)), _) => [
                format!("at barrier {id}, at {}", launch.place(self.site)),
                who,
            ],
            (_, Some((site, address))) => [
                format!("polling at {}", launch.place(site)),
                format!("{who}, on {}", describe_address(launch, address)),
            ],
            (None, None) => [format!("at {}", launch.place(self.site)), who],
        }
    }
}

impl Executor<'_> {
    pub(super) fn fault(&self, lane: usize, cause: impl Into<String>) -> Box<Fault> {
        let (launch, state) = (self.launch, &*self.state);
        let thread = coordinates(u64::from(32 * state.index) + lane as u64, launch.block);
        Box::new(Fault {
            place: launch.place(state.site),
            who: format!(
                "in `{}`, thread {thread} of {}",
                launch.program.name,
                state.block_name(launch)
            ),
            cause: cause.into(),
        })
    }

    /// Notes an access. A strong read may be a poll, and so may whatever repeats its address.
    pub(super) fn note_access(&mut self, address: u64, is_strong_read: bool) {
        let State {
            progress,
            paths,
            site,
            ..
        } = &mut *self.state;
        let hash =
            ((address ^ u64::from(*site) << 44).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        let repeats = std::mem::replace(&mut progress.recent[*site as usize % 16], hash) == hash;
        progress.may_spin = is_strong_read || repeats;
        if progress.may_spin {
            progress.unhindered_turns = 0;
        }
        if is_strong_read {
            paths.lose_patience(if repeats { PATIENCE / 2 } else { PATIENCE / 32 });
        }
    }

    /// Fails if the warp has returned to an earlier state, and nothing in its block can free it.
    pub(super) fn check_for_endless_loop(&mut self) -> Step<()> {
        let state = &mut *self.state;
        state.progress.quiet_turns += 1;
        state.progress.unhindered_turns += 1;
        self.work.is_progress |= state.progress.unhindered_turns > SAMPLE_TURNS;
        if !state.progress.quiet_turns.is_multiple_of(SAMPLE_TURNS) || state.global.has_loads() {
            return Ok(());
        }
        let samples = state.progress.quiet_turns / SAMPLE_TURNS;
        let hash = FixedState::default().hash_one((state.fingerprint(), self.block.changes));
        if samples > 1 && hash == state.progress.sample {
            self.block.note_looping(state.index);
            if self.block.is_stuck() {
                let lane = state.paths.lanes.trailing_zeros() as usize % 32;
                return Err(self.fault(
                    lane,
                    "loops for ever: no other warp of its block can change what it reads",
                ));
            }
        } else if samples.is_power_of_two() {
            state.progress.sample = hash;
        }
        Ok(())
    }
}
