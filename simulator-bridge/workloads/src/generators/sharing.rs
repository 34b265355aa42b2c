//! Workloads in which coherence matters within a kernel. Their warps act on values that came
//! through the protocol, and they fail if one is wrong. All are free of data races.

use cohesim_protocols::{OpKind, Order, Scope};

use super::plan::{Array, WORD};
use super::{Generator, Plan, random::draw};
use crate::warp::{Cursor, Flow};
use crate::{Distribution, Error, Instruction, Kernel, Parameter, Steps, Target, Update};
use crate::{emitter::Emitter, kernel::Split, parameter::Settings};

const LOAD: (OpKind, Order, Scope) = (OpKind::Load, Order::Weak, Scope::Sys);
const STORE: (OpKind, Order, Scope) = (OpKind::Store, Order::Weak, Scope::Sys);
const POLL: (OpKind, Order, Scope) = (OpKind::Load, Order::Relaxed, Scope::Sys);
const RELEASE: (OpKind, Order, Scope) = (OpKind::Store, Order::Release, Scope::Sys);
const COUNT: (OpKind, Order, Scope) = (OpKind::Atomic, Order::Relaxed, Scope::Sys);
const SEIZE: (OpKind, Order, Scope) = (OpKind::Atomic, Order::Acquire, Scope::Sys);
const ACQUIRE: Instruction = Instruction::Fence {
    order: Order::Acquire,
    scope: Scope::Sys,
};

const BACKOFF: Parameter =
    Parameter::number("backoff", "mean cycles between polls", 400, [1, 1 << 24]);

const fn total(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", summary, default, [1, 1 << 30])
}

fn all_cus(target: &Target) -> u64 {
    u64::from(target.gpus * target.cus)
}

/// One block on every CU, so that all of them run at once.
fn on_every_cu(
    name: &str,
    target: &Target,
    warps: u32,
    program: impl Fn(&mut Cursor, &mut Emitter) -> Flow + Send + Sync + 'static,
) -> Kernel {
    Kernel::new(name, target, all_cus(target), warps, program).split(Split::BlockPerCu)
}

/// How many of `total` jobs fall to worker `index`.
fn share(total: u64, workers: u64, index: u64) -> u64 {
    (total + workers - 1 - index) / workers
}

/// A random pause, so that warps do not poll in step.
fn pause(cursor: &Cursor, mean: u64) -> Instruction {
    Instruction::Idle(1 + draw([cursor.block, cursor.turn], 2 * mean - 1) as u32)
}

/// Goes on with `flow` only if the last result is `expected`.
fn expect(cursor: &Cursor, what: &'static str, expected: u64, flow: Flow) -> Flow {
    match (cursor.results[0], expected as u32) {
        (found, expected) if found == expected => flow,
        (found, expected) => Flow::Failed(Box::new(Error::WrongValue {
            what,
            expected,
            found,
        })),
    }
}

/// A last kernel that reads `count` words; `word` gives each one's address and right value.
pub(super) fn verify(
    target: &Target,
    what: &'static str,
    count: u64,
    word: impl Fn(u64) -> (u64, u64) + Send + Sync + 'static,
) -> Kernel {
    Kernel::new("verify", target, count, 1, move |cursor, out| {
        let (address, expected) = word(cursor.block);
        if cursor.turn > 0 {
            return expect(cursor, what, expected, Flow::Done);
        }
        out.tracked(LOAD, address, Update::Keep);
        Flow::More
    })
}

pub(super) const LOCK: Generator = Generator {
    name: "lock",
    summary: "a warp on every CU takes one spin lock to add to a counter",
    parameters: &[total("critical sections in all", 512), BACKOFF],
    small_size: None,
    open: lock,
};

