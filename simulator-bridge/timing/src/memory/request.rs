//! A request to memory, and its packing into the fields of a packet.

use cohesim_protocols::{Line, Word};

use crate::binding::address::Site;

/// The `line` of a request's packet has as its owner the site that the packet is visiting.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request {
    /// The line as the protocol knows it, with its real owner.
    pub line: Line,
    /// The mask of the words to read.
    pub wanted: u32,
    /// The mask of the words to write.
    pub written: u32,
    /// The mask of the words that an L2 bank is fetching after a miss.
    pub fetching: u32,
    /// The site that has the data.
    pub source: Site,
    /// The site whose L2 is asked first, which may have a copy.
    pub near: Site,
    /// Whether the request is a write for which no message of its own step waits.
    pub is_posted: bool,
}

impl Request {
    pub fn pack(self) -> [Word; 3] {
        let pair = |low: u32, high: u32| Word::from(low) | Word::from(high) << 32;
        [
            self.line,
            pair(self.wanted, self.written),
            pair(
                self.fetching,
                self.source | self.near << 16 | u32::from(self.is_posted) << 31,
            ),
        ]
    }

    pub fn unpack(words: &[Word]) -> Self {
        Self {
            line: words[0],
            wanted: words[1] as u32,
            written: (words[1] >> 32) as u32,
            fetching: words[2] as u32,
            source: (words[2] >> 32) as u16 as Site,
            near: (words[2] >> 48) as Site & 0x7fff,
            is_posted: words[2] >> 63 != 0,
        }
    }
}
