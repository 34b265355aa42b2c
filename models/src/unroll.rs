//! Lists a thread's paths.
//!
//! A round of a loop is *idle* if it leaves memory and the live registers as it found them. Cutting
//! idle rounds out of an allowed execution leaves an allowed one with the same outcome, so a path
//! ends where it would complete one. That makes spins exact; other rounds are unrolled to a bound.

use cohesim_protocols::Order;
use itertools::Itertools;

use crate::limits::MAX_PATHS;
use crate::path::{Action, End, Formula, Path, Term};
use crate::{
    Alu, Comparison, Condition, Incomplete, Instruction, Location, MAX_EVENTS, Model, Operand,
    Test, Variable,
};

#[derive(Clone, Copy)]
pub(crate) struct Unrolling {
    pub model: Model,
    /// The busy rounds that a path may have.
    pub rounds: usize,
    /// The idle rounds that it may keep.
    pub idle_rounds: usize,
}

/// A path so far, and the loop heads that it has passed.
#[derive(Clone)]
struct Walk {
    path: Path,
    visits: Vec<Visit>,
    left: Unrolling,
    length: usize,
}

#[derive(Clone)]
struct Visit {
    pc: usize,
    events: usize,
    assumptions: usize,
    registers: Vec<Term>,
}

struct Unroller<'t> {
    code: &'t [Instruction],
    heads: Vec<usize>,
    live: Vec<Vec<bool>>,
    /// By location: whether an atomic that writes back what it read can be left out.
    erasable: Vec<bool>,
    pending: Vec<Walk>,
    paths: Vec<Path>,
}

/// The paths of one thread, shortest first.
pub(crate) fn paths(
    test: &Test,
    index: usize,
    unrolling: Unrolling,
) -> Result<Vec<Path>, Incomplete> {
    let thread = &test.threads[index];
    let path = Path {
        events: Vec::new(),
        formulas: Vec::new(),
        assumptions: Vec::new(),
        registers: thread
            .registers
            .iter()
            .map(|cell| Term::Known(cell.initial))
            .collect(),
        control: 0,
        pc: 0,
        end: End::Finished,
    };
    let mut unroller = Unroller {
        code: &thread.code,
        heads: thread.loop_heads().collect(),
        live: Vec::new(),
        erasable: Vec::new(),
        pending: vec![Walk {
            path,
            visits: Vec::new(),
            left: unrolling,
            length: 0,
        }],
        paths: Vec::new(),
    };
    if !unroller.heads.is_empty() {
        unroller.live = live_registers(test, index);
        unroller.erasable = (0..test.locations.len())
            .map(|at| unrolling.model != Model::Ptx || is_coherent(test, Location(at)))
            .collect();
    }
    while let Some(walk) = unroller.pending.pop() {
        unroller.follow(walk)?;
        if unroller.paths.len() > MAX_PATHS {
            return Err(Incomplete::Paths);
        }
    }
    unroller.paths.sort_by_key(|path| path.events.len());
    Ok(unroller.paths)
}

