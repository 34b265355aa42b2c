//! A difference in plain words. Every figure in a sentence is also in a table or in the runs.

use cohesim_protocols::Issue;
use cohesim_text::name::shortened;
use cohesim_text::number::{counted, grouped, time};
use cohesim_timing::Run;

use super::breakdown::{Category, Change, Effect};
use super::difference::{Difference, ProfiledRun};
use super::lines::MAX_LINES;
use super::matching::{Matching, Shift};
use crate::labels::interval_text;
use crate::noise::has_unknown_noise;
use crate::prose::Prose;
use crate::set_up;
use crate::statistics::ratio;
use crate::trace::header::Header;

/// An effect gets a sentence if it is at least this share of the largest effect.
const NOTABLE_SHARE: f64 = 0.2;

/// The name of a kernel or a buffer, cut to fit a sentence or a table.
pub fn short_name(name: &str) -> String {
    shortened(name, 60)
}

/// `pair` has the baseline first.
pub fn describe(difference: &Difference, pair: [&ProfiledRun<'_>; 2]) -> Vec<Prose> {
    let headers @ [baseline, run] = pair.map(|it| it.trace.header());
    let runs = pair.map(|it| it.run);
    let mismatch = run.workload.mismatch(&baseline.workload);
    let mismatch = mismatch.map(|how| Prose::new("The workloads differ: ").then(how).words("."));
    let mut sentences = Vec::from_iter(mismatch);
    sentences.push(Prose::new(match difference.within_noise {
        true => noise_headline(difference, runs),
        false => headline(difference),
    }));
    let changes = run.unlabelled_changes(baseline).join("; ");
    if !changes.is_empty() {
        sentences.push(Prose::new(format!("It was set up differently: {changes}.")));
    }
    if !difference.within_noise {
        sentences.extend(main_causes(difference, headers));
        sentences.extend(places(difference));
    }
    sentences.extend(caveats(difference, runs).map(Prose::new));
    if let Some(reason) = difference.not_matched {
        let sentence = format!("Requests are not matched, since {reason}.");
        sentences.push(Prose::new(sentence));
    }
    sentences
}

/// Where the difference lies: in which kernel, buffer, source line, cache line and requests.
fn places(difference: &Difference) -> Vec<Prose> {
    let (time, latency) = (&difference.time, &difference.latency);
    let mut sentences = Vec::from_iter(largest_of("kernels", &difference.time_by_kernel, time));
    if let Some(path) = &difference.critical_path {
        sentences.extend(largest_of(
            "buffers on the critical path",
            &path.by_buffer,
            time,
        ));
        sentences.extend(largest_of(
            "source lines on the critical path",
            &path.by_source,
            time,
        ));
        sentences.extend((path.hand_offs + path.baseline_hand_offs > 0).then(|| {
            Prose::new(format!(
                "The critical path passes through {} between warps, against {}.",
                counted(path.hand_offs, "hand-off"),
                grouped(path.baseline_hand_offs)
            ))
        }));
    } else if latency.direction() == time.direction() {
        sentences.extend(largest_of(
            "buffers",
            &difference.latency_by_buffer,
            latency,
        ));
    }
    sentences.extend(mean_latency(latency).map(Prose::new));
    sentences.extend(worst_line(difference));
    if let Some(matching) = &difference.matching {
        sentences.push(Prose::new(match_counts(matching)));
        sentences.extend(largest_shift(matching, time).map(Prose::new));
    }
    sentences
}

/// What a reader must know before trusting the causes.
fn caveats(difference: &Difference, [baseline, run]: [&Run; 2]) -> impl Iterator<Item = String> {
    let unequal = set_up::differences(run, baseline).join(", ");
    let has_causes = !difference.within_noise && difference.time.change_nanoseconds != 0.0;
    let caveats = [
        (!unequal.is_empty()).then(|| format!("The two are not like for like in {unequal}.")),
        (has_causes && difference.critical_path.is_none()).then(|| {
            "The causes are estimated from summed latency, since a trace of format version 1 has no \
             critical path."
                .to_owned()
        }),
        (has_causes && [baseline, run].into_iter().any(has_unknown_noise)).then(|| {
            "The workload acts on values, and one seed cannot tell a difference from noise; \
             compare several seeds of each."
                .to_owned()
        }),
    ];
    caveats.into_iter().flatten()
}

fn noise_headline(difference: &Difference, runs: [&Run; 2]) -> String {
    let [old, new] = runs.map(|run| match run.interval {
        Some(interval) => format!("{} ({})", time(run.nanoseconds), interval_text(interval)),
        None => time(run.nanoseconds),
    });
    format!(
        "The difference between {} and {} is within the noise, and has no cause: {new} against {old}.",
        difference.configuration, difference.baseline
    )
}

fn against_baseline(change: &Change) -> String {
    let [new, old] = [change.nanoseconds, change.baseline_nanoseconds].map(time);
    format!("{new} against {old}")
}

fn saves_or_adds(change: f64) -> &'static str {
    if change < 0.0 { "saves" } else { "adds" }
}

