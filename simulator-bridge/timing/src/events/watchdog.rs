//! A progress watchdog, which detects livelock by counting handlers that achieve nothing.

use super::failure::{Failure, Fallible};

/// How many times in a row the event queue may be empty before ticks are taken to be no help.
const MOST_IDLE_ROUNDS: u32 = 100_000;

#[derive(Default)]
pub(crate) struct Watchdog {
    patience: u64,
    /// The handlers that have run since a warp last got further.
    idle_steps: u64,
    signs_of_progress: u64,
    idle_rounds: u32,
    changes_seen: u64,
}

impl Watchdog {
    pub fn new(patience: u64) -> Self {
        Self {
            patience,
            ..Self::default()
        }
    }

    pub fn note_progress(&mut self) {
        self.idle_steps = 0;
        self.signs_of_progress += 1;
    }

    pub fn signs_of_progress(&self) -> u64 {
        self.signs_of_progress
    }

    /// Counts one handler. `changes` is the number of writes so far that changed a tracked word,
    /// which is the only sign of progress that a spinning warp gives.
    #[inline(always)]
    pub fn count_step(&mut self, changes: u64) -> Fallible {
        self.idle_steps += 1;
        match self.idle_steps > self.patience {
            true => self.lose_patience(changes),
            false => Ok(()),
        }
    }

    #[cold]
    fn lose_patience(&mut self, changes: u64) -> Fallible {
        if std::mem::replace(&mut self.changes_seen, changes) == changes {
            return Err(Box::new(Failure::Livelock(self.patience)));
        }
        self.note_progress();
        Ok(())
    }

    /// Counts a time that the event queue ran empty, and gives whether more ticks may yet help.
    pub fn count_idle_round(&mut self, changes: u64) -> Fallible<bool> {
        if self.idle_steps == 0 {
            self.idle_rounds = 0;
        }
        self.count_step(changes)?;
        self.idle_rounds += 1;
        Ok(self.idle_rounds < MOST_IDLE_ROUNDS)
    }
}
