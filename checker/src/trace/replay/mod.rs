//! Counterexample replay: from the moves that a search found to a run of the plain machine, with the
//! protocol's own constants, that really fails. No failure is reported that has not been through here.
//!
//! A search may have shrunk the leases or left the times symbolic, so its plan fixes the moves but not
//! the times. A depth-first search follows the plan, and lets time pass where a move needs it to.

mod endings;
mod lasso;
mod plan;
mod run;
mod waiting;

use std::collections::BTreeSet;
use std::rc::Rc;

use cohesim_protocols::{ControllerId, Word};

pub use endings::{Goal, is_part_of_spin};
pub use lasso::{Claim, is_endless, reading};
pub use plan::{PlanStep, PlannedMove, with_failing_move};

use crate::model::fabric::{Concrete, Event};
use crate::model::system::{ActionKind, Clock, Move, Part, State, System};
use crate::report::{Failure, Violation};
pub use run::{Entry, Run};

/// The most jumps of clocks that a trace under any program may need.
const MOST_JUMPS: usize = 5;
/// A distance in time that no sum of small constants reaches.
const FAR: Word = 1000;
/// The most moves that one attempt tries beyond those of its plan.
const BUDGET: usize = 50_000;
/// The same for a given program, whose plan says what each step must do, so that a wrong turn ends soon.
const BUDGET_OF_A_PROGRAM: usize = 2000;

/// A real run that follows `plan` to `goal`, or to a failure on the way there.
pub fn replay(system: &System, plan: &[PlanStep], goal: &Goal<'_>) -> Option<Violation> {
    replay_run(system, plan, goal).map(|(violation, _)| violation)
}

/// As [`replay`], with the run itself as well as its words.
pub fn replay_run<'a>(
    system: &'a System,
    plan: &[PlanStep],
    goal: &Goal<'_>,
) -> Option<(Violation, Run<'a>)> {
    let attempt = |plan: &[PlanStep], jumps, budget| follow(system, plan, goal, jumps, budget);
    attempt(plan, 0, BUDGET).or_else(|| {
        if system.program.is_some() {
            // With real leases, a cycle may need one lap to settle into its rhythm.
            return attempt(plan, usize::MAX, BUDGET_OF_A_PROGRAM)
                .or_else(|| attempt(&plan::unrolled(plan)?, usize::MAX, BUDGET_OF_A_PROGRAM));
        }
        let without_lapses = plan::without_lapses(plan);
        itertools::iproduct!([&without_lapses[..], plan], 1..=MOST_JUMPS)
            .find_map(|(plan, jumps)| attempt(plan, jumps, BUDGET))
    })
}

/// A place in the search: a run so far, and the rest of the plan.
struct Position<'a> {
    /// How many entries the run has before `last`.
    depth: usize,
    last: Option<(Rc<State>, Entry)>,
    /// The state after `last`, or how that move failed.
    state: Result<Rc<State>, Failure>,
    rest: &'a [PlanStep],
    jumps_left: usize,
    /// Whether the next planned move has been tried here, so that only a jump is left.
    must_jump: bool,
}