/// The share of `change` in those of `all` that have its sign, such as `62% of all that is added`.
fn share(change: f64, all: impl Iterator<Item = f64>) -> String {
    let share = change / all.filter(|it| it * change > 0.0).sum::<f64>();
    let verb = if change < 0.0 { "saved" } else { "added" };
    format!("{:.0}% of all that is {verb}", 100.0 * share)
}

/// Names the kernel or the buffer that changes most in the direction of the `whole`.
fn largest_of(noun: &str, all: &[Change], whole: &Change) -> Option<Prose> {
    let [first, _, ..] = all else { return None };
    let Category::Named(name) = &first.category else {
        return None;
    };
    let change = Some(first.change_nanoseconds).filter(|it| it * whole.change_nanoseconds > 0.0)?;
    let subject = Prose::new(format!("Of the {noun}, ")).name(&short_name(name));
    Some(subject.words(format!(
        " {} the most {}: {} ({}).",
        saves_or_adds(change),
        whole.category.label(),
        time(change.abs()),
        share(change, all.iter().map(|it| it.change_nanoseconds))
    )))
}

fn headline(difference: &Difference) -> String {
    let (run, baseline) = (&difference.configuration, &difference.baseline);
    let nanoseconds = difference.time.nanoseconds;
    let how = match ratio(nanoseconds, difference.time.baseline_nanoseconds) {
        1.0 => return format!("{run} takes as long as {baseline}: {}.", time(nanoseconds)),
        times @ 2.0.. => format!("takes {times:.2} times as long as"),
        times @ 1.0.. => format!("is {:.1}% slower than", 100.0 * (times - 1.0)),
        times @ 0.5.. => format!("takes {:.1}% less time than", 100.0 * (1.0 - times)),
        times => format!("is {:.2} times as fast as", 1.0 / times),
    };
    let times = against_baseline(&difference.time);
    format!("{run} {how} {baseline}: {times}.")
}

fn mean_latency(latency: &Change) -> Option<String> {
    let latency = Some(latency).filter(|it| it.count > 0 && it.baseline_count > 0)?;
    let new = time(latency.nanoseconds / latency.count as f64);
    let old = time(latency.baseline_nanoseconds / latency.baseline_count as f64);
    let sum = format!("summed over all, that is {}", against_baseline(latency));
    Some(match latency.count == latency.baseline_count {
        true => format!("A request takes {new} on average, against {old}; {sum}."),
        false => format!(
            "It makes {} of {new} on average, against {} of {old}; {sum}.",
            counted(latency.count, "request"),
            grouped(latency.baseline_count)
        ),
    })
}

/// Ranks the rules of issue by how many of a warp's operations they let overlap.
fn overlap_rank(issue: Issue) -> u8 {
    match issue {
        Issue::InOrder => 0,
        Issue::StoreBuffer => 1,
        Issue::Relaxed => 2,
    }
}

fn overlap_evidence(difference: &Difference, headers: [&Header; 2]) -> Option<Prose> {
    let in_flight = difference.in_flight.as_ref()?;
    let (old, new) = (in_flight.baseline_requests, in_flight.requests);
    let digits = usize::from(old.min(new) < 100.0);
    // The rules of issue are named only if they would explain the direction of the change.
    let [was, is] = headers.map(|header| header.protocol.issue);
    let rules = match was != is && (overlap_rank(is) > overlap_rank(was)) == (new > old) {
        true => format!(" (issue is {} against {})", is.name(), was.name()),
        false => String::new(),
    };
    let kernel = Prose::new(": in ").name(&short_name(&in_flight.kernel));
    Some(kernel.words(format!(
        ", {new:.digits$} requests are in flight at a time, against {old:.digits$}{rules}"
    )))
}

