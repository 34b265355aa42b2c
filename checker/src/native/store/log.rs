//! States in the order in which they were found, each as a record of its codes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use itertools::Itertools;
use memmap2::MmapMut;

use super::codebook::Codebook;
use super::{allocate, prefetch};
use crate::native::key::{Packing, SLACK, Slot, width_for};
use crate::native::worker::Shared;
use crate::options::Halt;

/// How many bytes records may grow by before the log has to move.
const HEADROOM: usize = 2;
/// The records of a log whose memory does not matter.
const SMALL: usize = 1 << 19;

pub struct Log {
    books: Vec<Codebook>,
    records: MmapMut,
    /// The bytes of a record.
    size: usize,
    /// The position of the first record in memory, and the position after the last.
    held: Range<usize>,
    codes: Vec<u32>,
    shelf: Option<File>,
    /// For each level on the shelf: where it starts there, and the slots that its records had.
    shelved: Vec<(u64, Vec<Slot>)>,
}

impl Log {
    pub fn new(shared: &Shared<'_>) -> Result<Self, Halt> {
        let books = Codebook::all(shared.tables.system, &shared.packing);
        Ok(Self {
            codes: vec![0; books.len()],
            books,
            records: allocate(SLACK)?,
            size: 0,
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
        (self.held.len() + more) * self.size + self.books.iter().map(Codebook::bytes).sum::<usize>()
    }

    /// A record, and all that follows it.
    #[inline(always)]
    fn record(&self, position: usize) -> &[u8] {
        &self.records[(position - self.held.start) * self.size..]
    }

    #[inline(always)]
    pub fn prefetch(&self, position: usize) {
        prefetch(&self.records, position * self.size);
    }

    pub fn read(&self, position: usize, candidate: &mut [u64]) {
        // A constant lets the loop over the words be unrolled.
        match candidate.len() {
            2 => self.add_up(position, &mut candidate[..2]),
            3 => self.add_up(position, &mut candidate[..3]),
            _ => self.add_up(position, candidate),
        }
    }

    #[inline(always)]
    fn add_up(&self, position: usize, candidate: &mut [u64]) {
        let record = self.record(position);
        candidate.fill(0);
        for book in &self.books {
            let entry = book.entry(record, candidate.len());
            for (sum, &term) in candidate.iter_mut().zip(entry) {
                *sum = sum.wrapping_add(term);
            }
        }
    }

    #[inline(always)]
    pub fn hash(&self, position: usize, stride: usize) -> u64 {
        let record = self.record(position);
        let terms = self.books.iter().map(|book| book.entry(record, stride)[0]);
        terms.fold(0, u64::wrapping_add)
    }

    #[inline(always)]
    pub fn holds(&self, position: usize, key: &[u64]) -> bool {
        let record = self.record(position);
        let mut difference = 0;
        for book in &self.books {
            difference |= book.difference(book.entry(record, 1 + key.len()), key);
        }
        difference == 0
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u64], shared: &Shared<'_>) -> Result<(), Halt> {
        let mut is_outgrown = false;
        for (book, code) in self.books.iter_mut().zip(&mut self.codes) {
            *code = match book.code(key) {
                Ok(code) => code,
                Err(place) => {
                    is_outgrown |= book.len() >> book.slot.width != 0;
                    book.add(key, place, shared)
                }
            };
        }
        if is_outgrown {
            self.widen()?;
        }
        let start = self.held.len() * self.size;
        if start + self.size + SLACK > self.records.len() {
            self.reserve(2 * self.held.len() + 1, self.size)?;
        }
        encode(&self.books, &self.codes, &mut self.records[start..]);
        self.held.end += 1;
        Ok(())
    }

    /// Makes room for `count` records in memory.
    pub fn reserve_for(&mut self, count: usize) -> Result<(), Halt> {
        self.reserve(count, self.size + HEADROOM)
    }

    #[cold]
    fn reserve(&mut self, count: usize, size: usize) -> Result<(), Halt> {
        if count * size + SLACK > self.records.len() {
            let (mut larger, used) = (allocate(count * size + SLACK)?, self.held.len() * self.size);
            larger[..used].copy_from_slice(&self.records[..used]);
            self.records = larger;
        }
        Ok(())
    }

    fn slots(&self) -> Vec<Slot> {
        self.books.iter().map(|book| book.slot).collect()
    }

    fn set_slots(&mut self, slots: &[Slot]) {
        (self.books.iter_mut().zip(slots)).for_each(|(book, &slot)| book.slot = slot);
        self.size = slots.iter().map(|slot| slot.width).sum::<u32>().div_ceil(8) as usize;
    }

    /// Rewrites the records in place, with room for every code so far.
    #[cold]
    fn widen(&mut self) -> Result<(), Halt> {
        let needed = self.books.iter().map(|book| width_for(book.len()));
        let mut widths = needed.collect_vec();
        // While the log is small, a bit to spare for each code costs nothing and saves rewriting.
        let needed: u32 = widths.iter().sum();
        let spare = if self.held.len() < SMALL {
            widths.len() as u32
        } else {
            0
        };
        let size = self.size.max((needed + spare).div_ceil(8) as usize);
        // What is left over goes to the codes that are nearest to outgrowing theirs.
        for _ in needed..8 * size as u32 {
            let fullness = |(book, &width): (&Codebook, _)| (book.len() as u64) << 31 >> width;
            let fullest = self.books.iter().zip(&widths).map(fullness).position_max();
            widths[fullest.unwrap_or(0)] += 1;
        }
        let slot = |offset: &mut u32, width| {
            *offset += width;
            Some(Slot {
                offset: *offset - width,
                width,
            })
        };
        let (old, old_size) = (self.slots(), self.size);
        self.reserve(self.held.len(), size)?;
        self.set_slots(&widths.into_iter().scan(0, slot).collect_vec());
        let (mut codes, mut record) = (self.codes.clone(), vec![0; self.size + SLACK]);
        for index in (0..self.held.len()).rev() {
            for (code, slot) in codes.iter_mut().zip(&old) {
                *code = slot.get(&self.records[index * old_size..]) as u32;
            }
            encode(&self.books, &codes, &mut record);
            self.records[index * self.size..][..self.size].copy_from_slice(&record[..self.size]);
        }
        Ok(())
    }

    pub fn repack(&mut self, old: &Packing, new: &Packing) {
        (self.books.iter_mut()).for_each(|book| book.repack(old, new));
    }

    /// Moves the records before `end`, which are one level, to a temporary file.
    pub fn shelve(&mut self, end: usize) -> Result<(), Halt> {
        let (bytes, slots) = ((end - self.held.start) * self.size, self.slots());
        let mut write = || {
            let shelf = self.shelf.take().map_or_else(tempfile::tempfile, Ok)?;
            let shelf = self.shelf.insert(shelf);
            let start = shelf.stream_position()?;
            shelf.write_all(&self.records[..bytes]).map(|()| start)
        };
        let start = write().map_err(shelf_failure)?;
        self.shelved.push((start, slots));
        (self.records).copy_within(bytes..self.held.len() * self.size, 0);
        self.held.start = end;
        Ok(())
    }

    /// Replaces what is in memory by a level, if that is on the shelf.
    pub fn recall(&mut self, depth: usize, level: Range<usize>) -> Result<(), Halt> {
        let Some((start, slots)) = self.shelved.get(depth).cloned() else {
            return Ok(());
        };
        self.set_slots(&slots);
        self.held = level;
        let records = &mut self.records[..self.held.len() * self.size];
        let read = |mut shelf: &File| {
            shelf.seek(SeekFrom::Start(start))?;
            shelf.read_exact(records)
        };
        (self.shelf.as_ref().map_or(Ok(()), read)).map_err(shelf_failure)
    }
}

/// Writes codes end to end, and may clear the [`SLACK`] after them.
#[inline(always)]
fn encode(books: &[Codebook], codes: &[u32], record: &mut [u8]) {
    let (mut bits, mut written) = (0_u64, 0);
    for (Codebook { slot, .. }, &code) in books.iter().zip(codes) {
        let at = slot.offset as usize / 8;
        bits = bits >> (8 * (at - written)) | u64::from(code) << (slot.offset % 8);
        record[at..at + SLACK].copy_from_slice(&bits.to_le_bytes());
        written = at;
    }
}

fn shelf_failure(cause: io::Error) -> Halt {
    Halt::Failed(format!(
        "hash compaction cannot keep its trail in {}: {cause}",
        std::env::temp_dir().display()
    ))
}
