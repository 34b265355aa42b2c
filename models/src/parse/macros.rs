//! Macros: what stands between a test's title and its initial state, and what a call expands to.

use std::collections::HashMap;

use itertools::Itertools;

use super::aliases::Aliases;
use super::text::{self, is_identifier, split_instruction};
use super::{ParseError, split_label};
use crate::Macros;

const MAX_DEPTH: usize = 16;
/// The most lines and rounds of `for` in one thread, once its macros are expanded.
const MAX_LINES: usize = 4096;
const MAX_LINE_BYTES: usize = 1024;
const MAX_INCLUDES: usize = 16;

/// Gives the file that an `include` names, or else why not.
pub(crate) type Includer<'a> = &'a dyn Fn(&str) -> Result<Macros, String>;

/// The macros and aliases of one test.
#[derive(Default)]
pub(super) struct Definitions {
    macros: HashMap<String, Macro>,
    pub aliases: Aliases,
}

struct Macro {
    parameters: Vec<String>,
    body: Vec<Item>,
}

struct Item {
    source: String,
    text: String,
    /// Present if the text is the heading of a `for`.
    body: Option<Vec<Item>>,
}

/// An instruction or a label, with no macro left in it.
pub(super) struct Line {
    pub text: String,
    pub source: String,
    /// Its row, then its place in each macro and its round in each `for`. Threads in lockstep run
    /// the lines with equal paths together.
    pub path: Vec<usize>,
}

/// A line number and what is wrong there.
type Flaw = (usize, String);

/// A line's first word in lower case, and the rest.
fn keyword(line: &str) -> (String, &str) {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_ascii_lowercase(), rest.trim())
}

fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|line| line.trim().trim_end_matches(';'));
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

