//! Reading text files as streams of lines, words and cells, with errors that name their line.

mod line_error;
mod lines;
mod table;
pub(crate) mod tokens;
mod zstd;

pub(crate) use line_error::{LineError, quoted};
pub(crate) use lines::{
    AtLine, COMPRESSED, Lines, has_extension, peeked_lines, without_compression,
};
pub(crate) use table::{Cells, Schema, Separator, plain_title};
pub(crate) use zstd::Frames;
