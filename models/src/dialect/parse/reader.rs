//! The parser's state, and its symbol table of locations and registers.

use std::collections::{HashMap, HashSet};

use super::aliases::Aliases;
use super::architecture::{Dialect, x86_register};
use super::error::{Parsed, expected, malformed, unsupported};
use super::text::{inside, is_identifier};
use crate::test::{Location, Register, Test, Type, Variable};

const MAX_VARIABLES: usize = 256;

/// A test as far as it has been read. Every `&str` is a slice of the file, so it knows its line.
pub(super) struct Reader<'a> {
    /// The dialect of the title.
    pub dialect: Dialect,
    /// The threads that are written in another dialect than that.
    pub other_dialects: HashMap<usize, Dialect>,
    pub test: Test,
    /// Registers that start with the address of a location. They may only be dereferenced.
    pub pointers: Vec<(usize, Register, Location)>,
    /// The width in bits at which each location has been accessed.
    pub widths: HashMap<Location, u8>,
    /// The current thread's jumps, with the labels that they name, or `None` for the thread's end.
    pub jumps: Vec<(usize, Option<&'a str>)>,
    /// How many locations the initial state names.
    pub declared: usize,
    /// The variables to which the initial state has given a value.
    pub given: HashSet<Variable>,
    pub aliases: Aliases,
}

impl<'a> Reader<'a> {
    pub fn new() -> Self {
        Self {
            dialect: Dialect::Ptx,
            other_dialects: HashMap::new(),
            test: Test::new(""),
            pointers: Vec::new(),
            widths: HashMap::new(),
            jumps: Vec::new(),
            declared: 0,
            given: HashSet::new(),
            aliases: Aliases::default(),
        }
    }

    pub fn dialect_of(&self, thread: usize) -> Dialect {
        *self.other_dialects.get(&thread).unwrap_or(&self.dialect)
    }

    /// Notes that the thread's next instruction jumps to `label`, and gives a placeholder target.
    pub fn jump_to(&mut self, thread: usize, label: Option<&'a str>) -> usize {
        self.jumps
            .push((self.test.threads[thread].code.len(), label));
        0
    }

    /// Notes an access of type `ty`. A location has one width, and a narrower write would leave a
    /// part of its initial value.
    pub fn note_access(
        &mut self,
        location: Location,
        ty: Type,
        writes: bool,
        text: &'a str,
    ) -> Parsed<'a, ()> {
        let is_partial = writes && !self.test.locations[location.0].fits_access(ty);
        match ty.is_given()
            && (*self.widths.entry(location).or_insert(ty.bits()) != ty.bits() || is_partial)
        {
            true => unsupported(text, "mixed-size access"),
            false => Ok(()),
        }
    }

    /// Parses `x`, `[x]`, `0:reg` or `P0:reg`.
    pub fn variable(&mut self, text: &'a str) -> Parsed<'a, Variable> {
        let Some((thread, register)) = text.split_once(':') else {
            return self
                .location(inside(text, '[', ']').unwrap_or(text))
                .map(Variable::Memory);
        };
        match thread_index(thread).filter(|&index| index < self.test.threads.len()) {
            Some(thread) => Ok(Variable::Register(
                thread,
                self.register(thread, register.trim())?,
            )),
            None => expected(
                thread,
                &format!("a thread from P0 to P{}", self.test.threads.len() - 1),
            ),
        }
    }

    pub fn location(&mut self, name: &'a str) -> Parsed<'a, Location> {
        if !is_identifier(name) {
            return expected(name, "a location such as `x`");
        }
        let location = self.test.location(self.aliases.resolve(name));
        within_limit(location.0, name).map(|()| location)
    }

    pub fn register(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Register> {
        let name = text.trim_start_matches('%');
        let name = match self.dialect_of(thread) {
            Dialect::Ptx => is_identifier(name).then_some(name),
            dialect => x86_register(dialect, name).map(|(name, _)| name),
        };
        let Some(name) = name else {
            return expected(text, "a register");
        };
        let register = self.test.threads[thread].register(self.aliases.resolve(name));
        within_limit(register.0, text).map(|()| register)
    }

    /// The location whose address a register starts with.
    pub fn pointee(&self, thread: usize, register: Register) -> Option<Location> {
        self.pointers
            .iter()
            .find(|pointer| (pointer.0, pointer.1) == (thread, register))
            .map(|pointer| pointer.2)
    }
}

fn within_limit(index: usize, name: &str) -> Parsed<'_, ()> {
    if index < MAX_VARIABLES {
        return Ok(());
    }
    malformed(
        name,
        format!(
            "`{name}` is over the limit of {MAX_VARIABLES} locations, or registers in a thread; remove some"
        ),
    )
}

pub(super) fn thread_index(name: &str) -> Option<usize> {
    let name = name.trim();
    name.strip_prefix(['P', 'p']).unwrap_or(name).parse().ok()
}
