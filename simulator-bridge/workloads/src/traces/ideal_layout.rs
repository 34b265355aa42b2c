//! Perfect coalescing: a bound on what any layout of data could gain for a recorded trace.

use crate::stream::{Emitter, Step, Steps, Target, fewest_lines, words_touched};

/// Gives every kernel of `steps` the ideal layout.
pub(crate) fn apply(steps: Steps) -> Steps {
    Steps::new(steps.map(|step| match step {
        Ok(Step::Kernel(kernel)) => Ok(Step::Kernel(kernel.edited(pack))),
        other => other,
    }))
}

/// Packs the words of each access into its first lines. Accesses may still share those lines,
/// whereas a real layout would have to hold every element; so the result is optimistic, as a bound
/// should be.
fn pack(batch: &mut Emitter, target: &Target) {
    let line_words = target.line_bytes / 4;
    let (mut read, mut written) = (0, 0);
    for (_, end) in &mut batch.instructions {
        let access = &mut batch.requests[read..*end as usize];
        let kept = fewest_lines(access, target.line_bytes) as usize;
        if kept < access.len() {
            let mut left = words_touched(access);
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
    batch.conflicts.clear();
}
