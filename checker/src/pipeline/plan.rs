//! Which climbs a check makes, and the budget of states of each of their rungs.

use cohesim_protocols::{Dimension, Issue, Protocol, Shape};

use super::floor;
use super::ladder::{Climb, rungs_where};
use super::rung::{monitor_of, symbolic_monitor};
use crate::model::system::{Monitor, lines_to_watch};
use crate::report::{Subject, ViewProof};
use crate::settings::{Cap, Configuration, Options};

/// Why a configuration is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The proof of the promise on a listed shape, whose other searches are made in full elsewhere.
    Listed,
    ThreeWarps,
    /// Warps in roles, on the rungs that were too large for the free warps of the entry with this index.
    StandIn(usize),
    /// Warps in the roles that one kind of fault needs.
    Cast,
    TwoLines,
    ThreeWords,
    LittleRoom,
    CrossedWrites,
    ManyCaches,
}

pub struct Entry {
    pub climb: Climb,
    pub purpose: Purpose,
}

/// The rules by which the climbs of one check are chosen.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub protocol: &'a Protocol,
    pub options: &'a Options,
    /// The `queue` of the floor's shapes.
    queue: usize,
    /// The proofs for any number of caches, whose shapes the floor need not prove again.
    proofs: &'a [ViewProof],
}

impl<'a> Planner<'a> {
    pub fn new(
        protocol: &'a Protocol,
        options: &'a Options,
        listed: &[Shape],
        proofs: &'a [ViewProof],
    ) -> Self {
        Self {
            protocol,
            options,
            queue: floor::queue(listed),
            proofs,
        }
    }

    /// Whether the search on integers leaves something to prove: other times, or a weak model.
    fn needs_symbolic_search(&self) -> bool {
        match self.protocol.uses.time {
            true => self.options.zones,
            false => self.has_own_monitor(),
        }
    }

    fn has_own_monitor(&self) -> bool {
        symbolic_monitor(self.protocol, self.options) != Monitor::Witness
    }

    /// Adds a climb if it is needed, and gives the index of the entry that stands for it.
    fn add(
        &self,
        entries: &mut Vec<Entry>,
        mut configuration: Configuration,
        subject: Subject,
        purpose: Purpose,
    ) -> Option<usize> {
        if subject == Subject::Safety && !self.needs_symbolic_search() {
            return None;
        } else if purpose != Purpose::Listed {
            configuration.shape.queue = self.queue;
            if subject == Subject::Safety
                && self.proofs.iter().any(|it| it.covers(configuration.shape))
            {
                return None;
            }
        }
        let is_same =
            |it: &Entry| (&it.climb.configuration, it.climb.subject) == (&configuration, subject);
        entries.iter().position(is_same).or_else(|| {
            let mut climb = Climb::new(self.protocol, configuration, subject);
            climb.due = rungs_where(|cap| self.searches(purpose, cap));
            entries.push(Entry { climb, purpose });
            Some(entries.len() - 1)
        })
    }

    pub fn add_listed(&self, entries: &mut Vec<Entry>, shapes: &[Shape]) {
        let has_wide_instructions =
            self.protocol.uses.time && self.protocol.issue != Issue::Relaxed;
        for &shape in (shapes.iter()).filter(|_| self.has_own_monitor() || has_wide_instructions) {
            let configuration = Configuration::unrestricted(shape);
            self.add(entries, configuration, Subject::Safety, Purpose::Listed);
        }
    }

