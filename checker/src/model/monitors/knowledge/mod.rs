//! The monitor of `ptx`: a dataflow analysis of which warps are causally after the guessed store.
//!
//! The [witness](super::witness) guesses a store W. A warp *knows* of W if the causality order of some
//! program could put it after W. A warp that knows must not read the older value, nor write one.
//!
//! If a release synchronises with an acquire, it completed before the flag was written, and so before
//! the acquire was issued. The monitor takes *every* such pair to synchronise, scopes permitting. That
//! covers chains of any length, release sequences and barriers with no flag in the state. It asks more
//! than PTX does, so an alarm is not yet a violation.
//!
//! Every rule is a [`Flow`], "if this fact holds then so does that one", and no move depends on a fact.
//! So a search keeps the facts beside each state and joins them by OR, which loses nothing.
//!
//! The order of `fence.sc`s has to be guessed too. It is taken to be the order in which they pass some
//! [`Point`] of their lives, and any one point that raises no alarm gives a proof. So each fact is a set
//! of *lanes*, one for each assumption, and a single search tries them all.
//!
//! Cores also pass all that they know to each other with every write, which keeps total store order.
//!
//! A protocol that orders racing stores only as it writes them back has [rules of its own](victim).

mod rules;
mod victim;

use cohesim_protocols::ir::{Level, MessageId, Type};
use cohesim_protocols::{ControllerId, OpClass, OpKind, Protocol, Scope};
use itertools::Itertools;

use crate::model::fabric::{Effect, Event, Fabric, Op, value_of};
use crate::settings::Configuration;
use rules::Rules;

/// A set of lanes, one bit each.
pub type Lanes = u16;
/// An index into the facts of a state.
pub type Fact = u16;

/// The lane in which `fence.sc` orders no more than `fence.acq_rel`.
pub const WITHOUT_SC: Lanes = 1;
/// The fact that holds in every lane of every state.
pub const TRUE: Fact = 0;
/// The fact that a warp which knows of W has read or written an older value.
pub const STALE: Fact = 1;

/// The moment at which a `fence.sc` takes its place in the order of all such fences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Completion,
    Issue,
    /// When it is first sent in this message, or else at its completion.
    Send(MessageId),
}

/// In these `lanes`, the fact `to` holds from now on if the facts `from` and `gate` do.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub from: Fact,
    pub gate: Fact,
    pub to: Fact,
    pub lanes: Lanes,
    /// The lanes in which `to` stays if it held already.
    kept: Lanes,
    /// The operation that causes the flow.
    pub op: Op,
}

impl Flow {
    /// Says whether the facts have changed.
    #[inline]
    pub fn apply(&self, facts: &mut [Lanes]) -> bool {
        let [from, gate, to] = [self.from, self.gate, self.to].map(|it| facts[usize::from(it)]);
        let new = to & self.kept | from & gate & self.lanes;
        facts[usize::from(self.to)] = new;
        new != to
    }
}

/// How a fact about a set of warps passes knowledge from one of them to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// The set has a strong write of the new value, whose scope covers it.
    Observation,
    /// A warp that knew has completed a release whose scope covers the set.
    Release,
    /// A warp that knew has passed the point of a `fence.sc` whose scope covers the set.
    ScFence,
    /// Where W is a victim, a strong write has taken its place among those of the set.
    Place,
    /// The write was made in an earlier kernel. The set is that of all warps.
    Launch,
}

/// What a warp may know of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    /// The guessed store, W.
    Store,
    /// Where W is a victim, a write that is after it.
    LaterWrite,
    /// Likewise, any write at all.
    AnyWrite,
}

/// Which rules a monitor of causality follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coherence {
    /// Writes are ordered as they are performed.
    Performed,
    /// Racing writes may be in any order.
    WriteBack,
    /// The same, but only program order and kernel boundaries order anything.
    WriteBackAcrossKernels,
}

/// The numbering of the facts of one configuration, and the rules that connect them.
pub struct Knowledge {
    /// The active warps. Each has a fact for each [`Topic`] that it may know of, and one that says that it
    /// has a `fence.sc` which has yet to pass its point.
    warps: Vec<usize>,
    /// Each set of two or more active warps that a scope covers, one bit for each warp. A domain has a
    /// fact for each [`Topic`] and [`Channel`]. Its scope is kept only where W is a victim, since otherwise
    /// scopes that cover the same warps are alike.
    domains: Vec<(u64, Scope)>,
    /// By warp and scope, the domains within that scope that hold the warp.
    reach: Vec<[Vec<u8>; 3]>,
    /// The points that are tried. Each has two lanes: one in which only the fences that cover every
    /// warp are ordered, and one in which all are.
    points: Vec<Point>,
    /// Whether a write's value is settled at its issue, so that it may be read before it is performed.
    has_early_values: bool,
    coherence: Coherence,
}

