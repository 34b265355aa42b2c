//! Events: all that can happen in one move, to a controller or within a warp.

use cohesim_protocols::ir::{MessageId, SpontaneousId, Trigger, Type};
use cohesim_protocols::{Event as HandlerEvent, Line, Word};

use super::Fabric;
use super::channel::Packet;
use super::values::Op;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// A warp gives this encoded [`Op`] to its L1.
    Issue(Word),
    Deliver(Packet),
    Evict(Line),
    Spontaneous(SpontaneousId, Line),
    /// A tick. While ticks have no effect outside their controller, up to so many follow each other.
    Tick(u64),
    /// The physical clock advances by so much.
    Elapse(u64),
    /// The kernel ends, and the boundary begins.
    EndKernel,
    /// A controller takes its `finish` or `launch`.
    Stage(Trigger),
    /// A thread's load, with this tag, reads the store buffer.
    Forward {
        thread: u8,
        tag: u8,
    },
    /// A thread goes round its loop, leaves a barrier, or takes its warp's next step in lockstep.
    Resume {
        thread: u8,
    },
}

impl Event {
    /// The most ticks in one move. Longer bursts would take too long.
    pub const LONGEST_BURST: u64 = 4096;

    /// The ticks that stand for the passing of so much time.
    pub fn tick(lapse: u64) -> Self {
        Self::Tick(lapse.min(Self::LONGEST_BURST))
    }

    /// The kind of message that arrives, if one does.
    pub fn message(&self) -> Option<MessageId> {
        match self {
            Self::Deliver(packet) => Some(packet.message),
            _ => None,
        }
    }
}

impl Fabric {
    /// The event as a handler sees it, or `None` if it reaches no handler.
    pub fn for_handler<'a>(&self, event: &'a Event) -> Option<HandlerEvent<'a>> {
        let (trigger, line, args): (_, _, &[Word]) = match event {
            Event::Deliver(packet) => {
                return (!self.is_crossing(packet)).then(|| self.arrival(packet));
            }
            Event::Issue(word) => {
                let op = Op::decode(*word);
                let trigger = Trigger::Op(op.class.kind);
                let line = self.protocol.has_line(trigger).then_some(op.line.into());
                (trigger, line, std::slice::from_ref(word))
            }
            &Event::Evict(line) => (Trigger::Evict, Some(line), &[]),
            &Event::Spontaneous(id, line) => (Trigger::Spontaneous(id), Some(line), &[]),
            Event::Tick(_) => (Trigger::Tick, None, &[]),
            &Event::Stage(trigger) => (trigger, None, &[]),
            Event::Elapse(_) | Event::EndKernel | Event::Forward { .. } | Event::Resume { .. } => {
                return None;
            }
        };
        Some(HandlerEvent {
            trigger,
            line,
            sender: 0,
            args,
        })
    }

    /// The arrival of `packet`, as a handler sees it.
    pub fn arrival<'a>(&self, packet: &'a Packet) -> HandlerEvent<'a> {
        let sender = packet.sender;
        HandlerEvent {
            trigger: Trigger::Message(packet.message),
            line: packet.line,
            sender: sender.map_or(0, |sender| self.topology.sender(sender, packet.line)),
            args: &packet.args,
        }
    }

    /// The event with every time in it 0, and every passing of time of length 1.
    pub fn untimed(&self, event: &Event) -> Event {
        self.blanked(event, &|ty, word| if ty == Type::Time { 0 } else { word })
    }

    /// The event without its data, counts and times. Fairness and the dependency relation are about
    /// these kinds, of which even a program with loops has few.
    pub fn kind_of(&self, event: &Event) -> Event {
        self.blanked(event, &|ty, word| match ty {
            Type::Op => {
                let op = Op::decode(word);
                Op { value: 0, ..op }.encode()
            }
            Type::Node | Type::Set => word,
            Type::Bool | Type::Count | Type::Range(_) | Type::Data | Type::Mask | Type::Time => 0,
        })
    }

    fn blanked(&self, event: &Event, blank: &dyn Fn(Type, Word) -> Word) -> Event {
        let mut event = event.clone();
        match &mut event {
            Event::Deliver(packet) => {
                self.visit_packet(packet, &mut |ty, word| *word = blank(ty, *word))
            }
            Event::Issue(op) => *op = blank(Type::Op, *op),
            Event::Tick(length) | Event::Elapse(length) => *length = 1,
            _ => {}
        }
        event
    }
}
