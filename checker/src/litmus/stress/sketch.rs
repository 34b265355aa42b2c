//! Random programs, in a form that stays meaningful when parts are taken away.

use cohesim_models::{
    Alu, Comparison, Instruction, Location, MAX_EVENTS, Operand, Placement, Register, Test, Thread,
    Update, Variable,
};
use cohesim_protocols::{OpClass, OpKind, Order, Scope};
use proptest::prelude::*;
use proptest::sample::select;

const NAMES: [&str; 8] = ["x", "y", "z", "a", "b", "c", "lock", "data"];
const LOCK: usize = 6;
const DATA: usize = 7;

/// The most that a random program has of each thing. A size is taken as at least 1, and a program is
/// cut short where it would outgrow the 64 events that a memory model can judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Size {
    /// GPUs.
    pub gpus: usize,
    /// Compute units in each GPU.
    pub cus: usize,
    /// Threads on each compute unit.
    pub warps: usize,
    /// Threads in all.
    pub threads: usize,
    /// Operations of each thread; a critical section counts as one.
    pub operations: usize,
    /// Locations, up to 6, besides a lock and the data that it guards.
    pub locations: usize,
}

impl Default for Size {
    fn default() -> Self {
        Self {
            gpus: 4,
            cus: 2,
            warps: 2,
            threads: 6,
            operations: 4,
            locations: 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// With the index of its location, unless it is a fence.
    Do(OpClass, usize),
    /// Tries a lock once at this scope, and if it gets it reads and writes the guarded data.
    Section(Scope),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch(pub Vec<(Placement, Vec<Act>)>);

/// How much a program synchronises. Most orders are only forbidden where there is plenty.
#[derive(Clone, Copy, Debug)]
enum Style {
    Any,
    /// Every strong operation has the program's scope, which covers all its threads.
    Wide,
    /// Likewise, with no race and a `fence.sc` before each access: what `drf` speaks of.
    Synchronised,
}

pub fn sketches(size: Size) -> impl Strategy<Value = Sketch> {
    let [gpus, cus, warps, threads, operations, locations] = [
        size.gpus,
        size.cus,
        size.warps,
        size.threads,
        size.operations,
        size.locations,
    ]
    .map(|most| most.clamp(1, MAX_EVENTS));
    let class = |kind| {
        select(
            OpClass::all()
                .filter(|it| it.kind == kind)
                .collect::<Vec<_>>(),
        )
    };
    let classes = prop_oneof![
        2 => Just(OpClass::weak(OpKind::Load)),
        2 => Just(OpClass::weak(OpKind::Store)),
        4 => class(OpKind::Load),
        4 => class(OpKind::Store),
        1 => class(OpKind::Atomic),
        2 => class(OpKind::Fence),
    ];
    let act = prop_oneof![
        15 => (classes, 0..60_usize).prop_map(|(class, at)| Act::Do(class, at)),
        1 => select(&Scope::ALL).prop_map(Act::Section),
    ];
    let thread = (0..gpus, 0..cus, prop::collection::vec(act, 1..=operations));
    let style = select(&[Style::Any, Style::Wide, Style::Wide, Style::Synchronised]);
    // A narrower scope is drawn only if it has room for two threads.
    let scope = prop_oneof![
        4 => Just(Scope::Sys),
        3 => Just(if cus * warps > 1 { Scope::Gpu } else { Scope::Sys }),
        1 => Just(if warps > 1 { Scope::Cta } else { Scope::Sys }),
    ];
    let locations = locations.min(LOCK);
    let spread = (1..=gpus, locations.min(2)..=locations);
    let threads = prop::collection::vec(thread, threads.min(2)..=threads);
    (threads, style, scope, spread).prop_map(move |(threads, style, scope, (gpus, locations))| {
        let mut sketch = Sketch(Vec::new());
        let (gpus, cus) = match (style, scope) {
            (Style::Any, _) | (_, Scope::Sys) => (gpus, cus),
            (_, Scope::Gpu) => (1, cus),
            (_, Scope::Cta) => (1, 1),
        };
        for (gpu, cta, acts) in threads {
            let place = Placement {
                gpu: gpu % gpus,
                cta: cta % cus,
            };
            if sketch.0.iter().filter(|other| other.0 == place).count() < warps {
                let acts = acts
                    .into_iter()
                    .flat_map(|act| act.styled(style, scope, locations));
                sketch
                    .0
                    .push((place, acts.skip_while(Act::is_fence).collect()));
            }
        }
        sketch
    })
}

impl Act {
    fn is_fence(&self) -> bool {
        matches!(self, Self::Do(class, _) if class.kind == OpKind::Fence)
    }

    fn styled(self, style: Style, scope: Scope, locations: usize) -> Vec<Self> {
        let wide = |kind, order, at| Self::Do(OpClass::new(kind, order, scope), at % locations);
        let fence = wide(OpKind::Fence, Order::Sc, 0);
        match (self, style) {
            (Self::Do(class, at), Style::Any) => vec![Self::Do(class, at % locations)],
            (Self::Do(class, at), Style::Wide) => vec![wide(class.kind, class.order, at)],
            (Self::Section(_), Style::Any) => vec![self],
            (Self::Section(_), Style::Wide) => vec![Self::Section(scope)],
            (Self::Do(class, at), _) if !self.is_fence() => {
                vec![fence, wide(class.kind, Order::Relaxed, at)]
            }
            _ => vec![fence, Self::Section(scope)],
        }
    }

    fn events(self) -> usize {
        match self {
            Self::Do(class, _) => 1 + usize::from(class.kind == OpKind::Atomic),
            Self::Section(_) => 5,
        }
    }

    /// A critical section as the accesses that it makes when it gets the lock.
    fn opened(self) -> Vec<Self> {
        let Self::Section(scope) = self else {
            return vec![self];
        };
        vec![
            Self::Do(OpClass::new(OpKind::Atomic, Order::Acquire, scope), LOCK),
            Self::Do(OpClass::weak(OpKind::Load), DATA),
            Self::Do(OpClass::weak(OpKind::Store), DATA),
            Self::Do(OpClass::new(OpKind::Store, Order::Release, scope), LOCK),
        ]
    }

    /// The acts that are one step plainer.
    fn plainer(self) -> Vec<Self> {
        let Self::Do(class @ OpClass { kind, order, scope }, at) = self else {
            return Vec::new();
        };
        let kinds = [OpKind::Load, OpKind::Store].map(|kind| OpClass::new(kind, order, scope));
        let kinds = kinds.into_iter().filter(|_| kind == OpKind::Atomic);
        let weaker = OpClass::all().filter(|other| {
            let orders = other.order < order
                && other.order.acquires() <= order.acquires()
                && other.order.releases() <= order.releases();
            other.kind == kind && other.scope <= scope && (orders || other.order == order)
        });
        (kinds.chain(weaker).filter(|&other| other != class))
            .map(|class| Self::Do(class, at))
            .collect()
    }
}

impl Sketch {
    pub fn acts(&self) -> usize {
        self.0.iter().map(|thread| thread.1.len()).sum()
    }

    /// The sketches with one thread or one act fewer, and then the plainer ones.
    pub fn smaller(&self) -> Vec<Self> {
        let edited = |edit: &dyn Fn(&mut Self)| {
            let mut sketch = self.clone();
            edit(&mut sketch);
            sketch.0.retain(|thread| !thread.1.is_empty());
            sketch
        };
        let threads = 0..self.0.len();
        let acts =
            || (threads.clone()).flat_map(|it| (0..self.0[it].1.len()).map(move |at| (it, at)));
        let without_thread = (threads.clone()).map(|thread| edited(&|it| it.0[thread].1.clear()));
        let without_act = acts().map(|(thread, at)| edited(&|it| _ = it.0[thread].1.remove(at)));
        let plainer = acts().flat_map(|(thread, at)| {
            let acts = self.0[thread].1[at].plainer().into_iter();
            acts.map(move |act| edited(&|it| it.0[thread].1[at] = act))
        });
        let opened = edited(&|sketch| {
            for (_, acts) in &mut sketch.0 {
                *acts = acts.iter().flat_map(|act| act.opened()).collect();
            }
        });
        let all = without_thread
            .chain(without_act)
            .chain([opened])
            .chain(plainer);
        all.filter(|sketch| !sketch.0.is_empty() && sketch != self)
            .collect()
    }

    /// Every register and location is shown, and no two writes to a location have the same value.
    pub fn test(&self) -> Test {
        let mut writer = Writer {
            test: Test::new("random"),
            written: [0; NAMES.len()],
        };
        let mut room = MAX_EVENTS - writer.written.len();
        for (place, acts) in &self.0 {
            let mut thread = Thread::new(Some(*place));
            for &act in acts {
                if let Some(left) = room.checked_sub(act.events()) {
                    room = left;
                    writer.write(&mut thread, act);
                }
            }
            writer
                .test
                .threads
                .extend(Some(thread).filter(|it| !it.code.is_empty()));
        }
        let mut test = writer.test;
        for (index, thread) in test.threads.iter().enumerate() {
            let registers = (0..thread.registers.len()).map(Register);
            (test.shown).extend(registers.map(|register| Variable::Register(index, register)));
        }
        (test.shown).extend((0..test.locations.len()).map(|at| Variable::Memory(Location(at))));
        test
    }
}

struct Writer {
    test: Test,
    /// By location, the last value that was written.
    written: [i64; NAMES.len()],
}

impl Writer {
    fn write(&mut self, thread: &mut Thread, act: Act) {
        match act {
            Act::Do(class, at) => self.operation(thread, class, NAMES[at]),
            Act::Section(scope) => {
                let (location, held) = (self.test.location(NAMES[LOCK]), fresh_register(thread));
                let (zero, one) = (Operand::Constant(0), Operand::Constant(1));
                thread.code.push(Instruction::Atomic {
                    to: Some(held),
                    location,
                    update: Update::Combine(Alu::Or, one),
                    order: Order::Acquire,
                    scope,
                });
                thread.code.push(Instruction::Branch {
                    when: Comparison::NotEqual,
                    left: Operand::Register(held),
                    right: zero,
                    target: thread.code.len() + 4,
                });
                self.operation(thread, OpClass::weak(OpKind::Load), NAMES[DATA]);
                self.operation(thread, OpClass::weak(OpKind::Store), NAMES[DATA]);
                thread.code.push(Instruction::Store {
                    location,
                    value: zero,
                    order: Order::Release,
                    scope,
                });
            }
        }
    }

    fn operation(&mut self, thread: &mut Thread, class: OpClass, name: &str) {
        let OpClass { kind, order, scope } = class;
        if kind == OpKind::Fence {
            return thread.code.push(Instruction::Fence { order, scope });
        }
        let location = self.test.location(name);
        self.written[location.0] += i64::from(kind.writes());
        let value = Operand::Constant(self.written[location.0]);
        let instruction = match kind {
            OpKind::Load => Instruction::Load {
                to: fresh_register(thread),
                location,
                order,
                scope,
            },
            OpKind::Store => Instruction::Store {
                location,
                value,
                order,
                scope,
            },
            _ => Instruction::Atomic {
                to: Some(fresh_register(thread)),
                location,
                update: Update::Exchange(value),
                order,
                scope,
            },
        };
        thread.code.push(instruction);
    }
}

fn fresh_register(thread: &mut Thread) -> Register {
    thread.register(&format!("r{}", thread.registers.len()))
}
