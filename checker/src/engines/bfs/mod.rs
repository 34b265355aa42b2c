//! The table-driven breadth-first search.
//!
//! It goes in rounds. Each thread expands some states of the level, reading tables that nobody is
//! changing; then each adds the candidates that its shard owns. A state that needs a missing table
//! entry waits until the end of the round. So there are no locks, and how threads are scheduled
//! decides only the order within a level, on which no answer depends.
//!
//! Every process of a team runs this same code, and they meet at the end of each round.

mod bundles;
mod canonical;
mod crew;
mod expand;
mod group;
mod images;
mod key;
mod menus;
mod mirrors;
mod parcel;
mod paths;
mod queue;
mod recent;
mod rounds;
mod saving;
mod settling;
mod shared;
mod sinks;
mod store;
mod tables;
mod trade;
mod unreduced;
mod worker;

use crate::distributed::checkpoint::Journal;
use crate::distributed::communicator::Team;
use crate::engines::result::{Ending, Searched};
use crate::model::system::System;
use crate::settings::{Halt, ResourceLimits};
use expand::Flaw;
use parcel::{Packer, Unpacker};
use queue::Queue;
use saving::Saving;
use shared::{Owners, Shared};
use store::Shard;
pub use unreduced::{Link, UnreducedGraph};
use worker::Worker;

const MOST_THREADS: usize = 256;

/// A stored state: its shard and its position there.
type Place = (usize, usize);

/// Searches with the rest of `team`. Only its first process has a `journal`.
pub fn search(
    system: &System,
    resources: ResourceLimits<'_>,
    team: &Team,
    journal: Option<&mut Journal>,
) -> Searched {
    let searched = on_threads(resources, || {
        let mut search = Search::new(system, resources, team, journal)?;
        let ending = search.run().unwrap_or_else(|halt| search.stop(halt));
        team.count(search.own_states());
        Ok(Searched {
            states: search.states(),
            transitions: search.transitions,
            depth: search.depth,
            fired: search.shared.tables.fired,
            ending,
        })
    });
    searched.unwrap_or_else(|halt| {
        team.leave();
        Searched {
            states: 0,
            transitions: 0,
            depth: 0,
            fired: Vec::new(),
            ending: Ending::Halted(halt),
        }
    })
}

fn on_threads<T: Send>(
    resources: ResourceLimits<'_>,
    work: impl FnOnce() -> Result<T, Halt> + Send,
) -> Result<T, Halt> {
    match threads(resources) {
        1 => work(),
        threads => rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_or(Err(Halt::Refused), |pool| pool.install(work)),
    }
}

fn threads(resources: ResourceLimits<'_>) -> usize {
    resources.options.threads.clamp(1, MOST_THREADS)
}

struct Search<'s, 'a> {
    shared: Shared<'s>,
    shards: Vec<Shard>,
    workers: Vec<Worker>,
    queue: Queue,
    resources: ResourceLimits<'a>,
    team: &'a Team,
    /// What the other processes have been told of this one's values, and what each has told.
    packer: Packer,
    unpackers: Vec<Unpacker>,
    states_elsewhere: u64,
    journal: Option<&'a mut Journal>,
    saving: Option<Saving>,
    /// How many states each complete level has, over all processes. The last is not yet expanded.
    sizes: Vec<u64>,
    /// Those that made the complete levels.
    transitions: u64,
    /// How many levels have been begun.
    depth: usize,
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(
        system: &'s System,
        resources: ResourceLimits<'a>,
        team: &'a Team,
        journal: Option<&'a mut Journal>,
    ) -> Result<Self, Halt> {
        let owners = Owners {
            shards: threads(resources),
            processes: team.size(),
            here: team.index(),
        };
        let shared = Shared::new(system, resources.options.symmetry, owners);
        let shard = |_| Shard::new(&shared.packing, resources.options.hash_compaction);
        Ok(Self {
            shards: (0..owners.shards).map(shard).collect::<Result<_, _>>()?,
            workers: (0..owners.shards).map(|_| Worker::new(&shared)).collect(),
            queue: Queue::default(),
            shared,
            resources,
            team,
            packer: Packer::default(),
            unpackers: (0..team.size()).map(|_| Unpacker::default()).collect(),
            states_elsewhere: 0,
            journal,
            saving: None,
            sizes: Vec::new(),
            transitions: 0,
            depth: 0,
        })
    }

    fn own_states(&self) -> u64 {
        self.shards.iter().map(|shard| shard.len() as u64).sum()
    }

