//! The host program of `cliques`: it profiles, places, launches, moves chunks and checks the total.

use std::iter;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::graph::{count_cliques, power_law};
use super::rows::{Buffers, SPACING, TABLE_WORDS, Tensors};
use super::search::CliqueSearch;
use crate::builder::{ATOMIC, Array, HostProgram, WORD, draw, verify_word};
use crate::graph::Graph;
use crate::parameters::Settings;
use crate::stream::{
    BlockMapping, Counts, Distribution, Emitter, Error, Flow, Kernel, Step, Steps, Target, Update,
    WarpState,
};
use crate::tensors::{Hierarchy, Level, Manager, Profile};

const WARPS: usize = 4;
const MOST_EDGES: u64 = 1 << 26;

/// How the tensors are placed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Planned,
    WorstCase,
    Host,
    Unified,
}

pub(super) const POLICIES: [(&str, Policy); 4] = [
    ("planned", Policy::Planned),
    ("worst-case", Policy::WorstCase),
    ("host", Policy::Host),
    ("unified", Policy::Unified),
];

/// What the launches of one run share.
struct CliqueCount {
    target: Target,
    graph: Graph,
    k: usize,
    /// The thread blocks on each GPU.
    blocks: u64,
    launches: u64,
    /// How many tickets the work queues hand out over all launches. Each stands for several edges.
    tickets: u64,
    shared_bytes: u32,
    edges: Array,
    /// The next ticket of each launch, and then the total of cliques.
    counters: Array,
    counts: Counts,
    shared: Mutex<(Tensors, Vec<CliqueSearch>)>,
}

fn hierarchy(settings: &Settings, target: &Target) -> Result<Hierarchy, Error> {
    let chunk = settings.multiple_of("chunk", WORD, "a chunk holds whole words")?;
    let blocks = target.cus as usize * settings.number("blocks") as usize;
    let mut hierarchy = Hierarchy::new(target.gpus as usize, blocks, WARPS);
    let [shared, gpu, peer, host] =
        settings.numbers(["shared", "gpu_memory", "peer_memory", "host_memory"]);
    hierarchy.chunk_words = (chunk / WORD) as usize;
    hierarchy.bytes = match settings.choice("memory", &POLICIES) {
        Policy::WorstCase => [0, gpu, 0, 0],
        Policy::Host => [0, 0, 0, host],
        // Unified memory is one large range of addresses, whose pages come as they are touched.
        Policy::Unified => [0, gpu + host / u64::from(target.gpus), 0, 0],
        Policy::Planned => [shared, gpu, if target.gpus > 1 { peer } else { 0 }, host],
    };
    Ok(hierarchy)
}

/// Allocates the buffers behind the tensors. The start of each arena, which the host has filled, is
/// a buffer of its own and is copied in.
fn buffers(
    host: &mut HostProgram,
    hierarchy: &Hierarchy,
    manager: &Manager,
    [vertices, rows]: [u64; 2],
) -> Buffers {
    let gpus = host.target.gpus;
    let arenas = Level::ALL.map(|level| {
        let elements = hierarchy.bytes[level as usize] / WORD;
        let arenas = (0..hierarchy.arenas(level) as u32).filter(|_| elements > 0);
        let arenas = arenas.filter_map(|gpu| {
            let (name, distribution) = match level {
                Level::Shared => return None,
                Level::Gpu => (format!("gpu{gpu}"), Distribution::Gpu(gpu)),
                Level::Peer => (format!("peer{gpu}"), Distribution::Gpu((gpu + 1) % gpus)),
                Level::Host => ("host".to_owned(), Distribution::Host),
            };
            let filled = manager.extent(level, gpu as usize);
            let filled = filled.next_multiple_of(host.target.page_bytes) / WORD;
            let start =
                (filled > 0).then(|| host.array(&format!("{name}-filled"), filled, distribution));
            if let Some(start) = start.filter(|_| level != Level::Host) {
                host.copy_in(start);
            }
            let rest = host.array(&name, elements.saturating_sub(filled), distribution);
            Some(start.unwrap_or(rest).part(0, elements))
        });
        arenas.collect()
    });
    Buffers {
        arenas,
        offsets: host.input("offsets", vertices + 1),
        table: host.split("spill-table", TABLE_WORDS * rows),
        pools: host.split("pools", 3 * SPACING * u64::from(gpus)),
    }
}

