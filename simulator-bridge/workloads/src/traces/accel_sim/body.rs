//! The body of a kernel file, grouped by block or raw.

use super::header::Header;
use super::instruction::{Parser, Untimed};
use crate::input::tokens::{Tokens, decimal, key_and_value, triple};
use crate::input::{AtLine, LineError, Lines};
use crate::stream::{Emitter, Error};
use crate::traces::recording::{Action, LaneMasks, Record, WarpId};

/// Takes the instructions of a body.
pub(super) trait Sink {
    /// The coalescer for the addresses of the next record.
    fn touched(&mut self) -> &mut Emitter;

    /// Takes a warp's next record, and clears the coalescer.
    fn push(&mut self, id: WarpId, lanes: LaneMasks, record: Record) -> Result<(), Error>;
}

/// What a body has besides its records.
pub(super) struct Tally {
    /// The groups of a thread block, of which a raw body has none.
    pub groups: u64,
    pub untimed: Untimed,
}

pub(super) struct Body<'a, S> {
    lines: &'a mut Lines,
    header: &'a Header,
    is_raw: bool,
    parser: Parser<'a>,
    sink: &'a mut S,
}

impl<'a, S: Sink> Body<'a, S> {
    /// A reader of the body whose first line `lines` is at.
    pub fn new(lines: &'a mut Lines, header: &'a Header, sink: &'a mut S) -> Self {
        let is_raw = lines.line() != b"#BEGIN_TB";
        Self {
            lines,
            header,
            is_raw,
            parser: Parser::new(header, is_raw),
            sink,
        }
    }

    pub fn read(mut self) -> Result<Tally, Error> {
        let groups = match self.is_raw {
            true => self.read_raw().map(|()| 0)?,
            false => self.read_grouped()?,
        };
        let untimed = self.parser.untimed;
        Ok(Tally { groups, untimed })
    }

    fn read_raw(&mut self) -> Result<(), Error> {
        loop {
            if !self.lines.line().starts_with(b"#") {
                self.read_instruction(None)?;
            }
            if !self.lines.advance()? {
                return Ok(());
            }
        }
    }

    /// Reads a body that is grouped by thread block, and returns the number of blocks.
    fn read_grouped(&mut self) -> Result<u64, Error> {
        let mut blocks = 0;
        loop {
            match self.lines.line() {
                b"#BEGIN_TB" => {
                    self.read_block()?;
                    blocks += 1;
                }
                [b'#', ..] => {}
                other => return Err(self.lines.expected("`#BEGIN_TB`", other)),
            }
            if !self.lines.advance()? {
                return Ok(blocks);
            }
        }
    }

    fn read_block(&mut self) -> Result<(), Error> {
        self.next_line()?;
        let place = self.value("thread block", "`thread block = x,y,z`", triple)?;
        let block = self.header.block(place).at_line(self.lines)?;
        let mut id = WarpId::new(0, block, 0);
        self.note_presence(id)?;
        let mut seen = 0u64;
        loop {
            self.next_line()?;
            if self.lines.line() == b"#END_TB" {
                return Ok(());
            } else if seen == 0 && self.read_cluster_line()? {
                continue;
            }
            let form = "`warp = N` or `#END_TB` after the warp's last instruction";
            let warp = self.value("warp", form, decimal)?;
            id.warp = self.header.warp(warp).at_line(self.lines)?;
            if seen & 1 << warp != 0 {
                return Err(self.lines.damaged(format!("warp {warp} appears twice")));
            }
            seen |= 1 << warp;
            self.next_line()?;
            let count = self.value("insts", "`insts = N`", decimal)?;
            self.note_presence(id)?;
            for read in 0..count {
                self.next_line()?;
                if let [b'w' | b'#', ..] = self.lines.line() {
                    let cause =
                        format!("warp {warp} ends after {read} of its {count} instructions");
                    return Err(self.lines.damaged(cause));
                }
                self.read_instruction(Some(id))?;
            }
        }
    }

    /// Even a block or a warp with no instructions counts as present.
    fn note_presence(&mut self, id: WarpId) -> Result<(), Error> {
        let record = Record::of(Action::Compute(0));
        self.sink.push(id, LaneMasks::default(), record)
    }

    /// Reads the current line if it places the block in its cluster, and tells whether it does.
    fn read_cluster_line(&mut self) -> Result<bool, Error> {
        let is_valid = match key_and_value(self.lines.line()) {
            Some((b"cluster id" | b"cluster cta", place)) => triple(place).is_some(),
            Some((b"cluster rank", rank)) => decimal(rank).is_some(),
            _ => return Ok(false),
        };
        if !is_valid {
            let form = "`cluster id = x,y,z`, `cluster cta = x,y,z` or `cluster rank = N`";
            return Err(self.lines.expected(form, self.lines.line()));
        }
        self.parser.has_clusters = true;
        Ok(true)
    }

    #[inline]
    fn next_line(&mut self) -> Result<(), Error> {
        if self.lines.advance()? {
            return Ok(());
        }
        Err(self.lines.damaged("the file ends inside a thread block"))
    }

    fn value<T>(&self, key: &str, form: &str, parse: fn(&[u8]) -> Option<T>) -> Result<T, Error> {
        let line = self.lines.line();
        let entry = key_and_value(line).filter(|(found, _)| *found == key.as_bytes());
        let value = entry.and_then(|(_, value)| parse(value));
        value.ok_or_else(|| self.lines.expected(form, line))
    }

    /// Records the current instruction. `group` is the warp under which a grouped file lists it.
    #[inline]
    fn read_instruction(&mut self, group: Option<WarpId>) -> Result<(), Error> {
        let mut tokens = Tokens(self.lines.line());
        let id = match group {
            Some(id) if self.header.version >= 3 || self.parser.has_clusters => Ok(id),
            _ => read_id(self.header, &mut tokens).map(|own| group.unwrap_or(own)),
        };
        let id = id.at_line(self.lines)?;
        let parsed = self.parser.parse(tokens, self.sink.touched());
        let (record, lanes) = parsed.at_line(self.lines)?;
        self.sink.push(id, lanes, record)
    }
}

#[inline]
fn read_id(header: &Header, tokens: &mut Tokens) -> Result<WarpId, LineError> {
    let mut next = || tokens.parse("a block's x, y and z and a warp, in decimal", decimal);
    let block = header.block([next()?, next()?, next()?])?;
    Ok(WarpId::new(0, block, header.warp(next()?)?))
}
