//! What generators are built from: host programs, arrays, grids, random data and self-checks.

mod array;
mod generator;
mod grid;
mod host_program;
mod random;
mod verify;

pub(crate) use array::{Array, WORD};
pub(crate) use generator::{GRAPH, Generator, length, side};
pub(crate) use grid::{Grid, WorkItems};
pub(crate) use host_program::HostProgram;
pub(crate) use random::{draw, random_backoff, shuffled};
pub(crate) use verify::{ATOMIC, LOAD, expect, verify, verify_word};
