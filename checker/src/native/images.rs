//! What each renaming makes of each value of a part or a bundle, worked out once.

use super::bundles::{BundleId, Bundles, Code, Tuple};
use super::tables::{Id, Tables};
use crate::grid::Grid;
use crate::symmetry::Renaming;
use crate::system::{PartId, System};

/// For each part, its new id by a renaming's number and its id.
pub struct Images(Vec<Grid<Id>>);

/// The bundle that this one becomes.
pub fn target(bundles: &Bundles, renaming: &Renaming, bundle: BundleId) -> BundleId {
    bundles.seats[renaming.parts[bundles.all[bundle].parts[0]]].0
}

/// The id is one of the part that this one becomes.
pub fn renamed(tables: &mut Tables<'_>, renaming: &Renaming, part: PartId, id: Id) -> Id {
    let value = renaming.part(tables.system, part, tables.value(part, id));
    tables.intern(renaming.parts[part], value)
}

impl Images {
    pub fn new(system: &System) -> Self {
        Self(system.roles.iter().map(|_| Grid::default()).collect())
    }

    fn of_part(
        &mut self,
        tables: &mut Tables<'_>,
        (number, renaming): (u32, &Renaming),
        part: PartId,
        id: Id,
    ) -> Id {
        self.0[part].get(number, id).unwrap_or_else(|| {
            let image = renamed(tables, renaming, part, id);
            self.0[part].insert(number, id, image);
            image
        })
    }

    /// The code is one of the bundle's [`target`]. It is not remembered here.
    pub fn of_bundle(
        &mut self,
        (tables, bundles): (&mut Tables<'_>, &mut Bundles),
        (number, renaming): (u32, &Renaming),
        id: BundleId,
        code: Code,
    ) -> Code {
        let (bundle, target) = (&bundles.all[id], target(bundles, renaming, id));
        let mut tuple = Tuple::from_elem(0, bundle.parts.len());
        for (&part, &value) in bundle.parts.iter().zip(bundle.tuple(code)) {
            let place = bundles.seats[renaming.parts[part]].1;
            tuple[place] = self.of_part(tables, (number, renaming), part, value);
        }
        bundles.all[target].intern(tables, &tuple)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Grid::bytes).sum()
    }
}
