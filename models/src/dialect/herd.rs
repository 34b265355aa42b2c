//! A judgement in the text that herd7 prints, so that scripts made for it can read cohesim's.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_128;

use crate::axiomatic::judge::{Judgement, Verdict};
use crate::test::{Quantifier, Test};

impl Judgement {
    /// herd7's block for `test`, without the empty line that ends it.
    ///
    /// A search cut short never reads as a whole one: the verdict line is `Incomplete` unless an
    /// execution settled it, the observation is `Unknown` unless it is `Sometimes`, and a line
    /// `Flag incomplete: …` names the limit.
    #[doc(hidden)]
    pub fn herd_text(&self, test: &Test, time: Duration) -> String {
        let (name, satisfying, violating) = (&test.name, self.satisfying, self.violating);
        let (claim, positive, negative) = match test.quantifier {
            Quantifier::Exists => ("Allowed", satisfying, violating),
            Quantifier::NotExists => ("Forbidden", violating, satisfying),
            Quantifier::ForAll => ("Required", satisfying, violating),
        };
        let verdict = match self.verdict {
            Verdict::Holds => "Ok",
            Verdict::Fails => "No",
            Verdict::Incomplete => "Incomplete",
        };
        let observation = match (satisfying, violating) {
            (1.., 1..) => "Sometimes",
            _ if self.incomplete.is_some() => "Unknown",
            (0, _) => "Never",
            (_, 0) => "Always",
        };
        let mut lines = vec![format!(
            "Test {name} {claim}\nStates {}",
            self.outcomes.len()
        )];
        lines.extend(self.outcomes.iter().map(|outcome| test.spell(outcome)));
        lines.push(format!(
            "{verdict}\nWitnesses\nPositive: {positive} Negative: {negative}"
        ));
        lines.extend(self.incomplete.map(|it| format!("Flag incomplete: {it}")));
        lines.extend([
            format!("Condition {}", test.spell_claim()),
            format!("Observation {name} {observation} {satisfying} {violating}"),
            format!("Time {name} {:.2}", time.as_secs_f64()),
            format!("Hash={:032x}\n", xxh3_128(test.to_string().as_bytes())),
        ]);
        lines.join("\n")
    }
}
