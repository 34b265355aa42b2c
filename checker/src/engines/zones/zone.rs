//! Zones: difference-bound matrices whose only bounds are `<` and `<=`, stored as bit sets.

use smallvec::SmallVec;
use wide::u64x2;

/// The most times that a zone can relate.
pub const CAPACITY: usize = 64;

/// A time's place in a zone. Time 0 is the constant zero.
pub type Var = u8;

/// A zone in its stored form, with one row for each of its times.
pub type Rows = [[u64; 2]];

/// One step of what a handler does with times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeOp {
    /// The run goes on only if the first is at most the second, or with `true`, below it.
    Assume(Var, Var, bool),
    /// Makes the next time, which is above this one; with `true`, by exactly 1.
    Later(Var, bool),
}

/// For each time, the set of those known to be at least it, and of those known to be above it.
/// Both are transitively closed, so the bitwise AND of two zones is a zone that covers both.
#[derive(Clone, Copy)]
pub struct Zone {
    pub len: usize,
    rows: [[u64; 2]; CAPACITY],
}

impl Default for Zone {
    fn default() -> Self {
        Self {
            len: 0,
            rows: [[0; 2]; CAPACITY],
        }
    }
}

impl Zone {
    pub fn from_rows(rows: &Rows) -> Self {
        let mut zone = Self::default();
        zone.set_rows(rows);
        zone
    }

    pub fn rows(&self) -> &Rows {
        &self.rows[..self.len]
    }

    pub fn set_rows(&mut self, rows: &Rows) {
        self.len = rows.len();
        self.rows[..rows.len()].copy_from_slice(rows);
    }

    /// Times of which nothing is known but that none is below zero.
    pub fn unordered(len: usize) -> Self {
        let row = |var: usize| {
            [
                if var == 0 {
                    u64::MAX >> (CAPACITY - len)
                } else {
                    1 << var
                },
                0,
            ]
        };
        Self {
            len,
            rows: std::array::from_fn(row),
        }
    }

    /// Whether `a` is known to be at most `b`, or with `strictly`, below it.
    pub fn knows(&self, a: Var, b: Var, strictly: bool) -> bool {
        self.rows[usize::from(a)][usize::from(strictly)] >> b & 1 == 1
    }

    /// Adds a constraint, and says whether the zone is still possible.
    pub fn assume(&mut self, a: Var, b: Var, strictly: bool) -> bool {
        if self.knows(a, b, strictly) {
            return true;
        }
        if self.knows(b, a, !strictly) {
            return false;
        }
        let [from_b, above_b] = self.rows[usize::from(b)];
        for row in self.rows[..self.len]
            .iter_mut()
            .filter(|row| row[0] >> a & 1 == 1)
        {
            row[1] |= if strictly || row[1] >> a & 1 == 1 {
                from_b
            } else {
                above_b
            };
            row[0] |= from_b;
        }
        true
    }

    /// Adds a time of which nothing is known but that it is not below zero, if there is room.
    pub fn unknown(&mut self) -> Option<Var> {
        let new = Some(self.len).filter(|&len| len < CAPACITY)?;
        (self.rows[new], self.len) = ([1 << new, 0], new + 1);
        self.assume(0, new as Var, false);
        Some(new as Var)
    }

    /// Adds all that `rows` know of their times, which are `vars` here, and says whether the zone is still
    /// possible.
    pub fn assume_all(&mut self, rows: &Rows, vars: &[Var]) -> bool {
        rows.iter().zip(vars).all(|(&[at_least, above], &a)| {
            members(at_least).all(|b| self.assume(a, vars[b], above >> b & 1 == 1))
        })
    }

    /// Adds a time above `time`, if there is room. Nothing lies between integers that differ by 1.
    pub fn later(&mut self, time: Var, by_one: bool) -> Option<Var> {
        let new = Some(self.len).filter(|&len| len < CAPACITY)?;
        let ceiling = if by_one {
            self.rows[usize::from(time)][1]
        } else {
            0
        };
        self.rows[new] = [
            1 << new | ceiling,
            members(ceiling).fold(0, |above, var| above | self.rows[var][1]),
        ];
        for row in self.rows[..new]
            .iter_mut()
            .filter(|row| row[0] >> time & 1 == 1)
        {
            *row = row.map(|set| set | 1 << new);
        }
        self.len += 1;
        Some(new as Var)
    }

