//! What the trace readers share: records of instructions, which are sorted by warp and replayed.

mod hand_off;
mod index;
mod opcode;
mod options;
mod record;
mod replay;
mod scratch;
mod sorter;

pub(crate) use hand_off::Value;
pub(crate) use opcode::{Opcode, OpcodeClass};
pub(crate) use options::ReplayOptions;
pub(crate) use record::{Action, Mbarrier, Record, WarpId};
pub(crate) use scratch::{Scratch, ScratchWriter};
pub(crate) use sorter::{LaneMasks, RecordSorter};
