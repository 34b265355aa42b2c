//! The parts of a view, interned, with memoised renaming, merging and editing.
//!
//! A view is a list of ids: the home, its inbox, the witness and the phase, and then for each node its
//! controllers with their inboxes, its warps and its echoes.

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, Word};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::doubt::{Doubt, Setback};
use super::names::{Names, NodeId, NodeSet, Renaming};
use super::sorts::{MOST_KEPT, Sorts};
use crate::model::fabric::{Channel, Concrete, Controller, Packet, Stop};
use crate::model::system::{Input, Part, Summary};

pub type ValueId = u32;
pub type EditId = u32;
pub type RenamingId = usize;
pub type View = SmallVec<[ValueId; 32]>;

/// The positions in a view of the parts that belong to no node, but for the home's inbox, which follows it.
pub const HOME: usize = 0;
pub const WITNESS: usize = 2;
pub const PHASE: usize = 3;
const SHARED: usize = 4;

/// The most equal messages in one inbox, before they are taken to pile up without end.
const MOST_EQUAL: usize = 6;
const UNKNOWN: ValueId = ValueId::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Controller(ControllerId, Part),
    /// All the visible messages on their way to a controller.
    Inbox(ControllerId, Channel),
    Warp(usize, Part),
    /// The messages to others that name a node, with their receivers, in sorted order.
    Echoes(NodeId, Vec<(ControllerId, Packet)>),
    Witness(Part),
    /// The stage of the kernel boundary and its visible controllers that are due, unless a kernel is running.
    Phase(Option<(usize, u64)>),
}

/// What a step does to one part other than its controller.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edit {
    Input(Input),
    /// A message to this controller joins an inbox or a list of echoes.
    Add(ControllerId, Packet),
    Take(ControllerId, Packet),
    /// This controller has taken its stage.
    Pass(ControllerId),
}

pub struct Values<'a> {
    pub names: &'a Names<'a>,
    pub sorts: Sorts,
    /// Whether there may be nodes beside the visible ones.
    pub has_hidden: bool,
    pub all: IndexSet<Value, RandomState>,
    /// By id, its position in a view and its summary.
    infos: Vec<(usize, Summary)>,
    /// Each renaming, with the image of each id.
    renamings: Vec<(Renaming, Vec<ValueId>)>,
    edits: IndexSet<Edit, RandomState>,
    edited: HashMap<(EditId, ValueId), Option<ValueId>>,
    merged: HashMap<([ValueId; 2], [NodeSet; 2]), Option<ValueId>>,
}

impl<'a> Values<'a> {
    pub fn new(names: &'a Names<'a>, sorts: Sorts, has_hidden: bool) -> Self {
        Self {
            names,
            sorts,
            has_hidden,
            all: IndexSet::default(),
            infos: Vec::new(),
            renamings: Vec::new(),
            edits: IndexSet::default(),
            edited: HashMap::default(),
            merged: HashMap::default(),
        }
    }

    /// The length of a view of so many nodes, which is also where the next node would begin.
    pub fn length(&self, nodes: usize) -> usize {
        SHARED + nodes * (2 * self.names.units[0].len() + self.names.warps_of_a_node + 1)
    }

    /// The position of a controller. Its inbox follows it.
    pub fn position_of(&self, id: ControllerId) -> usize {
        (self.names.place(id)).map_or(HOME, |(node, index)| self.length(node) + 2 * index)
    }

    pub fn position_of_warp(&self, warp: usize) -> usize {
        let size = self.names.warps_of_a_node;
        self.position_of_echoes(warp / size) - size + warp % size
    }

    pub fn position_of_echoes(&self, node: NodeId) -> usize {
        self.length(node + 1) - 1
    }

    pub fn get(&self, id: ValueId) -> &Value {
        &self.all[id as usize]
    }

    pub fn summary(&self, id: ValueId) -> Summary {
        self.infos[id as usize].1
    }

    pub fn controller(&self, id: ValueId) -> (ControllerId, &Controller) {
        match self.get(id) {
            Value::Controller(id, Part::Controller(controller)) => (*id, controller),
            other => unreachable!("{other:?} is no controller"),
        }
    }

    pub fn intern(&mut self, value: Value) -> ValueId {
        let (id, is_new) = self.all.insert_full(value);
        if is_new {
            let (system, none) = (self.names.system, Summary::default());
            self.infos.push(match self.all[id] {
                Value::Controller(id, _) if id == self.names.other => (usize::MAX, none),
                Value::Controller(id, ref it) => (self.position_of(id), system.summary(id, it)),
                Value::Inbox(id, _) => (self.position_of(id) + 1, none),
                Value::Warp(id, ref it) => (
                    self.position_of_warp(id),
                    system.summary(system.warp_part(id), it),
                ),
                Value::Echoes(node, _) => (self.position_of_echoes(node), none),
                Value::Witness(_) => (WITNESS, none),
                Value::Phase(_) => (PHASE, none),
            });
        }
        id as ValueId
    }

