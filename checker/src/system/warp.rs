//! A warp's outstanding operations: each is performed once and completed once, in a fit order.

use cohesim_protocols::{Issue, OpKind, Word};

use super::witness::Order;
use crate::fabric::{Op, Times};
use crate::report::{Failure, Kind};

/// How many operations a warp may have unfinished. Two show every way for one to pass another.
pub const OVERLAP: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outstanding {
    pub op: Op,
    /// True from the start for a fence.
    pub performed: bool,
    pub completed: bool,
    /// Under a logical order: the warp's clock at issue, and then the time of the access.
    pub time: Word,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Warp(pub Vec<Outstanding>);

impl Warp {
    pub fn may_issue(&self, issue: Issue, op: Op) -> bool {
        self.0.len() < OVERLAP
            && self.0.iter().filter(|entry| !entry.completed).all(|entry| {
                let (other, share) = (
                    entry.op.class.kind,
                    entry.op.line == op.line && entry.op.words & op.words != 0,
                );
                // A buffered store reaches the L1 after loads that follow it in the program.
                issue.overlaps(other, op.class.kind, share)
                    || issue.overlaps(op.class.kind, other, share)
            })
    }

    pub fn issue(&mut self, op: Op, clock: Word) {
        self.0.push(Outstanding {
            op,
            performed: op.class.kind == OpKind::Fence,
            completed: false,
            time: clock,
        });
    }

    /// Program order holds in logical time if each access lies between its warp's clock at issue
    /// and at completion, whatever happens on other lines.
    pub fn perform(
        &mut self,
        op: Op,
        at: Word,
        order: Order,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let name = op.class.kind.name();
        let Some(index) = self
            .0
            .iter()
            .position(|entry| entry.op == op && !entry.performed)
        else {
            return Err(Failure::new(
                Kind::Misuse,
                format!("the {name} is performed a second time"),
            ));
        };
        let overtakes = |earlier: &Outstanding| match order {
            Order::Physical => !earlier.performed,
            Order::Logical => true,
            Order::Unchecked => false,
        };
        if let Some(earlier) = self.0[..index].iter().find(|earlier| overtakes(earlier)) {
            let earlier = earlier.op.class.kind.name();
            let message =
                format!("the {name} is performed while its warp's earlier {earlier} is unfinished");
            return Err(Failure::new(Kind::Consistency, message));
        }
        let entry = &mut self.0[index];
        if order == Order::Logical {
            if !times.not_after(entry.time, at) {
                let message = format!(
                    "the {name} is performed at time {at}, but its warp had already reached {}",
                    entry.time
                );
                return Err(Failure::new(Kind::Consistency, message));
            }
            entry.time = at;
        }
        entry.performed = true;
        self.retire();
        Ok(())
    }

    pub fn complete(
        &mut self,
        op: Op,
        clock: Word,
        order: Order,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let name = op.class.kind.name();
        let Some(entry) = self
            .0
            .iter_mut()
            .find(|entry| entry.op == op && !entry.completed)
        else {
            return Err(Failure::new(
                Kind::Misuse,
                format!("the {name} is completed a second time"),
            ));
        };
        if !entry.performed && (op.class.kind != OpKind::Store || order == Order::Logical) {
            return Err(Failure::new(
                Kind::Misuse,
                format!("the {name} is completed before it is performed"),
            ));
        }
        if order == Order::Logical && !times.not_after(entry.time, clock) {
            let message = format!(
                "the {name} took place at time {}, but completes with its warp's clock at {clock}, so the warp's next access can come before it",
                entry.time
            );
            return Err(Failure::new(Kind::Consistency, message));
        }
        entry.completed = true;
        self.retire();
        Ok(())
    }

    pub fn launch(&self) -> Result<(), Failure> {
        if self.0.is_empty() {
            return Ok(());
        }
        Err(Failure::new(
            Kind::Launch,
            "a kernel starts while a store of the last one has not been performed",
        ))
    }

    fn retire(&mut self) {
        self.0.retain(|entry| !(entry.performed && entry.completed));
    }
}
