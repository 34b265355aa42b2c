//! A rendering back end for the `layout` crate, whose own writes a whole SVG document where several
//! diagrams must share one.

use cohesim_text::svg::{Anchor, Element};
use itertools::Itertools;
use layout::core::color::Color;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;

#[derive(Default)]
pub struct Canvas {
    shapes: Vec<Element>,
    /// Labels are kept apart so that they can be drawn over every shape.
    labels: Vec<Element>,
    size: [f64; 2],
}

impl Canvas {
    /// The drawing, with its width and height.
    pub fn finish(self) -> (Element, [f64; 2]) {
        let elements = self.shapes.into_iter().chain(self.labels);
        (elements.fold(Element::group(), Element::child), self.size)
    }

    fn grow_to(&mut self, x: f64, y: f64) {
        self.size = [self.size[0].max(x), self.size[1].max(y)];
    }

    fn add(&mut self, shape: Element, style: &StyleAttr, fill: Option<Color>) {
        // The two digits of opacity are dropped, since not every viewer reads them.
        let opaque = |color: Color| color.to_web_color().chars().take(7).collect::<String>();
        let shape = shape.fill(&fill.map_or("none".to_owned(), opaque));
        (self.shapes).push(shape.stroke(&opaque(style.line_color), style.line_width as f64));
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        style: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.grow_to(corner.x + size.x, corner.y + size.y);
        let rectangle = Element::rectangle([corner.x, corner.y, size.x, size.y]);
        self.add(rectangle, style, style.fill_color);
    }

    fn draw_line(&mut self, from: Point, to: Point, style: &StyleAttr, _: Option<String>) {
        self.add(Element::line([from.x, from.y], [to.x, to.y]), style, None);
    }

    fn draw_circle(&mut self, centre: Point, size: Point, style: &StyleAttr, _: Option<String>) {
        let radii = [size.x / 2.0, size.y / 2.0];
        self.grow_to(centre.x + radii[0], centre.y + radii[1]);
        let ellipse = Element::ellipse([centre.x, centre.y], radii);
        self.add(ellipse, style, style.fill_color);
    }

    fn draw_text(&mut self, Point { x, y }: Point, text: &str, style: &StyleAttr) {
        let (size, rows) = (style.font_size as f64, text.lines().count() as f64);
        for (row, line) in text.lines().enumerate() {
            let y = y + size * (1.1 * (row as f64 - (rows - 1.0) / 2.0) + 0.35);
            self.grow_to(x + size * line.len() as f64 / 3.0, y);
            let label = Element::text([x, y], Anchor::Middle, line);
            self.labels.push(label.set("font-size", size));
        }
    }

    /// The path's first pair is a start and its control point; each other is a control point and an
    /// end.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        (head_at_start, head_at_end): (bool, bool),
        style: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let [(start, leaving), (arriving, end), rest @ ..] = path else {
            return;
        };
        for (control, point) in path {
            self.grow_to(control.x.max(point.x), control.y.max(point.y));
        }
        let at = |point: &Point| format!("{:.1} {:.1}", point.x, point.y);
        let curve = [leaving, arriving, end].map(at).join(" ");
        let rest = rest
            .iter()
            .map(|(control, point)| format!("S{} {}", at(control), at(point)));
        let mut arrow = Element::path(format!("M{}C{curve}{}", at(start), rest.format("")));
        let options = [
            (dashed, "stroke-dasharray", "5 4"),
            (head_at_start, "marker-start", "url(#head)"),
            (head_at_end, "marker-end", "url(#head)"),
        ];
        for (_, name, value) in options.into_iter().filter(|option| option.0) {
            arrow = arrow.set(name, value);
        }
        self.add(arrow, style, None);
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
