//! Symmetric walks: whatever one node does to one line, its siblings do at once to the next lines.
//!
//! A cycle of waiting is mostly symmetric, and so are the cycles of accesses that a model forbids, such as
//! store buffering. A free walk must set up each side by chance. Here, one side brings the others with it.

use cohesim_protocols::Shape;
use fastrand::Rng;
use itertools::Itertools;

use super::bias::{Bias, one_of};
use super::neighbours::any_warp;
use super::operations::Operations;
use super::schedule::{Schedule, WHOLE, part_way};
use super::walker::Symptom;
use crate::model::fabric::Op;

/// So many siblings, whose corresponding warps are so far apart in number.
#[derive(Clone, Copy)]
struct Siblings {
    count: usize,
    stride: usize,
}

impl Siblings {
    /// The warps of a CU, the CUs of a module, the modules of a GPU and the GPUs, where there are several.
    fn tiers(shape: Shape) -> Vec<Self> {
        let mut stride = 1;
        let tiers = [shape.warps, shape.cus, shape.modules, shape.gpus].map(|count| {
            stride *= count;
            Self {
                count,
                stride: stride / count,
            }
        });
        tiers.into_iter().filter(|it| it.count > 1).collect()
    }

    /// A warp or a core, and those that correspond to it, in a ring.
    fn images(self, shape: Shape, warp: usize) -> Vec<usize> {
        let (Self { count, stride }, own) = match shape.core_of(warp) {
            Some(core) => (
                Self {
                    count: shape.cores,
                    stride: shape.warps,
                },
                core,
            ),
            None => (self, warp / self.stride % self.count),
        };
        (own..own + count)
            .map(|it| warp - own * stride + it % count * stride)
            .collect_vec()
    }
}

pub fn mirror(schedule: &mut Schedule<'_>, rng: &mut Rng) -> Result<(), Symptom> {
    let system = schedule.walk.walker.system;
    let (shape, disturbances) = (system.fabric.shape, Bias::of_disturbances(system, rng));
    let tiers = Siblings::tiers(shape);
    let farthest = tiers.last().copied().filter(|_| rng.u8(..3) != 0);
    let siblings = (farthest.or(rng.choice(tiers))).unwrap_or(Siblings {
        count: 1,
        stride: 1,
    });
    let line_step = one_of(rng, &[0, 1, 1, 1]);
    for _ in 0..rng.usize(3..=10) {
        let operations = Operations {
            system,
            warp: any_warp(&system.fabric, rng),
            line: rng.u8(..shape.lines as u8),
        };
        if rng.u8(..8) == 0 {
            let made = disturbances.pick(&schedule.walk.walker, rng);
            made.map_or(Ok(false), |it| schedule.walk.attempt(it, true, rng))?;
        } else if let Some(op) = operations.any(rng) {
            for (turn, warp) in siblings
                .images(shape, operations.warp)
                .into_iter()
                .enumerate()
            {
                let line = (usize::from(op.line) + turn * line_step) % shape.lines;
                let line = if op.words == 0 { 0 } else { line as u8 };
                let warp = warp as u8;
                schedule.issue(Op { warp, line, ..op }, rng)?;
            }
        }
        if rng.u8(..3) == 0 {
            schedule.run_and_hold(siblings.count * part_way(rng), rng)?;
        } else {
            let frees = rng.bool();
            schedule.free(|_, _, _| frees);
            schedule.run(WHOLE, rng)?;
        }
    }
    Ok(())
}
