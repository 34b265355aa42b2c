//! Counterexample validation for the weak models: from a monitor's alarm to a litmus test.
//!
//! A monitor asks more of a protocol than its model does, so an alarm is only a lead. The accesses of its
//! run become a test, with flags added wherever the monitor assumed that two warps synchronise. Only if
//! the protocol then shows an outcome that the axioms forbid is there a violation.

mod draft;

use cohesim_models::Location;
use cohesim_protocols::ir::Promise;
use cohesim_protocols::{OpClass, OpKind, Order, Scope};
use itertools::Itertools;

use super::runner::{Runner, Trial};
use crate::model::drivers::alphabet::are_alike;
use crate::model::monitors::knowledge::{Channel, Lanes};
use crate::report::Violation;
use crate::settings::{Bounds, Options};
use crate::trace::replay::Run;
use draft::{Draft, DraftThread, Instruction};

/// The states that the search of one test may have.
const STATES_OF_A_TEST: u64 = 400_000;
/// The states that all the tests of one alarm may have.
const STATES_OF_AN_ALARM: u64 = 6_000_000;

/// A violation that some test made from `run` shows. With a `lane`, the run ends in an alarm of the
/// monitor of causality in that lane.
pub fn confirm(run: &Run<'_>, lane: Option<Lanes>, options: &Options) -> Option<Violation> {
    let protocol = &run.system.fabric.protocol;
    let draft = Draft::of(run);
    let drafts = match lane {
        Some(lane) => [None, Some(Scope::Sys)]
            .map(|scope| along_chain(&draft, run, lane, scope))
            .into_iter()
            .flatten()
            .collect(),
        None => closing_a_cycle(&draft, run),
    };
    let drafts = drafts
        .into_iter()
        .map(|it| match protocol.promise {
            Promise::Drf => without_early_loads(it),
            _ => it,
        })
        .dedup_by(|a, b| a.threads == b.threads)
        .collect_vec();
    let mut runner = Runner::new(protocol, Trial::default(), options);
    (runner.stops_early, runner.budget) = (true, STATES_OF_A_TEST);
    let (name, mut spent) = (format!("{}-alarm", protocol.name), 0);
    // The run's own disturbances usually suffice. Otherwise the added accesses need a stale copy too.
    let efforts = [
        (true, 0, 0),
        (true, 2, 0),
        (false, 2, 0),
        (true, 1, 1),
        (true, 1, 2),
    ];
    for ((is_disturbed, warm, disturbances), draft) in itertools::iproduct!(efforts, &drafts) {
        runner.disturbances = draft.disturbances(run);
        if !is_disturbed && std::mem::take(&mut runner.disturbances).is_empty() {
            continue;
        }
        let Some(test) = draft.test(&name).filter(|_| spent < STATES_OF_AN_ALARM) else {
            continue;
        };
        let bounds = Bounds {
            warm,
            disturbances,
            allowance: None,
            ..Bounds::default()
        };
        for placement in draft.placements() {
            let report = runner.run_in(&test, Some(vec![placement]), bounds, "confirming an alarm");
            tracing::debug!(%test, warm, disturbances, report.states, "tried to confirm an alarm");
            spent += report.states;
            if let Some(mut violation) = report.violations.into_iter().next() {
                violation.test = Some(test.to_string());
                return Some(violation);
            }
        }
    }
    None
}

/// The draft with a flag for each hand-over of knowledge. A flag has this scope, or else the narrowest.
fn along_chain<'a>(
    draft: &Draft<'a>,
    run: &Run<'_>,
    lane: Lanes,
    scope: Option<Scope>,
) -> Option<Draft<'a>> {
    let (knowledge, mut draft) = (run.system.knowledge.as_ref()?, draft.clone());
    for ((gave, give), (took, take)) in run.causal_chain(lane)?.into_iter().tuple_windows() {
        let Some(channel @ (Channel::Release | Channel::ScFence)) = knowledge.channel_of(give.to)
        else {
            continue;
        };
        let (giver, taker) = (draft.thread_of(give.op.warp), draft.thread_of(take.op.warp));
        let (flag, scope) = (
            draft.fresh_location()?,
            scope.unwrap_or(
                (run.system.fabric).scope_between(give.op.warp.into(), take.op.warp.into()),
            ),
        );
        let access = |kind, like: OpClass, order| {
            let order = if like.kind == OpKind::Fence {
                Order::Relaxed
            } else {
                order
            };
            let scope = if like.kind == OpKind::Fence {
                scope
            } else {
                like.scope
            };
            Instruction::Access(OpClass::new(kind, order, scope), flag)
        };
        let (after_give, before_take) = match channel {
            // A fence comes first in their order if the load after it misses a store before the other.
            Channel::ScFence => (
                Instruction::weak(OpKind::Load, flag),
                Instruction::weak(OpKind::Store, flag),
            ),
            _ => (
                access(OpKind::Store, give.op.class, Order::Release),
                access(OpKind::Load, take.op.class, Order::Acquire),
            ),
        };
        let at = draft.threads[giver].issued_by(gave) + 1;
        draft.threads[giver].insert(at, &[after_give]);
        let at = draft.threads[taker].issued_by(took);
        // Nothing is promised to a test that races, as it would if the flag were missed.
        if channel == Channel::Release && run.system.fabric.protocol.promise == Promise::Drf {
            draft.threads[taker].insert(at, &[Instruction::Guard]);
        }
        draft.threads[taker].insert(at, &[before_take]);
    }
    Some(draft)
}

