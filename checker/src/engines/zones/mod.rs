//! Abstract interpretation of the system: a proof of safety for unbounded timestamps, and of causality.
//!
//! A symbolic state is a control state with two things beside it that decide no move of the protocol:
//!
//! - A *zone*, as for timed automata. Times allow only comparison, `max` and `+ constant`, so their order
//!   is all that matters, and a zone is a partial order of the times that the state holds. Clocks may
//!   jump ahead after any move, which stands for accesses to all the lines that the shape leaves out.
//! - The *facts* of the [monitor of causality](crate::model::monitors::knowledge), if there is one.
//!
//! Every run on integers stays inside the symbolic states of some run here, so a pass is a proof. The
//! search first keeps one symbolic state for each control state, and joins all arrivals into it until
//! nothing grows. Only to look into an alarm does it keep them apart.

mod batch;
mod inconclusive;
pub mod interference;
mod invariants;
mod outcomes;
mod path;
mod representative;
mod state;
mod store;
mod successors;
mod symbolic;
mod timed;
mod untimed;
mod working;
mod zone;

use crate::model::monitors::knowledge::{Lanes, STALE, WITHOUT_SC};
use crate::model::symmetry::{Permutation, every_permutation};
use crate::model::system::{Move, Pruned, System};
use crate::settings::{Halt, ResourceLimits};
pub use inconclusive::Inconclusive;
use path::{is_feasible, steps_to, unpermuted};
use state::OwnedState;
use store::{Arrivals, Store};
use successors::Stepper;

/// The most states that the search keeps apart while it looks into an alarm.
const MOST_EXACT_STATES: u64 = 3_000_000;

/// How long the search may keep states apart, in comparisons of two. Those grow with the square of the
/// states, and it takes far more to dismiss a false alarm than to trace a true one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Glance = 6_000_000,
    Brief = 30_000_000,
    Full = 250_000_000,
}

/// Which runs a search follows, and for how long.
#[derive(Clone, Copy)]
struct Extent {
    /// The lanes in which it follows the facts.
    lanes: Lanes,
    ends_kernels: bool,
    effort: Effort,
}

pub enum ZoneOutcome {
    /// No move fails.
    Safe {
        /// How many symbolic states were kept.
        states: u64,
        /// The moves that the cap has pruned.
        pruned: Pruned,
        /// The lanes in which a warp acts on a stale value. If they [refute](refutes) the promise, the
        /// search has ended early.
        stale: Lanes,
        /// By branch, whether some move took it.
        fired: Vec<bool>,
    },
    /// Moves that lead to a failure, if integers can be found for them.
    Alarm(Vec<Move>),
}

pub fn search(
    system: &System,
    resources: ResourceLimits<'_>,
    effort: Effort,
) -> Result<ZoneOutcome, Inconclusive> {
    let every_lane = (system.knowledge.as_ref())
        .map_or(0, |it| WITHOUT_SC | it.sc_lanes(false) | it.sc_lanes(true));
    let is_enough = |stale| refutes(system, stale);
    let extent = |lanes, effort| Extent {
        lanes,
        ends_kernels: true,
        effort,
    };
    let is_alarm = |found: &Found| found.has_failed || is_enough(found.stale);
    // The fewest lanes that can show an alarm are tried first.
    let exactly = |stale: Lanes, effort| {
        let within = |lanes| explore_exactly(system, resources, extent(lanes, effort), &is_enough);
        match within(stale & WITHOUT_SC)? {
            found if is_alarm(&found) || stale & WITHOUT_SC == every_lane => Ok(found),
            _ => within(every_lane),
        }
    };
    let joining = |arrivals| {
        explore(
            system,
            resources,
            arrivals,
            extent(every_lane, effort),
            &is_enough,
        )
    };
    let has_times = system.fabric.protocol.uses.time;
    // An alarm may be an artefact of joining zones, so each further search joins fewer.
    let mut found = joining(Arrivals::Joined)?;
    let mut is_too_large = false;
    for by_facts in [false, true] {
        if has_times && (!by_facts || every_lane != 0) && is_alarm(&found) && !is_too_large {
            match joining(Arrivals::Partitioned { by_facts }) {
                Err(Inconclusive::Halted(Halt::Budget)) => is_too_large = true,
                finer => found = finer?,
            }
        }
    }
    if is_too_large {
        // A true alarm with a short trace is found long before a proof would be.
        found = exactly(found.stale, Effort::Glance).map_err(|cause| match cause {
            Inconclusive::Undecided => Inconclusive::TooLargeToDecide,
            other => other,
        })?;
    } else if found.has_failed || has_times && is_alarm(&found) {
        found = exactly(found.stale, effort)?;
    }
    Ok(match found.has_failed {
        true => ZoneOutcome::Alarm(found.path),
        false => ZoneOutcome::Safe {
            states: found.states,
            pruned: found.pruned,
            stale: found.stale,
            fired: found.fired,
        },
    })
}

/// Whether no order of `fence.sc`s that was tried explains the runs, even where all have one scope.
pub fn refutes(system: &System, stale: Lanes) -> bool {
    (system.knowledge.as_ref())
        .is_some_and(|it| stale & WITHOUT_SC != 0 || it.sc_lanes(false) & !stale == 0)
}

