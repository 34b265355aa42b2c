//! Finding a protocol's leases: the parameters that its handlers add to times.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Expr, Stmt, Unary};

use crate::Tuner;

impl Tuner<'_> {
    /// The protocol as `sim` would compile it with one more `--set`, if it does compile. A parameter
    /// that is computed from this one follows it, unless the user has set that too.
    pub(crate) fn protocol_with(&self, key: &str, value: i64) -> Option<Protocol> {
        let is_kept = |name: &str| name != key && self.source.parameters().any(|it| it == name);
        let kept = self.settings.iter().filter(|it| is_kept(&it.0));
        let kept = kept.map(|(name, text)| Some((name.clone(), text.parse().ok()?)));
        let settings: Option<Vec<_>> = kept.chain([Some((key.to_owned(), value))]).collect();
        Some(self.source.compile(&settings?).ok()?.protocol)
    }

    /// Each lease, with its present length. Parameters are folded in the lowered form, so a lease is
    /// one whose change shows there as another sum of a time and a constant.
    pub(crate) fn leases(&self) -> Vec<(String, i64)> {
        let is_lease = |(key, value): &&(String, i64)| {
            let longer = self.protocol_with(key, value.saturating_add(1));
            longer.is_some_and(|longer| added_to_times(&longer) != added_to_times(self.protocol))
        };
        let parameters = self.protocol.params.iter();
        parameters.filter(is_lease).cloned().collect()
    }
}

fn added_to_times(protocol: &Protocol) -> Vec<u64> {
    let mut expressions: Vec<&Expr> = Vec::new();
    for machine in 0..protocol.machines.len() {
        for rule in protocol
            .triggers()
            .flat_map(|it| protocol.rules_for(machine, it))
        {
            expressions.extend(&rule.guard);
            for statement in rule.statements() {
                match statement {
                    Stmt::Assign(_, _, it) | Stmt::If(it, ..) | Stmt::StallUntil(it) => {
                        expressions.push(it)
                    }
                    Stmt::Send { args, .. } | Stmt::Goto(_, args) => expressions.extend(args),
                    Stmt::Perform { at, .. } => expressions.extend(at),
                    _ => {}
                }
            }
        }
    }
    let mut constants = Vec::new();
    while let Some(expression) = expressions.pop() {
        match expression {
            Expr::Unary(function, operand) => {
                if let Unary::Later(by) = function {
                    constants.push(*by);
                }
                expressions.push(operand);
            }
            Expr::Binary(_, operands) => expressions.extend(&**operands),
            _ => {}
        }
    }
    constants
}
