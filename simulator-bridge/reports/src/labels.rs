//! The spelling of names and settings, which every output shares.

use std::collections::BTreeMap;
use std::fmt::Display;

use cohesim_text::number::time;
use serde::Serialize;

/// The mark on every output of a protocol that has no certificate.
pub(crate) const UNVERIFIED: &str = "UNVERIFIED";

/// The mark on the figures of a protocol that was given room for every line that it keeps.
pub(crate) const UNBOUNDED: &str = "unbounded";

/// The value that each swept key has at one point of a sweep. It is empty if nothing is swept.
pub type SweepPoint = BTreeMap<String, String>;

/// Settings as they follow a name: ` KEY=VALUE` for each.
pub fn settings_suffix(values: &BTreeMap<String, impl Display>) -> String {
    let pairs = values.iter().map(|(key, value)| format!(" {key}={value}"));
    pairs.collect()
}

/// The mark on a ratio of two times that noise alone could make.
pub(crate) const WITHIN_NOISE: &str = "~";

/// An interval of nanoseconds, such as `11.2 us to 12.0 us`.
pub(crate) fn interval_text([low, high]: [f64; 2]) -> String {
    format!("{} to {}", time(low), time(high))
}

/// The name that a variant of an enum has in JSON.
pub(crate) fn json_name(variant: impl Serialize) -> String {
    let value = serde_json::json!(variant);
    value.as_str().unwrap_or_default().to_owned()
}

/// A user's name as a CSV cell, guarded so that a spreadsheet does not take it for a formula.
pub(crate) fn csv_text(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{name}", if is_formula { "'" } else { "" })
}
