//! Transactional memory on a bank or a hash table. Every thread runs the litmus macros that the
//! checker judges, on values that come through the protocol, and a last kernel checks the result.

mod code;
mod data_structure;
mod warp;

use std::sync::{Mutex, PoisonError};

use cohesim_models::Macros;

use crate::builder::{Array, Generator, HostProgram, LOAD, WORD};
use crate::parameters::{Parameter, Settings};
use crate::stream::{BlockMapping, Error, Flow, Kernel, Steps, Target, Update};
use code::TransactionCode;
use data_structure::DataStructure;
use warp::{Run, TransactionWarp};

const SIZE: Parameter =
    Parameter::number("size", 16 << 10, [1, 1 << 24]).about("transactions in all");
const ACCOUNTS: Parameter = Parameter::number("accounts", 256 << 10, [2, 1 << 28])
    .about("accounts; fewer mean more conflicts");
const BUCKETS: Parameter = Parameter::number("buckets", 64 << 10, [1, 1 << 26])
    .about("buckets of four slots; fewer mean more conflicts");
const THREADS: Parameter = Parameter::number("threads", 64, [1, 1024]).about("threads on each CU");
const BACKOFF: Parameter = Parameter::number("backoff", 100, [1, 1 << 20])
    .about("mean cycles before a warp's first retry");
const LOCKS: Parameter = Parameter::number("locks", 1 << 20, [1, 1 << 28])
    .about("version locks, if fewer than the words");
const RELAY: Parameter = Parameter::number("relay", 0, [0, 1 << 24])
    .about("cycles that hosts add to a warp's messages for other GPUs");

const ALGORITHM: Parameter =
    Parameter::macros("algorithm").about("macros to run in place of its own");

pub(super) const STM_BANK: Generator = Generator {
    name: "stm-bank",
    summary: "transfers between accounts, as transactions of GPU-STM",
    parameters: &[SIZE, ACCOUNTS, THREADS, BACKOFF, LOCKS, ALGORITHM],
    open: |settings, host| open_with("gpu-stm", settings, host),
};
pub(super) const DTM_BANK: Generator = Generator {
    name: "dtm-bank",
    summary: "the same transfers, by messages to each account's owner",
    parameters: &[SIZE, ACCOUNTS, THREADS, BACKOFF, RELAY, ALGORITHM],
    open: |settings, host| open_with("dtm", settings, host),
};
pub(super) const LOCK_BANK: Generator = Generator {
    name: "lock-bank",
    summary: "the same transfers, under one lock",
    parameters: &[SIZE, ACCOUNTS, THREADS, BACKOFF, ALGORITHM],
    open: |settings, host| open_with("global-lock", settings, host),
};
pub(super) const STM_HASH: Generator = Generator {
    name: "stm-hash",
    summary: "counts keys in a hash table, by transactions of GPU-STM",
    parameters: &[SIZE, BUCKETS, THREADS, BACKOFF, LOCKS, ALGORITHM],
    ..STM_BANK
};
pub(super) const DTM_HASH: Generator = Generator {
    name: "dtm-hash",
    summary: "the same counting, by messages to each slot's owner",
    parameters: &[SIZE, BUCKETS, THREADS, BACKOFF, RELAY, ALGORITHM],
    ..DTM_BANK
};
pub(super) const LOCK_HASH: Generator = Generator {
    name: "lock-hash",
    summary: "the same counting, under one lock",
    parameters: &[SIZE, BUCKETS, THREADS, BACKOFF, ALGORITHM],
    ..LOCK_BANK
};

/// Runs the user's algorithm if there is one, and otherwise the library's of this name.
fn open_with(default: &str, settings: &Settings, host: HostProgram) -> Result<Steps, Error> {
    let default = Macros::built_in(default).expect("it is in the library");
    open(settings.macros().unwrap_or(&default), settings, host)
}

fn open(algorithm: &Macros, settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let structure = DataStructure::new(settings);
    let optional = |key| settings.optional_number(key);
    let locks = optional("locks").map_or(structure.words, |locks| locks.min(structure.words));
    let group = structure.lock_group();
    if !locks.is_multiple_of(group) {
        let next = locks.next_multiple_of(group);
        let cause = format!("a bucket has {group} locks, so use a multiple, such as {next}");
        return Err(settings.refuse("locks", cause));
    }
    let code = TransactionCode::new(algorithm, &structure, locks, &mut host)
        .map_err(|cause| settings.refuse("algorithm", cause))?;
    let (target, counts) = (host.target, host.counts.clone());
    (["commits", "aborts"].into_iter()).for_each(|name| counts.add(name, 0));
    let check = final_check(&target, structure, code.data, code.value_bits);
    let (cus, threads) = (target.total_cus(), settings.number("threads"));
    let run = Run {
        code,
        structure,
        target,
        threads,
        backoff: settings.number("backoff"),
        relay: optional("relay").unwrap_or(0) as u32,
        counts,
        retries_without_commit: Default::default(),
    };
    let warps = threads.div_ceil(target.lanes.into()) as u32;
    let kernel = Kernel::new("transactions", &target, cus, warps, move |state, out| {
        // The warp is taken out of its storage, since a step also reads the rest of `state`.
        let mut lanes = match state.storage::<Option<Box<TransactionWarp>>>().take() {
            Some(lanes) if state.iteration > 0 => lanes,
            _ => Box::new(TransactionWarp::new(&run, state)),
        };
        let flow = lanes.step(&run, state, out);
        *state.storage() = Some(lanes);
        flow.into()
    });
    host.launch([kernel.mapped(BlockMapping::BlockPerCu), check])
}

/// A kernel that reads every word that a transaction names. The last warp to end checks the values.
fn final_check(target: &Target, structure: DataStructure, data: Array, value_bits: u32) -> Kernel {
    let line_words = u64::from(target.line_bytes) / WORD;
    let mut words = structure.named_words();
    // One instruction takes one tracked word from a line.
    words.sort_by_key(|word| word % line_words);
    let alike = words.chunk_by(|a, b| a % line_words == b % line_words);
    let batches = alike.flat_map(|words| words.chunks(target.lanes as usize));
    let batches: Vec<Vec<u64>> = batches.map(<[u64]>::to_vec).collect();
    let (count, found) = (words.len(), Mutex::new(Vec::new()));
    let blocks = batches.len() as u64;
    Kernel::new("verify", target, blocks, 1, move |state, out| {
        let batch = batches[state.block as usize].iter().copied();
        if state.iteration == 0 {
            let loads: Vec<_> = batch.map(|word| (data.at(word), Update::Keep)).collect();
            out.tracked_words(LOAD, &loads);
            return Flow::More;
        }
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        found.extend(batch.zip(state.results.iter().copied()));
        if found.len() < count {
            return Flow::Done;
        }
        let checked = structure.check(std::mem::take(&mut found), value_bits);
        checked.map(|()| Flow::Done).into()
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
        let host = HostProgram::new(&Target::new(2, 2, 4, 64, 4096)?, &Default::default());
        settings.put("threads", 4);
        let algorithm = Macros::new("edited", text.replacen(old, new, 1));
        Census::of(open(&algorithm, &settings, host)?)
    }

    #[test]
    fn a_commit_that_does_not_validate_fails_the_last_check() {
        for (generator, total) in [
            (STM_BANK, "the total balance"),
            (STM_HASH, "the total count"),
        ] {
            let validation = "compare_values >release";
            run_edited(&generator, validation, validation).unwrap();
            let error = run_edited(&generator, validation, "").unwrap_err();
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
