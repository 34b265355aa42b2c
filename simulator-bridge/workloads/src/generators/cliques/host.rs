//! The host program of `cliques`: it profiles, places, launches, moves chunks and checks the total.

use std::iter;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cohesim_protocols::{OpKind, Order, Scope};

use super::search::{Buffers, SPACING, Search, TABLE_WORDS, Tensors};
use super::{count, power_law};
use crate::generators::{Array, Plan, WORD, random::draw, sharing::verify};
use crate::tensors::{Level, Machine, Manager, Profile};
use crate::warp::{Cursor, Flow};
use crate::{Counts, Distribution, Error, Kernel, Step, Steps, Target, Update};
use crate::{emitter::Emitter, graph::Graph, kernel::Split, parameter::Settings};

const WARPS: usize = 4;
const MOST_EDGES: u64 = 1 << 26;
const ADD: (OpKind, Order, Scope) = (OpKind::Atomic, Order::Relaxed, Scope::Sys);

/// What the launches of one run share.
struct Program {
    target: Target,
    graph: Graph,
    k: usize,
    /// In each GPU.
    blocks: u64,
    launches: u64,
    /// How often the queues can be drawn from, in all.
    tickets: u64,
    shared_bytes: u32,
    edges: Array,
    /// The next edge of each launch, and then the total.
    counters: Array,
    counts: Counts,
    state: Mutex<(Tensors, Vec<Search>)>,
}

fn machine(settings: &Settings, target: &Target) -> Result<Machine, Error> {
    let chunk = settings.number("chunk");
    if !chunk.is_multiple_of(WORD) {
        let cause = format!(
            "use a multiple of 4, such as {}",
            chunk.next_multiple_of(WORD)
        );
        return Err(settings.refuse("chunk", cause));
    }
    let blocks = target.cus as usize * settings.number("blocks") as usize;
    let mut machine = Machine::new(target.gpus as usize, blocks, WARPS);
    let [shared, gpu, peer, host] =
        ["shared", "gpu_memory", "peer_memory", "host_memory"].map(|key| settings.number(key));
    machine.chunk_words = (chunk / WORD) as usize;
    machine.bytes = match settings.text("memory").as_str() {
        "worst-case" => [0, gpu, 0, 0],
        "host" => [0, 0, 0, host],
        // Addresses are plentiful, and pages come as they are touched.
        "unified" => [0, gpu + host / u64::from(target.gpus), 0, 0],
        _ => [shared, gpu, if target.gpus > 1 { peer } else { 0 }, host],
    };
    Ok(machine)
}

/// The start of each arena, which the host has filled, is a buffer of its own and is copied in.
fn buffers(
    plan: &mut Plan,
    machine: &Machine,
    manager: &Manager,
    [vertices, rows]: [u64; 2],
) -> Buffers {
    let gpus = plan.target.gpus;
    let arenas = Level::ALL.map(|level| {
        let elements = machine.bytes[level as usize] / WORD;
        let arenas = (0..machine.arenas(level) as u32).filter(|_| elements > 0);
        let arenas = arenas.filter_map(|gpu| {
            let (name, distribution) = match level {
                Level::Shared => return None,
                Level::Gpu => (format!("gpu{gpu}"), Distribution::Gpu(gpu)),
                Level::Peer => (format!("peer{gpu}"), Distribution::Gpu((gpu + 1) % gpus)),
                Level::Host => ("host".to_owned(), Distribution::Host),
            };
            let filled = manager.extent(level, gpu as usize);
            let filled = filled.next_multiple_of(plan.target.page_bytes) / WORD;
            let start =
                (filled > 0).then(|| plan.array(&format!("{name}-filled"), filled, distribution));
            if let Some(start) = start.filter(|_| level != Level::Host) {
                plan.copy_in(start);
            }
            let rest = plan.array(&name, elements.saturating_sub(filled), distribution);
            Some(start.unwrap_or(rest).part(0, elements))
        });
        arenas.collect()
    });
    Buffers {
        arenas,
        offsets: plan.input("offsets", vertices + 1),
        table: plan.array("spill-table", TABLE_WORDS * rows, Distribution::Split),
        pools: plan.array("pools", 3 * SPACING * u64::from(gpus), Distribution::Split),
    }
}

