//! The draft of a litmus test that makes the accesses of an any-program run.

use std::fmt::Write;

use cohesim_models::{Location, Register, Test, Variable};
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{OpClass, OpKind, Order, Scope};
use itertools::Itertools;

use crate::engines::por::Disturbance;
use crate::model::drivers::given_program::{CuAddress, Placement};
use crate::model::fabric::{Effect, Event, MOST_WORDS, Op, line_name};
use crate::model::system::System;
use crate::trace::replay::{Entry, Run};

/// An instruction of a draft. Each write gets a value of its own, and each read a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    Access(OpClass, Location),
    Fence(OpClass),
    Barrier,
    /// The thread ends unless the load before this has read a write.
    Guard,
}

impl Instruction {
    pub const SC_FENCE: Self = Self::Fence(OpClass {
        kind: OpKind::Fence,
        order: Order::Sc,
        scope: Scope::Sys,
        is_reduction: false,
    });

    pub fn weak(kind: OpKind, location: Location) -> Self {
        Self::Access(OpClass::weak(kind), location)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DraftThread {
    /// The warp of the run that it stands for, if any.
    pub warp: Option<usize>,
    /// Its compute unit, or `None` if it runs on a core.
    pub cu: Option<CuAddress>,
    /// Each instruction, with the index of the step that issued it if it is from the run.
    pub code: Vec<(Option<usize>, Instruction)>,
}

impl DraftThread {
    /// The index of the last instruction of the run that was issued by a step.
    pub fn issued_by(&self, step: usize) -> usize {
        let issued = self
            .code
            .iter()
            .rposition(|it| it.0.is_some_and(|at| at <= step));
        issued.unwrap_or(0)
    }

    pub fn insert(&mut self, at: usize, instructions: &[Instruction]) {
        (self.code).splice(at..at, instructions.iter().map(|&it| (None, it)));
    }
}

#[derive(Clone)]
pub struct Draft<'a> {
    system: &'a System,
    pub threads: Vec<DraftThread>,
    /// The lines of the shape, and then one for each flag.
    lines: usize,
    unused_lines: Vec<usize>,
}

impl<'a> Draft<'a> {
    /// One thread for each warp that issues something in the run.
    pub fn of(run: &Run<'a>) -> Self {
        let (system, shape) = (run.system, run.system.fabric.shape);
        let mut unused_lines = (0..shape.lines).collect_vec();
        let (mut threads, mut incomplete) = (Vec::<DraftThread>::new(), Vec::<(Op, usize)>::new());
        for (index, step) in run.steps().enumerate() {
            if let Event::Issue(op) = step.made.event {
                let (op, warp) = (Op::decode(op), usize::from(Op::decode(op).warp));
                if threads.iter().all(|it| it.warp != Some(warp)) {
                    let cu = warp / shape.warps;
                    threads.push(DraftThread {
                        warp: Some(warp),
                        cu: (cu < shape.all_cus()).then_some([
                            cu / shape.cus / shape.modules,
                            cu / shape.cus % shape.modules,
                            cu % shape.cus,
                        ]),
                        code: Vec::new(),
                    });
                }
                let thread = threads.iter_mut().find(|it| it.warp == Some(warp));
                let code = &mut thread.expect("the warp has a thread").code;
                // A store that reaches the L1 while a load is in flight has been passed by that load.
                let has_passed = |it: &&(Op, usize)| {
                    it.0.warp == op.warp
                        && (it.0.class.kind, op.class.kind) == (OpKind::Load, OpKind::Store)
                };
                let load = incomplete.iter().find(has_passed);
                let at = load.and_then(|load| code.iter().position(|it| it.0 == Some(load.1)));
                let at = at.unwrap_or(code.len());
                code.splice(
                    at..at,
                    instructions(op, shape.words)
                        .into_iter()
                        .map(|it| (Some(index), it)),
                );
                incomplete.push((op, index));
                unused_lines.retain(|&line| op.words == 0 || line != usize::from(op.line));
            }
            for effect in &step.response.effects {
                incomplete.retain(|it| !matches!(effect, Effect::Complete(op) if *op == it.0));
            }
        }
        threads.sort_by_key(|thread| thread.warp);
        Self {
            system,
            threads,
            lines: shape.lines,
            unused_lines,
        }
    }

    pub fn thread_of(&self, warp: impl Into<usize>) -> usize {
        let warp = Some(warp.into());
        self.threads
            .iter()
            .position(|it| it.warp == warp)
            .unwrap_or(0)
    }

    /// A location on a line of its own: a new one, or else one of the shape's that the run does not access.
    pub fn fresh_location(&mut self) -> Option<Location> {
        let line = match self.lines < MOST_WORDS {
            true => self.lines,
            false => self.unused_lines.pop()?,
        };
        self.lines = self.lines.max(line + 1);
        Some(Location(line * self.system.fabric.shape.words))
    }

