//! Formatting of numbers for people to read.

/// A count with commas between thousands, such as `1,234`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A count with its noun, such as `1 CU`, `2 CUs` or `1,024 misses`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['s', 'h']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// A duration to three digits, such as `12.3 us`.
pub fn time(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "us", "ms", "s"])
}

/// A change of duration with its sign, such as `+12.3 us`.
pub fn time_change(nanoseconds: f64) -> String {
    let sign = if nanoseconds < 0.0 { '-' } else { '+' };
    format!("{sign}{}", time(nanoseconds.abs()))
}

/// An amount of data to three digits in decimal units, such as `4.10 kB`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

/// A share of 1 such as `12.5%`, or a dash if there is none.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

/// `value` in the largest unit that leaves a whole part. Each unit is 1,000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let shown = [0.0, 999.4, 999.6, 9_996.0, 12_345.0, 999_600.0].map(time);
        let expected = ["0 ns", "999 ns", "1.00 us", "10.0 us", "12.3 us", "1.00 ms"];
        assert_eq!(shown, expected);
    }

    #[test]
    fn a_count_is_grouped_and_its_noun_agrees() {
        let shown = [counted(1, "CU"), counted(1_002_003, "miss")];
        assert_eq!(shown, ["1 CU", "1,002,003 misses"]);
    }
}
