//! Litmus tests as text: herd7's X86 and X86_64 dialects, and the PTX dialect with its macros.

mod herd;
pub mod macro_file;
pub mod parse;
pub mod spelling;
pub mod write;
