//! Finding a protocol's leases: the parameters that its handlers add to times.

use cohesim_protocols::ir::{Expr, Stmt, Unary};
use cohesim_protocols::{Protocol, Source};

/// `protocol` with one parameter changed, if it still compiles.
pub(crate) fn with(
    source: &Source,
    protocol: &Protocol,
    key: &str,
    value: i64,
) -> Option<Protocol> {
    // A parameter that is computed from this one must follow it, so only settings are passed on.
    let defaults = source.compile(&[]).ok()?.protocol.params;
    let set = protocol
        .params
        .iter()
        .filter(|it| it.0 != key && !defaults.contains(it));
    let settings: Vec<_> = set.cloned().chain([(key.to_owned(), value)]).collect();
    Some(source.compile(&settings).ok()?.protocol)
}

/// Each lease, with its present length. Parameters are folded in the lowered form, so a lease is one
/// whose change shows there as another sum of a time and a constant.
pub(crate) fn leases(source: &Source, protocol: &Protocol) -> Vec<(String, i64)> {
    let is_lease = |(key, value): &&(String, i64)| {
        let longer = with(source, protocol, key, value.saturating_add(1));
        longer.is_some_and(|longer| added_to_times(&longer) != added_to_times(protocol))
    };
    protocol.params.iter().filter(is_lease).cloned().collect()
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
