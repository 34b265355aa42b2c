//! Swarm testing: each phase of a walk favours some moves and leaves others out.
//!
//! Uniform choices would seldom fill a cache, gather many sharers or keep one message waiting.

use cohesim_protocols::OpKind;
use fastrand::Rng;
use smallvec::SmallVec;

use super::walker::Walker;
use crate::model::fabric::{Event, Op};
use crate::model::system::{Action, ActionKind, Move, Part, System};

/// The weight of a delivery that is held back, and of an ordinary move.
const SLOW: u32 = 2;
const USUAL: u32 = 64;

pub struct Bias {
    /// By action.
    weights: Vec<u32>,
    /// By message, whether it is mostly left waiting.
    is_slow: Vec<bool>,
    /// The weight of each kind of operation.
    kinds: [u32; 4],
    /// A line, and the chance in quarters that an access goes to it whichever was drawn.
    focus: (u8, u32),
    /// The most ticks in a burst.
    burst: u64,
}

pub fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// An index, drawn with these weights, unless all are 0.
pub fn weighted(rng: &mut Rng, weights: &[u32]) -> Option<usize> {
    let mut rest = rng.choice(0..weights.iter().sum::<u32>())?;
    let is_chosen = |&weight| rest.checked_sub(weight).map(|it| rest = it).is_none();
    weights.iter().position(is_chosen)
}

impl Bias {
    pub fn draw(system: &System, rng: &mut Rng) -> Self {
        let bias = Self::any(system, rng);
        match rng.u8(..6) {
            0 => bias.probing(system, rng),
            _ => bias,
        }
    }

    fn any(system: &System, rng: &mut Rng) -> Self {
        let deliver = one_of(rng, &[USUAL / 4, USUAL, 4 * USUAL, 32 * USUAL]);
        let evict = one_of(rng, &[0, 0, 0, USUAL / 16, USUAL]);
        let lapse = one_of(rng, &[0, USUAL / 16, USUAL]);
        let end_kernel = one_of(rng, &[0, 0, USUAL / 8, 2 * USUAL]);
        let idle = one_of(rng, &[0, 0, 1, 2, 3]);
        let weight = |kind| match kind {
            ActionKind::Issue | ActionKind::Advance => USUAL * u32::from(rng.u32(..4) >= idle),
            ActionKind::Deliver => {
                one_of(rng, &[deliver, deliver, deliver, deliver, deliver, SLOW])
            }
            ActionKind::Evict | ActionKind::Spontaneous => one_of(rng, &[0, evict]),
            ActionKind::Reclaim => evict.max(USUAL / 4),
            ActionKind::Tick => one_of(rng, &[0, lapse]),
            ActionKind::Elapse => lapse,
            ActionKind::EndKernel => end_kernel,
            ActionKind::Stage => 4 * USUAL,
        };
        let weights = system
            .actions
            .iter()
            .map(|it| it.kind)
            .map(weight)
            .collect();
        let messages = system.fabric.protocol.messages.iter();
        let mut kinds = [(); 4].map(|()| one_of(rng, &[0, 2, 16]));
        kinds[one_of(
            rng,
            &[OpKind::Load, OpKind::Load, OpKind::Store, OpKind::Fence],
        ) as usize] = 16;
        Self {
            weights,
            is_slow: messages.map(|_| rng.u32(..8) == 0).collect(),
            kinds,
            focus: (
                rng.u8(..system.fabric.shape.lines as u8),
                one_of(rng, &[0, 0, 0, 2, 4]),
            ),
            burst: one_of(rng, &[1, 4, 64]),
        }
    }

