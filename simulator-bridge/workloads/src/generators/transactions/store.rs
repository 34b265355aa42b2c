//! What the transactions work on: their text, their arguments, and what they must leave.

use std::collections::BTreeMap;

use crate::generators::random::draw;
use crate::{Error, parameter::Settings};

/// A column for each way that two accounts' locks can be ordered. `a` has the lower and `b` the
/// higher, and `c` and `d` have the same.
const TRANSFER: &str = "PTX transfer
include algorithm
alias lock[d], lock[c]
{ a=0; b=0; c=0; d=0; }
 P0              | P1              | P2              ;
 begin           | begin           | begin           ;
 read r1, a      | read r1, b      | read r1, c      ;
 read r2, b      | read r2, a      | read r2, d      ;
 sub r1, r1, r0  | sub r1, r1, r0  | sub r1, r1, r0  ;
 add r2, r2, r0  | add r2, r2, r0  | add r2, r2, r0  ;
 write a, r1     | write b, r1     | write c, r1     ;
 write b, r2     | write a, r2     | write d, r2     ;
 commit          | commit          | commit          ;
forall (true)";

/// A slot holds a key's tag in three bits, under its count. The first that is empty or has the tag
/// takes it.
const INSERT: &str = "PTX insert
include algorithm
macro probe SLOT
  read r1, SLOT
  and r2, r1, 7
  beq r2, 0, >take
  bne r2, r0, >other
take:
  or r1, r1, r0
  add r1, r1, 8
  write SLOT, r1
  goto >placed
other:
end
{ a=0; b=0; c=0; d=0; }
 P0 ;
 begin ; probe a ; probe b ; probe c ; probe d ;
 placed: commit ;
forall (true)";

/// A bucket has as many slots as it has keys, so it is never too full.
const SLOTS: u64 = 4;
const TAG_BITS: u32 = 3;
const LARGEST_TRANSFER: u64 = 100;

#[derive(Clone, Copy)]
pub(super) struct Store {
    is_bank: bool,
    pub words: u64,
    pub transactions: u64,
}

/// One transaction.
#[derive(Clone, Copy, Default)]
pub(super) struct Job {
    /// Which column of the text it runs.
    pub column: usize,
    /// The words that `a`, `b`, `c` and `d` stand for.
    pub words: [u64; 4],
    /// What `r0` starts with: an amount, or a tag.
    pub argument: u32,
}

impl Store {
    pub fn bank(settings: &Settings) -> Self {
        Self {
            is_bank: true,
            words: settings.number("accounts"),
            transactions: settings.number("size"),
        }
    }

    pub fn hash_table(settings: &Settings) -> Self {
        Self {
            is_bank: false,
            words: SLOTS * settings.number("buckets"),
            transactions: settings.number("size"),
        }
    }

    /// The name of its buffer, and the text of its transactions.
    pub fn text(&self) -> (&'static str, &'static str) {
        match self.is_bank {
            true => ("accounts", TRANSFER),
            false => ("slots", INSERT),
        }
    }

    /// The text expects so many neighbouring words to have ascending locks.
    pub fn group(&self) -> u64 {
        if self.is_bank { 1 } else { SLOTS }
    }

    /// Transaction number `index`, when word `w` is under lock `w % locks`.
    pub fn job(&self, index: u64, locks: u64) -> Job {
        let first = draw([index, 0], self.words);
        if !self.is_bank {
            let bucket = first - first % SLOTS;
            return Job {
                column: 0,
                words: [0, 1, 2, 3].map(|slot| bucket + slot),
                argument: 1 + (first % SLOTS) as u32,
            };
        }
        let (from, to) = (
            first,
            (first + 1 + draw([index, 1], self.words - 1)) % self.words,
        );
        let (column, a, b) = match (from % locks).cmp(&(to % locks)) {
            std::cmp::Ordering::Less => (0, from, to),
            std::cmp::Ordering::Greater => (1, to, from),
            std::cmp::Ordering::Equal => (2, from, to),
        };
        Job {
            column,
            words: [a, b, from, to],
            argument: 1 + draw([index, 2], LARGEST_TRANSFER) as u32,
        }
    }

    fn jobs(&self) -> impl Iterator<Item = Job> {
        (0..self.transactions).map(|index| self.job(index, self.words))
    }

    pub fn named_words(&self) -> Vec<u64> {
        let mut words: Vec<u64> = self.jobs().flat_map(|job| job.words).collect();
        words.sort_unstable();
        words.dedup();
        words
    }

    /// Judges the last value of each named word. Every order of the transactions gives the same
    /// balances and counts, which wrap at `value_bits`.
    pub fn check(&self, found: Vec<(u64, u32)>, value_bits: u32) -> Result<(), Error> {
        // By account, or by a bucket's first word plus a tag: what is due, and what is there.
        let mut sums = BTreeMap::<u64, [u32; 2]>::new();
        let mut add = |key: u64, side: usize, amount: u32| {
            let sum = &mut sums.entry(key).or_default()[side];
            *sum = sum.wrapping_add(amount);
        };
        for Job {
            words, argument, ..
        } in self.jobs()
        {
            if self.is_bank {
                add(words[2], 0, argument.wrapping_neg());
                add(words[3], 0, argument);
            } else {
                add(words[0] + u64::from(argument), 0, 1);
            }
        }
        for (word, value) in found {
            match self.is_bank {
                true => add(word, 1, value),
                false => {
                    let tag = u64::from(value % (1 << TAG_BITS));
                    add(word - word % SLOTS + tag, 1, value >> TAG_BITS);
                }
            }
        }
        let (names, bits) = match self.is_bank {
            true => (["the total balance", "an account"], value_bits),
            false => (["the total count", "a key's count"], value_bits >> TAG_BITS),
        };
        let total = |side: usize| sums.values().fold(0, |sum, it| it[side].wrapping_add(sum));
        let each = sums.values().map(|&sums| (names[1], sums));
        let mut all = [(names[0], [0, 1].map(total))].into_iter().chain(each);
        match all.find(|(_, [due, there])| (due ^ there) & bits != 0) {
            None => Ok(()),
            Some((what, [due, there])) => Err(Error::WrongValue {
                what,
                expected: due & bits,
                found: there & bits,
            }),
        }
    }
}
