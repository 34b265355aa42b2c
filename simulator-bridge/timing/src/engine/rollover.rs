//! Timestamp rollover: when times outgrow their width, drain, flush the caches and restart from 0.

use cohesim_protocols::ir::{MachineId, Trigger};

use super::event_loop::Engine;
use crate::binding::needs::CLOCK;
use crate::config::spec::Spec;
use crate::events::failure::Fallible;

#[derive(Default)]
pub(crate) struct Rollover {
    /// The largest time that a timestamp holds.
    limit: u64,
    /// The physical clock's reading at the last rollover. That clock is not reset. Instead the limit
    /// counts from this reading, which no handler can tell from a reset.
    origin: u64,
    count: u64,
    cycles: u64,
}

impl Rollover {
    pub(super) fn new(spec: &Spec) -> Self {
        let limit = match spec.messages.timestamp {
            bytes @ 1..8 => (1 << (8 * bytes)) - 1,
            _ => u64::MAX,
        };
        Self {
            limit,
            ..Self::default()
        }
    }

    /// How many rollovers there have been, and the cycles for which they held up the warps.
    pub fn totals(&self) -> (u64, u64) {
        (self.count, self.cycles)
    }

    pub(super) fn is_due(&self, engine: &Engine<'_>) -> bool {
        latest_time(engine) - self.origin > self.limit
    }

    #[cold]
    pub(super) fn perform(&mut self, engine: &mut Engine<'_>) -> Fallible {
        let start = engine.now();
        tracing::debug!(cycle = start, "rollover");
        engine.components.gpus.suspend();
        engine.run_until(is_drained)?;
        for machine in 0..engine.binding.machines.len() {
            flush(machine, engine)?;
        }
        engine.caches.zero_times()?;
        let latest = latest_time(engine);
        engine.components.context.values.roll_over(latest);
        self.origin = latest_time(engine);
        self.count += 1;
        self.cycles += engine.now() - start;
        engine
            .components
            .gpus
            .resume(&mut engine.components.context);
        Ok(())
    }
}

/// The largest time that a handler may have seen.
fn latest_time(engine: &Engine<'_>) -> u64 {
    let physical = u64::from(engine.binding.protocol.uses.now) * engine.now();
    physical.max(engine.components.context.values.latest_time())
}

fn is_drained(engine: &Engine<'_>) -> bool {
    let context = &engine.components.context;
    context.packets.is_empty() && !context.credits.any_op_in_flight()
}

/// Evicts every line that a machine will give up.
fn flush(machine: MachineId, engine: &mut Engine<'_>) -> Fallible {
    let (cache, ids) = (
        &engine.binding.machines[machine],
        engine.binding.controllers_of(machine),
    );
    // A machine whose `evict` reads the clock may keep a line until its lease has ended.
    let mut evictions =
        (0..cache.state_count()).map(|state| cache.plan(Trigger::Evict.index(), state).needs);
    let waits_for_leases = evictions.any(|it| it.stalls_until || it.reads & CLOCK != 0);
    // An eviction may lead to another stable state, and need another.
    for _ in 0..=cache.state_count() {
        let controllers = &engine.caches.controllers()[ids.clone()];
        if !controllers.iter().any(|it| it.any_line_in(cache.evictable)) {
            break;
        }
        let longest_lease = latest_time(engine).saturating_sub(engine.now());
        engine.run_for(u64::from(waits_for_leases) * longest_lease + cache.config.latency)?;
        let lines = |id: usize| {
            (
                id,
                engine.caches.controllers()[id].lines_in(cache.evictable),
            )
        };
        let mut victims: Vec<_> = ids.clone().map(lines).collect();
        while !victims.is_empty() {
            for (id, lines) in &mut victims {
                engine.caches.evict(*id, lines, &mut engine.components)?;
            }
            victims.retain(|(_, lines)| !lines.is_empty());
            engine.run_until(|engine| {
                let controllers = engine.caches.controllers();
                victims.is_empty() || victims.iter().any(|it| controllers[it.0].has_free_mshr())
            })?;
        }
        engine.run_until(is_drained)?;
    }
    Ok(())
}
