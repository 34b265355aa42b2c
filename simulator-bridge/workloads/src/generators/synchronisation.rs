//! Microbenchmarks of synchronisation: the cost of each strong access and fence, contention for
//! atomic units, and two algorithms that are made of little else. Each runs on one GPU, or else
//! synchronises at a scope that covers its warps.

use cohesim_protocols::{OpKind, Order, Scope};

use super::micro::THREADS;
use super::patterns::{MULTIPLIER, WITH_DIVISION, each_thread};
use crate::builder::{Generator, HostProgram, WORD, length, verify_word};
use crate::parameters::{Parameter, Settings, choice_names};
use crate::stream::{
    BlockMapping, Distribution, Emitter, Error, Flow, Instruction, Kernel, Steps, Update,
};

/// The words from one line to the next, in the GPU for which these kernels were written.
const LINE_WORDS: u64 = 32;
/// The instructions that NVIDIA's compiler gives a loop that counts its rounds, a loop that tests a
/// polled word, and the way from one round of a polling loop to the next.
const LOOP: u32 = 4;
const POLL: u32 = 2;
const ROUND: u32 = 12;
/// The cycles of the loop of `step` that form an address. A free loop with no access drops them.
const ADDRESS: u64 = 8;
const WARPS: Parameter = Parameter::number("occupancy", 1, [1, 256]).about("warps in each block");

#[derive(Clone, Copy)]
enum Step {
    Access(OpKind),
    Reduction,
    Fence,
    StoreThenFence,
    StoreThenLoad,
}

const STEPS: [(&str, Step); 7] = [
    ("load", Step::Access(OpKind::Load)),
    ("store", Step::Access(OpKind::Store)),
    ("atomic", Step::Access(OpKind::Atomic)),
    ("reduction", Step::Reduction),
    ("fence", Step::Fence),
    ("store-fence", Step::StoreThenFence),
    ("store-load", Step::StoreThenLoad),
];
const ORDERS: [(&str, Order); 4] = [
    ("relaxed", Order::Relaxed),
    ("weak", Order::Weak),
    ("acq_rel", Order::AcqRel),
    ("sc", Order::Sc),
];
const SCOPES: [(&str, Scope); 3] = [
    ("gpu", Scope::Gpu),
    ("cta", Scope::Cta),
    ("sys", Scope::Sys),
];

/// How a step that returns nothing fits with the loop's own instructions.
#[derive(Clone, Copy)]
enum Loop {
    /// As in `measure.cu`, where a store's way to the L1 is hidden behind the loop. A simulated fence
    /// waits for that store, so the loop's cycles go between the two.
    Free,
    /// The loop follows the whole step, and always forms an address.
    Serial,
}

const LOOPS: [(&str, Loop); 2] = [("free", Loop::Free), ("serial", Loop::Serial)];

pub(super) const STEP: Generator = Generator {
    name: "step",
    summary: "microbenchmark: a thread goes round lines in the L2, each step waiting for the last",
    parameters: &[
        Parameter::number("size", 256, [1, 1 << 20]).about("lines of each warp"),
        Parameter::choice("op", &choice_names(&STEPS)).about("what a step does"),
        Parameter::choice("order", &choice_names(&ORDERS))
            .about("the order of its last operation; a load only acquires, and a store releases"),
        Parameter::choice("scope", &choice_names(&SCOPES)).about("the scope of that operation"),
        Parameter::number("laps", 3, [1, 1 << 20]).about("laps, after one that warms the L2"),
        Parameter::number("pause", 31, [0, 1 << 20]).about("cycles of the loop around each step"),
        Parameter::choice("loop", &choice_names(&LOOPS))
            .about("whether those hide a store before a fence, or follow the whole step"),
        Parameter::number("blocks", 1, [1, 1 << 16]).about("blocks"),
        WARPS,
    ],
    open: step,
};

impl Step {
    /// The cycles of a loop of `pause` that run before the step's last operation, and after it.
    fn pauses(self, pause: u64, form: Loop) -> [u64; 2] {
        match (form, self) {
            (Loop::Free, Self::Fence) => [0, pause.saturating_sub(ADDRESS)],
            (Loop::Free, Self::StoreThenFence) => [pause, 0],
            (Loop::Free, Self::Access(_) | Self::Reduction | Self::StoreThenLoad)
            | (Loop::Serial, _) => [0, pause],
        }
    }

