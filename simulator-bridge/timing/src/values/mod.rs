//! What the words of a running protocol stand for: operations, sets and data.
//!
//! A value that does not fit its word is a handle. Lines, variables, messages and queues count as
//! its holders, so memory follows what the system holds and not how long it has run.

mod audit;
pub(crate) mod data;
mod sets;

use std::rc::Rc;

use cohesim_protocols::ir::{Field, Type};
use cohesim_protocols::{Line, OpClass, OpKind, Word};
use cohesim_workloads::Update;
use foldhash::HashMap;

use crate::journey::Journey;
use crate::pool::Shared;
use crate::processor::prefetch;
use audit::History;
pub(crate) use audit::{Audit, Breach};
use data::{Contents, Write};
pub(crate) use sets::Sets;

pub(crate) type OpId = u32;

/// A line request or a fence.
#[derive(Clone, Copy)]
pub(crate) struct Op {
    pub line: Line,
    pub issued: u64,
    pub words: u32,
    /// The cycles that it spent on each.
    pub translating: u32,
    pub faulting: u32,
    pub warp: u32,
    pub cu: u32,
    /// The number of its instruction within the warp.
    pub instruction: u32,
    /// Its number among its warp's accesses, if a later one could overlap it.
    pub place: Option<u32>,
    /// Its number within that instruction.
    pub request: u16,
    pub class: OpClass,
    /// Whether it has an entry in [`Values::payloads`].
    pub valued: bool,
    pub performed: bool,
    pub completed: bool,
}

impl Default for Op {
    fn default() -> Self {
        Self {
            line: 0,
            issued: 0,
            words: 0,
            translating: 0,
            faulting: 0,
            warp: 0,
            cu: 0,
            instruction: 0,
            place: None,
            request: 0,
            class: OpClass::weak(OpKind::Load),
            valued: false,
            performed: false,
            completed: false,
        }
    }
}

/// The values of an access whose values flow.
#[derive(Clone, Default)]
pub(crate) struct Payload {
    /// What it does to its word, if the workload tracks that.
    pub update: Option<Update>,
    /// What a store writes.
    store: Option<Rc<Write>>,
    /// What it found in its first word.
    pub result: u32,
}

/// Which of a list of fields may be handles.
#[derive(Clone, Default)]
pub(crate) struct Handles {
    pub ops: Box<[usize]>,
    /// Sets and data.
    pub others: Box<[(usize, Type)]>,
}

impl Handles {
    pub fn of(fields: &[Field]) -> Self {
        Self::among(fields.iter().map(|field| field.ty))
    }

    pub fn one(ty: Type) -> Self {
        Self::among(std::iter::once(ty))
    }

    fn among(types: impl Iterator<Item = Type> + Clone) -> Self {
        let fields = types.enumerate();
        let ops = fields.clone().filter(|field| field.1 == Type::Op);
        let others = fields.filter(|field| matches!(field.1, Type::Set | Type::Data));
        Self {
            ops: ops.map(|field| field.0).collect(),
            others: others.collect(),
        }
    }
}

/// No set or data that is a handle fits the low half of its word.
#[inline(always)]
fn may_be_handle(word: Word) -> bool {
    word >> 32 != 0
}

pub(crate) struct Values {
    pub ops: Shared<Op>,
    /// By operation: its journey as far as the last machine that took it without completing it.
    accepted: Vec<Journey>,
    /// By operation.
    pub payloads: Vec<Payload>,
    pub sets: Sets,
    pub contents: Contents,
    /// The lines of DRAM whose values flow.
    memory: HashMap<Line, Word>,
    every_word: u32,
    pub audit: Option<Audit>,
    /// The number of the running kernel, from 1.
    pub kernel: u64,
    /// How many tracked words have changed.
    pub changes: u64,
    /// The largest time that a handler has made since the last rollover.
    pub latest_time: u64,
}

fn entry<T: Clone + Default>(table: &mut Vec<T>, op: OpId) -> &mut T {
    if table.len() <= op as usize {
        table.resize(op as usize + 1, T::default());
    }
    &mut table[op as usize]
}

impl Values {
    pub fn new(units: usize, every_word: u32, audit: Option<Audit>) -> Self {
        Self {
            ops: Shared::default(),
            accepted: Vec::new(),
            payloads: Vec::new(),
            sets: Sets::new(units),
            contents: Contents::default(),
            memory: HashMap::default(),
            every_word,
            audit,
            kernel: 0,
            changes: 0,
            latest_time: 0,
        }
    }

    #[inline(never)]
    pub fn retain(&mut self, ty: Type, word: Word) {
        match (ty, sets::handle(word), data::handle(word)) {
            (Type::Op, ..) if word != 0 => self.ops.retain(word as OpId),
            (Type::Set, Some(id), _) => self.sets.large.retain(id),
            (Type::Data, _, Some(id)) => self.contents.pool.retain(id),
            _ => {}
        }
    }

