//! The configuration of the arrays that hold lines: caches, directories and DRAM.

use super::reader::Reader;
use super::units::{self, Clock, ServiceTime, bytes, choice, count, power_of_two_bytes};

pub(super) const MOST_LINES: u64 = 1 << 26;

/// How addresses are spread over the banks of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Banking {
    /// The bytes of consecutive addresses in one bank.
    pub interleave: u64,
    /// Whether each round of the banks begins at one that a hash picks.
    pub hashed: bool,
    pub cluster: Option<Cluster>,
}

/// Where each round of the banks, and of a bank's sets, begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Index {
    /// At the first.
    Linear,
    /// At one that a hash picks.
    Hashed,
    /// The banks are hashed, and each round of the sets begins one further on. So a run of lines fills
    /// the sets evenly wherever it begins.
    Skewed,
}

/// A few banks that share a longer run of addresses before the next few have their turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cluster {
    pub banks: u32,
    pub interleave: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cache {
    pub banks: u32,
    pub banking: Banking,
    pub index: Index,
    /// The lines in each bank.
    pub lines: u64,
    pub ways: u32,
    pub mshrs: u32,
    pub latency: u64,
    pub return_latency: u64,
    /// The lookup of an event from below that has no line.
    pub fence_latency: u64,
    /// What a release takes before that lookup in an L1, for each step of its scope beyond `cta`.
    pub release_latency: u64,
    /// The time that a handler takes to visit `each` line.
    pub flush_latency: u64,
    /// The time for which a way stays reserved once its line has left a transient state.
    pub fill_latency: u64,
    pub rate: ServiceTime,
    pub front_end: FrontEnd,
}

/// How an L1 takes its warps' accesses. The default, which every other cache has, holds none back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrontEnd {
    /// The most accesses, hits included, between their lookup and their completion.
    pub requests: Option<u32>,
    /// Whether an access that lacks a way or an MSHR holds up all that follow it.
    pub in_order: bool,
    /// The time that a hit takes after its lookup, to use the data array.
    pub hit_latency: u64,
}

/// How the memory-side L2 treats writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemorySide {
    /// Whether the rest of a partly written sector is read only when it is written back.
    pub defers_fills: bool,
    /// The most dirty lines in a set.
    pub dirty_ways: Option<u32>,
    /// There are none unless fills are deferred, since no line is then partial.
    pub partial: Option<PartialLines>,
}

