//! Enumerating the placements of a test: the ways to map its threads to compute units, and its
//! locations to lines, banks and homes, that the protocol can tell apart.

use cohesim_models::Test;
use cohesim_protocols::ir::Level;
use cohesim_protocols::{Protocol, Scope};
use fastrand::Rng;
use itertools::Itertools;

use crate::model::drivers::given_program::{CuAddress, Placement};
use crate::model::fabric::MOST_WORDS;
use crate::model::shapes::banks_matter;

/// The most ways to map the threads, past which a test is refused.
const MOST_MAPPINGS: usize = 4096;

/// The compute unit of each thread so far, or `None` for one on a core.
type Mapping = Vec<Option<CuAddress>>;

fn in_one_bank(placement: &Placement) -> Placement {
    Placement {
        one_bank: true,
        ..placement.clone()
    }
}

/// Every placement within the bound on `sharing`, the one with the least sharing first. Gives `None`
/// if the test has more than the limit.
pub fn placements(protocol: &Protocol, test: &Test, sharing: usize) -> Option<Vec<Placement>> {
    let mapper = ThreadMapper::new(protocol, test);
    let mut mappings = Vec::new();
    mapper.extend(&mut Vec::new(), sharing, &mut mappings);
    if mappings.len() > MOST_MAPPINGS {
        return None;
    }
    let tiers = (0..=3).filter(|&tier| tier == 0 || sharing > 0 && mapper.tiers[tier - 1]);
    let uniform = tiers.map(|tier| mapper.sharing_all(tier)).collect_vec();
    let locations = test.locations.len();
    let spread = |cus: &Mapping| Placement::spread(cus.clone(), locations);
    let mut placements = mappings.iter().chain(&uniform).map(spread).collect_vec();
    for base in uniform.iter().map(spread) {
        if sharing > 0 && locations > 1 {
            placements.push(Placement {
                words: locations.min(MOST_WORDS),
                one_bank: true,
                ..base.clone()
            });
            placements.extend(banks_matter(protocol).then(|| in_one_bank(&base)));
        }
        if protocol.uses.local {
            placements.extend(with_other_homes(&base, locations));
        }
    }
    if sharing > 0 && !test.has_properties() {
        placements.extend(crowded(protocol, &placements[0], locations));
    }
    if test.has_properties() {
        // Only the placements with one bank are searched for fair cycles.
        placements.extend(placements.iter().map(in_one_bank).collect_vec());
    }
    Some(placements.into_iter().unique().collect())
}

/// Placements for a test with more data than one location and a flag: one with the locations two to a
/// line, and one with the lines in one bank.
pub fn crowded(protocol: &Protocol, base: &Placement, locations: usize) -> Vec<Placement> {
    let paired = Placement {
        words: base.words.max(2),
        ..base.clone()
    };
    let banked = banks_matter(protocol).then(|| in_one_bank(base));
    let both = [paired].into_iter().chain(banked);
    both.filter(|_| locations > 2).collect()
}

/// Placements with every line at home in one module, or with the lines dealt round the modules. An idle
/// GPU counts as a module.
fn with_other_homes(base: &Placement, locations: usize) -> Vec<Placement> {
    let gpus = base.cus.iter().flatten().map(|cu| cu[0] + 1).max();
    let mut modules = base.homes.clone();
    modules.push([gpus.unwrap_or(1), 0]);
    let lines = locations.div_ceil(base.words).max(1);
    let choices = itertools::iproduct!(0..modules.len(), 0..2);
    let placement = |(first, stride): (usize, usize)| Placement {
        homes: (0..lines)
            .map(|line| modules[(first + stride * line) % modules.len()])
            .collect(),
        ..base.clone()
    };
    choices.map(placement).collect()
}

/// A placement with each CTA on a compute unit of its own and unplaced threads anywhere. The modules,
/// lines, banks and homes vary.
pub fn random_placement(protocol: &Protocol, test: &Test, rng: &mut Rng) -> Placement {
    let apart = placements(protocol, test, 0).and_then(|all| all.into_iter().next());
    let mut cus = apart.map(|it| it.cus).unwrap_or_default();
    if (protocol.machines.iter()).any(|machine| machine.level == Level::Module) && rng.bool() {
        (cus.iter_mut().flatten()).for_each(|cu| *cu = [cu[0], cu[1] / 2, cu[1] % 2]);
    }

    for thread in 1..cus.len() {
        if test.threads[thread].placement.is_none() && rng.u8(..4) == 0 {
            cus[thread] = cus[thread].and(cus[rng.usize(..thread)]).or(cus[thread]);
        }
    }
    let mut placement = Placement::spread(cus, test.locations.len());
    if rng.u8(..4) == 0 {
        placement.words = (placement.words + rng.usize(1..4)).min(MOST_WORDS);
    }
    placement.one_bank = rng.u8(..4) == 0;
    rng.shuffle(&mut placement.homes);
    placement
}

