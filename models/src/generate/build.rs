//! The test of one cycle: its accesses get their threads, locations and values.

use cohesim_protocols::{Order, Scope};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::relaxation::{CycleError, EdgeKind, Relaxation, refuse};
use super::segment::Segment;
use crate::test::Operand::{Constant, Register};
use crate::test::{
    Alu, Comparison, Condition, Instruction, Location, Placement, Quantifier, Test, Thread, Update,
    Value, Variable,
};

/// Builds litmus tests from cycles, with defaults for what a cycle does not say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Generator {
    /// The order of accesses: loads keep only its acquire half, and stores its release half.
    pub order: Order,
    /// The scope of accesses and fences.
    pub scope: Scope,
    /// The narrowest scope that covers two threads joined by an edge.
    pub placement: Scope,
}

impl Default for Generator {
    fn default() -> Self {
        Self {
            order: Order::Relaxed,
            scope: Scope::Gpu,
            placement: Scope::Gpu,
        }
    }
}

impl Generator {
    /// The longest name for a test. With `.litmus` or `-2.svg` it must still name a file.
    pub const MAX_NAME_BYTES: usize = 240;

    pub(super) fn build(&self, segments: &[Segment]) -> Result<Test, CycleError> {
        for (a, b) in segments.iter().circular_tuple_windows() {
            if a.edge.to_write != b.edge.from_write {
                let (first, second) = (&a.words[0], &b.words[0]);
                return refuse(format!(
                    "`{second}` cannot follow `{first}`: one has a read where the other has a write; put an edge between them"
                ));
            }
        }
        let externals = segments.iter().positions(|it| it.edge.is_external());
        let [_, .., last] = externals.collect_vec()[..] else {
            return refuse("a cycle needs two threads; add external edges such as Rfe, Fre or Coe");
        };
        // From here on, access `i` is the end of segment `i`, and access 0 starts a thread.
        let mut segments = segments.to_vec();
        let words = Vec::from_iter(segments.iter().flat_map(|it| it.words.clone()));
        segments.rotate_left(last);

        let mut test = Test::new(name(&words));
        test.summary = words.join(" ");
        let (accesses, mut wanted) = assign_values(&segments, &mut test)?;
        let mut placements = self.place(&segments)?.into_iter();
        let mut last_read = None;
        for (index, (segment, &(location, value))) in segments.iter().zip(&accesses).enumerate() {
            if segment.edge.is_external() {
                test.threads.push(Thread::new(placements.next()));
            }
            let owner = test.threads.len() - 1;
            let thread = &mut test.threads[owner];
            let fresh =
                |thread: &mut Thread| thread.register(&format!("r{}", thread.registers.len()));
            let (order, scope) = self.access(segment)?;
            let mut stored = Constant(value);
            match (segment.edge.kind, last_read) {
                (EdgeKind::Fence(order, scope), _) => thread
                    .code
                    .push(Instruction::fence(order, scope.unwrap_or(self.scope))),
                (EdgeKind::Control, Some(read)) => {
                    let (when, next) = (Comparison::Equal, thread.code.len() + 1);
                    let branch = Instruction::branch(when, Register(read), Constant(0), next);
                    thread.code.push(branch);
                }
                (EdgeKind::Data, Some(read)) => {
                    let to = fresh(thread);
                    // The value is unchanged, but it is computed from the read.
                    thread.code.extend([
                        Instruction::compute(to, Alu::Xor, Register(read), Register(read)),
                        Instruction::compute(to, Alu::Add, Register(to), stored),
                    ]);
                    stored = Register(to);
                }
                _ => {}
            }
            if segment.edge.kind == EdgeKind::Atomic {
                let (read_order, read_scope) = self.access(&segments[index - 1])?;
                let order = match (read_order, order) {
                    (Order::Acquire, Order::Release) => Order::AcqRel,
                    (read, write) => read.max(write).max(Order::Relaxed),
                };
                let scope = [(read_order, read_scope), self.access(segment)?]
                    .iter()
                    .filter(|half| half.0 != Order::Weak)
                    .map(|half| half.1)
                    .max();
                thread.code.pop();
                let strength = (order, scope.unwrap_or(self.scope));
                let update = Update::Exchange(stored);
                thread
                    .code
                    .push(Instruction::atomic(last_read, location, update, strength));
            } else if segment.edge.to_write {
                let store = Instruction::store(location, stored, (order, scope));
                thread.code.push(store);
            } else {
                let to = *last_read.insert(fresh(thread));
                let load = Instruction::load(to, location, (order, scope));
                thread.code.push(load);
                wanted.push((Variable::Register(owner, to), value));
            }
        }
        wanted.sort();
        (test.quantifier, test.condition) = (Quantifier::Exists, Condition::equalities(wanted));
        Ok(test)
    }

