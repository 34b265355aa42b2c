//! The least set of views that is closed under their own steps and those of one further node, the *guest*.
//!
//! Take a real step that changes a view, but whose controller or message the view does not show. Put a node
//! that it needs in place of one of the view's. That gives a view which has the step, or lacks fewer of its
//! nodes. So each view *offers* such steps to all that agree with it on its remaining nodes, its *overlap*.
//! A view joins one offer for each node that could have been replaced, and takes the step that they agree on.

use std::collections::VecDeque;
use std::rc::Rc;

use cohesim_protocols::ir::Type;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use smallvec::SmallVec;

use super::doubt::{Doubt, Setback};
use super::names::{GUEST, NodeId, NodeSet, Renaming, has};
use super::records::Records;
use super::steps::{StepId, Steps};
use super::values::{HOME, RenamingId, ValueId, View};
use crate::settings::ResourceLimits;

/// The steps whose following costs as much as a view, and the views that cost as much as running one step.
const STEPS_PER_VIEW: u64 = 60;
const VIEWS_PER_RUN: u64 = 3;

type OverlapId = u32;
type OfferId = u32;
type LabelId = u32;
/// The cuts under which a step is offered, by their indices, each with the step under its names.
type Offered = Rc<[(usize, StepId)]>;

/// One way of leaving a node out of a view.
#[derive(Clone, Copy)]
struct Cut {
    node: NodeId,
    /// Numbers the other nodes from 0, and hides this one.
    overlap: RenamingId,
    /// The same, but this one becomes the guest.
    offer: RenamingId,
    /// Leaves only this one, as the guest.
    as_guest: RenamingId,
}

/// A step with a guest, as it looks from an overlap.
struct Offer {
    /// What it looks like from the guest alone. Only offers with one label can be of one real step.
    label: LabelId,
    /// By the node of a view that the overlap lacks: the step under the view's names, and the nodes that take no
    /// part in it, each of which must have such an offer.
    placed: SmallVec<[(StepId, NodeSet); 3]>,
}

#[derive(Default)]
struct Overlap {
    /// The expanded views that have it, each with the node that it lacks.
    views: Vec<(u32, u8)>,
    offers: Vec<OfferId>,
}

pub struct Fixpoint<'a> {
    pub steps: Steps<'a>,
    resources: ResourceLimits<'a>,
    /// One of each set of views that differ only in the order of their nodes.
    pub views: Records,
    /// The permutations of a view's nodes, but for the identity.
    permutations: Vec<RenamingId>,
    /// Every cut. The first of each node's keeps the order of the others.
    cuts: Vec<Cut>,
    overlaps: Records,
    /// By expanded view and then by node, the overlap without that node.
    overlaps_of_views: Vec<OverlapId>,
    by_overlap: Vec<Overlap>,
    /// By the step, and by the home as it looks from the guest alone.
    offers: IndexMap<(StepId, ValueId), Offer, RandomState>,
    labels: IndexSet<(StepId, ValueId), RandomState>,
    by_label: HashMap<(OverlapId, LabelId), SmallVec<[OfferId; 3]>>,
    made: HashSet<(OverlapId, OfferId)>,
    /// The offers that no view has seen yet.
    pending: VecDeque<(OverlapId, OfferId)>,
    /// By step.
    offered: Vec<Option<Offered>>,
    followed: u64,
    next: Vec<View>,
}

impl<'a> Fixpoint<'a> {
    pub fn new(mut steps: Steps<'a>, resources: ResourceLimits<'a>) -> Self {
        let (width, values) = (steps.width, &mut steps.values);
        let orders = || (0..width).permutations(width);
        let numbered = |nodes: &[NodeId]| nodes.iter().copied().zip(0..).collect_vec();
        let permutations = orders()
            .skip(1)
            .map(|it| values.renaming(Renaming::new(numbered(&it))));
        let permutations = permutations.collect();
        let has_hidden = values.has_hidden;
        let cuts = orders().filter(|_| has_hidden).map(|order| {
            let (node, rest) = (order[0], numbered(&order[1..]));
            Cut {
                node,
                offer: values.renaming(Renaming::new(rest.iter().copied().chain([(node, GUEST)]))),
                overlap: values.renaming(Renaming::new(rest)),
                as_guest: values.renaming(Renaming::new([(node, GUEST)])),
            }
        });
        Self {
            cuts: cuts.collect(),
            permutations,
            views: Records::new(values.length(width)),
            overlaps: Records::new(values.length(width - 1)),
            steps,
            resources,
            overlaps_of_views: Vec::new(),
            by_overlap: Vec::new(),
            offers: IndexMap::default(),
            labels: IndexSet::default(),
            by_label: HashMap::default(),
            made: HashSet::default(),
            pending: VecDeque::new(),
            offered: Vec::new(),
            followed: 0,
            next: Vec::new(),
        }
    }

