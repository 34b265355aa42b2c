//! Draws an [`Explanation`]: a column of events for each thread, with the cycle over them.

use std::fmt;

use itertools::Itertools;

use crate::{Edge, Explanation};

const ROW: f64 = 84.0;
const TOP: f64 = 124.0;
const HALF_HEIGHT: f64 = 14.0;
const GAP: f64 = 130.0;
/// The width of a character of the 13-pixel monospace font.
const CHARACTER: f64 = 7.9;
const RED: &str = "#c62828";
const GREY: &str = "#90a4ae";

impl Explanation {
    /// A picture of the execution, with the cycle in red and other reads-from edges in grey.
    pub fn to_svg(&self) -> String {
        let longest = self
            .events
            .iter()
            .map(|(_, text)| text.len())
            .max()
            .unwrap_or(0);
        Picture {
            explanation: self,
            half_width: (longest as f64 * CHARACTER / 2.0 + 10.0).max(60.0),
        }
        .to_string()
    }
}

struct Picture<'e> {
    explanation: &'e Explanation,
    half_width: f64,
}

type Point = (f64, f64);

impl Picture<'_> {
    fn column(&self, thread: usize) -> f64 {
        (thread as f64 + 0.5) * (2.0 * self.half_width + GAP)
    }

    /// Initial writes are not drawn: no cycle passes through one.
    fn centre(&self, event: usize) -> Option<Point> {
        let events = &self.explanation.events;
        let thread = events[event].0?;
        let row = events[..event]
            .iter()
            .filter(|(other, _)| *other == Some(thread))
            .count();
        Some((self.column(thread), TOP + row as f64 * ROW))
    }

    /// The least bent curve between two columns that passes through no box.
    fn across(&self, a: Point, b: Point) -> [Point; 3] {
        let side = (b.0 - a.0).signum();
        let (start, end) = (
            (a.0 + side * self.half_width, a.1),
            (b.0 - side * self.half_width, b.1),
        );
        let bent = |bend: f64| {
            [
                start,
                ((start.0 + end.0) / 2.0, (a.1 + b.1) / 2.0 - side * bend),
                end,
            ]
        };
        let boxes = (0..self.explanation.events.len()).filter_map(|event| self.centre(event));
        let boxes: Vec<_> = boxes
            .filter(|centre| centre.0 != a.0 && centre.0 != b.0)
            .collect();
        let collisions = |route: &[Point; 3]| {
            let points = (1..60).map(|step| along(*route, f64::from(step) / 60.0));
            let is_inside = |(x, y): Point, centre: &Point| {
                (x - centre.0).abs() < self.half_width + 6.0
                    && (y - centre.1).abs() < HALF_HEIGHT + 6.0
            };
            points
                .filter(|&point| boxes.iter().any(|centre| is_inside(point, centre)))
                .count()
        };
        // Along a row it always bends, to leave room for an edge that comes back.
        let bends = (i32::from(a.1 == b.1)..8)
            .flat_map(|step| [1, -1].map(|sign| f64::from(sign * step) * 24.0));
        bends.map(bent).min_by_key(collisions).unwrap_or(bent(0.0))
    }

    fn arrow(
        &self,
        out: &mut fmt::Formatter<'_>,
        from: usize,
        to: usize,
        label: &str,
        colour: &str,
    ) -> fmt::Result {
        let (Some(a), Some(b)) = (self.centre(from), self.centre(to)) else {
            return Ok(());
        };
        let goes_down_too = || {
            self.explanation
                .cycle
                .iter()
                .any(|edge| (edge.from, edge.to) == (to, from))
        };
        let route = if a.0 != b.0 {
            self.across(a, b)
        } else if b.1 - a.1 == ROW || a.1 - b.1 == ROW && !goes_down_too() {
            let inset = (b.1 - a.1).signum() * HALF_HEIGHT;
            [
                (a.0, a.1 + inset),
                (a.0, (a.1 + b.1) / 2.0),
                (b.0, b.1 - inset),
            ]
        } else {
            // Down the left of the column, and back up its right.
            let side = (a.1 - b.1).signum();
            let x = a.0 + side * self.half_width;
            [(x, a.1), (x + side * 64.0, (a.1 + b.1) / 2.0), (x, b.1)]
        };
        let [start, control, end] = route;
        let curve = format!(
            "M{:.0},{:.0} Q{:.0},{:.0} {:.0},{:.0}",
            start.0, start.1, control.0, control.1, end.0, end.1
        );
        writeln!(
            out,
            r#"<path d="{curve}" fill="none" stroke="{colour}" stroke-width="1.6"/>"#
        )?;
        let angle = (end.1 - control.1).atan2(end.0 - control.0);
        let [left, right] = [angle - 0.4, angle + 0.4].map(|angle| {
            format!(
                "{:.1},{:.1}",
                end.0 - 11.0 * angle.cos(),
                end.1 - 11.0 * angle.sin()
            )
        });
        writeln!(
            out,
            r#"<polygon points="{:.0},{:.0} {left} {right}" fill="{colour}"/>"#,
            end.0, end.1
        )?;

        // Edges that cross do so half-way, so the label goes before that.
        let (x, y) = along(route, if a.0 == b.0 { 0.5 } else { 0.3 });
        let width = label.len() as f64 * CHARACTER + 6.0;
        writeln!(
            out,
            r#"<rect x="{:.0}" y="{:.0}" width="{width:.0}" height="16" fill="white"/>"#,
            x - width / 2.0,
            y - 8.0
        )?;
        text(out, (x, y), colour, label)
    }
}

