//! Stacked bar charts and box plots. Each run is a row, so a chart grows downwards to fit them all.

use cohesim_text::number::time;
use cohesim_text::svg::{Anchor, Element};
use itertools::Itertools;

use super::canvas::{
    Canvas, Chart, MARGIN, WIDTH, X_AXIS_HEIGHT, left_of_plot, short_label, text_width,
};
use super::colour::{Colour, GREY, INK};
use super::scale::Scale;
use crate::analysis::profile::Distribution;
use crate::statistics::in_order;

/// The layout of a chart with named rows.
struct Rows<'a> {
    scale: &'a Scale,
    sides: [f64; 2],
    top: f64,
    row_height: f64,
    bottom: f64,
}

impl<'a> Rows<'a> {
    /// Draws the axis, with the `names` to the left of the rows and any `totals` to their right.
    fn draw(canvas: &mut Canvas, names: &[&str], totals: &[String], scale: &'a Scale) -> Self {
        let (top, row_height) = (canvas.top, if names.len() > 8 { 19.0 } else { 26.0 });
        let totals_width = (totals.iter().map(|it| text_width(it) + 8.0)).fold(12.0, f64::max);
        let sides = [left_of_plot(names), WIDTH - MARGIN - totals_width];
        let bottom = top + row_height * names.len() as f64 + 3.0;
        canvas.x_axis(scale, sides, bottom);
        for (row, name) in names.iter().enumerate() {
            let y = top + row_height * (row as f64 + 0.5);
            canvas.label([sides[0] - 8.0, y], Anchor::End, &short_label(name));
            if let Some(total) = totals.get(row) {
                canvas.label([WIDTH - MARGIN, y], Anchor::End, total);
            }
        }
        Self {
            scale,
            sides,
            top,
            row_height,
            bottom,
        }
    }

    fn x(&self, value: f64) -> f64 {
        self.scale.position(value, self.sides)
    }

    /// The bounds of the bar of a row that lies between two values.
    fn bar(&self, row: usize, ends: [f64; 2]) -> [f64; 4] {
        let [a, b] = ends.map(|value| self.x(value));
        let top = self.top + self.row_height * (row as f64 + 0.125);
        [a.min(b), top, (a - b).abs(), self.row_height * 0.75]
    }
}

pub struct Segment<'a> {
    name: &'a str,
    value: f64,
    colour: Colour,
}

impl<'a> Segment<'a> {
    pub fn new(name: &'a str, value: f64, colour: Colour) -> Self {
        Self {
            name,
            value,
            colour,
        }
    }
}

/// Bars whose segments lie end to end, the negative ones to the left of zero.
pub struct StackedBars<'a> {
    pub title: String,
    pub rows: Vec<(&'a str, Vec<Segment<'a>>)>,
    /// The ends of the error bars of the first rows, where those have any.
    pub intervals: Vec<Option<[f64; 2]>>,
    /// Writes a value with its unit.
    pub show: fn(f64) -> String,
}

