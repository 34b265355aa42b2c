//! The counts for each state and event, as tables.

use cohesim_text::name::printable;
use cohesim_text::number::grouped;
use cohesim_text::table::Table;
use cohesim_timing::Run;
use indexmap::IndexMap;
use itertools::Itertools;

/// The heading of the row for the events that have no line.
pub const ANY_STATE: &str = "any state";

/// The handlers that ran and those that stalled, by machine, and then by state and event.
pub struct TransitionCounts<'a>(IndexMap<&'a str, IndexMap<Cell<'a>, [u64; 2]>>);

type Cell<'a> = (Option<&'a str>, &'a str);

impl<'a> TransitionCounts<'a> {
    /// The sums over some runs of one protocol.
    pub fn of(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut machines = IndexMap::<_, IndexMap<_, [u64; 2]>>::new();
        for it in runs.into_iter().flat_map(|run| &run.transitions) {
            let cells = machines.entry(&*it.machine).or_default();
            let [count, stalls] = cells.entry((it.state.as_deref(), &*it.event)).or_default();
            (*count, *stalls) = (
                count.saturating_add(it.count),
                stalls.saturating_add(it.stalls),
            );
        }
        Self(machines)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A cell's count, followed by any stalls in parentheses. It is `None` if the cell was not used.
    pub fn text(&self, machine: &str, state: Option<&str>, event: &str) -> Option<String> {
        let (_, counts) = self
            .0
            .get(machine)?
            .iter()
            .find(|(cell, _)| **cell == (state, event))?;
        Some(match *counts {
            [count, 0] => grouped(count),
            [0, stalls] => format!("({})", grouped(stalls)),
            [count, stalls] => format!("{} ({})", grouped(count), grouped(stalls)),
        })
    }

    /// For each machine, a table with a row for each event and a column for each state that was used.
    pub fn tables(&self) -> Vec<Table> {
        let table = |(&machine, cells): (&&str, &IndexMap<Cell<'_>, _>)| {
            let states = cells.keys().map(|cell| cell.0).unique().collect_vec();
            let mut table = Table::new(1, &[&printable(machine)]);
            table.rows[0].extend(states.iter().map(|it| printable(it.unwrap_or(ANY_STATE))));
            for event in cells.keys().map(|cell| cell.1).unique() {
                let counts = states.iter().map(|&state| self.text(machine, state, event));
                table.row(
                    [printable(event)]
                        .into_iter()
                        .chain(counts.map(Option::unwrap_or_default)),
                );
            }
            table
        };
        self.0.iter().map(table).collect()
    }
}
