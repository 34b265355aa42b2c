//! Finding, reading and compiling a protocol's text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cohesim_specs::{PROTOCOLS, YARDSTICKS};

use crate::diagnostic::{Diagnostic, Problem, Sources, Span, nearest};
use crate::ir::Protocol;
use crate::mutation::{self, Mutant};
use crate::syntax::ast::{self, Item};
use crate::{inherit, lower, syntax};

/// The largest protocol file, in bytes.
const SIZE_LIMIT: u64 = 1 << 20;
/// How many diagnostics are worth showing at once.
const DIAGNOSTIC_LIMIT: usize = 20;
/// How many files one protocol may draw on through `extends`.
const FILE_LIMIT: usize = 32;

/// Why there is no protocol.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It is neither built in nor a file.
    #[error("`{name}` is neither a built-in protocol nor a file; {hint}")]
    #[non_exhaustive]
    NotFound {
        /// What was asked for.
        name: String,
        /// A likely fix.
        hint: String,
    },
    /// The file cannot be read, or is past the size limit.
    #[error("cannot read {}: {cause}", .path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// The text has errors.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
    Invalid(Vec<Diagnostic>),
    /// A setting names no parameter.
    #[doc(hidden)]
    #[error("the protocol has no parameter `{0}`")]
    UnknownParameter(String),
}

/// A protocol, with the warnings about its text.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The lowered form.
    pub protocol: Protocol,
    /// Names that are declared and never used.
    pub warnings: Vec<Diagnostic>,
}

