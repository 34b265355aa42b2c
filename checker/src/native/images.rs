//! What each renaming makes of each part's values, worked out once.

use super::grid::Grid;
use super::tables::{Id, Tables};
use crate::symmetry::Renaming;
use crate::system::{PartId, System};

/// For each part, its new id by a renaming's number and its id.
pub struct Images(pub Vec<Grid<Id>>);

impl Images {
    pub fn new(system: &System) -> Self {
        Self(system.roles.iter().map(|_| Grid::default()).collect())
    }

    /// The id is one of the part that this one becomes.
    pub fn of(
        &mut self,
        tables: &mut Tables<'_>,
        (number, renaming): (u32, &Renaming),
        part: PartId,
        id: Id,
    ) -> Id {
        self.0[part].get(number, id).unwrap_or_else(|| {
            let value = renaming.part(tables.system, part, tables.value(part, id));
            let image = tables.intern(renaming.parts[part], value);
            self.0[part].insert(number, id, image);
            image
        })
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Grid::bytes).sum()
    }
}