impl Unroller<'_> {
    fn follow(&mut self, mut walk: Walk) -> Result<(), Incomplete> {
        while let Some(instruction) = self.code.get(walk.path.pc) {
            if self.heads.contains(&walk.path.pc) && !self.enter_loop(&mut walk) {
                return Ok(());
            }
            walk.length += 1;
            if walk.length > MAX_PATHS {
                return Err(Incomplete::Paths);
            }
            let path = &mut walk.path;
            let instruction = instruction.map(|operand| match operand {
                Operand::Constant(value) => Term::Known(value),
                Operand::Register(register) => path.registers[register.0],
            });
            path.execute(instruction);
            path.pc += 1;
            if path.events.len() >= MAX_EVENTS {
                return Err(Incomplete::Events);
            }
            match instruction {
                Instruction::Barrier(barrier) if barrier.waits => self.end(path, End::Waits),
                Instruction::Jump { target } => path.pc = target,
                Instruction::Branch {
                    when,
                    left,
                    right,
                    target,
                } if target != path.pc => match path.term(Formula::Compare(when, left, right)) {
                    Term::Known(0) => {}
                    Term::Known(_) => path.pc = target,
                    taken => {
                        let mut jumping = walk.clone();
                        jumping.path.pc = target;
                        jumping.path.assumptions.push((taken, true));
                        self.pending.push(jumping);
                        walk.path.assumptions.push((taken, false));
                    }
                },
                _ => {}
            }
        }
        self.paths.push(walk.path);
        Ok(())
    }

    fn end(&mut self, path: &Path, end: End) {
        self.paths.push(Path {
            end,
            ..path.clone()
        });
    }

    /// Deals with reaching a loop head, and says whether the walk goes on.
    fn enter_loop(&mut self, walk: &mut Walk) -> bool {
        let pc = walk.path.pc;
        let mut depends_on_memory = false;
        for visit in walk.visits.iter().filter(|visit| visit.pc == pc) {
            depends_on_memory = visit.assumptions < walk.path.assumptions.len();
            let idle = self.idle_since(&mut walk.path, visit);
            if idle == Term::Known(0) {
                continue;
            }
            walk.path.assumptions.push((idle, true));
            self.end(&walk.path, End::Spins(visit.events));
            if let Some(idle_rounds) = walk.left.idle_rounds.checked_sub(1) {
                let left = Unrolling {
                    idle_rounds,
                    ..walk.left
                };
                self.pending.push(Walk {
                    path: walk.path.clone(),
                    visits: Vec::new(),
                    left,
                    length: walk.length,
                });
            }
            if matches!(idle, Term::Known(_)) {
                return false;
            }
            walk.path.assumptions.pop();
            walk.path.assumptions.push((idle, false));
            depends_on_memory = true;
        }
        if depends_on_memory {
            let Some(rounds) = walk.left.rounds.checked_sub(1) else {
                self.end(&walk.path, End::Cut);
                return false;
            };
            walk.left.rounds = rounds;
        }
        let path = &walk.path;
        walk.visits.push(Visit {
            pc,
            events: path.events.len(),
            assumptions: path.assumptions.len(),
            registers: path.registers.clone(),
        });
        true
    }

    /// A term that is non-zero if nothing has changed since `visit`.
    fn idle_since(&self, path: &mut Path, visit: &Visit) -> Term {
        let mut unchanged = Vec::new();
        for (index, event) in path.events.iter().enumerate().skip(visit.events) {
            match event.action {
                Action::Read(..) | Action::Fence => {}
                Action::Write(location, new) if event.atomic && self.erasable[location.0] => {
                    unchanged.extend(path.events[index - 1].access().map(|(_, old)| (old, new)));
                }
                Action::Write(..) | Action::Barrier(_) => return Term::Known(0),
            }
        }
        for register in self.live[visit.pc].iter().positions(|&live| live) {
            let (old, new) = (visit.registers[register], path.registers[register]);
            // Going on with the old term must not make later writes depend on more reads.
            if path.sources(old) & !(path.sources(new) | path.control) != 0 {
                return Term::Known(0);
            }
            unchanged.push((old, new));
        }
        let mut idle = Term::Known(1);
        for (old, new) in unchanged.into_iter().filter(|(old, new)| old != new) {
            match path.term(Formula::Compare(Comparison::Equal, old, new)) {
                Term::Known(0) => return Term::Known(0),
                equal => idle = path.term(Formula::Compute(Alu::And, idle, equal)),
            }
        }
        idle
    }
}

/// By instruction and register: whether the value may yet affect memory, a branch or the outcome.
pub(crate) fn live_registers(test: &Test, index: usize) -> Vec<Vec<bool>> {
    let thread = &test.threads[index];
    let mut live = vec![vec![false; thread.registers.len()]; thread.code.len() + 1];
    for variable in test
        .observed()
        .into_iter()
        .chain(test.filter.iter().flat_map(Condition::variables))
    {
        if let Variable::Register(owner, register) = variable
            && owner == index
        {
            live[thread.code.len()][register.0] = true;
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (pc, instruction) in thread.code.iter().enumerate().rev() {
            let mut here = (0..thread.registers.len())
                .map(|r| instruction.successors(pc).any(|next| live[next][r]))
                .collect_vec();
            let output_is_live = instruction
                .output()
                .is_some_and(|to| std::mem::take(&mut here[to.0]));
            if output_is_live
                || !matches!(
                    instruction,
                    Instruction::Move { .. } | Instruction::Compute { .. }
                )
            {
                instruction
                    .inputs()
                    .iter()
                    .for_each(|input| here[input.0] = true);
            }
            changed |= here != live[pc];
            live[pc] = here;
        }
    }
    live
}

/// Whether all accesses to `location` are morally strong, so that PTX puts them in one order.
pub(crate) fn is_coherent(test: &Test, location: Location) -> bool {
    let accesses = test.threads.iter().enumerate().flat_map(|(thread, code)| {
        let here = code
            .code
            .iter()
            .filter(|instruction| instruction.location() == Some(location));
        here.filter_map(move |instruction| {
            instruction
                .operation()
                .map(|(_, order, scope)| (thread, order, scope))
        })
    });
    let accesses = accesses.unique().collect_vec();
    accesses.iter().all(|&(a, order, scope)| {
        accesses
            .iter()
            .all(|&(b, ..)| a == b || order != Order::Weak && test.covers(scope, a, b))
    })
}
