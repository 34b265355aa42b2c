//! The memoised transition system of a given program, on flat states.
//!
//! A state is a list of ids: each controller's, each thread's, and then the events in flight, sorted
//! by queue. Those are the messages, and also whatever the environment has yet to do.

use std::sync::Arc;

use cohesim_models::{Incomplete, Test};
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, Protocol, Word};
use foldhash::HashSet;

use super::footprint::longest_lease;
use super::normaliser::Normaliser;
use super::step_table::{Addressed, Id, Interner, StepTable};
use super::thread_table::{CachedTransitions, OpSet, ThreadTable};
use super::transition::{Owner, Status, Transition};
use crate::model::drivers::given_program::{GivenProgram, Placement, ThreadInput, ThreadState};
use crate::model::fabric::{Concrete, Event, Fabric, Op};
use crate::model::system::System;
use crate::report::{Failure, Kind, RunError};

/// Past this many events in flight, they are taken to pile up without end.
const MOST_IN_FLIGHT: usize = 1024;

pub type FlatState = Vec<Id>;

/// How a search treats times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leases {
    /// They are the protocol's own, and so a loop or a retry may have no end of states.
    Exact,
    /// Every constant that is added to a time is 1, and times are normalised after each move.
    Shrunk,
    /// The constants are the protocol's own, and times are normalised. That has far more states than
    /// `Shrunk`, but its runs nearly always replay.
    Normalised,
}

impl Leases {
    /// The cheapest treatment under which the loops of `test` have finitely many states.
    pub fn for_test(test: &Test) -> Self {
        if test.loops() {
            Self::Shrunk
        } else {
            Self::Exact
        }
    }
}

pub struct FlatSystem {
    /// The plain machine that this is a memo of.
    pub system: System,
    pub program: Arc<GivenProgram>,
    pub table: StepTable,
    threads: Vec<ThreadTable>,
    /// The sets of micro-operations that transitions may cause or wait for.
    pub op_sets: Interner<OpSet>,
    /// By thread, the ticks that each round of a loop sets off.
    loop_ticks: Vec<Vec<Id>>,
    normaliser: Option<Normaliser>,
    /// The states of all the controllers that are known to keep the invariants.
    keep_invariants: HashSet<Vec<Id>>,
    /// How much time passes at once: enough to end a lease.
    pub lapse: u64,
    /// Where the threads start in a state, and where the events in flight do.
    pub first_thread: usize,
    pub first_event: usize,
}

impl FlatSystem {
    /// Each compute unit gets so many `bystanders`, and at least one.
    pub fn new(
        protocol: &Protocol,
        test: &Test,
        placement: &Placement,
        bystanders: usize,
        leases: Leases,
    ) -> Result<Self, Incomplete> {
        let (program, fabric) = GivenProgram::new(protocol, test, placement, bystanders.max(1))?;
        let (program, real_lapse) = (Arc::new(program), longest_lease(protocol) + 1);
        let (times, lapse) = match leases == Leases::Shrunk && protocol.uses.time {
            true => (Concrete::up_to(Word::MAX), 1),
            false => (Concrete::REAL, real_lapse),
        };
        let normalises = leases != Leases::Exact && protocol.uses.time;
        let mut flat = Self {
            table: StepTable::new(&fabric, times),
            threads: program.threads().map(|_| ThreadTable::default()).collect(),
            op_sets: Interner::default(),
            loop_ticks: vec![Vec::new(); test.threads.len()],
            normaliser: normalises.then(|| Normaliser::new(lapse)),
            keep_invariants: HashSet::default(),
            lapse,
            first_thread: fabric.controllers().len(),
            first_event: fabric.controllers().len() + test.threads.len(),
            system: System::running(Arc::clone(&program), fabric, real_lapse),
            program,
        };
        for thread in flat.program.threads().filter(|_| test.loops()) {
            let (fabric, l1) = (flat.fabric(), flat.l1_of(thread));
            let above = fabric.controllers().filter(|&id| fabric.serves(id, l1));
            let ticking = above.filter(|&id| fabric.machine(id).handles(Trigger::Tick));
            let mut ticks: Vec<Addressed> = ticking.map(|id| (id, Event::tick(lapse))).collect();
            ticks.extend(protocol.uses.now.then_some((0, Event::Elapse(lapse))));
            flat.loop_ticks[thread] = ticks.into_iter().map(|it| flat.intern_event(it)).collect();
        }
        Ok(flat)
    }

    pub fn fabric(&self) -> &Fabric {
        &self.system.fabric
    }

    pub fn l1_of(&self, thread: usize) -> ControllerId {
        self.fabric().l1_of(self.program.warps[thread])
    }

    pub fn thread(&self, state: &[Id], thread: usize) -> &ThreadState {
        &self.threads[thread].states[state[self.first_thread + thread] as usize]
    }

    pub fn has_finished(&self, state: &[Id], thread: usize) -> bool {
        (self.thread(state, thread)).has_finished(&self.program.code[thread])
    }

    pub fn normalises_times(&self) -> bool {
        self.normaliser.is_some()
    }

