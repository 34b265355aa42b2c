//! Tests of the remapping methods, against worked examples and brute force.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::duplication::Copies;
use super::grouping::{label_assign_move, swap};
use super::jobs::{ABSENT, Jobs};
use super::layout::Layout;
use super::method::{DataOrder, JobOrder, Method};
use crate::graph::Graph;
use crate::stream::Target;

/// Warps of four lanes, and lines of four elements.
fn target() -> Target {
    Target::new(1, 1, 4, 16, 4096).unwrap()
}

fn gathering(references: Vec<u32>, elements: u64) -> Arc<Jobs> {
    let references = Graph::regular(1, references);
    Arc::new(Jobs::branching(references, elements, Vec::new(), &target()))
}

fn lines_with(layout: &Layout, copies: &Copies) -> u64 {
    let place = |edge: usize| match copies.places[edge] {
        ABSENT => layout.slot(layout.jobs.references.columns[edge]),
        place => (1 << 20) + place,
    };
    let warps = layout.order.chunks(layout.jobs.jobs_per_warp);
    warps.map(|warp| layout.jobs.lines(warp, place)[0]).sum()
}

#[test]
fn each_method_halves_the_lines_of_the_worked_example() {
    let jobs = gathering(vec![0, 5, 1, 7, 4, 3, 6, 2], 8);
    let original = Layout::original(Arc::clone(&jobs));
    assert_eq!(original.total_lines(), 4);
    assert_eq!(lines_with(&original, &Copies::new(&original, 0..8, 100)), 2);
    assert_eq!(lines_with(&original, &Copies::new(&original, 0..8, 50)), 3);
    for method in [
        Method(JobOrder::Original, DataOrder::Relocated),
        Method(JobOrder::Swapped, DataOrder::Original),
        Method(JobOrder::Redirected, DataOrder::Original),
    ] {
        let layout = Layout::new(Arc::clone(&jobs), method, 100);
        assert_eq!(layout.total_lines(), 2, "{method:?}");
    }
}

#[test]
fn partial_duplication_takes_the_worst_warps_and_never_a_regular_one() {
    let layout = Layout::original(gathering(vec![0, 1, 2, 3, 0, 1, 4, 5, 0, 4, 8, 12], 16));
    assert_eq!(Copies::new(&layout, 0..12, 34).sources, [0, 4, 8, 12]);
    assert_eq!(Copies::new(&layout, 0..12, 100).sources.len(), 8);
}

fn keys_in_warps(order: &[u32], keys: &[u32], jobs_per_warp: usize) -> usize {
    let distinct =
        |warp: &[u32]| BTreeSet::from_iter(warp.iter().map(|&job| keys[job as usize])).len();
    order.chunks(jobs_per_warp).map(distinct).sum()
}

/// The least that any division of `jobs` into warps gives.
fn best_division(jobs: &[u32], keys: &[u32], jobs_per_warp: usize) -> usize {
    let choices = (1u32..1 << jobs.len())
        .filter(|it| it & 1 == 1 && it.count_ones() as usize == jobs_per_warp);
    let cost = |chosen: u32| {
        let side = |bit| {
            (0..)
                .zip(jobs)
                .filter(move |it| chosen >> it.0 & 1 == bit)
                .map(|it| *it.1)
        };
        let [rest, warp] = [0, 1].map(|bit| side(bit).collect::<Vec<_>>());
        keys_in_warps(&warp, keys, jobs_per_warp) + best_division(&rest, keys, jobs_per_warp)
    };
    choices.map(cost).min().unwrap_or(0)
}

fn is_permutation(order: &[u32]) -> bool {
    BTreeSet::from_iter(order.iter().copied())
        .into_iter()
        .eq(0..order.len() as u32)
}

fn group_sizes(keys: &[u32]) -> impl Iterator<Item = usize> {
    let distinct = BTreeSet::from_iter(keys).into_iter();
    distinct.map(|key| keys.iter().filter(|&other| other == key).count())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn swapping_is_within_a_line_a_warp_of_the_bound(keys in vec(0..5u32, 8), shift in 1..3usize) {
        let (jobs_per_warp, jobs) = (1 << shift, Vec::from_iter(0..8));
        let order = swap(&jobs, jobs_per_warp, &|job| keys[job as usize]);
        let bound: usize = group_sizes(&keys).map(|size| size.div_ceil(jobs_per_warp)).sum();
        let (best, found) = (best_division(&jobs, &keys, jobs_per_warp), keys_in_warps(&order, &keys, jobs_per_warp));
        prop_assert!(is_permutation(&order));
        prop_assert!(bound <= best && best <= found && found <= bound + 8 / jobs_per_warp);
    }

    #[test]
    fn label_assign_move_fills_every_warp_that_a_class_can(labels in vec(0..6u32, 1..60)) {
        let jobs = Vec::from_iter(0..labels.len() as u32);
        let label = |job: u32| labels[job as usize];
        let order = label_assign_move(&jobs, 4, &label);
        let uniform = |warp: &&[u32]| keys_in_warps(warp, &labels, 4) == 1;
        let expected: usize = group_sizes(&labels).map(|size| size / 4).sum();
        prop_assert!(is_permutation(&order));
        prop_assert_eq!(order.chunks_exact(4).filter(uniform).count(), expected);
        // A job that is already in a warp of its class stays in its lane.
        for (before, after) in jobs.chunks_exact(4).zip(order.chunks_exact(4)).filter(|it| uniform(&it.1)) {
            let stayed = |(old, new): (&u32, &u32)| old == new || label(*old) != label(*new);
            prop_assert!(before.iter().zip(after).all(stayed));
        }
    }

    #[test]
    fn every_job_reads_the_same_values_and_no_method_makes_things_worse(
        edges in vec([0..40u32, 0..40u32], 0..150),
        team in 0..4u32,
        share in prop_oneof![Just(100), 0..100u64],
    ) {
        let graph = Arc::new(Graph::from_edges(40, edges));
        let jobs = Arc::new(Jobs::of_vertices(Arc::clone(&graph), 1 << team, &target()));
        let iterations = |layout: &Layout| layout.order.chunks(jobs.jobs_per_warp).map(|it| jobs.iterations(it)).sum::<u64>();
        let original = Layout::original(Arc::clone(&jobs));
        for (name, method) in Method::ALL {
            let layout = Layout::new(Arc::clone(&jobs), method, share);
            let copies = Copies::new(&layout, 0..40, if method.1 == DataOrder::Duplicated { share } else { 0 });
            // Each element's value is its first index.
            let mut values = [ABSENT; 40];
            (0..40).for_each(|element| values[layout.slot(element) as usize] = element);
            prop_assert!(is_permutation(&layout.order) && is_permutation(&values), "{name}");
            for (edge, &element) in graph.columns.iter().enumerate() {
                let read = match copies.places[edge] {
                    ABSENT => values[layout.slot(element) as usize],
                    place => copies.sources[place as usize],
                };
                prop_assert_eq!(read, element, "{}", name);
            }
            prop_assert!(copies.sources.len() as u64 <= Copies::capacity(graph.columns.len() as u64));
            prop_assert!(lines_with(&layout, &copies) <= layout.total_lines(), "{name}");
            prop_assert!(
                layout.total_lines() <= original.total_lines() || iterations(&layout) < iterations(&original),
                "{name}"
            );
        }
    }
}
