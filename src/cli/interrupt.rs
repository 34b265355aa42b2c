//! Ctrl-C. Searches and runs watch a flag and end by themselves. Work that cannot, such as
//! compiling a huge file or building a huge graph, is abandoned a moment later.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use super::terminal::Terminal;
use super::{Status, draft};

/// How long a command has to end by itself.
const GRACE: Duration = Duration::from_millis(300);

static IS_AWAITED: AtomicBool = AtomicBool::new(false);

/// From here on the command has something to save or to tell, so only a second Ctrl-C abandons it.
pub fn await_command() {
    IS_AWAITED.store(true, Ordering::Relaxed);
}

pub fn listen(terminal: &Terminal) {
    let terminal = terminal.clone();
    // If no handler can be set, Ctrl-C still ends the process.
    let _ = ctrlc::set_handler(move || {
        if terminal.interrupted.swap(true, Ordering::Relaxed) {
            abandon(|| ());
        }
        let terminal = terminal.clone();
        thread::spawn(move || {
            thread::sleep(GRACE);
            // Held, so that the command cannot print a result of its own too.
            let _output = io::stdout().lock();
            if !IS_AWAITED.load(Ordering::Relaxed) {
                abandon(|| _ = terminal.interruption());
            }
        });
    });
}

fn abandon(last_words: impl FnOnce()) -> ! {
    let _no_more = draft::remove_all();
    last_words();
    process::exit(Status::Incomplete as i32)
}
