//! The interpreter's loop, with the register scoreboard that times it.

use super::block::Block;
use super::event::{Event, Work};
use super::launch::Launch;
use super::paths::Status;
use super::warp::State;
use crate::arithmetic::{LANES, Lanes, lanes_of};
use crate::cost::{Cost, DIVERGENCE_LATENCY, GUARD_LATENCY, JUMP_LATENCY};
use crate::error::Fault;
use crate::program::{CONSTANT, Instruction, Op, Program, SINK, Slot, Special, ZERO};

/// The most operations in one turn, which bounds how far a warp runs ahead of the simulated time.
const TURN: u32 = 256;
/// What each further pass through shared memory adds to the latency of an access.
const PASS_CYCLES: u32 = 2;

pub(super) type Step<T = Option<Event>> = Result<T, Box<Fault>>;

/// One turn of a warp.
pub(super) struct Executor<'a> {
    pub launch: &'a Launch,
    pub program: &'a Program,
    pub block: &'a mut Block,
    pub state: &'a mut State,
    pub work: Work,
}

#[inline(always)]
pub(super) fn value<'a>(program: &'a Program, registers: &'a [Lanes], slot: Slot) -> &'a Lanes {
    match slot & CONSTANT {
        0 => &registers[slot as usize],
        _ => &program.constants[(slot ^ CONSTANT) as usize],
    }
}

/// The lanes in which a predicate is true.
#[inline(always)]
pub(super) fn truths(predicate: &Lanes) -> u32 {
    let (all, any) = predicate
        .iter()
        .fold((1, 0), |(all, any), it| (all & it, any | it));
    match (all, any & 1) {
        (1, _) => u32::MAX,
        (_, 0) => 0,
        _ => predicate
            .iter()
            .rev()
            .fold(0, |mask, it| mask << 1 | *it as u32 & 1),
    }
}

impl<'a> Executor<'a> {
    pub fn new(launch: &'a Launch, block: &'a mut Block, state: &'a mut State) -> Self {
        Self {
            launch,
            program: &launch.program,
            block,
            state,
            work: Work::default(),
        }
    }

    #[inline(always)]
    pub fn value(&self, slot: Slot) -> &Lanes {
        value(self.program, &self.state.registers, slot)
    }

    #[inline(always)]
    pub fn write(&mut self, slot: Slot, values: &Lanes, lanes: u32) {
        let register = &mut self.state.registers[slot as usize];
        match lanes == self.state.paths.live {
            true => *register = *values,
            false => lanes_of(lanes).for_each(|lane| register[lane] = values[lane]),
        }
    }

    pub fn run(&mut self, now: u64) -> Step<(Work, Event)> {
        let start = self.state.clock.max(now);
        self.state.clock = start;
        self.state.remember();
        let event = match self.state.deferred.take() {
            Some(event) => event,
            None => match self.leave_barrier()? {
                true => self.run_turn()?,
                false => Event::Held,
            },
        };
        match event {
            Event::Yield | Event::Sleep(_) => self.check_for_endless_loop()?,
            Event::Access(_) | Event::Barrier(_) => self.state.progress.quiet_turns = 0,
            Event::Fence(..) => self.state.must_drain = true,
            Event::Wait { .. } | Event::Drain | Event::Held | Event::Exit => {}
        }
        self.work.cycles = (self.state.clock - start).min(u32::MAX.into()) as u32;
        Ok((self.work, event))
    }

    fn run_turn(&mut self) -> Step<Event> {
        let (code, mut result) = (&self.program.code[..], [0; LANES]);
        for _ in 0..TURN {
            let paths = &mut self.state.paths;
            if paths.lanes == 0 || (!paths.others.is_empty() && code[paths.pc as usize].is_leader) {
                paths.choose(code);
                if paths.lanes == 0 {
                    return self.when_no_path_is_ready();
                }
            }
            let instruction = &code[paths.pc as usize];
            if self.state.global.has_loads()
                && let Some(wait) = self.wait_for_loads(instruction)
            {
                return Ok(wait);
            }
            let lanes = match instruction.guard {
                None => self.state.paths.lanes,
                Some((predicate, false)) => self.state.paths.lanes & truths(self.value(predicate)),
                Some((predicate, true)) => self.state.paths.lanes & !truths(self.value(predicate)),
            };
            let event = match &instruction.op {
                Op::Compute(alu) => {
                    self.issue(instruction, instruction.cost);
                    if lanes != 0 {
                        let operand = |index| {
                            self.value(instruction.inputs.get(index).copied().unwrap_or(ZERO))
                        };
                        alu(
                            &mut result,
                            [operand(0), operand(1), operand(2), operand(3)],
                            lanes,
                        );
                        self.write(instruction.outputs[0], &result, lanes);
                    }
                    continue;
                }
                _ => self.execute(instruction, lanes)?,
            };
            if let Some(event) = event {
                return Ok(event);
            }
        }
        Ok(Event::Yield)
    }

