//! The accesses of a kernel whose jobs and data may have been remapped.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::layout::{Copies, Layout};
use super::{ABSENT, Jobs};
use crate::generators::{Array, Items, WORD};
use crate::{Counts, emitter::Emitter};

const LANE_SLOTS: &str = "lane_slots";
const IDLE_SLOTS: &str = "idle_lane_slots";

/// The share of lanes that stood idle in a run's branches and loops, if its [`Counts`] tell.
pub fn divergence(counts: &BTreeMap<String, u64>) -> Option<f64> {
    Some(*counts.get(IDLE_SLOTS)? as f64 / *counts.get(LANE_SLOTS)? as f64)
}

/// What the host did to the jobs and the data of a kernel, counted from 0. A list is empty if the
/// method does not use it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permutation {
    /// The first round that ran so. It holds until the next permutation.
    pub round: u64,
    /// Thread `t`, or team `t`, runs job `jobs[t]`.
    pub jobs: Vec<u32>,
    /// After relocation, slot `s` holds what was `A[elements[s]]`.
    pub elements: Vec<u32>,
    /// After duplication, `B[i]` is `A[copies[i]]`, or else padding.
    pub copies: Vec<Option<u32>>,
}

/// Some lanes of the team that runs the job at one position.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub position: u64,
    pub lane: u64,
    pub lanes: u64,
}

/// One launch's picture of the arrays. Methods that take an [`Emitter`] add one seat's bytes to the
/// access being written.
#[derive(Clone)]
pub(crate) struct View {
    pub(super) layout: Arc<Layout>,
    pub(super) copies: Option<Arc<Copies>>,
    /// The positions that it runs.
    pub(super) part: Range<u64>,
    /// Each position's job or own element.
    pub(super) index: Array,
    /// `B`, one field after another.
    pub(super) duplicate: Array,
    pub(super) counts: Counts,
}

impl View {
    pub fn jobs(&self) -> &Jobs {
        &self.layout.jobs
    }

    /// The work-items of its grid.
    pub fn items(&self) -> u64 {
        (self.part.end - self.part.start) * self.jobs().team as u64
    }

    /// The seats of a warp in a grid of [`View::items`].
    #[inline]
    pub fn seats(&self, items: Items) -> impl Iterator<Item = Seat> {
        let teams = items.rows(self.jobs().team as u64);
        teams.map(|(team, lane, lanes)| Seat {
            position: self.part.start + team,
            lane,
            lanes,
        })
    }

    #[inline]
    pub fn job(&self, seat: Seat) -> usize {
        self.layout.order[seat.position as usize] as usize
    }

    /// Where its entries are in the arrays that have one for each job.
    #[inline]
    pub fn place(&self, seat: Seat) -> u64 {
        match self.layout.redirected {
            true => self.job(seat) as u64,
            false => seat.position,
        }
    }

    /// Where an element of `A` is.
    #[inline]
    pub fn slot(&self, element: usize) -> u64 {
        self.layout.slot(element as u32).into()
    }

    /// Where its own element of `A` is.
    #[inline]
    pub fn own(&self, seat: Seat) -> u64 {
        self.slot(self.job(seat))
    }

    /// Loads the index that [`View::place`] and [`View::own`] need, if they need one.
    #[inline]
    pub fn find_jobs(&self, seats: impl Iterator<Item = Seat>, out: &mut Emitter) {
        if self.layout.indirect {
            out.each(self.index, seats.map(|seat| seat.position))
                .load()
                .wait();
        }
    }

    /// The positions in the original `P` that it handles in one turn of its loop.
    #[inline]
    pub fn references(&self, seat: Seat, turn: u64) -> Range<usize> {
        let row = self.jobs().references.span(self.job(seat));
        let first = row.start + turn as usize * self.jobs().team + seat.lane as usize;
        first..row.end.min(first + seat.lanes as usize)
    }

    /// The element that a reference names, unless its job skips it.
    #[inline]
    pub fn element(&self, reference: usize) -> Option<usize> {
        let element = self.jobs().references.columns[reference];
        (element != ABSENT).then_some(element as usize)
    }

    /// Touches its entries for this turn in an array of compressed rows.
    #[inline]
    pub fn row_entries(&self, array: Array, seat: Seat, turn: u64, out: &mut Emitter) {
        let references = self.references(seat, turn);
        let first = match &self.layout.starts {
            Some(starts) => {
                let before = turn * self.jobs().team as u64 + seat.lane;
                u64::from(starts[seat.position as usize]) + before
            }
            None => references.start as u64,
        };
        out.scatter(array.at(first), WORD * references.len() as u64);
    }

    #[inline]
    fn copy_of(&self, reference: usize) -> Option<u64> {
        let place = self.copies.as_ref()?.places[reference];
        (place != ABSENT).then_some(place.into())
    }

    /// Whether it must load `P`, since its references have not been duplicated.
    #[inline]
    pub fn reads_indices(&self, seat: Seat, turn: u64) -> bool {
        let mut references = self.references(seat, turn);
        references.any(|it| {
            self.copy_of(it).is_none() && (self.copies.is_none() || self.element(it).is_some())
        })
    }

    /// Runs instructions in a branch or a loop that only `busy` of the warp's lanes have entered.
    #[inline]
    pub fn compute(&self, count: u32, busy: usize, items: Items, out: &mut Emitter) {
        out.compute(count);
        let count = u64::from(count);
        self.counts.add(LANE_SLOTS, count * items.count);
        self.counts
            .add(IDLE_SLOTS, count * (items.count - busy as u64));
    }

    /// Touches what its references name in this turn, in one field of `A`.
    #[inline]
    pub fn gather(&self, array: Array, field: u64, seat: Seat, turn: u64, out: &mut Emitter) {
        for reference in self.references(seat, turn) {
            let address = match (self.copy_of(reference), self.element(reference)) {
                (Some(place), _) => self.duplicate.at(field * self.field_length() + place),
                (_, Some(it)) => array.at(field * self.jobs().elements as u64 + self.slot(it)),
                _ => continue,
            };
            out.scatter(address, WORD);
        }
    }

    /// The elements of one field of `B`, in whole lines.
    pub(super) fn field_length(&self) -> u64 {
        let copies = self.copies.as_ref();
        copies.map_or(0, |it| {
            it.sources.len().next_multiple_of(self.jobs().line) as u64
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
