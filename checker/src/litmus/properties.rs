//! The properties of a test with marks, assertions or lockstep warps, as its violations decide them.

use std::fmt;

use cohesim_models::{Mark, Test};
use serde::{Serialize, Serializer};

use crate::model::monitors::history::{has_mark, transacts};
use crate::report::{Kind, Violation};

/// The properties that apply to a test, by name: `serializable`, `strictly_serializable`, `opaque`,
/// `locks_free`, `assertions_hold`, `deadlock_free` and `livelock_free`. An ordinary test has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(Vec<(&'static str, Option<bool>)>);

impl Properties {
    /// `is_complete` if the search saw every run that no violation ends.
    pub(crate) fn new(
        test: &Test,
        violations: &[Violation],
        is_complete: bool,
        knows_real_time: bool,
    ) -> Self {
        use Kind::{Assertion, Deadlock, Livelock, Lock, Opacity, Serializability, Strictness};
        let (transacts, any) = (transacts(test), test.has_properties());
        let all: [(_, _, &[Kind]); 7] = [
            ("serializable", transacts, &[Serializability]),
            (
                "strictly_serializable",
                transacts && knows_real_time,
                &[Serializability, Strictness],
            ),
            ("opaque", transacts, &[Serializability, Strictness, Opacity]),
            ("locks_free", !test.locks.is_empty(), &[Lock]),
            (
                "assertions_hold",
                transacts || has_mark(test, |it| matches!(it, Mark::Assert(..))),
                &[Assertion],
            ),
            ("deadlock_free", any, &[Deadlock]),
            ("livelock_free", any, &[Livelock]),
        ];
        let judged_all = is_complete && !violations.iter().any(ends_the_run);
        let truth = |kinds: &[Kind]| match violations.iter().any(|it| kinds.contains(&it.kind)) {
            true => Some(false),
            false => judged_all.then_some(true),
        };
        let applying = all.into_iter().filter(|property| property.1);
        Self(
            applying
                .map(|(name, _, kinds)| (name, truth(kinds)))
                .collect(),
        )
    }

    /// Whether it holds; nothing if that is unknown, or if it does not apply.
    pub fn get(&self, name: &str) -> Option<bool> {
        self.0.iter().find(|property| property.0 == name)?.1
    }

    /// Whether none applies.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn terminates(&self) -> Option<bool> {
        match (self.get("deadlock_free"), self.get("livelock_free")) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (first, second) => first.and(second),
        }
    }
}

impl Serialize for Properties {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

/// A line for each.
impl fmt::Display for Properties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, truth)| {
            let answer = truth.map_or("unknown", |holds| if holds { "yes" } else { "no" });
            writeln!(out, "Property {name} {answer}")
        })
    }
}

/// Whether the run may never get to its end, where histories are judged, or its marks may be untrue.
pub fn ends_the_run(violation: &Violation) -> bool {
    use Kind::{Lock, Opacity, Serializability, Strictness};
    !matches!(
        violation.kind,
        Serializability | Strictness | Opacity | Lock
    )
}
