//! The header of a CSV trace: which cell of a row holds which column.

use crate::input::{LineError, plain_title, quoted};

/// The columns, in the order of a file with no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Gpu,
    Warp,
    Operation,
    Address,
    Size,
    Order,
    Scope,
    Delay,
    Kernel,
    Value,
}

pub(super) const COLUMNS: usize = 10;
const REQUIRED: usize = 4;

/// Each column's name, and then its other spellings.
const NAMES: [(Column, &[&str]); COLUMNS] = [
    (Column::Gpu, &["gpu", "gpuid", "device"]),
    (Column::Warp, &["warp", "warpid", "wavefront"]),
    (Column::Operation, &["operation", "op"]),
    (Column::Address, &["address", "addr"]),
    (Column::Size, &["size", "bytes", "sizebytes"]),
    (Column::Order, &["order", "ordering"]),
    (Column::Scope, &["scope"]),
    (Column::Delay, &["delay", "delaycycles"]),
    (Column::Kernel, &["kernel", "kernelid"]),
    (Column::Value, &["value"]),
];

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    pub fn titled(title: &str) -> Option<Self> {
        let entry = NAMES.iter().find(|(_, names)| names.contains(&title));
        entry.map(|entry| entry.0)
    }
}

/// The column of each cell of a row, or `None` for a column of the user's own.
#[derive(PartialEq, Eq)]
pub(super) struct Columns {
    pub layout: Vec<Option<Column>>,
    /// How many cells a row must have.
    pub least: usize,
    /// How many cells the header has, up to its last title; 0 if there is no header.
    pub titles: usize,
}

impl Columns {
    pub fn in_order() -> Self {
        Self {
            layout: NAMES.iter().map(|&(column, _)| Some(column)).collect(),
            least: REQUIRED,
            titles: 0,
        }
    }

    /// Reads a header in a comment, where words may come first, as in `# columns:
    /// gpu,warp,op,addr`.
    pub fn from_comment<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, LineError> {
        let first = cells.next().map(|cell| {
            let last_part = cell.rsplit(|byte| b":=".contains(byte)).next();
            last_part
                .filter(|_| Column::titled(&plain_title(cell)).is_none())
                .unwrap_or(cell)
        });
        Self::from_header(first.into_iter().chain(cells))
    }

    pub fn from_header<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, LineError> {
        let cells: Vec<_> = cells.collect();
        let column_of = |cell: &&[u8]| Column::titled(&plain_title(cell));
        let layout: Vec<_> = cells.iter().map(column_of).collect();
        for (index, (column, _)) in NAMES.into_iter().enumerate() {
            let name = column.name();
            let count = layout.iter().filter(|&&it| it == Some(column)).count();
            // An optional column that is misspelt, or in other units, must not be dropped unseen.
            // A `wait` cannot do without its value, so that column is never missed in silence.
            let near = cells.iter().zip(&layout).find(|(cell, known)| {
                let title = plain_title(cell);
                known.is_none()
                    && column != Column::Value
                    && (title.starts_with(name) || strsim::osa_distance(&title, name) <= 1)
            });
            let (cause, fix) = match (count, near) {
                (0, Some((cell, _))) => (
                    format!("the column {} is not known", quoted(cell)),
                    format!(
                        "name it `{name}` if it is that (sizes are bytes, delays are cycles), or give it a name unlike it"
                    ),
                ),
                (0, None) if index < REQUIRED => (
                    format!("the header has no `{name}` column"),
                    "a trace needs the columns gpu, warp, operation and address".to_owned(),
                ),
                (2.., _) => (
                    format!("the header has {count} `{name}` columns"),
                    "keep one".to_owned(),
                ),
                _ => continue,
            };
            return Err(LineError::new(cause, fix));
        }
        let required = |column: &Option<Column>| column.is_some_and(|c| (c as usize) < REQUIRED);
        let least = layout.iter().rposition(required).map_or(0, |last| last + 1);
        let titles = cells.iter().rposition(|it| !it.is_empty());
        let titles = titles.map_or(0, |last| last + 1);
        Ok(Self {
            layout,
            least,
            titles,
        })
    }
}