impl Knowledge {
    pub fn new(fabric: &Fabric, configuration: &Configuration, coherence: Coherence) -> Self {
        let (shape, warps) = (fabric.shape, configuration.active_warps().collect_vec());
        let (mut domains, mut reach) = (Vec::new(), Vec::new());
        for warp in fabric.warps() {
            let mut within = Vec::new();
            reach.push(
                [
                    (Scope::Cta, 1),
                    (Scope::Gpu, shape.cus * shape.modules),
                    (Scope::Sys, fabric.warps().len()),
                ]
                .map(|(scope, cus)| {
                    let span = cus * shape.warps;
                    // The narrower scopes of a core, which none of its operations has, hold all the cores.
                    let group = |it: usize| {
                        (shape.core_of(it).is_none() || scope == Scope::Sys).then_some(it / span)
                    };
                    let mates = warps.iter().filter(|&&other| group(other) == group(warp));
                    let domain = mates.fold(0_u64, |set, other| set | 1 << other);
                    if domain.count_ones() > 1 && coherence != Coherence::WriteBackAcrossKernels {
                        let domain = (
                            domain,
                            if coherence == Coherence::Performed {
                                Scope::Cta
                            } else {
                                scope
                            },
                        );
                        let known = domains.iter().position(|&it| it == domain);
                        within.push(known.unwrap_or(domains.len()) as u8);
                        domains.extend(known.is_none().then_some(domain));
                        within.dedup();
                    }
                    within.clone()
                }),
            );
        }
        Self {
            warps,
            domains,
            reach,
            points: points(&fabric.protocol),
            has_early_values: fabric.protocol.uses.early_values,
            coherence,
        }
    }

    pub fn follows_victim(&self) -> bool {
        self.coherence != Coherence::Performed
    }

