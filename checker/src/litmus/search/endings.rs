//! Judging how a run ends, or fails to, and telling the run.

use cohesim_models::Variable;
use itertools::Itertools;

use super::{Ended, Search};
use crate::litmus::agents::Agent;
use crate::litmus::errands::End;
use crate::litmus::graph::{Edge, NodeId, Trap};
use crate::litmus::moves::Stop;
use crate::litmus::tables::Id;
use crate::litmus::trace::{Log, Scene};
use crate::litmus::world::State;
use crate::report::{Failure, Kind};
use crate::transactions::hang;

impl Search<'_> {
    #[cold]
    pub(super) fn fail(&mut self, node: NodeId, agent: Agent, stop: Stop) -> Result<(), Ended> {
        let (mut state, mut log) = self.retrace(|it| it == node);
        let _ = self.world.play(&mut state, agent, &mut log);
        self.stop(stop, log, &state)
    }

    #[inline(never)]
    pub(super) fn conclude(&mut self, node: NodeId) -> Result<(), Ended> {
        let reads_memory = (self.named.iter()).any(|it| matches!(it, Variable::Memory(_)));
        let matters = &self.state[if reads_memory {
            0
        } else {
            self.world.first_warp
        }..];
        if self.ends.contains(matters) {
            return Ok(());
        }
        self.ends.insert(matters.to_vec());
        let (test, expectation) = (self.world.test, self.task.expectation);
        let end = (self.world).end(&mut self.state, &self.named, &mut { Log::OFF });
        let outcome = match &end {
            Ok(End::Finished(end)) if !test.passes_filter(end) => return Ok(()),
            Ok(End::Stranded) if self.findings.endless.is_some() => return Ok(()),
            Ok(End::Finished(end)) => Some(end.outcome(&expectation.observed)),
            _ => None,
        };
        if let Some(outcome) = &outcome
            && (expectation.surely_allows(outcome) || self.findings.outcomes.contains_key(outcome))
        {
            self.findings.outcomes.entry(outcome.clone()).or_default();
            return Ok(());
        }
        let (mut state, mut log) = self.retrace(|it| it == node);
        let _ = self.world.end(&mut state, &self.named, &mut log);
        match (end, outcome) {
            (Err(stop), _) => self.stop(stop, log, &state),
            (_, Some(outcome)) => {
                let failure = expectation.failure(test, &outcome);
                let run = self.world.tell(log, &state, failure);
                self.findings.outcomes.insert(outcome, Some(run));
                match self.task.stops_early {
                    true => Err(Ended),
                    false => Ok(()),
                }
            }
            (_, None) => {
                let failure = Failure::new(Kind::Deadlock, "a thread waits at a barrier for ever");
                self.findings.endless = Some(self.world.tell(log, &state, failure));
                Ok(())
            }
        }
    }

    pub(super) fn judge_trap(&mut self, trap: &Trap) -> Result<(), Ended> {
        let (world, threads) = (&self.world, 0..self.world.runners.len());
        let states = || trap.nodes.iter().map(|&node| self.graph.state(node));
        let is_starved = |thread: usize| {
            let unanswered = |state| {
                let window = world.warp(state, thread).window.iter();
                window
                    .filter(|it| it.issued && !it.completed)
                    .map(|it| it.tag)
            };
            let stays = |tag| states().all(|state| unanswered(state).contains(&tag));
            let is_stuck = states().map(|it| it[world.first_warp + thread]).all_equal();
            is_stuck && states().all(|state| world.is_waiting(state, thread))
                || states().take(1).flat_map(unanswered).any(stays)
        };
        let all_finished =
            (threads.clone()).all(|it| states().all(|state| world.has_finished(state, it)));
        let starved = threads.clone().find(|&it| is_starved(it));
        let (is_failure, message) = match (starved, trap.is_closed) {
            (Some(thread), true) => (
                true,
                format!("an operation of P{thread} can never complete"),
            ),
            (None, true) if all_finished => (true, "messages never come to rest".to_owned()),
            (Some(thread), false) => (false, format!("P{thread} starves")),
            (None, _) => (false, "a thread spins for ever".to_owned()),
        };
        if !is_failure && (self.findings.endless.is_some() || !world.test.loops()) {
            return Ok(());
        }
        let (mut state, mut log) = self.retrace(|node| trap.nodes.contains(&node));
        log.push(|| Scene::Cycle);
        let entry = self.graph.intern(&state);
        self.replay(&mut state, &self.graph.tour(trap, entry), &mut log);
        let mut failure = Failure::new(Kind::Livelock, message);
        if self.world.test.has_properties() && !is_failure && starved.is_none() {
            failure = hang(log.cycle_changes_a_value(&self.world.tables));
        }
        if is_failure || self.world.test.has_properties() {
            return self.stop(failure.into(), log, &state);
        }
        self.findings.endless = Some(self.world.tell(log, &state, failure));
        Ok(())
    }

    /// Logs a shortest run to a goal.
    fn retrace(&mut self, is_goal: impl Fn(NodeId) -> bool) -> (State, Log) {
        let path = (self.graph).path(self.roots.iter().copied(), |_| true, is_goal);
        let (root, edges) = path.expect("every node was reached from a root");
        let start = self.roots.iter().position(|&it| it == root).unwrap_or(0);
        let (_, mut log, _) = self.world.begin(&self.starts[start].warmings);
        let mut state = self.graph.state(root).to_vec();
        self.replay(&mut state, &edges, &mut log);
        (state, log)
    }

    fn replay(&mut self, state: &mut State, edges: &[Edge], log: &mut Log) {
        let mut agents = Vec::new();
        for edge in edges {
            self.world.agents(state, &mut agents);
            let leads_there = |agent: &&Agent| {
                let mut next = state.clone();
                (agent.is_enabled() && self.world.label(agent) == edge.label)
                    && self.world.apply(&mut next, agent).is_ok()
                    && next == self.graph.state(edge.to)
            };
            let agent = agents.iter().find(leads_there);
            let _ = (self.world).play(state, *agent.expect("an edge is some agent's move"), log);
        }
    }

    pub(super) fn stop(&mut self, stop: Stop, log: Log, state: &[Id]) -> Result<(), Ended> {
        match stop {
            Stop::Failed(failure) => {
                self.findings.failure = Some(self.world.tell(log, state, *failure))
            }
            Stop::Limit(limit) => self.findings.incomplete = Some(limit),
        }
        Err(Ended)
    }
}
