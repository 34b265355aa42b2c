//! The body of a kernel file, grouped by block or raw, and the checks that it is whole.

use super::{header::Header, instruction::Parser};
use crate::traces::record::{Action, Record};
use crate::traces::recorder::{Lanes, Recorder, WarpId};
use crate::traces::tokens::{Tokens, decimal, key_and_value, triple};
use crate::traces::{Fault, Options, lines::Lines};
use crate::{Counts, Error, Kernel};

pub(super) fn read(mut lines: Lines, options: &Options) -> Result<Kernel, Error> {
    let (header, has_body) = Header::read(&mut lines)?;
    if !has_body {
        return Err(lines.fault(Fault::damaged("the file ends after its header")));
    }
    let raw = lines.line() != b"#BEGIN_TB";
    let recorder = Recorder::new(&options.target);
    let mut body = Body {
        lines,
        header: &header,
        parser: Parser::new(&header, raw),
        recorder,
    };
    let groups = if raw {
        body.read_raw().map(|()| 0)?
    } else {
        body.read_grouped()?
    };
    if body.parser.unknown > 0 {
        options.counts.add(Counts::UNKNOWN, body.parser.unknown);
    }
    let Body {
        lines, recorder, ..
    } = body;

    let (mut warps, mut unfinished) = (0, None);
    let recording = recorder.finish(|id, lanes| {
        warps += 1;
        if lanes.ran & !lanes.exited != 0 {
            unfinished.get_or_insert(id);
        }
    })?;
    let Some((_, kernel)) = recording
        .into_kernels(options.target, options.window)
        .next()
    else {
        return Err(lines.fault(Fault::damaged("the file has no warps")));
    };
    let (found, promised) = (kernel.blocks(), header.blocks);
    let lack = if found < promised {
        Some(format!(
            "the file ends after {found} of the grid's {promised} thread blocks"
        ))
    } else if groups > found {
        return Err(lines.fault(Fault::damaged("a thread block appears twice")));
    } else if raw && warps < promised * header.warps {
        Some(format!(
            "the file ends after {warps} of the grid's {} warps",
            promised * header.warps
        ))
    } else {
        let unfinished = unfinished.filter(|_| raw);
        unfinished.map(|id| {
            format!(
                "the file ends before warp {} of block {} reaches EXIT",
                id.warp, id.block
            )
        })
    };
    if let Some(cause) = lack.filter(|_| !options.accept_partial) {
        let fix = "the file looks cut: copy or record it again, or use --set partial=accept if it \
                   is a sample on purpose";
        return Err(lines.fault(Fault::new(cause, fix)));
    }
    let kernel = kernel.named(&header.name).with_warps(header.warps as u32);
    Ok(kernel
        .using(header.shared_bytes, header.registers)
        .split(options.split.clone()))
}

struct Body<'h> {
    lines: Lines,
    header: &'h Header,
    parser: Parser<'h>,
    recorder: Recorder,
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

    /// Gives the number of blocks that it read.
    fn read_grouped(&mut self) -> Result<u64, Error> {
        let mut blocks = 0;
        loop {
            match self.lines.line() {
                b"#BEGIN_TB" => {
                    self.read_block()?;
                    blocks += 1;
                }
                [b'#', ..] => {}
                other => return Err(self.lines.fault(Fault::expected("`#BEGIN_TB`", other))),
            }
            if !self.lines.advance()? {
                return Ok(blocks);
            }
        }
    }

    fn read_block(&mut self) -> Result<(), Error> {
        self.next_line()?;
        let place = self.value("thread block", "`thread block = x,y,z`", triple)?;
        let block = self
            .header
            .block(place)
            .map_err(|fault| self.lines.fault(fault))?;
        // Even a block with no instructions counts as present.
        let mut id = WarpId {
            kernel: 0,
            block,
            warp: 0,
        };
        self.recorder
            .push(id, Lanes::default(), Record::plain(Action::Compute(0)))?;
        let mut seen = 0u64;
        loop {
            self.next_line()?;
            if self.lines.line() == b"#END_TB" {
                return Ok(());
            }
            let warp = self.value(
                "warp",
                "`warp = N` or `#END_TB` after the warp's last instruction",
                decimal,
            )?;
            id.warp = self
                .header
                .warp(warp)
                .map_err(|fault| self.lines.fault(fault))?;
            if seen & 1 << warp != 0 {
                return Err(self
                    .lines
                    .fault(Fault::damaged(format!("warp {warp} appears twice"))));
            }
            seen |= 1 << warp;
            self.next_line()?;
            let count = self.value("insts", "`insts = N`", decimal)?;
            self.recorder
                .push(id, Lanes::default(), Record::plain(Action::Compute(0)))?;
            for read in 0..count {
                self.next_line()?;
                if let [b'w' | b'#', ..] = self.lines.line() {
                    let cause =
                        format!("warp {warp} ends after {read} of its {count} instructions");
                    return Err(self.lines.fault(Fault::damaged(cause)));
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
        Err(self
            .lines
            .fault(Fault::damaged("the file ends inside a thread block")))
    }

    fn value<T>(&self, key: &str, form: &str, parse: fn(&[u8]) -> Option<T>) -> Result<T, Error> {
        let line = self.lines.line();
        let entry = key_and_value(line).filter(|(found, _)| *found == key.as_bytes());
        let value = entry.and_then(|(_, value)| parse(value));
        value.ok_or_else(|| self.lines.fault(Fault::expected(form, line)))
    }

    /// `group` is the warp under which a grouped file lists the line.
    #[inline]
    fn read_instruction(&mut self, group: Option<WarpId>) -> Result<(), Error> {
        let mut tokens = Tokens(self.lines.line());
        let id = match group {
            Some(id) if self.header.version >= 3 => Ok(id),
            _ => read_id(self.header, &mut tokens).map(|own| group.unwrap_or(own)),
        };
        let id = id.map_err(|fault| self.lines.fault(fault))?;
        let parsed = self.parser.parse(tokens, &mut self.recorder.touched);
        let (record, lanes) = parsed.map_err(|fault| self.lines.fault(fault))?;
        self.recorder.push(id, lanes, record)
    }
}

#[inline]
fn read_id(header: &Header, tokens: &mut Tokens) -> Result<WarpId, Fault> {
    let mut next = || tokens.parse("a block's x, y and z and a warp, in decimal", decimal);
    let block = header.block([next()?, next()?, next()?])?;
    Ok(WarpId {
        kernel: 0,
        block,
        warp: header.warp(next()?)?,
    })
}
