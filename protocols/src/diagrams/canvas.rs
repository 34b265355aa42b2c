//! Draws what `layout` has placed. Its own SVG is a whole document, and several must share one.

use itertools::Itertools;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;

#[derive(Default)]
pub struct Canvas {
    shapes: String,
    /// These go over the shapes.
    labels: String,
    size: [f64; 2],
}

impl Canvas {
    /// The elements, with their width and height.
    pub fn finish(self) -> (String, [f64; 2]) {
        (self.shapes + &self.labels, self.size)
    }

    fn reach(&mut self, x: f64, y: f64) {
        self.size = [self.size[0].max(x), self.size[1].max(y)];
    }
}

fn paint(look: &StyleAttr, filled: bool) -> String {
    // Without the two digits of opacity, which not every viewer reads.
    let opaque = |color: String| color.chars().take(7).collect::<String>();
    let fill = look
        .fill_color
        .filter(|_| filled)
        .map_or("none".to_owned(), |fill| opaque(fill.to_web_color()));
    format!(
        r#"fill="{fill}" stroke="{}" stroke-width="{}""#,
        opaque(look.line_color.to_web_color()),
        look.line_width
    )
}

fn at(point: Point) -> String {
    format!("{:.1} {:.1}", point.x, point.y)
}

impl RenderBackend for Canvas {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        look: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.reach(corner.x + size.x, corner.y + size.y);
        self.shapes += &format!(
            "<path d=\"M{}h{:.1}v{:.1}H{:.1}z\" {}/>\n",
            at(corner),
            size.x,
            size.y,
            corner.x,
            paint(look, true)
        );
    }

    fn draw_line(&mut self, start: Point, stop: Point, look: &StyleAttr, _: Option<String>) {
        self.shapes += &format!(
            "<path d=\"M{}L{}\" {}/>\n",
            at(start),
            at(stop),
            paint(look, false)
        );
    }

    fn draw_circle(
        &mut self,
        Point { x, y }: Point,
        size: Point,
        look: &StyleAttr,
        _: Option<String>,
    ) {
        let (wide, high) = (size.x / 2.0, size.y / 2.0);
        self.reach(x + wide, y + high);
        self.shapes += &format!(
            "<ellipse cx=\"{x:.1}\" cy=\"{y:.1}\" rx=\"{wide:.1}\" ry=\"{high:.1}\" {}/>\n",
            paint(look, true)
        );
    }

    fn draw_text(&mut self, Point { x, y }: Point, text: &str, look: &StyleAttr) {
        let (size, rows) = (look.font_size as f64, text.lines().count() as f64);
        for (row, line) in text.lines().enumerate() {
            let y = y + size * (1.1 * (row as f64 - (rows - 1.0) / 2.0) + 0.35);
            self.reach(x + size * line.len() as f64 / 3.0, y);
            self.labels += &format!(
                "<text x=\"{x:.1}\" y=\"{y:.1}\" font-size=\"{size}\" text-anchor=\"middle\">{line}</text>\n"
            );
        }
    }

    /// The first pair is a start and its control point; each other is a control point and an end.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        (head_at_start, head_at_end): (bool, bool),
        look: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let [(start, leaving), (arriving, end), rest @ ..] = path else {
            return;
        };
        for (control, point) in path {
            self.reach(control.x.max(point.x), control.y.max(point.y));
        }
        let rest = rest
            .iter()
            .map(|&(control, point)| format!("S{} {}", at(control), at(point)))
            .join("");
        let extras = [
            (dashed, " stroke-dasharray=\"5 4\""),
            (head_at_start, " marker-start=\"url(#tail)\""),
            (head_at_end, " marker-end=\"url(#head)\""),
        ];
        let extras: String = extras
            .into_iter()
            .filter(|extra| extra.0)
            .map(|extra| extra.1)
            .collect();
        let [start, leaving, arriving, end] =
            [start, leaving, arriving, end].map(|&point| at(point));
        self.shapes += &format!(
            "<path d=\"M{start}C{leaving} {arriving} {end}{rest}\" {}{extras}/>\n",
            paint(look, false)
        );
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
