//! The replay of accesses that have a value: stores and additions, checked loads, and waits.

use cohesim_protocols::OpKind;

use crate::stream::{Emitter, Error, Instruction, Operation, Request, Update};

/// The value of the access in the next record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub number: u32,
    /// Whether the access is a load that repeats until its word is at least the number.
    pub is_awaited: bool,
}

/// An access with a value, whose results have yet to be looked at.
pub(super) struct HandOff {
    pub value: Value,
    pub operation: Operation,
    pub requests: Vec<Request>,
}

impl HandOff {
    pub fn issue(&self, out: &mut Emitter) {
        let (kind, order, scope) = self.operation;
        let update = match kind {
            OpKind::Store => Update::Set(self.value.number),
            OpKind::Atomic => Update::Add(self.value.number),
            OpKind::Load | OpKind::Fence => Update::Keep,
        };
        out.updates.resize(out.requests.len(), Update::Keep);
        out.requests.extend(&self.requests);
        out.updates.resize(out.requests.len(), update);
        if let Some((Instruction::Memory(access), _)) =
            out.access(kind, order, scope).instructions.last_mut()
        {
            access.tracked = true;
        }
    }

    /// Whether the warp may go on, given what each request found.
    pub fn is_over(&self, results: &[u32]) -> Result<bool, Error> {
        let Value { number, is_awaited } = self.value;
        let mut found = self
            .requests
            .iter()
            .zip(results)
            .filter(|_| self.operation.0 == OpKind::Load);
        if is_awaited {
            return Ok(found.all(|it| *it.1 >= number));
        }
        found
            .find(|it| *it.1 != number)
            .map_or(Ok(true), |(request, found)| {
                let address = request.address + 4 * u64::from(request.words.trailing_zeros());
                Err(Error::Failed(format!(
                    "a load of {address:#x} read {found}, where its row has the value {number}"
                )))
            })
    }
}
