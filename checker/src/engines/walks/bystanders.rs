//! What happens around a hand-off: other warps' operations, and disturbances of the caches.

use std::rc::Rc;

use cohesim_protocols::Scope;
use fastrand::Rng;
use itertools::Itertools;

use super::bias::{Bias, one_of, weighted};
use super::neighbours::{any_warp, issuers, neighbour};
use super::operations::Operations;
use super::schedule::{Schedule, WHOLE, part_way};
use super::walker::Symptom;
use crate::model::fabric::Op;
use crate::model::system::System;

/// The most operations that begin together.
const MOST_IN_A_CROWD: usize = 10;

#[derive(Clone)]
pub struct Bystanders {
    /// Which evictions, ticks and other events happen.
    disturbances: Rc<Bias>,
    /// The warp that issued last, near which the next bystander is likely to be.
    pub latest: usize,
}

impl Bystanders {
    pub fn new(system: &System, rng: &mut Rng) -> Self {
        Self {
            disturbances: Bias::of_disturbances(system, rng).into(),
            latest: any_warp(&system.fabric, rng),
        }
    }

    /// Begins something beside the warp that may issue `own`. It runs to its end, or stops part of the way.
    pub fn interfere(
        &mut self,
        schedule: &mut Schedule<'_>,
        own: Operations<'_>,
        rng: &mut Rng,
    ) -> Result<(), Symptom> {
        let fabric = &own.system.fabric;
        if self.latest == own.warp || rng.u8(..6) != 0 {
            self.latest = neighbour(
                fabric,
                one_of(rng, &[self.latest, self.latest, own.warp]),
                rng,
            );
        }
        let bystander = Operations {
            warp: self.latest,
            ..own
        };
        // A limit on lines or on sharers is worth trying only on a shape that has many.
        let is_large = fabric.shape.lines > 2 || fabric.shape.gpus.max(fabric.shape.cus) > 3;
        let ops = match weighted(rng, &[11, 2, if is_large { 4 } else { 1 }, 2]) {
            Some(0) => bystander.any(rng).into_iter().collect(),
            Some(1) => bystander.publication(rng).into_iter().flatten().collect(),
            Some(2) => crowd(bystander, rng),
            _ => {
                if let Some(made) = self.disturbances.pick(&schedule.walk.walker, rng) {
                    schedule.walk.attempt(made, true, rng)?;
                }
                Vec::new()
            }
        };
        let (last, pace) = (
            ops.len().saturating_sub(1),
            one_of(rng, &[WHOLE, WHOLE, 1, 2]),
        );
        for (index, op) in ops.into_iter().enumerate() {
            schedule.issue(op, rng)?;
            if index != last {
                schedule.run_and_hold(pace, rng)?;
            }
        }
        schedule.run_and_hold(if rng.bool() { part_way(rng) } else { WHOLE }, rng)
    }
}

/// Lets neighbours of the warp that is about to issue `op` begin the same, on other lines if there are any.
/// They take up whatever room a cache has for such operations.
pub fn go_first(
    schedule: &mut Schedule<'_>,
    own: Operations<'_>,
    op: Op,
    rng: &mut Rng,
) -> Result<(), Symptom> {
    let (fabric, pace) = (&own.system.fabric, rng.usize(..3));
    for _ in 0..rng.usize(2..=MOST_IN_A_CROWD) {
        let warp = neighbour(fabric, own.warp, rng);
        let line = if op.words == 0 {
            0
        } else {
            rng.u8(..fabric.shape.lines as u8)
        };
        let is_near = fabric.scope_between(warp, own.warp) < Scope::Sys;
        if is_near
            && warp != own.warp
            && schedule.issue(
                Op {
                    warp: warp as u8,
                    line,
                    ..op
                },
                rng,
            )?
        {
            schedule.run_and_hold(pace, rng)?;
        }
    }
    Ok(())
}

/// One kind of operation, many times: from neighbours, from any warps or from one, on one line or on each.
fn crowd(first: Operations<'_>, rng: &mut Rng) -> Vec<Op> {
    let fabric = &first.system.fabric;
    let Some(op) = (if rng.bool() {
        first.read(rng)
    } else {
        first.any(rng)
    }) else {
        return Vec::new();
    };
    let mut warps = match rng.u8(..3) {
        0 => vec![first.warp],
        1 => (issuers(fabric).filter(|&it| fabric.l1_of(it) == fabric.l1_of(first.warp))).collect(),
        _ => issuers(fabric).collect_vec(),
    };
    let mut lines = match op.words != 0 && (warps.len() == 1 || rng.bool()) {
        true => (0..fabric.shape.lines as u8).collect(),
        false => vec![op.line],
    };
    rng.shuffle(&mut warps);
    rng.shuffle(&mut lines);
    let most = warps.len().max(lines.len()).min(MOST_IN_A_CROWD);
    let pairs = warps.into_iter().cycle().zip(lines.into_iter().cycle());
    let issued = |(warp, line)| Op {
        warp: warp as u8,
        line,
        ..op
    };
    pairs
        .take(rng.usize(most.div_ceil(2)..=most))
        .map(issued)
        .collect()
}