/// A shortest path on which a warp acts on a stale value in this `lane`, if there is one. A litmus test
/// is one kernel, so a path within one is preferred.
pub fn path_to_stale(
    system: &System,
    resources: ResourceLimits<'_>,
    lane: Lanes,
) -> Result<Option<Vec<Move>>, Inconclusive> {
    let path = |ends_kernels| {
        let extent = Extent {
            lanes: lane,
            ends_kernels,
            effort: Effort::Full,
        };
        let found = explore_exactly(system, resources, extent, &|stale| stale != 0)?;
        Ok((found.stale != 0).then_some(found.path))
    };
    match path(false) {
        Ok(None) | Err(Inconclusive::Undecided) => path(true),
        within_one_kernel => within_one_kernel,
    }
}

#[derive(Default)]
struct Found {
    states: u64,
    stale: Lanes,
    fired: Vec<bool>,
    pruned: Pruned,
    has_failed: bool,
    /// The moves to where the search ended early, if it kept arrivals apart.
    path: Vec<Move>,
    /// Whether the path is there only because outcomes of its moves were joined.
    is_spurious: bool,
}

/// Keeps paths apart, and if the path that it finds is spurious, comparisons too.
fn explore_exactly(
    system: &System,
    resources: ResourceLimits<'_>,
    extent: Extent,
    is_enough: &dyn Fn(Lanes) -> bool,
) -> Result<Found, Inconclusive> {
    let resources = resources.within(Some(MOST_EXACT_STATES));
    let attempt = |arrivals| {
        explore(system, resources, arrivals, extent, is_enough).map_err(|cause| match cause {
            Inconclusive::TooManyTimes | Inconclusive::Halted(Halt::Budget) => {
                Inconclusive::Undecided
            }
            other => other,
        })
    };
    if system.fabric.protocol.uses.time {
        let found = attempt(Arrivals::PerPath)?;
        if !found.is_spurious {
            return Ok(found);
        }
    }
    attempt(Arrivals::Kept)
}

/// The worklist algorithm. It ends at the first failure, or once the stale lanes are enough.
fn explore(
    system: &System,
    resources: ResourceLimits<'_>,
    arrivals: Arrivals,
    Extent {
        lanes,
        ends_kernels,
        effort,
    }: Extent,
    is_enough: &dyn Fn(Lanes) -> bool,
) -> Result<Found, Inconclusive> {
    let identity = || vec![Permutation::new(system, system.fabric.warps().collect())];
    let permutations = every_permutation(system).filter(|_| resources.options.symmetry);
    let mut stepper = Stepper::new(system, permutations.unwrap_or_else(identity));
    stepper.ends_kernels = ends_kernels;
    let mut store = Store::new(arrivals, &stepper.initial(lanes)?);
    // For each state but the first: the state before it, the move, and the permutation after that.
    let mut parents: Vec<(u32, Move, usize)> = Vec::new();
    let (mut found, mut expanded) = (Found::default(), 0_usize);
    let mut state = OwnedState::default();
    let has_budget = resources.check_budget(u64::MAX).is_err();
    // A partitioned search with a budget may end as too large. Any other has to be put off.
    let (allowed, exhausted) = match arrivals {
        Arrivals::Partitioned { .. } if has_budget => {
            (Effort::Full, Inconclusive::Halted(Halt::Budget))
        }
        _ => (effort, Inconclusive::Undecided),
    };
    while let Some(number) = store.pop() {
        if expanded % 64 == 0 {
            let bytes = store.bytes() + stepper.tables.bytes() + size_of_val(&parents[..]);
            (resources.poll(store.len() as u64, bytes as u64))
                .and(resources.check_budget(store.len() as u64))
                .map_err(Inconclusive::Halted)?;
            if arrivals != Arrivals::Joined && store.comparisons > allowed as u64 {
                return Err(exhausted);
            }
        }
        expanded += 1;
        state.copy_from(store.get(number));
        if let Some(&stale) = state.facts.get(usize::from(STALE))
            && stale & !found.stale != 0
            && system.is_guess_confirmed(|part| stepper.part(part, &state.ids))
        {
            found.stale |= stale;
        }
        // A lane that is lost would only cause more visits.
        (state.facts.iter_mut()).for_each(|fact| *fact &= !found.stale);
        let (mut failing, mut outcomes) = (None, Vec::new());
        stepper.expand(state.borrowed(), &mut |made, next| match next {
            None => failing = Some(made.clone()),
            Some(next) if arrivals == Arrivals::PerPath => {
                outcomes::join(&mut outcomes, made, &next)
            }
            Some(next) if arrivals != Arrivals::Kept => store.add_soon(&next),
            Some(next) if store.add(&next) => {
                parents.push((number, made.clone(), next.permutation))
            }
            Some(_) => {}
        })?;
        for outcome in outcomes {
            let next = outcome.successor();
            if store.add(&next) {
                parents.push((number, outcome.made.clone(), next.permutation));
            }
        }
        found.has_failed = failing.is_some() || stepper.has_sharing_conflict();
        if found.has_failed || is_enough(found.stale) {
            if arrivals.has_paths() {
                let steps = steps_to(&parents, number);
                found.is_spurious = arrivals == Arrivals::PerPath
                    && !is_feasible(&mut stepper, lanes, &steps, failing.as_ref())?;
                found.path = unpermuted(&stepper, &steps, failing.as_ref());
            }
            break;
        }
    }
    found.states = store.len() as u64;
    if arrivals != Arrivals::Joined {
        tracing::debug!(
            ?arrivals,
            found.states,
            found.stale,
            found.has_failed,
            store.comparisons,
            steps = found.path.len(),
            "refined"
        );
    }
    (found.fired, found.pruned) = (stepper.tables.fired, stepper.tables.pruned);
    Ok(found)
}
