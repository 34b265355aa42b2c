//! What follows the program: `locations`, `filter` and the quantified condition.

use super::text::{self, Parsed, expected, malformed, number, unsupported};
use super::{Dialect, Reader};
use crate::spelling::COMPARISONS;
use crate::{Condition, Quantifier, Side, Variable};

const MAX_DEPTH: usize = 64;

/// Where the program in `text` ends.
pub(super) fn start(text: &str) -> usize {
    let mut offset = 0;
    for piece in text.split_inclusive(['\n', ';']) {
        let opens = |word| eat(&mut { piece }, word);
        if !piece.contains('|')
            && [
                "locations",
                "filter",
                "exists",
                "forall",
                "final",
                "~",
                "not exists",
                "scopes",
                "regions",
            ]
            .into_iter()
            .any(opens)
        {
            break;
        }
        offset += piece.len();
    }
    offset
}

/// Moves past `token` if it is next, and is not the start of a longer name.
fn eat(rest: &mut &str, token: &str) -> bool {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    *rest = rest.trim_start();
    match rest.split_at_checked(token.len()) {
        Some((next, after))
            if next.eq_ignore_ascii_case(token)
                && !(token.ends_with(in_name) && after.starts_with(in_name)) =>
        {
            *rest = after;
            true
        }
        _ => false,
    }
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let text = rest.trim_start();
    let (taken, after) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    *rest = after;
    taken
}

/// A number or a variable, which may have spaces around its `:`.
fn atom<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_start();
    let in_name = |c: char| c.is_ascii_alphanumeric() || "_-%".contains(c);
    let bracketed = eat(rest, "[");
    take_while(rest, in_name);
    if bracketed {
        eat(rest, "]");
    } else if eat(rest, ":") {
        take_while(rest, in_name);
    }
    text[..text.len() - rest.len()].trim_end()
}

impl<'a> Reader<'a> {
    pub(super) fn claim(&mut self, text: &'a str) -> Parsed<'a, ()> {
        let rest = &mut text.trim_end();
        loop {
            if eat(rest, "locations") {
                self.shown(rest)?;
            } else if self.test.filter.is_none() && eat(rest, "filter") {
                self.test.filter = Some(self.disjunction(rest, 0)?);
            } else if !eat(rest, ";") {
                break;
            }
        }
        if rest.is_empty() && !self.test.shown.is_empty() {
            return Ok(());
        }
        let negated = eat(rest, "~") || eat(rest, "not");
        let old_form = !negated && eat(rest, "final");
        self.test.quantifier = if old_form || eat(rest, "exists") {
            if negated {
                Quantifier::NotExists
            } else {
                Quantifier::Exists
            }
        } else if !negated && eat(rest, "forall") {
            Quantifier::ForAll
        } else if eat(&mut { *rest }, "scopes") || eat(&mut { *rest }, "regions") {
            return unsupported(rest, "section");
        } else {
            return expected(rest, "`exists`, `~exists` or `forall` and a condition");
        };
        self.test.condition = self.disjunction(rest, 0)?;
        eat(rest, ";");
        if rest.trim().is_empty() || old_form && eat(rest, "with") {
            return Ok(());
        }
        expected(rest.trim_start(), "`/\\`, `\\/` or the end of the file")
    }

    fn shown(&mut self, rest: &mut &'a str) -> Parsed<'a, ()> {
        if !eat(rest, "[") {
            return expected(rest, "a list such as `[x; 0:r0;]`");
        }
        while !eat(rest, "]") {
            let variable = self.observable(atom(rest))?;
            self.test.shown.push(variable);
            let _ = eat(rest, ";") || eat(rest, ",");
        }
        Ok(())
    }

    fn observable(&mut self, name: &'a str) -> Parsed<'a, Variable> {
        match self.variable(name)? {
            Variable::Register(thread, register) if self.pointee(thread, register).is_some() => {
                unsupported(name, "address as a value")
            }
            variable => Ok(variable),
        }
    }

    fn disjunction(&mut self, rest: &mut &'a str, depth: usize) -> Parsed<'a, Condition> {
        let mut alternatives = Vec::new();
        loop {
            let mut parts = vec![self.factor(rest, depth)?];
            while eat(rest, "/\\") || eat(rest, "&&") {
                parts.push(self.factor(rest, depth)?);
            }
            alternatives.push(Condition::joined(parts, Condition::All));
            if !eat(rest, "\\/") && !eat(rest, "||") {
                break;
            }
        }
        let condition = Condition::joined(alternatives, Condition::Any);
        if !eat(rest, "=>") {
            return Ok(condition);
        }
        Ok(Condition::Any(vec![
            Condition::Not(Box::new(condition)),
            self.disjunction(rest, depth + 1)?,
        ]))
    }

    fn factor(&mut self, rest: &mut &'a str, depth: usize) -> Parsed<'a, Condition> {
        if depth > MAX_DEPTH {
            return malformed(
                rest,
                format!("the condition is nested over the limit of {MAX_DEPTH} deep; flatten it"),
            );
        }
        if eat(rest, "not") || eat(rest, "~") {
            return Ok(Condition::Not(Box::new(self.factor(rest, depth + 1)?)));
        }
        if eat(rest, "(") {
            let inner = self.disjunction(rest, depth + 1)?;
            return if eat(rest, ")") {
                Ok(inner)
            } else {
                expected(rest, "`/\\`, `\\/` or `)`")
            };
        }
        if eat(rest, "true") {
            return Ok(Condition::All(Vec::new()));
        }
        if eat(rest, "false") {
            return Ok(Condition::Any(Vec::new()));
        }
        let left = self.side(rest)?;
        let from_operator = rest.trim_start();
        let Some(how) = COMPARISONS.read(take_while(rest, |c| "=!<>".contains(c))) else {
            return expected(from_operator, "`=` or `!=`");
        };
        // To herd7, a bare name on the right is that location's address.
        let right = atom(&mut { *rest });
        if self.dialect != Dialect::Ptx && text::is_identifier(right) {
            return unsupported(right, "address as a value");
        }
        Ok(Condition::Compare(left, how, self.side(rest)?))
    }

    fn side(&mut self, rest: &mut &'a str) -> Parsed<'a, Side> {
        match atom(rest) {
            "" => expected(rest, "a variable or a number"),
            text if text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                && !text.contains(':') =>
            {
                number(text).map(Side::Constant)
            }
            text => self.observable(text).map(Side::Variable),
        }
    }
}
