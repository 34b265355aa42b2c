//! The parser of the X86, X86_64 and PTX dialects of `.litmus` files.

mod aliases;
mod architecture;
mod claim;
mod columns;
pub mod error;
mod expand;
mod macros;
mod marks;
mod mnemonic;
mod ptx;
mod ptx_arithmetic;
mod reader;
mod sections;
mod text;
mod x86;
mod x86_lowering;

use self::architecture::Dialect;
use self::error::{ParseError, Problem};
use self::macros::Includer;
use self::reader::Reader;
use self::text::strip_comments_while_closed;
use crate::dialect::macro_file::Macros;
use crate::test::Test;

/// Whether the title of a `.litmus` file names X86 or X86_64.
pub(crate) fn has_x86_title(source: &str) -> bool {
    let (text, mut reader) = (strip_comments_while_closed(source).0, Reader::new());
    reader.title(&text).is_ok() && reader.dialect != Dialect::Ptx
}

impl Test {
    /// Reads the text of a `.litmus` file. It may include only built-in macros.
    pub fn parse(source: &str) -> Result<Self, ParseError> {
        Self::including(source, &|name| {
            Macros::built_in(name).ok_or_else(|| format!("there are no built-in macros `{name}`"))
        })
    }

    /// As [`Test::parse`], with `macros` in place of whatever the test includes.
    #[doc(hidden)]
    pub fn parse_with(source: &str, macros: &Macros) -> Result<Self, ParseError> {
        Self::including(source, &|_| Ok(macros.clone()))
    }

    pub(crate) fn including(source: &str, includer: Includer) -> Result<Self, ParseError> {
        let mut test = Self::unpruned(source, includer)?;
        match test.has_properties() {
            true => test.prune(),
            false => test.threads.iter_mut().for_each(|it| it.provenance.clear()),
        }
        Ok(test)
    }

    fn unpruned(source: &str, includer: Includer) -> Result<Self, ParseError> {
        let (text, summary, unclosed) = strip_comments_while_closed(source);
        let mut reader = Reader::new();
        reader.test.summary = summary;
        if let Some(error) = unclosed {
            // Another dialect has other comments: `(*` in C begins a dereference.
            return Err(match reader.title(&text) {
                Err(other @ Problem::Unsupported(..)) => other.locate(&text, reader.test.name),
                _ => error,
            });
        }
        match reader.file(text.trim_end(), includer) {
            Ok(()) => Ok(reader.test),
            Err(fault) => Err(Problem::locate(fault, &text, reader.test.name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use cohesim_specs::{MACROS, TRANSACTIONS};
    use itertools::iproduct;
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use crate::dialect::macro_file::Macros;
    use crate::operational::cursor::Cursor;
    use crate::test::{Instruction, Test, Thread, Value};

    /// What others can see of a thread's first steps, when memory returns arbitrary values.
    fn visible_steps(thread: &Thread, seed: u64) -> Vec<Instruction<Value>> {
        let (mut cursor, mut seen) = (Cursor::new(thread), Vec::new());
        while seen.len() < 80
            && let Some(instruction) = cursor.step(thread)
        {
            if let (Some(to), Some(_)) = (instruction.output(), instruction.location()) {
                let pick = xxh3_64_with_seed(&seen.len().to_le_bytes(), seed) % 8;
                cursor.registers[to.0] = [0, 0, 0, 0, 1, 2, 4, 0x10000][pick as usize];
            }
            if instruction.operation().is_some() || matches!(instruction, Instruction::Mark(_)) {
                seen.push(instruction);
            }
        }
        seen
    }

    #[test]
    fn pruning_changes_no_access_and_no_mark() {
        for ((_, text), (name, macros)) in
            iproduct!(TRANSACTIONS.iter(), MACROS.iter().collect::<Vec<_>>())
        {
            let whole = Test::unpruned(text, &|_| Ok(Macros::new(name, macros))).unwrap();
            let mut pruned = whole.clone();
            pruned.prune();
            for (whole, pruned) in whole.threads.iter().zip(&pruned.threads) {
                assert!(name == "global-lock" || pruned.code.len() < whole.code.len());
                for seed in 0..100 {
                    assert_eq!(
                        visible_steps(whole, seed),
                        visible_steps(pruned, seed),
                        "{name}"
                    );
                }
            }
        }
    }
}
