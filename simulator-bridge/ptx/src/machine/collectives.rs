//! Operations at which lanes meet: shuffles, votes and the barriers of a block.
//!
//! The lanes that meet need not be at the same instruction. So each lane's operands are gathered
//! from its own instruction, and its results are written to that one's registers.

use super::block::{BARRIERS, Votes};
use super::event::{Arrival, Event};
use super::executor::{Executor, Step, truths};
use super::paths::{Path, Status};
use crate::arithmetic::{LANES, Lanes, lanes_of};
use crate::program::{Collective, Instruction, Meeting, Op, Shuffle};

/// The lane that a shuffle reads, or `None` if that is outside the segment.
fn source_lane(shuffle: Shuffle, lane: usize, which: u64, bounds: u64) -> Option<usize> {
    let (lane, which) = (lane as i32, which as i32 & 31);
    let (clamp, segment) = (bounds as i32 & 31, (bounds >> 8) as i32 & 31);
    let limit = lane & segment | clamp & !segment;
    let source = match shuffle {
        Shuffle::Up => return (lane - which >= limit).then(|| (lane - which) as usize),
        Shuffle::Down => lane + which,
        Shuffle::Butterfly => lane ^ which,
        Shuffle::Index => lane & segment | which & !segment,
    };
    (source <= limit).then_some(source as usize)
}

/// The two results of a collective for one lane, whose partners are `group`.
fn outcome(
    collective: Collective,
    lane: usize,
    group: u32,
    [a, b, c]: &[Lanes; 3],
    ayes: u32,
) -> (u64, bool) {
    let equal = |mask: u64| {
        lanes_of(group).fold(0, |it, other| {
            it | u32::from((a[other] ^ a[lane]) & mask == 0) << other
        })
    };
    let ayes = ayes & group;
    match collective {
        Collective::Sync => (0, false),
        Collective::Shuffle(shuffle) => {
            let source = source_lane(shuffle, lane, b[lane], c[lane]);
            (a[source.unwrap_or(lane)], source.is_some())
        }
        Collective::All => ((ayes == group).into(), false),
        Collective::Any => ((ayes != 0).into(), false),
        Collective::Uniform => ((ayes == 0 || ayes == group).into(), false),
        Collective::Ballot => (ayes.into(), false),
        Collective::MatchAny(ty) => (equal(ty.width().mask).into(), false),
        Collective::MatchAll(ty) if equal(ty.width().mask) == group => (group.into(), true),
        Collective::MatchAll(_) => (0, false),
        Collective::Reduce(combine, ty) => {
            let values = lanes_of(group).map(|other| a[other]);
            (
                values
                    .reduce(|old, new| combine.apply(ty, old, [new, 0]))
                    .unwrap_or(0),
                false,
            )
        }
        Collective::Elect => (
            group.trailing_zeros().into(),
            group.trailing_zeros() as usize == lane,
        ),
    }
}

