//! A recursive-descent parser for what follows the program: `locations`, `filter` and the claim.

use super::architecture::Dialect;
use super::error::{Parsed, expected, malformed, unsupported};
use super::reader::Reader;
use super::text::{is_identifier, is_name_character, number};
use crate::dialect::spelling::{C_TYPES, COMPARISONS};
use crate::test::{Condition, Quantifier, Side, Type, Variable};

const MAX_DEPTH: usize = 64;
const CLAUSES: [&str; 8] = [
    "locations",
    "filter",
    "exists",
    "forall",
    "final",
    "~",
    "not exists",
    "(",
];
/// The sections that other tools put after the program, which look like labels.
const SECTIONS: [&str; 2] = ["scopes", "regions"];

/// Where the program in `text` ends.
pub(super) fn program_end(text: &str) -> usize {
    let mut offset = 0;
    for piece in text.split_inclusive(['\n', ';']) {
        let after = |word: &str| {
            let mut rest = piece;
            eat(&mut rest, word).then_some(rest.trim_start())
        };
        // Two bars are an empty cell in a row, but also "or" in a condition.
        let is_clause =
            |rest: &str| !rest.starts_with(':') && !rest.replace("||", "").contains('|');
        let is_section = |rest: &str| !rest.contains('|');
        if CLAUSES.into_iter().filter_map(after).any(is_clause)
            || SECTIONS.into_iter().filter_map(after).any(is_section)
        {
            break;
        }
        offset += piece.len();
    }
    offset
}

/// Moves past `token` if it is next, and is not the start of a longer name.
fn eat(rest: &mut &str, token: &str) -> bool {
    *rest = rest.trim_start();
    match rest.split_at_checked(token.len()) {
        Some((next, after))
            if next.eq_ignore_ascii_case(token)
                && !(token.ends_with(is_name_character)
                    && after.starts_with(is_name_character)) =>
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

/// Takes a number or a variable, which may have spaces around its `:`.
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
        // As in herd7, no claim is `forall true`, and a condition in parentheses alone is `exists`.
        if rest.is_empty() {
            return Ok(());
        }
        let negated = eat(rest, "~") || eat(rest, "not");
        let old_form = !negated && eat(rest, "final");
        self.test.quantifier =
            if old_form || eat(rest, "exists") || !negated && rest.starts_with('(') {
                if negated {
                    Quantifier::NotExists
                } else {
                    Quantifier::Exists
                }
            } else if !negated && eat(rest, "forall") {
                Quantifier::ForAll
            } else if SECTIONS.iter().any(|word| eat(&mut { *rest }, word)) {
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
            if let Some(ty) = C_TYPES.read(atom(&mut { *rest })) {
                atom(rest);
                self.test.declaration_mut(variable).ty = ty;
            }
            let _ = eat(rest, ";") || eat(rest, ",");
        }
        Ok(())
    }

    fn observable(&mut self, name: &'a str) -> Parsed<'a, Variable> {
        let before = self.count_variables();
        let variable = self.variable(name)?;
        if self.count_variables() > before
            && let Some(known) = self.in_other_case(variable)
        {
            let cause = format!(
                "`{name}` appears nowhere else, and differs only in letter case from `{known}`; spell them alike, or declare it in the initial state"
            );
            return malformed(name, cause);
        }
        match variable {
            Variable::Register(thread, register) if self.pointee(thread, register).is_some() => {
                unsupported(name, "address as a value")
            }
            variable => Ok(variable),
        }
    }

    fn count_variables(&self) -> usize {
        let registers = self.test.threads.iter().map(|it| it.registers.len());
        self.test.locations.len() + registers.sum::<usize>()
    }

    /// An earlier location, or register of its thread, whose name is the same but for letter case.
    fn in_other_case(&self, variable: Variable) -> Option<&str> {
        let (cells, index) = match variable {
            Variable::Register(thread, it) => (&self.test.threads[thread].registers, it.0),
            Variable::Memory(it) => (&self.test.locations, it.0),
        };
        let earlier = cells[..index].iter().map(|cell| cell.name.as_str());
        let mut names = earlier.flat_map(|name| self.aliases.of(name).chain([name]));
        names.find(|name| name.eq_ignore_ascii_case(&cells[index].name))
    }

    fn disjunction(&mut self, rest: &mut &'a str, depth: usize) -> Parsed<'a, Condition> {
        let mut alternatives = Vec::new();
        loop {
            let mut parts = vec![self.implication(rest, depth)?];
            while eat(rest, "/\\") || eat(rest, "&&") {
                parts.push(self.implication(rest, depth)?);
            }
            alternatives.push(Condition::joined(parts, Condition::All));
            if !eat(rest, "\\/") && !eat(rest, "||") {
                break;
            }
        }
        Ok(Condition::joined(alternatives, Condition::Any))
    }

    /// In herd7's grammar `=>` binds tighter than `/\` and looser than `not`, and to the right.
    fn implication(&mut self, rest: &mut &'a str, depth: usize) -> Parsed<'a, Condition> {
        let condition = self.factor(rest, depth)?;
        if !eat(rest, "=>") {
            return Ok(condition);
        }
        Ok(Condition::Any(vec![
            Condition::Not(Box::new(condition)),
            self.implication(rest, depth + 1)?,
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
        if self.dialect != Dialect::Ptx && is_identifier(right) {
            return unsupported(right, "address as a value");
        }
        let right = self.side(rest)?;
        Ok(Condition::Compare(
            left,
            how,
            right,
            self.common_type(left, right),
        ))
    }

    /// The type in which two sides are compared: that of a variable, if the other side has the same
    /// width. So `-1` and `0xffffffff` both equal a 32-bit variable of all ones, as in herd7.
    fn common_type(&self, left: Side, right: Side) -> Type {
        let mut types = [left, right].into_iter().filter_map(|side| match side {
            Side::Variable(variable) => Some(self.test.type_of(variable)),
            Side::Constant(_) => None,
        });
        let fits = |ty: &Type| {
            [left, right].iter().all(|side| match *side {
                Side::Variable(variable) => self.test.type_of(variable).bits() == ty.bits(),
                Side::Constant(value) => ty.has_room_for(value),
            })
        };
        types.find(fits).unwrap_or_default()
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
