//! Each move's effect on codes, worked out once from its effect on ids.
//!
//! Most moves stay inside one bundle, so a code has a menu of them. A move whose controller is in
//! another bundle is a call, and is looked up with that one's code.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::bundles::{BundleId, Bundles, Code, Recode, Tuple};
use super::group::{FULL, Group, PRUNED, stopped};
use super::tables::{self, Id, Tables};
use crate::engines::memo::Memo;
use crate::model::system::{ActionKind, PartId, Summary};

/// A menu lists its moves in this order, so that a search can take only the first classes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Internal,
    Issue,
    Other,
}

impl Class {
    fn of(kind: ActionKind) -> Self {
        match kind {
            ActionKind::Issue => Self::Issue,
            kind if kind.is_internal() => Self::Internal,
            _ => Self::Other,
        }
    }
}

/// Some neighbouring edges or calls.
#[derive(Clone, Copy, Default)]
pub struct Span {
    first: u32,
    /// By class, how many are of that one or an earlier.
    counts: [u32; 3],
}

impl Span {
    #[inline(always)]
    pub fn up_to(&self, class: Class) -> Range<usize> {
        self.first as usize..self.first as usize + self.counts[class as usize] as usize
    }
}

/// The moves that one value of a bundle offers.
#[derive(Clone, Copy, Default)]
pub struct Menu {
    pub edges: Span,
    pub calls: Span,
    /// As a [`Group`]'s.
    pub flags: u64,
    /// How many moves change nothing.
    pub idle: u32,
    is_known: bool,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub action: u32,
    pub source: Id,
    /// The controller's.
    pub bundle: u32,
}

#[derive(Clone, Copy)]
pub struct Edge {
    /// Of the controller's bundle.
    pub own: Recode,
    /// What that adds to a state's hash.
    pub gain: u64,
    /// The first of its feeds in [`Menus::feeds`], and their number.
    feeds: (u32, u32),
    /// As [`tables::Edge::role`].
    pub role: u64,
}

impl Edge {
    #[inline(always)]
    pub fn feeds(&self) -> Range<usize> {
        self.feeds.0 as usize..self.feeds.0 as usize + self.feeds.1 as usize
    }
}

/// What a move does to a bundle other than its controller's.
#[derive(Clone, Copy)]
pub struct Feed {
    bundle: u32,
    batch: u32,
}

/// What a move does to one part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Deed {
    Set(u32, Id),
    Absorb(tables::Feed),
}

type Batch = SmallVec<[Deed; 4]>;

impl Deed {
    fn part(self) -> PartId {
        let (Self::Set(part, _) | Self::Absorb(tables::Feed { part, .. })) = self;
        part as PartId
    }
}

pub struct Column {
    /// Those whose source is in the bundle, by class.
    actions: Vec<usize>,
    /// The bits of a state's summary that bar some of them. Only one kind can be barred.
    barred_by: u32,
    /// By whether that kind is allowed, and by code.
    menus: [Vec<Menu>; 2],
    batches: IndexSet<Batch, RandomState>,
    /// By batch and code.
    fed: Memo<Code>,
}

impl Column {
    #[inline(always)]
    pub fn menu(&self, code: Code, summary: u32) -> Option<&Menu> {
        let menus = &self.menus[usize::from(summary & self.barred_by == 0)];
        menus.get(code as usize).filter(|menu| menu.is_known)
    }
}

pub struct Menus {
    /// By bundle.
    pub columns: Vec<Column>,
    pub edges: Vec<Edge>,
    pub feeds: Vec<Feed>,
    pub calls: Vec<Call>,
    /// For each action, a [`Group`] of `edges` by the source's id and the controller's code.
    answers: Vec<Memo<u64>>,
}

impl Menus {
    pub fn new(tables: &Tables<'_>, bundles: &Bundles) -> Self {
        let all = &tables.system.actions;
        let column = |bundle| {
            let actions = all
                .iter()
                .positions(|it| bundles.seats[it.source].0 == bundle);
            let actions =
                (actions.sorted_by_key(|&action| Class::of(all[action].kind))).collect_vec();
            let bars = actions
                .iter()
                .map(|&action| all[action].kind.barred_by().bits());
            let bar = bars.filter(|&bits| bits != 0).dedup().at_most_one().ok();
            Column {
                barred_by: (bar.expect("warps and the boundary are in different bundles"))
                    .unwrap_or(0),
                actions,
                menus: Default::default(),
                batches: IndexSet::default(),
                fed: Memo::default(),
            }
        };
        Self {
            columns: (0..bundles.all.len()).map(column).collect(),
            edges: Vec::new(),
            feeds: Vec::new(),
            calls: Vec::new(),
            answers: all.iter().map(|_| Memo::default()).collect(),
        }
    }

