//! The CPU's cores as issuers of operations. Each is a unit after the last CU, with one warp.

use cohesim_workloads::Kernel;

use super::warp::WarpSlot;
use crate::binding::Binding;
use crate::config;
use crate::config::host::Residence;
use crate::error::Error;
use crate::events::Context;
use crate::events::packet::{PacketId, Phase};
use crate::events::server::Server;
use crate::stats::breakdown::Cause;

pub(super) struct Cores<'a> {
    binding: &'a Binding<'a>,
    /// The cores whose threads have not ended.
    running: Vec<u32>,
}

impl<'a> Cores<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let running = Vec::new();
        Self { binding, running }
    }

    /// Starts the threads that a kernel has for cores.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        slots: &mut [WarpSlot],
        context: &mut Context<'_>,
    ) -> Result<(), Error> {
        let spec = self.binding.spec;
        for (core, block) in kernel.core_threads() {
            if let Some(cause) = self.why_unfit(core) {
                let name = kernel.name();
                return Err(Error::Unfit(format!(
                    "kernel `{name}` runs on core {core}, but {cause}"
                )));
            }
            let slot = (spec.all_cus() + core) * spec.cu.warps;
            slots[slot as usize].start(kernel, block, 0, context);
            self.running.push(core);
        }
        Ok(())
    }

    fn why_unfit(&self, core: u32) -> Option<String> {
        let Binding { protocol, spec, .. } = self.binding;
        Some(match spec.cores {
            _ if !protocol.has_cores() => format!(
                "{} has no machine `per core`; choose a protocol with one, such as spandex",
                protocol.name
            ),
            _ if spec.residence == Residence::Copied => {
                "each GPU has its own copy of memory; choose another `residence`".to_owned()
            }
            None => {
                "the system has no cores; add a section [core], as in the system `tsm`".to_owned()
            }
            Some(cores) if core >= cores.count => {
                format!("the system has {}; raise `core.count`", cores.count)
            }
            Some(_) => return None,
        })
    }

    pub fn end(&mut self, core: u32, context: &mut Context<'_>) {
        self.running.retain(|&other| other != core);
        context.watchdog.note_progress();
    }

    pub fn are_finished(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_idle(&self, core: u32) -> bool {
        !self.running.contains(&core)
    }
}

/// Takes a core's operation through the lookup of its cache. It needs no translation and never faults.
pub(super) fn access(
    core: &config::cores::Cores,
    pipeline: &mut Server,
    id: PacketId,
    context: &mut Context<'_>,
) {
    let (start, _) = pipeline.serve(context.now(), core.instruction);
    let packet = &mut context.packets[id];
    (packet.breakdown.time, packet.phase) = (start, Phase::Arrived);
    let lookup = packet
        .line()
        .map_or(core.cache.fence_latency, |_| core.cache.latency);
    packet.breakdown.charge(Cause::L1, lookup);
    context.schedule_arrival(id);
}