    /// The wait that an instruction needs before it may touch its registers.
    #[inline(always)]
    fn wait_for_loads(&self, instruction: &Instruction) -> Option<Event> {
        let State {
            global, readiness, ..
        } = &*self.state;
        let slots = instruction
            .reads()
            .chain(instruction.outputs.iter().copied());
        global.wait_for(match instruction.op {
            // A recursive call saves registers, and its return restores them.
            Op::Call(_) | Op::Return => global.latest_load(),
            _ => slots.fold(0, |latest, slot| readiness[slot as usize].load.max(latest)),
        })
    }

    /// Counts an instruction, and moves the clock and the running path past it.
    #[inline(always)]
    pub fn issue(&mut self, instruction: &Instruction, cost: Cost) {
        let (state, pipeline) = (&mut *self.state, self.launch.pipeline);
        state.instructions += u64::from(instruction.is_counted);
        state.site = instruction.site;
        state.paths.pc += 1;
        let mut ready = instruction.reads().fold(state.clock, |it, slot| {
            it.max(state.readiness[slot as usize].cycle)
        });
        if let Some(guard) = instruction
            .guard
            .and_then(|it| state.readiness.get(it.0 as usize))
        {
            ready = ready.max(guard.cycle + pipeline.cycles(GUARD_LATENCY));
        }
        if let Some((unit, count)) = cost.unit {
            let (free, busy) = (
                &mut state.units[unit as usize],
                u32::from(count) * pipeline.interval(unit),
            );
            ready = ready.max(*free);
            *free = ready + u64::from(busy);
            self.work.units[unit as usize] += busy;
        }
        // What costs nothing does not hold up the warp. Its result inherits the wait.
        if cost.issues > 0 {
            state.clock = ready + u64::from(cost.issues) * u64::from(pipeline.issue);
            self.work.issues += u32::from(cost.issues);
        }
        for &slot in &instruction.outputs {
            state.readiness[slot as usize].cycle = ready + pipeline.cycles(cost.latency);
        }
    }

    /// Makes the results of an instruction wait for so many passes through shared memory.
    pub fn charge_shared(&mut self, instruction: &Instruction, passes: u32) {
        self.work.passes += passes;
        let latency = self.launch.pipeline.shared_latency + PASS_CYCLES * passes.saturating_sub(1);
        let ready = self.state.clock + u64::from(latency.saturating_sub(1));
        for &slot in &instruction.outputs {
            self.state.readiness[slot as usize].cycle = ready;
        }
    }

    /// Holds up the warp while it fetches the target to which these lanes jump.
    fn charge_jump(&mut self, lanes: u32) {
        let latency = match lanes == self.state.paths.lanes {
            true => JUMP_LATENCY,
            false => DIVERGENCE_LATENCY,
        };
        self.state.clock += self.launch.pipeline.cycles(latency);
    }

