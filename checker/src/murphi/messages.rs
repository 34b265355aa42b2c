//! Making messages, and the order in which a channel keeps them.

use cohesim_protocols::ir::{MessageId, Trigger, Type};
use cohesim_protocols::{Delivery, Fifo};
use itertools::Itertools;

use super::Exporter;
use super::names::type_name;
use super::text::{routine, switch, table};

impl Exporter<'_> {
    /// Which parts of a message's FIFO are given, if its network is ordered.
    fn fifo(&self, id: MessageId) -> Option<Fifo> {
        let delivery = self.protocol.delivery(id);
        let fifo = delivery.fifo(0, self.protocol.messages[id].has_line.then_some(0));
        fifo.filter(|_| delivery.keeps_order())
    }

    fn queues_on_arrival(&self, id: MessageId) -> bool {
        self.protocol.delivery(id) == Delivery::FifoOnArrival
    }

    /// A message names its sender only if a handler or its network's order depends on that.
    fn names_sender(&self, id: MessageId) -> bool {
        self.protocol.messages[id].sender_is_read
            || self.fifo(id).is_some_and(|fifo| fifo.sender.is_some())
    }

    /// The procedure that lists a message among a handler's effects.
    pub(super) fn send_procedure(&mut self, id: MessageId) -> String {
        self.names.get(
            "maker",
            &format!("send_{}", self.protocol.messages[id].name),
        )
    }

    /// A function of an event's kind, which is `otherwise` for all but messages.
    fn by_message(
        &mut self,
        heading: &str,
        subject: &str,
        otherwise: &str,
        value: impl Fn(&Self, MessageId) -> String,
    ) -> String {
        let rows = self.protocol.triggers().map(|trigger| match trigger {
            Trigger::Message(id) => (self.kind(trigger), value(self, id)),
            Trigger::Op(_)
            | Trigger::Evict
            | Trigger::Tick
            | Trigger::Finish
            | Trigger::Launch
            | Trigger::Spontaneous(_) => (self.kind(trigger), otherwise.to_owned()),
        });
        table(heading, subject, rows)
    }

    pub(super) fn messages(&mut self) -> String {
        let mut parts = (0..self.protocol.messages.len())
            .map(|id| self.make(id))
            .collect_vec();
        let networks = self.protocol.networks.len();
        parts.extend([
            self.by_message(&format!("network_of(kind: kind_t): 0..{networks}"), "kind", "0", |model, id| model.protocol.messages[id].network.to_string()),
            self.by_message("sender_is_read(kind: kind_t): boolean", "kind", "false", |model, id| model.protocol.messages[id].sender_is_read.to_string()),
            self.by_message("names_sender(kind: kind_t): boolean", "kind", "false", |model, id| model.names_sender(id).to_string()),
            self.by_message("takes_uplink(kind: kind_t): boolean", "kind", "false", |model, id| {
                (model.names_sender(id) && !model.queues_on_arrival(id) && model.fifo(id).is_none_or(|fifo| fifo.sender.is_some())).to_string()
            }),
            self.by_message("queues_on_arrival(kind: kind_t): boolean", "kind", "false", |model, id| model.queues_on_arrival(id).to_string()),
            "-- A number for each first-in first-out fifo, and for each unordered network.\n".to_owned(),
            self.by_message("fifo_of(var event: event_t): number_t", "event.kind", "0", |model, id| {
                let fifo = model.fifo(id);
                let terms = [
                    Some(model.protocol.messages[id].network.to_string()),
                    fifo.and_then(|fifo| fifo.sender).map(|_| format!("{networks} * event.sender")),
                    fifo.and_then(|fifo| fifo.line).map(|_| format!("{networks} * CONTROLLERS * (event.line + 1)")),
                ];
                terms.into_iter().flatten().join(" + ")
            }),
            self.by_message("rank_of(kind: kind_t): number_t", "kind", "0", |model, id| {
                model.fifo(id).map_or(id, |_| 0).to_string()
            }),
            "-- Channels are sorted, so that equal contents are equal states. The messages of a fifo tie.\n".to_owned(),
            self.precedence(),
        ]);
        parts.concat()
    }

    fn make(&mut self, id: MessageId) -> String {
        let message = &self.protocol.messages[id];
        let mut parameters = "var effect: effect_t".to_owned();
        let mut body = format!(
            "effect.action := sending;\neffect.event.kind := {};\n",
            self.kind(Trigger::Message(id))
        );
        if message.has_line {
            parameters += "; address: line_t";
            body += "effect.event.line := address;\n";
        }
        for field in &message.fields {
            let name = self.names.field(field);
            parameters += &format!("; {name}: {}", type_name(field.ty));
            body += &format!("effect.event.{name} := {name};\n");
        }
        body += "effect.destination := destination;\n";
        routine(
            &format!(
                "procedure {}({parameters}; destination: destination_t)",
                self.send_procedure(id)
            ),
            &[],
            &body,
        )
    }

    fn precedence(&mut self) -> String {
        let decide = |field: &str, ty| match ty {
            Type::Bool => {
                format!("if first.{field} != second.{field} then return second.{field}; end;\n")
            }
            Type::Count
            | Type::Range(_)
            | Type::Time
            | Type::Data
            | Type::Mask
            | Type::Op
            | Type::Node
            | Type::Set => format!(
                "if first.{field} != second.{field} then return first.{field} < second.{field}; end;\n"
            ),
        };
        let mut cases = Vec::new();
        for (id, message) in self.protocol.messages.iter().enumerate() {
            if self.fifo(id).is_some() {
                continue;
            }
            let envelope = [
                ("line", message.has_line),
                ("sender", self.names_sender(id)),
            ];
            let present = envelope.into_iter().filter(|&(_, is_present)| is_present);
            let mut block: String = present
                .map(|(field, _)| decide(field, Type::Count))
                .collect();
            block.extend(
                message
                    .fields
                    .iter()
                    .map(|field| decide(&self.names.field(field), field.ty)),
            );
            cases.push((self.kind(Trigger::Message(id)), block));
        }
        let body = "if fifo_of(first) != fifo_of(second) then return fifo_of(first) < fifo_of(second); end;\n".to_owned()
            + "if isundefined(first.crossed) != isundefined(second.crossed) then return isundefined(first.crossed); end;\n"
            + "if first.kind != second.kind & rank_of(first.kind) != rank_of(second.kind) then\n"
            + "  return rank_of(first.kind) < rank_of(second.kind);\nend;\n"
            + &switch("first.kind", cases, Some(""))
            + "return false;\n";
        routine(
            "function precedes(var first, second: event_t): boolean",
            &[],
            &body,
        )
    }
}
