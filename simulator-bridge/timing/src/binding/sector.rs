//! Sector masks: rounding a mask of words to the aligned sectors, or DRAM bursts, of a line.

/// The division of a line into aligned sectors of one size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SectorMask {
    /// The mask of the words in the first sector.
    sector: u32,
    words: u32,
    /// The mask of the last word of each sector.
    last_words: u32,
}

impl SectorMask {
    pub fn new(bytes: u64) -> Self {
        let words = bytes as u32 / 4;
        let sector = u32::MAX >> (32 - words);
        Self {
            sector,
            words,
            last_words: (u32::MAX / sector) << (words - 1),
        }
    }

    /// The words of the sectors that have any of `words`.
    pub fn cover(self, words: u32) -> u32 {
        // Adding ones to all but the last word of each sector carries into that word if any is set.
        let others = !self.last_words;
        let hit = (((words & others) + others) | words) & self.last_words;
        (hit >> (self.words - 1)) * self.sector
    }

    /// How many sectors have any of `words`.
    pub fn count(self, words: u32) -> u32 {
        self.cover(words).count_ones() / self.words
    }

    /// The words of the sectors that have some of `words`, but not all.
    pub fn partly(self, words: u32) -> u32 {
        self.cover(self.cover(words) & !words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_rounded_to_sectors_of_every_size() {
        let words = 0x8000_0110;
        let covers = [4, 8, 32, 64, 128].map(|bytes| SectorMask::new(bytes).cover(words));
        assert_eq!(covers, [words, 0xc000_0330, 0xff00_ffff, !0, !0]);
        assert_eq!(SectorMask::new(32).count(words), 3);
        assert_eq!(SectorMask::new(128).cover(0), 0);
    }
}