fn lock(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    // What the warp's last access was.
    const NOTHING: u64 = 0;
    const POLLED: u64 = 1;
    const TRIED: u64 = 2;
    const READ_COUNTER: u64 = 3;
    let (size, backoff, target) = (
        settings.number("size"),
        settings.number("backoff"),
        plan.target,
    );
    let [lock, counter] =
        ["lock", "counter"].map(|name| plan.tracked(name, 1, Distribution::Gpu(0)).address);
    let kernel = on_every_cu("lock", &target, 1, move |cursor, out| {
        let [last, mut done, ..] = cursor.locals;
        let next = match (last, cursor.results.first()) {
            (NOTHING, _) if done == share(size, all_cus(&target), cursor.block) => {
                return Flow::Done;
            }
            (POLLED, Some(0)) => {
                out.tracked(
                    SEIZE,
                    lock,
                    Update::CompareAndSwap {
                        expected: 0,
                        new: 1,
                    },
                );
                TRIED
            }
            (TRIED, Some(0)) => {
                out.tracked(LOAD, counter, Update::Keep);
                READ_COUNTER
            }
            (READ_COUNTER, Some(count)) => {
                out.compute(1)
                    .tracked(STORE, counter, Update::Set(count.wrapping_add(1)));
                out.tracked(RELEASE, lock, Update::Set(0));
                done += 1;
                NOTHING
            }
            _ => {
                out.push(pause(cursor, backoff))
                    .tracked(POLL, lock, Update::Keep);
                POLLED
            }
        };
        cursor.locals = [next, done, 0, 0];
        Flow::More
    });
    plan.launch([
        kernel,
        verify(&target, "the counter under the lock", 1, move |_| {
            (counter, size)
        }),
    ])
}

pub(super) const PRODUCER_CONSUMER: Generator = Generator {
    name: "producer-consumer",
    summary: "every CU passes messages through a ring to a CU on the next GPU",
    parameters: &[total("messages in all", 8192), BACKOFF],
    small_size: None,
    open: producer_consumer,
};

/// One ring for each producer. Every flag, stamp and payload has 256 bytes to itself.
#[derive(Clone, Copy)]
struct Rings {
    /// Messages produced, and messages consumed.
    flags: Array,
    /// The tracked word of each slot: the number of its message, from 1.
    stamps: Array,
    payloads: Array,
    lanes: u64,
}

impl Rings {
    const SLOTS: u64 = 4;
    const SPACING: u64 = 64;

    fn flag(&self, ring: u64, of_producer: bool) -> u64 {
        self.flags
            .at((2 * ring + u64::from(of_producer)) * Self::SPACING)
    }

    fn slot(ring: u64, message: u64) -> u64 {
        (ring * Self::SLOTS + message % Self::SLOTS) * Self::SPACING
    }

    fn produce(&self, ring: u64, message: u64, out: &mut Emitter) {
        let (slot, stamp) = (Self::slot(ring, message), Update::Set(message as u32 + 1));
        out.compute(16)
            .elements(self.payloads, slot, self.lanes)
            .store();
        out.tracked(STORE, self.stamps.at(slot), stamp).tracked(
            RELEASE,
            self.flag(ring, true),
            stamp,
        );
    }

    fn fetch(&self, ring: u64, message: u64, out: &mut Emitter) {
        let slot = Self::slot(ring, message);
        out.elements(self.payloads, slot, self.lanes).load();
        out.tracked(LOAD, self.stamps.at(slot), Update::Keep);
    }
}

fn producer_consumer(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const NOTHING: u64 = 0;
    const POLLED: u64 = 1;
    const FETCHED: u64 = 2;
    let (size, backoff, target) = (
        settings.number("size"),
        settings.number("backoff"),
        plan.target,
    );
    let count = all_cus(&target);
    let slots = Rings::slot(count, 0);
    let rings = Rings {
        flags: plan.tracked("flags", 2 * count * Rings::SPACING, Distribution::Split),
        stamps: plan.tracked("stamps", slots, Distribution::Split),
        payloads: plan.array("payloads", slots, Distribution::Split),
        lanes: target.lanes.into(),
    };
    let distance = if target.gpus > 1 {
        target.cus.into()
    } else {
        1
    };
    let kernel = on_every_cu("produce and consume", &target, 2, move |cursor, out| {
        let produces = cursor.warp == 0;
        let ring = if produces {
            cursor.block
        } else {
            (cursor.block + count - distance) % count
        };
        // `seen` is the other side's flag, as last acquired.
        let [last, message, mut seen, _] = cursor.locals;
        if last == FETCHED {
            let done = Update::Set(message as u32 + 1);
            out.wait()
                .compute(16)
                .tracked(RELEASE, rings.flag(ring, false), done);
            cursor.locals = [NOTHING, message + 1, seen, 0];
            return expect(cursor, "a message's stamp", message + 1, Flow::More);
        } else if message == share(size, count, ring) {
            return Flow::Done;
        } else if last == POLLED && u64::from(cursor.results[0]) > seen {
            seen = cursor.results[0].into();
            out.push(ACQUIRE);
        }
        cursor.locals = if produces && message < seen + Rings::SLOTS {
            rings.produce(ring, message, out);
            [NOTHING, message + 1, seen, 0]
        } else if !produces && message < seen {
            rings.fetch(ring, message, out);
            [FETCHED, message, seen, 0]
        } else {
            if last == POLLED {
                out.push(pause(cursor, backoff));
            }
            out.tracked(POLL, rings.flag(ring, !produces), Update::Keep);
            [POLLED, message, seen, 0]
        };
        Flow::More
    });
    plan.launch([kernel])
}

