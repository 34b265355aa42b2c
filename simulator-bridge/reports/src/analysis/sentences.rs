//! A difference in plain words. Every figure here is in its tables, or in the runs.

use cohesim_protocols::Issue;
use cohesim_timing::{Miss, Served};

use super::Side;
use super::difference::{Change, Difference};
use super::effects::Effect;
use super::lines::MOST_LINES;
use super::matching::{Matching, Shift};
use super::profile::NO_BUFFER;
use crate::comparison::ratio;
use crate::format::{counted, grouped, printable, shortened, time};

/// A part is worth a sentence from this share of the largest.
const NOTABLE: f64 = 0.2;
pub const LONGEST_NAME: usize = 60;

pub(super) fn of(difference: &Difference, sides: [Side<'_>; 2]) -> Vec<String> {
    let [old, new] = sides.map(|side| side.trace.header());
    let unlike = new.workload.unlike(&old.workload);
    let mut all = Vec::from_iter(unlike.map(|how| format!("The workloads differ: {how}.")));
    all.push(headline(difference));
    let changes = new.hidden_changes(old);
    if !changes.is_empty() {
        all.push(format!(
            "It was set up differently: {}.",
            changes.join("; ")
        ));
    }
    all.extend(causes(difference, sides));
    all.extend(leader(
        "kernels",
        &difference.time_by_kernel,
        &difference.time,
    ));
    all.extend(latency(difference));
    all.extend(leader(
        "buffers",
        &difference.latency_by_buffer,
        &difference.latency,
    ));
    all.extend(line(difference));
    match (&difference.matching, difference.not_matched) {
        (Some(matching), _) => all.extend(pairs(difference, matching)),
        (_, why) => all.extend(why.map(|why| format!("Requests are not matched, since {why}."))),
    }
    all.iter().map(|sentence| printable(sentence)).collect()
}

fn against(change: &Change) -> String {
    let [new, old] = [change.nanoseconds, change.baseline_nanoseconds].map(time);
    format!("{new} against {old}")
}

fn verb(change: f64) -> &'static str {
    if change < 0.0 { "saves" } else { "adds" }
}

/// Such as `62% of all that is added`, among the parts that go the same way.
fn share(change: f64, all: impl Iterator<Item = f64>) -> String {
    let share = change / all.filter(|it| it * change > 0.0).sum::<f64>();
    let done = if change < 0.0 { "saved" } else { "added" };
    format!("{:.0}% of all that is {done}", 100.0 * share)
}

/// Of several kernels or buffers, the one that goes farthest the way of the whole.
fn leader(what: &str, all: &[Change], whole: &Change) -> Option<String> {
    let it = all
        .first()
        .filter(|it| all.len() > 1 && it.name != NO_BUFFER)?;
    let change = Some(it.change_nanoseconds).filter(|it| it * whole.change_nanoseconds > 0.0)?;
    Some(format!(
        "Of the {what}, `{}` {} the most {}: {} ({}).",
        shortened(&it.name, LONGEST_NAME),
        verb(change),
        whole.label,
        time(change.abs()),
        share(change, all.iter().map(|it| it.change_nanoseconds))
    ))
}

fn headline(difference: &Difference) -> String {
    let (new, old, it) = (
        &difference.contender,
        &difference.baseline,
        &difference.time,
    );
    let how = match ratio(it.nanoseconds, it.baseline_nanoseconds) {
        1.0 => return format!("{new} takes as long as {old}: {}.", time(it.nanoseconds)),
        times @ 2.0.. => format!("takes {times:.2} times as long as"),
        times @ 1.0.. => format!("is {:.1}% slower than", 100.0 * (times - 1.0)),
        times @ 0.5.. => format!("takes {:.1}% less time than", 100.0 * (1.0 - times)),
        times => format!("is {:.2} times as fast as", 1.0 / times),
    };
    format!("{new} {how} {old}: {}.", against(it))
}

fn latency(difference: &Difference) -> Option<String> {
    let it = Some(&difference.latency).filter(|it| it.count > 0 && it.baseline_count > 0)?;
    let new = time(it.nanoseconds / it.count as f64);
    let old = time(it.baseline_nanoseconds / it.baseline_count as f64);
    let sum = format!("summed over all, that is {}", against(it));
    Some(match it.count == it.baseline_count {
        true => format!("A request takes {new} on average, against {old}; {sum}."),
        false => format!(
            "It makes {} of {new} on average, against {} of {old}; {sum}.",
            counted(it.count, "request"),
            grouped(it.baseline_count)
        ),
    })
}

/// Whether the second rule of issue lets a warp overlap more than the first.
fn is_freer(rules: [&String; 2]) -> bool {
    let rising = [Issue::InOrder, Issue::StoreBuffer, Issue::Relaxed];
    let [first, second] = rules.map(|rule| rising.iter().position(|it| it.name() == rule));
    second > first
}

