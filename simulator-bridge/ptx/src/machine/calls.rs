//! Calls and returns. Each lane has its own stack, so lanes may diverge across calls.
//!
//! Every function has registers of its own. Only a recursive call has to save them.

use std::ops::Range;

use super::executor::{Executor, Step};
use super::paths::Status;
use crate::arithmetic::{LANES, lanes_of};
use crate::program::{Call, FRAME, FUNCTIONS, Function, Op, Program, Slot};

/// The limits on one thread's local memory and on the depth of its calls.
const MOST_LOCAL_BYTES: usize = 512 << 10;
const MOST_DEPTH: usize = 1024;

#[derive(Hash)]
struct Activation {
    call: u32,
    callee: usize,
    /// The caller's frame.
    frame: usize,
    /// The callee's registers, if an earlier call of it is still running.
    saved: Vec<u64>,
}

#[derive(Default, Hash)]
pub(super) struct Thread {
    pub local: Vec<u8>,
    stack: Vec<Activation>,
}

impl Thread {
    pub fn reset(&mut self, frame_bytes: u32) {
        self.stack.clear();
        self.local.clear();
        self.local.resize(frame_bytes as usize, 0);
    }

    /// Copies arguments or results between two frames.
    fn pass(
        &mut self,
        (from, sources): (usize, &[Range<u32>]),
        (to, targets): (usize, &[Range<u32>]),
    ) {
        for (source, target) in sources.iter().zip(targets) {
            let (start, bytes) = (from + source.start as usize, source.len().min(target.len()));
            self.local
                .copy_within(start..start + bytes, to + target.start as usize);
        }
    }
}

/// A function that has been lowered. The kernel is not among those that can be called.
fn function(program: &Program, index: usize) -> &Function {
    program.functions[index].as_ref().unwrap_or(&program.entry)
}

impl Executor<'_> {
    pub(super) fn call(
        &mut self,
        pc: u32,
        call: &Call,
        pointer: Option<Slot>,
        lanes: u32,
    ) -> Step<()> {
        let program = self.program;
        self.state.threads.resize_with(LANES, Thread::default);
        for lane in lanes_of(lanes) {
            let pointed_at = || Some(self.value(pointer?)[lane].wrapping_sub(FUNCTIONS) as usize);
            let index = call.callee.or_else(pointed_at).unwrap_or(usize::MAX);
            let Some(Some(callee)) = program.functions.get(index) else {
                return Err(self.fault(lane, "calls through a pointer that is not a function's"));
            };
            let (thread, registers) = (&mut self.state.threads[lane], &mut self.state.registers);
            let frame = registers[FRAME as usize][lane] as usize;
            let next = frame + function(program, call.caller).frame_bytes as usize;
            let end = next + callee.frame_bytes as usize;
            if end > MOST_LOCAL_BYTES || thread.stack.len() == MOST_DEPTH {
                let cause =
                    format!("overflows its stack, which holds 512 KiB and {MOST_DEPTH} calls");
                return Err(self.fault(lane, cause));
            }
            thread.local.resize(end.max(thread.local.len()), 0);
            thread.pass((frame, &call.arguments), (next, &callee.parameters));
            let saved = match thread.stack.iter().rev().any(|it| it.callee == index) {
                true => callee
                    .registers
                    .clone()
                    .map(|slot| registers[slot as usize][lane])
                    .collect(),
                false => Vec::new(),
            };
            thread.stack.push(Activation {
                call: pc,
                callee: index,
                frame,
                saved,
            });
            registers[FRAME as usize][lane] = next as u64;
            self.state
                .paths
                .park(callee.start, 1 << lane, Status::Ready);
        }
        Ok(())
    }

    pub(super) fn return_from_call(&mut self, lanes: u32) {
        for lane in lanes_of(lanes) {
            let (thread, registers) = (&mut self.state.threads[lane], &mut self.state.registers);
            let activation = thread
                .stack
                .pop()
                .expect("only a function that was called returns");
            let callee = function(self.program, activation.callee);
            if let Op::Call(call) = &self.program.code[activation.call as usize].op {
                let frame = registers[FRAME as usize][lane] as usize;
                thread.pass((frame, &callee.results), (activation.frame, &call.results));
            }
            for (slot, value) in callee.registers.clone().zip(activation.saved) {
                registers[slot as usize][lane] = value;
            }
            registers[FRAME as usize][lane] = activation.frame as u64;
            self.state
                .paths
                .park(activation.call + 1, 1 << lane, Status::Ready);
        }
    }
}
