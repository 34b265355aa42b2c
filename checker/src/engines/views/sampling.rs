//! The first guesses about a protocol, from seeded random runs of a real system of five nodes.
//!
//! The runs show which messages pile up, and refute most of the false lemmas. The fixpoint would correct
//! those guesses too, but it starts again after each.

use cohesim_protocols::ir::MessageId;
use fastrand::Rng;
use itertools::Itertools;

use super::counts::{Lemmas, Ones};
use super::doubt::Setback;
use super::names::Names;
use super::sorts::{MOST_KEPT, Sorts};
use super::steps::{Guesses, StepId, Steps};
use super::trail::Trail;
use super::values::{Value, View};
use crate::engines::walks::weighted;
use crate::model::fabric::{Event, Op};

pub const SAMPLED_NODES: usize = 5;
/// The runs in which each kind of message is held back, the phases of a run, and the moves of a phase.
const RUNS: usize = 6;
const PHASES: usize = 6;
const MOVES: usize = 40;

/// What the moves of one phase favour.
struct Bias {
    held_back: Option<MessageId>,
    /// The weights of a write and of an eviction.
    write: u32,
    evict: u32,
}

impl Bias {
    fn weight(&self, event: &Event) -> u32 {
        match event {
            Event::Deliver(packet) if Some(packet.message) == self.held_back => 0,
            Event::Deliver(_) | Event::Stage(_) => 16,
            Event::Issue(op) if Op::decode(*op).class.kind.writes() => self.write,
            Event::Issue(op) if Op::decode(*op).words != 0 => 4,
            Event::Issue(_) => 1,
            _ => self.evict,
        }
    }
}

/// Makes a random move, if there is one, and gives the state afterwards. The move joins the `trail` even if it fails.
fn random_move(
    steps: &mut Steps<'_>,
    view: View,
    bias: &Bias,
    rng: &mut Rng,
    trail: &mut Trail,
) -> Result<View, Setback> {
    let (mut own, mut next) = (Vec::new(), Vec::new());
    steps.own_steps(&view, &mut own)?;
    if rng.u32(..16) == 0 {
        let (ends_kernel, outcome) = (
            steps.phase(&view).is_none(),
            steps.end_phase(&view, &mut next),
        );
        trail.extend(
            (ends_kernel && (outcome.is_err() || !next.is_empty()))
                .then_some((0, Event::EndKernel)),
        );
        outcome?;
    }
    while next.is_empty() {
        let weights = own.iter().map(|&it: &StepId| bias.weight(steps.event(it)));
        let Some(index) = weighted(rng, &weights.collect_vec()) else {
            return Ok(view);
        };
        let step = own.swap_remove(index);
        let ways = steps.ways(step)?;
        let outcome = steps.follow(&view, &ways, &mut next);
        if outcome.is_err() || !next.is_empty() {
            trail.push((steps.actor(step), steps.event(step).clone()));
        }
        outcome?;
    }
    Ok(next.swap_remove(rng.usize(..next.len())))
}

/// Makes the random runs on a system with no hidden node, and leaves the last in `trail`.
fn walk(steps: &mut Steps<'_>, trail: &mut Trail) -> Result<(), Setback> {
    let mut rng = Rng::with_seed(0);
    let messages = steps.names.system.fabric.protocol.messages.len();
    for (message, _) in (0..messages).cartesian_product(0..RUNS) {
        let mut view = steps.values.initial(steps.width);
        trail.clear();
        for phase in 0..PHASES {
            // Sharers gather in one phase, so that their answers can pile up in the next.
            let is_gathering = phase % 2 == 0;
            let bias = Bias {
                held_back: (!is_gathering).then_some(message),
                write: if is_gathering && rng.bool() {
                    0
                } else {
                    rng.u32(1..8)
                },
                evict: if rng.bool() { 0 } else { rng.u32(1..16) },
            };
            for _ in 0..MOVES {
                view = random_move(steps, view, &bias, &mut rng, trail)?;
            }
        }
    }
    Ok(())
}

/// Drops the lemmas that the runs refute.
pub fn refute_lemmas(names: &Names<'_>, guesses: &mut Guesses) -> Result<(), Setback> {
    let mut steps = Steps::new(names, guesses, SAMPLED_NODES, false);
    let outcome = walk(&mut steps, &mut Trail::new());
    *guesses = steps.guesses();
    outcome
}

/// The finest sorts but for the messages that pile up in the runs. A run that fails is left in `trail`.
pub fn sorts(names: &Names<'_>, trail: &mut Trail) -> Result<Sorts, Setback> {
    let guesses = Guesses {
        sorts: Sorts::finest(names),
        ones: Ones::Nobody,
        lemmas: Lemmas::default(),
    };
    let mut steps = Steps::new(names, &guesses, SAMPLED_NODES, false);
    walk(&mut steps, trail)?;
    let mut values = steps.values;
    for value in &values.all {
        match value {
            Value::Inbox(to, channel) => {
                for (&(message, _), like) in &channel
                    .0
                    .iter()
                    .into_group_map_by(|it| (it.message, it.line))
                {
                    if Sorts::is_pile(names, *to, like.iter().copied()) {
                        values.sorts.pile(names, *to, message);
                    }
                }
            }
            Value::Echoes(_, echoes) => {
                let counts = echoes.iter().counts_by(|it| (it.1.message, it.1.line));
                (counts.into_iter().filter(|it| it.1 > MOST_KEPT))
                    .for_each(|it| values.sorts.silence(it.0.0));
            }
            Value::Controller(..) | Value::Warp(..) | Value::Witness(_) | Value::Phase(_) => {}
        }
    }
    Ok(values.sorts)
}
