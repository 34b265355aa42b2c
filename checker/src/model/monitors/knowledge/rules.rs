//! How knowledge passes between warps, and what it forbids where writes are ordered as they are performed.

use cohesim_protocols::ir::MessageId;
use cohesim_protocols::{OpKind, Order, Scope};
use itertools::Itertools;

use super::{Channel, Fact, Flow, Knowledge, Lanes, Point, STALE, TRUE, Topic};
use crate::model::fabric::Op;

/// The flows of one moment in the life of one operation.
///
/// A fence overlaps nothing, so it acquires when it is issued and releases when it completes. An access
/// with an order of its own, which only reaches an L1 whole if accesses do not overlap, does both when
/// it is performed.
pub(super) struct Rules<'a> {
    pub knowledge: &'a Knowledge,
    pub op: Op,
    pub is_watched: bool,
    pub is_by_core: bool,
    pub flows: Vec<Flow>,
}

impl<'a> Rules<'a> {
    pub fn issue(mut self) -> Vec<Flow> {
        let (class, knowledge) = (self.op.class, self.knowledge);
        if class.kind == OpKind::Fence {
            self.acquire();
            if class.order == Order::Sc {
                let is_everyone = |&it: &u8| {
                    knowledge.domains[usize::from(it)].0.count_ones() as usize
                        == knowledge.warps.len()
                };
                let unmixed = self.domains().iter().any(is_everyone);
                let lanes =
                    knowledge.sc_lanes(true) | (Lanes::from(unmixed) * knowledge.sc_lanes(false));
                self.flow(TRUE, TRUE, self.is_due(), lanes);
                self.pass_points(&|point| point == Point::Issue);
            }
        } else if knowledge.follows_victim() {
            self.issue_beside_victim();
        } else if knowledge.has_early_values {
            self.release();
            self.write(self.op.value);
        }
        self.flows
    }

    pub fn send(mut self, message: MessageId) -> Vec<Flow> {
        self.pass_points(&|point| point == Point::Send(message));
        self.flows
    }

    pub fn perform(mut self, old: Option<u8>, new: Option<u8>) -> Vec<Flow> {
        let class = self.op.class;
        let of_cores = self.of_cores();
        if let Some(shared) = of_cores {
            self.flow(shared, TRUE, self.knows(Topic::Store), Lanes::MAX);
        }
        // A reduction's read needs no rule. The witness holds it to the write just before its own, so
        // all that it could forbid or teach, its own write does.
        match old.filter(|_| self.is_watched && class.returns()) {
            Some(0) => self.flow(self.knows(Topic::Store), TRUE, STALE, Lanes::MAX),
            Some(_) if class.order != Order::Weak => {
                self.take(Topic::Store, Channel::Observation, TRUE, Lanes::MAX)
            }
            _ => {}
        }
        self.acquire();
        self.release();
        // Until a core's store is performed, a load after an acquire may still read it from the buffer.
        if !self.knowledge.has_early_values || self.is_by_core {
            self.write(new.unwrap_or(0));
        }
        self.learn_own_write(new == Some(1));
        if let Some(shared) = of_cores.filter(|_| class.kind.writes()) {
            self.flow(self.knows(Topic::Store), TRUE, shared, Lanes::MAX);
        }
        self.flows
    }

    /// For a core that is not the only one, the fact that some core has written while it knew of W.
    fn of_cores(&self) -> Option<Fact> {
        let domains = &self.knowledge.reach[usize::from(self.op.warp)][Scope::Cta as usize];
        let &domain = domains.first().filter(|_| self.is_by_core)?;
        Some(
            self.knowledge
                .shared(Topic::Store, domain, Channel::Release),
        )
    }

    pub fn complete(mut self) -> Vec<Flow> {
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
            return self.flow(self.knows(Topic::Store), TRUE, STALE, Lanes::MAX);
        }
        for &domain in self.domains().iter().filter(|_| class.order != Order::Weak) {
            self.flow(
                TRUE,
                TRUE,
                knowledge.shared(Topic::Store, domain, Channel::Observation),
                Lanes::MAX,
            );
        }
    }

    fn learn_own_write(&mut self, is_new_value: bool) {
        if self.is_watched
            && self.op.class.kind.writes()
            && is_new_value
            && !self.knowledge.follows_victim()
        {
            self.flow(TRUE, TRUE, self.knows(Topic::Store), Lanes::MAX);
        }
    }

    pub fn acquire(&mut self) {
        for &topic in self.knowledge.topics() {
            if self.op.class.order.acquires() {
                self.take(topic, Channel::Release, TRUE, Lanes::MAX);
            }
        }
    }

    pub fn release(&mut self) {
        for &topic in self.knowledge.topics() {
            if self.op.class.order.releases() {
                self.give(topic, Channel::Release, TRUE, Lanes::MAX);
            }
        }
    }

    /// A `fence.sc` passes those of the `wanted` points that it has not passed yet.
    fn pass_points(&mut self, wanted: &dyn Fn(Point) -> bool) {
        let points = self.knowledge.points.iter().positions(|&it| wanted(it));
        let lanes: Lanes = points.fold(0, |all, point| all | 0b110 << (2 * point));
        if self.op.class.order == Order::Sc && lanes != 0 {
            let is_due = self.is_due();
            for &topic in self.knowledge.topics() {
                self.take(topic, Channel::ScFence, is_due, lanes);
                self.give(topic, Channel::ScFence, is_due, lanes);
            }
            self.flow(TRUE, TRUE, is_due, 0);
            (self.flows.last_mut().into_iter()).for_each(|flow| flow.kept = !lanes);
        }
    }

    pub fn take(&mut self, topic: Topic, channel: Channel, gate: Fact, lanes: Lanes) {
        for &domain in self.domains() {
            let shared = self.knowledge.shared(topic, domain, channel);
            self.flow(shared, gate, self.knows(topic), lanes);
        }
    }

    pub fn give(&mut self, topic: Topic, channel: Channel, gate: Fact, lanes: Lanes) {
        for &domain in self.domains() {
            let shared = self.knowledge.shared(topic, domain, channel);
            self.flow(self.knows(topic), gate, shared, lanes);
        }
    }

    pub fn flow(&mut self, from: Fact, gate: Fact, to: Fact, lanes: Lanes) {
        self.flows.push(Flow {
            from,
            gate,
            to,
            lanes,
            kept: Lanes::MAX,
            op: self.op,
        });
    }

    pub fn knows(&self, topic: Topic) -> Fact {
        self.knowledge.knows(topic, self.op.warp.into())
    }

    fn is_due(&self) -> Fact {
        self.knowledge.is_due(self.op.warp.into())
    }

    /// The domains that the operation's scope reaches.
    pub fn domains(&self) -> &'a [u8] {
        &self.knowledge.reach[usize::from(self.op.warp)][self.op.class.scope as usize]
    }
}
