//! The all-to-all exchange that ends a round: each process sends the others the candidates they own.

use std::sync::atomic::{AtomicBool, Ordering};

use super::batch::{self, BatchDecoder, BatchEncoder};
use super::local::LocalStates;
use super::thread_pool::each;
use crate::distributed::communicator::{Communicator, corrupt_payload, encode, reduce_or};
use crate::settings::Halt;

/// What goes before a batch: whether the sender has more to expand or must halt, and its states.
type Status = (Result<bool, Halt>, u64);

/// This process's dictionaries for the states that it sends and receives.
pub struct Exchange {
    encoder: BatchEncoder,
    /// By sender.
    decoders: Vec<BatchDecoder>,
    /// How many states the other processes have stored.
    pub remote_states: u64,
}

impl Exchange {
    pub fn new(processes: usize) -> Self {
        Self {
            encoder: BatchEncoder::default(),
            decoders: (0..processes).map(|_| BatchDecoder::default()).collect(),
            remote_states: 0,
        }
    }

    /// Leaves all the candidates that this process owns in the outboxes of its shards, and says
    /// whether any process has more to expand.
    pub fn all_to_all(
        &mut self,
        communicator: &Communicator,
        local: &mut LocalStates,
        has_more: Result<bool, Halt>,
    ) -> Result<bool, Halt> {
        let payloads = communicator.all_to_all(self.payloads(local, has_more))?;
        let (mut answers, mut batches) = (Vec::new(), Vec::new());
        self.remote_states = 0;
        for (from, payload) in payloads.iter().enumerate() {
            let ((answer, stored), batch): (Status, _) =
                postcard::take_from_bytes(payload).map_err(|_| corrupt_payload())?;
            answers.push(answer);
            if from != communicator.index() {
                self.remote_states += stored;
                let states = self.decoders[from].open(batch, &mut local.shared);
                batches.push((from, states.ok_or_else(corrupt_payload)?));
            }
        }
        local.widen_keys()?;

        let (shared, shards) = (&local.shared, local.shards.len());
        let is_corrupt = AtomicBool::new(false);
        let load = batches.iter().map(|(_, states)| states.len()).sum();
        each(&mut local.workers, load, &|(index, worker)| {
            for (from, states) in &batches {
                let start = |index| states.len() * index / shards;
                for state in start(index)..start(index + 1) {
                    match self.decoders[*from].read(states, state, &mut worker.codes) {
                        Some(()) => shared.push_candidate(&worker.codes, &mut worker.candidates),
                        None => is_corrupt.store(true, Ordering::Relaxed),
                    }
                }
            }
            worker.route_candidates(shared);
            // A state that belongs to yet another process would be lost.
            if !worker.outboxes[shards..].iter().all(Vec::is_empty) {
                is_corrupt.store(true, Ordering::Relaxed);
            }
        });
        match is_corrupt.into_inner() {
            true => Err(corrupt_payload()),
            false => reduce_or(answers),
        }
    }

    /// Empties the outboxes for other processes into a payload for each.
    fn payloads(&mut self, local: &mut LocalStates, has_more: Result<bool, Halt>) -> Vec<Vec<u8>> {
        let (workers, shared, shards) = (&local.workers, &local.shared, local.shards.len());
        let status: Status = (has_more, local.states());
        let heading = [encode(&status), self.encoder.header(shared)].concat();
        let mut payloads = vec![heading; shared.partition.processes];
        let load = if shards > 1 { usize::MAX } else { 0 };
        each(&mut payloads, load, &|(to, payload)| {
            let outboxes = workers.iter().map(|it| &it.outboxes[shards + to][..]);
            batch::fill(payload, shared, outboxes);
        });
        for worker in &mut local.workers {
            worker.outboxes[shards..].iter_mut().for_each(Vec::clear);
        }
        payloads
    }
}
