//! The handling of text that every part of cohesim shares: reading files and sizes, and writing
//! numbers, names, tables and SVG.

pub mod file;
pub mod name;
pub mod number;
pub mod size;
pub mod svg;
pub mod table;
