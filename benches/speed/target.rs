//! Printing a figure beside its target.

pub fn print_against_target(figure: &str, target: &str, is_met: bool) {
    let verdict = if is_met { "met" } else { "NOT MET" };
    println!("  => {figure}; target {target}: {verdict}");
}

/// Prints a ratio that should be at least `target`.
pub fn print_ratio(ratio: f64, what: &str, target: f64) {
    let figure = format!("{ratio:.1} times {what}");
    print_against_target(&figure, &format!("at least {target}"), ratio >= target);
}