    /// The view of the initial state with so many nodes.
    pub fn initial(&mut self, nodes: usize) -> View {
        let (names, system) = (self.names, self.names.system);
        let mut values = vec![
            Value::Witness(system.initial_part(system.witness_part())),
            Value::Phase(None),
        ];
        for &id in names.units[..nodes].iter().flatten().chain([&names.home]) {
            values.push(Value::Controller(id, system.initial_part(id)));
            values.push(Value::Inbox(id, Channel::default()));
        }
        let warp = |id| Value::Warp(id, system.initial_part(system.warp_part(id)));
        values.extend((0..nodes * names.warps_of_a_node).map(warp));
        values.extend((0..nodes).map(|node| Value::Echoes(node, Vec::new())));
        let mut view: View = values.into_iter().map(|it| self.intern(it)).collect();
        view.sort_by_key(|&id| self.infos[id as usize].0);
        view
    }

    pub fn renaming(&mut self, renaming: Renaming) -> RenamingId {
        let known = self.renamings.iter().position(|it| it.0 == renaming);
        known.unwrap_or_else(|| {
            self.renamings.push((renaming, Vec::new()));
            self.renamings.len() - 1
        })
    }

    pub fn renaming_of(&self, id: RenamingId) -> Renaming {
        self.renamings[id].0
    }

    /// The view of the first `nodes` that a renaming leaves.
    #[inline]
    pub fn renamed_view(&mut self, renaming: RenamingId, view: &[ValueId], nodes: usize) -> View {
        let mut image = View::from_elem(0, self.length(nodes));
        for &id in view {
            let id = self.renamed(renaming, id);
            if let Some(place) = image.get_mut(self.infos[id as usize].0) {
                *place = id;
            }
        }
        image
    }

    #[inline]
    pub fn renamed(&mut self, renaming: RenamingId, id: ValueId) -> ValueId {
        match self.renamings[renaming].1.get(id as usize) {
            Some(&image) if image != UNKNOWN => image,
            _ => self.fill_renamed(renaming, id),
        }
    }

    #[cold]
    fn fill_renamed(&mut self, renaming: RenamingId, id: ValueId) -> ValueId {
        let value = self.rename(self.renaming_of(renaming), self.get(id).clone());
        let (image, images) = (self.intern(value), &mut self.renamings[renaming].1);
        images.resize(images.len().max(id as usize + 1), UNKNOWN);
        images[id as usize] = image;
        image
    }

    fn rename(&self, renaming: Renaming, value: Value) -> Value {
        let (names, system) = (self.names, self.names.system);
        match value {
            Value::Controller(id, mut part) => {
                system.visit(id, &mut part, &mut names.renamer(renaming));
                Value::Controller(names.unit(renaming, id), part)
            }
            Value::Inbox(id, channel) => {
                let id = names.unit(renaming, id);
                let packets = channel.0.iter().map(|it| names.packet(renaming, it));
                let shown = packets.filter(|it| self.sorts.shows(names, id, it));
                Value::Inbox(id, self.sorted(shown.collect()))
            }
            Value::Warp(id, mut part) => {
                system.visit(
                    system.warp_part(id),
                    &mut part,
                    &mut names.renamer(renaming),
                );
                Value::Warp(names.warp(renaming, id), part)
            }
            Value::Echoes(node, echoes) => {
                let renamed =
                    |(to, it): &(_, _)| (names.unit(renaming, *to), names.packet(renaming, it));
                let mut echoes = Vec::from_iter(echoes.iter().map(renamed));
                echoes.sort();
                Value::Echoes(renaming.of(node), echoes)
            }
            Value::Phase(Some((stage, due))) => {
                Value::Phase(Some((stage, names.word(renaming, Type::Set, due))))
            }
            Value::Witness(_) | Value::Phase(None) => value,
        }
    }

    /// Whether a packet is in the queue of a hidden sender. Those of all such senders look like one queue, but
    /// may arrive in any order.
    pub fn is_in_hidden_queue(&self, packet: &Packet) -> bool {
        let fifo = self.names.system.fabric.fifo(packet).1;
        fifo.is_some_and(|it| it.sender == Some(self.names.other))
    }

    fn sorted(&self, packets: Vec<Packet>) -> Channel {
        let (fabric, mut channel) = (&self.names.system.fabric, Channel(packets));
        channel.sort(fabric);
        let queues = (channel.0).chunk_by_mut(|a, b| fabric.fifo(a) == fabric.fifo(b));
        (queues.filter(|it| self.is_in_hidden_queue(&it[0]))).for_each(|it| it.sort());
        channel
    }

