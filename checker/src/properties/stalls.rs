//! Wait-for analysis of a machine's table: which messages can end the stall of another.

use std::collections::{BTreeMap, BTreeSet};

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{
    Binary, Expr, MachineId, MessageId, Place, Rule, Slot, StateId, Stmt, Trigger, Type, Unary,
    VariableId,
};

use super::destinations::Cell;

/// Something that a condition reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Input {
    Slot(Slot),
    Variable(VariableId),
    /// The states of all lines, through `any`.
    Lines,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    Rises,
    Falls,
}

const EITHER: &[Direction] = &[Direction::Rises, Direction::Falls];
/// The changes that can turn some conditions.
type Changes = BTreeSet<(Input, Direction)>;

/// A message that a stalled one may wait for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Awaited {
    pub message: MessageId,
    /// Whether `requeue` has kept it in its queue since the stall began, so that it needs no room.
    pub is_queued: bool,
}

/// The messages that `stalled` may wait for at a machine.
pub fn awaited(protocol: &Protocol, machine: MachineId, stalled: MessageId) -> BTreeSet<Awaited> {
    let row = Cell::row(protocol, machine, Trigger::Message(stalled));
    let stalling: Vec<Cell> = (row.iter().copied())
        .filter(|cell| cell.rules(protocol).iter().any(stalls))
        .collect();
    let mut table = Vec::new();
    for message in 0..protocol.messages.len() {
        for cell in Cell::row(protocol, machine, Trigger::Message(message)) {
            table.extend(
                cell.rules(protocol)
                    .iter()
                    .map(|rule| (message, cell, rule)),
            );
        }
    }
    // A rule that keeps its message begins a wait, and ends none.
    let (keeping, taking): (Vec<_>, Vec<_>) = table.iter().copied().partition(|it| requeues(it.2));
    let on_line = |state| {
        let rules = taking.iter().copied();
        rules.filter(move |it| it.1.state == state && protocol.has_line(it.1.trigger))
    };

    // For each state that stalls the message whatever its fields, the fewest steps out of all such.
    let always_stalls = |cell: &&Cell| {
        let mut rules = cell.rules(protocol).iter();
        rules.all(|rule| {
            stalls(rule)
                && !rule
                    .statements()
                    .iter()
                    .any(|it| matches!(it, Stmt::If(..)))
        }) && cell
            .rules(protocol)
            .last()
            .is_some_and(|rule| rule.guard.is_none())
    };
    let mut distances: BTreeMap<StateId, usize> = (stalling.iter().filter(always_stalls))
        .map(|cell| (cell.state, usize::MAX))
        .collect();
    for _ in 0..distances.len() {
        for state in distances.clone().into_keys() {
            let next = on_line(state).flat_map(|it| gotos(it.2));
            let nearest = next
                .map(|it| distances.get(&it).copied().unwrap_or(0))
                .min();
            distances.insert(state, nearest.unwrap_or(usize::MAX).saturating_add(1));
        }
    }

    let mut all = BTreeSet::new();
    for cell in stalling {
        let mut changes = ends_of_stall(cell.rules(protocol));
        let mut messages = BTreeSet::new();
        let fields = cell.field_count(protocol);
        let has_fields = |changes: &Changes| {
            changes
                .iter()
                .any(|it| matches!(it.0, Input::Slot(slot) if slot < fields))
        };
        let reads_fields = has_fields(&changes);
        let own = distances.get(&cell.state).copied();
        // A step to another state that is no nearer the end is one that the wait can do without.
        let helps = |next: StateId| match own {
            Some(own) => distances.get(&next).is_none_or(|&it| it < own),
            None => reads_fields || !row[next].rules(protocol).iter().any(stalls),
        };
        for (message, _, rule) in on_line(cell.state).filter(|_| protocol.has_line(cell.trigger)) {
            if gotos(rule).into_iter().any(helps) {
                messages.insert(message);
                rule.guard
                    .iter()
                    .for_each(|guard| add_changes(guard, EITHER, &mut changes));
                add_branch_changes(rule, &mut changes);
            }
        }
        let stalling_handlers: Vec<_> = cell
            .rules(protocol)
            .iter()
            .filter(|it| stalls(it))
            .map(|it| it.handler)
            .collect();
        for &(message, other, rule) in &taking {
            let same_line =
                other.state == cell.state && fields > 0 && protocol.has_line(other.trigger);
            let stalls_too = message == stalled
                || other
                    .rules(protocol)
                    .iter()
                    .any(|it| stalling_handlers.contains(&it.handler));
            let replaces_fields =
                same_line && has_fields(&changes) && gotos(rule).contains(&cell.state);
            if !stalls_too && (replaces_fields || makes_any(rule, &changes, same_line)) {
                messages.insert(message);
            }
        }
        let leads_here = |state: StateId| {
            let moves_on = || on_line(state).any(|it| gotos(it.2).contains(&cell.state));
            state == cell.state || distances.contains_key(&state) && moves_on()
        };
        all.extend(messages.into_iter().map(|message| {
            Awaited {
                message,
                is_queued: (keeping.iter())
                    .any(|it| it.0 == message && gotos(it.2).into_iter().any(leads_here)),
            }
        }));
    }
    all
}

