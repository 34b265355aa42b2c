//! PTX's special registers.

use super::builder::{Builder, Lowered, Refusal};
use crate::error::quoted;
use crate::program::{Slot, Special};
use crate::syntax::{Operand, Source, Statement};

/// The shared memory that the driver keeps at the start of each block's, for cooperative groups.
const RESERVED_BYTES: u32 = 1024;
const RESERVED_PREFIX: &str = "%reserved_smem_offset_";

/// The shared memory to set aside, which is none unless some instruction asks where it is.
pub(super) fn reserved_shared_bytes(source: &Source) -> u32 {
    let asks = |operand: &Operand| matches!(operand, Operand::Name(name, _) if name.starts_with(RESERVED_PREFIX));
    let mut statements = source.functions.iter().flat_map(|it| &it.body);
    let is_used = statements.any(
        |it| matches!(it, Statement::Instruction(it) if it.operands.iter().flatten().any(asks)),
    );
    if is_used { RESERVED_BYTES } else { 0 }
}

fn fixed_value(name: &str) -> Option<u32> {
    match name.strip_prefix(RESERVED_PREFIX).unwrap_or(name) {
        "WARP_SZ" => Some(32),
        "%nwarpid" => Some(64),
        "%envreg0" | "begin" | "0" => Some(0),
        "1" => Some(RESERVED_BYTES / 4),
        "end" | "cap" => Some(RESERVED_BYTES),
        _ => None,
    }
}

fn special(name: &str) -> Option<Special> {
    if let Some((vector, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&it| it == axis)?;
        return match vector {
            "%tid" => Some(Special::Thread(axis)),
            "%ntid" => Some(Special::BlockSize(axis)),
            "%ctaid" => Some(Special::Block(axis)),
            "%nctaid" => Some(Special::GridSize(axis)),
            _ => None,
        };
    }
    Some(match name {
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%smid" => Special::Cu,
        "%nsmid" => Special::Cus,
        "%clock" | "%clock64" => Special::Clock(0),
        "%clock_hi" => Special::Clock(32),
        "%globaltimer" | "%globaltimer_lo" => Special::Timer(0),
        "%globaltimer_hi" => Special::Timer(32),
        // A cooperative launch passes the address of the grid's workspace in these two.
        "%envreg1" => Special::Workspace(32),
        "%envreg2" => Special::Workspace(0),
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%total_smem_size" => Special::SharedBytes,
        _ => return None,
    })
}

impl Builder<'_, '_> {
    pub(super) fn special_register(&mut self, name: &str) -> Lowered<Slot> {
        if let Some(value) = fixed_value(name) {
            return Ok(self.linker.constant(value.into()));
        }
        let unknown = || {
            format!(
                "{} is neither declared nor a special register that is supported",
                quoted(name)
            )
        };
        let special = special(name).ok_or_else(|| Refusal::Because(unknown()))?;
        self.linker.program.needs_workspace |= matches!(special, Special::Workspace(_));
        Ok(self.special(special))
    }
}
