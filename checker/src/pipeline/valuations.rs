//! `verify … with`: a full check at each list of values, and the sum of those checks.

use std::collections::BTreeSet;
use std::mem::take;

use cohesim_protocols::Protocol;

use super::stages::Stages;
use crate::report::{CheckFailure, QueueReport, with_values};

/// Has `run` check each of the protocol's valuations by its index, up to the first that fails, and adds
/// what they found to `all`.
pub fn at_each_valuation(
    protocol: &Protocol,
    all: &mut Stages,
    run: impl Fn(usize, &mut Stages) -> Result<(), CheckFailure>,
) -> Result<(), CheckFailure> {
    let mut taken = BTreeSet::new();
    let by_id = |protocol: &Protocol, keys: &BTreeSet<usize>| {
        Vec::from_iter(protocol.branches().map(|it| keys.contains(&it.key)))
    };
    // A proof for any number of caches at small values says nothing of the values that are timed.
    all.generality.reason = Some("every `verify` line has a `with`".to_owned());
    // Small values come first. What they take, no larger ones need more caches to take.
    let mut order = Vec::from_iter(protocol.valuations.iter().enumerate());
    order.sort_by_key(|(_, it)| it.values.is_empty());
    for (index, valuation) in order {
        let (valued, values) = (&valuation.protocol, valuation.written());
        let mut own = Stages {
            communicator: take(&mut all.communicator),
            checkpoint: all.checkpoint.take(),
            fired: vec![by_id(valued, &taken)],
            has_other_values: values.is_some(),
            ..Stages::default()
        };
        (own.checkpoint.iter_mut()).for_each(|it| it.suffix = with_values("", &values));
        let outcome = run(index, &mut own);
        let branches = valued.branches().zip(own.taken(valued));
        taken.extend(branches.filter(|it| it.1).map(|it| it.0.key));
        if values.is_none() {
            all.generality = take(&mut own.generality);
        }
        absorb(all, own, &values);
        if let Err(failure) = outcome {
            all.failed_at = Some(index);
            return Err(labelled(failure, &values));
        }
    }
    all.fired.push(by_id(protocol, &taken));
    Ok(())
}

fn absorb(all: &mut Stages, own: Stages, values: &Option<String>) {
    let Stages {
        communicator,
        checkpoint,
        mut runs,
        fired: _,
        suite,
        mut explored,
        generality: _,
        has_other_values: _,
        random_moves,
        random_programs,
        queues,
        answers: _,
        failed_at: _,
    } = own;
    (all.communicator, all.checkpoint) = (communicator, checkpoint);
    (runs.iter_mut().map(|it| &mut it.with))
        .chain(explored.searches.iter_mut().map(|it| &mut it.with))
        .for_each(|it| it.clone_from(values));
    all.runs.extend(runs);
    all.explored.searches.extend(explored.searches);
    let too_large = explored.too_large.iter();
    (all.explored.too_large).extend(too_large.map(|it| with_values(it, values)));
    all.explored.has_gap |= explored.has_gap;
    all.suite = suite;
    all.random_moves += random_moves;
    all.random_programs += random_programs;
    // The report has the first doubt, or else the largest capacity.
    let rank = |it: &QueueReport| it.is_deadlock_free().then_some(usize::MAX - it.capacity);
    all.queues = all.queues.take().into_iter().chain(queues).min_by_key(rank);
}

/// Says at which values a check has failed.
pub fn labelled(mut failure: CheckFailure, values: &Option<String>) -> CheckFailure {
    let text = match &mut failure {
        CheckFailure::Violated(violation) => &mut violation.message,
        CheckFailure::Incomplete(text)
        | CheckFailure::Unconfirmed(text)
        | CheckFailure::Alarm(text, _) => text,
    };
    text.extend(values.iter().map(|it| format!(" (with {it})")));
    failure
}