fn requeues(rule: &Rule) -> bool {
    rule.statements().contains(&&Stmt::Requeue)
}

/// Whether a rule can leave its message queued with nothing changed. A wait for the clock ends by itself.
fn stalls(rule: &Rule) -> bool {
    let statements = rule.statements();
    let changes = |it: &&Stmt| {
        matches!(
            it,
            Stmt::Goto(..) | Stmt::Assign(Place::Field(..) | Place::Variable(..), ..)
        )
    };
    statements.contains(&&Stmt::Stall) || requeues(rule) && !statements.iter().any(changes)
}

/// The states to which a rule may move its own line.
pub fn gotos(rule: &Rule) -> Vec<StateId> {
    let (mut states, mut blocks) = (Vec::new(), vec![&rule.body]);
    while let Some(block) = blocks.pop() {
        for stmt in block {
            if let Stmt::Goto(state, _) = stmt {
                states.push(*state);
            } else if let Stmt::If(_, then, otherwise, _) = stmt {
                blocks.extend([then, otherwise]);
            }
        }
    }
    states
}

/// The changes that can make a stalling rule's guard fail, or let an earlier rule take the message.
fn ends_of_stall(rules: &[Rule]) -> Changes {
    let mut changes = Changes::new();
    for rule in &rules[..rules.iter().rposition(stalls).map_or(0, |last| last + 1)] {
        let direction = match stalls(rule) {
            true => Direction::Falls,
            false if requeues(rule) => continue,
            false => Direction::Rises,
        };
        rule.guard
            .iter()
            .for_each(|guard| add_changes(guard, &[direction], &mut changes));
        if stalls(rule) {
            add_branch_changes(rule, &mut changes);
        }
    }
    changes
}

/// Adds the changes that can turn an `if` of a rule, directly or through local names.
fn add_branch_changes(rule: &Rule, changes: &mut Changes) {
    let (statements, mut own) = (rule.statements(), Changes::new());
    for _ in 0..statements.len() {
        for stmt in &statements {
            if let Stmt::If(condition, ..) = stmt {
                add_changes(condition, EITHER, &mut own);
            } else if let Stmt::Assign(Place::Local(slot), _, value) = stmt
                && own.contains(&(Input::Slot(*slot), Direction::Rises))
            {
                add_changes(value, EITHER, &mut own);
            }
        }
    }
    changes.extend(own);
}

/// Adds the changes of inputs that can move `expr` in one of these directions, where true is above false.
fn add_changes(expr: &Expr, directions: &[Direction], changes: &mut Changes) {
    let opposite: &[Direction] = match directions {
        [Direction::Rises] => &[Direction::Falls],
        [Direction::Falls] => &[Direction::Rises],
        _ => EITHER,
    };
    match expr {
        &Expr::Local(slot) => changes.extend(directions.iter().map(|&it| (Input::Slot(slot), it))),
        &Expr::Variable(id, _) => {
            changes.extend(directions.iter().map(|&it| (Input::Variable(id), it)))
        }
        Expr::Any(_) => changes.extend(EITHER.iter().map(|&it| (Input::Lines, it))),
        Expr::Unary(Unary::Not, operand) => add_changes(operand, opposite, changes),
        Expr::Unary(Unary::Size, operand) => add_changes(operand, directions, changes),
        Expr::Unary(_, operand) => add_changes(operand, EITHER, changes),
        Expr::Binary(function, operands) => {
            let [left, right] = match function {
                Binary::And | Binary::Or => [directions, directions],
                Binary::AtMost => [opposite, directions],
                // A size can become 0 only by falling.
                Binary::Equal
                    if matches!(**operands, [Expr::Unary(Unary::Size, _), Expr::Const(0, _)]) =>
                {
                    [opposite, EITHER]
                }
                _ => [EITHER, EITHER],
            };
            add_changes(&operands[0], left, changes);
            add_changes(&operands[1], right, changes);
        }
        Expr::Const(..)
        | Expr::Memory
        | Expr::Sender
        | Expr::Here
        | Expr::Parent
        | Expr::Children
        | Expr::Now
        | Expr::IsLocal
        | Expr::Choice(_)
        | Expr::EveryWord => {}
    }
}

/// Whether a rule may make one of `changes`. Its fields count only if it is of the `same_line`.
fn makes_any(rule: &Rule, changes: &Changes, same_line: bool) -> bool {
    rule.statements().into_iter().any(|stmt| {
        let (input, old, value) = if let Stmt::Assign(Place::Variable(id, op), _, value) = stmt {
            (Input::Variable(*id), Expr::Variable(*id, op.clone()), value)
        } else if let (Stmt::Assign(Place::Field(slot, _), _, value), true) = (stmt, same_line) {
            (Input::Slot(*slot), Expr::Local(*slot), value)
        } else {
            return matches!(stmt, Stmt::Goto(..) | Stmt::Each(..))
                && changes.contains(&(Input::Lines, Direction::Falls));
        };
        let only_rises = matches!(value, Expr::Binary(Binary::Union, it) if it[0] == old)
            || matches!(value, Expr::Binary(Binary::Add, it) if it[0] == old && it[1] == Expr::Const(1, Type::Count));
        changes.contains(&(input, Direction::Rises))
            || !only_rises && changes.contains(&(input, Direction::Falls))
    })
}
