//! Delta debugging of a polling walk: its script is cut down for as long as it fails in the same way.

use super::run::{Ending, Finding, Runner};
use super::script::{Act, Phase, Script};
use crate::model::fabric::Event;
use crate::model::system::System;

/// The moves that all the attempts together may cost.
const BUDGET: u64 = 1_000_000;

/// A run that fails like that of the `script`, and is no longer.
pub fn shrunk(system: &System, script: Script, finding: Finding) -> Finding {
    let mut best = Shrinker {
        system,
        script,
        finding,
        spent: 0,
    };
    loop {
        let before = best.finding.path.len();
        best.leave_out(|it| &mut it.phases, 0);
        best.leave_out(|it| &mut it.body, 1);
        best.leave_out(|it| &mut it.prelude, 0);
        for index in 0..best.script.phases.len() {
            let numbers: [fn(&mut Phase) -> &mut u64; 3] =
                [|it| &mut it.laps, |it| &mut it.ticks, |it| &mut it.cycles];
            for number in numbers {
                best.lower(|it| Some(number(&mut it.phases[index])));
            }
        }
        best.skip_laps();
        for index in (1..best.script.prelude.len()).rev() {
            best.attempt(|it| join_lapses(&mut it.prelude, index));
        }
        for index in 0..best.script.prelude.len() {
            best.attempt(|it| it.prelude[index].deliveries.take().is_some());
            best.lower(|it| match &mut it.prelude[index].made.event {
                Event::Tick(length) | Event::Elapse(length) => Some(length),
                _ => None,
            });
        }
        if best.finding.path.len() == before {
            return best.finding;
        }
    }
}

/// Makes one act of that at `index` and the one before it, if both advance one clock, and says if they do.
fn join_lapses(acts: &mut Vec<Act>, index: usize) -> bool {
    let (earlier, later) = (&acts[index - 1].made, &acts[index].made);
    acts[index - 1].made.event = match (&earlier.event, &later.event) {
        _ if earlier.action != later.action => return false,
        (Event::Elapse(a), Event::Elapse(b)) => Event::Elapse(a + b),
        (Event::Tick(a), Event::Tick(b)) if a + b <= Event::LONGEST_BURST => Event::Tick(a + b),
        _ => return false,
    };
    acts.remove(index);
    true
}

struct Shrinker<'a> {
    system: &'a System,
    script: Script,
    finding: Finding,
    spent: u64,
}

impl Shrinker<'_> {
    /// Keeps an edit, which says whether it has changed anything, if the failure stays.
    fn attempt(&mut self, edit: impl FnOnce(&mut Script) -> bool) -> bool {
        let mut script = self.script.clone();
        if self.spent >= BUDGET || !edit(&mut script) {
            return false;
        }
        let mut runner = Runner::new(self.system);
        let outcome = runner.follow(&script);
        self.spent += runner.spent;
        let Some(finding) = runner.finding(outcome) else {
            return false;
        };
        let is_alike = match (finding.ending, self.finding.ending) {
            (Ending::Symptom(new), Ending::Symptom(old)) => new == old,
            (Ending::Spin { .. }, Ending::Spin { .. }) => true,
            (Ending::Symptom(_) | Ending::Spin { .. }, _) => false,
        };
        let is_kept = is_alike && finding.path.len() <= self.finding.path.len();
        if is_kept {
            (self.script, self.finding) = (script, finding);
        }
        is_kept
    }

    /// Leaves out ever shorter runs of a list's items, from the index `first` on.
    fn leave_out<T>(&mut self, list: impl Fn(&mut Script) -> &mut Vec<T>, first: usize) {
        for power in (0..=list(&mut self.script).len().max(1).ilog2()).rev() {
            let mut start = first;
            while start < list(&mut self.script).len() {
                let end = (start + (1 << power)).min(list(&mut self.script).len());
                if !self.attempt(|it| list(it).drain(start..end).count() > 0) {
                    start = end;
                }
            }
        }
    }

    /// Lets the time of the loop's first laps pass at once, before it.
    fn skip_laps(&mut self) {
        let system = self.system;
        for power in 1..4 {
            self.attempt(
                |Script {
                     prelude,
                     phases,
                     seed,
                     ..
                 }| {
                    phases.first_mut().is_some_and(|phase| {
                        let skipped = phase.laps >> power;
                        phase.laps -= skipped;
                        prelude.extend(
                            phase
                                .lapses(system, skipped)
                                .map(|it| Act::whole(it, *seed)),
                        );
                        skipped > 0
                    })
                },
            );
        }
    }

    /// Lowers a number towards 1, by bisection.
    fn lower(&mut self, number: impl Fn(&mut Script) -> Option<&mut u64>) {
        let mut least = 1;
        while let Some(&mut value) = number(&mut self.script).filter(|it| **it > least) {
            let tried = if least == 1 { 1 } else { least.midpoint(value) };
            if !self.attempt(|it| number(it).map(|it| *it = tried).is_some()) {
                least = tried + 1;
            }
        }
    }
}
