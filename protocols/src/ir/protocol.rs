//! A whole protocol, with its promise, networks and messages.

use serde::Serialize;

use super::branch::Arm;
use super::handler::Handler;
use super::ids::{MachineId, MessageId};
use super::machine::Machine;
use super::rule::Rule;
use super::trigger::Trigger;
use super::types::Field;
use crate::semantics::issue::Issue;
use crate::semantics::network::Delivery;
use crate::semantics::operation::{ClassSet, OpKind};
use crate::semantics::shape::Shape;

/// A compiled protocol. Its hash covers its meaning and names, and ignores layout and comments.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Protocol {
    /// The name after `protocol`.
    pub name: String,
    /// The memory model that the protocol claims.
    #[doc(hidden)]
    pub promise: Promise,
    /// Whether the promise is only to be tested, and not proved.
    #[doc(hidden)]
    pub is_only_tested: bool,
    /// Whether the timing model is to give every access the latest value, at no cost.
    #[doc(hidden)]
    pub assumes_coherence: bool,
    /// Which operations a warp may overlap.
    #[doc(hidden)]
    pub issue: Issue,
    /// Each parameter with the value in force.
    #[doc(hidden)]
    pub params: Vec<(String, i64)>,
    /// The `verify` lines.
    #[doc(hidden)]
    pub shapes: Vec<Shape>,
    /// The networks.
    #[doc(hidden)]
    pub networks: Vec<Network>,
    /// The messages.
    #[doc(hidden)]
    pub messages: Vec<Message>,
    /// The chain of machines, from the L1 to the home of memory.
    #[doc(hidden)]
    pub machines: Vec<Machine>,
    /// The handlers as they were written, for coverage and traces.
    #[doc(hidden)]
    pub handlers: Vec<Handler>,
    /// The arms of `if`s, which follow the handlers among the [branches](Self::branches).
    pub(crate) arms: Vec<Arm>,
    /// Which features the handlers use.
    #[doc(hidden)]
    pub uses: Uses,
}

/// The memory model that a protocol claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Promise {
    /// Sequential consistency.
    Sc,
    /// Total store order.
    Tso,
    /// NVIDIA's scoped model.
    Ptx,
    /// Sequential consistency for race-free programs.
    Drf,
    /// Nothing beyond the kernel-boundary rule.
    None,
}

impl Promise {
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("sc", Self::Sc),
        ("tso", Self::Tso),
        ("ptx", Self::Ptx),
        ("drf", Self::Drf),
        ("none", Self::None),
    ];

    /// The promise with this spelling.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// What the handlers use. The checker leaves out whatever they cannot tell apart.
#[derive(Clone, Debug, Default, Hash, Serialize)]
pub struct Uses {
    /// Something has the type `time` or `clock`.
    pub time: bool,
    /// Every `perform` names a logical time with `at`.
    pub logical_order: bool,
    /// A handler looks at which words an operation or a line has.
    pub masks: bool,
    /// A store's value can be used before the store is performed, or one step can perform several
    /// accesses. The checker must then choose each store's value at issue.
    pub early_values: bool,
    /// The order in which `each` visits lines may matter.
    pub line_order: bool,
    /// A handler reads the physical clock, with `now` or `stall until`.
    pub now: bool,
    /// A handler asks where a line's home is, with `local`.
    pub local: bool,
    /// Every question that is asked of an operation.
    pub op_tests: Vec<ClassSet>,
}

/// A named network.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Network {
    /// The name after `network`.
    pub name: String,
    /// Which of the network's messages stay in order.
    pub delivery: Delivery,
}

/// A kind of message.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Message {
    /// The name after `message`.
    pub name: String,
    /// What the message carries.
    pub fields: Vec<Field>,
    /// An index into [`Protocol::networks`].
    pub network: usize,
    /// False if the message is declared `without line`.
    pub has_line: bool,
    /// Whether any handler of the message names `sender`.
    pub sender_is_read: bool,
}

impl Protocol {
    /// Every trigger that a machine could handle.
    #[doc(hidden)]
    pub fn triggers(&self) -> impl Iterator<Item = Trigger> + Clone + use<> {
        let built_in = Trigger::BUILT_IN.into_iter().map(|(_, trigger)| trigger);
        built_in.chain((0..self.messages.len()).map(Trigger::Message))
    }

    /// The spelling of `trigger` after `on`.
    #[doc(hidden)]
    pub fn trigger_name(&self, trigger: Trigger) -> &str {
        match trigger {
            Trigger::Message(id) => &self.messages[id].name,
            _ => Trigger::BUILT_IN[trigger.index()].0,
        }
    }

    /// Whether an event of this kind concerns one line.
    #[doc(hidden)]
    pub fn has_line(&self, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Op(kind) => kind != OpKind::Fence,
            Trigger::Evict => true,
            Trigger::Tick | Trigger::Finish | Trigger::Launch => false,
            Trigger::Message(id) => self.messages[id].has_line,
        }
    }

    /// Every rule that a machine has for `trigger`, whatever the state.
    #[doc(hidden)]
    pub fn rules_for(&self, machine: MachineId, trigger: Trigger) -> impl Iterator<Item = &Rule> {
        self.machines[machine].table[trigger.index()]
            .iter()
            .flatten()
    }

    /// The order of the network that carries `message`.
    #[doc(hidden)]
    pub fn delivery(&self, message: MessageId) -> Delivery {
        self.networks[self.messages[message].network].delivery
    }

    /// The stages of a kernel boundary, which begins once every warp's operations have completed.
    /// Every controller of a stage's machine takes its event, in any order, before the next stage:
    /// `finish` goes from the L1s up, then `launch` comes back down.
    #[doc(hidden)]
    pub fn boundary_stages(&self) -> Vec<(MachineId, Trigger)> {
        let machines = 0..self.machines.len();
        let finish = machines.clone().map(|id| (id, Trigger::Finish));
        let launch = machines.rev().map(|id| (id, Trigger::Launch));
        finish
            .chain(launch)
            .filter(|&(id, trigger)| self.machines[id].handles(trigger))
            .collect()
    }
}
