//! The table of `--drop-fences`.

use cohesim_checker::FenceReport;
use cohesim_text::table::Table;

pub fn table(protocol: &str, fences: &[FenceReport]) -> String {
    if fences.is_empty() {
        return "\nThe tests have no fence to drop\n".to_owned();
    }
    let row = |fence: &FenceReport| {
        let answer = match (&fence.violation, &fence.test, &fence.incomplete) {
            (Some(violation), Some(test), _) => format!("needed: {} in {test}", violation.kind),
            (.., Some(limit)) => format!("unknown: {limit}"),
            _ => "not needed by these tests".to_owned(),
        };
        vec![
            format!("  {}", fence.source),
            fence.instruction.clone(),
            answer,
        ]
    };
    let (labels, rows) = (3, fences.iter().map(row).collect());
    let table = Table { labels, rows };
    format!("\nEach fence dropped in turn, on {protocol}:\n{table}")
}
