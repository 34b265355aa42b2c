//! Graph colouring by backtracking: messages on the fewest networks whose queues wait in no cycle.

use cohesim_protocols::ir::{MessageId, Network};
use cohesim_protocols::{Delivery, Protocol};
use itertools::Itertools;

use crate::properties::queue_graph::QueueGraph;
use crate::report::AssignedNetwork;

/// The most messages that an assignment takes out of ordered networks, and the most such choices tried.
const MOST_DETACHED: usize = 3;
const MOST_CHOICES: usize = 2_000;
/// The partial colourings that are tried for each number of networks.
const COLOURING_BUDGET: usize = 2_000;

/// Messages that share a network, and its order.
type Group = (Delivery, Vec<MessageId>);

pub struct Assignment {
    networks: Vec<Group>,
    /// Whether some message has left an ordered network, which can break safety.
    pub loses_order: bool,
}

impl Assignment {
    /// The protocol with these networks in place of its own.
    pub fn applied_to(&self, protocol: &Protocol) -> Protocol {
        let mut moved = protocol.clone();
        moved.networks.clear();
        for (index, (delivery, messages)) in self.networks.iter().enumerate() {
            moved.networks.push(Network {
                name: format!("n{index}"),
                delivery: *delivery,
            });
            messages
                .iter()
                .for_each(|&id| moved.messages[id].network = index);
        }
        moved
    }

    pub fn described(&self, protocol: &Protocol) -> Vec<AssignedNetwork> {
        let describe = |(delivery, messages): &Group| AssignedNetwork {
            order: delivery.name().to_owned(),
            messages: messages
                .iter()
                .sorted()
                .map(|&id| protocol.messages[id].name.clone())
                .collect(),
        };
        self.networks.iter().map(describe).collect()
    }
}

/// Assignments without a cycle. Those that take the fewest messages out of ordered networks come first.
pub fn candidates<'a>(
    protocol: &'a Protocol,
    graph: &'a QueueGraph,
) -> impl Iterator<Item = Assignment> + 'a {
    let ordered =
        (0..protocol.messages.len()).filter(|&id| protocol.delivery(id) != Delivery::Unordered);
    let choices = (0..=MOST_DETACHED).flat_map(move |count| ordered.clone().combinations(count));
    choices.take(MOST_CHOICES).filter_map(|detached| {
        let groups = inseparable(protocol, &detached);
        if has_cycle(graph, &[], &groups) {
            return None;
        }
        let fewest = (1..groups.len())
            .find_map(|most| coloured(graph, &[], &groups, most, &mut { COLOURING_BUDGET }));
        Some(Assignment {
            networks: fewest.unwrap_or(groups),
            loses_order: !detached.is_empty(),
        })
    })
}

/// Each ordered network but for the `detached` messages, and every other message by itself.
fn inseparable(protocol: &Protocol, detached: &[MessageId]) -> Vec<Group> {
    let (alone, together): (Vec<_>, Vec<_>) = (0..protocol.messages.len())
        .partition(|id| protocol.delivery(*id) == Delivery::Unordered || detached.contains(id));
    let networks = together
        .into_iter()
        .into_group_map_by(|&id| protocol.messages[id].network);
    let groups = networks
        .into_values()
        .sorted()
        .chain(alone.into_iter().map(|id| vec![id]));
    groups
        .map(|messages| (protocol.delivery(messages[0]), messages))
        .collect()
}

/// Whether there is a cycle even if each group of `rest` gets a network of its own.
fn has_cycle(graph: &QueueGraph, networks: &[Group], rest: &[Group]) -> bool {
    let network_of = |id| {
        networks
            .iter()
            .chain(rest)
            .position(|it| it.1.contains(&id))
            .unwrap_or(0)
    };
    graph.cycle(&network_of).is_some()
}

/// Spreads `rest` over `networks` and new ones, up to `most` in all.
fn coloured(
    graph: &QueueGraph,
    networks: &[Group],
    rest: &[Group],
    most: usize,
    budget: &mut usize,
) -> Option<Vec<Group>> {
    let Some(((delivery, messages), rest)) = rest.split_first() else {
        return Some(networks.to_vec());
    };
    (0..most.min(networks.len() + 1)).find_map(|index| {
        *budget = budget.checked_sub(1)?;
        let mut networks = networks.to_vec();
        match networks.get_mut(index) {
            None => networks.push((*delivery, messages.clone())),
            Some(it) if it.0 == *delivery || *delivery == Delivery::Unordered => {
                it.1.extend(messages)
            }
            Some(_) => return None,
        }
        (!has_cycle(graph, &networks, rest))
            .then(|| coloured(graph, &networks, rest, most, budget))?
    })
}
