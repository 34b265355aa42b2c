//! Steps, which are a controller and an event, and all the ways in which the step function can take one.

use std::rc::Rc;

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, Fault, Node, Outcome, Word};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::counts::{Census, Lemmas, Ones, Setting, is_tally};
use super::doubt::{Doubt, Setback};
use super::names::{GUEST, Names, NodeSet, Renaming, first_nodes, has};
use super::sorts::{MOST_KEPT, Sorts};
use super::values::{Edit, EditId, PHASE, RenamingId, Value, ValueId, Values, WITNESS, merge};
use crate::model::fabric::{Channel, Event, MOST_WAYS, Op, Packet, Scripts, Stop};
use crate::model::monitors::witness::Access;
use crate::model::system::{Action, ActionKind, Change, Input, Move, Part, Role, StepResult};

pub type StepId = u32;

/// The guesses about a protocol on which its views depend.
#[derive(Clone)]
pub struct Guesses {
    pub sorts: Sorts,
    pub ones: Ones,
    pub lemmas: Lemmas,
}

/// What one way of a step does to a view.
#[derive(PartialEq)]
pub struct Effects {
    pub is_consumed: bool,
    /// The position and the new value of the controller, unless it is the guest's.
    pub controller: Option<(usize, ValueId)>,
    pub edits: Vec<(usize, EditId)>,
}

#[derive(Default)]
pub struct Ways {
    /// What consuming the event does. A view that cannot take these edits does not have the event.
    pub takes: Vec<(usize, EditId)>,
    pub effects: Vec<Effects>,
    pub failure: Option<Doubt>,
    /// Whether a view without the controller's node could see one of the ways.
    pub is_seen_outside: bool,
    /// Whether the step stalls, and would whatever the hidden nodes hold.
    pub is_inert: bool,
}

pub struct Steps<'a> {
    pub names: &'a Names<'a>,
    pub values: Values<'a>,
    ones: Ones,
    lemmas: Lemmas,
    /// How many nodes a view has.
    pub width: usize,
    all: IndexSet<(ValueId, Event), RandomState>,
    ways: Vec<Option<Rc<Ways>>>,
    merged: HashMap<([StepId; 2], [NodeSet; 2]), Option<StepId>>,
    /// The steps that a controller has with a source of events, but for the inert ones.
    pub(super) enabled: HashMap<[ValueId; 2], Rc<[StepId]>>,
}

impl<'a> Steps<'a> {
    pub fn new(names: &'a Names<'a>, guesses: &Guesses, width: usize, has_hidden: bool) -> Self {
        Self {
            names,
            values: Values::new(names, guesses.sorts.clone(), has_hidden),
            ones: guesses.ones,
            lemmas: guesses.lemmas.clone(),
            width,
            all: IndexSet::default(),
            ways: Vec::new(),
            merged: HashMap::default(),
            enabled: HashMap::default(),
        }
    }

    /// The guesses that no step so far has refuted.
    pub fn guesses(&self) -> Guesses {
        Guesses {
            sorts: self.values.sorts.clone(),
            ones: self.ones,
            lemmas: self.lemmas.clone(),
        }
    }

