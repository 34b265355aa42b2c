//! One walk: random moves whose writes have versions, and the judging of what it has read.

use fastrand::Rng;

use super::shrink::rerun;
use super::versions::{Guess, Versions};
use super::walker::{Symptom, Walker};
use crate::model::monitors::witness::Order;
use crate::model::system::{Move, System};

/// The systems of one shape: one that watches every line, and for each line one that watches only that.
pub struct Systems {
    pub(super) all: System,
    pub by_line: Vec<System>,
}

impl Systems {
    pub fn new(mut all: System, mut by_line: Vec<System>) -> Self {
        for system in &mut by_line {
            let ops = all.alphabet.iter().copied();
            system.alphabet = ops
                .filter(|&op| op.value == 0 || system.watches(op))
                .collect();
        }
        all.alphabet.retain(|op| op.value == 0);
        // Versions are not the two values that the monitor of causality knows.
        all.knowledge = None;
        if all.order == Order::Partial {
            all.order = Order::Unchecked;
        }
        Self { all, by_line }
    }
}

/// A run of the system that watches this line, and what is wrong with it.
pub struct Failing {
    pub line: usize,
    pub symptom: Symptom,
    pub path: Vec<Move>,
}

#[derive(Clone)]
pub struct Walk<'a> {
    systems: &'a Systems,
    pub walker: Walker<'a>,
    pub versions: Versions<'a>,
    /// How many moves have been tried.
    pub attempts: u64,
}

impl<'a> Walk<'a> {
    pub fn new(systems: &'a Systems) -> Self {
        Self {
            systems,
            walker: Walker::new(&systems.all, false),
            versions: Versions::new(&systems.all),
            attempts: 0,
        }
    }

    /// Tries a move, in which a write gets a version if it `is_numbered`. Says whether the move was made.
    pub fn attempt(
        &mut self,
        made: Move,
        is_numbered: bool,
        rng: &mut Rng,
    ) -> Result<bool, Symptom> {
        self.attempts += 1;
        if !self.walker.allows(&made) {
            return Ok(false);
        }
        let made = match is_numbered {
            true => self.versions.numbered(made),
            false => made,
        };
        let response = self.walker.make_any_way(made, rng)?;
        (response.iter()).for_each(|it| self.versions.note(&self.walker.path, it));
        Ok(response.is_some())
    }

    /// What the monitors make of the accesses that were out of date after the first `judged` moves, and of
    /// the walk's own failure if it `has_failed`.
    pub fn judge(&self, judged: usize, has_failed: bool, rng: &mut Rng) -> Option<Failing> {
        let whole = self.walker.path.len();
        // An invariant may speak of the latest value, which only a run with a guess knows.
        let has_invariants = !self.systems.all.fabric.protocol.invariants.is_empty();
        let any = has_invariants.then(|| self.versions.any_guess(whole, rng));
        let suspects = self.versions.suspects().filter(|it| it.length > judged);
        let stale = suspects
            .chain(any)
            .find_map(|it| self.with_guess(&it, false));
        stale.or_else(|| has_failed.then(|| self.with_guess(&Guess::none(whole), true))?)
    }

    fn with_guess(&self, guess: &Guess, drains: bool) -> Option<Failing> {
        let (line, watching) = (guess.line, &self.systems.by_line[guess.line]);
        let moves = self.walker.path[..guess.length].iter();
        let moves = moves.map(|made| guess.relabelled(watching, made));
        let (symptom, path) = rerun(watching, moves, drains)?;
        Some(Failing {
            line,
            symptom,
            path,
        })
    }
}
