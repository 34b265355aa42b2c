//! `cohesim export`.

use anyhow::Result;
use cohesim_checker::Options;

use crate::cli::args::settings::ProtocolArgs;
use crate::cli::args::shape::ShapeArgs;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// What to write on standard output
    #[arg(long, value_name = "FORM", ignore_case = true)]
    to: Format,
    /// The largest timestamp of a Murphi model [default: as for `check`]
    #[arg(long, value_name = "T", value_parser = clap::value_parser!(u64).range(1..=1000))]
    time_bound: Option<u64>,
    #[command(flatten)]
    protocol: ProtocolArgs,
    #[command(flatten)]
    shape: ShapeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A model for Rumur, of the given shape or else the protocol's first
    Murphi,
    /// The state diagrams and the graph of which message waits on which, for Graphviz
    Dot,
    /// Those graphs as one picture
    Svg,
    /// The state-by-event tables
    Markdown,
    /// One .coh file that stands alone, with what it extends written in
    Source,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.protocol.open(terminal)?;
    let text = match args.to {
        Format::Murphi => {
            let mut options = Options::default();
            options.shape = args.shape.shape();
            options.time_bound = args.time_bound;
            cohesim_checker::to_murphi(&protocol, &options)?
        }
        Format::Dot => protocol.to_dot(),
        Format::Svg => protocol.to_svg(),
        Format::Markdown => protocol.to_markdown(),
        Format::Source => source.with_parameters(&protocol),
    };
    let json = serde_json::json!({ "protocol": protocol.name, "text": text });
    terminal.print(&json, &text)?;
    Ok(Status::Done)
}
