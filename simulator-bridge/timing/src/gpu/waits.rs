//! Who waits for what, when warps that execute code have stopped getting further.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cohesim_text::number::counted;

use super::Gpus;
use super::warp::WarpSlot;

/// How many places in the code a report lists.
const PLACES_SHOWN: usize = 6;

impl Gpus<'_> {
    pub fn watch_warps(&mut self, are_watched: bool) {
        self.slots
            .iter_mut()
            .for_each(|slot| slot.stream.watch(are_watched));
    }

    /// Whether warps are running, and none can get further while memory stays as it is. One that
    /// has ended must have nothing in flight, or its block might yet make room for another.
    pub fn all_warps_repeat(&self) -> bool {
        let is_running = |slot: &WarpSlot| slot.stream.describe_wait().is_some();
        !self.slots.iter().any(|slot| slot.stream.may_get_further())
            && self.slots.iter().any(is_running)
            && self
                .slots
                .iter()
                .all(|slot| slot.scoreboard.is_empty() || is_running(slot))
    }

    /// The running warps by their place in the code, and the blocks that those keep from starting.
    pub fn waits(&self) -> Vec<String> {
        let mut places = BTreeMap::<String, (u64, String)>::new();
        for [place, warp] in self
            .slots
            .iter()
            .filter_map(|slot| slot.stream.describe_wait())
        {
            places.entry(place).or_insert((0, warp)).0 += 1;
        }
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|(place, (warps, _))| (!place.starts_with("polling"), Reverse(*warps)));
        let shown = places.iter().take(PLACES_SHOWN);
        let mut waits = Vec::from_iter(shown.map(|(place, (warps, example))| {
            format!("{} {place}, such as {example}", counted(*warps, "warp"))
        }));
        if let (blocks @ 1.., false) = (self.scheduler.blocks_not_started(), waits.is_empty()) {
            waits.push(format!(
                "{} cannot start until a running one ends; a grid that waits for all its blocks must fit on the CUs at once",
                counted(blocks, "block")
            ));
        }
        waits
    }
}
