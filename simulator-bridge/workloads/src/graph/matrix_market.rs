//! The Matrix Market coordinate format.

use super::syntax::{
    FIRST_TWO, MOST_EDGES, MOST_VERTICES, check_limit, is_number, malformed, vertices_in, words,
};
use crate::input::tokens::decimal;
use crate::input::{LineError, quoted};

pub(super) const BANNER_FIX: &str =
    "begin with a line such as `%%MatrixMarket matrix coordinate real general`";

/// Whether the line's first word is the mark that begins a Matrix Market file.
pub(super) fn is_banner(line: &[u8]) -> bool {
    const MARK: &[u8] = b"%matrixmarket";
    let mut parts = words(line).next().unwrap_or_default().windows(MARK.len());
    parts.any(|part| part.eq_ignore_ascii_case(MARK))
}

/// What the banner and the size line of a Matrix Market file declare.
pub(super) struct Matrix {
    /// How many numbers follow an entry's row and column.
    values: usize,
    pub mirrored: bool,
    /// Rows, columns and entries, once their line has been read.
    pub size: Option<[u64; 3]>,
}

impl Matrix {
    pub fn from_banner(line: &[u8]) -> Result<Self, LineError> {
        let line = line.to_ascii_lowercase();
        let banner: Vec<_> = words(&line).skip(1).collect();
        let expected = |what| {
            let found = quoted(&banner.join(&b' '));
            LineError::new(
                format!("expected {what} in the banner, found {found}"),
                BANNER_FIX,
            )
        };
        match banner[..] {
            [b"matrix", b"array", ..] => Err(LineError::new(
                "this is a dense array, which has no irregular structure",
                "save it as a sparse matrix, in the coordinate format",
            )),
            [b"matrix", b"coordinate", field, symmetry] => Ok(Self {
                values: match field {
                    b"pattern" => 0,
                    b"real" | b"double" | b"integer" | b"unsigned-integer" => 1,
                    b"complex" => 2,
                    _ => return Err(expected("real, integer, complex or pattern")),
                },
                mirrored: match symmetry {
                    b"general" => false,
                    b"symmetric" | b"skew-symmetric" | b"hermitian" => true,
                    _ => return Err(expected("general, symmetric, skew-symmetric or hermitian")),
                },
                size: None,
            }),
            _ => Err(expected("`matrix coordinate`, a type and a symmetry")),
        }
    }

    /// The row and column on this line, counted from 0, unless it is the size line. `before`
    /// entries have been read.
    pub fn entry(&mut self, line: &[u8], before: u64) -> Result<Option<[u64; 2]>, LineError> {
        let Some([rows, columns, entries]) = self.size else {
            let numbers: Option<Vec<_>> = words(line).map(decimal).collect();
            let Some(&[rows, columns, entries]) = numbers.as_deref() else {
                return Err(malformed("the numbers of rows, columns and entries", line));
            };
            check_limit(rows.max(columns), "rows or columns", MOST_VERTICES)?;
            check_limit(entries, "entries", MOST_EDGES)?;
            if self.mirrored && rows != columns {
                return Err(malformed("a symmetric matrix to be square", line));
            }
            self.size = Some([rows, columns, entries]);
            return Ok(None);
        };
        let numbers = words(line).skip(2).take_while(|field| is_number(field));
        let Some([row, column]) =
            vertices_in(words(line), FIRST_TWO).filter(|_| numbers.count() >= self.values)
        else {
            let form = ["a row and a column", "a row, a column and a value"];
            return Err(malformed(form[self.values.min(1)], line));
        };
        if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
            return Err(LineError::new(
                format!("entry ({row}, {column}) is outside the {rows} x {columns} matrix"),
                "count rows and columns from 1, or correct the line of sizes",
            ));
        } else if before == entries {
            return Err(LineError::new(
                format!("there are more entries than the {entries} that the file declares"),
                "correct the line of sizes",
            ));
        }
        Ok(Some([row - 1, column - 1]))
    }
}
