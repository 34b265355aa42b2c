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

use cohesim_protocols::ir::{MessageId, Type};
use cohesim_protocols::{OpKind, Order, Protocol};
use itertools::Itertools;

use crate::model::fabric::{Effect, Fabric, Op, value_of};
use crate::settings::Configuration;

/// A set of lanes, one bit each.
pub type Lanes = u16;
/// An index into the facts of a state.
pub type Fact = u8;

/// The lane in which `fence.sc` orders no more than `fence.acq_rel`.
pub const WITHOUT_SC: Lanes = 1;
/// The fact that holds in every lane of every state.
pub const TRUE: Fact = 0;
/// The fact that a warp which knows of W has read or written an older value.
pub const STALE: Fact = 1;
/// The most warps that may issue operations, so that every fact has a number.
pub const MOST_WARPS: usize = 32;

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
    #[inline]
    pub fn apply(&self, facts: &mut [Lanes]) {
        let [from, gate, to] = [self.from, self.gate, self.to].map(|it| facts[usize::from(it)]);
        facts[usize::from(self.to)] = to & self.kept | from & gate & self.lanes;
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
}

/// The numbering of the facts of one configuration, and the rules that connect them.
pub struct Knowledge {
    /// The active warps. Each has two facts: that it knows of W, and that it has a `fence.sc` which
    /// has yet to pass its point.
    warps: Vec<usize>,
    /// Each set of two or more active warps that a scope covers, one bit for each warp. A domain has a
    /// fact for each [`Channel`].
    domains: Vec<u64>,
    /// By warp and scope, the domains within that scope that hold the warp.
    reach: Vec<[Vec<u8>; 3]>,
    /// The points that are tried. Each has two lanes: one in which only the fences that cover every
    /// warp are ordered, and one in which all are.
    points: Vec<Point>,
    /// Whether a write's value is settled at its issue, so that it may be read before it is performed.
    has_early_values: bool,
}

