//! Timestamp normalisation, which keeps the states of a test with loops finite.
//!
//! With every lease shrunk to 1, what matters of two times is whether they are equal, adjacent or
//! further apart. So after each move, every wider gap between the times of a state is closed to 2.

use cohesim_protocols::Word;
use cohesim_protocols::ir::Type;
use foldhash::HashMap;

use super::step_table::{Id, StepTable};
use crate::model::fabric::{Event, Fabric};

const WIDEST_GAP: Word = 2;

/// A set of times, one bit each. Those of a normalised state fit, unless it has over sixty different ones.
type TimeSet = u128;

#[derive(Default)]
pub struct Normaliser {
    /// The times in each value.
    held: HashMap<Value, TimeSet>,
    /// Each value once the times outside a set are closed up.
    normalised: HashMap<(Value, TimeSet), Id>,
}

/// An interned controller state or event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Controller(usize, Id),
    Event(Id),
}

impl Normaliser {
    pub fn normalise(
        &mut self,
        fabric: &Fabric,
        table: &mut StepTable,
        state: &mut [Id],
        first_event: usize,
    ) {
        let places = fabric.controllers().chain(first_event..state.len());
        let value = |place, id| match place < first_event {
            true => Value::Controller(place, id),
            false => Value::Event(id),
        };
        // Time 0 is always there: a line that is new has it.
        let mut all: TimeSet = 1;
        for place in places.clone() {
            let value = value(place, state[place]);
            all |= *self.held.entry(value).or_insert_with(|| {
                let mut held = 0;
                rewritten(fabric, table, value, |time| {
                    held |= 1 << time.min(Word::from(TimeSet::BITS) - 1);
                    time
                });
                held
            });
        }
        let covered = (0..WIDEST_GAP).fold(0, |covered, by| covered | all >> by);
        if covered & covered.wrapping_add(1) == 0 || all.leading_zeros() == 0 {
            return;
        }
        for place in places {
            let value = value(place, state[place]);
            state[place] = *self.normalised.entry((value, covered)).or_insert_with(|| {
                rewritten(fabric, table, value, |time| {
                    (covered & ((1 << time) - 1)).count_ones().into()
                })
            });
        }
        state[first_event..].sort_by_key(|&event| table.infos[event as usize].queue);
    }
}

fn rewritten(
    fabric: &Fabric,
    table: &mut StepTable,
    value: Value,
    mut rewrite: impl FnMut(Word) -> Word,
) -> Id {
    let mut visit = |ty, word: &mut Word| {
        if ty == Type::Time {
            *word = rewrite(*word);
        }
    };
    match value {
        Value::Controller(id, state) => {
            let mut controller = table.controller(id, state).clone();
            fabric.visit(id, &mut controller, &mut visit);
            table.intern_controller(id, controller)
        }
        Value::Event(id) => {
            let mut event = table.events[id as usize].clone();
            if let (_, Event::Deliver(packet)) = &mut event {
                fabric.visit_packet(packet, &mut visit);
            }
            table.intern_event(fabric, event)
        }
    }
}
