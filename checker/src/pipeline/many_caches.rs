//! The search of real systems of growing size, where no proof covers them all.

use cohesim_protocols::{Dimension, Protocol, Shape};

use super::any_caches::Generality;
use super::confirmation::replayed;
use super::rung::{Rung, RungOutcome, monitored};
use super::{floor, simulation};
use crate::engines::serial::SerialSearch;
use crate::engines::views;
use crate::engines::walks::{Failing, Symptom};
use crate::engines::zones::Effort;
use crate::model::system::System;
use crate::report::{CheckFailure, Subject};
use crate::settings::{Cap, Configuration, Halt, Options, ResourceLimits};
use crate::trace::replay::Goal;

/// The caps under which an alarm is looked for with races, the tightest last, and the states of each search.
const CAPS: [Option<Cap>; 3] = [None, Some(Cap::Traffic(2)), Some(Cap::Traffic(1))];
const RACING_STATES: u64 = 100_000;
const RACING_CACHES: std::ops::RangeInclusive<usize> = 4..=6;
/// The sizes of the serial searches. Some lie just past a power of two, where counters overflow. One that
/// fails is lowered to the least that does.
const SERIAL_CACHES: [usize; 6] = [4, 9, 17, 24, 31, 63];
/// The moves of all those without evictions on one level, and of those with them.
const SERIAL_MOVES: [u64; 2] = [100_000, 30_000];

/// Fails if a real system has the fault that a proof suspects, or one at a level that no proof makes any size.
pub fn search(
    protocol: &Protocol,
    generality: &Generality,
    listed: &[Shape],
    options: &Options,
) -> Result<(), CheckFailure> {
    let least = Shape::default().resized(Dimension::Queue, floor::queue(listed));
    let is_open = |level: &Dimension| !generality.proofs.iter().any(|it| it.any == level.name());
    for level in floor::crowds(protocol).into_iter().filter(is_open) {
        for evicts in [false, true] {
            search_serial_runs(protocol, (least, level), evicts, options)?;
        }
    }
    if generality.may_be_fault {
        search_races(protocol, least, options)?;
        // The sample has unbounded queues.
        if least.queue == 0 {
            retrace_sample(protocol, options)?;
        }
    }
    Ok(())
}

/// Fails if the alarm came from one of the real runs with which a proof begins.
fn retrace_sample(protocol: &Protocol, options: &Options) -> Result<(), CheckFailure> {
    let system = |gpus| {
        let configuration =
            Configuration::unrestricted(Shape::default().resized(Dimension::Gpus, gpus));
        monitored(
            &views::prepared(protocol, 2),
            (&configuration, 0..1),
            false,
            options,
        )
    };
    let real = system(views::SAMPLED_NODES)?;
    let Some((kind, path)) = views::sampled_failure(&system(views::nodes_for(2))?, &real) else {
        return Ok(());
    };
    let failing = Failing {
        line: 0,
        symptom: Symptom::Failure(kind),
        path,
    };
    Err(simulation::failure((real, failing), options))
}

fn search_serial_runs(
    protocol: &Protocol,
    (least, level): (Shape, Dimension),
    evicts: bool,
    options: &Options,
) -> Result<(), CheckFailure> {
    // The moves that a search makes, from so many on, and its failure.
    let search = |caches, moves| {
        let shape = least.resized(level, caches);
        // A shape with more controllers than a state can hold ends the search as its budget does.
        let system = System::new(protocol, shape, options).map_err(|_| Halt::Budget)?;
        let resources = ResourceLimits::new(options, "searching serial runs", shape)
            .within(Some(SERIAL_MOVES[usize::from(evicts)]));
        let mut search = SerialSearch {
            system: &system,
            evicts,
            resources,
            moves,
        };
        let failure = search
            .run()?
            .map(|path| replayed(&system, Some(path), &Goal::Failure));
        tracing::info!(%shape, evicts, search.moves, "searched serial runs");
        Ok((search.moves, failure))
    };
    let (mut spent, mut passed) = (0, 1);
    for caches in SERIAL_CACHES {
        match search(caches, spent) {
            Ok((moves, None)) => (spent, passed) = (moves, caches),
            Ok((_, Some(failure))) => {
                let smaller = (passed + 1..caches).find_map(|it| search(it, 0).ok()?.1);
                return Err(smaller.unwrap_or(failure));
            }
            Err(Halt::Budget) => break,
            Err(halt) => return Err(halt.into()),
        }
    }
    Ok(())
}

/// Searches each size under the loosest cap that has fitted so far.
fn search_races(protocol: &Protocol, least: Shape, options: &Options) -> Result<(), CheckFailure> {
    let (mut caps, each) = (&CAPS[..], options.for_one_thread());
    for caches in RACING_CACHES {
        let shape = least.resized(Dimension::Gpus, caches);
        while let [cap, tighter @ ..] = caps {
            let rung = Rung {
                protocol,
                configuration: Configuration {
                    cap: *cap,
                    ..Configuration::unrestricted(shape)
                },
                subject: Subject::Progress,
                has_witness: true,
                effort: Effort::Brief,
                resources: ResourceLimits::new(&each, "searching", shape)
                    .within(Some(RACING_STATES)),
            };
            match rung.search() {
                RungOutcome::Failed(failure) => return Err(failure),
                RungOutcome::Finished(..) => break,
                _ => caps = tighter,
            }
        }
    }
    Ok(())
}
