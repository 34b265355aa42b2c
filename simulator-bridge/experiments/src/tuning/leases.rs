//! Finding a protocol's leases, which are the parameters that its handlers add to times.

use cohesim_protocols::ir::{Expr, Stmt, Unary};
use cohesim_protocols::{Protocol, Source};

use crate::settings::Settings;

/// The protocol as `sim` would compile it with one more `--set`, if it does compile. A parameter that
/// is computed from this one follows it, unless the user has set that too.
pub fn compile_with(
    source: &Source,
    settings: Settings<'_>,
    key: &str,
    value: &str,
) -> Option<Protocol> {
    let mut pairs = settings.0.to_vec();
    pairs.retain(|(other, _)| other != key);
    pairs.push((key.to_owned(), value.to_owned()));
    Some(Settings(&pairs).compile(source).ok()?.protocol)
}

/// Each lease, with its current length. Lowering folds parameters into constants, so a lease is
/// recognised by its effect: changing it changes a constant that is added to a time.
pub fn find(source: &Source, protocol: &Protocol, settings: Settings<'_>) -> Vec<(String, i64)> {
    let is_lease = |(key, value): &&(String, i64)| {
        let longer = compile_with(source, settings, key, &value.saturating_add(1).to_string());
        longer.is_some_and(|longer| {
            constants_added_to_times(&longer) != constants_added_to_times(protocol)
        })
    };
    protocol.params.iter().filter(is_lease).cloned().collect()
}

fn constants_added_to_times(protocol: &Protocol) -> Vec<u64> {
    let mut expressions: Vec<&Expr> = Vec::new();
    for machine in 0..protocol.machines.len() {
        for rule in (protocol.triggers()).flat_map(|it| protocol.rules_for(machine, it)) {
            expressions.extend(&rule.guard);
            for statement in rule.statements() {
                match statement {
                    Stmt::Assign(_, _, it) | Stmt::If(it, ..) | Stmt::StallUntil(it) => {
                        expressions.push(it)
                    }
                    Stmt::Send { args, .. } | Stmt::Goto(_, args) => expressions.extend(args),
                    Stmt::Perform { at, .. } => expressions.extend(at),
                    // No time that the protocol keeps or sends is computed in these.
                    Stmt::Patch(..)
                    | Stmt::Complete(_)
                    | Stmt::Each(..)
                    | Stmt::Assert(..)
                    | Stmt::Stall
                    | Stmt::Requeue
                    | Stmt::Park(_)
                    | Stmt::RetryQueue(_)
                    | Stmt::RetryOp(_) => {}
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
            Expr::Const(..)
            | Expr::Local(_)
            | Expr::Variable(..)
            | Expr::Memory
            | Expr::Sender
            | Expr::Here
            | Expr::Parent
            | Expr::Children
            | Expr::Now
            | Expr::IsLocal
            | Expr::EveryWord
            | Expr::Any(_) => {}
        }
    }
    constants
}
