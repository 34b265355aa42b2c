//! Counts as vectors, and what one step may assume of the hidden nodes.
//!
//! A count is the sum of a constant and of one entry for each node. The size of a set has a 1 for each
//! member, and a 1 that is added or taken away [goes to one node](Ones) or to the constant. Any such rule
//! keeps the sum right. A view drops the entries of the hidden nodes, so to a step their sum is unknown.
//!
//! [`Lemmas`] bound it. Each says of one comparison that the entries of its difference have one sign. All are
//! assumed at first and tested on the visible entries, and one that fails is dropped, as in Houdini. Every node
//! is visible in some view, so those that are left at the fixpoint hold for the hidden nodes too.

use cohesim_protocols::ir::{Binary, MachineId, Type};
use cohesim_protocols::{Abstraction, ControllerId, Node, UnitId, Word};
use foldhash::HashMap;

use super::names::{HIDDEN, INHABITED, NODES, Names, NodeId, NodeSet};
use crate::model::fabric::Times;

/// Marks the word of a count during a step, whose low half is an index. No plain number is so large.
const TAG: Word = 1 << 62;
/// Stands for no bound.
const FAR: i64 = 1 << 48;
/// The largest magnitudes of a stored entry and of a stored constant.
const MOST_ENTRY: i64 = 4;
const MOST_CONSTANT: i64 = 24;

pub fn is_tally(word: Word) -> bool {
    word >> 32 == TAG >> 32
}

/// What is taken to hold of the difference at one comparison. Each pair is for the signs + and -.
#[derive(Clone, Copy, PartialEq)]
struct Lemma {
    /// No entry has the other sign.
    all: [bool; 2],
    /// The entry of the message's sender has this sign, if it is another node.
    sender: [bool; 2],
}

/// Whom a 1 stands for, when a handler stores it in a count, adds it or takes it away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ones {
    /// The sender, if many such messages can be on their way, and otherwise nobody. So a view knows of a lone
    /// answer that is due, such as an owner's data, even if the owner is hidden.
    PiledSender,
    /// The node to which the step has just sent a message, or else the sender.
    Partner,
    Nobody,
}

#[derive(Clone, Default)]
pub struct Lemmas {
    by_site: HashMap<(MachineId, usize), Lemma>,
    /// Whether a step has met a 1 whose owner depends on [`Ones`].
    pub has_met_one: bool,
    /// Whether a lemma has been dropped since this was last reset.
    pub has_changed: bool,
}

/// A count during a step.
#[derive(Clone, Default)]
struct Tally {
    constant: i64,
    /// The last is the part of the hidden nodes' sum that is known.
    entries: [i64; NODES],
    /// The rest of that sum, as a factor for each of the step's unknowns, without trailing zeros.
    unknown: Vec<i64>,
}

impl Tally {
    fn plus(mut self, sign: i64, other: &Self) -> Self {
        self.constant += sign * other.constant;
        (self.unknown).resize(self.unknown.len().max(other.unknown.len()), 0);
        let entries = self.entries.iter_mut().zip(&other.entries);
        (entries.chain(self.unknown.iter_mut().zip(&other.unknown)))
            .for_each(|(a, b)| *a += sign * b);
        while self.unknown.last() == Some(&0) {
            self.unknown.pop();
        }
        self
    }

    fn of(node: Option<NodeId>, number: i64) -> Self {
        let mut tally = Self::default();
        *node.map_or(&mut tally.constant, |it| &mut tally.entries[it]) = number;
        tally
    }
}

/// Where a step takes place.
#[derive(Clone, Copy)]
pub struct Setting {
    pub actor: ControllerId,
    pub sender: Option<UnitId>,
    /// Whether the event is a message of a piled kind.
    pub is_piled: bool,
    pub ones: Ones,
    pub visible: NodeSet,
    /// Whether there may be further nodes.
    pub has_hidden: bool,
}

/// One run of one step. It takes the answers to open questions from a script, and says yes once that runs out.
/// During the step a set has the bit of [`Names::other`] exactly if it has a hidden member.
pub struct Census<'a> {
    names: &'a Names<'a>,
    lemmas: &'a mut Lemmas,
    setting: Setting,
    script: &'a mut Vec<bool>,
    asked: usize,
    tallies: Vec<Tally>,
    /// The least value of each unknown.
    unknowns: Vec<i64>,
    /// The bounds that the answers so far put on sums of unknowns.
    bounds: HashMap<Vec<i64>, [i64; 2]>,
    /// The receiver of the latest message that went to one node.
    receiver: Option<UnitId>,
    /// Whether the answers contradict a lemma, so that no real step takes this path.
    pub is_impossible: bool,
    pub has_compared: bool,
    /// Whether a count was divided or clamped, which no vector can follow.
    pub has_misused_count: bool,
    /// Whether a count that was stored is too large for a view.
    pub has_overflowed: bool,
}

