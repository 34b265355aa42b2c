//! Values, their types, and the functions that instructions compute.

/// What registers and locations hold. A value of a narrower type is extended by that type's sign.
pub type Value = i64;

/// The width and sign at which an instruction works, or a variable is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    /// The text names no type. It behaves as `Signed(64)`.
    #[default]
    Untyped,
    /// Two's complement, of this many bits.
    Signed(u8),
    /// Unsigned, of this many bits.
    Unsigned(u8),
}

impl Type {
    /// The width in bits.
    pub fn bits(self) -> u8 {
        match self {
            Self::Untyped => 64,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
        }
    }

    /// The value of this type that has the low bits of `value`.
    #[inline]
    pub fn cast(self, value: Value) -> Value {
        match self {
            Self::Untyped => value,
            Self::Signed(bits) => value << (64 - bits) >> (64 - bits),
            Self::Unsigned(bits) => ((value as u64) << (64 - bits) >> (64 - bits)) as Value,
        }
    }

    /// The number that `value` stands for in this type.
    pub(crate) fn number(self, value: Value) -> i128 {
        match self {
            Self::Unsigned(_) => (self.cast(value) as u64).into(),
            Self::Untyped | Self::Signed(_) => self.cast(value).into(),
        }
    }

    /// Whether `value` fits this width, with either sign.
    pub(crate) fn has_room_for(self, value: Value) -> bool {
        [self.signed(), self.unsigned()]
            .iter()
            .any(|it| it.cast(value) == value)
    }

    pub(crate) fn signed(self) -> Self {
        Self::Signed(self.bits())
    }

    pub(crate) fn unsigned(self) -> Self {
        Self::Unsigned(self.bits())
    }

    pub(crate) fn is_given(self) -> bool {
        self != Self::Untyped
    }
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the operations")]
pub enum Alu {
    Add,
    Sub,
    Mul,
    /// The upper half of the product.
    MulHigh,
    /// Rounds towards zero. PTX leaves a division by zero unspecified, and here it gives all ones.
    Divide,
    /// Has the sign of the left operand. By zero it gives all ones too.
    Remainder,
    And,
    Or,
    Xor,
    Min,
    Max,
    /// A shift by more than the width is a shift by the width.
    ShiftLeft,
    /// Keeps the sign of a signed type.
    ShiftRight,
    /// PTX's `inc`: counts up, and wraps to 0 from the right operand.
    Increment,
    /// PTX's `dec`: counts down, and wraps from 0 to the right operand.
    Decrement,
    /// PTX's `setp`: 1 if the operands compare this way, and otherwise 0.
    Compare(Comparison),
}

impl Alu {
    /// The result of the function, with the operands and the result taken as `ty`.
    pub fn apply(self, ty: Type, left: Value, right: Value) -> Value {
        let (a, b) = (ty.number(left), ty.number(right));
        let unsigned = |value| ty.unsigned().number(value);
        let shift = (right as u32).min(ty.bits().into());
        let result = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => a.wrapping_mul(b) >> ty.bits(),
            Self::Divide => a.checked_div(b).unwrap_or(-1),
            Self::Remainder => a.checked_rem(b).unwrap_or(-1),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::ShiftLeft => a << shift,
            Self::ShiftRight => a >> shift,
            Self::Increment if unsigned(left) >= unsigned(right) => 0,
            Self::Increment => a + 1,
            Self::Decrement if a == 0 || unsigned(left) > unsigned(right) => b,
            Self::Decrement => a - 1,
            Self::Compare(how) => how.holds_as(ty, left, right).into(),
        };
        ty.cast(result as Value)
    }
}

/// A comparison of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the comparisons")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether two untyped values compare this way.
    pub fn holds(self, left: Value, right: Value) -> bool {
        self.holds_as(Type::Untyped, left, right)
    }

    /// Whether two values compare this way when both are taken as `ty`.
    #[inline]
    pub fn holds_as(self, ty: Type, left: Value, right: Value) -> bool {
        let order = ty.number(left).cmp(&ty.number(right));
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}
