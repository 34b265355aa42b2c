//! Sentences that keep names apart from the words around them, so that each output can set a name
//! in its own way: between backticks in text and JSON, and as code on a page.

use std::fmt;

use cohesim_text::name::printable;
use maud::{Markup, Render, html};
use serde::{Serialize, Serializer};

/// A sentence, or a part of one.
#[derive(Default)]
pub struct Prose(Vec<Span>);

enum Span {
    Words(String),
    Name(String),
}

impl Prose {
    pub fn new(words: impl AsRef<str>) -> Self {
        Self::default().words(words)
    }

    /// Reads a message of the checker, which puts names between backticks.
    pub fn from_message(message: &str) -> Self {
        if message.matches('`').count() % 2 == 1 {
            return Self::new(message);
        }
        let pieces = message.split('`').enumerate();
        pieces.fold(Self::default(), |prose, (index, piece)| match index % 2 {
            0 => prose.words(piece),
            _ => prose.name(piece),
        })
    }

    pub fn words(mut self, words: impl AsRef<str>) -> Self {
        self.0.push(Span::Words(printable(words.as_ref())));
        self
    }

    pub fn name(mut self, name: &str) -> Self {
        self.0.push(Span::Name(printable(name)));
        self
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }
}

impl fmt::Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| match span {
            Span::Words(words) => f.write_str(words),
            Span::Name(name) => write!(f, "`{name}`"),
        })
    }
}

impl Serialize for Prose {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Render for Prose {
    fn render(&self) -> Markup {
        html! {
            @for span in &self.0 {
                @match span {
                    Span::Words(words) => (words),
                    Span::Name(name) => code { (name) },
                }
            }
        }
    }
}
