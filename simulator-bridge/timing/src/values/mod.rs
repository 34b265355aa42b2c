//! The reference-counted heap behind a protocol's values: operations, sets and data.
//!
//! A value that does not fit its word is a handle. Lines, variables, messages and queues hold the
//! references, so memory use follows what the system holds and not how long it has run.

pub(crate) mod data;
pub(crate) mod sets;
mod words;

use std::rc::Rc;

use cohesim_protocols::ir::{Promise, Type};
use cohesim_protocols::{Line, OpKind, Word};
use cohesim_workloads::Update;
use foldhash::HashMap;

use crate::audit::provenance::Write;
use crate::audit::{Audit, Violation};
use crate::binding::Binding;
use crate::binding::handles::HandleFields;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::Breakdown;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::pool::RefCounted;
use crate::storage::prefetch::prefetch_at;
use data::LineData;
use sets::Sets;

/// The data of an access whose values are tracked or audited.
#[derive(Clone, Default)]
struct Payload {
    /// What the access does to its word, if the workload tracks that word.
    update: Option<Update>,
    /// What a store writes.
    store: Option<Rc<Write>>,
    /// The value that the access found in its first word.
    result: u32,
    /// Whether the access carries a value for each word, which [`words`] keeps.
    has_words: bool,
}

/// A breakdown in one cache line of the simulating computer.
#[derive(Clone, Default)]
#[repr(align(64))]
struct SavedBreakdown(Breakdown);

/// Whether any field other than the first operation may be a handle.
#[inline(always)]
fn has_other_handles(handles: &HandleFields, fields: &[Word]) -> bool {
    let data = fields.get(handles.data as usize);
    data.is_some_and(|&it| data::handle(it).is_some()) || !handles.others.is_empty()
}

pub(crate) struct Values {
    pub ops: RefCounted<Op>,
    /// For each operation, its breakdown up to the last controller that left it incomplete.
    saved_breakdowns: HugeVec<SavedBreakdown>,
    /// The payload of each operation that has one.
    payloads: Vec<Payload>,
    pub sets: Sets,
    pub data: LineData,
    /// The contents of DRAM, for the lines whose values are tracked or audited.
    memory: HashMap<Line, Word>,
    /// The data of every other line.
    unwritten: Word,
    words: words::Words,
    every_word: u32,
    pub audit: Option<Audit>,
    /// The number of the running kernel, from 1.
    kernel: u64,
    /// How many tracked words have changed.
    changes: u64,
    /// The largest time that a handler has made since the last rollover.
    latest_time: u64,
}

#[inline(always)]
fn entry<T: Clone + Default>(table: &mut Vec<T>, op: OpId) -> &mut T {
    if table.len() <= op as usize {
        grow(table, op);
    }
    &mut table[op as usize]
}

#[cold]
fn grow<T: Clone + Default>(table: &mut Vec<T>, op: OpId) {
    table.resize(op as usize + 1, T::default());
}

impl Values {
    pub fn new(binding: &Binding<'_>, audits: bool) -> Self {
        let spec = binding.spec;
        let witness = match binding.protocol.promise {
            Promise::Sc => true,
            Promise::Tso | Promise::Ptx | Promise::Drf | Promise::None => false,
        };
        let warps = (spec.l1_count() * spec.cu.warps) as usize;
        Self {
            ops: RefCounted::default(),
            saved_breakdowns: huge_pages::empty(),
            payloads: Vec::new(),
            sets: Sets::new(binding.topology.units().len()),
            data: LineData::default(),
            memory: HashMap::default(),
            unwritten: binding.every_word.into(),
            words: words::Words::default(),
            every_word: binding.every_word,
            audit: audits.then(|| Audit::new(witness, warps)),
            kernel: 0,
            changes: 0,
            latest_time: 0,
        }
    }

    pub fn begin_kernel(&mut self) {
        self.kernel += 1;
    }

