//! What the proofs assume of a protocol, and how many nodes its views may have.

use std::ops::{Range, RangeInclusive};

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Expr, MachineId, Origin, Place, Rule, Stmt, Type};

use super::doubt::Doubt;
use super::invariants::witnesses_of_breach;
use crate::model::system::System;

/// The most nodes of a view.
pub const WIDEST: usize = 3;

fn mentions(rule: &Rule, wanted: &Expr) -> bool {
    let outermost = rule.expressions().into_iter();
    outermost.flat_map(Expr::parts).any(|it| it == wanted)
}

/// The first handler of these machines that has a rule which is `wanted`.
fn first_handler(
    protocol: &Protocol,
    machines: Range<MachineId>,
    wanted: impl Fn(&Rule) -> bool,
) -> Option<&Origin> {
    let rules = machines
        .flat_map(|it| protocol.machines[it].every_rule())
        .filter(|it| wanted(it));
    (rules.map(|it| it.handler).min()).map(|it| &protocol.handlers[it].origin)
}

/// The first handler with which the home could reach a node that is not asking.
fn first_to_track_nodes(protocol: &Protocol) -> Option<&Origin> {
    let home = protocol.machines.len() - 1;
    let is_name = |ty| matches!(ty, Type::Node | Type::Set | Type::Op);
    let keeps_name = |stmt: &Stmt| {
        matches!(stmt, Stmt::Park(_))
            || matches!(*stmt, Stmt::Assign(Place::Field(..) | Place::Variable(..), ty, _) if is_name(ty))
            || matches!(*stmt, Stmt::Goto(state, _)
                if protocol.machines[home].states[state].fields.iter().any(|it| is_name(it.ty)))
    };
    first_handler(protocol, home..home + 1, |rule| {
        rule.statements().into_iter().any(keeps_name) || mentions(rule, &Expr::Children)
    })
}

/// How many nodes a view of this system's protocol can have, unless no view covers it.
pub fn widths(system: &System) -> Result<RangeInclusive<usize>, Doubt> {
    let protocol = &system.fabric.protocol;
    let machines = 0..protocol.machines.len();
    if protocol.has_cores() {
        return Err(Doubt::outside(
            "views have only one kind of first-level cache",
        ));
    } else if protocol.uses.local {
        let origin = first_handler(protocol, machines, |rule| mentions(rule, &Expr::IsLocal));
        return Err(Doubt::outside("`local` sets one GPU apart from the others").at(origin));
    }
    // Why one node is not enough, and how many are.
    let mut needs = Vec::new();
    if let Some(origin) = first_to_track_nodes(protocol) {
        needs.push((2, "the home keeps track of caches".to_owned(), Some(origin)));
    }
    if let Some(state) = (protocol.machines.iter().flat_map(|it| &it.states)).find(|it| it.writable)
    {
        needs.push((2, format!("the state {} is `writable`", state.name), None));
    }
    for property in &protocol.invariants {
        let (name, origin) = (&property.name, Some(&property.origin));
        match witnesses_of_breach(protocol, property) {
            Some(0 | 1) => {}
            Some(nodes @ ..=WIDEST) => {
                needs.push((nodes, format!("`{name}` relates caches"), origin))
            }
            _ => {
                let why = format!("no view of {WIDEST} caches can decide the invariant `{name}`");
                return Err(Doubt::suspect(why).at(origin));
            }
        }
    }
    let lacked = match (protocol.uses.time, &system.knowledge) {
        (true, _) => Some("times"),
        (_, Some(_)) => Some("monitor of causality"),
        (false, None) => None,
    };
    match (needs.first(), lacked) {
        (Some((_, need, origin)), Some(lacked)) => Err(Doubt::outside(format!(
            "views of two caches have no {lacked}, and {need}"
        ))
        .at(*origin)),
        (None, Some(_)) => Ok(1..=1),
        (_, None) => Ok(needs.iter().map(|it| it.0).max().unwrap_or(1)..=WIDEST),
    }
}
