//! Noise: the median of the runs that several seeds give, and whether two medians can be told apart.

use cohesim_timing::{Run, SeededTime};
use itertools::Itertools;

use crate::statistics::largest_first;

/// The most chance with which the true median may lie beyond one end of an interval.
const TAIL_PROBABILITY: f64 = 0.025;

/// How many of `count` sorted times lie below the confidence interval of their median, and as many
/// above it. The number of times below the true median is binomial, whatever their distribution.
fn outliers(count: usize) -> usize {
    let (mut exactly, mut at_most) = (0.5f64.powf(count as f64), 0.0);
    let is_unlikely = |&below: &usize| {
        at_most += exactly;
        exactly *= (count - below) as f64 / (below + 1) as f64;
        at_most <= TAIL_PROBABILITY
    };
    (0..count / 2)
        .take_while(is_unlikely)
        .count()
        .saturating_sub(1)
}

/// The run with the median time among `runs`, which differ only in their seeds, and its index. Of two in
/// the middle it is the faster. It gains the times of all, and any branch that one took unchecked.
pub fn median_of(runs: &[&Run]) -> (usize, Run) {
    let ranking = largest_first((0..runs.len()).collect(), |&it| -runs[it].nanoseconds);
    let index = ranking[(runs.len() - 1) / 2];
    let mut median = runs[index].clone();
    if runs.len() > 1 {
        let ends = [outliers(runs.len()), runs.len() - 1 - outliers(runs.len())];
        median.interval = Some(ends.map(|rank| runs[ranking[rank]].nanoseconds));
        median.seeds = Vec::from_iter(runs.iter().map(|run| SeededTime {
            seed: run.seed,
            nanoseconds: run.nanoseconds,
        }));
        median.verified = runs.iter().all(|run| run.verified);
        median.certified_at.take_if(|_| !median.verified);
        let unchecked = runs.iter().flat_map(|run| &run.unchecked_handlers);
        median.unchecked_handlers = unchecked.unique().cloned().collect();
    }
    (index, median)
}

/// Whether two runs' times differ, but their intervals meet. A run of one seed counts as a point.
pub fn is_within_noise(a: &Run, b: &Run) -> bool {
    let [ours, theirs] = [a, b].map(|run| run.interval.unwrap_or([run.nanoseconds; 2]));
    a.nanoseconds != b.nanoseconds && ours[0] <= theirs[1] && theirs[0] <= ours[1]
}

/// Whether a run's time may be noisy, and nothing says how much.
pub(crate) fn has_unknown_noise(run: &Run) -> bool {
    run.acts_on_values && run.interval.is_none()
}

#[cfg(test)]
mod tests {
    /// These are the ranks in the published tables of the sign test, at 95%.
    #[test]
    fn the_interval_is_that_of_the_sign_test() {
        let first_ranks = [2, 5, 8, 9, 12, 20, 100].map(|count| super::outliers(count) + 1);
        assert_eq!(first_ranks, [1, 1, 1, 2, 3, 6, 40]);
    }
}
