//! Synchronisation within a kernel: a spin lock, ring buffers, a work queue and false sharing.
//!
//! The warps act on values that came through the protocol, and fail if one is wrong. All are free
//! of data races.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::builder::{
    ATOMIC, Array, Generator, HostProgram, LOAD, draw, expect, random_backoff, verify, verify_word,
};
use crate::parameters::{Parameter, Settings};
use crate::stream::{
    BlockMapping, Distribution, Emitter, Error, Flow, Instruction, Kernel, Operation, Steps,
    Target, Update, WarpState,
};

pub(super) const STORE: Operation = (OpKind::Store, Order::Weak, Scope::Sys);
pub(super) const POLL: Operation = (OpKind::Load, Order::Relaxed, Scope::Sys);
pub(super) const RELEASE: Operation = (OpKind::Store, Order::Release, Scope::Sys);
pub(super) const ACQUIRE: Instruction = Instruction::Fence {
    order: Order::Acquire,
    scope: Scope::Sys,
};

pub(super) const BACKOFF: Parameter =
    Parameter::number("backoff", 400, [1, 1 << 24]).about("mean cycles between polls");

const fn total(summary: &'static str, default: u64) -> Parameter {
    Parameter::number("size", default, [1, 1 << 30]).about(summary)
}

/// A kernel with one block on every CU, so that all its blocks run at once.
fn on_every_cu(
    name: &str,
    target: &Target,
    warps: u32,
    code: impl Fn(&mut WarpState, &mut Emitter) -> Flow + Send + Sync + 'static,
) -> Kernel {
    Kernel::new(name, target, target.total_cus(), warps, code).mapped(BlockMapping::BlockPerCu)
}

/// How many of `total` operations fall to worker `index`.
fn share(total: u64, workers: u64, index: u64) -> u64 {
    (total + workers - 1 - index) / workers
}

pub(super) const LOCK: Generator = Generator {
    name: "lock",
    summary: "a warp on every CU takes one spin lock to add to a counter",
    parameters: &[total("critical sections in all", 512), BACKOFF],
    open: |settings, host| lock(settings, host, Scope::Sys),
};

pub(super) const GPU_LOCK: Generator = Generator {
    name: "gpu-lock",
    summary: "`lock` at the scope of one GPU, whose CUs alone take part",
    open: |settings, host| lock(settings, host, Scope::Gpu),
    ..LOCK
};

fn lock(settings: &Settings, mut host: HostProgram, scope: Scope) -> Result<Steps, Error> {
    // The states of test-and-test-and-set, each named after the warp's last access.
    const NOTHING: u64 = 0;
    const POLLED: u64 = 1;
    const TRIED: u64 = 2;
    const READ_COUNTER: u64 = 3;
    let ([size, backoff], target) = (settings.numbers(["size", "backoff"]), host.target);
    let [lock, counter] =
        ["lock", "counter"].map(|name| host.tracked(name, 1, Distribution::Gpu(0)).address);
    let workers = match scope {
        Scope::Sys => target.total_cus(),
        Scope::Cta | Scope::Gpu => target.cus.into(),
    };
    let [poll, try_lock, release] = [
        (OpKind::Load, Order::Relaxed, scope),
        (OpKind::Atomic, Order::Acquire, scope),
        (OpKind::Store, Order::Release, scope),
    ];
    let kernel = Kernel::new("lock", &target, workers, 1, move |state, out| {
        let [last, mut done, ..] = state.locals;
        let next = match (last, state.results.first()) {
            (NOTHING, _) if done == share(size, workers, state.block) => {
                return Flow::Done;
            }
            (POLLED, Some(0)) => {
                let (expected, new) = (0, 1);
                out.tracked(try_lock, lock, Update::CompareAndSwap { expected, new });
                TRIED
            }
            (TRIED, Some(0)) => {
                out.tracked(LOAD, counter, Update::Keep);
                READ_COUNTER
            }
            (READ_COUNTER, Some(count)) => {
                out.compute(1);
                out.tracked(STORE, counter, Update::Set(count.wrapping_add(1)));
                out.tracked(release, lock, Update::Set(0));
                done += 1;
                NOTHING
            }
            _ => {
                out.push(random_backoff([state.block, state.iteration], backoff));
                out.tracked(poll, lock, Update::Keep);
                POLLED
            }
        };
        state.locals = [next, done, 0, 0];
        Flow::More
    });
    let check = verify_word(&target, "the counter under the lock", counter, size);
    host.launch([kernel.mapped(BlockMapping::BlockPerCu), check])
}

pub(super) const PRODUCER_CONSUMER: Generator = Generator {
    name: "producer-consumer",
    summary: "every CU passes messages through a ring to a CU on the next GPU",
    parameters: &[total("messages in all", 8192), BACKOFF],
    open: producer_consumer,
};

/// One ring for each producer. Every flag, stamp and payload has 256 bytes to itself.
#[derive(Clone, Copy)]
struct Rings {
    /// Two counters for each ring: the messages consumed and the messages produced.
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
        out.compute(16);
        out.store_elements(self.payloads, slot, self.lanes);
        out.tracked(STORE, self.stamps.at(slot), stamp);
        out.tracked(RELEASE, self.flag(ring, true), stamp);
    }

    fn fetch(&self, ring: u64, message: u64, out: &mut Emitter) {
        let slot = Self::slot(ring, message);
        out.load_elements(self.payloads, slot, self.lanes);
        out.tracked(LOAD, self.stamps.at(slot), Update::Keep);
    }
}

