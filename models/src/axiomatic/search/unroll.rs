//! Bounded loop unrolling, which lists a thread's paths.
//!
//! A round of a loop is *idle* if it leaves the live locations and registers as it found them. Cutting
//! idle rounds out of an allowed execution leaves an allowed one with the same outcome, so a path
//! ends where it would complete one. That makes spins exact; other rounds are unrolled to a bound.

use itertools::Itertools;

use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::execution::path::{Action, End, Formula, Path, Term};
use crate::test::limits::{Incomplete, MAX_EVENTS, MAX_PATHS};
use crate::test::{Alu, Comparison, Instruction, Location, Operand, Test, Type};

#[derive(Clone, Copy)]
pub(crate) struct UnrollBounds {
    pub model: Model,
    /// The busy rounds that a path may have.
    pub rounds: usize,
    /// The idle rounds that a path may keep.
    pub idle_rounds: usize,
}

/// A path so far, and the loop heads that it has passed.
#[derive(Clone)]
struct PartialPath {
    path: Path,
    visits: Vec<Visit>,
    /// What remains of the bounds.
    left: UnrollBounds,
    length: usize,
}

/// How far a path had come when it passed a loop head.
#[derive(Clone)]
struct Visit {
    pc: usize,
    events: usize,
    conditions: usize,
    registers: Vec<Term>,
}

struct Unroller<'t> {
    code: &'t [Instruction],
    loop_heads: Vec<usize>,
    live: Vec<Vec<bool>>,
    /// By location: whether an atomic that writes back what it read can be left out.
    erasable: Vec<bool>,
    /// By location: whether no store to it can be seen.
    write_only: Vec<bool>,
    pending: Vec<PartialPath>,
    paths: Vec<Path>,
}

/// The paths of one thread, shortest first.
pub(crate) fn unroll_thread(
    test: &Test,
    index: usize,
    bounds: UnrollBounds,
) -> Result<Vec<Path>, Incomplete> {
    let thread = &test.threads[index];
    let path = Path {
        events: Vec::new(),
        formulas: Vec::new(),
        conditions: Vec::new(),
        registers: (thread.registers.iter().map(|it| Term::Concrete(it.initial))).collect(),
        control: 0,
        guard: None,
        pc: 0,
        end: End::Finished,
    };
    let mut unroller = Unroller {
        code: &thread.code,
        loop_heads: thread.loop_heads().collect(),
        live: Vec::new(),
        erasable: Vec::new(),
        write_only: Vec::new(),
        pending: vec![PartialPath {
            path,
            visits: Vec::new(),
            left: bounds,
            length: 0,
        }],
        paths: Vec::new(),
    };
    if !unroller.loop_heads.is_empty() {
        unroller.live = test.live_registers(index);
        unroller.erasable = (0..test.locations.len())
            .map(|at| bounds.model != Model::Ptx || test.is_coherent(Location(at)))
            .collect();
        unroller.write_only = (0..test.locations.len())
            .map(|at| test.is_write_only(Location(at)))
            .collect();
    }
    while let Some(partial) = unroller.pending.pop() {
        unroller.follow(partial)?;
        if unroller.paths.len() > MAX_PATHS {
            return Err(Incomplete::Paths);
        }
    }
    unroller.paths.sort_by_key(|path| path.events.len());
    Ok(unroller.paths)
}

impl Unroller<'_> {
    fn follow(&mut self, mut partial: PartialPath) -> Result<(), Incomplete> {
        while let Some(instruction) = self.code.get(partial.path.pc) {
            if self.loop_heads.contains(&partial.path.pc) && !self.enter_loop(&mut partial) {
                return Ok(());
            }
            partial.length += 1;
            if partial.length > MAX_PATHS {
                return Err(Incomplete::Paths);
            }
            let path = &mut partial.path;
            let instruction = instruction.map(|operand| match operand {
                Operand::Constant(value) => Term::Concrete(value),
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
                    ty,
                    is_guard,
                } if target != path.pc => {
                    match path.term(Formula::Compute(Alu::Compare(when), ty, left, right)) {
                        Term::Concrete(0) => {}
                        Term::Concrete(_) => path.pc = target,
                        taken => {
                            let guarded = self.code[partial.path.pc..].first().filter(|_| is_guard);
                            partial.path.guard = guarded.map(|_| taken);
                            let mut jumping = partial.clone();
                            jumping.path.end_guard(guarded.and_then(|it| it.output()));
                            jumping.path.pc = target;
                            jumping.path.conditions.push((taken, true));
                            self.pending.push(jumping);
                            partial.path.conditions.push((taken, false));
                        }
                    }
                }
                _ => {}
            }
        }
        self.paths.push(partial.path);
        Ok(())
    }

    fn end(&mut self, path: &Path, end: End) {
        self.paths.push(Path {
            end,
            ..path.clone()
        });
    }

    /// Deals with reaching a loop head, and says whether the path goes on.
    fn enter_loop(&mut self, partial: &mut PartialPath) -> bool {
        let pc = partial.path.pc;
        let mut depends_on_memory = false;
        for visit in partial.visits.iter().filter(|visit| visit.pc == pc) {
            depends_on_memory = visit.conditions < partial.path.conditions.len();
            let idle = self.idle_since(&mut partial.path, visit);
            if idle == Term::Concrete(0) {
                continue;
            }
            partial.path.conditions.push((idle, true));
            self.end(&partial.path, End::Spins(visit.events));
            if let Some(idle_rounds) = partial.left.idle_rounds.checked_sub(1) {
                let mut going_on = partial.clone();
                going_on.visits.clear();
                going_on.left.idle_rounds = idle_rounds;
                self.pending.push(going_on);
            }
            if matches!(idle, Term::Concrete(_)) {
                return false;
            }
            partial.path.conditions.pop();
            partial.path.conditions.push((idle, false));
            depends_on_memory = true;
        }
        if depends_on_memory {
            let Some(rounds) = partial.left.rounds.checked_sub(1) else {
                self.end(&partial.path, End::Cut);
                return false;
            };
            partial.left.rounds = rounds;
        }
        let path = &partial.path;
        partial.visits.push(Visit {
            pc,
            events: path.events.len(),
            conditions: path.conditions.len(),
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
                Action::Write(location, _) if self.write_only[location.0] => {}
                Action::Write(location, new) if event.atomic && self.erasable[location.0] => {
                    let ty = self.code[event.pc].ty();
                    unchanged.extend(
                        path.events[index - 1]
                            .access()
                            .map(|(_, old)| (ty, old, new)),
                    );
                }
                Action::Write(..) | Action::Barrier(_) => return Term::Concrete(0),
            }
        }
        for register in self.live[visit.pc].iter().positions(|&live| live) {
            let (old, new) = (visit.registers[register], path.registers[register]);
            // Going on with the old term must not make later writes depend on more reads.
            if path.sources(old) & !(path.sources(new) | path.control) != 0 {
                return Term::Concrete(0);
            }
            unchanged.push((Type::Untyped, old, new));
        }
        let (mut idle, equals) = (Term::Concrete(1), Alu::Compare(Comparison::Equal));
        for (ty, old, new) in unchanged.into_iter().filter(|(_, old, new)| old != new) {
            match path.term(Formula::Compute(equals, ty, old, new)) {
                Term::Concrete(0) => return Term::Concrete(0),
                equal => idle = path.term(Formula::Compute(Alu::And, Type::Untyped, idle, equal)),
            }
        }
        idle
    }
}