/// Maps threads to compute units, one thread after another.
struct ThreadMapper<'a> {
    test: &'a Test,
    /// Whether the protocol can tell that two threads share a GPU, a module, a compute unit.
    tiers: [bool; 3],
}

impl<'a> ThreadMapper<'a> {
    fn new(protocol: &Protocol, test: &'a Test) -> Self {
        let has = |level| (protocol.machines.iter()).any(|machine| machine.level == level);
        let modules = has(Level::Module);
        Self {
            test,
            tiers: [has(Level::Gpu) || protocol.uses.local, modules, true],
        }
    }

    /// The compute units open to the next thread, farthest first, each with how many tiers it shares.
    fn choices(&self, mapped: &[Option<CuAddress>]) -> Vec<(usize, Option<CuAddress>)> {
        let (test, thread) = (self.test, mapped.len());
        let mate = |scope| mapped[(0..thread).find(|&other| test.covers(scope, thread, other))?];
        if test.threads[thread].is_core {
            return vec![(0, None)];
        } else if let Some(mate) = mate(Scope::Cta) {
            return vec![(3, Some(mate))];
        }
        let fresh = |tier: usize, mut cu: CuAddress| {
            let siblings = mapped
                .iter()
                .flatten()
                .filter(|other| other[..tier] == cu[..tier]);
            let next = siblings.map(|other| other[tier] + 1).max();
            if let Some(rest) = cu.get_mut(tier..).filter(|rest| !rest.is_empty()) {
                rest.fill(0);
                rest[0] = next.unwrap_or(0);
            }
            cu
        };
        let farthest = match mate(Scope::Gpu) {
            Some(mate) if self.tiers[1] => (1, fresh(1, mate)),
            Some(mate) => (2, fresh(2, mate)),
            None => (0, fresh(0, [0; 3])),
        };
        // A GPU that the test names holds no thread that the test puts on another.
        let may_join = |cu: &CuAddress| {
            let mut residents =
                (0..thread).filter(|&other| mapped[other].is_some_and(|it| it[0] == cu[0]));
            match mate(Scope::Gpu) {
                Some(mate) => mate[0] == cu[0],
                None => {
                    test.threads[thread].placement.is_none()
                        || residents.all(|other| test.threads[other].placement.is_none())
                }
            }
        };
        let mut choices = vec![farthest];
        for shared in (1..=3).filter(|shared| self.tiers[shared - 1]) {
            let beside = |&cu: &CuAddress| match shared {
                3 => cu,
                1 if self.tiers[1] => fresh(1, cu),
                _ => fresh(2, cu),
            };
            let cus = mapped
                .iter()
                .flatten()
                .filter(|cu| may_join(cu))
                .map(beside);
            choices.extend(cus.map(|cu| (shared, cu)));
        }
        choices
            .into_iter()
            .unique_by(|choice| choice.1)
            .map(|(shared, cu)| (shared, Some(cu)))
            .collect()
    }

    /// Adds to `all` each way to finish a mapping, with `sharing` threads closer to an earlier one than
    /// they must be.
    fn extend(&self, mapped: &mut Mapping, sharing: usize, all: &mut Vec<Mapping>) {
        if mapped.len() == self.test.threads.len() {
            return all.push(mapped.clone());
        }
        for (index, (_, cu)) in self.choices(mapped).into_iter().enumerate() {
            let left = sharing.checked_sub(index.min(1));
            if let Some(left) = left.filter(|_| all.len() <= MOST_MAPPINGS) {
                mapped.push(cu);
                self.extend(mapped, left, all);
                mapped.pop();
            }
        }
    }

    /// The mapping in which every thread shares this many tiers with the others, as far as the test lets it.
    fn sharing_all(&self, tiers: usize) -> Mapping {
        let mut mapped = Vec::new();
        for _ in &self.test.threads {
            let choices = self.choices(&mapped);
            let exact = choices.iter().find(|choice| choice.0 == tiers);
            mapped.push(exact.unwrap_or(&choices[0]).1);
        }
        mapped
    }
}