    pub(super) fn access(&self, segment: &Segment) -> Result<(Order, Scope), CycleError> {
        let (order, scope) = segment.access.unwrap_or((self.order, None));
        let order = match (order, segment.edge.to_write) {
            (Order::Weak, _) => return Ok((Order::Weak, Scope::Cta)),
            (Order::Acquire, true) | (Order::Release, false) if segment.access.is_some() => {
                return refuse(format!(
                    "`{}` does not fit the access after `{}`; reads acquire and writes release",
                    segment.words[1], segment.words[0]
                ));
            }
            (Order::Relaxed, _) | (Order::Acquire, true) | (Order::Release, false) => {
                Order::Relaxed
            }
            (_, true) => Order::Release,
            (_, false) => Order::Acquire,
        };
        Ok((order, scope.unwrap_or(self.scope)))
    }

    /// Places each thread as far from the one before it as the edge between them says.
    fn place(&self, segments: &[Segment]) -> Result<Vec<Placement>, CycleError> {
        let distance = |segment: &Segment| match segment.edge.kind {
            EdgeKind::External(scope) => Some(scope.unwrap_or(self.placement)),
            _ => None,
        };
        let distances = segments.iter().filter_map(distance).collect_vec();
        let widest = distances.iter().max();
        if distances.iter().filter(|&it| Some(it) == widest).count() < 2 {
            return refuse(
                "the cycle leaves a CTA or GPU and never comes back; give a second edge the widest placement",
            );
        }
        // Threads after the last edge that leaves a GPU or CTA are back in the first one.
        let number = |thread: usize, apart: Scope| {
            let crossings =
                |edges: &[Scope]| edges.iter().filter(|&&distance| distance >= apart).count();
            crossings(&distances[1..=thread]) % crossings(&distances).max(1)
        };
        Ok((0..distances.len())
            .map(|thread| Placement {
                gpu: number(thread, Scope::Sys),
                cluster: None,
                cta: number(thread, Scope::Gpu),
            })
            .collect())
    }
}

/// A test's name: the cycle's words, which are ASCII, or as many as fit and a hash of them all.
fn name(words: &[String]) -> String {
    let whole = words.join("+");
    if whole.len() <= Generator::MAX_NAME_BYTES {
        return whole;
    }
    let hash = format!("-{:016x}", xxh3_64(whole.as_bytes()));
    whole[..Generator::MAX_NAME_BYTES - hash.len()].to_owned() + &hash
}

type Accesses = Vec<(Location, Value)>;

/// Each access's location and value, and the final values that pin the order of writes.
///
/// Along the cycle each location's writes count up, and each read returns the latest.
fn assign_values(
    segments: &[Segment],
    test: &mut Test,
) -> Result<(Accesses, Vec<(Variable, Value)>), CycleError> {
    let starts = |wanted: fn(Relaxation) -> bool| {
        segments
            .iter()
            .positions(move |segment| wanted(segment.edge))
            .collect_vec()
    };
    let start = match (
        &starts(|edge| edge.changes_location)[..],
        &starts(|edge| !edge.is_communication() && edge.kind != EdgeKind::Atomic)[..],
    ) {
        ([_], _) => {
            return refuse(
                "one edge alone changes location, so the cycle cannot close; add another, or use `s` for `d`",
            );
        }
        ([.., last], _) | ([], [.., last]) => *last,
        ([], []) => {
            return refuse("the cycle has no program order; add an edge such as PodWR or PosRR");
        }
    };
    let mut accesses = vec![(Location(0), 0); segments.len()];
    let mut last_values: Vec<Value> = Vec::new();
    for index in (start..segments.len()).chain(0..start) {
        if index == start || segments[index].edge.changes_location {
            let count = last_values.len();
            let letter = ["x", "y", "z"].get(count);
            test.location(&letter.map_or(format!("x{count}"), |&it| it.to_owned()));
            last_values.push(0);
        }
        let location = last_values.len() - 1;
        last_values[location] += Value::from(segments[index].edge.to_write);
        accesses[index] = (Location(location), last_values[location]);
    }
    if last_values.iter().any(|&writes| writes > 2) {
        return refuse(
            "a location has three writes, whose order no final state shows; use at most two",
        );
    }
    let contested = last_values.iter().positions(|&writes| writes == 2);
    let pinned = contested.map(|location| (Variable::Memory(Location(location)), 2));
    Ok((accesses, pinned.collect()))
}
