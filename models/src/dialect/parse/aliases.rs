//! Aliases: equivalence classes of subscripted names, each with one representative.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::text::is_identifier;

const MAX_ALIASES: usize = 256;
const MAX_ALIAS_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Aliases {
    /// Each name that is not its class's representative, with that representative.
    representatives: BTreeMap<String, String>,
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
            for known in self
                .representatives
                .values_mut()
                .filter(|known| **known == new)
            {
                known.clone_from(&old);
            }
            self.representatives.insert(new, old);
        }
        // A subscript is resolved before its table, so such an alias would never be met.
        match self
            .subscripts
            .iter()
            .find(|it| self.representatives.contains_key(*it))
        {
            Some(name) => Err(format!(
                "`{name}` is both an alias and the subscript of one; write `{}` as the subscript",
                self.resolve(name)
            )),
            None => Ok(()),
        }
    }

    /// The representative of the class of `name`.
    pub fn resolve<'n>(&'n self, name: &'n str) -> &'n str {
        self.representatives.get(name).map_or(name, String::as_str)
    }

    /// The other names in the class that `name` represents.
    pub fn of<'n>(&'n self, name: &'n str) -> impl Iterator<Item = &'n str> {
        let pairs = self
            .representatives
            .iter()
            .filter(move |(_, known)| *known == name);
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
