//! A state's successors and its own checks, from the tables alone.
//!
//! This is the hot loop. Routes with nothing to offer are skipped through a bit mask, and edges are
//! gathered before any is followed, which spares most unpredictable branches.

use serde::{Deserialize, Serialize};

use super::tables::{Edge, FULL, Feed, Group, Id, Miss, PRUNED, Tables, Update};
use crate::report::Kind;
use crate::system::{PartId, Route, RouteKind, Summary};

/// Builds each successor from its parent.
pub trait Sink {
    type Draft;

    fn begin(&mut self, edge: &Edge) -> Self::Draft;

    /// The new id may be a code for a stop, if the successor turns out not to be real.
    fn update(&mut self, draft: &mut Self::Draft, update: Update);

    fn end(&mut self, draft: Self::Draft, is_real: bool) -> Result<(), Miss>;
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

/// How many edges of a group are gathered without asking how many it has.
const AT_ONCE: usize = 4;

/// Routes are handled 64 at a time, as bit masks.
struct RouteBlock {
    /// The sources of the internal routes, with each route's bit.
    internal: Vec<(PartId, u64)>,
    issues: u64,
    ends_kernel: u64,
    /// The routes that are neither internal nor ever barred.
    free: u64,
}

#[derive(Default)]
pub struct Expander {
    blocks: Vec<RouteBlock>,
    edges: Vec<u32>,
}

impl Expander {
    pub fn new(tables: &Tables<'_>) -> Self {
        let block = |routes: &[Route]| {
            let bits = |kinds: &[RouteKind]| {
                routes.iter().enumerate().fold(0, |bits, (at, route)| {
                    bits | u64::from(kinds.contains(&route.kind)) << at
                })
            };
            let internal = routes
                .iter()
                .enumerate()
                .filter(|(_, route)| route.kind.is_internal());
            RouteBlock {
                internal: internal
                    .map(|(at, route)| (route.source, 1 << at))
                    .collect(),
                issues: bits(&[RouteKind::Issue]),
                ends_kernel: bits(&[RouteKind::EndKernel]),
                free: bits(&[RouteKind::Evict, RouteKind::Tick, RouteKind::Elapse]),
            }
        };
        Self {
            blocks: tables.system.routes.chunks(64).map(block).collect(),
            edges: Vec::new(),
        }
    }

    /// Gives `sink` the successors of `ids`, or only those of internal moves. After a miss some
    /// have been given, and will be given again.
    #[inline(always)]
    pub fn expand(
        &mut self,
        tables: &Tables<'_>,
        ids: &[Id],
        only_internal: bool,
        sink: &mut impl Sink,
    ) -> Result<Expansion, Miss> {
        let (summary, conflict) = tables.survey(ids);
        let (mut flags, mut transitions, count) =
            self.gather(tables, ids, summary, only_internal)?;
        let mut pruned = 0;
        for &edge in &self.edges[..count] {
            let edge = &tables.edges[edge as usize];
            let mut draft = sink.begin(edge);
            let mut update = tables.feed(edge.feed, ids)?;
            sink.update(&mut draft, update);
            // Only the witness prunes, and it is fed last.
            for feed in edge.more.0..edge.more.1 {
                if update.new > PRUNED {
                    break;
                }
                update = tables.feed(tables.feeds[feed as usize], ids)?;
                sink.update(&mut draft, update);
            }
            let is_real = update.new < PRUNED;
            if update.new >= FULL {
                flags |= edge.stopped(update.new);
            } else {
                flags |= edge.role & Group::MOVES_ON;
                pruned |= edge.role * u64::from(!is_real);
            }
            transitions += u64::from(is_real);
            sink.end(draft, is_real)?;
        }
        let quiet = !(summary.unfinished | summary.at_boundary | (flags & Group::REFUSES != 0));
        let failures = flags >> Group::FAILURES_AT;
        let flaw = if conflict {
            Some(Flaw::State(Kind::Invariant))
        } else if !quiet & (flags & Group::MOVES_ON == 0) {
            Some(Flaw::State(Kind::Deadlock))
        } else {
            (failures != 0).then(|| Flaw::Move(failures.trailing_zeros()))
        };
        // Where a move chooses the value, the same move with the other one goes on.
        let is_pruned =
            tables.system.fabric.protocol.uses.early_values & (pruned & Group::MOVES_ON != 0);
        Ok(Expansion {
            transitions,
            flaw,
            settles: quiet | is_pruned | (flags & Group::ESCAPES != 0),
        })
    }

