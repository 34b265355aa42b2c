//! Parsing of sizes. As usual for memories, `K`, `KB` and `KiB` all mean 1,024.

/// A size or a count on the command line, such as `4096`, `1e6`, `500M` or `1.5 GiB`, rounded to a
/// whole number.
pub fn parse_size(text: &str) -> Option<u64> {
    let binary = parse_size::Config::new().with_binary();
    binary.parse_size(text).ok()
}

/// The capacity of a piece of hardware, such as `64 B` or `16 KiB`. Unlike [`parse_size()`] it
/// assumes nothing: the unit must be there, must not be bits, and must give a whole number of
/// bytes.
pub fn parse_capacity(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit: String = unit.split_whitespace().collect();
    let is_bits = unit.contains('b') && unit.contains(char::is_uppercase);
    if is_bits || !unit.starts_with(|letter| "BKMGTbkmgt".contains(letter)) {
        return None;
    }
    let bytes = number.parse::<f64>().ok()? * parse_size(&format!("1{unit}"))? as f64;
    (bytes.fract() == 0.0).then_some(bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suffix_is_a_power_of_1024() {
        for text in ["1536 B", "1.5K", "1.5 kB", "1.5 KiB", "1.5kib"] {
            assert_eq!([parse_size(text), parse_capacity(text)], [Some(1536); 2]);
        }
        assert_eq!(parse_capacity(".5\tMiB"), Some(1 << 19));
    }

    #[test]
    fn a_capacity_is_whole_bytes_with_a_unit() {
        for text in ["64", "64 ", "1e3", "1 Gb", "0.3 KiB"] {
            assert!(parse_size(text).is_some(), "{text}");
            assert_eq!(parse_capacity(text), None, "{text}");
        }
    }
}
