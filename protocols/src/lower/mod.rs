//! Lowering: name resolution, type checking and inlining, from a syntax tree to a [`Protocol`].

mod branches;
mod choices;
mod codegen;
mod constants;
mod context;
mod declarations;
mod expressions;
mod functions;
mod handlers;
mod loops;
mod machines;
mod names;
mod numbers;
mod operators;
mod properties;
mod rule_context;
mod statements;
mod typed;

use itertools::Itertools;

use crate::ir::{Level, Promise, Protocol, Valuation};
use crate::syntax::ast::{self, Item};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::{SourceMap, Span};
use context::{Lowered, Lowering};

/// The most parameters, networks or messages, and the most members of a machine.
const MAX_DECLARATIONS: usize = 1024;
/// The most lists of values that the `verify` lines may give. Each is a check of its own.
const MAX_VALUATIONS: usize = 8;

/// The protocol and its warnings, or its errors.
pub fn protocol(
    sources: &SourceMap,
    items: &ast::File,
    settings: &[(String, i64)],
) -> Result<(Protocol, Vec<Problem>), Vec<Problem>> {
    check_size(items).map_err(|problem| vec![problem])?;
    let lowering = at_values(sources, items, settings)?;
    let (valuations, warnings) = (valuations(&lowering, items)?, lowering.unused_names());
    Ok((
        Protocol {
            valuations,
            ..lowering.protocol
        },
        warnings,
    ))
}

/// Lowers the protocol again for each list of values after a `with`.
fn valuations(own: &Lowering, items: &ast::File) -> Result<Vec<Valuation>, Vec<Problem>> {
    let (lines, mut all) = (&own.verified_at, Vec::new());
    if lines.iter().all(|it| it.values.is_empty()) {
        return Ok(all);
    }
    for line in lines.iter().unique_by(|it| &it.values) {
        if all.len() == MAX_VALUATIONS {
            let message =
                format!("the `verify` lines give more than {MAX_VALUATIONS} lists of values");
            return Err(vec![
                Problem::new(line.span, message).hint("let several lines share one"),
            ]);
        }
        let settings = [&own.overrides[..], &line.values].concat();
        let mut lowered = at_values(own.sources, items, &settings).map_err(|mut errors| {
            let values = line
                .values
                .iter()
                .map(|(name, value)| format!("{name} = {value}"))
                .join(", ");
            let origin = own.sources.origin(line.span);
            (errors.iter_mut())
                .for_each(|it| it.message += &format!(" (with {values}, from {origin})"));
            errors
        })?;
        let shapes = lines
            .iter()
            .zip(&own.protocol.shapes)
            .filter(|it| it.0.values == line.values);
        lowered.protocol.shapes = shapes.map(|it| *it.1).collect();
        all.push(Valuation {
            values: line.values.clone(),
            protocol: lowered.protocol,
        });
    }
    Ok(all)
}

fn at_values<'a>(
    sources: &'a SourceMap,
    items: &ast::File,
    settings: &[(String, i64)],
) -> Result<Lowering<'a>, Vec<Problem>> {
    let mut lowering = Lowering::new(sources);
    lowering.header(items);
    // Each kind of declaration may name the kinds before it, wherever those are written.
    let turn = |item: &&Item| match item {
        Item::Param(..) => 0,
        Item::Verify(_) | Item::Message(_) => 2,
        Item::Spontaneous(..) => 3,
        _ => 1,
    };
    let all = items.iter().map(|spanned| &spanned.item);
    for item in all.clone().sorted_by_key(turn) {
        let result = lowering.declaration(item, settings);
        lowering.report(result);
    }
    if lowering.errors.is_empty() {
        lowering.machines(items);
    }
    if lowering.errors.is_empty() {
        for item in all {
            let result = lowering
                .require_cores(item)
                .and_then(|()| lowering.property(item));
            lowering.report(result);
        }
    }
    let result = check_logical_order(&mut lowering);
    lowering.report(result);
    if !lowering.errors.is_empty() {
        // An empty message stands for a consequence of another error.
        lowering.errors.retain(|it| !it.message.is_empty());
        return Err(lowering.errors);
    }
    let protocol = &mut lowering.protocol;
    branches::keep_live_arms(protocol);
    for id in 0..protocol.machines.len() {
        protocol.machines[id].code = codegen::generate(protocol, &protocol.machines[id]);
    }
    Ok(lowering)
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
    let mut l1s = protocol
        .machines
        .iter()
        .filter(|it| needs_clock && it.level.is_first());
    if let Some(l1) = l1s.find(|l1| !l1.variables.iter().any(|it| it.clock)) {
        let message = format!(
            "logical times need a clock in the `per {}` machine",
            l1.level.name()
        );
        let hint = "declare `var cts: clock` there; it keeps a warp's accesses in order";
        return Err(Problem::new(with_time, message).hint(hint));
    }
    Ok(())
}