    pub fn add_floor(&self, entries: &mut Vec<Entry>) {
        let protocol = self.protocol;
        let is_causal = matches!(
            monitor_of(protocol, self.options),
            Some(Monitor::Causality(_))
        );
        let mut add =
            |configuration, subject, purpose| self.add(entries, configuration, subject, purpose);
        // Within a rung the order is this one: proofs first, and stand-ins after what they stand in for.
        for subject in [Subject::Safety, Subject::Progress] {
            for (configuration, stand_ins) in floor::three_warps(protocol) {
                let whole = add(configuration, subject, Purpose::ThreeWarps);
                let whole = whole.filter(|_| is_causal && subject == Subject::Safety);
                for (whole, stand_in) in itertools::iproduct!(whole, stand_ins) {
                    add(stand_in, subject, Purpose::StandIn(whole));
                }
            }
            for configuration in floor::two_lines(protocol) {
                add(configuration, subject, Purpose::TwoLines);
            }
            for configuration in floor::three_words(protocol) {
                add(configuration, subject, Purpose::ThreeWords);
            }
            for configuration in [
                floor::four_warps(protocol),
                floor::busy_neighbours(protocol),
            ]
            .concat()
            {
                if is_causal && subject == Subject::Safety {
                    add(configuration, subject, Purpose::Cast);
                }
            }
        }
        for configuration in floor::little_room(protocol) {
            add(configuration, Subject::Progress, Purpose::LittleRoom);
        }
        for configuration in floor::crossed_writes(protocol) {
            add(configuration, Subject::Progress, Purpose::CrossedWrites);
        }
    }

    /// Adds so many caches under one parent, and if it `proves`, the proof on them too.
    pub fn add_caches(
        &self,
        entries: &mut Vec<Entry>,
        (level, caches): (Dimension, usize),
        proves: bool,
    ) {
        for subject in proves
            .then_some(Subject::Safety)
            .into_iter()
            .chain([Subject::Progress])
        {
            let configuration = floor::many_caches(level, caches);
            self.add(entries, configuration, subject, Purpose::ManyCaches);
        }
    }

    /// Whether a climb has a rung with this cap.
    fn searches(&self, purpose: Purpose, cap: Option<Cap>) -> bool {
        let is_low = matches!(cap, Some(Cap::Traffic(..=2)));
        match (purpose, cap) {
            _ if self.options.quick => is_low,
            (Purpose::ManyCaches, _) => is_low,
            // A listed shape is small, and must be covered with one operation in flight anyway.
            (Purpose::Listed, Some(Cap::Traffic(most))) => most == 2,
            // Roles are there to let several operations overlap.
            (Purpose::StandIn(_) | Purpose::Cast, Some(Cap::Operations(most))) => most >= 2,
            _ => true,
        }
    }

    /// Whether a search on integers needs the witness, since no symbolic search covers its values.
    pub fn has_witness(&self, purpose: Purpose) -> bool {
        !self.needs_symbolic_search()
            && !matches!(purpose, Purpose::LittleRoom | Purpose::CrossedWrites)
    }

    /// The states that a rung may have. A proof on a listed shape must finish with one operation in flight.
    pub fn budget(&self, entry: &Entry, cap: Option<Cap>) -> Option<u64> {
        let (subject, has_times) = (entry.climb.subject, self.protocol.uses.time);
        // A symbolic state costs more than one on integers, and most if it has times.
        let base = match subject {
            Subject::Progress => 600_000,
            Subject::Safety if has_times => 100_000,
            Subject::Safety => 300_000,
        };
        let is_first = cap == Some(Cap::Operations(1));
        let is_traffic = matches!(cap, Some(Cap::Traffic(_)));
        let factor = match entry.purpose {
            _ if self.options.quick => return Some(base / 8),
            Purpose::Listed if is_first => return None,
            Purpose::Listed => 4,
            // Most faults show with three warps, and a search with the witness has no other beside it.
            Purpose::ThreeWarps if is_first && subject == Subject::Safety => 3,
            Purpose::ThreeWarps if self.has_witness(entry.purpose) && is_traffic => 4,
            // Its cycles need four writes in flight, which with integer times no budget reaches.
            Purpose::CrossedWrites if !has_times && !is_traffic => 4,
            Purpose::TwoLines | Purpose::ThreeWarps | Purpose::LittleRoom
                if cap == Some(Cap::Traffic(1)) =>
            {
                3
            }
            _ => 1,
        };
        // Each line that is watched has a search of its own.
        let shape = entry.climb.configuration.shape;
        let searches = match subject {
            Subject::Safety => lines_to_watch(self.protocol, shape, self.options).len(),
            Subject::Progress => 1,
        };
        Some(factor * base / searches as u64)
    }
}
