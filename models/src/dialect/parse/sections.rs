//! The sections of a `.litmus` file: its title, its initial state, and the table of its threads.

use itertools::Itertools;

use super::architecture::Dialect;
use super::claim::program_end;
use super::error::{Parsed, Problem, expected, malformed, unsupported};
use super::macros::{Definitions, Includer};
use super::marks::is_mark;
use super::reader::{Reader, thread_index};
use super::text::{is_identifier, number, split_guard, split_label};
use crate::dialect::spelling::{C_TYPES, TYPES};
use crate::test::{Declaration, Instruction, Placement, Thread, Type, Value, Variable};

const MAX_THREADS: usize = 32;
const MAX_ROWS: usize = 256;
/// A test's name is bounded because each expanded line carries a copy.
const MAX_NAME_BYTES: usize = 256;

impl<'a> Reader<'a> {
    pub(super) fn file(&mut self, text: &'a str, includer: Includer) -> Parsed<'a, ()> {
        self.title(text)?;
        let Some((preamble, rest)) = text.split_once('{') else {
            let cause = "there is no initial state; add `{ }` before the threads";
            return malformed(&text[text.len()..], cause);
        };
        let Some((initial, rest)) = rest.split_once('}') else {
            return malformed(&rest[..0], "the initial state is never closed; add `}`");
        };
        let (program, claim) = rest.split_at(program_end(rest));
        let mut rows = rows(program).into_iter();
        let Some(header) = rows.next() else {
            return malformed(claim, "there are no threads; add a row such as `P0 | P1 ;`");
        };
        self.header(header)?;
        let definitions = match self.dialect {
            Dialect::Ptx => Definitions::read(preamble, &self.test.name, includer).or_else(
                |(line, cause)| {
                    malformed(preamble.lines().nth(line - 1).unwrap_or(preamble), cause)
                },
            )?,
            _ => Definitions::default(),
        };
        self.aliases = definitions.aliases.clone();
        let items = initial.split(';').map(str::trim);
        for item in items.filter(|item| !item.is_empty()) {
            self.initial(item)?;
        }
        self.declared = self.test.locations.len();
        let mut columns = vec![Vec::new(); self.test.threads.len()];
        for (count, row) in rows.enumerate() {
            let cells = cells(row)?;
            if count == MAX_ROWS {
                let cause = format!("the program is over the limit of {MAX_ROWS} rows; shorten it");
                return malformed(row.trim(), cause);
            }
            if cells.len() != columns.len() {
                let (found, wanted) = (cells.len(), columns.len());
                return malformed(
                    row.trim(),
                    format!(
                        "expected {wanted} cells, found {found}; give each thread one cell, with `|` between them and `;` at the end"
                    ),
                );
            }
            for (column, cell) in columns.iter_mut().zip(cells) {
                column.push(cell);
            }
        }
        let has_mark =
            (columns.iter().flatten()).any(|cell| is_mark(split_guard(split_label(cell).1).1));
        let has_warp = self.test.threads.iter().any(|it| it.warp.is_some());
        if self.dialect == Dialect::Ptx && (has_mark || has_warp || !definitions.is_empty()) {
            self.expanded(&columns, &definitions, text)?;
        } else {
            for (thread, column) in columns.iter().enumerate() {
                self.column(thread, column)?;
            }
        }

        self.finish_cores(header)?;
        if self.test.has_properties() && self.test.has_barrier() {
            let what = "barrier in a test with marks, assertions or warps";
            return Err(Problem::Unsupported(header.trim(), what.to_owned()));
        }
        self.test.infer_types(match self.dialect {
            Dialect::Ptx => |ty| ty,
            // herd7 shows an x86 variable as an `int` unless it is declared.
            Dialect::X86 | Dialect::X86_64 => |ty| if ty.bits() < 64 { ty.signed() } else { ty },
        });
        self.claim(claim)
    }

    /// Gives the accesses of the threads on cores their order and scope. `header` is the threads' row.
    fn finish_cores(&mut self, header: &'a str) -> Parsed<'a, ()> {
        for (index, thread) in self
            .test
            .threads
            .iter_mut()
            .enumerate()
            .filter(|it| it.1.is_core)
        {
            if thread
                .code
                .iter()
                .any(|it| matches!(it, Instruction::Barrier(_)))
            {
                return malformed(
                    header.trim(),
                    format!(
                        "P{index} runs on a core, which is in no CTA and so has no barrier; use a flag"
                    ),
                );
            }
            thread.move_to_core();
        }
        Ok(())
    }

    pub(super) fn title(&mut self, text: &'a str) -> Parsed<'a, ()> {
        /// The architectures of herd7 and its relatives, and of Dartagnan.
        const OTHERS: [&str; 23] = [
            "AARCH32",
            "AARCH64",
            "ARM",
            "ASL",
            "BELL",
            "BPF",
            "C",
            "C11",
            "CPP",
            "CPP11",
            "CUDA",
            "GPU_PTX",
            "JAVA",
            "LINUX",
            "LISA",
            "LLVM",
            "LOONGARCH",
            "MIPS",
            "OPENCL",
            "PPC",
            "RISCV",
            "SPIRV",
            "VULKAN",
        ];
        let line = text.trim_start().split(['\n', '{']).next().unwrap_or(text);
        let mut words = line.split_whitespace();
        let architecture = words.next().unwrap_or(line);
        self.test.name = words.next().unwrap_or_default().to_owned();
        self.dialect = match architecture.to_ascii_uppercase().as_str() {
            "X86" => Dialect::X86,
            "X86_64" => Dialect::X86_64,
            "PTX" => Dialect::Ptx,
            other if OTHERS.contains(&other) => return unsupported(architecture, "dialect"),
            _ => {
                return expected(architecture, "`X86`, `X86_64` or `PTX` and the test's name");
            }
        };
        if self.test.name.is_empty() {
            let cause = format!("the test has no name; write `{architecture} NAME`");
            return malformed(line, cause);
        } else if self.test.name.len() > MAX_NAME_BYTES {
            let cause = format!("the test's name is over the limit of {MAX_NAME_BYTES} bytes");
            return malformed(line, cause);
        }
        Ok(())
    }

    fn header(&mut self, row: &'a str) -> Parsed<'a, ()> {
        for (index, cell) in cells(row)?.into_iter().enumerate() {
            if index == MAX_THREADS {
                return malformed(
                    cell,
                    format!("the test is over the limit of {MAX_THREADS} threads; remove some"),
                );
            }
            let (name, place) = cell
                .split_once('@')
                .map_or((cell, None), |(name, place)| (name, Some(place)));
            if thread_index(name) != Some(index) {
                return expected(cell, &format!("thread `P{index}`"));
            }
            let thread = match place.map(|it| (it, core_dialect(it, self.dialect))) {
                None => Thread::new(None),
                Some((place, None)) => placed_thread(place, self.dialect)?,
                Some((_, Some(dialect))) => {
                    self.other_dialects.insert(index, dialect);
                    Thread {
                        is_core: true,
                        ..Thread::new(None)
                    }
                }
            };
            let mut others = self.test.threads.iter().filter_map(|it| it.placement);
            if let Some(own) = thread.placement
                && others.any(|it| {
                    (it.gpu, it.cta) == (own.gpu, own.cta)
                        && it.cluster.is_some() != own.cluster.is_some()
                })
            {
                let cause = format!(
                    "cta {} of gpu {} is placed both with a cluster and without; name the cluster of each thread",
                    own.cta, own.gpu
                );
                return malformed(cell, cause);
            }
            self.test.threads.push(thread);
        }
        Ok(())
    }

    fn initial(&mut self, item: &'a str) -> Parsed<'a, ()> {
        if item.contains(['@', '*', '&'])
            || item
                .split_once('[')
                .is_some_and(|(name, _)| name.ends_with(char::is_alphanumeric))
        {
            return unsupported(item, "alias, pointer or array");
        }
        let (mut name, value) = item.split_once('=').map_or((item, None), |(name, value)| {
            (name.trim(), Some(value.trim()))
        });
        let mut words = Vec::new();
        while let Some((word, rest)) = name.split_once(char::is_whitespace)
            && is_type(word)
        {
            words.push(word);
            name = rest.trim_start();
        }
        let variable = self.variable(name)?;
        self.declare(variable, &words, item)?;
        match (variable, value) {
            (_, None) => {}
            (Variable::Register(thread, register), Some(value))
                if is_identifier(value) && self.dialect_of(thread) != Dialect::Ptx =>
            {
                let location = self.location(value)?;
                match self.pointee(thread, register) {
                    None => self.pointers.push((thread, register, location)),
                    Some(earlier) if earlier == location => {}
                    Some(_) => {
                        return malformed(item, "the register is given two addresses; keep one");
                    }
                }
            }
            (_, Some(value)) if is_identifier(value) => {
                return unsupported(item, "address as a value");
            }
            (variable, Some(value)) => self.set_initial(variable, number(value)?, item)?,
        }
        Ok(())
    }

    /// Gives a variable the type that `words` spell, if they spell one.
    fn declare(&mut self, variable: Variable, words: &[&str], at: &'a str) -> Parsed<'a, ()> {
        let sized = words.iter().find_map(|word| match word.strip_prefix('.') {
            Some(name) => TYPES.read(name),
            None => C_TYPES.read(word),
        });
        if sized.is_none() && words.iter().any(|word| word.ends_with("_t")) {
            return unsupported(at, "type");
        }
        let int = Type::Signed(32);
        self.test.declaration_mut(variable).ty = match sized {
            _ if words.contains(&"unsigned") => sized.unwrap_or(int).unsigned(),
            None if words.contains(&"signed") => int,
            Some(ty) => ty,
            None => return Ok(()),
        };
        Ok(())
    }

    /// Sets an initial value. Two names that an alias has joined must not be given different ones.
    fn set_initial(&mut self, variable: Variable, value: Value, item: &'a str) -> Parsed<'a, ()> {
        let Declaration { name, initial, ty } = self.test.declaration_mut(variable);
        let value = ty.cast(value);
        if !self.given.insert(variable)
            && *initial != value
            && let Some(alias) = self.aliases.of(name).next()
        {
            let cause = format!(
                "`{name}`, which has the alias `{alias}`, is given both {initial} and {value}; keep one"
            );
            return malformed(item, cause);
        }
        *initial = value;
        Ok(())
    }
}

/// Splits a program into rows. A `;` ends one, except in x86's `lock; inc`.
fn rows(program: &str) -> Vec<&str> {
    let (mut rows, mut start) = (Vec::new(), 0);
    for (end, _) in program.match_indices(';') {
        let last_cell = program[start..end]
            .rsplit(['|', ':', ';'])
            .next()
            .unwrap_or_default();
        if !last_cell.trim().eq_ignore_ascii_case("lock") {
            rows.push(&program[start..end]);
            start = end + 1;
        }
    }
    rows.push(&program[start..]);
    rows.retain(|row| !row.trim().is_empty());
    rows
}

fn cells(row: &str) -> Parsed<'_, Vec<&str>> {
    let cells = row.split('|').map(str::trim).collect_vec();
    match cells.iter().find(|cell| cell.contains('\n')) {
        Some(cell) => malformed(cell, "the row runs into the next line; end it with `;`"),
        None => Ok(cells),
    }
}

/// Whether `word` is a part of a declaration's type, as C or PTX spells one.
fn is_type(word: &str) -> bool {
    const OTHERS: [&str; 5] = ["unsigned", "signed", "volatile", ".global", ".reg"];
    word.ends_with("_t")
        || C_TYPES.read(word).is_some()
        || OTHERS.contains(&word)
        || word
            .strip_prefix('.')
            .is_some_and(|it| TYPES.read(it).is_some())
}

/// The dialect of a thread whose placement puts it on a core. With `core` it is that of the title.
fn core_dialect(placement: &str, title: Dialect) -> Option<Dialect> {
    match placement.trim().to_ascii_lowercase().as_str() {
        "x86" => Some(Dialect::X86),
        "x86_64" => Some(Dialect::X86_64),
        "core" => Some(title),
        _ => None,
    }
}

/// Parses a placement such as `cta 0,gpu 1` or `cta 0,cluster 0,gpu 1,warp 0`, in any order.
fn placed_thread(text: &str, dialect: Dialect) -> Parsed<'_, Thread> {
    let level = |wanted: &str| {
        text.split(',').find_map(|part| {
            let (name, number) = part.trim().split_at_checked(wanted.len())?;
            name.eq_ignore_ascii_case(wanted)
                .then(|| number.trim().parse().ok())?
        })
    };
    let warp = level("warp").filter(|_| dialect == Dialect::Ptx);
    let cluster = level("cluster");
    let others = text.split(',').count() - warp.iter().chain(&cluster).count();
    match (level("cta"), level("gpu"), others) {
        (Some(cta), Some(gpu), 2) => Ok(Thread {
            warp,
            ..Thread::new(Some(Placement { gpu, cluster, cta }))
        }),
        (Some(_), Some(_), _) => unsupported(text, "placement"),
        _ => expected(
            text,
            "a placement such as `cta 0,gpu 0`, or for a core `x86` or `x86_64`",
        ),
    }
}
