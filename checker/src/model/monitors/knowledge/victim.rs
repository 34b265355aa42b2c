//! The rules for write-back without ownership, where racing stores may reach memory in either order.
//!
//! The order of the `perform`s is then no coherence order. So one write, the *victim*, is guessed, and only
//! the order that PTX forces is followed. The victim writes 2, every other write 1, and memory starts with 0.
//! A warp that knows of a write after the victim must not read 2, and one that knows of any must not read 0.
//!
//! A write is after the victim if its warp knows of the victim. Strong writes whose scopes cover each other
//! need an order too. A write takes its place among those of a scope when it is performed, or earlier if it
//! leaves the last cache within that scope. A strong load must reflect those that have their place at its
//! issue. PTX asks for less, but so every edge between such accesses goes forward in time, which gives
//! sequential consistency for each location without a total order of the writes.

use cohesim_protocols::ir::Level;
use cohesim_protocols::{OpKind, Order, Scope};

use super::rules::Rules;
use super::{Channel, Coherence, Fact, Lanes, STALE, TRUE, Topic};

/// The value that the victim writes.
const VICTIM: u8 = 2;

impl Rules<'_> {
    pub(super) fn issue_beside_victim(&mut self) {
        match self.op.class.kind {
            OpKind::Load if self.is_watched => {
                self.follow_placed(Scope::Cta, &[Topic::AnyWrite, Topic::LaterWrite])
            }
            OpKind::Store if self.is_watched && self.may_be_posted() => self.settle(),
            _ => {}
        }
    }

    /// A message takes the operation up from a cache at this level.
    pub(super) fn leave(&mut self, level: Level) {
        let scope = match level {
            Level::Cu => Scope::Cta,
            Level::Gpu => Scope::Gpu,
            Level::Module | Level::System | Level::Core => return,
        };
        if self.is_watched && self.op.class.kind.writes() {
            self.follow_placed(scope, self.earlier_writes());
            self.take_place(scope);
        } else if self.is_watched {
            self.follow_placed(scope, self.knowledge.topics());
        }
    }

    /// `scope` is the narrowest whose last cache the operation has not left.
    pub(super) fn perform_beside_victim(&mut self, old: Option<u8>, scope: Scope) {
        let kind = self.op.class.kind;
        let writes = self.is_watched && kind.writes() && !self.may_be_posted();
        if writes {
            self.follow_placed(scope, self.earlier_writes());
        }
        match old.filter(|_| self.is_watched && kind.reads()) {
            None => {}
            Some(0) => self.flow(self.knows(Topic::AnyWrite), TRUE, STALE, Lanes::MAX),
            Some(VICTIM) => {
                self.flow(self.knows(Topic::LaterWrite), TRUE, STALE, Lanes::MAX);
                self.observe(scope, &[Topic::AnyWrite, Topic::Store]);
                if writes {
                    self.learn(TRUE, Topic::Store);
                }
            }
            Some(_) => self.observe(scope, &[Topic::AnyWrite, Topic::LaterWrite]),
        }
        self.acquire();
        self.release();
        if writes {
            self.take_place(Scope::Sys);
            self.settle();
        }
    }

    /// Only a protocol whose promise is not proved may complete a store before it is performed.
    fn may_be_posted(&self) -> bool {
        (self.knowledge.coherence, self.op.class.kind)
            == (Coherence::WriteBackAcrossKernels, OpKind::Store)
    }

    fn is_victim(&self) -> bool {
        self.op.value + 1 == VICTIM
    }

    fn is_strong(&self) -> bool {
        self.op.class.order != Order::Weak
    }

    /// The topics of the writes that this one may come after.
    fn earlier_writes(&self) -> &'static [Topic] {
        match self.is_victim() {
            true => &[Topic::AnyWrite],
            false => self.knowledge.topics(),
        }
    }

    fn learn(&mut self, from: Fact, topic: Topic) {
        self.flow(from, TRUE, self.knows(topic), Lanes::MAX);
    }

    /// A strong read learns of the strong writes that it may have read. It met those of the scopes below
    /// `narrowest` as it left their caches, and any that came there since are behind it.
    fn observe(&mut self, narrowest: Scope, topics: &[Topic]) {
        self.learn_from(Channel::Observation, narrowest, topics);
    }

    /// A strong access comes after the writes that have their place in its scopes from this one on.
    fn follow_placed(&mut self, narrowest: Scope, topics: &[Topic]) {
        self.learn_from(Channel::Place, narrowest, topics);
    }

    fn learn_from(&mut self, channel: Channel, narrowest: Scope, topics: &[Topic]) {
        let knowledge = self.knowledge;
        for (&domain, &topic) in itertools::iproduct!(self.domains(), topics) {
            if self.is_strong() && knowledge.scope_of(domain) >= narrowest {
                self.learn(knowledge.shared(topic, domain, channel), topic);
            }
        }
    }

    /// The topics that this write is of, each if a fact holds.
    fn topics(&self) -> Vec<(Fact, Topic)> {
        let later = [Topic::Store, Topic::LaterWrite].map(|it| (self.knows(it), Topic::LaterWrite));
        let own = if self.is_victim() {
            &[(TRUE, Topic::Store)][..]
        } else {
            &later
        };
        [&[(TRUE, Topic::AnyWrite)], own].concat()
    }

    /// A strong write takes its place in its scopes up to this one.
    fn take_place(&mut self, widest: Scope) {
        let knowledge = self.knowledge;
        for (&domain, (from, topic)) in itertools::iproduct!(self.domains(), self.topics()) {
            if self.is_strong() && knowledge.scope_of(domain) <= widest {
                self.flow(
                    from,
                    TRUE,
                    knowledge.shared(topic, domain, Channel::Place),
                    Lanes::MAX,
                );
            }
        }
    }

    /// A write becomes known to its warp and to the next kernel, and if it is strong, may be observed.
    fn settle(&mut self) {
        for (from, topic) in self.topics() {
            self.learn(from, topic);
            self.flow(from, TRUE, self.knowledge.exists(topic), Lanes::MAX);
            for &domain in self.domains() {
                let observed = self.knowledge.shared(topic, domain, Channel::Observation);
                if self.is_strong() {
                    self.flow(from, TRUE, observed, Lanes::MAX);
                }
            }
        }
    }
}
