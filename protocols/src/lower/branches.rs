//! Conditional constant propagation, to find the arms of `if`s that no event can take.
//!
//! A condition may be settled by a parameter, by an argument of an inlined procedure, or by the kind
//! of operation that a rule is specialised to. Coverage would ask in vain for the other arm.

use std::collections::BTreeMap;

use crate::ir::{
    Arm, Binary, BranchId, Expr, Place, Protocol, Rule, Slot, Stmt, Trigger, Type, Unary,
};
use crate::semantics::operation::{ClassSet, OpClass, OpKind};
use crate::semantics::value::Word;

#[derive(Clone, Copy, PartialEq)]
enum Known {
    /// The value of a bool or a number.
    Constant(Word),
    Operation(OpKind),
}

/// What is known of the frame at one point of a rule.
type Facts = BTreeMap<Slot, Known>;

/// Drops the arms that are dead in every copy, and replaces each index of an arm in the rules by its
/// [`BranchId`].
pub fn keep_live_arms(protocol: &mut Protocol) {
    let written = std::mem::take(&mut protocol.arms);
    let triggers = Vec::from_iter(protocol.triggers().map(|it| (it, protocol.has_line(it))));
    let mut propagation = Propagation {
        op_tests: &protocol.uses.op_tests,
        first_id: protocol.handlers.len(),
        ids: vec![None; written.len()],
        written: &written,
        live: &mut protocol.arms,
    };
    for machine in &mut protocol.machines {
        for (row, &(trigger, has_line)) in machine.table.iter_mut().zip(&triggers) {
            for (rules, state) in row.iter_mut().zip(&machine.states) {
                let mut facts = Facts::new();
                if let Trigger::Op(kind) = trigger {
                    let slot = if has_line { state.fields.len() } else { 0 };
                    facts.insert(slot, Known::Operation(kind));
                }
                (rules.iter_mut()).for_each(|rule| propagation.rule(rule, facts.clone()));
            }
        }
    }
}

struct Propagation<'a> {
    op_tests: &'a [ClassSet],
    first_id: BranchId,
    written: &'a [Arm],
    /// For each written arm, its id once some copy of it is found to be live.
    ids: Vec<Option<BranchId>>,
    live: &'a mut Vec<Arm>,
}

