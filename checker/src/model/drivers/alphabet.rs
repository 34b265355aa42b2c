//! The operations that a warp may issue, without those that the protocol cannot tell from others.
//!
//! A core issues the same with [its own classes](crate::model::fabric::Fabric::issued_by). So where there are
//! cores, no kind of operation and no word is left out for what the warps' L1 or rule of issue does with it.

use std::ops::Range;

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Issue, OpClass, OpKind, Order, Protocol, Scope, Shape};
use itertools::Itertools;

use crate::model::fabric::Op;

/// Every class that an L1 can see, weakest first.
pub fn reaching_l1(protocol: &Protocol) -> Vec<OpClass> {
    (protocol.op_classes())
        .flat_map(|class| protocol.issue.split(class))
        .sorted()
        .dedup()
        .collect()
}

/// Whether the handlers treat two classes alike.
pub fn are_alike(protocol: &Protocol, a: OpClass, b: OpClass) -> bool {
    a.kind == b.kind
        && (protocol.uses.op_tests.iter()).all(|test| test.contains(a) == test.contains(b))
}

/// The strongest classes of each group that the handlers treat alike. A monitor of causality needs no
/// others, since it only asks more of a stronger operation.
pub fn strongest(protocol: &Protocol) -> Vec<OpClass> {
    let strength = |it: OpClass| {
        let (order, scope) = (it.order, it.scope);
        let orders = [
            order != Order::Weak,
            order.acquires(),
            order.releases(),
            order == Order::Sc,
        ];
        orders
            .into_iter()
            .chain([scope >= Scope::Gpu, scope == Scope::Sys])
    };
    let covers = |strong: OpClass, weak: OpClass| {
        are_alike(protocol, strong, weak)
            && strength(strong).zip(strength(weak)).all(|(a, b)| a >= b)
    };
    let classes = reaching_l1(protocol);
    let is_maximal = |&class: &OpClass| !classes.iter().any(|&it| it != class && covers(it, class));
    classes.iter().copied().filter(is_maximal).collect()
}

/// The operations of some classes, as warp 0's. With `collapse`, one word stands for all that are like it.
pub fn operations(
    protocol: &Protocol,
    shape: Shape,
    classes: Vec<OpClass>,
    watched_lines: Range<usize>,
    collapse: bool,
) -> Vec<Op> {
    let mut ops = Vec::new();
    for class in classes {
        let blank = Op {
            warp: 0,
            class,
            line: 0,
            words: 0,
            value: 0,
            tag: 0,
        };
        if class.kind == OpKind::Fence {
            ops.push(blank);
            continue;
        }
        for line in 0..shape.lines {
            let watched = watched_lines.contains(&line);
            for words in masks(protocol, shape, watched && class.kind.writes(), collapse) {
                let chooses_now =
                    protocol.uses.early_values && watched && class.kind.writes() && words & 1 == 1;
                ops.extend((0..=u8::from(chooses_now)).map(|value| Op {
                    line: line as u8,
                    words,
                    value,
                    ..blank
                }));
            }
        }
    }
    ops
}

/// With `collapse`, the first of each group of `classes` that the handlers treat alike; otherwise all.
pub fn distinct(protocol: &Protocol, classes: Vec<OpClass>, collapse: bool) -> Vec<OpClass> {
    if !collapse {
        return classes;
    }
    let answers = |class: OpClass| -> Vec<bool> {
        protocol
            .uses
            .op_tests
            .iter()
            .map(|test| test.contains(class))
            .collect()
    };
    let mut classes: Vec<OpClass> = classes
        .into_iter()
        .unique_by(|&class| (class.kind, answers(class)))
        .collect();
    // An atomic that is handled just like a store must pass all of a store's checks, and more.
    let l1 = &protocol.machines[0];
    let rules = |kind, state| l1.rules(Trigger::Op(kind), state);
    if protocol.issue == Issue::InOrder
        && !protocol.has_cores()
        && (0..l1.states.len())
            .all(|state| rules(OpKind::Store, state) == rules(OpKind::Atomic, state))
    {
        let atomics: Vec<Vec<bool>> = classes
            .iter()
            .filter(|class| class.kind == OpKind::Atomic)
            .map(|&c| answers(c))
            .collect();
        classes.retain(|&class| class.kind != OpKind::Store || !atomics.contains(&answers(class)));
    }
    classes
}

/// Only word 0 is watched. If neither the handlers nor the rule of issue look at words, all that
/// another word adds is a write that must leave word 0 alone.
fn masks(protocol: &Protocol, shape: Shape, may_disturb_watched: bool, collapse: bool) -> Vec<u8> {
    let words = shape.words;
    let every_word = u8::MAX >> (8 - words);
    if protocol.uses.masks || !collapse {
        // Three words show every way for two masks to meet, so with more, not every subset is issued.
        return (1..=every_word)
            .filter(|mask| *mask < 1 << 3 || mask.is_power_of_two() || *mask == every_word)
            .collect();
    }
    let distinct = match protocol.issue {
        Issue::InOrder if shape.cores == 0 => 1 + usize::from(may_disturb_watched),
        Issue::InOrder | Issue::StoreBuffer | Issue::Relaxed => words,
    };
    (0..distinct.min(words)).map(|word| 1 << word).collect()
}
