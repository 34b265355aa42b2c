//! The table-driven breadth-first search.
//!
//! It goes in rounds. Each thread expands some states of its own shard, reading tables that nobody
//! is changing; then each adds the candidates that its shard owns. A state that needs a missing
//! table entry waits until the end of the round. So there are no locks, and a run does not depend
//! on how threads are scheduled.

mod canonical;
mod expand;
mod grid;
mod key;
mod labelled;
mod paths;
mod shard;
mod tables;
mod worker;

use std::ops::Range;

use rayon::prelude::*;

use crate::options::{Halt, Watch};
use crate::search::{Ending, Searched};
use crate::system::{Role, System};
use canonical::Orbits;
use expand::{Expansion, Flaw};
use key::Packing;
pub use labelled::{Labelled, Link, Node};
use shard::Shard;
use tables::Tables;
use worker::{Shared, Worker};

/// States for each thread in a round: few enough that their successors stay in cache, and with
/// several threads enough to pay for meeting.
const ROUND_ALONE: usize = 512;
const ROUND_TOGETHER: usize = 4096;
const MOST_THREADS: usize = 256;

/// A stored state: its shard and its position there.
type Place = (usize, usize);

pub fn search(system: &System, watch: Watch<'_>) -> Searched {
    let threads = watch.options.threads.clamp(1, MOST_THREADS);
    let run = || {
        let mut search = Search::new(system, watch, threads)?;
        let ending = search.run().unwrap_or_else(Ending::Halted);
        let (states, depth) = (search.states(), search.shards[0].levels.len() - 1);
        Ok(Searched {
            states,
            transitions: search.transitions,
            depth,
            fired: search.shared.tables.fired,
            ending,
        })
    };
    let searched = match threads {
        1 => run(),
        _ => rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_or(Err(Halt::Refused), |pool| pool.install(run)),
    };
    searched.unwrap_or_else(|halt| Searched {
        states: 0,
        transitions: 0,
        depth: 0,
        fired: Vec::new(),
        ending: Ending::Halted(halt),
    })
}

struct Search<'a> {
    shared: Shared<'a>,
    shards: Vec<Shard>,
    workers: Vec<Worker>,
    watch: Watch<'a>,
    transitions: u64,
    /// The flaw with the shortest trace in the current level.
    flaw: Option<(Flaw, Place)>,
}

/// What one worker found in a round.
#[derive(Default)]
struct Tally {
    transitions: u64,
    flaw: Option<(Flaw, Place)>,
    postponed: Vec<Place>,
}

impl Tally {
    #[inline]
    fn add(&mut self, found: Expansion, place: Place) {
        self.transitions += found.transitions;
        if let Some(flaw) = found.flaw {
            self.flaw = self.flaw.into_iter().chain([(flaw, place)]).min();
        }
    }
}

impl<'a> Search<'a> {
    fn new(system: &'a System, watch: Watch<'a>, threads: usize) -> Result<Self, Halt> {
        let parts = system.roles.len();
        let packing = Packing::new(&vec![0; parts]);
        let tables = Tables::new(system);
        let orbits = Orbits::new(system).filter(|_| watch.options.symmetry);
        Ok(Self {
            shards: (0..threads)
                .map(|_| Shard::new(&packing))
                .collect::<Result<_, _>>()?,
            workers: (0..threads)
                .map(|_| Worker::new(threads, &tables))
                .collect(),
            shared: Shared {
                tables,
                orbits,
                packing,
                spare: Default::default(),
            },
            watch,
            transitions: 0,
            flaw: None,
        })
    }

    fn states(&self) -> u64 {
        self.shards.iter().map(|shard| shard.len() as u64).sum()
    }

    fn run(&mut self) -> Result<Ending, Halt> {
        let initial = vec![0; self.shared.packing.fields.len()];
        worker::post(
            &self.shared.packing,
            &initial,
            &mut self.workers[0].candidates,
        );
        self.deliver()?;
        loop {
            let mut level: Vec<Range<usize>> = self
                .shards
                .iter()
                .map(|shard| shard.levels[shard.levels.len() - 1]..shard.len())
                .collect();
            if level.iter().all(Range::is_empty) {
                break;
            }
            self.shards
                .iter_mut()
                .for_each(|shard| shard.levels.push(shard.len()));
            tracing::debug!(
                depth = self.shards[0].levels.len() - 1,
                states = self.states(),
                "level"
            );
            // The whole level is done even after a flaw, so that counts and the trace's length do
            // not depend on the order of its states.
            while !level.iter().all(Range::is_empty) {
                match self.round(&mut level) {
                    Err(Halt::Memory(_)) if self.flaw.is_some() => break,
                    result => result?,
                }
            }
            if let Some((flaw, place)) = self.flaw {
                let place = if matches!(flaw, Flaw::Move(_)) {
                    self.newest_conflict().unwrap_or(place)
                } else {
                    place
                };
                return Ok(Ending::Flawed(self.path_to(place)?));
            }
        }
        tracing::debug!(
            key_bytes = self.shared.packing.bytes,
            edges = self.shared.tables.edges.len(),
            "tables"
        );
        if self.watch.options.only_safety {
            Ok(Ending::Clean)
        } else {
            self.check_progress()
        }
    }

