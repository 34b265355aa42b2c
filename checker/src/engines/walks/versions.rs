//! Version numbers for the writes of a walk, which show which stores are worth guessing.
//!
//! Data is opaque, so a run makes the same moves whatever it writes. A walk therefore gives each write to a
//! line's first word a value of its own. A load that misses the latest one breaks no model yet, but the
//! store that it missed is the guess under which a monitor would see the most.

use cohesim_protocols::Word;
use cohesim_protocols::ir::Type;
use fastrand::Rng;

use crate::model::fabric::{Effect, Event, Op, Response, value_of, with_value};
use crate::model::monitors::witness::Order;
use crate::model::system::{Move, System};

/// The witness takes 1 for its guessed store, and a byte of data cannot hold 255.
const VERSIONS: std::ops::Range<u8> = 2..255;

/// The accesses to the first word of one line.
#[derive(Clone, Default)]
struct History {
    /// The versions in the order of their performing.
    writes: Vec<Write>,
    /// The latest logical time of any access.
    latest: Word,
    /// The versions that a cache has shown before their writes are performed, each with whether a load has
    /// missed it since.
    early: Vec<(u8, bool)>,
}

#[derive(Clone, Copy)]
struct Write {
    version: u8,
    warp: u8,
    at: Word,
    /// Whether a kernel has ended since, after which no load may miss it at any logical time.
    is_sealed: bool,
    /// The length of the run up to the last access that conflicts with this write's place, or 0.
    conflict: usize,
}

#[derive(Clone)]
pub struct Versions<'a> {
    system: &'a System,
    next: u8,
    by_line: Vec<History>,
}

/// A choice of the guessed store, for the first `length` moves of a walk.
pub struct Guess {
    pub line: usize,
    pub length: usize,
    /// The versions that come before the store, or `None` if all do.
    older: Option<Vec<u8>>,
}

impl<'a> Versions<'a> {
    pub fn new(system: &'a System) -> Self {
        Self {
            system,
            next: VERSIONS.start,
            by_line: vec![History::default(); system.fabric.shape.lines],
        }
    }

    /// The version that the next write gets.
    pub fn next(&self) -> u8 {
        self.next
    }

    /// The version of a warp's last write to a line that has been performed.
    pub fn latest_of(&self, line: u8, warp: usize) -> Option<u8> {
        let mut writes = self.by_line[usize::from(line)].writes.iter();
        (writes.rfind(|it| usize::from(it.warp) == warp)).map(|it| it.version)
    }

    /// Whether a load has read a write to this line that is yet to be performed.
    pub fn has_early(&self, line: u8) -> bool {
        !self.by_line[usize::from(line)].early.is_empty()
    }

    /// The move, with the next version as the value of any write that it settles.
    pub fn numbered(&self, mut made: Move) -> Move {
        match &mut made.event {
            _ if !self.system.fabric.protocol.uses.early_values => made.value = self.next,
            Event::Issue(word) => {
                let op = Op::decode(*word);
                if self.system.watches(op) && op.class.kind.writes() {
                    *word = Op {
                        value: self.next,
                        ..op
                    }
                    .encode();
                }
            }
            _ => {}
        }
        made
    }

    /// Notes the last move of a path.
    pub fn note(&mut self, path: &[Move], response: &Response) {
        if path[path.len() - 1].event == Event::EndKernel {
            let writes = self.by_line.iter_mut().flat_map(|it| &mut it.writes);
            writes.for_each(|it| it.is_sealed = true);
        }
        let mut is_used =
            matches!(path[path.len() - 1].event, Event::Issue(op) if Op::decode(op).value != 0);
        for effect in &response.effects {
            let &Effect::Perform {
                op,
                before,
                after,
                at,
            } = effect
            else {
                continue;
            };
            let history = &mut self.by_line[usize::from(op.line)];
            let at = at
                .filter(|_| self.system.order == Order::Logical)
                .unwrap_or(0);
            let value = |data, is_wanted: bool| {
                value_of(data, 0).filter(|_| is_wanted && op.words & 1 == 1)
            };
            if let Some(version) = value(before, op.class.kind.reads()) {
                history.read(version, at, path.len());
            }
            if let Some(version @ 1..) = value(after, op.class.kind.writes()) {
                history.write((version, op.warp), at, path.len());
                is_used |= version == self.next;
            }
        }
        self.next = (self.next + u8::from(is_used)).min(VERSIONS.end - 1);
    }

