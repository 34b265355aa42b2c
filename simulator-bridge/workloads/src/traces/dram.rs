//! Ramulator and DRAMsim3 traces: one stream of requests, which becomes one warp.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::input::tokens::{Tokens, decimal, hexadecimal, integer, is_one_of, within_limit};
use crate::input::{AtLine, Lines, quoted};
use crate::stream::{Error, Steps};
use crate::traces::recording::{Action, RecordSorter, ReplayOptions, WarpId};

const REQUEST_BYTES: u64 = 64;
/// The default number of reads in flight. It is high because these traces record no dependencies.
const WINDOW: u32 = 64;

#[derive(Clone, Copy)]
enum Dialect {
    RamulatorMemory,
    RamulatorCpu,
    Ramulator2,
    Dramsim3,
}

/// The requests on one line of a trace, and the gap before them.
#[derive(Default)]
struct Entry {
    instructions_before: u64,
    arrival: u64,
    read: Option<u64>,
    write: Option<u64>,
}

impl Dialect {
    fn of(line: &[u8]) -> Option<Self> {
        use Dialect::*;
        let mut all = [RamulatorMemory, RamulatorCpu, Ramulator2, Dramsim3].into_iter();
        all.find(|dialect| dialect.parse(line).is_some())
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
        let access = |address, write: bool| Entry {
            read: (!write).then_some(address),
            write: write.then_some(address),
            ..Entry::default()
        };
        match self {
            _ if !rest.is_empty() => None,
            Self::RamulatorMemory if third.is_empty() && is_one_of(second, &["R", "W"]) => {
                Some(access(hexadecimal(first)?, is_one_of(second, &["W"])))
            }
            Self::Ramulator2 if third.is_empty() && is_one_of(first, &["LD", "ST"]) => {
                Some(access(integer(second)?, is_one_of(first, &["ST"])))
            }
            Self::Dramsim3 if second.first()?.is_ascii_alphabetic() => {
                let write = is_one_of(second, &["WRITE", "W", "P_MEM_WR", "BOFF"]);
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

/// Whether the line is in the one dialect that has only numbers, as an edge list does.
pub(crate) fn is_cpu_request(line: &[u8]) -> bool {
    Dialect::RamulatorCpu.parse(line).is_some()
}

/// Ramulator 2 also has a format that names channel, rank, bank and so on.
fn has_coordinates(line: &[u8]) -> bool {
    matches!(line, [b'R' | b'W', b' ', rest @ ..] if rest.contains(&b','))
}

pub(super) fn read(mut lines: Lines, options: ReplayOptions) -> Result<Steps, Error> {
    let mut sorter = RecordSorter::new(&options.target);
    let (mut dialect, mut now) = (None, None);
    while lines.advance()? {
        let line = lines.line();
        if line.starts_with(b"#") {
            continue;
        }
        dialect = dialect.or_else(|| Dialect::of(line));
        let Some(dialect) = dialect else {
            return Err(lines.error(
                "this Ramulator 2 trace has DRAM coordinates, which name no address",
                "export it as `LD ADDRESS` and `ST ADDRESS` lines",
            ));
        };
        let entry = dialect.parse(line).ok_or_else(|| {
            let cause = format!("expected {}, found {}", dialect.form(), quoted(line));
            let fix = "mend or remove the line; if it is the last, the file may be cut";
            lines.error(cause, fix)
        })?;
        let narrow = |gap: u64| {
            let cause = || format!("a gap of {gap} is past the limit of 2^32 - 1");
            u32::try_from(gap).map_err(|_| lines.error(cause(), "shorten the gap"))
        };
        // Time starts at the first request: a trace may have been taken late in a run.
        let idle = narrow(now.map_or(0, |now| entry.arrival.saturating_sub(now)))?;
        now = now.max(Some(entry.arrival));
        let compute = narrow(entry.instructions_before)?;
        let id = WarpId::default();
        if idle > 0 {
            sorter.push_action(id, Action::Idle(idle))?;
        }
        if compute > 0 {
            sorter.push_action(id, Action::Compute(compute))?;
        }
        for (kind, address) in [(OpKind::Load, entry.read), (OpKind::Store, entry.write)] {
            let Some(address) = address else { continue };
            let address = within_limit(address).at_line(&lines)? & !(REQUEST_BYTES - 1);
            sorter.touched.span(address, REQUEST_BYTES);
            sorter.push_action(id, Action::Operation(kind, Order::Weak, Scope::Sys))?;
        }
    }
    let recording = sorter.finish(&mut |_, _| {})?;
    let kernels = recording.into_kernels(&options, Some(WINDOW));
    let kernels = kernels.map(|(_, kernel)| kernel.named("requests"));
    Ok(Steps::of_kernels(kernels))
}
