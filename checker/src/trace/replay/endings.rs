//! Confirming, with real times, that the state at the end of a plan is what the search claimed.

use std::rc::Rc;

use cohesim_models::FinalState;
use cohesim_protocols::Word;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::lasso::{self, Claim};
use super::run::{Entry, Run};
use crate::model::fabric::{Concrete, Effect, Event, Op, Stop, value_of};
use crate::model::monitors::knowledge::{Channel, Lanes};
use crate::model::system::{Action, State, Step, System};
use crate::report::{Failure, Kind};
use crate::trace::narration::Narrator;

/// A walk on which times keep growing never comes round, so it is given up at this length.
const LONGEST_WALK: usize = 1000;
/// How often a cycle with rising times may pass through states that differ only in those.
const MOST_ROUNDS: usize = 4;

/// What a plan is claimed to lead to.
pub enum Goal<'a> {
    /// A failing move, a state that is wrong, or one from which quiescence cannot be reached.
    Failure,
    /// A state from which repeating this load never shows the guessed write.
    Spin(Word),
    /// A fair cycle that repeats this load, which never shows the guessed write.
    SpinCycle(Word),
    /// A fair cycle, which is this failure.
    Lasso(Failure),
    /// The end of the given program, in which this finds a failure unless the threads' histories do.
    End(&'a dyn Fn(&FinalState) -> Option<Failure>),
    /// A state in which nothing moves, and a thread is still at a barrier.
    Stranded,
    /// A warp acts on a stale value, in this lane of the monitor of causality.
    Stale(Lanes),
}

/// Whether a move belongs to a spin on `load`.
pub fn is_part_of_spin(load: Word, event: &Event) -> bool {
    matches!(event, Event::Deliver(_) | Event::Tick(_) | Event::Elapse(_))
        || *event == Event::Issue(load)
}

impl Goal<'_> {
    /// The failure, if `state` ends `run` as claimed, with the last state of the run, which this may
    /// extend by a cycle. Each state that is looked at costs one from the `budget`.
    pub(super) fn confirm(
        &self,
        run: &mut Run<'_>,
        state: &State,
        budget: &mut usize,
    ) -> Option<(Failure, State)> {
        let system = run.system;
        let failure = match self {
            Self::Failure => match system.state_failure(state, Concrete::REAL) {
                Some(failure) => failure,
                None => return livelock(run, state, budget),
            },
            &Self::Spin(load) => return spin(run, state, load, budget),
            &Self::SpinCycle(load) => (system.is_guess_confirmed(|part| &state[part])
                && lasso::repeats_for_ever(run, Claim::Spin(load)))
            .then(|| endless_spin(system, load))?,
            Self::Lasso(failure) => {
                lasso::repeats_for_ever(run, Claim::Fair).then(|| failure.clone())?
            }
            Self::End(judge) => {
                let (end, failure) = final_state(run, state)?;
                failure.or_else(|| judge(&end))?
            }
            &Self::Stale(lane) => stale_access(run, lane)?,
            Self::Stranded => (is_at_rest(system, state, &|it| system.is_fair_to(it))
                && system.summarise(state).waiting)
                .then(|| Failure::new(Kind::Deadlock, "a thread waits at a barrier for ever"))?,
        };
        Some((failure, state.clone()))
    }
}

/// The failure at the end of a chain of knowledge. If a kernel boundary is its only link between warps, the
/// chain assumes nothing, and the access breaks the rule of kernel boundaries.
fn stale_access(run: &Run<'_>, lane: Lanes) -> Option<Failure> {
    let (knowledge, chain) = (run.system.knowledge.as_ref()?, run.causal_chain(lane)?);
    let access = Narrator::new(run.system).op_at_l1(chain.last()?.1.op);
    let mut channels = chain
        .iter()
        .filter_map(|it| knowledge.channel_of(it.1.to))
        .peekable();
    let (kind, what) = match knowledge.follows_victim() {
        true if channels.peek().is_some() && channels.all(|it| it == Channel::Launch) => (
            Kind::Launch,
            "returns a value that was overwritten across a kernel boundary",
        ),
        true => (
            Kind::Consistency,
            "returns a value although its warp may be causally after a later write",
        ),
        false => (
            Kind::Consistency,
            "reads or writes 0, although its warp may be causally after the write of 1",
        ),
    };
    Some(Failure::new(kind, format!("{access} {what}")))
}

/// The registers of the finished threads, and the memory as the next kernel's loads found it.
fn final_state(run: &Run<'_>, state: &State) -> Option<(FinalState, Option<Failure>)> {
    let (system, program) = (run.system, run.system.program.as_ref()?);
    let next_kernel = run
        .steps()
        .skip_while(|step| step.made.event != Event::EndKernel);
    let mut memory = vec![0; program.test.locations.len()];
    for effect in next_kernel.flat_map(|step| &step.response.effects) {
        if let Some(reply) = program.reply(effect)
            && let (Some(found), Some(location)) = (reply.found, program.location_of(reply.op))
            && reply.op.class.returns()
        {
            memory[location.0] = found;
        }
    }
    let end = program.final_state(&system.threads(state), memory).ok();
    end.filter(|_| !system.summarise(state).waiting)
}

/// Whether no move of the `wanted` actions changes the state.
fn is_at_rest(system: &System, state: &State, wanted: &dyn Fn(&Action) -> bool) -> bool {
    let steps = system.steps_of(state, Concrete::REAL, wanted);
    (steps.iter()).all(|step| step.next.is_none() || step.state() == Some(state))
}

