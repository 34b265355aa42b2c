//! Lexical helpers: comments, numbers, names and labels.

use cohesim_text::file::LINE_BREAK;
use itertools::Itertools;

use super::error::{ParseError, Parsed, expected, line_at};
use crate::dialect::macro_file::MAX_TEXT_BYTES;
use crate::test::Value;

const ZERO_WIDTH_SPACE: char = '\u{feff}';

pub(super) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `text` can name a label. Compilers write such names as `.L2` and `$L__BB0_1`.
fn is_label(text: &str) -> bool {
    is_identifier(&text.trim_start_matches('.').replace('$', "_"))
}

/// Splits `@p` or `@!p` from an instruction, and gives it without its `@`.
pub(super) fn split_guard(text: &str) -> (Option<&str>, &str) {
    let Some(rest) = text.strip_prefix('@') else {
        return (None, text);
    };
    let name = rest.trim_start_matches(|c: char| c == '!' || c.is_whitespace());
    let after = name.trim_start_matches(|c: char| !c.is_whitespace());
    (Some(rest[..rest.len() - after.len()].trim()), after.trim())
}

pub(super) fn split_label(cell: &str) -> (Option<&str>, &str) {
    match cell.split_once(':') {
        Some((label, rest)) if is_label(label.trim()) => (Some(label.trim()), rest.trim()),
        _ => (None, cell),
    }
}

pub(super) fn inside(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.strip_prefix(open)?.strip_suffix(close)?.trim())
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(is_name_character)
}

/// An instruction's first word and its operands.
pub(super) fn split_instruction(text: &str) -> (&str, Vec<&str>) {
    match text.split_once(char::is_whitespace) {
        Some((mnemonic, operands)) => (mnemonic, operands.split(',').map(str::trim).collect()),
        None => (text, Vec::new()),
    }
}

/// Parses a decimal, hexadecimal or binary number, signed or not. PTX may end one with `U`.
pub(super) fn number(text: &str) -> Parsed<'_, Value> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let bare = digits.strip_suffix(['U', 'u']).unwrap_or(digits);
    let magnitude = match bare.split_at_checked(2) {
        Some(("0x" | "0X", hexadecimal)) => u64::from_str_radix(hexadecimal, 16),
        Some(("0b" | "0B", binary)) => u64::from_str_radix(binary, 2),
        _ => bare.parse(),
    };
    match magnitude {
        Ok(magnitude) if digits.len() < text.len() => Ok((magnitude as Value).wrapping_neg()),
        Ok(magnitude) => Ok(magnitude as Value),
        Err(_) => expected(text, "a whole number of at most 64 bits"),
    }
}

/// Blanks out comments, quoted text and `Key=value` lines, and leaves one `\n` for each line break.
/// Also gives the first quoted text.
pub(super) fn strip_comments(source: &str) -> Result<(String, String), ParseError> {
    let (text, summary, error) = strip_comments_while_closed(source);
    error.map_or(Ok((text, summary)), Err)
}

/// As [`strip_comments`], but with an error it still gives the text before the fault.
pub(super) fn strip_comments_while_closed(source: &str) -> (String, String, Option<ParseError>) {
    if source.len() > MAX_TEXT_BYTES {
        return (String::new(), String::new(), Some(ParseError::too_large()));
    }
    let mut kept = String::with_capacity(source.len());
    let mut summary = None;
    let mut in_preamble = true;
    let mut rest = source;
    let title = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ZERO_WIDTH_SPACE);
    let after_title = title.find(LINE_BREAK).map_or(0, |end| title.len() - end);
    while let Some(at) = rest.find(['(', '<', '"', '{', '=', '/', '\r', ZERO_WIDTH_SPACE]) {
        kept.push_str(&rest[..at]);
        rest = &rest[at..];
        let line_end = |text: &str| Some(text.find(LINE_BREAK).unwrap_or(text.len()));
        let (length, closer) = match rest.as_bytes() {
            [b'(', b'*', ..] => (comment_length(rest), "*)"),
            [b'<', b'<', ..] => (rest.find(">>").map(|end| end + 2), ">>"),
            [b'"', ..] if in_preamble => (rest[1..].find('"').map(|end| end + 2), "\""),
            [b'=', ..] if in_preamble && rest.len() <= after_title => (line_end(rest), ""),
            [b'/', b'/', ..] => (line_end(rest), ""),
            [b'\r', b'\n', ..] => (Some(2), ""),
            [b'\r', ..] => (Some(1), ""),
            _ if rest.starts_with(ZERO_WIDTH_SPACE) => (Some(ZERO_WIDTH_SPACE.len_utf8()), ""),
            _ => {
                in_preamble &= !rest.starts_with('{');
                kept.push_str(&rest[..1]);
                rest = &rest[1..];
                continue;
            }
        };
        let Some(length) = length else {
            let message = format!("this text is never closed; add `{closer}`");
            let line = line_at(&kept, kept.len());
            return (
                kept,
                String::new(),
                Some(ParseError::Malformed { line, message }),
            );
        };
        let (blanked, after) = rest.split_at(length);
        if closer == "\"" {
            summary.get_or_insert(&blanked[1..length - 1]);
        }
        kept.extend((!blanked.starts_with('\r')).then_some(' '));
        let breaks = blanked.matches(LINE_BREAK).count() - blanked.matches("\r\n").count();
        kept.extend(std::iter::repeat_n('\n', breaks));
        rest = after;
    }
    kept.push_str(rest);
    (kept, summary.unwrap_or_default().lines().join("\n"), None)
}

/// The length of the `(* *)` comment that starts `text`. Such comments nest.
fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"(*" => (depth, at) = (depth + 1, at + 2),
            b"*)" if depth == 1 => return Some(at + 2),
            b"*)" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}
