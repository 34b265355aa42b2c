//! A warp slot: the state machine that runs one warp's instructions in order.

use cohesim_protocols::{Issue, OpClass, OpKind, Order};
use cohesim_workloads::{Barrier, BarrierRole, Instruction, Kernel, UNITS, Warp, Work};
use smallvec::SmallVec;

use super::load_store_unit::{LoadStoreUnit, Pending};
use super::scoreboard::Scoreboard;
use crate::binding::Binding;
use crate::config::spec::Spec;
use crate::error::Error;
use crate::events::failure::Fallible;
use crate::events::server::Server;
use crate::events::{Context, Wakeup};
use crate::operation::OpId;
use crate::values::Values;
use crate::vm::VirtualMemory;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Fetch,
    /// The warp is issuing the operations of its present instruction.
    Issue,
    /// The warp waits for the fence that it has issued, since a fence is no background work.
    Fence,
    /// The warp waits until at most this many load instructions are in flight.
    Wait(u32),
    /// The warp waits for all its operations, and then reaches this point.
    Drain(SyncPoint),
    /// The warp waits for all its operations, and then goes on.
    Settle,
}

/// A point at which a warp meets the rest of its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncPoint {
    Barrier(Barrier),
    End,
}

/// The execution units that the warps of one CU share.
pub(super) struct ComputeUnit<'a> {
    /// The cycle in which each SIMD is next free.
    simds: Vec<u64>,
    /// Likewise for the slower units of each SIMD.
    units: Vec<[u64; UNITS]>,
    shared_memory: Server,
    barriers: Server,
    pub load_store: LoadStoreUnit<'a>,
}

impl<'a> ComputeUnit<'a> {
    pub fn new(binding: &Binding<'a>, cu: u32) -> Self {
        Self {
            simds: vec![0; binding.spec.cu.simds as usize],
            units: vec![[0; UNITS]; binding.spec.cu.simds as usize],
            shared_memory: Server::default(),
            barriers: Server::default(),
            load_store: LoadStoreUnit::new(binding, cu),
        }
    }

    /// Queues one turn of a CUDA kernel's warp for all that it uses, and gives the cycle of its end.
    fn execute(&mut self, spec: &Spec, simd: usize, work: Work, now: u64) -> u64 {
        let occupy = |free: &mut u64, cycles: u64| {
            *free = now.max(*free) + cycles;
            *free
        };
        let issued = occupy(&mut self.simds[simd], u64::from(work.issues) * spec.cu.alu);
        let mut end = issued.max(now + u64::from(work.cycles));
        for (free, cycles) in self.units[simd].iter_mut().zip(work.units) {
            if cycles > 0 {
                end = end.max(occupy(free, cycles.into()));
            }
        }
        if work.passes > 0 {
            let passes = spec.cu.shared_rate.times(work.passes);
            end = end.max(self.shared_memory.serve(now, passes).1);
        }
        end
    }
}

/// The global memory instructions that warps have fetched, and their line requests.
#[derive(Clone, Copy, Default)]
pub(crate) struct InstructionCounts {
    pub memory_instructions: u64,
    pub requests: u64,
}

/// The slots of one CU have consecutive ids, and a running warp is known by that of its slot.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct WarpSlot {
    pub stream: Warp,
    state: State,
    id: u32,
    cu: u32,
    simd: u32,
    /// How many accesses, fences and barriers the warp has begun.
    begun: u32,
    /// The operations of the present instruction that remain to be issued, the next one last.
    classes: SmallVec<[OpClass; 3]>,
    /// Whether the workload tracks the values of the present instruction.
    is_tracked: bool,
    /// Whether the present access is an atomic that returns nothing.
    is_reduction: bool,
    /// While the warp issues one of a barrier's fences, the state that follows that fence.
    after_fence: Option<State>,
    pub scoreboard: Scoreboard,
}

impl WarpSlot {
    pub fn new(spec: &Spec, id: u32) -> Self {
        Self {
            id,
            cu: id / spec.cu.warps,
            simd: id % spec.cu.warps % spec.cu.simds,
            ..Self::default()
        }
    }

