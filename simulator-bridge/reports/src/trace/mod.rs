//! Latency traces: a record of every request of a run. `docs/traces.md` has the format.

pub(crate) mod columns;
pub mod export;
pub mod filter;
mod frames;
pub mod header;
pub(crate) mod index;
pub mod reader;
mod records;
#[cfg(test)]
mod tests;
pub mod writer;
