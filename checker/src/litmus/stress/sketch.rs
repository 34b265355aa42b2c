//! Random program generation, in a form that stays meaningful while it is shrunk.

use cohesim_models::{
    Alu, Comparison, Instruction, Location, MAX_EVENTS, Operand, Placement, Register, Test, Thread,
    Update, Variable,
};
use cohesim_protocols::{OpClass, OpKind, Order, Protocol, Scope};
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
pub enum Item {
    /// An operation, with the index of its location unless it is a fence.
    Operation(OpClass, usize),
    /// Tries a lock once at this scope, and if it gets it reads and writes the guarded data.
    CriticalSection(Scope),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch(pub Vec<(Placement, Vec<Item>)>);

/// How much a program synchronises. Most orders are only forbidden where there is plenty.
#[derive(Clone, Copy, Debug)]
enum Style {
    Any,
    /// Every strong operation has the program's scope, which covers all its threads.
    Wide,
    /// Likewise, with no race and a `fence.sc` before each access: what `drf` speaks of.
    Synchronised,
}

pub fn sketches(size: Size, has_reductions: bool) -> impl Strategy<Value = Sketch> {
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
        3 * u32::from(has_reductions) => select(OpClass::reductions().collect::<Vec<_>>()),
    ];
    let item = prop_oneof![
        15 => (classes, 0..60_usize).prop_map(|(class, at)| Item::Operation(class, at)),
        1 => select(&Scope::ALL).prop_map(Item::CriticalSection),
    ];
    let thread = (0..gpus, 0..cus, prop::collection::vec(item, 1..=operations));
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
        for (gpu, cta, items) in threads {
            let place = Placement {
                gpu: gpu % gpus,
                cluster: None,
                cta: cta % cus,
            };
            if sketch.0.iter().filter(|other| other.0 == place).count() < warps {
                let items = items
                    .into_iter()
                    .flat_map(|item| item.styled(style, scope, locations));
                sketch
                    .0
                    .push((place, items.skip_while(Item::is_fence).collect()));
            }
        }
        sketch
    })
}

impl Item {
    fn is_fence(&self) -> bool {
        matches!(self, Self::Operation(class, _) if class.kind == OpKind::Fence)
    }

    fn styled(self, style: Style, scope: Scope, locations: usize) -> Vec<Self> {
        let wide = |like: OpClass, order, at| {
            Self::Operation(like.with_strength(order, scope), at % locations)
        };
        let fence = Self::Operation(OpClass::new(OpKind::Fence, Order::Sc, scope), 0);
        match (self, style) {
            (Self::Operation(class, at), Style::Any) => {
                vec![Self::Operation(class, at % locations)]
            }
            (Self::Operation(class, at), Style::Wide) => vec![wide(class, class.order, at)],
            (Self::CriticalSection(_), Style::Any) => vec![self],
            (Self::CriticalSection(_), Style::Wide) => vec![Self::CriticalSection(scope)],
            (Self::Operation(class, at), _) if !self.is_fence() => {
                vec![fence, wide(class, Order::Relaxed, at)]
            }
            _ => vec![fence, Self::CriticalSection(scope)],
        }
    }

    fn events(self) -> usize {
        match self {
            Self::Operation(class, _) => 1 + usize::from(class.kind == OpKind::Atomic),
            Self::CriticalSection(_) => 5,
        }
    }

    /// A critical section as the accesses that it makes when it gets the lock.
    fn expanded(self) -> Vec<Self> {
        let Self::CriticalSection(scope) = self else {
            return vec![self];
        };
        vec![
            Self::Operation(OpClass::new(OpKind::Atomic, Order::Acquire, scope), LOCK),
            Self::Operation(OpClass::weak(OpKind::Load), DATA),
            Self::Operation(OpClass::weak(OpKind::Store), DATA),
            Self::Operation(OpClass::new(OpKind::Store, Order::Release, scope), LOCK),
        ]
    }

    /// The items that are one step weaker or simpler than this one.
    fn simpler(self) -> Vec<Self> {
        let Self::Operation(
            class @ OpClass {
                kind, order, scope, ..
            },
            at,
        ) = self
        else {
            return Vec::new();
        };
        let kinds = [OpKind::Load, OpKind::Store].map(|kind| OpClass::new(kind, order, scope));
        let kinds = kinds.into_iter().filter(|_| kind == OpKind::Atomic);
        let alike = OpClass::with_reductions()
            .filter(|other| (other.kind, other.is_reduction) == (kind, class.is_reduction));
        let weaker = alike.filter(|other| {
            let orders = other.order < order
                && other.order.acquires() <= order.acquires()
                && other.order.releases() <= order.releases();
            other.scope <= scope && (orders || other.order == order)
        });
        (kinds.chain(weaker).filter(|&other| other != class))
            .map(|class| Self::Operation(class, at))
            .collect()
    }
}

