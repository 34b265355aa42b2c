//! Serial runs on dozens of caches, for faults such as a directory's pointers overflowing.
//!
//! One operation, eviction or kernel boundary is under way at a time, and its messages arrive in one fixed
//! order. Dijkstra's algorithm visits the quiescent states between those transactions, so the run that it finds
//! is a shortest serial one. States count as one if they have as many caches of each kind, whatever their names
//! and times. That may lose runs, so the search proves nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, Hash};

use cohesim_protocols::ir::Type;
use cohesim_protocols::{Node, UnitId};
use foldhash::HashSet;
use foldhash::quality::FixedState;
use itertools::Itertools;

use crate::model::fabric::{Concrete, Op};
use crate::model::system::{Action, ActionKind, Move, State, Step, System};
use crate::settings::{Halt, ResourceLimits};

/// The moves for each controller after which a transaction is taken to be endless.
const LONGEST_TRANSACTION: usize = 16;

/// A transaction, with the number of the one before it, and the state after it unless it fails.
struct Transaction {
    earlier: Option<usize>,
    moves: Vec<Move>,
    end: Option<State>,
}

pub struct SerialSearch<'a> {
    /// A system that is large in one dimension alone, so that each of its caches is above one L1 or above all.
    pub system: &'a System,
    pub evicts: bool,
    /// The budget counts moves.
    pub resources: ResourceLimits<'a>,
    pub moves: u64,
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl SerialSearch<'_> {
    /// The moves of a run that fails, if there is one.
    pub fn run(&mut self) -> Result<Option<Vec<Move>>, Halt> {
        let mut all = vec![Transaction {
            earlier: None,
            moves: Vec::new(),
            end: Some(self.system.initial()),
        }];
        let (mut queue, mut seen) = (BinaryHeap::from([Reverse((0, 0))]), HashSet::default());
        while let Some(Reverse((length, number))) = queue.pop() {
            let Some(state) = all[number].end.take() else {
                let run = std::iter::successors(Some(&all[number]), |it| Some(&all[it.earlier?]));
                let run = run.collect_vec().into_iter().rev();
                return Ok(Some(run.flat_map(|it| it.moves.clone()).collect()));
            };
            let (census, kinds) = self.census(&state);
            if !seen.insert(census) {
                continue;
            }
            self.resources.poll(self.moves, 0)?;
            self.resources.check_budget(self.moves)?;
            for (moves, end) in self.transactions(&state, &kinds) {
                if end
                    .as_ref()
                    .is_none_or(|it| !seen.contains(&self.census(it).0))
                {
                    queue.push(Reverse((length + moves.len(), all.len())));
                    let earlier = Some(number);
                    all.push(Transaction {
                        earlier,
                        moves,
                        end,
                    });
                }
            }
        }
        Ok(None)
    }

    /// The one L1 beneath a unit, unless it is above all.
    fn l1_beneath(&self, unit: UnitId) -> Option<usize> {
        let cus = &self.system.fabric.topology.units()[unit].cus;
        (cus.len() == 1).then_some(cus.start)
    }

    /// A hash of a state that ignores names and times, and by L1, one of what its caches hold and what names them.
    fn census(&self, state: &State) -> (u64, Vec<u64>) {
        let (system, fabric) = (self.system, &self.system.fabric);
        let mut witness = state[system.witness_part()].clone();
        system.visit_times(system.witness_part(), &mut witness, &mut |time| *time = 0);
        let (mut shared, mut kinds) = (hash(witness), vec![0_u64; fabric.warps().len()]);
        for id in fabric.controllers() {
            let (mut part, mut place) = (state[id].clone(), (fabric.machine_id(id), 0));
            system.visit(id, &mut part, &mut |ty, word| {
                let named = match ty {
                    Type::Node => Node::from_word(*word).map_or(0, |it| 1 << it.unit),
                    Type::Set => *word,
                    Type::Op => 1 << fabric.l1_of(Op::decode(*word).warp.into()),
                    Type::Time => 0,
                    Type::Bool | Type::Count | Type::Range(_) | Type::Data | Type::Mask => return,
                };
                (*word, place.1) = ((named != 0).into(), place.1 + 1);
                let units = fabric.controllers().filter(|unit| named >> unit & 1 == 1);
                for l1 in units.filter_map(|unit| self.l1_beneath(unit)) {
                    kinds[l1] = kinds[l1].wrapping_add(hash(place));
                }
            });
            let sum = self.l1_beneath(id).map_or(&mut shared, |l1| &mut kinds[l1]);
            *sum = sum.wrapping_add(hash((place.0, part)));
        }
        (
            kinds.iter().map(hash).fold(shared, u64::wrapping_add),
            kinds,
        )
    }

    /// The transactions that one cache of each kind can begin, each with its end unless it fails.
    fn transactions(&mut self, state: &State, kinds: &[u64]) -> Vec<(Vec<Move>, Option<State>)> {
        let system = self.system;
        let may_begin = |action: &Action| {
            let l1 = self.l1_beneath(action.controller);
            l1.is_none_or(|l1| !kinds[..l1].contains(&kinds[l1]))
                && match action.kind {
                    ActionKind::Issue | ActionKind::EndKernel => true,
                    ActionKind::Evict | ActionKind::Spontaneous | ActionKind::Tick => self.evicts,
                    ActionKind::Advance
                    | ActionKind::Deliver
                    | ActionKind::Reclaim
                    | ActionKind::Elapse
                    | ActionKind::Stage => false,
                }
        };
        let first = system.steps_of(state, Concrete::REAL, &may_begin);
        let mut open = first
            .into_iter()
            .rev()
            .map(|it| (Vec::new(), it))
            .collect_vec();
        let mut ended = Vec::new();
        while let Some((mut moves, step)) = open.pop() {
            self.moves += 1;
            // The limit on a step's choices is meant for small shapes.
            let has_failed = step.failure().is_some() && step.response.choices.check_ways().is_ok();
            moves.push(step.made);
            let Some(Ok(state)) = step.next else {
                ended.extend(has_failed.then_some((moves, None)));
                continue;
            };
            let next = self.next_ways(&state);
            let conflict = system.sharing_conflict(|id| system.summary(id, &state[id]));
            let broken = || system.broken_invariant(&|part| &state[part], &mut { Concrete::REAL });
            let is_stuck = || next.is_empty() && system.summarise(&state).unfinished;
            if conflict.or_else(broken).is_some()
                || is_stuck() && system.state_failure(&state, Concrete::REAL).is_some()
            {
                ended.push((moves, None));
            } else if next.is_empty() {
                ended.extend((!is_stuck()).then(|| (moves, Some(state.clone()))));
            } else if moves.len() < LONGEST_TRANSACTION * system.fabric.controllers().len() {
                open.extend(next.into_iter().map(|it| (moves.clone(), it)));
            }
        }
        ended
    }

    /// The ways of the first move that the system can make by itself.
    fn next_ways(&self, state: &State) -> Vec<Step> {
        let system = self.system;
        let moves = system.moves(state, &|it| it.kind.is_internal()).into_iter();
        let mut ways = moves.map(|made| system.ways(state, made, Concrete::REAL).collect_vec());
        let is_open =
            |it: &Step| it.state().is_some_and(|next| next != state) || it.failure().is_some();
        ways.find(|ways| ways.iter().any(is_open))
            .unwrap_or_default()
    }
}
