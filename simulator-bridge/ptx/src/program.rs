//! A lowered kernel: operations on the slots of a warp's register file.

use std::ops::Range;

pub use cohesim_protocols::{Order, Scope};

use crate::arithmetic::atomic::Combine;
use crate::arithmetic::{Alu, Lanes};
use crate::cost::Cost;
use crate::syntax::Space;
use crate::types::Type;

/// A register, or with [`CONSTANT`] set, an entry in the program's constants.
pub(crate) type Slot = u32;

pub(crate) const CONSTANT: Slot = 1 << 31;
/// The constant 0.
pub(crate) const ZERO: Slot = CONSTANT;
/// The register that holds the local address of the running function's frame.
pub(crate) const FRAME: Slot = 0;
/// The register that takes results which nothing reads.
pub(crate) const SINK: Slot = 1;
/// The first register that belongs to a function.
pub(crate) const FIRST_FREE: Slot = 2;

/// The spaces that have a window among generic addresses, in order. Each window has 32 bits.
const WINDOWS: [Space; 4] = [
    Space::Shared,
    Space::Local,
    Space::Constant,
    Space::Parameter,
];
const FIRST_WINDOW: u64 = 0x7f00;
/// The address of a module's first function. The others follow, one apart.
pub(crate) const FUNCTIONS: u64 = 0x7eff << 32;

/// The generic address of a space's first byte.
pub(crate) fn window(space: Space) -> u64 {
    let index = WINDOWS.iter().position(|&it| it == space);
    index.map_or(0, |index| (FIRST_WINDOW + index as u64) << 32)
}

#[inline(always)]
pub(crate) fn space_of(generic: u64) -> Space {
    let index = (generic >> 32).wrapping_sub(FIRST_WINDOW) as usize;
    WINDOWS.get(index).copied().unwrap_or(Space::Global)
}

/// A value that the machine supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The mask of the lanes below this one, this one, and those above, as chosen.
    LaneMask([bool; 3]),
    ActiveMask,
    Cu,
    Cus,
    /// The cycle, shifted right by so many bits.
    Clock(u32),
    /// The time in nanoseconds, shifted likewise.
    Timer(u32),
    /// The address of the words on which a grid synchronises, shifted likewise.
    Workspace(u32),
    /// The address of the module's global variables.
    Variables,
    DynamicSharedStart,
    DynamicSharedBytes,
    SharedBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Atomic(Combine),
}

/// An access. Its first input is the base of its address, and the rest are the values it writes.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub action: Action,
    /// The state space, or `None` for a generic address.
    pub space: Option<Space>,
    pub ty: Type,
    pub elements: u32,
    pub offset: u64,
    pub order: Order,
    pub scope: Scope,
    /// Whether the program promises that nothing writes what this load reads.
    pub is_read_only: bool,
    pub grouping: Grouping,
}

/// How the assembler makes several accesses into one. It changes only their time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grouping {
    Alone,
    /// With its neighbours, a load forms a vector of so many bytes, if that is aligned.
    Vector {
        bytes: u32,
        is_first: bool,
    },
    /// An atomic has one address for the whole warp, so one lane acts for all.
    Lanes,
}

