//! A whole protocol, with its promise, networks and messages.

use itertools::Itertools;
use serde::Serialize;

use super::branch::Arm;
use super::handler::Handler;
use super::ids::{MachineId, MessageId, SpontaneousId};
use super::machine::{Level, Machine};
use super::numbers::{Limit, Table};
use super::property::Property;
use super::rule::Rule;
use super::trigger::Trigger;
use super::types::Field;
use crate::semantics::issue::Issue;
use crate::semantics::network::Delivery;
use crate::semantics::operation::{ClassSet, OpClass, OpKind};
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
    /// Which operations a core may overlap, if there is a machine `per core`.
    #[doc(hidden)]
    pub core_issue: Option<Issue>,
    /// Each parameter with the value in force.
    #[doc(hidden)]
    pub params: Vec<(String, i64)>,
    /// The shapes of the `verify` lines.
    #[doc(hidden)]
    pub shapes: Vec<Shape>,
    /// The `verify` lines by the values at which they are checked. It is empty if none has a `with`.
    #[doc(hidden)]
    pub valuations: Vec<Valuation>,
    /// The lines in a region, which is a power of two. It is 1 if the protocol has no regions.
    #[doc(hidden)]
    pub region_lines: u64,
    /// Whether the order in which `each` visits the lines of a region may matter.
    #[doc(hidden)]
    pub region_order: bool,
    /// The seed of the timing model's choices.
    #[doc(hidden)]
    pub seed: u64,
    /// The tables of constants.
    #[doc(hidden)]
    pub tables: Vec<Table>,
    /// The ranges that values are held to.
    #[doc(hidden)]
    pub limits: Vec<Limit>,
    /// The most that a rule adds to a time, where that is no constant.
    #[doc(hidden)]
    pub longest_variable_lease: u64,
    /// The spontaneous events.
    pub(crate) spontaneous: Vec<Spontaneous>,
    /// What must hold for every line in every state.
    #[doc(hidden)]
    pub invariants: Vec<Property>,
    /// What must hold for some line in some state.
    #[doc(hidden)]
    pub queries: Vec<Property>,
    /// The networks.
    #[doc(hidden)]
    pub networks: Vec<Network>,
    /// The messages.
    #[doc(hidden)]
    pub messages: Vec<Message>,
    /// The machines from the GPUs' L1 to the home of memory. One `per core` comes second.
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

/// A protocol at the values that some of its `verify` lines give to its parameters.
#[derive(Clone, Debug, Hash)]
pub struct Valuation {
    /// The parameters after `with`, in order, and their values. There are none for the lines that have
    /// no `with`.
    pub values: Vec<(String, i64)>,
    /// The protocol at those values, with those lines alone as its shapes, and with no valuations.
    pub protocol: Protocol,
}

impl Valuation {
    /// The values as they are written after `with`, if there are any.
    pub fn written(&self) -> Option<String> {
        let values = self.values.iter();
        let mut values = values.map(|(name, value)| format!("{name} = {value}"));
        (!self.values.is_empty()).then(|| values.join(", "))
    }
}

/// An event that may happen at any time to a line that is present.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Spontaneous {
    /// The name after `spontaneous`.
    pub name: String,
    /// The cycles from one time that the timing model makes it happen to the next, if it ever does.
    #[serde(skip)]
    pub period: Option<u64>,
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
    /// Whether a handler can tell a reduction from an atomic. Otherwise it is given the atomic.
    #[doc(hidden)]
    pub fn has_reductions(&self) -> bool {
        (self.uses.op_tests.iter()).any(|test| test.tells_reductions())
    }

    /// Every class that a program can give this protocol.
    #[doc(hidden)]
    pub fn op_classes(&self) -> impl Iterator<Item = OpClass> + use<> {
        let reductions = self.has_reductions().then(OpClass::reductions);
        OpClass::all().chain(reductions.into_iter().flatten())
    }

    /// Whether the protocol has a machine `per core`.
    pub fn has_cores(&self) -> bool {
        self.core_issue.is_some()
    }

    /// The machine above this one, unless it is the home.
    #[doc(hidden)]
    pub fn parent_of(&self, machine: MachineId) -> Option<MachineId> {
        let is_parent = |&id: &MachineId| match self.machines[machine].level {
            Level::Core => self.machines[id].level == Level::System,
            Level::Cu | Level::Module | Level::Gpu | Level::System => {
                !self.machines[id].level.is_first()
            }
        };
        (machine + 1..self.machines.len()).find(is_parent)
    }

    /// The rule of issue of those whose operations this machine takes.
    #[doc(hidden)]
    pub fn issue_at(&self, machine: MachineId) -> Issue {
        let is_core = self.machines[machine].level == Level::Core;
        self.core_issue.filter(|_| is_core).unwrap_or(self.issue)
    }

    /// Every trigger that a machine could handle.
    #[doc(hidden)]
    pub fn triggers(&self) -> impl Iterator<Item = Trigger> + Clone + use<> {
        let built_in = Trigger::BUILT_IN.into_iter().map(|(_, trigger)| trigger);
        let messages = (0..self.messages.len()).map(Trigger::Message);
        (built_in.chain(messages)).chain(self.spontaneous_ids().map(Trigger::Spontaneous))
    }

    /// The number of each spontaneous event.
    #[doc(hidden)]
    pub fn spontaneous_ids(&self) -> std::ops::Range<SpontaneousId> {
        self.messages.len()..self.messages.len() + self.spontaneous.len()
    }

    /// The spontaneous event with this number.
    #[doc(hidden)]
    pub fn spontaneous(&self, id: SpontaneousId) -> &Spontaneous {
        &self.spontaneous[id - self.messages.len()]
    }

    /// The protocol at the values of its first `verify` line.
    #[doc(hidden)]
    pub fn as_first_verified(&self) -> &Self {
        self.valuations.first().map_or(self, |it| &it.protocol)
    }

    /// The values at which the `verify` lines check the protocol, if its own are not among them.
    pub fn checked_at(&self) -> Option<String> {
        let all = || self.valuations.iter();
        let lacks_own = all().all(|it| it.protocol.params != self.params);
        let values = all().filter_map(Valuation::written).join(" and at ");
        (lacks_own && !values.is_empty()).then_some(values)
    }

    /// The spelling of `trigger` after `on`.
    #[doc(hidden)]
    pub fn trigger_name(&self, trigger: Trigger) -> &str {
        match trigger {
            Trigger::Message(id) => &self.messages[id].name,
            Trigger::Spontaneous(id) => &self.spontaneous(id).name,
            _ => Trigger::BUILT_IN[trigger.index()].0,
        }
    }

    /// Whether an event of this kind concerns one line.
    #[doc(hidden)]
    pub fn has_line(&self, trigger: Trigger) -> bool {
        match trigger {
            Trigger::Op(kind) => kind != OpKind::Fence,
            Trigger::Evict | Trigger::Spontaneous(_) => true,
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
