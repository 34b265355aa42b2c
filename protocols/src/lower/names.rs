//! Name resolution: finding a name among the known ones, and refusing one that is taken.

use crate::syntax::ast::Name;
use crate::syntax::problem::Problem;

/// Names that expressions give a meaning of their own.
pub const RESERVED: [&str; 14] = [
    "sender",
    "parent",
    "children",
    "self",
    "memory",
    "none",
    "nothing",
    "true",
    "false",
    "every_word",
    "now",
    "local",
    "not",
    "max",
];

/// The meaning of `name` in a table of spellings. Errors call it a `what`.
pub fn resolve_keyword<T: Copy>(
    name: &Name,
    what: &str,
    known: &[(&str, T)],
) -> Result<T, Problem> {
    resolve(name, what, known.iter().map(|entry| entry.0)).map(|index| known[index].1)
}

/// The position of `name` among the `known` names. Errors call it a `what`.
pub fn resolve<'a>(
    name: &Name,
    what: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, Problem> {
    known
        .clone()
        .position(|known| known == name.text)
        .ok_or_else(|| Problem::unknown(name.span, what, &name.text, known))
}

pub fn require_unique<'a>(
    name: &Name,
    mut taken: impl Iterator<Item = &'a str>,
) -> Result<(), Problem> {
    if taken.any(|taken| taken == name.text) {
        let message = format!("the name `{}` is already taken", name.text);
        return Err(Problem::new(name.span, message).hint("choose another"));
    }
    Ok(())
}
