//! The progress of long work: a spinner on a terminal, and elsewhere a line now and then.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, WeakProgressBar};

/// The gap between two lines is half the time so far, within these bounds. So a short job soon shows
/// that it is alive, and one of many hours does not fill its log.
const SHORTEST_GAP: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(300);

/// Gives a spinner's message, for work that does not set it.
type Describe = Box<dyn Fn() -> String + Send>;

#[derive(Default)]
pub struct Progress {
    latest: Mutex<(WeakProgressBar, Option<Describe>)>,
    /// Whether a message has been set since the last refresh.
    is_fresh: AtomicBool,
}

impl Progress {
    fn latest(&self) -> MutexGuard<'_, (WeakProgressBar, Option<Describe>)> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running_spinner(&self) -> Option<ProgressBar> {
        self.latest().0.upgrade().filter(|it| !it.is_finished())
    }

    /// A spinner, which vanishes when dropped.
    pub fn spinner(&self, describe: Option<Describe>) -> ProgressBar {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        *self.latest() = (spinner.downgrade(), describe);
        spinner
    }

    /// Whether a new message is wanted. Searches report far more often than one can be shown.
    pub fn take_turn(&self) -> bool {
        !self.is_fresh.load(Ordering::Relaxed) && !self.is_fresh.swap(true, Ordering::Relaxed)
    }

    /// Brings the spinner's message up to date, or asks for a new one.
    pub(super) fn refresh(&self) {
        self.is_fresh.store(false, Ordering::Relaxed);
        let message = self.latest().1.as_ref().map(|describe| describe());
        if let Some((spinner, message)) = self.running_spinner().zip(message) {
            spinner.set_message(message);
        }
    }

    /// Hides the spinner while `print` writes to standard error.
    pub(super) fn suspend(&self, print: impl FnOnce()) {
        match self.running_spinner() {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    pub(super) fn clear(&self) {
        self.running_spinner().inspect(|it| it.finish_and_clear());
    }
}

/// Decides when the next line of progress is due.
pub(super) struct ProgressLines {
    due: Duration,
}

impl ProgressLines {
    /// `None` on a terminal, which has the spinner.
    pub fn unless_on_terminal() -> Option<Self> {
        (!io::stderr().is_terminal()).then_some(Self { due: SHORTEST_GAP })
    }

    /// The line to print once the command has run for `elapsed`, if one is due.
    pub fn next(&mut self, elapsed: Duration, progress: &Progress) -> Option<String> {
        if elapsed < self.due {
            return None;
        }
        self.due = elapsed + (elapsed / 2).clamp(SHORTEST_GAP, LONGEST_GAP);
        let message = progress.running_spinner().map(|it| it.message());
        let message = message.filter(|it| !it.is_empty());
        let seconds = elapsed.as_secs_f64();
        Some(format!(
            "{seconds:6.1} s  {}",
            message.as_deref().unwrap_or("working")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_grow_rarer_and_say_what_the_spinner_would() {
        let (progress, mut lines) = (Progress::default(), ProgressLines { due: SHORTEST_GAP });
        let mut at = |seconds| lines.next(Duration::from_secs(seconds), &progress);
        assert_eq!(
            (at(9), at(10)),
            (None, Some("  10.0 s  working".to_owned()))
        );
        let _spinner = progress.spinner(Some(Box::new(|| "timing".to_owned())));
        progress.refresh();
        assert_eq!(
            (at(19), at(20)),
            (None, Some("  20.0 s  timing".to_owned()))
        );
        assert_eq!((21..3600).filter_map(&mut at).count(), 18);
        assert_eq!((3600..7200).filter_map(at).count(), 12);
    }
}