impl Memory {
    pub fn bytes(&self) -> u32 {
        self.ty.bytes() * self.elements
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// An operation among the lanes of a warp. Its first input is the mask of those that take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collective {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Combine, Type),
    Elect,
}

impl Collective {
    /// Whether words pass between the lanes, which they do through the banks of shared memory.
    pub fn moves_words(self) -> bool {
        match self {
            Self::Shuffle(_) | Self::MatchAny(_) | Self::MatchAll(_) | Self::Reduce(..) => true,
            Self::Sync | Self::All | Self::Any | Self::Uniform | Self::Ballot | Self::Elect => {
                false
            }
        }
    }
}

/// What a warp does at a barrier. The inputs are its number, its threads or 0, and a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meeting {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

/// A call. Through a pointer, its input is the address of the function.
pub(crate) struct Call {
    pub caller: usize,
    pub callee: Option<usize>,
    /// Where the arguments and the results lie in the caller's frame.
    pub arguments: Vec<Range<u32>>,
    pub results: Vec<Range<u32>>,
}

pub(crate) enum Op {
    Compute(Alu),
    Read(Special),
    Memory(Memory),
    Fence(Order, Scope),
    Collective(Collective),
    Barrier(Meeting),
    Sleep,
    /// Goes to the target that the input picks, or with no input to the only one.
    Branch(Vec<u32>),
    Call(Box<Call>),
    Return,
    Exit,
    /// Ends the run. The text says what the thread did.
    Trap(&'static str),
}

pub(crate) struct Instruction {
    pub op: Op,
    /// The predicate, and whether it is negated.
    pub guard: Option<(Slot, bool)>,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub cost: Cost,
    /// The index of its [`Site`].
    pub site: u32,
    /// Whether it stands for that site in a count of instructions, as one of its operations does.
    pub is_counted: bool,
    /// Of divergent paths, the one at the lowest rank runs first, so that it catches up.
    pub rank: u32,
    /// Whether a basic block begins here, so that paths may join.
    pub is_leader: bool,
}

impl Instruction {
    /// The registers that the instruction reads, its guard included.
    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        let slots = self.inputs.iter().copied().chain(self.guard.map(|it| it.0));
        slots.filter(|slot| slot & CONSTANT == 0)
    }

    /// Whether it is arithmetic or a weak access, which only its operands tie to its place.
    pub fn is_plain(&self) -> bool {
        match &self.op {
            Op::Read(Special::Clock(_) | Special::Timer(_)) => false,
            Op::Compute(_) | Op::Read(_) => true,
            Op::Memory(memory) => memory.order == Order::Weak,
            Op::Fence(..) | Op::Collective(_) | Op::Barrier(_) | Op::Sleep => false,
            Op::Branch(_) | Op::Call(_) | Op::Return | Op::Exit | Op::Trap(_) => false,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub start: u32,
    pub registers: Range<Slot>,
    pub frame_bytes: u32,
    /// Where the parameters and the results lie in its frame.
    pub parameters: Vec<Range<u32>>,
    pub results: Vec<Range<u32>>,
}

/// Where an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The line of the PTX.
    pub line: u32,
    /// The source file and its line, as in `ring.cu:12`, if the PTX has line information.
    pub source: Option<String>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
pub struct KernelParameter {
    /// Its type, or `None` for a structure.
    pub ty: Option<Type>,
    /// Where it lies among the kernel's arguments.
    pub bytes: Range<u32>,
}

/// A kernel with the functions that it may call, ready to run.
#[derive(Default)]
pub struct Program {
    /// The kernel's name in the PTX.
    pub name: String,
    /// Its parameters, in order.
    pub parameters: Vec<KernelParameter>,
    /// The most threads that it allows in a block, if it says.
    pub most_threads: Option<u64>,
    /// The shared memory that it declares.
    pub shared_bytes: u32,
    /// Whether it synchronises its grid through cooperative groups, and so needs a workspace.
    pub needs_workspace: bool,
    /// The origin of each instruction, by the number that events give.
    pub sites: Vec<Site>,
    pub(crate) code: Vec<Instruction>,
    pub(crate) constants: Vec<Lanes>,
    /// The functions that were lowered, by their index in the module.
    pub(crate) functions: Vec<Option<Function>>,
    pub(crate) entry: Function,
    pub(crate) registers: u32,
}

impl Program {
    /// The host's memory that one running warp takes, before any call.
    pub fn warp_bytes(&self) -> u64 {
        32 * (8 * u64::from(self.registers) + u64::from(self.entry.frame_bytes))
    }

    /// The index in [`Program::sites`] of each access, fence and barrier.
    pub fn memory_sites(&self) -> impl Iterator<Item = usize> {
        let is_on_chip = |space| {
            matches!(
                space,
                Some(Space::Local | Space::Constant | Space::Parameter)
            )
        };
        let instructions = self.code.iter().filter(move |it| match it.op {
            Op::Memory(memory) => !is_on_chip(memory.space),
            _ => matches!(it.op, Op::Fence(..) | Op::Barrier(_)),
        });
        instructions.map(|it| it.site as usize)
    }
}
