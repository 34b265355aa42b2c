//! How full a trace's warps are. Replay needs no lane masks, so this reads the files again.

use std::path::PathBuf;
use std::sync::{Arc, atomic::AtomicBool};

use super::{header::Header, instruction::Parser};
use crate::traces::{Format, lines::Lines, recognise, tokens::Tokens};
use crate::{Error, emitter::Emitter};

/// The share of idle lanes in the instructions that any lane ran, over those of `files` that are
/// Accel-Sim kernels.
pub(crate) fn idle_lanes(files: &[PathBuf], stop: &Arc<AtomicBool>) -> Result<Option<f64>, Error> {
    let (mut idle, mut all, mut touched) = (0u64, 0u64, Emitter::default());
    touched.set_line_bytes(128);
    for path in files {
        let mut lines = Lines::open(path, stop)?;
        if !matches!(recognise(lines.peek()?), Some(Format::Kernel)) {
            continue;
        }
        let (header, mut more) = Header::read(&mut lines)?;
        let raw = lines.line() != b"#BEGIN_TB";
        let ids = if raw || header.version < 3 { 4 } else { 0 };
        let mut parser = Parser::new(&header, raw);
        while more {
            if !lines.line().starts_with(b"#") && !lines.line().contains(&b'=') {
                let mut tokens = Tokens(lines.line());
                (0..ids).for_each(|_| _ = tokens.word());
                touched.clear();
                let parsed = parser.parse(tokens, &mut touched);
                let mask = parsed.map_err(|fault| lines.fault(fault))?.1.ran;
                if mask != 0 {
                    idle += u64::from(32 - mask.count_ones());
                    all += 32;
                }
            }
            more = lines.advance()?;
        }
    }
    Ok((all > 0).then(|| idle as f64 / all as f64))
}