    #[inline(always)]
    pub fn answer(&self, call: Call, codes: &[Code]) -> Option<Group> {
        let code = codes[call.bundle as BundleId];
        (self.answers[call.action as usize].get(call.source, code)).map(Group)
    }

    #[inline(always)]
    pub fn feed(&self, Feed { bundle, batch }: Feed, codes: &[Code]) -> Option<Recode> {
        let old = codes[bundle as BundleId];
        let new = self.columns[bundle as BundleId].fed.get(batch, old)?;
        Some(Recode { bundle, old, new })
    }

    /// Makes every entry that expanding a state needs.
    pub fn fill(&mut self, tables: &mut Tables<'_>, bundles: &mut Bundles, codes: &[Code]) {
        let summary = bundles.survey(tables.system, codes).0;
        let mut filler = Filler {
            menus: self,
            tables,
            bundles,
            codes,
        };
        for (bundle, &code) in codes.iter().enumerate() {
            let known = filler.menus.columns[bundle]
                .menu(code, summary.bits())
                .copied();
            let menu = known.unwrap_or_else(|| filler.menu(bundle, summary));
            filler.feeds(menu.edges.up_to(Class::Other));
            for call in menu.calls.up_to(Class::Other) {
                let call = filler.menus.calls[call];
                let known = filler.menus.answer(call, codes);
                let group = known.unwrap_or_else(|| filler.answer(call));
                filler.feeds(group.range());
            }
        }
    }

    fn number(&mut self, bundle: BundleId, deeds: &[Deed]) -> Feed {
        let batches = &mut self.columns[bundle].batches;
        let known = batches.get_index_of(deeds);
        Feed {
            bundle: bundle as u32,
            batch: known.unwrap_or_else(|| batches.insert_full(deeds.into()).0) as u32,
        }
    }

    /// Whether the numbers of its entries, and of those that they are made from, still fit 32 bits.
    pub fn has_room(&self, tables: &Tables<'_>) -> bool {
        let own = [self.edges.len(), self.feeds.len(), self.calls.len()];
        (own.into_iter()
            .chain([tables.edges.len(), tables.feeds.len()]))
        .all(|len| len < 1 << 31)
    }

    pub fn bytes(&self) -> usize {
        let column = |column: &Column| {
            let menus = column.menus.iter().map(|menus| size_of_val(&menus[..]));
            menus.sum::<usize>() + 80 * column.batches.len() + column.fed.bytes()
        };
        self.columns.iter().map(column).sum::<usize>()
            + self.answers.iter().map(Memo::bytes).sum::<usize>()
            + size_of_val(&self.edges[..])
            + size_of_val(&self.feeds[..])
            + size_of_val(&self.calls[..])
    }
}

/// Makes the entries of one state. Only its own are made, since they tell which handlers fire.
struct Filler<'a, 's> {
    menus: &'a mut Menus,
    tables: &'a mut Tables<'s>,
    bundles: &'a mut Bundles,
    codes: &'a [Code],
}

impl Filler<'_, '_> {
    fn id(&self, part: PartId) -> Id {
        let (bundle, place) = self.bundles.seats[part];
        self.bundles.all[bundle].tuple(self.codes[bundle])[place]
    }

