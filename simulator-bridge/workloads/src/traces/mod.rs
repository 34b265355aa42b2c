//! Trace-driven simulation: readers of other tools' traces.
//!
//! A reader checks a whole kernel while it turns the text into compact records. `recording` sorts
//! those by warp in bounded memory, and then replays the warps in any order.

mod accel_sim;
mod contexts;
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
    Parameter::choice("spread", &choice_names(&SPREADS))
        .about("how the blocks of one CUDA context are shared among GPUs"),
    Parameter::number("window", 0, [0, 4096]).about(
        "loads that a warp keeps in flight if the trace has no registers; 0 for the format's own",
    ),
    Parameter::choice("partial", &choice_names(&ACCEPTS_PARTIAL))
        .about("what to do with an Accel-Sim kernel that lacks blocks or exits"),
    Parameter::choice("layout", &choice_names(&IS_IDEAL))
        .about("`ideal` packs the words of each access into as few of its lines as can hold them")
        .offering(&[IDEAL_LAYOUT]),
];

/// Whether `path` may be a trace: any file, or a folder with a kernel list.
pub(crate) fn exists(path: &Path) -> bool {
    match path.is_dir() {
        true => accel_sim::folder::has_list(path),
        false => path.exists(),
    }
}

/// The file at `path`, or the kernel list of each context in that folder.
fn starting_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let lists = match path.is_dir() {
        true => accel_sim::folder::lists(path)?,
        false => Vec::new(),
    };
    Ok(if lists.is_empty() {
        vec![path.to_owned()]
    } else {
        lists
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
        has_values: false,
        accept_partial: settings.choice("partial", &ACCEPTS_PARTIAL),
        stop: Arc::clone(stop),
        counts: Counts::default(),
    };
    let counts = options.counts.clone();
    let steps = match &starting_files(path)?[..] {
        [only] => read_file(only, options),
        lists => accel_sim::read_lists(lists.iter().map(|it| Lines::open(it, stop)), options),
    };
    let steps = match settings.choice("layout", &IS_IDEAL) {
        true => ideal_layout::apply(steps?),
        false => steps?,
    };
    Ok(steps.counting(counts))
}

fn read_file(path: &Path, options: ReplayOptions) -> Result<Steps, Error> {
    let mut lines = Lines::open(path, &options.stop)?;
    match Format::recognise(lines.peek()?) {
        Some(Format::Nvbit) => nvbit::read(lines, options),
        Some(Format::Kernel) => accel_sim::read_kernel(lines, options),
        Some(Format::Csv) => csv::read(lines, options),
        Some(Format::KernelList) => {
            if let others @ 1.. = accel_sim::folder::other_contexts(path) {
                options.counts.add(Counts::CONTEXTS_LEFT_OUT, others);
            }
            accel_sim::read_lists(std::iter::once(Ok(lines)), options)
        }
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
             plain, xz, zstd or gzip. For a list of edges, use the workload `pr --set graph=FILE`",
        )),
    }
}

/// The trace's files and the kernel files that they list; none for a pipe, which is read only once.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for file in starting_files(path)?.into_iter().filter(|it| it.is_file()) {
        let mut lines = Lines::open(&file, &Arc::default())?;
        files.push(file);
        if let Some(Format::KernelList) = Format::recognise(lines.peek()?) {
            files.extend(accel_sim::kernel_files(lines)?);
        }
    }
    Ok(files)
}

/// The share of idle lanes in the instructions that any lane ran, if the trace has lane masks.
pub(crate) fn idle_lane_share(path: &Path, stop: &Arc<AtomicBool>) -> Result<Option<f64>, Error> {
    let mut lanes = accel_sim::LaneUse::new();
    for file in files(path)? {
        let mut lines = Lines::open(&file, stop)?;
        if let Some(Format::Kernel) = Format::recognise(lines.peek()?) {
            lanes.add_kernel(lines)?;
        }
    }
    Ok((lanes.all > 0).then(|| lanes.idle as f64 / lanes.all as f64))
}
