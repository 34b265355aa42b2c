//! Reads the X86, X86_64 and PTX dialects of `.litmus` files.

mod aliases;
mod claim;
mod columns;
mod lowering;
mod macros;
mod marks;
mod ptx;
mod text;
mod x86;

use std::collections::HashSet;

use itertools::Itertools;

use self::aliases::Aliases;
use self::macros::{Definitions, Includer};
use self::text::{Fault, Parsed, is_identifier, malformed, number, unsupported};
use crate::{
    Cell, Instruction, Location, Macros, Placement, Register, Test, Thread, Value, Variable,
};

/// The longest file that is read, in bytes.
pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_THREADS: usize = 32;
const MAX_ROWS: usize = 256;
const MAX_CELLS: usize = 256;
/// Each expanded line carries the test's name.
const MAX_NAME_BYTES: usize = 256;

/// Why a file gave no [`Test`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// It is not a litmus test, or it is past a limit.
    #[error("line {line}: {message}")]
    #[non_exhaustive]
    Malformed {
        /// Counted from 1.
        line: usize,
        /// The cause and a likely fix.
        message: String,
    },
    /// It uses something that is not modelled.
    #[error("line {line}: unsupported {what}")]
    #[non_exhaustive]
    Unsupported {
        /// Counted from 1.
        line: usize,
        /// The name on the test's first line.
        test: String,
        /// The instruction or feature, by name.
        what: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    X86,
    X86_64,
    Ptx,
}

/// A test as far as it has been read. Every `&str` is a slice of the file, so it knows its line.
struct Reader<'a> {
    dialect: Dialect,
    test: Test,
    /// Registers that start with the address of a location. They may only be dereferenced.
    pointers: Vec<(usize, Register, Location)>,
    /// The width at which each location has been accessed.
    widths: Vec<(Location, u8)>,
    /// The current thread's jumps, with the labels that they name.
    jumps: Vec<(usize, &'a str)>,
    /// How many locations the initial state names.
    declared: usize,
    /// The variables to which the initial state has given a value.
    given: HashSet<Variable>,
    aliases: Aliases,
}

impl Test {
    /// Reads the text of a `.litmus` file. It may include only built-in macros.
    pub fn parse(source: &str) -> Result<Self, ParseError> {
        Self::including(source, &|name| {
            Macros::built_in(name).ok_or_else(|| format!("there are no built-in macros `{name}`"))
        })
    }

    /// The same, with `macros` in place of whatever it includes.
    #[doc(hidden)]
    pub fn parse_with(source: &str, macros: &Macros) -> Result<Self, ParseError> {
        Self::including(source, &|_| Ok(macros.clone()))
    }

    pub(crate) fn including(source: &str, includer: Includer) -> Result<Self, ParseError> {
        let mut test = Self::unpruned(source, includer)?;
        match test.has_properties() {
            true => test.prune(),
            false => test.threads.iter_mut().for_each(|it| it.origins.clear()),
        }
        Ok(test)
    }

    pub(crate) fn unpruned(source: &str, includer: Includer) -> Result<Self, ParseError> {
        let (text, summary) = text::without_remarks(source)?;
        let mut reader = Reader::new();
        reader.test.summary = summary;
        match reader.file(text.trim_end(), includer) {
            Ok(()) => Ok(reader.test),
            Err(fault) => Err(Fault::locate(fault, &text, reader.test.name)),
        }
    }
}

impl<'a> Reader<'a> {
    fn new() -> Self {
        Self {
            dialect: Dialect::Ptx,
            test: Test::new(""),
            pointers: Vec::new(),
            widths: Vec::new(),
            jumps: Vec::new(),
            declared: 0,
            given: HashSet::new(),
            aliases: Aliases::default(),
        }
    }

