//! The thread that watches a command: for signals, for the memory limit, and to show its progress.
//!
//! Searches and runs poll a flag and end by themselves. Work that cannot poll, such as compiling a huge
//! file or building a huge graph, is abandoned after a grace period.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use super::atomic_file;
use super::memory::{MemoryWatch, Pressure};
use super::progress::ProgressLines;
use super::signals::Signals;
use super::status::Status;
use super::terminal::Terminal;

/// How long a command has to end by itself.
const GRACE_PERIOD: Duration = Duration::from_millis(300);
/// The time between two looks is the longest, unless the room that is left could fill sooner.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// About as fast as a few threads can touch new memory.
const BYTES_PER_NANOSECOND: u64 = 16;

pub fn start(terminal: &Terminal) {
    let (signals, terminal) = (Signals::catch(&terminal.interrupted), terminal.clone());
    let memory = MemoryWatch::start();
    // Without the thread, searches and runs still see the flag.
    let _ = thread::Builder::new().spawn(move || watch(&terminal, signals, memory));
}

fn watch(terminal: &Terminal, mut signals: Signals, mut memory: Option<MemoryWatch>) {
    let (started, mut lines) = (Instant::now(), ProgressLines::unless_on_terminal());
    let mut stopped: Option<Instant> = None;
    loop {
        if signals.user_insists() {
            let _lock = atomic_file::remove_temporaries();
            process::exit(Status::Incomplete as i32);
        }
        let pressure = memory
            .as_mut()
            .map_or(Pressure::Room(u64::MAX), MemoryWatch::pressure);
        if let Pressure::Short(reason) | Pressure::Exhausted(reason) = &pressure
            && terminal.shortage().is_none()
        {
            terminal.stop_for_memory(reason.clone());
            terminal
                .progress
                .suspend(|| terminal.note(&format!("stopping: {reason}")));
        }
        if terminal.interrupted.load(Ordering::Relaxed) {
            let is_late = stopped.get_or_insert_with(Instant::now).elapsed() > GRACE_PERIOD;
            let is_urgent = matches!(pressure, Pressure::Exhausted(_));
            abandon_if(terminal, || match is_urgent {
                true => !terminal.has_printed(),
                false => is_late && terminal.may_abandon_command(),
            });
        }
        terminal.progress.refresh();
        // A command that goes on after printing its result, as a server does, is not at work.
        if let Some(lines) = lines.as_mut().filter(|_| !terminal.has_printed())
            && let Some(line) = lines.next(started.elapsed(), &terminal.progress)
        {
            terminal.note(&line);
        }
        let room = match pressure {
            Pressure::Room(bytes) => bytes,
            Pressure::Short(_) | Pressure::Exhausted(_) => 0,
        };
        let time_to_fill = Duration::from_nanos(room / BYTES_PER_NANOSECOND);
        thread::sleep(time_to_fill.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Reports the interruption and ends the process, if that `is_due`.
fn abandon_if(terminal: &Terminal, is_due: impl Fn() -> bool) {
    if !is_due() {
        return;
    }
    // The lock keeps the command from printing a result of its own too.
    let _stdout = io::stdout().lock();
    if is_due() {
        let _lock = atomic_file::remove_temporaries();
        let status = terminal.print_interruption();
        process::exit(status.unwrap_or(Status::Incomplete) as i32)
    }
}