fn follow<'a>(
    system: &'a System,
    plan: &[PlanStep],
    goal: &Goal<'_>,
    jumps_left: usize,
    budget: usize,
) -> Option<(Violation, Run<'a>)> {
    let (mut run, mut budget) = (Run::new(system), budget + plan.len());
    let mut stack = vec![Position {
        depth: 0,
        last: None,
        state: Ok(Rc::new(system.initial())),
        rest: plan,
        jumps_left,
        must_jump: false,
    }];
    while let Some(at) = stack.pop() {
        run.entries.truncate(at.depth);
        run.entries.extend(at.last);
        let state = match at.state {
            Ok(state) => state,
            Err(failure) => return Some((run.violation(failure, None), run)),
        };
        let Some((planned, rest)) = at.rest.split_first() else {
            match goal.confirm(&mut run, &state, &mut budget) {
                Some((failure, last)) => return Some((run.violation(failure, Some(&last)), run)),
                None => continue,
            }
        };
        let depth = run.entries.len();
        let after = |entry: Option<Entry>, next, rest, jumps_left| Position {
            depth,
            last: entry.map(|entry| (Rc::clone(&state), entry)),
            state: next,
            rest,
            jumps_left,
            must_jump: false,
        };
        let stay = |entry, rest| after(entry, Ok(Rc::clone(&state)), rest, at.jumps_left);
        let mut branches = Vec::new();
        match planned {
            PlanStep::Remark(text) => branches.push(stay(Some(Entry::Remark(text.clone())), rest)),
            PlanStep::CycleStart => branches.push(stay(Some(Entry::CycleStart), rest)),
            PlanStep::Move(planned) if at.must_jump => {
                // Two jumps of one clock in a row are one jump.
                let last = run.entries.last().and_then(|(_, last)| last.clock());
                let mut jumps = jumps(system, &state, planned.controller);
                jumps.retain(|(entry, _)| last.is_none() || entry.clock() != last);
                branches.extend(jumps.into_iter().map(|(entry, next)| {
                    after(Some(entry), Ok(Rc::new(next)), at.rest, at.jumps_left - 1)
                }));
            }
            PlanStep::Move(planned) => {
                budget = budget.checked_sub(1)?;
                branches.extend(planned.steps(system, &state).map(|step| {
                    let (entry, next) = Entry::of(step);
                    after(Some(entry), next.map(Rc::new), rest, at.jumps_left)
                }));
                branches.extend(planned.is_wait.then(|| stay(None, rest)));
                branches.extend((at.jumps_left > 0).then(|| Position {
                    must_jump: true,
                    ..stay(None, at.rest)
                }));
            }
        }
        stack.extend(branches.into_iter().rev());
    }
    None
}

/// The ways in which time may pass before a move of the controller `id`.
///
/// A clock matters only by how it compares with other times, so it jumps to one, just past one, or
/// far past all. A given program has no accesses to other lines, so its logical clocks only tick.
fn jumps(system: &System, state: &State, id: ControllerId) -> Vec<(Entry, State)> {
    let mut times: BTreeSet<Word> = (system.times(state).iter())
        .flat_map(|&time| [time, time + 1])
        .collect();
    times.extend(times.last().map(|latest| FAR + 2 * latest));
    let is_free =
        |clock: &&Clock| clock.controller == id && system.may_jump(clock, |it| &state[it]);
    let raise = |(&clock, &time): (&Clock, &Word)| {
        let (mut raised, warp) = (state.clone(), clock.warp.unwrap_or(0));
        let Part::Controller(controller) = &mut raised[id] else {
            return None;
        };
        let rises = system.fabric.variable(id, controller, clock.variable, warp) < time;
        (system.fabric).set_variable(id, controller, clock.variable, warp, time);
        rises.then_some((Entry::Jump(clock, time), raised))
    };
    let raised = itertools::iproduct!(system.clocks.iter().filter(is_free), &times);

    let mut lapses = system.moves(state, &|action| {
        system.program.is_some() && (action.kind, action.controller) == (ActionKind::Tick, id)
    });
    lapses.truncate(1);
    let (now, mut actions) = (system.now(state), system.actions.iter());
    if let Some(&action) = actions.find(|action| action.kind == ActionKind::Elapse) {
        let elapse = |time: &Word| Move::new(action, Event::Elapse(time - now));
        lapses.extend(times.range(now + 1..).map(elapse));
    }
    let lapses = lapses.into_iter().filter_map(|made| {
        let step = system.step(state, made, &mut { Concrete::REAL });
        let next = step.state()?.clone();
        Some((Entry::of(step).0, next))
    });
    raised.filter_map(raise).chain(lapses).collect()
}
