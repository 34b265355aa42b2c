//! The random walks of a full check, and the large shapes that they are made on.

use cohesim_protocols::Dimension::{
    self, Banks, Cores, Cus, Gpus, Lines, Modules, Mshrs, Warps, Ways, Words,
};
use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use rayon::prelude::*;

use super::confirmation::{Cause, MOST_ALARMS, confirmed, replayed, replayed_drain};
use super::floor;
use super::rung::{allowing_posted_stores, monitored};
use crate::engines::walks::{Failing, Strategy, Symptom, Systems, shrunk, simulate};
use crate::model::fabric::Fabric;
use crate::model::shapes::banks_matter;
use crate::model::system::System;
use crate::report::{CheckFailure, Kind};
use crate::settings::{Configuration, Options, ResourceLimits, on_threads};
use crate::trace::replay::Goal;

/// The fewest and the most branches that the length of the walks grows with.
const BRANCHES: (u64, u64) = (24, 96);

/// How long the walks are.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// Before the litmus suite, which takes longer to find the same plain faults.
    Short,
    Long,
    /// Where no search has taken some branch, whose corner only a walk may reach.
    Longest,
}

impl Length {
    /// The moves on each shape of a strategy, which grow with the protocol's branches.
    fn moves(self, strategy: Strategy, protocol: &Protocol) -> u64 {
        // Only a weak model lets stale copies live long, so that they need a hand-off to show.
        let is_weak = matches!(protocol.promise, Promise::Ptx | Promise::Drf);
        let for_each_branch = match (self, strategy) {
            (Self::Short, _) => 300,
            (Self::Long, Strategy::HandOffs) if is_weak => 3600,
            (Self::Long, Strategy::HandOffs) => 800,
            (Self::Long, Strategy::Free | Strategy::Marches | Strategy::Symmetric) => 2000,
            (Self::Longest, Strategy::HandOffs | Strategy::Marches | Strategy::Symmetric) => 6000,
            (Self::Longest, Strategy::Free) => 10_000,
        };
        for_each_branch * (protocol.branch_count() as u64).clamp(BRANCHES.0, BRANCHES.1)
    }
}

/// The sizes in which a shape differs from the least.
type Sizes = Vec<(Dimension, usize)>;

