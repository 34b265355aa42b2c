//! A run as a message sequence chart, in SVG.

use cohesim_text::svg::{Anchor, Element};
use cohesim_text::table::display_width;

use crate::report::{TraceStep, Violation};

/// The width of a character of the 12-pixel monospace font.
const CHARACTER: f64 = 7.3;
const LINE: f64 = 15.0;
const HALF_BOX: f64 = 11.0;
const MARGIN: f64 = 44.0;
const RED: &str = "#c62828";
const BLUE: &str = "#1565c0";
const GREY: &str = "#78909c";

impl Violation {
    /// The run as a message sequence chart, with each message drawn from its sending to its arrival.
    pub fn to_svg(&self) -> String {
        let ending = [format!("✗ {}", self.message)]
            .into_iter()
            .chain(self.waiting.iter().cloned());
        Chart {
            title: format!("{} on {}", self.kind, self.shape),
            nodes: &self.nodes,
            steps: &self.steps,
            cycle: self.cycle,
            ending: ending.collect(),
        }
        .to_svg()
    }
}

pub struct Chart<'a> {
    pub title: String,
    pub nodes: &'a [String],
    pub steps: &'a [TraceStep],
    /// The step from which the run repeats.
    pub cycle: Option<usize>,
    pub ending: Vec<String>,
}

fn width(text: &str) -> f64 {
    display_width(text) as f64 * CHARACTER
}

fn half_width(step: &TraceStep) -> f64 {
    width(&step.label()) / 2.0 + 8.0
}

fn widest<'t>(texts: impl Iterator<Item = &'t String>) -> f64 {
    texts.map(|text| width(text)).fold(0.0, f64::max)
}

/// Where the columns and rows of a chart lie, in pixels.
struct Layout {
    /// The distance between two lifelines.
    gap: f64,
    /// The left edges of the steps' changes and of their sources, and the right edge of all.
    changes: f64,
    sources: f64,
    right: f64,
    /// The top of each step's row, and last the bottom of them all.
    tops: Vec<f64>,
}

impl Layout {
    fn new(chart: &Chart<'_>) -> Self {
        let steps = || chart.steps.iter();
        let boxes = steps().filter(|step| step.node.is_some()).map(half_width);
        let widest_box = 2.0 * boxes.fold(40.0, f64::max);
        let gap = widest_box.max(widest(chart.nodes.iter())) + 56.0;
        let changes = MARGIN + chart.nodes.len().max(1) as f64 * gap + 10.0;
        let sources = changes + widest(steps().flat_map(|step| &step.changes)) + 20.0;
        let rows = sources + widest(steps().flat_map(|step| &step.source));
        let captions = MARGIN + widest(chart.ending.iter().chain([&chart.title]));
        let mut tops = vec![72.0];
        for (index, step) in steps().enumerate() {
            let heading = if chart.cycle == Some(index) {
                LINE
            } else {
                0.0
            };
            tops.push(tops[index] + heading + (step.changes.len() as f64 * LINE + 12.0).max(42.0));
        }
        Self {
            gap,
            changes,
            sources,
            right: rows.max(captions) + 20.0,
            tops,
        }
    }

    fn lifeline(&self, node: usize) -> f64 {
        MARGIN + (node as f64 + 0.5) * self.gap
    }

    fn middle(&self, step: usize) -> f64 {
        (self.tops[step] + self.tops[step + 1]) / 2.0
    }
}

