//! The result of auto-tuning as text: the irregularity, every trial, and the best beside the original.

use std::fmt;

use cohesim_text::number::{bytes, percent, time};
use cohesim_text::table::Table;
use cohesim_workloads::{Counts, divergence};
use itertools::Itertools;

use super::run::{RunSummary, caveats};
use crate::results::{Trial, TrialKind, Tuning};

/// Joins arguments, with the quotes that a POSIX shell needs.
fn shell_words(arguments: &[String]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=.,/:+@".contains(c);
    let quoted = |word: &String| match word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    arguments.iter().map(quoted).join(" ")
}

impl Tuning {
    fn all_trials(&self) -> impl Iterator<Item = &Trial> {
        std::iter::once(&self.original).chain(&self.trials)
    }

    /// A column that no trial has a value for is left out.
    fn trials_table(&self) -> Table {
        let mut heading = vec!["trial", "time", "speed-up", "kernels", "requests"];
        heading.extend(["idle lanes", "memory"]);
        let cells = |trial: &Trial| {
            let run = trial.run.as_ref()?;
            let elsewhere = (run.system != self.system).then(|| format!(", on {}", run.system));
            Some([
                Some(trial.name.clone() + &elsewhere.unwrap_or_default()),
                Some(time(run.nanoseconds)),
                trial.speedup.map(|it| format!("{it:.2}x")),
                Some(time(run.kernel_nanoseconds)),
                Some(run.requests.to_string()),
                divergence(&run.workload_counts).map(|it| percent(Some(it))),
                run.workload_counts.get(Counts::MEMORY).map(|&it| bytes(it)),
            ])
        };
        let rows = self.all_trials().filter_map(cells).collect_vec();
        let is_filled = |&column: &usize| rows.iter().any(|row| row[column].is_some());
        let columns = (0..heading.len()).filter(is_filled).collect_vec();
        let mut table = Table::new(1, &columns.iter().map(|&it| heading[it]).collect_vec());
        for mut row in rows {
            table.row(columns.iter().map(|&it| row[it].take().unwrap_or_default()));
        }
        table
    }

    fn write_irregularity(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let irregularity = &self.irregularity;
        writeln!(
            f,
            "scatter     {:.2}x: {} line requests, where {} could hold the same words",
            irregularity.scatter, irregularity.requests, irregularity.fewest_requests
        )?;
        if let Some(idle) = irregularity.divergence {
            let (share, saving) = (percent(Some(idle)), 1.0 / (1.0 - idle));
            writeln!(
                f,
                "divergence  {share} of the lanes idle: full warps would need {saving:.2}x fewer instructions"
            )?;
        }
        for bound in self.trials.iter().filter(|it| it.kind == TrialKind::Bound) {
            if let Some(speedup) = bound.speedup {
                let (most, name) = (speedup.max(1.0), &bound.name);
                let gain = format!("at most about {most:.2}x to gain");
                writeln!(f, "bound       {gain}, with an {name}")?;
            }
        }
        Ok(())
    }

    fn write_commands(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let common = &self.original.arguments;
        let command = shell_words(common);
        writeln!(f, "\nTo repeat a trial, add to `cohesim {command}`:")?;
        let mut table = Table::new(2, &["trial", "arguments"]);
        for trial in &self.trials {
            let own = match trial.arguments.strip_prefix(&common[..]) {
                Some(own) => shell_words(own),
                None => format!("(alone) cohesim {}", shell_words(&trial.arguments)),
            };
            table.row([trial.name.clone(), own]);
        }
        write!(f, "{table}")
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (original, best) = (&self.original, &self.best);
        if let Some(run) = &original.run {
            writeln!(f, "{}\n", RunSummary(run).title())?;
        }
        if let Some(size) = self.reduced_size {
            let advice = "to keep the search short; --set size= chooses another";
            writeln!(f, "size        {size}, {advice}")?;
        }
        self.write_irregularity(f)?;
        write!(f, "\n{}", self.trials_table())?;
        for trial in &self.trials {
            match &trial.failure {
                Some(cause) if trial.violated => writeln!(f, "violated: {}: {cause}", trial.name)?,
                Some(cause) => writeln!(f, "not timed: {}: {cause}", trial.name)?,
                None => {}
            }
        }
        self.write_commands(f)?;
        let [before, after] = [original, best].map(|it| time(it.nanoseconds.unwrap_or_default()));
        let verdict = match best.speedup.filter(|_| best.kind != TrialKind::Original) {
            Some(speedup) => format!("{}, {after} against {before} ({speedup:.2}x)", best.name),
            None => format!("the original, {before}. Nothing that can be recommended was faster."),
        };
        let command = shell_words(&best.arguments);
        writeln!(f, "\nBest: {verdict}\n  cohesim {command}")?;
        (best.run.iter().flat_map(caveats)).try_for_each(|it| write!(f, "\nwarning: {it}"))
    }
}
