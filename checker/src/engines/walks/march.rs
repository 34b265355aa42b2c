//! March tests, as for memories: each pass does one thing to many lines.
//!
//! A table, a ring or a loop that is too short shows only once more lines than it holds are in one state at
//! once. Random operations seldom bring that about. So a reader fills its caches, a writer overwrites every
//! line, the two synchronise, and the reader reads them all again. Any cache may evict its lines in between.

use cohesim_protocols::Scope;
use fastrand::Rng;
use itertools::Itertools;

use super::bias::one_of;
use super::neighbours::{any_warp, issuers, neighbour};
use super::operations::Operations;
use super::schedule::{Schedule, WHOLE};
use super::walker::Symptom;
use crate::model::fabric::{Event, Op};
use crate::model::system::{ActionKind, Move};

pub fn march(schedule: &mut Schedule<'_>, rng: &mut Rng) -> Result<(), Symptom> {
    let system = schedule.walk.walker.system;
    let by = |warp| Operations {
        system,
        warp,
        line: 0,
    };
    let reader = by(any_warp(&system.fabric, rng));
    let writer = by(neighbour(&system.fabric, reader.warp, rng));
    for _ in 0..one_of(rng, &[0, 0, 1, 2]) {
        pass(schedule, by(any_warp(&system.fabric, rng)).any(rng), rng)?;
    }
    pass(schedule, reader.read(rng), rng)?;
    pass(schedule, writer.write(rng), rng)?;
    if rng.u8(..3) == 0 {
        schedule.launch(rng)?;
    } else {
        let least = system.fabric.scope_between(writer.warp, reader.warp);
        let scope = one_of(rng, &[least, least, Scope::Sys]);
        for op in [writer.release(scope, rng), reader.acquire(scope, rng)]
            .into_iter()
            .flatten()
        {
            schedule.perform(op, rng)?;
            schedule.run_and_hold(one_of(rng, &[0, WHOLE]), rng)?;
        }
    }
    pass(schedule, reader.read(rng), rng)
}

/// Makes one kind of access to most lines, and then perhaps evicts them somewhere.
fn pass(schedule: &mut Schedule<'_>, op: Option<Op>, rng: &mut Rng) -> Result<(), Symptom> {
    let (fabric, Some(op)) = (
        &schedule.walk.walker.system.fabric,
        op.filter(|it| it.words != 0),
    ) else {
        return Ok(());
    };
    let l1 = fabric.l1_of(op.warp.into());
    let mates = issuers(fabric)
        .filter(|&it| fabric.l1_of(it) == l1)
        .collect_vec();
    let (overlaps, ticks) = (rng.u8(..4) == 0, one_of(rng, &[0, 0, 4, 64]));
    for (index, line) in in_some_order((0..fabric.shape.lines as u8).collect(), rng).enumerate() {
        // Lines that are touched at different times get different leases.
        let mut actions = schedule.walk.walker.system.actions.iter();
        let tick = actions.find(|it| (it.kind, it.controller) == (ActionKind::Tick, l1));
        if let Some(&tick) = tick.filter(|_| ticks != 0) {
            let made = Move::new(tick, Event::tick(rng.u64(1..=ticks)));
            schedule.walk.attempt(made, true, rng)?;
        }
        if overlaps {
            let warp = mates[index % mates.len()] as u8;
            schedule.until(|it, rng| it.issue(Op { warp, line, ..op }, rng), rng)?;
            schedule.run_and_hold(rng.usize(..3), rng)?;
        } else {
            schedule.perform(Op { line, ..op }, rng)?;
        }
    }
    if rng.bool() {
        schedule.free(|_, _, _| true);
        schedule.run(WHOLE, rng)?;
    }
    match rng.u8(..3) {
        0 => evict(schedule, rng),
        _ => Ok(()),
    }
}

/// Lets one controller evict most of its lines, or take its spontaneous events on them.
fn evict(schedule: &mut Schedule<'_>, rng: &mut Rng) -> Result<(), Symptom> {
    let system = schedule.walk.walker.system;
    let actions = (system.actions.iter())
        .filter(|it| matches!(it.kind, ActionKind::Evict | ActionKind::Spontaneous));
    // The machine is drawn first, since a home has few instances.
    let machine = rng.usize(..system.fabric.protocol.machines.len());
    let actions = actions.filter(|it| system.fabric.machine_id(it.controller) == machine);
    let Some(&action) = rng.choice(actions.collect_vec()) else {
        return Ok(());
    };
    let events = system.enabled_events(action, &schedule.walk.walker.state[action.source]);
    let pace = one_of(rng, &[WHOLE, WHOLE, 0, 1]);
    for event in in_some_order(events, rng) {
        schedule.walk.attempt(Move::new(action, event), true, rng)?;
        schedule.run_and_hold(pace, rng)?;
    }
    Ok(())
}

/// The items forwards, backwards or shuffled, and now and then only the first few.
fn in_some_order<T>(mut items: Vec<T>, rng: &mut Rng) -> impl Iterator<Item = T> + use<T> {
    match rng.u8(..4) {
        0 => {}
        1 => items.reverse(),
        _ => rng.shuffle(&mut items),
    }
    let some = rng.usize(..=items.len());
    items.truncate(one_of(rng, &[items.len(), items.len(), items.len(), some]));
    items.into_iter()
}