    fn execute(&mut self, instruction: &'a Instruction, lanes: u32) -> Step {
        let (pc, first) = (self.state.paths.pc, lanes.trailing_zeros() as usize % LANES);
        if let (Op::Memory(memory), 1..) = (&instruction.op, lanes) {
            return self.access(instruction, memory, lanes);
        }
        // The clock is read at the start of a turn, when it has caught up with the simulated time.
        if matches!(
            instruction.op,
            Op::Read(Special::Clock(_) | Special::Timer(_))
        ) && self.work.issues > 0
        {
            return Ok(Some(Event::Yield));
        }
        self.issue(instruction, instruction.cost);
        if lanes != 0 && matches!(instruction.op, Op::Branch(_) | Op::Call(_) | Op::Return) {
            self.charge_jump(lanes);
        }
        match &instruction.op {
            _ if lanes == 0 => {}
            Op::Compute(_) | Op::Memory(_) => unreachable!("these have been executed"),
            Op::Read(_) if instruction.outputs[0] == SINK => {}
            Op::Read(special) => {
                let values = self.special(*special, lanes);
                self.write(instruction.outputs[0], &values, lanes);
            }
            Op::Fence(order, scope) => return Ok(Some(Event::Fence(*order, *scope))),
            Op::Collective(collective) => {
                if collective.moves_words() {
                    self.charge_shared(instruction, 1);
                }
                self.state.paths.park(pc, lanes, Status::AtCollective);
                self.run_collectives();
            }
            Op::Barrier(_) => self.state.paths.park(pc, lanes, Status::AtBarrier),
            Op::Sleep => {
                // PTX bounds a sleep at a millisecond.
                let times =
                    lanes_of(lanes).map(|lane| self.value(instruction.inputs[0])[lane] as u32);
                return Ok(Some(Event::Sleep(times.max().unwrap_or(0).min(1_000_000))));
            }
            Op::Branch(targets) => match instruction.inputs.first() {
                None => self.state.paths.jump(targets[0], lanes),
                Some(&index) => {
                    for lane in lanes_of(lanes) {
                        let target = targets.get(self.value(index)[lane] as u32 as usize);
                        let target = target
                            .ok_or_else(|| self.fault(lane, "branches past its list of targets"))?;
                        self.state.paths.park(*target, 1 << lane, Status::Ready);
                    }
                }
            },
            Op::Call(call) => self.call(pc, call, instruction.inputs.first().copied(), lanes)?,
            Op::Return => self.return_from_call(lanes),
            Op::Exit => {
                self.state.paths.lanes &= !lanes;
                self.state.paths.live &= !lanes;
                self.run_collectives();
                if self.state.paths.live == 0 {
                    self.block.end_warp();
                    return Ok(Some(Event::Exit));
                }
            }
            Op::Trap(cause) => return Err(self.fault(first, *cause)),
        }
        Ok(None)
    }

    fn special(&mut self, special: Special, lanes: u32) -> Lanes {
        let (launch, state) = (self.launch, &mut *self.state);
        let coordinate = |number: u64, sizes: [u32; 3], axis: usize| {
            number
                / sizes[..axis]
                    .iter()
                    .map(|&it| u64::from(it))
                    .product::<u64>()
                % u64::from(sizes[axis])
        };
        let first_thread = u64::from(32 * state.index);
        let each = |of: &dyn Fn(u64) -> u64| std::array::from_fn(|lane| of(lane as u64));
        let uniform = match special {
            // With whole warps in each row, a warp's threads differ only along the row.
            Special::Thread(axis) if launch.block[0].is_multiple_of(32) => {
                let first = coordinate(first_thread, launch.block, axis);
                return std::array::from_fn(|lane| first + if axis == 0 { lane as u64 } else { 0 });
            }
            Special::Thread(axis) => {
                return each(&|lane| coordinate(first_thread + lane, launch.block, axis));
            }
            Special::Lane => return each(&|lane| lane),
            Special::LaneMask(chosen) => {
                let [below, own, above] = chosen.map(u64::from);
                return each(&|lane| {
                    (below * ((1 << lane) - 1)) | (own << lane) | (above * (!1 << lane))
                });
            }
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::Block(axis) => coordinate(state.block, launch.grid, axis),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Warp => state.index.into(),
            Special::ActiveMask => lanes.into(),
            Special::Cu => (state.cu % launch.cus).into(),
            Special::Cus => launch.cus.into(),
            Special::Clock(shift) | Special::Timer(shift) => {
                state.progress.forget();
                let unit = if special == Special::Timer(shift) {
                    launch.cycle_nanoseconds
                } else {
                    1.0
                };
                (state.clock as f64 * unit) as u64 >> shift
            }
            Special::Workspace(shift) => launch.workspace >> shift,
            Special::Variables => launch.variables,
            Special::DynamicSharedStart => launch.dynamic_shared_start().into(),
            Special::DynamicSharedBytes => launch.dynamic_shared_bytes.into(),
            Special::SharedBytes => launch.shared_bytes().into(),
        };
        [uniform; LANES]
    }
}