    fn emit(self, address: u64, (order, scope): (Order, Scope), pause: u64, out: &mut Emitter) {
        if let Self::StoreThenFence | Self::StoreThenLoad = self {
            out.span(address, WORD).store();
        }
        if pause > 0 {
            out.push(Instruction::Idle(pause as u32));
        }
        match self {
            Self::Access(kind) => out.span(address, WORD).access(kind, order, scope),
            Self::Reduction => {
                let order = if order.releases() {
                    Order::Release
                } else {
                    order
                };
                out.span(address, WORD);
                out.access(OpKind::Atomic, order, scope).without_result()
            }
            Self::Fence | Self::StoreThenFence => out.push(Instruction::Fence { order, scope }),
            Self::StoreThenLoad => {
                (out.span(address + WORD, WORD)).access(OpKind::Load, order, scope)
            }
        }
        .wait();
    }
}

fn step(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [lines, laps, pause, blocks, warps] =
        settings.numbers(["size", "laps", "pause", "blocks", "occupancy"]);
    let step = settings.choice("op", &STEPS);
    let [within, after] = step.pauses(pause, settings.choice("loop", &LOOPS));
    let ordering = (
        settings.choice("order", &ORDERS),
        settings.choice("scope", &SCOPES),
    );
    let data = host.array(
        "data",
        blocks * warps * lines * LINE_WORDS,
        Distribution::Gpu(0),
    );
    let kernel = Kernel::new(
        "step",
        &host.target,
        blocks,
        warps as u32,
        move |state, out| {
            let first = (state.block * warps + u64::from(state.warp)) * lines;
            let address = data.at((first + state.iteration % lines) * LINE_WORDS);
            if state.iteration < lines {
                Step::Access(OpKind::Load).emit(address, (Order::Relaxed, Scope::Gpu), 0, out);
            } else {
                step.emit(address, ordering, within, out);
                out.push(Instruction::Idle(after as u32));
            }
            Flow::more_if(state.iteration + 1 < (laps + 1) * lines)
        },
    );
    host.launch([kernel.on_gpu(0)])
}

/// For each layout, the words from one warp's counter to the next, and the words before they wrap.
const LAYOUTS: [(&str, (u64, u64)); 3] = [
    ("word", (0, 1)),
    ("line", (1, LINE_WORDS)),
    ("lines", (LINE_WORDS, u64::MAX)),
];

pub(super) const CONTEND: Generator = Generator {
    name: "contend",
    summary: "microbenchmark: one lane of each warp adds to a counter, and waits for each result",
    parameters: &[
        Parameter::number("size", 256, [1, 1 << 30]).about("additions by each warp"),
        Parameter::choice("layout", &choice_names(&LAYOUTS))
            .about("whether the counters are one word, the words of one line, or a line each"),
        WARPS,
    ],
    open: |settings, mut host| {
        let ([size, warps], target) = (settings.numbers(["size", "occupancy"]), host.target);
        let ((spacing, wrap), blocks) = (settings.choice("layout", &LAYOUTS), target.cus.into());
        let counters = host.array(
            "counters",
            blocks * warps * LINE_WORDS,
            Distribution::Gpu(0),
        );
        let kernel = Kernel::new(
            "contend",
            &target,
            blocks,
            warps as u32,
            move |state, out| {
                let word = (state.block * warps + u64::from(state.warp)) * spacing % wrap;
                out.compute(LOOP).elements(counters, word, 1);
                out.access(OpKind::Atomic, Order::Relaxed, Scope::Gpu)
                    .wait();
                Flow::more_if(state.iteration + 1 < size)
            },
        );
        host.launch([kernel.mapped(BlockMapping::BlockPerCu)])
    },
};

pub(super) const HISTOGRAM: Generator = Generator {
    name: "histogram",
    summary: "microbenchmark: each thread adds to a hashed bin, and gets no result",
    parameters: &[
        length("threads in all", 1 << 20),
        Parameter::number("bins", 256, [1, 1 << 32]).about("words in the histogram"),
        THREADS,
    ],
    open: |settings, mut host| {
        let [size, bins] = settings.numbers(["size", "bins"]);
        let counts = host.array("counts", bins, Distribution::Gpu(0));
        each_thread(settings, host, size, move |items, out| {
            out.compute(WITH_DIVISION);
            for i in items.first..items.first + items.count {
                let hash = u64::from(i.wrapping_mul(MULTIPLIER) as u32 >> 7);
                out.atomic_lane(counts.at(hash % bins), WORD);
            }
            out.access(OpKind::Atomic, Order::Relaxed, Scope::Sys);
            out.without_result();
        })
    },
};

