//! Instruction selection, as far as it changes costs: pairs of operations that the machine has one
//! instruction for. Both still run, but only the second takes time.

use super::uses::Uses;
use crate::cost::{Cost, Fusion};
use crate::program::Instruction;

pub(super) fn fuse(code: &mut [Instruction], uses: &Uses) {
    for index in 0..code.len() {
        let (cost, &[result]) = (code[index].cost, &code[index].outputs[..]) else {
            continue;
        };
        let readers = uses.readers(result);
        let partner = match (cost.fusion, readers.len()) {
            // Each of several sums can repeat a product for nothing.
            (Fusion::Scale, 1..) | (Fusion::Sum, 1) => Fusion::Sum,
            (Fusion::Bitwise, 1) => Fusion::Bitwise,
            _ => continue,
        };
        let can_absorb = |&reader: &usize| {
            reader > index && code[reader].cost.fusion == partner && uses.share_block(index, reader)
        };
        if uses.writers(result) == 1 && readers.iter().all(can_absorb) {
            code[index].cost = Cost::FREE;
            for &reader in readers {
                code[reader].cost = cost.fusing(Fusion::Never);
            }
        }
    }
}
