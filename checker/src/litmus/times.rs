//! Keeping times finite in a test that loops.
//!
//! With every lease shrunk to 1, what matters of two times is whether they are equal, adjacent or
//! further apart. So after each move, every wider gap between the times of a state is closed to 2.

use cohesim_protocols::Word;
use cohesim_protocols::ir::Type;
use foldhash::HashMap;

use super::tables::{Content, Id, Tables};
use super::world::State;

const WIDEST_GAP: Word = 2;

/// A set of times, one bit each. A squeezed state's fit unless it has over sixty different ones.
type TimeSet = u128;

#[derive(Default)]
pub struct Squeezer {
    held: HashMap<Part, TimeSet>,
    squeezed: HashMap<(Part, TimeSet), Id>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Controller(usize, Id),
    Letter(Id),
}

impl Squeezer {
    pub fn squeeze(&mut self, tables: &mut Tables, state: &mut State, first_letter: usize) {
        let places = tables.fabric.controllers().chain(first_letter..state.len());
        let part = |place, id| match place < first_letter {
            true => Part::Controller(place, id),
            false => Part::Letter(id),
        };
        // Time 0 is always there: a line that is new has it.
        let mut all: TimeSet = 1;
        for place in places.clone() {
            let part = part(place, state[place]);
            all |= *self.held.entry(part).or_insert_with(|| {
                let mut held = 0;
                rewritten(tables, part, |time| {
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
            let part = part(place, state[place]);
            state[place] = *self.squeezed.entry((part, covered)).or_insert_with(|| {
                rewritten(tables, part, |time| {
                    (covered & ((1 << time) - 1)).count_ones().into()
                })
            });
        }
        state[first_letter..].sort_by_key(|&letter| tables.marks[letter as usize].queue);
    }
}

fn rewritten(tables: &mut Tables, part: Part, mut rewrite: impl FnMut(Word) -> Word) -> Id {
    let mut visit = |ty, word: &mut Word| {
        if ty == Type::Time {
            *word = rewrite(*word);
        }
    };
    match part {
        Part::Controller(id, state) => {
            let mut controller = tables.controller(id, state).clone();
            tables.fabric.visit(id, &mut controller, &mut visit);
            tables.intern(id, controller)
        }
        Part::Letter(id) => {
            let mut letter = tables.letters[id as usize].clone();
            if let Content::Packet(packet) = &mut letter.content {
                tables.fabric.visit_packet(packet, &mut visit);
            }
            tables.letter(letter)
        }
    }
}