    fn guess(&self, line: usize, index: usize, length: usize) -> Guess {
        let older = self.by_line[line].writes[..index]
            .iter()
            .map(|it| it.version);
        Guess {
            line,
            length,
            older: Some(older.collect()),
        }
    }

    /// The guesses under which some access is out of date.
    pub fn suspects(&self) -> impl Iterator<Item = Guess> {
        (self.by_line.iter().enumerate()).flat_map(move |(line, history)| {
            let writes = history
                .writes
                .iter()
                .enumerate()
                .filter(|it| it.1.conflict != 0);
            writes.map(move |(index, write)| self.guess(line, index, write.conflict))
        })
    }

    pub fn any_guess(&self, length: usize, rng: &mut Rng) -> Guess {
        let line = rng.usize(..self.by_line.len());
        self.guess(line, rng.usize(..=self.by_line[line].writes.len()), length)
    }
}

impl History {
    fn read(&mut self, version: u8, at: Word, length: usize) {
        self.latest = self.latest.max(at);
        let own = self.writes.iter().rposition(|it| it.version == version);
        let suspect = match own {
            Some(index) if at < self.writes[index].at => index,
            Some(index) => index + 1,
            None if version == 0 => 0,
            None => return self.early.push((version, false)),
        };
        self.early.iter_mut().for_each(|it| it.1 = true);
        // In logical time a load may well come before a write that it follows physically.
        if let Some(write) = self.writes.get_mut(suspect)
            && (write.at <= at || write.is_sealed || own == Some(suspect))
        {
            write.conflict = length;
        }
    }

    fn write(&mut self, (version, warp): (u8, u8), at: Word, length: usize) {
        let conflicts = at < self.latest || self.early.contains(&(version, true));
        let conflict = if conflicts { length } else { 0 };
        self.early.retain(|it| it.0 != version);
        self.latest = self.latest.max(at);
        self.writes.push(Write {
            version,
            warp,
            at,
            is_sealed: false,
            conflict,
        });
    }
}

impl Guess {
    /// The run in which every write is of 0.
    pub fn none(length: usize) -> Self {
        Self {
            line: 0,
            length,
            older: None,
        }
    }

    /// A move of the walk, with 0 or 1 in place of each version.
    pub fn relabelled(&self, system: &System, made: &Move) -> Move {
        let value = |line: usize, version: u8| {
            // A victim is the write that the guessed store replaces.
            let is_marked = self.older.as_ref().is_some_and(|older| match system.order {
                Order::Partial => older.last() == Some(&version),
                _ => !older.contains(&version),
            });
            u8::from(line == self.line && version != 0 && is_marked)
        };
        let relabel_op = |word: &mut Word| {
            let op = Op::decode(*word);
            *word = Op {
                value: value(op.line.into(), op.value),
                ..op
            }
            .encode();
        };
        let mut made = Move {
            value: value(self.line, made.value),
            ..made.clone()
        };
        match &mut made.event {
            Event::Issue(op) => relabel_op(op),
            Event::Deliver(packet) => {
                let line = packet.line.map_or(self.line, |line| line as usize);
                system.fabric.visit_packet(
                    packet,
                    &mut |ty, word| match (ty, value_of(*word, 0)) {
                        (Type::Op, _) => relabel_op(word),
                        (Type::Data, Some(version @ 1..)) => {
                            let least = u8::from(line == self.line) * system.order.least_value();
                            *word = with_value(*word, 0, least + value(line, version))
                        }
                        _ => {}
                    },
                );
            }
            _ => {}
        }
        made
    }
}
