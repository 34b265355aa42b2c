//! A run of a test in words.

use cohesim_protocols::ir::Trigger;
use itertools::Itertools;

use super::agents::{Agent, Can, Who};
use super::errands::Warming;
use super::moves::Stop;
use super::program::Tag;
use super::tables::{Content, Fate, Id, Tables};
use super::world::{State, World};
use crate::fabric::Op;
use crate::narrate::{Legend, Narrator};
use crate::report::{Failure, Kind, Violation};

pub enum Scene {
    Remark(String),
    Step(Id),
    /// What follows repeats for ever.
    Cycle,
}

/// The scenes of a run, if it is being told.
pub struct Log(Option<Vec<Scene>>);

impl Log {
    pub const OFF: Self = Self(None);

    pub fn push(&mut self, scene: impl FnOnce() -> Scene) {
        if let Some(scenes) = &mut self.0 {
            scenes.push(scene());
        }
    }

    pub fn cycle_changes_a_value(&self, tables: &Tables) -> bool {
        let scenes = self.0.iter().flatten();
        let mut cycle = scenes.skip_while(|scene| !matches!(scene, Scene::Cycle));
        cycle.any(|scene| matches!(scene, &Scene::Step(step) if tables.changes_a_value(step)))
    }
}

impl World<'_> {
    /// Starts to tell a run: where the threads are, and how the caches were warmed.
    pub fn begin(&mut self, warmings: &[Warming]) -> (State, Log, Result<(), Stop>) {
        let mut log = Log(Some(Vec::new()));
        let name = |thread| self.fabric().topology.controller_name(self.l1(thread));
        let seats = (0..self.runners.len()).map(|it| format!("P{it} on {}", name(it)));
        let mut opening = seats.collect_vec().join(", ");
        if self.squeezes_times() {
            opening += "; leases are 1, and wide gaps between times are closed after each step";
        }
        log.push(|| Scene::Remark(opening));
        let mut state = self.cold();
        let mut warm = |&warming| self.warm(&mut state, warming, &mut log);
        let warmed = warmings.iter().try_for_each(&mut warm);
        if warmed.is_ok() && !warmings.is_empty() {
            log.push(|| Scene::Remark("the caches are warm, and the test starts".to_owned()));
        }
        (state, log, warmed)
    }

    /// Makes a move, and logs it.
    pub fn play(&mut self, state: &mut State, agent: Agent, log: &mut Log) -> Result<(), Stop> {
        log.push(|| match (agent.can, agent.who) {
            (Can::Step(step), _) => Scene::Step(step),
            (_, Who::Entry { thread, index, tag }) => {
                let value = self.warp(state, thread.into()).forwarded(index.into());
                let (load, value) = (self.spell(thread.into(), tag), value.unwrap_or_default());
                Scene::Remark(format!("{load} reads {value} from the store buffer"))
            }
            (Can::Turn, Who::Beyond { thread }) => {
                Scene::Remark(format!("P{thread} goes round its loop"))
            }
            (_, Who::Beyond { thread }) if self.test.has_properties() => {
                Scene::Remark(format!("the warp of P{thread} goes on"))
            }
            (_, Who::Beyond { thread }) => Scene::Remark(format!("P{thread} leaves the barrier")),
            (_, Who::Letter { .. }) => Scene::Remark(String::new()),
        });
        self.apply(state, &agent)
    }

    fn spell(&self, thread: usize, tag: Tag) -> String {
        let piece = &self.runners[thread].program.code[usize::from(tag)];
        let whole = self.test.spell_instruction(thread, piece.origin);
        match piece.class {
            Some(class) if piece.instruction != self.test.threads[thread].code[piece.origin] => {
                format!("P{thread}: {class} of {whole}")
            }
            _ => format!("P{thread}: {whole}"),
        }
    }

    fn legend(&self) -> Legend {
        let lines = self.test.locations.chunks(self.fabric().shape.words);
        Legend {
            lines: (lines.map(|cells| cells.iter().map(|cell| &cell.name).join("+"))).collect(),
            values: self.tables.values.iter().copied().collect(),
        }
    }

    /// How the trace names a letter, where the narrator does not know enough.
    fn heading(&self, letter: Id) -> Option<String> {
        match self.tables.letters[letter as usize].content {
            Content::Op(op) => {
                let op = Op::decode(op);
                let index = usize::from(op.line) * self.fabric().shape.words;
                let cell = (self.test.locations).get(index + op.words.trailing_zeros() as usize);
                let name = cell.filter(|_| op.words != 0).map_or("", |cell| &cell.name);
                Some(match self.thread_of(op) {
                    Some(thread) => self.spell(thread, op.tag),
                    None => format!("bystander: {} {name}", op.class)
                        .trim_end()
                        .to_owned(),
                })
            }
            Content::Signal(Trigger::Tick, _) if self.tables.burst > 1 => Some("ticks".to_owned()),
            _ => None,
        }
    }

    /// Tells a logged run that ends in `state`, running the step function afresh for each step.
    pub fn tell(&mut self, log: Log, state: &[Id], failure: Failure) -> Violation {
        let scenes = log.0.unwrap_or_default();
        let mut waiting = Vec::new();
        let is_stuck = matches!(failure.kind, Kind::Deadlock | Kind::Livelock);
        if is_stuck {
            self.agents(state, &mut waiting);
        }
        let steps = scenes.iter().filter_map(|scene| match scene {
            Scene::Step(step) => Some(*step),
            _ => None,
        });
        let stalls = waiting.iter().filter_map(|agent| match agent.can {
            Can::Stall(step) => Some(step),
            _ => None,
        });
        let rerun = |id: Id| {
            let step = &self.tables.steps[id as usize];
            (id, self.tables.react(step.before, step.letter))
        };
        let reruns: foldhash::HashMap<_, _> = steps.chain(stalls.clone()).map(rerun).collect();
        let parts = |id: Id| {
            let step = &self.tables.steps[id as usize];
            let letter = &self.tables.letters[step.letter as usize];
            (step, letter, self.tables.controller(letter.to, step.before))
        };

        let mut narrator = Narrator::new(self.fabric()).with_legend(self.legend());
        let (mut headings, mut cycle) = (Vec::new(), None);
        for scene in &scenes {
            let mut heading = None;
            match *scene {
                Scene::Cycle => {
                    cycle = Some(headings.len());
                    continue;
                }
                Scene::Remark(ref text) => narrator.remark(text),
                Scene::Step(id) => {
                    let ((step, letter, before), (after, reaction)) = (parts(id), &reruns[&id]);
                    if let Fate::Waits(time) | Fate::Elapses(time) = step.fate {
                        narrator.remark(&format!("now = {time}"));
                    } else if let Some(event) = letter.event(self.fabric()) {
                        narrator.step(letter.to, event, [before, after], reaction);
                        heading = self.heading(step.letter);
                    }
                }
            }
            headings.push(heading);
        }
        let threads = (0..self.runners.len()).filter(|_| is_stuck);
        let unanswered = threads.flat_map(|thread| {
            let issued = self
                .warp(state, thread)
                .window
                .iter()
                .filter(|it| it.issued);
            issued.map(move |entry| (thread, entry.tag))
        });
        let unanswered =
            unanswered.map(|(thread, tag)| format!("{} is unfinished", self.spell(thread, tag)));
        let stalled = stalls.filter_map(|id| {
            let (_, letter, before) = parts(id);
            let event = letter.event(self.fabric())?;
            (!matches!(event.trigger, Trigger::Evict | Trigger::Tick))
                .then(|| narrator.stall(letter.to, event, before, &reruns[&id].1))
        });
        let waiting = unanswered.chain(stalled).collect();

        let mut violation = narrator.violation(failure);
        for (step, heading) in violation.steps.iter_mut().zip(headings) {
            step.event = heading.unwrap_or(std::mem::take(&mut step.event));
        }
        violation.message = format!("in {}, {}", self.test.name, violation.message);
        (violation.cycle, violation.waiting) = (cycle, waiting);
        violation
    }
}
