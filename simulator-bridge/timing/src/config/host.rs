//! The configuration of the host: launches, copies, its memory, its CPU and its paging driver.

use super::reader::Reader;
use super::units::{Clock, ServiceTime, bytes, choice, count, percentage, power_of_two_bytes};

/// Where a workload's buffers live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Residence {
    /// Each page is in one module's DRAM for good.
    #[default]
    Fixed,
    /// Each GPU has a copy of the pages that it uses.
    Copied,
    /// Every page is in pinned host memory.
    Host,
    /// Pages migrate to the processor that faults on them.
    Unified,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Host {
    pub launch: u64,
    /// What a launch takes if it was queued behind another kernel, and so partly prepared.
    pub queued_launch: u64,
    pub dispatch: ServiceTime,
    /// Whether copies between the host and the GPUs take any time.
    pub charged: bool,
    pub copy_latency: u64,
    pub copy_bandwidth: ServiceTime,
    /// The host's own memory. If there is none, the host shares the GPUs' DRAM.
    pub memory: Option<HostMemory>,
    pub cpu: Cpu,
    pub paging: Option<Paging>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HostMemory {
    pub size: u64,
    pub latency: u64,
    pub bandwidth: ServiceTime,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cpu {
    /// The cores that issue loads while a kernel runs.
    pub cores: u32,
    pub gap: u64,
    pub priority: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Paging {
    /// Whether GPUs fault on pages. Otherwise each launch first sends them every page.
    pub on_demand: bool,
    /// Whether a GPU takes a page from another GPU. Otherwise it maps the page remotely.
    pub peers_migrate: bool,
    pub migration_size: u64,
    pub region: u64,
    /// The share of a subtree of pages that must be present before the rest is prefetched.
    pub prefetch: Option<f64>,
    pub batch: u32,
    pub fault_latency: u64,
    pub host_fault_latency: u64,
    pub block_latency: u64,
    pub thrashing: Thrashing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Thrashing {
    /// How many short gaps between moves count as thrashing. Zero turns detection off.
    pub moves: u32,
    pub window: u64,
    pub throttle: u64,
    pub throttles: u32,
    pub pin: u64,
}

impl Residence {
    pub(super) fn read(keys: &mut Reader<'_>) -> Self {
        let choices = [
            ("fixed", Self::Fixed),
            ("copied", Self::Copied),
            ("host", Self::Host),
            ("unified", Self::Unified),
        ];
        keys.optional("residence", choice(&choices))
            .unwrap_or_default()
    }
}

impl Host {
    pub(super) fn read(keys: &mut Reader<'_>, clock: Clock, residence: Residence) -> Self {
        let charged = keys.required("host.copies", choice(&[("free", false), ("charged", true)]));
        let launch = keys.required("host.launch", clock.cycles(0));
        let latency = keys.optional("host.copy_latency", clock.cycles(0));
        let bandwidth = keys.optional("host.copy_bandwidth", clock.bandwidth());
        let has_memory = !keys.children("host.memory").is_empty();
        let has_paging = !keys.children("paging").is_empty();
        let copies = (
            "`host.copy_latency` and `host.copy_bandwidth`",
            latency.and(bandwidth).is_some(),
        );
        let (memory, paging) = (("[host.memory]", has_memory), ("[paging]", has_paging));
        let needs: &[_] = match residence {
            Residence::Fixed => &[],
            Residence::Copied => &[copies],
            Residence::Host => &[memory],
            Residence::Unified => &[paging, memory, copies],
        };
        if let Some((what, _)) = needs.iter().find(|need| !need.1) {
            keys.refuse(
                "residence",
                format!("this also needs {what}, as in the system `um`"),
            );
        }
        if charged && !copies.1 {
            keys.refuse("host.copies", format!("this also needs {}", copies.0));
        }
        let priorities = [("equal", false), ("high", true)];
        Self {
            launch,
            queued_launch: keys
                .optional("host.queued_launch", clock.cycles(0))
                .unwrap_or(launch),
            dispatch: keys.required("host.dispatch", clock.exact_cycles()),
            charged,
            copy_latency: latency.unwrap_or(0),
            copy_bandwidth: bandwidth.unwrap_or_default(),
            memory: has_memory.then(|| HostMemory {
                size: keys.required("host.memory.size", bytes(1..=1 << 50)),
                latency: keys.required("host.memory.latency", clock.cycles(0)),
                bandwidth: keys.required("host.memory.bandwidth", clock.bandwidth()),
            }),
            cpu: Cpu {
                cores: keys.optional("cpu.cores", count(0..=1024)).unwrap_or(0),
                gap: keys.optional("cpu.gap", clock.cycles(1)).unwrap_or(1),
                priority: keys
                    .optional("cpu.priority", choice(&priorities))
                    .unwrap_or(false),
            },
            paging: has_paging.then(|| Paging::read(keys, clock)),
        }
    }

    /// The time to copy `bytes` over the host's link, or between two GPUs.
    pub fn copy_cycles(&self, bytes: u64) -> u64 {
        self.copy_bandwidth.cycles(bytes).ceil().min(1e15) as u64
    }
}

impl Paging {
    fn read(keys: &mut Reader<'_>, clock: Clock) -> Self {
        let size = || power_of_two_bytes(16..=1 << 30);
        Self {
            on_demand: keys.required(
                "paging.mode",
                choice(&[("demand", true), ("launch", false)]),
            ),
            peers_migrate: keys
                .required("paging.peers", choice(&[("migrate", true), ("map", false)])),
            migration_size: keys.required("paging.migration_size", size()),
            region: keys.required("paging.region", size()),
            prefetch: keys.required("paging.prefetch", |text| {
                match choice(&[("off", ()), ("none", ())])(text) {
                    Ok(()) => Ok(None),
                    Err(_) => percentage(text)
                        .map(Some)
                        .map_err(|cause| cause + ", or off"),
                }
            }),
            batch: keys.required("paging.batch", count(1..=1 << 20)),
            fault_latency: keys.required("paging.fault_latency", clock.cycles(1)),
            host_fault_latency: keys.required("paging.host_fault_latency", clock.cycles(0)),
            block_latency: keys.required("paging.block_latency", clock.cycles(0)),
            thrashing: Thrashing {
                moves: keys.required("paging.thrashing.moves", count(0..=1 << 20)),
                window: keys.required("paging.thrashing.window", clock.cycles(0)),
                throttle: keys.required("paging.thrashing.throttle", clock.cycles(1)),
                throttles: keys.required("paging.thrashing.throttles", count(0..=1 << 20)),
                pin: keys.required("paging.thrashing.pin", clock.cycles(1)),
            },
        }
    }
}