    /// Lists the edges of every route. Gives the flags, the idle moves and the number of edges.
    #[inline(never)]
    fn gather(
        &mut self,
        tables: &Tables<'_>,
        ids: &[Id],
        summary: Summary,
        only_internal: bool,
    ) -> Result<(u64, u64, usize), Miss> {
        let (mut flags, mut idle, mut count) = (0, 0, 0);
        for (number, (block, lookups)) in self
            .blocks
            .iter()
            .zip(tables.lookups.chunks(64))
            .enumerate()
        {
            let if_allowed = |kind, routes: u64| routes * u64::from(summary.allows(kind));
            // An empty channel and a running kernel have nothing to deliver.
            let internal = block.internal.iter().fold(0, |busy, &(source, bit)| {
                busy | if ids[source] == 0 { 0 } else { bit }
            });
            let mut routes = internal | if_allowed(RouteKind::Issue, block.issues);
            if !only_internal {
                routes |= block.free | if_allowed(RouteKind::EndKernel, block.ends_kernel);
            }
            while routes != 0 {
                let at = routes.trailing_zeros() as usize;
                routes &= routes - 1;
                let lookup = &lookups[at];
                let (source, controller) = (ids[lookup.route.source], ids[lookup.route.controller]);
                let Some(group) = lookup.groups.get(source, controller).map(Group) else {
                    return Err(Miss::Group {
                        route: 64 * number + at,
                        source,
                        controller,
                    });
                };
                flags |= group.0;
                idle += group.idle();
                let edges = if only_internal && internal >> at & 1 == 0 {
                    0
                } else {
                    group.edges()
                };
                match self.edges.get_mut(count..count + AT_ONCE) {
                    Some(room) if edges <= AT_ONCE => room
                        .copy_from_slice(&[0, 1, 2, 3].map(|offset| group.first_edge() + offset)),
                    _ => list_edges(&mut self.edges, count, group),
                }
                count += edges;
            }
        }
        Ok((flags, idle, count))
    }
}

#[cold]
fn list_edges(edges: &mut Vec<u32>, count: usize, group: Group) {
    edges.truncate(count);
    edges.extend((group.first_edge()..).take(group.edges()));
    edges.resize(edges.capacity(), 0);
}

impl Tables<'_> {
    #[inline(always)]
    pub fn feed(&self, Feed { part, batch }: Feed, ids: &[Id]) -> Result<Update, Miss> {
        let old = ids[part as PartId];
        match self.columns[part as PartId].absorbed.get(batch, old) {
            Some(new) => Ok(Update { part, old, new }),
            None => Err(Miss::Absorb {
                part: part as PartId,
                id: old,
                batch,
            }),
        }
    }

    /// The summary of a whole state, and whether it has a writer beside a reader.
    #[inline(always)]
    pub fn survey(&self, ids: &[Id]) -> (Summary, bool) {
        let (controllers, warps) = (
            self.system.fabric.controllers().end,
            self.system.warp_part(0),
        );
        let (mut all, mut twice) = (0, 0);
        for (column, &id) in self.columns[..controllers].iter().zip(ids) {
            let own = column.summaries[id as usize];
            twice |= all & own;
            all |= own;
        }
        for (column, &id) in self.columns[warps..].iter().zip(&ids[warps..]) {
            all |= column.summaries[id as usize];
        }
        let summary = Summary::from_bits(all);
        let is_shared = Summary::from_bits(twice).readable & summary.writable != 0;
        (summary, is_shared && self.has_conflict(ids))
    }

    #[inline(never)]
    fn has_conflict(&self, ids: &[Id]) -> bool {
        let of =
            |part: PartId| Summary::from_bits(self.columns[part].summaries[ids[part] as usize]);
        self.system.sharing_conflict(of).is_some()
    }
}
