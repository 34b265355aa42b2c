//! The scripts of polling walks.

use crate::model::fabric::{Event, Op};
use crate::model::system::{Action, ActionKind, Move, System};

/// About how many ticks of a burst cost as much as a move.
const TICKS_PER_MOVE: u64 = 8;

#[derive(Clone)]
pub struct Script {
    pub prelude: Vec<Act>,
    /// The operations of one lap of the loop. The first is the load that polls.
    pub body: Vec<Op>,
    pub phases: Vec<Phase>,
    /// The seed of the loop, as [`Act::seed`].
    pub seed: u64,
}

/// A move that is tried, and what follows it.
#[derive(Clone)]
pub struct Act {
    pub made: Move,
    /// How many moves the system then makes by itself, unless it makes all that it can.
    pub deliveries: Option<u8>,
    /// The seed of the order of those, and of the handlers' choices.
    pub seed: u64,
}

impl Act {
    /// The act that runs to its end.
    pub fn whole(made: Move, seed: u64) -> Self {
        let deliveries = None;
        Self {
            made,
            deliveries,
            seed,
        }
    }
}

/// So many laps of a loop, after each of which each controller ticks and the physical clock advances so far.
#[derive(Clone, Copy)]
pub struct Phase {
    pub laps: u64,
    pub ticks: u64,
    pub cycles: u64,
}

/// How a loop runs beside the clocks.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// Ever more time passes in a lap, so that a correct protocol ends the loop soon.
    Slowing,
    /// Each clock advances by 1 in a lap, which shows a load that undoes the passing of time.
    Tight,
}

impl Pace {
    pub fn phases(self) -> Vec<Phase> {
        let phases: &[[u64; 3]] = match self {
            Self::Slowing => &[
                [2, 8, 1 << 8],
                [4, 32, 1 << 12],
                [16, 256, 1 << 20],
                [32, Event::LONGEST_BURST, 1 << 32],
            ],
            Self::Tight => &[[16, 1, 1], [128, 1, 1], [1024, 1, 1]],
        };
        (phases.iter())
            .map(|&[laps, ticks, cycles]| Phase {
                laps,
                ticks,
                cycles,
            })
            .collect()
    }
}

/// What a move costs, where an ordinary one costs 1.
pub fn cost(made: &Move) -> u64 {
    match made.event {
        Event::Tick(ticks) => 1 + ticks / TICKS_PER_MOVE,
        _ => 1,
    }
}

/// The move in which a warp issues an operation.
pub fn issue(system: &System, op: Op) -> Move {
    let warp = usize::from(op.warp);
    let action = Action {
        source: system.warp_part(warp),
        controller: system.fabric.l1_of(warp),
        kind: ActionKind::Issue,
    };
    Move::new(action, Event::Issue(op.encode()))
}

/// The moves in which so much time passes on a clock.
pub fn lapse(clock: Action, length: u64) -> Vec<Move> {
    if clock.kind == ActionKind::Elapse {
        return vec![Move::new(clock, Event::Elapse(length))];
    }
    let bursts = (0..length).step_by(Event::LONGEST_BURST as usize);
    (bursts.map(|done| Move::new(clock, Event::tick(length - done)))).collect()
}

impl Phase {
    /// The moves in which as much time passes as in so many of its laps.
    pub fn lapses(self, system: &System, laps: u64) -> impl Iterator<Item = Move> {
        let clocks = system.actions.iter().filter(|it| it.kind.is_lapse());
        clocks.flat_map(move |&clock| match clock.kind {
            ActionKind::Elapse => lapse(clock, laps * self.cycles),
            _ => lapse(clock, laps * self.ticks),
        })
    }
}
