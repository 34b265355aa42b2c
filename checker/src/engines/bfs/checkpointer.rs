//! Checkpoint and restart of a search, at the boundaries between its levels.
//!
//! Only the first process touches the checkpoint. The others send it their batches, and on resuming
//! get their states as they get any others. So any number of processes can take over from any other.

use foldhash::HashMap;

use super::levels::LevelSearch;
use super::levels::batch::{self, BatchDecoder, BatchEncoder};
use super::shared::SharedTables;
use super::tables::groups::Code;
use crate::distributed::checkpoint::{OpenCheckpoint, Record, SavedLevels};
use crate::settings::Halt;

/// The most states in one record of a checkpoint.
const RECORD_STATES: usize = 1 << 16;

/// Every process has one, and all make the same calls in the same order.
pub struct Checkpointer<'a> {
    checkpoint: Option<&'a mut OpenCheckpoint>,
    /// Whether the first process has a checkpoint to which this search may be saved.
    is_saving: bool,
    encoder: BatchEncoder,
    /// How many levels have been written, and how many of those are committed.
    written: usize,
    committed: usize,
}

impl<'a> Checkpointer<'a> {
    pub fn new(checkpoint: Option<&'a mut OpenCheckpoint>) -> Self {
        Self {
            checkpoint,
            is_saving: false,
            encoder: BatchEncoder::default(),
            written: 0,
            committed: 0,
        }
    }

    /// Loads the levels that the checkpoint has of this search, if there is a checkpoint.
    pub fn restore(&mut self, search: &mut LevelSearch) -> Result<(), Halt> {
        let searching = search.resources;
        let saved = (self.checkpoint.as_mut()).map(|it| it.levels(searching.shape));
        let Some(saved) = search.communicator.broadcast(saved)? else {
            return Ok(());
        };
        search.resources = searching.doing("resuming");
        let mut decoders: HashMap<usize, BatchDecoder> = HashMap::default();
        for (depth, &size) in saved.sizes.iter().enumerate() {
            loop {
                let record = self.checkpoint.as_mut().map(|it| it.next_record(depth));
                let record = record.transpose()?.flatten();
                if let Some(record) = &record {
                    let decoder = decoders.entry(record.writer).or_default();
                    let states = representatives(record, decoder, &mut search.local.shared);
                    search.local.add_candidates(&states.ok_or_else(unfit)?)?;
                }
                if !search.end_round(record.is_some())? {
                    break;
                }
            }
            search.close_level()?;
            if search.sizes[depth] != size {
                return Err(unfit());
            }
            search.depth = depth;
            // The search itself spills before it expands the last level.
            if depth + 1 < saved.sizes.len() {
                self.spill_old_level(search)?;
            }
        }
        (self.written, self.committed) = (saved.sizes.len(), saved.sizes.len());
        if !saved.sizes.is_empty() {
            search.transitions = saved.transitions;
            let fired = search.local.shared.tables.fired.iter_mut();
            fired.zip(saved.fired).for_each(|(now, saved)| *now = saved);
        }
        (search.resources, self.is_saving) = (searching, true);
        Ok(())
    }

    pub fn stop_saving(&mut self) {
        self.is_saving = false;
    }

    /// Under hash compaction, moves the level before the frontier out of memory. It is written to
    /// the checkpoint first, while it can still be read.
    pub fn spill_old_level(&mut self, search: &mut LevelSearch) -> Result<(), Halt> {
        match search.depth.checked_sub(1) {
            Some(depth) if search.resources.options.hash_compaction => {
                self.write_levels(search, search.depth)?;
                (search.local.shards.iter_mut()).try_for_each(|shard| shard.spill(depth))
            }
            _ => Ok(()),
        }
    }

    pub fn save_if_due(&mut self, search: &LevelSearch) -> Result<(), Halt> {
        let is_due = self.checkpoint.as_ref().is_some_and(|it| it.is_due());
        match self.is_saving && search.communicator.broadcast(is_due)? {
            true => self.save(search),
            false => Ok(()),
        }
    }

    /// Commits every complete level.
    pub fn save(&mut self, search: &LevelSearch) -> Result<(), Halt> {
        self.write_levels(search, search.sizes.len())?;
        if !self.is_saving || self.committed == self.written {
            return Ok(());
        }
        self.committed = self.written;
        let levels = SavedLevels {
            sizes: search.sizes.clone(),
            transitions: search.transitions,
            fired: search.local.shared.tables.fired.clone(),
        };
        let commit =
            (self.checkpoint.as_mut()).map(|it| it.commit_levels(search.resources.shape, levels));
        search.communicator.broadcast(commit.unwrap_or(Ok(())))?
    }

    /// Writes the levels before `end`, each as some records from every process.
    fn write_levels(&mut self, search: &LevelSearch, end: usize) -> Result<(), Halt> {
        if !self.is_saving {
            return Ok(());
        }
        let (shared, communicator) = (&search.local.shared, search.communicator);
        let (stride, mut states) = (shared.layout.stride(), Vec::new());
        for depth in self.written..end {
            let shards = search.local.shards.iter();
            let mut level = shards.flat_map(|it| it.level(depth).map(move |at| (it, at)));
            loop {
                states.clear();
                for (index, (shard, position)) in level.by_ref().take(RECORD_STATES).enumerate() {
                    states.resize((index + 1) * stride, 0);
                    shard.read(position, &mut states[index * stride + 1..]);
                }
                let mut payloads = vec![Vec::new(); communicator.size()];
                if !states.is_empty() {
                    payloads[0] = self.encoder.header(shared);
                    batch::fill(&mut payloads[0], shared, [&states[..]].into_iter());
                }
                let written = self.append(depth, communicator.all_to_all(payloads)?);
                let has_more = states.len() == RECORD_STATES * stride;
                if !communicator.all_reduce(written.map(|()| has_more))? {
                    break;
                }
            }
            self.written = depth + 1;
        }
        Ok(())
    }

    /// Appends a record for each process that has sent a batch.
    fn append(&mut self, depth: usize, batches: Vec<Vec<u8>>) -> Result<(), Halt> {
        for (writer, batch) in batches.into_iter().enumerate() {
            if let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| !batch.is_empty()) {
                checkpoint.append(&Record {
                    depth,
                    writer,
                    batch,
                })?;
            }
        }
        Ok(())
    }
}

/// The codes of a record's states, end to end. Representatives are chosen afresh, since the writer's
/// may not be this version's.
fn representatives(
    record: &Record,
    decoder: &mut BatchDecoder,
    shared: &mut SharedTables,
) -> Option<Vec<Code>> {
    let encoded = decoder.open(&record.batch, shared)?;
    let (mut codes, mut states) = (vec![0; shared.groups.all.len()], Vec::new());
    for index in 0..encoded.len() {
        decoder.read(&encoded, index, &mut codes)?;
        shared.make_canonical(&mut codes);
        states.extend_from_slice(&codes);
    }
    Some(states)
}

fn unfit() -> Halt {
    Halt::Failed("the checkpoint's states do not fit this protocol; give another folder".to_owned())
}
