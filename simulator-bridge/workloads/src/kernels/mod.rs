//! CUDA kernels as workloads: a launch file describes the host's program, and warps execute PTX.
//!
//! `schema` and `file` read a launch file once. For each run, `memory` lays out its buffers,
//! `launches` makes its kernels, whose warps `threads` runs, and `results` checks what they leave.

mod expression;
mod file;
mod launches;
mod memory;
mod npy;
mod number;
mod results;
mod schema;
mod threads;

use std::sync::{Arc, OnceLock};

use cohesim_ptx::BUILT_IN;

pub(crate) use file::LaunchFile;
pub(crate) use launches::open;

/// The built-in kernels of a bare `compare`, each with its `size`.
pub(crate) const QUICK_SUITE: [(&str, u64); 2] = [("all-reduce", 48 << 10), ("halo", 8 << 10)];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|it| it.name)
}

pub(crate) fn named(name: &str) -> Option<Arc<LaunchFile>> {
    static FILES: [OnceLock<Arc<LaunchFile>>; BUILT_IN.len()] =
        [const { OnceLock::new() }; BUILT_IN.len()];
    let index = names().position(|it| it == name)?;
    let read =
        || LaunchFile::built_in(&BUILT_IN[index]).expect("the built-in launch files are valid");
    Some(Arc::clone(FILES[index].get_or_init(|| Arc::new(read()))))
}
