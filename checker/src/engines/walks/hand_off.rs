//! Directed walks: a write is handed from warp to warp, towards a copy that is older than it.
//!
//! A stale read under a weak model needs a write, a release, an acquire and a load, in that order, at the
//! right scopes and on the right warps. Random operations seldom line those up, and still more seldom around
//! a rare race. So here they are issued on purpose, and chance decides only how bystanders interfere:
//! between two steps, or while a step is stopped half way.

use cohesim_protocols::ir::MessageId;
use cohesim_protocols::{ControllerId, Scope};
use fastrand::Rng;
use itertools::Itertools;

use super::bias::{one_of, weighted};
use super::bystanders::{Bystanders, go_first};
use super::copies::{Holder, Outline, StaleCopy, outline, stale_copies};
use super::neighbours::{any_warp, neighbour};
use super::operations::Operations;
use super::schedule::{Attempt, Schedule, WHOLE, part_way};
use super::walk::{Systems, Walk};
use super::walker::{Symptom, Walker};
use crate::model::fabric::{Fabric, Op};

/// The most steps of a hand-off.
const MOST_STEPS: u8 = 8;

/// The last step of a hand-off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Write,
    /// A write that is stopped half way, where another warp may already see it.
    UnfinishedWrite,
    Release(Scope),
    Acquire(Scope),
    /// A strong load, by which a second warp may learn of the write.
    Observe,
    Launch,
    Read,
}

#[derive(Clone)]
pub struct HandOff<'a> {
    schedule: Schedule<'a>,
    bystanders: Bystanders,
    line: u8,
    /// The version of the write that is handed on.
    version: u8,
    /// The warp that made the last step, and so knows of the write.
    warp: usize,
    pub step: Step,
    steps: u8,
}

impl<'a> HandOff<'a> {
    pub fn new(systems: &'a Systems, rng: &mut Rng) -> Self {
        let fabric = &systems.all.fabric;
        Self {
            schedule: Schedule::new(Walk::new(systems)),
            bystanders: Bystanders::new(&systems.all, rng),
            line: rng.u8(..fabric.shape.lines as u8),
            version: 0,
            warp: any_warp(fabric, rng),
            step: Step::Write,
            steps: 0,
        }
    }

