//! `cohesim explore`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cohesim_checker::{ExploreError, Explorer, Options};

use crate::cli::args::settings::ProtocolArgs;
use crate::cli::args::shape::ShapeArgs;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The largest timestamp [default: as for `check`]
    #[arg(long, value_name = "T", value_parser = clap::value_parser!(u64).range(1..=1000))]
    time_bound: Option<u64>,
    #[command(flatten)]
    protocol: ProtocolArgs,
    #[command(flatten)]
    shape: ShapeArgs,
}

/// The server panics if it runs out of file descriptors, so it needs room for a browser's connections.
fn require_descriptors() -> Result<()> {
    let pipes: std::io::Result<Vec<_>> = (0..8).map(|_| std::io::pipe()).collect();
    pipes
        .map(drop)
        .context("too few file descriptors to serve a page; raise `ulimit -n`")
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (_, protocol) = args.protocol.open(terminal)?;
    let mut options = Options::default();
    options.shape = args.shape.shape();
    options.time_bound = args.time_bound;
    let options = cohesim_checker::with_coherence_order(&protocol, &options);
    require_descriptors()?;
    let explorer = match Explorer::start(&protocol, &options, args.port) {
        Err(ExploreError::Port(address, cause)) => bail!(
            "cannot listen on {address}: {cause}; give another --port, or 0 for any that is free"
        ),
        started => started?,
    };
    let (name, url) = (&protocol.name, format!("http://{}/", explorer.address()));
    terminal.print(
        &serde_json::json!({ "protocol": name, "url": url }),
        &format!("{name} on {} is at {url} until Ctrl-C", explorer.shape()),
    )?;
    while !terminal.interrupted.load(Ordering::Relaxed) {
        ensure!(explorer.is_running(), "the explorer's server has stopped");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Status::Done)
}
