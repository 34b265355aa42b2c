//! The ways to turn a move's changes into a successor.

use super::bundles::{Bundles, Code, Recode, Tuple};
use super::canonical::{Orbits, Scratch, Signature};
use super::expand::Sink;
use super::key::Field;
use super::menus::Edge;
use super::shared::Shared;
use super::tables::Id;

/// Makes each successor by patching its parent, as a candidate of at most `WORDS` words.
pub struct Patched<'a, const WORDS: usize> {
    bundles: &'a Bundles,
    fields: &'a [Field],
    stride: usize,
    parent: [u64; WORDS],
    candidates: &'a mut Vec<u64>,
}

impl<'a, const WORDS: usize> Patched<'a, WORDS> {
    #[inline(always)]
    pub fn new(shared: &'a Shared<'a>, parent: &[u64], candidates: &'a mut Vec<u64>) -> Self {
        Self {
            bundles: &shared.bundles,
            fields: &shared.packing.fields,
            stride: parent.len(),
            parent: std::array::from_fn(|word| parent.get(word).copied().unwrap_or(0)),
            candidates,
        }
    }

    #[inline(always)]
    fn patch(&self, candidate: &mut [u64; WORDS], change: Recode, gain: u64) {
        candidate[0] = candidate[0].wrapping_add(gain);
        self.fields[change.bundle as usize].flip(candidate, change.old ^ change.new);
    }
}

impl<const WORDS: usize> Sink for Patched<'_, WORDS> {
    type Draft = [u64; WORDS];

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) -> Self::Draft {
        let mut candidate = self.parent;
        self.patch(&mut candidate, edge.own, edge.gain);
        candidate
    }

    #[inline(always)]
    fn update(&mut self, candidate: &mut Self::Draft, change: Recode) {
        self.patch(candidate, change, self.bundles.gain(change));
    }

    #[inline(always)]
    fn end(&mut self, candidate: Self::Draft) -> Option<()> {
        append(self.candidates, &candidate, self.stride);
        Some(())
    }
}

/// Adds a candidate of `stride` words. Short ones have exactly `WORDS`, and are copied at once.
#[inline(always)]
pub fn append<const WORDS: usize>(candidates: &mut Vec<u64>, words: &[u64; WORDS], stride: usize) {
    candidates.extend_from_slice(if WORDS <= 3 { words } else { &words[..stride] });
}

/// Room for [`Sorted`], kept from one state to the next.
#[derive(Default)]
pub struct Sorting {
    changes: Vec<Recode>,
    parent: Vec<Id>,
    successor: Vec<Id>,
    codes: Vec<Code>,
    scratch: Scratch,
}

/// Packs the representative that sorting finds for each successor.
pub struct Sorted<'a> {
    shared: &'a Shared<'a>,
    orbits: &'a Orbits,
    signature: Signature,
    room: &'a mut Sorting,
    candidates: &'a mut Vec<u64>,
}

impl<'a> Sorted<'a> {
    /// `None` if it needs a missing table entry.
    #[inline(always)]
    pub fn new(
        (shared, orbits): (&'a Shared<'a>, &'a Orbits),
        codes: &[Code],
        room: &'a mut Sorting,
        candidates: &'a mut Vec<u64>,
    ) -> Option<Self> {
        orbits.split(&shared.bundles, codes, &mut room.parent);
        room.codes.resize(codes.len(), 0);
        Some(Self {
            shared,
            orbits,
            signature: orbits.signature(codes).ok()?,
            room,
            candidates,
        })
    }
}

impl Sink for Sorted<'_> {
    type Draft = ();

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) {
        self.room.changes.clear();
        self.update(&mut (), edge.own);
    }

    #[inline(always)]
    fn update(&mut self, (): &mut (), change: Recode) {
        if change.old != change.new {
            self.room.changes.push(change);
        }
    }

    #[inline(always)]
    fn end(&mut self, (): ()) -> Option<()> {
        let (
            Shared {
                tables, bundles, ..
            },
            room,
        ) = (self.shared, &mut *self.room);
        if room.changes.is_empty() {
            return Some(());
        }
        room.successor.clone_from(&room.parent);
        let mut signature = self.signature;
        for &change in &room.changes {
            (self.orbits)
                .update(bundles, change, &mut room.successor, &mut signature)
                .ok()?;
        }
        let least = (self.orbits).canonical(
            (tables, bundles),
            &room.successor,
            &signature,
            &mut room.scratch,
        );
        let codes = self.orbits.join(bundles, least.ok()?, &mut room.codes)?;
        self.shared.post(codes, self.candidates);
        Some(())
    }
}

/// Adds each successor's codes to a list, neither renamed nor packed.
pub struct Listed<'a> {
    pub parent: &'a [Code],
    pub states: Vec<Code>,
}

impl Sink for Listed<'_> {
    type Draft = Tuple;

    fn begin(&mut self, edge: &Edge) -> Tuple {
        let mut codes = Tuple::from_slice(self.parent);
        self.update(&mut codes, edge.own);
        codes
    }

    fn update(&mut self, codes: &mut Tuple, change: Recode) {
        codes[change.bundle as usize] = change.new;
    }

    fn end(&mut self, codes: Tuple) -> Option<()> {
        self.states.extend_from_slice(&codes);
        Some(())
    }
}
