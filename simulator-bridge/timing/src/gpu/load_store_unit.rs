//! A CU's load-store unit: it issues operations under the protocol's [`Issue`] rule, and pipelines
//! them to the L1.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Issue, OpClass, OpKind, Scope};
use cohesim_workloads::{Request, Warp};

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
use crate::operation::{Op, OpId};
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
            if let Some(&mut store) = scoreboard.hazard(line, words)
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
    #[inline(never)]
    pub fn try_issue(
        &mut self,
        pending: &Pending<'_>,
        scoreboard: &mut Scoreboard,
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) -> Fallible<bool> {
        let Pending { warp, class, .. } = *pending;
        let (cu, kind, now) = (self.cu, class.kind, context.now());
        let requests = match kind {
            OpKind::Fence => &[Request {
                address: 0,
                words: 0,
            }],
            OpKind::Load | OpKind::Store | OpKind::Atomic => pending.stream.requests(),
        };
        let count = requests.len();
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
        if let Some(probe) = &mut context.probe {
            probe.begin_issue((warp, pending.stream, pending.number), count as u32, now);
        }
        // Most accesses carry no values and meet no store buffer, and need none of the work for those.
        let is_plain = !(pending.is_tracked
            || pending.stream.executes()
            || matches!(kind, OpKind::Atomic | OpKind::Fence)
            || self.core.is_some()
            || vm.relocates()
            || self.rule == Issue::StoreBuffer
            || context.values.audit.is_some());
        for (index, request) in requests.iter().enumerate() {
            let line = match kind {
                OpKind::Fence => NO_LINE,
                OpKind::Load | OpKind::Store | OpKind::Atomic => vm.line_at(request.address, cu)?,
            };
            // The warp holds the first reference to the operation, and its packet the second.
            let (op, record) = context.values.ops.allocate_retained(2);
            *record = Op {
                line,
                issued: now,
                words: request.words as u32,
                warp,
                cu,
                instruction,
                request: index as u16,
                class,
                returns: pending.returns,
                ..Op::default()
            };
            if let Some(probe) = &mut context.probe {
                probe.issued(op, record);
            }
            let id = context.packets.allocate();
            let packet = &mut context.packets[id];
            let args = [op.into(), class.index().into()];
            packet.reset(
                Trigger::Op(kind).index(),
                line,
                &Breakdown::of(op, cu, now),
                &args,
            );
            (packet.from, packet.to, packet.phase) = (cu, cu, Phase::Arrived);
            if is_plain {
                if self.rule == Issue::Relaxed {
                    packet.follows = scoreboard.add_access(op, record);
                }
                self.send_access(id, vm, context);
            } else {
                self.issue_in_full((op, id), pending, scoreboard, vm, context);
            }
        }
        if scoreboard.can_drain() {
            self.drain_store_buffer(scoreboard, vm, context);
        }
        Ok(true)
    }

    /// Goes on with a new operation and its packet, whatever they need.
    #[inline(never)]
    fn issue_in_full(
        &mut self,
        (op, id): (OpId, PacketId),
        pending: &Pending<'_>,
        scoreboard: &mut Scoreboard,
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) {
        let (packet, values) = (&mut context.packets[id], &mut context.values);
        let Op {
            line,
            words,
            request,
            ..
        } = values.ops[op];
        let (kind, index) = (pending.class.kind, usize::from(request));
        let is_buffered = self.is_buffered(kind);
        if kind == OpKind::Atomic {
            values.ops[op].conflicts = pending.stream.conflicts(index);
        }
        if kind != OpKind::Fence {
            let mut forwarder = None;
            let has_payload = pending.is_tracked || values.audit.is_some();
            if self.rule.forwards(OpKind::Store, kind)
                && let Some(store) = scoreboard.hazard(line, words)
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
        let packet = &context.packets[id];
        if packet.consumer != Consumer::Controller {
            self.pass_pipeline(id, context);
            context.schedule_packet(id);
        } else if packet.line == NO_LINE {
            let latency = self.fence_latency(context.values.ops[packet.breakdown.op].class);
            (self.pass_pipeline(id, context)).charge(Cause::L1, latency);
            context.schedule_arrival(id);
        } else if !vm.relocates() || vm.check_access(id, context) {
            self.send_access(id, vm, context);
        }
    }

    /// The time from the pipeline's exit until the L1 handles a fence.
    fn fence_latency(&self, fence: OpClass) -> u64 {
        let steps = match fence.scope {
            Scope::Cta => 0,
            Scope::Gpu => 1,
            Scope::Sys => 2,
        };
        let l1 = &self.spec.l1;
        l1.fence_latency + u64::from(fence.order.releases()) * steps * l1.release_latency
    }

    /// Like [`Self::enter_pipeline`], for a CU's access whose page is present.
    #[inline(always)]
    fn send_access(&mut self, id: PacketId, vm: &mut VirtualMemory, context: &mut Context) {
        let breakdown = self.pass_pipeline(id, context);
        match vm.mmu() {
            Some(mmu) => mmu.translate(id, context),
            None => {
                breakdown.charge(Cause::L1, self.spec.l1.latency);
                context.schedule_arrival(id);
            }
        }
    }

    /// Queues an operation for the pipeline, and gives its breakdown, which then has the time of its exit.
    #[inline(always)]
    fn pass_pipeline<'c>(&mut self, id: PacketId, context: &'c mut Context) -> &'c mut Breakdown {
        let (start, _) = self.pipeline.serve(context.now(), self.spec.cu.rate);
        let packet = &mut context.packets[id];
        (packet.breakdown.time, packet.phase) = (start + self.spec.cu.pipeline, Phase::Arrived);
        &mut packet.breakdown
    }
}
