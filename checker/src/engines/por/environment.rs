//! The environment of a test: the warm-up before it, the disturbances during it, and the read-out of
//! memory after it. Bystanders make the accesses.

use cohesim_models::{FinalState, Location, Value, Variable};
use cohesim_protocols::ir::{MachineId, Trigger};
use cohesim_protocols::{ControllerId, Line};
use itertools::Itertools;

use super::flat::{FlatState, FlatSystem};
use super::recording::Recording;
use super::step_table::Id;
use super::transition::{Status, Transition, members};
use crate::model::drivers::lifecycle::check_launch;
use crate::model::fabric::{Event, Op};
use crate::model::system::deadlock;
use crate::report::{Failure, Kind, RunError};
use crate::trace::replay::PlanStep;

/// How many steps the system may take to come to rest, before it is taken never to.
const MOST_STEPS_TO_REST: usize = 2000;

/// An access before the test that leaves a copy in an L1, and every value as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WarmUp {
    /// Stores sort first, so that the copies of the loads last.
    pub is_load: bool,
    location: Location,
    l1: ControllerId,
}

/// An eviction, a spontaneous event or a lapse of time that happens at some moment of every run.
#[derive(Clone, Debug)]
pub struct Disturbance {
    /// The event goes to a controller of this machine above this thread.
    pub machine: MachineId,
    pub thread: usize,
    pub event: Event,
}

impl Disturbance {
    pub(super) fn intern(&self, flat: &mut FlatSystem) -> Option<Id> {
        let (fabric, l1) = (flat.fabric(), flat.l1_of(self.thread));
        let takes_it = |&id: &ControllerId| match self.event {
            Event::Elapse(_) => true,
            _ if fabric.machine_id(id) != self.machine || !fabric.serves(id, l1) => false,
            Event::Evict(line) | Event::Spontaneous(_, line) => fabric.lines_of(id).contains(&line),
            _ => true,
        };
        let to = fabric.controllers().find(takes_it)?;
        Some(flat.intern_event((to, self.event.clone())))
    }
}

/// How a run ends, when no transition is enabled.
pub enum End {
    /// With what the threads' histories of transactions show to be wrong, if anything.
    Finished(FinalState, Option<Failure>),
    /// A thread waits at a barrier that will never open.
    Stranded,
}

/// Each L1 with one location for each line that its threads name.
fn lines_in_use(flat: &FlatSystem) -> Vec<(ControllerId, Location)> {
    let (words, threads) = (flat.fabric().shape.words, &flat.program.test.threads);
    let named = threads.iter().enumerate().flat_map(|(index, thread)| {
        let locations = thread.code.iter().filter_map(|it| it.location());
        locations.map(move |location| (flat.l1_of(index), location))
    });
    (named.unique_by(|&(l1, location)| (l1, location.0 / words))).collect()
}

/// The event in which a bystander issues `op`. Bystanders are counted back from a CU's last warp.
fn bystander_issue(flat: &mut FlatSystem, l1: ControllerId, bystander: usize, op: Op) -> Id {
    let warp = (l1 + 1) * flat.fabric().shape.warps - 1 - bystander;
    flat.intern_issue(flat.fabric().issued_by(warp, op))
}

/// Every access that may warm the caches, in the order in which they are made.
pub fn warm_ups(flat: &FlatSystem) -> Vec<WarmUp> {
    let pairs = itertools::iproduct!([false, true], lines_in_use(flat));
    let warm_up = |(is_load, (l1, location))| WarmUp {
        is_load,
        location,
        l1,
    };
    pairs.map(warm_up).sorted().collect()
}

/// Makes one access that warms the caches, and lets the system come to rest.
pub fn warm(
    flat: &mut FlatSystem,
    state: &mut FlatState,
    warm_up: WarmUp,
    recording: &mut Recording,
) -> Result<(), RunError> {
    let ops = match warm_up.is_load {
        true => vec![flat.program.bystander_load(warm_up.location)],
        false => flat.program.bystander_store(warm_up.location).to_vec(),
    };
    let events = ops
        .into_iter()
        .map(|op| bystander_issue(flat, warm_up.l1, 0, op));
    (events.collect_vec().into_iter())
        .try_for_each(|it| run_to_rest(flat, state, &[it], recording).map(drop))
}

/// A recording of the warm-up, which either fails or leads to the state given.
pub fn record_warm_up(flat: &mut FlatSystem, warm_ups: &[WarmUp]) -> (FlatState, Recording) {
    let (mut state, mut recording) = (flat.initial(), Recording::start(flat));
    let warmed = (warm_ups.iter()).try_for_each(|&it| warm(flat, &mut state, it, &mut recording));
    if warmed.is_ok() && !warm_ups.is_empty() {
        let remark = "the caches are warm, and the test starts";
        recording.push(PlanStep::Remark(remark.to_owned()));
    }
    (state, recording)
}