/// The host searches from a sample of the edges, as one warp with all the memory it wants.
fn profile(
    settings: &Settings,
    plan: &Plan,
    graph: &Graph,
    chunk_words: usize,
) -> Result<Profile, Error> {
    let mut machine = Machine::new(1, 1, 1);
    (machine.chunk_words, machine.bytes[Level::Host as usize]) = (chunk_words, 1 << 48);
    let (k, sample) = (settings.number("k") as usize, settings.number("sample"));
    let mut tensors = Tensors::new(machine, graph, k, plan.target.lanes);
    tensors.load(graph, true)?;
    let (mut search, mut unused) = (Search::default(), Emitter::default());
    unused.set_line_bytes(plan.target.line_bytes);
    for edge in (0..graph.columns.len()).filter(|&edge| draw([2, edge as u64], 100) < sample) {
        search.begin(&tensors, graph, edge, &mut unused);
        while search.step(&mut tensors, 0, &mut unused)? {
            unused.clear();
            if plan.stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
        }
    }
    Ok(tensors.manager.profile())
}

pub(super) fn open(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (size, target) = (settings.number("size"), plan.target);
    let (k, launches) = (settings.number("k") as usize, settings.number("launches"));
    let graph = match (settings.graph(), size * settings.number("edges")) {
        (Some(file), _) => file.read(&plan.stop)?.upwards(),
        (None, edges @ ..=MOST_EDGES) => power_law(size, edges).upwards(),
        (None, edges) => {
            let cause = format!(
                "{edges} edges are past the limit of {MOST_EDGES}; use fewer vertices or edges"
            );
            return Err(settings.refuse("size", cause));
        }
    };
    let machine = machine(settings, &target)?;
    let (vertices, warps) = (graph.vertices(), machine.arenas(Level::Shared) * WARPS);

    let mut tensors = Tensors::new(machine, &graph, k, target.lanes);
    let (memory, mut steps) = (settings.text("memory"), Vec::new());
    tensors.pages = (memory == "unified").then(|| (target.page_bytes, Default::default()));
    if memory == "planned" {
        let profile = profile(settings, &plan, &graph, machine.chunk_words)?;
        let picoseconds = profile
            .accesses()
            .saturating_mul(settings.number("host_cost"));
        steps.push(Step::Think(picoseconds / 1000));
        tensors
            .manager
            .preallocate(&profile, settings.number("sample"), settings.number("pool"));
    }
    tensors.load(&graph, memory != "planned")?;
    let rows = [vertices, vertices + warps * (k - 2)].map(|count| count as u64);
    tensors.buffers = buffers(&mut plan, &machine, &tensors.manager, rows);
    if memory != "planned" {
        // No set is longer than the longest row of the graph.
        let longest = (0..vertices)
            .map(|vertex| graph.row(vertex).len())
            .max()
            .unwrap_or(0);
        for (warp, depth) in (0..warps).flat_map(|warp| (0..k - 2).map(move |depth| (warp, depth)))
        {
            let row = tensors.manager.row(tensors.sets, warp, &[depth]);
            tensors.manager.reserve(row, longest)?;
        }
    }
    let program = Arc::new(Program {
        target,
        k,
        blocks: u64::from(target.cus) * settings.number("blocks"),
        launches,
        tickets: (graph.columns.len() as u64).div_ceil(settings.number("grab")),
        shared_bytes: machine.bytes[Level::Shared as usize] as u32,
        edges: plan.input("edges", 2 * graph.columns.len() as u64),
        counters: plan.tracked("counters", SPACING * (launches + 1), Distribution::Gpu(0)),
        counts: plan.counts.clone(),
        state: Mutex::new((tensors, vec![Search::default(); warps])),
        graph,
    });
    let last = Arc::clone(&program);
    let kernels = (0..launches).flat_map(move |launch| {
        let moves = (launch > 0).then(|| program.move_chunks()).flatten();
        moves.into_iter().chain([program.search(launch)])
    });
    let kernels = kernels.chain(iter::once_with(move || last.finish()));
    plan.run(steps.into_iter().chain(kernels.map(Step::Kernel)))
}

