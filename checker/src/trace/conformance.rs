//! Trace validation: confirming that a run seen elsewhere, such as in the timing model, is a path
//! of the checker.

use cohesim_protocols::ir::{HandlerId, Trigger};
use cohesim_protocols::{ControllerId, Delivery, Line, OpClass, Protocol, Shape};
use indexmap::IndexSet;

use crate::model::fabric::{Concrete, Event, Op};
use crate::model::system::{Action, ActionKind, Part, State, Step, System};
use crate::report::CheckError;
use crate::settings::Options;

/// One step that did not stall. Controllers are numbered as in [`cohesim_protocols::Topology`],
/// and line `l`, or else its region, is in bank `l % banks`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observed {
    /// The controller that took the step.
    pub controller: ControllerId,
    /// The kind of event.
    pub trigger: Trigger,
    /// The event's line, if it has one.
    pub line: Option<Line>,
    /// For an operation: its warp within the compute unit, its class and the mask of its words.
    pub op: Option<(usize, OpClass, u8)>,
    /// The handlers that fired, in order.
    pub fired: Vec<HandlerId>,
    /// The physical clock, which may not go back.
    pub now: u64,
}

impl Observed {
    /// A step with no line and no operation, at time 0.
    pub fn new(controller: ControllerId, trigger: Trigger, fired: Vec<HandlerId>) -> Self {
        Self {
            controller,
            trigger,
            line: None,
            op: None,
            fired,
            now: 0,
        }
    }
}

/// Why a run is no path of the checker.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The shape is past a limit.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// The step with this index is not a move of any state that the earlier ones can reach.
    #[error("step {0} is not a move that the checker has")]
    Diverges(usize),
}

/// Follows `run` on the plain step function, with real times.
pub fn replay(protocol: &Protocol, shape: Shape, run: &[Observed]) -> Result<(), ReplayError> {
    let system = System::new(
        protocol,
        shape,
        &Options {
            collapse: false,
            ..Options::default()
        },
    )?;
    // Two messages may look alike from outside, so every state that fits is kept.
    let mut states = IndexSet::from([system.initial()]);
    for (index, observed) in run.iter().enumerate() {
        if protocol.uses.now {
            let elapse = |state| elapse(&system, state, observed.now);
            states = states.into_iter().filter_map(elapse).collect();
        }
        if matches!(observed.trigger, Trigger::Finish | Trigger::Launch) {
            let ended = states.iter().flat_map(|state| {
                system.steps_of(state, Concrete::REAL, &|action| {
                    action.kind == ActionKind::EndKernel
                })
            });
            states.extend(ended.filter_map(successor).collect::<Vec<_>>());
        }
        if let Trigger::Message(message) = observed.trigger
            && protocol.delivery(message) == Delivery::FifoOnArrival
        {
            let is_there = |action: &Action| action.controller == observed.controller;
            let steps = states
                .iter()
                .flat_map(|it| system.steps_of(it, Concrete::REAL, &is_there));
            let crosses = |step: &Step| matches!(&step.made.event, Event::Deliver(it) if it.message == message && !it.has_crossed);
            states.extend(
                steps
                    .filter(crosses)
                    .filter_map(successor)
                    .collect::<Vec<_>>(),
            );
        }
        let steps = states.iter().flat_map(|state| {
            system.steps_of(state, Concrete::REAL, &|action| {
                action.controller == observed.controller
            })
        });
        states = steps
            .filter(|step| matches(&system, step, observed))
            .filter_map(successor)
            .collect();
        if states.is_empty() {
            return Err(ReplayError::Diverges(index));
        }
    }
    Ok(())
}

/// Makes as many of the checker's moves of the clock as bring it to `now`.
fn elapse(system: &System, mut state: State, now: u64) -> Option<State> {
    if now < system.now(&state) {
        return None;
    }
    for (id, part) in state.iter_mut().enumerate() {
        if let Part::Controller(controller) = part {
            system.fabric.set_now(id, controller, now);
        }
    }
    Some(state)
}

fn successor(step: Step) -> Option<State> {
    step.next?.ok()
}

/// Only the witness's run in which every write is 0 is followed: the others make the same moves.
fn matches(system: &System, step: &Step, observed: &Observed) -> bool {
    let op = if let Event::Issue(op) = step.made.event {
        Some(Op::decode(op))
    } else {
        None
    };
    step.made.value == 0
        && op.is_none_or(|op| op.value == 0)
        && op.map(|op| {
            (
                usize::from(op.warp) % system.fabric.shape.warps,
                op.class,
                op.words,
            )
        }) == observed.op
        && step.response.fired[..] == observed.fired
        && system
            .fabric
            .for_handler(&step.made.event)
            .is_some_and(|event| (event.trigger, event.line) == (observed.trigger, observed.line))
}