/// The draft without the weak loads that only fill caches, since they race. Bystanders stand in for them.
fn without_early_loads(mut draft: Draft<'_>) -> Draft<'_> {
    let last = (draft.threads.iter().flat_map(|it| &it.code))
        .filter(|it| matches!(it.1, Instruction::Access(..)))
        .filter_map(|it| it.0)
        .max();
    for thread in &mut draft.threads {
        thread.code.retain(|&(step, instruction)| {
            let is_weak_load = matches!(instruction, Instruction::Access(it, _) if it == OpClass::weak(OpKind::Load));
            !is_weak_load || step.is_none() || step == last
        });
    }
    draft
}

/// Drafts for an alarm that says only that two accesses took place in the wrong order. Each adds a way
/// for a program to see that order.
fn closing_a_cycle<'a>(draft: &Draft<'a>, run: &Run<'_>) -> Vec<Draft<'a>> {
    let draft = with_strongest_fences(draft, run);
    let mut drafts = vec![draft.clone()];
    for (early, late) in (0..draft.threads.len())
        .tuple_combinations()
        .flat_map(|(a, b)| [(a, b), (b, a)])
    {
        for through_a_stale_read in [false, true] {
            drafts.extend(ordering(&draft, [early, late], through_a_stale_read));
        }
    }
    for thread in 0..draft.threads.len() {
        drafts.extend(observing(&draft, thread));
    }
    drafts
}

/// The draft with each fence as the `fence.sc` or the barrier that the protocol cannot tell it from.
fn with_strongest_fences<'a>(draft: &Draft<'a>, run: &Run<'_>) -> Draft<'a> {
    let (protocol, mut draft) = (&run.system.fabric.protocol, draft.clone());
    for thread in &mut draft.threads {
        for (_, instruction) in &mut thread.code {
            if let Instruction::Fence(class) = *instruction {
                let mut sc_fences = OpClass::all().filter(|it| it.order == Order::Sc);
                if let Some(sc) = sc_fences.find(|&it| are_alike(protocol, it, class)) {
                    *instruction = Instruction::Fence(sc);
                } else if are_alike(protocol, class, cohesim_protocols::Issue::BARRIER_FENCE) {
                    *instruction = Instruction::Barrier;
                }
            }
        }
        (thread.code).dedup_by(|a, b| a.1 == b.1 && a.1 == Instruction::Barrier);
    }
    draft
}

fn last_access(thread: &DraftThread) -> Option<(usize, Location)> {
    let mut accesses = thread
        .code
        .iter()
        .enumerate()
        .filter_map(|(at, it)| match it.1 {
            Instruction::Access(_, location) => Some((at, location)),
            _ => None,
        });
    accesses.next_back()
}

/// The draft with a flag that puts all of the thread `early` before the last access of the thread `late`.
/// Either `late` reads the flag from `early`, or `early` misses the write of `late`.
fn ordering<'a>(
    draft: &Draft<'a>,
    [early, late]: [usize; 2],
    through_a_stale_read: bool,
) -> Option<Draft<'a>> {
    let mut draft = draft.clone();
    let flag = draft.fresh_location()?;
    let [load, store] = [OpKind::Load, OpKind::Store].map(|kind| Instruction::weak(kind, flag));
    let (end, at) = (
        draft.threads[early].code.len(),
        last_access(&draft.threads[late])?.0,
    );
    if through_a_stale_read {
        draft.threads[early].insert(end, &[Instruction::SC_FENCE, load]);
        draft.threads[early].insert(0, &[load]);
        draft.threads[late].insert(at, &[store, Instruction::SC_FENCE]);
    } else {
        draft.threads[early].insert(end, &[store]);
        draft.threads[late].insert(at, &[Instruction::SC_FENCE, load]);
    }
    Some(draft)
}

/// The draft with the last access of `thread` on a line of its own, and an observer on another GPU or
/// core that overwrites that line and then looks at the run's other locations.
fn observing<'a>(draft: &Draft<'a>, thread: usize) -> Option<Draft<'a>> {
    let mut draft = draft.clone();
    let (at, fresh) = (
        last_access(&draft.threads[thread])?.0,
        draft.fresh_location()?,
    );
    if let Instruction::Access(_, location) = &mut draft.threads[thread].code[at].1 {
        *location = fresh;
    }
    let all = draft.threads.iter().flat_map(|it| &it.code);
    let others = all.filter_map(|it| match it.1 {
        Instruction::Access(class, location) if location != fresh => {
            Some((class.kind.writes(), location))
        }
        _ => None,
    });
    let looks = others.unique().map(|(is_written, location)| {
        Instruction::weak(
            if is_written {
                OpKind::Load
            } else {
                OpKind::Store
            },
            location,
        )
    });
    let code = [
        Instruction::weak(OpKind::Store, fresh),
        Instruction::SC_FENCE,
    ]
    .into_iter()
    .chain(looks);
    let gpus = draft
        .threads
        .iter()
        .filter_map(|it| Some(it.cu?[0] + 1))
        .max();
    let observer = DraftThread {
        warp: None,
        cu: draft.threads[thread].cu.and(gpus).map(|gpu| [gpu, 0, 0]),
        code: code.map(|it| (None, it)).collect(),
    };
    draft.threads.push(observer);
    Some(draft)
}
