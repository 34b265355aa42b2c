//! Explicit copies: each GPU works on its own copy of a page, and the host keeps the copies right.
//!
//! The host program is an ideal one, which knows the pages that each GPU will read. Since a copy
//! overlaps nothing, those that a kernel needed can be charged once it has ended.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

use super::buffers::Buffers;
use crate::system::Spec;

/// GPUs, as bits.
#[derive(Default)]
struct Users {
    readers: u64,
    writers: u64,
}

#[derive(Default)]
pub(crate) struct Replicas {
    /// By page, the GPUs whose copy is up to date. The host's own copy goes to the first user.
    holders: HashMap<u64, u64>,
    /// By page, in the running kernel.
    users: HashMap<u64, Users>,
}

/// What goes over one direction of a GPU's link.
#[derive(Clone, Default)]
struct Load {
    pages: u64,
    /// The buffers, each with a peer, that need a call of their own.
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
    #[inline]
    pub fn note(&mut self, page: u64, gpu: u32, reads: bool, writes: bool) {
        let users = self.users.entry(page).or_default();
        users.readers |= u64::from(reads) << gpu;
        users.writers |= u64::from(writes) << gpu;
    }

    /// The host has written these pages.
    pub fn supplied(&mut self, pages: Range<u64>) {
        self.holders.retain(|page, _| !pages.contains(page));
    }

    /// The cycles and the bytes of the copies between GPUs that the last kernel needed.
    pub fn settle(&mut self, spec: &Spec, buffers: &Buffers) -> (u64, u64) {
        let mut links = vec![[Load::default(), Load::default()]; spec.gpus as usize];
        for (page, Users { readers, writers }) in self.users.drain() {
            let buffer = buffers.in_page(page).map(|buffer| buffer.address);
            let mut copy = |from: u32, to: u32| {
                for (gpu, direction, peer) in [(from, 0, to), (to, 1, from)] {
                    let load = &mut links[gpu as usize][direction];
                    load.pages += 1;
                    load.calls.insert((buffer, peer));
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
        let time = |load: &Load| {
            load.calls.len() as u64 * spec.host.copy_latency
                + spec.host.transfer(load.pages * spec.page)
        };
        let pages: u64 = links.iter().map(|link| link[0].pages).sum();
        (
            links.iter().flatten().map(time).max().unwrap_or(0),
            pages * spec.page,
        )
    }
}
