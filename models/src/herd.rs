//! A judgement in the text that herd7 prints, so that scripts made for it can read ours.

use std::fmt;
use std::time::Duration;

use crate::{Judgement, Quantifier, Test, Verdict};

impl Judgement {
    /// herd7's block for `test`, without the empty line that ends it.
    ///
    /// A search cut short never reads as a whole one: the verdict line is `Incomplete` unless an
    /// execution settled it, the observation is `Unknown` unless it is `Sometimes`, and a line
    /// `Flag incomplete: …` names the limit.
    #[doc(hidden)]
    pub fn herd_text(&self, test: &Test, time: Duration) -> String {
        Block {
            judgement: self,
            test,
            time,
        }
        .to_string()
    }
}

struct Block<'a> {
    judgement: &'a Judgement,
    test: &'a Test,
    time: Duration,
}

impl fmt::Display for Block<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            judgement,
            test,
            time,
        } = self;
        let (name, satisfying, violating) = (&test.name, judgement.satisfying, judgement.violating);
        let (claim, positive, negative) = match test.quantifier {
            Quantifier::Exists => ("Allowed", satisfying, violating),
            Quantifier::NotExists => ("Forbidden", violating, satisfying),
            Quantifier::ForAll => ("Required", satisfying, violating),
        };
        let verdict = match judgement.verdict {
            Verdict::Holds => "Ok",
            Verdict::Fails => "No",
            Verdict::Incomplete => "Incomplete",
        };
        let observation = match (satisfying, violating) {
            (1.., 1..) => "Sometimes",
            _ if judgement.incomplete.is_some() => "Unknown",
            (0, _) => "Never",
            (_, 0) => "Always",
        };
        writeln!(
            out,
            "Test {name} {claim}\nStates {}",
            judgement.outcomes.len()
        )?;
        for outcome in &judgement.outcomes {
            writeln!(out, "{}", test.spell(outcome))?;
        }
        writeln!(
            out,
            "{verdict}\nWitnesses\nPositive: {positive} Negative: {negative}"
        )?;
        if let Some(limit) = judgement.incomplete {
            writeln!(out, "Flag incomplete: {limit}")?;
        }
        writeln!(out, "Condition {}", test.spell_claim())?;
        writeln!(
            out,
            "Observation {name} {observation} {satisfying} {violating}"
        )?;
        writeln!(out, "Time {name} {:.2}", time.as_secs_f64())?;
        writeln!(
            out,
            "Hash={:032x}",
            xxhash_rust::xxh3::xxh3_128(test.to_string().as_bytes())
        )
    }
}
