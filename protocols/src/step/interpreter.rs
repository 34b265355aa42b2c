//! The interpreter's entry point, which runs one handler and then the retries that it asks for.

use super::activation::{Activation, Retry, Scratch};
use super::environment::Environment;
use super::event::{Event, Fault, Outcome, misuse};
use crate::ir::{Machine, MachineId, Protocol, Trigger};
use crate::semantics::operation::OpKind;

/// How deep `retry` may nest before it is taken to be endless.
const RETRY_DEPTH: usize = 32;

/// Runs handlers. It keeps only buffers between steps, so that a step does not allocate.
#[derive(Clone, Debug, Default)]
pub struct Interpreter {
    scratch: Scratch,
}

impl Interpreter {
    /// Handles one event, atomically, at the controller of `machine` that `env` stands for.
    /// After a fault the controller's state is not meaningful.
    #[inline]
    pub fn step<E: Environment>(
        &mut self,
        protocol: &Protocol,
        machine: MachineId,
        env: &mut E,
        event: Event<'_>,
    ) -> Result<Outcome, Box<Fault>> {
        self.scratch.retries.clear();
        self.handle(protocol, &protocol.machines[machine], env, event, 0)
    }

    /// Which of [`Machine::rules`] a step would take now. Nothing changes.
    pub fn choose<E: Environment>(
        &mut self,
        protocol: &Protocol,
        machine: MachineId,
        env: &mut E,
        event: Event<'_>,
    ) -> Option<usize> {
        let machine = &protocol.machines[machine];
        Activation::new(&mut self.scratch, protocol, machine, env, &event).choose()
    }

    #[inline(always)]
    fn handle<E: Environment>(
        &mut self,
        protocol: &Protocol,
        machine: &Machine,
        env: &mut E,
        event: Event<'_>,
        depth: usize,
    ) -> Result<Outcome, Box<Fault>> {
        let earlier_retries = self.scratch.retries.len();
        let outcome =
            Activation::new(&mut self.scratch, protocol, machine, env, &event).dispatch()?;
        if self.scratch.retries.len() > earlier_retries {
            self.retry(protocol, machine, env, earlier_retries, depth)?;
        }
        Ok(outcome)
    }

    /// Runs the retries that the last handler asked for: all but the first `earlier_retries`.
    #[inline(never)]
    fn retry<E: Environment>(
        &mut self,
        protocol: &Protocol,
        machine: &Machine,
        env: &mut E,
        earlier_retries: usize,
        depth: usize,
    ) -> Result<(), Box<Fault>> {
        for index in earlier_retries..self.scratch.retries.len() {
            if depth == RETRY_DEPTH {
                return misuse("`retry` calls itself without end");
            }
            match self.scratch.retries[index] {
                Retry::Op(op) => {
                    env.retrying(Some(op));
                    let kind = env.op_class(op).kind;
                    let line = (kind != OpKind::Fence).then(|| env.op_line(op));
                    let again = Event {
                        trigger: Trigger::Op(kind),
                        line,
                        sender: 0,
                        args: &[op],
                    };
                    if self.handle(protocol, machine, env, again, depth + 1)? != Outcome::Done {
                        return misuse("a retried operation stalls, but no queue holds it");
                    }
                }
                Retry::Queue(queue, line) => {
                    for held in env.unpark(queue, line) {
                        env.retrying(None);
                        match self.handle(protocol, machine, env, held.event(), depth + 1)? {
                            Outcome::Done => {}
                            Outcome::StalledUntil(_) => {
                                return misuse(
                                    "a retried event waits for the clock, which wakes no parked event",
                                );
                            }
                            Outcome::Stalled | Outcome::Requeued => {
                                env.park(queue, line, held.event())
                            }
                        }
                    }
                }
            }
        }
        self.scratch.retries.truncate(earlier_retries);
        Ok(())
    }
}
