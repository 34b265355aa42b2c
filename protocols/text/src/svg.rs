//! An SVG writer that escapes by construction: names of tags and attributes are literals, and every
//! value and every text is escaped as it is added.

use std::fmt::{Display, Write};

use maud::{Escaper, Render};

use crate::name::printable;

/// A position as x and y, in pixels from the top left corner.
pub type Point = [f64; 2];

/// Which part of a text lies at its position.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    /// Its left end.
    Start,
    /// Its middle.
    Middle,
    /// Its right end.
    End,
}

/// An element with its attributes and children. Later children are drawn over earlier ones. It can
/// be spliced into a `maud` page, or stand alone through [`Element::to_file`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Element {
    tag: &'static str,
    attributes: String,
    content: String,
}

impl Element {
    /// An empty element of any kind.
    pub fn new(tag: &'static str) -> Self {
        Self {
            tag,
            attributes: String::new(),
            content: String::new(),
        }
    }

    /// The root of a picture, with a title for screen readers and a white background.
    pub fn picture(title: &str, [width, height]: [f64; 2]) -> Self {
        let background = Self::new("rect").set("width", "100%").set("height", "100%");
        Self::new("svg")
            .set("xmlns", "http://www.w3.org/2000/svg")
            .set("role", "img")
            .set("width", format_args!("{width:.0}"))
            .set("height", format_args!("{height:.0}"))
            .set("viewBox", format_args!("0 0 {width:.0} {height:.0}"))
            .tooltip(title)
            .child(background.fill("white"))
    }

    /// A group, to which children can be added before the picture's size is known.
    pub fn group() -> Self {
        Self::new("g")
    }

    /// A line of text, whose baseline passes through the point.
    pub fn text([x, y]: Point, anchor: Anchor, text: &str) -> Self {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        let element = Self::new("text").length("x", x).length("y", y);
        element.set("text-anchor", anchor).with_text(text)
    }

    /// A line of text at about 12 pixels, whose middle height passes through the point.
    pub fn label([x, y]: Point, anchor: Anchor, text: &str) -> Self {
        Self::text([x, y + 4.0], anchor, text)
    }

    /// A rectangle, from its top left corner and its size.
    pub fn rectangle([x, y, width, height]: [f64; 4]) -> Self {
        let corner = Self::new("rect").length("x", x).length("y", y);
        corner.length("width", width).length("height", height)
    }

    /// An ellipse, from its centre and its two radii.
    pub fn ellipse([x, y]: Point, [across, down]: [f64; 2]) -> Self {
        let centre = Self::new("ellipse").length("cx", x).length("cy", y);
        centre.length("rx", across).length("ry", down)
    }

    /// A path, from SVG's path commands.
    pub fn path(commands: impl Display) -> Self {
        Self::new("path").set("d", commands)
    }

    /// A straight line.
    pub fn line([x1, y1]: Point, [x2, y2]: Point) -> Self {
        Self::path(format_args!("M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"))
    }

    /// An arrowhead, which a path shows if its `marker-start` or `marker-end` is `url(#ID)`.
    pub fn arrowhead(id: &str, colour: &str) -> Self {
        Self::new("marker")
            .set("id", id)
            .set("markerWidth", 10)
            .set("markerHeight", 8)
            .set("refX", 10)
            .set("refY", 4)
            .set("orient", "auto-start-reverse")
            .set("markerUnits", "userSpaceOnUse")
            .child(Self::path("M0 0L10 4L0 8z").fill(colour))
    }

    /// Adds an attribute, which the element must not have yet.
    pub fn set(mut self, name: &'static str, value: impl Display) -> Self {
        self.push_attribute(name, &value);
        self
    }

    fn push_attribute(&mut self, name: &str, value: &dyn Display) {
        self.attributes.extend([" ", name, "=\""]);
        // Writing to a string cannot fail.
        let _ = write!(Escaper::new(&mut self.attributes), "{value}");
        self.attributes.push('"');
    }

    /// Adds a coordinate or a length, to a tenth of a pixel.
    pub fn length(self, name: &'static str, pixels: f64) -> Self {
        self.set(name, format_args!("{pixels:.1}"))
    }

    /// Sets the colour of the inside.
    pub fn fill(self, colour: &str) -> Self {
        self.set("fill", colour)
    }

    /// Sets the colour and the width of the outline.
    pub fn stroke(self, colour: &str, width: f64) -> Self {
        self.set("stroke", colour).set("stroke-width", width)
    }

    /// Sets the font of the text within.
    pub fn font(self, family: &str, pixels: u32) -> Self {
        self.set("font-family", family).set("font-size", pixels)
    }

    /// Makes the text within bold.
    pub fn bold(self) -> Self {
        self.set("font-weight", "bold")
    }

    /// Adds a text that shows under the pointer.
    pub fn tooltip(self, text: &str) -> Self {
        self.child(Self::new("title").with_text(text))
    }

    fn with_text(mut self, text: &str) -> Self {
        printable(text).render_to(&mut self.content);
        self
    }

    /// As [`Element::add`], for use in a chain.
    pub fn child(mut self, child: Self) -> Self {
        self.add(child);
        self
    }

    /// Adds a child over those that it has.
    pub fn add(&mut self, child: Self) {
        child.render_to(&mut self.content);
        self.content.push('\n');
    }

    /// The text of an `.svg` file whose root this is.
    pub fn to_file(&self) -> String {
        self.render().into_string() + "\n"
    }
}

impl Render for Element {
    fn render_to(&self, markup: &mut String) {
        markup.extend(["<", self.tag, &self.attributes]);
        match self.content.as_str() {
            "" => markup.push_str("/>"),
            content => markup.extend([">", content, "</", self.tag, ">"]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_values_stay_text() {
        let text = Element::text([1.0, 2.0], Anchor::End, "<b>&\x1b").fill("\"/>");
        let expected = "<text x=\"1.0\" y=\"2.0\" text-anchor=\"end\" fill=\"&quot;/&gt;\">\
                        &lt;b&gt;&amp;\u{fffd}</text>\n";
        assert_eq!(text.to_file(), expected);
    }
}