    /// Whether loops make time pass, so that moves commute only roughly.
    pub fn loops_pass_time(&self) -> bool {
        self.normalises_times() || self.loop_ticks.iter().any(|ticks| !ticks.is_empty())
    }

    /// An estimate of the memory in use.
    pub fn bytes(&self) -> usize {
        let threads: usize = self.threads.iter().map(|it| it.states.len()).sum();
        self.table.bytes(self.fabric()) + 600 * threads + 100 * self.keep_invariants.len()
    }

    /// Empty caches, and the test's initial values in memory.
    pub fn initial(&mut self) -> FlatState {
        let mut state = FlatState::new();
        for id in self.fabric().controllers() {
            state.push((self.table).intern_controller(id, self.system.fabric.initial(id)));
        }
        for thread in self.program.threads() {
            state.push(self.intern_thread(thread, ThreadState::new(&self.program.code[thread])));
        }
        state
    }

    pub fn intern_event(&mut self, addressed: Addressed) -> Id {
        self.table.intern_event(&self.system.fabric, addressed)
    }

    /// The event in which `op` reaches its L1.
    pub fn intern_issue(&mut self, op: Op) -> Id {
        let l1 = self.fabric().l1_of(op.warp.into());
        self.intern_event((l1, Event::Issue(op.encode())))
    }

    fn intern_thread(&mut self, thread: usize, state: ThreadState) -> Id {
        if let Some(id) = self.threads[thread].states.get_index_of(&state) {
            return id as Id;
        }
        let mut entries = Vec::new();
        for (index, entry) in state.window.iter().enumerate() {
            let readiness = state.readiness(index, self.program.code[thread].issue);
            let request = self.program.request(thread, entry.tag, entry.update());
            entries.push((readiness, request.map(|op| self.intern_issue(op))));
        }
        let fetch = state.fetch_readiness(&self.program.code[thread]);
        let cached = CachedTransitions::new((thread, &state), &entries, fetch, &mut self.op_sets);
        self.threads[thread].cached.push(cached);
        self.threads[thread].states.insert_full(state).0 as Id
    }

    /// Lists the transitions of the events in flight.
    #[inline(always)]
    pub fn event_transitions(&mut self, state: &[Id], transitions: &mut Vec<Transition>) {
        let (model, mut last_queue) = ((&self.system.fabric, &*self.program), Id::MAX);
        transitions.clear();
        for (position, &event) in (self.first_event as u16..).zip(&state[self.first_event..]) {
            let info = self.table.infos[event as usize];
            transitions.push(Transition {
                owner: Owner::InFlight { position },
                status: match std::mem::replace(&mut last_queue, info.queue) == info.queue {
                    true => Status::Queued(event),
                    false => status_of(&mut self.table, model, state, event),
                },
                may_cause: Transition::caused_by_kind(info.kind),
            });
        }
    }

    /// Lists every transition: those of the events in flight, and then each thread's in program order.
    pub fn transitions(&mut self, state: &[Id], transitions: &mut Vec<Transition>) {
        self.event_transitions(state, transitions);
        let model = (&self.system.fabric, &*self.program);
        for (thread, &id) in state[self.first_thread..self.first_event]
            .iter()
            .enumerate()
        {
            let cached = &self.threads[thread].cached[id as usize];
            for &(mut transition, ready) in &cached.transitions {
                if let Some(event) = ready {
                    transition.status = status_of(&mut self.table, model, state, event);
                }
                transitions.push(transition);
            }
            if cached.waits_for_others
                && let Some(last) = transitions.last_mut()
                && !self.resumed_with(state, thread).is_empty()
            {
                last.status = Status::Leave;
            }
        }
    }

    #[inline(never)]
    fn resumed_with(&self, state: &[Id], thread: usize) -> Vec<usize> {
        (self.program).resumed_with(thread, |other| self.thread(state, other))
    }

    /// Names an enabled transition across states, for fairness.
    #[inline]
    pub fn label(&self, transition: &Transition) -> Id {
        match (transition.status, transition.owner) {
            (Status::Step(step), _) => self.table.steps[step as usize].label,
            (_, Owner::Entry { thread, tag }) => !Id::from_le_bytes([thread, tag, 0, 0]),
            (_, Owner::Fetch { thread }) => !Id::from_le_bytes([thread, 0, 1, 0]),
            (_, Owner::InFlight { .. }) => Id::MAX,
        }
    }

    /// How many ways an enabled transition has of making its choices.
    #[inline]
    pub fn ways(&self, transition: &Transition) -> Id {
        match transition.status {
            Status::Step(step) => self.table.steps[step as usize].ways,
            _ => 1,
        }
    }

    /// Puts an event in flight, behind those of its queue.
    #[inline(always)]
    pub fn post(&self, state: &mut FlatState, event: Id) {
        let infos = &self.table.infos[..];
        let queue = infos[event as usize].queue;
        state.push(event);
        let events = &mut state[self.first_event..];
        let mut place = events.len() - 1;
        while place > 0 && infos[events[place - 1] as usize].queue > queue {
            events[place] = events[place - 1];
            place -= 1;
        }
        events[place] = event;
    }