    /// One controller from two looks at it, each of which sees some nodes, unless they disagree.
    #[inline]
    pub fn merged(&mut self, ids: [ValueId; 2], seen: [NodeSet; 2]) -> Option<ValueId> {
        if let Some(&known) = self.merged.get(&(ids, seen)) {
            return known;
        }
        let (fabric, [(id, a), (other, b)]) =
            (&self.names.system.fabric, ids.map(|it| self.controller(it)));
        let looks = (id == other).then(|| [a.clone(), b.clone()]);
        let merged = looks.and_then(|looks| {
            merge(self.names, looks, seen, |it, mut visit| {
                fabric.visit(id, it, &mut visit)
            })
        });
        let merged = merged.map(|it| self.intern(Value::Controller(id, Part::Controller(it))));
        self.merged.insert((ids, seen), merged);
        merged
    }

    pub fn edit(&mut self, edit: Edit) -> EditId {
        self.edits.insert_full(edit).0 as EditId
    }

    /// A value after an edit, or `None` if no real state takes the edit.
    #[inline]
    pub fn edited(&mut self, edit: EditId, id: ValueId) -> Result<Option<ValueId>, Setback> {
        if let Some(&known) = self.edited.get(&(edit, id)) {
            return Ok(known);
        }
        let mut value = self.get(id).clone();
        let is_possible = self.apply(self.edits[edit as usize].clone(), &mut value)?;
        let edited = is_possible.then(|| self.intern(value));
        self.edited.insert((edit, id), edited);
        Ok(edited)
    }

    #[cold]
    fn apply(&mut self, edit: Edit, value: &mut Value) -> Result<bool, Setback> {
        let (names, system) = (self.names, self.names.system);
        let input = |id, part: &mut Part, input| match system
            .apply_input(id, part, &input, &mut { Concrete::REAL })
        {
            Err(Stop::Failed(failure)) => Err(Doubt::alarm(failure.message)),
            outcome => Ok(outcome.is_ok()),
        };
        match (edit, value) {
            (Edit::Input(it), Value::Warp(id, part)) => {
                return Ok(input(system.warp_part(*id), part, it)?);
            }
            (Edit::Input(it), Value::Witness(part)) => {
                return Ok(input(system.witness_part(), part, it)?);
            }
            (Edit::Add(to, packet), Value::Inbox(_, channel)) => {
                let is_like = |it: &&Packet| (it.message, it.line) == (packet.message, packet.line);
                let like = channel.0.iter().filter(is_like);
                let is_kept = self.has_hidden && self.sorts.is_kept(names, to, packet.message);
                if is_kept && Sorts::is_pile(names, to, like.clone().chain([&packet])) {
                    self.sorts.pile(names, to, packet.message);
                    return Err(Setback::Refuted);
                } else if like.filter(|&it| *it == packet).count() >= MOST_EQUAL
                    || channel.0.len() > system.fabric.backlog_limit()
                {
                    let name = &system.fabric.protocol.messages[packet.message].name;
                    return Err(Doubt::alarm(format_args!(
                        "nothing holds back {name}, which piles up"
                    ))
                    .into());
                }
                channel.0.push(packet);
                *channel = self.sorted(std::mem::take(&mut channel.0));
            }
            (Edit::Add(to, packet), Value::Echoes(_, echoes)) => {
                let like = echoes
                    .iter()
                    .filter(|it| (it.1.message, it.1.line) == (packet.message, packet.line));
                if self.has_hidden && like.count() >= MOST_KEPT {
                    self.sorts.silence(packet.message);
                    return Err(Setback::Refuted);
                }
                echoes.push((to, packet));
                echoes.sort();
            }
            (Edit::Take(_, packet), Value::Inbox(_, channel)) => {
                return Ok(remove(&mut channel.0, &packet));
            }
            (Edit::Take(to, packet), Value::Echoes(_, echoes)) => {
                return Ok(remove(echoes, &(to, packet)));
            }
            (Edit::Pass(id), Value::Phase(Some((_, due)))) => *due &= !(1 << id),
            (_, value) => unreachable!("an edit of another kind was addressed to {value:?}"),
        }
        Ok(true)
    }

    /// An estimate of the memory in use, which takes each entry at a typical size.
    pub fn bytes(&self) -> usize {
        400 * self.all.len() + 32 * (self.edited.len() + self.merged.len())
    }
}

/// Removes the first that equals `item`, and says whether there was one.
fn remove<T: PartialEq>(list: &mut Vec<T>, item: &T) -> bool {
    let first = list.iter().position(|it| it == item);
    first.map(|index| list.remove(index)).is_some()
}

/// Merges two looks at something, word by word. They must be alike but for the names of nodes.
pub fn merge<T>(
    names: &Names<'_>,
    [mut a, mut b]: [T; 2],
    seen: [NodeSet; 2],
    visit: impl Fn(&mut T, &mut dyn FnMut(Type, &mut Word)),
) -> Option<T> {
    let (mut words, mut agree) = (Vec::new(), true);
    visit(&mut b, &mut |_, word| words.push(*word));
    let mut words = words.into_iter();
    visit(&mut a, &mut |ty, word| match (words.next())
        .and_then(|other| names.merged(ty, [*word, other], seen))
    {
        Some(merged) => *word = merged,
        None => agree = false,
    });
    agree.then_some(a)
}
