//! Thread-modular verification on zones: one node against the interference of any number like it.
//!
//! The system has two nodes under its home, and the second is *hidden*: it never moves. The nodes share only
//! the home, the witness and the facts about all warps. Whatever a move of the first does to those, any other
//! node could do in the same shared state. So each such *interference* is recorded, and made again from every
//! state that shares as much, until neither the states nor the interferences grow.
//!
//! That is sound if the home keeps no name of a node, for then it can answer only the node that asked.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::inconclusive::Inconclusive;
use super::state::Successor;
use super::state::{OwnedState, SymbolicState};
use super::store::{Arrivals, Store};
use super::successors::Stepper;
use super::symbolic::SymbolicId;
use super::zone::{self, Zone};
use crate::model::fabric::Concrete;
use crate::model::monitors::knowledge::{Fact, Lanes, STALE, WITHOUT_SC};
use crate::model::symmetry::{Permutation, every_permutation};
use crate::model::system::{ActionKind, Boundary, Input, Move, Part, PartId, Role, System};
use crate::settings::{Halt, ResourceLimits};

/// The successors and the comparisons of two states that a search may make for each state of its budget.
const SUCCESSORS_PER_STATE: u64 = 60;
const COMPARISONS_PER_SUCCESSOR: u64 = 16;

/// What may go wrong among some number of nodes.
pub enum Alarm {
    /// This move of the first node fails.
    Move(Move),
    /// An invariant or the rule of kernel boundaries fails after a hidden node has moved.
    Interference,
    /// A warp acts on a stale value.
    Stale,
}

/// The number of states of the fixpoint, or an alarm. The warps of `system` must make two nodes.
pub fn search(
    system: &System,
    resources: ResourceLimits<'_>,
) -> Result<Result<u64, Alarm>, Inconclusive> {
    let attempt = |arrivals| {
        let mut search = Search::new(system, 2, arrivals, resources)?;
        Ok(search.run()?.map_or(Ok(search.store.len() as u64), Err))
    };
    match attempt(Arrivals::Joined)? {
        // The alarm may be an artefact of joining zones. It stands if the finer search cannot tell.
        Err(alarm) if system.fabric.protocol.uses.time => {
            match attempt(Arrivals::Partitioned { by_facts: true }) {
                Err(Inconclusive::Halted(Halt::Budget)) => Ok(Err(alarm)),
                finer => finer,
            }
        }
        outcome => Ok(outcome),
    }
}

/// The values of the home and of the witness, and the stage of the kernel boundary if there is one.
type Shared = ([SymbolicId; 2], Option<usize>);

/// The moves from one shared state whose relations are joined.
#[derive(PartialEq, Eq, Hash)]
struct Interference {
    after: [SymbolicId; 2],
    /// The common facts that hold afterwards.
    facts: SmallVec<[(Fact, Lanes); 4]>,
    /// The controller and the message of the moves, which keep apart what a hull would confuse.
    cause: (usize, Option<usize>),
}

/// How the shared times change, and the round in which that last grew.
struct Relation {
    rows: Vec<[u64; 2]>,
    round: usize,
}

struct Search<'a> {
    system: &'a System,
    resources: ResourceLimits<'a>,
    stepper: Stepper<'a>,
    store: Store,
    /// The parts of the home and of the witness.
    shared: [PartId; 2],
    boundary: PartId,
    /// The controllers of every node but the first, one bit each.
    hidden: u64,
    common_facts: Vec<Fact>,
    interferences: HashMap<Shared, IndexMap<Interference, Relation, RandomState>>,
    round: usize,
    has_grown: bool,
    successors: u64,
    /// The lanes in which a warp acts on a stale value.
    stale: Lanes,
}

