//! Address mapping: from a line to its module, its bank and its set.
//!
//! A [`Line`] is the number of a virtual line, with its owner in the top bits: the module, counted
//! over all GPUs, whose memory holds it.

use std::collections::BTreeMap;

use cohesim_protocols::Line;

use crate::config::host::Residence;
use crate::config::spec::{Placement, Spec};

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

/// A divisor that divides by shifting when it is a power of two, as it usually is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Divisor {
    value: u64,
    shift: Option<u32>,
}

impl Divisor {
    pub fn new(value: u64) -> Self {
        let shift = value.is_power_of_two().then(|| value.ilog2());
        Self { value, shift }
    }

    /// The quotient and the remainder.
    pub fn divide(self, number: u64) -> (u64, u64) {
        match self.shift {
            Some(shift) => (number >> shift, number & (self.value - 1)),
            None => (number / self.value, number % self.value),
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
    fn split(self, line: u64) -> (u32, u64) {
        let (run, offset) = self.run.divide(line);
        let (round, target) = self.targets.divide(run);
        (target as u32, round * self.run.value + offset)
    }
}

/// The mapping of lines to the banks of one unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BankMap {
    pages: Interleaving,
    banks: Interleaving,
    /// The banks in each module if a line goes to its owner's banks, and otherwise 0.
    pub stride: u32,
    /// Whether set indices are skewed, because a bank's lines could otherwise leave sets unused.
    skewed: bool,
    /// The logarithm of the neighbouring lines that share one entry.
    pub entry_shift: u32,
}

impl BankMap {
    pub fn one_bank() -> Self {
        Self {
            pages: Interleaving::new(1, 1),
            banks: Interleaving::new(1, 1),
            stride: 0,
            skewed: false,
            entry_shift: 0,
        }
    }

    /// Interleaves lines over the banks of a cache that may hold any line.
    pub fn interleaved(spec: &Spec, banks: u32, interleave: u64) -> Self {
        Self {
            banks: Interleaving::new(interleave / spec.line, banks),
            ..Self::one_bank()
        }
    }

    /// Maps each line to its owner's share of the `banks` in a GPU. With `copies`, the banks also
    /// hold lines of the GPU's other modules.
    pub fn by_owner(spec: &Spec, banks: u32, interleave: u64, copies: bool) -> Self {
        // A module may hold one `run` of pages in every `holders` runs. Numbering only those pages
        // makes them use all of its banks and sets.
        let (run, holders) = match (spec.placement, spec.residence, copies) {
            (Placement::Interleave, Residence::Copied, false) => (1, spec.modules),
            (Placement::Interleave, _, false) => (1, spec.all_modules()),
            (Placement::Interleave, Residence::Copied, true) => (1, 1),
            (Placement::Interleave, _, true) => (spec.modules, spec.gpus),
            _ => (1, 1),
        };
        let banks = banks / spec.modules;
        Self {
            pages: Interleaving::new(u64::from(run) * spec.page / spec.line, holders),
            stride: banks,
            skewed: copies,
            ..Self::interleaved(spec, banks, interleave)
        }
    }

    /// The same map for an array in which so many neighbouring lines, a power of two, share one entry.
    pub fn with_entries_of(self, lines: u64) -> Self {
        Self {
            entry_shift: lines.ilog2(),
            ..self
        }
    }

    /// A line's bank, and the number of its entry among those of that bank.
    pub fn locate(&self, line: Line) -> (u32, u64) {
        let (bank, index) = self.banks.split(self.pages.split(number(line)).1);
        (owner(line) * self.stride + bank, index >> self.entry_shift)
    }
}

/// The shape of a cache array. With no ways it is unbounded, and holds any number of lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub bank_map: BankMap,
    pub sets: u64,
    pub ways: u32,
}

/// Finds a line's set within its bank.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SetIndex {
    /// Every divisor is a power of two, so the set is three bit fields of the line, each given as a
    /// shift and a mask.
    Bits([(u32, u32); 3]),
    Divided(BankMap, Divisor),
}

impl SetIndex {
    pub fn new(bank_map: BankMap, sets: u64) -> Self {
        let sets = Divisor::new(sets);
        let divided = Self::Divided(bank_map, sets);
        let shifts = (
            bank_map.pages.targets.shift,
            bank_map.banks.targets.shift,
            sets.shift,
        );
        let ((Some(_), Some(_), Some(_)), false) = (shifts, bank_map.skewed) else {
            return divided;
        };
        // Each of the two interleavings removes one bit field, which leaves at most three.
        let mut runs = BTreeMap::<u32, u32>::new();
        for bit in 0..u64::BITS {
            let set = divided.of(1 << bit);
            if set != 0 {
                *runs.entry(bit - set.ilog2()).or_default() |= set;
            }
        }
        let mut runs = runs.into_iter();
        let first = std::array::from_fn(|_| runs.next().unwrap_or_default());
        runs.next().map_or(Self::Bits(first), |_| divided)
    }

    #[inline(always)]
    pub fn of(&self, line: Line) -> u32 {
        match self {
            Self::Bits(runs) => {
                let run = |index: usize| (line >> runs[index].0) as u32 & runs[index].1;
                run(0) | run(1) | run(2)
            }
            Self::Divided(bank_map, sets) => divided_set(bank_map, *sets, line),
        }
    }
}

#[inline(never)]
fn divided_set(bank_map: &BankMap, sets: Divisor, line: Line) -> u32 {
    let (round, set) = sets.divide(bank_map.locate(line).1);
    // Skewing starts each round of the sets one set further on.
    (if bank_map.skewed {
        sets.divide(set + round).1
    } else {
        set
    }) as u32
}
