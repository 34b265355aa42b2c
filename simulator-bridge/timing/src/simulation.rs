//! The way in: a protocol and a system, ready to run workloads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use cohesim_checker::{Certified, Observed};
use cohesim_protocols::Protocol;
use cohesim_workloads::Workload;

use crate::binding::Binding;
use crate::engine::Engine;
use crate::{Error, Observer, Run, System};

/// How to run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether to carry values through the protocol and judge every access.
    pub audit: bool,
    /// How many handlers may run with no sign of progress before the run is given up as stuck.
    pub patience: u64,
    /// Once this is set, the run soon ends with [`Error::Interrupted`].
    pub interrupted: Option<&'a Arc<AtomicBool>>,
    /// The run adds its line requests to this as it goes.
    pub requests: Option<&'a AtomicU64>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            audit: false,
            patience: 50_000_000,
            interrupted: None,
            requests: None,
        }
    }
}

/// A protocol bound to a system. Any number of threads may run workloads on it.
pub struct Simulation<'a> {
    binding: Binding<'a>,
    system: &'a System,
    label: &'a str,
    /// By handler, whether it fired in the check; nothing if there was no check.
    covered: Option<Vec<bool>>,
}

impl<'a> Simulation<'a> {
    /// Binds a protocol that has passed its check.
    pub fn new(certified: &'a Certified, system: &'a System) -> Result<Self, Error> {
        let protocol = certified.protocol();
        let covered = (0..protocol.handlers.len()).map(|handler| certified.covers(handler));
        Ok(Self {
            covered: (!protocol.assumes_coherence).then(|| covered.collect()),
            ..Self::unverified(protocol, system)?
        })
    }

    /// Binds a protocol that has no certificate. Every run says so.
    pub fn unverified(protocol: &'a Protocol, system: &'a System) -> Result<Self, Error> {
        Ok(Self {
            binding: Binding::new(protocol, system)?,
            system,
            label: &protocol.name,
            covered: None,
        })
    }

    /// The same protocol, with its certificate, on another system.
    pub fn on<'b>(&'b self, system: &'b System) -> Result<Simulation<'b>, Error> {
        Ok(Simulation {
            binding: Binding::new(self.binding.protocol, system)?,
            system,
            label: self.label,
            covered: self.covered.clone(),
        })
    }

    /// Gives the protocol another name in runs.
    pub fn labelled(self, label: &'a str) -> Self {
        Self { label, ..self }
    }

    /// The protocol's name in runs.
    pub fn label(&self) -> &str {
        self.label
    }

    /// Its system.
    pub fn system(&self) -> &System {
        self.system
    }

    /// Runs a workload from cold caches.
    pub fn run(&self, workload: &Workload, options: &Options<'_>) -> Result<Run, Error> {
        Ok(self.simulate(workload, options, false, None)?.0)
    }

    /// Runs a workload, with the same result, and tells `observer` of every request.
    pub fn observe(
        &self,
        workload: &Workload,
        options: &Options<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Run, Error> {
        Ok(self.simulate(workload, options, false, Some(observer))?.0)
    }

    /// Runs a workload and keeps every step, for [`cohesim_checker::replay`]. That can follow a
    /// run only if its lines, words and warps are within a shape, and if it has no rollover.
    pub fn moves(&self, workload: &Workload) -> Result<Vec<Observed>, Error> {
        Ok(self.simulate(workload, &Options::default(), true, None)?.1)
    }

    fn simulate(
        &self,
        workload: &Workload,
        options: &Options<'_>,
        records_moves: bool,
        observer: Option<&mut dyn Observer>,
    ) -> Result<(Run, Vec<Observed>), Error> {
        let started = Instant::now();
        let Binding { protocol, spec, .. } = self.binding;
        let target = self.system.target()?;
        let stop = options.interrupted.cloned().unwrap_or_default();
        let explain = |error| match stop.load(Ordering::Relaxed) {
            true => Error::Interrupted,
            false => error,
        };
        let steps = workload.open_until(&target, &stop);
        let steps = steps.map_err(|error| explain(error.into()))?;
        let counts = steps.counts();
        let observer = observer.map(|observer| observer as &mut dyn Observer);
        let mut engine = Engine::new(&self.binding, target, options, records_moves, observer);
        let cycles = engine.run(steps).map_err(|error| explain(*error))?;
        if !engine.tally.parts_fit() {
            return Err(Error::Unfit(format!(
                "a request took longer than the limit of {} cycles; shorten the system's latencies or raise its bandwidths",
                u32::MAX
            )));
        }
        let paging = engine.paging();
        let (tally, links) = (&engine.tally, engine.link_use());
        let unchecked = self.covered.iter().flat_map(|covered| {
            let handlers = protocol.handlers.iter().enumerate();
            handlers.filter(|&(id, _)| tally.fired[id] && !covered[id])
        });
        let unchecked = unchecked.map(|(_, it)| format!("{}: {}", it.origin, it.heading));
        let limited = links.values().filter(|link| link.utilisation.is_some());
        let names = protocol.messages.iter().map(|it| it.name.clone());
        let parameters = workload.settings();
        let run = Run {
            workload: workload.name().to_owned(),
            system: self.system.name().to_owned(),
            protocol: self.label.to_owned(),
            verified: self.covered.is_some(),
            unchecked_handlers: unchecked.collect(),
            audited: engine.values.audit.as_ref().map(|audit| audit.reads),
            workload_parameters: parameters.map(|(key, it)| (key.to_owned(), it)).collect(),
            workload_counts: counts.read(),
            sweep: BTreeMap::new(),
            nanoseconds: spec.clock.nanoseconds(cycles as f64),
            kernel_nanoseconds: spec.clock.nanoseconds(tally.kernel_cycles as f64),
            kernels: engine.values.kernel,
            memory_instructions: tally.memory_instructions,
            requests: tally.requests,
            latency: tally.latencies(spec.clock),
            hit_rates: tally.hit_rates(),
            link_bytes: limited.map(|link| link.bytes).sum(),
            links,
            messages: names.zip(tally.messages.iter().cloned()).collect(),
            dram_accesses: tally.dram_accesses,
            copied_bytes: tally.copied_bytes,
            tlb_misses: engine.tlb_misses(),
            paging,
            cpu_latency: (spec.host.cpu.cores > 0).then(|| tally.cpu.latency(spec.clock)),
            overflows: engine.overflows(),
            rollovers: engine.rollover.count,
            rollover_nanoseconds: spec.clock.nanoseconds(engine.rollover.cycles as f64),
            peak_objects: engine.peak_objects(),
            seconds: started.elapsed().as_secs_f64(),
        };
        tracing::info!(
            run.workload,
            run.protocol,
            run.requests,
            run.seconds,
            "timed"
        );
        Ok((run, engine.moves))
    }
}
