//! Grids of settings.

use std::collections::BTreeMap;
use std::str::FromStr;

use itertools::Itertools;

const MOST_POINTS: usize = 1024;

/// A key and the values to try, read from `KEY=A,B,C`.
#[derive(Clone, Debug)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

/// Why there is no grid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// The key or a value is missing.
    #[error("write it as KEY=A,B,C, such as gpus=2,4,8")]
    Malformed,
    /// Two axes have this key.
    #[error("`{0}` is swept twice; give all its values in one list")]
    Repeated(String),
    /// The grid is past the limit.
    #[error("the sweep has more than the limit of {MOST_POINTS} points; split it")]
    TooLarge,
}

impl FromStr for Axis {
    type Err = SweepError;

    fn from_str(text: &str) -> Result<Self, SweepError> {
        let (key, values) = text.split_once('=').ok_or(SweepError::Malformed)?;
        let values = values.split(',').map(str::trim).unique();
        let (key, values) = (
            key.trim().to_owned(),
            values.map(str::to_owned).collect_vec(),
        );
        if key.is_empty() || values.iter().any(String::is_empty) {
            return Err(SweepError::Malformed);
        }
        Ok(Self { key, values })
    }
}

/// Every combination of values, the last axis changing fastest. No axes give one empty point.
pub(crate) fn grid(axes: &[Axis]) -> Result<Vec<BTreeMap<String, String>>, SweepError> {
    if let Some(key) = axes.iter().map(|axis| &axis.key).duplicates().next() {
        return Err(SweepError::Repeated(key.clone()));
    }
    let settings = axes
        .iter()
        .map(|Axis { key, values }| values.iter().map(|value| (key.clone(), value.clone())));
    let points = settings.multi_cartesian_product().take(MOST_POINTS + 1);
    let points = points.map(BTreeMap::from_iter).collect_vec();
    match points.len() {
        ..=MOST_POINTS => Ok(points),
        _ => Err(SweepError::TooLarge),
    }
}
