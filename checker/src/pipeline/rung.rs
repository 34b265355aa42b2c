//! One search of one configuration within a budget of states: on integers, or symbolically.

use std::borrow::Cow;
use std::ops::Range;

use cohesim_protocols::ir::{Promise, Stmt};
use cohesim_protocols::{Issue, Protocol};

use super::confirmation::{Cause, replayed, replayed_search};
use crate::distributed::communicator::Communicator;
use crate::engines::result::SearchOutcome;
use crate::engines::zones::{Effort, Inconclusive, ZoneOutcome};
use crate::engines::{bfs, zones};
use crate::model::monitors::knowledge::Coherence;
use crate::model::system::{Monitor, Pruned, System, lines_to_watch};
use crate::report::{CheckFailure, Kind, Subject};
use crate::settings::{Configuration, Halt, Options, ResourceLimits};
use crate::trace::replay::Goal;

/// The monitor that proves the protocol's promise, unless the promise can only be tested.
pub fn monitor_of(protocol: &Protocol, options: &Options) -> Option<Monitor> {
    let keeps_loads_in_order = protocol.issue != Issue::Relaxed;
    match protocol.promise {
        _ if protocol.is_only_tested => None,
        // The witness takes the order in which a warp's accesses reach its L1 as program order.
        Promise::Sc if protocol.issue != Issue::InOrder => None,
        Promise::Sc if protocol.uses.logical_order => Some(Monitor::Barriers),
        Promise::Sc => Some(Monitor::Witness),
        Promise::Tso => keeps_loads_in_order.then_some(Monitor::Tso),
        // A store that may be read before it is performed has no one moment for the victim's rules.
        Promise::Ptx | Promise::Drf if options.is_write_back => {
            // Nor do those rules know the order that cores keep.
            (!patches(protocol) && !protocol.has_cores())
                .then_some(Monitor::Causality(Coherence::WriteBack))
        }
        // The ghost clocks take the order of an access from fences, into which only this rule splits it.
        // A core's accesses are never split.
        Promise::Ptx | Promise::Drf
            if protocol.uses.logical_order
                && protocol.issue == Issue::Relaxed
                && !protocol.has_cores() =>
        {
            Some(Monitor::Fences)
        }
        // A well synchronised program is one to which PTX allows only the outcomes of SC.
        Promise::Ptx | Promise::Drf => Some(Monitor::Causality(Coherence::Performed)),
        Promise::None => None,
    }
}

fn patches(protocol: &Protocol) -> bool {
    protocol
        .rules()
        .flat_map(|rule| rule.statements())
        .any(|it| matches!(it, Stmt::Patch(..)))
}

/// The monitor of a symbolic search, which holds a protocol to the rule of kernel boundaries at least.
pub fn symbolic_monitor(protocol: &Protocol, options: &Options) -> Monitor {
    monitor_of(protocol, options).unwrap_or(match options.is_write_back {
        true => Monitor::Causality(Coherence::WriteBackAcrossKernels),
        false => Monitor::Witness,
    })
}

/// A monitor's alarm, which is yet to be confirmed.
#[derive(Clone)]
pub struct Alarm {
    pub configuration: Configuration,
    pub line: usize,
    pub has_early_values: bool,
    pub cause: Cause,
}

/// A search that has finished.
#[derive(Default)]
pub struct Finished {
    pub states: u64,
    /// The states of the largest of its searches, if it made one for each line.
    pub most_states: u64,
    /// The moves that the cap has pruned.
    pub pruned: Pruned,
    pub fired: Vec<bool>,
}

/// Adds the branches that one search has taken to those that others have.
pub fn add_taken(all: &mut Vec<bool>, more: &[bool]) {
    all.resize(all.len().max(more.len()), false);
    (all.iter_mut().zip(more)).for_each(|(ever, now)| *ever |= now);
}

pub enum RungOutcome {
    /// With an alarm that only `fence.sc`s of mixed scopes raise, if any.
    Finished(Finished, Option<Alarm>),
    /// It has more states than its budget, or more times than a zone can relate.
    TooLarge,
    /// Joined zones raise an alarm, and the finer searches that could decide it pass the budget.
    TooLargeToDecide,
    Alarm(Alarm),
    /// A suspicion that could be neither replayed nor dismissed.
    Undecided(CheckFailure),
    Failed(CheckFailure),
}

/// One search of a configuration, on one thread.
pub struct Rung<'a> {
    pub protocol: &'a Protocol,
    pub configuration: Configuration,
    pub subject: Subject,
    /// Whether a search on integers has the witness. Values have no bearing on progress.
    pub has_witness: bool,
    pub effort: Effort,
    pub resources: ResourceLimits<'a>,
}

/// The system in which a monitor watches some lines. The monitor of causality can follow only one.
pub fn monitored(
    protocol: &Protocol,
    (configuration, lines): (&Configuration, Range<usize>),
    has_early_values: bool,
    options: &Options,
) -> Result<System, CheckFailure> {
    let (monitor, mut protocol) = (symbolic_monitor(protocol, options), Cow::Borrowed(protocol));
    // The victim must be known before it leaves its L1.
    if (has_early_values || options.is_write_back) && !protocol.uses.early_values {
        protocol.to_mut().uses.early_values = true;
    }
    Ok(System::configured(
        &protocol,
        configuration,
        (monitor, lines),
        options,
    )?)
}