impl Sketch {
    /// The test for a protocol. If that has cores, they run the threads of the odd CUs that suit them.
    pub fn test_on(&self, protocol: &Protocol) -> Test {
        let test = self.test();
        let is_odd = |thread: &Thread| thread.placement.is_some_and(|it| it.cta % 2 == 1);
        test.on_cores(|it| {
            protocol.has_cores() && is_odd(&test.threads[it]) && test.threads[it].suits_a_core()
        })
    }

    pub fn item_count(&self) -> usize {
        self.0.iter().map(|thread| thread.1.len()).sum()
    }

    /// The candidates for shrinking: those with one thread or one item fewer, and then the simpler
    /// ones.
    pub fn smaller(&self) -> Vec<Self> {
        let edited = |edit: &dyn Fn(&mut Self)| {
            let mut sketch = self.clone();
            edit(&mut sketch);
            sketch.0.retain(|thread| !thread.1.is_empty());
            sketch
        };
        let threads = 0..self.0.len();
        let items =
            || (threads.clone()).flat_map(|it| (0..self.0[it].1.len()).map(move |at| (it, at)));
        let without_thread = (threads.clone()).map(|thread| edited(&|it| it.0[thread].1.clear()));
        let without_item = items().map(|(thread, at)| edited(&|it| _ = it.0[thread].1.remove(at)));
        let simpler = items().flat_map(|(thread, at)| {
            let items = self.0[thread].1[at].simpler().into_iter();
            items.map(move |item| edited(&|it| it.0[thread].1[at] = item))
        });
        let expanded = edited(&|sketch| {
            for (_, items) in &mut sketch.0 {
                *items = items.iter().flat_map(|item| item.expanded()).collect();
            }
        });
        let all = without_thread
            .chain(without_item)
            .chain([expanded])
            .chain(simpler);
        all.filter(|sketch| !sketch.0.is_empty() && sketch != self)
            .collect()
    }

    /// The program as a test. Every register and location is shown, and no two stores to a location
    /// have the same value.
    pub fn test(&self) -> Test {
        let mut builder = TestBuilder {
            test: Test::new("random"),
            written: [0; NAMES.len()],
        };
        let mut room = MAX_EVENTS - builder.written.len();
        for (place, items) in &self.0 {
            let mut thread = Thread::new(Some(*place));
            for &item in items {
                if let Some(left) = room.checked_sub(item.events()) {
                    room = left;
                    builder.write(&mut thread, item);
                }
            }
            builder
                .test
                .threads
                .extend(Some(thread).filter(|it| !it.code.is_empty()));
        }
        let mut test = builder.test;
        for (index, thread) in test.threads.iter().enumerate() {
            let registers = (0..thread.registers.len()).map(Register);
            (test.shown).extend(registers.map(|register| Variable::Register(index, register)));
        }
        (test.shown).extend((0..test.locations.len()).map(|at| Variable::Memory(Location(at))));
        test
    }
}

struct TestBuilder {
    test: Test,
    /// By location, the last value that was written.
    written: [i64; NAMES.len()],
}

impl TestBuilder {
    fn write(&mut self, thread: &mut Thread, item: Item) {
        match item {
            Item::Operation(class, at) => self.operation(thread, class, NAMES[at]),
            Item::CriticalSection(scope) => {
                let (location, held) = (self.test.location(NAMES[LOCK]), fresh_register(thread));
                let (zero, one) = (Operand::Constant(0), Operand::Constant(1));
                let take = Update::Combine(Alu::Or, one);
                let (when, after) = (Comparison::NotEqual, thread.code.len() + 5);
                thread.code.extend([
                    Instruction::atomic(Some(held), location, take, (Order::Acquire, scope)),
                    Instruction::branch(when, Operand::Register(held), zero, after),
                ]);
                self.operation(thread, OpClass::weak(OpKind::Load), NAMES[DATA]);
                self.operation(thread, OpClass::weak(OpKind::Store), NAMES[DATA]);
                thread
                    .code
                    .push(Instruction::store(location, zero, (Order::Release, scope)));
            }
        }
    }

    fn operation(&mut self, thread: &mut Thread, class: OpClass, name: &str) {
        let OpClass {
            kind, order, scope, ..
        } = class;
        if kind == OpKind::Fence {
            return thread.code.push(Instruction::fence(order, scope));
        }
        let location = self.test.location(name);
        self.written[location.0] += i64::from(kind.writes());
        let value = Operand::Constant(self.written[location.0]);
        let instruction = match kind {
            OpKind::Load => Instruction::load(fresh_register(thread), location, (order, scope)),
            OpKind::Store => Instruction::store(location, value, (order, scope)),
            // A reduction adds hundreds, so that the sum shows what it was added to.
            OpKind::Atomic if class.is_reduction => {
                let add =
                    Update::Combine(Alu::Add, Operand::Constant(100 * self.written[location.0]));
                Instruction::atomic(None, location, add, (order, scope))
            }
            OpKind::Atomic | OpKind::Fence => {
                let to = Some(fresh_register(thread));
                Instruction::atomic(to, location, Update::Exchange(value), (order, scope))
            }
        };
        thread.code.push(instruction);
    }
}

fn fresh_register(thread: &mut Thread) -> Register {
    thread.register(&format!("r{}", thread.registers.len()))
}
