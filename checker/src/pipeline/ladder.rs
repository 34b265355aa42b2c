//! Iterative deepening of one configuration, on two ladders of caps.
//!
//! One ladder caps the operations in flight, and ends with no cap at all. The other caps the traffic in
//! which a transaction may begin. Its rungs are far smaller, so they find most faults first, and they still
//! cover a configuration on which even one operation is too much. On each ladder a rung covers those below
//! it, the first that passes its budget ends the climb, and the last that finished is what a report claims.
//! A search also covers each cap, on either ladder, that would have pruned all that it pruned.

use cohesim_protocols::ir::{Stmt, Trigger};
use cohesim_protocols::{Issue, OpKind, Protocol};

use super::rung::Finished;
use crate::report::{SearchReport, Subject};
use crate::settings::{Cap, Configuration};

/// The rungs of both ladders, in the order in which a check searches them.
pub const CAPS: [Option<Cap>; 9] = [
    Some(Cap::Traffic(1)),
    Some(Cap::Traffic(2)),
    Some(Cap::Operations(1)),
    Some(Cap::Traffic(3)),
    Some(Cap::Operations(2)),
    Some(Cap::Traffic(4)),
    Some(Cap::Operations(3)),
    Some(Cap::Operations(4)),
    None,
];

/// About the greatest factor by which a search with no cap is larger than one with a traffic of 2.
const GROWTH_TO_NO_CAP: u64 = 24;

/// A set of rungs, with one bit for each index into [`CAPS`].
pub type Rungs = u16;

pub fn rungs_where(wanted: impl Fn(Option<Cap>) -> bool) -> Rungs {
    (CAPS.iter().rev()).fold(0, |set, &cap| set << 1 | Rungs::from(wanted(cap)))
}

/// Whether a search with the first cap has every run of one with the second.
fn covers(high: Option<Cap>, low: Option<Cap>) -> bool {
    match (high, low) {
        (None, _) => true,
        (Some(Cap::Operations(high)), Some(Cap::Operations(low)))
        | (Some(Cap::Traffic(high)), Some(Cap::Traffic(low))) => high >= low,
        (Some(_), _) => false,
    }
}

/// About the least factor by which the states grow from one cap to another, as measured on the library.
/// It is 0 where the second search may well be the smaller.
fn growth(from: Option<Cap>, to: Option<Cap>) -> u64 {
    match (from, to) {
        (Some(Cap::Traffic(1)), Some(Cap::Operations(1))) => 2,
        (Some(Cap::Traffic(low)), Some(Cap::Operations(high))) if high < low => 0,
        (Some(Cap::Operations(_)), Some(Cap::Traffic(_))) | (None, _) => 0,
        (Some(Cap::Traffic(1)), _) => 6,
        (Some(Cap::Traffic(2)), Some(Cap::Operations(2))) => 1,
        (Some(Cap::Traffic(2)), _) => 3,
        (Some(Cap::Traffic(_)), _) => 1,
        (Some(Cap::Operations(_)), _) => 2,
    }
}

/// How far one configuration has been searched for one subject.
pub struct Climb {
    pub configuration: Configuration,
    pub subject: Subject,
    /// The rungs that are yet to be searched.
    pub due: Rungs,
    /// By rung, the rungs that its search covers if it has finished.
    covers: [Rungs; CAPS.len()],
    /// The rungs whose suspicions a brief effort has left undecided, and those that wait for them.
    pub put_off: Rungs,
    /// The highest caps that are covered, each with the states of the search that covers it.
    best: Vec<(Option<Cap>, u64)>,
    /// The most operations that the warps can have in flight.
    most_operations: usize,
    /// Whether an L1 parks operations. No cap on traffic holds those back, so a search under one may be far
    /// larger than under a cap on operations.
    parks_operations: bool,
}

impl Climb {
    pub fn new(protocol: &Protocol, configuration: Configuration, subject: Subject) -> Self {
        let shape = configuration.shape;
        let can_overlap = shape.lines > 1
            || shape.words > 1 && (protocol.issue != Issue::InOrder || shape.cores > 0);
        let rules = OpKind::ALL
            .into_iter()
            .flat_map(|kind| protocol.rules_for(0, Trigger::Op(kind)));
        Self {
            parks_operations: (rules.flat_map(|rule| rule.statements()))
                .any(|it| matches!(it, Stmt::Park(_))),
            most_operations: configuration.active_warps().count() * (1 + usize::from(can_overlap)),
            configuration,
            subject,
            due: rungs_where(|_| true),
            covers: [0; CAPS.len()],
            put_off: 0,
            best: Vec::new(),
        }
    }

    pub fn next_rung(&self) -> Option<usize> {
        (self.due != 0).then(|| self.due.trailing_zeros() as usize)
    }

    /// The rungs that the finished searches cover.
    pub fn covered(&self) -> Rungs {
        self.covered_by(CAPS.len() - 1)
    }

    /// The rungs that the finished searches up to this rung cover.
    pub fn covered_by(&self, rung: usize) -> Rungs {
        self.covers[..=rung].iter().fold(0, |all, it| all | it)
    }

    /// The configuration of a rung, without a cap that could hold nothing back.
    pub fn at(&self, rung: usize) -> Configuration {
        let is_idle =
            |cap: &Cap| matches!(*cap, Cap::Operations(most) if most >= self.most_operations);
        Configuration {
            cap: CAPS[rung].filter(|cap| !is_idle(cap)),
            ..self.configuration.clone()
        }
    }

    pub fn finish(&mut self, rung: usize, finished: &Finished) {
        self.covers[rung] = rungs_where(|cap| finished.pruned.by(cap));
        self.due &= !self.covers[rung];
        self.put_off &= !self.covers[rung];
        for cap in CAPS.into_iter().filter(|&cap| finished.pruned.by(cap)) {
            if !self.best.iter().any(|it| covers(it.0, cap)) {
                self.best.retain(|it| !covers(cap, it.0));
                self.best.push((cap, finished.states));
            }
        }
    }

