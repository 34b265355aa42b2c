//! A system file as a flat list of dotted keys, each of which remembers where it was written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cohesim_protocols::nearest;
use cohesim_specs::{PROTOCOLS, SYSTEMS};
use toml::de::{DeTable, DeValue};

use super::units::Parsed;
use crate::SystemError;

const LARGEST_FILE: u64 = 1 << 20;
const DEEPEST_EXTENSION: usize = 16;
const MOST_KEYS: usize = 4096;
/// With the names of its sections, in bytes.
const LONGEST_KEY: usize = 128;

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    /// `file:line`, or `--set`.
    place: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entries {
    file: String,
    /// The comment on the first line.
    pub summary: String,
    pub files: Vec<PathBuf>,
    values: BTreeMap<String, Entry>,
}

impl Entries {
    pub fn open(name_or_path: &Path) -> Result<Self, SystemError> {
        Self::load(name_or_path, Path::new(""), 0)
    }

    fn load(name_or_path: &Path, folder: &Path, depth: usize) -> Result<Self, SystemError> {
        let name = name_or_path.to_string_lossy();
        if let Some(text) = SYSTEMS.get(&name) {
            return Self::parse(&format!("{name}.toml"), text, folder, depth);
        }
        let path = folder.join(name_or_path);
        match read(&path) {
            Ok(text) => {
                let folder = path.parent().unwrap_or(folder);
                let mut entries = Self::parse(&path.to_string_lossy(), &text, folder, depth)?;
                entries.files.push(path);
                Ok(entries)
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(SystemError::NotFound {
                hint: suggest(&name, SYSTEMS.iter().map(|system| system.0).collect()),
                name: name.into_owned(),
            }),
            Err(cause) => Err(SystemError::Unreadable { path, cause }),
        }
    }

    pub fn parse(file: &str, text: &str, folder: &Path, depth: usize) -> Result<Self, SystemError> {
        let ends: Vec<usize> = text.match_indices('\n').map(|end| end.0).collect();
        let place = |offset| format!("{file}:{}", ends.partition_point(|&end| end < offset) + 1);
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = text.lines().nth(ends.partition_point(|&end| end < offset));
            SystemError::Invalid {
                place: place(offset),
                cause: format!("{}; {}", error.message(), repair(line.unwrap_or_default())),
            }
        })?;
        let comment = text.lines().next().and_then(|line| line.strip_prefix('#'));
        let mut entries = Self {
            file: file.to_owned(),
            summary: comment.unwrap_or_default().trim().to_owned(),
            ..Self::default()
        };
        entries.flatten("", table.get_ref(), &place)?;
        if let Some(Entry { text, .. }) = entries.values.get_mut("protocol")
            && PROTOCOLS.get(text).is_none()
        {
            *text = folder.join(&text).to_string_lossy().into_owned();
        }
        let without = entries.values.remove("without");
        let mut inherited = BTreeMap::new();
        if let Some(Entry { text, place }) = entries.values.remove("extends") {
            let invalid = |cause| SystemError::Invalid { place, cause };
            if depth == DEEPEST_EXTENSION {
                return Err(invalid(format!(
                    "`extends` goes round in a circle, or through more than {DEEPEST_EXTENSION} files"
                )));
            }
            let base = match Self::load(Path::new(&text), folder, depth + 1) {
                Err(error @ SystemError::NotFound { .. }) => Err(invalid(error.to_string())),
                base => base,
            }?;
            (inherited, entries.files) = (base.values, base.files);
        }
        if let Some(without) = without {
            leave_out(&mut inherited, without)?;
        }
        for (key, entry) in inherited {
            entries.values.entry(key).or_insert(entry);
        }
        Ok(entries)
    }

    fn flatten(
        &mut self,
        prefix: &str,
        table: &DeTable<'_>,
        place: &impl Fn(usize) -> String,
    ) -> Result<(), SystemError> {
        for (key, value) in table {
            let place_of_key = place(key.span().start);
            let key = format!("{prefix}{}", key.get_ref().to_lowercase());
            let invalid = |cause| SystemError::Invalid {
                place: place_of_key.clone(),
                cause,
            };
            if key.len() > LONGEST_KEY {
                let cause = format!("the key is past the limit of {LONGEST_KEY} bytes");
                return Err(invalid(cause));
            } else if self.values.len() == MOST_KEYS {
                let cause = format!("the file has more than the limit of {MOST_KEYS} keys");
                return Err(invalid(cause));
            }
            let text = match value.get_ref() {
                DeValue::Table(table) => {
                    self.flatten(&format!("{key}."), table, place)?;
                    continue;
                }
                DeValue::String(text) => text.trim().to_owned(),
                DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                    .map_or_else(|_| number.to_string(), |number| number.to_string()),
                DeValue::Array(names) if key == "without" => {
                    let names = names.iter().map(|name| name.get_ref().as_str());
                    let names: Option<Vec<_>> = names.collect();
                    names
                        .ok_or_else(|| invalid("`without` lists keys, each in quotes".to_owned()))?
                        .join(",")
                }
                DeValue::Float(number) => number.to_string(),
                _ => return Err(invalid(format!("`{key}` must be a number or a string"))),
            };
            if self.values.contains_key(&key) {
                return Err(invalid(format!("`{key}` is given twice; remove one")));
            }
            let place = place_of_key;
            self.values.insert(key, Entry { text, place });
        }
        Ok(())
    }

    pub fn source(&self) -> String {
        let line = |(key, entry): (&String, &Entry)| {
            let bare = key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let key = if bare {
                key.clone()
            } else {
                toml::Value::from(key.as_str()).to_string()
            };
            format!("{key} = {}\n", toml::Value::from(entry.text.as_str()))
        };
        format!("# {}\n", self.summary) + &self.values.iter().map(line).collect::<String>()
    }

    pub fn set(&mut self, key: &str, text: &str) {
        let entry = Entry {
            text: text.trim().to_owned(),
            place: "--set".to_owned(),
        };
        self.values.insert(key.to_owned(), entry);
    }
}

