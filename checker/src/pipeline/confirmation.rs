//! From what a search suspects to a verdict: a replayed violation, or else `incomplete`.

use cohesim_protocols::Protocol;
use itertools::Itertools;

use crate::engines::result::SearchOutcome;
use crate::engines::zones::{self, Inconclusive};
use crate::litmus;
use crate::model::fabric::{Event, Op};
use crate::model::monitors::knowledge::{Lanes, WITHOUT_SC};
use crate::model::system::{Move, System};
use crate::report::{CheckFailure, Kind};
use crate::settings::ResourceLimits;
use crate::trace::replay::{Goal, PlanStep, Run, replay, replay_run, with_failing_move};

const UNREPLAYED: &str = "a failure was suspected but could not be replayed with the protocol's own constants; it may need other leases (try `--set`), or rest on how two sums compare, which zones do not know (write `t = max(t, u + k)`)";

/// How many alarms are turned into litmus tests before the first is reported as it is.
pub const MOST_ALARMS: usize = 4;

/// What makes a monitor raise an alarm.
#[derive(Clone)]
pub enum Cause {
    /// A warp acts on a stale value in these lanes.
    Stale(Lanes),
    /// A warp acts on a stale value at the end of this path, in this lane.
    StaleRun(Lanes, Vec<Move>),
    /// This path ends in an access that is out of order.
    Misordered(Vec<Move>),
}

pub fn replayed_plan(
    system: &System,
    plan: Option<Vec<PlanStep>>,
    goal: &Goal<'_>,
) -> CheckFailure {
    match plan.and_then(|plan| replay(system, &plan, goal)) {
        Some(violation) => CheckFailure::Violated(Box::new(violation)),
        None => CheckFailure::Unconfirmed(UNREPLAYED.to_owned()),
    }
}

pub fn replayed(system: &System, path: Option<Vec<Move>>, goal: &Goal<'_>) -> CheckFailure {
    replayed_plan(system, path.map(plan_of), goal)
}

pub fn plan_of(path: Vec<Move>) -> Vec<PlanStep> {
    path.into_iter().map(PlanStep::from).collect()
}

/// The verdict on a random run whose messages have not come to rest.
pub fn replayed_drain(system: &System, path: Vec<Move>) -> CheckFailure {
    // The trace is shortest without the last deliveries, but the livelock may need their order.
    let deliveries = path
        .iter()
        .rev()
        .take_while(|it| it.action.kind.is_internal());
    let lengths = [path.len() - deliveries.count(), path.len()];
    let mut plans = lengths.into_iter().map(|it| plan_of(path[..it].to_vec()));
    match plans.find_map(|plan| replay(system, &plan, &Goal::Failure)) {
        Some(violation) => CheckFailure::Violated(Box::new(violation)),
        None => CheckFailure::Unconfirmed(format!(
            "on {}, messages keep moving in a random run and its work does not finish; no state repeats, so a livelock can be neither shown nor ruled out",
            system.fabric.shape
        )),
    }
}

/// The verdict of a search on integers.
pub fn replayed_search(system: &System, outcome: SearchOutcome) -> Result<(), CheckFailure> {
    let path = match outcome {
        SearchOutcome::Holds => return Ok(()),
        SearchOutcome::Halted(halt) => return Err(halt.into()),
        SearchOutcome::Unsafe(path) => path.and_then(|path| with_failing_move(system, path)),
        SearchOutcome::Livelock(path) => path,
    };
    Err(replayed(system, path, &Goal::Failure))
}

/// The violation that a litmus test makes of an alarm, or else the alarm with what to try.
pub fn confirmed(system: &System, cause: &Cause, resources: ResourceLimits<'_>) -> CheckFailure {
    let lanes = match (cause, &system.knowledge) {
        (&Cause::Stale(stale), _) if stale & WITHOUT_SC != 0 => WITHOUT_SC,
        (&Cause::Stale(stale), Some(knowledge)) => {
            knowledge.sc_lanes(!zones::refutes(system, stale))
        }
        (&Cause::StaleRun(lane, _), _) => lane,
        _ => 1,
    };
    let mut unconfirmed = None;
    // Each order of `fence.sc`s has an alarm of its own, and any of them may show the fault.
    for lane in (0..Lanes::BITS)
        .map(|bit| 1 << bit)
        .filter(|lane| lanes & lane != 0)
    {
        let (path, goal, lane) = match cause {
            Cause::Misordered(path) => (Ok(Some(path.clone())), Goal::Failure, None),
            Cause::StaleRun(_, path) => (Ok(Some(path.clone())), Goal::Stale(lane), Some(lane)),
            Cause::Stale(_) => (
                zones::path_to_stale(system, resources, lane),
                Goal::Stale(lane),
                Some(lane),
            ),
        };
        let plan = match path {
            Err(Inconclusive::Halted(halt)) => return halt.into(),
            path => path.ok().flatten().map(plan_of),
        };
        let Some((trace, run)) = plan.and_then(|plan| replay_run(system, &plan, &goal)) else {
            continue;
        };
        if trace.kind == Kind::Launch {
            return CheckFailure::Violated(Box::new(trace));
        } else if let Some(violation) = litmus::confirm(&run, lane, resources.options) {
            return CheckFailure::Violated(Box::new(violation));
        }
        // A test has no access of several words. But the only warp that accesses memory is owed its own last write.
        if lane.is_some() && accessing_warps(&run).all_equal() {
            return CheckFailure::Violated(Box::new(trace));
        }
        unconfirmed = unconfirmed.or(Some(trace));
    }
    match unconfirmed {
        Some(trace) => CheckFailure::Alarm(
            advice(&system.fabric.protocol, system, cause),
            Box::new(trace),
        ),
        None => CheckFailure::Unconfirmed(UNREPLAYED.to_owned()),
    }
}

fn accessing_warps(run: &Run<'_>) -> impl Iterator<Item = u8> {
    run.steps().filter_map(|step| match step.made.event {
        Event::Issue(op) => Some(Op::decode(op))
            .filter(|it| it.words != 0)
            .map(|it| it.warp),
        _ => None,
    })
}

fn advice(protocol: &Protocol, system: &System, cause: &Cause) -> String {
    let (promise, configuration) = (protocol.promise.name(), &system.configuration);
    let lead = match *cause {
        Cause::Stale(stale) if !zones::refutes(system, stale) => {
            " It needs `fence.sc`s of two scopes, so treating every one as of the widest scope may end it."
        }
        Cause::Stale(stale) if stale & WITHOUT_SC == 0 => {
            " It depends on the order of two `fence.sc`s."
        }
        _ => "",
    };
    format!(
        "the proof of {promise} fails on {configuration}, but no litmus test made from its trace shows a forbidden outcome.{lead} Look for a fault along the trace, and try `cohesim stress`. If the protocol is right for a reason that the proof cannot see, write `promises {promise} tested`"
    )
}
