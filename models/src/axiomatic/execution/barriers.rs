//! Barriers in an execution graph: which arrivals meet, and which of them each waiter waits for.

use cohesim_protocols::Scope;
use itertools::Itertools;

use super::graph::{EventGraph, Values};
use super::path::{Action, End};
use super::relation::{Relation, members};
use crate::operational::arrivals::Arrivals;
use crate::test::{Barrier, Value};

struct Arrival {
    event: usize,
    thread: usize,
    barrier: Barrier<Value>,
    round: usize,
}

/// The ways in which the barriers can open: one for each choice of quorums, and none if a path
/// passes a barrier that stays shut, waits at one that opens, or waits for others in a cycle.
/// `None` stands for a choice that failed, so that the caller can count the work.
pub(crate) fn barrier_orders<'a>(
    graph: &'a EventGraph,
    values: &Values,
) -> Option<impl Iterator<Item = Option<Relation>> + 'a> {
    let mut arrivals = Arrivals::default();
    let mut groups: Vec<Vec<Arrival>> = Vec::new();
    for event in members(graph.barriers) {
        let (Some(thread), Action::Barrier(open)) =
            (graph.events[event].0, graph.events[event].1.action)
        else {
            continue;
        };
        let id = match open.id {
            Some(id) => Some(values.of_term(thread, id)?),
            None => None,
        };
        let barrier = Barrier {
            instance: open.instance,
            id,
            quorum: open.quorum,
            waits: open.waits,
        };
        arrivals.arrive(thread, barrier);
        let arrival = Arrival {
            event,
            thread,
            barrier,
            round: arrivals.count(thread, barrier),
        };
        let name =
            |arrival: &Arrival| (arrival.barrier.instance, arrival.barrier.id, arrival.round);
        match groups.iter_mut().find(|group| {
            name(&group[0]) == name(&arrival)
                && graph.test.covers(Scope::Cta, thread, group[0].thread)
        }) {
            Some(group) => group.push(arrival),
            None => groups.push(vec![arrival]),
        }
    }

    for waiter in groups.iter().flat_map(|group| waiters(group)) {
        let (thread, pc) = (waiter.thread, |other: usize| graph.paths[other].pc);
        let is_stuck =
            graph.paths[thread].end == End::Waits && graph.po.successors(waiter.event) == 0;
        if is_stuck == arrivals.opens_round(graph.test, thread, waiter.barrier, waiter.round, pc) {
            return None;
        }
    }

    // Waiters with the same quorum wait for the same first arrivals. A larger quorum than
    // asked for would only add edges, and so allow nothing new.
    let mut quorums = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let sizes = waiters(group).map(|waiter| quorum(group, waiter));
        quorums.extend(sizes.sorted().dedup().map(|size| (index, size)));
    }
    let choices = quorums.into_iter().map(|(index, size)| {
        let firsts = (0..groups[index].len()).combinations(size);
        firsts.map(move |first| (index, first))
    });
    let choices = choices.collect_vec().into_iter().multi_cartesian_product();
    Some(choices.map(move |chosen| {
        // There is one order of arrival, so a larger quorum has all the members of a smaller one.
        for ((group, few), (next, more)) in chosen.iter().tuple_windows() {
            if group == next && !few.iter().all(|member| more.contains(member)) {
                return None;
            }
        }
        let mut edges = Relation::empty(graph.size());
        for (index, first) in &chosen {
            let group = &groups[*index];
            for waiter in waiters(group).filter(|waiter| quorum(group, waiter) == first.len()) {
                for &member in first.iter().filter(|&&it| group[it].event != waiter.event) {
                    edges.insert(group[member].event, waiter.event);
                }
            }
        }
        edges.then(&graph.po).is_acyclic().then_some(edges)
    }))
}

fn waiters(group: &[Arrival]) -> impl Iterator<Item = &Arrival> {
    group.iter().filter(|arrival| arrival.barrier.waits)
}

/// How many of its group `waiter` waits for.
fn quorum(group: &[Arrival], waiter: &Arrival) -> usize {
    waiter.barrier.quorum.unwrap_or(usize::MAX).min(group.len())
}
