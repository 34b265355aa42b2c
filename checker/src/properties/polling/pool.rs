//! Novelty search: the preludes that are worth continuing.
//!
//! A fault may need one clock to run ahead, a lease to be granted at that time, and a cache that lags to take
//! the lease. A random prelude seldom does all that, but each step leaves two times of some controller at a
//! distance of an order of magnitude at which they have not been. So a prelude that does that is kept.

use cohesim_protocols::Word;
use cohesim_protocols::ir::{MachineId, StateId, Type, VariableId};
use fastrand::Rng;
use foldhash::HashSet;
use itertools::Itertools;

use super::run::Runner;
use super::script::Act;
use crate::model::system::{Part, State, System};

/// The moves past which a prelude is not continued.
const LONGEST_PRELUDE: usize = 1500;

/// Where a controller keeps a time, whatever the line or the warp.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// The physical clock, which stays at 0 in a protocol that does not read it.
    Now,
    Variable(VariableId),
    Field(StateId, usize),
}

/// Two places of a machine, whether the first has the earlier time, and the bits in their distance.
type Gap = (MachineId, [Place; 2], bool, Option<u32>);

pub struct Pool<'a> {
    system: &'a System,
    /// Each prelude after the runner that has played it. The first is empty.
    preludes: Vec<(Runner<'a>, Vec<Act>)>,
    seen: HashSet<Gap>,
}

impl<'a> Pool<'a> {
    pub fn new(system: &'a System) -> Self {
        Self {
            system,
            preludes: vec![(Runner::new(system), Vec::new())],
            seen: HashSet::default(),
        }
    }

    /// A prelude to continue, which is often the empty one.
    pub fn draw(&self, rng: &mut Rng) -> (Runner<'a>, Vec<Act>) {
        let any = rng.usize(..self.preludes.len());
        self.preludes[if rng.u8(..4) == 0 { 0 } else { any }].clone()
    }

    /// Keeps a prelude if it has opened a new gap.
    pub fn offer(&mut self, runner: &Runner<'a>, prelude: &[Act]) {
        let known = self.seen.len();
        if runner.walker.path.len() <= LONGEST_PRELUDE {
            self.note_gaps(&runner.walker.state);
        }
        if self.seen.len() > known {
            self.preludes.push((runner.clone(), prelude.to_vec()));
        }
    }

    fn note_gaps(&mut self, state: &State) {
        let fabric = &self.system.fabric;
        for (id, controller) in state.iter().map_while(Part::controller).enumerate() {
            let machine = fabric.machine(id);
            let mut times: Vec<(Place, Word)> = vec![(Place::Now, fabric.now(id, controller))];
            for (variable, warp) in fabric.variables(id) {
                if machine.variables[variable].ty == Type::Time {
                    let time = fabric.variable(id, controller, variable, warp.unwrap_or(0));
                    times.push((Place::Variable(variable), time));
                }
            }
            for line in fabric.entries_of(id) {
                let (state, values) = fabric.line(id, controller, line);
                let fields = machine.states[state].fields.iter();
                let timed = fields.positions(|it| it.ty == Type::Time);
                times.extend(timed.map(|index| (Place::Field(state, index), values[index])));
            }
            self.seen
                .extend(times.iter().tuple_combinations().map(|(a, b)| {
                    let bits = a.1.abs_diff(b.1).checked_ilog2();
                    (fabric.machine_id(id), [a.0, b.0], a.1 < b.1, bits)
                }));
        }
    }
}
