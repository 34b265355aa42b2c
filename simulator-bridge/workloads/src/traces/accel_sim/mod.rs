//! Accel-Sim's kernel lists and kernel files.

mod body;
mod header;
mod instruction;
mod list;
mod masks;

pub(super) use header::is_header_line;
pub(super) use list::{is_command, kernel_files, read_list};
pub(crate) use masks::idle_lanes;

use super::{Options, lines::Lines};
use crate::{Error, Step, Steps};

pub(super) fn read_kernel(lines: Lines, options: Options) -> Result<Steps, Error> {
    let kernel = body::read(lines, &options)?;
    Ok(Steps::new(std::iter::once(Ok(Step::Kernel(kernel)))))
}
