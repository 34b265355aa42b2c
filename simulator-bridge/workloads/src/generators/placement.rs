//! Data placement: the TSM study's SGEMM on remote matrices, and its data-parallel training.

use crate::builder::{Array, Generator, HostProgram, WorkItems, length, side};
use crate::parameters::{Parameter, Settings, choice_names};
use crate::stream::{BlockMapping, Distribution, Emitter, Error, Flow, Kernel, Steps};

/// The GPUs that hold A, B and C.
const REMOTE: [(&str, [u32; 3]); 4] = [
    ("none", [0, 0, 0]),
    ("c", [0, 0, 1]),
    ("bc", [0, 1, 1]),
    ("abc", [1, 1, 1]),
];

pub(super) const SGEMM: Generator = Generator {
    name: "sgemm",
    summary: "C = AB on GPU 0, with none, some or all of the matrices on GPU 1",
    parameters: &[
        side("the side of the matrices", 1024),
        Parameter::choice("remote", &choice_names(&REMOTE)).about("the matrices that GPU 1 holds"),
    ],
    open: sgemm,
};

/// A block of 256 items makes a 128 x 128 tile of C, staging A and B in shared memory 32 deep.
fn sgemm(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const TILE: u64 = 128;
    const DEPTH: u64 = 32;
    const ITEMS: u64 = 256;
    /// An item has 8 x 8 results, and reads their operands with four 16-byte shared loads.
    const COMPUTE: u32 = DEPTH as u32 * (64 + 4);
    let size = settings.multiple_of("size", TILE, "the tiles are 128 x 128")?;
    let gpus = settings.choice("remote", &REMOTE);
    if gpus.contains(&1) && host.target.gpus < 2 {
        let cause = "it needs a second GPU; use --set gpus=2".to_owned();
        return Err(settings.refuse("remote", cause));
    }
    let mut matrix = |name, gpu| host.array(name, size * size, Distribution::Gpu(gpu));
    let [a, b, c] = [0, 1, 2].map(|nth| matrix(["A", "B", "C"][nth], gpus[nth]));
    host.copy_in(a);
    host.copy_in(b);
    host.copy_out(c);
    let tiles = size / TILE;
    let grid = host.grid(tiles * tiles * ITEMS, ITEMS);
    let kernel = grid.kernel("sgemm", move |items, state, out| {
        let (top, left) = (state.block / tiles * TILE, state.block % tiles * TILE);
        let depth = state.iteration * DEPTH;
        // The block moves a rectangle in several parts, 16 bytes for each item in each.
        let touch = |out: &mut Emitter, matrix, corner: u64, width: u64, part: u64| {
            let part = WorkItems {
                first: part * ITEMS + items.first % ITEMS,
                ..items
            };
            for (y, x, count) in part.rows(width / 4) {
                out.elements(matrix, corner + y * size + 4 * x, 4 * count);
            }
        };
        if depth == size {
            for part in 0..TILE * TILE / (4 * ITEMS) {
                touch(out, c, top * size + left, TILE, part);
                out.store();
            }
            return Flow::Done;
        }
        for part in 0..TILE * DEPTH / (4 * ITEMS) {
            touch(out, a, top * size + depth, DEPTH, part);
            touch(out.load(), b, depth * size + left, TILE, part);
            out.load();
        }
        // The loads overlap the arithmetic on the tiles before, as in a tuned library.
        out.compute(if depth == 0 { 0 } else { COMPUTE }).wait();
        out.barrier().compute(8).barrier();
        out.compute(if depth + DEPTH == size { COMPUTE } else { 0 });
        Flow::More
    });
    let kernel = kernel.with_resources(2 * 4 * (TILE * DEPTH) as u32, 128);
    host.launch([kernel.on_gpu(0)])
}

/// How the GPUs of `dnn` reach each other's weights and gradients.
#[derive(Clone, Copy, PartialEq)]
enum Exchange {
    SharedMemory,
    Memcpy,
    PeerAccess,
}

