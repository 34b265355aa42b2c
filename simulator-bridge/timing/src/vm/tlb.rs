//! A non-blocking TLB, with an MSHR for each page that it is fetching.
//!
//! Its sets are wide, so two bytes of each page's hash are kept apart, where a few SIMD compares search a set.

use wide::u8x16;

use crate::binding::address::Divisor;
use crate::config::translation;
use crate::events::packet::PacketId;
use crate::hash::GOLDEN_RATIO;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::mshr::{Lookup, MshrFile, Requests};

/// No page has this number.
const NO_PAGE: u64 = u64::MAX;
/// The ways in a group of fingerprints.
const LANES: usize = 16;
/// The groups that are searched together, with no branch that could not be predicted.
const WINDOW: usize = 4;

/// The first bytes of some ways' fingerprints, and then the second.
type Group = [[u8; LANES]; 2];

/// The ways of a set form a circle in order of use, in which the oldest is `newer` than the newest.
#[derive(Clone, Copy)]
struct Way {
    page: u64,
    older: u16,
    newer: u16,
    /// In the first way of a set, the number of the newest.
    newest: u16,
}

#[repr(C, align(64))]
pub(super) struct Tlb {
    /// The most recently used page, which most accesses want again.
    latest: u64,
    /// The page that was last found to be absent, which the rest of its instruction wants too.
    absent: u64,
    /// For each way, the fingerprint of its page, or 0. Each set has whole groups, and a window
    /// may begin at any.
    fingerprints: HugeVec<Group>,
    ways: HugeVec<Way>,
    ways_in_set: usize,
    sets: Divisor,
    misses: u64,
    pub mshrs: MshrFile,
}

#[inline(always)]
fn fingerprint(page: u64) -> [u8; 2] {
    ((page.wrapping_mul(GOLDEN_RATIO) >> 48) as u16)
        .max(1)
        .to_le_bytes()
}

impl Tlb {
    pub fn new(config: translation::Tlb) -> Self {
        let (sets, ways) = (config.entries / config.ways, config.ways);
        let way = |number: u32| Way {
            page: NO_PAGE,
            older: ((number + 1) % ways) as u16,
            newer: ((number + ways - 1) % ways) as u16,
            newest: 0,
        };
        Self {
            latest: NO_PAGE,
            absent: NO_PAGE,
            fingerprints: huge_pages::zeros(
                sets as usize * (ways as usize).div_ceil(LANES) + WINDOW - 1,
            ),
            ways: huge_pages::collect((0..config.entries).map(way)),
            ways_in_set: ways as usize,
            sets: Divisor::new(sets.into()),
            misses: 0,
            mshrs: MshrFile::new(config.mshrs),
        }
    }

    /// The number of primary misses.
    pub fn misses(&self) -> u64 {
        self.misses
    }

    /// The fingerprints from those of a page's set on, and the ways of that set.
    #[inline(always)]
    fn set_of(&mut self, page: u64) -> (&mut [Group], &mut [Way]) {
        let (ways, groups) = (self.ways_in_set, self.ways_in_set.div_ceil(LANES));
        if ways == self.ways.len() {
            return (&mut self.fingerprints, &mut self.ways);
        }
        let set = self.sets.divide(page).1 as usize;
        (
            &mut self.fingerprints[set * groups..],
            &mut self.ways[set * ways..][..ways],
        )
    }

    #[inline(always)]
    pub fn hits(&mut self, page: u64) -> bool {
        self.latest == page || self.absent != page && self.search(page)
    }

    #[inline(never)]
    fn search(&mut self, page: u64) -> bool {
        let ((groups, ways), wanted) = (self.set_of(page), fingerprint(page).map(u8x16::splat));
        for first in (0..ways.len()).step_by(WINDOW * LANES) {
            let matches = |all: u64, &[low, high]: &Group| {
                let both =
                    u8x16::from(low).simd_eq(wanted[0]) & u8x16::from(high).simd_eq(wanted[1]);
                all << LANES | u64::from(both.to_bitmask())
            };
            let mut lanes = groups[first / LANES..][..WINDOW]
                .iter()
                .rev()
                .fold(0, matches);
            while lanes != 0 {
                let way = first + lanes.trailing_zeros() as usize;
                if ways.get(way).is_some_and(|it| it.page == page) {
                    touch(ways, way);
                    self.latest = page;
                    return true;
                }
                lanes &= lanes - 1;
            }
        }
        self.absent = page;
        false
    }

    #[inline(always)]
    pub fn look_up(&mut self, page: u64, access: PacketId) -> Lookup {
        if self.mshrs.merges(page, access) {
            return Lookup::Queued;
        } else if self.hits(page) {
            return Lookup::Hit;
        }
        let lookup = self.mshrs.primary_miss(page, access);
        self.misses += u64::from(matches!(lookup, Lookup::Miss));
        lookup
    }

    /// Enters the page that a primary miss has fetched, and gives the other accesses that missed it.
    #[inline(always)]
    pub fn fill(&mut self, page: u64) -> Requests {
        let (groups, ways) = self.set_of(page);
        // For the oldest way to become the newest, the circle need only turn.
        ways[0].newest = ways[usize::from(ways[0].newest)].newer;
        let way = usize::from(ways[0].newest);
        let [low, high] = &mut groups[way / LANES];
        [low[way % LANES], high[way % LANES]] = fingerprint(page);
        ways[way].page = page;
        (self.latest, self.absent) = (page, NO_PAGE);
        self.mshrs.end_miss(page)
    }
}

/// Makes a way the newest of its set.
#[inline(always)]
fn touch(ways: &mut [Way], way: usize) {
    let newest = std::mem::replace(&mut ways[0].newest, way as u16);
    if usize::from(newest) != way {
        let Way { older, newer, .. } = ways[way];
        ways[usize::from(older)].newer = newer;
        ways[usize::from(newer)].older = older;
        let oldest = std::mem::replace(&mut ways[usize::from(newest)].newer, way as u16);
        (ways[way].older, ways[way].newer) = (newest, oldest);
        ways[usize::from(oldest)].older = way as u16;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_set_keeps_its_most_recently_used_pages() {
        const SETS: u64 = 3;
        for ways in [1, 4, 70] {
            let mut tlb = Tlb::new(translation::Tlb {
                entries: SETS as u32 * ways,
                ways,
                mshrs: 1,
                latency: 0,
            });
            let (mut sets, mut rng) =
                (vec![Vec::new(); SETS as usize], fastrand::Rng::with_seed(1));
            for _ in 0..2000 {
                let page = rng.u64(..2 * SETS * u64::from(ways));
                let set = &mut sets[(page % SETS) as usize];
                assert_eq!(tlb.hits(page), set.contains(&page));
                if let Lookup::Miss = tlb.look_up(page, 1) {
                    assert!(matches!(tlb.look_up(page, 2), Lookup::Queued) && !tlb.hits(page));
                    assert_eq!(tlb.fill(page)[..], [2]);
                }
                set.retain(|&it| it != page);
                set.push(page);
                set.drain(..set.len().saturating_sub(ways as usize));
            }
        }
    }
}
