//! Each part's values as small ids, and each move's effect on ids, worked out once.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;

use super::grid::Grid;
use crate::report::Kind;
use crate::system::{Change, Input, Part, PartId, Stop, Summary, System};

/// A value of one part. Each part's initial value is 0.
pub type Id = u32;

/// What a table holds in place of an id when the move leads nowhere: this, [`FULL`], or above
/// those a failure.
pub const PRUNED: u32 = u32::MAX - 64;
pub const FULL: u32 = PRUNED + 1;

pub fn failure_code(kind: Kind) -> u32 {
    FULL + 1 + kind as u32
}

/// A table entry that is yet to be worked out.
#[derive(Clone, Copy, Debug)]
pub enum Miss {
    Group {
        route: usize,
        source: Id,
        controller: Id,
    },
    Absorb {
        part: PartId,
        id: Id,
        batch: u32,
    },
    Renaming {
        places: u64,
    },
    Image {
        renaming: u32,
        part: PartId,
        id: Id,
    },
    Signature {
        part: PartId,
    },
}

#[derive(Default)]
pub struct Column {
    pub values: IndexSet<Part, RandomState>,
    pub summaries: Vec<Summary>,
    /// The lists of inputs that one move can give this part.
    batches: IndexSet<Vec<Input>, RandomState>,
    /// By batch and id.
    pub absorbed: Grid,
}

/// The moves of one route, for one value of its source and one of its controller.
#[derive(Clone, Copy, Default)]
pub struct Group {
    pub first_edge: u32,
    pub edges: u16,
    /// Moves that change nothing, and so need no edge.
    pub idle: u16,
    /// Some offer is taken without making an edge.
    pub moves: bool,
    /// Some offer is stalled.
    pub stalls: bool,
    /// Some move is cut by the time bound, or pruned.
    pub escapes: bool,
    /// The code of the first kind of failure among the moves, or 0.
    pub failure: u8,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub source: Id,
    pub controller: Id,
    pub first_feed: u32,
    pub feeds: u32,
}

/// A batch of inputs for a part that is neither an edge's source nor its controller.
#[derive(Clone, Copy)]
pub struct Feed {
    pub part: u32,
    pub batch: u32,
}

pub struct Tables<'a> {
    pub system: &'a System,
    pub columns: Vec<Column>,
    /// For each route, an index into `groups` by source and controller.
    pub routes: Vec<Grid>,
    pub groups: Vec<Group>,
    pub edges: Vec<Edge>,
    pub feeds: Vec<Feed>,
    /// Which handlers have fired. Entries are only made for states that were reached.
    pub fired: Vec<bool>,
}

impl<'a> Tables<'a> {
    pub fn new(system: &'a System) -> Self {
        let mut tables = Self {
            system,
            columns: system.roles.iter().map(|_| Column::default()).collect(),
            routes: system.routes.iter().map(|_| Grid::default()).collect(),
            groups: Vec::new(),
            edges: Vec::new(),
            feeds: Vec::new(),
            fired: vec![false; system.fabric.protocol.handlers.len()],
        };
        for (part, value) in system.initial().into_iter().enumerate() {
            tables.intern(part, value);
        }
        tables
    }

    pub fn intern(&mut self, part: PartId, value: Part) -> Id {
        let column = &mut self.columns[part];
        let (id, is_new) = column.values.insert_full(value);
        if is_new {
            column
                .summaries
                .push(self.system.summary(part, &column.values[id]));
        }
        id as Id
    }

    pub fn value(&self, part: PartId, id: Id) -> &Part {
        &self.columns[part].values[id as usize]
    }

    pub fn fill_group(&mut self, route_index: usize, source: Id, controller: Id) {
        let system = self.system;
        let route = system.routes[route_index];
        let mut group = Group {
            first_edge: self.edges.len() as u32,
            ..Group::default()
        };
        for offer in system.offers(route, self.value(route.source, source)) {
            for value in [0, 1] {
                let before = self.value(route.controller, controller);
                let response = system.react(
                    route.controller,
                    before,
                    &offer,
                    value,
                    &mut system.bounded_times(),
                );
                response
                    .reaction
                    .fired
                    .iter()
                    .for_each(|&handler| self.fired[handler] = true);

                match response
                    .change
                    .map(|change| self.edge(route_index, source, change?))
                {
                    None | Some(Err(Stop::Full)) => group.stalls = true,
                    Some(Ok(edge))
                        if (edge.source, edge.controller, edge.feeds)
                            == (source, controller, 0) =>
                    {
                        group.idle += 1
                    }
                    Some(Ok(edge)) => {
                        self.edges.push(edge);
                        group.edges += 1;
                    }
                    Some(Err(Stop::Pruned | Stop::Cut)) => group.escapes = true,
                    Some(Err(Stop::Failed(failure))) => {
                        let code = failure.kind as u8 + 1;
                        group.failure = if group.failure == 0 {
                            code
                        } else {
                            group.failure.min(code)
                        };
                    }
                }
                if !response.chose {
                    break;
                }
            }
        }
        group.moves = group.idle != 0 || group.escapes || group.failure != 0;
        self.routes[route_index].insert(source, controller, self.groups.len() as u32);
        self.groups.push(group);
    }

    fn edge(&mut self, route: usize, source: Id, change: Change) -> Result<Edge, Stop> {
        let route = self.system.routes[route];
        let (own, others): (Vec<_>, Vec<_>) = change
            .inputs
            .into_iter()
            .partition(|&(part, _)| part == route.source);
        let mut rest = change.source;
        for (_, input) in &own {
            let part = rest.get_or_insert_with(|| self.value(route.source, source).clone());
            self.system
                .absorb(route.source, part, input, &mut self.system.bounded_times())?;
        }
        let first_feed = self.feeds.len() as u32;
        for (part, inputs) in &others.into_iter().chunk_by(|&(part, _)| part) {
            let (batch, _) = self.columns[part]
                .batches
                .insert_full(inputs.map(|(_, input)| input).collect());
            self.feeds.push(Feed {
                part: part as u32,
                batch: batch as u32,
            });
        }
        Ok(Edge {
            source: rest.map_or(source, |rest| self.intern(route.source, rest)),
            controller: self.intern(route.controller, change.controller),
            first_feed,
            feeds: self.feeds.len() as u32 - first_feed,
        })
    }

    pub fn fill_absorb(&mut self, part: PartId, id: Id, batch: u32) {
        let mut value = self.value(part, id).clone();
        let mut inputs = self.columns[part].batches[batch as usize].iter();
        let result = match inputs.try_for_each(|input| {
            self.system
                .absorb(part, &mut value, input, &mut self.system.bounded_times())
        }) {
            Ok(()) => self.intern(part, value),
            Err(Stop::Pruned | Stop::Cut) => PRUNED,
            Err(Stop::Full) => FULL,
            Err(Stop::Failed(failure)) => failure_code(failure.kind),
        };
        self.columns[part].absorbed.insert(batch, id, result);
    }

    /// An estimate, which takes each value and batch at a typical size.
    pub fn bytes(&self) -> usize {
        let per_value = 220 + 48 * self.system.fabric.shape.lines;
        let column = |column: &Column| {
            (column.values.len() + column.batches.len()) * per_value + column.absorbed.bytes()
        };
        self.columns.iter().map(column).sum::<usize>()
            + self.routes.iter().map(Grid::bytes).sum::<usize>()
            + size_of_val(&self.groups[..])
            + size_of_val(&self.edges[..])
            + size_of_val(&self.feeds[..])
    }
}
