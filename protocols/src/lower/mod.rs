//! Lowering: name resolution, type checking and inlining, from a syntax tree to a [`Protocol`].

mod branches;
mod codegen;
mod constants;
mod context;
mod declarations;
mod expressions;
mod handlers;
mod machines;
mod names;
mod operators;
mod rule_context;
mod statements;
mod typed;

use crate::ir::{Level, Promise, Protocol};
use crate::syntax::ast::{self, Item};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::{SourceMap, Span};
use context::{Lowered, Lowering};

/// The most parameters, networks or messages, and the most members of a machine.
const MAX_DECLARATIONS: usize = 1024;

/// The protocol and its warnings, or its errors.
pub fn protocol(
    sources: &SourceMap,
    items: &ast::File,
    settings: &[(String, i64)],
) -> Result<(Protocol, Vec<Problem>), Vec<Problem>> {
    check_size(items).map_err(|problem| vec![problem])?;
    let mut lowering = Lowering::new(sources);
    lowering.header(items);
    // Messages come last, since they name networks that may be declared below them.
    let all = items.iter().map(|spanned| &spanned.item);
    let (messages, others): (Vec<_>, Vec<_>) = all.partition(|it| matches!(it, Item::Message(_)));
    for item in others.into_iter().chain(messages) {
        let result = lowering.declaration(item, settings);
        lowering.report(result);
    }
    if lowering.errors.is_empty() {
        lowering.machines(items);
    }
    let result = check_logical_order(&mut lowering);
    lowering.report(result);
    if !lowering.errors.is_empty() {
        // An empty message stands for a consequence of another error.
        lowering.errors.retain(|it| !it.message.is_empty());
        return Err(lowering.errors);
    }
    let (warnings, mut protocol) = (lowering.unused_names(), lowering.protocol);
    branches::keep_live_arms(&mut protocol);
    for id in 0..protocol.machines.len() {
        protocol.machines[id].code = codegen::generate(&protocol, &protocol.machines[id]);
    }
    Ok((protocol, warnings))
}

/// Refuses a file with too many declarations, machines or members.
pub fn check_size(items: &ast::File) -> Lowered<()> {
    let too_many = |extra: Option<Span>, most, what| match extra {
        Some(span) => error(span, format!("more than {most} {what}")),
        None => Ok(()),
    };
    let extra = items.get(MAX_DECLARATIONS).map(|it| it.span);
    too_many(extra, MAX_DECLARATIONS, "declarations")?;
    let mut machines = ast::machines(items);
    for machine in machines.by_ref().take(Level::NAMES.len()) {
        let extra = machine.members.get(MAX_DECLARATIONS).map(|it| it.span);
        too_many(extra, MAX_DECLARATIONS, "members")?;
    }
    let extra = machines.next().map(|it| it.name.span);
    too_many(extra, Level::NAMES.len(), "machines; each level has one")
}

/// Checks that every `perform` names a logical time, or that none does.
fn check_logical_order(lowering: &mut Lowering) -> Lowered<()> {
    let [without_time, Some(with_time)] = lowering.first_performs else {
        return Ok(());
    };
    if let Some(without_time) = without_time {
        let other = lowering.sources.origin(with_time);
        let message = format!("this `perform` has no `at`, but the one at {other} has");
        let problem = Problem::new(without_time, message);
        return Err(problem.hint("name a logical time on all of them or on none"));
    }
    let protocol = &mut lowering.protocol;
    (protocol.uses.logical_order, protocol.uses.time) = (true, true);
    let needs_clock = match protocol.promise {
        Promise::Sc => !protocol.is_only_tested,
        Promise::Tso | Promise::Ptx | Promise::Drf | Promise::None => false,
    };
    let l1 = protocol.machines.first();
    if needs_clock && !l1.is_some_and(|l1| l1.variables.iter().any(|it| it.clock)) {
        let message = "logical times need a clock in the `per cu` machine";
        let hint = "declare `var cts: clock` there; it keeps a warp's accesses in order";
        return Err(Problem::new(with_time, message).hint(hint));
    }
    Ok(())
}
