//! Macro definitions, from a test's preamble or from a file of macros.

use std::collections::HashMap;

use cohesim_protocols::ir::Origin;

use super::aliases::Aliases;
use super::error::{ParseError, excerpt};
use super::text::{is_identifier, is_name_character, split_instruction, strip_comments};
use crate::dialect::macro_file::Macros;

pub(super) const MAX_DEPTH: usize = 16;
pub(super) const MAX_LINE_BYTES: usize = 1024;
const MAX_INCLUDES: usize = 16;

/// Gives the file that an `include` names, or else why not.
pub(crate) type Includer<'a> = &'a dyn Fn(&str) -> Result<Macros, String>;

/// The macros and aliases of one test.
#[derive(Default)]
pub(super) struct Definitions {
    pub macros: HashMap<String, Macro>,
    pub aliases: Aliases,
}

pub(super) struct Macro {
    pub parameters: Vec<String>,
    pub body: Vec<BodyLine>,
}

pub(super) struct BodyLine {
    pub origin: Origin,
    pub text: String,
    /// The body of the loop, if the text is the heading of a `for`.
    pub body: Option<Vec<BodyLine>>,
}

/// A line number and what is wrong there.
type LineError = (usize, String);

/// A line's first word in lower case, and the rest.
pub(super) fn split_keyword(line: &str) -> (String, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_ascii_lowercase(), rest.trim())
}

fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|line| line.trim().trim_end_matches(';'));
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

impl Definitions {
    /// Reads what precedes a test's initial state. Other tools keep notes there, which are skipped.
    pub fn read(preamble: &str, test: &str, includer: Includer) -> Result<Self, LineError> {
        let mut definitions = Self::default();
        let (mut lines, mut includes) = (numbered(preamble).skip(1), 0);
        while let Some((number, line)) = lines.next() {
            match split_keyword(line) {
                (word, name) if word == "include" => {
                    includes += 1;
                    if includes > MAX_INCLUDES {
                        let cause =
                            format!("the test is over the limit of {MAX_INCLUDES} includes");
                        return Err((number, cause));
                    }
                    let included = includer(name).and_then(|file| definitions.include(&file));
                    included.map_err(|cause| (number, cause))?;
                }
                _ => _ = definitions.define((number, line), &mut lines, test)?,
            }
        }
        Ok(definitions)
    }

    fn include(&mut self, file: &Macros) -> Result<(), String> {
        let place = |(number, cause): LineError| format!("{}:{number}: {cause}", file.name());
        let (text, _) = strip_comments(file.text()).map_err(|error| match error {
            ParseError::Malformed { line, message } => place((line, message)),
            other => other.to_string(),
        })?;
        if text.trim().is_empty() {
            return Err(place((1, "the file has no macros".to_owned())));
        }
        let mut lines = numbered(&text);
        while let Some(line) = lines.next() {
            if !self.define(line, &mut lines, file.name()).map_err(place)? {
                let found = excerpt(line.1);
                let cause = format!("expected `macro` or `alias`, found `{found}`");
                return Err(place((line.0, cause)));
            }
        }
        Ok(())
    }

    /// Reads a definition if `line` starts one, and says whether it did.
    /// A later macro replaces an earlier one of its name.
    fn define(
        &mut self,
        (number, line): (usize, &str),
        lines: &mut dyn Iterator<Item = (usize, &str)>,
        file: &str,
    ) -> Result<bool, LineError> {
        let (word, rest) = split_keyword(line);
        match word.as_str() {
            "macro" => {
                let (name, parameters) = split_instruction(rest);
                if !parameters.iter().chain([&name]).all(|it| is_identifier(it)) {
                    return Err((number, "write `macro NAME A, B`, or `macro NAME`".into()));
                }
                let definition = Macro {
                    parameters: parameters.into_iter().map(str::to_owned).collect(),
                    body: block(number, lines, file, 0)?,
                };
                self.macros.insert(name.to_ascii_lowercase(), definition);
            }
            "alias" => self.aliases.define(rest).map_err(|cause| (number, cause))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.macros.is_empty() && self.aliases.is_empty()
    }

    /// `text` with each `table[x]` made the one name `table_x`, and each alias resolved.
    pub fn flatten_subscripts(&self, text: &str) -> String {
        let resolve = |out: &mut String, start: usize| {
            let name = out.split_off(start);
            out.push_str(self.aliases.resolve(&name));
        };
        let (mut out, mut open) = (String::new(), Vec::new());
        // Where the name that is being read begins.
        let mut start = 0;
        for next in text.chars() {
            if is_name_character(next) {
                out.push(next);
                continue;
            }
            if next == '[' && start < out.len() && open.len() < MAX_DEPTH {
                open.push(start);
                out.push('_');
            } else {
                resolve(&mut out, start);
                match open.pop_if(|_| next == ']') {
                    Some(table) => resolve(&mut out, table),
                    None => out.push(next),
                }
            }
            start = out.len();
        }
        resolve(&mut out, start);
        out
    }
}

/// The lines up to the `end` of what began at line `start`.
fn block(
    start: usize,
    lines: &mut dyn Iterator<Item = (usize, &str)>,
    file: &str,
    depth: usize,
) -> Result<Vec<BodyLine>, LineError> {
    let mut body_lines = Vec::new();
    while let Some((number, line)) = lines.next() {
        let (word, rest) = split_keyword(line);
        let (text, body) = match word.as_str() {
            "end" if rest.is_empty() => return Ok(body_lines),
            "macro" => break,
            _ if line.len() > MAX_LINE_BYTES => {
                let cause = format!("the line is over the limit of {MAX_LINE_BYTES} bytes");
                return Err((number, cause));
            }
            "for" if depth == MAX_DEPTH => return Err((number, too_deep())),
            "for" => (rest, Some(block(number, lines, file, depth + 1)?)),
            _ => (line, None),
        };
        body_lines.push(BodyLine {
            origin: Origin::new(file, number),
            text: text.to_owned(),
            body,
        });
    }
    Err((start, "this is never closed; add `end`".to_owned()))
}

pub(super) fn too_deep() -> String {
    format!("macros and `for` are nested over the limit of {MAX_DEPTH} deep; does one call itself?")
}
