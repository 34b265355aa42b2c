//! Small integers: their ranges, and tables of constants.

use std::fmt;

use serde::Serialize;

/// The numbers from `low` to `high`, with both. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Range {
    /// The least.
    pub low: i32,
    /// The greatest.
    pub high: i32,
}

impl Range {
    /// Whether a number lies in the range.
    pub fn contains(self, number: i64) -> bool {
        (self.low.into()..=self.high.into()).contains(&number)
    }

    /// How many numbers the range has.
    pub fn size(self) -> u64 {
        u64::from(self.high.abs_diff(self.low)) + 1
    }

    /// The bits that hardware needs for one of the numbers.
    pub fn bits(self) -> u32 {
        self.size().next_power_of_two().ilog2()
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.low, self.high)
    }
}

/// A range that a value is held to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Limit {
    /// What an overflow calls the value, such as `` `credits` ``.
    pub subject: String,
    /// The values that it may have.
    pub range: Range,
}

/// A list of constants.
#[derive(Clone, Debug, Hash)]
pub struct Table {
    /// The name after `table`.
    pub name: String,
    /// The constants, of which there is at least one.
    pub entries: Vec<i32>,
}

impl Table {
    /// The range of the indices.
    pub fn indices(&self) -> Range {
        Range {
            low: 0,
            high: self.entries.len() as i32 - 1,
        }
    }

    /// The least range that has every entry.
    pub fn values(&self) -> Range {
        let entries = || self.entries.iter().copied();
        Range {
            low: entries().min().unwrap_or(0),
            high: entries().max().unwrap_or(0),
        }
    }
}