/// The figures behind an effect, as a clause that begins with a colon.
fn evidence(effect: &Effect, difference: &Difference, headers: [&Header; 2]) -> Option<Prose> {
    let is_same = |change: &&Change| change.category == effect.category;
    if effect.category == Category::Overlap {
        return overlap_evidence(difference, headers);
    } else if let Some(path) = &difference.critical_path {
        let cause = against_baseline(path.by_cause.iter().find(is_same)?);
        return Some(Prose::new(format!(": on the critical path, {cause}")));
    } else if let Some(phase) = difference.time_by_phase.iter().find(is_same) {
        return Some(Prose::new(format!(": {}", against_baseline(phase))));
    }
    let cause = difference.latency_by_cause.iter().find(is_same)?;
    let [new, old] = [cause.nanoseconds, cause.baseline_nanoseconds].map(time);
    let before = match cause.baseline_count {
        0 => "none".to_owned(),
        count => format!("{old} over {}", grouped(count)),
    };
    let requests = counted(cause.count, "request");
    Some(Prose::new(match cause.count {
        0 => format!(": no request waits for it, against {before}"),
        _ => format!(": {new} of latency over {requests}, against {before}"),
    }))
}

/// Describes the largest effect, and if they are notable, the next and the largest opposite one.
fn main_causes(difference: &Difference, headers: [&Header; 2]) -> Vec<Prose> {
    let effects = &difference.time_by_cause;
    let [first, second, .., last] = &effects[..] else {
        return Vec::new();
    };
    let sentence = |(_, opening, effect): (bool, &str, &Effect)| {
        let (name, change) = (effect.category.label(), effect.change_nanoseconds);
        let claim = format!(
            "{opening} {name}, which {} about {} of run time ({})",
            saves_or_adds(change),
            time(change.abs()),
            share(change, effects.iter().map(|it| it.change_nanoseconds))
        );
        let evidence = evidence(effect, difference, headers).unwrap_or_default();
        Prose::new(claim).then(evidence).words(".")
    };
    let relative = |effect: &Effect| effect.change_nanoseconds / first.change_nanoseconds;
    let has_changed = difference.time.change_nanoseconds != 0.0;
    let candidates = [
        (true, "The main cause is", first),
        (relative(second) >= NOTABLE_SHARE, "Next is", second),
        (
            relative(last) <= -NOTABLE_SHARE,
            "Against that stands",
            last,
        ),
    ];
    let notable = (candidates.into_iter()).filter(|&(is_notable, ..)| is_notable && has_changed);
    notable.map(sentence).collect()
}

fn worst_line(difference: &Difference) -> Option<Prose> {
    let line = difference.worst_lines.first()?;
    let change = line.nanoseconds - line.baseline_nanoseconds?;
    let among = match difference.all_lines_followed {
        true => "the lines".to_owned(),
        false => format!("the first {} lines", grouped(MAX_LINES as u64)),
    };
    let mut subject = Prose::new(format!("Of {among}, {:#x}", line.address));
    if let Some(buffer) = &line.buffer {
        subject = subject.words(" in ").name(&short_name(buffer));
    }
    Some(subject.words(format!(
        " {} the most summed latency: {} in {} ({}).",
        saves_or_adds(change),
        time(change.abs()),
        counted(line.requests, "request"),
        line.describe_sharing()
    )))
}

fn match_counts(matching: &Matching) -> String {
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
    format!("{how_many}: {slower} are slower, {faster} faster and {same} the same.")
}

fn largest_shift(matching: &Matching, whole: &Change) -> Option<String> {
    let has_same_sign = |it: &&Shift| it.change_nanoseconds * whole.change_nanoseconds > 0.0;
    let shift = matching.shifts.iter().find(has_same_sign)?;
    let each = shift.change_nanoseconds / shift.count as f64;
    Some(format!(
        "The largest shift is in {}, served by {}: {} {} each.",
        counted(shift.count, shift.kind.name()),
        shift.describe_levels(),
        time(each.abs()),
        if each < 0.0 { "less" } else { "more" }
    ))
}