/// A point of a quadratic Bézier curve.
fn along([start, control, end]: [Point; 3], t: f64) -> Point {
    let blend =
        |a: f64, b: f64, c: f64| (1.0 - t).powi(2) * a + 2.0 * t * (1.0 - t) * b + t * t * c;
    (
        blend(start.0, control.0, end.0),
        blend(start.1, control.1, end.1),
    )
}

fn text(out: &mut fmt::Formatter<'_>, (x, y): Point, colour: &str, text: &str) -> fmt::Result {
    let text = html_escape::encode_text(text);
    writeln!(
        out,
        r#"<text x="{x:.0}" y="{:.0}" text-anchor="middle" fill="{colour}">{text}</text>"#,
        y + 4.5
    )
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Explanation {
            model,
            outcome,
            axiom,
            definition,
            cycle,
            events,
            threads,
            reads_from,
        } = self.explanation;
        let titles = [
            format!("{outcome} is forbidden under {model}"),
            format!("{axiom}: {definition}"),
        ];
        let columns = self.column(threads.len()) - self.column(0);
        let width = titles
            .iter()
            .map(|title| title.len() as f64 * CHARACTER + 24.0)
            .fold(columns, f64::max);
        let height = (0..events.len())
            .filter_map(|event| self.centre(event))
            .map(|(_, y)| y)
            .fold(TOP, f64::max)
            + 60.0;
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="monospace" font-size="13">"#
        )?;
        writeln!(
            out,
            r#"<rect width="{width:.0}" height="{height:.0}" fill="white"/>"#
        )?;
        text(out, (width / 2.0, 18.0), "black", &titles[0])?;
        text(out, (width / 2.0, 38.0), RED, &titles[1])?;
        for (thread, name) in threads.iter().enumerate() {
            text(out, (self.column(thread), 68.0), "black", name)?;
        }
        for &(write, read) in reads_from {
            if !cycle
                .iter()
                .any(|edge| (edge.from, edge.to) == (write, read))
            {
                self.arrow(out, write, read, "rf", GREY)?;
            }
        }
        for (event, (_, description)) in events.iter().enumerate() {
            let Some((x, y)) = self.centre(event) else {
                continue;
            };
            let stroke = if cycle.iter().any(|edge| edge.from == event) {
                RED
            } else {
                GREY
            };
            let (left, top, width, height) = (
                x - self.half_width,
                y - HALF_HEIGHT,
                2.0 * self.half_width,
                2.0 * HALF_HEIGHT,
            );
            writeln!(
                out,
                r##"<rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="5" fill="#fafafa" stroke="{stroke}"/>"##
            )?;
            text(out, (x, y), "black", description)?;
        }
        // Long edges go first, so that they pass under the labels of short ones.
        let span = |edge: &&Edge| {
            events[edge.from]
                .0
                .unwrap_or(0)
                .abs_diff(events[edge.to].0.unwrap_or(0))
        };
        for edge in cycle.iter().sorted_by_key(span).rev() {
            self.arrow(out, edge.from, edge.to, edge.relation, RED)?;
        }
        writeln!(out, "</svg>")
    }
}
