//! Permutation tables: the permuted form of each value of a part or a group, memoised.

use crate::engines::bfs::tables::groups::{Code, GroupId, Groups, Tuple};
use crate::engines::bfs::tables::parts::{PartTables, ValueId};
use crate::engines::memo::Memo;
use crate::model::symmetry::Permutation;
use crate::model::system::{PartId, System};

/// For each part, the permuted value's id by permutation and id.
pub struct PermutationTable(Vec<Memo<ValueId>>);

/// The group that `group` becomes under a permutation.
pub fn target(groups: &Groups, permutation: &Permutation, group: GroupId) -> GroupId {
    groups.locations[permutation.parts[groups.all[group].parts[0]]].0
}

/// Permutes a value of `part`. The result is an id of the part that `part` becomes.
pub fn permute_part(
    tables: &mut PartTables<'_>,
    permutation: &Permutation,
    part: PartId,
    id: ValueId,
) -> ValueId {
    let value = permutation.part(tables.system, part, tables.value(part, id));
    tables.intern(permutation.parts[part], value)
}

impl PermutationTable {
    pub fn new(system: &System) -> Self {
        Self(system.roles.iter().map(|_| Memo::default()).collect())
    }

    fn of_part(
        &mut self,
        tables: &mut PartTables<'_>,
        (number, permutation): (u32, &Permutation),
        part: PartId,
        id: ValueId,
    ) -> ValueId {
        self.0[part].get(number, id).unwrap_or_else(|| {
            let permuted = permute_part(tables, permutation, part, id);
            self.0[part].insert(number, id, permuted);
            permuted
        })
    }

    /// Permutes a code of a group, giving a code of its [`target`]. The caller memoises the result.
    pub fn of_group(
        &mut self,
        (tables, groups): (&mut PartTables<'_>, &mut Groups),
        (number, permutation): (u32, &Permutation),
        id: GroupId,
        code: Code,
    ) -> Code {
        let (group, target) = (&groups.all[id], target(groups, permutation, id));
        let mut tuple = Tuple::from_elem(0, group.parts.len());
        for (&part, &value) in group.parts.iter().zip(group.tuple(code)) {
            let index = groups.locations[permutation.parts[part]].1;
            tuple[index] = self.of_part(tables, (number, permutation), part, value);
        }
        groups.all[target].intern(tables, &tuple)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Memo::bytes).sum()
    }
}
