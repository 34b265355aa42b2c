//! Where a line lives: its module, its bank and its set.
//!
//! A [`Line`] is the number of a virtual line, with its owner in the top bits: the module, counted
//! over all GPUs, whose memory holds it.

use std::collections::BTreeMap;

use cohesim_protocols::Line;
use cohesim_workloads::{Buffer, Target};
use foldhash::HashMap;

use crate::Error;
use crate::system::{Placement, Spec};

/// What stands in for the line of an event that has none.
pub(crate) const NO_LINE: Line = Line::MAX;
const OWNER_SHIFT: u32 = 52;
const ADDRESS_BITS: u32 = 56;

/// The number of the virtual line.
#[inline]
pub(crate) fn number(line: Line) -> u64 {
    line & ((1 << OWNER_SHIFT) - 1)
}

#[inline]
pub(crate) fn owner(line: Line) -> u32 {
    (line >> OWNER_SHIFT) as u32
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
    run_shift: u32,
    hands: Divisor,
}

impl Deal {
    fn new(run_lines: u64, hands: u32) -> Self {
        Self {
            run_shift: run_lines.ilog2(),
            hands: Divisor::new(hands.into()),
        }
    }

    /// Who gets a line, and its number among those that they get.
    #[inline]
    fn deal(self, line: u64) -> (u32, u64) {
        let (round, hand) = self.hands.divide(line >> self.run_shift);
        let offset = line & ((1 << self.run_shift) - 1);
        (hand as u32, round << self.run_shift | offset)
    }
}

/// How lines are spread over the banks of one unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pages: Deal,
    banks: Deal,
    /// The banks of each module, if a line goes to those of its owner, and otherwise 0.
    stride: u32,
}

impl Spread {
    /// Over the banks of a cache that may hold any line.
    pub fn over(spec: &Spec, banks: u32, interleave: u64) -> Self {
        Self {
            pages: Deal::new(1, 1),
            banks: Deal::new(interleave / spec.line, banks),
            stride: 0,
        }
    }

    /// Over `banks` banks in each GPU, which hold only what is in their own module's memory.
    pub fn by_owner(spec: &Spec, banks: u32, interleave: u64) -> Self {
        let interleaved = spec.placement == Placement::Interleave;
        let banks = banks / spec.modules;
        Self {
            pages: Deal::new(
                spec.page / spec.line,
                if interleaved { spec.all_modules() } else { 1 },
            ),
            stride: banks,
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

/// Which module's memory holds each page.
pub(crate) struct Pages {
    placement: Placement,
    target: Target,
    all_modules: Divisor,
    /// In each GPU.
    modules: u32,
    /// In each module.
    cus: u32,
    buffers: BTreeMap<u64, Buffer>,
    owners: HashMap<u64, u32>,
    allocated: u64,
    capacity: u64,
}

impl Pages {
    pub fn new(spec: &Spec, target: Target) -> Self {
        Self {
            placement: spec.placement,
            target,
            all_modules: Divisor::new(spec.all_modules().into()),
            modules: spec.modules,
            cus: spec.cus / spec.modules,
            buffers: BTreeMap::new(),
            owners: HashMap::default(),
            allocated: 0,
            capacity: u64::from(spec.gpus * spec.dram.banks) * spec.dram.size,
        }
    }

    pub fn allocate(&mut self, buffer: Buffer) -> Result<(), Error> {
        self.allocated = self.allocated.saturating_add(buffer.bytes);
        if self.allocated > self.capacity {
            return Err(Error::Unfit(format!(
                "with buffer `{}` the workload needs {} bytes, but the system's DRAM has {}; \
                 lower `size` or raise `dram.size`",
                buffer.name, self.allocated, self.capacity
            )));
        }
        self.buffers.insert(buffer.address, buffer);
        Ok(())
    }

    /// The line at `address`, which `cu` is touching.
    #[inline]
    pub fn translate(&mut self, address: u64, cu: u32) -> Result<Line, Box<Error>> {
        if address >> ADDRESS_BITS != 0 {
            return Err(too_wide(address));
        }
        let page = address >> self.target.page_bytes.trailing_zeros();
        let interleaved = self.all_modules.divide(page).1 as u32;
        let owner = match self.placement {
            Placement::Interleave => interleaved,
            Placement::FirstTouch => *self.owners.entry(page).or_insert_with(|| cu / self.cus),
            Placement::Split => *self.owners.entry(page).or_insert_with(|| {
                let buffer = buffer_at(&self.buffers, address);
                let gpu = buffer.and_then(|buffer| buffer.gpu_of(address, &self.target));
                // The low bits of a page pick its bank, so they must not pick its module too.
                let hash = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
                gpu.map_or(interleaved, |gpu| gpu * self.modules + hash % self.modules)
            }),
        };
        Ok(address >> self.target.line_bytes.trailing_zeros() | u64::from(owner) << OWNER_SHIFT)
    }

    /// A line as a user knows it, such as `0x1040 (input + 64)`.
    pub fn describe(&self, line: Line) -> String {
        let address = number(line) * u64::from(self.target.line_bytes);
        match buffer_at(&self.buffers, address) {
            Some(at) => format!("{address:#x} ({} + {})", at.name, address - at.address),
            None => format!("{address:#x}"),
        }
    }
}

fn buffer_at(buffers: &BTreeMap<u64, Buffer>, address: u64) -> Option<&Buffer> {
    let (start, buffer) = buffers.range(..=address).next_back()?;
    (address - start < buffer.bytes).then_some(buffer)
}

#[cold]
fn too_wide(address: u64) -> Box<Error> {
    Box::new(Error::Unfit(format!(
        "the address {address:#x} has more than {ADDRESS_BITS} bits; clear its top bits"
    )))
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
        let (Some(_), Some(_), Some(_)) = shifts else {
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
    sets.divide(spread.locate(line).1).1 as u32
}
