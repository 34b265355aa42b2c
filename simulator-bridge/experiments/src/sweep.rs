//! Parameter sweeps, as the full factorial grid of their axes.

use std::str::FromStr;

use cohesim_reports::labels::SweepPoint;
use itertools::Itertools;

use crate::error::Error;

const MAX_POINTS: usize = 1024;

/// A key and the values to try, read from `KEY=A,B,C`.
#[derive(Clone)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, values) = text.split_once('=').unwrap_or_default();
        let values = values.split(',').map(str::trim).unique();
        let (key, values) = (key.trim().to_owned(), values.map_into().collect_vec());
        if key.is_empty() || values.iter().any(String::is_empty) {
            let advice = "write it as KEY=A,B,C, such as gpus=2,4,8";
            return Err(Error::Invalid(advice.to_owned()));
        }
        Ok(Self { key, values })
    }
}

/// Every combination of values, the last axis changing fastest. No axes give one empty point.
pub(crate) fn grid(axes: &[Axis]) -> Result<Vec<SweepPoint>, Error> {
    if let Some(key) = axes.iter().map(|axis| &*axis.key).duplicates().next() {
        return Err(Error::Invalid(format!(
            "`{key}` is swept twice; give all its values in one list"
        )));
    }
    let mut points = vec![SweepPoint::new()];
    for Axis { key, values } in axes {
        if points.len() * values.len() > MAX_POINTS {
            return Err(Error::Invalid(format!(
                "the sweep has more than the limit of {MAX_POINTS} points; split it"
            )));
        }
        let extend = |(mut point, value): (SweepPoint, &String)| {
            point.insert(key.clone(), value.clone());
            point
        };
        points = (points.into_iter().cartesian_product(values).map(extend)).collect();
    }
    Ok(points)
}
