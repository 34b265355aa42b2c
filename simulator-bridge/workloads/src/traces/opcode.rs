//! What NVIDIA's machine instructions mean to the memory system.

use cohesim_protocols::{OpKind, Order, Scope};

use super::tokens::decimal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    /// Arithmetic and control. With addresses, it is an access that is not known here.
    Other,
    /// An access to shared, local or constant memory.
    Private(OpKind),
    Global(OpKind),
    /// Global unless its address lies in the shared or the local window.
    Generic(OpKind),
    /// A global load into shared memory, which a tracer prints once for each operand.
    LoadToShared,
    /// Makes a group of such loads since the last group.
    EndGroup,
    /// Waits for all but the youngest groups.
    AwaitLoads,
    /// Empties the L1, which is how an acquire is compiled.
    Invalidate,
    Barrier,
    Fence,
    Exit,
}

/// An opcode with its dotted modifiers, such as `LDG.E.64.STRONG.GPU`.
#[derive(Clone, Copy)]
pub(super) struct Opcode<'a>(pub &'a [u8]);

impl<'a> Opcode<'a> {
    #[inline]
    pub fn new(word: &'a [u8]) -> Option<Self> {
        word.first()
            .is_some_and(u8::is_ascii_uppercase)
            .then_some(Self(word))
    }

    #[inline]
    pub fn meaning(self) -> Meaning {
        match self.parts().next().unwrap_or_default() {
            b"LDG" => Meaning::Global(OpKind::Load),
            b"STG" => Meaning::Global(OpKind::Store),
            b"ATOMG" | b"RED" | b"REDG" => Meaning::Global(OpKind::Atomic),
            b"LD" => Meaning::Generic(OpKind::Load),
            b"ST" => Meaning::Generic(OpKind::Store),
            b"ATOM" => Meaning::Generic(OpKind::Atomic),
            b"LDGSTS" => Meaning::LoadToShared,
            b"LDS" | b"LDSM" | b"LDL" | b"LDC" | b"LDCU" | b"ULDC" => {
                Meaning::Private(OpKind::Load)
            }
            b"STS" | b"STSM" | b"STL" => Meaning::Private(OpKind::Store),
            b"ATOMS" => Meaning::Private(OpKind::Atomic),
            b"CCTL" if self.has(b"IVALL") => Meaning::Invalidate,
            b"LDGDEPBAR" => Meaning::EndGroup,
            b"DEPBAR" => Meaning::AwaitLoads,
            b"BAR" if !self.has(b"ARV") => Meaning::Barrier,
            b"MEMBAR" => Meaning::Fence,
            b"EXIT" => Meaning::Exit,
            _ => Meaning::Other,
        }
    }

    /// Bytes that each lane touches.
    pub fn width(self) -> u64 {
        let mut bits = self.parts().skip(1).filter_map(|part| match part {
            [b'U' | b'S' | b'F', digits @ ..] | digits => decimal(digits),
        });
        bits.find(|bits| bits.is_power_of_two() && (8..=256).contains(bits))
            .map_or(4, |b| b / 8)
    }

    /// A bare `.SYS` is how some GPUs spell an ordinary access; only `.STRONG` marks a scoped one.
    pub fn ordering(self, kind: OpKind) -> (Order, Scope) {
        let order = match kind {
            OpKind::Fence if self.has(b"ALL") => Order::AcqRel,
            OpKind::Fence => Order::Sc,
            OpKind::Atomic => Order::Relaxed,
            _ if self.has(b"STRONG") => Order::Relaxed,
            _ => return (Order::Weak, Scope::Sys),
        };
        let scope = self.parts().find_map(|part| match part {
            b"CTA" | b"SM" => Some(Scope::Cta),
            b"SYS" => Some(Scope::Sys),
            _ => None,
        });
        (order, scope.unwrap_or(Scope::Gpu))
    }

    #[inline]
    fn parts(self) -> impl Iterator<Item = &'a [u8]> {
        self.0.split(|&byte| byte == b'.')
    }

    fn has(self, modifier: &[u8]) -> bool {
        self.parts().any(|part| part == modifier)
    }
}
