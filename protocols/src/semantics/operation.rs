//! Memory operations as a warp issues them: a kind, and PTX's order and scope.

use serde::{Serialize, Serializer};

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
    /// Whether it is an atomic that returns nothing, and so acquires nothing. Only a protocol that
    /// [asks](crate::Protocol::has_reductions) is given such a class.
    pub is_reduction: bool,
}

impl OpClass {
    /// The distance from an atomic's [index](Self::index) to that of its reduction.
    const TO_REDUCTION: u8 = 36;

    /// An ordinary access of the given kind.
    pub fn weak(kind: OpKind) -> Self {
        Self {
            kind,
            order: Order::Weak,
            scope: Scope::Cta,
            is_reduction: false,
        }
    }

    /// A core's operation of the given kind: every access is a release or an acquire of `sys` scope, and
    /// every fence is x86's `mfence`.
    pub fn of_core(kind: OpKind) -> Self {
        Self::new(kind, Order::Sc, Scope::Sys)
    }

    /// Every class that a program can contain, apart from reductions, weakest first within a kind.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..72)
            .map(Self::from_index)
            .filter(|class| class.is_valid())
    }

    /// [Every class](Self::all), and then every reduction.
    pub fn with_reductions() -> impl Iterator<Item = Self> {
        Self::all().chain(Self::reductions())
    }

    /// Every class of reduction.
    pub fn reductions() -> impl Iterator<Item = Self> {
        let classes = Self::all().map(Self::without_result);
        classes.filter(|class| class.is_reduction)
    }

    /// The same operation with another order and scope. A reduction stays one.
    pub fn with_strength(self, order: Order, scope: Scope) -> Self {
        Self {
            is_reduction: self.is_reduction,
            ..Self::new(self.kind, order, scope)
        }
    }

    /// The class of the same operation when nothing uses its result.
    pub fn without_result(self) -> Self {
        Self {
            is_reduction: self.kind == OpKind::Atomic && !self.order.acquires(),
            ..self
        }
    }

    /// Whether the warp gets a value.
    #[inline]
    pub fn returns(self) -> bool {
        self.kind.reads() && !self.is_reduction
    }

    /// Whether it is a store or a reduction, which a protocol may complete before it is performed.
    pub fn may_be_posted(self) -> bool {
        self.kind == OpKind::Store || self.is_reduction
    }

    /// A number that identifies the class. It is below 72, or for a reduction below 90.
    pub fn index(self) -> u8 {
        let kind = self.kind as u8 * 18 + u8::from(self.is_reduction) * Self::TO_REDUCTION;
        kind + self.order as u8 * 3 + self.scope as u8
    }

    /// The inverse of [`OpClass::index`].
    pub fn from_index(index: u8) -> Self {
        let is_reduction = index >= 72;
        let index = usize::from(index - u8::from(is_reduction) * Self::TO_REDUCTION);
        Self {
            kind: OpKind::ALL[index / 18 % 4],
            order: Order::ALL[index / 3 % 6],
            scope: Scope::ALL[index % 3],
            is_reduction,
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
        Self {
            kind,
            order,
            scope,
            is_reduction: false,
        }
    }

    /// The name of the kind, or `reduction`.
    pub fn kind_name(self) -> &'static str {
        match self.is_reduction {
            true => "reduction",
            false => self.kind.name(),
        }
    }
}

impl std::fmt::Display for OpClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = self.kind_name();
        match self.order {
            Order::Weak => f.write_str(kind),
            order => write!(f, "{kind}.{}.{}", order.name(), self.scope.name()),
        }
    }
}

/// A set of classes. Every question that a protocol asks of an operation lowers to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassSet(u128);

impl ClassSet {
    /// The classes that pass a test.
    pub fn matching(test: impl Fn(OpClass) -> bool) -> Self {
        let members = OpClass::with_reductions().filter(|&class| test(class));
        Self(members.fold(0, |bits, class| bits | 1 << class.index()))
    }

    /// Whether `class` is a member.
    pub fn contains(self, class: OpClass) -> bool {
        self.0 >> class.index() & 1 == 1
    }

    /// One bit for each reduction that is a member unless its atomic is.
    fn differing_reductions(self) -> u128 {
        // Those that are relaxed or release, at each scope.
        const REDUCTIONS: u128 = 0b111_000_111_000 << 72;
        (self.0 ^ self.0 << OpClass::TO_REDUCTION) & REDUCTIONS
    }

    /// Whether the set tells any reduction from its atomic.
    pub(crate) fn tells_reductions(self) -> bool {
        self.differing_reductions() != 0
    }
}

/// Reductions leave a mark on a protocol's hash only where they are told from atomics.
impl Serialize for ClassSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let others = self.0 & ((1 << 72) - 1);
        serializer.serialize_newtype_struct("ClassSet", &(others | self.differing_reductions()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reduction_has_an_index_of_its_own_and_can_be_told_apart() {
        assert_eq!(OpClass::reductions().count(), 6);
        for class in OpClass::with_reductions() {
            assert_eq!(OpClass::from_index(class.index()), class);
            let with_atomic = ClassSet::matching(|it| it.without_result() == class);
            assert!(!with_atomic.tells_reductions(), "{class}");
        }
        for class in OpClass::reductions() {
            assert!(ClassSet::matching(|it| it == class).tells_reductions());
        }
    }
}
