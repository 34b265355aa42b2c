//! The builder of one function: its scopes, its frame and the operands of its instructions.

use std::ops::Range;

use super::Linker;
use super::names::{Meaning, Scope, own_statements};
use crate::arithmetic::modifiers::Modifiers;
use crate::arithmetic::{Alu, integer, vector};
use crate::cost::Cost;
use crate::error::{Error, quoted};
use crate::passes;
use crate::program::{
    FIRST_FREE, FRAME, FUNCTIONS, Function, Instruction, KernelParameter, Op, SINK, Site, Slot,
    Special, ZERO, window,
};
use crate::syntax::{self, Operand, Space, Statement, Variable};
use crate::types::Type;

/// The limits on a function's frame, on a kernel's arguments and on declared shared memory.
const MOST_FRAME_BYTES: u32 = 512 << 10;
const MOST_ARGUMENT_BYTES: u32 = 32 << 10;
const MOST_SHARED_BYTES: u32 = 1 << 24;

/// Why an instruction cannot be lowered.
pub(super) enum Refusal {
    /// Its opcode or one of its modifiers is not known.
    Unsupported,
    /// Its operands have the wrong number or form.
    Operands,
    Because(String),
}

pub(super) type Lowered<T = ()> = Result<T, Refusal>;

/// An address, as a register and an offset, with the space of the variable that it names.
pub(super) type Address = (Slot, u64, Option<Space>);

pub(super) struct Builder<'l, 'm> {
    pub linker: &'l mut Linker<'m>,
    pub index: usize,
    pub source: &'m syntax::Function,
    code: Vec<Instruction>,
    scopes: Vec<Scope<'m>>,
    /// The instruction at each label.
    labels: Vec<u32>,
    registers: Slot,
    /// The register that stands for the carry flag.
    pub carry: Slot,
    frame_bytes: u32,
    most_frame_bytes: u32,
    /// The guard of the instruction being lowered.
    guard: Option<(Slot, bool)>,
    /// Whether that instruction has no operation yet.
    begins_site: bool,
}

/// Adds a variable to a region that ends at `end`, and gives its bytes there.
fn place(end: &mut u32, variable: &Variable, most: u32) -> Result<Range<u32>, String> {
    let start = end.next_multiple_of(variable.alignment);
    *end = start + variable.bytes;
    match *end <= most {
        true => Ok(start..*end),
        false => Err(format!(
            "{} takes its state space past the limit of {most} bytes",
            quoted(&variable.name)
        )),
    }
}

impl<'l, 'm> Builder<'l, 'm> {
    pub fn new(linker: &'l mut Linker<'m>, index: usize) -> Self {
        Self {
            source: &linker.module.source.functions[index],
            linker,
            index,
            code: Vec::new(),
            scopes: Vec::new(),
            labels: Vec::new(),
            registers: FIRST_FREE + 1,
            carry: FIRST_FREE,
            frame_bytes: 0,
            most_frame_bytes: 0,
            guard: None,
            begins_site: false,
        }
    }

