//! Decoding SASS, NVIDIA's machine code: what each opcode means to the memory system.

use cohesim_protocols::{OpKind, Order, Scope};

use super::record::Action;
use crate::input::tokens::decimal;
use crate::stream::BarrierRole;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpcodeClass {
    /// Arithmetic and control, or an unknown kind of access if the instruction has addresses.
    Other,
    /// An access to shared, local or constant memory.
    Private(OpKind),
    /// Something else that may have addresses or fields of its own, but touches no global data.
    OnChip,
    /// An access whose global bytes no tracer gives, such as one to a texture or a surface.
    Opaque,
    Global(OpKind),
    /// A generic access, which is global unless its address lies in the shared or the local window.
    Generic(OpKind),
    /// A global load into shared memory, which a tracer prints once for each operand.
    LoadToShared,
    /// A bulk copy, reduction or prefetch, by what it does to global memory.
    Bulk(OpKind),
    /// Closes a group of the asynchronous copies since the last group.
    EndGroup,
    /// Waits for all but the youngest groups of such loads.
    AwaitLoads,
    /// Lets an mbarrier learn of the end of the warp's loads into shared memory.
    AttachLoads,
    /// Tests whether an mbarrier's phase has ended.
    AwaitMbarrier,
    /// Empties the L1, which is how an acquire is compiled.
    Invalidate,
    Barrier(BarrierRole),
    ClusterBarrier(BarrierRole),
    Fence,
    Sleep,
    /// No instruction, but the tracer's mark around the one iteration of a spin loop that it kept.
    Marker,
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
        match self.name() {
            b"LDG" | b"LDGMC" => OpcodeClass::Global(OpKind::Load),
            b"STG" => OpcodeClass::Global(OpKind::Store),
            b"ATOMG" | b"RED" | b"REDG" => OpcodeClass::Global(OpKind::Atomic),
            b"LD" => OpcodeClass::Generic(OpKind::Load),
            b"ST" => OpcodeClass::Generic(OpKind::Store),
            b"ATOM" => OpcodeClass::Generic(OpKind::Atomic),
            b"LDGSTS" => OpcodeClass::LoadToShared,
            b"UTMALDG" | b"UTMAPF" | b"UBLKPF" => OpcodeClass::Bulk(OpKind::Load),
            b"UTMASTG" => OpcodeClass::Bulk(OpKind::Store),
            b"UTMAREDG" => OpcodeClass::Bulk(OpKind::Atomic),
            name @ (b"UBLKCP" | b"UBLKRED") => {
                // The modifiers name the destination's space and then the source's.
                let mut spaces = self.parts().filter(|it| matches!(it, [b'S' | b'G']));
                match (name, spaces.next(), spaces.next()) {
                    (_, Some(b"S"), Some(b"S")) => OpcodeClass::OnChip,
                    (b"UBLKRED", ..) => OpcodeClass::Bulk(OpKind::Atomic),
                    (_, Some(b"S"), Some(b"G")) => OpcodeClass::Bulk(OpKind::Load),
                    (_, Some(b"G"), Some(b"S")) => OpcodeClass::Bulk(OpKind::Store),
                    _ => OpcodeClass::Opaque,
                }
            }
            b"TEX" | b"TEXS" | b"TLD" | b"TLDS" | b"TLD4" | b"TLD4S" | b"TXD" | b"SULD"
            | b"SULDGA" | b"SUST" | b"SUSTGA" | b"SUATOM" | b"SURED" => OpcodeClass::Opaque,
            b"LDS" | b"LDSM" | b"LDSLK" | b"LDL" | b"LDC" | b"LDCU" | b"ULDC" => {
                OpcodeClass::Private(OpKind::Load)
            }
            b"STS" | b"STSM" | b"STSCUL" | b"STAS" | b"STL" => OpcodeClass::Private(OpKind::Store),
            b"ATOMS" | b"REDAS" => OpcodeClass::Private(OpKind::Atomic),
            b"CCTL" if self.has(b"IVALL") => OpcodeClass::Invalidate,
            b"CCTL" if self.is_prefetch() => OpcodeClass::Generic(OpKind::Load),
            b"LDGDEPBAR" | b"UTMACMDFLUSH" => OpcodeClass::EndGroup,
            b"DEPBAR" => OpcodeClass::AwaitLoads,
            b"ARRIVES" if self.has(b"LDGSTSBAR") => OpcodeClass::AttachLoads,
            b"SYNCS" if self.has(b"PHASECHK") => OpcodeClass::AwaitMbarrier,
            b"SYNCS" | b"ARRIVES" | b"UTMACCTL" | b"QSPC" | b"CCTLL" | b"CCTLT" | b"LDTM"
            | b"STTM" | b"HGMMA" | b"IGMMA" | b"QGMMA" | b"BGMMA" => OpcodeClass::OnChip,
            b"BAR" if self.has(b"ARV") => OpcodeClass::Barrier(BarrierRole::Arrive),
            b"BAR" => OpcodeClass::Barrier(BarrierRole::Sync),
            b"UCGABAR_ARV" => OpcodeClass::ClusterBarrier(BarrierRole::Arrive),
            b"UCGABAR_WAIT" => OpcodeClass::ClusterBarrier(BarrierRole::Wait),
            b"MEMBAR" => OpcodeClass::Fence,
            b"NANOSLEEP" => OpcodeClass::Sleep,
            b"REPLAY_START" | b"REPLAY_END" => OpcodeClass::Marker,
            b"EXIT" | b"KILL" => OpcodeClass::Exit,
            _ => OpcodeClass::Other,
        }
    }

    pub fn is_prefetch(self) -> bool {
        (self.parts()).any(|part| matches!(part, b"UTMAPF" | b"UBLKPF" | b"PF1" | b"PF2"))
    }

    /// Bytes that each lane touches. The tracer's own column has 4 for every signed, floating-point
    /// or vector type.
    pub fn width(self) -> u64 {
        let bits = self.parts().skip(1).filter_map(bits_of_type);
        let bits = bits.filter(|bits| bits.is_power_of_two() && (8..=256).contains(bits));
        bits.max().map_or(4, |bits| bits / 8)
    }

    /// The record of an access or a fence by this opcode.
    pub fn action(self, kind: OpKind) -> Action {
        let (order, scope) = self.ordering(kind);
        match self.name() {
            b"RED" | b"REDG" => Action::Reduction(order, scope),
            _ => Action::Operation(kind, order, scope),
        }
    }

    /// The record of either line of a load into shared memory.
    pub fn paired_action(self) -> Action {
        let (order, scope) = self.ordering(OpKind::Load);
        Action::Paired(order, scope)
    }

    /// A bare `.SYS` is how some GPUs spell an ordinary access, so a scope alone makes none strong.
    /// An access that passes the caches up to some level is timed as a strong one of that scope.
    fn ordering(self, kind: OpKind) -> (Order, Scope) {
        let (mut named, mut implied, mut is_all) = (None, None, false);
        for part in self.parts() {
            match part {
                b"CTA" | b"SM" => named = named.or(Some(Scope::Cta)),
                b"GPU" => named = named.or(Some(Scope::Gpu)),
                b"SYS" => named = named.or(Some(Scope::Sys)),
                b"LDGMC" | b"MMIO" | b"CV" | b"WT" => implied = Some(Scope::Sys),
                b"STRONG" | b"BYPASS" | b"CG" | b"PF2" => implied = implied.or(Some(Scope::Gpu)),
                b"ALL" => is_all = true,
                _ => {}
            }
        }
        let order = match kind {
            OpKind::Fence if is_all => Order::AcqRel,
            OpKind::Fence => Order::Sc,
            OpKind::Load | OpKind::Store if implied.is_none() => return (Order::Weak, Scope::Sys),
            OpKind::Load | OpKind::Store | OpKind::Atomic => Order::Relaxed,
        };
        (order, named.or(implied).unwrap_or(Scope::Gpu))
    }

    #[inline]
    fn name(self) -> &'a [u8] {
        self.parts().next().unwrap_or_default()
    }

    #[inline]
    fn parts(self) -> impl Iterator<Item = &'a [u8]> {
        self.0.split(|&byte| byte == b'.')
    }

    fn has(self, modifier: &[u8]) -> bool {
        self.parts().any(|part| part == modifier)
    }
}

/// The bits of a modifier such as `64`, `U8`, `F32x4`, `BF16x8` or `E4M3x4`.
#[inline]
fn bits_of_type(modifier: &[u8]) -> Option<u64> {
    let (element, count) = match modifier {
        [element @ .., b'x' | b'X', count @ b'1'..=b'9'] => (element, u64::from(count - b'0')),
        [element @ .., b'x' | b'X', b'1', b'6'] => (element, 16),
        element => (element, 1),
    };
    let bits = match element {
        b"E4M3" | b"E5M2" => 8,
        [b'B', b'F', digits @ ..] | [b'U' | b'S' | b'F', digits @ ..] | digits => decimal(digits)?,
    };
    bits.checked_mul(count)
}
