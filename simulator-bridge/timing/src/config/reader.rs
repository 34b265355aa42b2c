//! Typed access to the keys of a system file, with deferred error reporting.

use std::collections::BTreeSet;

use super::entries::{Entries, Entry, suggest};
use super::units::Parsed;
use crate::error::SystemError;

/// A reader keeps going after a problem, so that a misspelt key is reported as unknown, rather than
/// the intended key as missing.
pub(super) struct Reader<'a> {
    entries: &'a Entries,
    asked: Vec<String>,
    problem: Option<SystemError>,
}

impl<'a> Reader<'a> {
    pub fn new(entries: &'a Entries) -> Self {
        Self {
            entries,
            asked: Vec::new(),
            problem: None,
        }
    }

    pub fn optional<T>(&mut self, key: &str, parse: impl Fn(&str) -> Parsed<T>) -> Option<T> {
        self.asked.push(key.to_owned());
        let parsed = parse(&self.entries.values.get(key)?.text);
        parsed.map_err(|cause| self.refuse(key, cause)).ok()
    }

    /// Reads a key that must be there. After a problem, the value returned is only a placeholder.
    pub fn required<T: Default>(&mut self, key: &str, parse: impl Fn(&str) -> Parsed<T>) -> T {
        if !self.entries.values.contains_key(key) {
            let fix = "add it, or begin with `extends = \"tsm\"`";
            self.refuse(key, format!("`{key}` is missing; {fix}"));
        }
        self.optional(key, parse).unwrap_or_default()
    }

    pub fn refuse(&mut self, key: &str, cause: String) {
        let (place, cause) = match self.entries.values.get(key) {
            Some(Entry { text, place }) => (place.clone(), format!("{key} = {text}: {cause}")),
            None => (self.entries.file.clone(), cause),
        };
        self.problem
            .get_or_insert(SystemError::Invalid { place, cause });
    }

    /// The names that follow `section.` in any key.
    pub fn children(&self, section: &str) -> Vec<&'a str> {
        let keys = self.entries.values.keys();
        let rests = keys.filter_map(|key| key.strip_prefix(section)?.strip_prefix('.'));
        let mut names: Vec<_> = rests.filter_map(|rest| rest.split('.').next()).collect();
        names.dedup();
        names
    }

    /// Fails with the first problem so far.
    pub fn check(&mut self) -> Result<(), SystemError> {
        self.problem.take().map_or(Ok(()), Err)
    }

    /// Gives the keys that were asked for, or fails if the file has any other.
    pub fn keys(&self) -> Result<Vec<String>, SystemError> {
        let asked: BTreeSet<_> = self.asked.iter().collect();
        let mut written = self.entries.values.iter();
        let Some((key, entry)) = written.find(|(key, _)| !asked.contains(key)) else {
            return Ok(self.asked.clone());
        };
        let split = |key: &'_ str| key.rfind('.').map_or(0, |dot| dot + 1);
        let (section, name) = key.split_at(split(key));
        let known = self.asked.iter().map(String::as_str);
        let siblings = known.clone().filter(|key| key[..split(key)] == *section);
        let siblings: Vec<_> = siblings.map(|key| &key[section.len()..]).collect();
        let hint = if siblings.is_empty() {
            suggest(key, known.collect())
        } else {
            suggest(name, siblings)
        };
        Err(SystemError::Invalid {
            place: entry.place.clone(),
            cause: format!("unknown key `{key}`; {hint}"),
        })
    }
}
