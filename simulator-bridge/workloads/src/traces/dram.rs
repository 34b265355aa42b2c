//! Ramulator and DRAMsim3 traces: one stream of requests, which becomes one warp.

use cohesim_protocols::{OpKind, Order, Scope};

use super::record::{Action, Record};
use super::recorder::{Lanes, Recorder, WarpId};
use super::tokens::{Tokens, decimal, hexadecimal, integer, within_limit};
use super::{Fault, Options, lines::Lines, quoted};
use crate::{Error, Step, Steps};

const REQUEST_BYTES: u64 = 64;
/// These traces have no dependencies, so many reads overlap.
const WINDOW: u32 = 64;

#[derive(Clone, Copy)]
enum Dialect {
    RamulatorMemory,
    RamulatorCpu,
    Ramulator2,
    Dramsim3,
}

/// One line.
#[derive(Default)]
struct Entry {
    instructions_before: u64,
    arrival: u64,
    read: Option<u64>,
    write: Option<u64>,
}

impl Dialect {
    fn of(line: &[u8]) -> Option<Self> {
        let all = [
            Self::RamulatorMemory,
            Self::RamulatorCpu,
            Self::Ramulator2,
            Self::Dramsim3,
        ];
        all.into_iter()
            .find(|dialect| dialect.parse(line).is_some())
    }

    fn form(self) -> &'static str {
        match self {
            Self::RamulatorMemory => "Ramulator's `0xADDRESS R` or `0xADDRESS W`",
            Self::RamulatorCpu => "Ramulator's `INSTRUCTIONS READ_ADDRESS [WRITE_ADDRESS]`",
            Self::Ramulator2 => "Ramulator 2's `LD ADDRESS` or `ST ADDRESS`",
            Self::Dramsim3 => "DRAMsim3's `0xADDRESS OPERATION CYCLE`",
        }
    }

    fn parse(self, line: &[u8]) -> Option<Entry> {
        let mut tokens = Tokens(line);
        let [first, second, third, rest] = [(); 4].map(|()| tokens.word());
        let among = |word: &[u8], names: &[&str]| {
            names
                .iter()
                .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
        };
        let access = |address, write: bool| match write {
            true => Entry {
                write: Some(address),
                ..Entry::default()
            },
            false => Entry {
                read: Some(address),
                ..Entry::default()
            },
        };
        match self {
            _ if !rest.is_empty() => None,
            Self::RamulatorMemory if third.is_empty() && among(second, &["R", "W"]) => {
                Some(access(hexadecimal(first)?, among(second, &["W"])))
            }
            Self::Ramulator2 if third.is_empty() && among(first, &["LD", "ST"]) => {
                Some(access(integer(second)?, among(first, &["ST"])))
            }
            Self::Dramsim3 if second.first()?.is_ascii_alphabetic() => {
                let write = among(second, &["WRITE", "W", "P_MEM_WR", "BOFF"]);
                Some(Entry {
                    arrival: decimal(third)?,
                    ..access(hexadecimal(first)?, write)
                })
            }
            Self::RamulatorCpu => Some(Entry {
                instructions_before: decimal(first)?,
                arrival: 0,
                read: Some(integer(second)?),
                write: if third.is_empty() {
                    None
                } else {
                    Some(integer(third)?)
                },
            }),
            _ => None,
        }
    }
}

pub(super) fn is_request(line: &[u8]) -> bool {
    Dialect::of(line).is_some() || has_coordinates(line)
}

/// Ramulator 2 also has a format that names channel, rank, bank and so on.
fn has_coordinates(line: &[u8]) -> bool {
    matches!(line, [b'R' | b'W', b' ', rest @ ..] if rest.contains(&b','))
}

pub(super) fn read(mut lines: Lines, options: Options) -> Result<Steps, Error> {
    let mut recorder = Recorder::new(&options.target);
    let (mut dialect, mut now) = (None, None);
    while lines.advance()? {
        let line = lines.line();
        if line.starts_with(b"#") {
            continue;
        }
        dialect = dialect.or_else(|| Dialect::of(line));
        let Some(dialect) = dialect else {
            return Err(lines.fault(Fault::new(
                "this Ramulator 2 trace has DRAM coordinates, which name no address",
                "export it as `LD ADDRESS` and `ST ADDRESS` lines",
            )));
        };
        let entry = dialect.parse(line).ok_or_else(|| {
            let cause = format!("expected {}, found {}", dialect.form(), quoted(line));
            lines.fault(Fault::new(
                cause,
                "mend or remove the line; if it is the last, the file may be cut",
            ))
        })?;
        let narrow = |gap: u64| {
            let cause = || format!("a gap of {gap} is past the limit of 2^32 - 1");
            u32::try_from(gap).map_err(|_| lines.fault(Fault::new(cause(), "shorten the gap")))
        };
        // Time starts at the first request: a trace may have been taken late in a run.
        let idle = narrow(now.map_or(0, |now| entry.arrival.saturating_sub(now)))?;
        now = now.max(Some(entry.arrival));
        let compute = narrow(entry.instructions_before)?;
        let (id, lanes) = (WarpId::default(), Lanes::default());
        for (count, action) in [
            (idle, Action::Idle(idle)),
            (compute, Action::Compute(compute)),
        ] {
            if count > 0 {
                recorder.push(id, lanes, Record::plain(action))?;
            }
        }
        for (kind, address) in [(OpKind::Load, entry.read), (OpKind::Store, entry.write)] {
            let Some(address) = address else { continue };
            let address = within_limit(address).map_err(|fault| lines.fault(fault))?;
            recorder
                .touched
                .span(address & !(REQUEST_BYTES - 1), REQUEST_BYTES);
            recorder.push(
                id,
                lanes,
                Record::plain(Action::Operation(kind, Order::Weak, Scope::Sys)),
            )?;
        }
    }
    let window = Some(options.window.unwrap_or(WINDOW));
    let kernels = recorder
        .finish(|_, _| {})?
        .into_kernels(options.target, window);
    Ok(Steps::new(kernels.map(|(_, kernel)| {
        Ok(Step::Kernel(kernel.named("requests")))
    })))
}
