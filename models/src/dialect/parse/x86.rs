//! The instructions of the X86 and X86_64 dialects.

use super::architecture::{Dialect, x86_register};
use super::error::{Parsed, malformed, unsupported};
use super::reader::Reader;
use super::text::{inside, is_identifier, number, split_instruction};
use super::x86_lowering::{Argument, Flag, Lowering};
use crate::test::{Comparison, Instruction, Type};

const MNEMONICS: [&str; 22] = [
    "mov", "xchg", "xadd", "cmpxchg", "cmp", "test", "add", "sub", "and", "or", "xor", "imul",
    "shl", "sal", "inc", "dec", "neg", "not", "mfence", "sfence", "lfence", "nop",
];

pub(super) fn reads_flags(instruction: &str) -> bool {
    conditional(&split_instruction(instruction).0.to_ascii_lowercase()).is_some()
}

/// Splits `jne`, `cmovl` and the like into the stem, what it tests, when it acts, and when it does
/// not.
fn conditional(mnemonic: &str) -> Option<(&'static str, Flag, Comparison, Comparison)> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let (stem, code) = ["j", "cmov"]
        .into_iter()
        .find_map(|stem| Some((stem, mnemonic.strip_prefix(stem)?)))?;
    let (flag, when, unless) = match code.strip_prefix('n').unwrap_or(code) {
        "e" | "z" => (Flag::Result, Equal, NotEqual),
        "s" => (Flag::Result, Less, GreaterOrEqual),
        "l" => (Flag::Order, Less, GreaterOrEqual),
        "le" => (Flag::Order, LessOrEqual, Greater),
        "g" => (Flag::Order, Greater, LessOrEqual),
        "ge" => (Flag::Order, GreaterOrEqual, Less),
        _ => return None,
    };
    Some(if code.starts_with('n') {
        (stem, flag, unless, when)
    } else {
        (stem, flag, when, unless)
    })
}

/// Whether two operands are spelt only as the other dialect spells them, and so were meant in its
/// order. herd7 takes some mixtures, and for those the title decides.
fn is_other_syntax(dialect: Dialect, operands: &[&str]) -> bool {
    let &[first, second] = operands else {
        return false;
    };
    let is_register = |text: &str| x86_register(Dialect::X86_64, text).is_some();
    let intel = (operands.iter()).any(|it| it.starts_with('[') || is_register(it));
    // herd7's X86 has `(EAX)` for `[EAX]`.
    let in_parentheses = |name| dialect == Dialect::X86_64 || !is_register(name);
    let att = (operands.iter()).any(|it| {
        it.strip_prefix('%').is_some_and(is_register)
            || inside(it, '(', ')').is_some_and(in_parentheses)
    });
    let (own, other, source) = match dialect {
        Dialect::X86 => (intel, att, second),
        _ => (att, intel, first),
    };
    other && !own && number(source.trim_start_matches('$')).is_err()
}

