//! Address mapping: from a line to its module, its bank and its set.
//!
//! A [`Line`] is the number of a virtual line, with its owner in the top bits: the module, counted
//! over all GPUs, whose memory holds it.

use std::collections::BTreeMap;

use cohesim_protocols::Line;

use crate::config::arrays::{Banking, Index};
use crate::config::host::Residence;
use crate::config::spec::{Placement, Spec};
use crate::hash::rotate;

/// The line of an event that has none, such as a fence.
pub(crate) const NO_LINE: Line = Line::MAX;
const OWNER_SHIFT: u32 = 52;
pub(crate) const ADDRESS_BITS: u32 = 56;

/// Where data resides: in a module, counted over all GPUs, or at [`HOST`].
pub(crate) type Site = u32;
pub(crate) const HOST: Site = (1 << 12) - 2;

/// The number of the virtual line.
pub(crate) fn number(line: Line) -> u64 {
    line & ((1 << OWNER_SHIFT) - 1)
}

pub(crate) fn owner(line: Line) -> u32 {
    (line >> OWNER_SHIFT) as u32
}

/// The same virtual line, with another owner.
pub(crate) fn owned_by(line: Line, module: u32) -> Line {
    number(line) | u64::from(module) << OWNER_SHIFT
}

/// A divisor that divides by multiplying with its reciprocal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Divisor {
    value: u64,
    reciprocal: u64,
}

impl Divisor {
    pub fn new(value: u64) -> Self {
        let reciprocal = u64::MAX / value;
        Self { value, reciprocal }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    pub fn divide(self, number: u64) -> (u64, u64) {
        // The reciprocal is rounded down, so this is the quotient or one less.
        let estimate = ((u128::from(number) * u128::from(self.reciprocal)) >> 64) as u64;
        let rest = number - estimate * self.value;
        let is_short = u64::from(rest >= self.value);
        (estimate + is_short, rest - is_short * self.value)
    }

    /// Deals numbers out in rounds, and gives a number's round and its place in that. A `hashed`
    /// round begins at a place of its own, so that no stride keeps to a few places.
    #[inline(always)]
    pub fn deal(self, number: u64, hashed: bool) -> (u64, u64) {
        let (round, place) = self.divide(number);
        match hashed {
            true => (round, rotate(place, round, self.value)),
            false => (round, place),
        }
    }
}

/// Round-robin interleaving of runs of consecutive lines over some targets.
#[derive(Clone, Copy, Debug)]
struct Interleaving {
    run: Divisor,
    targets: Divisor,
}

impl Interleaving {
    fn new(run_lines: u64, targets: u32) -> Self {
        Self {
            run: Divisor::new(run_lines),
            targets: Divisor::new(targets.into()),
        }
    }

    /// A line's target, and its index among the lines of that target.
    #[inline(always)]
    fn split(&self, line: u64, hashed: bool) -> (u32, u64) {
        if self.targets.value == 1 {
            return (0, line);
        }
        let (run, offset) = self.run.divide(line);
        let (round, target) = self.targets.deal(run, hashed);
        (target as u32, round * self.run.value + offset)
    }

    fn is_binary(&self) -> bool {
        self.run.value.is_power_of_two() && self.targets.value.is_power_of_two()
    }
}

/// A number that is made of `N` bit fields of a line, each given as a shift and a mask.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BitFields<const N: usize>([(u32, u64); N]);

impl<const N: usize> BitFields<N> {
    /// The fields of a function that only selects bits of a line's number and moves them down,
    /// unless it has too many.
    fn of(function: impl Fn(Line) -> u64) -> Option<Self> {
        let mut fields = BTreeMap::<u32, u64>::new();
        for bit in 0..OWNER_SHIFT {
            let moved = function(1 << bit);
            if moved != 0 {
                *fields.entry(bit.checked_sub(moved.ilog2())?).or_default() |= moved;
            }
        }
        let mut fields = fields.into_iter();
        let first = std::array::from_fn(|_| fields.next().unwrap_or_default());
        fields.next().is_none().then_some(Self(first))
    }

    #[inline(always)]
    fn extract(&self, line: Line) -> u64 {
        let mut number = 0;
        for (shift, mask) in self.0 {
            number |= line >> shift & mask;
        }
        number
    }
}

/// A line's bank, as one bit field among the banks of its owner.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BankBits {
    bits: BitFields<1>,
    stride: u32,
}

