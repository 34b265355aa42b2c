//! Climbing the ladders of many configurations side by side, the cheapest rungs of all first.

use std::sync::atomic::{AtomicUsize, Ordering};

use cohesim_protocols::{Dimension, Issue, Protocol, Shape};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::confirmation::confirmed;
use super::floor;
use super::ladder::{Alarm, RUNGS, Rung, RungOutcome, monitor_of, monitored};
use crate::engines::zones::Effort;
use crate::model::system::Monitor;
use crate::report::{CheckFailure, SearchReport, Subject};
use crate::settings::{Configuration, Options, ResourceLimits, on_threads};

/// The states that one rung may have, on integers and symbolically. A symbolic state with times costs
/// about four times as much as one without.
const INTEGER_BUDGET: u64 = 600_000;
const SYMBOLIC_BUDGET: u64 = 300_000;
const TIMED_BUDGET: u64 = 100_000;
/// How many alarms are turned into litmus tests before the first is reported as it is.
const MOST_ALARMS: usize = 4;

/// The ladder of one configuration and one subject.
struct Climb {
    configuration: Configuration,
    subject: Subject,
    /// The index in [`RUNGS`] of the next rung, or `None` once the climb has ended.
    next: Option<usize>,
    /// Whether its first rung must finish, however many states that takes, as on a listed shape.
    is_required: bool,
    /// Whether only progress is at stake, since other searches cover the values.
    ignores_values: bool,
    /// The climb that this one stands in for, and so runs only if that ends below its own first rung.
    instead_of: Option<usize>,
    /// The states that one of its rungs may have.
    budget: u64,
    /// The lowest rung that a brief effort has left undecided.
    undecided: Option<usize>,
    /// The states of its last rung, if a higher cap can only add to them.
    monotone_states: Option<u64>,
    /// The highest rung that has finished.
    covered: Option<SearchReport>,
}

/// What an exploration has covered.
#[derive(Default, Serialize, Deserialize)]
pub struct Explored {
    pub searches: Vec<SearchReport>,
    /// The configurations on which no rung has finished.
    pub too_large: Vec<String>,
    /// By branch, whether some search has taken it.
    pub taken: Vec<bool>,
    /// Whether a search that a proof needs was too large even for its first rung.
    pub has_gap: bool,
    /// An alarm that is neither confirmed nor dismissed. The check goes on, since a later stage may show
    /// a violation, but it cannot hold.
    pub unconfirmed: Option<CheckFailure>,
}

/// The searches that the checker chooses, and what they have found so far.
pub struct Exploration<'a> {
    protocol: &'a Protocol,
    options: &'a Options,
    /// The options of one rung, which has one thread and its share of the memory.
    each: Options,
    climbs: Vec<Climb>,
    explored: Explored,
    /// How many alarms have been looked into.
    alarms: usize,
    /// The `queue` of the floor's shapes.
    queue: usize,
    /// An alarm that only `fence.sc`s of mixed scopes raise. It waits, since any other fault is plainer.
    deferred: Option<Alarm>,
    effort: Effort,
}

impl<'a> Exploration<'a> {
    pub fn new(protocol: &'a Protocol, options: &'a Options, taken: Vec<bool>) -> Self {
        let memory = ResourceLimits::new(options, "", Shape::default()).max_memory;
        let each = Options {
            threads: 1,
            max_memory: Some(memory / options.threads.max(1) as u64),
            ..options.clone()
        };
        Self {
            protocol,
            options,
            each,
            climbs: Vec::new(),
            explored: Explored {
                taken,
                ..Explored::default()
            },
            alarms: 0,
            queue: 0,
            deferred: None,
            effort: Effort::Brief,
        }
    }

    /// Proves the promise on `shapes`, and if the check `is_whole`, searches the floor too.
    pub fn run(mut self, shapes: &[Shape], is_whole: bool) -> Result<Explored, CheckFailure> {
        shapes.iter().for_each(|&shape| self.add_proof_on(shape));
        if is_whole {
            // A protocol that only ever names finite queues may need them to hold its messages back.
            let queues = shapes.iter().map(|shape| shape.queue);
            if queues.clone().all(|queue| queue != 0) {
                self.queue = queues.fold(2, usize::max);
            }
            self.add_floor();
        }
        self.climb(if self.options.quick {
            1
        } else {
            RUNGS.len() - 1
        })?;
        if is_whole && !self.options.quick {
            self.grow()?;
        }
        if !self.options.quick {
            self.decide()?;
        }
        if let Some(alarm) = self.deferred.take().filter(|_| self.alarms == 0) {
            self.look_into(&alarm)?;
        }
        self.explored.has_gap =
            (self.climbs.iter()).any(|it| it.is_required && it.covered.is_none());
        self.explored.searches = self
            .climbs
            .into_iter()
            .filter_map(|it| it.covered)
            .collect();
        Ok(self.explored)
    }