    pub fn kernels_begun(&self) -> u64 {
        self.kernel
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn latest_time(&self) -> u64 {
        self.latest_time
    }

    /// Adds to a logical time, and keeps track of the largest so that a rollover comes in time.
    pub fn later(&mut self, time: Word, by: u64) -> Word {
        let later = time.saturating_add(by);
        self.note_time(later);
        later
    }

    /// Notes a logical time that a handler has made.
    #[inline(always)]
    pub fn note_time(&mut self, time: Word) {
        self.latest_time = self.latest_time.max(time);
    }

    /// Starts logical time again from zero, after it has reached `latest`.
    pub fn roll_over(&mut self, latest: u64) {
        if let Some(audit) = &mut self.audit {
            audit.roll_over(latest);
        }
        self.latest_time = 0;
    }

    pub fn retain(&mut self, ty: Type, word: Word) {
        match (ty, sets::handle(word), data::handle(word)) {
            (Type::Op, ..) if word != 0 => self.ops.retain(word as OpId),
            (Type::Set, Some(id), _) => self.sets.large.retain(id),
            (Type::Data, _, Some(id)) => self.data.pool.retain(id),
            _ => {}
        }
    }

    pub fn release(&mut self, ty: Type, word: Word) {
        match (ty, sets::handle(word), data::handle(word)) {
            (Type::Op, ..) if word != 0 => self.ops.release(word as OpId),
            (Type::Set, Some(id), _) => self.sets.large.release(id),
            (Type::Data, _, Some(id)) => self.data.pool.release(id),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn retain_all(&mut self, handles: &HandleFields, fields: &[Word]) {
        if let Some(&op @ 1..) = fields.get(handles.op as usize) {
            self.ops.retain(op as OpId);
        }
        if has_other_handles(handles, fields) {
            self.count_others(handles, fields, Self::retain);
        }
    }

    #[inline(always)]
    pub fn release_all(&mut self, handles: &HandleFields, fields: &[Word]) {
        if let Some(&op @ 1..) = fields.get(handles.op as usize) {
            self.ops.release(op as OpId);
        }
        if has_other_handles(handles, fields) {
            self.count_others(handles, fields, Self::release);
        }
    }

    /// Applies `count` to every field that may be a handle, other than the first operation.
    #[inline(never)]
    fn count_others(
        &mut self,
        handles: &HandleFields,
        fields: &[Word],
        count: impl Fn(&mut Self, Type, Word),
    ) {
        if let Some(&data) = fields.get(handles.data as usize) {
            count(self, Type::Data, data);
        }
        for &(index, ty) in &handles.others {
            count(self, ty, fields[index]);
        }
    }

    /// Frees the values that have no references. No handler may be running.
    #[inline(always)]
    pub fn sweep(&mut self) {
        self.ops.sweep();
        if self.sets.large.may_have_garbage() | self.data.pool.may_have_garbage() {
            self.sweep_sets_and_data();
        }
    }

    #[cold]
    fn sweep_sets_and_data(&mut self) {
        self.sets.large.sweep();
        self.data.pool.sweep();
    }

    /// The most handles of each kind that have been in use at once, summed.
    pub fn peak(&self) -> usize {
        self.ops.peak() + self.sets.large.peak() + self.data.pool.peak()
    }

    /// Saves a breakdown for the operation that began its chain, unless that has completed.
    #[inline(always)]
    pub fn save_breakdown(&mut self, breakdown: &Breakdown) {
        let op = &self.ops[breakdown.op];
        if breakdown.op != 0 && !op.completed && op.issued as u32 == breakdown.issued {
            self.save_first_breakdown(breakdown);
        }
    }

    /// The same for an operation that is itself the event, and so cannot have completed.
    #[inline(always)]
    pub fn save_first_breakdown(&mut self, breakdown: &Breakdown) {
        match self.saved_breakdowns.get_mut(breakdown.op as usize) {
            Some(saved) => saved.0 = *breakdown,
            None => self.add_breakdown(breakdown),
        }
    }

    #[cold]
    fn add_breakdown(&mut self, breakdown: &Breakdown) {
        let count = breakdown.op as usize + 1;
        self.saved_breakdowns
            .resize(count, SavedBreakdown(*breakdown));
    }

    pub fn prefetch_breakdown(&self, op: OpId) {
        prefetch_at(&self.saved_breakdowns, op as usize);
    }

    /// An operation's breakdown while an event that has the breakdown `current` moves it on. If that is
    /// another operation's event, it has waited for that.
    #[inline(always)]
    pub fn breakdown_of(&self, op: OpId, current: &Breakdown) -> Breakdown {
        let mut breakdown = *current;
        if (op, self.ops[op].issued as u32) != current.origin() {
            self.resume_breakdown(op, &mut breakdown);
        }
        breakdown
    }

    /// Saves the breakdown of another operation's event, and replaces it by that of `op`.
    #[cold]
    pub fn switch_breakdown(&mut self, op: OpId, breakdown: &mut Breakdown) {
        self.save_breakdown(breakdown);
        self.resume_breakdown(op, breakdown);
    }

    /// Replaces the breakdown of another operation's event by that of `op`, which has waited for it.
    #[inline(never)]
    fn resume_breakdown(&self, op: OpId, breakdown: &mut Breakdown) {
        *breakdown = self.saved_breakdowns[op as usize].0.resumed(breakdown.time);
    }

    /// Whether any access has carried values. Until one does, data is only its mask of words.
    #[inline(always)]
    pub fn has_payloads(&self) -> bool {
        !self.payloads.is_empty()
    }

    #[inline(always)]
    pub fn memory(&self, line: Line) -> Word {
        let any = !self.memory.is_empty();
        let known = any.then(|| self.memory.get(&line).copied()).flatten();
        known.unwrap_or(self.unwritten)
    }

    pub fn set_memory(&mut self, line: Line, data: Word) {
        if data::handle(data).is_some() {
            self.retain(Type::Data, data);
            let old = self.memory.insert(line, data);
            self.release(Type::Data, old.unwrap_or(0));
        }
    }

    /// Gives a line first contents of its own, unless it has been given some.
    fn start_line(&mut self, line: Line) {
        if !self.memory.contains_key(&line) {
            let zeros = self.data.write(0, self.every_word, Write::new(0, 0));
            self.set_memory(line, zeros);
            if let Some(audit) = &mut self.audit {
                audit.start_line(line, self.data.provenance(zeros).into());
            }
        }
    }

    /// Makes a new access carry values. The first such access to a line fills that line with zeros.
    pub fn give_payload(&mut self, id: OpId, update: Option<Update>) {
        self.ops[id].has_payload = true;
        let op = self.ops[id];
        self.start_line(op.line);
        let value = update.map_or(0, |update| update.apply(0));
        let store = (op.class.kind == OpKind::Store).then(|| Write::new(value, self.kernel));
        if let Some(audit) = &mut self.audit {
            audit.issue(&op, store.as_ref());
        }
        *entry(&mut self.payloads, id) = Payload {
            update,
            store,
            ..Payload::default()
        };
    }

    /// Gives a load the value of a store that is still in the store buffer.
    pub fn forward(&mut self, store: OpId, load: OpId) {
        let store = self.payloads[store as usize].clone();
        self.ops[load].has_payload = true;
        *entry(&mut self.payloads, load) = Payload {
            update: store.update.map(|_| Update::Keep),
            result: store.store.map_or(0, |write| write.value),
            ..Payload::default()
        };
    }

    /// The value that a completed load or atomic returns, if the workload tracks its word.
    pub fn tracked_result(&self, id: OpId, op: &Op) -> Option<u32> {
        let payload = (op.has_payload && op.returns).then(|| &self.payloads[id as usize])?;
        payload.update.map(|_| payload.result)
    }

    pub fn patch(&mut self, id: OpId, data: Word) -> Word {
        let op = &self.ops[id];
        let store = op
            .has_payload
            .then(|| self.payloads[id as usize].store.clone());
        match store.flatten() {
            Some(write) => self.data.write(data, op.words, write),
            None => data | Word::from(op.words),
        }
    }

    /// Performs an access directly on memory, as `assumes coherence` asks. It must have a payload.
    pub fn perform_on_latest(&mut self, id: OpId) -> Result<(), Violation> {
        let line = self.ops[id].line;
        let after = self.perform(id, self.memory(line), None)?;
        self.set_memory(line, after);
        Ok(())
    }

    /// Performs an access that has a payload, and gives the data afterwards.
    pub fn perform(&mut self, id: OpId, data: Word, at: Option<u64>) -> Result<Word, Violation> {
        if self.payloads[id as usize].has_words {
            return self.perform_on_words(id, data, at);
        }
        let (op, found) = (&self.ops[id], self.data.provenance(data));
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
                .then(|| Write::new(value, self.kernel))
        });
        if let Some(audit) = &mut self.audit {
            audit.perform(op, found, write.as_ref(), at, self.kernel)?;
        }
        let Some(write) = write else { return Ok(data) };
        self.changes += u64::from(old != Some(write.value));
        Ok(self.data.write(data, op.words, write))
    }
}
