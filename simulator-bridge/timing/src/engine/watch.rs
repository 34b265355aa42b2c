//! What the engine keeps only for an [`Observer`].

use std::io;

use cohesim_protocols::ir::{StateSet, Trigger, Type};
use cohesim_protocols::{Line, OpKind, Order};

use super::Fallible;
use super::warps::Slot;
use crate::address::{NO_LINE, number, owner};
use crate::binding::Binding;
use crate::journey::Parts;
use crate::pages::{HOST, Pages};
use crate::values::{Op, OpId};
use crate::{Completed, Error, Miss, Observer, Served};

/// How many requests the observer gets at once, or a few more.
const BATCH: usize = 1024;

pub(super) struct Watch<'a> {
    observer: &'a mut dyn Observer,
    batch: Vec<Completed>,
    /// The L1's states that have data, and those of them that have a time too.
    with_data: StateSet,
    with_time: StateSet,
    /// For each CU, a direct-mapped table of the lines that it lost other than by eviction, and how.
    /// It is a few times the size of the L1, so a line that it forgets would have been evicted anyway.
    lost: Vec<(u32, Miss)>,
    lost_shift: u32,
    /// By operation: its instruction, and what its L1 had for it.
    ops: Vec<(u32, Miss)>,
}

impl<'a> Watch<'a> {
    pub fn new(binding: &Binding<'_>, observer: &'a mut dyn Observer) -> Self {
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
    #[inline]
    fn place(&self, cu: u32, line: Line) -> (usize, u32) {
        let tag = number(line) >> self.lost_shift;
        let index = (line ^ tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        (
            (cu as usize) << self.lost_shift | index & ((1 << self.lost_shift) - 1),
            tag as u32,
        )
    }

    /// Tells the observer something, after the requests that came before it.
    pub fn tell(&mut self, news: impl FnOnce(&mut dyn Observer) -> io::Result<()>) -> Fallible {
        if !self.batch.is_empty() {
            self.observer
                .requests(&self.batch)
                .map_err(Error::Observer)?;
            self.batch.clear();
        }
        Ok(news(self.observer).map_err(Error::Observer)?)
    }

    #[inline]
    pub fn pass_on_full_batch(&mut self) -> Fallible {
        match self.batch.len() {
            ..BATCH => Ok(()),
            _ => self.tell(|_| Ok(())),
        }
    }

    pub fn issued(&mut self, id: OpId, instruction: u32) {
        if self.ops.len() <= id as usize {
            self.ops.resize(id as usize + 1, (0, Miss::None));
        }
        self.ops[id as usize] = (instruction, Miss::None);
    }

    /// An access has come to its L1, where its line is in `state`.
    pub fn arrived(&mut self, id: OpId, op: &Op, state: usize) {
        let plain_load = op.class.kind == OpKind::Load && op.class.order == Order::Weak;
        if self.ops[id as usize].1 != Miss::None {
            return;
        }
        self.ops[id as usize].1 = if self.with_data >> state & 1 == 0 {
            let (index, tag) = self.place(op.cu, op.line);
            let (lost, how) = self.lost[index];
            if lost == tag { how } else { Miss::Absent }
        } else if plain_load && self.with_time >> state & 1 == 1 {
            Miss::Expired
        } else {
            Miss::Insufficient
        };
    }

    /// An L1's line has changed state, on `trigger`.
    pub fn changed(&mut self, cu: u32, line: Line, [old, new]: [usize; 2], trigger: Trigger) {
        let (index, tag) = self.place(cu, line);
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
        binding: &Binding<'_>,
        (id, op): (OpId, &Op),
        slot: &Slot,
        (parts, served): (Parts, Served),
        pages: &Pages<'_>,
    ) {
        let (spec, (instruction, miss)) = (binding.spec, self.ops[id as usize]);
        let line = Some(op.line).filter(|&line| line != NO_LINE);
        let (block, warp) = slot.stream.place();
        let site = line.map(|line| {
            if pages.relocates {
                pages.site(line, op.cu)
            } else {
                owner(line)
            }
        });
        self.batch.push(Completed {
            issued: op.issued,
            address: line.map_or(0, |line| number(line) * spec.line),
            block,
            warp,
            instruction,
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
