//! Successor generation by table lookup, with the safety checks of the expanded state.
//!
//! This is the hot loop of the search.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::groups::{Code, CodeChange, Groups, Tuple};
use super::move_set::{MoveSet, PRUNED, stop_flags};
use super::successors::{GroupEdge, MoveClass, SuccessorTables};
use crate::model::system::System;
use crate::report::Kind;

/// Builds each successor from its parent and the changes of one move. No change is to a stop code.
pub trait SuccessorBuilder {
    type Partial;

    fn begin(&mut self, edge: &GroupEdge) -> Self::Partial;

    fn update(&mut self, partial: &mut Self::Partial, change: CodeChange);

    /// `None` if it needs a missing table entry.
    fn end(&mut self, partial: Self::Partial) -> Option<()>;
}

/// What is wrong at a state. Failures are ordered by the length of their traces, then by kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SafetyFailure {
    State(Kind),
    /// A move of the state fails. The number is that of the failure's kind.
    Move(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Expansion {
    pub transitions: u64,
    pub failure: Option<SafetyFailure>,
    /// The state is quiescent, or a bound or the witness keeps the search from following a move.
    pub is_quiescent_or_cut: bool,
}

/// Gives `builder` the successors of a state, or only those of internal moves. `None` if a table
/// entry is missing: the caller must then discard the successors so far, fill the tables and try
/// again.
#[inline(always)]
pub fn expand(
    (system, groups, successors): (&System, &Groups, &SuccessorTables),
    codes: &[Code],
    only_internal: bool,
    builder: &mut impl SuccessorBuilder,
) -> Option<Expansion> {
    let (summary, conflict) = groups.summarise(system, codes);
    let is_busy = summary.unfinished | summary.at_boundary;
    let class = match (only_internal, is_busy) {
        (false, _) => MoveClass::Other,
        (true, true) => MoveClass::Internal,
        // Issues are tried but not followed, since a state in which one stalls is not quiescent.
        (true, false) => MoveClass::Issue,
    };
    let mut expander = Expander {
        successors,
        codes,
        unwanted: u64::from(only_internal) * MoveSet::STALLS,
        flags: 0,
        pruned: 0,
        transitions: 0,
    };
    let barring = summary.bits();
    for (table, &code) in successors.by_group.iter().zip(codes) {
        let entry = table.entry(code, barring)?;
        expander.follow(
            entry.edges.up_to(class),
            entry.flags,
            entry.self_loops.into(),
            builder,
        )?;
        for &remote in &successors.remote_actions[entry.remote_actions.up_to(class)] {
            let moves = successors.remote_moves(remote, codes)?;
            expander.follow(moves.range(), moves.0, moves.self_loops(), builder)?;
        }
    }
    let Expander {
        flags,
        pruned,
        transitions,
        ..
    } = expander;
    let is_quiescent = !(is_busy | (flags & MoveSet::STALLS != 0));
    let failures = flags >> MoveSet::FAILURES_AT;
    let failure = if conflict {
        Some(SafetyFailure::State(Kind::Invariant))
    } else if !is_quiescent & (flags & MoveSet::INTERNAL == 0) {
        Some(SafetyFailure::State(Kind::Deadlock))
    } else {
        (failures != 0).then(|| SafetyFailure::Move(failures.trailing_zeros()))
    };
    // Where a move chooses the value that it writes, the same move with the other value goes on.
    let is_pruned = system.fabric.protocol.uses.early_values & (pruned & MoveSet::INTERNAL != 0);
    Some(Expansion {
        transitions,
        failure,
        is_quiescent_or_cut: is_quiescent | is_pruned | (flags & MoveSet::INTERNAL_CUT != 0),
    })
}

/// What a state's moves have shown so far.
struct Expander<'a> {
    successors: &'a SuccessorTables,
    codes: &'a [Code],
    /// The kinds of move whose successors are dropped.
    unwanted: u64,
    flags: u64,
    /// The kinds of the moves that the witness has pruned.
    pruned: u64,
    transitions: u64,
}

impl Expander<'_> {
    #[inline(always)]
    fn follow(
        &mut self,
        edges: Range<usize>,
        flags: u64,
        self_loops: u64,
        builder: &mut impl SuccessorBuilder,
    ) -> Option<()> {
        self.flags |= flags;
        self.transitions += self_loops;
        for edge in &self.successors.edges[edges] {
            let updates = &self.successors.remote_updates[edge.remote_updates()];
            // Under a cap most moves are pruned, so nothing is built until all of a move is known.
            let mut highest = edge.own.new;
            for &update in updates {
                highest = highest.max(self.successors.apply(update, self.codes)?.new);
            }
            if highest < PRUNED {
                self.flags |= edge.kind_flags & MoveSet::INTERNAL;
                self.transitions += 1;
                if edge.kind_flags & self.unwanted == 0 {
                    let mut partial = builder.begin(edge);
                    for &update in updates {
                        builder.update(&mut partial, self.successors.apply(update, self.codes)?);
                    }
                    builder.end(partial)?;
                }
            } else if highest == PRUNED {
                self.flags |= edge.kind_flags & MoveSet::INTERNAL;
                self.pruned |= edge.kind_flags;
            } else {
                self.flags |= stop_flags(edge.kind_flags, highest);
            }
        }
        Some(())
    }
}

/// Adds each successor's codes to a list, neither permuted nor packed.
pub struct ListingBuilder<'a> {
    pub parent: &'a [Code],
    pub states: Vec<Code>,
}

impl SuccessorBuilder for ListingBuilder<'_> {
    type Partial = Tuple;

    fn begin(&mut self, edge: &GroupEdge) -> Tuple {
        let mut codes = Tuple::from_slice(self.parent);
        self.update(&mut codes, edge.own);
        codes
    }

    fn update(&mut self, codes: &mut Tuple, change: CodeChange) {
        codes[change.group as usize] = change.new;
    }

    fn end(&mut self, codes: Tuple) -> Option<()> {
        self.states.extend_from_slice(&codes);
        Some(())
    }
}
