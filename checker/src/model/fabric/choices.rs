//! Free choices, which a search follows by running a step again for each list of picks.
//!
//! A step reads its picks from a script. Past the end of that it takes the first candidate, so it is a
//! real step whatever the script says, and it notes what else it could have taken.

use cohesim_protocols::{Candidates, Fault, Node, Word};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

/// The most ways in which one step may make its choices.
pub const MOST_WAYS: u64 = 4096;

/// The result of one choice. A node is kept by its name, so that symmetry can rename it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Alternative(bool),
    Number(i32),
    Node(u8),
}

/// The results of a step's choices, in order.
pub type Picks = SmallVec<[Pick; 2]>;

impl Pick {
    fn nth(candidates: Candidates<'_>, index: usize) -> Self {
        match candidates {
            Candidates::Alternative { .. } => Self::Alternative(index == 0),
            Candidates::Numbers(range) => Self::Number(range.low + index as i32),
            Candidates::Nodes(nodes) => {
                Self::Node(Node::from_word(nodes[index]).map_or(0, |it| it.unit as u8))
            }
        }
    }

    fn is_among(self, candidates: Candidates<'_>) -> bool {
        match (self, candidates) {
            (Self::Alternative(_), Candidates::Alternative { .. }) => true,
            (Self::Number(number), Candidates::Numbers(range)) => range.contains(number.into()),
            (Self::Node(_), Candidates::Nodes(nodes)) => nodes.contains(&self.word()),
            _ => false,
        }
    }

    pub fn word(self) -> Word {
        match self {
            Self::Alternative(is_taken) => is_taken.into(),
            Self::Number(number) => i64::from(number) as Word,
            Self::Node(unit) => Node::whole(unit.into()),
        }
    }
}

/// The choices that one step has made.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub made: Picks,
    /// The candidates of the first choice past the end of the script.
    open: Vec<Pick>,
    /// The product of the numbers of candidates, once there has been a choice. If no run of a step takes
    /// that past a limit, the step has no more ways than the limit.
    ways: u64,
}

impl Choices {
    pub fn choose(&mut self, script: &[Pick], candidates: Candidates<'_>) -> Word {
        let count = match candidates {
            Candidates::Alternative { .. } => 2,
            Candidates::Numbers(range) => range.size(),
            Candidates::Nodes(nodes) => nodes.len() as u64,
        };
        self.ways = self.ways.max(1).saturating_mul(count);
        let nth = |index| Pick::nth(candidates, index);
        if self.ways > MOST_WAYS {
            return nth(0).word();
        } else if self.made.len() == script.len() {
            self.open = (0..count as usize).map(nth).collect();
        }
        let scripted = script
            .get(self.made.len())
            .filter(|it| it.is_among(candidates));
        let pick = scripted.copied().unwrap_or(nth(0));
        self.made.push(pick);
        pick.word()
    }

    pub fn check_ways(&self) -> Result<(), Box<Fault>> {
        match self.ways {
            ..=MOST_WAYS => Ok(()),
            _ => Err(Box::new(Fault::TooManyWays(MOST_WAYS))),
        }
    }
}

/// The worklist of the scripts for one event, which starts with the empty one.
#[derive(Default)]
pub struct Scripts {
    longer: IndexSet<Picks, RandomState>,
    taken: usize,
}

impl Scripts {
    pub fn take(&mut self) -> Option<Picks> {
        self.taken += 1;
        match self.taken {
            1 => Some(Picks::new()),
            _ => self.longer.get_index(self.taken - 2).cloned(),
        }
    }

    /// Whether a run with this script made exactly its picks, and so is one way of the step. If the run
    /// went on to choose more, each of those candidates gets a script.
    pub fn is_one_way(&mut self, script: &Picks, choices: &Choices) -> bool {
        if choices.made.starts_with(script) {
            let extended = |&pick: &Pick| script.iter().copied().chain([pick]).collect::<Picks>();
            self.longer.extend(choices.open.iter().map(extended));
        }
        choices.made == *script
    }
}
