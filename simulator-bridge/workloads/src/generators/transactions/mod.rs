//! Transactions on a bank or a hash table. Every thread runs the litmus macros that the checker
//! judges, on values that come through the protocol, and a last kernel checks what they leave.

mod program;
mod store;
mod warp;

use std::sync::{Mutex, PoisonError};

use cohesim_models::Macros;
use cohesim_protocols::{OpKind, Order, Scope};

use super::plan::{Array, WORD};
use super::{Generator, Plan};
use crate::warp::Flow;
use crate::{Counts, Error, Kernel, Parameter, Steps, Target, Update};
use crate::{kernel::Split, parameter::Settings};
use program::Program;
use store::Store;
use warp::{Lanes, Shared};

const SIZE: Parameter = Parameter::number("size", "transactions in all", 16 << 10, [1, 1 << 24]);
const ACCOUNTS: Parameter = Parameter::number(
    "accounts",
    "accounts; fewer mean more conflicts",
    256 << 10,
    [2, 1 << 28],
);
const BUCKETS: Parameter = Parameter::number(
    "buckets",
    "buckets of four slots; fewer mean more conflicts",
    64 << 10,
    [1, 1 << 26],
);
const THREADS: Parameter = Parameter::number("threads", "threads on each CU", 64, [1, 1024]);
const BACKOFF: Parameter = Parameter::number(
    "backoff",
    "mean cycles before a warp's first retry",
    100,
    [1, 1 << 20],
);
const LOCKS: Parameter = Parameter::number(
    "locks",
    "version locks, if fewer than the words",
    1 << 20,
    [1, 1 << 28],
);
const RELAY: Parameter = Parameter::number(
    "relay",
    "cycles that hosts add to a warp's messages for other GPUs",
    0,
    [0, 1 << 24],
);

const ALGORITHM: Parameter = Parameter::macros("algorithm", "macros to run in place of its own");

macro_rules! generator {
    ($name:literal, $algorithm:literal, $store:ident, $parameters:expr, $summary:literal) => {
        Generator {
            name: $name,
            summary: $summary,
            parameters: &$parameters,
            small_size: None,
            open: |settings, plan| {
                let own = Macros::built_in($algorithm).expect("it is in the library");
                open(
                    settings.macros().unwrap_or(&own),
                    Store::$store(settings),
                    settings,
                    plan,
                )
            },
        }
    };
}

pub(super) const STM_BANK: Generator = generator!(
    "stm-bank",
    "gpu-stm",
    bank,
    [SIZE, ACCOUNTS, THREADS, BACKOFF, LOCKS, ALGORITHM],
    "transfers between accounts, as transactions of GPU-STM"
);
pub(super) const DTM_BANK: Generator = generator!(
    "dtm-bank",
    "dtm",
    bank,
    [SIZE, ACCOUNTS, THREADS, BACKOFF, RELAY, ALGORITHM],
    "the same transfers, by messages to each account's owner"
);
pub(super) const LOCK_BANK: Generator = generator!(
    "lock-bank",
    "global-lock",
    bank,
    [SIZE, ACCOUNTS, THREADS, BACKOFF, ALGORITHM],
    "the same transfers, under one lock"
);
pub(super) const STM_HASH: Generator = generator!(
    "stm-hash",
    "gpu-stm",
    hash_table,
    [SIZE, BUCKETS, THREADS, BACKOFF, LOCKS, ALGORITHM],
    "counts keys in a hash table, by transactions of GPU-STM"
);
pub(super) const DTM_HASH: Generator = generator!(
    "dtm-hash",
    "dtm",
    hash_table,
    [SIZE, BUCKETS, THREADS, BACKOFF, RELAY, ALGORITHM],
    "the same counting, by messages to each slot's owner"
);
pub(super) const LOCK_HASH: Generator = generator!(
    "lock-hash",
    "global-lock",
    hash_table,
    [SIZE, BUCKETS, THREADS, BACKOFF, ALGORITHM],
    "the same counting, under one lock"
);