impl<'a> Executor<'a> {
    fn at(&self, path: Path) -> &'a Instruction {
        &self.program.code[path.pc as usize]
    }

    /// One input of every lane that waits with this status.
    fn gather(&self, status: Status, input: usize) -> Lanes {
        let mut gathered = None;
        for path in self.state.paths.parked(status) {
            let Some(values) = self
                .at(path)
                .inputs
                .get(input)
                .map(|&slot| self.value(slot))
            else {
                continue;
            };
            match &mut gathered {
                None => gathered = Some(*values),
                Some(gathered) => {
                    lanes_of(path.lanes).for_each(|lane| gathered[lane] = values[lane])
                }
            }
        }
        gathered.unwrap_or_default()
    }

    fn collective_at(&self, path: Path) -> Option<Collective> {
        match self.at(path).op {
            Op::Collective(collective) if path.status == Status::AtCollective => Some(collective),
            _ => None,
        }
    }

    /// Runs the collectives whose lanes have all arrived or ended.
    pub(super) fn run_collectives(&mut self) {
        if self
            .state
            .paths
            .parked(Status::AtCollective)
            .next()
            .is_none()
        {
            return;
        }
        let (members, live) = (self.gather(Status::AtCollective, 0), self.state.paths.live);
        let group = |lane: usize| members[lane] as u32 & live | 1 << lane;
        let operands = [1, 2, 3].map(|input| self.gather(Status::AtCollective, input));
        let (ayes, mut done) = (truths(&operands[0]), 0);
        for index in 0..self.state.paths.others.len() {
            let path = self.state.paths.others[index];
            let Some(collective) = self.collective_at(path) else {
                continue;
            };
            let paths = self.state.paths.others.iter();
            let alike = paths
                .filter(|&&it| self.collective_at(it) == Some(collective))
                .fold(0, |all, it| all | it.lanes);
            let (mut ready, mut results) = (0, [[0; LANES]; 2]);
            for lane in lanes_of(path.lanes) {
                let elsewhere = group(lane) & !path.lanes;
                if elsewhere & !alike == 0
                    && lanes_of(elsewhere).all(|other| group(other) == group(lane))
                {
                    let (value, flag) = outcome(collective, lane, group(lane), &operands, ayes);
                    (results[0][lane], results[1][lane]) = (value, flag.into());
                    ready |= 1 << lane;
                }
            }
            for (&slot, values) in self.at(path).outputs.iter().zip(&results) {
                self.write(slot, values, ready);
            }
            done |= ready;
        }
        self.state.paths.release(Status::AtCollective, done);
    }

    /// Every lane waits. If all are at one barrier the warp arrives there, and otherwise it is stuck.
    pub(super) fn when_no_path_is_ready(&mut self) -> Step<Event> {
        let stuck = self.state.paths.parked(Status::AtCollective).next();
        let Some(path) = stuck.or(self.state.paths.others.first().copied()) else {
            return Ok(Event::Exit);
        };
        let (first, live) = (path.lanes.trailing_zeros() as usize, self.state.paths.live);
        self.state.site = self.at(path).site;
        let Op::Barrier(meeting) = self.at(path).op else {
            let absent = self.value(self.at(path).inputs[0])[first] as u32 & live & !path.lanes;
            return Err(self.fault(
                first,
                format!(
                    "waits for ever for lanes {absent:#010x} of its warp, which wait elsewhere"
                ),
            ));
        };
        let [ids, threads, votes] = [0, 1, 2].map(|input| self.gather(Status::AtBarrier, input));
        let (id, threads) = (ids[first] as u32 as usize, threads[first] as u32);
        if lanes_of(live).any(|lane| ids[lane] as u32 as usize != id) {
            return Err(self.fault(
                first,
                format!("waits for ever at barrier {id}, since lanes of its warp wait at another"),
            ));
        } else if id >= BARRIERS || threads > 1024 || !threads.is_multiple_of(32) {
            let cause = format!(
                "names barrier {id} with {threads} threads, but a block has {BARRIERS}, for multiples of 32 threads"
            );
            return Err(self.fault(first, cause));
        }
        let arrival = Arrival {
            id: id as u8,
            warps: (threads > 0).then_some((threads / 32) as u8),
            waits: meeting != Meeting::Arrive,
        };
        match arrival.waits {
            true => self.state.barrier = Some((id, self.block.barriers[id].openings)),
            false => self.state.paths.release(Status::AtBarrier, live),
        }
        let votes = Votes {
            threads: live.count_ones(),
            ayes: (truths(&votes) & live).count_ones(),
        };
        self.state.progress.unhindered_turns = 0;
        self.block.arrive(arrival, votes);
        Ok(Event::Barrier(arrival))
    }

    /// Lets the warp go on if its barrier has opened, and gives whether it may run.
    pub(super) fn leave_barrier(&mut self) -> Step<bool> {
        let Some((id, openings)) = self.state.barrier else {
            return Ok(true);
        };
        let (barrier, live) = (self.block.barriers[id], self.state.paths.live);
        if barrier.openings == openings && self.block.is_stuck() {
            let (arrived, needed) = (barrier.arrived, self.block.quorum(id));
            let cause = format!(
                "waits for ever at barrier {id}, which only {arrived} of the {needed} warps that it needs can reach"
            );
            return Err(self.fault(live.trailing_zeros() as usize, cause));
        } else if barrier.openings == openings {
            return Ok(false);
        }
        let Votes { threads, ayes } = barrier.outcome;
        for index in 0..self.state.paths.others.len() {
            let path = self.state.paths.others[index];
            let result = match self.at(path).op {
                Op::Barrier(Meeting::Count) => ayes.into(),
                Op::Barrier(Meeting::All) => (ayes == threads).into(),
                Op::Barrier(Meeting::Any) => (ayes > 0).into(),
                _ => continue,
            };
            self.write(self.at(path).outputs[0], &[result; LANES], path.lanes);
        }
        self.state.barrier = None;
        self.state.paths.release(Status::AtBarrier, live);
        Ok(true)
    }
}
