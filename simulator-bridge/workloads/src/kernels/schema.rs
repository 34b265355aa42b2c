//! The keys of a launch file, as TOML has them. Each value keeps its place, for messages.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

pub(super) type Entry = Spanned<Value>;
pub(super) type Section<T> = BTreeMap<Spanned<String>, T>;

/// What is read first, so that a file of another version or kind is not blamed for its keys.
#[derive(Deserialize)]
pub(super) struct Preamble {
    pub version: Option<Entry>,
    pub ptx: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "version")]
    _version: Value,
    #[serde(rename = "ptx")]
    _ptx: Value,
    pub summary: Option<String>,
    pub repeat: Option<Entry>,
    #[serde(default)]
    pub parameters: Section<Entry>,
    #[serde(default)]
    pub values: Section<Entry>,
    #[serde(default)]
    pub buffers: Section<Buffer>,
    #[serde(default)]
    pub variables: Section<Buffer>,
    #[serde(default)]
    pub launch: Vec<Launch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    pub size: Option<Entry>,
    pub count: Option<Entry>,
    #[serde(rename = "type")]
    pub ty: Option<Spanned<String>>,
    pub place: Option<Entry>,
    pub init: Option<Entry>,
    pub expect: Option<Entry>,
    pub tolerance: Option<Spanned<f64>>,
    pub save: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launch {
    pub kernel: Spanned<String>,
    pub grid: Entry,
    pub block: Entry,
    #[serde(default)]
    pub args: Vec<Entry>,
    pub shared: Option<Entry>,
    pub registers: Option<Entry>,
    pub on: Option<Entry>,
    pub repeat: Option<Entry>,
    #[serde(default)]
    pub with_previous: bool,
    #[serde(default)]
    pub keep_scopes: bool,
}

/// The entries of a section, in the order of the file.
pub(super) fn in_order<T>(section: Section<T>) -> Vec<(Spanned<String>, T)> {
    let mut entries = Vec::from_iter(section);
    entries.sort_by_key(|it| it.0.span().start);
    entries
}