fn livelock(run: &mut Run<'_>, start: &State, budget: &mut usize) -> Option<(Failure, State)> {
    let (system, is_internal) = (run.system, |action: &Action| action.kind.is_internal());
    let steps = |state: &State| system.steps_of(state, Concrete::REAL, &is_internal);
    let waits_for_the_clock = |step: &Step| matches!(step.next, Some(Err(Stop::Cut)));
    let is_done = |state: &State, steps: &[Step]| {
        // A given program is over only when its last message has arrived, too.
        system.is_quiescent(state, Concrete::REAL)
            && (system.program.is_none() || is_at_rest(system, state, &is_internal))
            || steps.iter().any(waits_for_the_clock)
    };
    let last = match can_reach(start, &steps, &is_done, budget) {
        Some(true) => return None,
        Some(false) => go_round(run, start, &steps)?,
        None => go_round_rising(run, start, &steps)?,
    };
    let message = match system.is_quiescent(start, Concrete::REAL) {
        true => "messages keep moving, and never come to rest",
        false => "messages keep moving, but the work that is left can never finish",
    };
    Some((Failure::new(Kind::Livelock, message), last))
}

fn spin(
    run: &mut Run<'_>,
    start: &State,
    load: Word,
    budget: &mut usize,
) -> Option<(Failure, State)> {
    let system = run.system;
    let steps = |state: &State| {
        let mut steps = system.steps(state, Concrete::REAL);
        steps.retain(|step| is_part_of_spin(load, &step.made.event));
        steps
    };
    let reads_1 = |effect: &Effect| matches!(*effect, Effect::Perform { before, .. } if value_of(before, 0) == Some(1));
    let sees_write = |_: &State, steps: &[Step]| {
        (steps.iter()).any(|it| it.response.effects.iter().any(reads_1))
    };
    // Clocks that tick in vain make the states endless, so running out of budget refutes nothing.
    if can_reach(start, &steps, &sees_write, budget) == Some(true) {
        return None;
    }
    let last = go_round(run, start, &|state| {
        let mut steps = steps(state);
        steps.retain(|it| !it.made.action.kind.is_lapse());
        steps
    })?;
    Some((endless_spin(system, load), last))
}

fn endless_spin(system: &System, load: Word) -> Failure {
    let load = Narrator::new(system).op_at_l1(Op::decode(load));
    let message = format!("{load} is repeated for ever and never sees the write of 1");
    Failure::new(Kind::Spin, message)
}

/// Whether `steps` lead to a goal, or `None` if the budget runs out first.
fn can_reach(
    start: &State,
    steps: &dyn Fn(&State) -> Vec<Step>,
    is_goal: &dyn Fn(&State, &[Step]) -> bool,
    budget: &mut usize,
) -> Option<bool> {
    let (mut reached, mut done) = (IndexSet::from([start.clone()]), 0);
    while let Some(state) = reached.get_index(done) {
        *budget = budget.checked_sub(1)?;
        let steps = steps(state);
        if is_goal(state, &steps) {
            return Some(true);
        }
        reached.extend(steps.into_iter().filter_map(|step| step.next?.ok()));
        done += 1;
    }
    Some(false)
}

/// Extends the run by the first of `steps` until it has made a cycle in which only times rise, and from which
/// there is no way out. Gives the state at its end.
fn go_round_rising(
    run: &mut Run<'_>,
    start: &State,
    steps: &dyn Fn(&State) -> Vec<Step>,
) -> Option<State> {
    let (system, mut state) = (run.system, Rc::new(start.clone()));
    let (mut entries, mut moves) = (Vec::<(Rc<State>, Entry)>::new(), Vec::new());
    let mut visits = HashMap::<State, Vec<usize>>::default();
    while moves.len() < LONGEST_WALK {
        let earlier = visits.entry(system.untimed(&state)).or_default();
        let is_endless = |&&at: &&usize| {
            lasso::is_endless(system, &entries[at].0, &moves[at..], Claim::Livelock)
        };
        if let Some(&at) = earlier.iter().rev().take(MOST_ROUNDS).find(is_endless) {
            entries.insert(at, (Rc::clone(&entries[at].0), Entry::CycleStart));
            run.entries.extend(entries);
            return Some(State::clone(&state));
        }
        earlier.push(moves.len());
        let step = steps(&state).into_iter().find(|it| it.state().is_some())?;
        moves.push(step.made.clone());
        let (entry, next) = Entry::of(step);
        entries.push((std::mem::replace(&mut state, Rc::new(next.ok()?)), entry));
    }
    None
}

/// Extends the run by the first of `steps` until a state comes round again, and gives that state.
fn go_round(
    run: &mut Run<'_>,
    start: &State,
    steps: &dyn Fn(&State) -> Vec<Step>,
) -> Option<State> {
    let (mut walk, mut state, mut entries) = (IndexSet::new(), Rc::new(start.clone()), Vec::new());
    while walk.insert(Rc::clone(&state)) {
        let step = steps(&state).into_iter().find(|it| it.state().is_some())?;
        let (entry, next) = Entry::of(step);
        let next = next.ok().filter(|_| walk.len() <= LONGEST_WALK)?;
        entries.push((std::mem::replace(&mut state, Rc::new(next)), entry));
    }
    let cycle_start = (Rc::clone(&state), Entry::CycleStart);
    entries.insert(walk.get_index_of(&state)?, cycle_start);
    run.entries.extend(entries);
    Some(State::clone(&state))
}
