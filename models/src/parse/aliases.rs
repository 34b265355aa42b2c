//! Subscripted names that a test has made one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::text::is_identifier;

const MAX_ALIASES: usize = 256;
const MAX_ALIAS_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Aliases {
    /// Each name that gave way, and the one that stands for its whole class.
    kept: BTreeMap<String, String>,
    subscripts: BTreeSet<String>,
    count: usize,
}

impl Aliases {
    /// Reads `NEW, OLD`, and joins their classes under the name that `OLD`'s has.
    pub fn define(&mut self, text: &str) -> Result<(), String> {
        self.count += 1;
        if self.count > MAX_ALIASES {
            return Err(format!(
                "the test is over the limit of {MAX_ALIASES} aliases"
            ));
        } else if text.len() > MAX_ALIAS_BYTES {
            return Err(format!(
                "the alias is over the limit of {MAX_ALIAS_BYTES} bytes"
            ));
        }
        let Some((Some(new), Some(old))) = text.split(',').map(subscripted).collect_tuple() else {
            let usage = "write `alias NEW, OLD` with one subscript on each, such as `alias lock[y], lock[x]`";
            return Err(usage.to_owned());
        };
        let [new, old] = [new, old].map(|(table, subscript)| {
            self.subscripts.insert(subscript.to_owned());
            self.resolve(&format!("{table}_{subscript}")).to_owned()
        });
        if new != old {
            for kept in self.kept.values_mut().filter(|kept| **kept == new) {
                kept.clone_from(&old);
            }
            self.kept.insert(new, old);
        }
        // A subscript is resolved before its table, so such an alias would never be met.
        match self
            .subscripts
            .iter()
            .find(|it| self.kept.contains_key(*it))
        {
            Some(name) => Err(format!(
                "`{name}` is both an alias and the subscript of one; write `{}` as the subscript",
                self.resolve(name)
            )),
            None => Ok(()),
        }
    }

    /// The name under which `name` is kept.
    pub fn resolve<'n>(&'n self, name: &'n str) -> &'n str {
        self.kept.get(name).map_or(name, String::as_str)
    }

    /// The other names of what is kept as `name`.
    pub fn of<'n>(&'n self, name: &'n str) -> impl Iterator<Item = &'n str> {
        let pairs = self.kept.iter().filter(move |(_, kept)| *kept == name);
        pairs.map(|(alias, _)| alias.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// The parts of `table[subscript]`.
fn subscripted(text: &str) -> Option<(&str, &str)> {
    let (table, subscript) = text.trim().strip_suffix(']')?.split_once('[')?;
    let is_name = is_identifier(table) && is_identifier(&format!("_{subscript}"));
    (is_name && !subscript.is_empty()).then_some((table, subscript))
}
