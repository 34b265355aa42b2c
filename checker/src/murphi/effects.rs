//! Effect analysis: what the export must know of a statement before it compiles a handler.

use cohesim_protocols::ir::{Choice, Expr, Place, StateId, Stmt, Unary};

use crate::model::fabric::Fabric;

/// What one statement does, apart from the statements nested in it.
#[derive(Default)]
pub struct StatementEffects<'a> {
    /// The place that the statement changes.
    pub writes: Option<&'a Place>,
    /// It adds to the handler's list of effects.
    has_effect: bool,
    /// It performs an operation, or retries an event that may.
    pub may_perform: bool,
    /// It parks or retries an event.
    pub holds_events: bool,
    /// It may give the line another state, whose fields replace the present ones.
    pub may_replace_line: bool,
    /// It always ends the handler.
    pub returns: bool,
    /// The expression in which it may make a choice.
    chooses_in: Option<&'a Expr>,
    /// The two branches of an `if`.
    branches: [&'a [Stmt]; 2],
    /// The arms of an `each`.
    arms: &'a [(StateId, Vec<Stmt>)],
    /// The body of an `each line in region`.
    for_each_line: &'a [Stmt],
}

impl<'a> StatementEffects<'a> {
    pub fn of(stmt: &'a Stmt) -> Self {
        let mut it = Self::default();
        match stmt {
            Stmt::Assign(place, _, value) => {
                (it.writes, it.chooses_in) = (Some(place), Some(value))
            }
            Stmt::Patch(place, _) => it.writes = Some(place),
            Stmt::Send { .. } | Stmt::Complete(_) => it.has_effect = true,
            Stmt::Perform { on, .. } => {
                (it.writes, it.has_effect, it.may_perform) = (Some(on), true, true)
            }
            Stmt::RetryOp(_) | Stmt::RetryQueue(_) => {
                (it.has_effect, it.may_perform, it.holds_events) = (true, true, true)
            }
            Stmt::Park(_) => it.holds_events = true,
            Stmt::Goto(..) => it.may_replace_line = true,
            Stmt::Each(_, arms, _) => (it.may_replace_line, it.arms) = (true, arms),
            Stmt::EachLine(body) => it.for_each_line = body,
            Stmt::If(condition, then, otherwise, _) => {
                it.chooses_in = Some(condition);
                it.branches = [then, otherwise];
            }
            Stmt::Stall | Stmt::Requeue => it.returns = true,
            Stmt::Assert(..) | Stmt::StallUntil(_) => {}
        }
        it
    }
}

/// The length of a block's list of effects, in which each statement has its own index.
pub fn effect_count(block: &[Stmt], lines: usize) -> usize {
    let count = |it: StatementEffects<'_>| {
        let [then, otherwise] = it.branches.map(|branch| effect_count(branch, lines));
        let visits = widest_arm(it.arms, lines) + effect_count(it.for_each_line, lines);
        usize::from(it.has_effect) + then + otherwise + lines * visits
    };
    block.iter().map(StatementEffects::of).map(count).sum()
}

/// The most effects that an `each` has for one line.
pub fn widest_arm(arms: &[(StateId, Vec<Stmt>)], lines: usize) -> usize {
    let counts = arms.iter().map(|(_, block)| effect_count(block, lines));
    counts.max().unwrap_or(0)
}

/// A bound on the product of the numbers of candidates on any path through a block. `retried` gives
/// that for the events which a statement has handled again.
pub fn way_count(block: &[Stmt], fabric: &Fabric, retried: &dyn Fn(&Stmt) -> u64) -> u64 {
    let candidates = |expr: &Expr| {
        if let Expr::Choice(choice) = expr {
            return match choice {
                Choice::Alternative { .. } => 2,
                Choice::Number(range) => range.size(),
            };
        }
        let is_of_nodes = matches!(expr, Expr::Unary(Unary::AnyMember, _));
        if is_of_nodes {
            fabric.topology.units().len() as u64
        } else {
            1
        }
    };
    let factors = block.iter().flat_map(|stmt| {
        let (it, inner) = (StatementEffects::of(stmt), |block| {
            way_count(block, fabric, retried)
        });
        let visits = it
            .arms
            .iter()
            .map(|arm| &arm.1[..])
            .chain([it.for_each_line]);
        let own = it
            .chooses_in
            .into_iter()
            .flat_map(Expr::parts)
            .map(candidates);
        own.chain([
            inner(it.branches[0]).max(inner(it.branches[1])),
            visits
                .map(inner)
                .fold(1, u64::max)
                .saturating_pow(fabric.shape.lines as u32),
            retried(stmt),
        ])
    });
    factors.fold(1, u64::saturating_mul)
}
