//! The drawing of operations for the directed walks.

use cohesim_protocols::{OpKind, Order, Scope};
use fastrand::Rng;
use smallvec::SmallVec;

use super::bias::{one_of, weighted};
use crate::model::fabric::Op;
use crate::model::system::System;

/// The operations that one warp may issue in a hand-off of the first word of `line`.
#[derive(Clone, Copy)]
pub struct Operations<'a> {
    pub system: &'a System,
    pub warp: usize,
    pub line: u8,
}

impl Operations<'_> {
    pub fn write(self, rng: &mut Rng) -> Option<Op> {
        self.draw(|op| op.class.kind.writes() && self.is_watched(op), rng)
    }

    /// Mostly the narrowest load, which is the one that the nearest cache may answer.
    pub fn read(self, rng: &mut Rng) -> Option<Op> {
        let loads = (self.system.alphabet.iter()).filter(|it| it.class.kind == OpKind::Load);
        let class = loads.map(|it| it.class).min().filter(|_| rng.u8(..3) != 0);
        let reads = |op: Op| op.class.kind.reads() && self.is_watched(op);
        self.draw(|op| reads(op) && class.is_none_or(|it| it == op.class), rng)
    }

    /// A load that is morally strong with a write so far away, where the protocol knows of such.
    pub fn observation(self, scope: Scope, rng: &mut Rng) -> Option<Op> {
        let is_strong = |op: Op| op.class.order != Order::Weak && op.class.scope >= scope;
        let observes =
            |op: Op| op.class.kind == OpKind::Load && self.is_watched(op) && is_strong(op);
        self.draw(observes, rng).or_else(|| self.read(rng))
    }

    /// Where the protocol tells no release from other operations, the write of a flag is one.
    pub fn release(self, scope: Scope, rng: &mut Rng) -> Option<Op> {
        (self.draw(
            |op| op.class.order.releases() && op.class.scope >= scope,
            rng,
        ))
        .or_else(|| self.draw(|op| op.class.kind.writes() && op.line == self.flag(), rng))
    }

    pub fn acquire(self, scope: Scope, rng: &mut Rng) -> Option<Op> {
        (self.draw(
            |op| op.class.order.acquires() && op.class.scope >= scope,
            rng,
        ))
        .or_else(|| self.draw(|op| op.class.kind.reads() && op.line == self.flag(), rng))
    }

    /// Any one operation on the line or on the flag's, or a read of the watched word.
    pub fn any(self, rng: &mut Rng) -> Option<Op> {
        let line = if rng.u8(..4) == 0 {
            self.flag()
        } else {
            self.line
        };
        let kind = one_of(rng, &OpKind::ALL);
        match rng.u8(..4) {
            0 => self.read(rng),
            _ => self.draw(
                |op| op.class.kind == kind && (op.line == line || op.words == 0),
                rng,
            ),
        }
    }

    /// A write to other words of the line, or to the flag's.
    pub fn sequel(self, rng: &mut Rng) -> Option<Op> {
        let line = one_of(rng, &[self.line, self.line, self.flag()]);
        self.draw(
            |op| op.class.kind.writes() && op.line == line && !self.is_watched(op),
            rng,
        )
    }

    /// The start of another hand-off: a write to the line or to the flag's, and its release.
    pub fn publication(self, rng: &mut Rng) -> [Option<Op>; 2] {
        let line = if rng.bool() { self.flag() } else { self.line };
        let write = self.draw(|op| op.class.kind.writes() && op.line == line, rng);
        [write, self.release(Scope::Gpu, rng)]
    }

    fn flag(self) -> u8 {
        (self.line + 1) % self.system.fabric.shape.lines as u8
    }

    fn is_watched(self, op: Op) -> bool {
        op.line == self.line && op.words & 1 == 1
    }

    fn draw(self, is_wanted: impl Fn(Op) -> bool, rng: &mut Rng) -> Option<Op> {
        // A litmus test has no access of several words, so a fault that one shows is harder to confirm.
        let weigh =
            |&op: &Op| u32::from(is_wanted(op)) * if op.words.count_ones() > 1 { 1 } else { 4 };
        let weights: SmallVec<[u32; 128]> = self.system.alphabet.iter().map(weigh).collect();
        Some(Op {
            warp: self.warp as u8,
            ..self.system.alphabet[weighted(rng, &weights)?]
        })
    }
}
