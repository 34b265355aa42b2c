//! Loading a system file as a flat map of dotted keys, each with the place where it was written.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use cohesim_specs::{PROTOCOLS, SYSTEMS};
use cohesim_text::file::read_text;
use cohesim_text::name::nearest;
use toml::de::{DeTable, DeValue};

use crate::error::SystemError;

const LARGEST_FILE_MIB: u64 = 1;
const DEEPEST_EXTENSION: usize = 16;
const MOST_KEYS: usize = 4096;
/// The limit on a key in bytes, counting the names of its sections.
const LONGEST_KEY: usize = 128;
/// The place of a key that no file gave.
const SET: &str = "--set";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub text: String,
    /// Where the key was written: `file:line`, or `--set`.
    pub place: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entries {
    pub file: String,
    /// The comment on the first line.
    pub summary: String,
    pub files: Vec<PathBuf>,
    pub values: BTreeMap<String, Entry>,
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
        match read_text(&path, LARGEST_FILE_MIB) {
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
                cause: format!(
                    "{}; {}",
                    error.message(),
                    likely_fix(line.unwrap_or_default())
                ),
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

    /// The keys that [`Self::set`] gave, with their values.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let set = self.values.iter().filter(|(_, entry)| entry.place == SET);
        set.map(|(key, entry)| (key.clone(), entry.text.clone()))
            .collect()
    }

    pub fn set(&mut self, key: &str, text: &str) {
        let entry = Entry {
            text: text.trim().to_owned(),
            place: SET.to_owned(),
        };
        self.values.insert(key.to_owned(), entry);
    }
}

/// Suggests a fix for a line that is not TOML. Pasted text often brings invisible characters.
fn likely_fix(line: &str) -> String {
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

pub(super) fn suggest(name: &str, known: Vec<&str>) -> String {
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", known.join(", ")),
    }
}
