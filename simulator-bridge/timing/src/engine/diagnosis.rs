//! Post-mortem diagnosis: wording a failure, and for a deadlock, listing who waits for whom.

use cohesim_checker::Kind;
use cohesim_protocols::Line;
use cohesim_protocols::ir::{State, Trigger};

use super::event_loop::Engine;
use crate::binding::address::NO_LINE;
use crate::error::Error;
use crate::events::failure::Failure;
use crate::events::packet::{Consumer, Packet, Phase};
use crate::operation::Op;

/// How many waits a report lists.
const WAITS_SHOWN: usize = 12;

/// The error for a failure, given the engine as that failure left it.
pub(crate) fn explain(failure: Failure, engine: &Engine<'_>) -> Error {
    let (cycle, names) = (engine.now(), Names(engine));
    let stuck = |cause, waits| Error::Stuck {
        cycle,
        cause,
        waits,
    };
    match failure {
        Failure::Error(error) => error,
        Failure::Fault {
            controller,
            trigger,
            line,
            cause,
            ..
        } => {
            let (controller, event) = (names.controller(controller), names.event(trigger, line));
            let place = format!("{controller} on {event}");
            Error::Fault {
                cycle,
                place,
                cause,
            }
        }
        Failure::Audit {
            controller,
            op,
            violation,
        } => {
            let op = names.op(&engine.components.context.values.ops[op]);
            let cause = format!("{op}, at {}, {violation}", names.controller(controller));
            Error::Audit { cycle, cause }
        }
        Failure::Deadlock => stuck(
            "deadlock, as work remains and no event is on its way".into(),
            waits(engine),
        ),
        Failure::Spin => {
            let cause = "the kernel can never finish, as all its running warps wait and nothing is left to change what they poll";
            stuck(cause.into(), engine.components.gpus.waits())
        }
        Failure::Livelock(steps) => {
            let cause = format!(
                "{steps} handlers have run, but no warp has got further and no value has changed"
            );
            let spinning = engine.components.gpus.waits();
            stuck(cause, [spinning, waits(engine)].concat())
        }
    }
}

/// The kind of a failure that only the protocol can have caused. A livelock may be the workload's own
/// spin, a deadlock in which no controller holds anything up may be its barrier, and one for want of
/// a way or an MSHR need not happen on a larger system.
pub(crate) fn protocols_fault(failure: &Failure, engine: &Engine<'_>) -> Option<Kind> {
    match failure {
        Failure::Fault { kind, .. } => Some(*kind),
        Failure::Audit { .. } => Some(Kind::Consistency),
        Failure::Deadlock => {
            let mut packets = engine.components.context.packets.live();
            let lacks_room = packets.any(|packet| packet.phase == Phase::Blocked);
            (!lacks_room && !waits(engine).is_empty()).then_some(Kind::Deadlock)
        }
        Failure::Livelock(_) | Failure::Spin | Failure::Error(_) => None,
    }
}

/// Who waits for whom, beginning with the oldest operation and whatever concerns its line.
fn waits(engine: &Engine<'_>) -> Vec<String> {
    let (names, context) = (Names(engine), &engine.components.context);
    let incomplete = context.values.ops.live().filter(|op| !op.completed);
    let oldest = incomplete.min_by_key(|op| (op.issued, op.warp, op.request));
    let line = oldest.map_or(NO_LINE, |op| op.line);
    let first =
        oldest.map(|op| format!("{} has waited since cycle {}", names.op(op), { op.issued }));
    let mut waits = Vec::from_iter(first);
    let ids = 0..engine.caches.controllers().len() as u32;
    let holders = ids.filter(|&id| line != NO_LINE && names.state(id, line).transient);
    waits.extend(holders.take(WAITS_SHOWN / 2).map(|id| {
        let (name, state) = (names.controller(id), &names.state(id, line).name);
        format!("{name} holds that line in state {state}")
    }));
    let events = context
        .packets
        .live()
        .filter(|it| it.consumer == Consumer::Controller);
    let mut events = Vec::from_iter(events);
    let rank = |it: &Packet| (it.line != line, it.from == it.to);
    events.sort_by_key(|it| (rank(it), it.phase != Phase::Blocked));
    // Wording a wait may take a search of its cache, and only the first few are shown.
    let unshown = events.len().saturating_sub(WAITS_SHOWN);
    let shown = events.into_iter().take(WAITS_SHOWN);
    let mut others = Vec::from_iter(shown.map(|it| (rank(it), names.wait(it))));
    for controller in engine.caches.controllers() {
        let machine = &engine.binding.protocol.machines[controller.machine()];
        for (queue, held) in controller.parked() {
            let (event, queue) = (
                names.event(held.trigger, held.line),
                &machine.queues[queue].name,
            );
            let name = names.controller(controller.id());
            let text = format!("{event} waits at {name}, parked in `{queue}`");
            others.push(((held.line != Some(line), false), text));
        }
    }
    others.sort_unstable();
    waits.extend(others.into_iter().map(|other| other.1));
    if waits.len() + unshown > WAITS_SHOWN {
        let more = waits.len() + unshown - WAITS_SHOWN;
        waits.truncate(WAITS_SHOWN);
        waits.push(format!("and {more} more"));
    }
    waits
}

