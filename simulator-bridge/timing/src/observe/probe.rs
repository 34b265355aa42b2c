//! The probe that follows each request, and batches the completed ones for an [`Observer`].

use std::io;
use std::rc::Rc;

use cohesim_protocols::ir::{MachineId, StateId, Trigger};
use cohesim_protocols::{Line, OpClass, OpKind};
use cohesim_workloads::Warp;

use super::hand_offs::{Change, HandOffs};
use super::last_arrivals::{Edge, LastArrivals};
use super::misses::MissClassifier;
use super::observer::{Completed, Miss, Observer};
use crate::binding::Binding;
use crate::binding::address::{NO_LINE, Site, number};
use crate::config::spec::Spec;
use crate::error::Error;
use crate::hint::rarely;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::{Breakdown, Served};
use crate::storage::pool::Pool;
use crate::storage::table::Table;

/// The number of requests after which a batch goes to the observer, at the end of the cycle.
const BATCH: usize = 128;

/// What the probe knows of an instruction that has operations in flight, beyond what the model needs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Instruction {
    block: u64,
    /// The numbers of its warp in that block, of itself and of its source line.
    origin: [u32; 3],
    edge: Edge,
    incomplete_ops: u32,
}

/// The same for an operation. It is small, since each step of the operation may read it.
#[derive(Clone, Copy, Default)]
struct Record {
    instruction: u32,
    /// Why it would miss in its L1.
    miss: Miss,
    shared_miss: Miss,
    has_completed: bool,
}

pub(crate) struct Probe<'a> {
    spec: &'a Spec,
    observer: &'a mut dyn Observer,
    batch: Vec<Completed>,
    /// How many requests have completed, with those in `batch`.
    completed: u64,
    /// The positions of the polls in `batch` whose hand-offs are not written yet, with their writes.
    unresolved: Vec<(u64, Rc<Change>)>,
    instructions: Pool<Instruction>,
    /// The one of those that is being issued.
    issuing: u32,
    ops: Table<Record>,
    /// For each operation with a payload that has completed, its position in the order of completion.
    positions: Table<u64>,
    /// The GPU of each CU or core, and its number there.
    issuers: Vec<(u16, u16)>,
    /// The GPU of each site but the host.
    gpu_of_module: Vec<u16>,
    misses: MissClassifier<'a>,
    hand_offs: HandOffs,
    pub last_arrivals: LastArrivals,
}

impl<'a> Probe<'a> {
    pub fn new(binding: &'a Binding<'a>, observer: &'a mut dyn Observer) -> Self {
        let spec = binding.spec;
        let warps = (binding.l1_count * spec.cu.warps) as usize;
        let issuer = |cu: u32| {
            let number = spec.core_of(cu).unwrap_or(cu % spec.cus);
            ((cu / spec.cus).min(spec.gpus) as u16, number as u16)
        };
        Self {
            spec,
            observer,
            batch: Vec::new(),
            completed: 0,
            unresolved: Vec::new(),
            instructions: Pool::default(),
            issuing: 0,
            ops: Table::default(),
            positions: Table::default(),
            issuers: (0..binding.l1_count).map(issuer).collect(),
            gpu_of_module: (0..spec.all_modules())
                .map(|it| (it / spec.modules) as u16)
                .collect(),
            misses: MissClassifier::new(binding),
            hand_offs: HandOffs::new(warps),
            last_arrivals: LastArrivals::new(warps),
        }
    }

    /// Calls the observer, after giving it the requests that have completed so far.
    pub fn notify(
        &mut self,
        call: impl FnOnce(&mut dyn Observer) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.flush().map_err(Error::Observer)?;
        if let Some(span) = self.last_arrivals.take_span(self.completed) {
            self.observer.warps_ended(&span).map_err(Error::Observer)?;
        }
        call(self.observer).map_err(Error::Observer)
    }

    pub fn flush_if_full(&mut self) -> Result<(), Error> {
        match self.batch.len() {
            ..BATCH => Ok(()),
            _ => self.flush().map_err(Error::Observer),
        }
    }

    /// A poll may complete before the write that it saw. It then stays until that has a position too.
    fn flush(&mut self) -> io::Result<()> {
        let (batch, first) = (&mut self.batch, self.completed);
        let first = first - batch.len() as u64;
        self.unresolved.retain(|(poll, change)| {
            let Some(write) = change.position.get() else {
                return true;
            };
            let offset = i32::try_from(write as i64 - *poll as i64);
            batch[(poll - first) as usize].hand_off = offset.unwrap_or(0);
            false
        });
        let end = self.unresolved.first().map_or(self.completed, |it| it.0);
        let ready = (end - first) as usize;
        if ready > 0 {
            self.observer.requests(&batch[..ready])?;
            batch.drain(..ready);
        }
        Ok(())
    }

    /// Notes that so many dispatchers begin to start the blocks of a kernel.
    pub fn launched(&mut self, dispatchers: u32, now: u64) {
        self.last_arrivals.launch(dispatchers, now);
        self.hand_offs.launch();
    }

    pub fn warp_started(&mut self, warp: u32, dispatcher: u32, now: u64) {
        self.last_arrivals.start_warp(warp, dispatcher, now);
        self.hand_offs.end_polling(warp);
    }

