//! The body of a kernel file, grouped by block or raw, and the checks that it is whole.

use super::header::Header;
use super::instruction::Parser;
use crate::input::tokens::{Tokens, decimal, key_and_value, triple};
use crate::input::{AtLine, LineError, Lines};
use crate::stream::{Counts, Error, Kernel};
use crate::traces::recording::{Action, RecordSorter, ReplayOptions, WarpId};

pub(super) fn read(mut lines: Lines, options: &ReplayOptions) -> Result<Kernel, Error> {
    let (header, has_body) = Header::read(&mut lines)?;
    if !has_body {
        return Err(lines.damaged("the file ends after its header"));
    }
    let raw = lines.line() != b"#BEGIN_TB";
    let sorter = RecordSorter::new(&options.target);
    let mut body = Body {
        lines,
        header: &header,
        parser: Parser::new(&header, raw),
        sorter,
    };
    let groups = if raw {
        body.read_raw().map(|()| 0)?
    } else {
        body.read_grouped()?
    };
    if body.parser.unknown > 0 {
        options.counts.add(Counts::UNKNOWN, body.parser.unknown);
    }
    let Body { lines, sorter, .. } = body;

    let (mut warps, mut unfinished) = (0, None);
    let recording = sorter.finish(&mut |id, lanes| {
        warps += 1;
        if lanes.ran & !lanes.exited != 0 {
            unfinished.get_or_insert(id);
        }
    })?;
    let Some((_, kernel)) = recording.into_kernels(options, None).next() else {
        return Err(lines.damaged("the file has no warps"));
    };
    let (found, promised) = (kernel.blocks(), header.blocks);
    let promised_warps = promised * header.warps;
    let missing = if found < promised {
        Some(format!(
            "after {found} of the grid's {promised} thread blocks"
        ))
    } else if groups > found {
        return Err(lines.damaged("a thread block appears twice"));
    } else if raw && warps < promised_warps {
        Some(format!(
            "after {warps} of the grid's {promised_warps} warps"
        ))
    } else {
        let unfinished = unfinished.filter(|_| raw);
        unfinished.map(|id| format!("before warp {} of block {} reaches EXIT", id.warp, id.block))
    };
    if let Some(place) = missing.filter(|_| !options.accept_partial) {
        let fix = "the file looks cut: copy or record it again, or use --set partial=accept if it \
                   is a sample on purpose";
        return Err(lines.error(format!("the file ends {place}"), fix));
    }
    let kernel = kernel.named(&header.name).with_warps(header.warps as u32);
    Ok(kernel
        .with_resources(header.shared_bytes, header.registers)
        .mapped(options.mapping.clone()))
}

struct Body<'h> {
    lines: Lines,
    header: &'h Header,
    parser: Parser<'h>,
    sorter: RecordSorter,
}

impl Body<'_> {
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
        let block = self.header.block(place).at_line(&self.lines)?;
        // Even a block with no instructions counts as present.
        let mut id = WarpId::new(0, block, 0);
        self.sorter.push_action(id, Action::Compute(0))?;
        let mut seen = 0u64;
        loop {
            self.next_line()?;
            if self.lines.line() == b"#END_TB" {
                return Ok(());
            }
            let form = "`warp = N` or `#END_TB` after the warp's last instruction";
            let warp = self.value("warp", form, decimal)?;
            id.warp = self.header.warp(warp).at_line(&self.lines)?;
            if seen & 1 << warp != 0 {
                return Err(self.lines.damaged(format!("warp {warp} appears twice")));
            }
            seen |= 1 << warp;
            self.next_line()?;
            let count = self.value("insts", "`insts = N`", decimal)?;
            self.sorter.push_action(id, Action::Compute(0))?;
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
            Some(id) if self.header.version >= 3 => Ok(id),
            _ => read_id(self.header, &mut tokens).map(|own| group.unwrap_or(own)),
        };
        let id = id.at_line(&self.lines)?;
        let parsed = self.parser.parse(tokens, &mut self.sorter.touched);
        let (record, lanes) = parsed.at_line(&self.lines)?;
        self.sorter.push(id, lanes, record)
    }
}

#[inline]
fn read_id(header: &Header, tokens: &mut Tokens) -> Result<WarpId, LineError> {
    let mut next = || tokens.parse("a block's x, y and z and a warp, in decimal", decimal);
    let block = header.block([next()?, next()?, next()?])?;
    Ok(WarpId::new(0, block, header.warp(next()?)?))
}
