//! An append-only log of states in the order of discovery, each as the bytes of its key.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use super::memory::allocate;
use crate::engines::bfs::shared::SharedTables;
use crate::engines::bfs::tables::groups::Code;
use crate::engines::bfs::tables::key::{KeyLayout, PADDING};
use crate::settings::Halt;

/// How many bytes records may grow by before the log has to move.
const HEADROOM: usize = 2;

pub struct Log {
    records: MmapMut,
    layout: KeyLayout,
    /// The position of the first record in memory, and the position after the last.
    held: Range<usize>,
    spill_file: Option<File>,
    /// For each spilled level: where it starts in the file, and the layout of its keys.
    spilled: Vec<(u64, KeyLayout)>,
}

impl Log {
    pub fn new(layout: &KeyLayout) -> Result<Self, Halt> {
        Ok(Self {
            records: allocate(PADDING)?,
            layout: layout.clone(),
            held: 0..0,
            spill_file: None,
            spilled: Vec::new(),
        })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.held.end
    }

    pub fn bytes_with(&self, more: usize) -> usize {
        (self.held.len() + more) * self.layout.bytes
    }

    pub fn has_room_for(&self, more: usize) -> bool {
        self.bytes_with(more) + PADDING <= self.records.len()
    }

    /// The words of a key, of which the last may run on into the next record.
    #[inline(always)]
    fn words(&self, position: usize, count: usize) -> impl Iterator<Item = u64> {
        let start = (position - self.held.start) * self.layout.bytes;
        let words = self.records[start..][..8 * count].as_chunks().0.iter();
        words.map(|&bytes| u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        prefetch_index(&self.records[..], position * self.layout.bytes);
    }

    #[inline(always)]
    pub fn read<'k>(&self, position: usize, key: &'k mut [u64]) -> &'k [u64] {
        let words = self.words(position, key.len());
        (key.iter_mut().zip(words)).for_each(|(word, stored)| *word = stored);
        key[key.len() - 1] &= self.layout.last_word;
        key
    }

    #[inline(always)]
    pub fn unpack(
        &self,
        position: usize,
        shared: &SharedTables<'_>,
        key: &mut [u64],
        codes: &mut [Code],
    ) -> u64 {
        // A constant length lets the loop over the words be unrolled.
        match key {
            [_] => shared.unpack(self.read(position, key), codes),
            [_, _] => shared.unpack(self.read(position, key), codes),
            _ => shared.unpack(self.read(position, key), codes),
        }
    }

    #[inline(always)]
    pub fn holds(&self, position: usize, key: &[u64]) -> bool {
        let (mut earlier, mut last) = (0, 0);
        for (stored, word) in self.words(position, key.len()).zip(key) {
            (earlier, last) = (earlier | last, stored ^ word);
        }
        earlier | last & self.layout.last_word == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u64]) -> Result<(), Halt> {
        let start = self.held.len() * self.layout.bytes;
        if start + self.layout.bytes + PADDING > self.records.len() {
            self.reserve_for(2 * self.held.len() + 1)?;
        }
        write_words(key, &mut self.records[start..]);
        self.held.end += 1;
        Ok(())
    }

    /// Makes room for `count` records in memory.
    pub fn reserve_for(&mut self, count: usize) -> Result<(), Halt> {
        self.reserve(count * (self.layout.bytes + HEADROOM))
    }

    #[cold]
    fn reserve(&mut self, bytes: usize) -> Result<(), Halt> {
        if bytes + PADDING > self.records.len() {
            let (mut larger, used) = (allocate(bytes + PADDING)?, self.bytes_with(0));
            larger[..used].copy_from_slice(&self.records[..used]);
            self.records = larger;
        }
        Ok(())
    }

    /// Rewrites the records in place. After a failure they are as they were.
    pub fn repack(&mut self, new: &KeyLayout) -> Result<(), Halt> {
        let (count, grows) = (self.held.len(), new.bytes > self.layout.bytes);
        self.reserve(count * new.bytes)?;
        let (mut old_key, mut key) = (vec![0; self.layout.words], vec![0; new.words]);
        let mut record = vec![0; 8 * new.words];
        for step in 0..count {
            // No record may be overwritten before it is read.
            let index = if grows { count - 1 - step } else { step };
            self.read(self.held.start + index, &mut old_key);
            key.fill(0);
            new.pack(
                self.layout.fields.iter().map(|it| it.get(&old_key)),
                &mut key,
            );
            write_words(&key, &mut record);
            self.records[index * new.bytes..][..new.bytes].copy_from_slice(&record[..new.bytes]);
        }
        self.layout = new.clone();
        Ok(())
    }

    /// Moves the records before `end`, which are one level, to a temporary file.
    pub fn spill(&mut self, end: usize) -> Result<(), Halt> {
        let (bytes, used) = (
            (end - self.held.start) * self.layout.bytes,
            self.bytes_with(0),
        );
        let mut write = || {
            let spill_file = self.spill_file.take().map_or_else(tempfile::tempfile, Ok)?;
            let spill_file = self.spill_file.insert(spill_file);
            let start = spill_file.stream_position()?;
            spill_file.write_all(&self.records[..bytes]).map(|()| start)
        };
        let start = write().map_err(spill_failure)?;
        self.spilled.push((start, self.layout.clone()));
        self.records.copy_within(bytes..used, 0);
        self.held.start = end;
        Ok(())
    }

    /// Replaces what is in memory by a level, if that level was spilled.
    pub fn reload(&mut self, depth: usize, level: Range<usize>) -> Result<(), Halt> {
        let Some((start, layout)) = self.spilled.get(depth).cloned() else {
            return Ok(());
        };
        let present = std::mem::replace(&mut self.layout, layout);
        self.held = level;
        let records = &mut self.records[..self.held.len() * self.layout.bytes];
        let read = |mut spill_file: &File| {
            spill_file.seek(SeekFrom::Start(start))?;
            spill_file.read_exact(records)
        };
        (self.spill_file.as_ref().map_or(Ok(()), read)).map_err(spill_failure)?;
        self.repack(&present)
    }
}

