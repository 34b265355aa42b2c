//! Which column of a CSV holds what.

use crate::traces::{Fault, quoted};

/// In the order of a file with no header.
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
}

pub(super) const COLUMNS: usize = 9;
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
];

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    fn titled(title: &str) -> Option<Self> {
        NAMES
            .iter()
            .find(|(_, names)| names.contains(&title))
            .map(|&(column, _)| column)
    }
}

/// What each cell of a row is; `None` for a column of the user's own.
#[derive(PartialEq, Eq)]
pub(super) struct Columns {
    pub layout: Vec<Option<Column>>,
    /// How many cells a row must have.
    pub least: usize,
}

impl Columns {
    pub fn in_order() -> Self {
        Self {
            layout: NAMES.iter().map(|&(column, _)| Some(column)).collect(),
            least: REQUIRED,
        }
    }

    /// Three known titles make a header, so that one with a missing column gets a precise message.
    pub fn is_header<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
        cells
            .filter(|cell| Column::titled(&plain(cell)).is_some())
            .count()
            >= REQUIRED - 1
    }

    /// Words may come before the first title, as in `# columns: gpu,warp,op,addr`.
    pub fn from_comment<'a>(mut cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, Fault> {
        let first = cells.next().map(|cell| match Column::titled(&plain(cell)) {
            Some(_) => cell,
            None => cell
                .rsplit(|byte| b":=".contains(byte))
                .next()
                .unwrap_or(cell),
        });
        Self::from_header(first.into_iter().chain(cells))
    }

    pub fn from_header<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, Fault> {
        let cells: Vec<_> = cells.collect();
        let layout: Vec<_> = cells
            .iter()
            .map(|cell| Column::titled(&plain(cell)))
            .collect();
        for (index, (column, _)) in NAMES.into_iter().enumerate() {
            let name = column.name();
            let count = layout
                .iter()
                .filter(|&&found| found == Some(column))
                .count();
            // An optional column that is misspelt, or in other units, must not be dropped unseen.
            let near = cells.iter().zip(&layout).find(|(cell, known)| {
                let title = plain(cell);
                known.is_none()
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
            return Err(Fault::new(cause, fix));
        }
        let required = |column: &Option<Column>| column.is_some_and(|c| (c as usize) < REQUIRED);
        let least = layout.iter().rposition(required).map_or(0, |last| last + 1);
        Ok(Self { layout, least })
    }
}

/// A title's letters and digits, in lower case.
fn plain(cell: &[u8]) -> String {
    let kept = cell.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}
