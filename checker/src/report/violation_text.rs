//! A violation as text: its steps, and a message sequence chart.

use std::fmt::{self, Display, Formatter};

use cohesim_text::table::{Table, display_width, padded};

use super::check::{Reached, with_values};
use super::violation::{TraceStep, Violation};

/// The numbered steps of a run, which repeats from the step with the index `cycle`.
fn write_steps(f: &mut Formatter<'_>, steps: &[TraceStep], cycle: Option<usize>) -> fmt::Result {
    writeln!(f, "in {} steps:\n", steps.len())?;
    let mut table = Table {
        labels: 4,
        rows: Vec::new(),
    };
    for step in steps {
        let [source, node] = [&step.source, &step.node].map(|it| it.clone().unwrap_or_default());
        table.row([source, node, step.event.clone(), step.changes.join("; ")]);
    }
    for (index, line) in table.to_string().lines().enumerate() {
        if cycle == Some(index) {
            writeln!(f, "     and then, for ever:")?;
        }
        writeln!(f, "{:3}  {line}", index + 1)?;
    }
    Ok(())
}

impl Display for Reached {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "reachable: `{}` ({})", self.name, self.source)?;
        write!(f, "on {}, ", with_values(self.shape, &self.with))?;
        write_steps(f, &self.steps, None)
    }
}

impl Display for Violation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        (self.test.iter()).try_for_each(|test| writeln!(f, "{test}"))?;
        writeln!(f, "{}: {}", self.kind, self.message)?;
        let help = |f: &mut Formatter<'_>| {
            (self.hint.iter()).try_for_each(|hint| writeln!(f, "     help: {hint}"))
        };
        // A timed run keeps no steps, and a query that fails has none.
        if self.steps.is_empty() && self.nodes.is_empty() {
            return help(f);
        }
        // A run on ideal memory has no controllers, and so no shape and no chart.
        if !self.nodes.is_empty() {
            write!(f, "on {}, ", self.shape)?;
        }
        write_steps(f, &self.steps, self.cycle)?;
        writeln!(f, "     ✗ {}", self.message)?;
        self.waiting
            .iter()
            .try_for_each(|line| writeln!(f, "       {line}"))?;
        help(f)?;
        writeln!(f)?;
        match self.nodes.is_empty() {
            true => Ok(()),
            false => self.chart(f),
        }
    }
}

impl Violation {
    /// One column for each node; a message is drawn at the step where it arrives.
    fn chart(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let arrows = self
            .steps
            .iter()
            .filter(|step| step.from.is_some())
            .map(|step| display_width(&step.label()) + 6);
        let gap = self
            .nodes
            .iter()
            .map(|node| display_width(node) + 2)
            .chain(arrows)
            .max()
            .unwrap_or(0)
            .max(14);
        let column = |node: &Option<String>| {
            self.nodes
                .iter()
                .position(|name| Some(name) == node.as_ref())
                .map(|index| index * gap)
        };
        writeln!(
            f,
            "     {}",
            self.nodes
                .iter()
                .map(|node| padded(node, gap))
                .collect::<String>()
                .trim_end()
        )?;
        for (index, step) in self.steps.iter().enumerate() {
            let mut row: Vec<char> = (0..self.nodes.len() * gap)
                .map(|at| if at % gap == 0 { '│' } else { ' ' })
                .collect();
            let (start, text) = match (column(&step.from), column(&step.node)) {
                (Some(from), Some(to)) if from != to => {
                    let (left, right) = (from.min(to), from.max(to));
                    row[left + 1..right].fill('─');
                    row[if from < to { right - 1 } else { left + 1 }] =
                        if from < to { '▶' } else { '◀' };
                    (left + 3, format!(" {} ", step.label()))
                }
                (_, Some(at)) => (at, format!("● {} ", step.label())),
                (_, None) => (0, format!("═ {} ", step.event)),
            };
            row.splice(
                start..row.len().min(start + display_width(&text)),
                text.chars(),
            );
            writeln!(f, "{:3}  {}", index + 1, String::from_iter(row).trim_end())?;
        }
        Ok(())
    }
}
