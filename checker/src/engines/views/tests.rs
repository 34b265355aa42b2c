//! Whatever is proved has no failure in real systems, and every view of those lies within its fixpoint.

use cohesim_protocols::ir::Type;
use cohesim_protocols::{Protocol, Shape, Source, Word};
use foldhash::HashSet;
use itertools::Itertools;
use proptest::prelude::*;

use super::counts::{Lemmas, Ones};
use super::fixpoint::Fixpoint;
use super::names::{GUEST, INHABITED, NODES, Names, Renaming, has};
use super::sorts::Sorts;
use super::steps::{Guesses, Steps};
use super::values::{Value, ValueId, Values, View};
use super::{closed_under_guesses, closed_views, prepared, sampled_failure, sampling};
use crate::engines::test_runs::{cases, edited, edits, random_runs, successors, system, text_of};
use crate::model::fabric::{Channel, Concrete};
use crate::model::system::{Monitor, Part, Role, State, System};
use crate::settings::{Options, ResourceLimits};

fn wide_system(protocol: &Protocol) -> System {
    system(&prepared(protocol, 2), NODES, Monitor::Witness)
}

fn limits(options: &Options, views: u64) -> ResourceLimits<'_> {
    ResourceLimits::new(options, "", Shape::default()).within(Some(views))
}

/// A value with every count 0, since the plain machine has no vectors.
fn without_counts(values: &mut Values<'_>, mut value: Value) -> ValueId {
    let (names, mut visit) = (values.names, |ty, word: &mut Word| match ty {
        Type::Count => *word = 0,
        Type::Set if *word != 0 => *word |= INHABITED,
        _ => {}
    });
    match &mut value {
        Value::Controller(id, part) => names.system.visit(*id, part, &mut visit),
        Value::Inbox(_, all) => {
            (all.0.iter_mut()).for_each(|it| names.visit_packet(it, &mut visit))
        }
        Value::Echoes(_, all) => {
            (all.iter_mut()).for_each(|it| names.visit_packet(&mut it.1, &mut visit))
        }
        Value::Warp(..) | Value::Witness(_) | Value::Phase(_) => {}
    }
    values.intern(value)
}

/// The parts of a state of the plain machine, as those of a view.
fn values_of(names: &Names<'_>, sorts: &Sorts, state: &State) -> Vec<Value> {
    let (mut values, mut packets) = (Vec::new(), Vec::new());
    for (&role, part) in names.system.roles.iter().zip(state.iter().cloned()) {
        match (role, part) {
            (Role::Controller(id), part) => values.push(Value::Controller(id, part)),
            (Role::Warp(id), part) => values.push(Value::Warp(id, part)),
            (Role::Witness, part) => values.push(Value::Witness(part)),
            (_, Part::Boundary(it)) => {
                values.push(Value::Phase((it.due != 0).then_some((it.stage, it.due))))
            }
            (Role::Inbox(to) | Role::Uplink(_, to), Part::Channel(all)) => {
                packets.extend(all.0.into_iter().map(|it| (to, it)))
            }
            other => unreachable!("{other:?}"),
        }
    }
    for id in names.system.fabric.controllers() {
        let own = packets
            .iter()
            .filter(|it| it.0 == id)
            .map(|it| it.1.clone());
        values.push(Value::Inbox(id, Channel(own.collect())));
    }
    for node in 0..GUEST {
        let own = packets
            .iter()
            .filter(|it| has(sorts.echoes(names, it.0, &it.1), node));
        values.push(Value::Echoes(node, own.cloned().collect()));
    }
    values
}

/// The views of a fixpoint, against which states of the plain machine are held.
struct Known<'a> {
    fixpoint: Fixpoint<'a>,
    views: HashSet<View>,
    /// The different ones that were met.
    met: HashSet<View>,
}

impl<'a> Known<'a> {
    fn new(mut fixpoint: Fixpoint<'a>) -> Self {
        let (values, width) = (&mut fixpoint.steps.values, fixpoint.steps.width);
        let identity = values.renaming(Renaming::keeping(u8::MAX));
        let count = values.all.len() as ValueId;
        let images = (0..count)
            .map(|id| without_counts(values, values.get(id).clone()))
            .collect_vec();
        let views = (0..fixpoint.views.len() as u32).map(|number| {
            let view = fixpoint
                .views
                .get(number)
                .iter()
                .map(|&id| images[id as usize]);
            values.renamed_view(identity, &view.collect_vec(), width)
        });
        Self {
            views: views.collect(),
            met: HashSet::default(),
            fixpoint,
        }
    }

