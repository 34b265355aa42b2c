//! Charts in SVG. Each stands alone, with no style sheet, so that it can be saved for a paper.

mod bars;
mod curves;
mod grid;
mod scale;

use std::fmt::Write;

pub use bars::{Segment, Stacks, ranges};
pub use curves::{Curve, Plot};
pub use grid::Grid;
pub use scale::Scale;

use super::escaped;
use crate::format::shortened;

/// A picture is as wide as a column of a paper at 160 dots an inch.
const WIDTH: f64 = 560.0;
const MARGIN: f64 = 14.0;
const LONGEST_LABEL: usize = 34;
const INK: &str = "#222222";
const RULE: &str = "#e3e3e3";
pub const GREY: &str = "#bbbbbb";

/// Okabe and Ito's colours, which colour-blind readers can tell apart, for contenders.
pub const SERIES: [&str; 8] = [
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#333333", "#e6d62e",
];
/// Paul Tol's muted colours, as safe, for the parts of a stack. Neighbours differ in lightness too.
pub const PARTS: [&str; 12] = [
    "#dddddd", "#88ccee", "#332288", "#ddcc77", "#117733", "#cc6677", "#882255", "#44aa99",
    "#aa4499", "#999933", "#333333", "#888888",
];

/// A good guess at the width of a text at 12 pixels.
fn width_of(text: &str) -> f64 {
    let width = |letter: char| match letter {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | ' ' | '.' | ',' | '-' | '(' | ')' | '/' => 3.7,
        'm' | 'w' | 'A'..='Z' => 8.8,
        _ if letter.is_ascii() => 6.7,
        _ => 12.0,
    };
    text.chars().map(width).sum()
}

/// A ratio, with two digits or more.
pub fn times(ratio: f64) -> String {
    let decimals = if ratio < 0.0995 { 3 } else { 2 };
    format!("{ratio:.decimals$}")
}

fn label(name: &str) -> String {
    shortened(name, LONGEST_LABEL)
}

/// The colour of text that can be read on `fill`.
fn ink_on(fill: &str) -> &'static str {
    let rgb = u32::from_str_radix(&fill[1..], 16).unwrap_or(0);
    let lightness = 299 * (rgb >> 16) + 587 * (rgb >> 8 & 255) + 114 * (rgb & 255);
    if lightness > 135_000 { INK } else { "#ffffff" }
}

#[derive(Clone, Copy)]
enum Anchor {
    Start,
    Middle,
    End,
}

/// A picture that is drawn from the top down.
struct Canvas {
    title: String,
    body: String,
    width: f64,
    /// How far down it is taken.
    bottom: f64,
}

impl Canvas {
    fn new(title: &str, width: f64) -> Self {
        let mut canvas = Self {
            title: escaped(title),
            body: String::new(),
            width,
            bottom: 34.0,
        };
        let text = shortened(title, (width / 7.2) as usize);
        let style = r#"font-size="13" font-weight="bold""#;
        canvas.styled([MARGIN, 17.0], Anchor::Start, &text, style);
        canvas
    }

    fn add(&mut self, element: std::fmt::Arguments<'_>) {
        let _ = writeln!(self.body, "{element}");
    }

    /// The point is at the text's middle height.
    fn styled(&mut self, [x, y]: [f64; 2], anchor: Anchor, text: &str, style: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{:.1}" text-anchor="{anchor}" {style}>{}</text>"#,
            y + 4.0,
            escaped(text)
        ));
    }

    fn text(&mut self, at: [f64; 2], anchor: Anchor, text: &str) {
        self.styled(at, anchor, text, "");
    }

    /// Small text in the middle of a filled box, if it fits.
    fn text_within(&mut self, [x, y, width, height]: [f64; 4], fill: &str, text: &str) {
        if width_of(text) * 11.0 / 12.0 + 6.0 <= width {
            let style = format!(
                r#"font-size="11" fill="{}" pointer-events="none""#,
                ink_on(fill)
            );
            self.styled(
                [x + width / 2.0, y + height / 2.0],
                Anchor::Middle,
                text,
                &style,
            );
        }
    }

    fn line(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) {
        self.add(format_args!(
            r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}"/>"#
        ));
    }

    /// `hint` shows under the pointer.
    fn rectangle(&mut self, [x, y, width, height]: [f64; 4], fill: &str, hint: &str) {
        self.add(format_args!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}" stroke="white" stroke-width="0.5"><title>{}</title></rect>"#,
            escaped(hint)
        ));
    }

    /// Names with their colours, in as many rows as they need. With `dashes`, the keys are lines.
    fn legend(&mut self, keys: &[(&str, &str)], dashes: &[&str]) {
        let (mut x, sample) = (MARGIN, if dashes.is_empty() { 16.0 } else { 28.0 });
        for (index, &(name, colour)) in keys.iter().enumerate() {
            let text = label(name);
            if x > MARGIN && x + sample + width_of(&text) > self.width - MARGIN {
                (x, self.bottom) = (MARGIN, self.bottom + 17.0);
            }
            let y = self.bottom + 6.0;
            match dashes.get(index) {
                None => self.rectangle([x, y - 6.0, 12.0, 12.0], colour, name),
                Some(dashes) => self.add(format_args!(
                    r#"<path d="M{x:.1} {y}h24" stroke="{colour}" stroke-width="2.2" stroke-dasharray="{dashes}"/>"#
                )),
            }
            self.text([x + sample, y], Anchor::Start, &text);
            x += sample + width_of(&text) + 14.0;
        }
        self.bottom += if keys.is_empty() { 0.0 } else { 22.0 };
    }

    /// Rules from the present bottom down to `foot`, with ticks and a title below.
    fn x_axis(&mut self, scale: &Scale, [left, right]: [f64; 2], foot: f64) {
        for (share, text) in scale.ticks() {
            let x = left + share * (right - left);
            self.line([x, self.bottom], [x, foot], RULE);
            self.line([x, foot], [x, foot + 4.0], INK);
            self.text([x, foot + 13.0], Anchor::Middle, &text);
        }
        self.line([left, foot], [right, foot], INK);
        self.text(
            [(left + right) / 2.0, foot + 31.0],
            Anchor::Middle,
            &scale.title,
        );
    }

    /// The same, for the left side.
    fn y_axis(&mut self, scale: &Scale, [left, right]: [f64; 2], foot: f64) {
        for (share, text) in scale.ticks() {
            let y = foot - share * (foot - self.bottom);
            self.line([left, y], [right, y], RULE);
            self.line([left - 4.0, y], [left, y], INK);
            self.text([left - 7.0, y], Anchor::End, &text);
        }
        self.line([left, self.bottom], [left, foot], INK);
        let at @ [x, y] = [MARGIN + 4.0, (self.bottom + foot) / 2.0];
        let turned = format!(r#"transform="rotate(-90 {x} {y:.1})""#);
        self.styled(at, Anchor::Middle, &scale.title, &turned);
    }

    fn finish(self, height: f64) -> String {
        let Self {
            title, body, width, ..
        } = self;
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
{body}</svg>"#
        )
    }
}

/// Where the plot begins, to the right of these names.
fn after_labels<'a>(names: impl Iterator<Item = &'a str>) -> f64 {
    MARGIN
        + 8.0
        + names
            .map(|it| width_of(&label(it)))
            .fold(0.0, f64::max)
            .min(WIDTH / 2.0)
}
