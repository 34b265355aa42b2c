//! Which instructions read and write each register of a function.

use crate::program::{Instruction, Slot};

pub(super) struct Uses {
    readers: Vec<Vec<usize>>,
    writers: Vec<u32>,
    /// The number of each instruction's basic block.
    blocks: Vec<u32>,
}

impl Uses {
    pub fn new(code: &[Instruction], virtuals: Slot) -> Self {
        let mut readers = vec![Vec::new(); virtuals as usize];
        let (mut writers, mut blocks, mut block) = (vec![0; virtuals as usize], Vec::new(), 0);
        for (index, instruction) in code.iter().enumerate() {
            block += u32::from(instruction.is_leader);
            blocks.push(block);
            for slot in instruction.reads() {
                readers[slot as usize].push(index);
            }
            for &slot in &instruction.outputs {
                writers[slot as usize] += 1;
            }
        }
        Self {
            readers,
            writers,
            blocks,
        }
    }

    pub fn readers(&self, slot: Slot) -> &[usize] {
        &self.readers[slot as usize]
    }

    pub fn writers(&self, slot: Slot) -> u32 {
        self.writers[slot as usize]
    }

    pub fn share_block(&self, first: usize, second: usize) -> bool {
        self.blocks[first] == self.blocks[second]
    }
}
