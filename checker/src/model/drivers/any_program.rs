//! The most general driver: a warp that may issue any operation that its rule of issue allows.
//!
//! It has no program counter, so its state is only the operations that have not retired.

use cohesim_protocols::{Issue, OpClass, OpKind, Word};

use super::lifecycle::Lifecycle;
use crate::model::fabric::{Op, Times};
use crate::report::{Failure, Kind};

/// How many operations a warp may have unfinished. Two show every way for one to pass another.
pub const OVERLAP: usize = 2;

/// The order in which a warp's own accesses must take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramOrder {
    /// Any order.
    Unchecked,
    /// Each is performed after the earlier ones.
    Physical,
    /// Each is performed between the warp's clock at its issue and at its completion.
    Logical,
    /// Each is performed before it completes, and no load while the buffer holds a performed store.
    StoreBuffer,
    /// Each is performed before it completes, and so before a later fence or access to its words.
    Unposted,
}

/// What a system lets its warps do, and holds them to.
#[derive(Clone, Copy)]
pub struct WarpRules {
    pub issue: Issue,
    pub order: ProgramOrder,
    /// Whether one instruction may touch several lines. Its accesses overlap under every rule of issue.
    pub has_wide_instructions: bool,
    /// Whether a store may complete before it is performed.
    pub may_post_stores: bool,
    /// Whether a reduction may too, if a store may.
    pub may_post_reductions: bool,
}

impl WarpRules {
    fn may_post(self, class: OpClass) -> bool {
        class.may_be_posted()
            && self.may_post_stores
            && (self.may_post_reductions || !class.is_reduction)
    }

    /// Whether `later` may be a part of the same instruction as the outstanding `earlier`.
    fn may_be_siblings(self, earlier: &Outstanding, later: Op) -> bool {
        (self.has_wide_instructions && !earlier.life.completed)
            && (earlier.op.class == later.class && earlier.op.line != later.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outstanding {
    pub op: Op,
    pub life: Lifecycle,
    /// Under a logical order: the warp's clock at issue, and then the time of the access.
    pub time: Word,
}

/// A warp's outstanding operations, the oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Warp(pub Vec<Outstanding>);

impl Warp {
    pub fn may_issue(&self, rules: WarpRules, op: Op) -> bool {
        let issue = rules.issue;
        let may_overlap = |other: Op| {
            let share_a_word = other.line == op.line && other.words & op.words != 0;
            // A buffered store reaches the L1 after loads that follow it in the program.
            issue.overlaps(other.class.kind, op.class.kind, share_a_word)
                || issue.overlaps(op.class.kind, other.class.kind, share_a_word)
        };
        self.0.len() < OVERLAP
            && (self.0.iter())
                .all(|it| it.life.completed || may_overlap(it.op) || rules.may_be_siblings(it, op))
    }

    /// Whether it surely may issue nothing.
    pub fn is_blocked(&self, rules: WarpRules) -> bool {
        let blocks = |it: &Outstanding| {
            let is_alone = rules.issue == Issue::InOrder && !rules.has_wide_instructions;
            !it.life.completed && (is_alone || it.op.class.kind == OpKind::Fence)
        };
        self.0.len() == OVERLAP || self.0.iter().any(blocks)
    }

    pub fn issue(&mut self, op: Op, clock: Word) {
        self.0.push(Outstanding {
            op,
            life: Lifecycle::new(op.class.kind == OpKind::Fence),
            time: clock,
        });
    }

    /// Program order holds in logical time if each access lies between its warp's clock at issue
    /// and at completion, whatever happens on other lines.
    pub fn perform(
        &mut self,
        op: Op,
        at: Word,
        rules: WarpRules,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let (kind, name) = (op.class.kind, op.class.kind.name());
        let Some(index) = (self.0.iter()).position(|it| it.op == op && !it.life.performed) else {
            return { Lifecycle::RETIRED }.perform(kind);
        };
        let is_overtaken = |earlier: &&Outstanding| match rules.order {
            _ if rules.may_be_siblings(earlier, op) => false,
            ProgramOrder::Physical => !earlier.life.performed,
            ProgramOrder::Logical => true,
            ProgramOrder::Unchecked | ProgramOrder::StoreBuffer | ProgramOrder::Unposted => false,
        };
        if let Some(earlier) = self.0[..index].iter().find(is_overtaken) {
            let earlier = earlier.op.class.kind.name();
            let message =
                format!("the {name} is performed while its warp's earlier {earlier} is unfinished");
            return Err(Failure::new(Kind::Consistency, message));
        }
        let is_buffered = |it: &Outstanding| it.op.class.kind == OpKind::Store && it.life.performed;
        if (rules.order, kind) == (ProgramOrder::StoreBuffer, OpKind::Load)
            && self.0.iter().any(is_buffered)
        {
            let message = "the load is performed while a store that others can already overwrite is still in its warp's store buffer, where a later load may read it";
            return Err(Failure::new(Kind::Consistency, message));
        }
        let entry = &mut self.0[index];
        if rules.order == ProgramOrder::Logical {
            if !times.not_after(entry.time, at) {
                let message = format!(
                    "the {name} is performed at time {at}, but its warp had already reached {}",
                    entry.time
                );
                return Err(Failure::new(Kind::Consistency, message));
            }
            entry.time = at;
        }
        entry.life.perform(kind)?;
        self.retire();
        Ok(())
    }

    pub fn complete(
        &mut self,
        op: Op,
        clock: Word,
        rules: WarpRules,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let (kind, may_post) = (op.class.kind, rules.may_post(op.class));
        let Some(entry) = (self.0.iter_mut()).find(|it| it.op == op && !it.life.completed) else {
            return { Lifecycle::RETIRED }.complete(kind, may_post);
        };
        entry.life.complete(kind, may_post)?;
        if rules.order == ProgramOrder::StoreBuffer && !entry.life.performed {
            let message = match op.class.is_reduction {
                true => "the reduction completes before it is performed, so a load may pass it",
                false => "the store leaves its warp's store buffer before it is performed",
            };
            return Err(Failure::new(Kind::Consistency, message));
        }
        if rules.order == ProgramOrder::Unposted && !entry.life.performed {
            let message = format!(
                "the {} completes before it has a logical time, so a fence may pass it",
                op.class.kind_name()
            );
            return Err(Failure::new(Kind::Consistency, message));
        }
        if rules.order == ProgramOrder::Logical && !times.not_after(entry.time, clock) {
            let message = format!(
                "the {} took place at time {}, but completes with its warp's clock at {clock}, so the warp's next access can come before it",
                kind.name(),
                entry.time
            );
            return Err(Failure::new(Kind::Consistency, message));
        }
        self.retire();
        Ok(())
    }

    fn retire(&mut self) {
        self.0.retain(|entry| entry.life != Lifecycle::RETIRED);
    }
}
