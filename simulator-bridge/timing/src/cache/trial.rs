//! A dry run of a step, which finds the ways and MSHRs that it would take, and changes nothing.
//!
//! The checker lets a step happen only if its controller's lines fit afterwards. Waiting for more
//! than that could deadlock a certified protocol, so where the rules alone do not settle what a step
//! needs, it is run on an overlay of its controller first.

use cohesim_protocols::ir::{
    BranchId, HandlerId, MessageId, QueueId, StateId, StateSet, VariableId,
};
use cohesim_protocols::{
    Candidates, Environment, Event, HeldEvent, Line, Node, OpClass, UnitId, Word,
};
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::handler_context::{HandlerContext, draw};
use crate::binding::address::NO_LINE;
use crate::storage::cache_array::SetId;
use crate::values::data;

type Map<K, V> = IndexMap<K, V, FixedState>;

/// What a step would take.
#[derive(Default)]
pub(super) struct Demand {
    /// The MSHRs that it would take, less those that it would free.
    pub mshrs: i64,
    /// A set that has too few free ways for it, and how many that set needs.
    pub ways: Option<(SetId, u32)>,
}

/// The changes that a trial has made. It is kept between trials only for its storage.
#[derive(Default)]
pub(super) struct Overlay {
    lines: Map<Line, (StateId, SmallVec<[Word; 6]>)>,
    variables: Map<(VariableId, Option<usize>), Word>,
    queues: Map<(QueueId, Line), Vec<HeldEvent>>,
    /// The ways taken in each set, less those freed.
    taken: Map<SetId, i32>,
}

pub(super) struct Trial<'t, 's, 'a> {
    real: HandlerContext<'s, 'a>,
    overlay: &'t mut Overlay,
    /// A copy of the controller's, so that the trial makes the choices that the step will.
    rng: fastrand::Rng,
    pub demand: Demand,
}

impl<'t, 's, 'a> Trial<'t, 's, 'a> {
    pub fn new(real: HandlerContext<'s, 'a>, overlay: &'t mut Overlay) -> Self {
        overlay.lines.clear();
        overlay.variables.clear();
        overlay.queues.clear();
        overlay.taken.clear();
        Self {
            rng: fastrand::Rng::with_seed(real.controller().rng.get_seed()),
            real,
            overlay,
            demand: Demand::default(),
        }
    }

    fn entry_of(&self, line: Line) -> Line {
        self.real.controller().lines().entry_of(line)
    }

    fn queue(&mut self, queue: QueueId, line: Option<Line>) -> &mut Vec<HeldEvent> {
        let (key, controller) = ((queue, line.unwrap_or(NO_LINE)), self.real.controller());
        let events = self.overlay.queues.entry(key);
        events.or_insert_with(|| controller.parked_in(key).cloned().collect())
    }
}