impl<'a> Census<'a> {
    pub fn new(
        names: &'a Names<'a>,
        lemmas: &'a mut Lemmas,
        setting: Setting,
        script: &'a mut Vec<bool>,
    ) -> Self {
        Self {
            names,
            lemmas,
            setting,
            script,
            asked: 0,
            tallies: Vec::new(),
            unknowns: Vec::new(),
            bounds: HashMap::default(),
            receiver: None,
            is_impossible: false,
            has_compared: false,
            has_misused_count: false,
            has_overflowed: false,
        }
    }

    /// Changes a value as a view stores it into the word that a handler sees.
    pub fn load(&mut self, ty: Type, word: &mut Word) {
        if ty == Type::Set {
            *word = match *word {
                0 => 0,
                INHABITED => 1 << self.names.other,
                set => self.perhaps_with_hidden(set & !INHABITED),
            };
        } else if ty == Type::Count {
            let mut entries = word.to_le_bytes().map(|it| i64::from(it as i8));
            let tally = Tally {
                constant: std::mem::take(&mut entries[HIDDEN]),
                entries,
                unknown: self.unknown(self.setting.has_hidden, -FAR),
            };
            *word = self.word(tally);
        }
    }

    /// The reverse of [`Self::load`].
    pub fn store(&mut self, ty: Type, word: &mut Word) {
        if ty == Type::Set && *word != 0 {
            *word = *word & !(1 << self.names.other) | INHABITED;
        } else if ty == Type::Count {
            let mut tally = self.term(*word, self.asked_one());
            tally.entries[HIDDEN] = 0;
            // Entries that drift are no harm to a run with no hidden node, so long as each fits its byte.
            let [constant, entry] = match self.setting.has_hidden {
                true => [MOST_CONSTANT, MOST_ENTRY],
                false => [i8::MAX.into(); 2],
            };
            self.has_overflowed |=
                tally.constant.abs() > constant || tally.entries.iter().any(|it| it.abs() > entry);
            tally.entries[HIDDEN] = tally.constant;
            *word = Word::from_le_bytes(tally.entries.map(|it| it as u8));
        }
    }

    fn either(&mut self) -> bool {
        if self.asked == self.script.len() {
            self.script.push(true);
        }
        self.asked += 1;
        self.script[self.asked - 1]
    }

    fn has_hidden(&self, set: Word) -> bool {
        set >> self.names.other & 1 == 1
    }

    fn perhaps_with_hidden(&mut self, set: Word) -> Word {
        set | Word::from(self.setting.has_hidden && self.either()) << self.names.other
    }

    /// The factors of a new unknown that is at least `least`, if one `is_needed`.
    fn unknown(&mut self, is_needed: bool, least: i64) -> Vec<i64> {
        if !is_needed {
            return Vec::new();
        }
        let mut factors = vec![0; self.unknowns.len()];
        factors.push(1);
        self.unknowns.push(least);
        factors
    }

    fn word(&mut self, tally: Tally) -> Word {
        self.tallies.push(tally);
        TAG | (self.tallies.len() - 1) as Word
    }

    /// The node whose entry counts a unit. The home and the actor's own node go to the constant.
    fn entry_of(&self, unit: Option<UnitId>) -> Option<NodeId> {
        let own = self.names.node_of(self.setting.actor);
        self.names.node_of(unit?).filter(|&it| Some(it) != own)
    }

    /// The unit from which a further answer is taken to be due.
    fn asked_one(&self) -> Option<UnitId> {
        self.receiver.filter(|_| self.setting.ones == Ones::Partner)
    }

    /// The unit that is taken to have answered.
    fn answered_one(&self) -> Option<UnitId> {
        self.setting.sender.filter(|_| match self.setting.ones {
            Ones::PiledSender => self.setting.is_piled,
            Ones::Partner => true,
            Ones::Nobody => false,
        })
    }

    /// A count, or a plain number as one. A plain 1 or -1 stands for `unit`.
    fn term(&mut self, word: Word, unit: Option<UnitId>) -> Tally {
        if is_tally(word) {
            return self.tallies[word as u32 as usize].clone();
        }
        let is_one = (word as i64).abs() == 1;
        self.lemmas.has_met_one |= is_one;
        Tally::of(self.entry_of(unit.filter(|_| is_one)), word as i64)
    }

    /// Drops what the visible entries of a difference refute, and gives the bounds on its hidden ones' sum.
    fn hidden_bounds(&mut self, site: usize, difference: &Tally) -> [i64; 2] {
        let machine = self.names.system.fabric.machine_id(self.setting.actor);
        let sender = self.entry_of(self.setting.sender);
        let lemma = (self.lemmas.by_site.entry((machine, site))).or_insert(Lemma {
            all: [true; 2],
            sender: [true; 2],
        });
        let (before, entries) = (*lemma, &difference.entries[..HIDDEN]);
        for (side, sign) in [1, -1].into_iter().enumerate() {
            lemma.all[side] &= entries.iter().all(|it| sign * it >= 0);
            lemma.sender[side] &=
                (sender.and_then(|it| entries.get(it))).is_none_or(|it| sign * it > 0);
        }
        self.lemmas.has_changed |= *lemma != before;
        let least = |side: usize| match lemma.all[side] {
            true => i64::from(lemma.sender[side] && sender == Some(HIDDEN)),
            false => -FAR,
        };
        [least(0), -least(1)]
    }

