//! How the checker represents operations, data and times as words. A set has one bit for each unit.

use cohesim_protocols::{Abstraction, Line, OpClass, Word};

/// What messages and traces call a line.
pub fn line_name(line: Line) -> &'static str {
    ["x", "y", "z", "a", "b", "c", "d", "e"][line as usize % 8]
}

/// An operation in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Op {
    pub warp: u8,
    pub class: OpClass,
    pub line: u8,
    /// A mask; 0 for a fence.
    pub words: u8,
    /// What it writes, where that is settled when it is issued.
    pub value: u8,
    /// Tells apart the operations of a program.
    pub tag: u8,
}

impl Op {
    pub fn encode(self) -> Word {
        Word::from_le_bytes([
            self.warp,
            self.class.index(),
            self.line,
            self.words,
            self.value,
            self.tag,
            0,
            0,
        ])
    }

    pub fn decode(word: Word) -> Self {
        let [warp, class, line, words, value, tag, ..] = word.to_le_bytes();
        Self {
            warp,
            class: OpClass::from_index(class),
            line,
            words,
            value,
            tag,
        }
    }
}

/// The value of one word of `data`. Each word is a byte: 0 if it is missing, else its value plus 1.
pub fn value_of(data: Word, word: usize) -> Option<u8> {
    data.to_le_bytes()[word].checked_sub(1)
}

pub fn with_value(data: Word, word: usize, value: u8) -> Word {
    let mut bytes = data.to_le_bytes();
    bytes[word] = value + 1;
    Word::from_le_bytes(bytes)
}

/// The mask of the words that `data` has.
pub fn words_of(data: Word) -> Word {
    (0..8)
        .filter(|&word| value_of(data, word).is_some())
        .fold(0, |mask, word| mask | 1 << word)
}

/// `data` with only the words of `mask`.
pub fn only(data: Word, mask: Word) -> Word {
    (0..8)
        .filter(|word| mask >> word & 1 == 1)
        .fold(0, |kept, word| kept | data & 0xff << (8 * word))
}

/// A meaning for the words that stand for times, and for those of counts if caches are hidden.
pub trait Times {
    fn not_after(&mut self, a: Word, b: Word) -> bool;

    fn later(&mut self, time: Word, by: u64) -> Word;

    fn max(&mut self, a: Word, b: Word) -> Word {
        if self.not_after(a, b) { b } else { a }
    }

    /// The physical clock after so much time has passed.
    fn elapse(&mut self, now: Word, by: u64) -> Word {
        self.later(now, by)
    }

    /// Whether a time has gone past the bound, so that the step does not count.
    fn passed_bound(&self) -> bool {
        false
    }

    fn abstraction(&mut self) -> Option<&mut dyn Abstraction> {
        None
    }
}

/// Times as integers.
#[derive(Clone, Copy, Debug)]
pub struct Concrete {
    bound: Option<Word>,
    passed: bool,
}

impl Concrete {
    /// With the protocol's own constants, and no bound.
    pub const REAL: Self = Self {
        bound: None,
        passed: false,
    };

    /// With times up to `bound`, and every constant shrunk to 1 so that they fit.
    pub fn up_to(bound: Word) -> Self {
        Self {
            bound: Some(bound),
            passed: false,
        }
    }
}

impl Times for Concrete {
    fn not_after(&mut self, a: Word, b: Word) -> bool {
        a <= b
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        self.passed |= self.bound.is_some_and(|bound| time >= bound);
        time.saturating_add(if self.bound.is_some() { 1 } else { by })
    }

    fn passed_bound(&self) -> bool {
        self.passed
    }
}