    fn menu(&mut self, bundle: BundleId, summary: Summary) -> Menu {
        let mut menu = Menu::default();
        (menu.edges.first, menu.calls.first) =
            (self.menus.edges.len() as u32, self.menus.calls.len() as u32);
        for at in 0..self.menus.columns[bundle].actions.len() {
            let index = self.menus.columns[bundle].actions[at];
            let action = self.tables.system.actions[index];
            let (source, class) = (self.id(action.source), Class::of(action.kind) as usize);
            if action.is_empty_at(source) || !summary.allows(action.kind) {
                continue;
            }
            let (span, more) = if action.controller == bundle {
                let group = self.group(index);
                menu.flags |= group.0;
                menu.idle += group.idle() as u32;
                (&mut menu.edges, group.edges() as u32)
            } else {
                self.menus.calls.push(Call {
                    action: index as u32,
                    source,
                    bundle: action.controller as u32,
                });
                (&mut menu.calls, 1)
            };
            (span.counts[class..].iter_mut()).for_each(|count| *count += more);
        }
        menu.is_known = true;
        let (column, code) = (&mut self.menus.columns[bundle], self.codes[bundle] as usize);
        let menus = &mut column.menus[usize::from(summary.bits() & column.barred_by == 0)];
        menus.resize(menus.len().max(code + 1), Menu::default());
        menus[code] = menu;
        menu
    }

    fn answer(&mut self, call: Call) -> Group {
        let (group, code) = (
            self.group(call.action as usize),
            self.codes[call.bundle as BundleId],
        );
        self.menus.answers[call.action as usize].insert(call.source, code, group.0);
        group
    }

    /// Adds the edges of one action.
    fn group(&mut self, index: usize) -> Group {
        let action = self.tables.system.actions[index];
        let (source, controller) = (self.id(action.source), self.id(action.controller));
        let (group, first) = (
            self.tables.group(index, source, controller),
            self.menus.edges.len(),
        );
        let mut flags = 0;
        for edge in group.range() {
            match self.edge(action.controller, self.tables.edges[edge]) {
                edge if edge.own.new == FULL => flags |= stopped(edge.role, FULL),
                edge => self.menus.edges.push(edge),
            }
        }
        Group(group.with_edges(first..self.menus.edges.len()).0 | flags)
    }

    fn edge(&mut self, own: BundleId, edge: tables::Edge) -> Edge {
        let changed = edge.own.iter().filter(|it| it.old != it.new);
        let fed = &self.tables.feeds[edge.feeds()];
        let mut deeds: SmallVec<[Deed; 16]> = (changed.map(|it| Deed::Set(it.part, it.new)))
            .chain(fed.iter().copied().map(Deed::Absorb))
            .collect();
        let bundle_of = |deed: &Deed| self.bundles.seats[deed.part()].0;
        deeds.sort_by_key(bundle_of);
        let (mut inside, start) = (&deeds[..0], self.menus.feeds.len());
        for batch in deeds.chunk_by(|a, b| bundle_of(a) == bundle_of(b)) {
            match bundle_of(&batch[0]) {
                bundle if bundle == own => inside = batch,
                bundle => {
                    let feed = self.menus.number(bundle, batch);
                    self.menus.feeds.push(feed);
                }
            }
        }

        let own = Recode {
            bundle: own as u32,
            old: self.codes[own],
            new: self.after(own, inside),
        };
        Edge {
            own,
            gain: self.bundles.gain(own),
            feeds: (start as u32, (self.menus.feeds.len() - start) as u32),
            role: edge.role,
        }
    }

    fn feeds(&mut self, edges: Range<usize>) {
        for edge in edges {
            (self.menus.edges[edge].feeds()).for_each(|feed| self.feed(self.menus.feeds[feed]));
        }
    }

    #[inline]
    fn feed(&mut self, feed: Feed) {
        if self.menus.feed(feed, self.codes).is_none() {
            let bundle = feed.bundle as BundleId;
            let batch = self.menus.columns[bundle].batches[feed.batch as usize].clone();
            let new = self.after(bundle, &batch);
            (self.menus.columns[bundle].fed).insert(feed.batch, self.codes[bundle], new);
        }
    }

    /// A bundle's code after some deeds, or the highest code for a stop that one of them gives.
    fn after(&mut self, bundle: BundleId, deeds: &[Deed]) -> Code {
        let mut tuple = Tuple::from_slice(self.bundles.all[bundle].tuple(self.codes[bundle]));
        let mut highest = 0;
        for &deed in deeds {
            let id = &mut tuple[self.bundles.seats[deed.part()].1];
            *id = match deed {
                Deed::Set(_, new) => new,
                Deed::Absorb(feed) => self.tables.apply_input(feed, *id),
            };
            highest = highest.max(*id);
        }
        match highest {
            PRUNED.. => highest,
            _ => self.bundles.all[bundle].intern(self.tables, &tuple),
        }
    }
}
