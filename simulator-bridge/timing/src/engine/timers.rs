//! Periodic timers: the protocol's ticks and spontaneous events, and the scan for queues that stand still.
//!
//! They are kept out of the event queue, so that an empty queue means that nothing is in flight.

use cohesim_protocols::ControllerId;
use cohesim_protocols::ir::{MachineId, Trigger};

use crate::binding::Binding;
use crate::binding::needs::ClockIncrement;

/// The cycles for which a queue must stand still before all its events are retried.
const SCAN_PERIOD: u64 = 1 << 15;

/// The timer of a machine that has `on tick`, or that handles a spontaneous event.
#[derive(Clone, Copy)]
pub(super) struct Ticker {
    pub machine: MachineId,
    /// The first of the machine's controllers, and the one after its last.
    pub controllers: [ControllerId; 2],
    pub event: Trigger,
    pub increment: Option<ClockIncrement>,
    period: u64,
    due: u64,
}

pub(super) struct Timers {
    tickers: Vec<Ticker>,
    next_scan: u64,
}

impl Timers {
    pub fn new(binding: &Binding<'_>) -> Self {
        let protocol = binding.protocol;
        let controllers = |machine| {
            let ids = binding.controllers_of(machine);
            [ids.start, ids.end]
        };
        let tickers = protocol
            .machines
            .iter()
            .enumerate()
            .filter_map(|(machine, it)| {
                Some(Ticker {
                    machine,
                    controllers: controllers(machine),
                    event: Trigger::Tick,
                    increment: ClockIncrement::of(it),
                    period: it.tick_period?.max(1),
                    due: 0,
                })
            });
        let sweepers = protocol.spontaneous_ids().flat_map(|id| {
            let (event, period) = (Trigger::Spontaneous(id), protocol.spontaneous(id).period);
            let machines = (0..protocol.machines.len())
                .filter(move |&it| protocol.machines[it].handles(event));
            machines.filter_map(move |machine| {
                Some(Ticker {
                    machine,
                    controllers: controllers(machine),
                    event,
                    increment: None,
                    period: period?,
                    due: 0,
                })
            })
        });
        Self {
            tickers: tickers.chain(sweepers).collect(),
            next_scan: 0,
        }
    }

    pub fn has_ticks(&self) -> bool {
        !self.tickers.is_empty()
    }

    /// Starts every period afresh, since timers do not run while the host works.
    pub fn restart(&mut self, now: u64) {
        self.next_scan = now + SCAN_PERIOD;
        for ticker in &mut self.tickers {
            ticker.due = now.saturating_add(ticker.period);
        }
    }

    pub fn next_due(&self) -> u64 {
        let ticks = self.tickers.iter().map(|ticker| ticker.due);
        ticks.fold(self.next_scan, u64::min)
    }

    /// A ticker that is due, which then begins its next period.
    pub fn take_tick(&mut self, now: u64) -> Option<Ticker> {
        let ticker = self.tickers.iter_mut().find(|ticker| ticker.due == now)?;
        ticker.due = now.saturating_add(ticker.period);
        Some(*ticker)
    }

    /// Whether the scan is due, which then begins its next period.
    pub fn take_scan(&mut self, now: u64) -> bool {
        let is_due = self.next_scan == now;
        self.next_scan += u64::from(is_due) * SCAN_PERIOD;
        is_due
    }
}