impl<'a> Search<'a> {
    fn new(
        system: &'a System,
        nodes: usize,
        arrivals: Arrivals,
        resources: ResourceLimits<'a>,
    ) -> Result<Self, Inconclusive> {
        let (fabric, knowledge) = (&system.fabric, system.knowledge.as_ref());
        let (units, warps) = (fabric.topology.units(), fabric.warps());
        let (home, first_hidden) = (units.len() - 1, warps.len() / nodes);
        let is_hidden = |&unit: &usize| units[unit].cus.start >= fabric.l1_of(first_hidden);
        let hidden = (0..home).filter(is_hidden).fold(0, |set, it| set | 1 << it);
        let identity = || vec![Permutation::new(system, fabric.warps().collect())];
        let mut permutations = every_permutation(system).unwrap_or_else(identity);
        permutations.retain(|it| (first_hidden..warps.end).all(|warp| it.warps[warp] == warp));
        let (mut stepper, shared) = (
            Stepper::new(system, permutations),
            [home, system.witness_part()],
        );
        stepper.hide(hidden, &shared);
        let lanes = knowledge.map_or(0, |it| WITHOUT_SC | it.sc_lanes(true));
        Ok(Self {
            system,
            resources,
            store: Store::new(arrivals, &stepper.initial(lanes)?),
            stepper,
            shared,
            boundary: (system.part_with(Role::Boundary)).expect("every system has a boundary"),
            hidden,
            common_facts: knowledge.map_or(Vec::new(), |it| it.common_facts()),
            interferences: HashMap::default(),
            round: 0,
            has_grown: false,
            successors: 0,
            stale: 0,
        })
    }

    /// Each round closes the states under their moves and the known interferences, and then gives every state
    /// the interferences that have grown meanwhile.
    fn run(&mut self) -> Result<Option<Alarm>, Inconclusive> {
        let mut state = OwnedState::default();
        loop {
            while let Some(number) = self.store.pop() {
                self.take(number, &mut state)?;
                let alarm = match self.expand(state.borrowed())? {
                    None => self.interfere(state.borrowed(), 0)?,
                    alarm => alarm,
                };
                if alarm.is_some() {
                    return Ok(alarm);
                }
            }
            if !std::mem::take(&mut self.has_grown) {
                return Ok(None);
            }
            for number in 0..self.store.len() as u32 {
                self.take(number, &mut state)?;
                self.stepper.load(state.borrowed());
                if let Some(alarm) = self.interfere(state.borrowed(), self.round)? {
                    return Ok(Some(alarm));
                }
            }
            self.round += 1;
        }
    }

    /// Copies a stored state, unless the search is past a limit.
    fn take(&mut self, number: u32, state: &mut OwnedState) -> Result<(), Inconclusive> {
        self.successors += 1;
        let work = (self.successors).max(self.store.comparisons / COMPARISONS_PER_SUCCESSOR);
        let (states, resources) = (self.store.len() as u64, self.resources);
        let mut allowed = resources.check_budget(states.max(work / SUCCESSORS_PER_STATE));
        if number.is_multiple_of(64) {
            let bytes = self.store.bytes() + self.stepper.tables.bytes();
            allowed = allowed.and(resources.poll(states, bytes as u64));
        }
        state.copy_from(self.store.get(number));
        allowed.map_err(Inconclusive::Halted)
    }

    fn boundary_of(&self, state: SymbolicState<'_>) -> Boundary {
        match *self.stepper.part(self.boundary, state.ids) {
            Part::Boundary(boundary) => boundary,
            _ => unreachable!("a part keeps its kind"),
        }
    }

    fn shared_of(&self, state: SymbolicState<'_>) -> Shared {
        let Boundary { stage, due } = self.boundary_of(state);
        let ids = self.shared.map(|part| state.ids[part]);
        (ids, (due != 0).then_some(stage))
    }

    /// Whether no order of `fence.sc`s that is tried explains the runs so far.
    fn is_refuted(&mut self, state: SymbolicState<'_>) -> bool {
        let Some(knowledge) = &self.system.knowledge else {
            return false;
        };
        if (self.system).is_guess_confirmed(|part| self.stepper.part(part, state.ids)) {
            self.stale |= state.facts[usize::from(STALE)];
        }
        self.stale & WITHOUT_SC != 0 || knowledge.sc_lanes(true) & !self.stale == 0
    }

