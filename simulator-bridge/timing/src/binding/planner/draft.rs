//! A path in the making, and how it begins, forks and ends.

use std::collections::BTreeMap;

use cohesim_protocols::ir::{
    BranchId, Field, HandlerId, Slot, StateId, Stmt, Trigger, Type, VariableId,
};

use super::{MOST_PATHS, Planner, arity};
use crate::binding::plan::{
    Actions, Classes, EVERY_WORD, Ending, FIRST_ARG, FIRST_VARIABLE, LineChange, MOST_FIELDS,
    Micro, Path, Register, SHORT_VARIABLES,
};

/// Whether a line or a message with these fields fits in registers, and needs no heap.
pub(super) fn is_plain(fields: &[Field]) -> bool {
    fields.len() <= MOST_FIELDS && fields.iter().all(|it| it.ty != Type::Set)
}

/// The registers among `registers` that hold the operations among `fields`.
fn operations(fields: &[Field], registers: impl IntoIterator<Item = Register>) -> Vec<Register> {
    let pairs = fields.iter().zip(registers);
    pairs
        .filter(|it| it.0.ty == Type::Op)
        .map(|it| it.1)
        .collect()
}

/// A path, up to some statement.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub planner: &'a Planner<'a>,
    pub state: StateId,
    pub trigger: Trigger,
    pub branches: Vec<BranchId>,
    pub classes: Classes,
    pub code: Vec<Micro>,
    pub actions: Actions,
    pub ending: Ending,
    /// Whether the path has read its line from memory. Any access that it performs is then on that.
    pub uses_memory: bool,
    /// The operations that have gained a reference, and those that have lost one.
    pub gained: Vec<Register>,
    pub lost: Vec<Register>,
    /// The register of each name, and of each variable that the path has used.
    pub slots: BTreeMap<Slot, Register>,
    pub variables: BTreeMap<VariableId, Register>,
    pub next_register: Register,
}

impl<'a> Draft<'a> {
    pub fn new(
        planner: &'a Planner<'a>,
        (trigger, state): (Trigger, StateId),
        handler: HandlerId,
    ) -> Option<Self> {
        let has_line = planner.protocol.has_line(trigger);
        let fields = if has_line {
            &planner.machine.states[state].fields[..]
        } else {
            &[]
        };
        let first_arg = FIRST_ARG as Register;
        let lost = match trigger {
            Trigger::Op(_) => vec![first_arg],
            Trigger::Message(id) => {
                let args = Some(&planner.protocol.messages[id].fields).filter(|it| is_plain(it))?;
                operations(args, first_arg..)
            }
            Trigger::Evict
            | Trigger::Tick
            | Trigger::Finish
            | Trigger::Launch
            | Trigger::Spontaneous(_) => return None,
        };
        // A rule's frame has the line's fields first, and then the event's.
        let registers = (0..)
            .take(fields.len())
            .chain((first_arg..).take(arity(planner.protocol, trigger)));
        (planner.has_paths && is_plain(fields)).then(|| Self {
            planner,
            state,
            trigger,
            branches: vec![handler],
            classes: Classes::ALL,
            code: Vec::new(),
            actions: Actions::default(),
            ending: Ending::Done,
            uses_memory: false,
            gained: Vec::new(),
            lost,
            slots: (0..).zip(registers).collect(),
            variables: (0..SHORT_VARIABLES)
                .zip(FIRST_VARIABLE as Register..)
                .collect(),
            next_register: EVERY_WORD + 1,
        })
    }

    /// Adds a path for each way through `statements`.
    pub fn follow(mut self, statements: &[&Stmt], paths: &mut Vec<Path>) {
        for (index, stmt) in statements.iter().enumerate() {
            if paths.len() >= MOST_PATHS {
                return;
            } else if let Stmt::If(condition, then, otherwise, branches) = stmt {
                for (holds, arm, branch) in
                    [(true, then, branches[0]), (false, otherwise, branches[1])]
                {
                    let mut draft = self.clone();
                    if draft.require(condition, holds).is_none() {
                        return paths.push(self.give_up());
                    }
                    draft.branches.extend(branch);
                    let rest = statements[index + 1..].iter().copied();
                    draft.follow(&Vec::from_iter(arm.iter().chain(rest)), paths);
                }
                return;
            } else if **stmt == Stmt::Stall {
                self.ending = Ending::Stalls;
                return paths.push(self.end());
            } else if self.statement(stmt).is_none() {
                return paths.push(self.give_up());
            }
        }
        // A request to memory is planned only as a part of the message that follows it.
        match self.uses_memory && !matches!(self.ending, Ending::Sends(_)) {
            true => paths.push(self.give_up()),
            false => paths.push(self.end()),
        }
    }

    /// Ends the path here, and leaves the whole event to the interpreter.
    fn give_up(mut self) -> Path {
        self.code.push(Micro::Interpret);
        self.end()
    }

    fn end(mut self) -> Path {
        let (states, actions) = (&self.planner.machine.states, &mut self.actions);
        if let Some(LineChange {
            transition, fields, ..
        }) = &actions.line
        {
            actions.takes_mshr = transition.freed_mshrs < 0;
            actions.takes_way = self.state == 0 && transition.state() != 0 && self.planner.has_ways;
            self.gained.extend(operations(
                &states[transition.state()].fields,
                fields.clone(),
            ));
            self.lost
                .extend(operations(&states[self.state].fields, 0..));
        }
        self.gained.retain(|register| {
            let same = self.lost.iter().position(|it| it == register);
            same.map(|index| self.lost.remove(index)).is_none()
        });
        if let Ending::Completes(completion) = &mut self.ending {
            let lost = self.lost.iter().position(|&it| it == completion.op);
            completion.releases = lost.map(|index| self.lost.remove(index)).is_some();
            completion.performs = actions
                .performed
                .take_if(|it| *it == completion.op)
                .is_some();
        }
        let gained = self.gained.iter().map(|&it| (it, true));
        for reference in gained.chain(self.lost.iter().map(|&it| (it, false))) {
            if actions.references.try_push(reference).is_err() {
                self.code.push(Micro::Interpret);
            }
        }
        Path {
            classes: self.classes,
            code: self.code.into(),
            actions: self.actions,
            ending: self.ending,
            number: 0,
            branches: self.branches.into(),
        }
    }
}
