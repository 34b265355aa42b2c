//! States in the order in which they were found, each as the bytes of its key.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use memmap2::MmapMut;

use super::{allocate, prefetch};
use crate::engines::bfs::bundles::Code;
use crate::engines::bfs::key::{Packing, SLACK};
use crate::engines::bfs::shared::Shared;
use crate::settings::Halt;

/// How many bytes records may grow by before the log has to move.
const HEADROOM: usize = 2;

pub struct Log {
    records: MmapMut,
    packing: Packing,
    /// The position of the first record in memory, and the position after the last.
    held: Range<usize>,
    shelf: Option<File>,
    /// For each level on the shelf: where it starts there, and how it is packed.
    shelved: Vec<(u64, Packing)>,
}

impl Log {
    pub fn new(packing: &Packing) -> Result<Self, Halt> {
        Ok(Self {
            records: allocate(SLACK)?,
            packing: packing.clone(),
            held: 0..0,
            shelf: None,
            shelved: Vec::new(),
        })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.held.end
    }

    pub fn bytes_with(&self, more: usize) -> usize {
        (self.held.len() + more) * self.packing.bytes
    }

    /// The words of a key, of which the last may run on into the next record.
    #[inline(always)]
    fn words(&self, position: usize, count: usize) -> impl Iterator<Item = u64> {
        let start = (position - self.held.start) * self.packing.bytes;
        let words = self.records[start..][..8 * count].as_chunks().0.iter();
        words.map(|&bytes| u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        prefetch(&self.records, position * self.packing.bytes);
    }

    #[inline(always)]
    pub fn read<'k>(&self, position: usize, key: &'k mut [u64]) -> &'k [u64] {
        let words = self.words(position, key.len());
        (key.iter_mut().zip(words)).for_each(|(word, stored)| *word = stored);
        key[key.len() - 1] &= self.packing.last_word;
        key
    }

    #[inline(always)]
    pub fn unpack(
        &self,
        position: usize,
        shared: &Shared<'_>,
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
        earlier | last & self.packing.last_word == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u64]) -> Result<(), Halt> {
        let start = self.held.len() * self.packing.bytes;
        if start + self.packing.bytes + SLACK > self.records.len() {
            self.reserve_for(2 * self.held.len() + 1)?;
        }
        write_words(key, &mut self.records[start..]);
        self.held.end += 1;
        Ok(())
    }

    /// Makes room for `count` records in memory.
    pub fn reserve_for(&mut self, count: usize) -> Result<(), Halt> {
        self.reserve(count * (self.packing.bytes + HEADROOM))
    }

    #[cold]
    fn reserve(&mut self, bytes: usize) -> Result<(), Halt> {
        if bytes + SLACK > self.records.len() {
            let (mut larger, used) = (allocate(bytes + SLACK)?, self.bytes_with(0));
            larger[..used].copy_from_slice(&self.records[..used]);
            self.records = larger;
        }
        Ok(())
    }

    /// Rewrites the records in place. After a failure they are as they were.
    pub fn repack(&mut self, new: &Packing) -> Result<(), Halt> {
        let (count, grows) = (self.held.len(), new.bytes > self.packing.bytes);
        self.reserve(count * new.bytes)?;
        let (mut old_key, mut key) = (vec![0; self.packing.words], vec![0; new.words]);
        let mut record = vec![0; 8 * new.words];
        for step in 0..count {
            // No record may be overwritten before it is read.
            let index = if grows { count - 1 - step } else { step };
            self.read(self.held.start + index, &mut old_key);
            key.fill(0);
            new.pack(
                self.packing.fields.iter().map(|it| it.get(&old_key)),
                &mut key,
            );
            write_words(&key, &mut record);
            self.records[index * new.bytes..][..new.bytes].copy_from_slice(&record[..new.bytes]);
        }
        self.packing = new.clone();
        Ok(())
    }

    /// Moves the records before `end`, which are one level, to a temporary file.
    pub fn shelve(&mut self, end: usize) -> Result<(), Halt> {
        let (bytes, used) = (
            (end - self.held.start) * self.packing.bytes,
            self.bytes_with(0),
        );
        let mut write = || {
            let shelf = self.shelf.take().map_or_else(tempfile::tempfile, Ok)?;
            let shelf = self.shelf.insert(shelf);
            let start = shelf.stream_position()?;
            shelf.write_all(&self.records[..bytes]).map(|()| start)
        };
        let start = write().map_err(shelf_failure)?;
        self.shelved.push((start, self.packing.clone()));
        self.records.copy_within(bytes..used, 0);
        self.held.start = end;
        Ok(())
    }

    /// Replaces what is in memory by a level, if that is on the shelf.
    pub fn recall(&mut self, depth: usize, level: Range<usize>) -> Result<(), Halt> {
        let Some((start, packing)) = self.shelved.get(depth).cloned() else {
            return Ok(());
        };
        let present = std::mem::replace(&mut self.packing, packing);
        self.held = level;
        let records = &mut self.records[..self.held.len() * self.packing.bytes];
        let read = |mut shelf: &File| {
            shelf.seek(SeekFrom::Start(start))?;
            shelf.read_exact(records)
        };
        (self.shelf.as_ref().map_or(Ok(()), read)).map_err(shelf_failure)?;
        self.repack(&present)
    }
}

#[inline(always)]
fn write_words(key: &[u64], bytes: &mut [u8]) {
    let places = bytes[..8 * key.len()].as_chunks_mut().0.iter_mut();
    (places.zip(key)).for_each(|(place, word)| *place = word.to_le_bytes());
}

fn shelf_failure(cause: io::Error) -> Halt {
    Halt::Failed(format!(
        "hash compaction cannot keep its trail in {}: {cause}",
        std::env::temp_dir().display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_length_survive_widening_and_the_shelf() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bundles in 1..=65 {
            let narrow: Vec<u32> = (0..bundles).map(|_| rng.u32(..24)).collect();
            let wide: Vec<u32> = narrow.iter().map(|width| width + rng.u32(..=8)).collect();
            let mut state = || narrow.iter().map(|width| rng.u32(..1 << width)).collect();
            let states: Vec<Vec<Code>> = (0..8).map(|_| state()).collect();
            let [narrow, wide] = [narrow, wide].map(|widths| Packing::new(&widths));
            let key = |packing: &Packing, codes: &[Code]| {
                let mut candidate = [0; 1 + crate::engines::bfs::key::MOST_WORDS];
                (packing.fields.iter().zip(codes))
                    .for_each(|(it, &code)| it.flip(&mut candidate, code));
                candidate[1..packing.stride()].to_vec()
            };
            let mut log = Log::new(&narrow).unwrap();
            (states.iter()).for_each(|codes| log.push(&key(&narrow, codes)).unwrap());
            log.shelve(4).unwrap();
            log.repack(&wide).unwrap();
            for level in [4..8, 0..4] {
                if level.start == 0 {
                    log.recall(0, level.clone()).unwrap();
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
