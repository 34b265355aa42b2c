//! The probe that follows each request, and batches the completed ones for an [`Observer`].

use std::io;
use std::num::NonZeroU64;
use std::rc::Rc;

use cohesim_protocols::ir::{MachineId, StateId, Trigger};
use cohesim_protocols::{Line, OpClass, OpKind};
use cohesim_workloads::Warp;

use super::hand_offs::{Change, HandOffs};
use super::last_arrivals::{Edge, LastArrivals};
use super::misses::MissClassifier;
use super::observer::{Completed, Miss, Observer};
use crate::binding::Binding;
use crate::binding::address::{HOST, NO_LINE, Site, number};
use crate::config::spec::Spec;
use crate::error::Error;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::{CauseCycles, Served};
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::prefetch::prefetch_item;

/// The number of requests after which a batch goes to the observer, at the end of the cycle.
const BATCH: usize = 128;

/// What the probe knows of an operation, beyond what the model needs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Record {
    block: u64,
    /// The numbers of its warp in that block, of its instruction and of its source line.
    origin: [u32; 3],
    /// Why it would miss in its L1.
    miss: Miss,
    shared_miss: Miss,
    edge: Edge,
    /// One more than its position in the order of completion, once it has completed.
    position: Option<NonZeroU64>,
}

const _: () = assert!(size_of::<Record>() == 64);

pub(crate) struct Probe<'a> {
    spec: &'a Spec,
    observer: &'a mut dyn Observer,
    batch: Vec<Completed>,
    /// How many requests have completed, with those in `batch`.
    completed: u64,
    /// The positions of the polls in `batch` whose hand-offs are not written yet, with their writes.
    unresolved: Vec<(u64, Rc<Change>)>,
    ops: HugeVec<Record>,
    /// The GPU of each CU or core, and its number there.
    issuers: Vec<(u16, u16)>,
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
            ops: huge_pages::empty(),
            issuers: (0..binding.l1_count).map(issuer).collect(),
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

    /// Notes an operation of the instruction with this `number` in a warp's `stream`.
    #[inline(never)]
    pub fn issued(&mut self, id: OpId, op: &Op, stream: &Warp, number: u32) {
        let (block, warp) = stream.id();
        if self.ops.len() <= id as usize {
            self.ops.resize(id as usize + 1, Record::default());
        }
        self.ops[id as usize] = Record {
            block,
            origin: [warp, number, stream.source()],
            edge: self.last_arrivals.issue(op.warp, op.issued),
            ..Record::default()
        };
        if op.class.kind != OpKind::Fence && !op.returns {
            self.hand_offs.end_polling(op.warp);
        }
    }

    /// Classifies an access that has reached its L1, where its line is in `state`.
    pub fn arrived(&mut self, id: OpId, op: &Op, state: StateId) {
        let record = &mut self.ops[id as usize];
        if record.miss == Miss::None {
            record.miss = self.misses.at_l1(op, state);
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
        prefetch_item(&self.ops, op as usize);
        self.misses.prefetch(machine, controller, line);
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
            self.ops[id as usize].shared_miss = miss;
        }
    }

    /// Notes that an access which carries values has taken effect.
    pub fn performed(&mut self, id: OpId, op: &Op, has_changed: bool) {
        let position = self.ops[id as usize].position.map(|it| it.get() - 1);
        self.hand_offs.performed(id, op, has_changed, position);
    }

    #[inline(never)]
    pub fn completed(
        &mut self,
        (id, op): (OpId, &Op),
        site: Option<Site>,
        (parts, served): (CauseCycles, Served),
    ) {
        let (spec, position, record) = (self.spec, self.completed, &mut self.ops[id as usize]);
        (record.position, self.completed) = (NonZeroU64::new(position + 1), position + 1);
        let ([warp, instruction, source], (gpu, cu)) =
            (record.origin, self.issuers[op.cu as usize]);
        let mut is_poll = false;
        if op.has_payload
            && let Some(involvement) = self.hand_offs.completed(id, position)
        {
            is_poll = involvement.is_poll;
            (self.unresolved).extend(involvement.follows.map(|change| (position, change)));
        }
        let line = Some(op.line).filter(|&line| line != NO_LINE);
        self.batch.push(Completed {
            issued: op.issued,
            address: line.map_or(0, |line| number(line) * spec.line),
            block: record.block,
            warp,
            instruction,
            source,
            words: op.words,
            gpu,
            cu,
            owner: site
                .filter(|&site| site != HOST)
                .map(|site| (site / spec.modules) as u16),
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
            dependence: record.edge.seen_from(position),
            is_poll,
            hand_off: 0,
        });
    }

    /// Notes that the request which completed last has woken its warp.
    pub fn woke(&mut self, warp: u32, is_by_rule: bool) {
        (self.last_arrivals).wake(warp, self.completed - 1, is_by_rule);
    }
}
