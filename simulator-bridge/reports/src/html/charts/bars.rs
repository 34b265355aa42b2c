//! Charts with a horizontal bar for each run, which grow downwards however many there are.

use itertools::Itertools;

use super::{Anchor, Canvas, GREY, INK, MARGIN, Scale, WIDTH, after_labels, label, width_of};
use crate::analysis::Spread;
use crate::format::time;

/// The plot of a chart with named rows.
struct Rows {
    canvas: Canvas,
    sides: [f64; 2],
    pitch: f64,
    foot: f64,
}

impl Rows {
    /// `notes` stand to the right of the rows.
    fn new(mut canvas: Canvas, names: &[&str], notes: &[String], scale: &Scale) -> Self {
        let pitch = if names.len() > 8 { 19.0 } else { 26.0 };
        let noted = notes
            .iter()
            .map(|it| width_of(it) + 8.0)
            .fold(12.0, f64::max);
        let sides = [after_labels(names.iter().copied()), WIDTH - MARGIN - noted];
        let foot = canvas.bottom + pitch * names.len() as f64 + 3.0;
        canvas.x_axis(scale, sides, foot);
        for (row, name) in names.iter().enumerate() {
            let y = canvas.bottom + pitch * (row as f64 + 0.5);
            canvas.text([sides[0] - 8.0, y], Anchor::End, &label(name));
            canvas.text(
                [WIDTH - MARGIN, y],
                Anchor::End,
                notes.get(row).map_or("", |it| it),
            );
        }
        Self {
            canvas,
            sides,
            pitch,
            foot,
        }
    }

    /// The box of a row that lies between two values.
    fn span(&self, row: usize, scale: &Scale, ends: [f64; 2]) -> [f64; 4] {
        let [left, right] = self.sides;
        let [a, b] = ends.map(|value| left + scale.share(value) * (right - left));
        let top = self.canvas.bottom + self.pitch * (row as f64 + 0.125);
        [a.min(b), top, (a - b).abs(), self.pitch * 0.75]
    }

    fn finish(self) -> String {
        self.canvas.finish(self.foot + 46.0)
    }
}

pub struct Segment<'a> {
    pub name: &'a str,
    pub value: f64,
    pub colour: &'static str,
}

/// Bars whose segments lie end to end, the negative ones to the left of zero.
pub struct Stacks<'a> {
    pub title: String,
    pub rows: Vec<(&'a str, Vec<Segment<'a>>)>,
    /// Writes a value with its unit.
    pub show: fn(f64) -> String,
}

impl Stacks<'_> {
    /// How far each bar reaches on either side.
    pub fn ends(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().flat_map(|(_, segments)| {
            let values = || segments.iter().map(|it| it.value);
            [
                values().map(|it| it.min(0.0)).sum(),
                values().map(|it| it.max(0.0)).sum(),
            ]
        })
    }

    /// The segments that can be seen, with their colours. Several grey ones share a key.
    fn keys(&self, scale: &Scale) -> Vec<(&str, &str)> {
        let segments = self.rows.iter().flat_map(|row| row.1.iter().enumerate());
        let is_seen = |it: &Segment<'_>| (scale.share(it.value) - scale.share(0.0)).abs() > 0.002;
        let seen = segments.filter(|(_, it)| is_seen(it) && !it.name.is_empty());
        let keys = seen
            .sorted_by_key(|it| it.0)
            .map(|(_, it)| (it.name, it.colour));
        let (grey, mut keys): (Vec<_>, Vec<_>) = keys.unique().partition(|key| key.1 == GREY);
        keys.extend(if grey.len() > 1 {
            vec![("others", GREY)]
        } else {
            grey
        });
        keys
    }

    pub fn draw(&self, scale: &Scale) -> String {
        let mut canvas = Canvas::new(&self.title, WIDTH);
        canvas.legend(&self.keys(scale), &[]);
        let names: Vec<_> = self.rows.iter().map(|row| row.0).collect();
        let sums = self
            .rows
            .iter()
            .map(|row| row.1.iter().map(|it| it.value).sum());
        let notes: Vec<_> = sums.map(self.show).collect();
        let mut rows = Rows::new(canvas, &names, &notes, scale);
        for (row, (name, segments)) in self.rows.iter().enumerate() {
            let mut ends = [0.0; 2];
            for it in segments.iter().filter(|it| it.value != 0.0) {
                let end = &mut ends[usize::from(it.value < 0.0)];
                let place = rows.span(row, scale, [*end, *end + it.value]);
                *end += it.value;
                let hint = format!("{name}: {} {}", it.name, (self.show)(it.value));
                rows.canvas.rectangle(place, it.colour, &hint);
                rows.canvas.text_within(place, it.colour, it.name);
            }
        }
        let [zero, ..] = rows.span(0, scale, [0.0; 2]);
        rows.canvas
            .line([zero, rows.canvas.bottom], [zero, rows.foot], INK);
        rows.finish()
    }
}

/// A box plot of latencies, with a tail out to the longest.
pub fn ranges(title: &str, spreads: &[(&str, &'static str, &Spread)]) -> String {
    let values = spreads.iter().flat_map(|(.., it)| [it.min, it.p25, it.max]);
    let scale = &Scale::logarithmic("latency (ns)", 1.0, values);
    let mut canvas = Canvas::new(title, WIDTH);
    let key = "Box: quartiles. Bar: median. Line: least to longest. Dot: p99. Ring: p99.9.";
    canvas.text([MARGIN, canvas.bottom + 4.0], Anchor::Start, key);
    canvas.bottom += 20.0;
    let names: Vec<_> = spreads.iter().map(|row| row.0).collect();
    let mut rows = Rows::new(canvas, &names, &[], scale);
    for (row, &(name, colour, it)) in spreads.iter().enumerate() {
        let [left, top, length, height] = rows.span(row, scale, [it.min, it.max]);
        let (y, quartiles) = (top + height / 2.0, rows.span(row, scale, [it.p25, it.p75]));
        let [median, p99, p999] =
            [it.p50, it.p99, it.p999].map(|it| rows.span(row, scale, [it; 2])[0]);
        let [p50, tail, longest] = [it.p50, it.p99, it.max].map(time);
        let canvas = &mut rows.canvas;
        canvas.line([left, y], [left + length, y], INK);
        for end in [left, left + length] {
            canvas.line([end, y - 3.0], [end, y + 3.0], INK);
        }
        canvas.rectangle(
            quartiles,
            colour,
            &format!("{name}: p50 {p50}, p99 {tail}, longest {longest}"),
        );
        canvas.add(format_args!(
            r#"<path d="M{median:.1} {:.1}v{:.1}" stroke="{INK}" stroke-width="2"/>
<circle cx="{p999:.1}" cy="{y:.1}" r="4" fill="white" stroke="{INK}"/>
<circle cx="{p99:.1}" cy="{y:.1}" r="2.5"/>"#,
            top - 1.0,
            height + 2.0
        ));
    }
    rows.finish()
}