/// Profiles the search on the host, from a sample of the edges, as one warp with unlimited memory.
fn profile(
    settings: &Settings,
    host: &HostProgram,
    graph: &Graph,
    chunk_words: usize,
) -> Result<Profile, Error> {
    let mut hierarchy = Hierarchy::new(1, 1, 1);
    (hierarchy.chunk_words, hierarchy.bytes[Level::Host as usize]) = (chunk_words, 1 << 48);
    let (k, sample) = (settings.number("k") as usize, settings.number("sample"));
    let mut tensors = Tensors::new(hierarchy, graph, k, host.target.lanes);
    tensors.load(graph, true)?;
    let (mut search, mut unused) = (
        CliqueSearch::default(),
        Emitter::new(host.target.line_bytes),
    );
    for edge in (0..graph.columns.len()).filter(|&edge| draw([2, edge as u64], 100) < sample) {
        search.begin(&tensors, graph, edge, &mut unused);
        while search.step(&mut tensors, 0, &mut unused)? {
            unused.clear();
            if host.stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
        }
    }
    Ok(tensors.manager.profile())
}

pub(super) fn open(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let (size, target) = (settings.number("size"), host.target);
    let (k, launches) = (settings.number("k") as usize, settings.number("launches"));
    let graph = match (settings.graph(), size * settings.number("edges")) {
        (Some(file), _) => file.read(&host.stop)?.oriented_by_id(),
        (None, edges @ ..=MOST_EDGES) => power_law(size, edges).oriented_by_id(),
        (None, edges) => {
            let cause = format!(
                "{edges} edges are past the limit of {MOST_EDGES}; use fewer vertices or edges"
            );
            return Err(settings.refuse("size", cause));
        }
    };
    let hierarchy = hierarchy(settings, &target)?;
    let (vertices, warps) = (graph.vertices(), hierarchy.arenas(Level::Shared) * WARPS);

    let mut tensors = Tensors::new(hierarchy, &graph, k, target.lanes);
    let (policy, mut steps) = (settings.choice("memory", &POLICIES), Vec::new());
    tensors.pages = (policy == Policy::Unified).then(|| (target.page_bytes, Default::default()));
    if policy == Policy::Planned {
        let profile = profile(settings, &host, &graph, hierarchy.chunk_words)?;
        let [host_cost, sample, pool] = settings.numbers(["host_cost", "sample", "pool"]);
        let picoseconds = profile.accesses().saturating_mul(host_cost);
        steps.push(Step::Think(picoseconds / 1000));
        tensors.manager.preallocate(&profile, sample, pool);
    }
    tensors.load(&graph, policy != Policy::Planned)?;
    let rows = [vertices, vertices + warps * (k - 2)].map(|count| count as u64);
    tensors.buffers = buffers(&mut host, &hierarchy, &tensors.manager, rows);
    if policy != Policy::Planned {
        // No set is longer than the longest row of the graph.
        let lengths = (0..vertices).map(|vertex| graph.row(vertex).len());
        let longest = lengths.max().unwrap_or(0);
        for (warp, depth) in (0..warps).flat_map(|warp| (0..k - 2).map(move |it| (warp, it))) {
            let row = tensors.manager.row(tensors.sets, warp, &[depth]);
            tensors.manager.reserve(row, longest)?;
        }
    }
    let program = Arc::new(CliqueCount {
        target,
        k,
        blocks: u64::from(target.cus) * settings.number("blocks"),
        launches,
        tickets: (graph.columns.len() as u64).div_ceil(settings.number("grab")),
        shared_bytes: hierarchy.bytes[Level::Shared as usize] as u32,
        edges: host.input("edges", 2 * graph.columns.len() as u64),
        counters: host.tracked("counters", SPACING * (launches + 1), Distribution::Gpu(0)),
        counts: host.counts.clone(),
        shared: Mutex::new((tensors, vec![CliqueSearch::default(); warps])),
        graph,
    });
    let last = Arc::clone(&program);
    let kernels = (0..launches).flat_map(move |launch| {
        let moves = (launch > 0).then(|| program.move_chunks()).flatten();
        moves.into_iter().chain([program.search(launch)])
    });
    let kernels = kernels.chain(iter::once_with(move || last.finish()));
    host.run(Box::new(steps.into_iter().chain(kernels.map(Step::Kernel))))
}

