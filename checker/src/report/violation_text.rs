//! A violation as text: its steps, and a message sequence chart.

use std::fmt::{self, Display, Formatter};

use super::violation::{TraceStep, Violation};

fn width(text: &str) -> usize {
    text.chars().count()
}

impl Display for Violation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.kind, self.message)?;
        // A run on ideal memory has no controllers, and so no shape and no chart.
        if !self.nodes.is_empty() {
            write!(f, "on {}, ", self.shape)?;
        }
        writeln!(f, "in {} steps:\n", self.steps.len())?;
        let cells = |step: &TraceStep| {
            [&step.source, &step.node, &Some(step.event.clone())]
                .map(|cell| cell.clone().unwrap_or_default())
        };
        let [source, node, event] = [0, 1, 2].map(|column| {
            self.steps
                .iter()
                .map(|step| width(&cells(step)[column]))
                .max()
                .unwrap_or(0)
        });
        for (index, step) in self.steps.iter().enumerate() {
            if self.cycle == Some(index) {
                writeln!(f, "     and then, for ever:")?;
            }
            let [a, b, c] = cells(step);
            let line = format!(
                "{:3}  {a:source$}  {b:node$}  {c:event$}  {}",
                index + 1,
                step.changes.join("; ")
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        writeln!(f, "     ✗ {}", self.message)?;
        self.waiting
            .iter()
            .try_for_each(|line| writeln!(f, "       {line}"))?;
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
        let label = |step: &TraceStep| match step.event.split_once('(') {
            Some((name, rest)) => format!(
                "{name}{}",
                rest.rsplit_once(')').map_or("", |(_, line)| line)
            ),
            None => step.event.clone(),
        };
        let arrows = self
            .steps
            .iter()
            .filter(|step| step.from.is_some())
            .map(|step| width(&label(step)) + 6);
        let gap = self
            .nodes
            .iter()
            .map(|node| width(node) + 2)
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
                .map(|node| format!("{node:gap$}"))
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
                    (left + 3, format!(" {} ", label(step)))
                }
                (_, Some(at)) => (at, format!("● {} ", label(step))),
                (_, None) => (0, format!("═ {} ", step.event)),
            };
            row.splice(start..row.len().min(start + width(&text)), text.chars());
            writeln!(f, "{:3}  {}", index + 1, String::from_iter(row).trim_end())?;
        }
        Ok(())
    }
}
