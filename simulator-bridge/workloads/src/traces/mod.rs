//! Trace-driven simulation: readers of other tools' traces.
//!
//! A reader checks a whole kernel while it turns the text into compact records. `recording` sorts
//! those by warp in bounded memory, and then replays the warps in any order.

mod accel_sim;
mod csv;
mod dram;
mod format;
mod ideal_layout;
mod nvbit;
mod recording;

use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicBool};

pub(crate) use dram::is_cpu_request;
pub(crate) use format::Format;

use crate::input::Lines;
use crate::parameters::{Parameter, Role, Settings, Variant, choice_names};
use crate::stream::{BlockMapping, Counts, Error, Steps, Target};
use crate::traces::recording::ReplayOptions;

const SPREADS: [(&str, BlockMapping); 3] = [
    ("contiguous", BlockMapping::Contiguous),
    ("round-robin", BlockMapping::RoundRobin),
    ("single", BlockMapping::Single(0)),
];
const ACCEPTS_PARTIAL: [(&str, bool); 2] = [("refuse", false), ("accept", true)];
const IS_IDEAL: [(&str, bool); 2] = [("recorded", false), ("ideal", true)];
const IDEAL_LAYOUT: Variant = Variant::new("ideal layout", &[("layout", "ideal")], Role::Bound);

pub(crate) const PARAMETERS: &[Parameter] = &[
    Parameter::choice("spread", &choice_names(&SPREADS)).about("how blocks are shared among GPUs"),
    Parameter::number("window", 0, [0, 4096]).about(
        "loads that a warp keeps in flight if the trace has no registers; 0 for the format's own",
    ),
    Parameter::choice("partial", &choice_names(&ACCEPTS_PARTIAL))
        .about("what to do with an Accel-Sim kernel that lacks blocks or exits"),
    Parameter::choice("layout", &choice_names(&IS_IDEAL))
        .about("`ideal` packs the words of each access into as few of its lines as can hold them")
        .offering(&[IDEAL_LAYOUT]),
];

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
    let options = ReplayOptions {
        target: *target,
        mapping: settings.choice("spread", &SPREADS),
        window: Some(settings.number("window") as u32).filter(|&window| window > 0),
        accept_partial: settings.choice("partial", &ACCEPTS_PARTIAL),
        stop: Arc::clone(stop),
        counts: Counts::default(),
    };
    let counts = options.counts.clone();
    let mut lines = Lines::open(path, stop)?;
    let steps = match Format::recognise(lines.peek()?) {
        Some(Format::Nvbit) => nvbit::read(lines, options),
        Some(Format::Kernel) => accel_sim::read_kernel(lines, options),
        Some(Format::Csv) => csv::read(lines, options),
        Some(Format::KernelList) => accel_sim::read_list(lines, options),
        Some(Format::Dram) => dram::read(lines, options),
        Some(Format::Latencies) => Err(lines.error(
            "this is the latency trace of a run, not a workload",
            "give it to `cohesim trace` or `cohesim compare`",
        )),
        None if lines.peek()?.trim_ascii().is_empty() => {
            Err(lines.error("the file is empty", "record or export the trace again"))
        }
        None => Err(lines.error(
            "this is not a trace in a known format",
            "give an Accel-Sim kernel list or kernel file, NVBit mem_trace output, a Ramulator or \
             DRAMsim3 trace, or a CSV with the columns gpu, warp, operation and address; \
             plain, xz or gzip. For a list of edges, use the workload `pr --set graph=FILE`",
        )),
    };
    let steps = match settings.choice("layout", &IS_IDEAL) {
        true => ideal_layout::apply(steps?),
        false => steps?,
    };
    Ok(steps.counting(counts))
}

/// The trace's file and the kernel files that it lists; none for a pipe, which is read only once.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let (mut lines, mut files) = (Lines::open(path, &Arc::default())?, vec![path.to_owned()]);
    if let Some(Format::KernelList) = Format::recognise(lines.peek()?) {
        files.extend(accel_sim::kernel_files(lines)?);
    }
    Ok(files)
}

/// The share of idle lanes in the instructions that any lane ran, if the trace has lane masks.
pub(crate) fn idle_lane_share(path: &Path, stop: &Arc<AtomicBool>) -> Result<Option<f64>, Error> {
    let mut lanes = accel_sim::LaneUse::default();
    for file in files(path)? {
        let mut lines = Lines::open(&file, stop)?;
        if let Some(Format::Kernel) = Format::recognise(lines.peek()?) {
            lanes.add_kernel(lines)?;
        }
    }
    Ok((lanes.all > 0).then(|| lanes.idle as f64 / lanes.all as f64))
}
