//! Type inference for registers and locations.
//!
//! An instruction takes its operands as its own type, so the bits of a value are all that matter
//! while a test runs. A variable's type says how its final value is shown and compared.

use super::arithmetic::{Type, Value};
use super::condition::Variable;
use super::instruction::{Instruction, Location, Register};
use super::litmus::{Declaration, Test};
use super::outcome::FinalState;

impl Test {
    /// Gives a type to each variable that has none or is used at another width, and gives each
    /// untyped access the type of its location. `shown_as` turns the type of an instruction into
    /// that of an undeclared variable which it writes.
    pub(crate) fn infer_types(&mut self, shown_as: fn(Type) -> Type) {
        for index in 0..self.locations.len() {
            self.infer_location(Location(index), shown_as);
        }
        for thread in &mut self.threads {
            for (index, register) in thread.registers.iter_mut().enumerate() {
                let writers = (thread.code.iter())
                    .filter(|it| it.output() == Some(Register(index)))
                    .map(|it| it.ty());
                if !register.ty.is_given()
                    && let Some(widest) = writers.max_by_key(|ty| ty.bits())
                    && widest.has_room_for(register.initial)
                {
                    register.ty = shown_as(widest);
                }
            }
        }
    }

    fn infer_location(&mut self, location: Location, shown_as: fn(Type) -> Type) {
        let is_here = |it: &Instruction| it.location() == Some(location);
        let typed = (self.instructions()).filter(|it| is_here(it) && it.ty().is_given());
        let last_write = typed.max_by_key(|it| !matches!(it, Instruction::Load { .. }));
        let used = last_write.map(|it| it.ty());
        let cell = &mut self.locations[location.0];
        if let Some(used) = used
            && cell.fits_access(used)
        {
            cell.ty = match cell.ty {
                Type::Untyped => shown_as(used),
                // The upper bits of a wider declaration stay zero.
                declared if declared.bits() > used.bits() => used.unsigned(),
                declared if declared.bits() < used.bits() => used,
                declared => declared,
            };
        }
        let ty = cell.ty;
        let code = self.threads.iter_mut().flat_map(|thread| &mut thread.code);
        for access in code.filter(|it| is_here(it) && !it.ty().is_given()) {
            *access = access.typed(ty);
        }
        if let Some(bits) = self.words.get_mut(&location) {
            *bits = ty.unsigned().cast(*bits);
        }
    }

    /// The type in which a variable's final value is shown and compared.
    pub(crate) fn type_of(&self, variable: Variable) -> Type {
        self.declaration(variable).ty
    }

    /// The end of a run with these registers and this memory. Each value is put in its variable's
    /// type, so that two states with the same bits are equal.
    #[doc(hidden)]
    pub fn final_state(
        &self,
        mut registers: Vec<Vec<Value>>,
        mut memory: Vec<Value>,
    ) -> FinalState {
        let declared = self.threads.iter().map(|thread| &thread.registers);
        let files = registers.iter_mut().zip(declared);
        for (values, cells) in files.chain([(&mut memory, &self.locations)]) {
            for (value, cell) in values.iter_mut().zip(cells) {
                *value = cell.ty.cast(*value);
            }
        }
        FinalState { registers, memory }
    }
}

impl Declaration {
    /// Whether an access of type `ty` reaches every bit that the initial value sets.
    pub(crate) fn fits_access(&self, ty: Type) -> bool {
        match self.ty.is_given() && self.ty.bits() > ty.bits() {
            true => ty.unsigned().cast(self.initial) == self.initial,
            false => ty.has_room_for(self.initial),
        }
    }
}
