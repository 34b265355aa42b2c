//! Branch divergence, from a second pass over a kernel file for the masks that replay drops.

use super::header::Header;
use super::instruction::Parser;
use crate::input::tokens::Tokens;
use crate::input::{AtLine, Lines};
use crate::stream::{Emitter, Error};

/// Lanes, summed over the instructions that any lane ran.
#[derive(Default)]
pub(crate) struct LaneUse {
    pub idle: u64,
    pub all: u64,
}

impl LaneUse {
    pub fn add_kernel(&mut self, mut lines: Lines) -> Result<(), Error> {
        let (header, mut more) = Header::read(&mut lines)?;
        let raw = lines.line() != b"#BEGIN_TB";
        let ids = if raw || header.version < 3 { 4 } else { 0 };
        let (mut parser, mut touched) = (Parser::new(&header, raw), Emitter::new(128));
        while more {
            if !lines.line().starts_with(b"#") && !lines.line().contains(&b'=') {
                let mut tokens = Tokens(lines.line());
                (0..ids).for_each(|_| _ = tokens.word());
                touched.clear();
                let mask = parser.parse(tokens, &mut touched).at_line(&lines)?.1.ran;
                if mask != 0 {
                    self.idle += u64::from(32 - mask.count_ones());
                    self.all += 32;
                }
            }
            more = lines.advance()?;
        }
        Ok(())
    }
}
