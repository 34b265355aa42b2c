//! Builds litmus tests from cycles of relations. A test asks for the outcome that closes its
//! cycle, which sequential consistency forbids and a weaker model may allow.

mod build;
mod word;

use std::collections::HashSet;

use cohesim_protocols::{Order, Scope};
use itertools::Itertools;

use self::word::{Link, Word};
use crate::Test;

const MAX_EDGES: usize = 24;
const MAX_TRIED: usize = 1_000_000;
const MAX_TESTS: usize = 10_000;

/// Why words make no test.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CycleError(String);

fn refuse<T>(message: impl Into<String>) -> Result<T, CycleError> {
    Err(CycleError(message.into()))
}

/// What a cycle means where it does not say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Generator {
    /// The order of accesses: loads keep only its acquire half, and stores its release half.
    pub order: Order,
    /// The scope of accesses and fences.
    pub scope: Scope,
    /// The narrowest scope that covers two threads joined by an edge.
    pub placement: Scope,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            order: Order::Relaxed,
            scope: Scope::Gpu,
            placement: Scope::Gpu,
        }
    }
}

/// An edge, and how the access at its end is to be made.
#[derive(Clone)]
struct Step {
    link: Link,
    access: Option<(Order, Option<Scope>)>,
    words: Vec<String>,
}

impl Step {
    /// Whether `next` fits after this, and none of `given` would do for the two.
    fn leads_to(&self, next: &Self, given: &[Self]) -> bool {
        let joined = self
            .link
            .joined(next.link)
            .filter(|_| self.access.is_none());
        let would_do = |one: &Self| Some(one.link) == joined && one.access == next.access;
        self.link.to_write == next.link.from_write && !given.iter().any(would_do)
    }
}

impl Generator {
    /// The longest name for a test. With `.litmus` or `-2.svg` it must still name a file.
    pub const MAX_NAME_BYTES: usize = 240;

    /// The test of one cycle, such as `PodWW release.gpu Rfe acquire.gpu PodRR Fre`.
    pub fn test(&self, cycle: &str) -> Result<Test, CycleError> {
        self.build(&steps(cycle)?)
    }

    /// A test for each cycle of at most `size` of these edges, up to rotation, shortest first.
    ///
    /// A cycle is left out if one of the given edges would do for two in a row, as `PodWW` for
    /// `PodWR PodRW`, or `Fre` for `Fre Coe`.
    pub fn tests(&self, edges: &str, size: usize) -> Result<Vec<Test>, CycleError> {
        let edges = steps(edges)?
            .into_iter()
            .unique_by(|step| step.words.clone())
            .collect_vec();
        // What is wrong with one edge is the user's mistake, unlike a cycle that does not close.
        for edge in &edges {
            self.access(edge)?;
        }
        let successors = |a: &Step| edges.iter().map(|b| a.leads_to(b, &edges)).collect_vec();
        let successors = edges.iter().map(successors).collect_vec();
        let follows = |a: usize, b: usize| successors[a][b];
        let mut tests = Vec::new();
        let mut chains = (0..edges.len()).map(|edge| vec![edge]).collect_vec();
        let mut names = HashSet::new();
        for length in 2..=size.min(MAX_EDGES) {
            let longer = chains.iter().flat_map(|chain| {
                let next = (chain[0]..edges.len()).filter(|&next| follows(chain[length - 2], next));
                next.map(|next| [chain, &[next][..]].concat())
            });
            chains = longer.take(MAX_TRIED + 1).collect();
            for chain in chains
                .iter()
                .filter(|chain| follows(chain[length - 1], chain[0]))
            {
                if chains.len() > MAX_TRIED || tests.len() > MAX_TESTS {
                    break;
                }
                if (1..length).all(|turn| *chain <= [&chain[turn..], &chain[..turn]].concat()) {
                    let test =
                        self.build(&chain.iter().map(|&edge| edges[edge].clone()).collect_vec());
                    tests.extend(test.ok().filter(|test| names.insert(test.name.clone())));
                }
            }
            if chains.len() > MAX_TRIED || tests.len() > MAX_TESTS {
                return refuse(format!(
                    "cycles of {length} edges go over the limit of {MAX_TESTS} tests or {MAX_TRIED} tries; use fewer edges or a smaller size"
                ));
            }
        }
        Ok(tests)
    }
}

fn steps(text: &str) -> Result<Vec<Step>, CycleError> {
    let mut words: Vec<_> = text
        .split([' ', ',', '\t', '\r', '\n'])
        .filter(|word| !word.is_empty())
        .map(|text| Ok((text, Word::read(text)?)))
        .try_collect()?;
    // An order before the first edge belongs to the access at the end of the last.
    let Some(first) = words
        .iter()
        .position(|(_, word)| matches!(word, Word::Link(_)))
    else {
        return refuse("there are no edges; try `PodWR Fre PodWR Fre`");
    };
    words.rotate_left(first);
    let mut steps: Vec<Step> = Vec::new();
    for (text, word) in words {
        match (word, steps.last_mut()) {
            (Word::Link(link), _) => steps.push(Step {
                link,
                access: None,
                words: vec![text.to_owned()],
            }),
            (Word::Access(order, scope), Some(step)) if step.access.is_none() => {
                step.access = Some((order, scope));
                step.words.push(text.to_owned());
            }
            _ => {
                return refuse(format!(
                    "`{text}` is a second order for one access; put an edge between them"
                ));
            }
        }
    }
    if steps.len() > MAX_EDGES {
        return refuse(format!(
            "there are more than the limit of {MAX_EDGES} edges; use fewer"
        ));
    }
    Ok(steps)
}
