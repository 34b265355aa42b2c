//! Errors in one line of a file, before its name and number are attached.

/// What is wrong with a line, and a likely fix. It is boxed to keep the parsers' results small.
#[derive(Debug)]
pub(crate) struct LineError(Box<(String, Advice)>);

#[derive(Debug)]
enum Advice {
    Damaged,
    Unknown,
    Fix(String),
}

impl LineError {
    #[cold]
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self(Box::new((cause.into(), Advice::Fix(fix.into()))))
    }

    /// An error in a file that a tool wrote, and that the user therefore cannot correct by hand.
    #[cold]
    pub fn damaged(cause: impl Into<String>) -> Self {
        Self(Box::new((cause.into(), Advice::Damaged)))
    }

    /// Something that a tool may well have meant to write, but that no reader here knows.
    #[cold]
    pub fn unknown(cause: impl Into<String>) -> Self {
        Self(Box::new((cause.into(), Advice::Unknown)))
    }

    /// A well-formed word or entry in the wrong place is an unknown form. Anything else is damage.
    #[cold]
    pub fn expected(what: &str, found: &[u8]) -> Self {
        let cause = format!("expected {what}, found {}", quoted(found));
        match is_well_formed(found) {
            true => Self::unknown(cause),
            false => Self::damaged(cause),
        }
    }

    /// The cause and the fix. Only in a line that `is_intact` can a tool have meant an unknown form.
    pub(super) fn into_text(self, is_intact: bool) -> (String, String) {
        let (cause, advice) = *self.0;
        let fix = match advice {
            Advice::Fix(fix) => return (cause, fix),
            Advice::Unknown if is_intact => {
                "this form is unknown to cohesim, and may come from a newer tool or a fork: \
                 convert the file, or record it with a tracer that docs/workloads.md lists"
            }
            Advice::Unknown | Advice::Damaged => {
                "the file looks cut or damaged: copy or record it again"
            }
        };
        (cause, fix.to_owned())
    }
}

/// Whether the text is a number, a name, a marker such as `#BEGIN_TB`, or a `key = value`.
fn is_well_formed(text: &[u8]) -> bool {
    match text {
        [b'A'..=b'Z' | b'a'..=b'z' | b'#', ..] => text.contains(&b'=') || !text.contains(&b' '),
        [b'0', b'x', digits @ ..] | [b'-', digits @ ..] | digits => {
            !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit)
        }
    }
}

/// A user's bytes, shortened and escaped for a message.
pub(crate) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 48;
    if text.is_empty() {
        return "nothing".to_owned();
    }
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!(
        "`{}{}`",
        start.escape_debug(),
        if text.len() > SHOWN { "…" } else { "" }
    )
}
