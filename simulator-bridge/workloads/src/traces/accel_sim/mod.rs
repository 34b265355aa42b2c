//! Accel-Sim's kernel lists and kernel files.

mod body;
mod header;
mod instruction;
mod list;
mod masks;

pub(super) use header::is_header_line;
pub(super) use list::{is_command, kernel_files, read_list};
pub(super) use masks::LaneUse;

use crate::input::Lines;
use crate::stream::{Error, Steps};
use crate::traces::recording::ReplayOptions;

pub(super) fn read_kernel(lines: Lines, options: ReplayOptions) -> Result<Steps, Error> {
    let kernel = body::read(lines, &options)?;
    Ok(Steps::of_kernels(std::iter::once(kernel)))
}
