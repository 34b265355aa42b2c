//! The moves of one view: the steps that it enables, the views that a step leads to, and its own faults.

use std::collections::BTreeMap;
use std::rc::Rc;

use cohesim_protocols::ControllerId;
use cohesim_protocols::ir::Type;
use itertools::Itertools;

use super::doubt::{Doubt, Setback};
use super::names::{HIDDEN, INHABITED, has};
use super::steps::{StepId, Steps, Ways};
use super::values::{Edit, EditId, PHASE, Value, ValueId, View, WITNESS};
use crate::model::fabric::{Concrete, Event, Packet};
use crate::model::system::{ActionKind, Input, Role, Summary};
use crate::report::Failure;

impl Steps<'_> {
    /// The stage of the kernel boundary and its controllers that are due, unless a kernel is running.
    pub fn phase(&self, view: &[ValueId]) -> Option<(usize, u64)> {
        match *self.values.get(view[PHASE]) {
            Value::Phase(phase) => phase,
            _ => unreachable!("a position keeps its kind"),
        }
    }

    fn warps(&self) -> std::ops::Range<usize> {
        0..self.width * self.names.warps_of_a_node
    }

    /// Puts the steps whose controller and event a view shows in `steps`.
    pub fn own_steps(&mut self, view: &[ValueId], steps: &mut Vec<StepId>) -> Result<(), Setback> {
        let (names, phase) = (self.names, self.phase(view));
        steps.clear();
        for &id in names.units[..self.width]
            .iter()
            .flatten()
            .chain([&names.home])
        {
            let at = self.values.position_of(id);
            let is_due = phase.is_some_and(|(_, due)| due >> id & 1 == 1);
            for source in [at, at + 1].into_iter().chain(is_due.then_some(PHASE)) {
                steps.extend(&*self.steps_from(view[at], view[source])?);
            }
        }
        for warp in self.warps().filter(|_| phase.is_none()) {
            let l1 = self.values.position_of(names.system.fabric.l1_of(warp));
            steps.extend(&*self.steps_from(view[l1], view[self.values.position_of_warp(warp)])?);
        }
        Ok(())
    }

    #[inline]
    fn steps_from(
        &mut self,
        controller: ValueId,
        source: ValueId,
    ) -> Result<Rc<[StepId]>, Setback> {
        if let Some(known) = self.enabled.get(&[controller, source]) {
            return Ok(Rc::clone(known));
        }
        let mut steps = Vec::new();
        for event in self.events(source) {
            let step = self.intern(controller, event);
            steps.extend((!self.ways(step)?.is_inert).then_some(step));
        }
        Ok(Rc::clone(
            (self.enabled.entry([controller, source])).or_insert(steps.into()),
        ))
    }

    #[cold]
    fn events(&self, source: ValueId) -> Vec<Event> {
        let system = self.names.system;
        let of_part = |id, part| {
            let actions = system
                .actions
                .iter()
                .filter(|it| it.source == id && it.kind != ActionKind::Deliver);
            actions
                .flat_map(|&it| system.enabled_events(it, part))
                .collect()
        };
        match self.values.get(source) {
            Value::Controller(id, part) => of_part(*id, part),
            Value::Warp(warp, part) => of_part(system.warp_part(*warp), part),
            Value::Inbox(to, channel) => {
                let blurred = channel
                    .0
                    .iter()
                    .filter(|it| self.values.is_in_hidden_queue(it));
                let heads = system.deliverable(channel).map(|index| &channel.0[index]);
                let is_own = |it: &&Packet| {
                    !has(self.names.named_by(it), HIDDEN)
                        || !self.values.sorts.needs_guest(self.names, *to, it.message)
                };
                (heads
                    .chain(blurred)
                    .filter(is_own)
                    .unique()
                    .cloned()
                    .map(Event::Deliver))
                .collect()
            }
            &Value::Phase(Some((stage, _))) => vec![Event::Stage(system.stages[stage].trigger)],
            Value::Phase(None) | Value::Echoes(..) | Value::Witness(_) => Vec::new(),
        }
    }

    /// Makes edits in place, and says whether a real state could take them.
    #[inline]
    fn apply(&mut self, view: &mut View, edits: &[(usize, EditId)]) -> Result<bool, Setback> {
        for &(place, edit) in edits {
            match self.values.edited(edit, view[place])? {
                Some(id) => view[place] = id,
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Appends the other views that the ways of a step lead to.
    #[inline]
    pub fn follow(
        &mut self,
        view: &[ValueId],
        ways: &Ways,
        next: &mut Vec<View>,
    ) -> Result<(), Setback> {
        let mut taken = View::from_slice(view);
        if !self.apply(&mut taken, &ways.takes)? {
            return Ok(());
        } else if let Some(doubt) = &ways.failure {
            return Err(doubt.clone().into());
        }
        for effects in &ways.effects {
            let mut after = View::from_slice(if effects.is_consumed { &taken } else { view });
            (effects.controller.iter()).for_each(|&(place, id)| after[place] = id);
            if self.apply(&mut after, &effects.edits)? && after[..] != *view {
                next.push(after);
            }
        }
        Ok(())
    }

    /// Appends the view in which the kernel or a stage of its boundary has ended, unless a visible part holds
    /// that up.
    pub fn end_phase(&mut self, view: &[ValueId], next: &mut Vec<View>) -> Result<(), Setback> {
        let is_waiting = |warp| {
            self.values
                .summary(view[self.values.position_of_warp(warp)])
                .waiting
        };
        let stage = match self.phase(view) {
            None if !self.warps().any(is_waiting) => 0,
            Some((stage, 0)) => stage + 1,
            _ => return Ok(()),
        };
        let (system, visible) = (self.names.system, self.names.units_within(self.visible()));
        let phase = (system.stages.get(stage)).map(|it| (stage, it.controllers & visible));
        let (mut after, launch) = (
            View::from_slice(view),
            self.values.edit(Edit::Input(Input::Launch)),
        );
        after[PHASE] = self.values.intern(Value::Phase(phase));
        let told = system.told_of_launches().filter(|_| phase.is_none());
        let places = told.filter_map(|part| match system.roles[part] {
            Role::Warp(warp) => {
                (self.warps().contains(&warp)).then(|| self.values.position_of_warp(warp))
            }
            _ => Some(WITNESS),
        });
        let edits = places.map(|place| (place, launch)).collect_vec();
        if self.apply(&mut after, &edits)? && after[..] != *view {
            next.push(after);
        }
        Ok(())
    }

    /// Fails if two visible caches conflict, or if the visible nodes break an invariant.
    pub fn check(&self, view: &[ValueId]) -> Result<(), Doubt> {
        let (system, values) = (self.names.system, &self.values);
        let at = |id: ControllerId| view.get(values.position_of(id)).copied();
        let summary = |id| at(id).map_or(Summary::default(), |it| values.summary(it));
        let readers = view.iter().filter(|&&it| values.summary(it).readable != 0);
        let conflict = (readers.count() > 1).then(|| system.sharing_conflict(summary));
        let failure = conflict.flatten().or_else(|| self.broken_invariant(view));
        failure.map_or(Ok(()), |it| Err(Doubt::alarm(it.message)))
    }

    fn broken_invariant(&self, view: &[ValueId]) -> Option<Failure> {
        let system = self.names.system;
        system.fabric.protocol.invariants.first()?;
        let parts = view.iter().filter_map(|&id| match self.values.get(id) {
            Value::Controller(id, part) => {
                let mut part = part.clone();
                system.visit(*id, &mut part, &mut |ty, word| {
                    if ty == Type::Set {
                        *word &= !INHABITED;
                    }
                });
                Some((*id, part))
            }
            Value::Witness(part) => Some((system.witness_part(), part.clone())),
            Value::Inbox(..) | Value::Warp(..) | Value::Echoes(..) | Value::Phase(_) => None,
        });
        let (parts, hidden) = (
            BTreeMap::from_iter(parts),
            !self.names.units_within(self.visible()),
        );
        system.invariant_broken_without(hidden, &|id| &parts[&id], &mut { Concrete::REAL })
    }
}
