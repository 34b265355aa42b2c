//! Mutation testing: checking each single edit of a protocol, to find those that no check notices.

use std::fmt::{self, Display, Formatter};
use std::sync::atomic::Ordering;

use cohesim_protocols::Mutant;
use rayon::prelude::*;
use serde::Serialize;

use super::check::check;
use crate::report::{CheckError, Kind, Verdict};
use crate::settings::{Options, on_threads};

/// What the check made of one edit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MutantResult {
    /// The file and line of the edit.
    pub source: String,
    /// What the edit is.
    pub edit: String,
    /// `Holds` if it survives.
    pub verdict: Verdict,
    /// The failure that catches it.
    pub kind: Option<Kind>,
    /// Why its check is incomplete.
    pub reason: Option<String>,
}

/// The results of a protocol's edits. It displays as the list of those that were not caught.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mutations {
    /// In the order of the text.
    pub mutants: Vec<MutantResult>,
    /// How many were caught.
    pub caught: usize,
    /// How many pass the check.
    pub survived: usize,
    /// How many were not decided.
    pub incomplete: usize,
}

/// `None` if the edit does not compile.
fn check_mutant(
    mutant: &Mutant<'_>,
    options: &Options,
) -> Result<Option<MutantResult>, CheckError> {
    let mut result = MutantResult {
        source: mutant.origin.to_string(),
        edit: mutant.edit.clone(),
        verdict: Verdict::Incomplete,
        kind: None,
        reason: Some("interrupted".to_owned()),
    };
    if !options.interrupted.load(Ordering::Relaxed) {
        let Some(protocol) = mutant.compile() else {
            return Ok(None);
        };
        let report = check(&protocol, options)?;
        result.verdict = report.verdict;
        result.kind = report.violation.map(|violation| violation.kind);
        result.reason = report
            .reason
            .filter(|_| report.verdict == Verdict::Incomplete);
    }
    Ok(Some(result))
}

/// Checks every mutant that compiles, several at a time, and caches no certificate. `done` is
/// called after each.
pub fn mutate(
    mutants: &[Mutant<'_>],
    options: &Options,
    done: impl Fn() + Sync,
) -> Result<Mutations, CheckError> {
    let each = Options {
        cache: None,
        listener: None,
        ..options.for_one_thread()
    };
    let results = mutants.par_iter().with_max_len(1);
    let results = results
        .map(|mutant| check_mutant(mutant, &each))
        .inspect(|_| done());
    let results = || results.filter_map(Result::transpose).collect();
    let mutants = on_threads::<Result<Vec<MutantResult>, CheckError>>(options, results)?;
    let count = |verdict| {
        mutants
            .iter()
            .filter(|result| result.verdict == verdict)
            .count()
    };
    Ok(Mutations {
        caught: count(Verdict::Violated),
        survived: count(Verdict::Holds),
        incomplete: count(Verdict::Incomplete),
        mutants,
    })
}

impl Display for Mutations {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for result in self
            .mutants
            .iter()
            .filter(|result| result.verdict != Verdict::Violated)
        {
            match &result.reason {
                None => writeln!(f, "survives    {}  {}", result.source, result.edit)?,
                Some(reason) => writeln!(
                    f,
                    "incomplete  {}  {} ({reason})",
                    result.source, result.edit
                )?,
            }
        }
        let Self {
            caught,
            survived,
            incomplete,
            mutants,
        } = self;
        writeln!(
            f,
            "{} edits: {caught} caught, {survived} survive, {incomplete} incomplete",
            mutants.len()
        )?;
        if *survived > 0 {
            writeln!(
                f,
                "A survivor is needless, or there only for speed, or needs a larger shape to matter."
            )?;
        }
        Ok(())
    }
}
