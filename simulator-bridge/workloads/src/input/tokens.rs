//! A tokeniser for the words and numbers of a line, on bytes and without allocation.

use super::line_error::{LineError, quoted};

/// The timing model's addresses have 56 bits, so adding a length to one never overflows.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 56;

/// The blank-separated words of a line.
#[derive(Clone)]
pub(crate) struct Tokens<'a>(pub &'a [u8]);

impl<'a> Tokens<'a> {
    /// The next word, which is empty at the end of the line.
    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        while let [0..=b' ', rest @ ..] = self.0 {
            self.0 = rest;
        }
        let end = self.0.iter().position(|&byte| byte <= b' ');
        let length = end.unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(length);
        self.0 = rest.get(1..).unwrap_or_default();
        word
    }

    /// The next word as `parse` reads it; `what` names it in the error.
    #[inline(always)]
    pub fn parse<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T, LineError> {
        let word = self.word();
        parse(word).ok_or_else(|| LineError::expected(what, word))
    }
}

#[inline(always)]
pub(crate) fn decimal(word: &[u8]) -> Option<u64> {
    let value = word.iter().try_fold(0u64, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        value
            .checked_mul(10)?
            .checked_add(digit.into())
            .filter(|_| digit < 10)
    });
    value.filter(|_| !word.is_empty())
}

#[inline(always)]
pub(crate) fn signed(word: &[u8]) -> Option<i64> {
    match word {
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(decimal(digits)?),
        _ => decimal(word)?.try_into().ok(),
    }
}

/// Hexadecimal digits, with or without `0x`.
#[inline(always)]
pub(crate) fn hexadecimal(word: &[u8]) -> Option<u64> {
    const INVALID: u8 = 0xff;
    static DIGITS: [u8; 256] = {
        let mut table = [INVALID; 256];
        let mut byte = 0;
        while byte < 128 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as u8;
            }
            byte += 1;
        }
        table
    };
    let digits = without_hex_prefix(word).unwrap_or(word);
    let (value, all) = digits.iter().fold((0u64, 0), |(value, all), &byte| {
        let digit = DIGITS[usize::from(byte)];
        (value << 4 | u64::from(digit), all | digit)
    });
    (all != INVALID && (1..=16).contains(&digits.len())).then_some(value)
}

#[inline(always)]
pub(crate) fn without_hex_prefix(word: &[u8]) -> Option<&[u8]> {
    match word {
        [b'0', b'x' | b'X', digits @ ..] => Some(digits),
        _ => None,
    }
}

/// Hexadecimal after `0x`, else decimal.
pub(crate) fn integer(word: &[u8]) -> Option<u64> {
    if without_hex_prefix(word).is_some() {
        hexadecimal(word)
    } else {
        decimal(word)
    }
}

/// Whether a word is one of these names, in any letter case.
pub(crate) fn is_one_of(word: &[u8], names: &[&str]) -> bool {
    (names.iter()).any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}

/// `x,y,z`, perhaps in brackets.
pub(crate) fn triple(text: &[u8]) -> Option<[u64; 3]> {
    let text = text.trim_ascii();
    let text = text
        .strip_prefix(b"(")
        .map_or(Some(text), |rest| rest.strip_suffix(b")"))?;
    let mut parts = text
        .split(|&byte| byte == b',')
        .map(|part| decimal(part.trim_ascii()));
    let triple = [parts.next()??, parts.next()??, parts.next()??];
    parts.next().is_none().then_some(triple)
}

/// The two sides of the first `=`.
pub(crate) fn key_and_value(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (key, value) = line.split_at(memchr::memchr(b'=', line)?);
    Some((key.trim_ascii(), value[1..].trim_ascii()))
}

#[inline]
pub(crate) fn within_limit(address: u64) -> Result<u64, LineError> {
    if address < ADDRESS_LIMIT {
        return Ok(address);
    }
    let shown = quoted(format!("{address:#x}").as_bytes());
    Err(LineError::new(
        format!("the address {shown} is past the limit of 2^56"),
        "clear its top bits",
    ))
}
