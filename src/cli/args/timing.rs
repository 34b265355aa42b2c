//! The flags of the commands that time a protocol.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cohesim_experiments::scenario::Scenario;
use cohesim_protocols::Protocol;
use cohesim_specs::DEFAULT_SYSTEM;
use cohesim_timing::Options;
use cohesim_workloads::Workload;

use super::settings::SettingsArgs;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct TimingArgs {
    #[command(flatten)]
    pub settings: SettingsArgs,
    /// Carry values through the protocol, and judge every load
    #[arg(long)]
    audit: bool,
    /// Time a protocol without checking it, and mark its output so
    #[arg(long)]
    pub unverified: bool,
    /// Perturb arbitration as hardware does; a seed always gives the same run, and 0 perturbs nothing
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl TimingArgs {
    /// Whether a protocol is to be checked before it is timed.
    pub fn needs_check(&self, protocol: &Protocol) -> bool {
        !self.unverified && !protocol.assumes_coherence
    }

    /// A copy of `options`, with the seed, and the audit if it was asked for.
    pub fn apply<'a>(&self, options: &Options<'a>) -> Options<'a> {
        let mut options = *options;
        (options.audit, options.seed) = (self.audit, self.seed);
        options
    }
}

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// A built-in name or a .toml file
    #[arg(long, default_value = DEFAULT_SYSTEM)]
    system: PathBuf,
    /// A built-in name or a .coh file [default: the system's own]
    #[arg(long)]
    protocol: Option<PathBuf>,
}

impl ScenarioArgs {
    /// Opens the inputs of a run, and prints the protocol's warnings.
    pub fn open(
        &self,
        workload: &str,
        timing: &TimingArgs,
        terminal: &Terminal,
    ) -> Result<Scenario> {
        let (protocol, settings) = (self.protocol.as_deref(), timing.settings.get());
        let scenario = Scenario::open(workload, &self.system, protocol, settings)?;
        terminal.print_warnings(&scenario.compiled);
        warn_of_hidden_path(workload, terminal);
        Ok(scenario)
    }
}

/// A built-in name wins over a path, and folders of traces are often named after the same programs.
pub fn warn_of_hidden_path(workload: &str, terminal: &Terminal) {
    let is_built_in = || Workload::catalogue().any(|it| it.name().eq_ignore_ascii_case(workload));
    if Path::new(workload).exists() && is_built_in() {
        terminal.note(&format!(
            "warning: `{workload}` is the built-in workload; for the path of that name, write ./{workload}"
        ));
    }
}
