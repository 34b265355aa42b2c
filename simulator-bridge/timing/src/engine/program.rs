//! The host's program: its copies, its launches, and the kernel boundaries around them.

use std::io;

use cohesim_protocols::ir::Trigger;
use cohesim_workloads::{Kernel, Step, Steps, Transfer};

use super::event_loop::Engine;
use super::rollover::Rollover;
use crate::error::Error;
use crate::events::failure::Fallible;
use crate::observe::observer::Observer;

/// What running a workload's host program has counted.
pub(crate) struct ProgramTotals {
    pub kernels: u64,
    pub kernel_cycles: u64,
    pub rollover: Rollover,
}

/// Runs a workload to its end.
pub(crate) fn run(steps: Steps, engine: &mut Engine<'_>) -> Fallible<ProgramTotals> {
    let spec = engine.binding.spec;
    let (mut kernels, mut kernel_cycles, mut rollover) = (0, 0, Rollover::new(spec));
    if let Some(contents) = steps.contents() {
        engine.components.context.values.set_contents(contents);
        notify(engine, &|observer| observer.sources(steps.sources()))?;
    }
    let mut follows_kernel = false;
    for step in steps {
        let step = step.map_err(Error::from)?;
        let is_queued = std::mem::replace(&mut follows_kernel, matches!(step, Step::Kernel(_)));
        match step {
            Step::Allocate(buffer) => {
                notify(engine, &|observer| observer.buffer(&buffer))?;
                engine.components.vm.allocate(buffer)?;
            }
            Step::Think(nanoseconds) => {
                let cycles = nanoseconds as f64 * spec.clock.gigahertz;
                engine.run_for(cycles.min(1e15) as u64)?;
            }
            Step::CopyIn(copy) => {
                access_from_host(copy, &[copy], engine)?;
                engine.components.vm.note_host_write(copy);
            }
            Step::CopyOut(copy) => access_from_host(copy, &[copy], engine)?,
            Step::CopyOutFor { copy, touched } => access_from_host(copy, &touched, engine)?,
            Step::Kernel(kernel) => {
                kernels += kernel.kernels();
                if kernel.is_side_by_side() {
                    engine.components.vm.give_unnamed_pages_to_first_users();
                }
                let now = engine.now();
                if let Some(cycles) = engine.components.vm.before_launch(now) {
                    engine.run_for(cycles)?;
                }
                kernel_cycles += run_kernel(kernel, is_queued, &mut rollover, engine)?;
                if let Some(cycles) = engine.components.vm.after_kernel() {
                    engine.run_for(cycles)?;
                }
            }
        }
        engine.report_progress()?;
    }
    Ok(ProgramTotals {
        kernels,
        kernel_cycles,
        rollover,
    })
}

fn notify(
    engine: &mut Engine,
    call: &dyn Fn(&mut dyn Observer) -> io::Result<()>,
) -> Result<(), Error> {
    let probe = engine.components.context.probe.as_mut();
    probe.map_or(Ok(()), |probe| probe.notify(call))
}

fn access_from_host(copy: Transfer, touched: &[Transfer], engine: &mut Engine<'_>) -> Fallible {
    let (now, components) = (engine.now(), &mut engine.components);
    let cycles = components.vm.access_from_host(copy, touched, now);
    components
        .memory
        .invalidate_pages(components.vm.take_departed_pages());
    engine.run_for(cycles)
}

/// Runs a kernel from its launch to the end of its `finish`, and gives the cycles that it took.
fn run_kernel(
    kernel: Kernel,
    is_queued: bool,
    rollover: &mut Rollover,
    engine: &mut Engine<'_>,
) -> Fallible<u64> {
    let start = engine.now();
    tracing::debug!(kernel = kernel.name(), cycle = start, "launch");
    notify(engine, &|observer| {
        observer.kernel_began(kernel.name(), start)
    })?;
    let host = engine.binding.spec.host;
    engine.run_for(if is_queued {
        host.queued_launch
    } else {
        host.launch
    })?;
    // The first kernel finds the machines in their first state, as the checker's does.
    if engine.components.context.values.kernels_begun() > 0 {
        run_boundary(Trigger::Launch, engine)?;
    }
    let components = &mut engine.components;
    components.context.values.begin_kernel();
    components.gpus.launch(kernel, &mut components.context)?;
    components.cpu.start(&mut components.context);
    engine.run_cycle()?;
    while !engine.components.gpus.is_finished() {
        if rollover.is_due(engine) {
            engine.components.cpu.stop();
            rollover.perform(engine)?;
            engine.components.cpu.start(&mut engine.components.context);
        }
        engine
            .run_until(|engine| engine.components.gpus.is_finished() || rollover.is_due(engine))?;
    }
    engine.components.cpu.stop();
    engine.components.context.watchdog.note_progress();
    run_boundary(Trigger::Finish, engine)?;
    let end = engine.now();
    notify(engine, &|observer| observer.kernel_ended(end))?;
    Ok(end - start)
}

/// Runs the stages of a kernel boundary that have this trigger, one machine after another.
fn run_boundary(trigger: Trigger, engine: &mut Engine<'_>) -> Fallible {
    let stages = engine.binding.protocol.boundary_stages().into_iter();
    for (machine, _) in stages.filter(|stage| stage.1 == trigger) {
        engine
            .caches
            .begin_boundary(machine, trigger, &mut engine.components.context);
        engine.run_until(|engine| engine.caches.boundary_has_ended())?;
        engine.components.context.watchdog.note_progress();
    }
    Ok(())
}
