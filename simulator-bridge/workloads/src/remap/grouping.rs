//! Job swapping and label-assign-move: two ways to bring similar jobs into one warp.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

/// Job swapping. Full warps are cut from each group of equal `key`. Each other warp starts with
/// the largest remainder and is filled from the smallest, of which the last may be split.
pub(super) fn swap(jobs: &[u32], jobs_per_warp: usize, key: &dyn Fn(u32) -> u32) -> Vec<u32> {
    let mut keyed: Vec<_> = jobs.iter().map(|&job| (key(job), job)).collect();
    keyed.sort_by_key(|&(key, _)| key);
    let (mut order, mut remainders) = (Vec::with_capacity(jobs.len()), Vec::new());
    for group in keyed.chunk_by(|a, b| a.0 == b.0) {
        let (full, rest) = group.split_at(group.len() / jobs_per_warp * jobs_per_warp);
        order.extend(full);
        remainders.extend((!rest.is_empty()).then_some(rest));
    }
    remainders.sort_by_key(|rest| Reverse(rest.len()));
    let mut remainders = VecDeque::from(remainders);
    while let Some(largest) = remainders.pop_front() {
        order.extend(largest);
        let mut room = jobs_per_warp - largest.len();
        while room > 0
            && let Some(smallest) = remainders.pop_back()
        {
            let (taken, left) = smallest.split_at(room.min(smallest.len()));
            order.extend(taken);
            room -= taken.len();
            remainders.extend((!left.is_empty()).then_some(left));
        }
    }
    order.into_iter().map(|(_, job): (u32, u32)| job).collect()
}

/// Label-assign-move. Each class gets as many warps as it can fill, those first that already hold
/// most of it, so that few jobs move.
pub(super) fn label_assign_move(
    jobs: &[u32],
    jobs_per_warp: usize,
    label: &dyn Fn(u32) -> u32,
) -> Vec<u32> {
    let labels: Vec<_> = jobs.iter().map(|&job| label(job)).collect();
    let (mut sizes, mut pairs) = (BTreeMap::<u32, usize>::new(), BTreeMap::<_, usize>::new());
    let full_warps = jobs.len() / jobs_per_warp;
    for (lane, &class) in labels.iter().enumerate() {
        *sizes.entry(class).or_default() += 1;
        *pairs.entry((lane / jobs_per_warp, class)).or_default() += 1;
    }
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_key(|&(_, count)| Reverse(count));
    let mut assigned = vec![None; jobs.len().div_ceil(jobs_per_warp)];
    for ((warp, class), _) in pairs {
        let unplaced = sizes.entry(class).or_default();
        if warp < full_warps && assigned[warp].is_none() && *unplaced >= jobs_per_warp {
            *unplaced -= jobs_per_warp;
            assigned[warp] = Some(class);
        }
    }
    // A class may have quota left when every warp that holds any of it has been taken.
    let owed = sizes.iter();
    let owed =
        owed.flat_map(|(&class, unplaced)| std::iter::repeat_n(class, unplaced / jobs_per_warp));
    for (free, class) in assigned.iter_mut().filter(|it| it.is_none()).zip(owed) {
        *free = Some(class);
    }

    let stays = |lane: usize| assigned[lane / jobs_per_warp] == Some(labels[lane]);
    let vacated = || (0..jobs.len()).filter(|&lane| !stays(lane));
    let mut displaced = BTreeMap::<u32, VecDeque<u32>>::new();
    for lane in vacated() {
        displaced
            .entry(labels[lane])
            .or_default()
            .push_back(jobs[lane]);
    }
    let (mut order, mut unassigned) = (jobs.to_vec(), Vec::new());
    for lane in vacated() {
        match assigned[lane / jobs_per_warp]
            .and_then(|class| displaced.get_mut(&class)?.pop_front())
        {
            Some(job) => order[lane] = job,
            None => unassigned.push(lane),
        }
    }
    for (lane, job) in unassigned
        .into_iter()
        .zip(displaced.into_values().flatten())
    {
        order[lane] = job;
    }
    order
}
