//! One run of the plain machine, with the facts of the monitor of causality beside it.

use fastrand::Rng;

use crate::model::fabric::{Concrete, Event, Op, Response, Stop};
use crate::model::monitors::knowledge::{Lanes, STALE, TRUE, WITHOUT_SC};
use crate::model::system::{ActionKind, Move, Part, State, StepResult, Summary, System};
use crate::report::Kind;

/// The moves after which a drain that has not ended is taken to be endless.
const LONGEST_DRAIN: usize = 4000;

/// What is wrong with a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// Its last move or its last state fails.
    Failure(Kind),
    /// A warp acts on a stale value in this lane, and in one for every other order of `fence.sc`s.
    Stale(Lanes),
    /// Messages keep moving after its end, and its work is not finished.
    Endless,
}

#[derive(Clone)]
pub struct Walker<'a> {
    pub system: &'a System,
    pub state: State,
    facts: Vec<Lanes>,
    /// The summary of each controller, and of the warps and the boundary.
    summaries: Vec<Summary>,
    pub summary: Summary,
    /// Whether its values are those of the witness, of which an invariant may speak.
    has_guess: bool,
    /// A time of the physical clock for which some move has waited, since the last that was made.
    wake_up: Option<u64>,
    pub path: Vec<Move>,
}

impl<'a> Walker<'a> {
    pub fn new(system: &'a System, has_guess: bool) -> Self {
        let mut facts = vec![0; system.knowledge.as_ref().map_or(0, |it| it.facts())];
        (facts.get_mut(usize::from(TRUE)).into_iter()).for_each(|it| *it = Lanes::MAX);
        Self {
            system,
            state: system.initial(),
            facts,
            summaries: vec![Summary::default(); system.fabric.controllers().len()],
            summary: Summary::default(),
            has_guess,
            wake_up: None,
            path: Vec::new(),
        }
    }

    fn try_move(&self, made: &Move) -> StepResult {
        (self.system).step_controller(made, self.parts_of(made), &mut { Concrete::REAL })
    }

    fn parts_of(&self, made: &Move) -> [&Part; 2] {
        [made.action.source, made.action.controller].map(|it| &self.state[it])
    }

    /// Makes a move with its handlers' choices made at random, and gives its response if it leads to a state.
    pub fn make_any_way(&mut self, made: Move, rng: &mut Rng) -> Result<Option<Response>, Symptom> {
        let first = self.try_move(&made);
        if first.response.choices.made.is_empty() {
            return self.take(made, first);
        }
        let mut ways = (self.system).every_way(made.clone(), self.parts_of(&made), Concrete::REAL);
        ways.retain(|it| it.0.value == made.value && it.1.change.is_some());
        rng.choice(ways)
            .map_or(Ok(None), |(made, result)| self.take(made, result))
    }

    /// Makes a move with the choices that it names.
    pub fn make(&mut self, made: Move) -> Result<Option<Response>, Symptom> {
        let result = self.try_move(&made);
        self.take(made, result)
    }

    fn take(&mut self, made: Move, result: StepResult) -> Result<Option<Response>, Symptom> {
        let system = self.system;
        self.wake_up = self.wake_up.or(result.response.now);
        match system.changed_parts(&self.state, &made, result.change, &mut { Concrete::REAL }) {
            // The state is changed in place, since a walk that copied it would spend most of its time on that.
            Some(Ok(parts)) => parts
                .into_iter()
                .for_each(|(id, part)| self.state[id] = part),
            Some(Err(Stop::Failed(failure))) => {
                self.path.push(made);
                return Err(Symptom::Failure(failure.kind));
            }
            None | Some(Err(Stop::Cut | Stop::Pruned | Stop::Full)) => return Ok(None),
        }
        self.wake_up = None;
        for flow in system.flows(&made, &result.response) {
            flow.apply(&mut self.facts);
        }
        let (id, state) = (made.action.controller, &self.state);
        self.path.push(made);
        let drivers = state.iter().enumerate().skip(system.warp_part(0));
        self.summary = drivers.fold(Summary::default(), |all, (id, part)| {
            all.join(system.summary(id, part))
        });
        let summary = system.summary(id, &state[id]);
        let has_changed =
            std::mem::replace(&mut self.summaries[id], summary).bits() != summary.bits();
        if has_changed && let Some(failure) = system.sharing_conflict(|id| self.summaries[id]) {
            return Err(Symptom::Failure(failure.kind));
        }
        let broken = || system.broken_invariant(&|part| &self.state[part], &mut { Concrete::REAL });
        if let Some(failure) = self.has_guess.then(broken).flatten() {
            return Err(Symptom::Failure(failure.kind));
        }
        self.stale_lane()
            .map_or(Ok(Some(result.response)), |lane| Err(Symptom::Stale(lane)))
    }

