//! The TSM study's two examples of where data lives.

use super::plan::{Array, Items};
use super::{Generator, Plan, length, side, size_in_units};
use crate::{Distribution, Error, Kernel, Parameter, Steps, kernel::Split};
use crate::{emitter::Emitter, parameter::Settings, warp::Flow};

pub(super) const SGEMM: Generator = Generator {
    name: "sgemm",
    summary: "C = AB on GPU 0, with none, some or all of the matrices on GPU 1",
    parameters: &[
        side("the side of the matrices", 1024),
        Parameter::choice(
            "remote",
            "the matrices that GPU 1 holds",
            &["none", "c", "bc", "abc"],
        ),
    ],
    small_size: None,
    open: sgemm,
};

/// A block of 256 items makes a 128 x 128 tile of C, staging A and B in shared memory 32 deep.
fn sgemm(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const TILE: u64 = 128;
    const DEPTH: u64 = 32;
    const ITEMS: u64 = 256;
    /// An item has 8 x 8 results, and reads their operands with four 16-byte shared loads.
    const COMPUTE: u32 = DEPTH as u32 * (64 + 4);
    let size = size_in_units(settings, TILE, "the tiles are 128 x 128")?;
    let remote = settings.text("remote");
    if remote != "none" && plan.target.gpus < 2 {
        return Err(settings.refuse(
            "remote",
            "it needs a second GPU; use --set gpus=2".to_owned(),
        ));
    }
    let [a, b, c] = ["A", "B", "C"].map(|name| {
        let gpu = remote.contains(&name.to_lowercase()).into();
        plan.array(name, size * size, Distribution::Gpu(gpu))
    });
    plan.copy_in(a);
    plan.copy_in(b);
    plan.copy_out(c);
    let tiles = size / TILE;
    let kernel =
        plan.grid(tiles * tiles * ITEMS, ITEMS)
            .kernel("sgemm", move |items, cursor, out| {
                let (top, left) = (cursor.block / tiles * TILE, cursor.block % tiles * TILE);
                let depth = cursor.turn * DEPTH;
                // The block moves a rectangle in several parts, 16 bytes for each item in each.
                let touch = |out: &mut Emitter, matrix, corner: u64, width: u64, part: u64| {
                    let part = Items {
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
                out.compute(if depth == 0 { 0 } else { COMPUTE })
                    .wait()
                    .barrier()
                    .compute(8)
                    .barrier();
                out.compute(if depth + DEPTH == size { COMPUTE } else { 0 });
                Flow::More
            });
    plan.launch([kernel.using(2 * 4 * (TILE * DEPTH) as u32, 128).on_gpu(0)])
}

pub(super) const DNN: Generator = Generator {
    name: "dnn",
    summary: "data-parallel training: every GPU makes a gradient, and GPU 0 updates the weights",
    parameters: &[
        length("weights", 1 << 20),
        Parameter::choice(
            "update",
            "how weights and gradients travel",
            &["shared", "memcpy", "peer"],
        ),
        Parameter::number("steps", "training steps", 2, [1, 1 << 16]),
        Parameter::number(
            "work",
            "instructions that make one gradient element",
            32,
            [1, 1 << 20],
        ),
    ],
    small_size: None,
    open: dnn,
};

/// One GPU's part in a kernel: it reads some vectors and writes one.
struct Job {
    gpu: u32,
    reads: Vec<Array>,
    writes: Array,
}

fn dnn(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (size, style, gpus) = (
        settings.number("size"),
        settings.text("update"),
        plan.target.gpus,
    );
    let copies = style == "memcpy";
    let place = |gpu| {
        if style == "shared" {
            Distribution::Split
        } else {
            Distribution::Gpu(gpu)
        }
    };
    let weights = if copies {
        plan.replicated("weights", size)
    } else {
        let weights = plan.array("weights", size, place(0));
        vec![plan.copy_in(weights); gpus as usize]
    };
    plan.copy_out(weights[0]);

    let (mut learn, mut gather, mut spread) = (Vec::new(), Vec::new(), Vec::new());
    let mut update = Job {
        gpu: 0,
        reads: vec![weights[0]],
        writes: weights[0],
    };
    for (gpu, &own_weights) in (0..).zip(&weights) {
        let mut gradient = plan.array(&format!("gradient{gpu}"), size, place(gpu));
        learn.push(Job {
            gpu,
            reads: vec![own_weights],
            writes: gradient,
        });
        if copies && gpu > 0 {
            // A peer copy is a kernel on the receiver, so that the protocol sees it.
            let copy = plan.array(&format!("gradient{gpu}-copy"), size, place(0));
            gather.push(Job {
                gpu: 0,
                reads: vec![gradient],
                writes: copy,
            });
            spread.push(Job {
                gpu,
                reads: vec![weights[0]],
                writes: own_weights,
            });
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
    let kernels: Vec<_> = (kernels.into_iter().filter(|(_, jobs, _)| !jobs.is_empty()))
        .map(|(name, jobs, compute)| elementwise(&plan, name, size, jobs, compute))
        .collect();
    let launches = kernels.len() * settings.number("steps") as usize;
    plan.launch(kernels.into_iter().cycle().take(launches))
}

/// `jobs` are in the order of their GPUs.
fn elementwise(plan: &Plan, name: &str, size: u64, jobs: Vec<Job>, compute: u32) -> Kernel {
    const ITEMS: u64 = 256;
    let padded = size.next_multiple_of(ITEMS);
    let jobs_up_to = |gpu| jobs.partition_point(|job| job.gpu <= gpu) as u64;
    let ends = (0..plan.target.gpus)
        .map(|gpu| jobs_up_to(gpu) * padded / ITEMS)
        .collect();
    let kernel = plan
        .grid(jobs.len() as u64 * padded, ITEMS)
        .kernel(name, move |items, _, out| {
            let (job, first) = (&jobs[(items.first / padded) as usize], items.first % padded);
            let count = items.count.min(size.saturating_sub(first));
            out.compute(4);
            for &array in &job.reads {
                out.elements(array, first, count).load();
            }
            out.wait()
                .compute(compute)
                .elements(job.writes, first, count)
                .store();
            Flow::Done
        });
    kernel.split(Split::Pinned { ends })
}
