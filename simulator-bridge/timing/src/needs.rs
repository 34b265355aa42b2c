//! What a handler may need, and what can end its stall, read off the lowered form.

use cohesim_protocols::ir::{
    Expr, HandlerId, Machine, Place, Rule, StateId, Stmt, Trigger, Unary, VariableId,
};

/// Parts of a controller, other than an event's own line, as bits.
pub(crate) type Parts = u64;
/// Whether any line is in some state.
pub(crate) const POPULATION: Parts = 1 << 63;
/// Any line at all.
pub(crate) const ANY_LINE: Parts = 1 << 62;

/// The physical clock, other than through `stall until`.
pub(crate) const CLOCK: Parts = 1 << 61;

pub(crate) fn variable_part(id: VariableId) -> Parts {
    1 << id.min(60)
}

/// What some rules may do to a line in one state.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub way: bool,
    pub mshr: bool,
    /// Whether there is only one rule, so that no guard can lessen those.
    pub is_exact: bool,
    /// What they read.
    pub reads: Parts,
    /// Whether any has a `stall until`.
    pub stalls_until: bool,
    /// The handler, if the first rule stalls whatever happens.
    pub always_stalls: Option<u32>,
    /// The handler, if the first rule always drops the line and does nothing else.
    pub only_drops: Option<u32>,
}

impl Needs {
    pub fn of(machine: &Machine, state: StateId, rules: &[Rule]) -> Self {
        let mut scan = Scan {
            machine,
            state,
            needs: Self {
                is_exact: rules.len() == 1,
                ..Self::default()
            },
        };
        for rule in rules {
            rule.guard.iter().for_each(|guard| scan.expr(guard));
            scan.block(&rule.body, true);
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
                ..scan.needs
            },
            always_stalls => Self {
                always_stalls,
                ..Self::default()
            },
        }
    }
}

/// A machine's `on tick`, if all that it ever does is add a constant to one variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Advance {
    pub handler: HandlerId,
    pub variable: VariableId,
    pub by: u64,
}

impl Advance {
    pub fn of(machine: &Machine) -> Option<Self> {
        let rule = machine.rules(Trigger::Tick, 0).first()?;
        match (&rule.guard, &rule.body[..]) {
            (
                None,
                [
                    Stmt::Assign(
                        Place::Variable(variable, None),
                        _,
                        Expr::Unary(Unary::Later(by), time),
                    ),
                ],
            ) if **time == Expr::Variable(*variable, None) => Some(Self {
                handler: rule.handler,
                variable: *variable,
                by: *by,
            }),
            _ => None,
        }
    }
}

struct Scan<'a> {
    machine: &'a Machine,
    state: StateId,
    needs: Needs,
}

impl Scan<'_> {
    fn block(&mut self, block: &[Stmt], own_line: bool) {
        for stmt in block {
            match stmt {
                Stmt::Goto(next, _) if own_line => {
                    let transient = |state: StateId| self.machine.states[state].transient;
                    self.needs.way |= self.state == 0 && *next != 0;
                    self.needs.mshr |= !transient(self.state) && transient(*next);
                }
                Stmt::If(condition, then, otherwise) => {
                    self.expr(condition);
                    self.block(then, own_line);
                    self.block(otherwise, own_line);
                }
                Stmt::Each(_, arms) => {
                    self.needs.reads |= ANY_LINE;
                    arms.iter().for_each(|arm| self.block(&arm.1, false));
                }
                Stmt::Assign(Place::Local(_), _, value) => self.expr(value),
                Stmt::StallUntil(time) => {
                    self.needs.stalls_until = true;
                    self.expr(time);
                }
                // The rest have effects, so they cannot come before a stall.
                _ => {}
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Variable(id, op) => {
                self.needs.reads |= variable_part(*id);
                op.iter().for_each(|op| self.expr(op));
            }
            Expr::Now => self.needs.reads |= CLOCK,
            Expr::Any(_) => self.needs.reads |= POPULATION,
            Expr::Unary(_, operand) => self.expr(operand),
            Expr::Binary(_, operands) => operands.iter().for_each(|operand| self.expr(operand)),
            _ => {}
        }
    }
}