    fn stale_lane(&self) -> Option<Lanes> {
        let (knowledge, state) = (self.system.knowledge.as_ref()?, &self.state);
        let (stale, ordered) = (self.facts[usize::from(STALE)], knowledge.sc_lanes(false));
        let lane = match stale & WITHOUT_SC {
            0 if ordered & !stale == 0 => 1 << ordered.trailing_zeros(),
            lane => lane,
        };
        (lane != 0 && self.system.is_guess_confirmed(|part| &state[part])).then_some(lane)
    }

    /// The moves that the system may make by itself, in a random order. A line is reclaimed only if nothing
    /// else can happen, or the caches would thrash.
    pub fn internal_moves(&self, rng: &mut Rng) -> Vec<Move> {
        let (system, mut moves) = (self.system, Vec::new());
        for &action in system.actions.iter().filter(|it| it.kind.is_internal()) {
            match &self.state[action.source] {
                Part::Channel(channel) if channel.0.is_empty() => {}
                source => {
                    let events = system.enabled_events(action, source).into_iter();
                    moves.extend(events.map(|event| Move::new(action, event)));
                }
            }
        }
        rng.shuffle(&mut moves);
        moves.sort_by_key(|it| it.action.kind == ActionKind::Reclaim);
        moves
    }

    /// Lets the physical clock reach a time for which some move has waited, if there is one.
    pub fn wake(&mut self) -> Result<bool, Symptom> {
        let elapse = (self.system.actions.iter()).find(|it| it.kind == ActionKind::Elapse);
        let Some((time, &action)) = self.wake_up.take().zip(elapse) else {
            return Ok(false);
        };
        let event = Event::Elapse(time - self.system.now(&self.state));
        self.make(Move::new(action, event)).map(|_| true)
    }

    /// Makes only the moves that the system makes by itself, until there are none.
    pub fn drain(&mut self, rng: &mut Rng) -> Result<(), Symptom> {
        let (system, length) = (self.system, self.path.len());
        self.wake_up = None;
        'moved: for _ in 0..LONGEST_DRAIN {
            for made in self.internal_moves(rng) {
                if self.make_any_way(made, rng)?.is_some() {
                    continue 'moved;
                }
            }
            if self.wake()? {
                continue;
            }
            let failure = system.state_failure(&self.state, Concrete::REAL);
            return failure.map_or(Ok(()), |it| Err(Symptom::Failure(it.kind)));
        }
        let summary = self.summary;
        if system.fabric.shape.ways != 0 || !summary.unfinished && !summary.at_boundary {
            return Ok(());
        }
        self.path.truncate(length + LONGEST_DRAIN / 40);
        Err(Symptom::Endless)
    }

    pub fn is_idle(&self, warp: usize) -> bool {
        matches!(&self.state[self.system.warp_part(warp)], Part::Warp(it) if it.0.is_empty())
    }

    /// Whether the rule of issue and the kernel's boundary allow a move.
    pub fn allows(&self, made: &Move) -> bool {
        self.summary.allows(made.action.kind)
            && match (&self.state[made.action.source], &made.event) {
                (Part::Warp(warp), &Event::Issue(op)) => {
                    let op = Op::decode(op);
                    warp.may_issue(self.system.rules_of(op.warp.into()), op)
                }
                _ => true,
            }
    }
}
