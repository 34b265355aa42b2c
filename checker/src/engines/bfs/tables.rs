//! Each part's values as small ids, and each move's effect on ids, worked out once.

use std::ops::Range;

use cohesim_protocols::Word;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;

use super::group::{FULL, Group, KINDS, PRUNED};
use crate::engines::memo::Memo;
use crate::model::fabric::{Concrete, Event, Stop};
use crate::model::system::{Action, ActionKind, Change, Input, Move, Part, PartId, Stored, System};

/// A value of one part. Each part's initial value is 0.
pub type Id = u32;

#[derive(Default)]
pub struct Column {
    pub values: IndexSet<Part, RandomState>,
    /// Each value's summary, as bits.
    summaries: Vec<u32>,
    /// A hash of each value's content. A state's hash is the sum of its parts' marks.
    marks: Vec<u64>,
    /// The lists of inputs that one move can give this part.
    pub batches: IndexSet<Vec<Input>, RandomState>,
    /// By batch and id.
    applied: Memo<Id>,
}

/// A part's id before and after a move. A part that the move leaves alone may have one too.
#[derive(Clone, Copy)]
pub struct Update {
    pub part: u32,
    pub old: Id,
    pub new: Id,
}

#[derive(Clone, Copy)]
pub struct Edge {
    /// Of the source and the controller.
    pub own: [Update; 2],
    /// The start and end of its feeds in [`Tables::feeds`].
    feeds: (u32, u32),
    /// [`Group::MOVES_ON`] if it is internal, [`Group::REFUSES`] if it is an issue.
    pub role: u64,
    /// Twice its index in [`Tables::events`], plus the value that it writes.
    pub choice: u32,
}

impl Edge {
    pub fn feeds(&self) -> Range<usize> {
        self.feeds.0 as usize..self.feeds.1 as usize
    }
}

/// A batch of inputs for a part that is neither an edge's source nor its controller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Feed {
    pub part: u32,
    pub batch: u32,
}

pub struct Tables<'a> {
    pub system: &'a System,
    pub columns: Vec<Column>,
    /// For each action, its groups by source and controller.
    groups: Vec<Memo<u64>>,
    pub edges: Vec<Edge>,
    pub feeds: Vec<Feed>,
    pub events: IndexSet<Event, RandomState>,
    /// Which handlers have fired. Entries are only made for states that were reached.
    pub fired: Vec<bool>,
    times: Concrete,
}

impl<'a> Tables<'a> {
    pub fn new(system: &'a System) -> Self {
        let mut tables = Self {
            system,
            columns: system.roles.iter().map(|_| Column::default()).collect(),
            groups: system.actions.iter().map(|_| Memo::default()).collect(),
            edges: Vec::new(),
            feeds: Vec::new(),
            events: IndexSet::default(),
            fired: vec![false; system.fabric.protocol.handlers.len()],
            times: system.bounded_times(),
        };
        for (part, value) in system.initial().into_iter().enumerate() {
            tables.intern(part, value);
        }
        tables
    }

    /// Forgets every move, and makes them from now on with times up to `bound`. Ids stay as they are.
    pub fn rebound(&mut self, bound: Word) {
        self.times = Concrete::up_to(bound);
        self.groups.fill_with(Memo::default);
        (self.columns.iter_mut()).for_each(|column| column.applied = Memo::default());
        self.edges.clear();
        self.feeds.clear();
    }

    pub fn intern(&mut self, part: PartId, value: Part) -> Id {
        let column = &mut self.columns[part];
        let (id, is_new) = column.values.insert_full(value);
        if is_new {
            let value = &column.values[id];
            column
                .summaries
                .push(self.system.summary(part, value).bits());
            column.marks.push(Stored::from(value).mark(part));
        }
        id as Id
    }

    pub fn value(&self, part: PartId, id: Id) -> &Part {
        &self.columns[part].values[id as usize]
    }

    #[inline(always)]
    pub fn mark(&self, part: PartId, id: Id) -> u64 {
        self.columns[part].marks[id as usize]
    }

    /// It depends on the state's content, and not on the order in which values were interned.
    #[inline]
    pub fn hash(&self, ids: &[Id]) -> u64 {
        let marks = self
            .columns
            .iter()
            .zip(ids)
            .map(|(column, &id)| column.marks[id as usize]);
        marks.fold(0, u64::wrapping_add)
    }

    #[inline]
    pub fn summary_bits(&self, part: PartId, id: Id) -> u32 {
        self.columns[part].summaries[id as usize]
    }

    /// The moves of a action. They count as made, so the ids must be those of a reachable state.
    #[inline]
    pub fn group(&mut self, action: usize, source: Id, controller: Id) -> Group {
        let known = self.groups[action].get(source, controller).map(Group);
        known.unwrap_or_else(|| self.fill_group(action, source, controller))
    }

    /// A part's id after a feed, or a code for a stop.
    #[inline]
    pub fn apply_input(&mut self, Feed { part, batch }: Feed, id: Id) -> Id {
        let known = self.columns[part as PartId].applied.get(batch, id);
        known.unwrap_or_else(|| self.fill_applied(part as PartId, id, batch))
    }

