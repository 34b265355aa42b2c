//! The parameters of a system, in cycles and bytes, and the keys that they are read from.

use super::arrays::{Atomics, Cache, Dram, MOST_LINES, MemorySide};
use super::cores::Cores;
use super::host::{Host, Residence};
use super::reader::Reader;
use super::translation::Translation;
use super::units::{self, Clock, ServiceTime, bytes, choice, count, power_of_two_bytes};

/// The version of the file format.
const VERSION: &str = "1";
/// A line has 12 bits for its owning module, and the host needs a number too.
const MOST_MODULES: u64 = 1 << 11;
/// The GPUs that share a page are kept as a 64-bit mask.
const MOST_SHARERS: u32 = 64;
/// A packet names its CU or its core in 16 bits.
pub(crate) const MOST_CUS: u64 = 1 << 16;
const MOST_REGION_PAGES: u64 = 1 << 18;
const MOST_WARPS: u64 = 1 << 22;
const MOST_BANKS: u64 = 1 << 14;

#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub protocol: String,
    pub gpus: u32,
    /// The modules in each GPU.
    pub modules: u32,
    /// The compute units in each GPU.
    pub cus: u32,
    pub clock: Clock,
    pub line: u64,
    /// The unit, in bytes, that a load asks for and a cache fetches.
    pub sector: u64,
    pub page: u64,
    pub residence: Residence,
    pub placement: Placement,
    /// Whether each round of interleaved pages begins at a module that a hash picks.
    pub hashes_pages: bool,
    pub scheduling: Scheduling,
    pub cu: Cu,
    pub translation: Option<Translation>,
    pub l1: Cache,
    pub l15: Option<Cache>,
    pub l2: Cache,
    /// The directory or timestamp store, described as one bank with all of a GPU's entries.
    pub home: Cache,
    /// Whether the home stays in the L2 banks even when a cache of the protocol is there too.
    pub home_beside_l2: bool,
    /// Whether a module's part of the memory-side L2 keeps copies of the other modules' lines.
    pub copies_far_lines: bool,
    pub memory_side: MemorySide,
    pub dram: Dram,
    /// The unit in each controller that performs atomics, or `None` if they cost nothing more.
    pub atomics: Option<Atomics>,
    pub host: Host,
    /// The cores that run workloads, under a protocol that has a cache for them.
    pub cores: Option<Cores>,
    pub messages: Messages,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Placement {
    #[default]
    Interleave,
    Split,
    FirstTouch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Scheduling {
    #[default]
    Workload,
    /// As `Workload`, but a GPU's consecutive blocks go to its modules in turn.
    AcrossModules,
    RoundRobin,
    Contiguous,
    /// Each GPU gets a multiple of its CU count of consecutive blocks, so a small grid stays on
    /// one.
    Filled,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cu {
    pub lanes: u32,
    pub warps: u32,
    pub simds: u32,
    pub alu: u64,
    /// The least time from one ALU instruction of a warp to its next.
    pub alu_latency: u64,
    /// How long an instruction of a CUDA kernel occupies a unit for integers.
    pub integer_alu: u64,
    /// Likewise the unit for double precision.
    pub double_alu: u64,
    /// Likewise the unit for special functions.
    pub special_alu: u64,
    /// From a warp's turn at a barrier to its arrival there.
    pub barrier_latency: u64,
    /// The time of such a turn.
    pub barrier_rate: ServiceTime,
    pub blocks: u32,
    pub registers: u64,
    pub shared_memory: u64,
    /// The latency of a load from shared memory, or `None` for that of a hit in the L1.
    pub shared_latency: Option<u64>,
    /// The time of one pass through the banks of shared memory.
    pub shared_rate: ServiceTime,
    pub pipeline: u64,
    pub rate: ServiceTime,
    pub in_flight: u32,
    pub store_buffer: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Messages {
    pub header: u32,
    pub address: u32,
    pub timestamp: u32,
    pub id: u32,
}

impl Spec {
    pub fn all_modules(&self) -> u32 {
        self.gpus * self.modules
    }

    pub fn all_cus(&self) -> u32 {
        self.gpus * self.cus
    }

    pub fn core_count(&self) -> u32 {
        self.cores.map_or(0, |it| it.count)
    }

    /// The CUs and the cores. Wherever a CU has a number, the cores have those after the last CU's.
    pub fn l1_count(&self) -> u32 {
        self.all_cus() + self.core_count()
    }

    /// The core that has a CU's number, if any does.
    pub fn core_of(&self, cu: u32) -> Option<u32> {
        cu.checked_sub(self.all_cus())
    }

    /// The module of a CU. Both are numbered over all GPUs. A core counts as in the first, like the host.
    pub fn module_of(&self, cu: u32) -> u32 {
        self.core_of(cu)
            .map_or_else(|| cu / (self.cus / self.modules), |_| 0)
    }

    /// The bytes of DRAM in one GPU.
    pub fn gpu_memory(&self) -> u64 {
        u64::from(self.dram.banks) * self.dram.size
    }

    /// Whether anything travels to the host's node.
    pub fn needs_host(&self) -> bool {
        self.host.memory.is_some()
            || self.host.cpu.cores > 0
            || self.translation.is_some_and(|it| it.at_host)
    }

    pub(super) fn read_version(keys: &mut Reader<'_>) {
        keys.required("version", |text| match text {
            VERSION => Ok(()),
            _ => Err(format!("this cohesim reads version {VERSION}")),
        });
    }

    pub(super) fn read(keys: &mut Reader<'_>) -> Self {
        let clock = keys.required("clock", Clock::parse);
        // A line's words must fit a 32-bit mask.
        let line = keys.required("line", power_of_two_bytes(16..=128)).max(16);
        let placements = [
            ("interleave", (Placement::Interleave, false)),
            ("split", (Placement::Split, false)),
            ("first_touch", (Placement::FirstTouch, false)),
            ("hashed", (Placement::Interleave, true)),
        ];
        let (placement, hashes_pages) = keys.required("placement", choice(&placements));
        let by_placement = if placement == Placement::Split {
            Scheduling::Workload
        } else {
            Scheduling::Filled
        };
        let schedules = [
            ("workload", Scheduling::Workload),
            ("across_modules", Scheduling::AcrossModules),
            ("round_robin", Scheduling::RoundRobin),
            ("contiguous", Scheduling::Contiguous),
            ("filled", Scheduling::Filled),
            ("by_placement", by_placement),
        ];
        let residence = Residence::read(keys);
        let sector = keys.optional("sector", power_of_two_bytes(4..=line));
        let sector = sector.unwrap_or(line);
        let has_l15 = !keys.children("l15").is_empty();
        let mut size = |key| keys.required(key, bytes(0..=256)) as u32;
        let messages = Messages {
            header: size("messages.header"),
            address: size("messages.address"),
            timestamp: size("messages.timestamp"),
            id: size("messages.id"),
        };
        Self {
            protocol: keys.required("protocol", units::name),
            gpus: keys.required("gpus", count(1..=1024)),
            modules: keys.optional("modules", count(1..=64)).unwrap_or(1),
            cus: keys.required("cus", count(1..=4096)),
            clock,
            line,
            page: keys.required("page", power_of_two_bytes(line..=1 << 30)),
            sector,
            residence,
            placement,
            hashes_pages,
            scheduling: keys.required("scheduling", choice(&schedules)),
            cu: Cu::read(keys, clock),
            translation: Translation::read(keys, clock),
            l1: Cache::read(keys, "l1", clock, line),
            l15: has_l15.then(|| Cache::read(keys, "l15", clock, line)),
            l2: Cache::read(keys, "l2", clock, line),
            home: Cache::read(keys, "home", clock, line),
            home_beside_l2: keys
                .optional("home.beside", choice(&[("dram", false), ("l2", true)]))
                .unwrap_or(false),
            copies_far_lines: keys
                .optional(
                    "l2.far_lines",
                    choice(&[("uncopied", false), ("copied", true)]),
                )
                .unwrap_or(false),
            memory_side: MemorySide::read(keys),
            dram: Dram::read(keys, clock, sector, line),
            atomics: Atomics::read(keys, clock, line),
            host: Host::read(keys, clock, residence),
            cores: Cores::read(keys, clock, line),
            messages,
        }
    }

    /// Refuses combinations of values that are each valid alone.
    pub(super) fn validate(&self, keys: &mut Reader<'_>) {
        for (key, count) in [
            ("cus", self.cus),
            ("l2.banks", self.l2.banks),
            ("dram.banks", self.dram.banks),
        ] {
            if !count.is_multiple_of(self.modules) {
                let cause = format!("a GPU's `{key}`, {count}, must divide evenly among them");
                keys.refuse("modules", cause);
            }
        }
        if matches!(self.residence, Residence::Copied | Residence::Unified)
            && self.gpus > MOST_SHARERS
        {
            keys.refuse(
                "gpus",
                format!("pages are copied or moved among at most {MOST_SHARERS} GPUs"),
            );
        }
        if let Some(paging) = self
            .host
            .paging
            .filter(|_| self.residence == Residence::Unified)
        {
            let region = paging.region.max(paging.migration_size).max(self.page);
            if self.gpu_memory() < region {
                keys.refuse(
                    "dram.size",
                    format!("a GPU's DRAM must hold the {region} bytes that paging evicts at once"),
                );
            }
            if region / self.page > MOST_REGION_PAGES {
                let key = if paging.region < region {
                    "paging.migration_size"
                } else {
                    "paging.region"
                };
                keys.refuse(key, format!("expected at most {MOST_REGION_PAGES} pages"));
            }
        }
        self.cores.inspect(|cores| cores.validate(keys));
        let [gpus, modules, cus] = [self.gpus, self.modules, self.cus].map(u64::from);
        let copies = [
            ("l1", Some(self.l1), cus),
            ("l15", self.l15, modules),
            ("l2", Some(self.l2), 1),
            ("home", Some(self.home), 1),
        ];
        let tlbs = self.translation.map_or(0, |it| {
            cus * u64::from(it.l1.entries) + u64::from(it.l2.entries)
        });
        let (mut lines, mut banks) = (tlbs, u64::from(self.dram.banks));
        for (name, cache, copies) in copies {
            let Some(cache) = cache else { continue };
            cache.validate(name, keys);
            lines += copies * u64::from(cache.banks) * cache.lines;
            if name != "l1" {
                banks += copies * u64::from(cache.banks);
            }
        }
        for (what, count, most) in [
            ("modules", modules, MOST_MODULES),
            ("CUs", cus, MOST_CUS),
            ("warps", cus * u64::from(self.cu.warps), MOST_WARPS),
            ("banks", banks, MOST_BANKS),
            ("cache lines", lines, MOST_LINES),
        ] {
            if gpus * count > most {
                let cause = format!(
                    "with {count} {what} in each, the system has more than the limit of {most}"
                );
                keys.refuse("gpus", cause);
            }
        }
    }
}

impl Cu {
    fn read(keys: &mut Reader<'_>, clock: Clock) -> Self {
        let short = |text: &str| match clock.cycles(1)(text)? {
            cycles @ ..=1024 => Ok(cycles),
            _ => Err("expected at most 1024 cycles".to_owned()),
        };
        let alu = keys.required("cu.alu", short);
        Self {
            lanes: keys.required("cu.lanes", |text| match count(1..=64)(text)? {
                lanes if lanes.is_power_of_two() => Ok(lanes),
                _ => Err("expected a power of two".to_owned()),
            }),
            warps: keys.required("cu.warps", count(1..=1024)),
            simds: keys.required("cu.simds", count(1..=64)),
            alu,
            integer_alu: keys.optional("cu.integer_alu", short).unwrap_or(alu),
            double_alu: keys.optional("cu.double_alu", short).unwrap_or(2 * alu),
            special_alu: keys.optional("cu.special_alu", short).unwrap_or(4 * alu),
            barrier_latency: keys.optional("cu.barrier_latency", short).unwrap_or(0),
            barrier_rate: (keys.optional("cu.barrier_rate", units::rate)).unwrap_or_default(),
            alu_latency: keys.optional("cu.alu_latency", short).unwrap_or(0),
            blocks: keys
                .optional("cu.blocks", count(1..=1024))
                .unwrap_or(u32::MAX),
            registers: keys
                .optional("cu.registers", count(1..=1 << 24))
                .map_or(u64::MAX, u64::from),
            shared_memory: keys.required("cu.shared_memory", bytes(0..=1 << 30)),
            shared_latency: keys.optional("cu.shared_latency", short),
            shared_rate: (keys.optional("cu.shared_rate", units::rate))
                .unwrap_or(ServiceTime::at_rate(1.0)),
            pipeline: keys.required("cu.pipeline", clock.cycles(0)),
            rate: keys.required("cu.rate", units::rate),
            in_flight: keys.required("cu.in_flight", count(1..=1 << 16)),
            store_buffer: keys.required("cu.store_buffer", count(1..=1024)),
        }
    }
}