#[inline(always)]
fn write_words(key: &[u64], bytes: &mut [u8]) {
    let slots = bytes[..8 * key.len()].as_chunks_mut().0.iter_mut();
    (slots.zip(key)).for_each(|(slot, word)| *slot = word.to_le_bytes());
}

fn spill_failure(cause: io::Error) -> Halt {
    Halt::Failed(format!(
        "hash compaction cannot keep its trail in {}: {cause}",
        std::env::temp_dir().display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engines::bfs::tables::key::MOST_WORDS;

    #[test]
    fn keys_of_any_length_survive_widening_and_spilling() {
        let mut rng = fastrand::Rng::with_seed(1);
        for groups in 1..=65 {
            let narrow: Vec<u32> = (0..groups).map(|_| rng.u32(..24)).collect();
            let wide: Vec<u32> = narrow.iter().map(|width| width + rng.u32(..=8)).collect();
            let mut state = || narrow.iter().map(|width| rng.u32(..1 << width)).collect();
            let states: Vec<Vec<Code>> = (0..8).map(|_| state()).collect();
            let [narrow, wide] = [narrow, wide].map(|widths| KeyLayout::new(&widths));
            let key = |layout: &KeyLayout, codes: &[Code]| {
                let mut candidate = [0; 1 + MOST_WORDS];
                (layout.fields.iter().zip(codes))
                    .for_each(|(it, &code)| it.flip(&mut candidate, code));
                candidate[1..layout.stride()].to_vec()
            };
            let mut log = Log::new(&narrow).unwrap();
            (states.iter()).for_each(|codes| log.push(&key(&narrow, codes)).unwrap());
            log.spill(4).unwrap();
            log.repack(&wide).unwrap();
            for level in [4..8, 0..4] {
                if level.start == 0 {
                    log.reload(0, level.clone()).unwrap();
                }
                for position in level {
                    let mut key = key(&wide, &states[position]);
                    assert_eq!(log.read(position, &mut vec![0; wide.words]), key);
                    assert!(log.holds(position, &key));
                    key[rng.usize(..wide.words)] ^= 1;
                    assert!(!log.holds(position, &key));
                }
            }
        }
    }
}
