//! `cohesim trace`.

use std::io::{self, IsTerminal};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cohesim_experiments::repeat::{RecordedInputs, repeat};
use cohesim_protocols::OpKind;
use cohesim_reports::analysis::Profile;
use cohesim_reports::error::Error;
use cohesim_reports::text::RunSummary;
use cohesim_reports::trace::export::Format;
use cohesim_reports::trace::filter::{Filter, Selection};
use cohesim_reports::trace::reader::Trace;
use cohesim_text::number::grouped;
use cohesim_timing::Options;
use serde_json::json;

use super::checking::admit_or_exit;
use super::timing::{run_or_exit, with_progress};
use crate::cli::args::outputs;
use crate::cli::io::atomic_file::{AtomicFile, Existing};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

/// Past this many requests, a Perfetto file is some hundreds of megabytes.
const MANY_FOR_PERFETTO: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `sim --trace` wrote
    trace: PathBuf,
    /// Write the requests in this format [default: by the extension of --output]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<FormatName>,
    /// Write them to this file: .csv, .parquet or .json [default: standard output]
    #[arg(short, long, value_name = "FILE", value_parser = outputs::file)]
    output: Option<PathBuf>,
    /// Show how the run was made: its workload, system, protocol and certificate
    #[arg(long, conflicts_with_all = ["to", "output", "FilterArgs"])]
    header: bool,
    /// Make the run again from the header, and check that every request is the same
    #[arg(long, conflicts_with_all = ["to", "output", "FilterArgs", "header"])]
    repeat: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters, which must all be met; repeat one to allow more")]
struct FilterArgs {
    /// Issued at or after this time, such as 2us; a bare number is in ns
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    from: Option<f64>,
    /// Issued before this time
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    until: Option<f64>,
    /// Taking at least this long
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    min_latency: Option<f64>,
    /// Issued by one of these GPUs, from 0
    #[arg(long, value_name = "N,M", value_delimiter = ',')]
    gpu: Vec<u16>,
    /// In this buffer
    #[arg(long, value_name = "NAME")]
    buffer: Vec<String>,
    /// In the line of this byte, or in those of START..END, without END
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = addresses)]
    address: Vec<RangeInclusive<u64>>,
    /// In the kernel of this name, or the launch of this number, from 0
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// Of these kinds: load, store, atomic or fence
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    kind: Vec<OpKind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    /// A row for each request
    Csv,
    /// The same table, typed and compressed
    Parquet,
    /// Trace events in JSON, for Perfetto
    #[value(alias = "json")]
    Perfetto,
}

fn nanoseconds(text: &str) -> Result<f64> {
    let text = text.trim().to_lowercase();
    let units = [
        ("ns", 0),
        ("us", 3),
        ("µs", 3),
        ("μs", 3),
        ("ms", 6),
        ("s", 9),
    ];
    let mut readings = units
        .iter()
        .filter_map(|it| Some((text.strip_suffix(it.0)?, it.1)));
    let (number, exponent) = readings.next().unwrap_or((&text, 0));
    // The exponent is applied in the text, so that 1.1us is 1100 ns exactly.
    let time = format!("{}e{exponent}", number.trim()).parse().ok();
    time.filter(|&it: &f64| it >= 0.0)
        .context("expected a time such as 500ns, 2.5us or 1ms")
}

fn addresses(text: &str) -> Result<RangeInclusive<u64>> {
    let number = |text: &str| {
        let text = text.trim().to_lowercase();
        let (digits, radix) = text.strip_prefix("0x").map_or((&*text, 10), |it| (it, 16));
        u64::from_str_radix(digits, radix)
            .ok()
            .context("expected an address such as 0x1000, or a range such as 0x1000..0x2000")
    };
    let Some((start, end)) = text.split_once("..") else {
        return number(text).map(|address| address..=address);
    };
    let (start, end) = (number(start)?, number(end)?);
    ensure!(start < end, "the range is empty");
    Ok(start..=end - 1)
}

fn kind(text: &str) -> Result<OpKind> {
    let mut kinds = OpKind::ALL.into_iter();
    let kind = kinds.find(|kind| kind.name().eq_ignore_ascii_case(text.trim()));
    kind.context("expected load, store, atomic or fence")
}

