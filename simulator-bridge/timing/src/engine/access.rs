//! An access to memory, as the fields of its packet.

use cohesim_protocols::{Line, Word};

use crate::pages::Site;

/// The packet's own line is owned by the site that it is visiting. Words are masks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Access {
    /// As the protocol knows it.
    pub line: Line,
    pub wanted: u32,
    pub written: u32,
    /// What a bank that missed is fetching.
    pub fetching: u32,
    /// The site that has the data, and the one whose L2 was asked first.
    pub source: Site,
    pub near: Site,
}

impl Access {
    #[inline]
    pub fn pack(self) -> [Word; 3] {
        let pair = |low: u32, high: u32| Word::from(low) | Word::from(high) << 32;
        [
            self.line,
            pair(self.wanted, self.written),
            pair(self.fetching, self.source | self.near << 16),
        ]
    }

    #[inline]
    pub fn unpack(words: &[Word]) -> Self {
        Self {
            line: words[0],
            wanted: words[1] as u32,
            written: (words[1] >> 32) as u32,
            fetching: words[2] as u32,
            source: (words[2] >> 32) as u16 as Site,
            near: (words[2] >> 48) as Site,
        }
    }
}

/// Aligned runs of words within a line: sectors, or DRAM bursts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    /// The mask of the first run.
    run: u32,
    words: u32,
    every_word: u32,
}

impl Grain {
    pub fn new(bytes: u64, line: u64) -> Self {
        let mask = |bytes| u32::MAX >> (32 - bytes / 4);
        Self {
            run: mask(bytes),
            words: bytes as u32 / 4,
            every_word: mask(line),
        }
    }

    /// The runs that have any of `words`.
    #[inline]
    pub fn cover(self, words: u32) -> u32 {
        if self.run == self.every_word {
            return if words == 0 { 0 } else { self.run };
        }
        let runs = (0..u32::BITS)
            .step_by(self.words as usize)
            .map(|shift| self.run << shift);
        runs.filter(|run| run & words != 0)
            .fold(0, |all, run| all | run)
    }

    /// The runs that have some of `words`, but not all.
    #[inline]
    pub fn partly(self, words: u32) -> u32 {
        self.cover(self.cover(words) & !words)
    }
}
