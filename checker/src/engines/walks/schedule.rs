//! Delay-bounded scheduling of a walk: every message arrives at once, but for the few that are held back.
//!
//! Most races need one transaction to stop half way while whole others pass. Random deliveries seldom do that.

use cohesim_protocols::ControllerId;
use fastrand::Rng;

use super::bias::one_of;
use super::walk::Walk;
use super::walker::Symptom;
use crate::model::fabric::{Event, Op, Packet};
use crate::model::system::{ActionKind, Move, Part};

/// The most moves for which anything is awaited.
const PATIENCE: usize = 200;

/// The deliveries that stand for all that a transaction needs.
pub const WHOLE: usize = 100;

/// A few deliveries.
pub fn part_way(rng: &mut Rng) -> usize {
    let most = one_of(rng, &[2, 4, 4, 8]);
    rng.usize(..most)
}

/// Whether something was done, or what went wrong on the way.
pub type Attempt = Result<bool, Symptom>;

#[derive(Clone)]
pub struct Schedule<'a> {
    pub walk: Walk<'a>,
    /// The messages that are held, each with its receiver, the oldest first.
    held: Vec<(ControllerId, Packet)>,
}

impl<'a> Schedule<'a> {
    pub fn new(walk: Walk<'a>) -> Self {
        Self {
            walk,
            held: Vec::new(),
        }
    }

    /// Holds every message in flight, and gives the places of those that were not held yet.
    pub fn hold_all(&mut self) -> std::ops::Range<usize> {
        let (walker, before) = (&self.walk.walker, self.held.len());
        for action in &walker.system.actions {
            if let Part::Channel(channel) = &walker.state[action.source] {
                for packet in &channel.0 {
                    if !is_among(&self.held, action.controller, packet) {
                        self.held.push((action.controller, packet.clone()));
                    }
                }
            }
        }
        before..self.held.len()
    }

    /// Lets go of the messages that `is_freed` picks, by place, receiver and packet.
    pub fn free(&mut self, mut is_freed: impl FnMut(usize, ControllerId, &Packet) -> bool) {
        let mut places = 0..;
        (self.held).retain(|it| !is_freed(places.next().unwrap_or(0), it.0, &it.1));
    }

    /// Makes up to so many of the moves that the system makes by itself.
    pub fn run(&mut self, most: usize, rng: &mut Rng) -> Result<(), Symptom> {
        for _ in 0..most {
            if !self.deliver(rng)? {
                break;
            }
        }
        Ok(())
    }

    /// Runs for so many moves, and holds whatever is left in flight.
    pub fn run_and_hold(&mut self, most: usize, rng: &mut Rng) -> Result<(), Symptom> {
        self.run(most, rng)?;
        self.hold_all();
        Ok(())
    }

    fn deliver(&mut self, rng: &mut Rng) -> Attempt {
        let mut moves = self.walk.walker.internal_moves(rng);
        moves.retain(|it| {
            !matches!(&it.event, Event::Deliver(packet) if is_among(&self.held, it.action.controller, packet))
        });
        for made in moves {
            if self.walk.attempt(made, true, rng)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Issues an operation if its warp and its L1 allow that now.
    pub fn issue(&mut self, op: Op, rng: &mut Rng) -> Attempt {
        let (system, warp) = (self.walk.walker.system, op.warp.into());
        let (op, part) = (system.fabric.issued_by(warp, op), system.warp_part(warp));
        match system.actions.iter().find(|it| it.source == part) {
            Some(&action) => {
                self.walk
                    .attempt(Move::new(action, Event::Issue(op.encode())), true, rng)
            }
            None => Ok(false),
        }
    }

    /// Issues an operation as soon as it can be, and waits for it.
    pub fn perform(&mut self, op: Op, rng: &mut Rng) -> Attempt {
        Ok(self.until(|it, rng| it.issue(op, rng), rng)?
            && self.until(|it, _| Ok(it.has_completed(op)), rng)?)
    }

    /// Lets everything arrive, which shows a deadlock, and performs the writes that are still on their way.
    pub fn drain(&mut self, rng: &mut Rng) -> Result<(), Symptom> {
        self.held.clear();
        self.run(WHOLE, rng)?;
        self.walk.walker.drain(rng)
    }

    pub fn has_completed(&self, op: Op) -> bool {
        let walker = &self.walk.walker;
        let Part::Warp(warp) = &walker.state[walker.system.warp_part(op.warp.into())] else {
            return true;
        };
        let op = walker.system.fabric.issued_by(op.warp.into(), op);
        (warp.0.iter()).all(|it| it.life.completed || Op { value: 0, ..it.op } != op)
    }

    /// Ends the kernel, and begins the next.
    pub fn launch(&mut self, rng: &mut Rng) -> Attempt {
        let mut actions = self.walk.walker.system.actions.iter();
        let Some(&action) = actions.find(|it| it.kind == ActionKind::EndKernel) else {
            return Ok(false);
        };
        let end = Move::new(action, Event::EndKernel);
        Ok(
            self.until(|it, rng| it.walk.attempt(end.clone(), true, rng), rng)?
                && self.until(|it, _| Ok(!it.walk.walker.summary.at_boundary), rng)?,
        )
    }

    /// Runs until something is done. Whenever that is stuck, a message is let go, mostly the latest, or
    /// time passes.
    pub fn until(
        &mut self,
        mut is_done: impl FnMut(&mut Self, &mut Rng) -> Attempt,
        rng: &mut Rng,
    ) -> Attempt {
        for _ in 0..PATIENCE {
            if is_done(self, rng)? {
                return Ok(true);
            } else if self.deliver(rng)? || self.walk.walker.wake()? {
                continue;
            }
            let Some(any) = rng.choice(0..self.held.len()) else {
                break;
            };
            self.held
                .remove(if rng.bool() { any } else { self.held.len() - 1 });
        }
        Ok(false)
    }
}

fn is_among(held: &[(ControllerId, Packet)], to: ControllerId, packet: &Packet) -> bool {
    held.iter().any(|it| it.0 == to && it.1 == *packet)
}