    /// The evictions, the spontaneous events and the lapses of time of the run that the threads could notice.
    pub fn disturbances(&self, run: &Run<'_>) -> Vec<Disturbance> {
        let fabric = &self.system.fabric;
        let disturbance = |(state, entry): &(std::rc::Rc<Vec<_>>, Entry)| {
            let (id, event) = match entry {
                Entry::Step(step) => match step.made.event {
                    Event::Evict(_)
                    | Event::Spontaneous(..)
                    | Event::Tick(_)
                    | Event::Elapse(_) => (step.made.action.controller, step.made.event.clone()),
                    _ => return None,
                },
                // The program has no other lines on which time could pass, so ticks must do.
                Entry::Jump(clock, time)
                    if fabric.machine(clock.controller).handles(Trigger::Tick) =>
                {
                    let (id, warp) = (clock.controller, clock.warp.unwrap_or(0));
                    let controller = crate::model::system::Part::controller(&state[id])?;
                    (
                        id,
                        Event::tick(time - fabric.variable(id, controller, clock.variable, warp)),
                    )
                }
                _ => return None,
            };
            let is_below = |it: &DraftThread| {
                matches!(event, Event::Elapse(_))
                    || it
                        .warp
                        .is_some_and(|warp| fabric.serves(id, fabric.l1_of(warp)))
            };
            Some(Disturbance {
                machine: fabric.machine_id(id),
                thread: self.threads.iter().position(is_below)?,
                event,
            })
        };
        run.entries.iter().filter_map(disturbance).collect()
    }

    /// The placements that keep the threads, the lines and the homes where the run had them.
    pub fn placements(&self) -> Vec<Placement> {
        let (fabric, shape) = (&self.system.fabric, self.system.fabric.shape);
        let placement = |one_bank| Placement {
            cus: self.threads.iter().map(|it| it.cu).collect(),
            words: shape.words,
            one_bank,
            homes: (fabric
                .homes
                .iter()
                .map(|it| [it / shape.modules, it % shape.modules]))
            .collect(),
        };
        let choices = [true, false]
            .into_iter()
            .filter(|&one_bank| !one_bank || shape.banks == 1);
        choices.map(placement).collect()
    }

    /// The test, whose outcome is every register and the final value of every location of the run.
    pub fn test(&self, name: &str) -> Option<Test> {
        let shape = self.system.fabric.shape;
        let spell = |Location(index): Location| match shape.words {
            1 => line_name(index as u64).to_owned(),
            words => format!("{}{}", line_name((index / words) as u64), index % words),
        };
        let (mut columns, mut values, mut written) = (Vec::new(), 1.., Vec::new());
        for (index, DraftThread { cu, code, .. }) in self.threads.iter().enumerate() {
            let mut column = vec![match cu {
                Some([gpu, module, cu]) => {
                    format!("P{index}@cta {},gpu {gpu}", module * shape.cus + cu)
                }
                None => format!("P{index}@core"),
            }];
            let mut registers = 0_usize..;
            for &(_, instruction) in code {
                let Instruction::Access(class, location) = instruction else {
                    column.push(match instruction {
                        Instruction::Fence(class) => class.to_string(),
                        Instruction::Guard => {
                            format!("beq r{}, 0, LC00", registers.start.checked_sub(1)?)
                        }
                        _ => "bar.cta.sync 0".to_owned(),
                    });
                    continue;
                };
                let strength = match class.order {
                    Order::Weak => "weak".to_owned(),
                    order => format!("{}.{}", order.name(), class.scope.name()),
                };
                let mut text = match class.kind {
                    OpKind::Load => format!("ld.{strength} r{}, ", registers.next()?),
                    OpKind::Atomic if class.is_reduction => format!("red.{strength}.add "),
                    OpKind::Atomic => format!("atom.{strength}.exch r{}, ", registers.next()?),
                    OpKind::Store | OpKind::Fence => format!("st.{strength} "),
                } + &spell(location);
                if class.kind.writes() {
                    // A reduction adds hundreds, so that the sum shows what it was added to.
                    let unit = if class.is_reduction { 100 } else { 1 };
                    write!(text, ", {}", unit * values.next()?).ok()?;
                    written.push(location);
                }
                column.push(text);
            }
            if code.iter().any(|it| it.1 == Instruction::Guard) {
                column.push("LC00:".to_owned());
            }
            columns.push(column);
        }
        let rows = (0..columns.iter().map(Vec::len).max()?).map(|row| {
            let mut cells = columns
                .iter()
                .map(|it| it.get(row).map_or("", String::as_str));
            cells.join(" | ") + " ;\n"
        });
        let initial = (0..self.lines * shape.words).map(|index| spell(Location(index)) + "=0; ");
        let text = format!(
            "PTX {name}\n{{ {}}}\n{}exists 0=0",
            initial.format(""),
            rows.format("")
        );
        let mut test = Test::parse(&text).ok()?;
        for (index, thread) in test.threads.iter().enumerate() {
            let registers = (0..thread.registers.len()).map(Register);
            test.shown
                .extend(registers.map(|it| Variable::Register(index, it)));
        }
        test.shown
            .extend(written.into_iter().duplicates().map(Variable::Memory));
        Some(test)
    }
}

/// The instructions that make an operation: one for each of its words.
fn instructions(op: Op, words_per_line: usize) -> Vec<Instruction> {
    if op.class.kind == OpKind::Fence {
        return vec![Instruction::Fence(op.class)];
    }
    let words = (0..words_per_line).filter(|word| op.words >> word & 1 == 1);
    let locations = words.map(|word| Location(usize::from(op.line) * words_per_line + word));
    locations
        .map(|it| Instruction::Access(op.class, it))
        .collect()
}