const EXCHANGES: [(&str, Exchange); 3] = [
    ("shared", Exchange::SharedMemory),
    ("memcpy", Exchange::Memcpy),
    ("peer", Exchange::PeerAccess),
];

pub(super) const DNN: Generator = Generator {
    name: "dnn",
    summary: "data-parallel training: every GPU makes a gradient, and GPU 0 updates the weights",
    parameters: &[
        length("weights", 1 << 20),
        Parameter::choice("update", &choice_names(&EXCHANGES))
            .about("how weights and gradients travel"),
        Parameter::number("steps", 2, [1, 1 << 16]).about("training steps"),
        Parameter::number("work", 32, [1, 1 << 20])
            .about("instructions that make one gradient element"),
    ],
    open: dnn,
};

/// One GPU's part in a kernel: it reads some vectors and writes one.
struct VectorOperation {
    gpu: u32,
    reads: Vec<Array>,
    writes: Array,
}

fn dnn(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let (size, gpus) = (settings.number("size"), host.target.gpus);
    let exchange = settings.choice("update", &EXCHANGES);
    let copies = exchange == Exchange::Memcpy;
    let place = |gpu| match exchange {
        Exchange::SharedMemory => Distribution::Split,
        Exchange::Memcpy | Exchange::PeerAccess => Distribution::Gpu(gpu),
    };
    let weights = if copies {
        host.replicated("weights", size)
    } else {
        let weights = host.array("weights", size, place(0));
        vec![host.copy_in(weights); gpus as usize]
    };
    host.copy_out(weights[0]);

    let (mut learn, mut gather, mut spread) = (Vec::new(), Vec::new(), Vec::new());
    let operation = |gpu, source, writes| VectorOperation {
        gpu,
        reads: vec![source],
        writes,
    };
    let mut update = operation(0, weights[0], weights[0]);
    for (gpu, &own_weights) in (0..).zip(&weights) {
        let mut gradient = host.array(&format!("gradient{gpu}"), size, place(gpu));
        learn.push(operation(gpu, own_weights, gradient));
        if copies && gpu > 0 {
            // A peer copy is a kernel on the receiver, so that the protocol sees it.
            let copy = host.array(&format!("gradient{gpu}-copy"), size, place(0));
            gather.push(operation(0, gradient, copy));
            spread.push(operation(gpu, weights[0], own_weights));
            gradient = copy;
        }
        update.reads.push(gradient);
    }
    let kernels = [
        ("gradients", learn, settings.number("work") as u32),
        ("copy gradients", gather, 0),
        ("update", vec![update], 1 + gpus),
        ("copy weights", spread, 0),
    ];
    let kernels = kernels.into_iter().filter(|kernel| !kernel.1.is_empty());
    let kernels =
        kernels.map(|(name, parts, compute)| elementwise(&host, name, size, parts, compute));
    let kernels: Vec<_> = kernels.collect();
    let launches = kernels.len() * settings.number("steps") as usize;
    host.launch(kernels.into_iter().cycle().take(launches))
}

/// A kernel of element-wise vector operations, which must be in the order of their GPUs.
fn elementwise(
    host: &HostProgram,
    name: &str,
    size: u64,
    operations: Vec<VectorOperation>,
    compute: u32,
) -> Kernel {
    const ITEMS: u64 = 256;
    let padded = size.next_multiple_of(ITEMS);
    let operations_up_to = |gpu| operations.partition_point(|it| it.gpu <= gpu) as u64;
    let ends = (0..host.target.gpus)
        .map(|gpu| operations_up_to(gpu) * padded / ITEMS)
        .collect();
    let grid = host.grid(operations.len() as u64 * padded, ITEMS);
    let kernel = grid.kernel(name, move |items, _, out| {
        let (operation, first) = (
            &operations[(items.first / padded) as usize],
            items.first % padded,
        );
        let count = items.count.min(size.saturating_sub(first));
        out.compute(4);
        for &array in &operation.reads {
            out.load_elements(array, first, count);
        }
        out.wait().compute(compute);
        out.store_elements(operation.writes, first, count);
        Flow::Done
    });
    kernel.mapped(BlockMapping::Pinned { ends })
}