    #[inline(never)]
    pub fn release(&mut self, ty: Type, word: Word) {
        match (ty, sets::handle(word), data::handle(word)) {
            (Type::Op, ..) if word != 0 => self.ops.release(word as OpId),
            (Type::Set, Some(id), _) => self.sets.large.release(id),
            (Type::Data, _, Some(id)) => self.contents.pool.release(id),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn retain_all(&mut self, handles: &Handles, fields: &[Word]) {
        for &index in &handles.ops {
            if fields[index] != 0 {
                self.ops.retain(fields[index] as OpId);
            }
        }
        for &(index, ty) in &handles.others {
            if may_be_handle(fields[index]) {
                self.retain(ty, fields[index]);
            }
        }
    }

    #[inline(always)]
    pub fn release_all(&mut self, handles: &Handles, fields: &[Word]) {
        for &index in &handles.ops {
            if fields[index] != 0 {
                self.ops.release(fields[index] as OpId);
            }
        }
        for &(index, ty) in &handles.others {
            if may_be_handle(fields[index]) {
                self.release(ty, fields[index]);
            }
        }
    }

    /// Frees what has no holder. No step may be under way.
    #[inline(always)]
    pub fn sweep(&mut self) {
        self.ops.sweep();
        self.sets.large.sweep();
        self.contents.pool.sweep();
    }

    /// The most handles of each kind that have been in use at once, summed.
    pub fn peak(&self) -> usize {
        self.ops.peak() + self.sets.large.peak() + self.contents.pool.peak()
    }

    #[inline]
    pub fn accept(&mut self, op: OpId, journey: &Journey) {
        *entry(&mut self.accepted, op) = *journey;
    }

    #[inline]
    pub fn prefetch_accepted(&self, op: OpId) {
        self.accepted
            .get(op as usize)
            .into_iter()
            .for_each(prefetch);
    }

    pub fn accepted(&self, op: OpId) -> Journey {
        self.accepted[op as usize]
    }

    #[inline]
    pub fn memory(&self, line: Line) -> Word {
        let any = !self.memory.is_empty();
        let known = any.then(|| self.memory.get(&line).copied()).flatten();
        known.unwrap_or(self.every_word.into())
    }

    #[inline]
    pub fn set_memory(&mut self, line: Line, data: Word) {
        if data::handle(data).is_some() {
            self.retain(Type::Data, data);
            let old = self.memory.insert(line, data);
            self.release(Type::Data, old.unwrap_or(0));
        }
    }

    /// Lets the values of a new access flow, and so those of its line.
    pub fn give_payload(&mut self, id: OpId, update: Option<Update>) {
        self.ops[id].valued = true;
        let op = self.ops[id];
        if !self.memory.contains_key(&op.line) {
            let zeros = self.contents.write(0, self.every_word, new_write(0, 0));
            self.set_memory(op.line, zeros);
            if let Some(audit) = &mut self.audit {
                audit.start_line(op.line, self.contents.runs(zeros).into());
            }
        }
        let value = update.map_or(0, |update| update.apply(0));
        let store = (op.class.kind == OpKind::Store).then(|| new_write(value, self.kernel));
        if let Some(audit) = &mut self.audit {
            audit.issue(&op, store.as_ref());
        }
        *entry(&mut self.payloads, id) = Payload {
            update,
            store,
            result: 0,
        };
    }

    /// Gives a load the value of a store that is still in the store buffer.
    pub fn forward(&mut self, store: OpId, load: OpId) {
        let store = self.payloads[store as usize].clone();
        self.ops[load].valued = true;
        *entry(&mut self.payloads, load) = Payload {
            update: store.update.map(|_| Update::Keep),
            result: store.store.map_or(0, |write| write.value),
            store: None,
        };
    }

    #[inline]
    pub fn patch(&mut self, id: OpId, data: Word) -> Word {
        let op = &self.ops[id];
        let store = op.valued.then(|| self.payloads[id as usize].store.clone());
        match store.flatten() {
            Some(write) => self.contents.write(data, op.words, write),
            None => data | Word::from(op.words),
        }
    }

    /// Performs an access that has a payload on memory itself, whatever copy the protocol named.
    pub fn perform_on_latest(&mut self, id: OpId) -> Result<(), Breach> {
        let line = self.ops[id].line;
        let after = self.perform(id, self.memory(line), None)?;
        self.set_memory(line, after);
        Ok(())
    }

    /// Performs an access that has a payload, and gives the data afterwards.
    pub fn perform(&mut self, id: OpId, data: Word, at: Option<u64>) -> Result<Word, Breach> {
        let (op, found) = (&self.ops[id], self.contents.runs(data));
        let payload = &mut self.payloads[id as usize];
        let first_word = op.words & op.words.wrapping_neg();
        let old = found.iter().find(|run| run.0 & first_word != 0);
        let old = old.map(|run| run.1.value);
        payload.result = old.unwrap_or(0);
        let write = payload.store.clone().or_else(|| {
            let value = payload.update.map_or(0, |it| it.apply(payload.result));
            op.class
                .kind
                .writes()
                .then(|| new_write(value, self.kernel))
        });
        if let Some(audit) = &mut self.audit {
            let time = audit.place(op, at)?;
            if op.class.kind.reads() {
                audit.read(op, found, time, self.kernel)?;
            }
            if let Some(write) = &write {
                audit.write(op, write, time)?;
            }
        }
        let Some(write) = write else { return Ok(data) };
        self.changes += u64::from(old != Some(write.value));
        Ok(self.contents.write(data, op.words, write))
    }
}

fn new_write(value: u32, kernel: u64) -> Rc<Write> {
    let history = History::in_kernel(kernel);
    Rc::new(Write { value, history })
}