    /// Whether a difference is 0, or unless `is_equality`, at most that.
    fn compare(&mut self, site: usize, difference: Tally, is_equality: bool) -> bool {
        self.has_compared = true;
        let lemma =
            (self.hidden_bounds(site, &difference)).map(|it| it - difference.entries[HIDDEN]);
        let [mut low, mut high] =
            (self.bounds.get(&difference.unknown).copied()).unwrap_or_else(|| {
                let ends =
                    (difference.unknown.iter().zip(&self.unknowns)).map(|(&factor, &least)| {
                        let ends = [factor * least, factor * FAR];
                        [ends[0].min(ends[1]), ends[0].max(ends[1])]
                    });
                ends.fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
            });
        (low, high) = (low.max(lemma[0]), high.min(lemma[1]));
        self.is_impossible |= low > high;
        // The difference is 0 where the unknown part is `zero`.
        let zero = -(difference.constant + difference.entries.iter().sum::<i64>());
        let (may_hold, may_fail) = match is_equality {
            true => ((low..=high).contains(&zero), [low, high] != [zero; 2]),
            false => (low <= zero, high > zero),
        };
        let holds = may_hold && (!may_fail || self.either());
        let bounds = match (is_equality, holds) {
            (true, true) => [zero; 2],
            (true, false) => [low + i64::from(low == zero), high - i64::from(high == zero)],
            (false, true) => [low, high.min(zero)],
            (false, false) => [low.max(zero + 1), high],
        };
        self.bounds.insert(difference.unknown, bounds);
        holds
    }

    fn arithmetic(&mut self, site: usize, function: Binary, left: Word, right: Word) -> Word {
        let (asked, answered) = (self.asked_one(), self.answered_one());
        let mut combined = |sign, unit| self.term(left, unit).plus(sign, &self.term(right, unit));
        if matches!(function, Binary::Equal | Binary::AtMost) {
            let difference = combined(-1, None);
            return (self.compare(site, difference, function == Binary::Equal)).into();
        }
        let tally = match function == Binary::Add {
            true => combined(1, asked.or(answered)),
            false => combined(-1, answered),
        };
        self.word(tally)
    }
}

impl Abstraction for Census<'_> {
    fn children(&mut self, all: Word) -> Word {
        let visible = all & self.names.units_within(self.setting.visible);
        match self.setting.actor == self.names.home {
            true => self.perhaps_with_hidden(visible),
            false => visible,
        }
    }

    fn size(&mut self, set: Word) -> Word {
        let members =
            (0..=self.names.home).filter(|&it| set >> it & 1 == 1 && it != self.names.other);
        let mut tally = members.fold(Tally::default(), |sum, unit| {
            sum.plus(1, &Tally::of(self.entry_of(Some(unit)), 1))
        });
        tally.unknown = self.unknown(self.has_hidden(set), 1);
        self.word(tally)
    }

    fn copies(&mut self, to: Word, multicast: bool) -> Word {
        if multicast {
            return self.size(to);
        }
        self.receiver = Node::from_word(to).map(|it| it.unit);
        self.word(Tally::of(self.entry_of(self.receiver), 1))
    }

    fn binary(&mut self, site: usize, function: Binary, left: Word, right: Word) -> Option<Word> {
        let (other, has_count) = (
            Node::whole(self.names.other),
            is_tally(left) || is_tally(right),
        );
        match function {
            Binary::Add | Binary::Subtract | Binary::Equal | Binary::AtMost if has_count => {
                Some(self.arithmetic(site, function, left, right))
            }
            Binary::Multiply | Binary::Divide | Binary::Least | Binary::Greatest if has_count => {
                self.has_misused_count = true;
                Some(0)
            }
            // Two hidden names may be one or two. A number with the same word only gets an answer too many.
            Binary::Equal if self.setting.has_hidden && [left, right] == [other; 2] => {
                Some(self.either().into())
            }
            Binary::Member if left == other && self.has_hidden(right) => Some(self.either().into()),
            Binary::Without if self.has_hidden(left & right) => {
                Some(self.perhaps_with_hidden(left & !right))
            }
            Binary::Add
            | Binary::Subtract
            | Binary::Equal
            | Binary::AtMost
            | Binary::Multiply
            | Binary::Divide
            | Binary::Least
            | Binary::Greatest
            | Binary::Member
            | Binary::Without
            | Binary::Union
            | Binary::And
            | Binary::Or
            | Binary::NotAfter
            | Binary::Max
            | Binary::Min
            | Binary::Extend
            | Binary::MaskUnion
            | Binary::MaskWithout
            | Binary::Merge
            | Binary::Only => None,
        }
    }
}

/// A protocol with times never has views of several nodes.
impl Times for Census<'_> {
    fn not_after(&mut self, a: Word, b: Word) -> bool {
        a <= b
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        time + by
    }

    fn abstraction(&mut self) -> Option<&mut dyn Abstraction> {
        Some(self)
    }
}
