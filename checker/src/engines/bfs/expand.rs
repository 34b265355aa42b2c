//! A state's successors and its own checks, from the menus alone.
//!
//! This is the hot loop.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bundles::{Code, Recode};
use super::group::{Group, PRUNED, stopped};
use super::menus::{Class, Edge, Menus};
use super::shared::Shared;
use crate::report::Kind;

/// Builds each successor from its parent.
pub trait Sink {
    type Draft;

    fn begin(&mut self, edge: &Edge) -> Self::Draft;

    fn update(&mut self, draft: &mut Self::Draft, change: Recode);

    /// Only if the move leads somewhere. `None` if it needs a missing table entry.
    fn end(&mut self, draft: Self::Draft) -> Option<()>;
}

/// What is wrong at a state. The order is that of the traces' lengths, then of the kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Flaw {
    State(Kind),
    /// One of its moves fails; the number orders the kinds.
    Move(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Expansion {
    pub transitions: u64,
    pub flaw: Option<Flaw>,
    /// Nothing is left to do, or the state's way on is outside the search.
    pub settles: bool,
}

/// Gives `sink` the successors of a state, or only those of internal moves. `None` if a table entry
/// is missing; then some have been given, and will be given again.
#[inline(always)]
pub fn expand(
    shared: &Shared<'_>,
    codes: &[Code],
    only_internal: bool,
    sink: &mut impl Sink,
) -> Option<Expansion> {
    let (system, menus) = (shared.tables.system, &shared.menus);
    let (summary, conflict) = shared.bundles.survey(system, codes);
    let is_busy = summary.unfinished | summary.at_boundary;
    let class = match (only_internal, is_busy) {
        (false, _) => Class::Other,
        (true, true) => Class::Internal,
        // They are only tried, since a state that refuses one is not quiet.
        (true, false) => Class::Issue,
    };
    let mut moves = Moves {
        menus,
        codes,
        unwanted: u64::from(only_internal) * Group::REFUSES,
        flags: 0,
        pruned: 0,
        transitions: 0,
    };
    let barring = summary.bits();
    for (column, &code) in menus.columns.iter().zip(codes) {
        let menu = column.menu(code, barring)?;
        moves.follow(menu.edges.up_to(class), menu.flags, menu.idle.into(), sink)?;
        for &call in &menus.calls[menu.calls.up_to(class)] {
            let group = menus.answer(call, codes)?;
            moves.follow(group.range(), group.0, group.idle(), sink)?;
        }
    }
    let Moves {
        flags,
        pruned,
        transitions,
        ..
    } = moves;
    let quiet = !(is_busy | (flags & Group::REFUSES != 0));
    let failures = flags >> Group::FAILURES_AT;
    let flaw = if conflict {
        Some(Flaw::State(Kind::Invariant))
    } else if !quiet & (flags & Group::MOVES_ON == 0) {
        Some(Flaw::State(Kind::Deadlock))
    } else {
        (failures != 0).then(|| Flaw::Move(failures.trailing_zeros()))
    };
    // Where a move chooses the value, the same move with the other one goes on.
    let is_pruned = system.fabric.protocol.uses.early_values & (pruned & Group::MOVES_ON != 0);
    Some(Expansion {
        transitions,
        flaw,
        settles: quiet | is_pruned | (flags & Group::ESCAPES != 0),
    })
}

/// What a state's moves have shown so far.
struct Moves<'a> {
    menus: &'a Menus,
    codes: &'a [Code],
    /// The roles of moves whose successors are dropped.
    unwanted: u64,
    flags: u64,
    /// The roles of the moves that the witness has pruned.
    pruned: u64,
    transitions: u64,
}

impl Moves<'_> {
    #[inline(always)]
    fn follow(
        &mut self,
        edges: Range<usize>,
        flags: u64,
        idle: u64,
        sink: &mut impl Sink,
    ) -> Option<()> {
        self.flags |= flags;
        self.transitions += idle;
        for edge in &self.menus.edges[edges] {
            let (mut draft, mut highest) = (sink.begin(edge), edge.own.new);
            for &feed in &self.menus.feeds[edge.feeds()] {
                let change = self.menus.feed(feed, self.codes)?;
                sink.update(&mut draft, change);
                highest = highest.max(change.new);
            }
            if highest < PRUNED {
                self.flags |= edge.role & Group::MOVES_ON;
                self.transitions += 1;
                if edge.role & self.unwanted == 0 {
                    sink.end(draft)?;
                }
            } else if highest == PRUNED {
                self.flags |= edge.role & Group::MOVES_ON;
                self.pruned |= edge.role;
            } else {
                self.flags |= stopped(edge.role, highest);
            }
        }
        Some(())
    }
}
