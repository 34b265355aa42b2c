//! A CU's load-store unit: it issues operations under the protocol's [`Issue`] rule, and pipelines
//! them to the L1.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Issue, OpClass, OpKind};
use cohesim_workloads::Warp;

use super::cores;
use super::scoreboard::Scoreboard;
use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::config::cores::Cores;
use crate::config::spec::Spec;
use crate::events::failure::Fallible;
use crate::events::packet::{Consumer, PacketId, Phase};
use crate::events::server::Server;
use crate::events::{Context, Wakeup};
use crate::observe::observer::Delay;
use crate::operation::Op;
use crate::stats::breakdown::{Breakdown, Cause};
use crate::vm::VirtualMemory;

/// An access or a fence that a warp is ready to issue.
pub(super) struct Pending<'w> {
    pub warp: u32,
    pub class: OpClass,
    /// The warp's instruction stream, which has the addresses and the values.
    pub stream: &'w Warp,
    /// The number by which an observer knows the instruction.
    pub number: u32,
    pub is_tracked: bool,
    /// Whether the warp gets a result.
    pub returns: bool,
    pub is_barrier_fence: bool,
}

pub(super) struct LoadStoreUnit<'a> {
    spec: &'a Spec,
    pub rule: Issue,
    /// The parameters of the core that this is the unit of, unless it is a CU's.
    pub core: Option<&'a Cores>,
    cu: u32,
    pipeline: Server,
}

impl<'a> LoadStoreUnit<'a> {
    pub fn new(binding: &Binding<'a>, cu: u32) -> Self {
        Self {
            spec: binding.spec,
            rule: binding
                .protocol
                .issue_at(binding.controllers[cu as usize].machine as usize),
            core: binding.spec.core_of(cu).and(binding.spec.cores.as_ref()),
            cu,
            pipeline: Server::default(),
        }
    }

    fn is_buffered(&self, kind: OpKind) -> bool {
        self.rule == Issue::StoreBuffer && kind == OpKind::Store
    }

