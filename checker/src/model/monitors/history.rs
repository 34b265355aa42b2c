//! What a thread's marks say of its transactions, and whether some serial order explains them all.
//!
//! A history is part of its own thread's state and is judged at the end of a run. So no order of
//! independent steps can be told from another by it, and partial order reduction stays sound.

use cohesim_models::{
    FinalState, Incomplete, Instruction, Location, Mark, Quantifier, Test, Value,
};
use itertools::Itertools;

use crate::report::{Failure, Kind};

/// The orders of this many transactions can all be tried.
const MOST_COMMITS: usize = 10;
const MOST_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Access {
    writes: bool,
    word: Location,
    value: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Attempt {
    accesses: Vec<Access>,
    commits: bool,
    /// By thread, what had ended when it began, if real time is known.
    after: Vec<Tally>,
}

/// How many of a thread's kept attempts have ended each way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tally {
    commits: usize,
    aborts: usize,
}

impl Tally {
    fn of(attempts: &[Attempt]) -> Self {
        let commits = attempts.iter().filter(|it| it.commits).count();
        Self {
            commits,
            aborts: attempts.len() - commits,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    ended: Vec<Attempt>,
    open: Option<Attempt>,
}

impl History {
    /// A failure is worded to follow the thread and the mark.
    pub fn record(&mut self, mark: Mark<Value>) -> Result<(), Failure> {
        let misuse = |what: &str| Err(Failure::new(Kind::Misuse, what));
        match (mark, &mut self.open) {
            (Mark::Assert(how, left, right), _) if !how.holds(left, right) => {
                let message = format!("fails, on {left} and {right}");
                return Err(Failure::new(Kind::Assertion, message));
            }
            (Mark::Assert(..), _) => {}
            (Mark::Begin, Some(_)) => return misuse("comes inside a transaction"),
            (Mark::Begin, None) => self.open = Some(Attempt::default()),
            (_, None) => return misuse("comes outside a transaction"),
            (Mark::Read(word, value) | Mark::Write(word, value), Some(open)) => {
                let writes = matches!(mark, Mark::Write(..));
                let access = Access {
                    writes,
                    word,
                    value,
                };
                if open.accesses.iter().rfind(|it| it.word == word) != Some(&access) {
                    open.accesses.push(access);
                }
            }
            (Mark::Commit | Mark::Abort, Some(_)) => self.end(mark == Mark::Commit),
        }
        Ok(())
    }

    /// Aborts that say nothing new are not kept, so that retries come back to old states.
    fn end(&mut self, commits: bool) {
        let mut attempt = self.open.take().unwrap_or_default();
        attempt.commits = commits;
        if !commits {
            // If aborts were ordered among themselves, each retry would be new.
            attempt.after.iter_mut().for_each(|it| it.aborts = 0);
        }
        while (attempt.accesses)
            .pop_if(|it| it.writes && !commits)
            .is_some()
        {}
        let mut aborts = self.ended.iter().rev().take_while(|it| !it.commits);
        if commits || !attempt.accesses.is_empty() && !aborts.contains(&attempt) {
            self.ended.push(attempt);
        }
    }

    /// The thread makes an access. An attempt's first is when it begins in real time.
    pub fn date(&mut self, ended: impl Iterator<Item = Tally>) {
        if let Some(open) = self.open.as_mut().filter(|it| it.after.is_empty()) {
            open.after = ended.collect();
        }
    }

    pub fn tally(&self) -> Tally {
        Tally::of(&self.ended)
    }

    /// Fails once a loop has made it too long.
    pub fn has_room(&self) -> Result<(), Incomplete> {
        let attempts = self.ended.iter().chain(&self.open);
        match attempts.map(|it| 1 + it.accesses.len()).sum::<usize>() > MOST_ENTRIES {
            true => Err(Incomplete::Size(
                "a thread's history has more than 256 marks",
            )),
            false => Ok(()),
        }
    }
}

pub fn has_mark(test: &Test, wanted: fn(&Mark) -> bool) -> bool {
    let mut code = test.threads.iter().flat_map(|thread| &thread.code);
    code.any(|it| matches!(it, Instruction::Mark(mark) if wanted(mark)))
}

pub fn transacts(test: &Test) -> bool {
    has_mark(test, |it| *it == Mark::Begin)
}

/// Adds the mark and its place to the words of a failure of [`History::record`].
pub fn at_mark(test: &Test, thread: usize, pc: usize, failure: Failure) -> Failure {
    let source = test.threads[thread].written_at(pc);
    let place = source.map_or(String::new(), |source| format!(" at {source}"));
    let mark = test.spell_instruction(thread, pc);
    let message = format!("`{mark}` of P{thread}{place} {}", failure.message);
    Failure::new(failure.kind, message)
}

/// The failure of a test with properties that has a fair cycle. A commit stays in its thread's history, so no cycle has one.
pub fn hang(changes_memory: bool) -> Failure {
    match changes_memory {
        true => Failure::new(
            Kind::Livelock,
            "threads keep writing, and none gets further",
        ),
        false => Failure::new(Kind::Deadlock, "threads wait for a write that never comes"),
    }
}

/// Judges a finished run, and leaves only its value in each word of `end`.
pub fn judge(
    test: &Test,
    histories: &[&History],
    end: &mut FinalState,
) -> Result<Vec<Failure>, Incomplete> {
    if histories.iter().map(|it| it.tally().commits).sum::<usize>() > MOST_COMMITS {
        return Err(Incomplete::Size("it commits more than 10 transactions"));
    }
    let name = |location: &Location| &test.locations[location.0].name;
    let mut failures = Vec::new();
    if let Some(thread) = histories.iter().position(|it| it.open.is_some()) {
        let message = format!("P{thread} ends inside a transaction");
        return Ok(vec![Failure::new(Kind::Misuse, message)]);
    }
    let is_access = |mark: &Mark| matches!(mark, Mark::Read(..) | Mark::Write(..));
    if transacts(test) && !has_mark(test, is_access) {
        let message = "the transactions have no `tx.read` or `tx.write` to judge them by";
        return Ok(vec![Failure::new(Kind::Misuse, message)]);
    }
    let mut locks = test.locks.iter();
    if let Some((lock, _)) = locks.find(|&(lock, bits)| end.memory[lock.0] & bits != 0) {
        let message = format!("the lock {} is held at the end", name(lock));
        failures.push(Failure::new(Kind::Lock, message));
    }
    for (word, bits) in &test.words {
        end.memory[word.0] &= bits;
    }
    if !transacts(test) {
        return Ok(failures);
    }
    for (kind, with_aborts, in_real_time, what) in [
        (
            Kind::Serializability,
            false,
            false,
            "no serial order explains the commits",
        ),
        (
            Kind::Strictness,
            false,
            true,
            "no serial order keeps to real time",
        ),
        (
            Kind::Opacity,
            true,
            true,
            "an aborted attempt has read from no one state",
        ),
    ] {
        let wanted = |attempt: &&Attempt| attempt.commits || with_aborts;
        let kept = |history: &&'_ History| history.ended.iter().filter(wanted).cloned().collect();
        let order = Order {
            test,
            threads: histories.iter().map(kept).collect(),
            with_aborts,
            in_real_time,
            end: &end.memory,
        };
        let start = test.locations.iter().map(|cell| cell.initial).collect_vec();
        if !order.exists(vec![0; histories.len()], &start) {
            failures.push(Failure::new(kind, format!("{what}: {}", order.spell())));
            break;
        }
    }
    if failures.is_empty() {
        failures.extend(broken_claim(test, end));
    }
    Ok(failures)
}

/// Marks say only what the algorithm did. The claim ties that to what the test asked of it.
fn broken_claim(test: &Test, end: &FinalState) -> Option<Failure> {
    let is_broken = match test.quantifier {
        Quantifier::ForAll => !test.condition.holds(end),
        Quantifier::NotExists => test.condition.holds(end),
        Quantifier::Exists => false,
    };
    (is_broken && test.passes_filter(end)).then(|| {
        let outcome = test.spell(&end.outcome(&test.observed()));
        let message = format!("the test's claim rules out the outcome {outcome}");
        Failure::new(Kind::Assertion, message)
    })
}

/// The search for a serial order, in which each thread keeps its own.
struct Order<'a> {
    test: &'a Test,
    threads: Vec<Vec<Attempt>>,
    with_aborts: bool,
    in_real_time: bool,
    end: &'a [Value],
}

impl Order<'_> {
    /// `placed` counts each thread's attempts that are in the order already, and left `memory`.
    fn exists(&self, mut placed: Vec<usize>, memory: &[Value]) -> bool {
        let threads = 0..self.threads.len();
        // An abort changes nothing, so the earliest place that fits it is the best.
        for thread in threads.clone() {
            while (self.next(thread, &placed, memory)).is_some_and(|(commits, _)| !commits) {
                placed[thread] += 1;
            }
        }
        if threads
            .clone()
            .all(|it| placed[it] == self.threads[it].len())
        {
            let mut words = self.test.words.iter();
            return words.all(|(word, bits)| memory[word.0] & bits == self.end[word.0]);
        }
        threads.into_iter().any(|thread| {
            self.next(thread, &placed, memory)
                .is_some_and(|(_, after)| {
                    let mut placed = placed.clone();
                    placed[thread] += 1;
                    self.exists(placed, &after)
                })
        })
    }