impl FilterArgs {
    fn filter(&self) -> Filter {
        Filter {
            from: self.from,
            until: self.until,
            min_latency: self.min_latency,
            gpus: self.gpu.clone(),
            buffers: self.buffer.clone(),
            addresses: self.address.clone(),
            kernels: self.kernel.clone(),
            kinds: self.kind.clone(),
        }
    }
}

impl Args {
    fn format(&self) -> Result<Option<Format>> {
        let by_extension = |path: &Path| {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            let name = clap::ValueEnum::from_str(&extension, true).ok();
            let cause = "does not end in .csv, .parquet or .json; give its format with --to";
            name.with_context(|| format!("{} {cause}", path.display()))
        };
        let name = self.to.map(Ok).or(self.output.as_deref().map(by_extension));
        Ok(name.transpose()?.map(|name| match name {
            FormatName::Csv => Format::Csv,
            FormatName::Parquet => Format::Parquet,
            FormatName::Perfetto => Format::Perfetto,
        }))
    }
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let format = args.format()?;
    outputs::require_distinct(&[&args.output], vec![args.trace.clone()])?;
    let trace = &with_progress("reading", terminal, |it| Trace::open(&args.trace, it))?;
    let (header, run) = (trace.header(), trace.run());
    if args.repeat {
        return repeat_run(trace, terminal);
    } else if args.header {
        terminal.print(&json!({ "header": header, "run": run }), header)?;
        return Ok(Status::Done);
    }
    let selection = &trace.select(args.filters.filter())?;
    match (format, &args.output) {
        (None, _) => {
            let profile = with_progress("reading", terminal, |it| Profile::of(selection, it))?;
            let text = format!("{}\n\n{profile}", RunSummary(run).title());
            terminal.print(&json!({ "run": run, "profile": profile }), &text)?;
        }
        (Some(format), Some(path)) => export_to_file(selection, format, path, terminal)?,
        (Some(format), None) => export_to_stdout(selection, format, terminal)?,
    }
    Ok(Status::Done)
}

fn export_to_file(
    selection: &Selection<'_>,
    format: Format,
    path: &Path,
    terminal: &Terminal,
) -> Result<()> {
    let mut output = AtomicFile::new(path)?;
    let rows = with_progress("converting", terminal, |options| {
        selection.export(format, options, output.file())
    })?;
    output.commit(Existing::Replace)?;
    if format == Format::Perfetto && rows > MANY_FOR_PERFETTO {
        terminal
            .note(&"warning: Perfetto may not open so many; filter with --from, --until or --gpu");
    }
    let json = json!({ "file": path.to_string_lossy(), "rows": rows });
    let (rows, path) = (grouped(rows), path.display());
    terminal.print(
        &json,
        &format!("wrote {rows} requests and fences to {path}"),
    )
}

fn export_to_stdout(selection: &Selection<'_>, format: Format, terminal: &Terminal) -> Result<()> {
    if terminal.is_json {
        bail!("--json and --to would both write to standard output; add --output FILE");
    } else if format == Format::Parquet && io::stdout().is_terminal() {
        bail!("Parquet is not text; add --output FILE");
    }
    let mut options = Options::default();
    options.interrupted = Some(&terminal.interrupted);
    match selection.export(format, &options, &mut io::stdout()) {
        Err(Error::Unwritable(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written.map(drop)?),
    }
}

fn repeat_run(trace: &Trace, terminal: &Terminal) -> Result<Status> {
    let inputs = with_progress("reading", terminal, |it| RecordedInputs::of(trace, it))?;
    // The certificate in a trace is only a record, so the protocol is checked again.
    let was_checked = trace.run().verified || trace.run().is_incomplete();
    let admitted = admit_or_exit(&inputs.protocol, was_checked, terminal)?;
    let simulation = admitted.on(&inputs.system)?.labelled(&trace.run().protocol);
    let repetition = run_or_exit(
        &simulation,
        (&inputs.workload, trace.run().seed),
        terminal,
        |options| repeat(trace, &simulation, &inputs.workload, options),
    )?;
    terminal.print(&repetition, &repetition)?;
    Ok(match repetition.identical || repetition.spans_revisions() {
        true => Status::Incomplete.unless(!repetition.run.is_incomplete()),
        false => Status::Violation,
    })
}
