//! What every chart has: a title, a legend, axes and labels, laid out from the top down.

use cohesim_text::name::shortened;
use cohesim_text::svg::{Anchor, Element, Point};

use super::colour::{Colour, INK};
use super::scale::Scale;

/// A chart is as wide as a column of a paper at 160 dots an inch.
pub const WIDTH: f64 = 560.0;
pub const MARGIN: f64 = 14.0;
/// The room that the ticks and the title of the x axis take.
pub const X_AXIS_HEIGHT: f64 = 46.0;
const GRID_LINE: Colour = Colour(0xe3e3e3);

/// An estimate of the width of a text in Helvetica at 12 pixels.
pub fn text_width(text: &str) -> f64 {
    let width = |letter: char| match letter {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | ' ' | '.' | ',' | '-' | '(' | ')' | '/' => 3.7,
        'm' | 'w' | 'A'..='Z' => 8.8,
        _ if letter.is_ascii() => 6.7,
        _ => 12.0,
    };
    text.chars().map(width).sum()
}

/// A name, cut to fit beside a row or in a legend.
pub fn short_label(name: &str) -> String {
    shortened(name, 34)
}

/// Where a plot begins if these names stand to its left.
pub fn left_of_plot(names: &[&str]) -> f64 {
    let widths = names.iter().map(|name| text_width(&short_label(name)));
    MARGIN + 8.0 + widths.fold(0.0, f64::max).min(WIDTH / 2.0)
}

/// A finished chart.
pub struct Chart {
    pub title: String,
    pub picture: Element,
}

/// A chart that is being drawn.
pub struct Canvas {
    title: String,
    elements: Vec<Element>,
    width: f64,
    /// The y coordinate at which the room below the title and the legend begins.
    pub top: f64,
}

impl Canvas {
    pub fn new(title: &str, width: f64) -> Self {
        let shown = shortened(title, (width / 7.2) as usize);
        let heading = Element::label([MARGIN, 17.0], Anchor::Start, &shown);
        Self {
            title: title.to_owned(),
            elements: vec![heading.set("font-size", 13).bold()],
            width,
            top: 34.0,
        }
    }

    pub fn add(&mut self, element: Element) {
        self.elements.push(element);
    }

    pub fn label(&mut self, at: Point, anchor: Anchor, text: &str) {
        self.add(Element::label(at, anchor, text));
    }

    /// Draws small text in the middle of a filled box, if it fits.
    pub fn label_inside(&mut self, [x, y, width, height]: [f64; 4], fill: Colour, text: &str) {
        if text_width(text) * 11.0 / 12.0 + 6.0 <= width {
            let label = Element::label([x + width / 2.0, y + height / 2.0], Anchor::Middle, text);
            let label = label.set("font-size", 11).set("fill", fill.readable_ink());
            self.add(label.set("pointer-events", "none"));
        }
    }

    pub fn line(&mut self, from: Point, to: Point, colour: Colour) {
        self.add(Element::line(from, to).set("stroke", colour));
    }

    /// Draws a horizontal or a vertical error bar, with a cap at each end.
    pub fn error_bar(&mut self, [from, to]: [Point; 2], is_vertical: bool) {
        let [across, down] = if is_vertical { [3.0, 0.0] } else { [0.0, 3.0] };
        let caps = [from, to].map(|[x, y]| [[x - across, y - down], [x + across, y + down]]);
        let strokes = [[from, to], caps[0], caps[1]];
        let strokes = strokes.map(|[[a, b], [c, d]]| format!("M{a:.1} {b:.1}L{c:.1} {d:.1}"));
        let bar = Element::path(strokes.concat()).set("class", "error-bar");
        self.add(bar.stroke(&INK.to_string(), 1.2));
    }

    pub fn rectangle(&mut self, bounds: [f64; 4], fill: Colour, tooltip: &str) {
        let rectangle = Element::rectangle(bounds).set("fill", fill);
        self.add(rectangle.stroke("white", 0.5).tooltip(tooltip));
    }

    /// Draws names with their colours, in as many rows as they need. The samples are squares, or if
    /// there are `dashes`, lines with those patterns.
    pub fn legend(&mut self, keys: &[(&str, Colour)], dashes: &[&str]) {
        let (mut x, sample_width) = (MARGIN, if dashes.is_empty() { 16.0 } else { 28.0 });
        for (index, &(name, colour)) in keys.iter().enumerate() {
            let text = short_label(name);
            if x > MARGIN && x + sample_width + text_width(&text) > self.width - MARGIN {
                (x, self.top) = (MARGIN, self.top + 17.0);
            }
            let y = self.top + 6.0;
            if let Some(dashes) = dashes.get(index) {
                let line = Element::line([x, y], [x + 24.0, y]).stroke(&colour.to_string(), 2.2);
                self.add(line.set("stroke-dasharray", dashes));
            } else {
                self.rectangle([x, y - 6.0, 12.0, 12.0], colour, name);
            }
            self.label([x + sample_width, y], Anchor::Start, &text);
            x += sample_width + text_width(&text) + 14.0;
        }
        self.top += if keys.is_empty() { 0.0 } else { 22.0 };
    }

    /// Draws vertical grid lines down to `bottom`, with ticks and a title below.
    pub fn x_axis(&mut self, scale: &Scale, [left, right]: [f64; 2], bottom: f64) {
        let mut taken_until = f64::MIN;
        for (value, text) in &scale.ticks {
            let (x, half) = (
                scale.position(*value, [left, right]),
                text_width(text) / 2.0,
            );
            self.line([x, self.top], [x, bottom], GRID_LINE);
            self.line([x, bottom], [x, bottom + 4.0], INK);
            if x - half > taken_until {
                self.label([x, bottom + 13.0], Anchor::Middle, text);
                taken_until = x + half + 4.0;
            }
        }
        self.line([left, bottom], [right, bottom], INK);
        let middle = (left + right) / 2.0;
        self.label([middle, bottom + 31.0], Anchor::Middle, &scale.title);
    }

    /// Draws horizontal grid lines, with ticks and a title to their left.
    pub fn y_axis(&mut self, scale: &Scale, [left, right]: [f64; 2], bottom: f64) {
        for (value, text) in &scale.ticks {
            let y = scale.position(*value, [bottom, self.top]);
            self.line([left, y], [right, y], GRID_LINE);
            self.line([left - 4.0, y], [left, y], INK);
            self.label([left - 7.0, y], Anchor::End, text);
        }
        self.line([left, self.top], [left, bottom], INK);
        let [x, y] = [MARGIN + 4.0, (self.top + bottom) / 2.0];
        let title = Element::label([x, y], Anchor::Middle, &scale.title);
        self.add(title.set("transform", format!("rotate(-90 {x} {y:.1})")));
    }

    pub fn finish(self, height: f64) -> Chart {
        let picture = Element::picture(&self.title, [self.width, height]).set("fill", INK);
        let picture = picture.font("Helvetica, Arial, sans-serif", 12);
        Chart {
            picture: self.elements.into_iter().fold(picture, Element::child),
            title: self.title,
        }
    }
}