    pub fn cu(&self) -> usize {
        self.cu as usize
    }

    /// Starts the warp numbered `index` of a kernel's `block` in this slot.
    pub fn start(&mut self, kernel: &Kernel, block: u64, index: u32, context: &mut Context<'_>) {
        kernel.start(block, index, &mut self.stream);
        self.begun = 0;
        self.scoreboard.set_may_spin(false);
        if let Some(audit) = &mut context.values.audit {
            audit.start_warp(self.id);
        }
        context.wake_now(Wakeup::Warp(self.id));
    }

    pub fn leave_barrier(&mut self, context: &mut Context<'_>) {
        self.barrier_fence_then(State::Fetch);
        context.wake_now(Wakeup::Warp(self.id));
    }

    /// The protocol sees a barrier as one fence before a warp arrives, and one after it has waited.
    fn barrier_fence_then(&mut self, next: State) {
        self.classes.push(Issue::BARRIER_FENCE);
        (self.state, self.is_tracked, self.after_fence) = (State::Issue, false, Some(next));
    }

    /// Runs the warp until it has to wait, and gives the point at which it meets its block.
    pub fn run(
        &mut self,
        binding: &Binding<'_>,
        (unit, counts): (&mut ComputeUnit<'_>, &mut InstructionCounts),
        vm: &mut VirtualMemory<'_>,
        context: &mut Context<'_>,
    ) -> Fallible<Option<SyncPoint>> {
        loop {
            match self.state {
                State::Fetch => {
                    if let Some(time) = self.fetch(binding, unit, counts, context.now())? {
                        if self.stream.executes() && self.stream.work().is_progress {
                            context.watchdog.note_progress();
                        }
                        context.calendar.schedule(time, Wakeup::Warp(self.id));
                        return Ok(None);
                    }
                }
                State::Issue => {
                    let ends_with_fence =
                        (self.classes.first()).is_some_and(|last| last.kind == OpKind::Fence);
                    while let Some(&class) = self.classes.last() {
                        let pending = Pending {
                            warp: self.id,
                            class,
                            stream: &self.stream,
                            number: self.begun.wrapping_sub(1),
                            is_tracked: self.is_tracked,
                            returns: class.kind.reads() && !self.is_reduction,
                            is_barrier_fence: self.after_fence.is_some(),
                        };
                        let load_store = &mut unit.load_store;
                        if !load_store.try_issue(&pending, &mut self.scoreboard, vm, context)? {
                            return Ok(None);
                        }
                        self.classes.pop();
                    }
                    self.state = match self.after_fence.take() {
                        Some(next) => next,
                        None if ends_with_fence => State::Fence,
                        None => self.after_issue(),
                    };
                }
                State::Fence if !self.scoreboard.has_fence() => self.state = self.after_issue(),
                State::Wait(most) if self.scoreboard.loads_in_flight() <= most as usize => {
                    self.state = State::Fetch;
                }
                State::Drain(point) if self.scoreboard.is_empty() => {
                    self.state = State::Fetch;
                    return Ok(Some(point));
                }
                State::Settle if self.scoreboard.is_empty() => self.state = State::Fetch,
                State::Fence | State::Wait(_) | State::Drain(_) | State::Settle => {
                    self.scoreboard.sleep();
                    return Ok(None);
                }
            }
        }
    }

    /// Gives the warp what a completed access with a payload has read, and says whether it wants any of that.
    #[inline(never)]
    pub fn deliver_values(&mut self, id: OpId, values: &Values) -> bool {
        let op = &values.ops[id];
        if let Some(value) = values.tracked_result(id, op) {
            self.stream.deliver(op.request.into(), value);
        } else if let Some((ticket, words)) = values.words_found(id, op) {
            self.stream.deliver_line(ticket, op.request.into(), words);
        } else {
            return false;
        }
        true
    }

    /// Whether the warp waits for an `earlier` operation that `relaxed` would let it overlap.
    pub fn is_held_by_rule(&self, rule: Issue, earlier: OpClass) -> bool {
        let may_overlap = |next: &OpClass| {
            Issue::Relaxed.overlaps(earlier.kind, next.kind, false)
                && !earlier.order.acquires()
                && !next.order.releases()
        };
        rule != Issue::Relaxed && self.classes.last().is_some_and(may_overlap)
    }

    /// The workload needs a tracked result before it can give the next instruction.
    fn after_issue(&self) -> State {
        match self.is_tracked {
            true => State::Wait(0),
            false => State::Fetch,
        }
    }

    /// Begins the next instruction. If that only takes time, gives the cycle in which it ends.
    #[inline(always)]
    fn fetch(
        &mut self,
        binding: &Binding<'_>,
        unit: &mut ComputeUnit<'_>,
        counts: &mut InstructionCounts,
        now: u64,
    ) -> Fallible<Option<u64>> {
        let (spec, load_store) = (binding.spec, &unit.load_store);
        self.stream.locate(self.cu, now);
        let instruction = self.stream.advance().map_err(Error::from)?;
        // A warp that executes code says itself which of its accesses are progress.
        if self.stream.executes() {
            self.scoreboard.set_may_spin(true);
        }
        match instruction {
            Some(Instruction::Memory(access)) => {
                counts.memory_instructions += 1;
                counts.requests += self.stream.requests().len() as u64;
                if spec.sector < spec.line
                    && load_store.core.is_none()
                    && access.kind == OpKind::Load
                    && !access.tracked
                {
                    self.stream
                        .widen(|words| binding.sector.cover(words as u32).into());
                }
                let mut class = OpClass::new(access.kind, access.order, access.scope);
                if access.is_reduction && binding.protocol.has_reductions() {
                    class = class.without_result();
                }
                self.is_reduction = access.is_reduction;
                self.begin_issue(load_store, class, access.tracked);
            }
            Some(Instruction::Fence { order, scope }) => {
                self.begin_issue(load_store, OpClass::new(OpKind::Fence, order, scope), false);
            }
            Some(Instruction::Compute(count)) => {
                if let Some(core) = load_store.core {
                    return Ok(Some(
                        now + core.instruction.cycles(count.into()).ceil() as u64,
                    ));
                }
                let (free, count) = (&mut unit.simds[self.simd as usize], u64::from(count));
                *free = now.max(*free) + count * spec.cu.alu;
                return Ok(Some((*free).max(now + count * spec.cu.alu_latency)));
            }
            Some(Instruction::Execute) => {
                let (simd, work) = (self.simd as usize, self.stream.work());
                return Ok(Some(unit.execute(spec, simd, work, now)));
            }
            Some(Instruction::Drain) => self.state = State::Settle,
            Some(Instruction::Idle(cycles)) => return Ok(Some(now + u64::from(cycles))),
            Some(Instruction::Sleep(nanoseconds)) => {
                let cycles = f64::from(nanoseconds) * spec.clock.gigahertz;
                return Ok(Some(now + cycles.ceil() as u64));
            }
            Some(Instruction::Wait { pending }) => self.state = State::Wait(pending),
            Some(Instruction::Barrier(barrier)) => {
                self.begun = self.begun.wrapping_add(1);
                let meet = State::Drain(SyncPoint::Barrier(barrier));
                match barrier.role {
                    BarrierRole::Sync | BarrierRole::Arrive => self.barrier_fence_then(meet),
                    BarrierRole::Wait => self.state = meet,
                }
                let (turn, _) = unit.barriers.serve(now, spec.cu.barrier_rate);
                return Ok(Some(turn + spec.cu.barrier_latency).filter(|&end| end > now));
            }
            None => self.state = State::Drain(SyncPoint::End),
        }
        Ok(None)
    }

    fn begin_issue(&mut self, unit: &LoadStoreUnit<'_>, class: OpClass, is_tracked: bool) {
        let class = unit.core.map_or(class, |_| OpClass::of_core(class.kind));
        self.begun = self.begun.wrapping_add(1);
        if class.order > Order::Relaxed {
            self.classes.extend(unit.rule.split(class));
            self.classes.reverse();
        } else {
            self.classes.push(class);
        }
        (self.state, self.is_tracked) = (State::Issue, is_tracked);
        if is_tracked {
            self.scoreboard.set_may_spin(true);
        }
    }
}