    pub fn run(&mut self) -> Result<(), Setback> {
        let initial = self.steps.values.initial(self.steps.width);
        self.insert(initial);
        let (mut expanded, mut own) = (0, Vec::new());
        while expanded < self.views.len() {
            self.expand(expanded as u32, &mut own)?;
            while let Some((overlap, offer)) = self.pending.pop_front() {
                self.publish(overlap, offer)?;
                self.check_budget()?;
            }
            self.check_budget()?;
            expanded += 1;
            if expanded.is_multiple_of(256) {
                self.resources
                    .poll(self.views.len() as u64, self.bytes() as u64)?;
            }
        }
        Ok(())
    }

    /// The views so far, or as many as would take the same work.
    pub fn cost(&self) -> u64 {
        let work = (self.followed / STEPS_PER_VIEW).max(self.steps.len() as u64 * VIEWS_PER_RUN);
        work.max(self.views.len() as u64)
    }

    fn check_budget(&self) -> Result<(), Setback> {
        Ok(self.resources.check_budget(self.cost())?)
    }

    fn bytes(&self) -> usize {
        let records = self.views.bytes() + self.overlaps.bytes();
        records + self.steps.bytes() + 12 * self.overlaps_of_views.len() + 100 * self.made.len()
    }

    /// Adds a view if it is new, and gives its number.
    #[inline]
    pub fn insert(&mut self, view: View) -> u32 {
        let mut least = view.clone();
        for &permutation in &self.permutations {
            least = least.min(
                self.steps
                    .values
                    .renamed_view(permutation, &view, self.steps.width),
            );
        }
        self.views.insert(&least)
    }

    fn insert_successors(&mut self) {
        while let Some(view) = self.next.pop() {
            self.insert(view);
        }
    }

    fn overlap(&mut self, view: &[ValueId], cut: Cut) -> OverlapId {
        let overlap = (self.steps.values).renamed_view(cut.overlap, view, self.steps.width - 1);
        let id = self.overlaps.insert(&overlap);
        self.by_overlap
            .resize_with(self.overlaps.len(), Default::default);
        id
    }

    /// The overlap of an expanded view without one node, whose others keep their order.
    fn overlap_without(&self, number: u32, node: NodeId) -> OverlapId {
        self.overlaps_of_views[number as usize * self.steps.width + node]
    }

    fn expand(&mut self, number: u32, own: &mut Vec<StepId>) -> Result<(), Setback> {
        let (view, width) = (View::from_slice(self.views.get(number)), self.steps.width);
        self.steps.check(&view)?;
        let nodes = 0..width.min(self.cuts.len());
        for node in nodes.clone() {
            let overlap = self.overlap(&view, self.cuts[node * self.cuts.len() / width]);
            self.overlaps_of_views.push(overlap);
            self.by_overlap[overlap as usize]
                .views
                .push((number, node as u8));
        }
        self.steps.own_steps(&view, own)?;
        self.steps.end_phase(&view, &mut self.next)?;
        self.insert_successors();
        (own.iter()).try_for_each(|&step| self.take(number, &view, step))?;
        for node in nodes {
            let overlap = self.overlap_without(number, node) as usize;
            for index in 0..self.by_overlap[overlap].offers.len() {
                let offer = self.by_overlap[overlap].offers[index];
                // A step that needs an offer for an earlier node was found from there.
                if self.offers[offer as usize].placed[node].1.trailing_zeros() as usize == node {
                    self.accept(number, &view, node, offer)?;
                }
            }
        }
        Ok(())
    }

    /// Follows a step from a view, and offers it to the views that lack one of its nodes.
    #[inline]
    fn take(&mut self, number: u32, view: &[ValueId], step: StepId) -> Result<(), Setback> {
        let ways = self.steps.ways(step)?;
        self.followed += 1;
        self.steps.follow(view, &ways, &mut self.next)?;
        self.insert_successors();
        let offered = match self.offered.get(step as usize) {
            Some(Some(known)) => Rc::clone(known),
            _ => self.fill_offered(step)?,
        };
        for &(index, step) in offered.iter() {
            let cut = self.cuts[index];
            let overlap = match (index * self.steps.width).is_multiple_of(self.cuts.len()) {
                true => self.overlap_without(number, cut.node),
                false => self.overlap(view, cut),
            };
            let home = self.steps.values.renamed(cut.as_guest, view[HOME]);
            let offer = self.offer((step, home));
            if self.made.insert((overlap, offer)) {
                self.pending.push_back((overlap, offer));
            }
        }
        Ok(())
    }

    /// A step is offered without its controller's node if others could see it, and without a node that its
    /// message names if that hides the message. Then it is offered even if it stalls after a comparison, since
    /// the lemmas must be tested on every node.
    #[cold]
    fn fill_offered(&mut self, step: StepId) -> Result<Offered, Setback> {
        let (steps, mut offered) = (&mut self.steps, Vec::new());
        let (names, actor, ways) = (steps.names, steps.actor(step), steps.ways(step)?);
        let message = steps.event(step).message();
        let needs_guest =
            message.is_some_and(|it| steps.values.sorts.needs_guest(names, actor, it));
        let nodes = match names.node_of(actor) {
            Some(GUEST) => 0,
            _ if ways.is_inert => 0,
            _ => {
                let (own, all) = (names.set_of(actor), steps.participants(step));
                (NodeSet::from(ways.is_seen_outside) * own)
                    | (NodeSet::from(needs_guest) * (all & !own))
            }
        };
        for (index, cut) in self
            .cuts
            .iter()
            .enumerate()
            .filter(|it| has(nodes, it.1.node))
        {
            offered.push((index, steps.renamed(cut.offer, step)));
        }
        self.offered.resize(steps.len(), None);
        Ok(Rc::clone(
            self.offered[step as usize].insert(offered.into()),
        ))
    }

