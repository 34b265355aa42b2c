//! Helpers that open workloads and walk their instructions.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use cohesim_workloads::{
    Barrier, Census, Counts, Error, Instruction, Kernel, Step, Target, Warp, Workload,
};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tempfile::{NamedTempFile, TempDir};

pub fn target(gpus: u32, lanes: u32, line_bytes: u32) -> Target {
    Target::new(gpus, 32, lanes, line_bytes, 4096).unwrap()
}

/// A name or a path, with blank-separated `key=value` settings.
pub fn workload(name: &(impl AsRef<Path> + ?Sized), settings: &str) -> Workload {
    let mut workload = Workload::find(name.as_ref().to_str().unwrap()).unwrap();
    for setting in settings.split_whitespace() {
        let (key, value) = setting.split_once('=').unwrap();
        workload.set(key, value).unwrap();
    }
    workload
}

pub fn census(workload: &Workload, target: Target) -> Census {
    Census::of(workload.open(&target).unwrap()).unwrap()
}

pub fn kernels(workload: &Workload, target: Target) -> Vec<Kernel> {
    let kernel = |step: Result<_, _>| match step.unwrap() {
        Step::Kernel(kernel) => Some(kernel),
        _ => None,
    };
    workload.open(&target).unwrap().filter_map(kernel).collect()
}

/// Shows every instruction of a kernel to `visit`, with its block and its warp's index.
pub fn walk(kernel: &Kernel, mut visit: impl FnMut(u64, u32, Instruction, &Warp)) {
    let mut warp = Warp::default();
    for block in 0..kernel.blocks() {
        for index in 0..kernel.warps_per_block() {
            kernel.start(block, index, &mut warp);
            while let Some(instruction) = warp.advance().unwrap() {
                visit(block, index, instruction, &warp);
            }
        }
    }
}

/// The addresses of the words that the warp's current instruction touches.
pub fn words(warp: &Warp) -> impl Iterator<Item = u64> {
    warp.requests().iter().flat_map(|&request| {
        let bits = (0..64).filter(move |bit| request.words >> bit & 1 == 1);
        bits.map(move |bit| request.address + 4 * bit)
    })
}

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/samples")
        .join(name)
}

pub fn sample_text(name: &str) -> String {
    std::fs::read_to_string(sample(name)).unwrap()
}

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    file_ending_in("", bytes)
}

pub fn file_ending_in(suffix: &str, bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::with_suffix(suffix).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// A folder with files of these names and texts.
pub fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    compress_to_vec(bytes.as_ref(), CompressionLevel::Fastest)
}

/// The workload's own counts, after a run on so many GPUs.
pub fn counts(workload: &Workload, gpus: u32) -> BTreeMap<String, u64> {
    let steps = workload.open(&target(gpus, 32, 64)).unwrap();
    let counts = steps.counts();
    Census::of(steps).unwrap();
    counts.read()
}

/// A whole run as text, a line for each step and instruction, on 4 GPUs with 64 B lines.
pub fn listing(workload: &Workload) -> Result<String, Error> {
    let mut text = String::new();
    for step in workload.open(&target(4, 32, 64))? {
        match step? {
            Step::Allocate(new) => text += &format!("buffer {:#x} {}\n", new.address, new.bytes),
            Step::CopyIn(copy) => text += &format!("in {:#x} {}\n", copy.address, copy.bytes),
            Step::Think(nanoseconds) => text += &format!("think {nanoseconds}\n"),
            Step::CopyOut(copy) | Step::CopyOutFor { copy, .. } => {
                text += &format!("out {:#x} {}\n", copy.address, copy.bytes)
            }
            Step::Kernel(kernel) => {
                text += &format!("kernel {}\n", kernel.name());
                walk(&kernel, |block, index, instruction, warp| {
                    text += &format!("gpu{} {block}.{index} ", kernel.gpu_of(block));
                    text += &match instruction {
                        Instruction::Memory(a) => {
                            format!("{:?} {:?} {:?}", a.kind, a.order, a.scope)
                        }
                        Instruction::Barrier(Barrier::BLOCK) => "Barrier".to_owned(),
                        Instruction::Barrier(it) => {
                            format!("{:?} {} of {:?}", it.role, it.id, it.quorum)
                        }
                        other => format!("{other:?}"),
                    };
                    for request in warp.requests() {
                        text += &format!(" {:#x}/{:x}", request.address, request.words);
                    }
                    text += "\n";
                });
            }
        }
    }
    Ok(text)
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<String, Error> {
    listing(&Workload::find(file(bytes).path().to_str().unwrap())?)
}

#[track_caller]
pub fn assert_refused(bytes: impl AsRef<[u8]>, at: u64, because: &str) {
    match read(bytes) {
        Err(Error::BadTrace { line, cause, .. }) if line == at && cause.contains(because) => {}
        other => panic!("expected `{because}` at line {at}, found {other:?}"),
    }
}

/// A kernel file of one warp with one lane.
pub fn one_warp(lines: &[&str]) -> String {
    let mut text = "-grid dim = (1,1,1)\n-block dim = (1,1,1)\n-accelsim tracer version = 5\n\
                    #BEGIN_TB\nthread block = 0,0,0\nwarp = 0\n"
        .to_owned();
    writeln!(text, "insts = {}", lines.len()).unwrap();
    for line in lines {
        writeln!(text, "0000 00000001 {line}").unwrap();
    }
    text + "#END_TB\n"
}

/// The instructions of a warp that runs these lines, and how many accesses were unknown.
pub fn run_of(lines: &[&str]) -> (Vec<String>, u64) {
    let file = file(one_warp(lines));
    let trace = workload(&file, "");
    let listing = listing(&trace).unwrap();
    let own = listing
        .lines()
        .filter_map(|it| it.strip_prefix("gpu0 0.0 "));
    let unknown = counts(&trace, 1).remove(Counts::UNKNOWN);
    (own.map(str::to_owned).collect(), unknown.unwrap_or(0))
}

/// The waits and fences of a warp that runs these lines.
pub fn ordering(lines: &[&str]) -> Vec<String> {
    let all = run_of(lines).0.into_iter();
    all.filter(|it| it.contains('{')).collect()
}