/// The likely fix for a line that is not TOML. Pasted text brings marks that are hard to see.
fn repair(line: &str) -> String {
    let code = line.split('#').next().unwrap_or_default();
    let pasted = |c: &char| !c.is_ascii() && (c.is_whitespace() || "‘’“”".contains(*c));
    match code.chars().find(pasted) {
        Some(mark) => format!(
            "the line has U+{:04X}, so retype its spaces and quotes",
            u32::from(mark)
        ),
        None if code.starts_with("```") => "remove this Markdown fence".to_owned(),
        None if line.contains('\r') => "save the file with LF or CRLF line ends".to_owned(),
        None => "write `key = value`, with quotes around a value that has a unit".to_owned(),
    }
}

/// Drops the keys and sections that `without` names.
fn leave_out(values: &mut BTreeMap<String, Entry>, without: Entry) -> Result<(), SystemError> {
    for name in without
        .text
        .to_lowercase()
        .split_terminator(',')
        .map(str::trim)
    {
        let (before, section) = (values.len(), format!("{name}."));
        values.retain(|key, _| key != name && !key.starts_with(&section));
        if values.len() == before {
            return Err(SystemError::Invalid {
                place: without.place,
                cause: format!(
                    "`without` names `{name}`, which `extends` does not bring; remove it"
                ),
            });
        }
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other("a system file may have at most 1 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub(super) fn suggest(name: &str, known: Vec<&str>) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", known.join(", ")),
    }
}

/// Reads every key even after a problem, so that a misspelt key is reported as that, and not as
/// the missing key that was meant.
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

    /// After a problem the value is only a placeholder.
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

    /// Fails if a key was never asked for, and otherwise gives those that were.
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
