//! The output of NVBit's `mem_trace` tool, mixed with the traced program's own.

use std::collections::HashMap;

use cohesim_protocols::OpKind;
use memchr::memmem;

use crate::input::tokens::{
    Tokens, decimal, hexadecimal, triple, within_limit, without_hex_prefix,
};
use crate::input::{AtLine, LineError, Lines, quoted};
use crate::stream::{Counts, Emitter, Error, Steps};
use crate::traces::contexts::Contexts;
use crate::traces::recording::{Action, Opcode, OpcodeClass, RecordSorter, ReplayOptions, WarpId};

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
    memmem::find(start, MARK).is_some() || memmem::find(start, b"NVBit (NVidia Binary").is_some()
}

pub(super) fn read(mut lines: Lines, options: ReplayOptions) -> Result<Steps, Error> {
    let mut sorter = RecordSorter::new(&options.target);
    let mut launches = Launches::default();
    let mark = memmem::Finder::new(MARK);
    while lines.advance()? {
        // The program may have left a line of its own unfinished.
        let line = lines.line();
        let Some(start) = mark.find(line) else {
            if lines.is_unterminated() && MARK.starts_with(line) {
                return Err(lines.expected("a whole line", line));
            }
            continue;
        };
        let rest = &line[start + MARK.len()..];
        let parsed = launches.read_line(rest, lines.is_unterminated(), &mut sorter.touched);
        if let Some((id, action)) = parsed.at_line(&lines)? {
            sorter.push_action(id, action)?;
        }
    }
    if launches.accessed.is_empty() {
        return Err(lines.error(
            "there is no MEMTRACE line with an access",
            "run the program with LD_PRELOAD=mem_trace.so and keep its standard output",
        ));
    }
    if launches.unknown > 0 {
        options.counts.add(Counts::UNKNOWN, launches.unknown);
    }
    let context_of = launches.contexts();
    let mut details = launches.into_details();
    let recording = sorter.finish(&mut |_, _| {})?;
    let mut turns = vec![Vec::new(); context_of.iter().max().map_or(0, |last| last + 1)];
    for (number, kernel) in recording.into_kernels(&options, Some(1)) {
        turns[context_of[number as usize]].push(match details.remove(&number) {
            Some(launch) => (kernel.named(&launch.name).with_warps(launch.warps))
                .with_resources(launch.shared_bytes, launch.registers),
            None => kernel.named(&format!("launch {number}")),
        });
    }
    let contexts = Contexts::new(turns.len(), options);
    let rounds = contexts.rounds(turns).into_iter();
    Ok(Steps::of_kernels(rounds.map(move |it| contexts.launch(it))))
}

#[derive(Default)]
struct Launches {
    announced: HashMap<LaunchId, Launch>,
    /// The number of each launch's kernel. A context's kernels run in the order of their first
    /// accesses.
    accessed: HashMap<LaunchId, u32>,
    /// How many accesses had an unknown opcode.
    unknown: u64,
}

impl Launches {
    fn read_line(
        &mut self,
        line: &[u8],
        unterminated: bool,
        touched: &mut Emitter,
    ) -> Result<Option<(WarpId, Action)>, LineError> {
        if self.announced.len().max(self.accessed.len()) > LAUNCH_LIMIT {
            let cause = format!("the file is past the limit of {LAUNCH_LIMIT} launches");
            return Err(LineError::new(cause, "trace fewer kernels"));
        }
        let mut tokens = Tokens(line);
        let [label, context, _, what] = [(); 4].map(|()| tokens.word());
        let context =
            || hexadecimal(context).ok_or_else(|| LineError::expected("a context", context));
        let has = |text: &[u8]| memmem::find(line, text).is_some();
        let names_a_launch = || has(b"_launch_id") || has(b" launch id");
        match (label, what) {
            (b"CTX", b"grid_launch_id") => self.read_access(context()?, tokens, touched).map(Some),
            (b"CTX", b"LAUNCH") => self.read_launch(context()?, line).map(|()| None),
            _ if (unterminated && b"CTX".starts_with(label)) || names_a_launch() => {
                let cause = format!("expected a launch or an access, found {}", quoted(line));
                Err(LineError::unknown(cause))
            }
            _ => Ok(None),
        }
    }

    fn read_launch(&mut self, context: u64, line: &[u8]) -> Result<(), LineError> {
        // The name may hold anything, so the fields after it are found from the end.
        let after = |label: &str| {
            let start = memmem::rfind(line, format!(" - {label} ").as_bytes());
            let start =
                start.ok_or_else(|| LineError::unknown(format!("the launch has no `{label}`")))?;
            Ok::<_, LineError>((start, Tokens(&line[start + label.len() + 4..])))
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
    ) -> Result<(WarpId, Action), LineError> {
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
        let (action, width) = match opcode.class() {
            OpcodeClass::Global(kind) | OpcodeClass::Generic(kind) => {
                (opcode.action(kind), opcode.width())
            }
            OpcodeClass::LoadToShared => (opcode.paired_action(), opcode.width()),
            // For a bulk copy, the tool prints the address of an operand and not those of the data.
            OpcodeClass::Other | OpcodeClass::Opaque | OpcodeClass::Bulk(_) => {
                self.unknown += 1;
                (Action::Compute(1), 0)
            }
            _ => (Action::Compute(1), 0),
        };
        let is_atomic = matches!(
            action,
            Action::Reduction(..) | Action::Operation(OpKind::Atomic, ..)
        );
        let whole = |word| {
            without_hex_prefix(word)
                .filter(|digits| digits.len() == 16)
                .and_then(hexadecimal)
        };
        for _ in 0..32 {
            let address = tokens.parse("32 addresses, each 0x and 16 digits", whole)?;
            if address == 0 || width == 0 {
                continue;
            }
            match is_atomic {
                true => touched.atomic_lane(within_limit(address)?, width),
                false => touched.span_anywhere(within_limit(address)?, width),
            };
        }
        tokens.parse("the end of the line after 32 addresses", |word| {
            word.is_empty().then_some(())
        })?;
        let next = self.accessed.len() as u32;
        let kernel = *self.accessed.entry((context, launch)).or_insert(next);
        Ok((WarpId::new(kernel, block, warp), action))
    }

    /// The context of each kernel. Contexts are numbered in the order of their first accesses.
    fn contexts(&self) -> Vec<usize> {
        let mut addresses = vec![0; self.accessed.len()];
        for (&(context, _), &kernel) in &self.accessed {
            addresses[kernel as usize] = context;
        }
        let mut numbers = HashMap::new();
        let number = |address| {
            let next = numbers.len();
            *numbers.entry(address).or_insert(next)
        };
        addresses.into_iter().map(number).collect()
    }

    /// The launch line of each kernel that has one.
    fn into_details(mut self) -> HashMap<u32, Launch> {
        // Older releases of NVBit print an id one higher on the launch line than on its accesses.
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
                let launch = self.announced.remove(&(context, id.wrapping_add(skew)))?;
                Some((kernel, launch))
            });
        details.collect()
    }
}

fn skip(tokens: &mut Tokens, words: &[&str]) -> Result<(), LineError> {
    words.iter().try_for_each(|expected| match tokens.word() {
        word if word == expected.as_bytes() => Ok(()),
        word => Err(LineError::expected(&format!("`{expected}`"), word)),
    })
}