fn open(
    algorithm: &Macros,
    store: Store,
    settings: &Settings,
    mut plan: Plan,
) -> Result<Steps, Error> {
    let optional = |key| settings.position(key).map(|_| settings.number(key));
    let locks = optional("locks").map_or(store.words, |locks| locks.min(store.words));
    if !locks.is_multiple_of(store.group()) {
        let (group, next) = (store.group(), locks.next_multiple_of(store.group()));
        let cause = format!("a bucket has {group} locks, so use a multiple, such as {next}");
        return Err(settings.refuse("locks", cause));
    }
    let program = Program::new(algorithm, &store, locks, &mut plan)
        .map_err(|cause| settings.refuse("algorithm", cause))?;
    let (target, counts) = (plan.target, Counts::default());
    (["commits", "aborts"].into_iter()).for_each(|name| counts.add(name, 0));
    let check = verify(&target, store, program.data, program.value_bits);
    let (cus, threads) = (
        u64::from(target.gpus * target.cus),
        settings.number("threads"),
    );
    let shared = Shared {
        program,
        store,
        target,
        threads,
        backoff: settings.number("backoff"),
        relay: optional("relay").unwrap_or(0) as u32,
        counts: counts.clone(),
        fruitless: Default::default(),
    };
    let warps = threads.div_ceil(target.lanes.into()) as u32;
    let kernel = Kernel::new("transactions", &target, cus, warps, move |cursor, out| {
        let mut lanes = match cursor.state.take().map(|it| it.downcast::<Lanes>()) {
            Some(Ok(lanes)) => lanes,
            _ => Box::new(Lanes::new(&shared, cursor)),
        };
        let flow = lanes.step(&shared, cursor, out);
        cursor.state = Some(lanes);
        flow.unwrap_or_else(|error| Flow::Failed(Box::new(error)))
    });
    let steps = plan.launch([kernel.split(Split::BlockPerCu), check])?;
    Ok(steps.counting(counts))
}

/// A kernel that reads every word that a transaction names. The last warp to end judges them.
fn verify(target: &Target, store: Store, data: Array, value_bits: u32) -> Kernel {
    let line_words = u64::from(target.line_bytes) / WORD;
    let mut words = store.named_words();
    // One instruction takes one tracked word from a line.
    words.sort_by_key(|word| word % line_words);
    let alike = words.chunk_by(|a, b| a % line_words == b % line_words);
    let batches = alike.flat_map(|words| words.chunks(target.lanes as usize));
    let batches: Vec<Vec<u64>> = batches.map(<[u64]>::to_vec).collect();
    let (count, found) = (words.len(), Mutex::new(Vec::new()));
    let blocks = batches.len() as u64;
    Kernel::new("verify", target, blocks, 1, move |cursor, out| {
        let batch = batches[cursor.block as usize].iter().copied();
        if cursor.turn == 0 {
            let loads = batch.map(|word| (data.at(word), Update::Keep));
            warp::emit(out, (OpKind::Load, Order::Weak, Scope::Sys), loads);
            return Flow::More;
        }
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        found.extend(batch.zip(cursor.results.iter().copied()));
        if found.len() < count {
            return Flow::Done;
        }
        match store.check(std::mem::take(&mut found), value_bits) {
            Ok(()) => Flow::Done,
            Err(error) => Flow::Failed(Box::new(error)),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Census;

    fn run_edited(generator: &Generator, old: &str, new: &str) -> Result<Census, Error> {
        let text = Macros::built_in("gpu-stm").unwrap().text().to_owned();
        assert!(text.contains(old));
        let mut settings = Settings::new(generator.name, generator.parameters);
        settings.put("size", 200);
        settings.put(generator.parameters[1].key, 8);
        let store = match settings.position("accounts") {
            Some(_) => Store::bank(&settings),
            None => Store::hash_table(&settings),
        };
        let plan = Plan::new(&Target::new(2, 2, 4, 64, 4096)?, &Default::default());
        settings.put("threads", 4);
        let algorithm = Macros::new("edited", text.replacen(old, new, 1));
        Census::of(open(&algorithm, store, &settings, plan)?)
    }

    #[test]
    fn a_commit_that_does_not_validate_fails_the_last_check() {
        for (generator, total) in [
            (STM_BANK, "the total balance"),
            (STM_HASH, "the total count"),
        ] {
            run_edited(
                &generator,
                "compare_values >release",
                "compare_values >release",
            )
            .unwrap();
            let error = run_edited(&generator, "compare_values >release", "").unwrap_err();
            assert!(
                matches!(error, Error::WrongValue { what, .. } if what == total),
                "{error}"
            );
        }
    }

    #[test]
    fn a_warp_that_spins_on_its_own_lock_is_given_up() {
        let error = run_edited(&STM_BANK, "bne held, 0, >release", "bne held, 0, <take");
        assert!(error.unwrap_err().to_string().contains("no transaction"));
    }

    #[test]
    fn an_assertion_that_fails_is_named() {
        let error = run_edited(&STM_BANK, "stamp, clock, 2", "stamp, clock, 0").unwrap_err();
        assert!(
            error.to_string().contains("assertion at edited:"),
            "{error}"
        );
    }
}
