//! "From every state a goal can be reached" (AG EF in CTL), by depth-first searches that share what
//! they have proved.

use foldhash::HashSet;

use crate::graph::NodeId;

/// The first of `starts` from which no goal can be reached.
///
/// `expand` says whether a node is a goal, and if it is not, appends its successors. It may number
/// new nodes as it goes.
pub fn first_trapped<E>(
    starts: impl Iterator<Item = NodeId>,
    mut expand: impl FnMut(NodeId, &mut Vec<NodeId>) -> Result<bool, E>,
) -> Result<Option<NodeId>, E> {
    let mut reaches_goal: Vec<bool> = Vec::new();
    let is_proved = |proved: &[bool], node: NodeId| proved.get(node as usize) == Some(&true);
    let mut visited = HashSet::default();
    // Each node on the path comes with how much of `untried` belongs to the nodes before it.
    let (mut path, mut untried): (Vec<(NodeId, usize)>, Vec<NodeId>) = (Vec::new(), Vec::new());
    for start in starts {
        if is_proved(&reaches_goal, start) {
            continue;
        }
        visited.clear();
        untried.clear();
        untried.push(start);
        loop {
            while path.pop_if(|&mut (_, own)| own == untried.len()).is_some() {}
            let Some(node) = untried.pop() else {
                return Ok(Some(start));
            };
            if !visited.insert(node) {
                continue;
            }
            let own = untried.len();
            path.push((node, own));
            if expand(node, &mut untried)?
                || (untried[own..].iter()).any(|&next| is_proved(&reaches_goal, next))
            {
                break;
            }
        }
        for (node, _) in path.drain(..) {
            reaches_goal.resize(reaches_goal.len().max(node as usize + 1), false);
            reaches_goal[node as usize] = true;
        }
    }
    Ok(None)
}
