//! A canonical form of a protocol, for hashes that are the same on every machine and compiler.
//!
//! `std::hash::Hash` promises neither, so the lowered form is serialised. Its `Serialize` leaves out
//! layout, parameters (which are folded into the rules), and the constants that no proof depends on:
//! the periods of events, the weights and the seed of choices, and the length of each lease that is longer than 1.

use serde::{Serialize, Serializer};

use super::numbers::Table;
use super::protocol::Protocol;
use super::rule::{Binary, Expr, Rule, Unary};
use crate::semantics::issue::Issue;

/// A construct that a protocol does not use leaves no mark on its hash.
#[derive(Serialize)]
struct Meaning<Base, More> {
    base: Base,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<More>,
    #[serde(skip_serializing_if = "Option::is_none")]
    core_issue: Option<Issue>,
}

impl Protocol {
    /// All that the protocol means, apart from its [leases](Self::leases) and its tick periods.
    #[doc(hidden)]
    pub fn meaning(&self) -> impl Serialize {
        let Self {
            name,
            promise,
            is_only_tested,
            assumes_coherence,
            issue,
            core_issue,
            params: _,
            shapes,
            // Each is checked as a protocol of its own.
            valuations: _,
            region_lines,
            region_order: _,
            seed: _,
            tables,
            limits,
            longest_variable_lease: _,
            spontaneous,
            invariants,
            queries,
            networks,
            messages,
            machines,
            handlers: _,
            arms: _,
            uses,
        } = self;
        let shapes = Vec::from_iter(shapes.iter().map(ToString::to_string));
        let header = (name, promise, is_only_tested, assumes_coherence, issue);
        let branches = self.branch_count();
        let by_region = Vec::from_iter(machines.iter().map(|it| it.by_region));
        let has_more = *region_lines > 1
            || by_region.contains(&true)
            || tables.len() + limits.len() + spontaneous.len() + invariants.len() + queries.len()
                > 0;
        let entries = |(id, table): (usize, &Table)| {
            let most = if self.has_only_leases(id) {
                2
            } else {
                i32::MAX
            };
            Vec::from_iter(table.entries.iter().map(|&it| it.min(most)))
        };
        let tables = Vec::from_iter(tables.iter().enumerate().map(entries));
        let more = (
            region_lines,
            by_region,
            tables,
            limits,
            spontaneous,
            invariants,
            queries,
        );
        Meaning {
            base: (header, shapes, networks, messages, machines, branches, uses),
            more: has_more.then_some(more),
            core_issue: *core_issue,
        }
    }

    /// Whether the rules do nothing with a table's entries but add them to times.
    fn has_only_leases(&self, table: usize) -> bool {
        let is_entry = |it: &Expr| matches!(*it, Expr::Unary(Unary::Entry(id), _) if id == table);
        let is_lease =
            |it: &Expr| matches!(it, Expr::Binary(Binary::Extend, both) if is_entry(&both[1]));
        let parts = || {
            self.rules()
                .flat_map(Rule::expressions)
                .flat_map(Expr::parts)
        };
        parts().filter(|it| is_entry(it)).count() == parts().filter(|it| is_lease(it)).count()
    }

    /// Every constant that a rule adds to a time, and then the entries of the tables.
    #[doc(hidden)]
    pub fn leases(&self) -> Vec<u64> {
        let expressions = self.rules().flat_map(Rule::expressions);
        let lease = |expr: &Expr| {
            let &Expr::Unary(Unary::Later(by), _) = expr else {
                return None;
            };
            Some(by)
        };
        expressions
            .flat_map(Expr::parts)
            .filter_map(lease)
            .chain(
                self.tables
                    .iter()
                    .flat_map(|it| &it.entries)
                    .map(|&it| it as u64),
            )
            .collect()
    }
}

/// Zones know that nothing lies between a time and that time plus 1, and of any longer lease only
/// that it is positive.
pub(super) fn whether_one<S: Serializer>(lease: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(*lease == 1)
}