impl Knowledge {
    pub fn new(fabric: &Fabric, configuration: &Configuration) -> Self {
        let (shape, warps) = (fabric.shape, configuration.active_warps().collect_vec());
        let (mut domains, mut reach) = (Vec::new(), Vec::new());
        for warp in fabric.warps() {
            let mut within = Vec::new();
            reach.push(
                [1, shape.cus * shape.modules, fabric.warps().len()].map(|cus| {
                    let span = cus * shape.warps;
                    let mates = warps.iter().filter(|&other| other / span == warp / span);
                    let domain = mates.fold(0_u64, |set, other| set | 1 << other);
                    if domain.count_ones() > 1 {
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
        }
    }

    /// How many facts a state has.
    pub fn facts(&self) -> usize {
        2 + 2 * self.warps.len() + 3 * self.domains.len()
    }

    /// The lanes in which all `fence.sc`s are ordered, or only those that cover every warp.
    pub fn sc_lanes(&self, are_scopes_mixed: bool) -> Lanes {
        (0..self.points.len()).fold(0, |all, point| {
            all | 2 << (2 * point + usize::from(are_scopes_mixed))
        })
    }

    fn knows(&self, warp: usize) -> Fact {
        2 + 2 * self.warps.partition_point(|&other| other < warp) as Fact
    }

    fn shared(&self, domain: u8, channel: Channel) -> Fact {
        2 + 2 * self.warps.len() as Fact + 3 * domain + channel as Fact
    }

    /// The channel that a fact belongs to, if it is a fact of a domain.
    pub fn channel_of(&self, fact: Fact) -> Option<Channel> {
        let index = usize::from(fact).checked_sub(2 + 2 * self.warps.len())?;
        Some([Channel::Observation, Channel::Release, Channel::ScFence][index % 3])
    }

    /// Where each fact goes when each warp goes to its place in `warps`.
    pub fn permuted(&self, warps: &[usize]) -> Vec<Fact> {
        let mut facts = vec![TRUE, STALE];
        let knows = self.warps.iter().map(|&warp| self.knows(warps[warp]));
        facts.extend(knows.flat_map(|fact| [fact, fact + 1]));
        for domain in &self.domains {
            let members = self.warps.iter().filter(|&warp| domain >> warp & 1 == 1);
            let image = members.fold(0_u64, |set, &warp| set | 1 << warps[warp]);
            let index = self.domains.iter().position(|&it| it == image);
            let first = self.shared(
                index.expect("scopes are symmetric") as u8,
                Channel::Observation,
            );
            facts.extend(first..first + 3);
        }
        facts
    }

    /// The flows of one step, in order. `issued` is the operation that the step takes from its warp,
    /// if any, and `watches` says whether an operation touches the watched word.
    pub fn flows(
        &self,
        fabric: &Fabric,
        (issued, effects): (Option<Op>, &[Effect]),
        watches: &dyn Fn(Op) -> bool,
    ) -> Vec<Flow> {
        let mut flows = Vec::new();
        let rules = |op| Rules {
            knowledge: self,
            op,
            is_watched: watches(op),
            flows: Vec::new(),
        };
        flows.extend(issued.into_iter().flat_map(|op| rules(op).issue()));
        for effect in effects {
            match *effect {
                Effect::Send { ref packet, .. } => {
                    let fields = fabric.protocol.messages[packet.message].fields.iter();
                    for (_, &op) in fields.zip(&packet.args).filter(|it| it.0.ty == Type::Op) {
                        flows.extend(rules(Op::decode(op)).send(packet.message));
                    }
                }
                Effect::Perform {
                    op, before, after, ..
                } => flows.extend(rules(op).perform(value_of(before, 0), value_of(after, 0))),
                Effect::Complete(op) => flows.extend(rules(op).complete()),
            }
        }
        flows
    }
}

/// The flows of one moment in the life of one operation.
///
/// A fence overlaps nothing, so it acquires when it is issued and releases when it completes. An access
/// with an order of its own, which only reaches an L1 whole if accesses do not overlap, does both when
/// it is performed.
struct Rules<'a> {
    knowledge: &'a Knowledge,
    op: Op,
    is_watched: bool,
    flows: Vec<Flow>,
}

impl<'a> Rules<'a> {
    fn issue(mut self) -> Vec<Flow> {
        let (class, knowledge) = (self.op.class, self.knowledge);
        if class.kind == OpKind::Fence {
            self.acquire();
            if class.order == Order::Sc {
                let is_everyone = |&it: &u8| {
                    knowledge.domains[usize::from(it)].count_ones() as usize
                        == knowledge.warps.len()
                };
                let unmixed = self.domains().iter().any(is_everyone);
                let lanes =
                    knowledge.sc_lanes(true) | (Lanes::from(unmixed) * knowledge.sc_lanes(false));
                self.flow(TRUE, TRUE, self.knows() + 1, lanes);
                self.pass_points(&|point| point == Point::Issue);
            }
        } else if knowledge.has_early_values {
            self.release();
            self.write(self.op.value);
        }
        self.flows
    }

    fn send(mut self, message: MessageId) -> Vec<Flow> {
        self.pass_points(&|point| point == Point::Send(message));
        self.flows
    }

    fn perform(mut self, old: Option<u8>, new: Option<u8>) -> Vec<Flow> {
        let class = self.op.class;
        match old.filter(|_| self.is_watched && class.kind.reads()) {
            Some(0) => self.flow(self.knows(), TRUE, STALE, Lanes::MAX),
            Some(_) if class.order != Order::Weak => {
                self.take(Channel::Observation, TRUE, Lanes::MAX)
            }
            _ => {}
        }
        self.acquire();
        self.release();
        if !self.knowledge.has_early_values {
            self.write(new.unwrap_or(0));
        }
        self.learn_own_write(new == Some(1));
        self.flows
    }

    fn complete(mut self) -> Vec<Flow> {
        if self.op.class.kind == OpKind::Fence {
            self.pass_points(&|_| true);
            self.release();
        }
        self.learn_own_write(self.op.value == 1);
        self.flows
    }

    /// The value of a write is settled.
    fn write(&mut self, value: u8) {
        let (class, knowledge) = (self.op.class, self.knowledge);
        if !self.is_watched || !class.kind.writes() {
            return;
        } else if value == 0 {
            return self.flow(self.knows(), TRUE, STALE, Lanes::MAX);
        }
        for &domain in self.domains().iter().filter(|_| class.order != Order::Weak) {
            self.flow(
                TRUE,
                TRUE,
                knowledge.shared(domain, Channel::Observation),
                Lanes::MAX,
            );
        }
    }

    fn learn_own_write(&mut self, is_new_value: bool) {
        if self.is_watched && self.op.class.kind.writes() && is_new_value {
            self.flow(TRUE, TRUE, self.knows(), Lanes::MAX);
        }
    }

    fn acquire(&mut self) {
        if self.op.class.order.acquires() {
            self.take(Channel::Release, TRUE, Lanes::MAX);
        }
    }

    fn release(&mut self) {
        if self.op.class.order.releases() {
            self.give(Channel::Release, TRUE, Lanes::MAX);
        }
    }

    /// A `fence.sc` passes those of the `wanted` points that it has not passed yet.
    fn pass_points(&mut self, wanted: &dyn Fn(Point) -> bool) {
        let points = self.knowledge.points.iter().positions(|&it| wanted(it));
        let lanes: Lanes = points.fold(0, |all, point| all | 0b110 << (2 * point));
        if self.op.class.order == Order::Sc && lanes != 0 {
            let is_due = self.knows() + 1;
            self.take(Channel::ScFence, is_due, lanes);
            self.give(Channel::ScFence, is_due, lanes);
            self.flow(TRUE, TRUE, is_due, 0);
            (self.flows.last_mut().into_iter()).for_each(|flow| flow.kept = !lanes);
        }
    }

    fn take(&mut self, channel: Channel, gate: Fact, lanes: Lanes) {
        for &domain in self.domains() {
            self.flow(
                self.knowledge.shared(domain, channel),
                gate,
                self.knows(),
                lanes,
            );
        }
    }

    fn give(&mut self, channel: Channel, gate: Fact, lanes: Lanes) {
        for &domain in self.domains() {
            self.flow(
                self.knows(),
                gate,
                self.knowledge.shared(domain, channel),
                lanes,
            );
        }
    }

    fn flow(&mut self, from: Fact, gate: Fact, to: Fact, lanes: Lanes) {
        self.flows.push(Flow {
            from,
            gate,
            to,
            lanes,
            kept: Lanes::MAX,
            op: self.op,
        });
    }

    fn knows(&self) -> Fact {
        self.knowledge.knows(self.op.warp.into())
    }

    /// The domains that the operation's scope reaches.
    fn domains(&self) -> &'a [u8] {
        &self.knowledge.reach[usize::from(self.op.warp)][self.op.class.scope as usize]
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
