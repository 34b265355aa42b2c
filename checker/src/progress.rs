//! "Every pending operation can still complete."
//!
//! From every state, deliveries alone must be able to reach a quiet state: one with no unfinished
//! operation, in which any new one would be taken. New operations, evictions and ticks may not
//! help, since nothing obliges a program to supply them. The goal names no warp, so the check
//! holds under symmetry as it stands.

use foldhash::HashSet;

use crate::watch::{Halt, Watch};

/// States as numbers, with their internal moves.
pub trait Graph {
    /// Whether `node` is quiet, or leaves the search by a bound. If not, appends its successors.
    fn settles(&mut self, node: usize, successors: &mut Vec<usize>) -> Result<bool, Halt>;
}

/// The first of `nodes` from which no state that settles can be reached.
pub fn first_doomed(
    graph: &mut impl Graph,
    nodes: impl Iterator<Item = usize>,
    watch: Watch<'_>,
) -> Result<Option<usize>, Halt> {
    let mut safe: Vec<bool> = Vec::new();
    let is_safe = |safe: &[bool], node: usize| safe.get(node) == Some(&true);
    let mut visited = HashSet::default();
    // Depth first: `path` holds each node with how much of `untried` belongs to those before it.
    let (mut path, mut untried): (Vec<(usize, usize)>, Vec<usize>) = (Vec::new(), Vec::new());
    for (count, start) in nodes.enumerate() {
        if count % 4096 == 0 {
            watch.poll(count as u64, 0)?;
        }
        if is_safe(&safe, start) {
            continue;
        }
        visited.clear();
        untried.clear();
        untried.push(start);
        loop {
            while path.last().is_some_and(|&(_, own)| own == untried.len()) {
                path.pop();
            }
            let Some(node) = untried.pop() else {
                return Ok(Some(start));
            };
            if !visited.insert(node) {
                continue;
            }
            let own = untried.len();
            path.push((node, own));
            if graph.settles(node, &mut untried)?
                || untried[own..].iter().any(|&next| is_safe(&safe, next))
            {
                break;
            }
        }
        for (node, _) in path.drain(..) {
            if safe.len() <= node {
                safe.resize(node + 1, false);
            }
            safe[node] = true;
        }
    }
    Ok(None)
}
