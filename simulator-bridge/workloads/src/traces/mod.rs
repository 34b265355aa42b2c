//! Readers of other tools' traces.
//!
//! A reader checks a whole kernel while it turns the text into compact records (`record`), which are
//! sorted by warp in bounded memory (`recorder`) and then replayed in any order (`replay`).

mod accel_sim;
mod cells;
mod csv;
mod dram;
pub(crate) mod graph;
mod lines;
mod nvbit;
mod opcode;
mod record;
mod recorder;
mod replay;
mod scratch;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicBool};

use crate::{Counts, Error, Parameter, Steps, Target, kernel::Split, parameter::Settings};
use lines::Lines;

pub(crate) use accel_sim::idle_lanes;
pub(crate) use replay::ReplayState;

pub(crate) const PARAMETERS: &[Parameter] = &[
    Parameter::choice(
        "spread",
        "how blocks are shared among GPUs",
        &["contiguous", "round-robin", "single"],
    ),
    Parameter::number(
        "window",
        "loads that a warp keeps in flight if the trace has no registers; 0 for the format's own",
        0,
        [0, 4096],
    ),
    Parameter::choice(
        "partial",
        "what to do with an Accel-Sim kernel that lacks blocks or exits",
        &["refuse", "accept"],
    ),
];

/// What every reader is told.
#[derive(Clone)]
struct Options {
    target: Target,
    split: Split,
    window: Option<u32>,
    accept_partial: bool,
    stop: Arc<AtomicBool>,
    counts: Counts,
}

/// The trace at `path`: the file itself, or the kernel list in a folder.
pub(crate) fn locate(path: &Path) -> Option<PathBuf> {
    if !path.is_dir() {
        return path.exists().then(|| path.to_owned());
    }
    let usual = ["kernelslist.g", "kernelslist"].map(|name| path.join(name));
    usual.into_iter().find(|list| list.is_file()).or_else(|| {
        // Newer tracers write a list for each context.
        let mut lists = path.read_dir().ok()?.flatten().filter(|entry| {
            (entry.file_name().as_encoded_bytes()).starts_with(b"kernelslist_ctx_")
        });
        let first = lists.next()?;
        lists.next().is_none().then(|| first.path())
    })
}

pub(crate) fn open(
    path: &Path,
    settings: &Settings,
    target: &Target,
    stop: &Arc<AtomicBool>,
) -> Result<Steps, Error> {
    let options = Options {
        target: *target,
        split: match settings.text("spread").as_str() {
            "round-robin" => Split::RoundRobin,
            "single" => Split::Single(0),
            _ => Split::Contiguous,
        },
        window: Some(settings.number("window") as u32).filter(|&window| window > 0),
        accept_partial: settings.text("partial") == "accept",
        stop: Arc::clone(stop),
        counts: Counts::default(),
    };
    let counts = options.counts.clone();
    let mut lines = Lines::open(path, stop)?;
    let steps = match recognise(lines.peek()?) {
        Some(Format::Nvbit) => nvbit::read(lines, options),
        Some(Format::Kernel) => accel_sim::read_kernel(lines, options),
        Some(Format::Csv) => csv::read(lines, options),
        Some(Format::KernelList) => accel_sim::read_list(lines, options),
        Some(Format::Dram) => dram::read(lines, options),
        Some(Format::Latencies) => Err(lines.fault(Fault::new(
            "this is the latency trace of a run, not a workload",
            "give it to `cohesim trace` or `cohesim compare`",
        ))),
        None if lines.peek()?.trim_ascii().is_empty() => Err(lines.fault(Fault::new(
            "the file is empty",
            "record or export the trace again",
        ))),
        None => Err(lines.fault(Fault::new(
            "this is not a trace in a known format",
            "give an Accel-Sim kernel list or kernel file, NVBit mem_trace output, a Ramulator or \
             DRAMsim3 trace, or a CSV with the columns gpu, warp, operation and address; \
             plain, xz or gzip. For a list of edges, use the workload `pr --set graph=FILE`",
        ))),
    };
    Ok(steps?.counting(counts))
}

/// The trace and the kernel files that it lists. A pipe can be read only once, and gives none.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let (mut lines, mut files) = (Lines::open(path, &Arc::default())?, vec![path.to_owned()]);
    if let Some(Format::KernelList) = recognise(lines.peek()?) {
        files.extend(accel_sim::kernel_files(lines)?);
    }
    Ok(files)
}

enum Format {
    Nvbit,
    Kernel,
    Csv,
    KernelList,
    Dram,
    /// What `sim --trace` writes. Raw Accel-Sim kernels have the same extension.
    Latencies,
}

/// Tells the format from the start of the text.
fn recognise(start: &[u8]) -> Option<Format> {
    let lines = || {
        start
            .split(|byte| b"\r\n".contains(byte))
            .map(<[u8]>::trim_ascii)
    };
    let first = lines().find(|line| !line.is_empty() && !line.starts_with(b"#"));
    Some(if start.starts_with(b"\x89cohesim trace") {
        Format::Latencies
    } else if nvbit::recognises(start) {
        Format::Nvbit
    } else if first.is_some_and(accel_sim::is_header_line) {
        Format::Kernel
    } else if csv::recognises(lines()) {
        Format::Csv
    } else if lines().any(accel_sim::is_command) {
        Format::KernelList
    } else if first.is_some_and(dram::is_request) {
        Format::Dram
    } else {
        return None;
    })
}

/// What is wrong with a line; [`Lines::fault`] adds the place.
#[derive(Debug)]
struct Fault(Box<(String, String)>);

impl Fault {
    #[cold]
    fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self(Box::new((cause.into(), fix.into())))
    }

    /// A fault in a file that a tool wrote.
    #[cold]
    fn damaged(cause: impl Into<String>) -> Self {
        Self::new(
            cause,
            "the file looks cut or damaged: copy or record it again",
        )
    }

    #[cold]
    fn expected(what: &str, found: &[u8]) -> Self {
        Self::damaged(format!("expected {what}, found {}", quoted(found)))
    }
}

/// Users' bytes made short and safe for a message.
fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 48;
    if text.is_empty() {
        return "nothing".to_owned();
    }
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!(
        "`{}{}`",
        start.escape_debug(),
        if text.len() > SHOWN { "…" } else { "" }
    )
}
