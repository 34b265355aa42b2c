//! Deadlock analysis of virtual networks: a static graph of queues, and searches with small ones.

use std::sync::atomic::Ordering;

use cohesim_protocols::Dimension::{Banks, Cores, Lines, Queue, Warps};
use cohesim_protocols::ir::Stmt;
use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use rayon::prelude::*;

use super::assignment::{Assignment, candidates};
use super::floor;
use super::rung::{Rung, RungOutcome, monitor_of};
use crate::engines::zones::Effort;
use crate::properties::queue_graph::QueueGraph;
use crate::report::{CheckFailure, Kind, QueueReport, Subject};
use crate::settings::{Cap, Configuration, Options, ResourceLimits, on_threads};

/// The states of one search. One that outgrows them has still tried every run up to some length.
const BUDGET: u64 = 40_000;
/// The caps on operations in flight. The lower one lets a search go deeper.
const IN_FLIGHT: [usize; 2] = [2, 4];
/// The lines of the largest shape that is searched.
const MOST_LINES: usize = 2;
/// How many assignments are searched before none is reported.
const MOST_ASSIGNMENTS: usize = 6;

/// Finds out whether finite queues can deadlock. It gives `None` if it is interrupted.
pub fn finite_queues(protocol: &Protocol, options: &Options) -> Option<QueueReport> {
    let graph = QueueGraph::new(protocol);
    let cycle = graph
        .cycle(&|id| protocol.messages[id].network)
        .unwrap_or_default();
    let (mut capacity, mut failure) = (1, search(protocol, 1, false, options));
    // A handler that sends two messages to one queue can never run if that holds one.
    let widest = widest_step(protocol);
    if failure.is_some() && widest > 1 {
        let with_room = search(protocol, widest, false, options);
        if with_room.is_some() || cycle.is_empty() {
            (capacity, failure) = (widest, with_room);
        }
    }
    let mut report = QueueReport {
        capacity,
        cycle: cycle.iter().map(|it| it.describe(protocol)).collect(),
        deadlock: None,
        doubt: None,
        assignment: Vec::new(),
    };
    match failure {
        Some(CheckFailure::Violated(run))
            if matches!(run.kind, Kind::Deadlock | Kind::Livelock) =>
        {
            report.deadlock = Some(*run)
        }
        Some(CheckFailure::Violated(run)) => {
            report.doubt = Some(format!("on {}, {}", run.shape, run.message))
        }
        Some(
            CheckFailure::Incomplete(why)
            | CheckFailure::Unconfirmed(why)
            | CheckFailure::Alarm(why, _),
        ) => report.doubt = Some(why),
        None => {}
    }
    if !report.is_deadlock_free() {
        let passes = |it: &Assignment| {
            let moved = it.applied_to(protocol);
            // Messages that are out of order may need room to pass each other.
            search(&moved, widest, false, options).is_none()
                && (!it.loses_order || search(&moved, widest.max(4), true, options).is_none())
        };
        let found = candidates(protocol, &graph)
            .take(MOST_ASSIGNMENTS)
            .find(passes);
        report.assignment = found.map_or(Vec::new(), |it| it.described(protocol));
    }
    (!options.interrupted.load(Ordering::Relaxed)).then_some(report)
}

/// The most `send`s on one network that one handler runs, leaving out its retries.
fn widest_step(protocol: &Protocol) -> usize {
    fn sends(protocol: &Protocol, network: usize, block: &[Stmt]) -> usize {
        let count = |stmt: &Stmt| {
            if let Stmt::If(_, then, otherwise, _) = stmt {
                return sends(protocol, network, then).max(sends(protocol, network, otherwise));
            }
            if let Stmt::Each(_, arms, _) = stmt {
                let each = arms.iter().map(|arm| sends(protocol, network, &arm.1));
                return MOST_LINES * each.max().unwrap_or(0);
            }
            if let Stmt::EachLine(body) = stmt {
                return MOST_LINES * sends(protocol, network, body);
            }
            usize::from(
                matches!(stmt, Stmt::Send { message, .. } if protocol.messages[*message].network == network),
            )
        };
        block.iter().map(count).sum()
    }
    let steps = protocol
        .rules()
        .cartesian_product(0..protocol.networks.len());
    steps
        .map(|(rule, network)| sends(protocol, network, &rule.body))
        .fold(1, usize::max)
}

/// The shapes in which a queue can be filled by a third party, by another warp or by another line.
fn shapes(protocol: &Protocol) -> Vec<Shape> {
    let far = |size| Shape::default().resized(floor::farthest(protocol), size);
    let mut shapes = vec![
        far(3),
        far(2).resized(Lines, 2),
        Shape::default().resized(Warps, 3),
    ];
    shapes.extend(
        floor::nearer(protocol)
            .iter()
            .map(|&near| far(2).resized(near, 2)),
    );
    shapes.push(far(2).resized(Lines, 2).resized(Banks, 2));
    if protocol.has_cores() {
        shapes.extend([
            far(1).resized(Cores, 2),
            far(2).resized(Cores, 1),
            far(1).resized(Cores, 1).resized(Lines, 2),
        ]);
    }
    shapes
}

/// The first failure with queues of this capacity. Values count only if the search `has_monitors`.
fn search(
    protocol: &Protocol,
    capacity: usize,
    has_monitors: bool,
    options: &Options,
) -> Option<CheckFailure> {
    let proves = has_monitors && monitor_of(protocol, options).is_some();
    let subjects = [Subject::Progress]
        .into_iter()
        .chain(proves.then_some(Subject::Safety));
    let searches = itertools::iproduct!(IN_FLIGHT, shapes(protocol), subjects).collect_vec();
    let each = &options.for_one_thread();
    let search = |&(most, shape, subject): &(usize, Shape, Subject)| {
        let shape = shape.resized(Queue, capacity);
        let rung = Rung {
            effort: Effort::Brief,
            protocol,
            configuration: Configuration {
                cap: Some(Cap::Operations(most)),
                ..Configuration::unrestricted(shape)
            },
            subject,
            has_witness: has_monitors,
            resources: ResourceLimits::new(each, "checking finite queues", shape)
                .within(Some(BUDGET)),
        };
        match rung.search() {
            RungOutcome::Finished(..) | RungOutcome::TooLarge | RungOutcome::TooLargeToDecide => {
                None
            }
            RungOutcome::Alarm(_) => Some(CheckFailure::Incomplete(format!(
                "the proof fails on {shape}"
            ))),
            RungOutcome::Failed(failure) | RungOutcome::Undecided(failure) => Some(failure),
        }
    };
    on_threads(options, || searches.par_iter().find_map_first(search))
}