    /// Whether the search on integers leaves something to prove: other times, or a weak model.
    fn needs_symbolic_search(&self) -> bool {
        self.protocol.uses.time && self.options.zones
            || !self.protocol.uses.time && self.has_own_monitor()
    }

    fn has_own_monitor(&self) -> bool {
        monitor_of(self.protocol).is_some_and(|it| it != Monitor::Witness)
    }

    fn add(
        &mut self,
        configuration: &Configuration,
        subject: Subject,
        first: usize,
    ) -> Option<&mut Climb> {
        let mut configuration = configuration.clone();
        configuration.shape.queue = configuration.shape.queue.max(self.queue);
        let is_known = |it: &Climb| (&it.configuration, it.subject) == (&configuration, subject);
        if self.climbs.iter().any(is_known)
            || subject == Subject::Safety && !self.needs_symbolic_search()
        {
            return None;
        }
        self.climbs.push(Climb {
            configuration,
            subject,
            next: Some(first),
            is_required: false,
            ignores_values: self.needs_symbolic_search(),
            instead_of: None,
            undecided: None,
            monotone_states: None,
            budget: self.budget(subject),
            covered: None,
        });
        self.climbs.last_mut()
    }

    /// Adds the proof of the promise on a shape whose other searches are made in full elsewhere.
    fn add_proof_on(&mut self, shape: Shape) {
        if self.has_own_monitor()
            || self.protocol.uses.time && self.protocol.issue != Issue::Relaxed
        {
            let is_required = !self.options.quick;
            (self
                .add(&Configuration::unrestricted(shape), Subject::Safety, 0)
                .into_iter())
            .for_each(|it| (it.is_required, it.budget) = (is_required, 4 * it.budget));
        }
    }

    fn add_floor(&mut self) {
        let (protocol, both) = (self.protocol, [Subject::Progress, Subject::Safety]);
        let is_causal = monitor_of(protocol) == Some(Monitor::Ptx);
        for (configuration, stand_ins) in floor::three_warps(protocol) {
            both.iter()
                .for_each(|&subject| _ = self.add(&configuration, subject, 0));
            let whole = self.climbs.iter().rposition(|it| {
                it.subject == Subject::Safety
                    && it.configuration.roles == configuration.roles
                    && it.configuration.shape.resized(Dimension::Queue, 0) == configuration.shape
            });
            for stand_in in stand_ins.iter().filter(|_| is_causal) {
                (self.add(stand_in, Subject::Safety, 2).into_iter())
                    .for_each(|it| it.instead_of = whole);
            }
        }
        for (configuration, subject) in floor::two_lines(protocol).iter().cartesian_product(both) {
            self.add(configuration, subject, 0);
        }
        for configuration in floor::little_room(protocol) {
            (self.add(&configuration, Subject::Progress, 0).into_iter())
                .for_each(|it| it.ignores_values = true);
        }
        if let Some(climb) = floor::crossed_writes(protocol)
            .and_then(|configuration| self.add(&configuration, Subject::Progress, 0))
        {
            // Its cycles need four writes in flight, which with integer times no budget reaches.
            climb.budget *= if protocol.uses.time { 1 } else { 8 };
            climb.ignores_values = true;
        }
        for configuration in floor::four_warps(protocol).iter().filter(|_| is_causal) {
            self.add(configuration, Subject::Safety, 2);
        }
    }

    /// Climbs every ladder, but none past the rung with this index.
    fn climb(&mut self, top: usize) -> Result<(), CheckFailure> {
        (0..=top).try_for_each(|rung| self.search_rung(rung))
    }

    /// Returns with a full effort to the suspicions that are still open.
    fn decide(&mut self) -> Result<(), CheckFailure> {
        self.effort = Effort::Full;
        for climb in &mut self.climbs {
            climb.monotone_states = None;
            climb.next = climb.undecided.filter(|_| self.alarms < MOST_ALARMS);
        }
        self.climb(RUNGS.len() - 1)
    }

