//! States in a form that another process, or a later run, can read.
//!
//! Ids and codes mean nothing there, so a writer's parcels also explain those that it has not sent
//! before. A parcel is a [`Label`] in postcard's encoding, then its states, then [`SLACK`] zeros.

use serde::{Deserialize, Serialize};

use super::bundles::{Code, Tuple};
use super::key::{SLACK, Slot};
use super::shared::Shared;
use super::tables::Id;
use crate::distributed::communicator::encode;
use crate::model::system::{PartId, Stored};

#[derive(Serialize, Deserialize)]
struct Label {
    /// The bytes of each state.
    size: usize,
    parts: Vec<News<Stored>>,
    bundles: Vec<Column>,
}

/// What the numbers from `first` on stand for. Whatever they stood for before is forgotten.
#[derive(Serialize, Deserialize)]
struct News<T> {
    first: usize,
    values: Vec<T>,
}

impl<T> News<T> {
    /// Brings a list of our number for each of the writer's up to date.
    fn learn(self, ours: &mut Vec<u32>, mut number: impl FnMut(T) -> Option<u32>) -> Option<()> {
        ours.get(..self.first)?;
        ours.truncate(self.first);
        for value in self.values {
            ours.push(number(value)?);
        }
        Some(())
    }
}

#[derive(Serialize, Deserialize)]
struct Column {
    /// Where a state has this bundle's code.
    slot: Slot,
    parts: Vec<PartId>,
    /// An id for each of those parts.
    tuples: News<Vec<Id>>,
}

/// How many values of each part, and of each bundle, have been sent.
#[derive(Default)]
pub struct Packer {
    parts: Vec<usize>,
    bundles: Vec<usize>,
}

impl Packer {
    /// The start of a parcel. Every reader must get it, and in order.
    pub fn label(&mut self, shared: &Shared<'_>) -> Vec<u8> {
        self.parts.resize(shared.tables.columns.len(), 0);
        self.bundles.resize(shared.bundles.all.len(), 0);
        let parts = (shared.tables.columns.iter().zip(&mut self.parts)).map(|(column, sent)| {
            let first = std::mem::replace(sent, column.values.len());
            let values = column.values[first..].iter().map(Stored::from).collect();
            News { first, values }
        });
        let bundles = shared.bundles.all.iter().zip(&shared.packing.fields);
        let bundles = bundles
            .zip(&mut self.bundles)
            .map(|((bundle, field), sent)| {
                let first = std::mem::replace(sent, bundle.len());
                let tuple = |code| bundle.tuple(code as Code).to_vec();
                let values = (first..bundle.len()).map(tuple).collect();
                Column {
                    slot: field.slot(),
                    parts: bundle.parts.clone(),
                    tuples: News { first, values },
                }
            });
        encode(&Label {
            size: shared.packing.bytes,
            parts: parts.collect(),
            bundles: bundles.collect(),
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

/// Our number for each of one writer's, by part and by bundle.
#[derive(Default)]
pub struct Unpacker {
    ids: Vec<Vec<Id>>,
    codes: Vec<Vec<Code>>,
}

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
    pub fn open<'p>(&mut self, parcel: &'p [u8], shared: &mut Shared<'_>) -> Option<Contents<'p>> {
        let (
            Label {
                size,
                parts,
                bundles,
            },
            bytes,
        ) = postcard::take_from_bytes(parcel).ok()?;
        let (tables, ours) = (&mut shared.tables, &mut shared.bundles.all);
        let slots: Vec<Slot> = bundles.iter().map(|column| column.slot).collect();
        let fits = |slot: &Slot| slot.width <= Code::BITS && slot.offset as usize / 8 <= size;
        if parts.len() != tables.columns.len()
            || !(bundles.iter().map(|it| &it.parts)).eq(ours.iter().map(|it| &it.parts))
            || !slots.iter().all(fits)
            || bytes.len().checked_sub(SLACK)?.checked_rem(size)? != 0
        {
            return None;
        }
        self.ids.resize(parts.len(), Vec::new());
        for (part, (news, ids)) in parts.into_iter().zip(&mut self.ids).enumerate() {
            news.learn(ids, |value| {
                Some(tables.intern(part, value.into_part(tables.system, part)?))
            })?;
        }
        self.codes.resize(slots.len(), Vec::new());
        for ((column, codes), bundle) in bundles.into_iter().zip(&mut self.codes).zip(ours) {
            column.tuples.learn(codes, |theirs| {
                let our_id = |(&part, id): (&PartId, Id)| self.ids[part].get(id as usize).copied();
                let tuple: Tuple =
                    (column.parts.iter().zip(theirs).map(our_id)).collect::<Option<_>>()?;
                (tuple.len() == column.parts.len()).then(|| bundle.intern(tables, &tuple))
            })?;
        }
        Some(Contents { bytes, size, slots })
    }

    /// Reads one state in our codes. `None` if it has one that was never explained.
    #[inline]
    pub fn read(&self, contents: &Contents<'_>, index: usize, codes: &mut [Code]) -> Option<()> {
        let state = &contents.bytes[index * contents.size..];
        for ((code, slot), ours) in codes.iter_mut().zip(&contents.slots).zip(&self.codes) {
            *code = *ours.get(slot.get(state))?;
        }
        Some(())
    }
}
