//! The order in which divergent paths run, as a weak topological order of the basic blocks.
//!
//! In that order a join comes after all its branches, and what follows a loop comes after the whole
//! loop. So lanes reconverge if the path at the lowest rank always runs, wherever the compiler has
//! printed each block.

use foldhash::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::program::{Instruction, Op};

/// Loops that nest more deeply keep the order of their text, which bounds the work.
const MOST_DEPTH: u32 = 32;

pub(super) fn rank(code: &mut [Instruction]) {
    let mut starts = Vec::from_iter((0..code.len()).filter(|&index| code[index].is_leader));
    let blocks = starts.len();
    starts.push(code.len());
    let successors = Vec::from_iter((0..blocks).map(|block| {
        let last = &code[starts[block + 1] - 1];
        let (targets, goes_on) = match &last.op {
            Op::Branch(targets) => (&targets[..], last.guard.is_some()),
            Op::Return | Op::Exit | Op::Trap(_) => (&[][..], last.guard.is_some()),
            _ => (&[][..], true),
        };
        let targets = targets
            .iter()
            .map(|&it| starts.partition_point(|&start| start < it as usize));
        Vec::from_iter(targets.chain((goes_on && block + 1 < blocks).then_some(block + 1)))
    }));
    let mut order = Vec::new();
    arrange(&Vec::from_iter(0..blocks), &successors, 0, &mut order);
    let instructions = order
        .into_iter()
        .flat_map(|block| starts[block]..starts[block + 1]);
    for (rank, index) in (0..).zip(instructions) {
        code[index].rank = rank;
    }
}

/// Appends `blocks` to `order`: their strongly connected components in topological order, and of
/// each loop first its header and then the rest, arranged likewise.
fn arrange(blocks: &[usize], successors: &[Vec<usize>], depth: u32, order: &mut Vec<usize>) {
    if blocks.len() <= 1 || depth == MOST_DEPTH {
        return order.extend(blocks);
    }
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: HashMap<usize, NodeIndex> =
        blocks.iter().map(|&it| (it, graph.add_node(it))).collect();
    for block in blocks {
        for &next in successors[*block].iter().filter_map(|it| nodes.get(it)) {
            graph.add_edge(nodes[block], next, ());
        }
    }
    for mut component in kosaraju_scc(&graph).into_iter().rev() {
        component.sort_unstable();
        let is_entered = |&node: &NodeIndex| {
            let mut predecessors = graph.neighbors_directed(node, petgraph::Incoming);
            predecessors.any(|it| component.binary_search(&it).is_err())
        };
        let header = component.iter().position(is_entered).unwrap_or(0);
        order.push(graph[component.remove(header)]);
        let rest = Vec::from_iter(component.into_iter().map(|node| graph[node]));
        arrange(&rest, successors, depth + 1, order);
    }
}