    /// Notes that a warp issues so many operations for the instruction with this `number` in its `stream`.
    #[inline(never)]
    pub fn begin_issue(&mut self, (warp, stream, number): (u32, &Warp, u32), count: u32, now: u64) {
        let (block, index) = stream.id();
        self.issuing = self.instructions.insert(Instruction {
            block,
            origin: [index, number, stream.source()],
            edge: self.last_arrivals.issue(warp, now),
            incomplete_ops: count,
        });
    }

    /// Notes one of those operations.
    #[inline(always)]
    pub fn issued(&mut self, id: OpId, op: &Op) {
        if id > self.ops.last_index() {
            rarely();
            self.ops.grow_to(id as usize + 1);
        }
        self.ops[id] = Record {
            instruction: self.issuing,
            ..Record::default()
        };
        if op.request == 0 && op.class.kind != OpKind::Fence && !op.returns {
            self.hand_offs.end_polling(op.warp);
        }
    }

    /// Classifies an access that has reached its L1, a controller of `machine`, where its line is in `state`.
    #[inline(never)]
    pub fn arrived(&mut self, (id, op): (OpId, &Op), machine: MachineId, state: StateId) {
        let record = &mut self.ops[id];
        if record.miss == Miss::None {
            record.miss = self.misses.at_l1(op, machine, state);
        }
    }

    /// Whether the probe needs to be told of such a change of a line's state at a machine.
    #[inline(always)]
    pub fn heeds(&self, machine: MachineId, states: [StateId; 2]) -> bool {
        self.misses.heeds(machine, states)
    }

    /// Prefetches what the probe keeps of an operation, and of a line at a machine's controller.
    #[inline(always)]
    pub fn prefetch(&self, op: OpId, (machine, controller): (MachineId, u32), line: Line) {
        self.ops.prefetch(op);
        self.misses.prefetch(machine, controller, line);
    }

    /// Prefetches the instruction of an operation, which [`Self::prefetch`] has had.
    #[inline(always)]
    pub fn prefetch_instruction(&mut self, op: OpId) {
        self.instructions
            .prefetch(self.ops.wrapping(op).instruction);
    }

    /// Notes that a line has gone from one state to another, in a step that serves the operation `op`.
    pub fn line_changed(
        &mut self,
        controller: u32,
        change: (Line, [StateId; 2]),
        trigger: Trigger,
        op: Option<(OpId, &Op)>,
    ) {
        let miss = (self.misses).line_changed(controller, change, trigger, op.map(|it| it.1));
        if let (Some(miss @ (Miss::Expired | Miss::Invalidated | Miss::Flushed)), Some((id, _))) =
            (miss, op)
        {
            self.ops[id].shared_miss = miss;
        }
    }

    /// Notes that an access which carries values has taken effect.
    pub fn performed(&mut self, id: OpId, op: &Op, has_changed: bool) {
        let position = self.ops[id].has_completed.then(|| self.positions[id]);
        self.hand_offs.performed(id, op, has_changed, position);
    }

    #[inline(never)]
    pub fn completed(
        &mut self,
        (id, op): (OpId, &Op),
        site: Option<Site>,
        breakdown: &Breakdown,
        now: u64,
    ) {
        let before = [op.translating, op.faulting];
        let (parts, served) = (
            breakdown.by_cause((now - op.issued) as u32, before),
            breakdown.served,
        );
        let (spec, position, record) = (self.spec, self.completed, self.ops[id]);
        self.completed += 1;
        self.instructions[record.instruction].incomplete_ops -= 1;
        let Instruction {
            block,
            origin: [warp, instruction, source],
            edge,
            incomplete_ops,
        } = self.instructions[record.instruction];
        if incomplete_ops == 0 {
            self.instructions.free(record.instruction);
        }
        let (gpu, cu) = self.issuers[op.cu as usize];
        let is_poll = op.has_payload && self.end_hand_off(id, position);
        let line = Some(op.line).filter(|&line| line != NO_LINE);
        self.batch.push(Completed {
            issued: op.issued,
            address: line.map_or(0, |line| number(line) * spec.line),
            block,
            warp,
            instruction,
            source,
            words: op.words,
            gpu,
            cu,
            owner: site.and_then(|site| self.gpu_of_module.get(site as usize).copied()),
            // A latency trace is alike under every protocol, so it has a reduction as an atomic.
            class: OpClass {
                is_reduction: false,
                ..op.class
            },
            served,
            miss: if served == Served::L1 {
                Miss::None
            } else {
                record.miss
            },
            shared_miss: record.shared_miss,
            parts,
            dependence: edge.seen_from(position),
            is_poll,
            hand_off: 0,
        });
    }

    /// Notes the completion of an access that carries values, and gives whether it is a poll.
    #[inline(never)]
    fn end_hand_off(&mut self, id: OpId, position: u64) -> bool {
        self.positions.grow_to(id as usize + 1);
        (self.ops[id].has_completed, self.positions[id]) = (true, position);
        self.hand_offs
            .completed(id, position)
            .is_some_and(|involvement| {
                (self.unresolved).extend(involvement.follows.map(|change| (position, change)));
                involvement.is_poll
            })
    }

    /// Notes that the request which completed last has woken its warp.
    pub fn woke(&mut self, warp: u32, is_by_rule: bool) {
        (self.last_arrivals).wake(warp, self.completed - 1, is_by_rule);
    }
}
