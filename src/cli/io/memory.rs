//! The memory limit of the whole process.
//!
//! A search counts its own tables and stops before they grow too large. Everything else, from timed
//! runs to readers of traces, is held to the limit by measuring the process.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cohesim_checker::{MemoryGauge, MemoryLimit, MemorySource, MemoryUsage};

/// The part of a limit past which the command is told to stop, which leaves it room to save.
const SHORT: f64 = 0.9;
/// The part past which it is abandoned, before the system kills it.
const EXHAUSTED: f64 = 0.97;
/// What a process holds beside the tables that `--max-memory` counts, at most: this, and a quarter of
/// those tables.
const OVERHEAD: u64 = 64 << 20;

/// A full cgroup can still reclaim a little, so a command that takes less than this is left alone.
const LEAST_ROOM: u64 = 16 << 20;

/// The value of `--max-memory`, if there is one.
static ASKED: AtomicU64 = AtomicU64::new(u64::MAX);
/// How many processes of a cluster share this host.
static PROCESSES: AtomicUsize = AtomicUsize::new(1);

pub fn share_among(processes: usize) {
    PROCESSES.store(processes, Ordering::Relaxed);
}

/// Holds the process to `--max-memory`, and gives the part of that which the system allows a search.
/// It replaces the estimate of the machine's free memory, but not a limit that is enforced.
pub fn limit_to(asked: u64) -> u64 {
    ASKED.store(asked, Ordering::Relaxed);
    let enforced = MemoryLimit::all()
        .into_iter()
        .filter(|it| it.source != MemorySource::Machine);
    let processes = PROCESSES.load(Ordering::Relaxed);
    enforced
        .map(|it| it.shared_by(processes).for_a_search())
        .fold(asked, u64::min)
}

/// How near the process is to a limit.
pub(super) enum Pressure {
    /// It may still take this many bytes.
    Room(u64),
    /// It should stop, for this reason.
    Short(String),
    /// It must stop at once, for this reason.
    Exhausted(String),
}

/// Compares what the process has taken since it started with the room that it had then.
pub(super) struct MemoryWatch {
    gauge: MemoryGauge,
    at_start: MemoryUsage,
    limits: Vec<MemoryLimit>,
}

impl MemoryWatch {
    /// `None` on a system that does not tell a process's usage.
    pub fn start() -> Option<Self> {
        let (limits, mut gauge) = (MemoryLimit::all(), MemoryGauge::open()?);
        let at_start = gauge.read()?;
        Some(Self {
            gauge,
            at_start,
            limits,
        })
    }

    pub fn pressure(&mut self) -> Pressure {
        let now = self.gauge.read().unwrap_or(self.at_start);
        let asked = Some(ASKED.load(Ordering::Relaxed)).filter(|&it| it != u64::MAX);
        let processes = PROCESSES.load(Ordering::Relaxed);
        let limits = (self.limits.iter())
            .filter(|limit| asked.is_none() || limit.source != MemorySource::Machine);
        let mut least_room = u64::MAX;
        for MemoryLimit { source, room } in limits.map(|limit| limit.shared_by(processes)) {
            let room = room.max(LEAST_ROOM);
            let before = source.counted(self.at_start);
            let taken = source.counted(now).saturating_sub(before);
            let reason = || reached(before + room, &source);
            match taken as f64 / room as f64 {
                // Past a virtual limit an allocation fails, which the supervisor reports.
                EXHAUSTED.. if !source.is_virtual() => return Pressure::Exhausted(reason()),
                SHORT.. => return Pressure::Short(reason()),
                _ => least_room = least_room.min(room - taken),
            }
        }
        match asked {
            Some(asked) if now.resident.saturating_sub(OVERHEAD + asked / 4) > asked => {
                Pressure::Short(reached(asked, &"--max-memory"))
            }
            _ => Pressure::Room(least_room),
        }
    }
}

/// The reason for stopping at a limit of so many bytes.
pub(super) fn reached(bytes: u64, source: &dyn std::fmt::Display) -> String {
    let mebibytes = bytes.div_ceil(1 << 20);
    format!("the memory limit of {mebibytes} MiB was reached; it is set by {source}")
}
