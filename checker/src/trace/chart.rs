//! A run as a message sequence chart, in SVG.

use std::fmt::{self, Display, Formatter};

use html_escape::encode_text;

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
        .to_string()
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
    text.chars().count() as f64 * CHARACTER
}

/// An event without its fields, which the sender's notes show.
fn label(step: &TraceStep) -> String {
    match (step.event.split_once('('), step.event.rsplit_once(')')) {
        (Some((name, _)), Some((_, line))) => format!("{name}{line}"),
        _ => step.event.clone(),
    }
}

fn half_width(step: &TraceStep) -> f64 {
    width(&label(step)) / 2.0 + 8.0
}

fn text(f: &mut Formatter<'_>, x: f64, y: f64, style: &str, text: &str) -> fmt::Result {
    writeln!(
        f,
        r#"<text x="{x:.1}" y="{:.1}" {style}>{}</text>"#,
        y + 4.0,
        encode_text(text)
    )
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
}

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let boxes = self
            .steps
            .iter()
            .filter(|step| step.node.is_some())
            .map(half_width);
        let gap = 2.0
            * boxes
                .chain(self.nodes.iter().map(|node| width(node) / 2.0))
                .fold(40.0, f64::max)
            + 56.0;
        let column = |index: usize| MARGIN + (index as f64 + 0.5) * gap;
        let x_of = |step: &TraceStep| {
            self.nodes
                .iter()
                .position(|node| Some(node) == step.node.as_ref())
                .map(column)
        };
        let notes = MARGIN + self.nodes.len().max(1) as f64 * gap + 10.0;
        let sources = notes
            + self
                .steps
                .iter()
                .flat_map(|step| &step.changes)
                .map(|change| width(change))
                .fold(0.0, f64::max)
            + 20.0;
        let right = sources
            + self
                .steps
                .iter()
                .flat_map(|step| &step.source)
                .map(|source| width(source))
                .fold(0.0, f64::max);
        let right = self
            .ending
            .iter()
            .chain([&self.title])
            .map(|line| MARGIN + width(line))
            .fold(right, f64::max)
            + 20.0;
        // The top of each step's row, and last the bottom of them all.
        let mut tops = vec![72.0];
        for (index, step) in self.steps.iter().enumerate() {
            let heading = if self.cycle == Some(index) { LINE } else { 0.0 };
            tops.push(tops[index] + heading + (step.changes.len() as f64 * LINE + 12.0).max(42.0));
        }
        let bottom = tops[self.steps.len()];
        let y_of = |index: usize| (tops[index] + tops[index + 1]) / 2.0;
        let height = bottom + 24.0 + self.ending.len() as f64 * (LINE + 3.0);

        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{right:.0}" height="{height:.0}" viewBox="0 0 {right:.0} {height:.0}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12">
<marker id="arrival" markerWidth="9" markerHeight="8" refX="9" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L9 4L0 8z" fill="{BLUE}"/></marker>
<rect width="100%" height="100%" fill="white"/>"#
        )?;
        text(f, MARGIN, 20.0, r#"font-weight="bold""#, &self.title)?;
        for index in 0..self.steps.len() {
            let repeats = self.cycle.is_some_and(|cycle| cycle <= index);
            let fill =
                [["#f5f7f8", "white"], ["#fff3e0", "#fff9f0"]][usize::from(repeats)][index % 2];
            let (top, height) = (tops[index], tops[index + 1] - tops[index]);
            writeln!(
                f,
                r#"<rect y="{top}" width="100%" height="{height}" fill="{fill}"/>"#
            )?;
        }
        for (index, node) in self.nodes.iter().enumerate() {
            text(
                f,
                column(index),
                54.0,
                r#"text-anchor="middle" font-weight="bold""#,
                node,
            )?;
            writeln!(
                f,
                r#"<path d="M{:.1} 64V{bottom}" stroke="{GREY}"/>"#,
                column(index)
            )?;
        }
        for (count, [sent, taken]) in self.messages().into_iter().enumerate() {
            let (Some(from), Some(to)) = (x_of(&self.steps[sent]), x_of(&self.steps[taken])) else {
                continue;
            };
            // Across below the sender's box, then down the gutter beside the receiver: past no box.
            let side = if from < to { -1.0 } else { 1.0 };
            let gutter = to + side * (gap / 2.0 - 9.0 + (count % 4) as f64 * 6.0);
            let (start, end) = (
                from - side * 8.0,
                to + side * half_width(&self.steps[taken]),
            );
            let (y0, y1) = (y_of(sent) + HALF_BOX, y_of(taken));
            let across = y0 + 6.0 + (count % 3) as f64 * 4.0;
            let inward = -side * 6.0;
            let onward = if from == to { -inward } else { inward };
            writeln!(
                f,
                r#"<path d="M{start:.1} {y0}V{:.1}q0 6 {onward} 6H{:.1}q{onward} 0 {onward} 6V{:.1}q0 6 {inward} 6H{end:.1}" fill="none" stroke="{BLUE}" stroke-width="1.4" marker-end="url(#arrival)"/>"#,
                across - 6.0,
                gutter - onward,
                y1 - 6.0
            )?;
        }
        for (index, step) in self.steps.iter().enumerate() {
            let (y, grey) = (y_of(index), format!(r#"fill="{GREY}""#));
            text(
                f,
                30.0,
                y,
                &format!(r#"text-anchor="end" {grey}"#),
                &(index + 1).to_string(),
            )?;
            if self.cycle == Some(index) {
                text(
                    f,
                    8.0,
                    tops[index] + 8.0,
                    &format!(r#"fill="{RED}""#),
                    "for ever:",
                )?;
            }
            let (x, half) = x_of(step).map_or(
                (
                    (MARGIN + notes) / 2.0,
                    half_width(step).max((notes - MARGIN) / 2.0 - 10.0),
                ),
                |x| (x, half_width(step)),
            );
            let fill = match (&step.node, &step.from) {
                (None, _) => "#eceff1",
                (_, None) => "#fff9c4",
                _ => "#e3f2fd",
            };
            writeln!(
                f,
                r#"<rect x="{:.1}" y="{}" width="{:.1}" height="{}" rx="5" fill="{fill}" stroke="{GREY}"/>"#,
                x - half,
                y - HALF_BOX,
                2.0 * half,
                2.0 * HALF_BOX
            )?;
            text(f, x, y, r#"text-anchor="middle""#, &label(step))?;
            for (row, change) in step.changes.iter().enumerate() {
                text(
                    f,
                    notes,
                    y + (row as f64 - (step.changes.len() - 1) as f64 / 2.0) * LINE,
                    "",
                    change,
                )?;
            }
            step.source
                .iter()
                .try_for_each(|source| text(f, sources, y, &grey, source))?;
        }
        for (row, line) in self.ending.iter().enumerate() {
            text(
                f,
                MARGIN,
                bottom + 18.0 + row as f64 * (LINE + 3.0),
                &format!(r#"fill="{RED}""#),
                line,
            )?;
        }
        writeln!(f, "</svg>")
    }
}
