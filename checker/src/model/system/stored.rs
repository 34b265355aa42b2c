//! A part's value as checkpoints hold it and processes send it.
//!
//! This is a stored format, in postcard's encoding. It is kept apart from [`Part`] so that that
//! may change; the sample checkpoint in the tests pins it, and the meaning of its words.

use cohesim_protocols::{HeldEvent, Line, Word};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::System;
use super::boundary::Boundary;
use super::parts::{Part, PartId};
use crate::model::drivers::any_program::{Outstanding, Warp};
use crate::model::drivers::lifecycle::Lifecycle;
use crate::model::fabric::{Channel, Controller, Op, Packet};
use crate::model::monitors::witness::Witness;

#[derive(Serialize, Deserialize)]
pub enum Stored {
    /// Its words, and each parked event with its queue and that queue's line.
    Controller(Vec<Word>, Vec<(usize, Option<Line>, StoredEvent<Word>)>),
    Channel(Vec<StoredEvent<Option<usize>>>),
    /// Each operation, whether it is performed, whether it is completed, and its time.
    Warp(Vec<(Word, bool, bool, Word)>),
    BeforeWrite(Vec<Word>),
    /// The guessed store's line and time, and whether it is sealed.
    AfterWrite(u8, Word, bool),
    /// The stage, and the controllers that are due.
    Boundary(usize, u64),
    /// The operations and the messages.
    InFlight(u8, u8),
}

/// Is added to the number of a message that has crossed a network that is `fifo on arrival`.
const CROSSED: usize = 1 << 16;

/// The number of a trigger or a message, its line, its sender and its arguments.
type StoredEvent<Sender> = (usize, Option<Line>, Sender, Vec<Word>);

impl From<&Part> for Stored {
    fn from(part: &Part) -> Self {
        match *part {
            Part::Controller(Controller {
                ref words,
                ref parked,
            }) => {
                let held =
                    |it: &HeldEvent| (it.trigger.index(), it.line, it.sender, it.args.to_vec());
                let parked = parked.iter().map(|it| (it.0, it.1, held(&it.2)));
                Self::Controller(words.clone(), parked.collect())
            }
            Part::Channel(ref channel) => {
                let packet = |it: &Packet| {
                    (
                        it.message + usize::from(it.has_crossed) * CROSSED,
                        it.line,
                        it.sender,
                        it.args.to_vec(),
                    )
                };
                Self::Channel(channel.0.iter().map(packet).collect())
            }
            Part::Warp(ref warp) => {
                let entry = |it: &Outstanding| {
                    (
                        it.op.encode(),
                        it.life.performed,
                        it.life.completed,
                        it.time,
                    )
                };
                Self::Warp(warp.0.iter().map(entry).collect())
            }
            Part::Witness(Witness::Before(ref latest)) => Self::BeforeWrite(latest.clone()),
            Part::Witness(Witness::After { line, at, sealed }) => {
                Self::AfterWrite(line, at, sealed)
            }
            Part::Boundary(Boundary { stage, due }) => Self::Boundary(stage, due),
            Part::InFlight(count) => Self::InFlight(count.operations, count.messages),
            Part::Thread(_) | Part::Ghosts(_) => unreachable!("no stored search has {part:?}"),
        }
    }
}

impl Stored {
    /// A hash of this as the value of `part`, which is the same in every run.
    pub fn zobrist(&self, part: PartId) -> u64 {
        // As a seed, the part would only be XORed into a short value, and the hashes of two parts collide.
        xxh3_64(&postcard::to_allocvec(&(part, self)).expect("numbers and lists always encode"))
    }

    /// `None` if it cannot be a value of `part`.
    pub fn into_part(self, system: &System, part: PartId) -> Option<Part> {
        let protocol = &system.fabric.protocol;
        Some(match (self, system.initial_part(part)) {
            (Self::Controller(words, parked), Part::Controller(initial))
                if words.len() == initial.words.len() =>
            {
                let held = |(queue, on, (trigger, line, sender, args)): (_, _, StoredEvent<_>)| {
                    let event = HeldEvent {
                        trigger: protocol.triggers().nth(trigger)?,
                        line,
                        sender,
                        args: args.into(),
                    };
                    Some((queue, on, event))
                };
                let parked = parked.into_iter().map(held).collect::<Option<_>>()?;
                Part::Controller(Controller { words, parked })
            }
            (Self::Channel(packets), Part::Channel(_)) => {
                let packet = |(message, line, sender, args): StoredEvent<_>| {
                    (message % CROSSED < protocol.messages.len()).then(|| Packet {
                        message: message % CROSSED,
                        has_crossed: message >= CROSSED,
                        line,
                        sender,
                        args: args.into(),
                    })
                };
                Part::Channel(Channel(
                    packets.into_iter().map(packet).collect::<Option<_>>()?,
                ))
            }
            (Self::Warp(entries), Part::Warp(_)) => {
                let entry = |(op, performed, completed, time)| Outstanding {
                    op: Op::decode(op),
                    life: Lifecycle {
                        performed,
                        completed,
                    },
                    time,
                };
                Part::Warp(Warp(entries.into_iter().map(entry).collect()))
            }
            (Self::BeforeWrite(latest), Part::Witness(_)) => Part::Witness(Witness::Before(latest)),
            (Self::AfterWrite(line, at, sealed), Part::Witness(_)) => {
                Part::Witness(Witness::After { line, at, sealed })
            }
            (Self::Boundary(stage, due), Part::Boundary(_)) => {
                Part::Boundary(Boundary { stage, due })
            }
            _ => return None,
        })
    }
}
