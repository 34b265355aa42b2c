//! The command line. Each folder imports only from those after it.
//!
//! | Folder | Job |
//! |---|---|
//! | `commands` | A module for each command, with its `Args` and its `run` |
//! | `args` | The groups of flags that several commands share |
//! | `io` | The terminal, output files, signals, the memory limit and exit statuses |

mod args;
mod commands;
mod io;

pub use commands::main;
