//! Static analysis of handlers: the resources that they may need, and the state that they read.
//!
//! Admission uses the first to hold an event back, and the second to know when to retry a stall.

use cohesim_protocols::ir::{
    Expr, HandlerId, Machine, Place, Rule, StateId, Stmt, Trigger, Unary, VariableId,
};

use super::occupancy::Reach;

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
    /// Whether the event's own line may take a way.
    pub way: bool,
    /// Whether that line may take an MSHR.
    pub mshr: bool,
    /// Whether other lines may take either, through `each` or `retry`.
    pub other_lines: bool,
    /// Whether the event surely takes what it may, since no guard, branch or stall comes between.
    pub is_exact: bool,
    /// What the rules read before they could stall.
    pub reads: ReadSet,
    /// Whether any rule has a `stall until`.
    pub stalls_until: bool,
}

impl Needs {
    pub fn of(machine: &Machine, state: StateId, rules: &[Rule], queues: &[Reach]) -> Self {
        let mut analysis = Analysis {
            machine,
            state,
            queues,
            is_certain: true,
            needs: Self {
                is_exact: true,
                ..Self::default()
            },
        };
        for rule in rules {
            analysis.is_certain = rules.len() == 1;
            rule.guard.iter().for_each(|guard| analysis.expr(guard));
            analysis.block(&rule.body, None);
        }
        match rules.first() {
            Some(rule) if rule.guard.is_none() && rule.body == [Stmt::Stall] => Self::default(),
            _ => analysis.needs,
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
    /// The lines that a `retry` of each queue may move.
    queues: &'a [Reach],
    /// Whether the statement at hand runs whenever the event does.
    is_certain: bool,
    needs: Needs,
}

impl Analysis<'_> {
    /// Notes that the event's own line may go to a state, or with `None`, to any.
    fn moves_own_line(&mut self, next: Option<StateId>) {
        let transient = |state: StateId| self.machine.states[state].transient;
        let way = self.state == 0 && next != Some(0);
        let mshr = !transient(self.state) && next.is_none_or(transient);
        self.needs.way |= way;
        self.needs.mshr |= mshr;
        self.needs.is_exact &= (self.is_certain && next.is_some()) || !(way || mshr);
    }

    fn moves(&mut self, reach: Reach) {
        match reach {
            Reach::Nothing => {}
            Reach::OwnLine => self.moves_own_line(None),
            Reach::AnyLine => (self.needs.other_lines, self.needs.is_exact) = (true, false),
        }
    }

    /// `visited` is the state of the line that an `each` is at, if the block is one of its arms.
    fn block(&mut self, block: &[Stmt], visited: Option<StateId>) {
        let states = &self.machine.states;
        let transient = |state: StateId| states[state].transient;
        for stmt in block {
            match stmt {
                Stmt::Goto(next, _) => match visited {
                    None => self.moves_own_line(Some(*next)),
                    Some(old) if !transient(old) && transient(*next) => self.moves(Reach::AnyLine),
                    Some(_) => {}
                },
                Stmt::If(condition, then, otherwise, _) => {
                    self.expr(condition);
                    // Either arm may end the handler, so nothing after them is certain either.
                    self.is_certain = false;
                    self.block(then, visited);
                    self.block(otherwise, visited);
                }
                Stmt::EachLine(body) => self.block(body, Some(self.state)),
                Stmt::Each(_, arms, _) => {
                    // The lines that it visits may free what the event's own line takes.
                    self.needs.is_exact = false;
                    self.needs.reads |= ANY_LINE;
                    arms.iter().for_each(|arm| self.block(&arm.1, Some(arm.0)));
                }
                Stmt::RetryQueue(queue) => self.moves(match (self.queues[*queue], visited) {
                    (Reach::OwnLine, Some(_)) => Reach::AnyLine,
                    (reach, _) => reach,
                }),
                Stmt::RetryOp(_) => self.moves(Reach::AnyLine),
                Stmt::Assign(Place::Local(_), _, value) => self.expr(value),
                Stmt::StallUntil(time) => {
                    (self.needs.stalls_until, self.is_certain) = (true, false);
                    self.expr(time);
                }
                // These have effects, so they cannot come before a stall.
                Stmt::Assign(Place::Field(..) | Place::Variable(..) | Place::Memory, ..)
                | Stmt::Send { .. }
                | Stmt::Perform { .. }
                | Stmt::Patch(..)
                | Stmt::Complete(_)
                | Stmt::Park(_) => {}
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
