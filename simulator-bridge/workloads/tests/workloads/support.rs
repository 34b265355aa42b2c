//! Helpers that open workloads and walk their instructions.

use std::path::{Path, PathBuf};

use cohesim_workloads::{
    Barrier, Census, Error, Instruction, Kernel, Step, Target, Warp, Workload,
};
use tempfile::NamedTempFile;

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
    let file = NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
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
