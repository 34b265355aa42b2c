//! The code of a transaction, with its algorithm's macros expanded, and the buffers that its
//! locations stand for.

use std::collections::HashMap;

use cohesim_models::{
    Alu, Instruction, Location, Macros, Mark, ParseError, Test, Thread, Update as Change, Value,
};

use super::data_structure::{DataStructure, Transaction};
use crate::builder::{Array, HostProgram};
use crate::stream::{Distribution, Update};

/// The name of the lock table in a transaction's text. It is the one table in which several words
/// may share an entry.
const LOCK_TABLE: &str = "lock";

/// The array that a location of the text stands for.
#[derive(Clone, Copy)]
struct Binding {
    array: Array,
    /// Which of a transaction's words picks the entry among `entries`.
    word: usize,
    entries: u64,
}

/// One way to run a transaction, which is one thread of the litmus text.
pub(super) struct CodePath {
    pub thread: Thread,
    /// The index of the register `r0`, which holds the transaction's argument.
    pub argument: usize,
    /// For each instruction at which a thread waits for its warp, its position in the text. The end
    /// of the code comes last.
    pub stops: Vec<Option<u32>>,
}

pub(super) struct TransactionCode {
    pub paths: Vec<CodePath>,
    pub data: Array,
    pub locks: u64,
    /// The bits of a word that are its value.
    pub value_bits: u32,
    bindings: Vec<Binding>,
}

impl TransactionCode {
    pub const END: u32 = u32::MAX;

    pub fn new(
        algorithm: &Macros,
        structure: &DataStructure,
        locks: u64,
        host: &mut HostProgram,
    ) -> Result<Self, String> {
        let (name, text) = structure.text();
        let test = Test::parse_with(text, algorithm).map_err(|error| match error {
            // The error's line is in the built-in text, and would mean nothing to the user.
            ParseError::Malformed { message, .. } => message,
            ParseError::Unsupported { what, .. } => format!("unsupported {what}"),
            other => other.to_string(),
        })?;
        let mut code = test.threads.iter().flat_map(|thread| &thread.code);
        if code.clone().any(|op| update(op.map(|_| 0)).is_none()) {
            return Err("only the atomics `exch`, `add`, `or` and `cas` can be timed".to_owned());
        } else if !code.any(|op| *op == Instruction::Mark(Mark::Commit)) {
            return Err("it never reaches a `tx.commit`".to_owned());
        }
        let data = host.tracked(name, structure.words, Distribution::Split);
        let words = &test.locations[..Transaction::default().words.len()];
        let word_of = |name: &str| words.iter().position(|word| word.name == name);
        let mut tables = HashMap::new();
        let bindings = test.locations.iter().map(|cell| {
            let entry = cell.name.rsplit_once('_');
            let entry = entry.and_then(|(table, word)| Some((table, word_of(word)?)));
            let (array, word, entries) = match (word_of(&cell.name), entry) {
                (Some(word), _) => (data, word, structure.words),
                (_, Some((table, word))) => {
                    let entries = if table == LOCK_TABLE {
                        locks
                    } else {
                        structure.words
                    };
                    let allocate = || host.tracked(table, entries, Distribution::Split);
                    (*tables.entry(table).or_insert_with(allocate), word, entries)
                }
                _ => (host.tracked(&cell.name, 1, Distribution::Gpu(0)), 0, 1),
            };
            Binding {
                array,
                word,
                entries,
            }
        });
        Ok(Self {
            bindings: bindings.collect(),
            paths: test.threads.iter().cloned().map(CodePath::new).collect(),
            data,
            locks,
            value_bits: test.words.get(&Location(0)).map_or(!0, |&bits| bits as u32),
        })
    }

    #[inline]
    pub fn address(&self, location: Location, transaction: &Transaction) -> u64 {
        let binding = self.bindings[location.0];
        binding
            .array
            .at(transaction.words[binding.word] % binding.entries)
    }
}

impl CodePath {
    fn new(mut thread: Thread) -> Self {
        let stop = |pc| thread.stops_at(pc).then(|| thread.rank(pc) as u32);
        let stops = (0..thread.code.len()).map(stop);
        Self {
            stops: stops.chain([Some(TransactionCode::END)]).collect(),
            argument: thread.register("r0").0,
            thread,
        }
    }
}

/// What an instruction does to its word, or `None` if the timing model has no such update. Memory
/// keeps a value's low 32 bits.
#[inline]
pub(super) fn update(op: Instruction<Value>) -> Option<Update> {
    let change = match op {
        Instruction::Store { value, .. } => Change::Exchange(value),
        Instruction::Atomic { update, .. } => update,
        _ => return Some(Update::Keep),
    };
    Some(match change {
        Change::Exchange(value) => Update::Set(value as u32),
        Change::Combine(Alu::Add, value) => Update::Add(value as u32),
        Change::Combine(Alu::Or, value) => Update::Or(value as u32),
        Change::CompareAndSwap { expected, new } => Update::CompareAndSwap {
            expected: expected as u32,
            new: new as u32,
        },
        _ => return None,
    })
}
