//! The errors of opening and running a workload.

use std::{io, path::PathBuf};

/// Why a workload cannot be opened or go on. All are bad input, but for [`Error::Interrupted`],
/// [`Error::WrongValue`], [`Error::Failed`] and [`Error::Transactions`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is neither built in nor a file.
    #[error("`{name}` is neither a built-in workload nor a file; {fix}")]
    UnknownWorkload {
        /// What was asked for.
        name: String,
        /// What to try instead.
        fix: String,
    },
    /// The workload has no such parameter.
    #[error("workload `{workload}` has no parameter `{key}`; it takes: {known}")]
    UnknownKey {
        /// The workload's name.
        workload: String,
        /// The key that was given.
        key: String,
        /// The keys that it takes.
        known: String,
    },
    /// A parameter has a value that the workload cannot use.
    #[error("workload `{workload}` cannot use {key}={value}: {cause}")]
    BadValue {
        /// The workload's name.
        workload: String,
        /// The parameter.
        key: String,
        /// Its value, as given.
        value: String,
        /// What is wrong, and what would do.
        cause: String,
    },
    /// The simulated system does not suit the workload.
    #[error("{0}")]
    BadTarget(String),
    /// A file could not be opened.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A result could not be saved.
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A trace, a graph, a launch file or its PTX is cut, corrupt, foreign or past a limit.
    #[error("{}:{line}: {cause}\n  help: {fix}", path.display())]
    BadTrace {
        /// The file.
        path: PathBuf,
        /// The line, from 1, after decompression.
        line: u64,
        /// What is wrong.
        cause: String,
        /// A likely fix.
        fix: String,
    },
    /// A file is valid both as an edge list and as a Ramulator trace.
    #[error(
        "{0}: its lines of whole numbers could be the edges of a graph or the requests of a Ramulator trace\n  \
         help: write `graph:{0}` or `trace:{0}`, or end the file's name in .edges or .trace"
    )]
    GraphOrTrace(String),
    /// The temporary file that holds a long kernel failed.
    #[error("cannot use a temporary file: {0}; point TMPDIR at a folder with free space")]
    Scratch(io::Error),
    /// A growing tensor needs a chunk, and no level of memory has one.
    #[error(
        "the tensors have run out of memory: every pool is empty; raise `gpu_memory`, `peer_memory` or `host_memory`"
    )]
    Exhausted,
    /// The caller asked to stop.
    #[error("interrupted while reading the trace")]
    Interrupted,
    /// A value that came back through the protocol is one that correct memory cannot return.
    #[error("the workload read {found} from {what}, where correct memory returns {expected}")]
    WrongValue {
        /// The word that was read.
        what: &'static str,
        /// The only right value.
        expected: u32,
        /// The value that came back.
        found: u32,
    },
    /// A user's program has trapped, strayed outside its memory, or computed a wrong value.
    #[error("{0}")]
    Failed(String),
    /// Transactions fail an assertion, or have stopped committing.
    #[error("the transactions fail: {0}")]
    Transactions(String),
}
