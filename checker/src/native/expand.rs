//! A state's successors and its own checks, from the tables alone.

use super::tables::{FULL, Id, Miss, PRUNED, Tables};
use crate::report::Kind;
use crate::system::{PartId, RouteKind, Summary};

/// The most parts that one move changes: every channel, every warp, and a few more.
const MOST_CHANGES: usize = 256;

/// Takes each successor, as the parts that may have changed and their new ids.
pub trait Sink {
    fn successor(&mut self, changes: &[(u32, Id)]) -> Result<(), Miss>;
}

/// What is wrong at a state. The order is that of the traces' lengths, then of the kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

pub struct Expander {
    changes: [(u32, Id); MOST_CHANGES],
}

impl Default for Expander {
    fn default() -> Self {
        Self {
            changes: [(0, 0); MOST_CHANGES],
        }
    }
}

impl Expander {
    /// Gives `sink` the successors of `ids`, or only those of internal moves. After a miss some
    /// have been given, and will be given again.
    #[inline]
    pub fn expand<const ONLY_INTERNAL: bool>(
        &mut self,
        tables: &Tables<'_>,
        ids: &[Id],
        sink: &mut impl Sink,
    ) -> Result<Expansion, Miss> {
        let (summary, conflict) = tables.survey(ids);
        let mut found = Expansion::default();
        let (mut moves_on, mut refuses, mut failure) = (false, false, u32::MAX);
        for (index, (route, grid)) in tables.system.routes.iter().zip(&tables.routes).enumerate() {
            let (source, controller) = (ids[route.source], ids[route.controller]);
            let internal = route.kind.is_internal();
            // An empty channel and a running kernel have nothing to deliver.
            if if internal {
                source == 0
            } else {
                !summary.allows(route.kind)
            } {
                continue;
            }
            let group = grid.get(source, controller).ok_or(Miss::Group {
                route: index,
                source,
                controller,
            })?;
            let group = tables.groups[group as usize];
            moves_on |= internal & group.moves;
            refuses |= (route.kind == RouteKind::Issue) & group.stalls;
            found.settles |= internal & group.escapes;
            failure = failure.min(u32::from(group.failure).wrapping_sub(1));
            found.transitions += u64::from(group.idle);
            if ONLY_INTERNAL && !internal {
                continue;
            }
            'edges: for edge in &tables.edges[group.first_edge as usize..][..group.edges.into()] {
                self.changes[0] = (route.controller as u32, edge.controller);
                self.changes[1] = (route.source as u32, edge.source);
                // A controller that moves by itself is its own source.
                let mut count = 1 + usize::from(route.source != route.controller);
                for feed in &tables.feeds[edge.first_feed as usize..][..edge.feeds as usize] {
                    let (part, batch) = (feed.part as PartId, feed.batch);
                    let id = ids[part];
                    let next = tables.columns[part]
                        .absorbed
                        .get(batch, id)
                        .ok_or(Miss::Absorb { part, id, batch })?;
                    if next == FULL {
                        refuses |= route.kind == RouteKind::Issue;
                        continue 'edges;
                    }
                    if next >= PRUNED {
                        moves_on |= internal;
                        // Where a move chooses the value, the same move with the other one goes on.
                        found.settles |=
                            internal && tables.system.fabric.protocol.uses.early_values;
                        failure = failure.min(next.checked_sub(FULL + 1).unwrap_or(u32::MAX));
                        continue 'edges;
                    }
                    self.changes[count % MOST_CHANGES] = (feed.part, next);
                    count += 1;
                }
                moves_on |= internal;
                found.transitions += 1;
                sink.successor(&self.changes[..count])?;
            }
        }
        let quiet = !(summary.unfinished | summary.at_boundary | refuses);
        found.settles |= quiet;
        found.flaw = if conflict {
            Some(Flaw::State(Kind::Invariant))
        } else if !quiet && !moves_on {
            Some(Flaw::State(Kind::Deadlock))
        } else {
            (failure != u32::MAX).then_some(Flaw::Move(failure))
        };
        Ok(found)
    }
}

impl Tables<'_> {
    /// The summary of a whole state, and whether it has a writer beside a reader.
    #[inline]
    pub fn survey(&self, ids: &[Id]) -> (Summary, bool) {
        let of = |part: PartId| self.columns[part].summaries[ids[part] as usize];
        let (mut summary, mut shared) = (Summary::default(), 0);
        for controller in self.system.fabric.controllers().map(of) {
            shared |= summary.readable & controller.readable;
            summary = summary.join(controller);
        }
        let summary = (self.system.warp_part(0)..ids.len())
            .map(of)
            .fold(summary, Summary::join);
        (
            summary,
            shared & summary.writable != 0 && self.system.sharing_conflict(of).is_some(),
        )
    }
}
