//! Explicit copies: each GPU works on its own copy of a page, and the host keeps the copies right.
//!
//! The host program is an ideal one, which knows the pages that each GPU will read. Since a copy
//! overlaps nothing, those that a kernel needed can be charged once it has ended.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

use super::buffers::Buffers;
use crate::config::spec::Spec;

/// The GPUs that have used a page, as bit masks.
#[derive(Default)]
struct Users {
    readers: u64,
    writers: u64,
}

#[derive(Default)]
pub(super) struct Replicas {
    /// For each page, the GPUs whose copy is up to date. The host's data goes to the first user.
    holders: HashMap<u64, u64>,
    /// The users of each page in the running kernel.
    users: HashMap<u64, Users>,
}

/// The copies that cross one direction of a GPU's link.
#[derive(Clone, Default)]
struct LinkTraffic {
    pages: u64,
    /// Each pair of a buffer and a peer needs a copy call of its own.
    calls: BTreeSet<(Option<u64>, u32)>,
}

fn members(mut gpus: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let first = (gpus != 0).then(|| gpus.trailing_zeros())?;
        gpus &= gpus - 1;
        Some(first)
    })
}

impl Replicas {
    pub fn note_access(&mut self, page: u64, gpu: u32, reads: bool, writes: bool) {
        let users = self.users.entry(page).or_default();
        users.readers |= u64::from(reads) << gpu;
        users.writers |= u64::from(writes) << gpu;
    }

    /// Forgets the GPUs' copies of pages that the host has written.
    pub fn invalidate(&mut self, pages: Range<u64>) {
        self.holders.retain(|page, _| !pages.contains(page));
    }

    /// The cycles and the bytes of the copies between GPUs that the last kernel needed.
    pub fn reconcile(&mut self, spec: &Spec, buffers: &Buffers) -> (u64, u64) {
        let mut links = vec![[LinkTraffic::default(), LinkTraffic::default()]; spec.gpus as usize];
        for (page, Users { readers, writers }) in self.users.drain() {
            let buffer = buffers.in_page(page).map(|buffer| buffer.address);
            let mut copy = |from: u32, to: u32| {
                for (gpu, direction, peer) in [(from, 0, to), (to, 1, from)] {
                    let traffic = &mut links[gpu as usize][direction];
                    traffic.pages += 1;
                    traffic.calls.insert((buffer, peer));
                }
            };
            let first_of = |gpus: u64| gpus & gpus.wrapping_neg();
            let all = readers | writers;
            // Taking turns spreads the first users, and so the senders, over the GPUs.
            let first_user = members(all).nth((page % u64::from(all.count_ones())) as usize);
            let fresh = match first_user {
                Some(gpu) if buffers.is_supplied(page) => 1 << gpu,
                _ => all,
            };
            let holders = self.holders.entry(page).or_insert(fresh);
            members(readers & !*holders).for_each(|gpu| copy(holders.trailing_zeros(), gpu));
            // The writers' parts are gathered on the first of them.
            members(writers)
                .skip(1)
                .for_each(|gpu| copy(gpu, writers.trailing_zeros()));
            *holders = if writers == 0 {
                *holders | readers
            } else {
                first_of(writers)
            };
        }
        let time = |traffic: &LinkTraffic| {
            traffic.calls.len() as u64 * spec.host.copy_latency
                + spec.host.copy_cycles(traffic.pages * spec.page)
        };
        let pages: u64 = links.iter().map(|link| link[0].pages).sum();
        (
            links.iter().flatten().map(time).max().unwrap_or(0),
            pages * spec.page,
        )
    }
}
