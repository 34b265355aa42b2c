//! For tests of the proofs for any number of caches: real runs on the plain machine, and random edits.

use cohesim_protocols::{Dimension, Protocol, Shape, Source};
use fastrand::Rng;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::model::fabric::Concrete;
use crate::model::monitors::knowledge::{Lanes, STALE, TRUE, WITHOUT_SC};
use crate::model::system::{Action, Monitor, State, System};
use crate::settings::{Configuration, Options};

/// A built-in protocol, or an example, as one text.
pub fn text_of(name: &str) -> String {
    let example = format!(
        "{}/../examples/protocols/{name}.coh",
        env!("CARGO_MANIFEST_DIR")
    );
    let source = Source::open(name).or_else(|_| Source::open(&example));
    source.unwrap().standalone()
}

pub fn system(protocol: &Protocol, gpus: usize, monitor: Monitor) -> System {
    let configuration =
        Configuration::unrestricted(Shape::default().resized(Dimension::Gpus, gpus));
    System::configured(
        protocol,
        &configuration,
        (monitor, 0..1),
        &Options::default(),
    )
    .unwrap()
}

/// The states that the first `gpus` can move a state to, each with its facts. Panics if a move or the state fails.
pub fn successors(
    system: &System,
    gpus: usize,
    state: &State,
    facts: &[Lanes],
) -> Vec<(State, Vec<Lanes>)> {
    let (name, times) = (&system.fabric.protocol.name, &mut { Concrete::REAL });
    let conflict = system.sharing_conflict(|id| system.summary(id, &state[id]));
    let failure = conflict.or_else(|| system.broken_invariant(&|part| &state[part], times));
    assert!(failure.is_none(), "{name} is proved, but {failure:?}");
    let is_stale = facts
        .get(usize::from(STALE))
        .is_some_and(|it| it & WITHOUT_SC != 0);
    assert!(
        !is_stale || !system.is_guess_confirmed(|part| &state[part]),
        "{name} is proved, but is stale"
    );
    let units = system.fabric.topology.units();
    let is_active = |it: &Action| it.kind.is_internal() || units[it.controller].cus.start < gpus;
    let steps = system
        .steps_of(state, Concrete::REAL, &is_active)
        .into_iter();
    let states = steps.filter_map(|step| {
        assert!(
            step.failure().is_none(),
            "{name} is proved, but {:?}",
            step.failure()
        );
        let mut facts = facts.to_vec();
        (system.flows(&step.made, &step.response).iter()).for_each(|it| _ = it.apply(&mut facts));
        Some((step.next?.ok()?, facts))
    });
    states.collect()
}

/// Shows each state of some random runs of the first `gpus` to `visit`, with its facts.
pub fn random_runs(
    system: &System,
    gpus: usize,
    runs: u64,
    visit: &mut dyn FnMut(&State, &[Lanes]),
) {
    for seed in 0..runs {
        let mut facts = vec![0; system.knowledge.as_ref().map_or(0, |it| it.facts())];
        (facts.get_mut(usize::from(TRUE)).into_iter()).for_each(|it| *it = Lanes::MAX);
        let (mut rng, mut state) = (Rng::with_seed(seed), system.initial());
        for _ in 0..150 {
            visit(&state, &facts);
            let mut next = successors(system, gpus, &state, &facts);
            next.retain(|it| (&it.0, &it.1) != (&state, &facts));
            let Some(next) = rng.choice(next) else { break };
            (state, facts) = next;
        }
    }
}

pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        max_global_rejects: 100 * cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// One or two edits, each a word of the machines and another word to put in its place.
pub fn edits() -> impl Strategy<Value = Vec<[Index; 2]>> {
    prop::collection::vec(any::<[Index; 2]>(), 1..3)
}

/// The protocol in which words are replaced by others that begin with the same sort of character, if it compiles.
pub fn edited(text: &str, edits: &[[Index; 2]]) -> Option<Protocol> {
    let code = text
        .lines()
        .map(|it| it.split("//").next().unwrap_or(it))
        .join("\n");
    let (heading, machines) = code.split_at(code.find("\nmachine ")?);
    let sort = |it: char| {
        [
            it.is_uppercase(),
            it.is_lowercase(),
            it.is_numeric(),
            "+-<>=".contains(it),
        ]
    };
    let runs = machines
        .chars()
        .chunk_by(|&it| (it.is_alphanumeric() || it == '_', sort(it)[3]));
    let mut words = Vec::from_iter(runs.into_iter().map(|it| it.1.collect::<String>()));
    let sort_of = |word: &String| word.chars().next().map(sort);
    let places = Vec::from_iter(words.iter().positions(|it| sort_of(it) != Some([false; 4])));
    for [old, new] in edits {
        let place = *old.get(&places);
        let alike = words
            .iter()
            .filter(|&it| sort_of(it) == sort_of(&words[place]) && *it != words[place]);
        words[place] = alike.cycle().nth(new.index(places.len()))?.clone();
    }
    Protocol::parse(&format!("{heading}{}", words.concat())).ok()
}
