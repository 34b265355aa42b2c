//! `reachable` queries. The witness of one is a counterexample to the invariant that denies it.

use std::sync::Arc;

use cohesim_protocols::ir::Property;
use cohesim_protocols::{Dimension, Protocol, Shape};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::floor;
use super::stages::Stages;
use super::valuations::labelled;
use crate::model::system::System;
use crate::report::{CheckFailure, Kind, Reached, Violation, with_values};
use crate::settings::Options;

/// The states of a search on a shape that no `verify` line names.
const BUDGET: u64 = 300_000;

/// Where a protocol's queries are tried.
pub struct Questions<'a> {
    /// The protocol at each list of values, with its shapes and those values.
    pub listed: Vec<(&'a Protocol, &'a [Shape], Option<String>)>,
    /// Whether further shapes are tried, and a query that is then unanswered is a violation.
    pub has_floor: bool,
    pub options: &'a Options,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Answers {
    pub reached: Vec<Reached>,
    pub unreached: Vec<String>,
}

/// One search for a query's state.
struct Attempt<'a> {
    protocol: &'a Protocol,
    shape: Shape,
    values: &'a Option<String>,
    budget: Option<u64>,
}

impl Questions<'_> {
    pub fn answer(&self) -> Result<Answers, CheckFailure> {
        let (mut answers, attempts) = (Answers::default(), self.attempts());
        for (index, query) in self.listed[0].0.queries.iter().enumerate() {
            match self.reach(index, &attempts)? {
                Ok(reached) => answers.reached.push(reached),
                Err(searched) if self.has_floor => return Err(unreachable(query, &searched)),
                Err(_) => answers.unreached.push(query.name.clone()),
            }
        }
        Ok(answers)
    }

    /// The listed shapes at all values, and then those of the floor.
    fn attempts(&self) -> Vec<Attempt<'_>> {
        let mut attempts = Vec::new();
        for &(protocol, listed, ref values) in &self.listed {
            let three_warps = floor::three_warps(protocol).into_iter().map(|it| it.0);
            let further = three_warps.chain(floor::two_lines(protocol));
            let further = (further.filter(|_| self.has_floor))
                .map(|it| it.shape.resized(Dimension::Queue, floor::queue(listed)));
            let shapes = listed.iter().copied().chain(further).unique();
            attempts.extend(shapes.map(|shape| Attempt {
                protocol,
                shape,
                values,
                budget: (!listed.contains(&shape)).then_some(BUDGET),
            }));
        }
        attempts.sort_by_key(|it| it.budget);
        attempts
    }

    /// The witness of the query with this index, or else the shapes that were exhausted without one.
    fn reach(
        &self,
        index: usize,
        attempts: &[Attempt<'_>],
    ) -> Result<Result<Reached, Vec<String>>, CheckFailure> {
        let options = Options {
            only_safety: true,
            listener: None,
            ..self.options.clone()
        };
        let (mut searched, mut doubt) = (Vec::new(), None);
        for &Attempt {
            protocol,
            shape,
            values,
            budget,
        } in attempts
        {
            let (query, mut denying) = (&protocol.queries[index], protocol.clone());
            denying.invariants = vec![query.negated()];
            let system = match System::new(&denying, shape, &options) {
                Err(_) if budget.is_some() => continue,
                system => Arc::new(system?),
            };
            let name = format!("`{}`", query.name);
            match Stages::default().shape(&system, budget, &options) {
                Ok(fits) => searched.extend(fits.then(|| with_values(shape, values))),
                Err(CheckFailure::Violated(run))
                    if run.kind == Kind::Invariant && run.message.starts_with(&name) =>
                {
                    return Ok(Ok(Reached {
                        name: query.name.clone(),
                        source: query.origin.to_string(),
                        shape,
                        with: values.clone(),
                        steps: run.steps,
                    }));
                }
                Err(failure) if failure.is_suspicion() => {
                    doubt.get_or_insert(format!(
                        "on {}, {name} may be reachable, but no run to it could be replayed with the protocol's own leases",
                        with_values(shape, values)
                    ));
                }
                Err(failure) => return Err(labelled(failure, values)),
            }
        }
        doubt.map_or(Ok(Err(searched)), |it| Err(CheckFailure::Unconfirmed(it)))
    }
}

fn unreachable(query: &Property, searched: &[String]) -> CheckFailure {
    CheckFailure::Violated(Box::new(Violation {
        kind: Kind::Unreachable,
        message: format!(
            "`{}` ({}) is true in no state on {}",
            query.name,
            query.origin,
            searched.join("; ")
        ),
        shape: Shape::default(),
        nodes: Vec::new(),
        steps: Vec::new(),
        cycle: None,
        waiting: Vec::new(),
        test: None,
        hint: Some("if it needs a larger system, add a `verify` line for that".to_owned()),
    }))
}
