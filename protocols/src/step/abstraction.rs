//! The meaning of sets, counts and names in an environment that sees only some of the caches.

use crate::ir::Binary;
use crate::semantics::value::Word;

/// Answers what a handler asks about caches that may be hidden. The words that it gives for counts are its own.
pub trait Abstraction {
    /// The set of the units below, given all those of the topology.
    fn children(&mut self, all: Word) -> Word;
    /// The count of a set's members.
    fn size(&mut self, set: Word) -> Word;
    /// The count of the copies of a message that went to a node, or with `multicast`, to a set.
    fn copies(&mut self, to: Word, multicast: bool) -> Word;
    /// A function's value, or `None` where its usual meaning holds. `site` tells apart the places in one
    /// machine's rules.
    fn binary(&mut self, site: usize, function: Binary, left: Word, right: Word) -> Option<Word>;
}