const TURN_ORDERS: [(&str, Order); 2] = [ORDERS[0], ORDERS[2]];
const TURN_SCOPES: [(&str, Scope); 2] = [SCOPES[0], SCOPES[2]];

pub(super) const PING_PONG: Generator = Generator {
    name: "ping-pong",
    summary: "microbenchmark: two CUs pass a turn to and fro, over 16 flags",
    parameters: &[
        Parameter::number("size", 512, [1, 1 << 30]).about("round trips"),
        Parameter::choice("order", &choice_names(&TURN_ORDERS)).about("the order of the accesses"),
        Parameter::choice("scope", &choice_names(&TURN_SCOPES)).about("their scope"),
        Parameter::number("partner", 1, [1, 1 << 16]).about("the block that plays with the first"),
    ],
    open: ping_pong,
};

fn ping_pong(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const FLAGS: u64 = 16;
    const SPACING: u64 = 1024;
    let ([size, partner], target) = (settings.numbers(["size", "partner"]), host.target);
    let order = settings.choice("order", &TURN_ORDERS);
    let scope = settings.choice("scope", &TURN_SCOPES);
    let cus = match scope {
        Scope::Sys => target.total_cus(),
        Scope::Cta | Scope::Gpu => target.cus.into(),
    };
    if partner >= cus {
        let cause = format!("the scope has {cus} CUs, which count from 0");
        return Err(settings.refuse("partner", cause));
    }
    let flags = host.tracked("flags", FLAGS * SPACING, Distribution::Gpu(0));
    // A flag holds the number of turns that had been taken when it was last written.
    let flag = move |turn: u64| flags.at(turn / 2 % FLAGS * SPACING);
    let kernel = Kernel::new("ping-pong", &target, partner + 1, 1, move |state, out| {
        let turn = 2 * state.locals[0] + u64::from(state.block != 0);
        if state.block % partner != 0 {
            return Flow::Done;
        } else if turn == 0 || state.iteration > 0 && state.results.first() == Some(&(turn as u32))
        {
            let next = Update::Set(turn as u32 + 1);
            out.compute(POLL);
            out.tracked((OpKind::Store, order, scope), flag(turn), next);
            out.compute(ROUND);
            state.locals[0] += 1;
            state.results.clear();
        } else {
            out.compute(POLL);
            out.tracked((OpKind::Load, order, scope), flag(turn - 1), Update::Keep);
        }
        Flow::more_if(state.locals[0] < size)
    });
    host.launch([match partner < target.cus.into() {
        true => kernel.on_gpu(0),
        false => kernel.mapped(BlockMapping::BlockPerCu),
    }])
}

pub(super) const BARRIER: Generator = Generator {
    name: "counter-barrier",
    summary: "microbenchmark: a thread on each CU of a GPU adds to one counter, and polls for the rest",
    parameters: &[
        Parameter::number("size", 256, [1, 1 << 15]).about("rounds"),
        Parameter::number("blocks", 0, [0, 1 << 16]).about("the CUs that take part, or 0 for all"),
    ],
    open: barrier,
};

fn barrier(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let ([size, blocks], target) = (settings.numbers(["size", "blocks"]), host.target);
    let blocks = if blocks == 0 {
        target.cus.into()
    } else {
        blocks
    };
    if blocks > target.cus.into() {
        return Err(settings.refuse("blocks", format!("a GPU has {} CUs", target.cus)));
    }
    let counter = host.tracked("counter", 1, Distribution::Gpu(0)).address;
    let kernel = Kernel::new("barrier", &target, blocks, 1, move |state, out| {
        let rounds = state.locals[0];
        if rounds == 0 || u64::from(state.results[0]) >= rounds * blocks {
            if rounds == size {
                return Flow::Done;
            }
            let arrive = (OpKind::Atomic, Order::Release, Scope::Gpu);
            out.compute(ROUND);
            out.tracked(arrive, counter, Update::Add(1))
                .without_result();
            state.locals[0] += 1;
        }
        out.compute(POLL);
        out.tracked(
            (OpKind::Load, Order::Acquire, Scope::Gpu),
            counter,
            Update::Keep,
        );
        Flow::More
    });
    let check = verify_word(&target, "the barrier's counter", counter, size * blocks);
    host.launch([kernel.on_gpu(0), check])
}
