//! The table of `--drop-fences`.

use std::fmt::Write;

use anyhow::Result;
use cohesim_checker::FenceReport;

use crate::cli::Status;

/// A fence that is needed is an answer, and no violation.
pub fn tabulate(protocol: &str, fences: &[FenceReport], text: &mut String) -> Result<Status> {
    match fences {
        [] => writeln!(text, "\nThe tests have no fence to drop")?,
        _ => writeln!(text, "\nEach fence dropped in turn, on {protocol}:")?,
    }
    let width = |cell: fn(&FenceReport) -> &String| fences.iter().map(|it| cell(it).len()).max();
    let first = width(|it| &it.source).unwrap_or(0);
    let second = width(|it| &it.instruction).unwrap_or(0);
    for fence in fences {
        let answer = match (&fence.violation, &fence.test, &fence.incomplete) {
            (Some(violation), Some(test), _) => format!("needed: {} in {test}", violation.kind),
            (.., Some(limit)) => format!("unknown: {limit}"),
            _ => "not needed by these tests".to_owned(),
        };
        writeln!(
            text,
            "  {:first$}  {:second$}  {answer}",
            fence.source, fence.instruction
        )?;
    }
    Ok(match fences.iter().all(|fence| fence.needed.is_some()) {
        true => Status::Done,
        false => Status::Incomplete,
    })
}
