//! The flags for checkpoints, and for a search that is distributed over several processes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::{Checkpoint, Cluster, Scale};

use crate::cli::io::memory;

#[derive(clap::Args)]
#[command(next_help_heading = "Large searches")]
pub struct DistributedArgs {
    /// Save progress in this folder, also on Ctrl-C or SIGTERM, and resume from it when run again
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// How often to save; 0 is after every level of a search [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "checkpoint", value_parser = seconds)]
    checkpoint_every: Option<Duration>,
    /// Share the states among this many processes on this machine
    #[arg(long, value_name = "N", group = "cluster", value_parser = clap::value_parser!(u16).range(1..=64))]
    processes: Option<u16>,
    /// Share the states among the processes that this file lists, one HOST or HOST:PORT on each
    /// line
    #[arg(long, value_name = "FILE", group = "cluster", requires = "process")]
    pub hosts: Option<PathBuf>,
    /// Which of those processes this is, from 0
    #[arg(
        long,
        value_name = "I",
        requires = "hosts",
        conflicts_with = "processes"
    )]
    process: Option<usize>,
    /// A private file with the secret that those processes must prove [default:
    /// cohesim/cluster-secret in the configuration folder, made on first use]
    #[arg(
        long,
        value_name = "FILE",
        requires = "hosts",
        conflicts_with = "processes"
    )]
    secret: Option<PathBuf>,
    /// How long to wait for the other processes to start [default: 20]
    #[arg(long, value_name = "SECONDS", requires = "cluster", value_parser = seconds)]
    startup_timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().map(Duration::try_from_secs_f64);
    (seconds.and_then(Result::ok)).ok_or("expected a number of seconds, 0 or more")
}

impl DistributedArgs {
    /// Under `--processes`, this also starts the other processes.
    pub fn scale(&self) -> Result<Scale> {
        let mut scale = Scale::default();
        scale.checkpoint = self.checkpoint.as_ref().map(|folder| {
            let mut checkpoint = Checkpoint::new(folder);
            checkpoint.every = self.checkpoint_every.unwrap_or(checkpoint.every);
            checkpoint
        });
        let mut cluster = match (self.processes, self.hosts.as_ref().zip(self.process)) {
            (Some(processes), _) => Cluster::local(processes.into())?,
            (None, Some((hosts, process))) => Cluster::from_hosts(hosts, process)?,
            (None, None) => return Ok(scale),
        };
        if let Some(file) = &self.secret {
            cluster = cluster.with_secret(file);
        }
        memory::share_among(cluster.on_this_host());
        scale.cluster = Some(match self.startup_timeout {
            Some(timeout) => cluster.waiting(timeout),
            None => cluster,
        });
        Ok(scale)
    }
}