impl Program {
    fn state(&self) -> MutexGuard<'_, (Tensors, Vec<Search>)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn total(&self) -> u64 {
        self.counters.at(SPACING * self.launches)
    }

    fn search(self: &Arc<Self>, launch: u64) -> Kernel {
        let (program, gpus) = (Arc::clone(self), u64::from(self.target.gpus));
        let kernel = Kernel::new(
            "search",
            &self.target,
            gpus * self.blocks,
            WARPS as u32,
            move |cursor, out| {
                let flow = program.advance(launch, cursor, out);
                flow.unwrap_or_else(|error| Flow::Failed(Box::new(error)))
            },
        );
        // A warp's sets are in its own GPU's arenas.
        let ends = (1..=gpus).map(|gpu| gpu * self.blocks).collect();
        kernel
            .using(self.shared_bytes, 0)
            .split(Split::Pinned { ends })
    }

    fn advance(&self, launch: u64, cursor: &mut Cursor, out: &mut Emitter) -> Result<Flow, Error> {
        let (tensors, searches) = &mut *self.state();
        let warp = cursor.block as usize * WARPS + cursor.warp as usize;
        let search = &mut searches[warp];
        let [drawing, next_edge, ..] = &mut cursor.locals;
        if std::mem::take(drawing) == 1 {
            // Launches take the tickets in turn, so that each is like the one before.
            let ticket = u64::from(cursor.results[0]) * self.launches + launch;
            if ticket >= self.tickets {
                let found = std::mem::take(&mut search.found);
                self.counts.add("cliques", found);
                if found > 0 {
                    out.tracked(ADD, self.total(), Update::Add(found as u32));
                }
                return Ok(Flow::Done);
            }
            *next_edge = ticket;
        } else if search.step(tensors, warp, out)? {
            return Ok(Flow::More);
        }
        if cursor.turn > 0 && *next_edge < self.graph.columns.len() as u64 {
            out.elements(self.edges, 2 * *next_edge, 2).load().wait();
            search.begin(tensors, &self.graph, *next_edge as usize, out);
            // A ticket's edges are far apart, since those of one vertex are alike in cost.
            *next_edge += self.tickets;
        } else {
            out.tracked(ADD, self.counters.at(SPACING * launch), Update::Add(1));
            *drawing = 1;
        }
        Ok(Flow::More)
    }

    /// A kernel with a warp for each pair of chunks that change places, if any do.
    fn move_chunks(&self) -> Option<Kernel> {
        let (tensors, _) = &mut *self.state();
        let pairs = tensors.manager.rebalance().into_iter();
        let pairs: Vec<_> = pairs
            .map(|pair| pair.map(|place| tensors.buffers.address(place)))
            .collect();
        self.counts.add("moved_chunks", 2 * pairs.len() as u64);
        let bytes = WORD * tensors.manager.chunk_words() as u64;
        (!pairs.is_empty()).then(|| {
            Kernel::new(
                "move chunks",
                &self.target,
                pairs.len() as u64,
                1,
                move |cursor, out| {
                    let pair = || pairs[cursor.block as usize].into_iter().flatten();
                    pair().for_each(|address| _ = out.span(address, bytes).load());
                    out.wait();
                    pair().for_each(|address| _ = out.span(address, bytes).store());
                    Flow::Done
                },
            )
        })
    }

    /// Reports the memory that was used, and checks the total as it is in memory, modulo 2^32.
    fn finish(&self) -> Kernel {
        let (tensors, _) = &*self.state();
        let mut bytes = Level::ALL.map(|level| tensors.manager.peak_bytes(level));
        if let Some((page_bytes, pages)) = &tensors.pages {
            bytes[Level::Gpu as usize] = page_bytes * pages.len() as u64;
        }
        let names = ["shared_bytes", "gpu_bytes", "peer_bytes", "host_bytes"];
        iter::zip(names, bytes).for_each(|(name, bytes)| self.counts.add(name, bytes));
        self.counts.add(Counts::MEMORY, bytes.iter().sum());
        self.counts.add("spills", tensors.spills);
        let vertices: Vec<_> = (0..self.graph.vertices() as u32).collect();
        let word = (self.total(), count(&self.graph, &vertices, self.k));
        verify(&self.target, "the count of cliques", 1, move |_| word)
    }
}
