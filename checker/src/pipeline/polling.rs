//! The polling walks of a check: the shapes that they are made on, and the verdict on what they find.

use cohesim_protocols::Dimension::{Banks, Cores, Lines, Warps, Words};
use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use rayon::prelude::*;

use super::confirmation::{plan_of, replayed, replayed_drain, replayed_plan};
use super::floor;
use super::write_back::with_coherence_order;
use crate::engines::walks::Symptom;
use crate::model::shapes;
use crate::model::system::System;
use crate::properties::polling::{Ending, Finding, search};
use crate::report::{CheckFailure, Violation};
use crate::settings::{Options, ResourceLimits, on_threads};
use crate::trace::replay::{Goal, PlanStep};

/// The moves that the shapes of a whole check share.
const MOVES: u64 = 300_000;
/// How many times fewer a check of one shape makes.
const FEWER_ON_ONE_SHAPE: u64 = 4;

/// The polling walks of a full check, by themselves. Gives the violation that they show, or else why they
/// can rule none out.
pub fn polling_walks(protocol: &Protocol, options: &Options) -> Result<Option<Violation>, String> {
    let (listed, options) = (
        shapes::chosen(protocol, options),
        with_coherence_order(protocol, options),
    );
    match walk(protocol, (&listed, true), &options) {
        Ok(_) => Ok(None),
        Err(CheckFailure::Violated(violation)) => Ok(Some(*violation)),
        Err(
            CheckFailure::Incomplete(reason)
            | CheckFailure::Unconfirmed(reason)
            | CheckFailure::Alarm(reason, _),
        ) => Err(reason),
    }
}

/// Two warps at each distance, and then shapes with room for third parties and longer loops.
fn own_shapes(protocol: &Protocol, listed: &[Shape]) -> Vec<Shape> {
    let far = floor::farthest(protocol);
    let pairs = floor::distances(protocol).into_iter().rev();
    let mut all = pairs.map(|it| vec![(it, 2)]).collect_vec();
    all.extend([vec![(far, 2), (Lines, 2)], vec![(far, 3)]]);
    let crowded = |it| vec![(far, 2), (it, 2), (Lines, 2), (Words, 2)];
    all.extend(floor::nearer(protocol).into_iter().map(crowded));
    all.push(vec![(far, 2), (Warps, 2), (Lines, 4), (Banks, 2)]);
    all.extend((protocol.has_cores()).then(|| vec![(Cores, 2), (Lines, 2)]));
    (all.iter().map(|sizes| floor::sized(listed, sizes))).collect()
}

/// Walks on the `listed` shapes, or in a check that `is_whole`, on its own. Gives the moves that were tried,
/// or the failure of the first shape that has one.
pub(super) fn walk(
    protocol: &Protocol,
    (listed, is_whole): (&[Shape], bool),
    options: &Options,
) -> Result<u64, CheckFailure> {
    let shapes = match is_whole {
        true => own_shapes(protocol, listed),
        false => listed.to_vec(),
    };
    let moves = MOVES / (shapes.len() as u64).max(FEWER_ON_ONE_SHAPE);
    let on_shape = |&shape: &Shape| {
        let system = System::polling(protocol, shape, options)?;
        let resources = ResourceLimits::new(options, "spinning with the real leases", shape);
        search(&system, moves, resources)?.map_or(Ok(()), |it| Err(failure(&system, it)))
    };
    let each = shapes.par_iter().with_max_len(1);
    let found = on_threads(options, || each.find_map_first(|it| on_shape(it).err()));
    found.map_or(Ok(moves * shapes.len() as u64), Err)
}

fn failure(system: &System, Finding { ending, path }: Finding) -> CheckFailure {
    match ending {
        Ending::Spin { load, cycle } => {
            let mut plan = plan_of(path);
            plan.insert(cycle, PlanStep::CycleStart);
            replayed_plan(system, Some(plan), &Goal::SpinCycle(load))
        }
        Ending::Symptom(Symptom::Endless) => replayed_drain(system, path),
        Ending::Symptom(Symptom::Failure(_) | Symptom::Stale(_)) => {
            replayed(system, Some(path), &Goal::Failure)
        }
    }
}
