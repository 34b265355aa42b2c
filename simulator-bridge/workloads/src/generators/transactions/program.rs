//! A transaction with its algorithm written in, and the buffers that its locations stand for.

use std::collections::HashMap;

use cohesim_models::{
    Alu, Instruction, Location, Macros, Mark, ParseError, Test, Thread, Update as Change, Value,
};

use super::store::{Job, Store};
use crate::generators::Plan;
use crate::generators::plan::Array;
use crate::{Distribution, Update};

/// The table whose entries words share. The text of a transaction knows it by this name.
const LOCK_TABLE: &str = "lock";

/// What a location of the text stands for.
#[derive(Clone, Copy)]
struct Place {
    array: Array,
    /// Which of a job's words picks the entry, and how many entries there are.
    word: usize,
    entries: u64,
}

/// One way to run a transaction.
pub(super) struct Column {
    pub thread: Thread,
    /// The register `r0`.
    pub argument: usize,
    /// By instruction, its rank if a thread stops there. The end ranks last.
    pub stops: Vec<Option<u32>>,
}

pub(super) struct Program {
    pub columns: Vec<Column>,
    pub data: Array,
    pub locks: u64,
    /// The bits of a word that are its value.
    pub value_bits: u32,
    places: Vec<Place>,
}

impl Program {
    pub const END: u32 = u32::MAX;

    pub fn new(
        algorithm: &Macros,
        store: &Store,
        locks: u64,
        plan: &mut Plan,
    ) -> Result<Self, String> {
        let (name, text) = store.text();
        let test = Test::parse_with(text, algorithm).map_err(|error| match error {
            // The line of our own text would mean nothing to the user.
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
        let data = plan.tracked(name, store.words, Distribution::Split);
        let words = &test.locations[..Job::default().words.len()];
        let word_of = |name: &str| words.iter().position(|word| word.name == name);
        let mut tables = HashMap::new();
        let places = test.locations.iter().map(|cell| {
            let entry = cell.name.rsplit_once('_');
            let entry = entry.and_then(|(table, word)| Some((table, word_of(word)?)));
            let (array, word, entries) = match (word_of(&cell.name), entry) {
                (Some(word), _) => (data, word, store.words),
                (_, Some((table, word))) => {
                    let entries = if table == LOCK_TABLE {
                        locks
                    } else {
                        store.words
                    };
                    let allocate = || plan.tracked(table, entries, Distribution::Split);
                    (*tables.entry(table).or_insert_with(allocate), word, entries)
                }
                _ => (plan.tracked(&cell.name, 1, Distribution::Gpu(0)), 0, 1),
            };
            Place {
                array,
                word,
                entries,
            }
        });
        Ok(Self {
            places: places.collect(),
            columns: test.threads.iter().cloned().map(Column::new).collect(),
            data,
            locks,
            value_bits: test.words.get(&Location(0)).map_or(!0, |&bits| bits as u32),
        })
    }

    #[inline]
    pub fn address(&self, location: Location, job: &Job) -> u64 {
        let place = self.places[location.0];
        place.array.at(job.words[place.word] % place.entries)
    }
}

impl Column {
    fn new(mut thread: Thread) -> Self {
        let stop = |pc| thread.stops_at(pc).then(|| thread.origin(pc).1 as u32);
        let stops = (0..thread.code.len()).map(stop);
        Self {
            stops: stops.chain([Some(Program::END)]).collect(),
            argument: thread.register("r0").0,
            thread,
        }
    }
}

/// What an instruction does to its word, if the timing model can. Memory keeps a value's low 32 bits.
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