    pub fn walk(&self) -> &Walk<'a> {
        &self.schedule.walk
    }

    fn walker(&self) -> &Walker<'a> {
        &self.walk().walker
    }

    fn fabric(&self) -> &'a Fabric {
        &self.walker().system.fabric
    }

    fn operations(&self) -> Operations<'a> {
        Operations {
            system: self.walker().system,
            warp: self.warp,
            line: self.line,
        }
    }

    pub fn stale_copies(&self) -> Vec<StaleCopy> {
        stale_copies(self.walker(), self.line.into(), self.version)
    }

    pub fn outline(&self, controller: ControllerId) -> Outline {
        outline(self.walker(), controller, self.line.into())
    }

    /// Whether a load has read a write that is yet to be performed.
    pub fn has_early(&self) -> bool {
        self.walk().versions.has_early(self.line)
    }

    /// Whether the warp that knows of the write could read this copy.
    pub fn is_exposed_to(&self, copy: StaleCopy) -> bool {
        (self.fabric()).serves(copy.controller, self.fabric().l1_of(self.warp))
    }

    /// Lets bystanders fill the caches and leave work under way, and then makes the write.
    pub fn begin(&mut self, rng: &mut Rng) -> Attempt {
        for _ in 0..one_of(rng, &[1, 2, 2, 3, 3, 4, 6]) {
            self.interfere(rng)?;
        }
        self.write(rng)
    }

    /// Takes a step that brings the knowledge of the write nearer to `copy`, or reads it.
    pub fn advance(&mut self, copy: StaleCopy, rng: &mut Rng) -> Attempt {
        self.steps += 1;
        if rng.u8(..4) == 0 {
            self.interfere(rng)?;
        }
        let (is_exposed, is_in_flight) = (
            self.is_exposed_to(copy),
            matches!(copy.holder, Holder::Message(_)),
        );
        let weights = match self.step {
            Step::Release(scope) => return self.acquire(copy, scope, rng),
            Step::UnfinishedWrite => return self.observe_unfinished(rng),
            // Memory is older than an unfinished write, but a cache that shows the write hides it from this warp.
            Step::Observe if self.has_early() => {
                return self.release(copy, rng);
            }
            _ if self.steps >= MOST_STEPS => [1, 0, 0, 0, 0, 0, 0],
            Step::Write => [u32::from(is_exposed), 10, 1, 4, 0, 0, 0],
            _ if is_exposed => [16, 1, 0, 0, 1, 24 * u32::from(is_in_flight), 0],
            _ => [0, 4, 0, 0, 1, 0, 5],
        };
        match (weighted(rng, &weights), copy.holder) {
            (Some(0), _) => self.read(rng),
            (Some(1), _) => self.release(copy, rng),
            (Some(2), _) => self.launch(copy, rng),
            (Some(3), _) => self.observe(self.successor(copy, Scope::Sys, rng), rng),
            (Some(4), _) => self.write(rng),
            (Some(5), Holder::Message(message)) => self.deliver(copy.controller, message, rng),
            _ => Ok(false),
        }
    }

    fn write(&mut self, rng: &mut Rng) -> Attempt {
        let before = self.walk().versions.next();
        let op = self.operations().write(rng);
        let is_made = match op.filter(|_| rng.u8(..5) == 0) {
            None => self.make(Step::Write, op, rng)?,
            Some(op) => self.begin_write(op, rng)?,
        };
        let own = self.walk().versions.latest_of(self.line, self.warp);
        self.version = own.unwrap_or(0).max(before);
        Ok(is_made)
    }

    /// Stops a write on its way through caches that have its line.
    fn begin_write(&mut self, op: Op, rng: &mut Rng) -> Attempt {
        (self.step, self.bystanders.latest) = (Step::UnfinishedWrite, self.warp);
        if let Some(load) = self.operations().read(rng) {
            self.schedule.perform(load, rng)?;
        }
        let is_issued = self.schedule.until(|it, rng| it.issue(op, rng), rng)?;
        let machines = self.fabric().protocol.machines.len();
        self.schedule.run_and_hold(rng.usize(..2 * machines), rng)?;
        // A register that describes a warp's last access forgets this one at the next.
        if let Some(next) = self.operations().sequel(rng).filter(|_| rng.bool()) {
            self.schedule.issue(next, rng)?;
            self.schedule.run_and_hold(part_way(rng), rng)?;
        }
        Ok(is_issued)
    }

    /// Lets a neighbour see the write in a cache, or any warp see it where it has been performed.
    fn observe_unfinished(&mut self, rng: &mut Rng) -> Attempt {
        if self.walk().versions.latest_of(self.line, self.warp) >= Some(self.version) {
            return self.observe(any_warp(self.fabric(), rng), rng);
        }
        let observer = neighbour(self.fabric(), self.warp, rng);
        Ok(self.fabric().protocol.uses.early_values
            && self.observe(observer, rng)?
            && self.has_early())
    }

    /// The last step. A monitor judges a read of an unfinished write only once that is performed.
    fn read(&mut self, rng: &mut Rng) -> Attempt {
        let is_made = self.make(Step::Read, self.operations().read(rng), rng)?;
        if self.has_early() {
            self.schedule.drain(rng)?;
        }
        Ok(is_made)
    }

    fn release(&mut self, copy: StaleCopy, rng: &mut Rng) -> Attempt {
        let scope = self
            .fabric()
            .scope_between(self.warp, self.successor(copy, Scope::Sys, rng));
        let op = self.operations().release(scope, rng);
        let fence = op.filter(|it| it.class.order.releases());
        self.make(
            Step::Release(fence.map_or(Scope::Sys, |it| it.class.scope)),
            op,
            rng,
        )
    }

    fn acquire(&mut self, copy: StaleCopy, reach: Scope, rng: &mut Rng) -> Attempt {
        let scope = self.pass_to(self.successor(copy, reach, rng));
        self.make(
            Step::Acquire(scope),
            self.operations().acquire(scope, rng),
            rng,
        )
    }

    fn observe(&mut self, observer: usize, rng: &mut Rng) -> Attempt {
        let scope = self.pass_to(observer);
        self.make(
            Step::Observe,
            self.operations().observation(scope, rng),
            rng,
        )
    }

    fn launch(&mut self, copy: StaleCopy, rng: &mut Rng) -> Attempt {
        self.pass_to(self.successor(copy, Scope::Sys, rng));
        self.step = Step::Launch;
        self.schedule.launch(rng)
    }

    /// Lets the messages of one kind arrive at a controller, which may then keep the copy that one has.
    fn deliver(&mut self, to: ControllerId, message: MessageId, rng: &mut Rng) -> Attempt {
        let is_all = rng.bool();
        (self.schedule).free(|_, other, it| is_all || (other, it.message) == (to, message));
        self.schedule.run(WHOLE, rng).map(|()| true)
    }

    /// Makes another warp the one that steps, and gives the scope between the two.
    fn pass_to(&mut self, next: usize) -> Scope {
        self.fabric()
            .scope_between(std::mem::replace(&mut self.warp, next), next)
    }

    /// The warp to hand the write to, within `scope`: mostly an idle one that could read `copy`, or else a relay.
    fn successor(&self, copy: StaleCopy, scope: Scope, rng: &mut Rng) -> usize {
        let fabric = self.fabric();
        let relay = (rng.u8(..4) == 0).then(|| neighbour(fabric, self.warp, rng));
        let weigh = |warp| match fabric.serves(copy.controller, fabric.l1_of(warp)) {
            _ if fabric.shape.is_spare(warp) || fabric.scope_between(self.warp, warp) > scope => 0,
            _ if relay == Some(warp) => 10_000,
            true if warp != self.warp && self.walker().is_idle(warp) => 400,
            true => 40,
            false => 1,
        };
        weighted(rng, &fabric.warps().map(weigh).collect_vec()).unwrap_or(self.warp)
    }

    /// Issues an operation and waits for it. A step for which the protocol has none is made at once.
    fn make(&mut self, step: Step, op: Option<Op>, rng: &mut Rng) -> Attempt {
        (self.step, self.bystanders.latest) = (step, self.warp);
        let Some(op) = op else {
            return Ok(true);
        };
        if rng.u8(..if self.has_early() { 3 } else { 8 }) == 0 {
            let own = self.operations();
            go_first(&mut self.schedule, own, op, rng)?;
        }
        if !self.schedule.until(|it, rng| it.issue(op, rng), rng)? {
            return Ok(false);
        }
        if step != Step::Read && rng.u32(..8) < 5 {
            self.schedule.run(part_way(rng), rng)?;
            if !self.schedule.has_completed(op) {
                let own = self.schedule.hold_all();
                (0..one_of(rng, &[1, 1, 2])).try_for_each(|_| self.interfere(rng))?;
                self.schedule.free(|place, _, _| own.contains(&place));
            }
        }
        let has_completed = self.schedule.until(|it, _| Ok(it.has_completed(op)), rng)?;
        // What the operation did not wait for, such as an invalidation, may stay in flight.
        self.schedule.run_and_hold(one_of(rng, &[0, WHOLE]), rng)?;
        Ok(has_completed)
    }

    fn interfere(&mut self, rng: &mut Rng) -> Result<(), Symptom> {
        let own = self.operations();
        self.bystanders.interfere(&mut self.schedule, own, rng)
    }
}
