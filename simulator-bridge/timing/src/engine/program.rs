//! The host's program: its copies, its launches, and the kernel boundaries around them.

use cohesim_protocols::ir::Trigger;
use cohesim_workloads::{Kernel, Step, Steps, Transfer};

use super::packet::Packet;
use super::{Engine, Fallible, Wake};
use crate::Error;
use crate::address::NO_LINE;
use crate::journey::Journey;

impl Engine<'_> {
    /// Runs a workload to its end, and gives the cycles that it took.
    pub fn run(&mut self, steps: Steps) -> Fallible<u64> {
        for step in steps {
            match step.map_err(Error::from)? {
                Step::Allocate(buffer) => {
                    self.tell(|observer| observer.buffer(&buffer))?;
                    self.pages.allocate(buffer)?;
                }
                Step::Think(nanoseconds) => {
                    let cycles = nanoseconds as f64 * self.binding.spec.clock.gigahertz;
                    self.pause(cycles.min(1e15) as u64)?;
                }
                Step::CopyIn(copy) => {
                    self.exchange(copy, &[copy])?;
                    let buffers = &mut self.pages.owners.buffers;
                    buffers.supply(copy);
                    if let Some(replicas) = &mut self.pages.replicas {
                        replicas.supplied(buffers.pages(copy.address, copy.bytes));
                    }
                }
                Step::CopyOut(copy) => self.exchange(copy, &[copy])?,
                Step::CopyOutFor { copy, touched } => self.exchange(copy, &touched)?,
                Step::Kernel(kernel) => self.launch(kernel)?,
            }
            self.report_progress()?;
        }
        Ok(self.calendar.now())
    }

    /// Lets the host at some bytes: by `copy`, or under unified memory by faults on `touched`.
    fn exchange(&mut self, copy: Transfer, touched: &[Transfer]) -> Fallible {
        let (spec, now) = (self.binding.spec, self.calendar.now());
        let pinned = self.pages.is_pinned(copy.address / spec.page);
        let cycles = if let Some(driver) = &mut self.pages.driver {
            let owners = &self.pages.owners;
            let pages = touched
                .iter()
                .map(|it| owners.buffers.pages(it.address, it.bytes));
            pages.fold(now, |time, pages| driver.touch_on_host(pages, time, owners)) - now
        } else if spec.host.charged && !pinned {
            self.tally.copied_bytes += copy.bytes;
            spec.host.copy_latency + spec.host.transfer(copy.bytes)
        } else {
            0
        };
        self.drop_departed_pages();
        self.pause(cycles)
    }

    fn launch(&mut self, kernel: Kernel) -> Fallible {
        let spec = self.binding.spec;
        if let Some(driver) = &mut self.pages.driver {
            let now = self.calendar.now();
            let ready = driver.before_launch(now, &self.pages.owners);
            self.pause(ready - now)?;
        }
        self.run_kernel(kernel)?;
        let Some(replicas) = &mut self.pages.replicas else {
            return Ok(());
        };
        let (cycles, bytes) = replicas.settle(spec, &self.pages.owners.buffers);
        self.tally.copied_bytes += bytes;
        self.pause(cycles)
    }

    fn run_kernel(&mut self, kernel: Kernel) -> Fallible {
        let start = self.calendar.now();
        tracing::debug!(kernel = kernel.name(), cycle = start, "launch");
        self.tell(|observer| observer.kernel_began(kernel.name(), start))?;
        self.pause(self.binding.spec.host.launch)?;
        // The first kernel finds the machines in their first state, as the checker's does.
        if self.values.kernel > 0 {
            self.boundary(Trigger::Launch)?;
        }
        self.values.kernel += 1;
        self.start_grid(kernel)?;
        self.start_cpu();
        self.run_cycle()?;
        while self.outstanding > 0 {
            if self.must_roll_over() {
                self.cpu.running = false;
                self.roll_over()?;
                self.start_cpu();
            }
            self.work_until(|it| it.outstanding == 0 || it.must_roll_over())?;
        }
        self.cpu.running = false;
        self.watchdog.progress();
        self.boundary(Trigger::Finish)?;
        let end = self.calendar.now();
        self.tally.kernel_cycles += end - start;
        self.tell(|observer| observer.kernel_ended(end))
    }

    /// Runs the stages of a kernel boundary that have this trigger.
    fn boundary(&mut self, trigger: Trigger) -> Fallible {
        let stages = self.binding.protocol.boundary_stages().into_iter();
        for (machine, _) in stages.filter(|stage| stage.1 == trigger) {
            let time = self.calendar.now() + self.binding.machines[machine].cache.latency;
            for controller in self.binding.controllers_of(machine) {
                let packet = Packet::local(trigger, NO_LINE, controller as u32, Journey::at(time));
                let id = self.packets.insert(packet);
                self.calendar.schedule(time, Wake::Packet(id));
                self.outstanding += 1;
            }
            self.work_until(|it| it.outstanding == 0)?;
            self.watchdog.progress();
        }
        Ok(())
    }
}
