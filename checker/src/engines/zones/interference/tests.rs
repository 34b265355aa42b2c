//! Whatever is proved has no failure in real runs, and each state of those lies within a zone of its fixpoint.

use cohesim_protocols::{Protocol, Shape};
use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::engines::test_runs::{cases, edited, edits, random_runs, system, text_of};
use crate::engines::views::widths;
use crate::model::monitors::knowledge::Coherence;
use crate::model::system::{Monitor, State};
use crate::settings::Options;

const CAUSALITY: Monitor = Monitor::Causality(Coherence::Performed);

impl Search<'_> {
    /// A real state with every hidden node as it was at the start, and yet to take the boundary's stage.
    fn view_of(&self, state: &State) -> State {
        let (system, mut view) = (self.system, state.clone());
        for (id, part) in view.iter_mut().enumerate() {
            let owner = match (system.roles[id], &mut *part) {
                (
                    Role::Controller(it) | Role::Inbox(it) | Role::Uplink(it, _) | Role::Ghosts(it),
                    _,
                ) => it,
                (Role::Warp(warp), _) => system.fabric.l1_of(warp),
                (_, Part::Boundary(it)) if it.due != 0 => {
                    it.due |= system.stages[it.stage].controllers & self.hidden;
                    continue;
                }
                _ => continue,
            };
            if self.hidden >> owner & 1 == 1 {
                *part = system.initial_part(id);
            }
        }
        view
    }

    fn has(&mut self, state: &State, facts: &[Lanes]) -> bool {
        let view = self.view_of(state);
        let times = [vec![0], self.system.times(&view)].concat();
        let parts = view.into_iter().enumerate();
        let ids = parts
            .map(|(part, value)| self.stepper.tables.intern(part, value).id)
            .collect_vec();
        let stored = (0..self.store.len() as u32).map(|it| self.store.get(it));
        stored.filter(|it| it.ids == ids).any(|known| {
            let zone = Zone::from_rows(known.rows);
            let holds = |(a, b): (usize, usize)| {
                let knows = |strictly| zone.knows(a as u8, b as u8, strictly);
                (!knows(false) || times[a] <= times[b]) && (!knows(true) || times[a] < times[b])
            };
            let mut common = self.common_facts.iter().map(|&it| usize::from(it));
            itertools::iproduct!(0..zone.len, 0..zone.len).all(holds)
                && common.all(|it| facts[it] & WITHOUT_SC & !known.facts[it] == 0)
        })
    }
}

/// Whether a protocol is proved, which real runs on so many GPUs must then bear out.
fn is_proved_and_right(protocol: &Protocol, monitor: Monitor, gpus: usize, runs: u64) -> bool {
    let (system, options) = (system(protocol, gpus, monitor), Options::default());
    let resources = ResourceLimits::new(&options, "", Shape::default()).within(Some(5000));
    let mut search = Search::new(&system, gpus, Arrivals::Joined, resources).unwrap();
    let is_proved =
        widths(&system).is_ok_and(|it| it.contains(&1)) && matches!(search.run(), Ok(None));
    if is_proved {
        let visit =
            &mut |state: &State, facts: &[Lanes]| assert!(search.has(state, facts), "{state:?}");
        random_runs(&system, gpus, runs, visit);
    }
    is_proved
}

#[test]
fn the_states_of_random_runs_on_three_to_five_gpus_lie_within_the_fixpoint() {
    let sc = ["lease", "halcone", "g-tsc", "rcc"].map(|it| (it, Monitor::Barriers));
    let ptx = ["software-flat", "software"].map(|it| (it, CAUSALITY));
    for ((name, monitor), gpus) in sc.into_iter().chain(ptx).cartesian_product(3..=5) {
        let protocol = Protocol::load(name).unwrap();
        assert!(is_proved_and_right(&protocol, monitor, gpus, 3), "{name}");
    }
}

fn try_random_edits(name: &str, monitor: Monitor, count: u32) {
    let (text, proved) = (text_of(name), std::cell::Cell::new(0));
    proptest!(cases(count), |(edits in edits())| {
        let protocol = edited(&text, &edits);
        prop_assume!(protocol.is_some());
        proved.set(proved.get() + u32::from(is_proved_and_right(&protocol.unwrap(), monitor, 3, 6)));
    });
    assert!((1..count).contains(&proved.get()), "{name}: {proved:?}");
}

#[test]
fn no_random_edit_that_is_proved_fails_in_a_real_run() {
    try_random_edits("lease", Monitor::Barriers, 16);
}

#[test]
#[ignore = "proves a hundred edits"]
fn none_of_many_random_edits_that_is_proved_fails_in_a_real_run() {
    for name in ["lease", "halcone", "g-tsc", "rcc"] {
        try_random_edits(name, Monitor::Barriers, 20);
    }
    try_random_edits("software", CAUSALITY, 20);
}