    fn states(&self) -> u64 {
        self.own_states() + self.states_elsewhere
    }

    fn is_finished(&self) -> bool {
        self.sizes.last() == Some(&0)
    }

    fn run(&mut self) -> Result<Ending, Halt> {
        self.restore()?;
        if self.sizes.is_empty() {
            self.start()?;
        }
        while !self.is_finished() {
            self.shelve()?;
            if let Some((flaw, hash)) = self.expand_level(true)? {
                // A run that resumed past this level would never see the flaw.
                self.saving = None;
                return self.trace_flaw(flaw, hash);
            }
            self.save_if_due()?;
        }
        let codes: Vec<usize> = self.shared.bundles.all.iter().map(|it| it.len()).collect();
        let (key, stored, tables) = (
            self.shared.packing.bytes,
            self.stored_bytes(0),
            self.shared.bytes(),
        );
        tracing::debug!(?codes, key, stored, tables, "bytes");
        if self.resources.options.only_safety {
            Ok(Ending::Clean)
        } else {
            self.check_progress()
        }
    }

    /// Makes the initial state the first level.
    fn start(&mut self) -> Result<(), Halt> {
        self.make_room()?;
        let initial = vec![0; self.shared.packing.fields.len()];
        self.shared.post(&initial, &mut self.workers[0].candidates);
        self.deliver(false)?;
        self.close_level().map(drop)
    }

    /// Makes the next level, and gives the flaw with the shortest trace in the one that it expands.
    /// The whole level is done even after a flaw, so that counts and the trace do not depend on the
    /// order of its states. Only a search that `ends_at_flaw` may make do with less, for want of memory.
    fn expand_level(&mut self, ends_at_flaw: bool) -> Result<Option<(Flaw, u64)>, Halt> {
        self.depth += 1;
        tracing::debug!(self.depth, states = self.states(), "level");
        loop {
            let has_more = self.sweep(&|worker, shared, shards, (shard, position)| {
                let hash = worker.load(shared, &shards[shard], position);
                let found = worker.expand(shared, false)?;
                let tally = &mut worker.tally;
                tally.transitions += found.transitions;
                if let Some(flaw) = found.flaw {
                    tally.flaw = tally.flaw.into_iter().chain([(flaw, hash)]).min();
                }
                Some(())
            })?;
            match self.deliver(has_more) {
                Ok(true) => {}
                Ok(false) => return self.close_level(),
                Err(Halt::Memory(_)) if ends_at_flaw && self.has_flaw()? => {
                    return self.close_level();
                }
                Err(halt) => return Err(halt),
            }
        }
    }

    fn has_flaw(&self) -> Result<bool, Halt> {
        let own = (self.workers.iter()).any(|worker| worker.tally.flaw.is_some());
        Ok(self.team.gather(own)?.contains(&true))
    }

    /// Adds up what every thread of every process has found since the last level.
    fn close_level(&mut self) -> Result<Option<(Flaw, u64)>, Halt> {
        let size: usize = self.shards.iter_mut().map(Shard::close_level).sum();
        let (mut transitions, mut flaw) = (0, None);
        self.queue = match self.workers.len() {
            1 => Queue::by_shard(&self.shards, self.sizes.len()),
            _ => Queue::in_order(self.workers.iter_mut().map(|worker| &mut worker.finds)),
        };
        for worker in &mut self.workers {
            let tally = std::mem::take(&mut worker.tally);
            transitions += tally.transitions;
            flaw = flaw.into_iter().chain(tally.flaw).min();
        }
        let own = (
            size as u64,
            transitions,
            flaw,
            self.shared.tables.fired.clone(),
        );
        let all = self.team.gather(own)?;
        self.sizes.push(all.iter().map(|one| one.0).sum());
        self.states_elsewhere = self.sizes.iter().sum::<u64>() - self.own_states();
        for (_, transitions, _, fired) in &all {
            self.transitions += transitions;
            (self.shared.tables.fired.iter_mut().zip(fired)).for_each(|(ever, now)| *ever |= now);
        }
        Ok(all.iter().filter_map(|one| one.2).min())
    }

    /// A halt that the whole team has agreed on leaves it able to save. Any other is this process's
    /// alone, so the others must stop waiting for it.
    fn stop(&mut self, halt: Halt) -> Ending {
        let halt = match halt {
            Halt::Interrupted | Halt::Memory(_) => self.save().err().unwrap_or(halt),
            _ => halt,
        };
        if matches!(halt, Halt::Refused | Halt::Failed(_)) {
            self.team.leave();
        }
        Ending::Halted(halt)
    }
}
