//! Safety for unbounded timestamps.
//!
//! Times allow only comparison, `max` and `+ constant`, so their order is all that matters. A state
//! is a control state and a zone, a partial order of the times that it holds. Clocks may jump ahead
//! after any move, which stands for accesses to all the lines that the shape leaves out. Every run
//! on integers stays inside the zones of some run here, so a pass is a proof.

mod successors;
mod symbolic;
mod zone;

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::model::symmetry::every_permutation;
use crate::model::system::{Move, System};
use crate::settings::{Halt, ResourceLimits};
use successors::{Rows, Stepper};
use symbolic::Id;

/// The most zones that the exact search keeps while it looks into an alarm.
const MOST_EXACT_ZONES: usize = 3_000_000;

/// Why zones give no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Abandon {
    /// A state or a move has more times than a zone relates.
    TooManyTimes,
    /// An alarm could be neither confirmed nor dismissed.
    Undecided,
    Halted(Halt),
}

pub enum Finding {
    /// With the number of zones kept.
    Proved(u64),
    /// Moves that lead to a failure, if integers can be found for them.
    Alarm(Vec<Move>),
}

pub fn search(system: &System, resources: ResourceLimits<'_>) -> Result<Finding, Abandon> {
    match merged(system, resources)? {
        Some(zones) => Ok(Finding::Proved(zones)),
        None => exact(system, resources).map_err(|abandon| match abandon {
            Abandon::TooManyTimes => Abandon::Undecided,
            other => other,
        }),
    }
}

fn poll(
    resources: ResourceLimits<'_>,
    stepper: &Stepper<'_>,
    zones: usize,
    rows: &Rows,
) -> Result<(), Abandon> {
    let each = 120 + 4 * stepper.symbolic.columns.len() + size_of_val(rows);
    resources
        .poll(
            zones as u64,
            (zones * each + stepper.symbolic.bytes()) as u64,
        )
        .map_err(Abandon::Halted)
}

/// Keeps one zone for each control state: the constraints that all its arrivals share. A failure
/// may then be an artefact of merging, so it only gives `None`.
fn merged(system: &System, resources: ResourceLimits<'_>) -> Result<Option<u64>, Abandon> {
    let permutations = every_permutation(system)
        .filter(|_| resources.options.symmetry)
        .unwrap_or_default();
    let mut stepper = Stepper::new(system, permutations.into_iter().skip(1).collect());
    // Each with whether it is in the queue.
    let mut states: IndexMap<Box<[Id]>, (Box<Rows>, bool), RandomState> = IndexMap::default();
    let (ids, rows) = stepper.initial()?;
    states.insert(ids.into(), (rows.into(), true));
    let mut queue = VecDeque::from([0]);
    let mut failed = false;
    for expanded in 0_usize.. {
        let Some((ids, (rows, queued))) = queue
            .pop_front()
            .and_then(|index| states.get_index_mut(index))
        else {
            break;
        };
        *queued = false;
        let (ids, rows) = (ids.clone(), rows.clone());
        if expanded % 256 == 0 {
            poll(resources, &stepper, states.len(), &rows)?;
        }
        stepper.expand(&ids, &rows, &mut |_, next| {
            let Some((ids, rows)) = next else {
                return failed = true;
            };
            match states.get_full_mut(ids) {
                None => queue.push_back(states.insert_full(ids.into(), (rows.into(), true)).0),
                Some((index, _, (known, queued))) if !zone::covers(known, rows) => {
                    known
                        .as_flattened_mut()
                        .iter_mut()
                        .zip(rows.as_flattened())
                        .for_each(|(known, new)| *known &= new);
                    queue.extend((!std::mem::replace(queued, true)).then_some(index));
                }
                Some(_) => {}
            }
        })?;
        if failed || stepper.has_sharing_conflict(&ids) {
            return Ok(None);
        }
    }
    Ok(Some(states.len() as u64))
}

struct Node {
    control: usize,
    rows: Box<Rows>,
    /// The node before, and the move from it.
    parent: Option<(usize, Move)>,
}

/// Keeps every zone that no earlier one covers, breadth first and without symmetry.
fn exact(system: &System, resources: ResourceLimits<'_>) -> Result<Finding, Abandon> {
    let mut stepper = Stepper::new(system, Vec::new());
    // Each with its nodes that no other covers.
    let mut controls: IndexMap<Box<[Id]>, Vec<usize>, RandomState> = IndexMap::default();
    let (ids, rows) = stepper.initial()?;
    controls.insert(ids.into(), vec![0]);
    let mut nodes = vec![Node {
        control: 0,
        rows: rows.into(),
        parent: None,
    }];
    for index in 0..MOST_EXACT_ZONES {
        let Some(node) = nodes.get(index) else {
            return Ok(Finding::Proved(nodes.len() as u64));
        };
        let (ids, rows) = (
            controls
                .get_index(node.control)
                .expect("nodes name their controls")
                .0
                .clone(),
            node.rows.clone(),
        );
        if index % 256 == 0 {
            poll(resources, &stepper, nodes.len(), &rows)?;
        }
        let mut failing = None;
        stepper.expand(&ids, &rows, &mut |made, next| {
            let Some((ids, rows)) = next else {
                return failing = Some(made.clone());
            };
            let control = controls
                .get_index_of(ids)
                .unwrap_or_else(|| controls.insert_full(ids.into(), Vec::new()).0);
            let known = &mut controls[control];
            if !known
                .iter()
                .any(|&other| zone::covers(&nodes[other].rows, rows))
            {
                known.retain(|&other| !zone::covers(rows, &nodes[other].rows));
                known.push(nodes.len());
                nodes.push(Node {
                    control,
                    rows: rows.into(),
                    parent: Some((index, made.clone())),
                });
            }
        })?;
        if failing.is_some() || stepper.has_sharing_conflict(&ids) {
            let back = std::iter::successors(nodes[index].parent.as_ref(), |(parent, _)| {
                nodes[*parent].parent.as_ref()
            });
            let mut moves: Vec<Move> = failing
                .into_iter()
                .chain(back.map(|(_, made)| made.clone()))
                .collect();
            moves.reverse();
            return Ok(Finding::Alarm(moves));
        }
        if nodes.len() >= MOST_EXACT_ZONES {
            break;
        }
    }
    Err(Abandon::Undecided)
}
