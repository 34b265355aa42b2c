//! Marks: assertions, and the events of a transaction's history.

use super::error::{Parsed, malformed, unsupported, wrong_operands};
use super::reader::Reader;
use super::text::{number, split_instruction};
use crate::dialect::spelling::RELATIONS;
use crate::test::{Instruction, Location, Mark};

/// Whether an instruction is one of those that [`Reader::mark`] reads.
pub(super) fn is_mark(text: &str) -> bool {
    let name = text.split(['.', ' ', '\t']).next().unwrap_or(text);
    name.eq_ignore_ascii_case("tx") || name.eq_ignore_ascii_case("assert")
}

impl<'a> Reader<'a> {
    pub(super) fn mark(&mut self, thread: usize, text: &'a str) -> Parsed<'a, ()> {
        let (word, operands) = split_instruction(text);
        let name = word.to_ascii_lowercase();
        let usage = |form: &str| wrong_operands(text, word, form);
        let assertion = name.strip_prefix("assert.");
        let assertion = assertion.and_then(|how| RELATIONS.read(how));
        let mark = match (name.as_str(), assertion, &operands[..]) {
            (_, Some(how), &[left, right]) => Mark::Assert(
                how,
                self.operand(thread, left)?,
                self.operand(thread, right)?,
            ),
            (_, Some(_), _) => return usage(" r0, 1"),
            ("tx.begin", _, []) => Mark::Begin,
            ("tx.commit", _, []) => Mark::Commit,
            ("tx.abort", _, []) => Mark::Abort,
            ("tx.begin" | "tx.commit" | "tx.abort", ..) => return usage(""),
            ("tx.read", _, &[at, value]) => {
                Mark::Read(self.word(thread, at)?, self.operand(thread, value)?)
            }
            ("tx.write", _, &[at, value]) => {
                Mark::Write(self.word(thread, at)?, self.operand(thread, value)?)
            }
            ("tx.read" | "tx.write", ..) => return usage(" x, r0"),
            ("tx.word", _, &[at, bits]) => {
                let word = self.word(thread, at)?;
                self.test.words.insert(word, number(bits)?);
                return Ok(());
            }
            ("tx.lock", _, &[at, bits]) => {
                let lock = self.address(thread, at)?;
                *self.test.locks.entry(lock).or_default() |= number(bits)?;
                return Ok(());
            }
            ("tx.word" | "tx.lock", ..) => return usage(" x, BITS"),
            _ => return unsupported(word, "instruction"),
        };
        self.test.threads[thread].code.push(Instruction::Mark(mark));
        Ok(())
    }

    /// Parses a transaction's word. It must be declared, since a macro's `for W in words` would
    /// silently skip any other location.
    fn word(&mut self, thread: usize, text: &'a str) -> Parsed<'a, Location> {
        let word = self.address(thread, text)?;
        if word.0 >= self.declared {
            return malformed(
                text,
                format!(
                    "a transaction's word must be declared; add `{text}=0;` to the initial state"
                ),
            );
        }
        self.test.words.entry(word).or_insert(-1);
        Ok(word)
    }
}
