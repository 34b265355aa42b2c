//! Replacement: evicting the least recently used lines of a set, or waiting until one may go.

use cohesim_protocols::Outcome;
use cohesim_protocols::ir::Trigger;

use super::Admission;
use crate::binding::Binding;
use crate::cache::controller::Controller;
use crate::cache::ports::Ports;
use crate::cache::stall_timers::{Release, retry_time};
use crate::cache::wait_queues::Resource;
use crate::error::Error;
use crate::events::Context;
use crate::events::failure::{Failure, Fallible};
use crate::storage::cache_array::{EntryId, Location, SetId};

impl<'a> Admission<'a> {
    /// Frees the way of a victim without the interpreter, if `evict` only drops its line, as it does for
    /// most. Gives whether it has.
    #[inline(always)]
    pub(super) fn drop_if_clean(
        &mut self,
        at: &mut Controller<'a>,
        (set, way): (SetId, EntryId),
        context: &mut Context<'_>,
    ) -> bool {
        let (cache, state) = (at.cache(), at.lines().state(way));
        let is_clean = cache.droppable >> state & 1 == 1 && self.executor.allows_fast_paths();
        if is_clean {
            (self.executor).note_shortcut(cache.first_evict_cell + state, Outcome::Done);
            at.drop_line(set, way, &mut context.values);
        }
        is_clean
    }

    /// Gives `evict` to a line in a state that handles it, unless that needs more MSHRs than are free.
    pub fn evict(
        &mut self,
        at: &mut Controller<'a>,
        location: Location,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let now = ports.context().now();
        let may_go =
            |&way: &EntryId| at.lines().is_way(way) && at.reserved_until(way, now).is_none();
        let way = location.entry.filter(may_go);
        if !way.is_some_and(|way| self.drop_if_clean(at, (location.set, way), ports.context())) {
            self.step_if_it_fits(at, Trigger::Evict, Some(location.line), ports)?;
        }
        Ok(())
    }

    /// Evicts in LRU order until a set that has too few has so many free ways, or gives what that must
    /// wait for.
    #[inline(never)]
    pub(super) fn make_room(
        &mut self,
        at: &mut Controller<'a>,
        (set, ways): (SetId, u32),
        is_urgent: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (cache, now) = (at.cache(), ports.context().now());
        // Victims that cannot go yet are passed over, by looking only below their LRU rank.
        let mut below = u32::MAX;
        let mut release = Release::NEVER;
        let mut lacks = Resource::Way(set);
        // An eviction may lead to another stable state, such as a clean one, and need another.
        for _ in 0..cache.state_count() * cache.geometry.ways as usize {
            let Some((rank, way)) = at.victim((set, below), now, &mut release) else {
                break;
            };
            let (line, state) = (at.lines().line(way), at.lines().state(way));
            let plan = cache.plan(Trigger::Evict.index(), state);
            if self.drop_if_clean(at, (set, way), ports.context()) {
                if ways == 1 {
                    return Ok(None);
                }
            } else {
                match self.step_if_it_fits(at, Trigger::Evict, Some(line), ports)? {
                    None if is_urgent => (below, lacks) = (rank, Resource::Mshr),
                    None => return Ok(Some(Resource::Mshr)),
                    Some(outcome @ (Outcome::Stalled | Outcome::StalledUntil(_))) => {
                        at.waiting.stall_eviction(plan.needs.reads);
                        let time = retry_time(outcome, plan.needs.reads, now).unwrap_or(u64::MAX);
                        release.note(time, line, None);
                        below = rank;
                    }
                    Some(Outcome::Done | Outcome::Requeued) => {
                        let state = at.lines().state_of(line);
                        if !at.release_way(line) && cache.evictable >> state & 1 == 0 {
                            // The victim keeps its way until it has had some messages.
                            return Ok(Some(Resource::Way(set)));
                        }
                    }
                }
            }
            if ways == 1 && at.lines().has_room(set)
                || ways > 1 && at.lines().count_in(set, 0) >= ways
            {
                return Ok(None);
            }
        }
        self.await_victim(at, set, release, ports.context())?;
        Ok(Some(lacks))
    }

    /// Sets a timer for the first victim that the clock will release, in a set that has none to give now.
    /// Fails if the set can never have one.
    #[inline(never)]
    pub(super) fn await_victim(
        &mut self,
        at: &mut Controller<'a>,
        set: SetId,
        Release { time, line, way }: Release,
        context: &mut Context<'_>,
    ) -> Fallible {
        let cache = at.cache();
        if cache.evictable == 0 && at.lines().oldest(set, cache.transient, u32::MAX).is_none() {
            return Err(full(self.binding, at));
        }
        match way {
            _ if time == u64::MAX => {}
            None => self.timers.set(at.id(), line, time, context),
            Some(way) if at.note_timer(way) => self.timers.set_once(at.id(), line, time, context),
            Some(_) => {}
        }
        Ok(())
    }
}

#[cold]
pub(super) fn full(binding: &Binding<'_>, at: &Controller<'_>) -> Box<Failure> {
    let name = binding.topology.controller_name(at.id() as usize);
    let (protocol, lines) = (&binding.protocol.name, at.cache().entries);
    Box::from(Error::Unfit(format!(
        "`{name}` of `{protocol}` has no room for another line: it keeps data that it cannot evict, \
         and the system gives it {lines} lines; handle `evict` in the states that hold data"
    )))
}