impl BankBits {
    #[inline(always)]
    pub fn of(self, line: Line) -> u32 {
        owner(line) * self.stride + self.bits.extract(line) as u32
    }
}

/// The mapping of lines to the banks of one unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BankMap {
    pages: Interleaving,
    clusters: Interleaving,
    /// The interleaving within a cluster, which is all the banks unless the system divides them.
    banks: Interleaving,
    hashed: bool,
    /// The banks in each module if a line goes to its owner's banks, and otherwise 0.
    pub stride: u32,
    /// Whether set indices are skewed, because a bank's lines could otherwise leave sets unused.
    skewed: bool,
    /// The logarithm of the neighbouring lines that share one entry.
    pub entry_shift: u32,
    /// A shortcut to the bank, if no division or hash is needed to find it.
    bank_bits: Option<BankBits>,
    /// The same for the number of an entry within its bank.
    index_bits: Option<BitFields<3>>,
}

impl BankMap {
    pub fn one_bank() -> Self {
        let whole = Interleaving::new(1, 1);
        Self {
            pages: whole,
            clusters: whole,
            banks: whole,
            hashed: false,
            stride: 0,
            skewed: false,
            entry_shift: 0,
            bank_bits: None,
            index_bits: None,
        }
        .with_shortcuts()
    }

    /// Interleaves lines over the banks of a cache that may hold any line.
    pub fn interleaved(spec: &Spec, banks: u32, banking: Banking) -> Self {
        let cluster = (banking.cluster).filter(|it| banks.is_multiple_of(it.banks));
        let (run, size) = cluster.map_or((0, banks), |it| (it.interleave, it.banks));
        let run = run.max(banking.interleave);
        Self {
            clusters: Interleaving::new(run / spec.line, banks / size),
            banks: Interleaving::new(banking.interleave / spec.line, size),
            hashed: banking.hashed,
            ..Self::one_bank()
        }
        .with_shortcuts()
    }

    /// Maps each line to its owner's share of the `banks` in a GPU. With `copies`, the banks also
    /// hold lines of the GPU's other modules.
    pub fn by_owner(spec: &Spec, banks: u32, banking: Banking, copies: bool) -> Self {
        // A module may hold one `run` of pages in every `holders` runs. Numbering only those pages
        // makes them use all of its banks and sets.
        let (run, holders) = match (spec.placement, spec.residence, copies) {
            (Placement::Interleave, Residence::Copied, false) => (1, spec.modules),
            (Placement::Interleave, _, false) => (1, spec.all_modules()),
            (Placement::Interleave, Residence::Copied, true) => (1, 1),
            // A hash gives the module one page of each round, which shares its number with the copies.
            (Placement::Interleave, _, true) if spec.hashes_pages => (1, spec.all_modules()),
            (Placement::Interleave, _, true) => (spec.modules, spec.gpus),
            _ => (1, 1),
        };
        let banks = banks / spec.modules;
        Self {
            pages: Interleaving::new(u64::from(run) * spec.page / spec.line, holders),
            stride: banks,
            skewed: copies,
            ..Self::interleaved(spec, banks, banking)
        }
        .with_shortcuts()
    }

    /// The same map for an array in which so many neighbouring lines, a power of two, share one entry.
    pub fn with_entries_of(self, lines: u64) -> Self {
        Self {
            entry_shift: lines.ilog2(),
            ..self
        }
        .with_shortcuts()
    }

    fn is_binary(&self) -> bool {
        [self.pages, self.clusters, self.banks]
            .iter()
            .all(Interleaving::is_binary)
    }

    /// Finds the bit fields that give the same results as the divisions.
    fn with_shortcuts(self) -> Self {
        let bits = BitFields::of(|line| self.divide(line).0.into());
        let bank_bits = bits.map(|bits| BankBits {
            bits,
            stride: self.stride,
        });
        Self {
            bank_bits: bank_bits.filter(|_| self.is_binary() && !self.hashed),
            index_bits: BitFields::of(|line| self.divide(line).1).filter(|_| self.is_binary()),
            ..self
        }
    }

    pub fn bank_bits(&self) -> Option<BankBits> {
        self.bank_bits
    }

