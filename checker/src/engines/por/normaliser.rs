//! Timestamp normalisation, which keeps the states of a test with loops finite.
//!
//! What matters of two times is their order and whether one lease can bridge them. So after each move,
//! every wide gap between the times of a state is narrowed. That is not exact, since a narrowed gap
//! takes fewer ticks to cross, which is one reason why every failure is replayed.

use cohesim_protocols::Word;
use cohesim_protocols::ir::Type;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::step_table::{Id, StepTable};
use crate::model::fabric::{Event, Fabric};

type TimeList = SmallVec<[Word; 8]>;

pub struct Normaliser {
    widest_gap: Word,
    /// The times in each value, in the order in which they are visited.
    held: HashMap<Value, TimeList>,
    /// Each value with other times in place of its own.
    retimed: HashMap<(Value, TimeList), Id>,
    /// The distinct times of the state in ascending order, each with what it becomes.
    times: Vec<(Word, Word)>,
}

/// An interned controller state or event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Controller(usize, Id),
    Event(Id),
}

impl Normaliser {
    pub fn new(longest_lease: Word) -> Self {
        Self {
            widest_gap: longest_lease.saturating_add(1),
            held: HashMap::default(),
            retimed: HashMap::default(),
            times: Vec::new(),
        }
    }

    pub fn normalise(
        &mut self,
        fabric: &Fabric,
        table: &mut StepTable,
        state: &mut [Id],
        first_event: usize,
    ) {
        let places = fabric.controllers().chain(first_event..state.len());
        let value_at = |place, id| match place < first_event {
            true => Value::Controller(place, id),
            false => Value::Event(id),
        };
        // Time 0 is always there, since a line that is new has it.
        self.times.clear();
        self.times.push((0, 0));
        for value in places.clone().map(|place| value_at(place, state[place])) {
            let held = self.held.entry(value).or_insert_with(|| {
                let mut held = TimeList::new();
                rewritten(fabric, table, value, &mut |time| held.push(*time));
                held
            });
            self.times.extend(held.iter().map(|&time| (time, 0)));
        }
        self.times.sort_unstable();
        self.times.dedup();
        let mut last = (0, 0);
        for time in &mut self.times {
            time.1 = last.1 + (time.0 - last.0).min(self.widest_gap);
            last = *time;
        }
        if last.0 == last.1 {
            return;
        }
        for place in places {
            let value = value_at(place, state[place]);
            let narrowed = |old: &Word| self.times[self.times.partition_point(|it| it.0 < *old)].1;
            let new = self.held[&value].iter().map(narrowed).collect();
            state[place] = *self
                .retimed
                .entry((value, new))
                .or_insert_with_key(|(_, new)| {
                    let mut new = new.iter();
                    rewritten(fabric, table, value, &mut |time| {
                        *time = *new.next().unwrap_or(time)
                    })
                });
        }
        state[first_event..].sort_by_key(|&event| table.infos[event as usize].queue);
    }
}

/// The id of a value once `rewrite` has visited each of its times.
fn rewritten(
    fabric: &Fabric,
    table: &mut StepTable,
    value: Value,
    rewrite: &mut dyn FnMut(&mut Word),
) -> Id {
    let mut visit = |ty, word: &mut Word| {
        if ty == Type::Time {
            rewrite(word);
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
