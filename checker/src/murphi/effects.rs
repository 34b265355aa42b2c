//! Effect analysis: what the export must know of a statement before it compiles a handler.

use cohesim_protocols::ir::{Place, StateId, Stmt};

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
    /// The two branches of an `if`.
    branches: [&'a [Stmt]; 2],
    /// The arms of an `each`.
    arms: &'a [(StateId, Vec<Stmt>)],
}

impl<'a> StatementEffects<'a> {
    pub fn of(stmt: &'a Stmt) -> Self {
        let mut it = Self::default();
        match stmt {
            Stmt::Assign(place, ..) | Stmt::Patch(place, _) => it.writes = Some(place),
            Stmt::Send { .. } | Stmt::Complete(_) => it.has_effect = true,
            Stmt::Perform { on, .. } => {
                (it.writes, it.has_effect, it.may_perform) = (Some(on), true, true)
            }
            Stmt::RetryOp(_) | Stmt::RetryQueue(_) => {
                (it.has_effect, it.may_perform, it.holds_events) = (true, true, true)
            }
            Stmt::Park(_) => it.holds_events = true,
            Stmt::Goto(..) => it.may_replace_line = true,
            Stmt::Each(_, arms) => (it.may_replace_line, it.arms) = (true, arms),
            Stmt::If(_, then, otherwise, _) => it.branches = [then, otherwise],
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
        usize::from(it.has_effect) + then + otherwise + lines * widest_arm(it.arms, lines)
    };
    block.iter().map(StatementEffects::of).map(count).sum()
}

/// The most effects that an `each` has for one line.
pub fn widest_arm(arms: &[(StateId, Vec<Stmt>)], lines: usize) -> usize {
    let counts = arms.iter().map(|(_, block)| effect_count(block, lines));
    counts.max().unwrap_or(0)
}
