//! Actions, which group a system's moves by the parts that they read, and the guards that bar them.

use cohesim_protocols::ControllerId;

/// The moves in which one part enables an event and one controller takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action {
    /// The index of the enabling part.
    pub source: usize,
    pub controller: ControllerId,
    pub kind: ActionKind,
}

impl Action {
    /// Whether the action surely has no move while its source has this id, where 0 is the initial
    /// value. An empty channel and a running kernel have nothing to deliver.
    pub fn is_empty_at(&self, source: u32) -> bool {
        source == 0 && matches!(self.kind, ActionKind::Deliver | ActionKind::Stage)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    /// A warp issues an operation, while a kernel runs.
    Issue,
    /// A thread of a given program moves without its L1.
    Advance,
    /// A message arrives.
    Deliver,
    /// A line is evicted.
    Evict,
    /// A line is evicted where there are fewer ways than lines, so that the system does it when it must.
    Reclaim,
    /// A spontaneous event happens to a line.
    Spontaneous,
    Tick,
    /// The physical clock advances. Controller 0 stands for all.
    Elapse,
    /// The kernel ends, once every operation has completed. No controller takes part.
    EndKernel,
    /// A controller takes its `finish` or `launch`.
    Stage,
}

impl ActionKind {
    /// Whether the system makes such a move by itself, so that progress may rely on it.
    pub fn is_internal(self) -> bool {
        matches!(self, Self::Deliver | Self::Stage | Self::Reclaim)
    }

    /// Whether such a move is the passing of time.
    pub fn is_lapse(self) -> bool {
        matches!(self, Self::Tick | Self::Elapse)
    }

    /// The flags of which any one, in the summary of a state, bars moves of this kind.
    pub fn barred_by(self) -> Summary {
        Summary {
            at_boundary: matches!(self, Self::Issue | Self::EndKernel),
            waiting: self == Self::EndKernel,
            ..Summary::default()
        }
    }
}

/// What the checks on a whole state need to know of one part, or of several together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The lines that can be read, and those that can be written, one bit each.
    pub readable: u8,
    pub writable: u8,
    /// An operation has not completed.
    pub waiting: bool,
    /// An operation has not completed or has not been performed.
    pub unfinished: bool,
    pub at_boundary: bool,
}

impl Summary {
    pub fn join(self, other: Self) -> Self {
        Self {
            readable: self.readable | other.readable,
            writable: self.writable | other.writable,
            waiting: self.waiting | other.waiting,
            unfinished: self.unfinished | other.unfinished,
            at_boundary: self.at_boundary | other.at_boundary,
        }
    }

    /// The summary as one word, which joins by `|`. Its low bytes are `readable` and `writable`.
    pub fn bits(self) -> u32 {
        let flags = u8::from(self.waiting)
            | u8::from(self.unfinished) << 1
            | u8::from(self.at_boundary) << 2;
        u32::from_le_bytes([self.readable, self.writable, flags, 0])
    }

    #[inline(always)]
    pub fn from_bits(bits: u32) -> Self {
        let [readable, writable, flags, _] = bits.to_le_bytes();
        Self {
            readable,
            writable,
            waiting: flags & 1 != 0,
            unfinished: flags & 2 != 0,
            at_boundary: flags & 4 != 0,
        }
    }

    /// Whether a state with this summary allows moves of `kind`.
    #[inline]
    pub fn allows(self, kind: ActionKind) -> bool {
        self.bits() & kind.barred_by().bits() == 0
    }
}