    /// Makes the moves of a state, and records what they do to the other nodes.
    fn expand(&mut self, state: SymbolicState<'_>) -> Result<Option<Alarm>, Inconclusive> {
        if self.is_refuted(state) {
            return Ok(Some(Alarm::Stale));
        }
        let (before, mut alarm) = (self.shared_of(state), None);
        let known = self.interferences.entry(before).or_default();
        self.stepper.expand(state, &mut |made, next| {
            let Some(next) = next else {
                return alarm = Some(Alarm::Move(made.clone()));
            };
            self.successors += 1;
            self.store.add(&next);
            // Every node sees for itself what the home does unasked, and that a kernel ends.
            let (kind, controller) = (made.action.kind, made.action.controller);
            if kind == ActionKind::EndKernel
                || controller == self.shared[0] && kind != ActionKind::Deliver
            {
                return;
            }
            let facts = self.common_facts.iter();
            let facts = facts.map(|&it| (it, next.state.facts[usize::from(it)]));
            let mut interference = Interference {
                after: self.shared.map(|part| next.state.ids[part]),
                facts: facts.filter(|it| it.1 != 0).collect(),
                cause: (controller, made.event.message()),
            };
            if interference.after == before.0 && changes_no_time(&next) {
                if interference.facts.is_empty() {
                    return;
                }
                interference.cause = (usize::MAX, None);
            }
            let relation = known.entry(interference).or_insert_with(|| {
                self.has_grown = true;
                Relation {
                    rows: next.relation.to_vec(),
                    round: self.round,
                }
            });
            if !zone::covers(&relation.rows, next.relation) {
                zone::join(&mut relation.rows, next.relation);
                (relation.round, self.has_grown) = (self.round, true);
            }
        })?;
        match alarm {
            None => self.end_stage(state),
            alarm => Ok(alarm),
        }
    }

    /// The hidden nodes take their stage of a kernel boundary, if only they are due.
    fn end_stage(&mut self, state: SymbolicState<'_>) -> Result<Option<Alarm>, Inconclusive> {
        let (system, Boundary { stage, due }) = (self.system, self.boundary_of(state));
        if due == 0 || due & !self.hidden != 0 {
            return Ok(None);
        }
        let next = Boundary::at(stage + 1, &system.stages);
        let mut parts = vec![(self.boundary, Part::Boundary(next))];
        for part in system.told_of_launches().filter(|_| next.due == 0) {
            let (mut value, times) = (self.stepper.part(part, state.ids).clone(), &mut {
                Concrete::REAL
            });
            if (system.apply_input(part, &mut value, &Input::Launch, times)).is_err() {
                return Ok(Some(Alarm::Interference));
            }
            parts.push((part, value));
        }
        let intern = |(part, value)| (part, self.stepper.tables.intern(part, value).id);
        let (parts, mut alarm) = (Vec::from_iter(parts.into_iter().map(intern)), None);
        let visit = &mut |next: Option<Successor<'_>>| match next {
            Some(next) => _ = self.store.add(&next),
            None => alarm = Some(Alarm::Interference),
        };
        (self.stepper).disturb(&Zone::from_rows(state.rows), &parts, &[], &[], visit)?;
        Ok(alarm)
    }

    /// Gives the working state those of its interferences that have grown since this `round`.
    fn interfere(
        &mut self,
        state: SymbolicState<'_>,
        round: usize,
    ) -> Result<Option<Alarm>, Inconclusive> {
        let (zone, mut alarm) = (Zone::from_rows(state.rows), None);
        let known = self.interferences.get(&self.shared_of(state));
        for (it, relation) in known.into_iter().flatten().filter(|it| it.1.round >= round) {
            self.successors += 1;
            let parts = [0, 1].map(|index| (self.shared[index], it.after[index]));
            let visit = &mut |next: Option<Successor<'_>>| match next {
                Some(next) => _ = self.store.add(&next),
                None => alarm = Some(Alarm::Interference),
            };
            (self.stepper).disturb(&zone, &parts, &relation.rows, &it.facts, visit)?;
        }
        Ok(alarm)
    }
}

/// Whether each shared time is as it was, given that the shared parts have their old values.
fn changes_no_time(next: &Successor<'_>) -> bool {
    let (rows, count) = (next.relation, next.relation.len() / 2);
    let is_at_most = |a: usize, b: usize| rows[a][0] >> b & 1 == 1;
    (1..=count).all(|old| is_at_most(old, old + count) && is_at_most(old + count, old))
}

#[cfg(test)]
mod tests;
