//! The drawing of scripts for polling walks.
//!
//! A prelude is made of short phrases, some of them repeated, since it takes repetition to train a predictor
//! or to reach late times. Time passes by amounts that are drawn from the protocol's own constants.

use cohesim_protocols::OpKind;
use fastrand::Rng;
use itertools::Itertools;

use super::script::{Act, Pace, Script, cost, issue, lapse};
use crate::engines::walks::{issuers, one_of, weighted};
use crate::model::fabric::Op;
use crate::model::system::{Action, ActionKind, Move, System};

/// The most ticks that follow each other, and the number past which so many are drawn ever more seldom.
const MOST_TICKS: u64 = 1 << 17;
const USUAL_TICKS: u64 = 256;
/// The cost, in moves, past which a phrase is not repeated.
const LONGEST_REPETITION: u64 = 300;

/// What the scripts of one system are drawn from.
pub struct Author<'a> {
    system: &'a System,
    warps: Vec<usize>,
    /// The constants that are added to times, each once.
    constants: Vec<u64>,
    /// The sum of them all, wherever they stand, which a limit that is built from them is unlikely to pass.
    sum: u64,
    clocks: Vec<Action>,
    /// The evictions, the spontaneous events and the end of a kernel.
    disturbances: Vec<Move>,
}

/// What one script is about, and what its acts favour.
pub struct Theme {
    /// The load that polls.
    load: Op,
    /// The weights of a poll, of another operation of the polling warp, of one of any warp, of passing time
    /// and of a disturbance.
    weights: [u32; 5],
    /// The chance in quarters that an act leaves messages in flight.
    haste: u8,
    /// What a write to the polled word writes.
    value: u8,
}

impl Theme {
    fn act(&self, made: Move, rng: &mut Rng) -> Act {
        Act {
            made,
            deliveries: (rng.u8(..4) < self.haste).then(|| rng.u8(..4)),
            seed: rng.u64(..),
        }
    }
}

impl<'a> Author<'a> {
    pub fn new(system: &'a System) -> Self {
        use ActionKind::{EndKernel, Evict, Spontaneous};
        let protocol = &system.fabric.protocol;
        let mut constants = protocol.leases();
        constants.extend([1, protocol.longest_variable_lease]);
        constants.retain(|it| (1..=u64::from(u32::MAX)).contains(it));
        let actions = system.actions.iter().copied();
        Self {
            system,
            warps: issuers(&system.fabric).collect(),
            sum: constants.iter().sum(),
            constants: constants.into_iter().unique().collect(),
            clocks: actions.filter(|it| it.kind.is_lapse()).collect(),
            disturbances: system.moves(&system.initial(), &|it| {
                matches!(it.kind, Evict | Spontaneous | EndKernel)
            }),
        }
    }

    pub fn theme(&self, rng: &mut Rng) -> Theme {
        let (system, poller) = (self.system, one_of(rng, &self.warps));
        let polls = |op: Op| {
            op.class.kind == OpKind::Load && system.watches(op) && system.spans_shape(op.class)
        };
        let load = self.operation(poller, polls, rng);
        Theme {
            load: load.expect("a load of `sys` scope spans any shape"),
            weights: [(); 5].map(|()| one_of(rng, &[0, 1, 4, 4])),
            haste: one_of(rng, &[0, 0, 1, 3]),
            value: 0,
        }
    }

    /// The prelude that takes one clock of each kind to late times.
    pub fn ageing(&self, rng: &mut Rng) -> Vec<Act> {
        let kind = |it: &&Action| (it.kind, self.system.fabric.machine_id(it.controller));
        let clocks = self.clocks.iter().dedup_by(|a, b| kind(a) == kind(b));
        let moves = clocks.flat_map(|&clock| match clock.kind {
            ActionKind::Tick => lapse(clock, self.sum.min(MOST_TICKS)),
            _ => lapse(clock, self.sum),
        });
        moves.map(|made| Act::whole(made, rng.u64(..))).collect()
    }

    /// More of a prelude, before the write.
    pub fn continuation(&self, theme: &Theme, rng: &mut Rng) -> Vec<Act> {
        self.phrases(theme, rng.usize(1..=3), rng)
    }

    /// The end of a script: mostly a load that leaves a copy, then the write, and the loop.
    pub fn finale(&self, mut theme: Theme, pace: Pace, rng: &mut Rng) -> Script {
        let (system, poller) = (self.system, usize::from(theme.load.warp));
        let mut prelude = Vec::new();
        // A strong load may hit in a copy that only a weak one would fetch.
        let loads = |op: Op| op.class.kind == OpKind::Load && system.watches(op);
        let any = self.operation(poller, loads, rng);
        let first = one_of(rng, &[None, Some(theme.load), any, any]);
        prelude.extend(first.map(|it| theme.act(issue(system, it), rng)));
        theme.value = 1;
        let others = self.warps.iter().copied().filter(|&it| it != poller);
        let writer = rng.choice(others.collect_vec()).unwrap_or(poller);
        let write = self.operation(writer, |op| op.value == 1, rng);
        prelude.extend(write.map(|it| theme.act(issue(system, it), rng)));
        prelude.extend(self.phrases(&theme, one_of(rng, &[0, 0, 0, 1, 2]), rng));

        let mut body = vec![theme.load];
        for _ in 0..one_of(rng, &[0, 0, 0, 1, 1, 1, 2, 3]) {
            let any = one_of(rng, &self.warps);
            let warp = one_of(rng, &[poller, poller, poller, any]);
            body.extend(self.beside(&theme, warp, |op| !system.writes_watched(op), rng));
        }
        Script {
            prelude,
            body,
            phases: pace.phases(),
            seed: rng.u64(..),
        }
    }

