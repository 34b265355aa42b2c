//! A protocol's parsed text, and what can be made from it.

use std::io;
use std::path::{Path, PathBuf};

use annotate_snippets::Level;
use cohesim_specs::{PROTOCOLS, YARDSTICKS};
use cohesim_text::file::LINE_BREAK;
use cohesim_text::name::nearest;
use itertools::Itertools;

use super::diagnostic::{Diagnostic, LoadError};
use super::mutation::{self, Mutant};
use super::{extension, loader};
use crate::ir::Protocol;
use crate::syntax::ast::{self, Item};
use crate::syntax::source_map::{SourceMap, Span};
use crate::{lower, syntax};

/// A protocol, with the warnings about its text.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The lowered form.
    pub protocol: Protocol,
    /// Names that are declared and never used.
    pub warnings: Vec<Diagnostic>,
}

/// A protocol's parsed text, merged with what it extends.
#[derive(Clone, Debug)]
pub struct Source {
    sources: SourceMap,
    items: ast::File,
}

impl Source {
    /// Opens a built-in protocol by its name, or a file by its path.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = name_or_path.as_ref();
        let name = path.to_string_lossy();
        if let Some(text) = PROTOCOLS.get(&name).or_else(|| YARDSTICKS.get(&name)) {
            return Self::from_text(&format!("{}.coh", name.to_lowercase()), text);
        }
        match loader::read(path) {
            Ok(text) => Self::load(&name, &text, Some(path)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let file = format!("{name}.coh");
                let file = Some(file.as_str()).filter(|it| Path::new(it).is_file());
                let hint = match file.or_else(|| nearest(&name, Self::built_in())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("the built-in ones are {}", Self::built_in().join(", ")),
                };
                Err(LoadError::NotFound {
                    name: name.into_owned(),
                    hint,
                })
            }
            Err(cause) => Err(LoadError::Unreadable {
                path: path.to_owned(),
                cause,
            }),
        }
    }

    /// Parses text, which may extend only built-in protocols. Diagnostics call it `file`.
    pub fn from_text(file: &str, text: &str) -> Result<Self, LoadError> {
        Self::load(file, text, None)
    }

    fn load(file: &str, text: &str, path: Option<&Path>) -> Result<Self, LoadError> {
        let (sources, items) = loader::load(file, text, path)?;
        Ok(Self { sources, items })
    }

    /// The names of the built-in protocols.
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        PROTOCOLS.iter().map(|(name, _)| name)
    }

    /// The comment on the file's first line.
    pub fn summary(&self) -> &str {
        let first = self.sources.files[0].text.split(LINE_BREAK).next();
        first
            .and_then(|line| line.strip_prefix("//"))
            .unwrap_or_default()
            .trim()
    }

    /// The names that settings may give values to.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|spanned| match &spanned.item {
            Item::Param(name, _) => Some(name.text.as_str()),
            _ => None,
        })
    }

    /// Checks and lowers the protocol, with `settings` in place of those parameters' own values.
    pub fn compile(&self, settings: &[(String, i64)]) -> Result<Compiled, LoadError> {
        if let Some((key, _)) = settings
            .iter()
            .find(|(key, _)| self.parameters().all(|known| known != key))
        {
            return Err(LoadError::UnknownParameter(key.clone()));
        }
        match lower::protocol(&self.sources, &self.items, settings) {
            Ok((protocol, warnings)) => Ok(Compiled {
                protocol,
                warnings: Diagnostic::all(&self.sources, warnings, Level::WARNING),
            }),
            Err(errors) => Err(LoadError::invalid(&self.sources, errors)),
        }
    }

    /// The name of the protocol's file, as diagnostics give it.
    pub fn file(&self) -> &str {
        &self.sources.files[0].name
    }

    /// The files that the protocol may have come from: its own, and those that it extends.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.files.iter().map(|file| (&file.name).into())
    }

    /// The protocol's single edits, with the parameters of `compiled`: a statement, a condition, a
    /// term or a member dropped, a scope narrowed, two statements swapped, a region cut down to a line,
    /// or a network unordered.
    pub fn mutants<'a>(&'a self, compiled: &'a Protocol) -> Vec<Mutant<'a>> {
        mutation::mutants(&self.sources, &self.items, &compiled.params)
    }

    /// The text of one file that extends nothing and means the same.
    pub fn standalone(&self) -> String {
        match self.sources.files.as_slice() {
            [file] => file.text.clone(),
            _ => extension::flatten(&self.sources, &self.items),
        }
    }

    /// As [`Source::standalone`], with the values that its parameters have in `compiled`.
    pub fn with_parameters(&self, compiled: &Protocol) -> String {
        // A parameter may be computed from earlier ones, so its text is replaced only if it still
        // has the wrong value once theirs are.
        let mut overrides = Vec::new();
        let mut so_far = self.compile(&overrides);
        for param in &compiled.params {
            if !(so_far.as_ref()).is_ok_and(|it| it.protocol.params.contains(param)) {
                overrides.push(param.clone());
                so_far = self.compile(&overrides);
            }
        }
        self.rewritten(|item| {
            let Item::Param(name, value) = item else {
                return None;
            };
            let param = overrides.iter().find(|param| param.0 == name.text)?;
            Some((value.span, param.1.to_string()))
        })
    }

    /// As [`Source::standalone`], for a protocol called `name`.
    pub fn renamed(&self, name: &str) -> Result<String, LoadError> {
        self.compile(&[])?;
        Ok(self.rewritten(|item| match item {
            Item::Protocol(old) => Some((old.span, name.to_owned())),
            _ => None,
        }))
    }

    fn rewritten(&self, edit: impl Fn(&Item) -> Option<(Span, String)>) -> String {
        let mut text = self.standalone();
        let items = syntax::parse(&mut SourceMap::default(), "", &text, &mut Vec::new());
        for (span, new) in items.iter().rev().filter_map(|spanned| edit(&spanned.item)) {
            text.replace_range(span.start..span.end, &new);
        }
        text
    }
}

impl Protocol {
    /// Opens and compiles a built-in protocol or a file.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Ok(Source::open(name_or_path)?.compile(&[])?.protocol)
    }

    /// Compiles text.
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        Ok(Source::from_text("protocol.coh", text)?
            .compile(&[])?
            .protocol)
    }
}
