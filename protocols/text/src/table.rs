//! Text tables, aligned by the width that a terminal gives each character.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// How many columns of a terminal `text` takes.
pub fn display_width(text: &str) -> usize {
    text.width()
}

/// `text`, followed by enough spaces to take `width` columns.
pub fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &padding(text, width)
}

fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

/// Rows under a heading, which display with two spaces between columns.
#[derive(Clone, Debug)]
pub struct Table {
    /// How many of the first columns are labels, which are set left. The rest are set right.
    pub labels: usize,
    /// The heading, and then each row. Cells beyond the heading's last are not shown.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with only its heading.
    pub fn new(labels: usize, heading: &[&str]) -> Self {
        let rows = vec![heading.iter().map(|&cell| cell.to_owned()).collect()];
        Self { labels, rows }
    }

    /// Adds a row at the bottom.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0)
        };
        let columns = self.rows.first().map_or(0, Vec::len);
        let widths: Vec<_> = (0..columns).map(width).collect();
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let padding = padding(cell, width);
                line += &match column < self.labels {
                    true => format!("{cell}{padding}  "),
                    false => format!("{padding}{cell}  "),
                };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn wide_characters_take_two_columns() {
        let mut table = super::Table::new(1, &["name", "time"]);
        table.row(["行列積", "7"].map(String::from));
        assert_eq!(table.to_string(), "name    time\n行列積     7\n");
    }
}