    /// The kind is drawn first, since a protocol may tell far more fences apart than loads.
    fn operation(&self, warp: usize, is_wanted: impl Fn(Op) -> bool, rng: &mut Rng) -> Option<Op> {
        let mut ops = self.system.alphabet.clone();
        ops.retain(|&it| is_wanted(it));
        let mut kinds = OpKind::ALL.to_vec();
        kinds.retain(|&kind| ops.iter().any(|it| it.class.kind == kind));
        let kind = rng.choice(kinds)?;
        ops.retain(|it| it.class.kind == kind);
        Some(self.system.fabric.issued_by(warp, rng.choice(ops)?))
    }

    /// An operation beside the polls, which is often the same load, of any line.
    fn beside(
        &self,
        theme: &Theme,
        warp: usize,
        is_wanted: impl Fn(Op) -> bool,
        rng: &mut Rng,
    ) -> Option<Op> {
        let fabric = &self.system.fabric;
        let line = rng.u8(..fabric.shape.lines as u8);
        match rng.u8(..4) {
            0 => Some(fabric.issued_by(warp, Op { line, ..theme.load })),
            _ => self.operation(warp, is_wanted, rng),
        }
    }

    fn phrases(&self, theme: &Theme, count: usize, rng: &mut Rng) -> Vec<Act> {
        let mut acts = Vec::new();
        for _ in 0..count {
            let mut phrase = Vec::new();
            for _ in 0..rng.usize(1..=3) {
                let moves = self.moves(theme, rng).into_iter();
                phrase.extend(moves.map(|made| theme.act(made, rng)));
            }
            let cost: u64 = phrase.iter().map(|it| cost(&it.made)).sum();
            let most = LONGEST_REPETITION / cost.max(1);
            let times = match rng.u8(..128) {
                0 => most,
                1..5 => rng.u64(6..40),
                5..32 => rng.u64(2..6),
                _ => 1,
            };
            (0..times.min(most).max(1)).for_each(|_| acts.extend_from_slice(&phrase));
        }
        acts
    }

    /// One operation, disturbance or lapse of time, if the system has the kind that is drawn.
    fn moves(&self, theme: &Theme, rng: &mut Rng) -> Vec<Move> {
        let system = self.system;
        let warp = match weighted(rng, &theme.weights) {
            Some(0) | None => return vec![issue(system, theme.load)],
            Some(1) => theme.load.warp.into(),
            Some(2) => one_of(rng, &self.warps),
            Some(3) if self.needs_pumping() && rng.u8(..3) == 0 => return self.pump(rng),
            Some(3) => return self.any_lapse(rng),
            Some(_) => return Vec::from_iter(rng.choice(&self.disturbances).cloned()),
        };
        let is_in_turn = |op: Op| !system.writes_watched(op) || op.value == theme.value;
        let op = self.beside(theme, warp, is_in_turn, rng);
        Vec::from_iter(op.map(|it| issue(system, it)))
    }

    /// Whether only accesses raise the logical clocks, and there is a line for them beside the polled one.
    fn needs_pumping(&self) -> bool {
        let fabric = &self.system.fabric;
        let ticks = self.clocks.iter().any(|it| it.kind == ActionKind::Tick);
        fabric.protocol.uses.logical_order && fabric.shape.lines > 1 && !ticks
    }

    /// The advance of one warp's logical clock by some leases: it takes one on the last line, writes past
    /// it and fences, again and again.
    fn pump(&self, rng: &mut Rng) -> Vec<Move> {
        let (warp, line) = (one_of(rng, &self.warps), self.system.fabric.shape.lines - 1);
        let is_on_line = |op: Op| usize::from(op.line) == line;
        let round = [
            self.operation(
                warp,
                |op| is_on_line(op) && op.class.kind == OpKind::Load,
                rng,
            ),
            self.operation(warp, |op| is_on_line(op) && op.class.kind.writes(), rng),
            self.operation(warp, |op| op.class.kind == OpKind::Fence, rng),
        ];
        let ops = std::iter::repeat_n(round, one_of(rng, &[2, 4, 8, 8, 16, 32]));
        (ops.flatten().flatten().map(|it| issue(self.system, it))).collect()
    }

    /// The advance of one clock, by about as much as some constant.
    fn any_lapse(&self, rng: &mut Rng) -> Vec<Move> {
        let constant = one_of(rng, &self.constants);
        let length = match rng.u8(..4) {
            0 => rng.u64(1..=self.sum),
            1 => rng.u64(1..=2 * constant),
            _ => constant + one_of(rng, &[0, 1, 1, 2]),
        };
        let is_affordable = rng.u64(..length) < USUAL_TICKS && length <= MOST_TICKS;
        match rng.choice(&self.clocks) {
            Some(&clock) if is_affordable || clock.kind == ActionKind::Elapse => {
                lapse(clock, length)
            }
            _ => Vec::new(),
        }
    }
}
