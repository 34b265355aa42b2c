//! A canonical form of a protocol, for hashes that are the same on every machine and compiler.
//!
//! `std::hash::Hash` promises neither, so the lowered form is serialised. Its `Serialize` leaves out
//! layout, parameters (which are folded into the rules), and the constants that no proof depends on:
//! the periods of ticks, and the length of each lease that is longer than 1.

use serde::{Serialize, Serializer};

use super::protocol::Protocol;
use super::rule::{Expr, Rule, Unary};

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
            params: _,
            shapes,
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
        (header, shapes, networks, messages, machines, branches, uses)
    }

    /// Every constant that a rule adds to a time.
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
            .collect()
    }
}

/// Zones know that nothing lies between a time and that time plus 1, and of any longer lease only
/// that it is positive.
pub(super) fn whether_one<S: Serializer>(lease: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(*lease == 1)
}
