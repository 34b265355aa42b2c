//! The searches that the checker chooses: the proof of the promise, the floor, and more caches while a
//! branch is untaken.

use std::sync::atomic::Ordering;

use cohesim_protocols::{Protocol, Shape};
use serde::{Deserialize, Serialize};

use super::confirmation::{MOST_ALARMS, confirmed};
use super::floor;
use super::ladder::rungs_where;
use super::plan::{Entry, Planner, Purpose};
use super::rung::{Alarm, monitored};
use super::scheduler::{Board, Finding};
use crate::engines::zones::Effort;
use crate::report::{CheckFailure, SearchReport, Subject, ViewProof};
use crate::settings::{Cap, Halt, Options, ResourceLimits};

/// What an exploration has covered.
#[derive(Default, Serialize, Deserialize)]
pub struct Explored {
    pub searches: Vec<SearchReport>,
    /// The configurations on which no rung has finished, and the rungs that have left an alarm open.
    pub too_large: Vec<String>,
    /// By branch, whether some search has taken it.
    pub taken: Vec<bool>,
    /// Whether the proof on a listed shape has not finished with one operation in flight.
    pub has_gap: bool,
    /// An alarm that is neither confirmed nor dismissed. The check goes on, since a later stage may show
    /// a violation, but it cannot hold.
    pub unconfirmed: Option<CheckFailure>,
}

/// Proves the promise on the `listed` shapes, and if the check `is_whole`, searches the floor too.
/// `taken` has the branches that earlier stages took, and `proofs` what they proved for any number of caches.
pub fn explore(
    protocol: &Protocol,
    (listed, is_whole): (&[Shape], bool),
    (taken, proofs): (Vec<bool>, &[ViewProof]),
    options: &Options,
) -> Result<Explored, CheckFailure> {
    let (planner, mut board) = (
        Planner::new(protocol, options, listed, proofs),
        Board::default(),
    );
    board.taken = taken;
    planner.add_listed(&mut board.entries, listed);
    if is_whole {
        planner.add_floor(&mut board.entries);
    }
    let mut exploration = Exploration {
        planner,
        board,
        unconfirmed: Vec::new(),
    };
    exploration.climb(Effort::Brief)?;
    if !options.quick {
        if is_whole {
            exploration.add_caches()?;
        }
        (exploration.board.entries.iter_mut()).for_each(|it| it.climb.resume());
        exploration.climb(Effort::Full)?;
    }
    if let Some((_, alarm)) = exploration.board.deferred.pop_first()
        && exploration.unconfirmed.is_empty()
    {
        exploration.look_into(&alarm)?;
    }
    Ok(exploration.into_explored())
}

struct Exploration<'a> {
    planner: Planner<'a>,
    board: Board,
    /// The alarms that are neither confirmed nor dismissed.
    unconfirmed: Vec<CheckFailure>,
}

impl Exploration<'_> {
    /// Searches every rung that is due, and looks into each finding before it goes on.
    fn climb(&mut self, effort: Effort) -> Result<(), CheckFailure> {
        loop {
            if self.unconfirmed.len() >= MOST_ALARMS {
                let Board {
                    entries, findings, ..
                } = &mut self.board;
                let is_proof = |it: &Entry| it.climb.subject == Subject::Safety;
                findings.retain(|turn, _| !is_proof(&entries[turn.1]));
                (entries.iter_mut().filter(|it| is_proof(it))).for_each(|it| it.climb.due = 0);
            }
            self.board.run(&self.planner, effort);
            match self.board.findings.pop_first() {
                None => return Ok(()),
                Some((_, Finding::Alarm(alarm))) => self.look_into(&alarm)?,
                Some((_, Finding::Failure(failure))) => self.put_aside(failure)?,
            }
        }
    }

    /// Adds a cache at a time while a branch is untaken, and once more after each size that takes one.
    fn add_caches(&mut self) -> Result<(), CheckFailure> {
        let untaken = |board: &Board| board.taken.iter().filter(|&&it| !it).count();
        let (mut has_gained, mut levels) = (false, floor::crowds(self.planner.protocol));
        for caches in 4..=floor::MOST_CACHES {
            let (before, first) = (untaken(&self.board), self.board.entries.len());
            if before == 0 && !has_gained
                || levels.is_empty()
                || self.unconfirmed.len() >= MOST_ALARMS
            {
                break;
            }
            for &level in &levels {
                let proves = caches <= 5 || has_gained;
                (self.planner).add_caches(&mut self.board.entries, (level, caches), proves);
            }
            self.climb(Effort::Brief)?;
            (self.planner.options).announce_stage(format_args!("{caches} caches"));
            // A level that is too large with so many caches is with more as well.
            let climbs = self.board.entries[first..].iter().map(|it| &it.climb);
            let covered = climbs.filter(|it| it.covered() != 0);
            levels.retain(|&level| {
                (covered.clone()).any(|it| it.configuration.shape.size(level) == caches)
            });
            has_gained = untaken(&self.board) < before;
        }
        Ok(())
    }

    /// Fails if a litmus test confirms the alarm. If none does, other configurations may yet show why.
    fn look_into(&mut self, alarm: &Alarm) -> Result<(), CheckFailure> {
        let (configuration, options) = (&alarm.configuration, self.planner.options);
        tracing::info!(%configuration, "looking into an alarm");
        let system = monitored(
            self.planner.protocol,
            (configuration, alarm.line..alarm.line + 1),
            alarm.has_early_values,
            options,
        )?;
        let resources = ResourceLimits::new(options, "tracing an alarm", configuration.shape);
        match confirmed(&system, &alarm.cause, resources) {
            _ if options.interrupted.load(Ordering::Relaxed) => Err(Halt::Interrupted.into()),
            failure => self.put_aside(failure),
        }
    }

    /// Keeps a suspicion for the end, and fails on anything else.
    fn put_aside(&mut self, failure: CheckFailure) -> Result<(), CheckFailure> {
        if !failure.is_suspicion() {
            return Err(failure);
        }
        self.unconfirmed.push(failure);
        Ok(())
    }

    fn into_explored(self) -> Explored {
        let Board {
            entries,
            too_large_to_decide,
            taken,
            ..
        } = self.board;
        let name = |index: usize, rung| {
            let climb = &entries[index].climb;
            format!("{}: {}", climb.subject, climb.at(rung))
        };
        let mut too_large = Vec::new();
        for (index, Entry { climb, purpose }) in entries.iter().enumerate() {
            let has_open_alarm = too_large_to_decide.contains(&(0, index));
            if climb.covered() == 0 && !has_open_alarm && !matches!(purpose, Purpose::StandIn(_)) {
                too_large.push(name(index, 0));
            }
            let open = too_large_to_decide.iter().filter(|it| it.1 == index);
            let put_off = (climb.put_off != 0).then(|| climb.put_off.trailing_zeros() as usize);
            let open = open.map(|it| it.0).chain(put_off);
            too_large.extend(
                open.filter(|rung| climb.covered() >> rung & 1 == 0)
                    .map(|rung| {
                        name(index, rung)
                            + ", where an alarm on joined zones is neither traced nor dismissed"
                    }),
            );
        }
        let least = rungs_where(|cap| cap == Some(Cap::Operations(1)));
        let has_gap = |it: &Entry| it.purpose == Purpose::Listed && it.climb.covered() & least == 0;
        Explored {
            searches: entries.iter().flat_map(|it| it.climb.reports()).collect(),
            too_large,
            taken,
            has_gap: !self.planner.options.quick && entries.iter().any(has_gap),
            unconfirmed: self.unconfirmed.into_iter().next(),
        }
    }
}