    /// The rows of the zone whose times are `kept`, in that order; one may be kept several times.
    ///
    /// Most times keep their neighbours, so each row is renumbered by shifting whole runs of its bits.
    pub fn project(&self, kept: &[Var], rows: &mut Vec<[u64; 2]>) {
        let mut runs = SmallVec::<[Run; 16]>::new();
        let mut to = 0;
        for run in kept.chunk_by(|&a, &b| a + 1 == b) {
            let from = u64::from(run[0]);
            let mask = u64::MAX >> (CAPACITY - run.len());
            runs.push(Run { from, mask, to });
            to += run.len() as u64;
        }
        let renumbered = |row: [u64; 2]| {
            let (row, none) = (u64x2::from_array(row), u64x2::default());
            let moved = runs
                .iter()
                .map(|it| (row >> it.from & u64x2::splat(it.mask)) << it.to);
            moved.fold(none, |all, it| all | it).to_array()
        };
        rows.clear();
        rows.extend(
            kept.iter()
                .map(|&it| renumbered(self.rows[usize::from(it)])),
        );
    }
}

/// Consecutive times that stay so: the first one's place, a bit for each, and the first one's new place.
struct Run {
    from: u64,
    mask: u64,
    to: u64,
}

/// Lets a set of equal times rise together by any amount: all that is above them is forgotten.
pub fn free_upwards(rows: &mut Rows, set: u64) {
    members(set).for_each(|var| rows[var] = [set, 0]);
}

/// Widens a zone to the convex hull of it and another.
pub fn join(rows: &mut Rows, other: &Rows) {
    (rows.as_flattened_mut().iter_mut().zip(other.as_flattened())).for_each(|(a, b)| *a &= b);
}

/// Whether two zones know the same times to be at most each one of `set`.
pub fn agree_on(set: u64, rows: &Rows, other: &Rows) -> bool {
    (rows.iter().zip(other)).all(|(a, b)| (a[0] ^ b[0]) & set == 0)
}

/// Whether every run that `narrow` allows, `wide` allows too.
pub fn covers(wide: &Rows, narrow: &Rows) -> bool {
    wide.as_flattened()
        .iter()
        .zip(narrow.as_flattened())
        .all(|(wide, narrow)| wide & !narrow == 0)
}

pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Runs integers beside the zone, which must accept whatever they do and claim nothing false.
        #[test]
        fn a_zone_knows_only_what_is_true(script in prop::collection::vec((0..3_u8, 0..64_usize, 0..64_usize, 1..4_u64), 1..40)) {
            let (mut zone, mut values) = (Zone::unordered(1), vec![0_u64]);
            for (action, a, b, by) in script {
                let (a, b) = (a % values.len(), b % values.len());
                if action == 0 {
                    zone.later(a as Var, by == 1).unwrap();
                    values.push(values[a] + by);
                } else if action == 1 {
                    let (low, high, strictly) = if values[a] <= values[b] { (a, b, false) } else { (b, a, true) };
                    prop_assert!(zone.assume(low as Var, high as Var, strictly));
                    prop_assert!(zone.knows(low as Var, high as Var, strictly));
                } else {
                    let kept: Vec<Var> = (0..values.len()).filter(|&var| var != a || a == 0).chain([b]).map(|var| var as Var).collect();
                    let mut rows = Vec::new();
                    zone.project(&kept, &mut rows);
                    values = kept.iter().map(|&var| values[usize::from(var)]).collect();
                    free_upwards(&mut rows, 1 << (kept.len() - 1));
                    values[kept.len() - 1] += by - 1;
                    zone = Zone::from_rows(&rows);
                }
                for (a, b) in itertools::iproduct!(0..values.len(), 0..values.len()) {
                    prop_assert!(!zone.knows(a as Var, b as Var, false) || values[a] <= values[b]);
                    prop_assert!(!zone.knows(a as Var, b as Var, true) || values[a] < values[b]);
                }
            }
        }
    }
}
