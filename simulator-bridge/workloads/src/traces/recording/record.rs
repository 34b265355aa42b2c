//! The binary encoding of one traced instruction. Records last only as long as a run, so the
//! encoding is no stored format.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::stream::Request;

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

/// What a record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Compute(u32),
    Idle(u32),
    /// An access, or a fence.
    Operation(OpKind, Order, Scope),
    /// One of the two lines of a load into shared memory; the second has the global addresses.
    Paired,
    EndGroup,
    /// A wait for loads, with how many of the youngest groups may stay in flight.
    AwaitLoads(u8),
    Invalidate,
    Barrier,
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

impl<'a> Record<'a> {
    #[inline]
    pub fn encode(self, requests: &[Request], out: &mut Vec<u8>) {
        let (tag, [a, b, c, d]) = match self.action {
            Action::Compute(count) => (0, count.to_le_bytes()),
            Action::Idle(cycles) => (1, cycles.to_le_bytes()),
            Action::Operation(kind, order, scope) => (2, [kind as u8, order as u8, scope as u8, 0]),
            Action::Paired => (3, [0; 4]),
            Action::AwaitLoads(groups) => (4, [groups, 0, 0, 0]),
            Action::EndGroup => (5, [0; 4]),
            Action::Invalidate => (6, [0; 4]),
            Action::Barrier => (7, [0; 4]),
        };
        let [low, high] = (requests.len() as u16).to_le_bytes();
        let registers = self.registers.len() as u8;
        out.extend_from_slice(&[tag, a, b, c, d, self.written, registers, low, high]);
        out.extend_from_slice(self.registers);
        for request in requests {
            out.extend_from_slice(&request.address.to_le_bytes());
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

    /// Takes a record off the front of `bytes`, if all of it is there.
    #[inline]
    pub fn decode(bytes: &mut &'a [u8]) -> Option<(Self, impl Iterator<Item = Request> + use<'a>)> {
        let whole = bytes.split_off(..Self::length(bytes)?)?;
        let (&[tag, a, b, c, d, written, registers, ..], body) =
            whole.split_first_chunk::<HEADER>()?;
        let action = match tag {
            0 => Action::Compute(u32::from_le_bytes([a, b, c, d])),
            1 => Action::Idle(u32::from_le_bytes([a, b, c, d])),
            2 => {
                let [kind, order, scope] = [a, b, c].map(usize::from);
                Action::Operation(OpKind::ALL[kind], Order::ALL[order], Scope::ALL[scope])
            }
            3 => Action::Paired,
            4 => Action::AwaitLoads(a),
            5 => Action::EndGroup,
            6 => Action::Invalidate,
            _ => Action::Barrier,
        };
        let (registers, requests) = body.split_at(registers.into());
        let requests = requests.as_chunks::<REQUEST>().0.iter().map(|&bytes| {
            let both = u128::from_le_bytes(bytes);
            Request {
                address: both as u64,
                words: (both >> 64) as u64,
            }
        });
        let record = Self {
            action,
            registers,
            written,
        };
        Some((record, requests))
    }
}
