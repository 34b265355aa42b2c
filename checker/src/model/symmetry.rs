//! Symmetry: the permutations of caches and warps that map a system onto itself.
//!
//! Units and warps form a tree, and the children of any node may be permuted. A permutation is
//! given by where it takes each leaf, that is each warp.

use std::hash::{BuildHasher, Hash};

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, Node, UnitId, Word};
use foldhash::quality::FixedState;
use itertools::Itertools;

use crate::model::fabric::{Channel, Event, Op, Packet, Pick};
use crate::model::system::{Action, ActionKind, Move, Part, PartId, Role, State, System};

/// The most warps for which symmetry is used.
pub const MOST_LEAVES: usize = 16;
/// The most permutations that are worth trying one by one.
const MOST_LISTED: usize = 5040;

/// One depth of the tree at which there is a choice.
#[derive(Clone, Copy, Debug)]
pub struct Tier {
    /// The children of each node above.
    pub siblings: usize,
    /// The leaves beneath each of them.
    pub span: usize,
}

/// The tiers from the top down, if every permutation within them is a symmetry; otherwise none.
pub fn tiers(system: &System) -> Vec<Tier> {
    match system.configuration.roles.is_empty() && system.fabric.shape.cores == 0 {
        true => tiers_of_tree(system),
        false => Vec::new(),
    }
}

/// The tiers of the GPUs.
fn tiers_of_tree(system: &System) -> Vec<Tier> {
    let fabric = &system.fabric;
    let units = fabric
        .topology
        .units()
        .iter()
        .rev()
        .filter(|unit| unit.cus.start < fabric.shape.all_cus())
        .unique_by(|unit| unit.machine);
    // `local` tells the modules apart, so then only what is inside each may be permuted.
    let most_cus = if fabric.protocol.uses.local {
        fabric.shape.cus
    } else {
        fabric.shape.all_cus()
    };
    let spans = units
        .map(|unit| unit.cus.len().min(most_cus) * fabric.shape.warps)
        .chain([1])
        .dedup();
    let tiers = spans.tuple_windows().map(|(above, span)| Tier {
        siblings: above / span,
        span,
    });
    tiers
        .filter(|_| fabric.warps().len() <= MOST_LEAVES)
        .collect()
}

/// Every permutation, the identity first, or `None` if there are too many to list.
pub fn every_permutation(system: &System) -> Option<Vec<Permutation>> {
    permutations_up_to(system, MOST_LISTED)
}

/// As [`every_permutation`], if there are no more than `most`.
pub fn permutations_up_to(system: &System, most: usize) -> Option<Vec<Permutation>> {
    let (shape, leaves) = (system.fabric.shape, system.fabric.warps().len());
    let mut maps: Vec<Vec<usize>> = vec![(0..leaves).collect()];
    let first_core = shape.all_cus() * shape.warps;
    let cores = Tier {
        siblings: shape.cores,
        span: shape.warps,
    };
    let of_gpus = tiers_of_tree(system)
        .into_iter()
        .map(|tier| (tier, 0..first_core));
    for (Tier { siblings, span }, among) in
        of_gpus.chain((shape.cores > 1).then_some((cores, first_core..leaves)))
    {
        for first in among.step_by(siblings * span) {
            if (1..=siblings).fold(maps.len(), usize::saturating_mul) > MOST_LISTED {
                return None;
            }
            let moved = |order: &[usize], leaf: usize| match leaf
                .checked_sub(first)
                .filter(|&at| at < siblings * span)
            {
                Some(at) => first + order[at / span] * span + at % span,
                None => leaf,
            };
            let orders = (0..siblings)
                .permutations(siblings)
                .cartesian_product(&maps);
            maps = orders
                .map(|(order, map)| map.iter().map(|&leaf| moved(&order, leaf)).collect())
                .collect();
        }
    }
    maps.retain(|map| keeps_roles_and_scopes(system, map));
    let permutations = |maps: Vec<_>| maps.into_iter().map(|map| Permutation::new(system, map));
    (maps.len() <= most).then(|| permutations(maps).collect())
}