impl Chart<'_> {
    /// The step that sends each message, and the first that takes it.
    fn messages(&self) -> Vec<[usize; 2]> {
        let mut in_flight: Vec<(usize, &String)> = Vec::new();
        let mut messages = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let sending = format!(
                "send {} to {}",
                step.event,
                step.node.as_deref().unwrap_or_default()
            );
            let is_this = |&(sent, change): &(usize, &String)| {
                self.steps[sent].node == step.from && *change == sending
            };
            messages.extend(
                in_flight
                    .iter()
                    .position(is_this)
                    .map(|at| [in_flight.remove(at).0, index]),
            );
            in_flight.extend(step.changes.iter().map(|change| (index, change)));
        }
        messages
    }

    pub fn to_svg(&self) -> String {
        let layout = Layout::new(self);
        let bottom = layout.tops[self.steps.len()];
        let height = bottom + 24.0 + self.ending.len() as f64 * (LINE + 3.0);
        let mut svg = Element::picture(&self.title, [layout.right, height])
            .font("DejaVu Sans Mono, Menlo, Consolas, monospace", 12)
            .child(Element::arrowhead("arrival", BLUE))
            .child(Element::label([MARGIN, 20.0], Anchor::Start, &self.title).bold());
        for (index, row) in layout.tops.windows(2).enumerate() {
            let repeats = self.cycle.is_some_and(|cycle| cycle <= index);
            let fills = [["#f5f7f8", "white"], ["#fff3e0", "#fff9f0"]][usize::from(repeats)];
            let stripe = Element::rectangle([0.0, row[0], layout.right, row[1] - row[0]]);
            svg.add(stripe.fill(fills[index % 2]));
        }
        for (index, node) in self.nodes.iter().enumerate() {
            let x = layout.lifeline(index);
            svg.add(Element::label([x, 54.0], Anchor::Middle, node).bold());
            svg.add(Element::line([x, 64.0], [x, bottom]).stroke(GREY, 1.0));
        }
        let messages = self.messages().into_iter().enumerate();
        for arrow in messages.filter_map(|(count, steps)| self.arrow(&layout, count, steps)) {
            svg.add(arrow);
        }
        (0..self.steps.len()).for_each(|index| self.draw_step(&layout, index, &mut svg));
        for (row, line) in self.ending.iter().enumerate() {
            let y = bottom + 18.0 + row as f64 * (LINE + 3.0);
            svg.add(Element::label([MARGIN, y], Anchor::Start, line).fill(RED));
        }
        svg.to_file()
    }

    /// The lifeline of the controller that takes a step, if one does.
    fn lifeline_of(&self, layout: &Layout, step: usize) -> Option<f64> {
        let node = self.steps[step].node.as_ref()?;
        Some(layout.lifeline(self.nodes.iter().position(|it| it == node)?))
    }

    /// A message runs across below the sender's box, then down the gutter beside the receiver, so it
    /// crosses no box. `count` staggers it against the messages before.
    fn arrow(&self, layout: &Layout, count: usize, [sent, taken]: [usize; 2]) -> Option<Element> {
        let from = self.lifeline_of(layout, sent)?;
        let to = self.lifeline_of(layout, taken)?;
        let side = if from < to { -1.0 } else { 1.0 };
        let gutter = to + side * (layout.gap / 2.0 - 9.0 + (count % 4) as f64 * 6.0);
        let (start, end) = (
            from - side * 8.0,
            to + side * half_width(&self.steps[taken]),
        );
        let top = layout.middle(sent) + HALF_BOX;
        let inward = -side * 6.0;
        let onward = if from == to { -inward } else { inward };
        let path = format!(
            "M{start:.1} {top}V{:.1}q0 6 {onward} 6H{:.1}q{onward} 0 {onward} 6V{:.1}q0 6 {inward} 6H{end:.1}",
            top + (count % 3) as f64 * 4.0,
            gutter - onward,
            layout.middle(taken) - 6.0
        );
        let line = Element::path(path).fill("none").stroke(BLUE, 1.4);
        Some(line.set("marker-end", "url(#arrival)"))
    }

    fn draw_step(&self, layout: &Layout, index: usize, svg: &mut Element) {
        let (step, y) = (&self.steps[index], layout.middle(index));
        svg.add(Element::label([30.0, y], Anchor::End, &(index + 1).to_string()).fill(GREY));
        if self.cycle == Some(index) {
            let corner = [8.0, layout.tops[index] + 8.0];
            svg.add(Element::label(corner, Anchor::Start, "for ever:").fill(RED));
        }
        // A step that no controller takes spans all the lifelines.
        let (x, half) = match self.lifeline_of(layout, index) {
            Some(x) => (x, half_width(step)),
            None => {
                let half = (layout.changes - MARGIN) / 2.0;
                (MARGIN + half, half_width(step).max(half - 10.0))
            }
        };
        let fill = match (&step.node, &step.from) {
            (None, _) => "#eceff1",
            (_, None) => "#fff9c4",
            _ => "#e3f2fd",
        };
        let frame = Element::rectangle([x - half, y - HALF_BOX, 2.0 * half, 2.0 * HALF_BOX]);
        svg.add(frame.set("rx", 5).fill(fill).stroke(GREY, 1.0));
        svg.add(Element::label([x, y], Anchor::Middle, &step.label()));
        for (row, change) in step.changes.iter().enumerate() {
            let y = y + (row as f64 - (step.changes.len() - 1) as f64 / 2.0) * LINE;
            svg.add(Element::label([layout.changes, y], Anchor::Start, change));
        }
        if let Some(source) = &step.source {
            svg.add(Element::label([layout.sources, y], Anchor::Start, source).fill(GREY));
        }
    }
}
