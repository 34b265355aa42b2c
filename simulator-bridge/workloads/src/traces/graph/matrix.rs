//! The lines of a Matrix Market file.

use super::{BANNER_FIX, FIRST_TWO, MOST_EDGES, MOST_VERTICES};
use super::{ends, fields, is_number, malformed, too_large};
use crate::traces::{Fault, quoted, tokens::decimal};

/// What a Matrix Market file says of itself.
pub(super) struct Matrix {
    /// The numbers after an entry's row and column.
    values: usize,
    pub mirrored: bool,
    /// Rows, columns and entries, once their line has been read.
    pub size: Option<[u64; 3]>,
}

impl Matrix {
    pub fn from_banner(line: &[u8]) -> Result<Self, Fault> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = fields(&line).skip(1).collect();
        let expected = |what| {
            Fault::new(
                format!(
                    "expected {what} in the banner, found {}",
                    quoted(&words.join(&b' '))
                ),
                BANNER_FIX,
            )
        };
        match words[..] {
            [b"matrix", b"array", ..] => Err(Fault::new(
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

    /// The entry on this line, counted from 0, unless it is the line of sizes.
    pub fn entry(&mut self, line: &[u8], before: u64) -> Result<Option<[u64; 2]>, Fault> {
        let Some([rows, columns, entries]) = self.size else {
            let numbers: Option<Vec<_>> = fields(line).map(decimal).collect();
            let Some(&[rows, columns, entries]) = numbers.as_deref() else {
                return Err(malformed("the numbers of rows, columns and entries", line));
            };
            too_large(rows.max(columns), "rows or columns", MOST_VERTICES)?;
            too_large(entries, "entries", MOST_EDGES)?;
            if self.mirrored && rows != columns {
                return Err(malformed("a symmetric matrix to be square", line));
            }
            self.size = Some([rows, columns, entries]);
            return Ok(None);
        };
        let numbers = fields(line).skip(2).take_while(|field| is_number(field));
        let Some([row, column]) =
            ends(fields(line), FIRST_TWO).filter(|_| numbers.count() >= self.values)
        else {
            let form = ["a row and a column", "a row, a column and a value"];
            return Err(malformed(form[self.values.min(1)], line));
        };
        if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) {
            return Err(Fault::new(
                format!("entry ({row}, {column}) is outside the {rows} x {columns} matrix"),
                "count rows and columns from 1, or correct the line of sizes",
            ));
        } else if before == entries {
            return Err(Fault::new(
                format!("there are more entries than the {entries} that the file declares"),
                "correct the line of sizes",
            ));
        }
        Ok(Some([row - 1, column - 1]))
    }
}
