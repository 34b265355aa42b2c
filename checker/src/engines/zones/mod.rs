//! Zone abstraction, as for timed automata: a proof of safety for unbounded timestamps.
//!
//! Times allow only comparison, `max` and `+ constant`, so their order is all that matters. A state
//! is a control state and a zone, a partial order of the times that it holds. Clocks may jump ahead
//! after any move, which stands for accesses to all the lines that the shape leaves out. Every run
//! on integers stays inside the zones of some run here, so a pass is a proof.

mod inconclusive;
mod successors;
mod symbolic;
mod zone;

use std::collections::VecDeque;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::model::symmetry::every_permutation;
use crate::model::system::{Move, System};
use crate::settings::ResourceLimits;
pub use inconclusive::Inconclusive;
use successors::ZoneStepper;
use symbolic::SymbolicId;
use zone::Rows;

/// The most zones that the exact search keeps while it looks into an alarm.
const MOST_EXACT_ZONES: usize = 3_000_000;

pub enum ZoneOutcome {
    /// The system is safe. The number is that of the zones kept.
    Proved(u64),
    /// Moves that lead to a failure, if integers can be found for them.
    Alarm(Vec<Move>),
}

pub fn search(system: &System, resources: ResourceLimits<'_>) -> Result<ZoneOutcome, Inconclusive> {
    match search_hulls(system, resources)? {
        Some(zones) => Ok(ZoneOutcome::Proved(zones)),
        None => search_exactly(system, resources).map_err(|cause| match cause {
            Inconclusive::TooManyTimes => Inconclusive::Undecided,
            other => other,
        }),
    }
}

fn poll(
    resources: ResourceLimits<'_>,
    stepper: &ZoneStepper<'_>,
    zones: usize,
    rows: &Rows,
) -> Result<(), Inconclusive> {
    let each = 120 + 4 * stepper.symbolic.by_part.len() + size_of_val(rows);
    resources
        .poll(
            zones as u64,
            (zones * each + stepper.symbolic.bytes()) as u64,
        )
        .map_err(Inconclusive::Halted)
}

/// The convex-hull approximation, which keeps one zone for each control state: the constraints that
/// all its arrivals share. A failure may then be an artefact of merging, so it only gives `None`.
fn search_hulls(
    system: &System,
    resources: ResourceLimits<'_>,
) -> Result<Option<u64>, Inconclusive> {
    let permutations = every_permutation(system)
        .filter(|_| resources.options.symmetry)
        .unwrap_or_default();
    let mut stepper = ZoneStepper::new(system, permutations.into_iter().skip(1).collect());
    // Each control state has its zone, and whether it is in the queue.
    let mut states: IndexMap<Box<[SymbolicId]>, (Box<Rows>, bool), RandomState> =
        IndexMap::default();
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

struct ZoneNode {
    control: usize,
    rows: Box<Rows>,
    /// The node before, and the move from it.
    parent: Option<(usize, Move)>,
}

/// The exact search with subsumption: it keeps every zone that no earlier one covers, breadth first
/// and without symmetry.
fn search_exactly(
    system: &System,
    resources: ResourceLimits<'_>,
) -> Result<ZoneOutcome, Inconclusive> {
    let mut stepper = ZoneStepper::new(system, Vec::new());
    // Each control state has those of its nodes that no other covers.
    let mut controls: IndexMap<Box<[SymbolicId]>, Vec<usize>, RandomState> = IndexMap::default();
    let (ids, rows) = stepper.initial()?;
    controls.insert(ids.into(), vec![0]);
    let mut nodes = vec![ZoneNode {
        control: 0,
        rows: rows.into(),
        parent: None,
    }];
    for index in 0..MOST_EXACT_ZONES {
        let Some(node) = nodes.get(index) else {
            return Ok(ZoneOutcome::Proved(nodes.len() as u64));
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
                nodes.push(ZoneNode {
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
            return Ok(ZoneOutcome::Alarm(moves));
        }
        if nodes.len() >= MOST_EXACT_ZONES {
            break;
        }
    }
    Err(Inconclusive::Undecided)
}