    fn topics(&self) -> &'static [Topic] {
        match self.follows_victim() {
            true => &[Topic::Store, Topic::LaterWrite, Topic::AnyWrite],
            false => &[Topic::Store],
        }
    }

    /// How many facts a state has.
    pub fn facts(&self) -> usize {
        2 + self.warps.len() + self.topics().len() * self.facts_of_a_topic()
    }

    fn facts_of_a_topic(&self) -> usize {
        1 + self.warps.len() + self.channels().len() * self.domains.len()
    }

    fn channels(&self) -> &'static [Channel] {
        let all = &[
            Channel::Observation,
            Channel::Release,
            Channel::ScFence,
            Channel::Place,
        ];
        &all[..3 + usize::from(self.follows_victim())]
    }

    fn scope_of(&self, domain: u8) -> Scope {
        self.domains[usize::from(domain)].1
    }

    /// The lanes in which all `fence.sc`s are ordered, or only those that cover every warp.
    pub fn sc_lanes(&self, are_scopes_mixed: bool) -> Lanes {
        (0..self.points.len()).fold(0, |all, point| {
            all | 2 << (2 * point + usize::from(are_scopes_mixed))
        })
    }

    fn rank(&self, warp: usize) -> Fact {
        self.warps.partition_point(|&other| other < warp) as Fact
    }

    fn is_due(&self, warp: usize) -> Fact {
        2 + self.rank(warp)
    }

    /// The fact that a write of the topic has been made, of which the next kernel will know.
    fn exists(&self, topic: Topic) -> Fact {
        (2 + self.warps.len() + topic as usize * self.facts_of_a_topic()) as Fact
    }

    fn knows(&self, topic: Topic, warp: usize) -> Fact {
        self.exists(topic) + 1 + self.rank(warp)
    }

    fn shared(&self, topic: Topic, domain: u8, channel: Channel) -> Fact {
        let index = self.channels().len() * usize::from(domain) + channel as usize;
        self.exists(topic) + (1 + self.warps.len() + index) as Fact
    }

    /// The channel that a fact belongs to, if it is a fact of a domain or of all warps.
    pub fn channel_of(&self, fact: Fact) -> Option<Channel> {
        let index =
            usize::from(fact.checked_sub(self.exists(Topic::Store))?) % self.facts_of_a_topic();
        match index.checked_sub(1 + self.warps.len()) {
            Some(index) => Some(self.channels()[index % self.channels().len()]),
            None => (index == 0).then_some(Channel::Launch),
        }
    }

    /// The facts that are about all warps, and so the only ones that warps of different GPUs both use.
    pub fn common_facts(&self) -> Vec<Fact> {
        let is_everyone = |it: &(u64, Scope)| it.0.count_ones() as usize == self.warps.len();
        let domains = self.domains.iter().positions(is_everyone).collect_vec();
        let shared = itertools::iproduct!(self.topics(), domains, self.channels())
            .map(|(&topic, domain, &channel)| self.shared(topic, domain as u8, channel));
        (shared.chain(self.topics().iter().map(|&it| self.exists(it)))).collect()
    }

    /// Where each fact goes when each warp goes to its place in `warps`.
    pub fn permuted(&self, warps: &[usize]) -> Vec<Fact> {
        let images = self.warps.iter().map(|&warp| warps[warp]);
        let mut facts = vec![TRUE, STALE];
        facts.extend(images.clone().map(|warp| self.is_due(warp)));
        for &topic in self.topics() {
            facts.push(self.exists(topic));
            facts.extend(images.clone().map(|warp| self.knows(topic, warp)));
            for &(domain, scope) in &self.domains {
                let members = self.warps.iter().filter(|&warp| domain >> warp & 1 == 1);
                let image = members.fold(0_u64, |set, &warp| set | 1 << warps[warp]);
                let index = self.domains.iter().position(|&it| it == (image, scope));
                let index = index.expect("scopes are symmetric") as u8;
                facts.extend(
                    self.channels()
                        .iter()
                        .map(|&it| self.shared(topic, index, it)),
                );
            }
        }
        facts
    }

    /// The flows of one step, in order. `watches` says whether an operation touches the watched word.
    pub fn flows(
        &self,
        fabric: &Fabric,
        (controller, event, effects): (ControllerId, &Event, &[Effect]),
        watches: &dyn Fn(Op) -> bool,
    ) -> Vec<Flow> {
        let mut flows = Vec::new();
        let level = fabric.machine(controller).level;
        let rules = |op| Rules {
            knowledge: self,
            op,
            is_watched: watches(op),
            is_by_core: fabric.shape.core_of(op.warp.into()).is_some(),
            flows: Vec::new(),
        };
        match *event {
            Event::Issue(op) => flows.extend(rules(Op::decode(op)).issue()),
            Event::EndKernel if self.follows_victim() => flows.extend(self.end_kernel()),
            _ => {}
        }
        for effect in effects {
            match *effect {
                Effect::Send { to, ref packet } => {
                    let fields = fabric.protocol.messages[packet.message].fields.iter();
                    for (_, &op) in fields.zip(&packet.args).filter(|it| it.0.ty == Type::Op) {
                        let mut rules = rules(Op::decode(op));
                        if self.follows_victim()
                            && fabric.machine_id(to) > fabric.machine_id(controller)
                        {
                            rules.leave(level);
                        }
                        flows.extend(rules.send(packet.message));
                    }
                }
                Effect::Perform { op, before, .. } if self.follows_victim() => {
                    let mut rules = rules(op);
                    rules.perform_beside_victim(
                        value_of(before, 0),
                        narrowest_scope_at(&fabric.protocol, level),
                    );
                    flows.extend(rules.flows);
                }
                Effect::Perform {
                    op, before, after, ..
                } => flows.extend(rules(op).perform(value_of(before, 0), value_of(after, 0))),
                Effect::Complete(op) => flows.extend(rules(op).complete()),
            }
        }
        flows
    }

    /// Every warp of the next kernel knows of every write of this one.
    fn end_kernel(&self) -> impl Iterator<Item = Flow> {
        itertools::iproduct!(self.topics(), &self.warps).map(|(&topic, &warp)| Flow {
            from: self.exists(topic),
            gate: TRUE,
            to: self.knows(topic, warp),
            lanes: Lanes::MAX,
            kept: Lanes::MAX,
            op: Op {
                warp: warp as u8,
                class: OpClass::weak(OpKind::Load),
                line: 0,
                words: 0,
                value: 0,
                tag: 0,
            },
        })
    }
}

/// The narrowest scope whose last cache an operation has not left on its way up to a level.
fn narrowest_scope_at(protocol: &Protocol, level: Level) -> Scope {
    match level {
        Level::Cu | Level::Core => Scope::Cta,
        Level::System if protocol.machines.iter().any(|it| it.level == Level::Gpu) => Scope::Sys,
        Level::Module | Level::Gpu | Level::System => Scope::Gpu,
    }
}

/// Completion, issue, and the sending of each message that can carry an operation and names no line.
fn points(protocol: &Protocol) -> Vec<Point> {
    let carriers = protocol.messages.iter().positions(|message| {
        !message.has_line && message.fields.iter().any(|field| field.ty == Type::Op)
    });
    let points = [Point::Completion, Point::Issue].into_iter();
    let most = (Lanes::BITS as usize - 1) / 2;
    points.chain(carriers.map(Point::Send)).take(most).collect()
}