/// The monitor of causality tells GPUs apart, even where no cache does.
fn keeps_roles_and_scopes(system: &System, warps: &[usize]) -> bool {
    let (configuration, shape) = (&system.configuration, system.fabric.shape);
    let share_a_gpu = |a: usize, b: usize| {
        let [a, b] =
            [a, b].map(|warp| (warp / (shape.modules * shape.cus * shape.warps)).min(shape.gpus));
        a == b
    };
    let active = configuration.active_warps();
    let mut pairs = active.clone().cartesian_product(active);
    (warps.iter().enumerate()).all(|(from, &to)| configuration.role(from) == configuration.role(to))
        && (system.knowledge.is_none()
            || pairs.all(|(a, b)| share_a_gpu(a, b) == share_a_gpu(warps[a], warps[b])))
}

pub struct Permutation {
    /// Where each warp goes.
    pub warps: Vec<usize>,
    units: Vec<UnitId>,
    controllers: Vec<ControllerId>,
    /// Where each part goes.
    pub parts: Vec<PartId>,
}

impl Permutation {
    pub fn new(system: &System, warps: Vec<usize>) -> Self {
        let fabric = &system.fabric;
        let all = fabric.topology.units();
        let units: Vec<UnitId> = (all.iter().enumerate())
            .map(|(id, unit)| {
                let cu = fabric.l1_of(warps[unit.cus.start * fabric.shape.warps]);
                id - unit.cus.start / unit.cus.len() + cu / unit.cus.len()
            })
            .collect();
        let controllers: Vec<ControllerId> = (fabric.controllers())
            .map(|id| {
                let unit = fabric.topology.unit_of(id);
                id - all[unit].controllers.start + all[units[unit]].controllers.start
            })
            .collect();
        let permuted = |role| match role {
            Role::Controller(id) => Role::Controller(controllers[id]),
            Role::Inbox(id) => Role::Inbox(controllers[id]),
            Role::Uplink(child, id) => Role::Uplink(units[child], controllers[id]),
            Role::Warp(warp) => Role::Warp(warps[warp]),
            Role::Ghosts(id) => Role::Ghosts(controllers[id]),
            Role::InFlight | Role::Witness | Role::Boundary => role,
        };
        let parts = system.roles.iter().map(|&role| {
            system
                .part_with(permuted(role))
                .expect("a permutation keeps the tree")
        });
        Self {
            parts: parts.collect(),
            warps,
            units,
            controllers,
        }
    }

    /// How the system looks from one leaf, with no regard to names: the path to it comes first at
    /// every tier, and everything off that path is merged into the second child where it branches.
    pub fn view_from(system: &System, leaf: usize) -> Self {
        let tiers = tiers(system);
        let seen = |other: usize| {
            tiers
                .iter()
                .find(|tier| other / tier.span != leaf / tier.span)
                .map_or(0, |tier| tier.span)
        };
        Self::new(system, system.fabric.warps().map(seen).collect())
    }

    fn value(&self, ty: Type, word: Word) -> Word {
        match ty {
            Type::Node => Node::from_word(word).map_or(0, |node| {
                Node {
                    unit: self.units[node.unit],
                    ..node
                }
                .word()
            }),
            Type::Set => permute_bits(word, &self.units),
            Type::Op => {
                let op = Op::decode(word);
                Op {
                    warp: self.warps[usize::from(op.warp)] as u8,
                    ..op
                }
                .encode()
            }
            Type::Bool | Type::Count | Type::Range(_) | Type::Time | Type::Data | Type::Mask => {
                word
            }
        }
    }

    /// Permutes the names that a part mentions, without reordering its contents.
    fn permute_names(&self, system: &System, id: PartId, part: &Part) -> Part {
        let mut part = part.clone();
        system.visit(id, &mut part, &mut |ty, word| *word = self.value(ty, *word));
        match &mut part {
            Part::Channel(channel) => {
                channel.0.iter_mut().for_each(|packet| {
                    packet.sender = packet.sender.map(|id| self.controllers[id])
                });
            }
            Part::Boundary(it) => it.due = permute_bits(it.due, &self.controllers),
            Part::Controller(_)
            | Part::Warp(_)
            | Part::Witness(_)
            | Part::Thread(_)
            | Part::Ghosts(_)
            | Part::InFlight(_) => {}
        }
        part
    }