/// The shapes of free walks, which are each large in one or two ways, the simplest first.
fn large_shapes(protocol: &Protocol) -> Vec<Sizes> {
    let levels = floor::distances(protocol).split_off(1);
    let (far, near) = (
        floor::farthest(protocol),
        floor::nearer(protocol).split_off(1),
    );
    let mut all: Vec<Sizes> = vec![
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
    all
}

/// The shapes of hand-offs, with room for bystanders at one level or another. A hand-off uses few warps and
/// often one line or word, so each shape stands for the smaller ones too.
fn crowded_shapes(protocol: &Protocol) -> Vec<Sizes> {
    let (far, near) = (floor::farthest(protocol), floor::nearer(protocol));
    let mut all = near.iter().map(|&it| vec![(far, 2), (it, 3)]).collect_vec();
    all.push(vec![(far, 3), (Warps, 2)]);
    all.push((near.iter().chain(&[far, Banks]).map(|&it| (it, 2))).collect());
    all.push(vec![(far, 2), (Warps, 4), (Lines, 6)]);
    all.push(vec![(far, 7)]);
    all.extend((protocol.uses.early_values).then(|| vec![(far, 2), (Warps, 6)]));
    all.extend((protocol.has_cores()).then(|| vec![(far, 2), (Warps, 2), (Cores, 2)]));
    (all.into_iter()
        .map(|sizes| [vec![(Lines, 2), (Words, 2)], sizes].concat()))
    .collect()
}

/// The shapes of marches, which have the most lines that a shape may, in one bank or in a bank each.
fn long_shapes(protocol: &Protocol) -> Vec<Sizes> {
    let far = floor::farthest(protocol);
    let mut all = vec![vec![(far, 2)], vec![(far, 2), (Warps, Shape::MAX_SIZE)]];
    all.extend(banks_matter(protocol).then(|| vec![(far, 2), (Banks, Shape::MAX_SIZE)]));
    all.extend((protocol.has_cores()).then(|| vec![(Cores, 2)]));
    (all.iter_mut()).for_each(|sizes| sizes.push((Lines, Shape::MAX_SIZE)));
    all
}

/// The shapes of symmetric walks, which have a line for each of the farthest siblings.
fn symmetric_shapes(protocol: &Protocol) -> Vec<Sizes> {
    let (far, near) = (floor::farthest(protocol), floor::nearer(protocol));
    let mut all = near
        .iter()
        .map(|&it| vec![(far, 2), (it, 2), (Lines, 2)])
        .collect_vec();
    all.push(vec![(far, 3), (near[near.len() - 1], 2), (Lines, 3)]);
    all.extend((protocol.has_cores()).then(|| vec![(far, 2), (Cores, 2), (Lines, 2)]));
    all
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
    let shape = |sizes: Sizes| floor::sized(listed, &sizes);
    let with = |strategy, all: Vec<Sizes>| all.into_iter().map(move |it| (shape(it), strategy));
    let walks = with(Strategy::Free, large_shapes(protocol))
        .chain(with(Strategy::HandOffs, crowded_shapes(protocol)))
        .chain(with(Strategy::Marches, long_shapes(protocol)))
        .chain(with(Strategy::Symmetric, symmetric_shapes(protocol)));
    // A protocol with many levels may have more controllers in a large shape than a state can hold.
    let walks = walks
        .filter(|it| Fabric::new(protocol, it.0).is_ok())
        .collect_vec();
    let on_shape = |shape, strategy| {
        let plan = (strategy, length.moves(strategy, protocol));
        let walk = |has_early_values| walk_on(protocol, (shape, plan), has_early_values, options);
        allowing_posted_stores(&mut { protocol.uses.early_values }, walk, |found| {
            let (system, failing) = found.as_ref()?;
            (failing.symptom == Symptom::Failure(Kind::Misuse)).then_some(system)
        })
        .transpose()
    };
    let (mut rest, mut suspicions) = (&walks[..], Vec::new());
    // An alarm that no test confirms need not be the only one, so a few more are sought.
    while suspicions.len() < MOST_ALARMS {
        let each = rest.par_iter().with_max_len(1).enumerate();
        let walk = |(index, it): (usize, &(Shape, Strategy))| Some((index, on_shape(it.0, it.1)?));
        let Some((index, found)) = on_threads(options, || each.find_map_first(walk)) else {
            break;
        };
        let strategy = rest[index].1;
        match failure(
            on_least_shape(found?, |it| on_shape(it, strategy))?,
            options,
        ) {
            failure if failure.is_suspicion() => suspicions.push(failure),
            failure => return Err(failure),
        }
        rest = &rest[index + 1..];
    }
    let moves = walks.iter().map(|it| length.moves(it.1, protocol)).sum();
    suspicions.into_iter().next().map_or(Ok(moves), Err)
}

/// A run that fails on the least shape that has one, where its trace is plainest.
fn on_least_shape(
    mut found: Found,
    on_shape: impl Fn(Shape) -> Option<Result<Found, CheckFailure>>,
) -> Result<Found, CheckFailure> {
    for dimension in [Banks, Words, Warps, Lines, Cores, Cus, Modules, Gpus] {
        let shape = found.0.fabric.shape;
        let mut smaller = (1..shape.size(dimension)).map(|size| shape.resized(dimension, size));
        found = smaller.find_map(&on_shape).unwrap_or(Ok(found))?;
    }
    Ok(found)
}

fn walk_on(
    protocol: &Protocol,
    (shape, plan): (Shape, (Strategy, u64)),
    has_early_values: bool,
    options: &Options,
) -> Result<Option<Found>, CheckFailure> {
    let configuration = Configuration::unrestricted(shape);
    let watching = |lines| monitored(protocol, (&configuration, lines), has_early_values, options);
    let all = watching(0..shape.lines)?;
    let by_line = (0..shape.lines).map(|line| watching(line..line + 1));
    let mut systems = Systems::new(all, by_line.collect::<Result<_, _>>()?);
    let resources = ResourceLimits::new(options, "walking at random", shape);
    let Some(failing) = simulate(&systems, plan, resources)? else {
        tracing::info!(%shape, strategy = ?plan.0, "walked");
        return Ok(None);
    };
    tracing::info!(%shape, ?failing.symptom, "a walk has failed");
    Ok(Some((systems.by_line.swap_remove(failing.line), failing)))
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
        Symptom::Endless => return replayed_drain(&system, path),
    };
    confirmed(
        &system,
        &cause,
        ResourceLimits::new(options, "tracing an alarm", shape),
    )
}
