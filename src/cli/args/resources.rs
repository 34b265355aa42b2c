//! The flags that limit the threads and the memory of a search.

use anyhow::{Context, Result};
use cohesim_checker::Options;
use cohesim_text::size::parse_size;

use crate::cli::io::memory;

#[derive(clap::Args)]
pub struct JobsArgs {
    /// Threads of the search [default: every core]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
}

impl JobsArgs {
    pub fn apply(&self, options: &mut Options) {
        options.threads = self.jobs.map_or(options.threads, usize::from);
    }
}

#[derive(clap::Args)]
pub struct ResourceArgs {
    #[command(flatten)]
    jobs: JobsArgs,
    /// Stop as incomplete past this much memory, such as 2G [default: most of what the system allows]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_memory: Option<u64>,
}

impl ResourceArgs {
    pub fn apply(&self, options: &mut Options) {
        self.jobs.apply(options);
        options.max_memory = self.max_memory.map(memory::limit_to);
    }
}

fn bytes(text: &str) -> Result<u64> {
    parse_size(text).context("expected a size such as 500M or 2G")
}