/// The limits on lines that have a partly written sector.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PartialLines {
    /// The most in a set. They do not count as dirty ways.
    pub ways: u32,
    /// The most in a bank, beyond which only a set that has none takes one more.
    pub lines: u32,
    /// The most requests that wait in a bank's merge queue.
    pub queue: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dram {
    pub banks: u32,
    pub size: u64,
    pub banking: Banking,
    pub burst: u64,
    /// The least that a write moves, and that is read to complete a part of a sector.
    pub write_burst: u64,
    pub latency: u64,
    pub bandwidth: ServiceTime,
    pub rows: Option<Rows>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    /// The bytes of a bank's consecutive addresses in one row.
    pub size: u64,
    /// The rows that each bank keeps open.
    pub open: u32,
    /// The least time for which an access that opens a row occupies its bank.
    pub activate: ServiceTime,
    /// The same for a write, from which the row must recover before it can close.
    pub write_activate: ServiceTime,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomics {
    /// The aligned bytes of a line that one pass updates.
    pub width: u64,
    pub pass: ServiceTime,
    /// The time from the start of an atomic's last pass to its result.
    pub latency: u64,
}

impl Index {
    fn read(keys: &mut Reader<'_>, section: &str) -> Self {
        let choices = [
            ("linear", Self::Linear),
            ("hashed", Self::Hashed),
            ("skewed", Self::Skewed),
        ];
        keys.optional(&format!("{section}.index"), choice(&choices))
            .unwrap_or(Self::Linear)
    }
}

impl Banking {
    fn read(keys: &mut Reader<'_>, section: &str, hashed: bool, line: u64) -> Self {
        let key = |name| format!("{section}.{name}");
        let has_clusters = !keys.children(&key("cluster")).is_empty();
        Self {
            interleave: keys.required(&key("interleave"), power_of_two_bytes(line..=1 << 30)),
            hashed,
            cluster: has_clusters.then(|| Cluster {
                banks: keys.required(&key("cluster.banks"), count(1..=1024)),
                interleave: keys
                    .required(&key("cluster.interleave"), power_of_two_bytes(16..=1 << 30)),
            }),
        }
    }
}

impl Cache {
    pub(super) fn validate(&self, section: &str, keys: &mut Reader<'_>) {
        if !self.lines.is_multiple_of(self.ways.into()) {
            let cause = format!(
                "{} lines do not make whole sets of that many; change the ways or the size",
                self.lines
            );
            keys.refuse(&format!("{section}.ways"), cause);
        }
    }

    pub(super) fn read(keys: &mut Reader<'_>, section: &str, clock: Clock, line: u64) -> Self {
        let key = |name| format!("{section}.{name}");
        let index = Index::read(keys, section);
        let hashed = index != Index::Linear;
        let (banks, banking) = if matches!(section, "l15" | "l2") {
            let banks = keys.required(&key("banks"), count(1..=1024));
            (banks, Banking::read(keys, section, hashed, line))
        } else {
            let banking = Banking {
                interleave: line,
                hashed,
                cluster: None,
            };
            (1, banking)
        };
        let latency = keys.required(&key("latency"), clock.cycles(1));
        let (lines, return_latency) = if section == "home" {
            let entries = keys.required(&key("entries"), count(1..=MOST_LINES as u32));
            (entries.into(), latency)
        } else {
            let lines = keys.required(&key("size"), |text| match bytes(line..=1 << 32)(text)? {
                size if size % line == 0 => Ok(size / line),
                _ => Err(format!("expected a whole number of {line} B lines")),
            });
            let return_latency = keys.required(&key("return_latency"), clock.cycles(1));
            (lines, return_latency)
        };
        let mut delay = |name, least| keys.optional(&key(name), clock.cycles(least));
        Self {
            fence_latency: delay("fence_latency", 1).unwrap_or(latency),
            release_latency: match section {
                "l1" => delay("release_latency", 0).unwrap_or(0),
                _ => 0,
            },
            flush_latency: delay("flush_latency", 0).unwrap_or(0),
            fill_latency: delay("fill_latency", 0).unwrap_or(0),
            banks,
            banking,
            index,
            lines,
            ways: keys.required(&key("ways"), count(1..=1024)),
            mshrs: keys.required(&key("mshrs"), count(1..=1 << 16)),
            latency,
            return_latency,
            rate: keys.required(&key("rate"), units::rate),
            front_end: match section {
                "l1" => FrontEnd::read(keys, clock),
                _ => FrontEnd::default(),
            },
        }
    }
}

impl FrontEnd {
    fn read(keys: &mut Reader<'_>, clock: Clock) -> Self {
        let orders = [("any_order", false), ("in_order", true)];
        Self {
            requests: keys.optional("l1.requests", count(1..=1 << 16)),
            in_order: (keys.optional("l1.lookups", choice(&orders))).unwrap_or(false),
            hit_latency: (keys.optional("l1.hit_latency", clock.cycles(0))).unwrap_or(0),
        }
    }
}

impl MemorySide {
    pub(super) fn read(keys: &mut Reader<'_>) -> Self {
        let moments = [("on_write", false), ("on_write_back", true)];
        let defers_fills = (keys.optional("l2.partial_fill", choice(&moments))).unwrap_or(false);
        let partial = (!keys.children("l2.partial").is_empty()).then(|| PartialLines {
            ways: keys.required("l2.partial.ways", count(1..=1024)),
            lines: (keys.optional("l2.partial.lines", count(1..=MOST_LINES as u32)))
                .unwrap_or(u32::MAX),
            queue: keys.required("l2.partial.queue", count(1..=1 << 16)),
        });
        Self {
            defers_fills,
            dirty_ways: keys.optional("l2.dirty_ways", count(1..=1024)),
            partial: partial.filter(|_| defers_fills),
        }
    }
}

impl Dram {
    pub(super) fn read(keys: &mut Reader<'_>, clock: Clock, sector: u64, line: u64) -> Self {
        let burst = keys.optional("dram.burst", power_of_two_bytes(4..=line));
        let burst = burst.unwrap_or(line);
        if burst < sector {
            let cause = format!(
                "a burst is at least a sector, here {sector} B; raise it or lower `sector`"
            );
            keys.refuse("dram.burst", cause);
        }
        let write_burst = keys.optional("dram.write_burst", power_of_two_bytes(4..=128));
        let (hashed, has_rows) = (
            Index::read(keys, "dram") != Index::Linear,
            !keys.children("dram.rows").is_empty(),
        );
        Self {
            burst,
            write_burst: write_burst.map_or(burst, |it| it.clamp(sector, line)),
            banks: keys.required("dram.banks", count(1..=1024)),
            size: keys.required("dram.size", bytes(line..=1 << 42)),
            banking: Banking::read(keys, "dram", hashed, line),
            latency: keys.required("dram.latency", clock.cycles(0)),
            bandwidth: keys.required("dram.bandwidth", clock.bandwidth()),
            rows: has_rows.then(|| Rows::read(keys, clock, line)),
        }
    }
}

impl Rows {
    fn read(keys: &mut Reader<'_>, clock: Clock, line: u64) -> Self {
        let size = keys.required("dram.rows.size", power_of_two_bytes(16..=1 << 20));
        let open = keys.required("dram.rows.open", count(1..=1024));
        let activate = keys.required("dram.rows.activate", clock.exact_cycles());
        let write_activate = keys.optional("dram.rows.write_activate", clock.exact_cycles());
        Self {
            size: size.max(line),
            open,
            activate,
            write_activate: write_activate.unwrap_or(activate),
        }
    }
}

impl Atomics {
    pub(super) fn read(keys: &mut Reader<'_>, clock: Clock, line: u64) -> Option<Self> {
        let short = |text: &str| match clock.exact_cycles()(text)? {
            time if time.cycles(1) <= 1024.0 => Ok(time),
            _ => Err("expected at most 1024 cycles".to_owned()),
        };
        (!keys.children("atomics").is_empty()).then(|| Self {
            width: (keys.required("atomics.width", power_of_two_bytes(4..=128))).min(line),
            pass: keys.required("atomics.pass", short),
            latency: keys.required("atomics.latency", clock.cycles(0)),
        })
    }
}