impl CliqueCount {
    fn shared(&self) -> MutexGuard<'_, (Tensors, Vec<CliqueSearch>)> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn total(&self) -> u64 {
        self.counters.at(SPACING * self.launches)
    }

    fn search(self: &Arc<Self>, launch: u64) -> Kernel {
        let (program, gpus) = (Arc::clone(self), u64::from(self.target.gpus));
        let (blocks, warps) = (gpus * self.blocks, WARPS as u32);
        let kernel = Kernel::new("search", &self.target, blocks, warps, move |state, out| {
            program.advance(launch, state, out).into()
        });
        // A warp's sets are in its own GPU's arenas.
        let ends = (1..=gpus).map(|gpu| gpu * self.blocks).collect();
        kernel
            .with_resources(self.shared_bytes, 0)
            .mapped(BlockMapping::Pinned { ends })
    }

    fn advance(
        &self,
        launch: u64,
        state: &mut WarpState,
        out: &mut Emitter,
    ) -> Result<Flow, Error> {
        let (tensors, searches) = &mut *self.shared();
        let warp = state.block as usize * WARPS + state.warp as usize;
        let search = &mut searches[warp];
        let [awaits_ticket, next_edge, ..] = &mut state.locals;
        if std::mem::take(awaits_ticket) == 1 {
            // Tickets are dealt to the launches in turn, so that the launches are alike.
            let ticket = u64::from(state.results[0]) * self.launches + launch;
            if ticket >= self.tickets {
                let found = std::mem::take(&mut search.found);
                self.counts.add("cliques", found);
                if found > 0 {
                    out.tracked(ATOMIC, self.total(), Update::Add(found as u32));
                }
                return Ok(Flow::Done);
            }
            *next_edge = ticket;
        } else if search.step(tensors, warp, out)? {
            return Ok(Flow::More);
        }
        if state.iteration > 0 && *next_edge < self.graph.columns.len() as u64 {
            out.load_elements(self.edges, 2 * *next_edge, 2).wait();
            search.begin(tensors, &self.graph, *next_edge as usize, out);
            // A ticket's edges are far apart, since those of one vertex are alike in cost.
            *next_edge += self.tickets;
        } else {
            out.tracked(ATOMIC, self.counters.at(SPACING * launch), Update::Add(1));
            *awaits_ticket = 1;
        }
        Ok(Flow::More)
    }

    /// A kernel with a warp for each pair of chunks that change places, if any do.
    fn move_chunks(&self) -> Option<Kernel> {
        let (tensors, _) = &mut *self.shared();
        let pairs = tensors.manager.rebalance().into_iter();
        let pairs: Vec<_> = pairs
            .map(|pair| pair.map(|place| tensors.buffers.address(place)))
            .collect();
        self.counts.add("moved_chunks", 2 * pairs.len() as u64);
        let bytes = WORD * tensors.manager.chunk_words() as u64;
        let blocks = pairs.len() as u64;
        let code = move |state: &mut WarpState, out: &mut Emitter| {
            let pair = || pairs[state.block as usize].into_iter().flatten();
            pair().for_each(|address| _ = out.span(address, bytes).load());
            out.wait();
            pair().for_each(|address| _ = out.span(address, bytes).store());
            Flow::Done
        };
        (blocks > 0).then(|| Kernel::new("move chunks", &self.target, blocks, 1, code))
    }

    /// Reports the memory that was used, and checks the total as it is in memory, modulo 2^32.
    fn finish(&self) -> Kernel {
        let (tensors, _) = &*self.shared();
        let mut bytes = Level::ALL.map(|level| tensors.manager.peak_bytes(level));
        if let Some((page_bytes, pages)) = &tensors.pages {
            bytes[Level::Gpu as usize] = page_bytes * pages.len() as u64;
        }
        let names = ["shared_bytes", "gpu_bytes", "peer_bytes", "host_bytes"];
        iter::zip(names, bytes).for_each(|(name, bytes)| self.counts.add(name, bytes));
        self.counts.add(Counts::MEMORY, bytes.iter().sum());
        self.counts.add("spills", tensors.spills);
        let vertices: Vec<_> = (0..self.graph.vertices() as u32).collect();
        let expected = count_cliques(&self.graph, &vertices, self.k);
        verify_word(&self.target, "the count of cliques", self.total(), expected)
    }
}
