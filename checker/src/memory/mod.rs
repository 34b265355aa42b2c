//! The limits that the system puts on a process's memory, and the process's use of it.

mod cgroup;
mod usage;

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use cgroup::Cgroup;
pub use usage::{MemoryGauge, MemoryUsage};

static CGROUPS: LazyLock<Vec<Cgroup>> = LazyLock::new(|| Cgroup::enclosing(Path::new("/")));

/// What sets a limit on memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemorySource {
    /// The machine's free memory.
    Machine,
    /// A control group that encloses the process.
    Cgroup,
    /// `ulimit -m`.
    ResidentSet,
    /// `ulimit -v`.
    AddressSpace,
    /// `ulimit -d`.
    Data,
}

impl MemorySource {
    /// Whether it counts what is mapped, and not only what is touched. Past such a limit the system
    /// refuses an allocation; past the others it may kill the process.
    pub fn is_virtual(self) -> bool {
        matches!(self, Self::AddressSpace | Self::Data)
    }

    /// The part of `usage` that counts against this limit.
    pub fn counted(self, usage: MemoryUsage) -> u64 {
        match self {
            Self::Machine | Self::Cgroup | Self::ResidentSet => usage.resident,
            Self::AddressSpace => usage.mapped,
            Self::Data => usage.data,
        }
    }

    /// The process's own limit of this kind, in bytes.
    pub fn rlimit(self) -> Option<u64> {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, getrlimit};
            match self {
                Self::Machine | Self::Cgroup => None,
                Self::ResidentSet => getrlimit(Resource::Rss).current,
                Self::AddressSpace => getrlimit(Resource::As).current,
                Self::Data => getrlimit(Resource::Data).current,
            }
        }
        #[cfg(not(target_os = "linux"))]
        None
    }
}

impl fmt::Display for MemorySource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Machine => "the machine's free memory",
            Self::Cgroup => "the cgroup",
            Self::ResidentSet => "`ulimit -m`",
            Self::AddressSpace => "`ulimit -v`",
            Self::Data => "`ulimit -d`",
        })
    }
}

/// How much more memory the process may take under one limit.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    /// What sets the limit.
    pub source: MemorySource,
    /// The bytes that are left.
    pub room: u64,
}

impl MemoryLimit {
    /// Every limit, as it stands now.
    pub fn all() -> Vec<Self> {
        use MemorySource::{AddressSpace, Data, Machine, ResidentSet};
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        // A system that does not tell its free memory gives 0.
        let machine = Some(system.available_memory()).filter(|&free| free > 0);
        let group = CGROUPS.iter().filter_map(Cgroup::room).min();
        let own = [ResidentSet, AddressSpace, Data].map(|source| {
            let room = source.rlimit().and_then(|limit| {
                Some(limit.saturating_sub(source.counted(MemoryGauge::open()?.read()?)))
            });
            (source, room)
        });
        let all = [(Machine, machine), (MemorySource::Cgroup, group)]
            .into_iter()
            .chain(own);
        all.filter_map(|(source, room)| {
            Some(Self {
                source,
                room: room?,
            })
        })
        .collect()
    }

    /// One process's part of the limit, when this many run side by side.
    #[must_use]
    pub fn shared_by(self, processes: usize) -> Self {
        let is_shared = matches!(self.source, MemorySource::Machine | MemorySource::Cgroup);
        let room = self.room / if is_shared { processes as u64 } else { 1 };
        Self { room, ..self }
    }

    /// The bytes that a search may count as its own. It counts what it has touched, and a table
    /// that has just doubled has touched less than half of what it maps.
    pub fn for_a_search(self) -> u64 {
        self.room / 5 * if self.source.is_virtual() { 2 } else { 4 }
    }
}
