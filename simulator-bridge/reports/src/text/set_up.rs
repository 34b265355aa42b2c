//! Tables that set the configurations of a comparison side by side, over all its workloads.

use cohesim_text::name::printable;
use cohesim_text::number::{bytes, grouped};
use cohesim_text::table::Table;
use cohesim_timing::{Run, TrafficClass};
use itertools::Itertools;

use crate::results::LabelledRun;
use crate::set_up::{Aspect, HIERARCHY, PARAMETERS, bits_per_line, bytes_per_gpu};

fn total(runs: &[LabelledRun<'_>], figure: impl Fn(&Run) -> u64) -> u64 {
    (runs.iter().map(|it| figure(it.run))).fold(0, u64::saturating_add)
}

/// What is not equal among the configurations, and what each stores.
pub fn set_up_table(configurations: &[Vec<LabelledRun<'_>>]) -> Option<Table> {
    let firsts = || configurations.iter().map(|runs| runs[0].run);
    firsts().find(|run| run.design.hierarchy.is_some())?;
    let differs = |(_, value): &Aspect| !firsts().map(value).all_equal();
    let aspects = HIERARCHY
        .into_iter()
        .chain([PARAMETERS])
        .filter(differs)
        .collect_vec();
    let any_rollover = configurations
        .iter()
        .flatten()
        .any(|it| it.run.rollovers > 0);
    let mut heading = vec!["set-up"];
    heading.extend(aspects.iter().map(|it| it.0));
    heading.extend(["bits a line", "storage a GPU"]);
    heading.extend(any_rollover.then_some("rollovers"));
    let mut table = Table::new(aspects.len() + 2, &heading);
    for runs in configurations {
        let LabelledRun { run, label, .. } = runs[0];
        let values = aspects.iter().map(|(_, value)| value(run));
        let values = values.chain([Some(bits_per_line(run)), bytes_per_gpu(run).map(bytes)]);
        let mut cells = vec![label.to_owned()];
        cells.extend(values.map(|it| printable(it.as_deref().unwrap_or("-"))));
        cells.extend(any_rollover.then(|| grouped(total(runs, |run| run.rollovers))));
        table.row(cells);
    }
    Some(table)
}

/// The link bytes by class of each configuration that ran all of so many `workloads`, summed over those.
pub fn traffic_table(configurations: &[Vec<LabelledRun<'_>>], workloads: usize) -> Option<Table> {
    let mut table = Table::new(1, &["link bytes"]);
    table.rows[0].extend(TrafficClass::ALL.map(|class| class.name().to_owned()));
    let is_known = |it: &LabelledRun<'_>| !it.run.link_bytes_by_class.is_empty();
    for runs in configurations {
        if runs.len() == workloads && runs.iter().all(is_known) {
            let of_class = |class| {
                total(runs, |run| {
                    *run.link_bytes_by_class.get(&class).unwrap_or(&0)
                })
            };
            let sums = TrafficClass::ALL.map(of_class).map(bytes);
            table.row([runs[0].label.to_owned()].into_iter().chain(sums));
        }
    }
    (table.rows.len() > 1).then_some(table)
}
