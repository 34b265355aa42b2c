//! The end of a round among several processes: each sends the others the candidates that they own.

use std::sync::atomic::{AtomicBool, Ordering};

use super::crew::each;
use super::{Search, parcel};
use crate::distributed::communicator::{agreement, encode, garbled};
use crate::settings::Halt;

/// What goes before a parcel: whether the sender has more to expand or must halt, and its states.
type Note = (Result<bool, Halt>, u64);

impl Search<'_, '_> {
    /// Leaves all of this process's candidates in the outboxes of its shards, and says whether any
    /// process has more to expand.
    pub(super) fn trade(&mut self, has_more: Result<bool, Halt>) -> Result<bool, Halt> {
        let (here, shards) = (self.team.index(), self.shards.len());
        let note: Note = (has_more, self.own_states());
        let heading = [encode(&note), self.packer.label(&self.shared)].concat();
        let mut letters = vec![heading; self.team.size()];
        let (workers, shared) = (&self.workers, &self.shared);
        let fill = |(to, letter): (usize, &mut Vec<u8>)| {
            let outboxes = workers.iter().map(|it| &it.outboxes[shards + to][..]);
            parcel::fill(letter, shared, outboxes);
        };
        each(&mut letters, if shards > 1 { usize::MAX } else { 0 }, &fill);
        for worker in &mut self.workers {
            worker.outboxes[shards..].iter_mut().for_each(Vec::clear);
        }

        let letters = self.team.exchange(letters)?;
        let (mut answers, mut parcels) = (Vec::new(), Vec::new());
        self.states_elsewhere = 0;
        for (from, letter) in letters.iter().enumerate() {
            let ((answer, states), parcel): (Note, _) =
                postcard::take_from_bytes(letter).map_err(|_| garbled())?;
            answers.push(answer);
            if from != here {
                self.states_elsewhere += states;
                let contents = self.unpackers[from].open(parcel, &mut self.shared);
                parcels.push((from, contents.ok_or_else(garbled)?));
            }
        }
        self.make_room()?;

        let (shared, unpackers, is_garbled) =
            (&self.shared, &self.unpackers, AtomicBool::new(false));
        let load = parcels.iter().map(|(_, contents)| contents.len()).sum();
        each(&mut self.workers, load, &|(index, worker)| {
            for (from, contents) in &parcels {
                let start = |index| contents.len() * index / shards;
                for state in start(index)..start(index + 1) {
                    match unpackers[*from].read(contents, state, &mut worker.codes) {
                        Some(()) => shared.post(&worker.codes, &mut worker.candidates),
                        None => is_garbled.store(true, Ordering::Relaxed),
                    }
                }
            }
            worker.sort_out(shared);
            // A state that belongs to yet another process would be lost.
            if !worker.outboxes[shards..].iter().all(Vec::is_empty) {
                is_garbled.store(true, Ordering::Relaxed);
            }
        });
        match is_garbled.into_inner() {
            true => Err(garbled()),
            false => agreement(answers),
        }
    }
}
