//! How the warps of a directed walk are placed, so that they are often near each other.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::model::fabric::Fabric;

/// The warps and the cores.
pub fn issuers(fabric: &Fabric) -> impl Iterator<Item = usize> {
    fabric.warps().filter(|&it| !fabric.shape.is_spare(it))
}

pub fn any_warp(fabric: &Fabric, rng: &mut Rng) -> usize {
    (rng.choice(issuers(fabric).collect::<Vec<_>>())).unwrap_or(0)
}

/// A warp that shares with `warp` a cache of a level that is drawn first. Warps that were drawn evenly from
/// a large shape would seldom meet below the home.
pub fn neighbour(fabric: &Fabric, warp: usize, rng: &mut Rng) -> usize {
    let mut above: SmallVec<[_; 8]> = (fabric.topology.units().iter().map(|it| &it.cus))
        .filter(|it| it.contains(&fabric.l1_of(warp)))
        .collect();
    above.dedup();
    let others = |cus: &std::ops::Range<usize>| -> SmallVec<[usize; 16]> {
        let is_other = |it: &usize| *it != warp && cus.contains(&fabric.l1_of(*it));
        issuers(fabric).filter(is_other).collect()
    };
    rng.shuffle(&mut above);
    (above.into_iter().find_map(|it| rng.choice(others(it)))).unwrap_or(warp)
}