/// A protocol's parsed text, with what it extends written in.
#[derive(Clone, Debug)]
pub struct Source {
    sources: Sources,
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
        match read(path) {
            Ok(text) => Loader::default().source(&name, &text, Some(path)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let hint = match nearest(&name, Self::built_in()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!(
                        "the built-in ones are {}",
                        Self::built_in().collect::<Vec<_>>().join(", ")
                    ),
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
        Loader::default().source(file, text, None)
    }

    /// The names of the built-in protocols.
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        PROTOCOLS.iter().map(|(name, _)| name)
    }

    /// The comment on the file's first line.
    pub fn summary(&self) -> &str {
        let first = self.sources.0[0].1.lines().next();
        first
            .and_then(|line| line.strip_prefix("//"))
            .unwrap_or_default()
            .trim()
    }

    /// The names that settings may give values to.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|written| match &written.item {
            Item::Param(name, _) => Some(name.text.as_str()),
            _ => None,
        })
    }

    /// Checks and lowers it, with `settings` in place of those parameters' own values.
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
                warnings: diagnostics(&self.sources, warnings, false),
            }),
            Err(errors) => Err(LoadError::Invalid(diagnostics(&self.sources, errors, true))),
        }
    }

    /// The name of its file, as diagnostics give it.
    pub fn file(&self) -> &str {
        &self.sources.0[0].0
    }

    /// The files that it may have come from: its own, and those that it extends.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.0.iter().map(|(name, _)| name.into())
    }

    /// Its single edits, with the parameters of `compiled`: each `send`, `perform`, `patch` or
    /// assignment dropped, each condition dropped, and each ordered network unordered.
    pub fn mutants<'a>(&'a self, compiled: &'a Protocol) -> Vec<Mutant<'a>> {
        mutation::mutants(&self.sources, &self.items, &compiled.params)
    }

    /// One file that stands alone and means the same.
    pub fn standalone(&self) -> String {
        match self.sources.0.as_slice() {
            [(_, text)] => text.clone(),
            _ => inherit::write_out(&self.sources, &self.items),
        }
    }

    /// As [`Source::standalone`], with the values that its parameters have in `compiled`.
    pub fn with_parameters(&self, compiled: &Protocol) -> String {
        // One may follow from an earlier one, so each is judged with those set.
        let mut written_out = Vec::new();
        let mut so_far = self.compile(&written_out);
        for param in &compiled.params {
            if !(so_far.as_ref()).is_ok_and(|it| it.protocol.params.contains(param)) {
                written_out.push(param.clone());
                so_far = self.compile(&written_out);
            }
        }
        self.rewritten(|item| {
            let Item::Param(name, value) = item else {
                return None;
            };
            let param = written_out.iter().find(|param| param.0 == name.text)?;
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
        let items = syntax::parse(0, &text, &mut Vec::new());
        for (span, new) in items.iter().rev().filter_map(|written| edit(&written.item)) {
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

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(SIZE_LIMIT + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > SIZE_LIMIT {
        return Err(io::Error::other(
            "it is larger than 1 MiB, the limit for a protocol",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn diagnostics(sources: &Sources, mut problems: Vec<Problem>, are_errors: bool) -> Vec<Diagnostic> {
    problems.sort_by_key(|problem| (problem.span.file, problem.span.start));
    // A handler is lowered once for each of its states, and one mistake needs one message.
    problems.dedup_by_key(|problem| problem.span);
    problems.truncate(DIAGNOSTIC_LIMIT);
    problems
        .into_iter()
        .map(|problem| Diagnostic::new(sources, problem, are_errors))
        .collect()
}

/// Parses a file and those that it extends.
#[derive(Default)]
struct Loader {
    sources: Sources,
    problems: Vec<Problem>,
    /// The files being parsed, outermost first.
    open: Vec<PathBuf>,
}

impl Loader {
    fn source(mut self, file: &str, text: &str, path: Option<&Path>) -> Result<Source, LoadError> {
        let items = self.parse(file, text, path);
        if self.problems.is_empty() {
            Ok(Source {
                sources: self.sources,
                items,
            })
        } else {
            Err(LoadError::Invalid(diagnostics(
                &self.sources,
                self.problems,
                true,
            )))
        }
    }

    fn parse(&mut self, file: &str, text: &str, path: Option<&Path>) -> ast::File {
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let mut items = syntax::parse(self.sources.0.len(), &text, &mut self.problems);
        self.sources.0.push((file.to_owned(), text));
        // Extending compares and copies members, so it must not meet too many.
        if let Err(problem) = lower::within_limits(&items) {
            self.problems.push(problem);
            return Vec::new();
        }
        let outer = self.open.len();
        self.open.extend(path.map(Path::to_owned));
        let mut bases: Vec<(String, ast::File)> = Vec::new();
        for written in &mut items {
            let Item::Machine(machine) = &mut written.item else {
                continue;
            };
            let Some((protocol, base_machine)) = machine.base.take() else {
                continue;
            };
            if bases.iter().all(|(name, _)| *name != protocol.text) {
                match self.base(&protocol, path) {
                    Ok(base) => bases.push((protocol.text.clone(), base)),
                    Err(problem) => self.problems.push(problem),
                }
            }
            if let Some((_, base)) = bases.iter().find(|(name, _)| *name == protocol.text) {
                self.problems
                    .extend(inherit::extend(machine, base, &base_machine).err());
            }
        }
        self.open.truncate(outer);
        for (_, base) in bases {
            inherit::import(&mut items, base);
        }
        items
    }

    /// The protocol called `name`: the file of that name beside `from`, or else the built-in one.
    fn base(&mut self, name: &ast::Name, from: Option<&Path>) -> Result<ast::File, Problem> {
        if self.sources.0.len() == FILE_LIMIT {
            return Err(Problem::new(
                name.span,
                format!("`extends` draws on more than {FILE_LIMIT} files"),
            ));
        }
        let file = format!("{}.coh", name.text);
        let beside = from
            .map(|from| from.with_file_name(&file))
            .filter(|path| path.exists());
        match (beside, PROTOCOLS.get(&name.text)) {
            (Some(path), _) if !self.open.contains(&path) => {
                let text = read(&path).map_err(|cause| {
                    Problem::new(
                        name.span,
                        format!("cannot read {}: {cause}", path.display()),
                    )
                })?;
                Ok(self.parse(&path.to_string_lossy(), &text, Some(&path)))
            }
            (_, Some(text)) => Ok(self.parse(&file, text, None)),
            (Some(_), None) => Err(Problem::new(
                name.span,
                format!("`{}` extends itself", name.text),
            )),
            (None, None) => Err(Problem::unknown(
                name.span,
                "protocol",
                &name.text,
                Source::built_in(),
            )),
        }
    }
}
