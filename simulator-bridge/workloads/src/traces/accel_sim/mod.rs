//! Accel-Sim's folders, kernel lists and kernel files.

mod addresses;
mod body;
pub(super) mod folder;
mod header;
mod instruction;
mod kernel;
mod list;
mod masks;
mod operands;
mod tracez;

pub(super) use header::is_header_line;
pub(super) use list::{is_command, kernel_files, read_lists};
pub(super) use masks::LaneUse;

use crate::input::Lines;
use crate::stream::{Error, Steps};
use crate::traces::recording::ReplayOptions;

pub(super) fn read_kernel(lines: Lines, options: ReplayOptions) -> Result<Steps, Error> {
    let kernel = kernel::read(lines, &options)?.mapped(options.mapping);
    Ok(Steps::of_kernels(std::iter::once(kernel)))
}