    fn assert_has_views_of(&mut self, state: &State, gpus: usize) {
        let (values, width) = (&mut self.fixpoint.steps.values, self.fixpoint.steps.width);
        let parts = values_of(values.names, &values.sorts, state).into_iter();
        let whole = parts.map(|it| without_counts(values, it)).collect_vec();
        for nodes in (0..gpus).combinations(width) {
            let mut orders = nodes.iter().copied().permutations(width).map(|order| {
                let renaming = values.renaming(Renaming::new(order.into_iter().zip(0..)));
                values.renamed_view(renaming, &whole, width)
            });
            let view = orders.find(|it| self.views.contains(it));
            self.met
                .insert(view.unwrap_or_else(|| panic!("no view has {nodes:?} of {state:?}")));
        }
    }

    fn assert_has_random_runs(&mut self, runs: u64) {
        let system = self.fixpoint.steps.names.system;
        for gpus in 3..=5 {
            random_runs(system, gpus, runs, &mut |state, _| {
                self.assert_has_views_of(state, gpus)
            });
        }
    }
}

fn with_fixpoint(name: &str, test: impl FnOnce(Fixpoint<'_>)) {
    let (system, options) = (
        wide_system(&Protocol::parse(&text_of(name)).unwrap()),
        Options::default(),
    );
    let names = Names::new(&system);
    test(closed_views(&names, 2, limits(&options, 10_000_000)).unwrap());
}

#[test]
fn the_views_of_random_runs_on_three_to_five_caches_lie_within_the_fixpoint() {
    for name in ["gpu-vi", "german", "msi"] {
        with_fixpoint(name, |fixpoint| {
            let mut known = Known::new(fixpoint);
            known.assert_has_random_runs(4);
            assert!(known.met.len() > 100, "{name}");
        });
    }
}

#[test]
#[ignore = "searches the plain machine"]
fn every_view_of_the_plain_machine_with_three_caches_lies_within_the_fixpoint() {
    for name in ["gpu-vi", "german"] {
        with_fixpoint(name, |fixpoint| {
            let (system, mut known) = (fixpoint.steps.names.system, Known::new(fixpoint));
            let mut open = vec![system.initial()];
            let mut seen = HashSet::from_iter(open.clone());
            while let Some(state) = open.pop() {
                known.assert_has_views_of(&state, 3);
                let next = successors(system, 3, &state, &[])
                    .into_iter()
                    .map(|it| it.0);
                open.extend(next.filter(|it| seen.insert(it.clone())));
            }
            assert!(2 * known.met.len() > known.views.len(), "{name}");
        });
    }
    for name in ["mesi", "mesi-gpu"] {
        with_fixpoint(name, |fixpoint| {
            Known::new(fixpoint).assert_has_random_runs(40)
        });
    }
}

/// With no node hidden the search is exact, and has symmetry and the vectors of counts.
#[test]
#[ignore = "searches five caches"]
fn every_view_of_three_to_five_caches_lies_within_the_fixpoint_with_its_counts() {
    for (name, most) in [("gpu-vi", 5), ("german", 4), ("msi", 3), ("mesi", 3)] {
        with_fixpoint(name, |mut fixpoint| {
            let (views, options) = (fixpoint.views.len(), Options::default());
            for gpus in 3..=most {
                let steps =
                    Steps::new(fixpoint.steps.names, &fixpoint.steps.guesses(), gpus, false);
                let mut real = Fixpoint::new(steps, limits(&options, 10_000_000));
                real.run().unwrap();
                let all = real.steps.values.all.iter().cloned();
                let ids = all.map(|it| fixpoint.steps.values.intern(it)).collect_vec();
                for pair in (0..gpus).combinations(2) {
                    let renaming =
                        (fixpoint.steps.values).renaming(Renaming::new(pair.into_iter().zip(0..)));
                    for number in 0..real.views.len() as u32 {
                        let state = View::from_iter(
                            real.views.get(number).iter().map(|&it| ids[it as usize]),
                        );
                        let view = fixpoint.steps.values.renamed_view(renaming, &state, 2);
                        assert!((fixpoint.insert(view) as usize) < views, "{name} on {gpus}");
                    }
                }
            }
        });
    }
}

/// Whether an edit of a protocol with these `sorts` is proved, which real runs must then bear out. The sample
/// of runs is left out, since it would find most faults before the views could.
fn is_proved_and_right(protocol: &Protocol, sorts: &Sorts, runs: u64) -> bool {
    let (system, options) = (wide_system(protocol), Options::default());
    let (names, mut resources) = (Names::new(&system), limits(&options, 200_000));
    let mut guesses = Guesses {
        sorts: sorts.clone(),
        ones: Ones::PiledSender,
        lemmas: Lemmas::default(),
    };
    let is_covered = super::widths(&system).is_ok_and(|it| it.contains(&2));
    let fixpoint =
        is_covered.then(|| closed_under_guesses(&names, 2, &mut guesses, &mut resources).ok());
    (fixpoint
        .flatten()
        .map(|it| Known::new(it).assert_has_random_runs(runs)))
    .is_some()
}

fn sorts_of(text: &str) -> Sorts {
    let system = wide_system(&Protocol::parse(text).unwrap());
    sampling::sorts(&Names::new(&system), &mut Vec::new()).unwrap()
}

#[test]
#[ignore = "proves every mutant"]
fn no_mutant_that_is_proved_fails_in_a_real_run() {
    for name in ["gpu-vi", "msi"] {
        let (source, sorts) = (Source::open(name).unwrap(), sorts_of(&text_of(name)));
        let original = Protocol::load(name).unwrap();
        let mutants = source
            .mutants(&original)
            .into_iter()
            .filter_map(|it| it.compile());
        let verdicts = mutants
            .map(|it| is_proved_and_right(&it, &sorts, 6))
            .counts();
        assert!(
            verdicts[&true] > 3 && verdicts[&false] > 3,
            "{name}: {verdicts:?}"
        );
    }
}

fn try_random_edits(name: &str, count: u32) {
    let (text, proved) = (text_of(name), std::cell::Cell::new(0));
    let sorts = sorts_of(&text);
    proptest!(cases(count), |(edits in edits())| {
        let protocol = edited(&text, &edits);
        prop_assume!(protocol.is_some());
        proved.set(proved.get() + u32::from(is_proved_and_right(&protocol.unwrap(), &sorts, 2)));
    });
    assert!((1..count).contains(&proved.get()), "{name}: {proved:?}");
}

#[test]
fn no_random_edit_that_is_proved_fails_in_a_real_run() {
    try_random_edits("gpu-vi", 16);
}

#[test]
#[ignore = "proves a hundred edits"]
fn none_of_many_random_edits_that_is_proved_fails_in_a_real_run() {
    for (name, count) in [("gpu-vi", 50), ("german", 50), ("msi", 12)] {
        try_random_edits(name, count);
    }
}

#[test]
fn a_sampled_run_that_fails_is_retraced_on_the_plain_machine() {
    let early = (
        "IM_A, SM_A on InvAck when due == 1",
        "IM_A, SM_A on InvAck when due <= 3",
    );
    let unordered = ("network forward fifo per line", "network forward unordered");
    for (name, (old, new)) in [("msi", early), ("msi", unordered), ("mesi-gpu", unordered)] {
        let protocol = Protocol::parse(&text_of(name).replace(old, new)).unwrap();
        let real = system(
            &prepared(&protocol, 2),
            sampling::SAMPLED_NODES,
            Monitor::Witness,
        );
        let (kind, moves) = sampled_failure(&wide_system(&protocol), &real).expect(new);
        let (mut state, mut failure) = (real.initial(), None);
        for made in moves {
            let step = real.step(&state, made, &mut { Concrete::REAL });
            failure = step.failure().map(|it| it.kind);
            state = step.state().cloned().unwrap_or(state);
        }
        assert_eq!(failure, Some(kind), "{name}");
    }
}