pub(super) const WORK_QUEUE: Generator = Generator {
    name: "work-queue",
    summary: "four warps on every CU take tasks of uneven length from one atomic counter",
    parameters: &[total("tasks", 16 << 10)],
    small_size: None,
    open: work_queue,
};

fn work_queue(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const TASK: u64 = 64;
    let (size, target) = (settings.number("size"), plan.target);
    let (input, output) = (
        plan.input("input", size * TASK),
        plan.output("output", size * TASK),
    );
    let [next, finished] =
        ["next", "finished"].map(|name| plan.tracked(name, 1, Distribution::Gpu(0)).address);
    let kernel = on_every_cu("work queue", &target, 4, move |cursor, out| {
        if let Some(&task) = cursor.results.first().filter(|_| cursor.turn > 0) {
            let task = u64::from(task);
            if task >= size {
                out.tracked(COUNT, finished, Update::Add(cursor.turn as u32 - 1));
                return Flow::Done;
            }
            for first in (task * TASK..(task + 1) * TASK).step_by(target.lanes as usize) {
                out.elements(input, first, target.lanes.into())
                    .load()
                    .wait();
                out.compute(16 + draw([task, 0], 240) as u32);
                out.elements(output, first, target.lanes.into()).store();
            }
        }
        out.tracked(COUNT, next, Update::Add(1));
        Flow::More
    });
    plan.launch([
        kernel,
        verify(&target, "the count of finished tasks", 1, move |_| {
            (finished, size)
        }),
    ])
}

pub(super) const FALSE_SHARING: Generator = Generator {
    name: "false-sharing",
    summary: "every CU adds to its own counter, in a line shared with CUs of other GPUs",
    parameters: &[
        total("additions in all", 32 << 10),
        Parameter::number(
            "spacing",
            "words from one counter to the next",
            1,
            [1, 1 << 16],
        ),
    ],
    small_size: None,
    open: false_sharing,
};

fn false_sharing(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const WHAT: &str = "a CU's own counter";
    let (size, spacing, target) = (
        settings.number("size"),
        settings.number("spacing"),
        plan.target,
    );
    let (count, cus, gpus) = (
        all_cus(&target),
        u64::from(target.cus),
        u64::from(target.gpus),
    );
    let counters = plan.tracked("counters", count * spacing, Distribution::Gpu(0));
    let counter = move |cu: u64| {
        let neighbours_differ = cu % cus * gpus + cu / cus;
        (
            counters.address + WORD * spacing * neighbours_differ,
            share(size, count, cu),
        )
    };
    let kernel = on_every_cu("count", &target, 1, move |cursor, out| {
        let (address, additions) = counter(cursor.block);
        if cursor.turn > 0 {
            out.compute(4)
                .tracked(STORE, address, Update::Set(cursor.turn as u32));
        }
        if cursor.turn < additions {
            out.tracked(LOAD, address, Update::Keep);
        }
        let flow = Flow::more_if(cursor.turn < additions);
        match cursor.turn.checked_sub(1) {
            Some(before) => expect(cursor, WHAT, before, flow),
            None => flow,
        }
    });
    plan.launch([kernel, verify(&target, WHAT, count, counter)])
}
