//! A queue through which the CPU's cores hand items to the GPUs and collect their results.
//!
//! The cores fill the items in turn, each up to `depth` ahead of the results that it has read. A warp draws
//! a ticket, waits for that item, and answers it. Both sides check a stamp that only the flag protects.

use super::sharing::{ACQUIRE, BACKOFF, POLL, RELEASE, STORE};
use crate::builder::{ATOMIC, Array, Generator, HostProgram, LOAD, WORD, expect, random_backoff};
use crate::parameters::{Parameter, Settings};
use crate::stream::{
    BlockMapping, Distribution, Emitter, Error, Flow, Kernel, Steps, Update, WarpState,
};

pub(super) const CPU_QUEUE: Generator = Generator {
    name: "cpu-queue",
    summary: "the CPU's cores queue items for the GPUs, and collect the results; needs a protocol with cores",
    parameters: &[
        Parameter::number("size", 1024, [1, 1 << 24]).about("items"),
        Parameter::number("producers", 4, [1, 1024]).about("cores that fill the queue"),
        Parameter::number("workers", 8, [1, 1 << 16]).about("warps on each GPU that empty it"),
        Parameter::number("depth", 16, [1, 1 << 24]).about("items that a core may have unanswered"),
        BACKOFF,
    ],
    open,
};

/// The words of an item, and of its result.
const PAYLOAD: u64 = 64;
/// The instructions that a core spends on an item or a result, and that a warp spends on an item.
const CORE_WORK: u32 = 64;
const WARP_WORK: u32 = 32;

/// What a thread has just done, which says what its last result means.
const NOTHING: u64 = 0;
const DREW: u64 = 1;
const POLLED: u64 = 2;
const FETCHED: u64 = 3;

/// The items, or the results. Each has a line for its flag, one for its stamp, and its payload.
#[derive(Clone, Copy)]
struct Slots {
    flags: Array,
    stamps: Array,
    payloads: Array,
    line_words: u64,
}

impl Slots {
    fn new(name: &str, size: u64, host: &mut HostProgram) -> Self {
        let line_words = u64::from(host.target.line_bytes) / WORD;
        let mut words = |part| {
            host.tracked(
                &format!("{name} {part}"),
                size * line_words,
                Distribution::Split,
            )
        };
        Self {
            flags: words("flags"),
            stamps: words("stamps"),
            payloads: host.split(&format!("{name} payloads"), size * PAYLOAD),
            line_words,
        }
    }

    /// The first words of the accesses, of `width` words each, that cover a payload.
    fn pieces(item: u64, width: u64) -> impl Iterator<Item = u64> {
        (item * PAYLOAD..(item + 1) * PAYLOAD).step_by(width as usize)
    }

    fn publish(&self, item: u64, width: u64, out: &mut Emitter) {
        Self::pieces(item, width)
            .for_each(|first| _ = out.store_elements(self.payloads, first, width));
        let word = item * self.line_words;
        out.tracked(STORE, self.stamps.at(word), Update::Set(item as u32 + 1));
        out.tracked(RELEASE, self.flags.at(word), Update::Set(1));
    }

    fn poll(&self, item: u64, out: &mut Emitter) {
        out.tracked(POLL, self.flags.at(item * self.line_words), Update::Keep);
    }

    fn fetch(&self, item: u64, width: u64, out: &mut Emitter) {
        Self::pieces(item, width)
            .for_each(|first| _ = out.load_elements(self.payloads, first, width));
        out.tracked(LOAD, self.stamps.at(item * self.line_words), Update::Keep);
    }
}

struct Queue {
    items: Slots,
    results: Slots,
    tickets: u64,
    size: u64,
    cores: u64,
    depth: u64,
    backoff: u64,
    lanes: u64,
}

impl Queue {
    fn on_core(&self, core: u64, state: &mut WarpState, out: &mut Emitter) -> Flow {
        let [last, sent, read, _] = state.locals;
        let (item, width) = (|nth| core + nth * self.cores, self.items.line_words);
        if last == FETCHED {
            out.compute(CORE_WORK);
            state.locals = [NOTHING, sent, read + 1, 0];
            return expect(state, "a result's stamp", item(read) + 1, Flow::More);
        } else if item(read) >= self.size {
            return Flow::Done;
        }
        state.locals = if item(sent) < self.size && sent < read + self.depth {
            self.items
                .publish(item(sent), width, out.compute(CORE_WORK));
            [NOTHING, sent + 1, read, 0]
        } else if last == POLLED && state.results[0] != 0 {
            self.results.fetch(item(read), width, out);
            [FETCHED, sent, read, 0]
        } else {
            self.back_off(state, out);
            self.results.poll(item(read), out);
            [POLLED, sent, read, 0]
        };
        Flow::More
    }

    fn on_gpu(&self, state: &mut WarpState, out: &mut Emitter) -> Flow {
        let [last, mut item, ..] = state.locals;
        if last == DREW {
            item = state.results[0].into();
        }
        let next = match last {
            _ if item >= self.size => return Flow::Done,
            NOTHING => {
                out.tracked(ATOMIC, self.tickets, Update::Add(1));
                DREW
            }
            FETCHED => {
                self.results
                    .publish(item, self.lanes, out.wait().compute(WARP_WORK));
                state.locals[0] = NOTHING;
                return expect(state, "an item's stamp", item + 1, Flow::More);
            }
            POLLED if state.results[0] != 0 => {
                self.items.fetch(item, self.lanes, out.push(ACQUIRE));
                FETCHED
            }
            _ => {
                self.back_off(state, out);
                self.items.poll(item, out);
                POLLED
            }
        };
        state.locals = [next, item, 0, 0];
        Flow::More
    }

    /// Pauses if the thread has just polled in vain.
    fn back_off(&self, state: &WarpState, out: &mut Emitter) {
        if state.locals[0] == POLLED {
            out.push(random_backoff([state.block, state.iteration], self.backoff));
        }
    }
}

fn open(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [size, cores, workers, depth, backoff] =
        settings.numbers(["size", "producers", "workers", "depth", "backoff"]);
    let target = host.target;
    let queue = Queue {
        items: Slots::new("item", size, &mut host),
        results: Slots::new("result", size, &mut host),
        tickets: host.tracked("tickets", 1, Distribution::Gpu(0)).address,
        size,
        cores,
        depth,
        backoff,
        lanes: target.lanes.into(),
    };
    let blocks = workers * u64::from(target.gpus);
    let kernel = Kernel::new(
        "queue",
        &target,
        blocks + cores,
        1,
        move |state, out| match state.block.checked_sub(blocks) {
            Some(core) => queue.on_core(core, state, out),
            None => queue.on_gpu(state, out),
        },
    );
    let ends = (1..=target.gpus)
        .map(|gpu| u64::from(gpu) * workers)
        .collect();
    host.launch([kernel
        .with_cores((0..cores as u32).collect())
        .mapped(BlockMapping::Pinned { ends })])
}
