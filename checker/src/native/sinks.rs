//! The ways to turn a move's updates into a successor.

use super::canonical::{Orbits, Scratch, Signature};
use super::expand::Sink;
use super::key::Field;
use super::tables::{Edge, Id, Miss, Tables, Update};
use super::worker::Shared;

/// Makes each successor's key, of at most `WORDS` words, by patching its parent's.
pub struct Patched<'a, const WORDS: usize> {
    tables: &'a Tables<'a>,
    fields: &'a [Field],
    stride: usize,
    key: [u64; WORDS],
    sum: u64,
    candidates: &'a mut Vec<u64>,
}

impl<'a, const WORDS: usize> Patched<'a, WORDS> {
    #[inline(always)]
    pub fn new(shared: &'a Shared<'a>, parent: &[u64], candidates: &'a mut Vec<u64>) -> Self {
        Self {
            tables: &shared.tables,
            fields: &shared.packing.fields,
            stride: parent.len(),
            key: std::array::from_fn(|word| parent.get(1 + word).copied().unwrap_or(0)),
            sum: parent[0],
            candidates,
        }
    }

    #[inline(always)]
    fn patch(&self, key: &mut [u64; WORDS], update: Update) {
        let field = &self.fields[update.part as usize];
        key[field.word as usize % WORDS] ^= u64::from(update.old ^ update.new) << field.shift;
    }
}

impl<const WORDS: usize> Sink for Patched<'_, WORDS> {
    type Draft = ([u64; WORDS], u64);

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) -> Self::Draft {
        let mut key = self.key;
        self.patch(&mut key, edge.own[0]);
        self.patch(&mut key, edge.own[1]);
        (key, self.sum.wrapping_add(edge.gain))
    }

    #[inline(always)]
    fn update(&mut self, (key, sum): &mut Self::Draft, update: Update) {
        self.patch(key, update);
        *sum = sum.wrapping_add(self.tables.gain(update));
    }

    #[inline(always)]
    fn end(&mut self, (key, sum): Self::Draft, is_real: bool) -> Result<(), Miss> {
        let difference = key
            .iter()
            .zip(&self.key)
            .fold(0, |difference, (new, old)| difference | new ^ old);
        let end = self.candidates.len() + usize::from(is_real & (difference != 0)) * self.stride;
        self.candidates.push(sum);
        key.iter().for_each(|&word| self.candidates.push(word));
        self.candidates.truncate(end);
        Ok(())
    }
}

/// Packs the representative that sorting finds for each successor.
pub struct Sorted<'a> {
    pub shared: &'a Shared<'a>,
    pub orbits: &'a Orbits,
    pub signature: Signature,
    pub updates: &'a mut Vec<Update>,
    pub successor: &'a mut [Id],
    pub scratch: &'a mut Scratch,
    pub candidates: &'a mut Vec<u64>,
}

impl Sink for Sorted<'_> {
    type Draft = ();

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) {
        self.updates.clear();
        edge.own
            .iter()
            .for_each(|&update| self.update(&mut (), update));
    }

    #[inline(always)]
    fn update(&mut self, (): &mut (), update: Update) {
        if update.old != update.new {
            self.updates.push(update);
        }
    }

    #[inline(always)]
    fn end(&mut self, (): (), is_real: bool) -> Result<(), Miss> {
        if !is_real || self.updates.is_empty() {
            return Ok(());
        }
        let mut signature = self.signature;
        for &Update { part, old, new } in self.updates.iter() {
            signature = self.orbits.updated(signature, part as usize, old, new)?;
            self.successor[part as usize] = new;
        }
        let tables = &self.shared.tables;
        let least = self
            .orbits
            .canonical(tables, self.successor, &signature, self.scratch)?;
        self.updates
            .iter()
            .for_each(|update| self.successor[update.part as usize] = update.old);
        self.shared.post(least, self.candidates);
        Ok(())
    }
}

pub struct Listed<'a> {
    pub parent: &'a [Id],
    pub successors: Vec<Id>,
}

impl Sink for Listed<'_> {
    /// Where the successor starts.
    type Draft = usize;

    fn begin(&mut self, edge: &Edge) -> usize {
        let mut start = self.successors.len();
        self.successors.extend_from_slice(self.parent);
        edge.own
            .iter()
            .for_each(|&update| self.update(&mut start, update));
        start
    }

    fn update(&mut self, start: &mut usize, update: Update) {
        self.successors[*start + update.part as usize] ^= update.old ^ update.new;
    }

    fn end(&mut self, start: usize, is_real: bool) -> Result<(), Miss> {
        if !is_real {
            self.successors.truncate(start);
        }
        Ok(())
    }
}
