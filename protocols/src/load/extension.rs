//! Inheritance for `extends`, by merging syntax trees before they are lowered.

use crate::ir::Level;
use crate::syntax::ast::{
    self, Expr, ExprKind, File, Handler, Item, Machine, Member, Name, Spanned,
};
use crate::syntax::problem::Problem;
use crate::syntax::source_map::SourceMap;

/// Gives `machine` the members of the machine `name` in `base`. Its own declarations replace those
/// of the same name, and its own handlers are tried first.
pub fn extend(machine: &mut Machine, base: &File, name: &Name) -> Result<(), Problem> {
    let machines = ast::machines(base);
    let Some(base) = machines.clone().find(|base| base.name.text == name.text) else {
        let known = machines.map(|machine| machine.name.text.as_str());
        return Err(Problem::unknown(name.span, "machine", &name.text, known));
    };
    if machine.level.is_none() {
        machine.level.clone_from(&base.level);
        machine.banked |= base.banked;
        machine.by_region = machine.by_region.or(base.by_region);
    }
    let mut own = std::mem::take(&mut machine.members);
    let mut inherited_handlers = Vec::new();
    let is_core = machine
        .level
        .as_ref()
        .is_some_and(|it| it.text == Level::Core.name());
    let inherits_issue = is_core && !own.iter().any(|it| matches!(it.item, Member::Issue(_)));
    for spanned in &base.members {
        match (&spanned.item, spanned.item.name()) {
            (Member::Handler(handler), _) if is_overridden(handler, &own) => {}
            (Member::Issue(_), _) if !inherits_issue => {}
            (_, None) => inherited_handlers.push(spanned.clone()),
            (_, Some(name)) => {
                let replacement = own
                    .iter()
                    .position(|mine| mine.item.name().is_some_and(|n| n.text == name.text));
                machine
                    .members
                    .push(replacement.map_or_else(|| spanned.clone(), |index| own.remove(index)));
            }
        }
    }
    machine
        .members
        .extend(own.into_iter().chain(inherited_handlers));
    Ok(())
}

/// Whether unguarded handlers among `own` take every state and event of `handler`.
fn is_overridden(handler: &Handler, own: &[Spanned<Member>]) -> bool {
    let taken = |state: Option<&Name>, event: &Name| {
        own.iter().any(|spanned| {
            matches!(&spanned.item, Member::Handler(mine) if mine.guard.is_none()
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

/// Adds the constants, networks, events and regions of `base` that `items` does not declare again.
pub fn import(items: &mut File, mut base: File) {
    base.retain(|spanned| {
        let name = spanned.item.inherited_name();
        name.is_some() && items.iter().all(|own| own.item.inherited_name() != name)
    });
    let is_header =
        |item: &Item| item.inherited_name().is_none() && !matches!(item, Item::Machine(_));
    let mut top = items
        .iter()
        .take_while(|spanned| is_header(&spanned.item))
        .count();
    for spanned in base {
        // A parameter must follow those that it is computed from, which may be declared again.
        let needs = |earlier: &Spanned<Item>| match (&spanned.item, &earlier.item) {
            (Item::Param(_, value), Item::Param(name, _)) => mentions(value, &name.text),
            _ => false,
        };
        let place = match items[top..].iter().rposition(needs) {
            Some(last) => top + last + 1,
            None => top,
        };
        top += usize::from(place == top);
        items.insert(place, spanned);
    }
}

/// Whether a constant expression names `parameter`. Lowering refuses the other kinds of expression.
fn mentions(constant: &Expr, parameter: &str) -> bool {
    if let ExprKind::Binary(_, left, right) = &constant.kind {
        return mentions(left, parameter) || mentions(right, parameter);
    }
    if let ExprKind::Call(call) = &constant.kind {
        return call.args.iter().any(|it| mentions(it, parameter));
    }
    matches!(&constant.kind, ExprKind::Name(name) if name == parameter)
}

/// The text of `items`, whichever files they came from, with their comments.
pub fn flatten(sources: &SourceMap, items: &File) -> String {
    let mut text = String::new();
    for spanned in items {
        let whole = sources.text(spanned.span);
        let Item::Machine(machine) = &spanned.item else {
            text += &format!("{}\n", whole.trim_end());
            continue;
        };
        let before_name = &whole[..machine.name.span.start - spanned.span.start];
        let level = machine
            .level
            .as_ref()
            .map(|level| format!(" per {}", level.text))
            .unwrap_or_default();
        let banked = if machine.banked { " banked" } else { "" };
        let by_region = machine.by_region.map_or("", |_| " by region");
        text += &format!(
            "{before_name}{}{level}{banked}{by_region} {{\n",
            machine.name.text
        );
        for member in &machine.members {
            text += &format!("{}\n", sources.text(member.span).trim_end());
        }
        text += "}\n";
    }
    text
}
