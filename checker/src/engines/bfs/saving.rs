//! A search's complete levels, to and from a checkpoint.
//!
//! Only the first process touches the checkpoint. The others send it their parcels, and on resuming
//! get their states as they get any others. So any team can take over from any other.

use foldhash::HashMap;

use super::Search;
use super::parcel::{self, Packer, Unpacker};
use crate::distributed::checkpoint::{Levels, Record};
use crate::settings::Halt;

/// The most states in one record of a checkpoint.
const RECORD: usize = 1 << 16;

pub struct Saving {
    packer: Packer,
    /// How many levels have been written, and how many of those are committed.
    written: usize,
    committed: usize,
}

impl Search<'_, '_> {
    /// Takes in the levels that the checkpoint has of this search, if there is one.
    pub(super) fn restore(&mut self) -> Result<(), Halt> {
        let saved = self
            .journal
            .as_mut()
            .map(|it| it.levels(self.resources.shape));
        let Some(saved) = self.team.hear(saved)? else {
            return Ok(());
        };
        let searching = self.resources;
        self.resources = searching.doing("resuming");
        let mut unpackers: HashMap<usize, Unpacker> = HashMap::default();
        for (depth, &size) in saved.sizes.iter().enumerate() {
            loop {
                let record = self.journal.as_mut().map(|it| it.next_record(depth));
                let record = record.transpose()?.flatten();
                if let Some(record) = &record {
                    self.take_in(record, unpackers.entry(record.writer).or_default())?;
                }
                if !self.deliver(record.is_some())? {
                    break;
                }
            }
            self.close_level()?;
            if self.sizes[depth] != size {
                return Err(unfit());
            }
            self.depth = depth;
            // The search itself does that before it expands the last one.
            if depth + 1 < saved.sizes.len() {
                self.shelve()?;
            }
        }
        if !saved.sizes.is_empty() {
            (self.transitions, self.shared.tables.fired) = (saved.transitions, saved.fired);
        }
        self.resources = searching;
        self.saving = Some(Saving {
            packer: Packer::default(),
            written: saved.sizes.len(),
            committed: saved.sizes.len(),
        });
        Ok(())
    }

    /// Representatives are chosen afresh, since the writer's may not be this version's.
    fn take_in(&mut self, record: &Record, unpacker: &mut Unpacker) -> Result<(), Halt> {
        let contents = (unpacker.open(&record.parcel, &mut self.shared)).ok_or_else(unfit)?;
        let (mut codes, mut states) = (vec![0; self.shared.bundles.all.len()], Vec::new());
        for index in 0..contents.len() {
            (unpacker.read(&contents, index, &mut codes)).ok_or_else(unfit)?;
            self.shared.make_canonical(&mut codes);
            states.extend_from_slice(&codes);
        }
        self.make_room()?;
        for codes in states.chunks_exact(codes.len()) {
            self.shared.post(codes, &mut self.workers[0].candidates);
        }
        Ok(())
    }

    /// Under hash compaction, frees the level before the one that is to be expanded.
    pub(super) fn shelve(&mut self) -> Result<(), Halt> {
        match self.depth.checked_sub(1) {
            Some(depth) if self.resources.options.hash_compaction => {
                self.write_levels(self.depth)?;
                (self.shards.iter_mut()).try_for_each(|shard| shard.shelve(depth))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn save_if_due(&mut self) -> Result<(), Halt> {
        let is_due = self.journal.as_ref().is_some_and(|it| it.is_due());
        match self.saving.is_some() && self.team.hear(is_due)? {
            true => self.save(),
            false => Ok(()),
        }
    }

    /// Commits every complete level.
    pub(super) fn save(&mut self) -> Result<(), Halt> {
        self.write_levels(self.sizes.len())?;
        let Some(saving) = (self.saving.as_mut()).filter(|it| it.committed < it.written) else {
            return Ok(());
        };
        saving.committed = saving.written;
        let levels = Levels {
            sizes: self.sizes.clone(),
            transitions: self.transitions,
            fired: self.shared.tables.fired.clone(),
        };
        let commit =
            (self.journal.as_mut()).map(|it| it.commit_levels(self.resources.shape, levels));
        self.team.hear(commit.unwrap_or(Ok(())))?
    }

    /// Writes the levels before `end`, each as some records from every process.
    fn write_levels(&mut self, end: usize) -> Result<(), Halt> {
        let Some(saving) = &mut self.saving else {
            return Ok(());
        };
        let (stride, mut states) = (self.shared.packing.stride(), Vec::new());
        for depth in saving.written..end {
            let shards = self.shards.iter();
            let mut places = shards.flat_map(|it| it.level(depth).map(move |at| (it, at)));
            loop {
                states.clear();
                for (index, (shard, position)) in places.by_ref().take(RECORD).enumerate() {
                    states.resize((index + 1) * stride, 0);
                    shard.read(position, &mut states[index * stride + 1..]);
                }
                let mut letters = vec![Vec::new(); self.team.size()];
                if !states.is_empty() {
                    letters[0] = saving.packer.label(&self.shared);
                    parcel::fill(&mut letters[0], &self.shared, [&states[..]].into_iter());
                }
                let parcels = self.team.exchange(letters)?.into_iter().enumerate();
                let mut records =
                    (parcels.filter(|(_, parcel)| !parcel.is_empty())).map(|(writer, parcel)| {
                        Record {
                            depth,
                            writer,
                            parcel,
                        }
                    });
                let written = self.journal.as_mut().map_or(Ok(()), |journal| {
                    records.try_for_each(|record| journal.append(&record))
                });
                if !(self.team).agree(written.map(|()| states.len() == RECORD * stride))? {
                    break;
                }
            }
            saving.written = depth + 1;
        }
        Ok(())
    }
}

fn unfit() -> Halt {
    Halt::Failed("the checkpoint's states do not fit this protocol; give another folder".to_owned())
}
