//! States in a form that another process, or a later run, can read.
//!
//! Ids mean nothing there, so a writer's parcels also carry the values that it has not sent before.
//! A parcel is a [`Label`] in postcard's encoding, then its states, then [`SLACK`] zeros.

use serde::{Deserialize, Serialize};

use super::key::{SLACK, Slot};
use super::tables::{Id, Tables};
use super::worker::Shared;
use crate::system::Stored;
use crate::team::encode;

#[derive(Serialize, Deserialize)]
struct Label {
    /// The bytes of each state.
    size: usize,
    /// By part.
    columns: Vec<Column>,
}

#[derive(Serialize, Deserialize)]
struct Column {
    /// Where a state has this part's id.
    slot: Slot,
    /// What the ids from `first` on stand for. Whatever they stood for before is forgotten.
    first: usize,
    values: Vec<Stored>,
}

/// By part, how many values have been sent.
#[derive(Default)]
pub struct Packer(Vec<usize>);

impl Packer {
    /// The start of a parcel. Every reader must get it, and in order.
    pub fn label(&mut self, shared: &Shared<'_>) -> Vec<u8> {
        self.0.resize(shared.tables.columns.len(), 0);
        let parts = (shared.tables.columns.iter().zip(&shared.packing.fields)).zip(&mut self.0);
        let columns = parts.map(|((column, field), sent)| {
            let first = std::mem::replace(sent, column.values.len());
            Column {
                slot: field.slot(),
                first,
                values: column.values[first..].iter().map(Stored::from).collect(),
            }
        });
        encode(&Label {
            size: shared.packing.bytes,
            columns: columns.collect(),
        })
    }
}

/// Adds candidates to a parcel that has its label.
pub fn fill<'c>(parcel: &mut Vec<u8>, shared: &Shared<'_>, lists: impl Iterator<Item = &'c [u64]>) {
    for candidate in lists.flat_map(|list| list.chunks_exact(shared.packing.stride())) {
        let end = parcel.len() + shared.packing.bytes;
        (candidate[1..].iter()).for_each(|word| parcel.extend_from_slice(&word.to_le_bytes()));
        parcel.truncate(end);
    }
    parcel.extend([0; SLACK]);
}

/// By part, our id for each of one writer's.
#[derive(Default)]
pub struct Unpacker(Vec<Vec<Id>>);

/// The states of a parcel.
pub struct Contents<'p> {
    bytes: &'p [u8],
    size: usize,
    slots: Vec<Slot>,
}

impl Contents<'_> {
    pub fn len(&self) -> usize {
        (self.bytes.len() - SLACK) / self.size
    }
}

impl Unpacker {
    /// Interns a parcel's values. `None` if it is malformed.
    pub fn open<'p>(&mut self, parcel: &'p [u8], tables: &mut Tables<'_>) -> Option<Contents<'p>> {
        let (Label { size, columns }, bytes) = postcard::take_from_bytes(parcel).ok()?;
        let slots: Vec<Slot> = columns.iter().map(|column| column.slot).collect();
        let fits = |slot: &Slot| slot.width <= Id::BITS && slot.offset as usize / 8 <= size;
        if slots.len() != tables.columns.len()
            || !slots.iter().all(fits)
            || bytes.len().checked_sub(SLACK)?.checked_rem(size)? != 0
        {
            return None;
        }
        self.0.resize(slots.len(), Vec::new());
        for (part, (column, ids)) in columns.into_iter().zip(&mut self.0).enumerate() {
            ids.get(..column.first)?;
            ids.truncate(column.first);
            for value in column.values {
                ids.push(tables.intern(part, value.into_part(tables.system, part)?));
            }
        }
        Some(Contents { bytes, size, slots })
    }

    /// Reads one state in our ids. `None` if it has an id that was never explained.
    #[inline]
    pub fn read(&self, contents: &Contents<'_>, index: usize, ids: &mut [Id]) -> Option<()> {
        let state = &contents.bytes[index * contents.size..];
        for ((id, slot), ours) in ids.iter_mut().zip(&contents.slots).zip(&self.0) {
            *id = *ours.get(slot.get(state))?;
        }
        Some(())
    }
}