    /// The bias under which warps only look for stale copies: they load, fence, and end kernels.
    pub fn probing(mut self, system: &System, rng: &mut Rng) -> Self {
        let end_kernel = one_of(rng, &[0, 8 * USUAL]);
        for (weight, action) in self.weights.iter_mut().zip(&system.actions) {
            *weight = match action.kind {
                ActionKind::Issue => USUAL,
                ActionKind::Deliver if *weight > SLOW => 16 * USUAL,
                ActionKind::EndKernel => end_kernel,
                ActionKind::Evict | ActionKind::Tick | ActionKind::Elapse => 0,
                _ => *weight,
            };
        }
        self.kinds = [0; 4];
        self.kinds[OpKind::Load as usize] = 16;
        self.kinds[OpKind::Fence as usize] = one_of(rng, &[0, 4, 32]);
        self
    }

    /// The bias under which only evictions, spontaneous events and the passing of time happen.
    pub fn of_disturbances(system: &System, rng: &mut Rng) -> Self {
        use ActionKind::{Elapse, Evict, Spontaneous, Tick};
        let weight =
            |it: &Action| u32::from(matches!(it.kind, Evict | Spontaneous | Tick | Elapse));
        Self {
            weights: system.actions.iter().map(weight).collect(),
            ..Self::any(system, rng)
        }
    }

    /// A move to try, unless every action that might have one is left out.
    pub fn pick(&self, walker: &Walker<'_>, rng: &mut Rng) -> Option<Move> {
        let system = walker.system;
        let weigh = |(action, &weight): (&Action, &u32)| match &walker.state[action.source] {
            _ if weight == 0 => 0,
            Part::Channel(channel) if channel.0.is_empty() => 0,
            _ if !walker.summary.allows(action.kind) => 0,
            Part::Channel(channel) if channel.0.iter().all(|it| self.is_slow[it.message]) => SLOW,
            Part::Boundary(it)
                if action.kind == ActionKind::Stage && !it.is_due(action.controller) =>
            {
                0
            }
            Part::Warp(warp)
                if warp.is_blocked(system.rules_of(action.source - system.warp_part(0))) =>
            {
                0
            }
            _ => weight,
        };
        let weights = system.actions.iter().zip(&self.weights).map(weigh);
        let action = system.actions[weighted(rng, &weights.collect::<SmallVec<[u32; 128]>>())?];
        let event = match action.kind {
            ActionKind::Issue => Event::Issue(self.operation(walker, action.source, rng).encode()),
            ActionKind::Tick => Event::tick(rng.u64(1..=self.burst)),
            ActionKind::Elapse => Event::Elapse(lapse(walker, rng)),
            _ => {
                let mut events = system.enabled_events(action, &walker.state[action.source]);
                rng.shuffle(&mut events);
                let is_slow =
                    |it: &Event| matches!(it, Event::Deliver(it) if self.is_slow[it.message]);
                events.into_iter().min_by_key(is_slow)?
            }
        };
        Some(Move::new(action, event))
    }

    fn operation(&self, walker: &Walker<'_>, part: usize, rng: &mut Rng) -> Op {
        let system = walker.system;
        let warp = part - system.warp_part(0);
        // The kind is drawn first, since there are far more accesses than fences.
        let kind = weighted(rng, &self.kinds).unwrap_or(0);
        let alphabet = &system.alphabet[..];
        let first = alphabet.partition_point(|it| (it.class.kind as usize) < kind);
        let last = alphabet.partition_point(|it| it.class.kind as usize <= kind);
        let of_kind = if first == last {
            alphabet
        } else {
            &alphabet[first..last]
        };
        let mut op = system.fabric.issued_by(warp, one_of(rng, of_kind));
        if op.words != 0 && rng.u32(..4) < self.focus.1 {
            op.line = self.focus.0;
        }
        op
    }
}

/// A lapse of the physical clock up to a time that the state holds, or to just before or after it.
fn lapse(walker: &Walker<'_>, rng: &mut Rng) -> u64 {
    let (system, state) = (walker.system, &walker.state);
    let now = system.now(state);
    let mut later = system.times(state);
    later.retain(|&time| time > now);
    let distance = rng.choice(later).map_or(1, |time| time - now);
    let part = rng.u64(1..=distance);
    one_of(rng, &[1, part, part, distance - 1, distance, distance + 1]).max(1)
}