    /// The value that `self.parts[id]` has once the state is permuted.
    pub fn part(&self, system: &System, id: PartId, part: &Part) -> Part {
        let fabric = &system.fabric;
        let mut part = self.permute_names(system, id, part);
        match &mut part {
            Part::Channel(channel) => channel.sort(fabric),
            Part::Ghosts(ghosts) => {
                let Role::Ghosts(l1) = system.roles[id] else {
                    return part;
                };
                let count = ghosts.warps.len();
                for (warp, own) in (l1 * count..).zip(ghosts.warps.clone()) {
                    ghosts.warps[self.warps[warp] % count] = own;
                }
            }
            Part::Controller(controller) => {
                let own = fabric
                    .variables(id)
                    .filter_map(|(variable, warp)| Some((variable, warp?)));
                let values = own.map(|(variable, warp)| {
                    (
                        variable,
                        warp,
                        fabric.variable(id, controller, variable, warp),
                    )
                });
                for (variable, warp, value) in values.collect_vec() {
                    fabric.set_variable(id, controller, variable, self.warps[warp], value);
                }
            }
            Part::Warp(_)
            | Part::Witness(_)
            | Part::Boundary(_)
            | Part::Thread(_)
            | Part::InFlight(_) => {}
        }
        part
    }

    /// The move of a permuted state that corresponds to `made`.
    pub fn moved(&self, system: &System, made: &Move) -> Move {
        let Action {
            source,
            controller,
            kind,
        } = made.action;
        let event = match made.event {
            Event::Issue(op) => Event::Issue(self.value(Type::Op, op)),
            Event::Deliver(ref packet) => {
                let alone = Part::Channel(Channel(vec![packet.clone()]));
                match self.permute_names(system, source, &alone) {
                    Part::Channel(mut channel) => Event::Deliver(channel.0.remove(0)),
                    _ => unreachable!("a permutation keeps the kind of a part"),
                }
            }
            ref other => other.clone(),
        };
        let action = match kind {
            // Controller 0 stands for the whole system in these.
            ActionKind::Elapse | ActionKind::EndKernel => made.action,
            _ => Action {
                source: self.parts[source],
                controller: self.controllers[controller],
                kind,
            },
        };
        let renamed = |&pick: &Pick| match pick {
            Pick::Node(unit) => Pick::Node(self.units[usize::from(unit)] as u8),
            Pick::Alternative(_) | Pick::Number(_) => pick,
        };
        Move {
            action,
            event,
            value: made.value,
            picks: made.picks.iter().map(renamed).collect(),
        }
    }

    pub fn state(&self, system: &System, state: &State) -> State {
        let mut permuted = state.clone();
        for (id, part) in state.iter().enumerate() {
            permuted[self.parts[id]] = self.part(system, id, part);
        }
        permuted
    }

    /// A hash of a part under [`Permutation::view_from`]. Things that are listed by name are hashed
    /// one by one and added, so that their order, which depends on names, does not count.
    pub fn signature(&self, system: &System, id: PartId, part: &Part) -> u64 {
        fn hash(value: impl Hash) -> u64 {
            FixedState::default().hash_one(value)
        }
        let fabric = &system.fabric;
        let mut seen = self.permute_names(system, id, part);
        let mut listed = 0_u64;
        match (&mut seen, part) {
            (Part::Channel(seen), Part::Channel(channel)) => {
                for (index, packet) in seen.0.drain(..).enumerate() {
                    let fifo = fabric.fifo(&channel.0[index]);
                    let is_ahead = |other: &&Packet| fifo.1.is_some() && fabric.fifo(other) == fifo;
                    listed = listed.wrapping_add(hash((
                        packet,
                        channel.0[..index].iter().filter(is_ahead).count(),
                    )));
                }
            }
            (Part::Controller(seen), _) => {
                for (variable, warp) in fabric
                    .variables(id)
                    .filter_map(|(variable, warp)| Some((variable, warp?)))
                {
                    listed = listed.wrapping_add(hash((
                        variable,
                        self.warps[warp],
                        fabric.variable(id, seen, variable, warp),
                    )));
                    fabric.set_variable(id, seen, variable, warp, 0);
                }
            }
            _ => {}
        }
        hash((self.parts[id], seen, listed))
    }
}

fn permute_bits(set: u64, names: &[usize]) -> u64 {
    names.iter().enumerate().fold(0, |permuted, (old, &new)| {
        permuted | (set >> old & 1) << new
    })
}
