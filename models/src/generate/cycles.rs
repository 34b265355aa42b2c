//! The enumeration of critical cycles, as by the diy tools. A test asks for the outcome that closes
//! its cycle, which sequential consistency forbids and a weaker model may allow.

use std::collections::HashSet;

use itertools::Itertools;

use super::build::Generator;
use super::relaxation::{CycleError, refuse};
use super::segment::{MAX_EDGES, Segment, parse_segments};
use crate::test::Test;

const MAX_TRIED: usize = 1_000_000;
const MAX_TESTS: usize = 10_000;

impl Generator {
    /// The test of one cycle, such as `PodWW release.gpu Rfe acquire.gpu PodRR Fre`.
    pub fn test(&self, cycle: &str) -> Result<Test, CycleError> {
        self.build(&parse_segments(cycle)?)
    }

    /// A test for each cycle of at most `size` of these edges, up to rotation, shortest first.
    ///
    /// A cycle is left out if one of the given edges would do for two in a row, as `PodWW` for
    /// `PodWR PodRW`, or `Fre` for `Fre Coe`.
    pub fn tests(&self, edges: &str, size: usize) -> Result<Vec<Test>, CycleError> {
        let edges = parse_segments(edges)?
            .into_iter()
            .unique_by(|segment| segment.words.clone())
            .collect_vec();
        // What is wrong with one edge is the user's mistake, unlike a cycle that does not close.
        for edge in &edges {
            self.access(edge)?;
        }
        let successors = |a: &Segment| edges.iter().map(|b| a.leads_to(b, &edges)).collect_vec();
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
