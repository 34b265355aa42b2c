//! What each permutation makes of each value of a part or a bundle, worked out once.

use super::bundles::{BundleId, Bundles, Code, Tuple};
use super::tables::{Id, Tables};
use crate::engines::memo::Memo;
use crate::model::symmetry::Permutation;
use crate::model::system::{PartId, System};

/// For each part, its new id by a permutation's number and its id.
pub struct Images(Vec<Memo<Id>>);

/// The bundle that this one becomes.
pub fn target(bundles: &Bundles, permutation: &Permutation, bundle: BundleId) -> BundleId {
    bundles.seats[permutation.parts[bundles.all[bundle].parts[0]]].0
}

/// The id is one of the part that this one becomes.
pub fn renamed(tables: &mut Tables<'_>, permutation: &Permutation, part: PartId, id: Id) -> Id {
    let value = permutation.part(tables.system, part, tables.value(part, id));
    tables.intern(permutation.parts[part], value)
}

impl Images {
    pub fn new(system: &System) -> Self {
        Self(system.roles.iter().map(|_| Memo::default()).collect())
    }

    fn of_part(
        &mut self,
        tables: &mut Tables<'_>,
        (number, permutation): (u32, &Permutation),
        part: PartId,
        id: Id,
    ) -> Id {
        self.0[part].get(number, id).unwrap_or_else(|| {
            let image = renamed(tables, permutation, part, id);
            self.0[part].insert(number, id, image);
            image
        })
    }

    /// The code is one of the bundle's [`target`]. It is not remembered here.
    pub fn of_bundle(
        &mut self,
        (tables, bundles): (&mut Tables<'_>, &mut Bundles),
        (number, permutation): (u32, &Permutation),
        id: BundleId,
        code: Code,
    ) -> Code {
        let (bundle, target) = (&bundles.all[id], target(bundles, permutation, id));
        let mut tuple = Tuple::from_elem(0, bundle.parts.len());
        for (&part, &value) in bundle.parts.iter().zip(bundle.tuple(code)) {
            let place = bundles.seats[permutation.parts[part]].1;
            tuple[place] = self.of_part(tables, (number, permutation), part, value);
        }
        bundles.all[target].intern(tables, &tuple)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Memo::bytes).sum()
    }
}
