//! `extends`: writing one machine into another.

use crate::diagnostic::{Problem, Sources};
use crate::syntax::ast::{Expr, ExprKind, File, Handler, Item, Machine, Member, Name, Written};

/// Gives `machine` the members of the machine `name` in `base`. Its own declarations replace those
/// of the same name, and its own handlers are tried first.
pub fn extend(machine: &mut Machine, base: &File, name: &Name) -> Result<(), Problem> {
    let machines = base.iter().filter_map(|written| match &written.item {
        Item::Machine(machine) => Some(machine),
        _ => None,
    });
    let Some(base) = machines.clone().find(|base| base.name.text == name.text) else {
        return Err(Problem::unknown(
            name.span,
            "machine",
            &name.text,
            machines.map(|m| m.name.text.as_str()),
        ));
    };
    if machine.level.is_none() {
        machine.level.clone_from(&base.level);
        machine.banked |= base.banked;
    }
    let mut own = std::mem::take(&mut machine.members);
    let mut inherited_handlers = Vec::new();
    for written in &base.members {
        match (&written.item, written.item.name()) {
            (Member::Handler(handler), _) if is_hidden(handler, &own) => {}
            (_, None) => inherited_handlers.push(written.clone()),
            (_, Some(name)) => {
                let replacement = own
                    .iter()
                    .position(|mine| mine.item.name().is_some_and(|n| n.text == name.text));
                machine
                    .members
                    .push(replacement.map_or_else(|| written.clone(), |index| own.remove(index)));
            }
        }
    }
    machine
        .members
        .extend(own.into_iter().chain(inherited_handlers));
    Ok(())
}

/// Whether unguarded handlers among `own` take every state and event of `handler`.
fn is_hidden(handler: &Handler, own: &[Written<Member>]) -> bool {
    let taken = |state: Option<&Name>, event: &Name| {
        own.iter().any(|written| {
            matches!(&written.item, Member::Handler(mine) if mine.guard.is_none()
                && mine.events.iter().any(|pattern| pattern.event.text == event.text)
                && (mine.states.is_empty()
                    || state.is_some_and(|state| mine.states.iter().any(|name| name.text == state.text))))
        })
    };
    handler
        .events
        .iter()
        .all(|pattern| match handler.states.as_slice() {
            [] => taken(None, &pattern.event),
            states => states
                .iter()
                .all(|state| taken(Some(state), &pattern.event)),
        })
}

/// Adds the parameters, networks and messages of `base` that `items` does not declare again.
pub fn import(items: &mut File, mut base: File) {
    base.retain(|written| {
        let name = written.item.shared_name();
        name.is_some() && items.iter().all(|own| own.item.shared_name() != name)
    });
    let is_heading =
        |item: &Item| item.shared_name().is_none() && !matches!(item, Item::Machine(_));
    let mut top = items
        .iter()
        .take_while(|written| is_heading(&written.item))
        .count();
    for written in base {
        // A parameter must follow those that it is computed from, which may be declared again.
        let needs = |earlier: &Written<Item>| match (&written.item, &earlier.item) {
            (Item::Param(_, value), Item::Param(name, _)) => mentions(value, &name.text),
            _ => false,
        };
        let place = match items[top..].iter().rposition(needs) {
            Some(last) => top + last + 1,
            None => top,
        };
        top += usize::from(place == top);
        items.insert(place, written);
    }
}

fn mentions(constant: &Expr, parameter: &str) -> bool {
    match &constant.kind {
        ExprKind::Name(name) => name == parameter,
        ExprKind::Binary(_, left, right) => mentions(left, parameter) || mentions(right, parameter),
        _ => false,
    }
}

/// The text of `items`, whichever files they came from, with their comments.
pub fn write_out(sources: &Sources, items: &File) -> String {
    let mut text = String::new();
    for written in items {
        let whole = sources.text(written.text);
        let Item::Machine(machine) = &written.item else {
            text += &format!("{}\n", whole.trim_end());
            continue;
        };
        let before_name = &whole[..machine.name.span.start - written.text.start];
        let level = machine
            .level
            .as_ref()
            .map(|level| format!(" per {}", level.text))
            .unwrap_or_default();
        let banked = if machine.banked { " banked" } else { "" };
        text += &format!("{before_name}{}{level}{banked} {{\n", machine.name.text);
        for member in &machine.members {
            text += &format!("{}\n", sources.text(member.text).trim_end());
        }
        text += "}\n";
    }
    text
}
