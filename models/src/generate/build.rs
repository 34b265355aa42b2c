//! Gives a cycle's accesses their threads, locations and values.

use cohesim_protocols::{Order, Scope};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::word::{Kind, Link};
use super::{CycleError, Generator, Step, refuse};
use crate::Operand::{Constant, Register};
use crate::{
    Alu, Comparison, Condition, Instruction, Location, Placement, Quantifier, Test, Thread, Update,
    Value, Variable,
};

impl Generator {
    pub(super) fn build(&self, steps: &[Step]) -> Result<Test, CycleError> {
        for (a, b) in steps.iter().circular_tuple_windows() {
            if a.link.to_write != b.link.from_write {
                let (first, second) = (&a.words[0], &b.words[0]);
                return refuse(format!(
                    "`{second}` cannot follow `{first}`: one has a read where the other has a write; put an edge between them"
                ));
            }
        }
        let externals = steps
            .iter()
            .positions(|step| step.link.is_external())
            .collect_vec();
        let [_, .., last] = externals[..] else {
            return refuse("a cycle needs two threads; add external edges such as Rfe, Fre or Coe");
        };
        // From here on, access `i` is the end of step `i`, and access 0 starts a thread.
        let mut steps = steps.to_vec();
        let words = steps
            .iter()
            .flat_map(|step| &step.words)
            .cloned()
            .collect_vec();
        steps.rotate_left(last);

        let mut test = Test::new(name(&words));
        test.summary = words.join(" ");
        let (accesses, mut wanted) = assign_values(&steps, &mut test)?;
        let mut placements = self.place(&steps)?.into_iter();
        let mut last_read = None;
        for (index, (step, &(location, value))) in steps.iter().zip(&accesses).enumerate() {
            if step.link.is_external() {
                test.threads.push(Thread::new(placements.next()));
            }
            let owner = test.threads.len() - 1;
            let thread = &mut test.threads[owner];
            let fresh =
                |thread: &mut Thread| thread.register(&format!("r{}", thread.registers.len()));
            let (order, scope) = self.access(step)?;
            let mut stored = Constant(value);
            match (step.link.kind, last_read) {
                (Kind::Fence(order, scope), _) => thread.code.push(Instruction::Fence {
                    order,
                    scope: scope.unwrap_or(self.scope),
                }),
                (Kind::Control, Some(read)) => {
                    let target = thread.code.len() + 1;
                    thread.code.push(Instruction::Branch {
                        when: Comparison::Equal,
                        left: Register(read),
                        right: Constant(0),
                        target,
                    });
                }
                (Kind::Data, Some(read)) => {
                    let to = fresh(thread);
                    thread.code.push(Instruction::Compute {
                        to,
                        op: Alu::Xor,
                        left: Register(read),
                        right: Register(read),
                    });
                    thread.code.push(Instruction::Compute {
                        to,
                        op: Alu::Add,
                        left: Register(to),
                        right: stored,
                    });
                    stored = Register(to);
                }
                _ => {}
            }
            if step.link.kind == Kind::Atomic {
                let (read_order, read_scope) = self.access(&steps[index - 1])?;
                let order = match (read_order, order) {
                    (Order::Acquire, Order::Release) => Order::AcqRel,
                    (read, write) => read.max(write).max(Order::Relaxed),
                };
                let scope = [(read_order, read_scope), self.access(step)?]
                    .iter()
                    .filter(|half| half.0 != Order::Weak)
                    .map(|half| half.1)
                    .max();
                thread.code.pop();
                thread.code.push(Instruction::Atomic {
                    to: last_read,
                    location,
                    update: Update::Exchange(stored),
                    order,
                    scope: scope.unwrap_or(self.scope),
                });
            } else if step.link.to_write {
                thread.code.push(Instruction::Store {
                    location,
                    value: stored,
                    order,
                    scope,
                });
            } else {
                let to = *last_read.insert(fresh(thread));
                thread.code.push(Instruction::Load {
                    to,
                    location,
                    order,
                    scope,
                });
                wanted.push((Variable::Register(owner, to), value));
            }
        }
        wanted.sort();
        (test.quantifier, test.condition) = (Quantifier::Exists, Condition::equalities(wanted));
        Ok(test)
    }

    pub(super) fn access(&self, step: &Step) -> Result<(Order, Scope), CycleError> {
        let (order, scope) = step.access.unwrap_or((self.order, None));
        let order = match (order, step.link.to_write) {
            (Order::Weak, _) => return Ok((Order::Weak, Scope::Cta)),
            (Order::Acquire, true) | (Order::Release, false) if step.access.is_some() => {
                return refuse(format!(
                    "`{}` does not fit the access after `{}`; reads acquire and writes release",
                    step.words[1], step.words[0]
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

    /// Each thread is as far from the one before it as the edge between them says.
    fn place(&self, steps: &[Step]) -> Result<Vec<Placement>, CycleError> {
        let distance = |step: &Step| {
            if let Kind::External(scope) = step.link.kind {
                Some(scope.unwrap_or(self.placement))
            } else {
                None
            }
        };
        let distances = steps.iter().filter_map(distance).collect_vec();
        let widest = distances.iter().max();
        if distances
            .iter()
            .filter(|&distance| Some(distance) == widest)
            .count()
            < 2
        {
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
                cta: number(thread, Scope::Gpu),
            })
            .collect())
    }
}

/// The words, which are ASCII, or as many as fit and a hash of them all.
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
    steps: &[Step],
    test: &mut Test,
) -> Result<(Accesses, Vec<(Variable, Value)>), CycleError> {
    let starts = |wanted: fn(Link) -> bool| {
        steps
            .iter()
            .positions(move |step| wanted(step.link))
            .collect_vec()
    };
    let start = match (
        &starts(|link| link.changes_location)[..],
        &starts(|link| !link.communicates() && link.kind != Kind::Atomic)[..],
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
    let mut accesses = vec![(Location(0), 0); steps.len()];
    let mut last_values: Vec<Value> = Vec::new();
    for index in (start..steps.len()).chain(0..start) {
        if index == start || steps[index].link.changes_location {
            let count = last_values.len();
            test.location(
                &["x", "y", "z"]
                    .get(count)
                    .map_or(format!("x{count}"), |&name| name.to_owned()),
            );
            last_values.push(0);
        }
        let location = last_values.len() - 1;
        last_values[location] += Value::from(steps[index].link.to_write);
        accesses[index] = (Location(location), last_values[location]);
    }
    if last_values.iter().any(|&writes| writes > 2) {
        return refuse(
            "a location has three writes, whose order no final state shows; use at most two",
        );
    }
    let contested = last_values.iter().positions(|&writes| writes == 2);
    Ok((
        accesses,
        contested
            .map(|location| (Variable::Memory(Location(location)), 2))
            .collect(),
    ))
}