    fn round(&mut self, level: &mut [Range<usize>]) -> Result<(), Halt> {
        let size = if self.workers.len() == 1 {
            ROUND_ALONE
        } else {
            ROUND_TOGETHER
        };
        let (shared, shards) = (&self.shared, &self.shards);
        let work = |(index, (worker, rest)): (usize, (&mut Worker, &mut Range<usize>))| {
            let mut tally = Tally::default();
            for position in rest.take(size) {
                match worker.expand::<false>(shared, &shards[index], position) {
                    Ok(found) => tally.add(found, (index, position)),
                    Err(_) => tally.postponed.push((index, position)),
                }
            }
            worker.sort_out(&shared.packing);
            tally
        };
        let tallies: Vec<Tally> = match self.workers.len() {
            1 => self
                .workers
                .iter_mut()
                .zip(level)
                .enumerate()
                .map(work)
                .collect(),
            _ => self
                .workers
                .par_iter_mut()
                .zip(level)
                .enumerate()
                .map(work)
                .collect(),
        };
        for mut tally in tallies {
            for place in std::mem::take(&mut tally.postponed) {
                tally.add(self.expand_filling(place)?, place);
            }
            self.transitions += tally.transitions;
            self.flaw = self.flaw.into_iter().chain(tally.flaw).min();
        }
        self.deliver()
    }

    /// Expands a state into the first worker's candidates, making any table entries that it needs.
    fn expand_filling(&mut self, (shard, position): Place) -> Result<Expansion, Halt> {
        let (found, mut successors) = loop {
            let worker = &mut self.workers[0];
            worker.load(&self.shared.packing, &self.shards[shard], position);
            match worker.list(&self.shared.tables) {
                Ok(listed) => break listed,
                Err(miss) => self.shared.fill(miss),
            }
        };
        let parts = self.shared.packing.fields.len();
        successors
            .chunks_exact_mut(parts)
            .for_each(|ids| self.shared.make_canonical(ids));
        self.widen()?;
        for ids in successors.chunks_exact(parts) {
            worker::post(&self.shared.packing, ids, &mut self.workers[0].candidates);
        }
        Ok(found)
    }

    /// Moves every outbox into its shard.
    fn deliver(&mut self) -> Result<(), Halt> {
        self.workers[0].sort_out(&self.shared.packing);
        let (workers, packing) = (&self.workers, &self.shared.packing);
        let incoming = |index: usize| {
            workers
                .iter()
                .map(|worker| worker.outboxes[index].len())
                .sum::<usize>()
        };
        let stored = self
            .shards
            .iter()
            .enumerate()
            .map(|(index, shard)| shard.bytes_with(incoming(index) / (1 + packing.words)));
        let bytes = stored.sum::<usize>()
            + self.shared.tables.bytes()
            + self.shared.orbits.as_ref().map_or(0, Orbits::bytes);
        self.watch.poll(self.states(), bytes as u64)?;
        let insert = |(index, shard): (usize, &mut Shard)| {
            workers
                .iter()
                .try_for_each(|worker| shard.insert(&worker.outboxes[index], packing))
        };
        match workers.len() {
            1 => self.shards.iter_mut().enumerate().try_for_each(insert)?,
            _ => self
                .shards
                .par_iter_mut()
                .enumerate()
                .try_for_each(insert)?,
        }
        self.workers
            .iter_mut()
            .flat_map(|worker| &mut worker.outboxes)
            .for_each(Vec::clear);
        Ok(())
    }

    /// Makes room in the keys for any ids that have outgrown their fields.
    fn widen(&mut self) -> Result<(), Halt> {
        let Shared {
            tables, packing, ..
        } = &self.shared;
        if tables
            .columns
            .iter()
            .zip(&packing.fields)
            .all(|(column, field)| column.values.len() as u64 <= field.mask + 1)
        {
            return Ok(());
        }
        // Like parts grow alike, so they are widened together rather than one after another.
        let system = tables.system;
        let family = |role: Role| match role {
            Role::Controller(id) | Role::Inbox(id) | Role::Uplink(_, id) => {
                (std::mem::discriminant(&role), system.fabric.machine_id(id))
            }
            _ => (std::mem::discriminant(&role), 0),
        };
        let needed = |role: Role| {
            let like = system
                .roles
                .iter()
                .zip(&tables.columns)
                .filter(|&(&other, _)| family(other) == family(role));
            like.map(|(_, column)| column.values.len().next_power_of_two().trailing_zeros())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<u32> = system
            .roles
            .iter()
            .zip(packing.widths())
            .map(|(&role, width)| width.max(needed(role)))
            .collect();
        let wider = Packing::new(&widths);
        self.deliver()?;
        let old = std::mem::replace(&mut self.shared.packing, wider);
        self.shards
            .iter_mut()
            .try_for_each(|shard| shard.repack(&old, &self.shared.packing))
    }
}
