//! Where a line lives: its module, its bank and its set.
//!
//! A [`Line`] is the number of a virtual line, with its owner in the top bits: the module, counted
//! over all GPUs, whose memory holds it.

use std::collections::BTreeMap;

use cohesim_protocols::Line;

use crate::system::{Placement, Residence, Spec};

/// What stands in for the line of an event that has none.
pub(crate) const NO_LINE: Line = Line::MAX;
const OWNER_SHIFT: u32 = 52;
pub(crate) const ADDRESS_BITS: u32 = 56;

/// The number of the virtual line.
#[inline]
pub(crate) fn number(line: Line) -> u64 {
    line & ((1 << OWNER_SHIFT) - 1)
}

#[inline]
pub(crate) fn owner(line: Line) -> u32 {
    (line >> OWNER_SHIFT) as u32
}

/// The same virtual line, with another owner.
#[inline]
pub(crate) fn owned_by(line: Line, module: u32) -> Line {
    number(line) | u64::from(module) << OWNER_SHIFT
}

/// A divisor that is usually a power of two.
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
    #[inline]
    pub fn divide(self, number: u64) -> (u64, u64) {
        match self.shift {
            Some(shift) => (number >> shift, number & (self.value - 1)),
            None => (number / self.value, number % self.value),
        }
    }
}

/// Runs of lines, dealt round-robin.
#[derive(Clone, Copy, Debug)]
struct Deal {
    run: Divisor,
    hands: Divisor,
}

impl Deal {
    fn new(run_lines: u64, hands: u32) -> Self {
        Self {
            run: Divisor::new(run_lines),
            hands: Divisor::new(hands.into()),
        }
    }

    /// Who gets a line, and its number among those that they get.
    #[inline]
    fn deal(self, line: u64) -> (u32, u64) {
        let (run, offset) = self.run.divide(line);
        let (round, hand) = self.hands.divide(run);
        (hand as u32, round * self.run.value + offset)
    }
}

/// How lines are spread over the banks of one unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pages: Deal,
    banks: Deal,
    /// The banks of each module, if a line goes to those of its owner, and otherwise 0.
    pub stride: u32,
    /// Whether a bank's lines may have a pattern that would leave some of its sets unused.
    uneven: bool,
}

impl Spread {
    pub fn one_bank() -> Self {
        Self {
            pages: Deal::new(1, 1),
            banks: Deal::new(1, 1),
            stride: 0,
            uneven: false,
        }
    }

    /// Over the banks of a cache that may hold any line.
    pub fn over(spec: &Spec, banks: u32, interleave: u64) -> Self {
        Self {
            banks: Deal::new(interleave / spec.line, banks),
            ..Self::one_bank()
        }
    }

    /// Over `banks` banks in each GPU, of which a line goes to its owner's. With `copies` they hold
    /// other modules' lines too.
    pub fn by_owner(spec: &Spec, banks: u32, interleave: u64, copies: bool) -> Self {
        // Only the pages that a module may hold are numbered, so that they use all its banks and
        // sets: one run of them in every so many.
        let (run, holders) = match (spec.placement, spec.residence, copies) {
            (Placement::Interleave, Residence::Copied, false) => (1, spec.modules),
            (Placement::Interleave, _, false) => (1, spec.all_modules()),
            (Placement::Interleave, Residence::Copied, true) => (1, 1),
            (Placement::Interleave, _, true) => (spec.modules, spec.gpus),
            _ => (1, 1),
        };
        let banks = banks / spec.modules;
        Self {
            pages: Deal::new(u64::from(run) * spec.page / spec.line, holders),
            stride: banks,
            uneven: copies,
            ..Self::over(spec, banks, interleave)
        }
    }

    /// A line's bank, and its number among the lines of that bank.
    #[inline]
    pub fn locate(&self, line: Line) -> (u32, u64) {
        let (bank, index) = self.banks.deal(self.pages.deal(number(line)).1);
        (owner(line) * self.stride + bank, index)
    }
}

/// Finds a line's set within its bank.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SetIndex {
    /// Every divisor is a power of two, so the set is three runs of the line's bits, each with its
    /// shift and its mask.
    Bits([(u32, u32); 3]),
    Divided(Spread, Divisor),
}

impl SetIndex {
    pub fn new(spread: Spread, sets: u64) -> Self {
        let sets = Divisor::new(sets);
        let divided = Self::Divided(spread, sets);
        let shifts = (
            spread.pages.hands.shift,
            spread.banks.hands.shift,
            sets.shift,
        );
        let ((Some(_), Some(_), Some(_)), false) = (shifts, spread.uneven) else {
            return divided;
        };
        // Each of the two deals takes one run of bits out, which leaves three.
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
            Self::Divided(spread, sets) => divided_set(spread, *sets, line),
        }
    }
}

#[inline(never)]
fn divided_set(spread: &Spread, sets: Divisor, line: Line) -> u32 {
    let (round, set) = sets.divide(spread.locate(line).1);
    // Each round of the sets then begins one further on.
    (if spread.uneven {
        sets.divide(set + round).1
    } else {
        set
    }) as u32
}
