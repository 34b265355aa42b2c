//! What `tune` found, as text.

use std::fmt;

use cohesim_tuning::{Kind, Trial, Tuning};
use cohesim_workloads::{Counts, divergence};
use itertools::Itertools;

use crate::format::{Table, UNVERIFIED, bytes, caveats, percent, time};

/// Displays a search: the irregularity, every trial, and the best beside the original.
pub struct Advice<'a>(pub &'a Tuning);

/// As a shell would take them.
fn command(arguments: &[String]) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=.,/:+@".contains(c);
    let quoted = |word: &String| match word.chars().all(plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    arguments.iter().map(quoted).join(" ")
}

impl Advice<'_> {
    fn trials(&self) -> impl Iterator<Item = &Trial> {
        std::iter::once(&self.0.original).chain(&self.0.trials)
    }

    fn table(&self) -> Table {
        let heading = [
            "trial",
            "time",
            "speed-up",
            "kernels",
            "requests",
            "idle lanes",
            "memory",
        ];
        let cells = |trial: &Trial| {
            let run = trial.run.as_ref()?;
            let memory = run.workload_counts.get(Counts::MEMORY);
            let elsewhere = (run.system != self.0.system).then(|| format!(", on {}", run.system));
            Some([
                Some(trial.name.clone() + &elsewhere.unwrap_or_default()),
                Some(time(run.nanoseconds)),
                trial.speedup.map(|it| format!("{it:.2}x")),
                Some(time(run.kernel_nanoseconds)),
                Some(run.requests.to_string()),
                divergence(&run.workload_counts).map(|it| percent(Some(it))),
                memory.map(|&it| bytes(it)),
            ])
        };
        let rows = self.trials().filter_map(cells).collect_vec();
        let filled = |&column: &usize| rows.iter().any(|row| row[column].is_some());
        let columns = (0..heading.len()).filter(filled).collect_vec();
        let mut table = Table::new(1, &columns.iter().map(|&it| heading[it]).collect_vec());
        for row in &rows {
            table.row(
                columns
                    .iter()
                    .map(|&it| row[it].clone().unwrap_or_default()),
            );
        }
        table
    }

    fn commands(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let common = &self.0.original.arguments;
        writeln!(
            f,
            "\nTo repeat a trial, add to `cohesim {}`:",
            command(common)
        )?;
        let mut table = Table::new(2, &["trial", "arguments"]);
        for trial in &self.0.trials {
            let own = match trial.arguments.strip_prefix(&common[..]) {
                Some(own) => command(own),
                None => format!("(alone) cohesim {}", command(&trial.arguments)),
            };
            table.row([trial.name.clone(), own]);
        }
        write!(f, "{table}")
    }
}

impl fmt::Display for Advice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tuning {
            workload,
            system,
            protocol,
            irregularity,
            original,
            best,
            ..
        } = self.0;
        let verified = original.run.as_ref().is_some_and(|run| run.verified);
        let standing = if verified { "certified" } else { UNVERIFIED };
        writeln!(f, "{workload} on {system} with {protocol} ({standing})\n")?;
        if let Some(size) = self.0.reduced_size {
            writeln!(
                f,
                "size        {size}, to keep the search short; --set size= chooses another"
            )?;
        }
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
        for bound in self.trials().filter(|it| it.kind == Kind::Bound) {
            if let Some(speedup) = bound.speedup {
                let (most, name) = (speedup.max(1.0), &bound.name);
                writeln!(
                    f,
                    "bound       at most about {most:.2}x to gain, with an {name}"
                )?;
            }
        }
        write!(f, "\n{}", self.table())?;
        for trial in self.trials() {
            if let Some(failure) = &trial.failure {
                let verdict = if trial.violated {
                    "violated"
                } else {
                    "not timed"
                };
                writeln!(f, "{verdict}: {}: {failure}", trial.name)?;
            }
        }
        self.commands(f)?;
        let [before, after] = [original, best].map(|it| time(it.nanoseconds.unwrap_or_default()));
        match best.speedup.filter(|_| best.kind != Kind::Original) {
            Some(speedup) => writeln!(
                f,
                "\nBest: {}, {after} against {before} ({speedup:.2}x)",
                best.name
            )?,
            None => writeln!(
                f,
                "\nBest: the original, {before}. Nothing that can be recommended was faster."
            )?,
        }
        writeln!(f, "  cohesim {}", command(&best.arguments))?;
        let mut warnings = best.run.iter().flat_map(caveats);
        warnings.try_for_each(|caveat| write!(f, "\nwarning: {caveat}"))
    }
}