/// Names the parts of a run as its user knows them.
struct Names<'e, 'a>(&'e Engine<'a>);

impl Names<'_, '_> {
    fn controller(&self, id: u32) -> String {
        self.0.binding.topology.controller_name(id as usize)
    }

    fn state(&self, id: u32, line: Line) -> &State {
        let controller = &self.0.caches.controllers()[id as usize];
        let machine = &self.0.binding.protocol.machines[controller.machine()];
        &machine.states[controller.lines().state_of(line)]
    }

    fn event(&self, trigger: Trigger, line: Option<Line>) -> String {
        let name = self.0.binding.protocol.trigger_name(trigger);
        match line {
            Some(line) => format!("{name} for {}", self.0.components.vm.describe(line)),
            None => name.to_owned(),
        }
    }

    fn op(&self, op: &Op) -> String {
        let spec = self.0.binding.spec;
        let (gpu, cu, warp) = (op.cu / spec.cus, op.cu % spec.cus, op.warp % spec.cu.warps);
        let line = match op.line {
            NO_LINE => String::new(),
            line => format!(" of {}", self.0.components.vm.describe(line)),
        };
        match spec.core_of(op.cu) {
            Some(core) => format!("the {}{line} by core{core}", op.class),
            None => format!("the {}{line} by warp {warp} of gpu{gpu}.cu{cu}", op.class),
        }
    }

    /// What a blocked event lacks at a controller, and the lines that hold it.
    fn shortage(&self, id: u32, line: Option<Line>) -> String {
        const SHOWN: usize = 3;
        let controller = &self.0.caches.controllers()[id as usize];
        let (cache, lines) = (controller.cache(), controller.lines());
        let full_set = (line.map(|line| lines.find(line).set))
            .filter(|&set| controller.has_free_mshr() && !lines.has_room(set));
        let (what, holders) = match full_set {
            Some(set) => {
                let mut holders = controller.lines_in(!1);
                holders.retain(|&line| lines.find(line).set == set);
                (format!("a way, of the {}", cache.geometry.ways), holders)
            }
            None => (
                format!("MSHRs, of the {}", cache.config.mshrs),
                controller.lines_in(cache.transient),
            ),
        };
        let holder = |&line: &Line| {
            let address = self.0.components.vm.describe(line);
            format!("{address} in {}", self.state(id, line).name)
        };
        let shown = Vec::from_iter(holders.iter().take(SHOWN).map(holder)).join(", ");
        match holders.len() {
            0 => format!("for more {what} that there are"),
            1..=SHOWN => format!("for {what} that there are; it has {shown}"),
            all => format!(
                "for {what} that there are; it has {shown} and {} more",
                all - SHOWN
            ),
        }
    }

    /// Where an event for a controller waits, and why.
    fn wait(&self, packet: &Packet) -> String {
        let (from, to) = (packet.from, packet.to);
        let why = match (packet.phase, packet.line()) {
            (Phase::Behind, _) if from == to => "behind an access of its own warp",
            (Phase::Behind, _) => "behind an earlier message of its FIFO",
            (Phase::Faulted, _) => "for its page",
            (Phase::Blocked, _) => &self.shortage(to, packet.line()),
            (Phase::Held, _) => "behind the accesses that fill or block that cache",
            (Phase::Stalled, None) => "stalled",
            (Phase::Stalled, Some(line)) => {
                &format!("stalled in state {}", self.state(to, line).name)
            }
            (Phase::Travelling | Phase::Arrived | Phase::Granted | Phase::Answering, _) => {
                "on its way"
            }
        };
        let trigger = self.0.binding.events[usize::from(packet.event)].trigger;
        let mut event = self.event(trigger, packet.line());
        if from != to {
            event += &format!(" from {}", self.controller(from));
        }
        format!("{event} waits at {}, {why}", self.controller(to))
    }
}
