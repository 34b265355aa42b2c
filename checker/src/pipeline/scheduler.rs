//! Speculative list scheduling: threads take the rungs of many climbs, the lowest first.
//!
//! A climb's next rung depends only on its own earlier ones, so threads need not wait for each other.
//! Whatever a rung finds is kept under its turn, and is looked at only once every earlier turn has been
//! taken. So the verdict does not depend on the number of threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex};

use super::ladder::{CAPS, Climb, rungs_where};
use super::plan::{Entry, Planner, Purpose};
use super::rung::{Alarm, Rung, RungOutcome, add_taken};
use crate::engines::zones::Effort;
use crate::report::{CheckFailure, Subject};
use crate::settings::{Options, ResourceLimits, on_threads};

/// A rung, and the index of its entry.
pub type Turn = (usize, usize);

/// What ends a climb, and holds up the later turns until it has been looked at.
pub enum Finding {
    Alarm(Alarm),
    /// A failure, or a suspicion that a full effort could neither replay nor dismiss.
    Failure(CheckFailure),
}

/// The climbs of a check, and what they have found.
#[derive(Default)]
pub struct Board {
    pub entries: Vec<Entry>,
    pub findings: BTreeMap<Turn, Finding>,
    /// The alarms that only `fence.sc`s of mixed scopes raise. They wait, since any other fault is plainer.
    pub deferred: BTreeMap<Turn, Alarm>,
    /// The rungs that passed their budgets while they looked into an alarm.
    pub too_large_to_decide: BTreeSet<Turn>,
    /// By branch, whether some search has taken it.
    pub taken: Vec<bool>,
    running: BTreeSet<usize>,
    /// How many rungs have been announced as ended.
    announced: usize,
}

impl Board {
    /// Searches until no turn is left before the first finding.
    pub fn run(&mut self, planner: &Planner<'_>, effort: Effort) {
        let (options, each) = (planner.options, planner.options.for_one_thread());
        let (board, has_changed) = (Mutex::new(self), Condvar::new());
        let lock = || board.lock().expect("no search panics");
        let work = |_: rayon::BroadcastContext<'_>| {
            let mut board = lock();
            loop {
                if let Some(turn) = board.take_turn() {
                    let rung = board.rung(planner, turn, (&each, effort));
                    drop(board);
                    let outcome = rung.search();
                    board = lock();
                    board.record(planner, turn, &rung, outcome);
                    board.announce(options);
                    has_changed.notify_all();
                } else if board.running.is_empty() {
                    return;
                } else {
                    board = has_changed.wait(board).expect("no search panics");
                }
            }
        };
        on_threads(options, || rayon::broadcast(work));
    }

    fn turns(&self) -> impl Iterator<Item = Turn> {
        (self.entries.iter().enumerate())
            .filter_map(|(index, entry)| Some((entry.climb.next_rung()?, index)))
    }

    fn take_turn(&mut self) -> Option<Turn> {
        loop {
            let is_ready = |&(rung, index): &Turn| {
                let waits = |whole: &Climb| whole.next_rung().is_some_and(|it| it <= rung);
                !self.stood_in_for(index).is_some_and(waits) && !self.running.contains(&index)
            };
            let turn @ (rung, index) = self.turns().filter(is_ready).min()?;
            if (self.findings.keys().next()).is_some_and(|&first| first < turn) {
                return None;
            }
            // Higher rungs of the free warps do not count, since only some threads have searched those yet.
            // The lowest rung stays if any is needed, since its size tells whether the next can fit.
            let wanted = if rung == 0 {
                rungs_where(|_| true)
            } else {
                1 << rung
            };
            if (self.stood_in_for(index)).is_none_or(|whole| wanted & !whole.covered_by(rung) != 0)
            {
                self.running.insert(index);
                return Some(turn);
            }
            self.entries[index].climb.due &= !(1 << rung);
        }
    }

    /// The climb of the free warps for which an entry stands in, if it does.
    fn stood_in_for(&self, index: usize) -> Option<&Climb> {
        match self.entries[index].purpose {
            Purpose::StandIn(whole) => Some(&self.entries[whole].climb),
            _ => None,
        }
    }

    fn rung<'a>(
        &self,
        planner: &Planner<'a>,
        (rung, index): Turn,
        (options, effort): (&'a Options, Effort),
    ) -> Rung<'a> {
        let entry = &self.entries[index];
        let (configuration, subject) = (entry.climb.at(rung), entry.climb.subject);
        let task = match subject {
            Subject::Progress => "searching",
            Subject::Safety => "proving",
        };
        Rung {
            protocol: planner.protocol,
            resources: ResourceLimits::new(options, task, configuration.shape)
                .within(planner.budget(entry, CAPS[rung])),
            configuration,
            subject,
            has_witness: planner.has_witness(entry.purpose),
            effort,
        }
    }

    fn record(
        &mut self,
        planner: &Planner<'_>,
        turn @ (rung, index): Turn,
        search: &Rung<'_>,
        outcome: RungOutcome,
    ) {
        self.running.remove(&index);
        let budgets = CAPS.map(|cap| planner.budget(&self.entries[index], cap));
        let (climb, subject) = (&mut self.entries[index].climb, search.subject);
        let configuration = &search.configuration;
        let finding = match outcome {
            RungOutcome::Finished(finished, alarm) => {
                tracing::info!(%configuration, ?subject, finished.states, "searched");
                climb.finish(rung, &finished);
                climb.skip_larger(rung, finished.most_states, |it| budgets[it]);
                climb.skip_needless(budgets[CAPS.len() - 1]);
                add_taken(&mut self.taken, &finished.fired);
                self.deferred.extend(alarm.map(|it| (turn, it)));
                return;
            }
            RungOutcome::TooLarge | RungOutcome::TooLargeToDecide => {
                tracing::info!(%configuration, ?subject, "too large");
                if matches!(outcome, RungOutcome::TooLargeToDecide) {
                    self.too_large_to_decide.insert(turn);
                }
                let states = budgets[rung].map_or(u64::MAX, |most| most + 1);
                return climb.skip_larger(rung, states, |it| budgets[it]);
            }
            RungOutcome::Undecided(_) if search.effort != Effort::Full => {
                tracing::info!(%configuration, "put off");
                return climb.put_off(rung);
            }
            RungOutcome::Alarm(alarm) => Finding::Alarm(alarm),
            RungOutcome::Undecided(failure) | RungOutcome::Failed(failure) => {
                Finding::Failure(failure)
            }
        };
        climb.due = 0;
        self.findings.insert(turn, finding);
    }

    /// Tells of each rung that every climb has left behind, unless one has found something.
    fn announce(&mut self, options: &Options) {
        let ended = self.turns().min().map_or(CAPS.len(), |it| it.0);
        for rung in (self.announced..ended).filter(|_| self.findings.is_empty()) {
            if (self.entries.iter()).any(|it| it.climb.covered() >> rung & 1 == 1) {
                let cap = CAPS[rung].map_or("no cap".to_owned(), |cap| cap.to_string());
                options.announce_stage(format_args!("the searches with {cap}"));
            }
            self.announced = rung + 1;
        }
    }
}
