//! Static analysis of handlers: the resources that they may need, and the state that they read.
//!
//! Admission uses the first to hold an event back, and the second to know when to retry a stall.

use cohesim_protocols::ir::{
    Expr, HandlerId, Machine, Place, Rule, StateId, Stmt, Trigger, Unary, VariableId,
};

/// The parts of a controller's state, other than an event's own line, as a bit mask. The low bits
/// stand for variables.
pub(crate) type ReadSet = u64;
/// The bit for which states have any line, as `any` reads.
pub(crate) const POPULATION: ReadSet = 1 << 63;
/// The bit for every other line, as `each` reads.
pub(crate) const ANY_LINE: ReadSet = 1 << 62;

/// The bit for the physical clock, when it is read other than by `stall until`.
pub(crate) const CLOCK: ReadSet = 1 << 61;

pub(crate) fn variable_bit(id: VariableId) -> ReadSet {
    1 << id.min(60)
}

/// A summary of the rules for one event in one state.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub way: bool,
    pub mshr: bool,
    /// Whether there is only one rule, so that evaluating guards cannot reduce `way` or `mshr`.
    pub is_exact: bool,
    /// What the rules read before they could stall.
    pub reads: ReadSet,
    /// Whether any rule has a `stall until`.
    pub stalls_until: bool,
    /// The handler, if the first rule stalls whatever happens.
    pub always_stalls: Option<u32>,
    /// The handler, if the first rule always drops the line and does nothing else.
    pub only_drops: Option<u32>,
}

impl Needs {
    pub fn of(machine: &Machine, state: StateId, rules: &[Rule]) -> Self {
        let mut analysis = Analysis {
            machine,
            state,
            needs: Self {
                is_exact: rules.len() == 1,
                ..Self::default()
            },
        };
        for rule in rules {
            rule.guard.iter().for_each(|guard| analysis.expr(guard));
            analysis.block(&rule.body, true);
        }
        let only = |stmt: Stmt| {
            rules
                .first()
                .filter(|it| it.guard.is_none() && it.body == [stmt])
                .map(|it| it.handler as u32)
        };
        match only(Stmt::Stall) {
            None => Self {
                only_drops: only(Stmt::Goto(0, Vec::new())),
                ..analysis.needs
            },
            always_stalls => Self {
                always_stalls,
                ..Self::default()
            },
        }
    }
}

/// An `on tick` handler that only adds a constant to one variable, and so needs no interpreter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockIncrement {
    pub handler: HandlerId,
    pub variable: VariableId,
    pub by: u64,
}

impl ClockIncrement {
    pub fn of(machine: &Machine) -> Option<Self> {
        let rule = machine.rules(Trigger::Tick, 0).first()?;
        let [Stmt::Assign(Place::Variable(variable, None), _, value)] = &rule.body[..] else {
            return None;
        };
        let Expr::Unary(Unary::Later(by), time) = value else {
            return None;
        };
        (rule.guard.is_none() && **time == Expr::Variable(*variable, None)).then_some(Self {
            handler: rule.handler,
            variable: *variable,
            by: *by,
        })
    }
}

struct Analysis<'a> {
    machine: &'a Machine,
    state: StateId,
    needs: Needs,
}

impl Analysis<'_> {
    fn block(&mut self, block: &[Stmt], own_line: bool) {
        for stmt in block {
            match stmt {
                Stmt::Goto(next, _) if own_line => {
                    let transient = |state: StateId| self.machine.states[state].transient;
                    self.needs.way |= self.state == 0 && *next != 0;
                    self.needs.mshr |= !transient(self.state) && transient(*next);
                }
                Stmt::If(condition, then, otherwise, _) => {
                    self.expr(condition);
                    self.block(then, own_line);
                    self.block(otherwise, own_line);
                }
                Stmt::EachLine(body) => self.block(body, false),
                Stmt::Each(_, arms, _) => {
                    self.needs.reads |= ANY_LINE;
                    arms.iter().for_each(|arm| self.block(&arm.1, false));
                }
                Stmt::Assign(Place::Local(_), _, value) => self.expr(value),
                Stmt::StallUntil(time) => {
                    self.needs.stalls_until = true;
                    self.expr(time);
                }
                // These have effects, so they cannot come before a stall.
                Stmt::Goto(..)
                | Stmt::Assign(Place::Field(..) | Place::Variable(..) | Place::Memory, ..)
                | Stmt::Send { .. }
                | Stmt::Perform { .. }
                | Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Park(_)
                | Stmt::RetryQueue(_)
                | Stmt::RetryOp(_) => {}
                // These read nothing that decides whether the event stalls.
                Stmt::Assert(..) | Stmt::Stall | Stmt::Requeue => {}
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Variable(id, op) => {
                self.needs.reads |= variable_bit(*id);
                op.iter().for_each(|op| self.expr(op));
            }
            Expr::Now => self.needs.reads |= CLOCK,
            Expr::Any(_) => self.needs.reads |= POPULATION,
            Expr::Unary(_, operand) => self.expr(operand),
            Expr::Binary(_, operands) => operands.iter().for_each(|operand| self.expr(operand)),
            Expr::Const(..)
            | Expr::Local(_)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::IsLocal
            | Expr::Choice(_)
            | Expr::EveryWord => {}
        }
    }
}
