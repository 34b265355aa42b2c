//! The count of what is in flight, which prunes the runs that a configuration's cap leaves out.

use super::System;
use super::moves::Move;
use super::parts::{Input, PartId, Role};
use crate::model::fabric::{Event, Stop};
use crate::settings::Cap;

impl System {
    /// What a move with these other inputs does to the count, if it changes it.
    pub(super) fn in_flight_input(
        &self,
        made: &Move,
        is_consumed: bool,
        inputs: &[(PartId, Input)],
    ) -> Option<(PartId, Input)> {
        let count = |wanted: fn(&Input) -> bool| {
            i8::try_from(inputs.iter().filter(|it| wanted(&it.1)).count()).unwrap_or(i8::MAX)
        };
        let (more, is_capped) = match self.configuration.cap? {
            Cap::Operations(_) => {
                let is_own = |it: &&(PartId, Input)| matches!(self.roles[it.0], Role::Warp(_));
                let change = |it: &(PartId, Input)| match it.1 {
                    Input::Issue(..) => 1,
                    Input::Complete(..) => -1,
                    _ => 0,
                };
                (inputs.iter().filter(is_own).map(change).sum(), true)
            }
            Cap::Traffic(_) => {
                let has_arrived = is_consumed && matches!(made.event, Event::Deliver(_));
                let sent = count(|it| matches!(it, Input::Send(_)));
                (
                    sent - i8::from(has_arrived),
                    !made.action.kind.is_internal(),
                )
            }
        };
        let part = self.part_with(Role::InFlight).filter(|_| more != 0)?;
        Some((part, Input::InFlight(more, is_capped && more > 0)))
    }

    pub(super) fn count_in_flight(
        &self,
        count: &mut u8,
        more: i8,
        is_capped: bool,
    ) -> Result<(), Stop> {
        if is_capped && self.is_at_cap(*count) {
            return Err(Stop::Pruned);
        }
        *count = count.saturating_add_signed(more);
        Ok(())
    }

    /// Whether this count forbids every move that the cap may forbid.
    pub fn is_at_cap(&self, count: u8) -> bool {
        (self.configuration.cap)
            .is_some_and(|(Cap::Operations(most) | Cap::Traffic(most))| usize::from(count) >= most)
    }
}
