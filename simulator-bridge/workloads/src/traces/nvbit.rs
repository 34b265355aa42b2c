//! The output of NVBit's `mem_trace` tool, mixed with the traced program's own.

use std::collections::HashMap;

use cohesim_protocols::OpKind;
use memchr::memmem;

use super::opcode::{Meaning, Opcode};
use super::record::{Action, Record};
use super::recorder::{Lanes, Recorder, WarpId};
use super::tokens::{Tokens, decimal, hexadecimal, triple, within_limit, without_hex_prefix};
use super::{Fault, Options, lines::Lines};
use crate::{Counts, Error, Step, Steps, emitter::Emitter};

const MARK: &[u8] = b"MEMTRACE: ";
const LAUNCH_LIMIT: usize = 1 << 20;
const WARP_SLOTS: u64 = 64;

/// A context and a launch id.
type LaunchId = (u64, u64);

struct Launch {
    name: String,
    warps: u32,
    registers: u32,
    shared_bytes: u32,
}

pub(super) fn recognises(start: &[u8]) -> bool {
    [MARK, b"NVBit (NVidia Binary"]
        .iter()
        .any(|sign| memmem::find(start, sign).is_some())
}

pub(super) fn read(mut lines: Lines, options: Options) -> Result<Steps, Error> {
    let mut recorder = Recorder::new(&options.target);
    let mut launches = Launches::default();
    let mark = memmem::Finder::new(MARK);
    while lines.advance()? {
        // The program may have left a line of its own unfinished.
        let line = lines.line();
        let Some(start) = mark.find(line) else {
            if lines.is_unterminated() && MARK.starts_with(line) {
                return Err(lines.fault(Fault::expected("a whole line", line)));
            }
            continue;
        };
        let rest = &line[start + MARK.len()..];
        let parsed = launches.read_line(rest, lines.is_unterminated(), &mut recorder.touched);
        if let Some((id, action)) = parsed.map_err(|fault| lines.fault(fault))? {
            recorder.push(id, Lanes::default(), Record::plain(action))?;
        }
    }
    if launches.accessed.is_empty() {
        return Err(lines.fault(Fault::new(
            "there is no MEMTRACE line with an access",
            "run the program with LD_PRELOAD=mem_trace.so and keep its standard output",
        )));
    }
    if launches.unknown > 0 {
        options.counts.add(Counts::UNKNOWN, launches.unknown);
    }
    let mut details = launches.into_details();
    let window = Some(options.window.unwrap_or(1));
    let kernels = recorder
        .finish(|_, _| {})?
        .into_kernels(options.target, window);
    Ok(Steps::new(kernels.map(move |(extent, kernel)| {
        let kernel = match details.remove(&extent.kernel) {
            Some(launch) => (kernel.named(&launch.name).with_warps(launch.warps))
                .using(launch.shared_bytes, launch.registers),
            None => kernel.named(&format!("launch {}", extent.kernel)),
        };
        Ok(Step::Kernel(kernel.split(options.split.clone())))
    })))
}

#[derive(Default)]
struct Launches {
    announced: HashMap<LaunchId, Launch>,
    /// Kernels run in the order of their first accesses.
    accessed: HashMap<LaunchId, u32>,
    /// The accesses whose opcode is not known.
    unknown: u64,
}

impl Launches {
    fn read_line(
        &mut self,
        line: &[u8],
        unterminated: bool,
        touched: &mut Emitter,
    ) -> Result<Option<(WarpId, Action)>, Fault> {
        if self.announced.len().max(self.accessed.len()) > LAUNCH_LIMIT {
            let cause = format!("the file is past the limit of {LAUNCH_LIMIT} launches");
            return Err(Fault::new(cause, "trace fewer kernels"));
        }
        let mut tokens = Tokens(line);
        let [label, context, _, what] = [(); 4].map(|()| tokens.word());
        let context = || hexadecimal(context).ok_or_else(|| Fault::expected("a context", context));
        let names_a_launch = || {
            [b"_launch_id", b" launch id"]
                .iter()
                .any(|id| memmem::find(line, *id).is_some())
        };
        match (label, what) {
            (b"CTX", b"grid_launch_id") => self.read_access(context()?, tokens, touched).map(Some),
            (b"CTX", b"LAUNCH") => self.read_launch(context()?, line).map(|()| None),
            _ if (unterminated && b"CTX".starts_with(label)) || names_a_launch() => {
                Err(Fault::expected("a launch or an access", line))
            }
            _ => Ok(None),
        }
    }

