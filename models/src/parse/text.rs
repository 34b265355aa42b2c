//! Comments, numbers and names, and faults that point into the file.

use super::{MAX_FILE_BYTES, ParseError};
use crate::Value;

pub(super) type Parsed<'a, T> = Result<T, Fault<'a>>;

/// A problem at a slice of the file.
pub(super) enum Fault<'a> {
    Malformed(&'a str, String),
    Unsupported(&'a str, String),
}

impl Fault<'_> {
    pub fn locate(self, text: &str, test: String) -> ParseError {
        let line = |at: &str| line_at(text, offset_in(text, at));
        match self {
            Self::Malformed(at, message) => ParseError::Malformed {
                line: line(at),
                message,
            },
            Self::Unsupported(at, what) => ParseError::Unsupported {
                line: line(at),
                test,
                what,
            },
        }
    }
}

/// Where `part` starts in `text`; past its end if it was cut from something else.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr().wrapping_sub(text.as_ptr().addr())
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}

pub(super) fn malformed<T>(at: &str, message: impl Into<String>) -> Parsed<'_, T> {
    Err(Fault::Malformed(at, message.into()))
}

pub(super) fn expected<'a, T>(at: &'a str, wanted: &str) -> Parsed<'a, T> {
    match excerpt(at).as_str() {
        "" => malformed(at, format!("expected {wanted}, found nothing")),
        found => malformed(at, format!("expected {wanted}, found `{found}`")),
    }
}

pub(super) fn unsupported<'a, T>(at: &'a str, kind: &str) -> Parsed<'a, T> {
    Err(Fault::Unsupported(at, format!("{kind} `{}`", excerpt(at))))
}

pub(super) fn excerpt(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    line.chars()
        .take(60)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

pub(super) fn inside(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.strip_prefix(open)?.strip_suffix(close)?.trim())
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// An instruction's first word and its operands.
pub(super) fn split_instruction(text: &str) -> (&str, Vec<&str>) {
    match text.split_once(char::is_whitespace) {
        Some((mnemonic, operands)) => (mnemonic, operands.split(',').map(str::trim).collect()),
        None => (text, Vec::new()),
    }
}

/// Decimal or hexadecimal, signed or not.
pub(super) fn number(text: &str) -> Parsed<'_, Value> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    match magnitude {
        Ok(magnitude) if digits.len() < text.len() => Ok((magnitude as Value).wrapping_neg()),
        Ok(magnitude) => Ok(magnitude as Value),
        Err(_) => expected(text, "a whole number of at most 64 bits"),
    }
}

/// The file without comments, quoted text and `Key=value` lines but with all its line breaks,
/// and the first quoted text.
pub(super) fn without_remarks(source: &str) -> Result<(String, String), ParseError> {
    if source.len() > MAX_FILE_BYTES {
        let message =
            format!("the file is over the limit of {MAX_FILE_BYTES} bytes; is it a litmus test?");
        return Err(ParseError::Malformed { line: 1, message });
    }
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut kept = String::with_capacity(source.len());
    let mut summary = None;
    let mut in_preamble = true;
    let mut rest = source.trim_start_matches('\u{feff}');
    let after_title = rest
        .trim_start()
        .split_once('\n')
        .map_or(0, |(_, after)| after.len());
    while let Some(at) = rest.find(['(', '<', '"', '{', '=', '/']) {
        kept.push_str(&rest[..at]);
        rest = &rest[at..];
        let line_end = |text: &str| Some(text.find('\n').unwrap_or(text.len()));
        let (length, closer) = match rest.as_bytes() {
            [b'(', b'*', ..] => (comment_length(rest), "*)"),
            [b'<', b'<', ..] => (rest.find(">>").map(|end| end + 2), ">>"),
            [b'"', ..] if in_preamble => (rest[1..].find('"').map(|end| end + 2), "\""),
            [b'=', ..] if in_preamble && rest.len() <= after_title => (line_end(rest), ""),
            [b'/', b'/', ..] => (line_end(rest), ""),
            _ => {
                in_preamble &= !rest.starts_with('{');
                kept.push_str(&rest[..1]);
                rest = &rest[1..];
                continue;
            }
        };
        let Some(length) = length else {
            let message = format!("this text is never closed; add `{closer}`");
            return Err(ParseError::Malformed {
                line: line_at(&kept, kept.len()),
                message,
            });
        };
        let (remark, after) = rest.split_at(length);
        if closer == "\"" {
            summary.get_or_insert(&remark[1..length - 1]);
        }
        kept.push(' ');
        kept.extend(remark.matches('\n'));
        rest = after;
    }
    kept.push_str(rest);
    Ok((kept, summary.unwrap_or_default().to_owned()))
}

/// Comments nest.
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