    #[inline(always)]
    pub fn bank(&self, line: Line) -> u32 {
        match self.bank_bits {
            Some(bits) => bits.of(line),
            None => self.divide(line).0,
        }
    }

    /// The number of a line's entry among those of its bank.
    #[inline(always)]
    pub fn index(&self, line: Line) -> u64 {
        match &self.index_bits {
            Some(bits) => bits.extract(line),
            None => self.divide(line).1,
        }
    }

    /// A line's bank and its index, for any interleaving.
    #[inline(never)]
    fn divide(&self, line: Line) -> (u32, u64) {
        let (_, index) = self.pages.split(number(line), false);
        let (cluster, index) = self.clusters.split(index, self.hashed);
        let (bank, index) = self.banks.split(index, self.hashed);
        let first = owner(line) * self.stride + cluster * self.banks.targets.value as u32;
        (first + bank, index >> self.entry_shift)
    }
}

/// The shape of a cache array. With no ways it is unbounded, and holds any number of lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub bank_map: BankMap,
    pub sets: u64,
    pub ways: u32,
    pub index: Index,
}

/// Finds a line's set within its bank.
#[derive(Clone, Debug)]
pub(crate) enum SetIndex {
    /// Every divisor is a power of two. Each interleaving removes one bit field of the line, and
    /// seldom do more than two remain within the number of a set.
    Bits {
        shifts: [u8; 2],
        masks: [u32; 2],
    },
    Divided(Box<(Geometry, Divisor)>),
}

impl SetIndex {
    pub fn new(geometry: Geometry) -> Self {
        let (map, sets) = (geometry.bank_map, Divisor::new(geometry.sets));
        let is_binary = map.is_binary() && geometry.sets.is_power_of_two();
        let bits = BitFields::of(|line| divided_set(&geometry, sets, line).into());
        match bits.filter(|_| {
            is_binary && !map.skewed && geometry.index == Index::Linear || geometry.sets == 1
        }) {
            Some(BitFields(fields)) => Self::Bits {
                shifts: fields.map(|it| it.0 as u8),
                masks: fields.map(|it| it.1 as u32),
            },
            None => Self::Divided(Box::new((geometry, sets))),
        }
    }

    #[inline(always)]
    pub fn of(&self, line: Line) -> u32 {
        match self {
            Self::Bits { shifts, masks } => {
                (line >> shifts[0]) as u32 & masks[0] | (line >> shifts[1]) as u32 & masks[1]
            }
            Self::Divided(divided) => divided_set(&divided.0, divided.1, line),
        }
    }
}

#[inline(never)]
fn divided_set(geometry: &Geometry, sets: Divisor, line: Line) -> u32 {
    let index = geometry.bank_map.index(line);
    let (round, set) = sets.deal(index, geometry.index == Index::Hashed);
    (match (geometry.index, geometry.bank_map.skewed) {
        (Index::Skewed, _) | (Index::Linear, true) => sets.divide(set + round).1,
        (Index::Hashed, _) | (Index::Linear, false) => set,
    }) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_divides_exactly() {
        for value in [1, 2, 3, 40, 320, 1 << 26, (1 << 26) - 1] {
            for number in [0, 1, value - 1, value, 7 * value, (1 << 56) - 1, u64::MAX] {
                let expected = (number / value, number % value);
                assert_eq!(Divisor::new(value).divide(number), expected);
            }
        }
    }

    #[test]
    fn bit_fields_give_what_the_divisions_do() {
        let map = BankMap {
            pages: Interleaving::new(64, 4),
            banks: Interleaving::new(2, 16),
            stride: 16,
            ..BankMap::one_bank()
        };
        let map = map.with_entries_of(2);
        assert!(map.bank_bits.is_some() && map.index_bits.is_some());
        for number in (0..1000u64).map(|it| it.wrapping_mul(crate::hash::GOLDEN_RATIO)) {
            let line = owned_by(number, number as u32 % 4);
            assert_eq!((map.bank(line), map.index(line)), map.divide(line));
        }
    }

    #[test]
    fn a_hashed_round_has_every_place_once() {
        for round in 0..20u64 {
            let place = |number: u64| Divisor::new(40).deal(40 * round + number, true).1;
            let mut places = Vec::from_iter((0..40).map(place));
            places.sort_unstable();
            assert!(places.into_iter().eq(0..40));
        }
    }
}