    fn read_launch(&mut self, context: u64, line: &[u8]) -> Result<(), Fault> {
        // The name may hold anything, so the fields after it are found from the end.
        let after = |label: &str| {
            let start = memmem::rfind(line, format!(" - {label} ").as_bytes());
            let start =
                start.ok_or_else(|| Fault::damaged(format!("the launch has no `{label}`")))?;
            Ok::<_, Fault>((start, Tokens(&line[start + label.len() + 4..])))
        };
        let small = |word: &[u8]| u32::try_from(decimal(word)?).ok();
        let warps = |word: &[u8]| {
            let threads = triple(word)?.into_iter().try_fold(1, u64::checked_mul)?;
            Some(threads.div_ceil(32)).filter(|&warps| warps <= WARP_SLOTS)
        };
        let (name_end, mut id) = after("grid launch id")?;
        let Tokens(name) = after("Kernel name")?.1;
        let name = &name[..name.len().saturating_sub(line.len() - name_end)];
        let launch = Launch {
            name: String::from_utf8_lossy(name).into_owned(),
            warps: after("block size")?
                .1
                .parse("a block of at most 2048 threads", warps)? as u32,
            registers: after("nregs")?.1.parse("a count of registers", small)?,
            shared_bytes: after("shmem")?.1.parse("a count of bytes", small)?,
        };
        self.announced
            .insert((context, id.parse("a launch id", decimal)?), launch);
        Ok(())
    }

    fn read_access(
        &mut self,
        context: u64,
        mut tokens: Tokens,
        touched: &mut Emitter,
    ) -> Result<(WarpId, Action), Fault> {
        let launch = tokens.parse("a launch id", decimal)?;
        skip(&mut tokens, &["-", "CTA"])?;
        let block = tokens.parse("a block `x,y,z` within CUDA's limits on a grid", |word| {
            let [x, y, z] = triple(word)?;
            (x >> 32 == 0 && (y | z) >> 16 == 0).then_some(z << 48 | y << 32 | x)
        })?;
        skip(&mut tokens, &["-", "warp"])?;
        let slot = |word| decimal(word).filter(|&slot| slot < WARP_SLOTS);
        let warp = tokens.parse("a warp slot below 64", slot)? as u32;
        skip(&mut tokens, &["-"])?;
        let opcode = tokens.parse("an opcode", Opcode::new)?;
        skip(&mut tokens, &["-"])?;

        // The output does not say where the shared and local windows are, so generic is global.
        let operation = |kind: OpKind| {
            let (order, scope) = opcode.ordering(kind);
            Action::Operation(kind, order, scope)
        };
        let (action, width) = match opcode.meaning() {
            Meaning::Global(kind) | Meaning::Generic(kind) => (operation(kind), opcode.width()),
            Meaning::LoadToShared => (Action::Paired, opcode.width()),
            _ => (Action::Compute(1), 0),
        };
        self.unknown += u64::from(opcode.meaning() == Meaning::Other);
        let whole = |word| {
            without_hex_prefix(word)
                .filter(|digits| digits.len() == 16)
                .and_then(hexadecimal)
        };
        for _ in 0..32 {
            let address = tokens.parse("32 addresses, each 0x and 16 digits", whole)?;
            if address != 0 && width != 0 {
                touched.scatter(within_limit(address)?, width);
            }
        }
        tokens.parse("the end of the line after 32 addresses", |word| {
            word.is_empty().then_some(())
        })?;
        let next = self.accessed.len() as u32;
        let kernel = *self.accessed.entry((context, launch)).or_insert(next);
        Ok((
            WarpId {
                kernel,
                block,
                warp,
            },
            action,
        ))
    }

    /// The launch line of each kernel that has one.
    fn into_details(mut self) -> HashMap<u32, Launch> {
        // Older releases print an id one higher on the launch line than on its accesses.
        let matches = |skew: u64| {
            let known = |&&(context, id): &&LaunchId| {
                self.announced
                    .contains_key(&(context, id.wrapping_add(skew)))
            };
            self.accessed.keys().filter(known).count()
        };
        let skew = u64::from(matches(1) > matches(0));
        let details = self
            .accessed
            .iter()
            .filter_map(|(&(context, id), &kernel)| {
                Some((
                    kernel,
                    self.announced.remove(&(context, id.wrapping_add(skew)))?,
                ))
            });
        details.collect()
    }
}

fn skip(tokens: &mut Tokens, words: &[&str]) -> Result<(), Fault> {
    words.iter().try_for_each(|expected| match tokens.word() {
        word if word == expected.as_bytes() => Ok(()),
        word => Err(Fault::expected(&format!("`{expected}`"), word)),
    })
}
