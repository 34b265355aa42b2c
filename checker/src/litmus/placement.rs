//! Where a test's threads run, and where its locations lie.

use cohesim_models::Test;
use cohesim_protocols::ir::Level;
use cohesim_protocols::{Protocol, Scope, Shape};
use itertools::Itertools;

use crate::shapes::banks_matter;

/// The most lines, and words in a line.
const MOST: usize = 8;
/// The most ways to seat the threads, past which a test is refused.
const MOST_SEATINGS: usize = 4096;

/// A GPU, a module in it, and a compute unit in that.
pub type Seat = [usize; 3];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// By thread.
    pub seats: Vec<Seat>,
    /// How many locations share each line.
    pub words: usize,
    /// Whether all lines fall in one bank, and not each in its own.
    pub one_bank: bool,
    /// The GPU and module of each line's home, repeated as needed.
    pub homes: Vec<[usize; 2]>,
}

impl Placement {
    /// Each location on a line of its own, as far as there are lines, and each line in its own bank.
    pub fn spread(seats: Vec<Seat>, locations: usize) -> Self {
        Self {
            homes: modules(&seats),
            seats,
            words: locations.div_ceil(MOST).max(1),
            one_bank: false,
        }
    }

    fn in_one_bank(&self) -> Self {
        Self {
            one_bank: true,
            ..self.clone()
        }
    }

    /// The least shape that holds it, with `spare` idle warps on each compute unit.
    pub fn shape(&self, locations: usize, spare: usize) -> Shape {
        let homes = self.homes.iter().map(|&[gpu, module]| [gpu, module, 0]);
        let seats = self.seats.iter().copied().chain(homes).collect_vec();
        let size = |tier: usize| seats.iter().map(|seat| seat[tier] + 1).max().unwrap_or(1);
        let mut shape = Shape::default();
        (shape.gpus, shape.modules, shape.cus) = (size(0), size(1), size(2));
        shape.warps = spare + self.seats.iter().counts().into_values().max().unwrap_or(0);
        shape.lines = locations.div_ceil(self.words).max(1);
        shape.words = self.words;
        shape.banks = if self.one_bank { 1 } else { shape.lines };
        shape
    }

    pub fn warp(&self, thread: usize, shape: Shape) -> usize {
        let seat @ [gpu, module, cu] = self.seats[thread];
        let earlier = self.seats[..thread].iter().filter(|&&other| other == seat);
        ((gpu * shape.modules + module) * shape.cus + cu) * shape.warps + earlier.count()
    }
}

fn modules(seats: &[Seat]) -> Vec<[usize; 2]> {
    let modules = seats.iter().map(|&[gpu, module, _]| [gpu, module]);
    modules.chain([[0, 0]]).unique().collect()
}

/// Every placement within the bound, the one with the least sharing first; `None` if too many.
pub fn placements(protocol: &Protocol, test: &Test, sharing: usize) -> Option<Vec<Placement>> {
    let seater = Seater::new(protocol, test);
    let mut seatings = Vec::new();
    seater.extend(&mut Vec::new(), sharing, &mut seatings);
    if seatings.len() > MOST_SEATINGS {
        return None;
    }
    let tiers = (0..=3).filter(|&tier| tier == 0 || sharing > 0 && seater.tiers[tier - 1]);
    let uniform = tiers.map(|tier| seater.sharing_all(tier)).collect_vec();
    let locations = test.locations.len();
    let spread = |seats: &Vec<Seat>| Placement::spread(seats.clone(), locations);
    let mut placements = seatings.iter().chain(&uniform).map(spread).collect_vec();
    for base in uniform.iter().map(spread) {
        if sharing > 0 && locations > 1 {
            placements.push(Placement {
                words: locations.min(MOST),
                one_bank: true,
                ..base.clone()
            });
            placements.extend(banks_matter(protocol).then(|| base.in_one_bank()));
        }
        if protocol.uses.local {
            placements.extend(with_other_homes(&base, locations));
        }
    }
    if sharing > 0 && !test.has_properties() {
        placements.extend(crowded(protocol, &placements[0], locations));
    }
    if test.has_properties() {
        // See `World::judges_loops`.
        placements.extend(placements.iter().map(Placement::in_one_bank).collect_vec());
    }
    Some(placements.into_iter().unique().collect())
}

