//! The making of a protocol's messages: their receivers, their sizes, and their fields.

use std::ops::Range;

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, Line, Node, OpKind, Word};

use super::controller::Controller;
use crate::binding::address::NO_LINE;
use crate::binding::plan::SHORT_ARGS;
use crate::binding::{Binding, ControllerBinding, EventBinding};
use crate::events::packet::{Packet, PacketId};
use crate::operation::OpId;
use crate::stats::breakdown::{Cause, Served};
use crate::values::{Values, data};

/// The controllers that get a message sent to `to`.
#[inline(always)]
pub(super) fn receivers(
    binding: &Binding<'_>,
    to: Node,
    line: Option<Line>,
) -> Range<ControllerId> {
    match line {
        Some(line) => {
            let receiver = binding.receiver(to.unit, line).id as ControllerId;
            receiver..receiver + 1
        }
        None => binding.topology.receivers(to, None, |_, _| 0),
    }
}

/// What a message holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    bytes: u32,
    /// The words of memory that it carries.
    pub carried: u32,
}

impl Contents {
    #[inline(always)]
    pub fn of(binding: &Binding<'_>, values: &Values, kind: &EventBinding, args: &[Word]) -> Self {
        let field = |index: u32| args.get(index as usize).copied();
        let sum = Self::of_parts(
            binding,
            values,
            kind,
            (field(kind.handles.data), field(kind.handles.op)),
        );
        match kind.handles.others.is_empty() {
            true => sum,
            false => sum.and(Self::of_others(binding, values, kind, args)),
        }
    }

    /// The contents of a message whose size depends on no more than this data and this operation.
    #[inline(always)]
    pub fn of_parts(
        binding: &Binding<'_>,
        values: &Values,
        kind: &EventBinding,
        (data, op): (Option<Word>, Option<Word>),
    ) -> Self {
        let mut sum = Self {
            bytes: kind.bytes,
            carried: 0,
        };
        if let Some(data) = data {
            sum = sum.and(Self::of_data(binding, data));
        }
        if let Some(op) = op {
            sum = sum.and(Self::of_op(binding, values, kind, op));
        }
        sum
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            carried: self.carried | other.carried,
        }
    }

    #[inline(never)]
    fn of_others(
        binding: &Binding<'_>,
        values: &Values,
        kind: &EventBinding,
        args: &[Word],
    ) -> Self {
        let parts = kind.handles.others.iter().map(|&(index, ty)| match ty {
            Type::Data => Self::of_data(binding, args[index]),
            Type::Op => Self::of_op(binding, values, kind, args[index]),
            _ => Self {
                bytes: values.sets.size(args[index]) as u32 * binding.spec.messages.id,
                carried: 0,
            },
        });
        parts.fold(Self::default(), Self::and)
    }

    #[inline(always)]
    fn of_data(binding: &Binding<'_>, data: Word) -> Self {
        let carried = data::words(data);
        Self {
            bytes: masked_bytes(binding, carried),
            carried,
        }
    }

    #[inline(always)]
    fn of_op(binding: &Binding<'_>, values: &Values, kind: &EventBinding, op: Word) -> Self {
        let (spec, op) = (binding.spec, &values.ops[op as OpId]);
        if !op.performed && op.class.kind.writes() {
            // An atomic carries operands, which are not laid out in sectors as a store's data is.
            let bytes = match spec.sector < spec.line && op.class.kind == OpKind::Store {
                true => binding.sector.count(op.words) * spec.sector as u32,
                false => masked_bytes(binding, op.words) + 4 * u32::from(op.conflicts),
            };
            Self { bytes, carried: 0 }
        } else if op.performed && op.returns && !op.completed && !kind.has_data {
            Self {
                bytes: 4 * op.words.count_ones(),
                carried: op.words,
            }
        } else {
            Self::default()
        }
    }
}

/// The size of some words of a line, with a mask unless they are all of it.
#[inline(always)]
fn masked_bytes(binding: &Binding<'_>, words: u32) -> u32 {
    let line = binding.spec.line as u32;
    match words == binding.every_word {
        true => line,
        false => 4 * words.count_ones() + (line / 4).div_ceil(8),
    }
}

/// Makes a packet, which has its event, its line and its breakdown, into a message between two controllers.
#[inline(always)]
pub(super) fn address(
    packet: &mut Packet,
    (sender, place): (&Controller<'_>, ControllerBinding),
    (kind, contents): (&EventBinding, Contents),
) {
    let machine = sender.machine();
    if sender.cache().cause == Cause::L1
        && contents.carried != 0
        && sender.id() != u32::from(packet.breakdown.cu)
    {
        packet.breakdown.reach(Served::Peer);
    }
    (packet.from, packet.to) = (sender.id(), place.id);
    (packet.at, packet.destination) = (sender.node(), place.node);
    packet.is_from_above = machine >= place.machine as usize;
    packet.entrance =
        Binding::entrance(place.machine, packet.is_from_above, packet.line != NO_LINE);
    packet.delivery = kind.delivery;
    packet.bytes = u16::try_from(contents.bytes).unwrap_or(u16::MAX);
}

/// The fields of the messages that have more than their packets hold, by packet.
#[derive(Default)]
pub(super) struct LongArgs {
    words: Vec<Word>,
    stride: usize,
}

impl LongArgs {
    pub fn new(binding: &Binding<'_>) -> Self {
        let arities = binding.events.iter().map(|it| it.arity);
        Self {
            words: Vec::new(),
            stride: arities.max().unwrap_or(0),
        }
    }

    /// Keeps the fields of a new message, if its packet cannot.
    #[inline(always)]
    pub fn keep(&mut self, id: PacketId, args: &[Word]) {
        if args.len() > SHORT_ARGS {
            self.store(id as usize * self.stride, args);
        }
    }

    #[inline(never)]
    fn store(&mut self, start: usize, args: &[Word]) {
        if self.words.len() < start + self.stride {
            self.words.resize(start + self.stride, 0);
        }
        self.words[start..][..args.len()].copy_from_slice(args);
    }

    /// All the fields of the event that a packet brings, which has so many.
    #[inline(always)]
    pub fn of<'p>(&'p self, (id, packet): (PacketId, &'p Packet), arity: usize) -> &'p [Word] {
        match arity {
            ..=SHORT_ARGS => &packet.args[..arity],
            _ => &self.words[id as usize * self.stride..][..arity],
        }
    }
}