impl<'a> Reader<'a> {
    pub(super) fn x86(&mut self, thread: usize, text: &'a str, keep_flags: bool) -> Parsed<'a, ()> {
        let dialect = self.dialect_of(thread);
        let unprefixed = text
            .split_once([' ', '\t', ';'])
            .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("lock"));
        let (word, operands) = split_instruction(
            unprefixed.map_or(text, |(_, rest)| rest.trim_start_matches([' ', '\t', ';'])),
        );
        let lower = word.to_ascii_lowercase();
        let conditional = conditional(&lower);

        if let (&[label], None) = (&operands[..], unprefixed)
            && (lower == "jmp" || matches!(conditional, Some(("j", ..))))
        {
            let target = self.jump_to(thread, Some(label));
            let mut code = Lowering {
                thread: &mut self.test.threads[thread],
                keep_flags,
                locked: false,
                ty: Type::Untyped,
            };
            match conditional {
                Some((_, flag, when, _)) => code.branch_on_flags(flag, when, target),
                None => code.push(Instruction::Jump { target }),
            }
            return Ok(());
        }

        let (name, mut width) = match (lower.strip_suffix('l'), lower.strip_suffix('q')) {
            _ if MNEMONICS.contains(&lower.as_str()) || conditional.is_some() => {
                (lower.as_str(), None)
            }
            (Some(stem), _) if MNEMONICS.contains(&stem) => (stem, Some(4)),
            (_, Some(stem)) if MNEMONICS.contains(&stem) => (stem, Some(8)),
            _ if lower == "pause" => ("nop", None),
            _ => return unsupported(word, "instruction"),
        };
        if name != "xchg" && is_other_syntax(dialect, &operands) {
            let [syntax, own, place, other, example] = match dialect {
                Dialect::X86 => ["AT&T", "X86", "first", "X86_64", "MOV [x],EAX"],
                _ => ["Intel", "X86_64", "last", "X86", "movl %eax,(x)"],
            };
            let change = match self.dialect == dialect {
                true => format!("the title to `{other}`"),
                false => format!("the thread to `P{thread}@{}`", other.to_lowercase()),
            };
            return malformed(
                text,
                format!(
                    "this is {syntax} syntax, but {own} puts the destination {place}; change {change}, or write as in `{example}`"
                ),
            );
        }
        let mut arguments = Vec::new();
        for operand in operands {
            arguments.push(self.argument(thread, operand, &mut width)?);
        }
        if dialect == Dialect::X86_64 {
            arguments.reverse();
        }
        let ty = match (dialect, width) {
            (_, Some(8)) => Type::Signed(64),
            (Dialect::X86, _) => Type::Signed(32),
            // A 32-bit result clears the upper half of its register.
            (_, Some(_)) => Type::Unsigned(32),
            (_, None) => Type::Untyped,
        };
        for (place, operand) in arguments.iter().enumerate() {
            if let Argument::Memory(location) = *operand {
                let writes = ["xchg", "xadd", "cmpxchg"].contains(&name)
                    || place == 0 && !["cmp", "test"].contains(&name);
                self.note_access(location, ty, writes, text)?;
            }
        }

        let mut code = Lowering {
            thread: &mut self.test.threads[thread],
            keep_flags,
            locked: unprefixed.is_some(),
            ty,
        };
        let lockable = !["mov", "cmp", "test"].contains(&name)
            && (arguments.iter()).any(|it| matches!(it, Argument::Memory(_)));
        if code.locked && !lockable {
            let cause = "`lock` needs an instruction that reads and writes memory; remove it";
            return malformed(text, cause);
        }
        let done = match (conditional, &arguments[..]) {
            (Some(("cmov", flag, _, unless)), &[Argument::Register(to), from]) => {
                code.move_unless(flag, unless, to, from);
                Some(())
            }
            _ => code.instruction(name, &arguments, dialect.accumulator()),
        };
        let hint =
            "check their number, and their order: X86 puts the destination first and X86_64 last";
        let cause = || format!("`{word}` cannot take these operands; {hint}");
        done.map_or_else(|| malformed(text, cause()), Ok)
    }

    fn argument(
        &mut self,
        thread: usize,
        text: &'a str,
        width: &mut Option<u8>,
    ) -> Parsed<'a, Argument> {
        let dialect = self.dialect_of(thread);
        let as_register = |name: &str| x86_register(dialect, name.trim_start_matches('%'));
        if let Some(name) = inside(text, '[', ']').or(inside(text, '(', ')')) {
            let location = match as_register(name) {
                Some(_) => {
                    let pointer = self.register(thread, name)?;
                    self.pointee(thread, pointer)
                }
                None if is_identifier(name) => Some(self.location(name)?),
                None => None,
            };
            return location.map_or_else(
                || unsupported(text, "computed address"),
                |location| Ok(Argument::Memory(location)),
            );
        }
        if let Some((_, size)) = as_register(text) {
            width.get_or_insert(size);
            let register = self.register(thread, text)?;
            return match self.pointee(thread, register) {
                Some(_) => unsupported(text, "address as a value"),
                None => Ok(Argument::Register(register)),
            };
        }
        let digits = text.trim_start_matches('$');
        if is_identifier(digits.trim_start_matches('%'))
            || text.ends_with([')', ']'])
            || text.contains("(%")
        {
            return unsupported(text, "operand");
        }
        number(digits).map(Argument::Immediate)
    }
}