/// Where there is more data than one location and a flag: the locations two to a line, and the lines
/// in one bank.
pub fn crowded(protocol: &Protocol, base: &Placement, locations: usize) -> Vec<Placement> {
    let paired = Placement {
        words: base.words.max(2),
        ..base.clone()
    };
    let banked = banks_matter(protocol).then(|| base.in_one_bank());
    let both = [paired].into_iter().chain(banked);
    both.filter(|_| locations > 2).collect()
}

/// Every line at home in one module, or the lines dealt round; an idle GPU counts as a module.
fn with_other_homes(base: &Placement, locations: usize) -> Vec<Placement> {
    let gpus = base.seats.iter().map(|seat| seat[0] + 1).max();
    let mut modules = modules(&base.seats);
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

struct Seater<'a> {
    test: &'a Test,
    /// Whether the protocol can tell that two threads share a GPU, a module, a compute unit.
    tiers: [bool; 3],
}

impl<'a> Seater<'a> {
    fn new(protocol: &Protocol, test: &'a Test) -> Self {
        let has = |level| (protocol.machines.iter()).any(|machine| machine.level == level);
        let modules = has(Level::Module);
        Self {
            test,
            tiers: [has(Level::Gpu) || protocol.uses.local, modules, true],
        }
    }

    /// The seats open to the next thread, farthest first, each with how many tiers it shares.
    fn choices(&self, seated: &[Seat]) -> Vec<(usize, Seat)> {
        let (test, thread) = (self.test, seated.len());
        let mate = |scope| (0..thread).find(|&other| test.covers(scope, thread, other));
        if let Some(mate) = mate(Scope::Cta) {
            return vec![(3, seated[mate])];
        }
        let fresh = |tier: usize, mut seat: Seat| {
            let siblings = seated.iter().filter(|other| other[..tier] == seat[..tier]);
            let next = siblings.map(|other| other[tier] + 1).max();
            if let Some(rest) = seat.get_mut(tier..).filter(|rest| !rest.is_empty()) {
                rest.fill(0);
                rest[0] = next.unwrap_or(0);
            }
            seat
        };
        let farthest = match mate(Scope::Gpu) {
            Some(mate) if self.tiers[1] => (1, fresh(1, seated[mate])),
            Some(mate) => (2, fresh(2, seated[mate])),
            None => (0, fresh(0, [0; 3])),
        };
        // A GPU that the test names holds no thread that the test puts on another.
        let may_join = |seat: &Seat| {
            let mut hosts = (0..thread).filter(|&other| seated[other][0] == seat[0]);
            match mate(Scope::Gpu) {
                Some(mate) => seated[mate][0] == seat[0],
                None => {
                    test.threads[thread].placement.is_none()
                        || hosts.all(|other| test.threads[other].placement.is_none())
                }
            }
        };
        let mut choices = vec![farthest];
        for shared in (1..=3).filter(|shared| self.tiers[shared - 1]) {
            let beside = |&seat: &Seat| match shared {
                3 => seat,
                1 if self.tiers[1] => fresh(1, seat),
                _ => fresh(2, seat),
            };
            let seats = seated.iter().filter(|seat| may_join(seat)).map(beside);
            choices.extend(seats.map(|seat| (shared, seat)));
        }
        choices.into_iter().unique_by(|choice| choice.1).collect()
    }

    /// `sharing` threads may sit closer to an earlier one than they must.
    fn extend(&self, seated: &mut Vec<Seat>, sharing: usize, all: &mut Vec<Vec<Seat>>) {
        if seated.len() == self.test.threads.len() {
            return all.push(seated.clone());
        }
        for (index, (_, seat)) in self.choices(seated).into_iter().enumerate() {
            let left = sharing.checked_sub(index.min(1));
            if let Some(left) = left.filter(|_| all.len() <= MOST_SEATINGS) {
                seated.push(seat);
                self.extend(seated, left, all);
                seated.pop();
            }
        }
    }

    /// Every thread shares this many tiers with the others, as far as the test lets it.
    fn sharing_all(&self, tiers: usize) -> Vec<Seat> {
        let mut seated = Vec::new();
        for _ in &self.test.threads {
            let choices = self.choices(&seated);
            let exact = choices.iter().find(|choice| choice.0 == tiers);
            seated.push(exact.unwrap_or(&choices[0]).1);
        }
        seated
    }
}
