//! The accesses of a kernel whose jobs and data may have been remapped.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::duplication::Copies;
use super::jobs::{ABSENT, Jobs};
use super::layout::Layout;
use crate::builder::{Array, WORD, WorkItems};
use crate::stream::{Counts, Emitter, Permutation};

const LANE_SLOTS: &str = "lane_slots";
const IDLE_SLOTS: &str = "idle_lane_slots";

/// The share of lanes that stood idle in a run's branches and loops, if its [`Counts`] tell.
pub fn divergence(counts: &BTreeMap<String, u64>) -> Option<f64> {
    Some(*counts.get(IDLE_SLOTS)? as f64 / *counts.get(LANE_SLOTS)? as f64)
}

/// The lanes of one warp that belong to the team at `position`: `lanes` of them, from the team's
/// lane `lane`.
#[derive(Clone, Copy)]
pub(crate) struct TeamLanes {
    pub position: u64,
    pub lane: u64,
    pub lanes: u64,
}

/// The arrays as one launch finds them. Methods that take an [`Emitter`] add one team's bytes to
/// the access being written.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) layout: Arc<Layout>,
    pub(super) copies: Option<Arc<Copies>>,
    /// The positions that the launch runs.
    pub(super) part: Range<u64>,
    /// The array that gives each position's job, or its own element.
    pub(super) index: Array,
    /// The duplicated array `B`, one field after another.
    pub(super) duplicate: Array,
    pub(super) counts: Counts,
}

impl View {
    pub fn jobs(&self) -> &Jobs {
        &self.layout.jobs
    }

    /// The work-items of the launch's grid.
    pub fn items(&self) -> u64 {
        (self.part.end - self.part.start) * self.jobs().team as u64
    }

    /// The teams of a warp in a grid of [`View::items`].
    #[inline]
    pub fn teams(&self, items: WorkItems) -> impl Iterator<Item = TeamLanes> {
        let teams = items.rows(self.jobs().team as u64);
        teams.map(|(team, lane, lanes)| TeamLanes {
            position: self.part.start + team,
            lane,
            lanes,
        })
    }

    #[inline]
    pub fn job(&self, team: TeamLanes) -> usize {
        self.layout.order[team.position as usize] as usize
    }

    /// The index of a team's entries in the arrays that have one for each job.
    #[inline]
    pub fn place(&self, team: TeamLanes) -> u64 {
        match self.layout.redirected {
            true => self.job(team) as u64,
            false => team.position,
        }
    }

    /// The index at which an element of `A` is stored.
    #[inline]
    pub fn slot(&self, element: usize) -> u64 {
        self.layout.slot(element as u32).into()
    }

    /// The index at which a team's own element of `A` is stored.
    #[inline]
    pub fn own(&self, team: TeamLanes) -> u64 {
        self.slot(self.job(team))
    }

    /// Loads the index that [`View::place`] and [`View::own`] need, if they need one.
    #[inline]
    pub fn find_jobs(&self, teams: impl Iterator<Item = TeamLanes>, out: &mut Emitter) {
        if self.layout.indirect {
            out.gather(self.index, teams.map(|team| team.position));
            out.wait();
        }
    }

    /// The indices in the original `P` that these lanes handle in one iteration of their loop.
    #[inline]
    pub fn references(&self, team: TeamLanes, iteration: u64) -> Range<usize> {
        let row = self.jobs().references.span(self.job(team));
        let first = row.start + iteration as usize * self.jobs().team + team.lane as usize;
        first..row.end.min(first + team.lanes as usize)
    }

    /// The element that a reference names, unless its job skips it.
    #[inline]
    pub fn element(&self, reference: usize) -> Option<usize> {
        let element = self.jobs().references.columns[reference];
        (element != ABSENT).then_some(element as usize)
    }

    /// Touches these lanes' entries for one iteration, in an array of compressed rows.
    #[inline]
    pub fn row_entries(&self, array: Array, team: TeamLanes, iteration: u64, out: &mut Emitter) {
        let references = self.references(team, iteration);
        let first = match &self.layout.starts {
            Some(starts) => {
                let before = iteration * self.jobs().team as u64 + team.lane;
                u64::from(starts[team.position as usize]) + before
            }
            None => references.start as u64,
        };
        out.span_anywhere(array.at(first), WORD * references.len() as u64);
    }

    #[inline]
    fn copy_of(&self, reference: usize) -> Option<u64> {
        let place = self.copies.as_ref()?.places[reference];
        (place != ABSENT).then_some(place.into())
    }

    /// Whether these lanes must load `P`, because their references have not been duplicated.
    #[inline]
    pub fn reads_indices(&self, team: TeamLanes, iteration: u64) -> bool {
        let mut references = self.references(team, iteration);
        references.any(|it| {
            self.copy_of(it).is_none() && (self.copies.is_none() || self.element(it).is_some())
        })
    }

    /// Runs instructions in a branch or a loop that only `busy` of the warp's lanes have entered.
    #[inline]
    pub fn compute(&self, count: u32, busy: usize, items: WorkItems, out: &mut Emitter) {
        out.compute(count);
        let count = u64::from(count);
        self.counts.add(LANE_SLOTS, count * items.count);
        self.counts
            .add(IDLE_SLOTS, count * (items.count - busy as u64));
    }

    /// Touches the elements that these lanes gather in one iteration, in one field of `A`.
    #[inline]
    pub fn gathered_elements(
        &self,
        array: Array,
        field: u64,
        team: TeamLanes,
        iteration: u64,
        out: &mut Emitter,
    ) {
        for reference in self.references(team, iteration) {
            let address = match (self.copy_of(reference), self.element(reference)) {
                (Some(place), _) => self.duplicate.at(field * self.field_length() + place),
                (_, Some(it)) => array.at(field * self.jobs().elements as u64 + self.slot(it)),
                _ => continue,
            };
            out.span_anywhere(address, WORD);
        }
    }

    /// The elements of one field of `B`, in whole lines.
    pub(super) fn field_length(&self) -> u64 {
        let copies = self.copies.as_ref();
        copies.map_or(0, |it| {
            it.sources.len().next_multiple_of(self.jobs().line_elements) as u64
        })
    }

    pub(super) fn permutation(&self, round: u64) -> Permutation {
        let slots = self.layout.slots.as_deref().unwrap_or_default();
        let mut elements = vec![0; slots.len()];
        for (element, &slot) in (0..).zip(slots) {
            elements[slot as usize] = element;
        }
        let sources = self.copies.iter().flat_map(|copies| &copies.sources);
        Permutation {
            round,
            jobs: self.layout.order.clone(),
            elements,
            copies: sources.map(|&it| (it != ABSENT).then_some(it)).collect(),
        }
    }
}
