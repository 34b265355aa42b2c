//! What a store or an atomic does to one line, and the reading and writing of values in a line.

use std::sync::Arc;

use crate::arithmetic::atomic::Combine;
use crate::types::Type;

/// The effect of one request on its line. It owns its operands, so it can outlive its warp.
#[derive(Clone, Debug)]
pub struct Change {
    pub(super) combine: Combine,
    pub(super) ty: Type,
    /// The offset in the line and the operands of each element, in the order of the lanes.
    pub(super) elements: Arc<[(u8, [u64; 2])]>,
}

/// The aligned value of `ty` at a byte offset, with whatever follows it in its word.
#[inline(always)]
pub(super) fn read(line: &[u32], offset: usize, ty: Type) -> u64 {
    let low = u64::from(line[offset / 4] >> (offset % 4 * 8));
    if ty.bits == 64 {
        low | u64::from(line[offset / 4 + 1]) << 32
    } else {
        low
    }
}

#[inline(always)]
fn write(line: &mut [u32], offset: usize, ty: Type, value: u64) {
    let (word, shift) = (&mut line[offset / 4], offset % 4 * 8);
    let mask = (ty.width().mask as u32) << shift;
    *word = *word & !mask | (value as u32) << shift & mask;
    if ty.bits == 64 {
        line[offset / 4 + 1] = (value >> 32) as u32;
    }
}

impl Change {
    /// Changes the words of a line.
    pub fn apply(&self, line: &mut [u32]) {
        self.replay(line, |_| {});
    }

    /// The offset in the line and the size of each value that it changes.
    pub fn pieces(&self) -> impl Iterator<Item = (u64, u64)> {
        self.elements
            .iter()
            .map(|it| (it.0.into(), self.ty.bytes().into()))
    }

    /// Changes a line, and gives `found` what each element held before.
    pub(super) fn replay(&self, line: &mut [u32], mut found: impl FnMut(u64)) {
        for &(offset, operands) in &*self.elements {
            let old = read(line, offset.into(), self.ty);
            write(
                line,
                offset.into(),
                self.ty,
                self.combine.apply(self.ty, old, operands),
            );
            found(old);
        }
    }

    /// Whether it leaves some bytes of a word that it touches.
    pub(super) fn splits_a_word(&self) -> bool {
        self.ty.bits < 32 && {
            let mut covered = [0; 64];
            for &(offset, _) in &*self.elements {
                write(&mut covered, offset.into(), self.ty, u64::MAX);
            }
            covered.iter().any(|word| ![0, u32::MAX].contains(word))
        }
    }
}
