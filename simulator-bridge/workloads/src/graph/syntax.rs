//! What Matrix Market files and edge lists have in common: words, comments, vertices and limits.

use crate::input::tokens::decimal;
use crate::input::{LineError, quoted};

pub(super) const MOST_VERTICES: u64 = 1 << 24;
pub(super) const MOST_EDGES: u64 = 1 << 27;
/// The columns of an edge's vertices, unless a header names others.
pub(super) const FIRST_TWO: [usize; 2] = [0, 1];

/// The words of a line, whichever separators it uses. They need not be its cells.
pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = line.split(|byte| b" \t,;|\"".contains(byte));
    words.filter(|word| !word.is_empty())
}

pub(crate) fn is_comment(line: &[u8]) -> bool {
    match words(line).next() {
        // A spreadsheet's error, such as `#REF!`, stands where a vertex should.
        Some(b"#N/A" | [b'#', b'A'..=b'Z', .., b'A'..=b'Z' | b'0', b'!' | b'?']) => false,
        None => true,
        // After an empty cell, the mark begins a label and not a comment.
        Some([b'#' | b'%', ..] | [b'/', b'/', ..]) => !matches!(line, [b',' | b';' | b'|', ..]),
        Some(_) => false,
    }
}

/// The source and the target of an edge, from the cells at these two indices.
pub(super) fn vertices_in<'a>(
    cells: impl Iterator<Item = &'a [u8]>,
    [from, to]: [usize; 2],
) -> Option<[u64; 2]> {
    let mut cells = cells.skip(from.min(to));
    let (left, right) = (cells.next()?, cells.nth(from.abs_diff(to).checked_sub(1)?)?);
    let (left, right) = (whole_number(left)?, whole_number(right)?);
    Some(if from < to {
        [left, right]
    } else {
        [right, left]
    })
}

/// A whole number, which numerical tools may write as `3.0` or `3.000e+00`.
fn whole_number(word: &[u8]) -> Option<u64> {
    decimal(word).or_else(|| {
        let number: f64 = str::from_utf8(word).ok()?.parse().ok()?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
    })
}

pub(super) fn is_number(word: &[u8]) -> bool {
    // Fortran writes an exponent with a D.
    let text = String::from_utf8_lossy(word).replace(['d', 'D'], "e");
    text.parse::<f64>().is_ok()
}

pub(super) fn malformed(expected: &str, line: &[u8]) -> LineError {
    let cause = format!("expected {expected}, found {}", quoted(line));
    LineError::new(cause, "correct the line, or start it with % to skip it")
}

pub(super) fn check_limit(count: u64, what: &str, most: u64) -> Result<(), LineError> {
    if count <= most {
        return Ok(());
    }
    let cause = format!("{count} {what} are past the limit of {most}");
    Err(LineError::new(cause, "simulate a part of the graph"))
}