impl Propagation<'_> {
    fn rule(&mut self, rule: &mut Rule, facts: Facts) {
        let guard = rule.guard.as_ref().and_then(|it| self.truth(it, &facts));
        self.block(&mut rule.body, (guard != Some(false)).then_some(facts));
    }

    /// Gives the facts after a block from those before it. There are none where control cannot reach.
    fn block(&mut self, block: &mut [Stmt], mut facts: Option<Facts>) -> Option<Facts> {
        for stmt in block {
            match stmt {
                Stmt::Assign(Place::Local(slot), _, value) => {
                    if let Some(facts) = &mut facts {
                        match self.value(value, facts) {
                            Some(known) => facts.insert(*slot, known),
                            None => facts.remove(slot),
                        };
                    }
                }
                Stmt::Send { copies, .. } => {
                    if let Some((facts, slot)) = facts.as_mut().zip(*copies) {
                        facts.remove(&slot);
                    }
                }
                Stmt::If(condition, then, otherwise, arms) => {
                    let truth = facts.as_ref().and_then(|it| self.truth(condition, it));
                    let mut follow =
                        |block: &mut [Stmt], arm: &mut Option<usize>, if_true: bool| {
                            let facts = facts.clone().filter(|_| truth != Some(!if_true));
                            *arm = arm.filter(|_| facts.is_some()).map(|it| self.id(it));
                            self.block(block, facts)
                        };
                    let after_then = follow(then, &mut arms[0], true);
                    facts = join(after_then, follow(otherwise, &mut arms[1], false));
                }
                Stmt::Each(base, arms, _) => {
                    // The slots from the base on are the loop's own, and it may run any number of times.
                    if let Some(facts) = &mut facts {
                        facts.retain(|&slot, _| {
                            slot < *base && !arms.iter().any(|arm| assigns(&arm.1, slot))
                        });
                    }
                    for (_, body) in arms {
                        self.block(body, facts.clone());
                    }
                }
                Stmt::EachLine(body) => {
                    (facts.iter_mut()).for_each(|it| it.retain(|&slot, _| !assigns(body, slot)));
                    self.block(body, facts.clone());
                }
                Stmt::Stall | Stmt::Requeue => facts = None,
                Stmt::Assign(Place::Field(..) | Place::Variable(..) | Place::Memory, ..)
                | Stmt::Perform { .. }
                | Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Goto(..)
                | Stmt::Assert(..)
                | Stmt::StallUntil(_)
                | Stmt::Park(_)
                | Stmt::RetryQueue(_)
                | Stmt::RetryOp(_) => {}
            }
        }
        facts
    }

    fn id(&mut self, arm: usize) -> BranchId {
        *self.ids[arm].get_or_insert_with(|| {
            self.live.push(self.written[arm].clone());
            self.first_id + self.live.len() - 1
        })
    }

    fn truth(&self, condition: &Expr, facts: &Facts) -> Option<bool> {
        self.constant(condition, facts).map(|value| value != 0)
    }

    fn constant(&self, expr: &Expr, facts: &Facts) -> Option<Word> {
        match self.value(expr, facts)? {
            Known::Constant(value) => Some(value),
            Known::Operation(_) => None,
        }
    }

    fn value(&self, expr: &Expr, facts: &Facts) -> Option<Known> {
        let constant = match expr {
            Expr::Const(value, ty) => matches!(ty, Type::Bool | Type::Count).then_some(*value),
            Expr::Local(slot) => return facts.get(slot).copied(),
            Expr::Unary(function, operand) => self.unary(*function, operand, facts),
            Expr::Binary(function, operands) => binary(
                *function,
                operands.each_ref().map(|it| self.constant(it, facts)),
            ),
            Expr::Variable(..)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::Now
            | Expr::IsLocal
            | Expr::EveryWord
            | Expr::Choice(_)
            | Expr::Any(_) => None,
        };
        constant.map(Known::Constant)
    }

    fn unary(&self, function: Unary, operand: &Expr, facts: &Facts) -> Option<Word> {
        match function {
            Unary::Not => self.constant(operand, facts).map(|truth| truth ^ 1),
            Unary::OpTest(test) => {
                let known = self.value(operand, facts);
                let is_possible =
                    |class: &OpClass| known.is_none_or(|it| it == Known::Operation(class.kind));
                let classes = OpClass::with_reductions().filter(is_possible);
                let mut answers = classes.map(|class| self.op_tests[test].contains(class));
                let first = answers.next()?;
                answers.all(|it| it == first).then_some(first.into())
            }
            Unary::Within(_) => self.constant(operand, facts),
            Unary::Later(_)
            | Unary::AnyMember
            | Unary::Entry(_)
            | Unary::Singleton
            | Unary::Size
            | Unary::OpWords
            | Unary::DataWords => None,
        }
    }
}

fn binary(function: Binary, operands: [Option<Word>; 2]) -> Option<Word> {
    match (function, operands) {
        (Binary::And, _) if operands.contains(&Some(0)) => Some(0),
        (Binary::Or, _) if operands.contains(&Some(1)) => Some(1),
        (_, [left, right]) => function.of_words(left?, right?),
    }
}

/// The facts that hold where two paths meet.
fn join(first: Option<Facts>, second: Option<Facts>) -> Option<Facts> {
    match (first, second) {
        (Some(mut first), Some(second)) => {
            first.retain(|slot, known| second.get(slot) == Some(known));
            Some(first)
        }
        (first, second) => first.or(second),
    }
}

/// Whether the body of an `each` assigns to a local.
fn assigns(block: &[Stmt], slot: Slot) -> bool {
    block.iter().any(|stmt| {
        if let Stmt::If(_, then, otherwise, _) = stmt {
            return assigns(then, slot) || assigns(otherwise, slot);
        }
        matches!(stmt, Stmt::Assign(Place::Local(target), ..) if *target == slot)
    })
}
