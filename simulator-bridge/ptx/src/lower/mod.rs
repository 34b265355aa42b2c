//! Lowering: names become slots and addresses, and each instruction becomes a few operations.
//!
//! Only the functions that a kernel can reach are lowered, so only their instructions are refused.

mod builder;
mod compute;
mod control;
mod mbarrier;
mod memory;
mod module;
mod names;
mod special;

use foldhash::HashMap;

use crate::arithmetic::LANES;
use crate::error::{Error, quoted};
use crate::program::{CONSTANT, FIRST_FREE, Function, Instruction, Op, Program, Slot, ZERO};
use builder::Builder;
pub use module::{Module, Symbol};

/// The most registers that a kernel and its functions may need, after allocation.
const MOST_REGISTERS: u32 = 1 << 14;

/// What the functions of one kernel share while they are lowered.
struct Linker<'m> {
    module: &'m Module,
    program: Program,
    constants: HashMap<u64, Slot>,
    /// The address of each shared variable, by its line and name.
    shared: HashMap<(u32, &'m str), u32>,
    /// The functions whose address is taken, which a call through a pointer may reach.
    pointed_at: Vec<usize>,
    calls_through_pointer: bool,
}

impl Linker<'_> {
    fn constant(&mut self, value: u64) -> Slot {
        *self.constants.entry(value).or_insert_with(|| {
            self.program.constants.push([value; LANES]);
            CONSTANT | (self.program.constants.len() as Slot - 1)
        })
    }
}

fn callees(code: &[Instruction]) -> impl Iterator<Item = usize> {
    code.iter().filter_map(|instruction| match &instruction.op {
        Op::Call(call) => call.callee,
        _ => None,
    })
}

fn lower(module: &Module, entry: usize) -> Result<Program, Error> {
    let (functions, kernel) = (&module.source.functions, &module.source.functions[entry]);
    let mut linker = Linker {
        module,
        program: Program {
            name: kernel.name.clone(),
            most_threads: kernel.most_threads,
            functions: vec![None; functions.len()],
            registers: FIRST_FREE,
            shared_bytes: special::reserved_shared_bytes(&module.source),
            ..Program::default()
        },
        constants: HashMap::default(),
        shared: HashMap::default(),
        pointed_at: module.pointed_at().collect(),
        calls_through_pointer: false,
    };
    let zero = linker.constant(0);
    debug_assert_eq!(zero, ZERO);
    // The search is depth first. A function is placed after those that it calls, so that a path
    // inside a call has the lower rank, and catches up with one that has gone past the call.
    let mut is_begun = vec![false; functions.len()];
    let mut stack = Vec::<(usize, Function, Vec<Instruction>, Vec<usize>)>::new();
    let mut next = Some(entry);
    loop {
        if let Some(index) = next.filter(|&it| !std::mem::replace(&mut is_begun[it], true)) {
            let (function, code) = Builder::new(&mut linker, index).build()?;
            let callees = callees(&code).collect();
            stack.push((index, function, code, callees));
        }
        let Some(top) = stack.last_mut() else { break };
        next = top.3.pop();
        if next.is_none() && linker.calls_through_pointer {
            next = linker.pointed_at.pop();
        }
        if next.is_none()
            && let Some((index, function, code, _)) = stack.pop()
        {
            append(&mut linker.program, index, function, code);
        }
    }
    let mut program = linker.program;
    if program.registers > MOST_REGISTERS {
        let cause = format!(
            "{} needs more than {MOST_REGISTERS} registers at once",
            quoted(&kernel.name)
        );
        return Err(Error::new(kernel.line, cause));
    }
    program.entry = program.functions[entry].take().unwrap_or_default();
    Ok(program)
}

fn append(program: &mut Program, index: usize, function: Function, code: Vec<Instruction>) {
    let start = program.code.len() as u32;
    program.functions[index] = Some(Function { start, ..function });
    for mut instruction in code {
        instruction.rank += start;
        if let Op::Branch(targets) = &mut instruction.op {
            targets.iter_mut().for_each(|target| *target += start);
        }
        program.code.push(instruction);
    }
}
