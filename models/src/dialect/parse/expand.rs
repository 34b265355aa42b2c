//! Macro expansion by textual substitution, within limits on depth and size.

use cohesim_protocols::ir::Origin;
use itertools::Itertools;

use super::macros::{BodyLine, Definitions, MAX_DEPTH, MAX_LINE_BYTES, split_keyword, too_deep};
use super::text::{is_identifier, is_name_character, split_guard, split_instruction, split_label};

/// The most lines and rounds of `for` in one thread, once its macros are expanded.
const MAX_LINES: usize = 4096;

/// A result whose error has the line at fault, which may be in a macro.
type Expanded<T> = Result<T, (Origin, String)>;

/// An instruction or a label, with no macro left in it.
pub(super) struct ExpandedLine {
    pub text: String,
    pub origin: Origin,
    /// The line's row, then its place in each macro and its round in each `for`. Threads in
    /// lockstep run the lines with equal paths together.
    pub path: Vec<usize>,
}

/// Each name with what it stands for, the innermost last.
type Bindings<'a> = [(&'a str, &'a str)];

fn substituted(text: &str, bindings: &Bindings) -> String {
    let pieces = text
        .split_inclusive(|c| !is_name_character(c))
        .flat_map(|piece| {
            let (name, rest) =
                piece.split_at(piece.trim_end_matches(|c| !is_name_character(c)).len());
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
    /// The lines and rounds so far, which count towards [`MAX_LINES`].
    work: usize,
    pub lines: Vec<ExpandedLine>,
}

impl<'d> Expander<'d> {
    pub fn new(definitions: &'d Definitions, cells: &[&str], declared: &[String]) -> Self {
        let calls = (cells.iter()).map(|cell| split_instruction(split_label(cell).1));
        let calls = calls.filter(|call| definitions.macros.contains_key(&call.0.to_lowercase()));
        let arguments = calls
            .flat_map(|call| call.1)
            .map(|it| definitions.flatten_subscripts(it));
        Self {
            definitions,
            words: (arguments.filter(|it| declared.contains(it)).unique()).collect(),
            path: Vec::new(),
            work: 0,
            lines: Vec::new(),
        }
    }

    /// Expands the cell of one row.
    pub fn cell(&mut self, row: usize, text: &str, origin: &Origin) -> Expanded<()> {
        self.path = vec![row];
        self.line(text, origin, &[])
    }

    fn line(&mut self, text: &str, origin: &Origin, bindings: &Bindings) -> Expanded<()> {
        self.spend(origin)?;
        let (label, instruction) = split_label(text);
        if let Some(label) = label {
            self.emit(
                format!("{}:", self.definitions.flatten_subscripts(label)),
                origin,
            );
        }
        let (guard, instruction) = split_guard(instruction);
        let guard = match guard {
            Some(guard) => format!("@{} ", self.resolved(guard, bindings, origin)?),
            None => String::new(),
        };
        let (name, rest) = split_keyword(instruction);
        let rest = self.resolved(rest, bindings, origin)?;
        let Some(called) = self.definitions.macros.get(&name) else {
            if !name.is_empty() || !guard.is_empty() {
                self.emit(
                    format!("{guard}{name} {rest}").trim_end().to_owned(),
                    origin,
                );
            }
            return Ok(());
        };
        if !guard.is_empty() {
            let cause =
                format!("the macro `{name}` cannot be predicated; branch round it with `bra`");
            return Err((origin.clone(), cause));
        }
        let arguments = rest.split(',').map(str::trim).filter(|it| !it.is_empty());
        let parameters = called.parameters.iter().map(String::as_str);
        if arguments.clone().count() != parameters.len() {
            let form = format!("{name} {}", parameters.format(", "));
            let form = form.trim_end();
            let cause = format!("`{name}` has the wrong operands; write `{form}`");
            return Err((origin.clone(), cause));
        }
        self.body_lines(&called.body, &parameters.zip(arguments).collect_vec())
    }

    fn body_lines(&mut self, body_lines: &[BodyLine], bindings: &Bindings) -> Expanded<()> {
        for (index, item) in body_lines.iter().enumerate() {
            self.path.push(index);
            match &item.body {
                None => self.line(&item.text, &item.origin, bindings)?,
                Some(body) => self.repeat(item, body, bindings)?,
            }
            self.path.pop();
        }
        Ok(())
    }

    /// Expands `for NAME in [sorted] LIST`, where the list is `words` or a name subscripted by
    /// that.
    fn repeat(&mut self, item: &BodyLine, body: &[BodyLine], bindings: &Bindings) -> Expanded<()> {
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
                let usage =
                    "write `for W in words`, or a form such as `for L in sorted lock[words]`";
                return Err((item.origin.clone(), usage.to_owned()));
            }
        };
        let mut members = Vec::new();
        for word in &self.words {
            let bindings = [bindings, &[("words", word), ("WORDS", word)]].concat();
            members.push(self.resolved(list, &bindings, &item.origin)?);
        }
        if heading.len() == 4 {
            members.sort();
        }
        for (round, member) in members.iter().unique().enumerate() {
            self.spend(&item.origin)?;
            self.path.push(round);
            self.body_lines(body, &[bindings, &[(name, member)]].concat())?;
            self.path.pop();
        }
        Ok(())
    }

    fn resolved(&self, text: &str, bindings: &Bindings, origin: &Origin) -> Expanded<String> {
        let short = |text: String| (text.len() <= MAX_LINE_BYTES).then_some(text);
        short(substituted(text, bindings))
            .and_then(|text| short(self.definitions.flatten_subscripts(&text)))
            .ok_or_else(|| {
                let cause = format!("the line expands past the limit of {MAX_LINE_BYTES} bytes");
                (origin.clone(), cause)
            })
    }

    fn spend(&mut self, origin: &Origin) -> Expanded<()> {
        self.work += 1;
        if self.path.len() > MAX_DEPTH {
            Err((origin.clone(), too_deep()))
        } else if self.work > MAX_LINES {
            let cause =
                format!("the thread expands past the limit of {MAX_LINES} lines; shorten it");
            Err((origin.clone(), cause))
        } else {
            Ok(())
        }
    }

    fn emit(&mut self, text: String, origin: &Origin) {
        self.lines.push(ExpandedLine {
            text,
            origin: origin.clone(),
            path: self.path.clone(),
        });
    }
}
