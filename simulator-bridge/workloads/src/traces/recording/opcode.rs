//! Decoding SASS, NVIDIA's machine code: what each opcode means to the memory system.

use cohesim_protocols::{OpKind, Order, Scope};

use super::record::Action;
use crate::input::tokens::decimal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpcodeClass {
    /// Arithmetic and control, or an unknown kind of access if the instruction has addresses.
    Other,
    /// An access to shared, local or constant memory.
    Private(OpKind),
    Global(OpKind),
    /// A generic access, which is global unless its address lies in the shared or the local window.
    Generic(OpKind),
    /// A global load into shared memory, which a tracer prints once for each operand.
    LoadToShared,
    /// Closes a group of the loads into shared memory since the last group.
    EndGroup,
    /// Waits for all but the youngest groups of such loads.
    AwaitLoads,
    /// Empties the L1, which is how an acquire is compiled.
    Invalidate,
    Barrier,
    Fence,
    Exit,
}

/// An opcode with its dotted modifiers, such as `LDG.E.64.STRONG.GPU`.
#[derive(Clone, Copy)]
pub(crate) struct Opcode<'a>(pub &'a [u8]);

impl<'a> Opcode<'a> {
    #[inline]
    pub fn new(word: &'a [u8]) -> Option<Self> {
        word.first()
            .is_some_and(u8::is_ascii_uppercase)
            .then_some(Self(word))
    }

    #[inline]
    pub fn class(self) -> OpcodeClass {
        match self.parts().next().unwrap_or_default() {
            b"LDG" => OpcodeClass::Global(OpKind::Load),
            b"STG" => OpcodeClass::Global(OpKind::Store),
            b"ATOMG" | b"RED" | b"REDG" => OpcodeClass::Global(OpKind::Atomic),
            b"LD" => OpcodeClass::Generic(OpKind::Load),
            b"ST" => OpcodeClass::Generic(OpKind::Store),
            b"ATOM" => OpcodeClass::Generic(OpKind::Atomic),
            b"LDGSTS" => OpcodeClass::LoadToShared,
            b"LDS" | b"LDSM" | b"LDL" | b"LDC" | b"LDCU" | b"ULDC" => {
                OpcodeClass::Private(OpKind::Load)
            }
            b"STS" | b"STSM" | b"STL" => OpcodeClass::Private(OpKind::Store),
            b"ATOMS" => OpcodeClass::Private(OpKind::Atomic),
            b"CCTL" if self.has(b"IVALL") => OpcodeClass::Invalidate,
            b"LDGDEPBAR" => OpcodeClass::EndGroup,
            b"DEPBAR" => OpcodeClass::AwaitLoads,
            b"BAR" if !self.has(b"ARV") => OpcodeClass::Barrier,
            b"MEMBAR" => OpcodeClass::Fence,
            b"EXIT" => OpcodeClass::Exit,
            _ => OpcodeClass::Other,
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

    /// The record of an access or a fence by this opcode.
    pub fn action(self, kind: OpKind) -> Action {
        let (order, scope) = self.ordering(kind);
        Action::Operation(kind, order, scope)
    }

    /// A bare `.SYS` is how some GPUs spell an ordinary access; only `.STRONG` marks a scoped one.
    fn ordering(self, kind: OpKind) -> (Order, Scope) {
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
