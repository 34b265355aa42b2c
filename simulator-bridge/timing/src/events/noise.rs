//! Seeded perturbation: the small accidents of arbitration that make two runs on real hardware differ.
//!
//! It changes only when a message arrives. Networks keep their order at the receiver, whenever that is.

use fastrand::Rng;

use super::calendar::Calendar;

/// The source of a run's accidents. With the seed 0 there are none.
pub(crate) struct Noise(Option<Rng>);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self((seed != 0).then(|| Rng::with_seed(seed)))
    }

    /// Puts the events of the present cycle in a random order, as if each arbiter broke its ties at random.
    #[inline(always)]
    pub fn break_ties<T: Copy + Default + Ord>(&mut self, calendar: &mut Calendar<T>) {
        if let Some(rng) = &mut self.0 {
            calendar.reorder(|events| rng.shuffle(events));
        }
    }

    /// The cycles that a message takes to enter a controller whose `latency` is the mean. The
    /// sender's clock is out of phase with the receiver's, so it may catch an earlier or a later edge.
    #[inline(always)]
    pub fn jitter(&mut self, latency: u64) -> u64 {
        match &mut self.0 {
            Some(rng) if latency != 0 => latency - 1 + below_three(rng),
            _ => latency,
        }
    }
}

#[cold]
fn below_three(rng: &mut Rng) -> u64 {
    rng.u64(..3)
}
