//! The bank and the hash table: their transactions as litmus text, the arguments of each, and the
//! values that they must leave.

use std::collections::BTreeMap;

use crate::builder::draw;
use crate::parameters::Settings;
use crate::stream::Error;

/// A transfer, with a code path for each way that two accounts' locks can be ordered. `a` has the
/// lower lock and `b` the higher, while `c` and `d` share one.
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

/// An insertion by linear probing. A slot holds a key's tag in its low three bits, and its count
/// above them. The key takes the first slot that is empty or has its tag.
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
pub(super) struct DataStructure {
    is_bank: bool,
    pub words: u64,
    pub transactions: u64,
}

/// One transaction.
#[derive(Clone, Copy, Default)]
pub(super) struct Transaction {
    /// Which code path it takes.
    pub path: usize,
    /// The words that `a`, `b`, `c` and `d` stand for.
    pub words: [u64; 4],
    /// What `r0` starts with: an amount, or a tag.
    pub argument: u32,
}

impl DataStructure {
    /// A bank if the workload has `accounts`, and otherwise a hash table.
    pub fn new(settings: &Settings) -> Self {
        let accounts = settings.optional_number("accounts");
        Self {
            is_bank: accounts.is_some(),
            words: accounts.unwrap_or_else(|| SLOTS * settings.number("buckets")),
            transactions: settings.number("size"),
        }
    }

    /// The name of the data structure's buffer, and the text of its transactions.
    pub fn text(&self) -> (&'static str, &'static str) {
        match self.is_bank {
            true => ("accounts", TRANSFER),
            false => ("slots", INSERT),
        }
    }

    /// How many neighbouring words the transactions expect to have ascending locks.
    pub fn lock_group(&self) -> u64 {
        if self.is_bank { 1 } else { SLOTS }
    }

    /// Transaction number `index`, when word `w` is under lock `w % locks`.
    pub fn transaction(&self, index: u64, locks: u64) -> Transaction {
        let first = draw([index, 0], self.words);
        if !self.is_bank {
            let bucket = first - first % SLOTS;
            return Transaction {
                path: 0,
                words: [0, 1, 2, 3].map(|slot| bucket + slot),
                argument: 1 + (first % SLOTS) as u32,
            };
        }
        let distance = 1 + draw([index, 1], self.words - 1);
        let (from, to) = (first, (first + distance) % self.words);
        let (path, a, b) = match (from % locks).cmp(&(to % locks)) {
            std::cmp::Ordering::Less => (0, from, to),
            std::cmp::Ordering::Greater => (1, to, from),
            std::cmp::Ordering::Equal => (2, from, to),
        };
        Transaction {
            path,
            words: [a, b, from, to],
            argument: 1 + draw([index, 2], LARGEST_TRANSFER) as u32,
        }
    }

    fn all_transactions(&self) -> impl Iterator<Item = Transaction> {
        (0..self.transactions).map(|index| self.transaction(index, self.words))
    }

    pub fn named_words(&self) -> Vec<u64> {
        let mut words: Vec<u64> = self
            .all_transactions()
            .flat_map(|transaction| transaction.words)
            .collect();
        words.sort_unstable();
        words.dedup();
        words
    }

    /// Checks the final value of each named word. Every order of the transactions gives the same
    /// balances and counts, which wrap at `value_bits`.
    pub fn check(&self, found: Vec<(u64, u32)>, value_bits: u32) -> Result<(), Error> {
        // The expected and the found sum, by account or by a bucket's first word plus a tag.
        let mut sums = BTreeMap::<u64, [u32; 2]>::new();
        let mut add = |key: u64, side: usize, amount: u32| {
            let sum = &mut sums.entry(key).or_default()[side];
            *sum = sum.wrapping_add(amount);
        };
        for transaction in self.all_transactions() {
            let (words, argument) = (transaction.words, transaction.argument);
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
        match all.find(|(_, [expected, found])| (expected ^ found) & bits != 0) {
            None => Ok(()),
            Some((what, [expected, found])) => Err(Error::WrongValue {
                what,
                expected: expected & bits,
                found: found & bits,
            }),
        }
    }
}