    pub fn build(mut self) -> Result<(Function, Vec<Instruction>), Error> {
        let source = self.source;
        self.open_scope(&source.body)?;
        let (results, parameters) = (
            self.declare_all(&source.results)?,
            self.declare_all(&source.parameters)?,
        );
        for (index, statement) in source.body.iter().enumerate() {
            match statement {
                Statement::Open => self.open_scope(&source.body[index + 1..])?,
                Statement::Close => {
                    self.frame_bytes = self.scopes.pop().map_or(0, |it| it.frame_bytes)
                }
                Statement::Declare(variable) => _ = self.declare(variable)?,
                Statement::Label(name, _) => {
                    if let Some(Meaning::Label(label)) = self.look_up(name) {
                        self.labels[label as usize] = self.code.len() as u32;
                    }
                }
                Statement::Targets(..) => {}
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.begin_site(source.line, None);
        self.emit(
            if source.is_entry {
                Op::Exit
            } else {
                Op::Return
            },
            &[],
            &[],
            Cost::SIMPLE,
        );
        for instruction in &mut self.code {
            if let Op::Branch(targets) = &mut instruction.op {
                targets
                    .iter_mut()
                    .for_each(|it| *it = self.labels[*it as usize]);
            }
        }
        let first = self.linker.program.registers;
        self.linker.program.registers = passes::run(&mut self.code, self.registers, first);
        let function = Function {
            start: 0,
            registers: first..self.linker.program.registers,
            frame_bytes: self.most_frame_bytes.next_multiple_of(16),
            parameters,
            results,
        };
        Ok((function, self.code))
    }

    /// Opens a block. Its labels are declared at once, since a branch may come before its target.
    fn open_scope(&mut self, statements: &'m [Statement]) -> Result<(), Error> {
        let mut scope = Scope {
            frame_bytes: self.frame_bytes,
            ..Scope::default()
        };
        for statement in own_statements(statements) {
            if let Statement::Targets(name, labels) = statement {
                scope.names.insert(name, Meaning::Targets(labels));
            } else if let Statement::Label(name, line) = statement {
                if scope
                    .names
                    .insert(name, Meaning::Label(self.labels.len() as u32))
                    .is_some()
                {
                    return Err(Error::new(
                        *line,
                        format!("the label {} is defined twice", quoted(name)),
                    ));
                }
                self.labels.push(0);
            }
        }
        self.scopes.push(scope);
        Ok(())
    }

    /// Declares parameters or results, and gives their places in the frame.
    fn declare_all(&mut self, variables: &'m [Variable]) -> Result<Vec<Range<u32>>, Error> {
        let (mut places, mut end) = (Vec::new(), 0);
        for variable in variables {
            if variable.space != Space::Parameter {
                return Err(Error::new(
                    variable.line,
                    "parameters are supported only in `.param`",
                ));
            } else if !self.source.is_entry {
                places.extend(self.declare(variable)?);
                continue;
            }
            let bytes = place(&mut end, variable, MOST_ARGUMENT_BYTES)
                .map_err(|it| Error::new(variable.line, it))?;
            self.scope()
                .names
                .insert(&variable.name, Meaning::KernelParameter(bytes.start));
            let ty = (!variable.is_array).then_some(variable.ty);
            self.linker
                .program
                .parameters
                .push(KernelParameter { ty, bytes });
        }
        Ok(places)
    }

    /// Declares a variable, and gives its place if that is in the frame.
    fn declare(&mut self, variable: &'m Variable) -> Result<Option<Range<u32>>, Error> {
        let (meaning, place) = match (variable.space, variable.count) {
            (Space::Register, Some(count)) => {
                self.scope().families.insert(&variable.name, count);
                return Ok(None);
            }
            (Space::Register, None) => (Meaning::Register(self.temporary()), None),
            (Space::Local | Space::Parameter, _) => {
                let bytes = place(&mut self.frame_bytes, variable, MOST_FRAME_BYTES);
                let bytes = bytes.map_err(|cause| Error::new(variable.line, cause))?;
                self.most_frame_bytes = self.most_frame_bytes.max(bytes.end);
                (Meaning::Frame(bytes.clone()), Some(bytes))
            }
            (Space::Global | Space::Shared | Space::Constant, _) => {
                (Meaning::Static(variable), None)
            }
        };
        self.scope().names.insert(&variable.name, meaning);
        Ok(place)
    }

    fn scope(&mut self) -> &mut Scope<'m> {
        self.scopes.last_mut().expect("a function has a scope")
    }

    pub fn look_up(&mut self, name: &'m str) -> Option<Meaning<'m>> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(meaning) = self.scopes[depth].names.get(name) {
                return Some(meaning.clone());
            } else if self.scopes[depth].has_in_family(name) {
                let register = Meaning::Register(self.temporary());
                self.scopes[depth].names.insert(name, register.clone());
                return Some(register);
            }
        }
        let module = self.linker.module;
        Some(Meaning::Static(
            &module.source.variables[*module.variables.get(name)?],
        ))
    }

    fn begin_site(&mut self, line: u32, origin: Option<(u32, u32)>) {
        let files = &self.linker.module.source.files;
        let source = origin.and_then(|(file, line)| Some(format!("{}:{line}", files.get(&file)?)));
        self.linker.program.sites.push(Site { line, source });
        (self.guard, self.begins_site) = (None, true);
    }