    /// If a thread's next attempt can come now: whether it commits, and the memory if it does.
    fn next(
        &self,
        thread: usize,
        placed: &[usize],
        memory: &[Value],
    ) -> Option<(bool, Vec<Value>)> {
        let attempt = self.threads[thread].get(placed[thread])?;
        let is_early = |(other, ended): (usize, &Tally)| {
            let so_far = Tally::of(&self.threads[other][..placed[other]]);
            so_far.commits < ended.commits || self.with_aborts && so_far.aborts < ended.aborts
        };
        if self.in_real_time && attempt.after.iter().enumerate().any(is_early) {
            return None;
        }
        let mut memory = memory.to_vec();
        for &Access {
            writes,
            word,
            value,
        } in &attempt.accesses
        {
            let bits = self.test.words.get(&word).unwrap_or(&-1);
            if writes {
                memory[word.0] = value;
            } else if (memory[word.0] ^ value) & bits != 0 {
                return None;
            }
        }
        Some((attempt.commits, memory))
    }

    fn spell(&self) -> String {
        let cell =
            |word: &Location, value: Value| format!("{}={value}", self.test.locations[word.0].name);
        let mut parts = Vec::new();
        for (thread, attempts) in self.threads.iter().enumerate() {
            for attempt in attempts {
                let accesses = attempt.accesses.iter().map(|it| {
                    let verb = if it.writes { "writes" } else { "reads" };
                    format!("{verb} {}", cell(&it.word, it.value))
                });
                let end = if attempt.commits { "commits" } else { "aborts" };
                parts.push(format!(
                    "P{thread} {}",
                    accesses.chain([end.to_owned()]).join(", ")
                ));
            }
        }
        let mut ends = self
            .test
            .words
            .keys()
            .map(|word| cell(word, self.end[word.0]));
        format!("{}; in the end {}", parts.join("; "), ends.join(", "))
    }
}