fn producer_consumer(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const NOTHING: u64 = 0;
    const POLLED: u64 = 1;
    const FETCHED: u64 = 2;
    let ([size, backoff], target) = (settings.numbers(["size", "backoff"]), host.target);
    let count = target.total_cus();
    let slots = Rings::slot(count, 0);
    let rings = Rings {
        flags: host.tracked("flags", 2 * count * Rings::SPACING, Distribution::Split),
        stamps: host.tracked("stamps", slots, Distribution::Split),
        payloads: host.split("payloads", slots),
        lanes: target.lanes.into(),
    };
    let distance = if target.gpus > 1 {
        target.cus.into()
    } else {
        1
    };
    let kernel = on_every_cu("produce and consume", &target, 2, move |state, out| {
        let produces = state.warp == 0;
        let ring = if produces {
            state.block
        } else {
            (state.block + count - distance) % count
        };
        // `seen` is the other side's flag, as last acquired.
        let [last, message, mut seen, _] = state.locals;
        if last == FETCHED {
            let done = Update::Set(message as u32 + 1);
            out.wait().compute(16);
            out.tracked(RELEASE, rings.flag(ring, false), done);
            state.locals = [NOTHING, message + 1, seen, 0];
            return expect(state, "a message's stamp", message + 1, Flow::More);
        } else if message == share(size, count, ring) {
            return Flow::Done;
        } else if last == POLLED && u64::from(state.results[0]) > seen {
            seen = state.results[0].into();
            out.push(ACQUIRE);
        }
        state.locals = if produces && message < seen + Rings::SLOTS {
            rings.produce(ring, message, out);
            [NOTHING, message + 1, seen, 0]
        } else if !produces && message < seen {
            rings.fetch(ring, message, out);
            [FETCHED, message, seen, 0]
        } else {
            if last == POLLED {
                out.push(random_backoff([state.block, state.iteration], backoff));
            }
            out.tracked(POLL, rings.flag(ring, !produces), Update::Keep);
            [POLLED, message, seen, 0]
        };
        Flow::More
    });
    host.launch([kernel])
}

pub(super) const WORK_QUEUE: Generator = Generator {
    name: "work-queue",
    summary: "four warps on every CU take tasks of uneven length from one atomic counter",
    parameters: &[total("tasks", 16 << 10)],
    open: work_queue,
};

fn work_queue(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const TASK: u64 = 64;
    let (size, target) = (settings.number("size"), host.target);
    let input = host.input("input", size * TASK);
    let output = host.output("output", size * TASK);
    let [next, finished] =
        ["next", "finished"].map(|name| host.tracked(name, 1, Distribution::Gpu(0)).address);
    let kernel = on_every_cu("work queue", &target, 4, move |state, out| {
        if let Some(&task) = state.results.first().filter(|_| state.iteration > 0) {
            let task = u64::from(task);
            if task >= size {
                out.tracked(ATOMIC, finished, Update::Add(state.iteration as u32 - 1));
                return Flow::Done;
            }
            for first in (task * TASK..(task + 1) * TASK).step_by(target.lanes as usize) {
                out.load_elements(input, first, target.lanes.into()).wait();
                out.compute(16 + draw([task, 0], 240) as u32);
                out.store_elements(output, first, target.lanes.into());
            }
        }
        out.tracked(ATOMIC, next, Update::Add(1));
        Flow::More
    });
    let check = verify_word(&target, "the count of finished tasks", finished, size);
    host.launch([kernel, check])
}

pub(super) const FALSE_SHARING: Generator = Generator {
    name: "false-sharing",
    summary: "every CU adds to its own counter, in a line shared with CUs of other GPUs",
    parameters: &[
        total("additions in all", 32 << 10),
        Parameter::number("spacing", 1, [1, 1 << 16]).about("words from one counter to the next"),
    ],
    open: false_sharing,
};

fn false_sharing(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const WHAT: &str = "a CU's own counter";
    let ([size, spacing], target) = (settings.numbers(["size", "spacing"]), host.target);
    let (count, [cus, gpus]) = (target.total_cus(), [target.cus, target.gpus].map(u64::from));
    let counters = host.tracked("counters", count * spacing, Distribution::Gpu(0));
    let counter = move |cu: u64| {
        // Neighbouring counters belong to different GPUs.
        let position = cu % cus * gpus + cu / cus;
        (counters.at(spacing * position), share(size, count, cu))
    };
    let kernel = on_every_cu("count", &target, 1, move |state, out| {
        let (address, additions) = counter(state.block);
        if state.iteration > 0 {
            out.compute(4);
            out.tracked(STORE, address, Update::Set(state.iteration as u32));
        }
        if state.iteration < additions {
            out.tracked(LOAD, address, Update::Keep);
        }
        let flow = Flow::more_if(state.iteration < additions);
        match state.iteration.checked_sub(1) {
            Some(before) => expect(state, WHAT, before, flow),
            None => flow,
        }
    });
    host.launch([kernel, verify(&target, WHAT, count, Box::new(counter))])
}
