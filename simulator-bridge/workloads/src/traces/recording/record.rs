//! The binary encoding of one traced instruction. Records last only as long as a run, so the
//! encoding is no stored format.

use cohesim_protocols::{OpKind, Order, Scope};

use super::hand_off::Value;
use crate::stream::{Barrier, BarrierRole, Emitter, Request};

/// Which warp a record belongs to. The numbers need not be dense.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WarpId {
    pub kernel: u32,
    pub block: u64,
    pub warp: u32,
}

impl WarpId {
    pub fn new(kernel: u32, block: u64, warp: u32) -> Self {
        Self {
            kernel,
            block,
            warp,
        }
    }
}

/// An mbarrier, which is a barrier in shared memory that can also count the bytes of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mbarrier(u32);

impl Mbarrier {
    /// The mbarrier at a shared or generic address, or with 0 one that the trace does not name.
    /// Only the offset is kept, since the bits above it select the window and the block.
    pub fn at(address: u64) -> Self {
        Self(address as u32 & 0xff_ffff)
    }

    pub fn may_be(self, other: Self) -> bool {
        self == other || self.0 == 0 || other.0 == 0
    }
}

/// What a record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Compute(u32),
    Idle(u32),
    Sleep(u32),
    Value(Value),
    /// An access, or a fence.
    Operation(OpKind, Order, Scope),
    /// An atomic that returns nothing.
    Reduction(Order, Scope),
    /// One of the two lines of a load into shared memory; the second has the global addresses.
    Paired(Order, Scope),
    /// A bulk copy into shared memory, whose end an mbarrier learns of.
    BulkLoad(Mbarrier),
    /// Lets an mbarrier learn of the end of all the warp's loads so far.
    AttachLoads(Mbarrier),
    /// A wait for those of the warp's loads whose end an mbarrier learns of.
    AwaitMbarrier(Mbarrier),
    EndGroup,
    /// A wait for loads, with how many of the youngest groups may stay in flight.
    AwaitLoads(u8),
    Invalidate,
    Barrier(Barrier),
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub action: Action,
    /// The registers that the instruction writes, and then those that it reads.
    pub registers: &'a [u8],
    /// How many of `registers` are written.
    pub written: u8,
}

/// The bytes of a record's header: a tag, its operand, two register counts and a request count.
pub(crate) const HEADER: usize = 9;
const REQUEST: usize = 16;
/// A request's conflicts are kept above its address.
const CONFLICT_SHIFT: u32 = 57;

impl<'a> Record<'a> {
    /// A record with no registers.
    pub fn of(action: Action) -> Self {
        Self {
            action,
            registers: &[],
            written: 0,
        }
    }

    #[inline]
    pub fn encode(self, touched: &Emitter, out: &mut Vec<u8>) {
        let requests = &touched.requests;
        let (tag, [a, b, c, d]) = match self.action {
            Action::Compute(count) => (0, count.to_le_bytes()),
            Action::Idle(cycles) => (1, cycles.to_le_bytes()),
            Action::Operation(kind, order, scope) => (2, [kind as u8, order as u8, scope as u8, 0]),
            Action::Paired(order, scope) => (3, [order as u8, scope as u8, 0, 0]),
            Action::AwaitLoads(groups) => (4, [groups, 0, 0, 0]),
            Action::EndGroup => (5, [0; 4]),
            Action::Invalidate => (6, [0; 4]),
            Action::Sleep(nanoseconds) => (7, nanoseconds.to_le_bytes()),
            Action::Value(it) => (254 + u8::from(it.is_awaited), it.number.to_le_bytes()),
            Action::BulkLoad(mbarrier) => (8, mbarrier.0.to_le_bytes()),
            Action::AttachLoads(mbarrier) => (9, mbarrier.0.to_le_bytes()),
            Action::AwaitMbarrier(mbarrier) => (10, mbarrier.0.to_le_bytes()),
            Action::Reduction(order, scope) => (12, [order as u8, scope as u8, 0, 0]),
            Action::Barrier(it) => (11, [it.id, it.quorum.unwrap_or(0), it.role as u8, 0]),
        };
        let [low, high] = (requests.len() as u16).to_le_bytes();
        let registers = self.registers.len() as u8;
        out.extend_from_slice(&[tag, a, b, c, d, self.written, registers, low, high]);
        out.extend_from_slice(self.registers);
        for (index, request) in requests.iter().enumerate() {
            let conflicts = u64::from(touched.conflicts.get(index).copied().unwrap_or(0));
            out.extend_from_slice(&(request.address | conflicts << CONFLICT_SHIFT).to_le_bytes());
            out.extend_from_slice(&request.words.to_le_bytes());
        }
    }

    /// The length of the record that `bytes` begins, if its header is there.
    #[inline]
    pub fn length(bytes: &[u8]) -> Option<usize> {
        let &[.., registers, low, high] = bytes.first_chunk::<HEADER>()?;
        let requests = usize::from(u16::from_le_bytes([low, high]));
        Some(HEADER + usize::from(registers) + REQUEST * requests)
    }

    /// Takes a record off the front of `bytes`, if all of it is there. Each of its requests comes
    /// with its conflicts.
    #[inline]
    pub fn decode(
        bytes: &mut &'a [u8],
    ) -> Option<(Self, impl Iterator<Item = (Request, u8)> + use<'a>)> {
        let whole = bytes.split_off(..Self::length(bytes)?)?;
        let (&[tag, a, b, c, d, written, registers, ..], body) =
            whole.split_first_chunk::<HEADER>()?;
        let number = u32::from_le_bytes([a, b, c, d]);
        let action = match tag {
            0 => Action::Compute(number),
            1 => Action::Idle(number),
            2 => {
                let [kind, order, scope] = [a, b, c].map(usize::from);
                Action::Operation(OpKind::ALL[kind], Order::ALL[order], Scope::ALL[scope])
            }
            3 => Action::Paired(Order::ALL[usize::from(a)], Scope::ALL[usize::from(b)]),
            4 => Action::AwaitLoads(a),
            5 => Action::EndGroup,
            6 => Action::Invalidate,
            7 => Action::Sleep(number),
            254.. => Action::Value(Value {
                number,
                is_awaited: tag == 255,
            }),
            8 => Action::BulkLoad(Mbarrier(number)),
            9 => Action::AttachLoads(Mbarrier(number)),
            10 => Action::AwaitMbarrier(Mbarrier(number)),
            12 => Action::Reduction(Order::ALL[usize::from(a)], Scope::ALL[usize::from(b)]),
            _ => Action::Barrier(Barrier {
                id: a,
                quorum: (b != 0).then_some(b),
                role: BarrierRole::ALL[usize::from(c)],
            }),
        };
        let (registers, requests) = body.split_at(registers.into());
        let requests = requests.as_chunks::<REQUEST>().0.iter().map(|&bytes| {
            let both = u128::from_le_bytes(bytes);
            let request = Request {
                address: both as u64 & ((1 << CONFLICT_SHIFT) - 1),
                words: (both >> 64) as u64,
            };
            (request, (both as u64 >> CONFLICT_SHIFT) as u8)
        });
        let record = Self {
            action,
            registers,
            written,
        };
        Some((record, requests))
    }
}
