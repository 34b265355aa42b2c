//! The search for a protocol's best leases and periods on one workload, by coordinate descent.

use std::collections::BTreeMap;

use cohesim_protocols::Source;
use cohesim_reports::error::check_interrupt;
use cohesim_timing::Options;

use super::leases::{compile_with, find_with_periods};
use crate::admission::AdmittedProtocol;
use crate::error::Error;
use crate::settings::Settings;

/// Each step makes a parameter this many times larger or smaller.
const FACTOR: i64 = 4;
const STEPS: u32 = 4;
/// A lease of 1 is another protocol to the checker, since no time lies within it.
const LEAST: i64 = 2;
/// A value is adopted only if it takes at most this share of the best time so far.
const GAIN: f64 = 0.995;
/// The steps in one direction go on over a plateau, and end once they take this much longer.
const LOSS: f64 = 1.05;

/// The outcome of the search.
pub struct Tuned {
    /// The best value of every parameter that was searched.
    pub values: BTreeMap<String, i64>,
    /// The protocol with those values, unless they are its own.
    pub protocol: Option<AdmittedProtocol>,
}

/// Searches the parameters that `fixed` leaves open, one after another. `time` gives the nanoseconds of
/// the workload under a protocol. A value that does not compile, or fails its check, is passed over.
pub fn tune_protocol(
    (source, original): (&Source, &AdmittedProtocol),
    fixed: Settings<'_>,
    time: &dyn Fn(&AdmittedProtocol) -> Result<f64, Error>,
    options: &Options<'_>,
) -> Result<Tuned, Error> {
    let mut open = find_with_periods(source, original.protocol(), fixed);
    open.retain(|(key, _)| !fixed.fixes(source, key));
    let mut best_time = if open.is_empty() {
        0.0
    } else {
        time(original)?
    };
    let (mut settings, mut best) = (fixed.0.to_vec(), None::<AdmittedProtocol>);
    for (key, start) in &open {
        for rises in [true, false] {
            let factors = (1..=STEPS).map(|step| FACTOR.pow(step));
            let values = factors.map(|it| {
                if rises {
                    start.saturating_mul(it)
                } else {
                    start / it
                }
            });
            for value in values
                .take_while(|&it| it >= LEAST)
                .map(|it| it.to_string())
            {
                let variant = compile_with(source, Settings(&settings), key, &value);
                let variant = variant.and_then(|it| original.admit_variant(it, options).ok());
                check_interrupt(options)?;
                let Some(variant) = variant else { continue };
                let time = match time(&variant) {
                    Err(Error::Run(cohesim_timing::Error::Unfit(_))) => break,
                    time => time?,
                };
                if time > LOSS * best_time {
                    break;
                } else if time <= GAIN * best_time {
                    (best_time, best) = (time, Some(variant));
                    settings.push((key.clone(), value));
                }
            }
        }
    }
    let parameters = best.as_ref().unwrap_or(original).protocol().params.iter();
    let searched = parameters.filter(|(key, _)| open.iter().any(|it| it.0 == *key));
    Ok(Tuned {
        values: searched.cloned().collect(),
        protocol: best,
    })
}