    #[inline]
    fn offer(&mut self, key @ (step, home): (StepId, ValueId)) -> OfferId {
        if let Some(known) = self.offers.get_index_of(&key) {
            return known as OfferId;
        }
        let (width, steps) = (self.steps.width, &mut self.steps);
        let guest_alone = steps.values.renaming(Renaming::keeping(1 << GUEST));
        let label = self
            .labels
            .insert_full((steps.renamed(guest_alone, step), home))
            .0 as LabelId;
        let is_at_guest = steps.names.node_of(steps.actor(step)) == Some(GUEST);
        let placed = (0..width).map(|lacking| {
            let places = (0..).zip((0..width).filter(|&it| it != lacking));
            let renaming = steps
                .values
                .renaming(Renaming::new(places.chain([(GUEST, GUEST)])));
            let step = steps.renamed(renaming, step);
            // The guest's controller is a part of every view that has the guest.
            let needed = if is_at_guest {
                0
            } else {
                steps.participants(step)
            };
            (step, steps.visible() & !needed)
        });
        let placed = placed.collect();
        self.offers.insert_full(key, Offer { label, placed }).0 as OfferId
    }

    /// Shows a new offer to the views that have been expanded.
    fn publish(&mut self, overlap: OverlapId, offer: OfferId) -> Result<(), Setback> {
        let label = self.offers[offer as usize].label;
        self.by_label
            .entry((overlap, label))
            .or_default()
            .push(offer);
        self.by_overlap[overlap as usize].offers.push(offer);
        for index in 0..self.by_overlap[overlap as usize].views.len() {
            let (number, node) = self.by_overlap[overlap as usize].views[index];
            let view = View::from_slice(self.views.get(number));
            self.accept(number, &view, node.into(), offer)?;
        }
        Ok(())
    }

    /// The nodes that an offer to the overlap without `node` sees.
    fn seen_without(&self, node: NodeId) -> NodeSet {
        self.steps.visible() & !(1 << node) | 1 << GUEST
    }

    /// Takes every step that begins with an offer to the overlap without `node`.
    #[inline]
    fn accept(
        &mut self,
        number: u32,
        view: &[ValueId],
        node: NodeId,
        offer: OfferId,
    ) -> Result<(), Setback> {
        let Offer { label, ref placed } = self.offers[offer as usize];
        let ((step, needed), seen) = (placed[node], self.seen_without(node));
        self.join((number, view), label, (step, seen), needed & !(1 << node))
    }

    /// Merges a step that has `seen` some nodes with an offer for each of the `needed` ones, and takes it.
    fn join(
        &mut self,
        (number, view): (u32, &[ValueId]),
        label: LabelId,
        (step, seen): (StepId, NodeSet),
        needed: NodeSet,
    ) -> Result<(), Setback> {
        if needed == 0 {
            return self.take_joined((number, view), label, (step, seen));
        }
        let node = needed.trailing_zeros() as usize;
        let Some(offers) = self
            .by_label
            .get(&(self.overlap_without(number, node), label))
        else {
            return Ok(());
        };
        let more = self.seen_without(node);
        for offer in offers.clone() {
            let other = self.offers[offer as usize].placed[node].0;
            if let Some(merged) = self.steps.merged([step, other], [seen, more]) {
                self.join(
                    (number, view),
                    label,
                    (merged, seen | more),
                    needed & !(1 << node),
                )?;
            }
        }
        Ok(())
    }

    fn take_joined(
        &mut self,
        (number, view): (u32, &[ValueId]),
        label: LabelId,
        (step, seen): (StepId, NodeSet),
    ) -> Result<(), Setback> {
        let (steps, home) = (&mut self.steps, self.labels[label as usize].1);
        let visible = steps.visible();
        if (steps
            .values
            .merged([view[HOME], home], [visible, 1 << GUEST]))
        .is_none()
        {
            return Ok(());
        }
        let Some(&controller) = view.get(steps.values.position_of(steps.actor(step))) else {
            return self.take(number, view, step);
        };
        if let Some(message) = steps.event(step).message().filter(|_| visible & !seen != 0) {
            let message = &steps.names.system.fabric.protocol.messages[message];
            if (message.fields.iter()).any(|it| matches!(it.ty, Type::Count | Type::Set)) {
                let why = format!(
                    "{} piles up between caches, and has a count or a set",
                    message.name
                );
                return Err(Doubt::suspect(why).into());
            }
        }
        (steps.completed(step, seen, controller))
            .map_or(Ok(()), |step| self.take(number, view, step))
    }
}
