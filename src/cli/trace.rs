//! `cohesim trace`.

use std::io::{self, IsTerminal};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cohesim_protocols::OpKind;
use cohesim_reports::{Error, Filter, Format, Profile, Selection, Summary, Trace};
use cohesim_timing::{Options, Simulation};
use indicatif::HumanCount;
use serde_json::json;

use super::checking::certified_or_told;
use super::draft::{Draft, Existing};
use super::terminal::Terminal;
use super::timing::{watched, while_running};
use super::{Status, output};

/// Past this many requests, a Perfetto file is some hundreds of megabytes.
const MANY_FOR_PERFETTO: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// A file that `sim --trace` wrote
    trace: PathBuf,
    /// Write the requests in this format [default: by the extension of --output]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Option<Form>,
    /// Write them to this file: .csv, .parquet or .json [default: standard output]
    #[arg(short, long, value_name = "FILE", value_parser = output::file)]
    output: Option<PathBuf>,
    /// Show how the run was made: its workload, system, protocol and certificate
    #[arg(long, conflicts_with_all = ["to", "output", "Filters"])]
    header: bool,
    /// Make the run again from the header, and check that every request is the same
    #[arg(long, conflicts_with_all = ["to", "output", "Filters", "header"])]
    repeat: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters, which must all be met; repeat one to allow more")]
struct Filters {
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
enum Form {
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
    // Scaled as text, so that 1.1us is 1100 ns exactly.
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

impl Filters {
    fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        (filter.from, filter.until, filter.min_latency) = (self.from, self.until, self.min_latency);
        (filter.gpus, filter.addresses) = (self.gpu.clone(), self.address.clone());
        (filter.buffers, filter.kernels) = (self.buffer.clone(), self.kernel.clone());
        filter.kinds.clone_from(&self.kind);
        filter
    }
}

impl Args {
    fn format(&self) -> Result<Option<Format>> {
        let by_extension =
            |path: &Path| {
                let extension = path.extension().unwrap_or_default().to_string_lossy();
                clap::ValueEnum::from_str(&extension, true).ok().with_context(|| {
                let path = path.display();
                format!("{path} does not end in .csv, .parquet or .json; give its format with --to")
            })
            };
        let form = self.to.map(Ok).or(self.output.as_deref().map(by_extension));
        Ok(form.transpose()?.map(|form| match form {
            Form::Csv => Format::Csv,
            Form::Parquet => Format::Parquet,
            Form::Perfetto => Format::Perfetto,
        }))
    }
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let format = args.format()?;
    output::keep_apart(&[&args.output], [args.trace.clone()])?;
    let trace = &watched("reading", terminal, |it| Trace::open(&args.trace, it))?;
    let (header, run) = (trace.header(), trace.run());
    if args.repeat {
        return repeat(trace, terminal);
    } else if args.header {
        terminal.result(&json!({ "header": header, "run": run }), header)?;
        return Ok(Status::Done);
    }
    let selection = &trace.select(args.filters.filter())?;
    match (format, &args.output) {
        (None, _) => {
            let profile = watched("reading", terminal, |it| Profile::of(selection, it))?;
            let text = format!("{}\n\n{profile}", Summary(run).title());
            terminal.result(&json!({ "run": run, "profile": profile }), text)?;
        }
        (Some(format), Some(path)) => convert(selection, format, path, terminal)?,
        (Some(format), None) => print(selection, format, terminal)?,
    }
    Ok(Status::Done)
}

fn convert(
    selection: &Selection<'_>,
    format: Format,
    path: &Path,
    terminal: &Terminal,
) -> Result<()> {
    let mut draft = Draft::new(path)?;
    let rows = watched("converting", terminal, |options| {
        selection.export(format, options, draft.file())
    })?;
    draft.keep(Existing::Replace)?;
    if format == Format::Perfetto && rows > MANY_FOR_PERFETTO {
        terminal
            .note("warning: Perfetto may not open so many; filter with --from, --until or --gpu");
    }
    let text = format!(
        "wrote {} requests and fences to {}",
        HumanCount(rows),
        path.display()
    );
    terminal.result(
        &json!({ "file": path.to_string_lossy(), "rows": rows }),
        text,
    )
}

fn print(selection: &Selection<'_>, format: Format, terminal: &Terminal) -> Result<()> {
    if terminal.is_json() {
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

fn repeat(trace: &Trace, terminal: &Terminal) -> Result<Status> {
    let rebuilt = watched("reading", terminal, |options| trace.rebuild(options))?;
    let certified;
    let simulation = if trace.run().verified {
        // The certificate in a trace is only a record, so the protocol earns its own.
        certified = match certified_or_told(&rebuilt.protocol, terminal)? {
            Ok(certified) => certified,
            Err(status) => return Ok(status),
        };
        Simulation::new(&certified, &rebuilt.system)?
    } else {
        Simulation::unverified(&rebuilt.protocol, &rebuilt.system)?
    };
    let (simulation, workload) = (
        &simulation.labelled(&trace.run().protocol),
        &rebuilt.workload,
    );
    let repeat = |options: &Options<'_>| trace.repeat(simulation, workload, options);
    let Some(repetition) = while_running(simulation, workload, terminal, repeat)? else {
        return Ok(Status::Violation);
    };
    terminal.result(&repetition, &repetition)?;
    Ok(match repetition.identical {
        true => Status::Done,
        false => Status::Violation,
    })
}