    fn file(&mut self, text: &'a str, includer: Includer) -> Parsed<'a, ()> {
        self.title(text)?;
        let Some((preamble, rest)) = text.split_once('{') else {
            return malformed(
                &text[text.len()..],
                "there is no initial state; add `{ }` before the threads",
            );
        };
        let Some((initial, rest)) = rest.split_once('}') else {
            return malformed(&rest[..0], "the initial state is never closed; add `}`");
        };
        let (program, claim) = rest.split_at(claim::start(rest));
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
        for item in initial
            .split(';')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            self.initial(item)?;
        }
        self.declared = self.test.locations.len();
        let mut columns = vec![Vec::new(); self.test.threads.len()];
        for (count, row) in rows.enumerate() {
            let cells = cells(row)?;
            if count == MAX_ROWS {
                return malformed(
                    row.trim(),
                    format!("the program is over the limit of {MAX_ROWS} rows; shorten it"),
                );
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
            columns
                .iter_mut()
                .zip(cells)
                .for_each(|(column, cell)| column.push(cell));
        }
        let has_mark = (columns.iter().flatten()).any(|cell| marks::is_mark(split_label(cell).1));
        let has_warp = self.test.threads.iter().any(|it| it.warp.is_some());
        if self.dialect == Dialect::Ptx && (has_mark || has_warp || !definitions.is_empty()) {
            self.expanded(&columns, &definitions, text)?;
        } else {
            for (thread, column) in columns.iter().enumerate() {
                self.column(thread, column)?;
            }
        }
        let mut code = self.test.threads.iter().flat_map(|thread| &thread.code);
        if self.test.has_properties() && code.any(|it| matches!(it, Instruction::Barrier(_))) {
            let what = "barrier in a test with marks, assertions or warps";
            return Err(Fault::Unsupported(header.trim(), what.to_owned()));
        }
        self.claim(claim)
    }

    fn title(&mut self, text: &'a str) -> Parsed<'a, ()> {
        const OTHERS: [&str; 13] = [
            "AARCH64", "ARM", "PPC", "RISCV", "MIPS", "C", "LISA", "BPF", "OPENCL", "VULKAN",
            "GPU_PTX", "JAVA", "ASL",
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
                return text::expected(
                    architecture,
                    "`X86`, `X86_64` or `PTX` and the test's name",
                );
            }
        };
        if self.test.name.is_empty() {
            return malformed(
                line,
                format!("the test has no name; write `{architecture} NAME`"),
            );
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
                return text::expected(cell, &format!("thread `P{index}`"));
            }
            let thread = place.map_or(Ok(Thread::new(None)), |it| placed(it, self.dialect))?;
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
        while let Some((word, rest)) = name.split_once(char::is_whitespace)
            && is_type(word)
        {
            name = rest.trim_start();
        }
        match (self.variable(name)?, value) {
            (_, None) => {}
            (Variable::Register(thread, register), Some(value))
                if is_identifier(value) && self.dialect != Dialect::Ptx =>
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
            (variable, Some(value)) => self.give(variable, number(value)?, item)?,
        }
        Ok(())
    }

    fn give(&mut self, variable: Variable, value: Value, item: &'a str) -> Parsed<'a, ()> {
        let cell = match variable {
            Variable::Register(thread, it) => &mut self.test.threads[thread].registers[it.0],
            Variable::Memory(it) => &mut self.test.locations[it.0],
        };
        let Cell { name, initial } = cell;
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

    /// Notes that the thread's next instruction jumps to `label`, and gives a target for now.
    fn jump_to(&mut self, thread: usize, label: &'a str) -> usize {
        self.jumps
            .push((self.test.threads[thread].code.len(), label));
        0
    }

    /// `x`, `[x]`, `0:reg` or `P0:reg`.
    fn variable(&mut self, text: &'a str) -> Parsed<'a, Variable> {
        let Some((thread, register)) = text.split_once(':') else {
            return self
                .location(text::inside(text, '[', ']').unwrap_or(text))
                .map(Variable::Memory);
        };
        match thread_index(thread).filter(|&index| index < self.test.threads.len()) {
            Some(thread) => Ok(Variable::Register(
                thread,
                self.register(thread, register.trim())?,
            )),
            None => text::expected(
                thread,
                &format!("a thread from P0 to P{}", self.test.threads.len() - 1),
            ),
        }
    }

    fn location(&mut self, name: &'a str) -> Parsed<'a, Location> {
        if !is_identifier(name) {
            return text::expected(name, "a location such as `x`");
        }
        let location = self.test.location(self.aliases.resolve(name));
        within_limit(location.0, name).map(|()| location)
    }

    fn register(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Register> {
        let name = text.trim_start_matches('%');
        let name = match self.dialect {
            Dialect::Ptx => is_identifier(name).then_some(name),
            dialect => x86::register(dialect, name).map(|(name, _)| name),
        };
        let Some(name) = name else {
            return text::expected(text, "a register");
        };
        let register = self.test.threads[thread].register(self.aliases.resolve(name));
        within_limit(register.0, text).map(|()| register)
    }

    fn pointee(&self, thread: usize, register: Register) -> Option<Location> {
        self.pointers
            .iter()
            .find(|pointer| (pointer.0, pointer.1) == (thread, register))
            .map(|pointer| pointer.2)
    }
}

fn within_limit(index: usize, name: &str) -> Parsed<'_, ()> {
    if index < MAX_CELLS {
        return Ok(());
    }
    malformed(
        name,
        format!(
            "`{name}` is over the limit of {MAX_CELLS} locations, or registers in a thread; remove some"
        ),
    )
}

/// A `;` ends a row, except in x86's `lock; inc`.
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

fn split_label(cell: &str) -> (Option<&str>, &str) {
    match cell.split_once(':') {
        Some((label, rest)) if is_identifier(label.trim().trim_start_matches('.')) => {
            (Some(label.trim()), rest.trim())
        }
        _ => (None, cell),
    }
}

fn thread_index(name: &str) -> Option<usize> {
    let name = name.trim();
    name.strip_prefix(['P', 'p']).unwrap_or(name).parse().ok()
}

fn is_type(word: &str) -> bool {
    word.ends_with("_t") || ["int", "long", "unsigned", "signed", "volatile"].contains(&word)
}

/// A thread at `cta 0,gpu 1` or `cta 0,gpu 1,warp 0`, in any order.
fn placed(text: &str, dialect: Dialect) -> Parsed<'_, Thread> {
    let level = |wanted: &str| {
        text.split(',').find_map(|part| {
            let (name, number) = part.trim().split_at_checked(wanted.len())?;
            name.eq_ignore_ascii_case(wanted)
                .then(|| number.trim().parse().ok())?
        })
    };
    let warp = level("warp").filter(|_| dialect == Dialect::Ptx);
    let others = text.split(',').count() - usize::from(warp.is_some());
    match (level("cta"), level("gpu"), others) {
        (Some(cta), Some(gpu), 2) => Ok(Thread {
            warp,
            ..Thread::new(Some(Placement { gpu, cta }))
        }),
        (Some(_), Some(_), _) => unsupported(text, "placement"),
        _ => text::expected(text, "a placement such as `cta 0,gpu 0`"),
    }
}