    /// Leaves out the rungs that are likely to pass the `budget`, since this one has so many `states`.
    pub fn skip_larger(&mut self, rung: usize, states: u64, budget: impl Fn(usize) -> Option<u64>) {
        for (higher, &cap) in CAPS.iter().enumerate() {
            let least = states.saturating_mul(growth(CAPS[rung], cap));
            let crosses_ladders = matches!(
                (CAPS[rung], cap),
                (Some(Cap::Traffic(_)), Some(Cap::Operations(_)))
            );
            if !(self.parks_operations && crosses_ladders)
                && budget(higher).is_some_and(|most| least > most)
            {
                self.due &= !(1 << higher);
            }
        }
        self.due &= !(1 << rung);
    }

    /// Leaves out the higher caps on traffic if the search with no cap is likely to fit, and so to cover them.
    pub fn skip_needless(&mut self, budget: Option<u64>) {
        let is_small = |&(cap, states): &(Option<Cap>, u64)| {
            cap == Some(Cap::Traffic(2))
                && budget.is_none_or(|most| states * GROWTH_TO_NO_CAP < most)
        };
        let has_operations = |it: &(Option<Cap>, u64)| matches!(it.0, Some(Cap::Operations(_)));
        if self.best.iter().any(is_small) && self.best.iter().any(has_operations) {
            self.due &= !rungs_where(|cap| matches!(cap, Some(Cap::Traffic(_))));
        }
    }

    /// Leaves a rung for later. One more is tried, whose alarm may be true and so quicker to trace.
    pub fn put_off(&mut self, rung: usize) {
        let rest = match self.put_off {
            0 if self.at(rung).cap.is_some() => 1 << rung,
            _ => self.due,
        };
        self.put_off |= rest;
        self.due &= !rest;
    }

    /// Makes what was put off due again.
    pub fn resume(&mut self) {
        self.due = std::mem::take(&mut self.put_off);
    }

    pub fn reports(&self) -> impl Iterator<Item = SearchReport> {
        self.best.iter().map(|&(cap, states)| {
            let configuration = Configuration {
                cap,
                ..self.configuration.clone()
            };
            SearchReport::new(configuration, self.subject, states)
        })
    }
}

#[cfg(test)]
mod tests {
    use cohesim_protocols::{Dimension, Shape};
    use foldhash::HashSet;

    use super::*;
    use crate::engines::zones::Effort;
    use crate::model::system::{Monitor, Part, State, System};
    use crate::pipeline::rung::{Rung, RungOutcome};
    use crate::settings::{Options, ResourceLimits};

    /// The states that the plain machine reaches, without their values and their counts.
    fn reachable(protocol: &Protocol, configuration: &Configuration) -> HashSet<State> {
        let unwatched = (Monitor::Witness, 0..0);
        let system =
            System::configured(protocol, configuration, unwatched, &Options::default()).unwrap();
        let (mut seen, mut stack) = (HashSet::default(), vec![system.initial()]);
        while let Some(state) = stack.pop() {
            let uncounted = state.iter().filter(|it| !matches!(it, Part::InFlight(_)));
            if seen.insert(uncounted.cloned().collect()) {
                let steps = system.steps(&state, system.bounded_times()).into_iter();
                stack.extend(steps.filter_map(|it| it.next?.ok()));
            }
        }
        seen
    }

    #[test]
    fn a_search_has_every_state_of_the_caps_that_it_covers() {
        let (options, mut higher, mut missed) = (Options::default(), 0, 0);
        let text = |name| cohesim_protocols::Source::open(name).unwrap().standalone();
        // With one release at a time and no reductions, it is small enough for the plain machine.
        let posted = text("software-posted")
            .replace("on fence(f) {\n", "on fence(f) {\n if due > 0 { stall }\n")
            .replace("!a.returns", "!a.strong");
        let cases = [
            (text("software-flat"), Dimension::Gpus),
            (posted, Dimension::Warps),
            (text("msi"), Dimension::Gpus),
            (text("tc-strong"), Dimension::Warps),
        ];
        for (text, dimension) in cases {
            let protocol = &Protocol::parse(&text).unwrap();
            let name = &protocol.name;
            let configurations = CAPS.map(|cap| Configuration {
                cap,
                ..Configuration::unrestricted(Shape::default().resized(dimension, 2))
            });
            let states = configurations.each_ref().map(|it| reachable(protocol, it));
            for (rung, subject) in itertools::iproduct!(0..5, [Subject::Progress, Subject::Safety])
            {
                let search = Rung {
                    protocol,
                    configuration: configurations[rung].clone(),
                    subject,
                    has_witness: false,
                    effort: Effort::Full,
                    resources: ResourceLimits::new(&options, "", Shape::default()),
                };
                let RungOutcome::Finished(finished, _) = search.search() else {
                    panic!("{name} fails on {}", search.configuration);
                };
                for (other, cap) in CAPS.into_iter().enumerate() {
                    let (is_covered, is_within) = (
                        finished.pruned.by(cap),
                        states[other].is_subset(&states[rung]),
                    );
                    assert!(
                        is_within || !is_covered,
                        "{name}: {:?} does not cover {cap:?}",
                        CAPS[rung]
                    );
                    assert!(is_covered || !covers(CAPS[rung], cap));
                    higher += usize::from(is_covered && !covers(CAPS[rung], cap));
                    missed += usize::from(!is_within);
                }
            }
        }
        assert!(higher > 20 && missed > 20, "{higher} and {missed}");
    }
}