/// The evictions, the spontaneous events and the lapses of time that can disturb a run, as events that
/// may arrive at any time.
pub fn evictions_and_lapses(flat: &mut FlatSystem) -> Vec<Id> {
    let (fabric, mut events) = (flat.fabric(), Vec::new());
    for (id, (l1, location)) in itertools::iproduct!(fabric.controllers(), lines_in_use(flat)) {
        let (machine, line) = (
            fabric.machine(id),
            (location.0 / fabric.shape.words) as Line,
        );
        if fabric.serves(id, l1) && fabric.lines_of(id).contains(&line) {
            events.extend((machine.handles(Trigger::Evict)).then_some((id, Event::Evict(line))));
            let handled = (fabric.protocol.spontaneous_ids())
                .filter(|&it| machine.handles(Trigger::Spontaneous(it)));
            events.extend(handled.map(|it| (id, Event::Spontaneous(it, line))));
            events
                .extend((machine.handles(Trigger::Tick)).then_some((id, Event::tick(flat.lapse))));
        }
    }
    events.extend((fabric.protocol.uses.now).then_some((0, Event::Elapse(flat.lapse))));
    let events = events.into_iter().unique();
    events.map(|it| flat.intern_event(it)).collect()
}

/// Every disturbance: the evictions and lapses, and the loads of one bystander on each L1. Loads that
/// disturb the same run need different bystanders. A core has one thread, so nothing loads beside it.
pub fn disturbances(flat: &mut FlatSystem, bystander: usize) -> Vec<Id> {
    let mut events = evictions_and_lapses(flat);
    let cus = flat.fabric().shape.all_cus();
    for (l1, location) in lines_in_use(flat).into_iter().filter(|it| it.0 < cus) {
        let load = flat.program.bystander_load(location);
        events.push(bystander_issue(flat, l1, bystander, load));
    }
    events
}

/// Posts `events` and lets everything in flight arrive, taking turns. Gives the last value that an
/// operation among them found.
fn run_to_rest(
    flat: &mut FlatSystem,
    state: &mut FlatState,
    events: &[Id],
    recording: &mut Recording,
) -> Result<Value, RunError> {
    let mut outstanding = Vec::new();
    for &event in events {
        flat.post(state, event);
        if let (_, Event::Issue(op)) = flat.table.events[event as usize] {
            outstanding.push(op);
        }
    }
    // Choices follow a fixed seed, so that a run can be repeated and one that can end does.
    let (mut enabled, mut found, mut rng) = (Vec::new(), 0, fastrand::Rng::with_seed(1));
    for turn in 0..MOST_STEPS_TO_REST {
        flat.event_transitions(state, &mut enabled);
        enabled.retain(Transition::is_enabled);
        if enabled.is_empty() {
            let in_flight = &state[flat.first_event..];
            return match outstanding.is_empty() && !events.iter().any(|it| in_flight.contains(it)) {
                true => Ok(found),
                false => Err(deadlock().into()),
            };
        }
        let transition = enabled[turn % enabled.len()];
        let transition = transition.in_way(rng.u32(..flat.ways(&transition)));
        if let Status::Step(step) = transition.status {
            for reply in &flat.table.steps[step as usize].replies {
                if outstanding.contains(&reply.op.encode()) {
                    found = reply.found.unwrap_or(found);
                    outstanding.retain(|_| reply.found.is_some());
                }
            }
        }
        recording.fire(flat, state, &transition)?;
    }
    Err(Failure::new(Kind::Livelock, "messages never come to rest").into())
}

/// Judges a state with no enabled transition. The next kernel reads the locations that are `examined`.
pub fn end(
    flat: &mut FlatSystem,
    state: &mut FlatState,
    examined: &[Variable],
    recording: &mut Recording,
) -> Result<End, RunError> {
    let event = |id: &Id| &flat.table.events[*id as usize].1;
    // An eviction, a spontaneous event or a tick that has stalled to the end is never owed.
    let mut stalled = state.split_off(flat.first_event);
    stalled.retain(|id| {
        !matches!(
            event(id),
            Event::Evict(_) | Event::Spontaneous(..) | Event::Tick(_)
        )
    });
    state.extend(&stalled);
    if (flat.program.threads()).any(|it| flat.thread(state, it).is_waiting())
        || stalled
            .iter()
            .any(|id| matches!(event(id), Event::Issue(_)))
    {
        return Err(deadlock().into());
    } else if !flat
        .program
        .threads()
        .all(|it| flat.has_finished(state, it))
    {
        return Ok(End::Stranded);
    }
    let mut memory = vec![0; flat.program.test.locations.len()];
    let locations = examined.iter().filter_map(|variable| match variable {
        Variable::Memory(location) => Some(*location),
        Variable::Register(..) => None,
    });
    for (index, location) in locations.enumerate() {
        if index == 0 {
            cross_boundary(flat, state, recording)?;
        }
        let load = bystander_issue(flat, 0, 0, flat.program.bystander_load(location));
        memory[location.0] = run_to_rest(flat, state, &[load], recording)?;
    }
    let threads = flat.program.threads().map(|it| flat.thread(state, it));
    let (end, failure) = flat.program.final_state(&threads.collect_vec(), memory)?;
    Ok(End::Finished(end, failure))
}

fn cross_boundary(
    flat: &mut FlatSystem,
    state: &mut FlatState,
    recording: &mut Recording,
) -> Result<(), RunError> {
    recording.push_event(0, Event::EndKernel);
    for stage in flat.system.stages.clone() {
        let due = members(stage.controllers);
        let events = due.map(|id| flat.intern_event((id, Event::Stage(stage.trigger))));
        let events = events.collect_vec();
        run_to_rest(flat, state, &events, recording)?;
    }
    let mut threads = flat.program.threads();
    Ok(check_launch(
        threads.any(|it| !flat.thread(state, it).window.is_empty()),
    )?)
}