    #[cold]
    fn fill_group(&mut self, action_index: usize, source: Id, controller: Id) -> Group {
        let system = self.system;
        let action = system.actions[action_index];
        let role = match action.kind {
            ActionKind::Issue => Group::REFUSES,
            kind if kind.is_internal() => Group::MOVES_ON,
            _ => 0,
        };
        let moves_on = role & Group::MOVES_ON;
        let mut group = Group(self.edges.len() as u64);
        for event in system.enabled_events(action, self.value(action.source, source)) {
            let mut made = Move {
                action,
                event,
                value: 0,
            };
            for value in [0, 1] {
                made.value = value;
                let parts = [
                    self.value(action.source, source),
                    self.value(action.controller, controller),
                ];
                let result = system.step_controller(&made, parts, &mut { self.times });
                (result.response.fired.iter()).for_each(|&handler| self.fired[handler] = true);
                match result
                    .change
                    .map(|change| self.edge(action, role, [source, controller], change?))
                {
                    None | Some(Err(Stop::Full)) => group.0 |= role & Group::REFUSES,
                    Some(Ok((_, true))) if group.idle() < Group::MOST_IDLE => {
                        group.0 = (group.0 + Group::IDLE) | moves_on
                    }
                    Some(Ok((edge, _))) => {
                        let choice = 2 * self.events.insert_full(made.event.clone()).0 as u32
                            + u32::from(value);
                        self.edges.push(Edge { choice, ..edge });
                        group.0 += Group::EDGE;
                    }
                    Some(Err(Stop::Pruned | Stop::Cut)) => {
                        group.0 |=
                            Group::CUT | moves_on | (u64::from(moves_on != 0) * Group::ESCAPES)
                    }
                    Some(Err(Stop::Failed(failure))) => {
                        group.0 |= moves_on | 1 << (Group::FAILURES_AT + failure.kind as u32)
                    }
                }
                if !result.chose {
                    break;
                }
            }
        }
        self.groups[action_index].insert(source, controller, group.0);
        group
    }

    /// The edge of a move, and whether it changes nothing.
    fn edge(
        &mut self,
        action: Action,
        role: u64,
        [source, controller]: [Id; 2],
        change: Change,
    ) -> Result<(Edge, bool), Stop> {
        let (own, others): (Vec<_>, Vec<_>) = change
            .inputs
            .into_iter()
            .partition(|&(part, _)| part == action.source);
        let mut rest = change.source;
        for (_, input) in &own {
            let part = rest.get_or_insert_with(|| self.value(action.source, source).clone());
            self.system
                .apply_input(action.source, part, input, &mut { self.times })?;
        }
        let own = [
            Update {
                part: action.source as u32,
                old: source,
                new: rest.map_or(source, |rest| self.intern(action.source, rest)),
            },
            Update {
                part: action.controller as u32,
                old: controller,
                new: self.intern(action.controller, change.controller),
            },
        ];
        let is_idle = others.is_empty() && own.iter().all(|update| update.old == update.new);
        let by_part = others.into_iter().chunk_by(|&(part, _)| part);
        let feeds = by_part
            .into_iter()
            .map(|(part, inputs)| self.batch(part, inputs.map(|(_, input)| input).collect()))
            .collect_vec();

        let start = self.feeds.len() as u32;
        self.feeds.extend(feeds);
        Ok((
            Edge {
                own,
                feeds: (start, self.feeds.len() as u32),
                role,
                choice: 0,
            },
            is_idle,
        ))
    }

    fn batch(&mut self, part: PartId, inputs: Vec<Input>) -> Feed {
        Feed {
            part: part as u32,
            batch: self.columns[part].batches.insert_full(inputs).0 as u32,
        }
    }

    #[cold]
    fn fill_applied(&mut self, part: PartId, id: Id, batch: u32) -> Id {
        let mut value = self.value(part, id).clone();
        let mut inputs = self.columns[part].batches[batch as usize].iter();
        let result = match inputs.try_for_each(|input| {
            self.system
                .apply_input(part, &mut value, input, &mut { self.times })
        }) {
            Ok(()) => self.intern(part, value),
            Err(Stop::Pruned | Stop::Cut) => PRUNED,
            Err(Stop::Full) => FULL,
            Err(Stop::Failed(failure)) => {
                PRUNED + KINDS * (self.columns.len() - part) as u32 + failure.kind as u32
            }
        };
        self.columns[part].applied.insert(batch, id, result);
        result
    }

    /// An estimate, which takes each value and batch at a typical size.
    pub fn bytes(&self) -> usize {
        let per_value = 220 + 48 * self.system.fabric.shape.lines;
        let column = |column: &Column| {
            (column.values.len() + column.batches.len()) * per_value + column.applied.bytes()
        };
        self.columns.iter().map(column).sum::<usize>()
            + self.groups.iter().map(Memo::bytes).sum::<usize>()
            + size_of_val(&self.edges[..])
            + size_of_val(&self.feeds[..])
    }
}