impl StackedBars<'_> {
    /// How far each bar reaches on either side of zero.
    pub fn extents(&self) -> Vec<f64> {
        let of_row = |(_, segments): &(_, Vec<Segment<'_>>)| {
            [f64::min, f64::max].map(|side| segments.iter().map(|it| side(it.value, 0.0)).sum())
        };
        let ends = self.intervals.iter().flatten().flatten().copied();
        self.rows.iter().flat_map(of_row).chain(ends).collect()
    }

    /// The legend has the segments that are wide enough to see. Several grey ones share a key.
    fn legend_keys(&self, scale: &Scale) -> Vec<(&str, Colour)> {
        let width = |it: &Segment<'_>| (scale.fraction(it.value) - scale.fraction(0.0)).abs();
        let segments = self.rows.iter().flat_map(|row| row.1.iter().enumerate());
        let visible = segments.filter(|(_, it)| width(it) > 0.002 && !it.name.is_empty());
        let ordered = in_order(visible.collect(), |&(index, _)| index);
        let keys = ordered.iter().map(|(_, it)| (it.name, it.colour));
        let (grey, mut keys): (Vec<_>, Vec<_>) = keys.unique().partition(|key| key.1 == GREY);
        match grey.len() {
            0 | 1 => keys.extend(grey),
            _ => keys.push(("others", GREY)),
        }
        keys
    }

    pub fn draw(&self, scale: &Scale) -> Chart {
        let mut canvas = Canvas::new(&self.title, WIDTH);
        canvas.legend(&self.legend_keys(scale), &[]);
        let total =
            |segments: &[Segment<'_>]| (self.show)(segments.iter().map(|it| it.value).sum());
        let (names, totals): (Vec<_>, Vec<_>) = (self.rows.iter())
            .map(|(name, segments)| (*name, total(segments)))
            .unzip();
        let rows = Rows::draw(&mut canvas, &names, &totals, scale);
        for (row, (name, segments)) in self.rows.iter().enumerate() {
            let mut ends = [0.0; 2];
            for segment in segments.iter().filter(|it| it.value != 0.0) {
                let end = &mut ends[usize::from(segment.value < 0.0)];
                let bounds = rows.bar(row, [*end, *end + segment.value]);
                *end += segment.value;
                let tooltip = format!("{name}: {} {}", segment.name, (self.show)(segment.value));
                canvas.rectangle(bounds, segment.colour, &tooltip);
                canvas.label_inside(bounds, segment.colour, segment.name);
            }
            if let Some(&Some(interval)) = self.intervals.get(row) {
                let [_, top, _, height] = rows.bar(row, interval);
                canvas.error_bar(interval.map(|it| [rows.x(it), top + height / 2.0]), false);
            }
        }
        canvas.line([rows.x(0.0), rows.top], [rows.x(0.0), rows.bottom], INK);
        canvas.finish(rows.bottom + X_AXIS_HEIGHT)
    }
}

/// A box plot of latencies, whose whiskers reach the shortest and the longest.
pub fn box_plot(title: &str, distributions: &[(&str, Colour, &Distribution)]) -> Chart {
    let values = (distributions.iter()).flat_map(|(.., it)| [it.min, it.p25, it.max]);
    let scale = Scale::logarithmic("latency (ns)", 1.0, &values.collect_vec());
    let mut canvas = Canvas::new(title, WIDTH);
    let key = "Box: quartiles. Bar: median. Line: least to longest. Dot: p99. Ring: p99.9.";
    canvas.label([MARGIN, canvas.top + 4.0], Anchor::Start, key);
    canvas.top += 20.0;
    let names = distributions.iter().map(|&(name, ..)| name).collect_vec();
    let (rows, ink) = (
        Rows::draw(&mut canvas, &names, &[], &scale),
        INK.to_string(),
    );
    for (row, &(name, colour, it)) in distributions.iter().enumerate() {
        let quartiles @ [_, top, _, height] = rows.bar(row, [it.p25, it.p75]);
        let y = top + height / 2.0;
        canvas.line([rows.x(it.min), y], [rows.x(it.max), y], INK);
        for x in [rows.x(it.min), rows.x(it.max)] {
            canvas.line([x, y - 3.0], [x, y + 3.0], INK);
        }
        let [p50, p99, longest] = [it.p50, it.p99, it.max].map(time);
        let tooltip = format!("{name}: p50 {p50}, p99 {p99}, longest {longest}");
        canvas.rectangle(quartiles, colour, &tooltip);
        let median = rows.x(it.p50);
        canvas.add(
            Element::line([median, top - 1.0], [median, top + height + 1.0]).stroke(&ink, 2.0),
        );
        let ring = Element::ellipse([rows.x(it.p999), y], [4.0; 2]);
        canvas.add(ring.fill("white").stroke(&ink, 1.0));
        canvas.add(Element::ellipse([rows.x(it.p99), y], [2.5; 2]));
    }
    canvas.finish(rows.bottom + X_AXIS_HEIGHT)
}