/// Makes a `search`, which is told whether the values of stores are chosen at their issue. A store can be
/// posted only if they are. So if `failed_on` names a system in which a posted store would fail, this sets
/// `has_early_values` and searches again.
pub fn allowing_posted_stores<T>(
    has_early_values: &mut bool,
    search: impl Fn(bool) -> Result<T, CheckFailure>,
    failed_on: impl Fn(&T) -> Option<&System>,
) -> Result<T, CheckFailure> {
    let found = search(*has_early_values)?;
    if !failed_on(&found).is_some_and(System::needs_early_values_to_post) {
        return Ok(found);
    }
    *has_early_values = true;
    search(true)
}

impl Rung<'_> {
    pub fn search(&self) -> RungOutcome {
        let outcome = match self.subject {
            Subject::Progress => self.search_integers(),
            Subject::Safety => self.search_every_line(),
        };
        outcome.unwrap_or_else(RungOutcome::Failed)
    }

    fn search_integers(&self) -> Result<RungOutcome, CheckFailure> {
        let (protocol, options) = (self.protocol, self.resources.options);
        let watched = match self.has_witness {
            true => lines_to_watch(protocol, self.configuration.shape, options),
            false => 0..0,
        };
        let system = System::configured(
            protocol,
            &self.configuration,
            (Monitor::Witness, watched),
            options,
        )?;
        let result = bfs::search(&system, self.resources, &Communicator::default(), None);
        if let SearchOutcome::Halted(Halt::Budget) = result.outcome {
            return Ok(RungOutcome::TooLarge);
        }
        replayed_search(&system, result.outcome)?;
        let finished = Finished {
            states: result.states,
            most_states: result.states,
            pruned: result.pruned,
            fired: result.fired,
        };
        Ok(RungOutcome::Finished(finished, None))
    }

    fn search_every_line(&self) -> Result<RungOutcome, CheckFailure> {
        let (mut all, mut first_alarm) = (Finished::default(), None);
        for line in lines_to_watch(
            self.protocol,
            self.configuration.shape,
            self.resources.options,
        ) {
            match self.search_symbolically(line)? {
                RungOutcome::Finished(finished, alarm) => {
                    all.pruned.add(finished.pruned);
                    all.states += finished.states;
                    all.most_states = all.most_states.max(finished.states);
                    add_taken(&mut all.fired, &finished.fired);
                    first_alarm = first_alarm.or(alarm);
                }
                other => return Ok(other),
            }
        }
        Ok(RungOutcome::Finished(all, first_alarm))
    }

    fn search_symbolically(&self, line: usize) -> Result<RungOutcome, CheckFailure> {
        let (configuration, options) = (&self.configuration, self.resources.options);
        let search = |has_early_values| {
            let watched = (configuration, line..line + 1);
            let system = monitored(self.protocol, watched, has_early_values, options)?;
            Ok((zones::search(&system, self.resources, self.effort), system))
        };
        let mut has_early_values = self.protocol.uses.early_values;
        let (outcome, system) =
            allowing_posted_stores(&mut has_early_values, search, |(outcome, system)| {
                matches!(outcome, Ok(ZoneOutcome::Alarm(_))).then_some(system)
            })?;
        let alarm = |cause| Alarm {
            configuration: configuration.clone(),
            line,
            has_early_values,
            cause,
        };
        match outcome {
            Ok(ZoneOutcome::Safe { stale, .. }) if zones::refutes(&system, stale) => {
                Ok(RungOutcome::Alarm(alarm(Cause::Stale(stale))))
            }
            Ok(ZoneOutcome::Safe {
                states,
                pruned,
                stale,
                fired,
            }) => {
                let mixed = system.knowledge.as_ref().map(|it| it.sc_lanes(true));
                let is_lost = mixed.is_some_and(|lanes| lanes & !stale == 0);
                let finished = Finished {
                    states,
                    most_states: states,
                    pruned,
                    fired,
                };
                Ok(RungOutcome::Finished(
                    finished,
                    is_lost.then(|| alarm(Cause::Stale(stale))),
                ))
            }
            Ok(ZoneOutcome::Alarm(path)) => {
                let is_weak = self.protocol.promise != Promise::Sc;
                match replayed(&system, Some(path.clone()), &Goal::Failure) {
                    CheckFailure::Violated(it) if is_weak && it.kind == Kind::Consistency => {
                        Ok(RungOutcome::Alarm(alarm(Cause::Misordered(path))))
                    }
                    failure @ CheckFailure::Unconfirmed(_) => Ok(RungOutcome::Undecided(failure)),
                    failure => Err(failure),
                }
            }
            Err(Inconclusive::Halted(Halt::Budget) | Inconclusive::TooManyTimes) => {
                Ok(RungOutcome::TooLarge)
            }
            Err(Inconclusive::TooLargeToDecide) => Ok(RungOutcome::TooLargeToDecide),
            Err(Inconclusive::Halted(halt)) => Err(halt.into()),
            Err(Inconclusive::Undecided) => Ok(RungOutcome::Undecided(replayed(
                &system,
                None,
                &Goal::Failure,
            ))),
        }
    }
}
