//! Errors in one line of a file, before its name and number are attached.

/// What is wrong with a line, and a likely fix. It is boxed to keep the parsers' results small.
#[derive(Debug)]
pub(crate) struct LineError(pub(super) Box<(String, String)>);

impl LineError {
    #[cold]
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self(Box::new((cause.into(), fix.into())))
    }

    /// An error in a file that a tool wrote, and that the user therefore cannot correct by hand.
    #[cold]
    pub fn damaged(cause: impl Into<String>) -> Self {
        Self::new(
            cause,
            "the file looks cut or damaged: copy or record it again",
        )
    }

    #[cold]
    pub fn expected(what: &str, found: &[u8]) -> Self {
        Self::damaged(format!("expected {what}, found {}", quoted(found)))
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