    /// Takes an enabled transition.
    #[inline]
    pub fn fire(&mut self, state: &mut FlatState, transition: &Transition) -> Result<(), RunError> {
        match transition.status {
            Status::Step(step) => self.take_step(state, transition.owner, step)?,
            _ => self.advance_thread(state, *transition)?,
        }
        if let Some(normaliser) = &mut self.normaliser {
            normaliser.normalise(
                &self.system.fabric,
                &mut self.table,
                state,
                self.first_event,
            );
        }
        match state.len() - self.first_event {
            0..MOST_IN_FLIGHT => Ok(()),
            _ if self.program.test.loops() => Err(Incomplete::Size("its messages pile up").into()),
            many => {
                Err(Failure::new(Kind::Overflow, format!("{many} messages are in flight")).into())
            }
        }
    }

    #[inline(never)]
    fn advance_thread(&mut self, state: &mut FlatState, it: Transition) -> Result<(), RunError> {
        match (it.status, it.owner) {
            (_, Owner::Entry { thread, tag }) => {
                self.apply(state, thread.into(), ThreadInput::Forwarded(tag))?
            }
            (Status::LoopBack, Owner::Fetch { thread }) => {
                self.apply(state, thread.into(), ThreadInput::Resumed)?;
                for &tick in &self.loop_ticks[usize::from(thread)] {
                    if !state[self.first_event..].contains(&tick) {
                        self.post(state, tick);
                    }
                }
            }
            (_, Owner::Fetch { thread }) => {
                for resumed in self.resumed_with(state, thread.into()) {
                    self.apply(state, resumed, ThreadInput::Resumed)?;
                }
            }
            (_, Owner::InFlight { .. }) => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn take_step(&mut self, state: &mut FlatState, owner: Owner, id: Id) -> Result<(), RunError> {
        let step = &self.table.steps[id as usize];
        state[step.info.to as usize] = step.after;
        let is_consumed = match &step.is_consumed {
            Ok(is_consumed) => *is_consumed,
            Err(failure) => return Err(RunError::Failed(failure.clone())),
        };
        if let (true, Owner::InFlight { position }) = (is_consumed, owner) {
            state.remove(position.into());
        }
        for &event in &step.sends {
            self.post(state, event);
        }
        let (replies, now) = (step.replies.len(), step.now);
        if let (true, Owner::Entry { thread, tag }) = (is_consumed, owner) {
            self.apply(state, thread.into(), ThreadInput::Issued(tag))?;
        }
        for index in 0..replies {
            let reply = self.table.steps[id as usize].replies[index];
            if let Some(thread) = self.program.thread_on(reply.op.warp) {
                self.apply(state, thread, reply.input())?;
            }
        }
        if let Some(now) = now {
            self.set_now(state, now);
        }
        match self.fabric().protocol.invariants.is_empty() {
            true => Ok(()),
            false => self.check_invariants(&state[..self.first_thread]),
        }
    }

    /// Stubborn sets keep every outcome but not every state, so this sees only the states that they keep.
    #[inline(never)]
    fn check_invariants(&mut self, controllers: &[Id]) -> Result<(), RunError> {
        if !self.keep_invariants.contains(controllers) {
            let controller = |id| self.table.controller(id, controllers[id]);
            let broken =
                (self.system).invariant_broken_by(&controller, None, &mut { Concrete::REAL });
            broken.map_or(Ok(()), Err)?;
            self.keep_invariants.insert(controllers.to_vec());
        }
        Ok(())
    }

    #[inline(never)]
    fn set_now(&mut self, state: &mut FlatState, now: Word) {
        for id in self.fabric().controllers() {
            let mut controller = self.table.controller(id, state[id]).clone();
            self.fabric().set_now(id, &mut controller, now);
            state[id] = self.table.intern_controller(id, controller);
        }
    }

    #[inline(always)]
    fn apply(
        &mut self,
        state: &mut [Id],
        thread: usize,
        input: ThreadInput,
    ) -> Result<(), RunError> {
        let id = &mut state[self.first_thread + thread];
        *id = match self.threads[thread].cached[*id as usize].successor(input) {
            Some(next) => next,
            None => self.add_successor(thread, *id as usize, input)?,
        };
        Ok(())
    }

    #[cold]
    fn add_successor(
        &mut self,
        thread: usize,
        id: usize,
        input: ThreadInput,
    ) -> Result<Id, RunError> {
        let mut state = self.threads[thread].states[id].clone();
        self.program.apply(thread, &mut state, input)?;
        state.check_limits()?;
        let next = self.intern_thread(thread, state);
        (self.threads[thread].cached[id].successors).push((input.key(), next));
        Ok(next)
    }
}

/// Whether the controller of `event` takes it or stalls.
#[inline(always)]
fn status_of(
    table: &mut StepTable,
    model: (&Fabric, &GivenProgram),
    state: &[Id],
    event: Id,
) -> Status {
    let to = table.infos[event as usize].to;
    match table.step(model, state[to as usize], event) {
        (step, true) => Status::Stalled(step),
        (step, false) => Status::Step(step),
    }
}
