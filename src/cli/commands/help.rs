//! The examples in `--help`.

use itertools::Itertools;

/// Each example is shown in the help of the command that it begins with.
const EXAMPLES: &[&str] = &[
    "list --json",
    "new mine --from lease",
    "check mine.coh",
    "check mine.coh --quick",
    "check msi --gpus 4 --only safety",
    "check mine.coh --junit check.xml --html check.html",
    "mutate mine.coh",
    "litmus tests/ --model tso",
    "litmus tests/ --protocol mine.coh",
    "stress mine.coh --seed 7 --gpus 8",
    "sim fir --protocol mesi --set gpus=8",
    "sim traces/kernelslist.g --system h100",
    "sim ring.toml --set laps=8",
    "sim lock --audit --trace lock.trace",
    "compare",
    "compare --protocols halcone,mine.coh --workloads fir,pr --html report.html",
    "compare --systems tsm,tsm-mesh --workloads conv --sweep gpus=2,4,8 --csv scaling.csv",
    "compare --protocols halcone,tc-weak --workloads fir,lock --set fir.size=64K --tuned --svg charts",
    "compare before.trace after.trace --fail-above 5%",
    "trace lock.trace",
    "tune cfd --system rdma",
    "validate",
    "validate h100 --only stream",
    "validate my-gpu.toml --measurements measured.toml",
    "measurements times.csv > measured.toml",
    "export mesi --to markdown",
    "export mesi --to murphi --gpus 3",
    "explore lease --gpus 2",
    "completions bash > ~/.local/share/bash-completion/completions/cohesim",
    "completions zsh > ~/.zfunc/_cohesim",
];

/// Ends a command's help with its examples, unless it has an ending of its own.
pub fn with_examples(command: clap::Command) -> clap::Command {
    if command.get_after_help().is_some() {
        return command;
    }
    let own = EXAMPLES
        .iter()
        .filter(|it| it.split(' ').next() == Some(command.get_name()));
    let lines = own.map(|example| format!("\n  cohesim {example}")).join("");
    command.after_help(format!("Examples:{lines}"))
}