    /// Adds a cache at a time while a branch is untaken, and once more after each size that takes one.
    fn grow(&mut self) -> Result<(), CheckFailure> {
        let untaken = |taken: &[bool]| taken.iter().filter(|&&it| !it).count();
        let (mut has_gained, mut levels) = (false, floor::distances(self.protocol).split_off(1));
        for caches in 4..=floor::MOST_CACHES {
            let before = untaken(&self.explored.taken);
            if before == 0 && !has_gained {
                break;
            }
            let first = self.climbs.len();
            for &level in &levels {
                let configuration = floor::many_caches(level, caches);
                self.add(&configuration, Subject::Progress, 0);
                if caches <= 5 || has_gained {
                    self.add(&configuration, Subject::Safety, 0);
                }
            }
            for climb in &mut self.climbs[first..] {
                climb.ignores_values = false;
            }
            self.climb(1)?;
            self.climbs[first..]
                .iter_mut()
                .for_each(|it| it.next = None);
            // A level that is too large with so many caches is with more as well.
            let covered = self.climbs[first..]
                .iter()
                .filter_map(|it| it.covered.as_ref());
            levels.retain(|&level| covered.clone().any(|it| it.shape.size(level) == caches));
            has_gained = untaken(&self.explored.taken) < before;
        }
        Ok(())
    }

    fn search_rung(&mut self, rung: usize) -> Result<(), CheckFailure> {
        let due = (0..self.climbs.len()).filter(|&it| self.climbs[it].next == Some(rung));
        let (own, stand_ins): (Vec<_>, Vec<_>) =
            due.partition(|&it| self.climbs[it].instead_of.is_none());
        self.search_climbs(&own, rung)?;
        let (needed, needless): (Vec<_>, Vec<_>) = stand_ins.into_iter().partition(|&index| {
            let whole = self.climbs[index]
                .instead_of
                .and_then(|it| self.climbs[it].covered.as_ref());
            whole.is_none_or(|it| it.in_flight.is_some_and(|most| most < 3))
        });
        needless
            .into_iter()
            .for_each(|it| self.climbs[it].next = None);
        self.search_climbs(&needed, rung)
    }

    /// Searches one rung of some climbs, the proofs first, and looks into each alarm before it goes on.
    fn search_climbs(&mut self, indices: &[usize], rung: usize) -> Result<(), CheckFailure> {
        let mut due = indices.to_vec();
        due.sort_by_key(|&it| self.climbs[it].subject != Subject::Safety);
        while !due.is_empty() {
            let outcomes = self.search_until_alarm(&due, rung);
            let done = due.drain(..outcomes.len()).collect_vec();
            (done.into_iter().zip(outcomes))
                .try_for_each(|(index, it)| self.record(index, rung, it))?;
            due.retain(|&it| self.climbs[it].next == Some(rung));
        }
        Ok(())
    }

    /// The outcomes of some climbs, up to the first that is an alarm or a failure. They are searched at
    /// once but given in order, so that the verdict does not depend on the threads.
    fn search_until_alarm(
        &self,
        indices: &[usize],
        rung: usize,
    ) -> Vec<(Configuration, RungOutcome)> {
        let last = AtomicUsize::new(usize::MAX);
        let search = |(place, &index): (usize, &usize)| {
            let rung = self.rung(&self.climbs[index], rung);
            let outcome = (place < last.load(Ordering::Relaxed)).then(|| rung.search())?;
            if let RungOutcome::Failed(_) | RungOutcome::Alarm(_) = outcome {
                last.fetch_min(place, Ordering::Relaxed);
            }
            Some((place, (rung.configuration, outcome)))
        };
        // A bridge hands the climbs out in order, where splitting the list would not.
        let all = || {
            indices
                .iter()
                .enumerate()
                .par_bridge()
                .filter_map(search)
                .collect()
        };
        let mut outcomes: Vec<_> = on_threads(self.options, all);
        outcomes.retain(|it| it.0 <= last.load(Ordering::Relaxed));
        outcomes.sort_by_key(|it| it.0);
        outcomes.into_iter().map(|it| it.1).collect()
    }

