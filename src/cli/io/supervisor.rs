//! Running a command under `ulimit -v` or `ulimit -d`, in a child process.
//!
//! Under those limits one large allocation can fail with no warning, and Rust then aborts. Only
//! another process can still report the command as incomplete and remove its temporary files. The
//! child is also told to spend less address space on threads, which must be settled before it starts.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, io, panic, thread};

use cohesim_checker::MemorySource;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

use super::signals::Signals;
use super::status::Status;
use super::terminal::Terminal;
use super::{atomic_file, memory};

/// Tells a process that it is supervised, and where to list its temporary files.
const JOURNAL_VARIABLE: &str = "COHESIM_JOURNAL";
/// glibc reserves 64 MiB for the heap of each thread, unless it is told to share a few heaps.
const BYTES_PER_HEAP: u64 = 1 << 30;
/// The address space for each run that is made at the same time as others.
const BYTES_PER_THREAD: u64 = 64 << 20;
/// The status with which Rust ends a process whose main thread has panicked.
const PANICKED: i32 = 101;
const PAUSE: Duration = Duration::from_millis(10);

/// Runs this command again as a child and gives its exit code, unless this process is to do the work.
pub fn supervise(terminal: &Terminal) -> Option<ExitCode> {
    if let Some(journal) = env::var_os(JOURNAL_VARIABLE) {
        submit_to_supervisor(&journal);
        return None;
    }
    let sources = [MemorySource::AddressSpace, MemorySource::Data].into_iter();
    let limits = sources.filter_map(|source| Some((source.rlimit()?, source)));
    let (limit, source) = limits.min_by_key(|it| it.0)?;
    let mut journal = File::from(memfd_create("journal", MemfdFlags::CLOEXEC).ok()?);
    let signals = Signals::catch(&terminal.interrupted);
    let ended = wait(start_child(limit, &journal).ok()?, signals, terminal);

    let mut paths = Vec::new();
    let _ = journal.read_to_end(&mut paths);
    for path in paths.split(|&byte| byte == 0).filter(|it| !it.is_empty()) {
        atomic_file::remove(OsStr::from_bytes(path).as_ref());
    }
    let (code, signal) = ended.map_or((None, None), |it| (it.code(), it.signal()));
    if signal == Some(Signal::ABORT.as_raw()) {
        terminal.stop_for_memory(memory::reached(limit, &source));
    }
    Some(ExitCode::from(match code {
        Some(code) => code as u8,
        None if terminal.interrupted.load(Ordering::Relaxed) => {
            terminal.print_interruption().unwrap_or(Status::Incomplete) as u8
        }
        // As a shell reports a process that a signal has killed.
        None => 128 + signal.unwrap_or(0) as u8,
    }))
}

fn start_child(limit: u64, journal: &File) -> io::Result<Child> {
    let mut command = Command::new(env::current_exe()?);
    let journal = format!("/proc/{}/fd/{}", process::id(), journal.as_raw_fd());
    command
        .args(env::args_os().skip(1))
        .env(JOURNAL_VARIABLE, journal);
    let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
    for (name, most) in [
        ("MALLOC_ARENA_MAX", limit / BYTES_PER_HEAP),
        ("RAYON_NUM_THREADS", limit / BYTES_PER_THREAD),
    ] {
        if env::var_os(name).is_none() {
            command.env(name, most.clamp(1, cores).to_string());
        }
    }
    command.spawn()
}

/// Passes an interruption on as SIGTERM, which the child never takes for a second Ctrl-C.
fn wait(mut child: Child, mut signals: Signals, terminal: &Terminal) -> io::Result<ExitStatus> {
    let mut is_told = false;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        } else if signals.user_insists() {
            child.kill()?;
        } else if !is_told && terminal.interrupted.load(Ordering::Relaxed) {
            is_told = kill_process(Pid::from_child(&child), Signal::TERM).is_ok();
        }
        thread::sleep(PAUSE);
    }
}

fn submit_to_supervisor(journal: &OsStr) {
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    if let Ok(journal) = File::options().append(true).open(journal) {
        atomic_file::JOURNAL.get_or_init(|| journal);
    }
    // A panic would abort too, and must not pass for a lack of memory.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(PANICKED)
    }));
}