    fn instruction(&mut self, instruction: &'m syntax::Instruction) -> Result<(), Error> {
        self.begin_site(instruction.line, instruction.origin);
        let name = quoted(&instruction.name);
        let cause = match (self.dispatch(instruction), &instruction.operands) {
            (Ok(()), Ok(_)) => return Ok(()),
            (Err(Refusal::Unsupported), _) => format!("the instruction {name} is not supported"),
            (_, Err(error)) => {
                return Err(Error::new(
                    error.line,
                    format!("in {name}, {}", error.cause),
                ));
            }
            (Err(Refusal::Operands), _) => format!("{name} does not take these operands"),
            (Err(Refusal::Because(cause)), _) => format!("in {name}, {cause}"),
        };
        Err(Error::new(instruction.line, cause))
    }

    fn dispatch(&mut self, instruction: &'m syntax::Instruction) -> Lowered {
        if let Some((name, is_negated)) = &instruction.guard {
            self.guard = Some((self.register(name)?, *is_negated));
        }
        let operands = instruction.operands.as_deref().unwrap_or_default();
        let (opcode, mut modifiers) = Modifiers::of(&instruction.name);
        let modifiers = &mut modifiers;
        match opcode {
            "ld" | "ldu" | "st" | "atom" | "red" => self.access(opcode, modifiers, operands),
            "cp" => self.asynchronous_copy(modifiers, operands),
            "mbarrier" => self.mbarrier(modifiers, operands),
            "fence" | "membar" => self.fence(opcode, modifiers),
            "cvta" | "isspacep" => self.address_space(opcode, modifiers, operands),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => {
                self.control(opcode, modifiers, operands)
            }
            "call" => self.call(modifiers, operands),
            "bar" | "barrier" => self.barrier(modifiers, operands),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => {
                self.collective(opcode, modifiers, operands)
            }
            // These are hints, which change no value.
            "prefetch" | "prefetchu" | "applypriority" | "createpolicy" | "pmevent" => {
                return Ok(());
            }
            _ => self.compute(opcode, modifiers, operands),
        }?;
        modifiers
            .is_empty()
            .then_some(())
            .ok_or(Refusal::Unsupported)
    }

    pub fn temporary(&mut self) -> Slot {
        self.registers += 1;
        self.registers - 1
    }

    /// Adds an operation under the instruction's guard.
    pub fn emit(&mut self, op: Op, outputs: &[Slot], inputs: &[Slot], cost: Cost) {
        self.code.push(Instruction {
            op,
            guard: self.guard,
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            cost,
            site: self.linker.program.sites.len() as u32 - 1,
            is_counted: std::mem::take(&mut self.begins_site),
            rank: 0,
            is_leader: false,
        });
    }

    /// Adds an operation whose result is a new register. That needs no guard.
    pub fn intermediate(&mut self, op: Op, inputs: &[Slot], cost: Cost) -> Slot {
        let (result, guard) = (self.temporary(), self.guard.take());
        self.emit(op, &[result], inputs, cost);
        self.guard = guard;
        result
    }

    pub fn computed(&mut self, alu: Alu, inputs: &[Slot]) -> Slot {
        self.intermediate(Op::Compute(alu), inputs, Cost::FREE)
    }

    pub fn special(&mut self, special: Special) -> Slot {
        let cost = match special {
            Special::Thread(_) | Special::Block(_) | Special::Lane => Cost::COORDINATE,
            _ => Cost::FREE,
        };
        self.intermediate(Op::Read(special), &[], cost)
    }

    /// Makes the guard a copy of its predicate, for an instruction of several operations of which
    /// an early one may write that predicate.
    pub fn detach_guard(&mut self) {
        if let Some((predicate, is_negated)) = self.guard {
            self.guard = Some((self.computed(integer::copy(), &[predicate]), is_negated));
        }
    }

    fn register(&mut self, name: &'m str) -> Lowered<Slot> {
        match self.look_up(name) {
            Some(Meaning::Register(slot)) => Ok(slot),
            _ => Err(Refusal::Because(format!(
                "{} is not a declared register",
                quoted(name)
            ))),
        }
    }

