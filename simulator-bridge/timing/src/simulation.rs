//! The crate's entry point: a protocol bound to a system, ready to run workloads.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Instant;

use cohesim_checker::{Certified, Observed, advice_to_cover};
use cohesim_protocols::{OpKind, Protocol};
use cohesim_workloads::Workload;

use crate::audit::Audit;
use crate::binding::Binding;
use crate::config::System;
use crate::engine::event_loop::Engine;
use crate::engine::{diagnosis, program};
use crate::error::Error;
use crate::events::failure::Failure;
use crate::observe::observer::Observer;
use crate::observe::probe::Probe;
use crate::options::Options;
use crate::stats::run::{Latencies, MODEL_REVISION, Run};

/// A protocol bound to a system. Any number of threads may run workloads on it.
pub struct Simulation<'a> {
    binding: Binding<'a>,
    system: &'a System,
    label: &'a str,
    /// For each branch, whether the check took it, or `None` if there was no check.
    covered: Option<Vec<bool>>,
}

impl<'a> Simulation<'a> {
    /// Binds a protocol that has passed its check.
    pub fn new(certified: &'a Certified, system: &'a System) -> Result<Self, Error> {
        let protocol = certified.protocol();
        let covered = (0..protocol.branch_count()).map(|branch| certified.covers(branch));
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

    /// The system to which the protocol is bound.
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

    /// Runs a workload and records every step, for [`cohesim_checker::replay`]. A run can be
    /// replayed only if its lines, words and warps are within a shape, and it has no rollover.
    pub fn moves(&self, workload: &Workload) -> Result<Vec<Observed>, Error> {
        Ok(self.simulate(workload, &Options::default(), true, None)?.1)
    }

    fn simulate(
        &self,
        workload: &Workload,
        options: &Options<'_>,
        records_steps: bool,
        observer: Option<&mut dyn Observer>,
    ) -> Result<(Run, Vec<Observed>), Error> {
        let started = Instant::now();
        let Binding { protocol, spec, .. } = self.binding;
        let target = self.system.target()?;
        let stop = options.interrupted.cloned().unwrap_or_default();
        let unless_stopped = |error| match stop.load(Ordering::Relaxed) {
            true => Error::Interrupted,
            false => error,
        };
        let steps = workload.open_until(&target, &stop);
        let mut steps = steps.map_err(|error| unless_stopped(error.into()))?;
        let (counts, inspection) = (steps.counts(), steps.take_inspection());
        let probe = observer.map(|observer| Probe::new(&self.binding, observer));
        let mut engine = Engine::new(&self.binding, target, options, records_steps, probe);
        let explain = |failure: Box<Failure>, engine: &Engine<'_>| {
            let kind = diagnosis::protocols_fault(&failure, engine);
            let error = unless_stopped(diagnosis::explain(*failure, engine));
            if let Some((log, kind)) = options.refutations.zip(kind)
                && error.is_violation()
            {
                log.record_run(protocol, kind, format!("in a timed run, {error}"));
            }
            error
        };
        let totals = program::run(steps, &mut engine).map_err(|it| explain(it, &engine))?;
        engine.caches.count_paths();
        let (cycles, caches, components) =
            (engine.now(), &mut engine.caches, &mut engine.components);
        let (context, gpus, cpu) = (
            &components.context,
            &components.gpus,
            components.cpu.latencies(),
        );
        if !gpus
            .latencies()
            .iter()
            .chain([cpu])
            .all(|it| it.parts_fit())
        {
            return Err(Error::Unfit(format!(
                "a request took longer than the limit of {} cycles; shorten the system's latencies or raise its bandwidths",
                u32::MAX
            )));
        }
        let unchecked = self.covered.iter().flat_map(|covered| {
            let branches = protocol.branches().enumerate();
            branches.filter(|&(id, _)| caches.has_taken(id) && !covered[id])
        });
        let advise = |(id, branch)| format!("{branch}; {}", advice_to_cover(protocol, id));
        let unchecked = Vec::from_iter(unchecked.map(advise));
        let links = components.network.link_usage(totals.kernel_cycles);
        let limited = links.values().filter(|link| link.utilisation.is_some());
        let [load, store, atomic, fence] =
            gpus.latencies().each_ref().map(|it| it.latency(spec.clock));
        let (rollovers, rollover_cycles) = totals.rollover.totals();
        let nanoseconds = |cycles: u64| spec.clock.nanoseconds(cycles as f64);
        let parameters = workload.settings();
        let verified = self.covered.is_some() && unchecked.is_empty();
        let run = Run {
            workload: workload.name().to_owned(),
            system: self.system.name().to_owned(),
            protocol: self.label.to_owned(),
            verified,
            certified_at: protocol.checked_at().filter(|_| verified),
            unchecked_handlers: unchecked,
            audited: context.values.audit.as_ref().map(Audit::judged_reads),
            design: self.binding.design(self.system),
            tuned: None,
            workload_parameters: parameters.map(|(key, it)| (key.to_owned(), it)).collect(),
            workload_counts: counts.read(),
            sweep: BTreeMap::new(),
            seed: options.seed,
            acts_on_values: gpus.has_delivered_values(),
            seeds: Vec::new(),
            interval: None,
            nanoseconds: nanoseconds(cycles),
            kernel_nanoseconds: nanoseconds(totals.kernel_cycles),
            kernels: totals.kernels,
            memory_instructions: gpus.counts().memory_instructions,
            requests: gpus.counts().requests,
            latency: Latencies {
                load,
                store,
                atomic,
                fence,
            },
            hit_rates: gpus.latencies()[OpKind::Load as usize].hit_rates(),
            link_bytes: limited.map(|link| link.bytes).sum(),
            link_bytes_by_class: components.network.link_bytes_by_class(),
            links,
            messages: components.network.traffic(),
            transitions: caches.transitions(),
            dram_accesses: components.memory.dram().accesses(),
            copied_bytes: components.vm.copied_bytes(),
            tlb_misses: components.vm.mmu().map(|mmu| mmu.misses()),
            paging: components.vm.finish_paging(),
            cpu_latency: (spec.host.cpu.cores > 0).then(|| cpu.latency(spec.clock)),
            overflows: 0,
            unbounded: caches.unbounded(),
            model_revision: MODEL_REVISION,
            rollovers,
            rollover_nanoseconds: nanoseconds(rollover_cycles),
            peak_objects: (context.packets.peak() + context.values.peak()) as u64,
            seconds: started.elapsed().as_secs_f64(),
        };
        tracing::info!(
            run.workload,
            run.protocol,
            run.requests,
            run.seconds,
            "timed"
        );
        let recorded = caches.take_recorded_steps();
        if let Some(steps) = inspection {
            engine.components.context.probe = None;
            program::run(steps, &mut engine).map_err(|it| explain(it, &engine))?;
        }
        Ok((run, recorded))
    }
}
