//! Where the time of a run goes, and why two runs differ. It reads traces, so a live comparison
//! and a stored one cannot disagree.

mod blame;
mod difference;
mod effects;
mod lines;
mod matching;
mod profile;
mod sentences;
mod tally;
mod text;

use cohesim_timing::Options;
use rayon::prelude::*;

use crate::comparison::Entry;
use crate::{Error, Trace};
pub use difference::Difference;
pub use profile::Profile;
pub(crate) use profile::{Part, Spread};

/// A run that has been read through.
#[derive(Clone, Copy)]
struct Side<'a> {
    entry: Entry<'a>,
    trace: &'a Trace,
    profile: &'a Profile,
    lines: &'a lines::Costs,
}

/// For each run of `set`: its index, its profile, and how it differs from the first.
pub(crate) fn of_set(
    set: &[Entry<'_>],
    traces: &[Trace],
    options: &Options<'_>,
) -> Result<Vec<(usize, Profile, Option<Difference>)>, Error> {
    let trace = &traces[set[0].index];
    let (profile, lines) = Profile::with_lines(&trace.all(), options)?;
    let baseline = Side {
        entry: set[0],
        trace,
        profile: &profile,
        lines: &lines,
    };
    let others = set[1..].par_iter().with_max_len(1).map(|&entry| {
        let trace = &traces[entry.index];
        let (profile, lines) = Profile::with_lines(&trace.all(), options)?;
        let side = Side {
            entry,
            trace,
            profile: &profile,
            lines: &lines,
        };
        let difference = Difference::new([baseline, side], options)?;
        Ok((entry.index, profile, Some(difference)))
    });
    let mut all: Vec<_> = others.collect::<Result<_, Error>>()?;
    all.push((set[0].index, profile, None));
    Ok(all)
}
