//! Recursive loading of a file and of the files that it extends.

use std::io;
use std::path::{Path, PathBuf};

use cohesim_specs::PROTOCOLS;
use cohesim_text::file::read_text;

use super::diagnostic::LoadError;
use super::extension;
use crate::syntax::ast::{self, Item};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::SourceMap;
use crate::{lower, syntax};

const MAX_FILE_MIB: u64 = 1;
/// How many files one protocol may draw on through `extends`.
const MAX_FILES: usize = 32;

pub fn read(path: &Path) -> io::Result<String> {
    read_text(path, MAX_FILE_MIB)
}

/// Parses `text`, which diagnostics call `file`, and merges in what it extends. Only if it has a
/// `path` can that be another file.
pub fn load(
    file: &str,
    text: &str,
    path: Option<&Path>,
) -> Result<(SourceMap, ast::File), LoadError> {
    let mut loader = Loader::default();
    let items = loader.parse(file, text, path);
    match loader.problems.is_empty() {
        true => Ok((loader.sources, items)),
        false => Err(LoadError::invalid(&loader.sources, loader.problems)),
    }
}

#[derive(Default)]
struct Loader {
    sources: SourceMap,
    problems: Vec<Problem>,
    /// The files being parsed, outermost first.
    open: Vec<PathBuf>,
}

impl Loader {
    fn parse(&mut self, file: &str, text: &str, path: Option<&Path>) -> ast::File {
        let mut items = syntax::parse(&mut self.sources, file, text, &mut self.problems);
        // Extending compares and copies members, so it must not meet too many.
        if let Err(problem) = lower::check_size(&items) {
            self.problems.push(problem);
            return Vec::new();
        }
        let outer = self.open.len();
        self.open.extend(path.map(Path::to_owned));
        let mut bases: Vec<(String, ast::File)> = Vec::new();
        for spanned in &mut items {
            let Item::Machine(machine) = &mut spanned.item else {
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
                    .extend(extension::extend(machine, base, &base_machine).err());
            }
        }
        self.open.truncate(outer);
        for (_, base) in bases {
            extension::import(&mut items, base);
        }
        items
    }

    /// Parses the protocol `name`: the file of that name beside `from`, or else the built-in one.
    fn base(&mut self, name: &ast::Name, from: Option<&Path>) -> Result<ast::File, Problem> {
        if self.sources.files.len() == MAX_FILES {
            let message = format!("`extends` draws on more than {MAX_FILES} files");
            return error(name.span, message);
        }
        let file = format!("{}.coh", name.text);
        let beside = from
            .map(|from| from.with_file_name(&file))
            .filter(|path| path.exists());
        match (beside, PROTOCOLS.get(&name.text)) {
            (Some(path), _) if !self.open.contains(&path) => {
                let text = read(&path).map_err(|cause| {
                    let message = format!("cannot read {}: {cause}", path.display());
                    Problem::new(name.span, message)
                })?;
                Ok(self.parse(&path.to_string_lossy(), &text, Some(&path)))
            }
            (_, Some(text)) => Ok(self.parse(&file, text, None)),
            (Some(_), None) => error(name.span, format!("`{}` extends itself", name.text)),
            (None, None) => {
                let known = PROTOCOLS.iter().map(|(name, _)| name);
                Err(Problem::unknown(name.span, "protocol", &name.text, known))
            }
        }
    }
}
