//! The user's invariants on symbolic states: one is broken if it is for any times that the zone allows.

use cohesim_protocols::ir::{Binary, Expr, Property, Term};
use foldhash::HashSet;

use super::inconclusive::Inconclusive;
use super::symbolic::{SymbolicId, SymbolicTables, execute_symbolically};
use super::zone::{Rows, Zone};
use crate::model::fabric::Concrete;
use crate::model::system::{PartId, System};

pub struct Invariants {
    compare_times: bool,
    /// The units over which no quantifier ranges, one bit each.
    pub hidden: u64,
    /// The ids of the controllers and of the witness that are known to pass, where times do not count.
    passed: HashSet<Vec<SymbolicId>>,
    key: Vec<SymbolicId>,
}

impl Invariants {
    /// `None` if the protocol has none.
    pub fn new(system: &System) -> Option<Self> {
        let all = &system.fabric.protocol.invariants;
        (!all.is_empty()).then(|| Self {
            compare_times: all.iter().any(compares_times),
            hidden: 0,
            passed: HashSet::default(),
            key: Vec::new(),
        })
    }

    pub fn may_be_broken(
        &mut self,
        tables: &SymbolicTables<'_>,
        ids: &[SymbolicId],
        rows: &Rows,
    ) -> Result<bool, Inconclusive> {
        let (system, controllers) = (tables.system, tables.system.fabric.controllers());
        let stored = |part: PartId| &tables.by_part[part].values[ids[part] as usize];
        if !self.compare_times {
            ids[controllers].clone_into(&mut self.key);
            self.key.push(ids[system.witness_part()]);
            if self.passed.contains(&self.key) {
                return Ok(false);
            }
            let is_broken = system
                .invariant_broken_without(self.hidden, &stored, &mut { Concrete::REAL })
                .is_some();
            self.passed.extend((!is_broken).then(|| self.key.clone()));
            return Ok(is_broken);
        }
        // A zone numbers the times part after part, and the controllers come first.
        let (mut numbered, mut count) = (Vec::new(), 0);
        for id in controllers {
            let (controller, so_far) = tables.instantiate(id, ids[id], count);
            numbered.push(controller);
            count = so_far;
        }
        let part = |part: PartId| numbered.get(part).unwrap_or_else(|| stored(part));
        let zone = Zone::from_rows(rows);
        let paths = execute_symbolically(&zone, |times| {
            system.invariant_broken_without(self.hidden, &part, times)
        })?;
        Ok(paths.iter().any(|it| it.1.is_some()))
    }
}

fn compares_times(property: &Property) -> bool {
    let bodies = property.terms.iter().filter_map(|term| {
        let Term::Quantified { body, .. } = term else {
            return None;
        };
        Some(body)
    });
    let mut parts = bodies.chain([&property.condition]).flat_map(Expr::parts);
    parts.any(|it| matches!(it, Expr::Binary(Binary::NotAfter, _)))
}
