//! Dictionary encoding of batches of states, for another process or a later run.
//!
//! Ids and codes are local to a process, so each batch also defines those that its writer has not
//! sent before. A batch is a [`Header`] in postcard's encoding, then its states, then [`PADDING`]
//! zeros.

use serde::{Deserialize, Serialize};

use crate::distributed::communicator::encode;
use crate::engines::bfs::shared::SharedTables;
use crate::engines::bfs::tables::groups::{Code, Tuple};
use crate::engines::bfs::tables::key::{BitRange, PADDING};
use crate::engines::bfs::tables::parts::ValueId;
use crate::model::system::{PartId, Stored};

#[derive(Serialize, Deserialize)]
struct Header {
    /// The bytes of each state.
    size: usize,
    parts: Vec<DictionaryDelta<Stored>>,
    groups: Vec<GroupDelta>,
}

/// What the numbers from `first` on stand for. It replaces any earlier meaning of those numbers.
#[derive(Serialize, Deserialize)]
struct DictionaryDelta<T> {
    first: usize,
    values: Vec<T>,
}

impl<T> DictionaryDelta<T> {
    /// Updates `ours`, which maps the writer's numbers to this process's.
    fn apply(self, ours: &mut Vec<u32>, mut number: impl FnMut(T) -> Option<u32>) -> Option<()> {
        ours.get(..self.first)?;
        ours.truncate(self.first);
        for value in self.values {
            ours.push(number(value)?);
        }
        Some(())
    }
}

#[derive(Serialize, Deserialize)]
struct GroupDelta {
    /// Where a state has this group's code.
    bit_range: BitRange,
    parts: Vec<PartId>,
    /// An id for each of those parts.
    tuples: DictionaryDelta<Vec<ValueId>>,
}

/// The writer's side: how many values of each part, and of each group, have been sent.
#[derive(Default)]
pub struct BatchEncoder {
    parts: Vec<usize>,
    groups: Vec<usize>,
}

impl BatchEncoder {
    /// The start of a batch. Every reader must get every header, and in order.
    pub fn header(&mut self, shared: &SharedTables<'_>) -> Vec<u8> {
        self.parts.resize(shared.tables.by_part.len(), 0);
        self.groups.resize(shared.groups.all.len(), 0);
        let parts = (shared.tables.by_part.iter().zip(&mut self.parts)).map(|(table, sent)| {
            let first = std::mem::replace(sent, table.values.len());
            let values = table.values[first..].iter().map(Stored::from).collect();
            DictionaryDelta { first, values }
        });
        let groups = shared.groups.all.iter().zip(&shared.layout.fields);
        let groups = groups.zip(&mut self.groups).map(|((group, field), sent)| {
            let first = std::mem::replace(sent, group.len());
            let tuple = |code| group.tuple(code as Code).to_vec();
            let values = (first..group.len()).map(tuple).collect();
            GroupDelta {
                bit_range: field.bit_range(),
                parts: group.parts.clone(),
                tuples: DictionaryDelta { first, values },
            }
        });
        encode(&Header {
            size: shared.layout.bytes,
            parts: parts.collect(),
            groups: groups.collect(),
        })
    }
}

/// Adds candidates to a batch that already has its header.
pub fn fill<'c>(
    batch: &mut Vec<u8>,
    shared: &SharedTables<'_>,
    lists: impl Iterator<Item = &'c [u64]>,
) {
    for candidate in lists.flat_map(|list| list.chunks_exact(shared.layout.stride())) {
        let end = batch.len() + shared.layout.bytes;
        (candidate[1..].iter()).for_each(|word| batch.extend_from_slice(&word.to_le_bytes()));
        batch.truncate(end);
    }
    batch.extend([0; PADDING]);
}

/// The reader's side: this process's number for each of one writer's, by part and by group.
#[derive(Default)]
pub struct BatchDecoder {
    ids: Vec<Vec<ValueId>>,
    codes: Vec<Vec<Code>>,
}

/// The states of a batch, still in the writer's codes.
pub struct EncodedStates<'p> {
    bytes: &'p [u8],
    size: usize,
    bit_ranges: Vec<BitRange>,
}

impl EncodedStates<'_> {
    pub fn len(&self) -> usize {
        (self.bytes.len() - PADDING) / self.size
    }
}

impl BatchDecoder {
    /// Interns the values that a batch defines. `None` if the batch is malformed.
    pub fn open<'p>(
        &mut self,
        batch: &'p [u8],
        shared: &mut SharedTables<'_>,
    ) -> Option<EncodedStates<'p>> {
        let (
            Header {
                size,
                parts,
                groups,
            },
            bytes,
        ) = postcard::take_from_bytes(batch).ok()?;
        let (tables, ours) = (&mut shared.tables, &mut shared.groups.all);
        let bit_ranges: Vec<BitRange> = groups.iter().map(|it| it.bit_range).collect();
        let fits = |it: &BitRange| it.width <= Code::BITS && it.offset as usize / 8 <= size;
        if parts.len() != tables.by_part.len()
            || !(groups.iter().map(|it| &it.parts)).eq(ours.iter().map(|it| &it.parts))
            || !bit_ranges.iter().all(fits)
            || bytes.len().checked_sub(PADDING)?.checked_rem(size)? != 0
        {
            return None;
        }
        self.ids.resize(parts.len(), Vec::new());
        for (part, (delta, ids)) in parts.into_iter().zip(&mut self.ids).enumerate() {
            delta.apply(ids, |value| {
                Some(tables.intern(part, value.into_part(tables.system, part)?))
            })?;
        }
        self.codes.resize(bit_ranges.len(), Vec::new());
        for ((delta, codes), group) in groups.into_iter().zip(&mut self.codes).zip(ours) {
            delta.tuples.apply(codes, |theirs| {
                let our_id =
                    |(&part, id): (&PartId, ValueId)| self.ids[part].get(id as usize).copied();
                let tuple: Tuple =
                    (delta.parts.iter().zip(theirs).map(our_id)).collect::<Option<_>>()?;
                (tuple.len() == delta.parts.len()).then(|| group.intern(tables, &tuple))
            })?;
        }
        Some(EncodedStates {
            bytes,
            size,
            bit_ranges,
        })
    }

    /// Reads one state in this process's codes. `None` if it has a code that the writer never
    /// defined.
    #[inline]
    pub fn read(&self, states: &EncodedStates<'_>, index: usize, codes: &mut [Code]) -> Option<()> {
        let state = &states.bytes[index * states.size..];
        for ((code, bit_range), ours) in codes.iter_mut().zip(&states.bit_ranges).zip(&self.codes) {
            *code = *ours.get(bit_range.get(state))?;
        }
        Some(())
    }
}