    /// Whether the rule of issue lets an instruction overlap what its warp has outstanding.
    fn may_issue(
        &self,
        pending: &Pending<'_>,
        scoreboard: &mut Scoreboard,
        vm: &mut VirtualMemory<'_>,
    ) -> Fallible<bool> {
        let kind = pending.class.kind;
        scoreboard.block_on(0);
        if scoreboard.is_empty() {
            return Ok(true);
        } else if !scoreboard.allows(self.rule, kind, self.is_buffered(kind)) {
            return Ok(false);
        } else if self.is_buffered(kind) {
            let room = self
                .core
                .map_or(self.spec.cu.store_buffer, |it| it.store_buffer);
            return Ok(scoreboard.buffered_instructions() < room);
        } else if !self.rule.forwards(OpKind::Store, kind) {
            // Under `relaxed`, accesses to one word are kept in order later, at the L1.
            return Ok(true);
        }
        for request in pending.stream.requests() {
            let (line, words) = (vm.line_at(request.address, self.cu)?, request.words as u32);
            if let Some(&mut store) = scoreboard.hazard(line, words, None)
                && words & !store.words != 0
            {
                scoreboard.block_on(store.op);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Issues an operation for each line of an access, or one for a fence. Gives `false` if the warp
    /// must wait, in which case a completion or a returned credit will wake it.
    pub fn try_issue(
        &mut self,
        pending: &Pending<'_>,
        scoreboard: &mut Scoreboard,
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) -> Fallible<bool> {
        let Pending { warp, class, .. } = *pending;
        let (cu, kind, now) = (self.cu, class.kind, context.now());
        let requests = (kind != OpKind::Fence).then(|| pending.stream.requests());
        let count = requests.map_or(1, <[_]>::len);
        if !self.may_issue(pending, scoreboard, vm)? {
            scoreboard.sleep();
            return Ok(false);
        } else if !context.credits.take_for_ops(cu, warp, count as u32) {
            if let Some(probe) = &mut context.probe {
                probe.last_arrivals.pause(warp, Delay::Credit, now);
            }
            return Ok(false);
        }
        let is_buffered = self.is_buffered(kind);
        let instruction =
            scoreboard.begin_instruction((kind, pending.returns), count as u32, is_buffered);
        for index in 0..count {
            let request = requests.map(|requests| requests[index]);
            let line = request.map_or(Ok(NO_LINE), |it| vm.line_at(it.address, cu))?;
            let words = request.map_or(0, |request| request.words as u32);
            let conflicts = match kind {
                OpKind::Atomic => pending.stream.conflicts(index),
                OpKind::Load | OpKind::Store | OpKind::Fence => 0,
            };
            // The warp holds the first reference to the operation, and its packet the second.
            let (op, record) = context.values.ops.allocate_retained(2);
            *record = Op {
                line,
                issued: now,
                words,
                warp,
                cu,
                instruction,
                request: index as u16,
                class,
                returns: pending.returns,
                conflicts,
                ..Op::default()
            };
            if let Some(probe) = &mut context.probe {
                probe.issued(op, &context.values.ops[op], pending.stream, pending.number);
            }
            let (id, breakdown) = (context.packets.allocate(), Breakdown::of(op, cu, now));
            let (packet, values) = (&mut context.packets[id], &mut context.values);
            packet.reset(Trigger::Op(kind).index(), line, &breakdown, &[op.into()]);
            (packet.from, packet.to, packet.phase) = (cu, cu, Phase::Arrived);
            if request.is_some() {
                let mut forwarder = None;
                let has_payload = pending.is_tracked || values.audit.is_some();
                if self.rule.forwards(OpKind::Store, kind)
                    && let Some(store) = scoreboard.hazard(line, words, None)
                {
                    (packet.consumer, forwarder) = (Consumer::Warp, Some(store.op));
                }
                if let Some(exchange) = pending.stream.exchange(index) {
                    if exchange.is_progress {
                        context.watchdog.note_progress();
                    }
                    values.give_words(op, exchange, forwarder);
                } else if let Some(store) = forwarder.filter(|_| has_payload) {
                    values.forward(store, op);
                } else if has_payload {
                    let update = pending.is_tracked.then(|| pending.stream.update(index));
                    values.give_payload(op, update);
                }
                if is_buffered || self.rule == Issue::Relaxed {
                    packet.follows = scoreboard.add_access(op, &mut values.ops[op]) && !is_buffered;
                }
            }
            if is_buffered {
                scoreboard.buffer_store(id);
            } else if pending.is_barrier_fence {
                // A barrier has no address to coalesce and no line to look up.
                context.wake_now(Wakeup::Arrival(id));
            } else {
                self.enter_pipeline(id, vm, context);
            }
        }
        if scoreboard.can_drain() {
            self.drain_store_buffer(scoreboard, vm, context);
        }
        Ok(true)
    }

    /// Sends the oldest instruction in a warp's store buffer to the L1.
    #[inline(never)]
    pub fn drain_store_buffer(
        &mut self,
        scoreboard: &mut Scoreboard,
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) {
        for id in scoreboard.drain() {
            self.enter_pipeline(id, vm, context);
        }
    }

    /// Takes an operation through the pipeline, translation and the L1's lookup, unless it faults.
    pub fn enter_pipeline(&mut self, id: PacketId, vm: &mut VirtualMemory, context: &mut Context) {
        if let Some(core) = self.core {
            return cores::access(core, &mut self.pipeline, id, context);
        }
        let (spec, packet) = (self.spec, &context.packets[id]);
        let goes_to_l1 = packet.consumer == Consumer::Controller;
        let has_address = goes_to_l1 && packet.line != NO_LINE;
        if has_address && vm.relocates() && !vm.check_access(id, context) {
            return;
        }
        let (start, _) = self.pipeline.serve(context.now(), spec.cu.rate);
        let packet = &mut context.packets[id];
        (packet.breakdown.time, packet.phase) = (start + spec.cu.pipeline, Phase::Arrived);
        if has_address && let Some(mmu) = vm.mmu() {
            return mmu.translate(id, context);
        }
        if goes_to_l1 {
            let lookup = [spec.l1.fence_latency, spec.l1.latency][usize::from(has_address)];
            packet.breakdown.charge(Cause::L1, lookup);
            context.schedule_arrival(id);
        } else {
            context.schedule_packet(id);
        }
    }
}
