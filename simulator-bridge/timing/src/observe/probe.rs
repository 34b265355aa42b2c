//! The probe that classifies L1 misses and batches completed requests for an [`Observer`].

use std::io;

use cohesim_protocols::ir::{StateSet, Trigger, Type};
use cohesim_protocols::{Line, OpKind, Order};

use super::observer::{Completed, Miss, Observer};
use crate::binding::Binding;
use crate::binding::address::{HOST, NO_LINE, Site, number};
use crate::config::spec::Spec;
use crate::error::Error;
use crate::hash::GOLDEN_RATIO;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::{CauseCycles, Served};

/// The number of requests after which a batch goes to the observer, at the end of the cycle.
const BATCH: usize = 1024;

pub(crate) struct Probe<'a> {
    spec: &'a Spec,
    observer: &'a mut dyn Observer,
    batch: Vec<Completed>,
    /// The L1's states that have data.
    with_data: StateSet,
    /// The L1's states that have both data and a timestamp.
    with_time: StateSet,
    /// For each CU, a direct-mapped table of the lines that it lost other than by eviction, and how.
    /// It is a few times the size of the L1, so a line that it forgets would have been evicted anyway.
    lost: Vec<(u32, Miss)>,
    lost_shift: u32,
    /// For each operation, the numbers of its instruction and its source line, and why it would miss.
    ops: Vec<([u32; 2], Miss)>,
}

impl<'a> Probe<'a> {
    pub fn new(binding: &Binding<'a>, observer: &'a mut dyn Observer) -> Self {
        let states = &binding.protocol.machines[0].states;
        let with = |ty| {
            let has = |&state: &usize| states[state].fields.iter().any(|field| field.ty == ty);
            let members = (0..states.len()).filter(has);
            members.fold(0, |set: StateSet, state| set | 1 << state)
        };
        let lost_shift = (4 * binding.spec.l1.lines)
            .next_power_of_two()
            .ilog2()
            .clamp(6, 16);
        Self {
            spec: binding.spec,
            observer,
            batch: Vec::new(),
            with_data: with(Type::Data),
            with_time: with(Type::Data) & with(Type::Time),
            lost: vec![
                (0, Miss::Absent);
                ((binding.spec.gpus * binding.spec.cus) as usize) << lost_shift
            ],
            lost_shift,
            ops: Vec::new(),
        }
    }

    /// The index and the tag of a line in `lost`.
    fn lost_entry(&self, cu: u32, line: Line) -> (usize, u32) {
        let tag = number(line) >> self.lost_shift;
        let index = (line ^ tag.wrapping_mul(GOLDEN_RATIO) >> 32) as usize;
        (
            (cu as usize) << self.lost_shift | index & ((1 << self.lost_shift) - 1),
            tag as u32,
        )
    }

    /// Calls the observer, after giving it the requests that have completed so far.
    pub fn notify(
        &mut self,
        call: impl FnOnce(&mut dyn Observer) -> io::Result<()>,
    ) -> Result<(), Error> {
        if !self.batch.is_empty() {
            self.observer
                .requests(&self.batch)
                .map_err(Error::Observer)?;
            self.batch.clear();
        }
        call(self.observer).map_err(Error::Observer)
    }

    pub fn flush_if_full(&mut self) -> Result<(), Error> {
        match self.batch.len() {
            ..BATCH => Ok(()),
            _ => self.notify(|_| Ok(())),
        }
    }

    pub fn issued(&mut self, id: OpId, origin: [u32; 2]) {
        if self.ops.len() <= id as usize {
            self.ops.resize(id as usize + 1, ([0; 2], Miss::None));
        }
        self.ops[id as usize] = (origin, Miss::None);
    }

    /// Classifies an access that has reached its L1, where its line is in `state`.
    pub fn arrived(&mut self, id: OpId, op: &Op, state: usize) {
        let plain_load = op.class.kind == OpKind::Load && op.class.order == Order::Weak;
        if self.ops[id as usize].1 != Miss::None {
            return;
        }
        self.ops[id as usize].1 = if self.with_data >> state & 1 == 0 {
            let (index, tag) = self.lost_entry(op.cu, op.line);
            let (lost, how) = self.lost[index];
            if lost == tag { how } else { Miss::Absent }
        } else if plain_load && self.with_time >> state & 1 == 1 {
            Miss::Expired
        } else {
            Miss::Insufficient
        };
    }

    /// Remembers why an L1 lost a line's data, if this change of state on `trigger` did that.
    pub fn line_changed(&mut self, cu: u32, line: Line, [old, new]: [usize; 2], trigger: Trigger) {
        let (index, tag) = self.lost_entry(cu, line);
        let how = match ([old, new].map(|it| self.with_data >> it & 1 == 1), trigger) {
            ([false, true], _) if self.lost[index].0 == tag => Miss::Absent,
            ([true, true] | [false, _], _) | (_, Trigger::Evict) => return,
            (_, Trigger::Message(_)) => Miss::Invalidated,
            (_, Trigger::Op(OpKind::Load)) if self.with_time >> old & 1 == 1 => Miss::Expired,
            (_, Trigger::Op(kind)) if kind != OpKind::Fence => Miss::Displaced,
            _ => Miss::Flushed,
        };
        self.lost[index] = (tag, how);
    }

    pub fn completed(
        &mut self,
        (id, op): (OpId, &Op),
        (block, warp): (u64, u32),
        site: Option<Site>,
        (parts, served): (CauseCycles, Served),
    ) {
        let (spec, ([instruction, source], miss)) = (self.spec, self.ops[id as usize]);
        let line = Some(op.line).filter(|&line| line != NO_LINE);
        self.batch.push(Completed {
            issued: op.issued,
            address: line.map_or(0, |line| number(line) * spec.line),
            block,
            warp,
            instruction,
            source,
            words: op.words,
            gpu: (op.cu / spec.cus) as u16,
            cu: (op.cu % spec.cus) as u16,
            owner: site
                .filter(|&site| site != HOST)
                .map(|site| (site / spec.modules) as u16),
            class: op.class,
            served,
            miss: if served == Served::L1 {
                Miss::None
            } else {
                miss
            },
            parts,
        });
    }
}
