//! One figure for each contender in each of several groups: as bars, or as a heat map if there are
//! more contenders than colours.

use super::{Anchor, Canvas, INK, MARGIN, SERIES, Scale, WIDTH, after_labels, label, width_of};
use crate::format::shortened;

pub struct Grid<'a> {
    pub title: String,
    /// What the figures are, and their unit.
    pub measure: String,
    pub groups: Vec<String>,
    /// Each contender's name and colour, and its figure in each group.
    pub rows: Vec<(&'a str, &'static str, Vec<Option<f64>>)>,
    /// Whether the figures are ratios, around 1. If not, they are percentages.
    pub are_ratios: bool,
}

/// From white to `full`.
fn tint(full: [f64; 3], strength: f64) -> String {
    let [red, green, blue] = full.map(|it| (255.0 + (it - 255.0) * strength.clamp(0.0, 1.0)) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl Grid<'_> {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.rows
            .iter()
            .flat_map(|row| row.2.iter().flatten().copied())
    }

    fn show(&self, value: f64) -> String {
        match self.are_ratios {
            true => super::times(value),
            false => format!("{value:.1}"),
        }
    }

    pub fn draw(&self) -> String {
        match self.rows.len() <= SERIES.len() && self.groups.len() <= 16 {
            true => self.bars(),
            false => self.heat_map(),
        }
    }

    fn bars(&self) -> String {
        let (groups, count) = (self.groups.len() as f64, self.rows.len() as f64);
        let is_wide = groups * (count + 1.0) > 30.0 || groups > 7.0;
        let width = if is_wide { 2.0 * WIDTH + 16.0 } else { WIDTH };
        let mut canvas = Canvas::new(&self.title, width);
        let keys = Vec::from_iter(self.rows.iter().map(|row| (row.0, row.1)));
        canvas.legend(&keys, &[]);
        canvas.bottom += 12.0;
        let scale = Scale::linear(self.measure.clone(), 1.0, self.values());
        let sides @ [left, right] = [62.0, width - MARGIN];
        let (top, foot) = (canvas.bottom, canvas.bottom + 200.0);
        canvas.y_axis(&scale, sides, foot);
        let y_of = |value| foot - scale.share(value) * (foot - top);
        if self.are_ratios {
            canvas.line([left, y_of(1.0)], [right, y_of(1.0)], "#777777");
        }
        let pitch = (right - left) / groups;
        let bar = (pitch / (count + 1.0)).min(44.0);
        for (group, name) in self.groups.iter().enumerate() {
            let middle = left + pitch * (group as f64 + 0.5);
            let text = shortened(name, (pitch / 7.0) as usize);
            canvas.text([middle, foot + 13.0], Anchor::Middle, &text);
            for (row, (contender, colour, values)) in self.rows.iter().enumerate() {
                let Some(value) = values[group] else { continue };
                let (x, y) = (middle + bar * (row as f64 - count / 2.0), y_of(value));
                let hint = format!("{contender}, {name}: {}", self.show(value));
                canvas.rectangle([x, y, bar, foot - y], colour, &hint);
                if width_of(&self.show(value)) * 0.83 < bar {
                    let style =
                        r#"font-size="10" stroke="white" stroke-width="3" paint-order="stroke""#;
                    canvas.styled(
                        [x + bar / 2.0, y - 8.0],
                        Anchor::Middle,
                        &self.show(value),
                        style,
                    );
                }
            }
        }
        canvas.line([left, foot], [right, foot], INK);
        canvas.finish(foot + 30.0)
    }

    fn heat_map(&self) -> String {
        const BLUE: [f64; 3] = [0.0, 114.0, 178.0];
        const ORANGE: [f64; 3] = [213.0, 94.0, 0.0];
        let left = after_labels(self.rows.iter().map(|row| row.0));
        let names = Vec::from_iter(self.groups.iter().map(|name| shortened(name, 20)));
        let pitch = (WIDTH - MARGIN - left) / names.len() as f64;
        let pitch = names
            .iter()
            .map(|it| width_of(it) + 10.0)
            .fold(pitch.max(44.0), f64::max);
        let width = left + pitch * self.groups.len() as f64 + MARGIN;
        let mut canvas = Canvas::new(&self.title, width);
        canvas.text([MARGIN, canvas.bottom + 4.0], Anchor::Start, &self.measure);
        let top = canvas.bottom + 36.0;
        for (group, name) in names.iter().enumerate() {
            let x = left + pitch * (group as f64 + 0.5);
            canvas.text([x, top - 10.0], Anchor::Middle, name);
        }
        let farthest = self.values().map(|it| it.ln().abs()).fold(0.4, f64::max);
        for (row, (contender, _, values)) in self.rows.iter().enumerate() {
            let y = top + 19.0 * row as f64;
            canvas.text([left - 8.0, y + 9.5], Anchor::End, &label(contender));
            for (group, value) in values.iter().enumerate() {
                let Some(value) = *value else { continue };
                let fill = match self.are_ratios {
                    true if value < 1.0 => tint(ORANGE, -value.ln() / farthest),
                    true => tint(BLUE, value.ln() / farthest),
                    false => tint(BLUE, value / 100.0),
                };
                let place = [left + pitch * group as f64, y, pitch, 19.0];
                canvas.rectangle(
                    place,
                    &fill,
                    &format!("{contender}, {}", self.groups[group]),
                );
                canvas.text_within(place, &fill, &self.show(value));
            }
        }
        canvas.finish(top + 19.0 * self.rows.len() as f64 + MARGIN)
    }
}