impl Definitions {
    /// Reads what precedes a test's initial state. Other tools keep notes there, which are skipped.
    pub fn read(preamble: &str, test: &str, includer: Includer) -> Result<Self, Flaw> {
        let mut definitions = Self::default();
        let (mut lines, mut includes) = (numbered(preamble).skip(1), 0);
        while let Some((number, line)) = lines.next() {
            match keyword(line) {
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
        let place = |(number, cause): Flaw| format!("{}:{number}: {cause}", file.name());
        let (text, _) = text::without_remarks(file.text()).map_err(|error| match error {
            ParseError::Malformed { line, message } => place((line, message)),
            other => other.to_string(),
        })?;
        if text.trim().is_empty() {
            return Err(place((1, "the file has no macros".to_owned())));
        }
        let mut lines = numbered(&text);
        while let Some(line) = lines.next() {
            if !self.define(line, &mut lines, file.name()).map_err(place)? {
                let found = text::excerpt(line.1);
                let cause = format!("expected `macro` or `alias`, found `{found}`");
                return Err(place((line.0, cause)));
            }
        }
        Ok(())
    }

    /// Says whether `line` starts a definition. A later macro replaces an earlier one of its name.
    fn define(
        &mut self,
        (number, line): (usize, &str),
        lines: &mut dyn Iterator<Item = (usize, &str)>,
        file: &str,
    ) -> Result<bool, Flaw> {
        let (word, rest) = keyword(line);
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
    fn joined(&self, text: &str) -> String {
        let resolve = |out: &mut String, start: usize| {
            let name = out.split_off(start);
            out.push_str(self.aliases.resolve(&name));
        };
        let (mut out, mut open) = (String::new(), Vec::new());
        // Where the name that is being read begins.
        let mut start = 0;
        for next in text.chars() {
            if in_name(next) {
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

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The lines up to the `end` of what began at line `start`.
fn block(
    start: usize,
    lines: &mut dyn Iterator<Item = (usize, &str)>,
    file: &str,
    depth: usize,
) -> Result<Vec<Item>, Flaw> {
    let mut items = Vec::new();
    while let Some((number, line)) = lines.next() {
        let (word, rest) = keyword(line);
        let (text, body) = match word.as_str() {
            "end" if rest.is_empty() => return Ok(items),
            "macro" => break,
            _ if line.len() > MAX_LINE_BYTES => {
                let cause = format!("the line is over the limit of {MAX_LINE_BYTES} bytes");
                return Err((number, cause));
            }
            "for" if depth == MAX_DEPTH => return Err((number, too_deep())),
            "for" => (rest, Some(block(number, lines, file, depth + 1)?)),
            _ => (line, None),
        };
        items.push(Item {
            source: format!("{file}:{number}"),
            text: text.to_owned(),
            body,
        });
    }
    Err((start, "this is never closed; add `end`".to_owned()))
}

fn too_deep() -> String {
    format!("macros and `for` are nested over the limit of {MAX_DEPTH} deep; does one call itself?")
}

/// Each name with what it stands for, the innermost last.
type Bindings<'a> = [(&'a str, &'a str)];

fn substituted(text: &str, bindings: &Bindings) -> String {
    let pieces = text.split_inclusive(|c| !in_name(c)).flat_map(|piece| {
        let (name, rest) = piece.split_at(piece.trim_end_matches(|c| !in_name(c)).len());
        let bound = bindings.iter().rfind(|binding| binding.0 == name);
        [bound.map_or(name, |binding| binding.1), rest]
    });
    // One piece more than a line may have bytes is enough for it to be refused.
    let pieces = pieces.filter(|piece| !piece.is_empty());
    pieces.take(MAX_LINE_BYTES + 1).collect()
}

/// Expands the cells of one thread.
pub(super) struct Expander<'d> {
    definitions: &'d Definitions,
    /// The declared locations that the thread gives to macros, in the order in which it does.
    words: Vec<String>,
    path: Vec<usize>,
    work: usize,
    pub lines: Vec<Line>,
}

impl<'d> Expander<'d> {
    pub fn new(definitions: &'d Definitions, cells: &[&str], declared: &[String]) -> Self {
        let calls = (cells.iter()).map(|cell| split_instruction(split_label(cell).1));
        let calls = calls.filter(|call| definitions.macros.contains_key(&call.0.to_lowercase()));
        let arguments = calls
            .flat_map(|call| call.1)
            .map(|it| definitions.joined(it));
        Self {
            definitions,
            words: (arguments.filter(|it| declared.contains(it)).unique()).collect(),
            path: Vec::new(),
            work: 0,
            lines: Vec::new(),
        }
    }

    /// A fault is given with the source of the line that has it.
    pub fn cell(&mut self, row: usize, text: &str, source: &str) -> Result<(), String> {
        self.path = vec![row];
        self.line(text, source, &[])
    }

    fn line(&mut self, text: &str, source: &str, bindings: &Bindings) -> Result<(), String> {
        self.spend(source)?;
        let (label, instruction) = split_label(text);
        if let Some(label) = label {
            self.emit(format!("{}:", self.definitions.joined(label)), source);
        }
        let (name, rest) = keyword(instruction);
        let rest = self.resolved(rest, bindings, source)?;
        let Some(called) = self.definitions.macros.get(&name) else {
            if !name.is_empty() {
                self.emit(format!("{name} {rest}").trim_end().to_owned(), source);
            }
            return Ok(());
        };
        let arguments = rest.split(',').map(str::trim).filter(|it| !it.is_empty());
        let parameters = called.parameters.iter().map(String::as_str);
        if arguments.clone().count() != parameters.len() {
            let form = format!("{name} {}", parameters.format(", "));
            let form = form.trim_end();
            return Err(format!(
                "{source}: `{name}` has the wrong operands; write `{form}`"
            ));
        }
        self.items(&called.body, &parameters.zip(arguments).collect_vec())
    }

    fn items(&mut self, items: &[Item], bindings: &Bindings) -> Result<(), String> {
        for (index, item) in items.iter().enumerate() {
            self.path.push(index);
            match &item.body {
                None => self.line(&item.text, &item.source, bindings)?,
                Some(body) => self.repeat(item, body, bindings)?,
            }
            self.path.pop();
        }
        Ok(())
    }

    /// `for NAME in [sorted] LIST`, where the list is `words` or a name subscripted by that.
    fn repeat(&mut self, item: &Item, body: &[Item], bindings: &Bindings) -> Result<(), String> {
        let heading = item.text.split_whitespace().collect_vec();
        let lower = heading.iter().map(|it| it.to_lowercase()).collect_vec();
        let lower = lower.iter().map(String::as_str).collect_vec();
        let (name, list) = match lower[..] {
            [_, "in", list] | [_, "in", "sorted", list]
                if is_identifier(heading[0]) && (list == "words" || list.contains("[words]")) =>
            {
                (heading[0], heading[heading.len() - 1])
            }
            _ => {
                return Err(format!(
                    "{}: write `for W in words`, or a form such as `for L in sorted lock[words]`",
                    item.source
                ));
            }
        };
        let mut members = Vec::new();
        for word in &self.words {
            let bindings = [bindings, &[("words", word), ("WORDS", word)]].concat();
            members.push(self.resolved(list, &bindings, &item.source)?);
        }
        if heading.len() == 4 {
            members.sort();
        }
        for (round, member) in members.iter().unique().enumerate() {
            self.spend(&item.source)?;
            self.path.push(round);
            self.items(body, &[bindings, &[(name, member)]].concat())?;
            self.path.pop();
        }
        Ok(())
    }

    fn resolved(&self, text: &str, bindings: &Bindings, source: &str) -> Result<String, String> {
        let short = |text: String| (text.len() <= MAX_LINE_BYTES).then_some(text);
        short(substituted(text, bindings))
            .and_then(|text| short(self.definitions.joined(&text)))
            .ok_or_else(|| {
                format!("{source}: the line expands past the limit of {MAX_LINE_BYTES} bytes")
            })
    }

    fn spend(&mut self, source: &str) -> Result<(), String> {
        self.work += 1;
        if self.path.len() > MAX_DEPTH {
            Err(format!("{source}: {}", too_deep()))
        } else if self.work > MAX_LINES {
            Err(format!(
                "{source}: the thread expands past the limit of {MAX_LINES} lines; shorten it"
            ))
        } else {
            Ok(())
        }
    }

    fn emit(&mut self, text: String, source: &str) {
        self.lines.push(Line {
            text,
            source: source.to_owned(),
            path: self.path.clone(),
        });
    }
}
