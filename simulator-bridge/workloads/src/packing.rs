//! The best that any layout of data could do for a trace, whose program cannot be changed.

use std::sync::LazyLock;

use crate::{Parameter, Request, Role, Step, Steps, Target, Variant};
use crate::{emitter::Emitter, parameter::Settings, traces};

const LAYOUT: Parameter = Parameter::choice(
    "layout",
    "`ideal` packs the words of each access into as few of its lines as can hold them",
    &["recorded", "ideal"],
)
.offering(&[Variant::new(
    "ideal layout",
    &[("layout", "ideal")],
    Role::Bound,
)]);

pub(crate) static TRACE_PARAMETERS: LazyLock<Vec<Parameter>> =
    LazyLock::new(|| [traces::PARAMETERS, &[LAYOUT]].concat());

pub(crate) fn apply(settings: &Settings, steps: Steps) -> Steps {
    if settings.text(LAYOUT.key) != "ideal" {
        return steps;
    }
    let counts = steps.counts();
    Steps::new(steps.map(|step| match step {
        Ok(Step::Kernel(kernel)) => Ok(Step::Kernel(kernel.edited(pack))),
        other => other,
    }))
    .counting(counts)
}

fn words(access: &[Request]) -> u32 {
    access.iter().map(|it| it.words.count_ones()).sum()
}

/// The fewest lines that could hold the words of one access.
pub(crate) fn fewest(access: &[Request], line_bytes: u32) -> u64 {
    words(access).div_ceil(line_bytes / 4).into()
}

/// Each access keeps only its first lines, so what it shared with other accesses it may still
/// share. That flatters it, as a bound should: a real layout would have to hold every element.
fn pack(batch: &mut Emitter, target: &Target) {
    let line_words = target.line_bytes / 4;
    let (mut read, mut written) = (0, 0);
    for (_, end) in &mut batch.instructions {
        let access = &mut batch.requests[read..*end as usize];
        let kept = fewest(access, target.line_bytes) as usize;
        if kept < access.len() {
            let mut left = words(access);
            for request in &mut access[..kept] {
                request.words = u64::MAX >> (64 - left.min(line_words));
                left = left.saturating_sub(line_words);
            }
        }
        batch.requests.copy_within(read..read + kept, written);
        (read, written) = (*end as usize, written + kept);
        *end = written as u32;
    }
    batch.requests.truncate(written);
}
