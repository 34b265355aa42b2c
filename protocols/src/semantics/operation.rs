//! Memory operations as a warp issues them: a kind, and PTX's order and scope.

use serde::Serialize;

/// What an operation does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OpKind {
    /// Reads words of one line.
    Load,
    /// Writes words of one line.
    Store,
    /// Reads and writes words of one line in one place in the memory order.
    Atomic,
    /// Orders other operations; it has no line.
    Fence,
}

/// How strongly an operation is ordered, in PTX's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Order {
    /// An ordinary access.
    Weak,
    /// A strong access that orders nothing else.
    Relaxed,
    /// Later operations stay after it.
    Acquire,
    /// Earlier operations stay before it.
    Release,
    /// Both acquire and release.
    AcqRel,
    /// Acquire and release, in one order with the other `Sc` fences of its scope.
    Sc,
}

/// The threads with which an operation synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// One thread block, and so one L1.
    Cta,
    /// One GPU.
    Gpu,
    /// The whole system.
    Sys,
}

impl OpKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Load, Self::Store, Self::Atomic, Self::Fence];

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        ["load", "store", "atomic", "fence"][self as usize]
    }

    /// Whether the operation returns a value from memory.
    pub fn reads(self) -> bool {
        matches!(self, Self::Load | Self::Atomic)
    }

    /// Whether the operation changes memory.
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Atomic)
    }
}

impl Order {
    /// Every order.
    pub const ALL: [Self; 6] = [
        Self::Weak,
        Self::Relaxed,
        Self::Acquire,
        Self::Release,
        Self::AcqRel,
        Self::Sc,
    ];

    /// The spelling in PTX.
    pub fn name(self) -> &'static str {
        ["weak", "relaxed", "acquire", "release", "acq_rel", "sc"][self as usize]
    }

    /// Whether later operations stay after one of this order.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::Sc)
    }

    /// Whether earlier operations stay before one of this order.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::Sc)
    }
}

impl Scope {
    /// Every scope, narrowest first.
    pub const ALL: [Self; 3] = [Self::Cta, Self::Gpu, Self::Sys];

    /// The spelling in PTX and in a `.coh` file.
    pub fn name(self) -> &'static str {
        ["cta", "gpu", "sys"][self as usize]
    }
}

/// All that a protocol can learn about an operation, apart from its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpClass {
    /// What the operation does.
    pub kind: OpKind,
    /// How strongly the operation is ordered.
    pub order: Order,
    /// With whom the operation synchronises; `Cta` for a weak access.
    pub scope: Scope,
}

impl OpClass {
    /// An ordinary access of the given kind.
    pub fn weak(kind: OpKind) -> Self {
        Self {
            kind,
            order: Order::Weak,
            scope: Scope::Cta,
        }
    }

    /// A core's operation of the given kind: every access is a release or an acquire of `sys` scope, and
    /// every fence is x86's `mfence`.
    pub fn of_core(kind: OpKind) -> Self {
        Self::new(kind, Order::Sc, Scope::Sys)
    }

    /// Every class that a program can contain, weakest first within a kind.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..72)
            .map(Self::from_index)
            .filter(|class| class.is_valid())
    }

    /// A number below 72 that identifies the class.
    pub fn index(self) -> u8 {
        self.kind as u8 * 18 + self.order as u8 * 3 + self.scope as u8
    }

    /// The inverse of [`OpClass::index`].
    pub fn from_index(index: u8) -> Self {
        let index = usize::from(index);
        Self {
            kind: OpKind::ALL[index / 18 % 4],
            order: Order::ALL[index / 3 % 6],
            scope: Scope::ALL[index % 3],
        }
    }

    fn is_valid(self) -> bool {
        match (self.kind, self.order) {
            (OpKind::Fence, order) => order > Order::Relaxed,
            (_, Order::Weak) => self.scope == Scope::Cta && self.kind != OpKind::Atomic,
            (OpKind::Load, order) => matches!(order, Order::Relaxed | Order::Acquire),
            (OpKind::Store, order) => matches!(order, Order::Relaxed | Order::Release),
            (OpKind::Atomic, order) => order != Order::Sc,
        }
    }

    /// The nearest class among [`OpClass::all`] that orders at least as much as the arguments ask.
    pub fn new(kind: OpKind, order: Order, scope: Scope) -> Self {
        let order = match (kind, order) {
            (OpKind::Fence, Order::Weak | Order::Relaxed) => Order::AcqRel,
            (OpKind::Atomic, Order::Weak) => Order::Relaxed,
            (OpKind::Atomic, Order::Sc) => Order::AcqRel,
            (OpKind::Fence | OpKind::Atomic, _) | (_, Order::Relaxed) => order,
            (_, Order::Weak) => return Self::weak(kind),
            (OpKind::Load, _) => Order::Acquire,
            (OpKind::Store, _) => Order::Release,
        };
        Self { kind, order, scope }
    }
}

impl std::fmt::Display for OpClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = self.kind.name();
        match self.order {
            Order::Weak => f.write_str(kind),
            order => write!(f, "{kind}.{}.{}", order.name(), self.scope.name()),
        }
    }
}

/// A set of classes. Every question that a protocol asks of an operation lowers to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ClassSet(u128);

impl ClassSet {
    /// The classes that pass a test.
    pub fn matching(test: impl Fn(OpClass) -> bool) -> Self {
        let members = OpClass::all().filter(|&class| test(class));
        Self(members.fold(0, |bits, class| bits | 1 << class.index()))
    }

    /// Whether `class` is a member.
    pub fn contains(self, class: OpClass) -> bool {
        self.0 >> class.index() & 1 == 1
    }
}
