//! Names that users write: spelling suggestions by edit distance, and safe display.

/// The known name that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The work is outside the generic function, so that it is compiled once.
    fn search<'a>(name: &str, known: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
        let most_edits = name.len().div_ceil(3).min(3);
        known
            .filter(|known| known.len().abs_diff(name.len()) <= 4)
            .map(|known| (strsim::osa_distance(name, &known.to_lowercase()), known))
            .filter(|&(edits, _)| edits <= most_edits && edits < name.len())
            .min_by_key(|&(edits, _)| edits)
            .map(|(_, known)| known)
    }
    search(&name.to_lowercase(), &mut known.into_iter())
}

/// A user's text, with U+FFFD for each character that a terminal would obey or XML would refuse.
pub fn printable(text: &str) -> String {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unprintable, "\u{fffd}")
}

/// A user's name, [`printable`] and in at most `most` characters. The middle is left out, since
/// long names tend to differ at either end.
pub fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<char> = printable(name).chars().collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    let (start, end) = (most / 2, letters.len() - most.saturating_sub(1) / 2);
    let kept = letters[..start].iter().chain(&['…']).chain(&letters[end..]);
    kept.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        let suggested = ["MSEI", "tardsi", "x"].map(|name| nearest(name, ["mesi", "tardis", "y"]));
        assert_eq!(suggested, [Some("mesi"), Some("tardis"), None]);
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        let shown = [9, 5, 0].map(|most| shortened("a\x1bcdefgh", most));
        assert_eq!(shown, ["a\u{fffd}cdefgh", "a\u{fffd}…gh", "…"]);
    }
}