    pub fn visible(&self) -> NodeSet {
        first_nodes(self.width)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn intern(&mut self, controller: ValueId, event: Event) -> StepId {
        let id = self.all.insert_full((controller, event)).0;
        self.ways.resize(self.all.len(), None);
        id as StepId
    }

    pub fn event(&self, step: StepId) -> &Event {
        &self.all[step as usize].1
    }

    pub fn actor(&self, step: StepId) -> ControllerId {
        self.values.controller(self.all[step as usize].0).0
    }

    /// The nodes that take part in a step: that of its controller, and those that its message names.
    pub fn participants(&self, step: StepId) -> NodeSet {
        let named = match self.event(step) {
            Event::Deliver(packet) => self.names.named_by(packet),
            _ => 0,
        };
        named | self.names.set_of(self.actor(step))
    }

    pub fn renamed(&mut self, renaming: RenamingId, step: StepId) -> StepId {
        let (names, (controller, mut event)) = (self.names, self.all[step as usize].clone());
        names.visit_event(
            &mut event,
            &mut names.renamer(self.values.renaming_of(renaming)),
        );
        let controller = self.values.renamed(renaming, controller);
        self.intern(controller, event)
    }

    /// One step from two looks at it, each of which sees some nodes, unless they disagree.
    #[inline]
    pub fn merged(&mut self, steps: [StepId; 2], seen: [NodeSet; 2]) -> Option<StepId> {
        if let Some(&known) = self.merged.get(&(steps, seen)) {
            return known;
        }
        let (names, [a, b]) = (self.names, steps.map(|it| self.all[it as usize].clone()));
        let event = merge(names, [a.1, b.1], seen, |it, mut visit| {
            names.visit_event(it, &mut visit)
        });
        let both = self.values.merged([a.0, b.0], seen).zip(event);
        let merged = both.map(|(controller, event)| self.intern(controller, event));
        self.merged.insert((steps, seen), merged);
        merged
    }

    /// A step that sees some nodes, with what a view knows of its `controller` as well.
    pub fn completed(
        &mut self,
        step: StepId,
        seen: NodeSet,
        controller: ValueId,
    ) -> Option<StepId> {
        let own = self.all[step as usize].0;
        match self
            .values
            .merged([own, controller], [seen, self.visible()])?
        {
            same if same == own => Some(step),
            merged => Some(self.intern(merged, self.event(step).clone())),
        }
    }

    #[inline]
    pub fn ways(&mut self, step: StepId) -> Result<Rc<Ways>, Setback> {
        if let Some(ways) = &self.ways[step as usize] {
            return Ok(Rc::clone(ways));
        }
        self.lemmas.has_changed = false;
        let ways = Rc::new(self.execute(step)?);
        if self.lemmas.has_changed && self.values.has_hidden {
            return Err(Setback::Refuted);
        }
        Ok(Rc::clone(self.ways[step as usize].insert(ways)))
    }

    /// Runs a step for each list of picks, each answer about the hidden nodes, and each value of a write.
    #[cold]
    fn execute(&mut self, step: StepId) -> Result<Ways, Setback> {
        let (actor, event) = (self.actor(step), self.event(step).clone());
        let mut ways = Ways {
            is_inert: true,
            ..Ways::default()
        };
        let (source, kind) = match &event {
            Event::Issue(op) => (
                self.names.system.warp_part(Op::decode(*op).warp.into()),
                ActionKind::Issue,
            ),
            Event::Deliver(packet) => {
                ways.is_seen_outside = self.values.sorts.echoes(self.names, actor, packet) != 0;
                ways.takes = self.message_edits(actor, packet, Edit::Take);
                (actor, ActionKind::Deliver)
            }
            Event::Stage(_) => {
                let pass = (PHASE, self.values.edit(Edit::Pass(actor)));
                ways.takes.extend(self.is_visible(actor).then_some(pass));
                (actor, ActionKind::Stage)
            }
            _ => (actor, ActionKind::Spontaneous),
        };
        let controller = actor;
        let mut made = Move::new(
            Action {
                source,
                controller,
                kind,
            },
            event,
        );
        let (mut scripts, mut paths) = (Scripts::default(), 0);
        while let Some(picks) = scripts.take() {
            let mut answers = Vec::new();
            made.picks = picks;
            loop {
                made.value = 0;
                if self.run(step, &made, &mut answers, &mut scripts, &mut ways) {
                    made.value = 1;
                    self.run(step, &made, &mut answers, &mut scripts, &mut ways);
                }
                paths += 1;
                if paths > 4 * MOST_WAYS {
                    let name = &self.names.system.fabric.machine(actor).name;
                    return Err(
                        Doubt::outside(format!("a step of `{name}` can go too many ways")).into(),
                    );
                }
                let Some(last_yes) = answers.iter().rposition(|&it| it) else {
                    break;
                };
                answers.truncate(last_yes);
                answers.push(false);
            }
        }
        Ok(ways)
    }

    /// Adds one way of a step, and says whether it chose the value of a write.
    fn run(
        &mut self,
        step: StepId,
        made: &Move,
        answers: &mut Vec<bool>,
        scripts: &mut Scripts,
        ways: &mut Ways,
    ) -> bool {
        let (names, system, actor) = (self.names, self.names.system, made.action.controller);
        let setting = Setting {
            actor,
            sender: match &made.event {
                Event::Deliver(packet) => packet.sender,
                _ => None,
            },
            is_piled: (made.event.message())
                .is_some_and(|it| !self.values.sorts.is_kept(names, actor, it)),
            ones: self.ones,
            visible: self.visible() | self.participants(step) & 1 << GUEST,
            has_hidden: self.values.has_hidden,
        };
        let before = self.values.controller(self.all[step as usize].0).1;
        let (mut made, mut before) = (made.clone(), Part::Controller(before.clone()));
        let mut census = Census::new(names, &mut self.lemmas, setting, answers);
        system.visit(actor, &mut before, &mut |ty, word| census.load(ty, word));
        names.visit_event(&mut made.event, &mut |ty, word| census.load(ty, word));
        let inbox = match &made.event {
            Event::Deliver(packet) => Some(Part::Channel(Channel(vec![packet.clone()]))),
            _ => None,
        };
        let parts = [inbox.as_ref().unwrap_or(&before), &before];
        let StepResult {
            response,
            chose,
            mut change,
        } = system.step_controller(&made, parts, &mut census);
        ways.is_inert &= change.is_none() && !census.has_compared;
        if census.is_impossible || !scripts.is_one_way(&made.picks, &response.choices) {
            return false;
        }
        if let Some(Ok(change)) = &mut change {
            let mut store = |ty: Type, word: &mut Word| census.store(ty, word);
            system.visit(actor, &mut change.controller, &mut store);
            for (_, input) in &mut change.inputs {
                if let Input::Send(packet) = input {
                    names.visit_packet(packet, &mut store);
                }
            }
        }
        let (has_overflowed, has_misused_count) = (census.has_overflowed, census.has_misused_count);
        let origin = (response.fired.last()).map(|&it| &system.fabric.protocol.handlers[it].origin);
        let doubt = match (change, response.outcome.as_ref().map_err(|it| &**it)) {
            _ if has_misused_count => Doubt::suspect("a count goes through `min`, `max` or `/`"),
            (_, Err(&Fault::OutOfRange { value, .. })) if is_tally(value as Word) => {
                Doubt::suspect("a count, which may grow with the caches, is held to a range")
            }
            _ if has_overflowed => Doubt::alarm("a count grows, and not by one for each cache"),
            (Some(Err(Stop::Failed(failure))), _) => Doubt::alarm(failure.message),
            (Some(Ok(change)), outcome) => {
                match self.add_effects(actor, change, outcome == Ok(&Outcome::Done), ways) {
                    Ok(()) => return chose,
                    Err(doubt) => doubt,
                }
            }
            (None | Some(Err(Stop::Pruned | Stop::Cut | Stop::Full)), _) => return chose,
        };
        ways.is_inert = false;
        ways.failure.get_or_insert(doubt.at(origin));
        false
    }

    fn is_visible(&self, id: ControllerId) -> bool {
        self.names.set_of(id) & !self.visible() == 0
    }

    /// The edits that add a message to a view, or take it out.
    fn message_edits(
        &mut self,
        to: ControllerId,
        packet: &Packet,
        edit: fn(ControllerId, Packet) -> Edit,
    ) -> Vec<(usize, EditId)> {
        let (names, values, hiding) = (self.names, &self.values, Renaming::keeping(self.visible()));
        let (to, packet) = (names.unit(hiding, to), names.packet(hiding, packet));
        let echoes = values.sorts.echoes(names, to, &packet);
        let echoes = (0..self.width).filter(|&it| has(echoes, it));
        let inbox = values
            .sorts
            .shows(names, to, &packet)
            .then(|| values.position_of(to) + 1);
        let places = Vec::from_iter(echoes.map(|it| values.position_of_echoes(it)).chain(inbox));
        let edit = self.values.edit(edit(to, packet));
        places.into_iter().map(|place| (place, edit)).collect()
    }

    fn add_effects(
        &mut self,
        actor: ControllerId,
        change: Change,
        is_consumed: bool,
        ways: &mut Ways,
    ) -> Result<(), Doubt> {
        let (names, system, mut edits) = (self.names, self.names.system, Vec::new());
        let parked = change
            .controller
            .controller()
            .into_iter()
            .flat_map(|it| &it.parked);
        if parked
            .filter(|it| it.2.sender == Node::whole(names.other))
            .count()
            > MOST_KEPT
        {
            return Err(Doubt::outside(
                "any number of caches may have a message parked",
            ));
        }
        for (part, input) in change.inputs {
            match (system.roles[part], input) {
                (Role::Inbox(to) | Role::Uplink(_, to), Input::Send(packet)) => {
                    let sorts = &self.values.sorts;
                    let is_kept = sorts.is_kept(names, to, packet.message);
                    let named = names.named_by(&packet) | names.set_of(to);
                    let is_joined =
                        self.values.has_hidden && sorts.needs_guest(names, to, packet.message);
                    if is_joined && named.count_ones() as usize > self.width {
                        let name = &system.fabric.protocol.messages[packet.message].name;
                        return Err(Doubt::alarm(format_args!(
                            "{name} names more caches than a view has"
                        )));
                    }
                    ways.is_seen_outside |= sorts.echoes(names, to, &packet) != 0
                        || names.set_of(to) != names.set_of(actor) && (is_kept || to != names.home);
                    edits.extend(self.message_edits(to, &packet, Edit::Add));
                }
                (Role::Warp(warp), input) => {
                    let node = warp / names.warps_of_a_node;
                    ways.is_seen_outside |= Some(node) != names.node_of(actor);
                    if node < self.width {
                        edits.push((
                            self.values.position_of_warp(warp),
                            self.values.edit(Edit::Input(input)),
                        ));
                    }
                }
                (Role::Witness, input) => {
                    // Without times, only the guessed store changes the witness.
                    ways.is_seen_outside |=
                        matches!(input, Input::Access(Access { wrote: Some(1), .. }));
                    edits.push((WITNESS, self.values.edit(Edit::Input(input))));
                }
                (role, input) => unreachable!("a view has no {role:?} to take {input:?}"),
            }
        }
        let controller = self.is_visible(actor).then(|| {
            let hiding = self.values.renaming(Renaming::keeping(self.visible()));
            let after = self
                .values
                .intern(Value::Controller(actor, change.controller));
            (
                self.values.position_of(actor),
                self.values.renamed(hiding, after),
            )
        });
        let effects = Effects {
            is_consumed,
            controller,
            edits,
        };
        if !ways.effects.contains(&effects) {
            ways.effects.push(effects);
        }
        Ok(())
    }

    /// An estimate of the memory in use, which takes each entry at a typical size.
    pub fn bytes(&self) -> usize {
        self.values.bytes() + 400 * self.all.len() + 64 * (self.merged.len() + self.enabled.len())
    }
}
