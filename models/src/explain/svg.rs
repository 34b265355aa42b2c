//! An execution graph as SVG: a column of events for each thread, with the cycle drawn over them.

use cohesim_text::svg::{Anchor, Element};
use cohesim_text::table::display_width;
use itertools::Itertools;

use super::explanation::{Edge, Explanation};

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
        let longest = self.events.iter().map(|(_, text)| text_width(text));
        let half_width = (longest.fold(0.0, f64::max) / 2.0 + 10.0).max(60.0);
        let picture = Picture {
            explanation: self,
            half_width,
        };
        picture.draw().to_file()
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

    /// The centre of an event's box. Initial writes have none: no cycle passes through one.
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
        // Along a row an edge always bends, to leave room for an edge that comes back.
        let bends = (i32::from(a.1 == b.1)..8)
            .flat_map(|step| [1, -1].map(|sign| f64::from(sign * step) * 24.0));
        bends.map(bent).min_by_key(collisions).unwrap_or(bent(0.0))
    }

    fn arrow(&self, out: &mut Element, from: usize, to: usize, label: &str, colour: &str) {
        let (Some(a), Some(b)) = (self.centre(from), self.centre(to)) else {
            return;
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
            // An edge goes down the left of the column, or back up its right.
            let side = (a.1 - b.1).signum();
            let x = a.0 + side * self.half_width;
            [(x, a.1), (x + side * 64.0, (a.1 + b.1) / 2.0), (x, b.1)]
        };
        let [start, control, end] = route.map(|(x, y)| format!("{x:.0},{y:.0}"));
        let curve = Element::path(format!("M{start} Q{control} {end}"));
        let curve = curve.fill("none").stroke(colour, 1.6);
        out.add(curve.set("marker-end", format!("url({colour})")));

        // Edges that cross do so half-way, so the label goes before that.
        let (x, y) = along(route, if a.0 == b.0 { 0.5 } else { 0.3 });
        let width = text_width(label) + 6.0;
        out.add(Element::rectangle([x - width / 2.0, y - 8.0, width, 16.0]).fill("white"));
        out.add(text((x, y), colour, label));
    }

    fn draw(&self) -> Element {
        let it = self.explanation;
        let (cycle, events) = (&it.cycle, &it.events);
        let title = format!("{} is forbidden under {}", it.outcome, it.model);
        let axiom = format!("{}: {}", it.axiom, it.definition);
        let columns = self.column(it.threads.len()) - self.column(0);
        let width = columns.max(text_width(&title).max(text_width(&axiom)) + 24.0);
        let centres = (0..events.len()).filter_map(|event| self.centre(event));
        let height = centres.map(|(_, y)| y).fold(TOP, f64::max) + 60.0;

        let mut out = Element::picture(&title, [width, height]).font("monospace", 13);
        // Each arrowhead's id is its colour's digits, so the colour is also the link to it.
        for colour in [RED, GREY] {
            out.add(Element::arrowhead(&colour[1..], colour));
        }
        out.add(text((width / 2.0, 18.0), "black", &title));
        out.add(text((width / 2.0, 38.0), RED, &axiom));
        for (thread, name) in it.threads.iter().enumerate() {
            out.add(text((self.column(thread), 68.0), "black", name));
        }
        for &(write, read) in &it.reads_from {
            if !cycle.iter().any(|it| (it.from, it.to) == (write, read)) {
                self.arrow(&mut out, write, read, "rf", GREY);
            }
        }
        for (event, (_, description)) in events.iter().enumerate() {
            let Some((x, y)) = self.centre(event) else {
                continue;
            };
            let is_in_cycle = cycle.iter().any(|edge| edge.from == event);
            let (half, outline) = (self.half_width, if is_in_cycle { RED } else { GREY });
            let frame = [x - half, y - HALF_HEIGHT, 2.0 * half, 2.0 * HALF_HEIGHT];
            let frame = Element::rectangle(frame).set("rx", 5);
            out.add(frame.fill("#fafafa").stroke(outline, 1.0));
            out.add(text((x, y), "black", description));
        }
        // Long edges go first, so that they pass under the labels of short ones.
        let thread = |event: usize| events[event].0.unwrap_or(0);
        let span = |edge: &&Edge| thread(edge.from).abs_diff(thread(edge.to));
        for edge in cycle.iter().sorted_by_key(span).rev() {
            self.arrow(&mut out, edge.from, edge.to, edge.relation, RED);
        }
        out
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

fn text((x, y): Point, colour: &str, text: &str) -> Element {
    Element::label([x, y], Anchor::Middle, text).fill(colour)
}

fn text_width(text: &str) -> f64 {
    display_width(text) as f64 * CHARACTER
}