/// Implements methods that change nothing but the heap of values, by asking the real environment.
macro_rules! forward {
    ($(fn $name:ident(&$($mutable:ident)?; $($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        fn $name(&$($mutable)? self, $($argument: $ty),*) -> $result {
            self.real.$name($($argument),*)
        }
    )*};
}

impl Environment for Trial<'_, '_, '_> {
    fn line(&self, line: Line) -> (StateId, &[Word]) {
        match self.overlay.lines.get(&self.entry_of(line)) {
            Some((state, fields)) => (*state, fields),
            None => self.real.line(line),
        }
    }

    fn set_line(&mut self, line: Line, state: StateId, fields: &[Word]) {
        let line = self.entry_of(line);
        let (old, controller) = (self.line(line).0, self.real.controller());
        let (cache, array) = (controller.cache(), controller.lines());
        self.demand.mshrs +=
            i64::from(cache.is_transient(state)) - i64::from(cache.is_transient(old));
        let location = array.find(line);
        let is_victim =
            (location.entry).is_some_and(|it| !array.is_way(it) && array.state(it) != 0);
        let has_way = old != 0 && !(is_victim && cache.leaving >> old & 1 == 1);
        if let Some(vacancies) = array.vacancies(location.set) {
            let taken = self.overlay.taken.entry(location.set).or_default();
            *taken += i32::from(old == 0 && state != 0) - i32::from(has_way && state == 0);
            if *taken > vacancies as i32 {
                self.demand.ways = Some((location.set, *taken as u32));
            }
        }
        self.overlay.lines.insert(line, (state, fields.into()));
    }

    fn set_field(&mut self, line: Line, index: usize, value: Word) {
        let line = self.entry_of(line);
        let (state, fields) = self.line(line);
        let mut fields = self.real.fields(state, fields);
        fields[index] = value;
        self.overlay.lines.insert(line, (state, fields));
    }

    fn lines_in(&self, states: StateSet, lines: &mut Vec<Line>) {
        let mut all = Vec::new();
        self.real.lines_in(states, &mut all);
        let was_listed = |line: Line| states >> self.real.line(line).0 & 1 == 1;
        all.extend((self.overlay.lines.keys()).filter(|&&line| !was_listed(line)));
        all.retain(|&line| states >> self.line(line).0 & 1 == 1);
        self.real.put_in_order(&mut all);
        lines.extend(all);
    }

    fn any_line_in(&self, states: StateSet) -> bool {
        if self.overlay.lines.is_empty() {
            return self.real.any_line_in(states);
        }
        let mut lines = Vec::new();
        self.lines_in(states, &mut lines);
        !lines.is_empty()
    }

    fn variable(&self, id: VariableId, op: Option<Word>) -> Word {
        let changed = self.overlay.variables.get(&(id, self.real.warp_index(op)));
        changed.map_or_else(|| self.real.variable(id, op), |&value| value)
    }

    fn set_variable(&mut self, id: VariableId, op: Option<Word>, value: Word) {
        let warp = self.real.warp_index(op);
        self.overlay.variables.insert((id, warp), value);
    }

    fn park(&mut self, queue: QueueId, line: Option<Line>, event: Event<'_>) {
        self.queue(queue, line).push(event.into());
    }

    fn unpark(&mut self, queue: QueueId, line: Option<Line>) -> Vec<HeldEvent> {
        std::mem::take(self.queue(queue, line))
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        time.saturating_add(by)
    }

    // No handler can branch on a value, so data is only its mask of words.
    fn memory(&mut self, _: Line) -> Word {
        self.every_word()
    }

    fn merge(&mut self, under: Word, over: Word) -> Word {
        data::words(under | over).into()
    }

    fn only(&mut self, data: Word, mask: Word) -> Word {
        data::words(data & mask).into()
    }

    fn patch(&mut self, op: Word, data: Word) -> Word {
        data | self.op_words(op)
    }

    fn perform(&mut self, op: Word, data: Word, _: Option<Word>) -> Word {
        data | self.op_words(op)
    }

    fn send(&mut self, to: Node, _: MessageId, line: Option<Line>, _: &[Word]) -> usize {
        self.real.receivers(to, line).len()
    }

    fn choose(&mut self, candidates: Candidates<'_>) -> Word {
        draw(&mut self.rng, candidates)
    }

    fn set_memory(&mut self, _: Line, _: Word) {}

    fn complete(&mut self, _: Word) {}

    fn fired(&mut self, _: HandlerId) {}

    fn took_arm(&mut self, _: BranchId) {}

    forward! {
        fn here(&;) -> Word;
        fn parent(&;) -> Word;
        fn children(&mut;) -> Word;
        fn is_local(&; line: Line) -> bool;
        fn region(&; line: Line) -> std::ops::Range<Line>;
        fn count_limit(&;) -> u64;
        fn now(&;) -> Word;
        fn not_after(&mut; a: Word, b: Word) -> bool;
        fn max(&mut; a: Word, b: Word) -> Word;
        fn singleton(&mut; unit: UnitId) -> Word;
        fn set_union(&mut; a: Word, b: Word) -> Word;
        fn set_without(&mut; a: Word, b: Word) -> Word;
        fn set_contains(&; set: Word, unit: UnitId) -> bool;
        fn set_size(&; set: Word) -> usize;
        fn set_members(&; set: Word, nodes: &mut Vec<Word>) -> ();
        fn every_word(&;) -> Word;
        fn data_words(&; data: Word) -> Word;
        fn op_class(&; op: Word) -> OpClass;
        fn op_line(&; op: Word) -> Line;
        fn op_words(&; op: Word) -> Word;
        fn owns(&; op: Word) -> bool;
    }
}
