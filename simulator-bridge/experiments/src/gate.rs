//! A performance regression gate, which turns a comparison into a test that can fail.

use std::collections::HashSet;

use cohesim_reports::noise::is_within_noise;
use cohesim_reports::results::{
    Comparison, Gate, LabelledRun, Regression, RevisionMismatch, UnpairedRun,
};
use cohesim_reports::statistics::{in_order, ratio};
use cohesim_timing::Run;
use itertools::Itertools;

use crate::error::Error;

/// The ways in which two runs can be alike, the closest first. Only stored runs can be alike in the
/// first way, since a live comparison makes each run once.
const LIKENESSES: [fn(&Run, &Run) -> bool; 4] = [
    |a, b| a.sweep == b.sweep && a.system == b.system && a.protocol == b.protocol,
    |a, b| a.sweep == b.sweep && a.system == b.system,
    |a, b| a.sweep == b.sweep,
    |_, _| true,
];

/// Pairs runs of one workload with their baselines. A run's baseline is the first run that is like
/// it, in the closest way in which any two of the runs are alike, and if possible of its revision.
fn pair_with_baselines<'a>(runs: &[LabelledRun<'a>]) -> Vec<[LabelledRun<'a>; 2]> {
    let mut pairings = LIKENESSES.iter().map(|are_alike| {
        let pair = |(index, &run): (usize, &LabelledRun<'a>)| {
            let mut alike = runs[..index].iter().filter(|it| are_alike(it.run, run.run));
            let same_revision =
                (alike.clone()).find(|it| it.run.model_revision == run.run.model_revision);
            let baseline = same_revision.or_else(|| alike.next())?;
            Some([run, *baseline])
        };
        Vec::from_iter(runs.iter().enumerate().filter_map(pair))
    });
    pairings.find(|pairs| !pairs.is_empty()).unwrap_or_default()
}

/// Finds the runs that take over `limit_percent` longer than their baselines, beyond the noise. A gate
/// with nothing to compare could never fail, so that is an error, and a run that is in no pair fails it.
/// Runs of different revisions of the timing model are listed and not judged.
pub fn judge(comparison: &Comparison, limit_percent: f64) -> Result<Gate, Error> {
    let groups = comparison.by_baseline();
    let pairs = Vec::from_iter(groups.iter().flat_map(|runs| pair_with_baselines(runs)));
    if pairs.is_empty() {
        let cause = "--fail-above needs two runs of one workload, the baseline first";
        return Err(Error::Invalid(cause.to_owned()));
    }
    let paired = HashSet::<_>::from_iter(pairs.iter().flatten().map(|it| it.index));
    let unpaired = groups
        .iter()
        .flatten()
        .filter(|it| !paired.contains(&it.index));
    let without_baseline = Vec::from_iter(unpaired.map(|it| UnpairedRun {
        workload: it.run.workload.clone(),
        contender: it.label.to_owned(),
    }));
    let (pairs, mismatched): (Vec<_>, Vec<_>) = in_order(pairs, |[run, _]| run.index)
        .into_iter()
        .partition(|[run, baseline]| run.run.model_revision == baseline.run.model_revision);
    let mismatch = |[run, baseline]: [LabelledRun<'_>; 2]| RevisionMismatch {
        workload: run.run.workload.clone(),
        contender: run.label.to_owned(),
        baseline: baseline.label.to_owned(),
        revision: run.run.model_revision,
        baseline_revision: baseline.run.model_revision,
    };
    let regression = |&[run, baseline]: &[LabelledRun<'_>; 2]| {
        let (new, old) = (run.run.nanoseconds, baseline.run.nanoseconds);
        ((new - old) * 100.0 > limit_percent * old).then(|| Regression {
            workload: run.run.workload.clone(),
            configuration: run.label.to_owned(),
            baseline: baseline.label.to_owned(),
            percent: 100.0 * (ratio(new, old) - 1.0),
        })
    };
    let (noisy, clear): (Vec<_>, Vec<_>) =
        (pairs.iter()).partition(|[run, baseline]| is_within_noise(run.run, baseline.run));
    let [within_noise, regressions] =
        [noisy, clear].map(|pairs| pairs.into_iter().filter_map(regression).collect_vec());
    Ok(Gate {
        limit_percent,
        passed: regressions.is_empty() && without_baseline.is_empty(),
        judged: pairs.len() as u64,
        regressions,
        within_noise,
        without_baseline,
        other_revisions: mismatched.into_iter().map(mismatch).collect(),
    })
}
