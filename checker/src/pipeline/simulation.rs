//! The random walks of a full check, and the large shapes that they are made on.

use cohesim_protocols::Dimension::{
    self, Banks, Cores, Cus, Gpus, Lines, Modules, Mshrs, Queue, Warps, Ways, Words,
};
use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use rayon::prelude::*;

use super::confirmation::{Cause, confirmed, replayed};
use super::floor;
use super::rung::monitored;
use crate::engines::walks::{Failing, Symptom, Systems, shrunk, simulate};
use crate::model::system::System;
use crate::report::{CheckFailure, Kind};
use crate::settings::{Configuration, Options, ResourceLimits, on_threads};
use crate::trace::replay::Goal;

/// The fewest and the most branches that the length of the walks grows with.
const BRANCHES: (u64, u64) = (24, 96);

/// How long the walks are, in moves on each shape for each branch of the protocol.
#[derive(Clone, Copy)]
pub enum Length {
    /// Before the litmus suite, which takes longer to find the same plain faults.
    Short = 400,
    Long = 3000,
    /// Where no search has taken some branch, whose corner only a walk may reach.
    Longest = 16_000,
}

/// Shapes that are each large in one or two ways, the simplest first. `queue` limits their networks.
fn shapes(protocol: &Protocol, queue: usize) -> Vec<Shape> {
    let levels = floor::distances(protocol).split_off(1);
    let (&far, near) = levels.split_last().expect("two caches are always apart");
    let mut all: Vec<Vec<(Dimension, usize)>> = vec![
        vec![(far, 2)],
        vec![(far, 2), (Warps, 2), (Lines, 2)],
        vec![(far, 2), (Warps, 2), (Words, 2)],
        vec![(far, 3), (Words, 3)],
        vec![(far, 2), (Lines, 3)],
        vec![(far, 2), (Warps, 2), (Lines, 6)],
        vec![(far, 2), (Warps, 5), (Lines, 2)],
        vec![(far, 2), (Warps, 2), (Lines, 5), (Banks, 5)],
        vec![(far, 4), (Lines, 2)],
        vec![(far, 3), (Warps, 2), (Lines, 4), (Ways, 2), (Mshrs, 2)],
    ];
    all.extend((levels.iter().tuple_combinations()).map(|(&low, &high)| vec![(low, 3), (high, 3)]));
    all.extend(near.iter().map(|&it| vec![(far, 2), (it, 2), (Lines, 4)]));
    let doubled = levels.iter().map(|&it| (it, 2));
    all.push(
        doubled
            .chain([(Warps, 2), (Lines, 2), (Banks, 2)])
            .collect(),
    );
    all.extend(levels.iter().map(|&it| vec![(it, 10)]));
    all.extend(floor::walks_with_cores(protocol));
    let base = Shape::default().resized(Queue, queue);
    let shape =
        |sizes: Vec<_>| (sizes.into_iter()).fold(base, |shape, (it, size)| shape.resized(it, size));
    all.into_iter().map(shape).collect()
}

/// A run that fails, with its system.
type Found = (System, Failing);

/// Walks on every shape. Gives the moves that were tried, or the failure of the first shape that has one.
pub fn walk(
    protocol: &Protocol,
    listed: &[Shape],
    length: Length,
    options: &Options,
) -> Result<u64, CheckFailure> {
    let moves = length as u64 * (protocol.branch_count() as u64).clamp(BRANCHES.0, BRANCHES.1);
    let on_shape = |shape| {
        walk_on(
            protocol,
            (shape, moves),
            protocol.uses.early_values,
            options,
        )
    };
    let shapes = shapes(protocol, floor::queue(listed));
    let each = shapes.par_iter().with_max_len(1);
    let Some(first) = on_threads(options, || {
        each.find_map_first(|&it| on_shape(it).transpose())
    }) else {
        return Ok(moves * shapes.len() as u64);
    };
    // The trace is plainest on the least shape that still fails.
    let mut found = first?;
    for dimension in [Banks, Words, Warps, Lines, Cores, Cus, Modules, Gpus] {
        let shape = found.0.fabric.shape;
        let mut smaller = (1..shape.size(dimension)).map(|size| shape.resized(dimension, size));
        found = smaller
            .find_map(|it| on_shape(it).transpose())
            .unwrap_or(Ok(found))?;
    }
    Err(failure(found, options))
}

fn walk_on(
    protocol: &Protocol,
    (shape, moves): (Shape, u64),
    has_early_values: bool,
    options: &Options,
) -> Result<Option<Found>, CheckFailure> {
    let configuration = Configuration::unrestricted(shape);
    let watching = |lines| monitored(protocol, (&configuration, lines), has_early_values, options);
    // A protocol with many levels may have more controllers in a large shape than a state can hold.
    let Ok(all) = watching(0..shape.lines) else {
        return Ok(None);
    };
    let by_line = (0..shape.lines).map(|line| watching(line..line + 1));
    let mut systems = Systems::new(all, by_line.collect::<Result<_, _>>()?);
    let resources = ResourceLimits::new(options, "walking at random", shape);
    let Some(failing) = simulate(&systems, moves, resources)? else {
        tracing::info!(%shape, "walked");
        return Ok(None);
    };
    tracing::info!(%shape, ?failing.symptom, "a walk has failed");
    let system = systems.by_line.swap_remove(failing.line);
    match failing.symptom {
        // A store may have been posted, which needs its value to be chosen at its issue.
        Symptom::Failure(Kind::Misuse) if system.needs_early_values_to_post() => {
            walk_on(protocol, (shape, moves), true, options)
        }
        _ => Ok(Some((system, failing))),
    }
}

/// The verdict on a run that fails, once it is cut down to the steps that matter.
pub fn failure((system, Failing { symptom, path, .. }): Found, options: &Options) -> CheckFailure {
    let (shape, path) = (system.fabric.shape, shrunk(&system, symptom, path));
    let cause = match symptom {
        Symptom::Stale(lane) => Cause::StaleRun(lane, path),
        Symptom::Failure(Kind::Consistency) if system.fabric.protocol.promise != Promise::Sc => {
            Cause::Misordered(path)
        }
        Symptom::Failure(_) => return replayed(&system, Some(path), &Goal::Failure),
        Symptom::Endless => {
            return match replayed(&system, Some(path), &Goal::Failure) {
                CheckFailure::Unconfirmed(_) => CheckFailure::Unconfirmed(format!(
                    "on {shape}, messages keep moving in a random run and its work does not finish; no state repeats, so a livelock can be neither shown nor ruled out"
                )),
                violated => violated,
            };
        }
    };
    confirmed(
        &system,
        &cause,
        ResourceLimits::new(options, "tracing an alarm", shape),
    )
}
