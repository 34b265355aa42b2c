//! Branch divergence, from a second pass over a kernel file for the masks that replay drops.

use super::body::{Body, Sink};
use super::header::Header;
use super::tracez;
use crate::input::Lines;
use crate::stream::{Emitter, Error};
use crate::traces::recording::{LaneMasks, Record, WarpId};

/// Lanes, summed over the instructions that any lane ran.
pub(crate) struct LaneUse {
    pub idle: u64,
    pub all: u64,
    /// Takes the addresses, which are of no use here.
    touched: Emitter,
}

impl LaneUse {
    pub fn new() -> Self {
        Self {
            idle: 0,
            all: 0,
            touched: Emitter::new(128),
        }
    }

    pub fn add_kernel(&mut self, lines: Lines) -> Result<(), Error> {
        let mut lines = tracez::unpack(lines)?;
        let header = Header::read(&mut lines)?;
        Body::new(&mut lines, &header, self).read().map(drop)
    }
}

impl Sink for LaneUse {
    fn touched(&mut self) -> &mut Emitter {
        &mut self.touched
    }

    fn push(&mut self, _: WarpId, lanes: LaneMasks, _: Record) -> Result<(), Error> {
        self.touched.clear();
        if lanes.ran != 0 {
            self.idle += u64::from(lanes.ran.count_zeros());
            self.all += 32;
        }
        Ok(())
    }
}
