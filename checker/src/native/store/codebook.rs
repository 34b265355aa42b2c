//! A short code for each value that a group of parts has been seen to have together.
//!
//! A cache, its channels and its warps change in step, so they take few of the values that their
//! fields have room for. A state is stored as one code for each such group.

use itertools::Itertools;

use crate::native::key::{Packing, Slot};
use crate::native::worker::Shared;
use crate::system::{PartId, Role, System};

const FREE: u32 = u32::MAX;

pub struct Codebook {
    /// Where the code is in a record of the log.
    pub slot: Slot,
    parts: Vec<PartId>,
    /// The bits of a key that belong to the parts.
    mask: Vec<u64>,
    /// By code, what the parts add to a candidate.
    entries: Vec<u64>,
    /// A hash table of codes, at most a third full, in which a value starts at its hash's high bits.
    table: Vec<u32>,
    len: usize,
}

impl Codebook {
    /// One for each controller, with the parts that hang on it.
    pub fn all(system: &System, packing: &Packing) -> Vec<Self> {
        let fabric = &system.fabric;
        let keeper = |&part: &PartId| match system.roles[part] {
            Role::Controller(id) | Role::Inbox(id) => id,
            Role::Uplink(child, _) => fabric.topology.units()[child].controllers.start,
            Role::Warp(warp) => fabric.l1_of(warp),
            Role::Witness | Role::Boundary => fabric.controllers().end - 1,
        };
        let book = |id| {
            let parts = (0..system.roles.len()).filter(|part| keeper(part) == id);
            let mut book = Self {
                slot: Slot::default(),
                parts: parts.collect_vec(),
                mask: Vec::new(),
                entries: Vec::new(),
                table: Vec::new(),
                len: 0,
            };
            book.repack(packing, packing);
            book
        };
        fabric.controllers().map(book).collect()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.table[..])
    }

    /// What the code in a record adds to a candidate of `stride` words.
    #[inline(always)]
    pub fn entry(&self, record: &[u8], stride: usize) -> &[u64] {
        &self.entries[self.slot.get(record) * stride..][..stride]
    }

    /// Zero if `key` has the values of `entry`.
    #[inline(always)]
    pub fn difference(&self, entry: &[u64], key: &[u64]) -> u64 {
        let (mask, own) = (&self.mask[..key.len()], &entry[1..=key.len()]);
        (0..key.len()).fold(0, |all, at| all | key[at] & mask[at] ^ own[at])
    }

    /// The code of the values in `key`, or else where in the table it belongs.
    #[inline(always)]
    pub fn code(&self, key: &[u64]) -> Result<u32, usize> {
        let (mask, stride) = (&self.mask[..key.len()], 1 + key.len());
        let mut hash = 0_u64;
        for at in 0..key.len() {
            let word = hash ^ key[at] & mask[at];
            hash = (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        }
        let mut place = ((u128::from(hash) * self.table.len() as u128) >> 64) as usize;
        loop {
            let code = self.table[place];
            if code == FREE {
                return Err(place);
            } else if self.difference(&self.entries[code as usize * stride..][..stride], key) == 0 {
                return Ok(code);
            }
            place = (place + 1) & (self.table.len() - 1);
        }
    }

    /// Gives the values in `key` the next code.
    #[cold]
    pub fn add(&mut self, key: &[u64], place: usize, shared: &Shared<'_>) -> u32 {
        let id = |part: PartId| shared.packing.fields[part].get(key);
        let marks = (self.parts.iter()).map(|&part| shared.tables.mark(part, id(part)));
        self.entries.push(marks.fold(0, u64::wrapping_add));
        (self.entries).extend(key.iter().zip(&self.mask).map(|(word, mask)| word & mask));
        self.table[place] = self.len as u32;
        self.len += 1;
        if 3 * self.len > self.table.len() {
            self.index();
        }
        self.len as u32 - 1
    }

    fn index(&mut self) {
        self.table = vec![FREE; (3 * self.len + 64).next_power_of_two()];
        for (code, entry) in (0..).zip(self.entries.chunks_exact(1 + self.mask.len())) {
            if let Err(place) = self.code(&entry[1..]) {
                self.table[place] = code;
            }
        }
    }

    pub fn repack(&mut self, old: &Packing, new: &Packing) {
        self.mask = vec![0; new.words];
        for field in self.parts.iter().map(|&part| new.fields[part]) {
            self.mask[field.word as usize] |= field.mask << field.shift;
        }
        old.convert(new, &mut self.entries);
        self.index();
    }
}
