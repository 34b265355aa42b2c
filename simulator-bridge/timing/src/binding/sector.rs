//! Sector masks: rounding a mask of words to the aligned sectors, or DRAM bursts, of a line.

/// The division of a line into aligned sectors of one size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SectorMask {
    /// The mask of the words in the first sector.
    sector: u32,
    words: u32,
    every_word: u32,
}

impl SectorMask {
    pub fn new(bytes: u64, line: u64) -> Self {
        let mask = |bytes| u32::MAX >> (32 - bytes / 4);
        Self {
            sector: mask(bytes),
            words: bytes as u32 / 4,
            every_word: mask(line),
        }
    }

    /// The words of the sectors that have any of `words`.
    pub fn cover(self, words: u32) -> u32 {
        if self.sector == self.every_word {
            return if words == 0 { 0 } else { self.sector };
        }
        let sectors = (0..u32::BITS)
            .step_by(self.words as usize)
            .map(|shift| self.sector << shift);
        sectors
            .filter(|sector| sector & words != 0)
            .fold(0, |all, sector| all | sector)
    }

    /// The words of the sectors that have some of `words`, but not all.
    pub fn partly(self, words: u32) -> u32 {
        self.cover(self.cover(words) & !words)
    }
}
