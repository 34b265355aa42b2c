//! One traced instruction in a few bytes. Records live only as long as a run.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::Request;

/// What a record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Compute(u32),
    Idle(u32),
    /// An access, or a fence.
    Operation(OpKind, Order, Scope),
    /// One of the two lines of a load into shared memory; the second has the global addresses.
    Paired,
    EndGroup,
    /// With how many of the youngest groups may stay in flight.
    AwaitLoads(u8),
    Invalidate,
    Barrier,
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub action: Action,
    /// The registers that it writes, and then those that it reads.
    pub registers: &'a [u8],
    pub written: u8,
}

const KINDS: [OpKind; 4] = [OpKind::Load, OpKind::Store, OpKind::Atomic, OpKind::Fence];
const ORDERS: [Order; 6] = [
    Order::Weak,
    Order::Relaxed,
    Order::Acquire,
    Order::Release,
    Order::AcqRel,
    Order::Sc,
];
const SCOPES: [Scope; 3] = [Scope::Cta, Scope::Gpu, Scope::Sys];

/// A tag, its operand, the two register counts and the request count.
pub(super) const HEADER: usize = 9;
const REQUEST: usize = 16;

impl<'a> Record<'a> {
    pub fn plain(action: Action) -> Self {
        Self {
            action,
            registers: &[],
            written: 0,
        }
    }

    #[inline]
    pub fn encode(self, requests: &[Request], out: &mut Vec<u8>) {
        let (tag, [a, b, c, d]) = match self.action {
            Action::Compute(count) => (0, count.to_le_bytes()),
            Action::Idle(cycles) => (1, cycles.to_le_bytes()),
            Action::Operation(kind, order, scope) => (
                2,
                [
                    code(&KINDS, kind),
                    code(&ORDERS, order),
                    code(&SCOPES, scope),
                    0,
                ],
            ),
            Action::Paired => (3, [0; 4]),
            Action::AwaitLoads(groups) => (4, [groups, 0, 0, 0]),
            Action::EndGroup => (5, [0; 4]),
            Action::Invalidate => (6, [0; 4]),
            Action::Barrier => (7, [0; 4]),
        };
        let [low, high] = (requests.len() as u16).to_le_bytes();
        out.extend_from_slice(&[
            tag,
            a,
            b,
            c,
            d,
            self.written,
            self.registers.len() as u8,
            low,
            high,
        ]);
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
        Some(
            HEADER
                + usize::from(registers)
                + REQUEST * usize::from(u16::from_le_bytes([low, high])),
        )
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
            2 => Action::Operation(KINDS[a as usize], ORDERS[b as usize], SCOPES[c as usize]),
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
        Some((
            Self {
                action,
                registers,
                written,
            },
            requests,
        ))
    }
}

fn code<T: PartialEq>(table: &[T], value: T) -> u8 {
    table.iter().take_while(|entry| **entry != value).count() as u8
}
