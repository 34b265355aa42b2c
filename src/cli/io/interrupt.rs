//! The handler of Ctrl-C.
//!
//! Searches and runs poll a flag and end by themselves. Work that cannot poll, such as compiling a huge
//! file or building a huge graph, is abandoned after a grace period.

use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{io, process, thread};

use super::atomic_file;
use super::status::Status;
use super::terminal::Terminal;

/// How long a command has to end by itself.
const GRACE_PERIOD: Duration = Duration::from_millis(300);

pub fn install_handler(terminal: &Terminal) {
    let terminal = terminal.clone();
    // If no handler can be set, Ctrl-C still ends the process.
    let _ = ctrlc::set_handler(move || {
        if terminal.interrupted.swap(true, Ordering::Relaxed) {
            abandon(None);
        }
        let terminal = terminal.clone();
        thread::spawn(move || {
            thread::sleep(GRACE_PERIOD);
            // The lock keeps the command from printing a result of its own too.
            let _stdout = io::stdout().lock();
            if terminal.may_abandon_command() {
                abandon(Some(&terminal));
            }
        });
    });
}

/// Ends the process, and reports the interruption if there is a terminal to report it on.
fn abandon(terminal: Option<&Terminal>) -> ! {
    let _lock = atomic_file::remove_temporaries();
    let _ = terminal.map(Terminal::print_interruption);
    process::exit(Status::Incomplete as i32)
}