    fn record(
        &mut self,
        index: usize,
        rung: usize,
        (configuration, outcome): (Configuration, RungOutcome),
    ) -> Result<(), CheckFailure> {
        let climb = &mut self.climbs[index];
        let budget = climb.budget;
        climb.next = None;
        match outcome {
            RungOutcome::Finished(finished, alarm) => {
                let (states, subject) = (finished.states, climb.subject);
                tracing::info!(%configuration, ?subject, states, "searched");
                // A cap that adds no state to those of the one below it has held nothing back.
                let mut configuration = configuration;
                if finished.is_monotone && climb.monotone_states == Some(states) {
                    configuration.in_flight = None;
                }
                climb.monotone_states = finished.is_monotone.then_some(states);
                let may_fit = configuration.in_flight.is_some() && 2 * states < budget;
                climb.next = may_fit.then_some(rung + 1);
                climb.covered = Some(SearchReport::new(configuration, subject, states));
                (self.explored.taken.iter_mut().zip(finished.fired))
                    .for_each(|(ever, now)| *ever |= now);
                self.deferred = self.deferred.take().or(alarm);
            }
            RungOutcome::TooLarge => {
                tracing::info!(%configuration, subject = ?climb.subject, "too large");
                if climb.covered.is_none() && climb.instead_of.is_none() {
                    (self.explored.too_large).push(format!("{}: {configuration}", climb.subject));
                }
            }
            RungOutcome::Alarm(alarm) if self.alarms < MOST_ALARMS => self.look_into(&alarm)?,
            RungOutcome::Alarm(_) => {}
            // A higher rung may have a true alarm, which is quicker to trace.
            RungOutcome::Undecided(_) if self.effort == Effort::Brief => {
                tracing::info!(%configuration, "put off");
                climb.next = (configuration.in_flight.is_some() && climb.undecided.is_none())
                    .then_some(rung + 1);
                climb.undecided.get_or_insert(rung);
            }
            RungOutcome::Undecided(failure) => {
                tracing::info!(%configuration, "undecided");
                self.leave_unconfirmed(failure);
            }
            RungOutcome::Failed(failure) => return Err(failure),
        }
        Ok(())
    }

    fn budget(&self, subject: Subject) -> u64 {
        let full = match subject {
            Subject::Progress => INTEGER_BUDGET,
            Subject::Safety if self.protocol.uses.time => TIMED_BUDGET,
            Subject::Safety => SYMBOLIC_BUDGET,
        };
        if self.options.quick { full / 8 } else { full }
    }

    fn rung(&self, climb: &Climb, rung: usize) -> Rung<'_> {
        let (shape, warps) = (
            climb.configuration.shape,
            climb.configuration.active_warps().count(),
        );
        let can_overlap =
            shape.lines > 1 || shape.words > 1 && self.protocol.issue != Issue::InOrder;
        let most_in_flight = warps * (1 + usize::from(can_overlap));
        let task = match climb.subject {
            Subject::Progress => "searching",
            Subject::Safety => "proving",
        };
        let budget = match (rung, climb.subject) {
            (0, _) if climb.is_required => None,
            // Most faults show with three warps, so their first proof is given more.
            (0, Subject::Safety) if (warps, shape.lines) == (3, 1) => Some(3 * climb.budget),
            (0, Subject::Progress) if (warps, shape.lines) == (3, 1) && !climb.ignores_values => {
                Some(16 * climb.budget)
            }
            _ => Some(climb.budget),
        };
        Rung {
            protocol: self.protocol,
            configuration: Configuration {
                in_flight: RUNGS[rung].filter(|&cap| cap < most_in_flight),
                ..climb.configuration.clone()
            },
            subject: climb.subject,
            effort: self.effort,
            has_witness: !climb.ignores_values,
            resources: ResourceLimits::new(&self.each, task, shape).within(budget),
        }
    }

    /// Fails if a litmus test confirms the alarm. If none does, other configurations may yet show why.
    fn look_into(&mut self, alarm: &Alarm) -> Result<(), CheckFailure> {
        let (configuration, options) = (&alarm.configuration, self.options);
        tracing::info!(%configuration, "looking into an alarm");
        let system = monitored(
            self.protocol,
            (configuration, alarm.line),
            alarm.has_early_values,
            options,
        )?;
        let resources = ResourceLimits::new(options, "tracing an alarm", configuration.shape);
        let failure = confirmed(&system, &alarm.cause, resources);
        if matches!(failure, CheckFailure::Violated(_))
            || options.interrupted.load(Ordering::Relaxed)
        {
            return Err(failure);
        }
        self.leave_unconfirmed(failure);
        Ok(())
    }

    fn leave_unconfirmed(&mut self, failure: CheckFailure) {
        self.explored.unconfirmed.get_or_insert(failure);
        self.alarms += 1;
        if self.alarms == MOST_ALARMS {
            let proofs = self
                .climbs
                .iter_mut()
                .filter(|it| it.subject == Subject::Safety);
            proofs.for_each(|it| it.next = None);
        }
    }
}