    pub fn output(&mut self, operand: &'m Operand) -> Lowered<Slot> {
        match operand {
            Operand::Name(name, 0) if name == "_" => Ok(SINK),
            Operand::Name(name, 0) => self.register(name),
            _ => Err(Refusal::Operands),
        }
    }

    /// The two results of `a|b`, of which the second may be left out.
    pub fn outputs(&mut self, operand: &'m Operand) -> Lowered<[Slot; 2]> {
        match operand {
            Operand::Both(both) => Ok([self.output(&both[0])?, self.output(&both[1])?]),
            _ => Ok([self.output(operand)?, SINK]),
        }
    }

    pub fn input(&mut self, operand: &'m Operand, ty: Type) -> Lowered<Slot> {
        match operand {
            Operand::Name(name, offset) => {
                let (base, start, _) = self.named(name)?;
                Ok(self.offset_by(base, start.wrapping_add(*offset)))
            }
            Operand::Not(predicate) => {
                let predicate = self.input(predicate, Type::PREDICATE)?;
                Ok(self.computed(vector(|a, _, _| !a), &[predicate]))
            }
            Operand::List(items) | Operand::Vector(items) if items.len() == 1 => {
                self.input(&items[0], ty)
            }
            Operand::Integer(bits) if ty == Type::PREDICATE => {
                Ok(self.linker.constant((*bits != 0).into()))
            }
            constant => Ok(self
                .linker
                .constant(constant.bits(ty).ok_or(Refusal::Operands)?)),
        }
    }

    pub fn inputs(&mut self, operands: &'m [Operand], types: &[Type]) -> Lowered<Vec<Slot>> {
        if operands.len() != types.len() {
            return Err(Refusal::Operands);
        }
        operands
            .iter()
            .zip(types)
            .map(|(operand, &ty)| self.input(operand, ty))
            .collect()
    }

    pub fn offset_by(&mut self, base: Slot, offset: u64) -> Slot {
        match (base, self.linker.constant(offset)) {
            (slot, ZERO) | (ZERO, slot) => slot,
            (base, offset) => self.computed(integer::addition(), &[base, offset]),
        }
    }

    /// The value of a register, or the address of a variable or a function.
    pub fn named(&mut self, name: &'m str) -> Lowered<Address> {
        match self.look_up(name) {
            Some(Meaning::Register(slot)) => Ok((slot, 0, None)),
            Some(Meaning::Frame(bytes)) => Ok((FRAME, bytes.start.into(), Some(Space::Local))),
            Some(Meaning::KernelParameter(offset)) => Ok((
                ZERO,
                window(Space::Parameter) + u64::from(offset),
                Some(Space::Parameter),
            )),
            Some(Meaning::Static(variable)) => self.static_address(variable),
            Some(Meaning::Label(_) | Meaning::Targets(_)) => Err(Refusal::Operands),
            None => match self.linker.module.functions.get(name) {
                Some(&index) if !self.linker.module.source.functions[index].is_entry => {
                    self.linker.pointed_at.push(index);
                    Ok((ZERO, FUNCTIONS + index as u64, None))
                }
                _ => Ok((self.special_register(name)?, 0, None)),
            },
        }
    }

    fn static_address(&mut self, variable: &'m Variable) -> Lowered<Address> {
        let (base, offset) = match (variable.space, self.linker.module.symbol(variable)) {
            (Space::Shared, _) if variable.is_extern => {
                (self.special(Special::DynamicSharedStart), 0)
            }
            (Space::Shared, _) => {
                let (linker, key) = (&mut *self.linker, (variable.line, &*variable.name));
                if !linker.shared.contains_key(&key) {
                    let bytes = place(
                        &mut linker.program.shared_bytes,
                        variable,
                        MOST_SHARED_BYTES,
                    );
                    linker
                        .shared
                        .insert(key, bytes.map_err(Refusal::Because)?.start);
                }
                (ZERO, linker.shared[&key].into())
            }
            (_, Some(symbol)) if symbol.is_constant => (ZERO, symbol.offset),
            (_, Some(symbol)) => (self.special(Special::Variables), symbol.offset),
            (_, None) => {
                return Err(Refusal::Because(format!(
                    "{} is not defined in this file",
                    quoted(&variable.name)
                )));
            }
        };
        Ok((base, offset, Some(variable.space)))
    }
}