/// The figures behind an effect.
fn evidence(effect: &Effect, difference: &Difference, sides: [Side<'_>; 2]) -> Option<String> {
    if effect.is_overlap() {
        let it = difference.in_flight.as_ref()?;
        let (old, new) = (it.baseline_requests, it.requests);
        let (kernel, digits) = (
            shortened(&it.kernel, LONGEST_NAME),
            usize::from(old.min(new) < 100.0),
        );
        let rules = match sides.map(|it| &it.trace.header().protocol.issue) {
            rules @ [was, is] if was != is && is_freer(rules) == (new > old) => {
                format!(" (issue is {is} against {was})")
            }
            _ => String::new(),
        };
        return Some(format!(
            "in `{kernel}`, {new:.digits$} requests are in flight at a time, against {old:.digits$}{rules}"
        ));
    }
    let is_it = |it: &&Change| it.name == effect.name;
    if let Some(phase) = difference.time_by_phase.iter().find(is_it) {
        return Some(against(phase));
    }
    let it = difference.latency_by_cause.iter().find(is_it)?;
    let [new, old] = [it.nanoseconds, it.baseline_nanoseconds].map(time);
    let before = match it.baseline_count {
        0 => "none".to_owned(),
        count => format!("{old} over {}", grouped(count)),
    };
    Some(match it.count {
        0 => format!("no request waits for it, against {before}"),
        count => format!(
            "{new} of latency over {}, against {before}",
            counted(count, "request")
        ),
    })
}

fn causes(difference: &Difference, sides: [Side<'_>; 2]) -> Vec<String> {
    let (all, whole) = (
        &difference.time_by_cause,
        difference.time.change_nanoseconds,
    );
    let [first, second, .., last] = &all[..] else {
        return Vec::new();
    };
    let tell = |opening: &str, it: &Effect| {
        let (name, change) = (&it.label, it.change_nanoseconds);
        let share = share(change, all.iter().map(|it| it.change_nanoseconds));
        let evidence = evidence(it, difference, sides).map(|it| format!(": {it}"));
        format!(
            "{opening} {name}, which {} about {} of run time ({share}){}.",
            verb(change),
            time(change.abs()),
            evidence.unwrap_or_default()
        )
    };
    let beside_first = |it: &Effect| it.change_nanoseconds / first.change_nanoseconds;
    let told = [
        (true, "The main cause is", first),
        (beside_first(second) >= NOTABLE, "Next is", second),
        (beside_first(last) <= -NOTABLE, "Against that stands", last),
    ];
    let told = told.into_iter().filter(|it| it.0 && whole != 0.0);
    told.map(|(_, opening, it)| tell(opening, it)).collect()
}

fn line(difference: &Difference) -> Option<String> {
    let line = difference.worst_lines.first()?;
    let change = line.nanoseconds - line.baseline_nanoseconds?;
    let among = match difference.all_lines_followed {
        true => "the lines".to_owned(),
        false => format!("the first {} lines", grouped(MOST_LINES as u64)),
    };
    let buffer = line.buffer.as_ref();
    let buffer = buffer.map(|it| format!(" in `{}`", shortened(it, LONGEST_NAME)));
    Some(format!(
        "Of {among}, {:#x}{} {} the most: {} in {} ({}).",
        line.address,
        buffer.unwrap_or_default(),
        verb(change),
        time(change.abs()),
        counted(line.requests, "request"),
        line.sharing()
    ))
}

fn place(served: Served) -> &'static str {
    match served {
        Served::L1 => "the L1",
        Served::Merged => "the L1 after a wait",
        Served::L2 => "a shared cache",
        Served::Peer => "another L1",
        Served::Dram => "DRAM",
        Served::Host => "host memory",
        _ => "elsewhere",
    }
}

impl Shift {
    /// Where the two sides were served.
    pub fn places(&self) -> String {
        let (old, new) = (place(self.baseline_served), place(self.served));
        if old == new {
            return format!("{new} in both");
        }
        let why = match self.miss {
            Some(Miss::Expired) => " (lease expired)",
            Some(Miss::Invalidated) => " (copy invalidated)",
            Some(Miss::Flushed) => " (copy self-invalidated)",
            Some(Miss::Displaced) => " (copy dropped by an earlier access)",
            Some(Miss::Insufficient) => " (copy not enough)",
            _ => "",
        };
        match self.baseline_served > self.served {
            true => format!("{new} instead of {old}{why}"),
            false => format!("{new}{why} instead of {old}"),
        }
    }
}

fn pairs(difference: &Difference, matching: &Matching) -> Vec<String> {
    let (matched, all) = (matching.matched, matching.matched + matching.unmatched);
    let how_many = match matching.unmatched + matching.baseline_unmatched {
        0 => format!("All {} requests match one to one", grouped(all)),
        _ => format!(
            "Only {} of its {} requests match one of the baseline's {}",
            grouped(matched),
            grouped(all),
            grouped(matched + matching.baseline_unmatched)
        ),
    };
    let [slower, faster] = [matching.slower, matching.faster].map(grouped);
    let same = grouped(matched - matching.slower - matching.faster);
    let mut sentences = vec![format!(
        "{how_many}: {slower} are slower, {faster} faster and {same} the same."
    )];
    let leads = |it: &&Shift| it.change_nanoseconds * difference.latency.change_nanoseconds > 0.0;
    if let Some(it) = matching.shifts.iter().find(leads) {
        sentences.push(format!(
            "The largest shift is in {}, served by {}: {} {} each.",
            counted(it.count, it.kind),
            it.places(),
            time(it.change_nanoseconds.abs() / it.count as f64),
            ["more", "less"][usize::from(it.change_nanoseconds < 0.0)]
        ));
    }
    sentences
}
