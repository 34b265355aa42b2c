//! A value for each series in each of several groups: a grouped bar chart, or a heat map if there are
//! more series than colours.

use cohesim_text::name::shortened;
use cohesim_text::svg::{Anchor, Element};

use super::canvas::{Canvas, Chart, MARGIN, WIDTH, left_of_plot, short_label, text_width};
use super::colour::{BLUE, Colour, INK, SERIES, VERMILION};
use super::scale::Scale;

pub struct Grid<'a> {
    pub title: String,
    /// What the values measure, and their unit.
    pub axis_title: &'a str,
    pub groups: Vec<&'a str>,
    pub series: Vec<Series<'a>>,
    pub values: Values,
}

pub struct Series<'a> {
    pub name: &'a str,
    pub colour: Colour,
    /// The value in each group, if the series has one there.
    pub values: Vec<Option<f64>>,
    /// The ends of the error bars in the first groups, where those have any.
    pub intervals: Vec<Option<[f64; 2]>>,
}

#[derive(PartialEq)]
pub enum Values {
    /// The values diverge around 1.
    Ratios,
    Percentages,
}

/// A ratio with two significant digits or more.
pub fn ratio_text(ratio: f64) -> String {
    let decimals = if ratio < 0.0995 { 3 } else { 2 };
    format!("{ratio:.decimals$}")
}

impl Grid<'_> {
    fn text(&self, value: f64) -> String {
        match self.values {
            Values::Ratios => ratio_text(value),
            Values::Percentages => format!("{value:.1}"),
        }
    }

    pub fn draw(&self) -> Chart {
        let values = self.series.iter().flat_map(|it| it.values.iter().flatten());
        let ends = (self.series.iter()).flat_map(|it| it.intervals.iter().flatten().flatten());
        let values = Vec::from_iter(values.chain(ends).copied());
        match self.series.len() <= SERIES.len() && self.groups.len() <= 16 {
            true => self.grouped_bars(&values),
            false => self.heat_map(&values),
        }
    }

    fn grouped_bars(&self, values: &[f64]) -> Chart {
        let (groups, bars) = (self.groups.len() as f64, self.series.len() as f64);
        let is_wide = groups * (bars + 1.0) > 30.0 || groups > 7.0;
        let width = if is_wide { 2.0 * WIDTH + 16.0 } else { WIDTH };
        let mut canvas = Canvas::new(&self.title, width);
        let keys = Vec::from_iter(self.series.iter().map(|it| (it.name, it.colour)));
        canvas.legend(&keys, &[]);
        canvas.top += 12.0;
        let scale = Scale::linear(self.axis_title, 1.0, values);
        let sides @ [left, right] = [62.0, width - MARGIN];
        let (top, bottom) = (canvas.top, canvas.top + 200.0);
        canvas.y_axis(&scale, sides, bottom);
        let y_of = |value| scale.position(value, [bottom, top]);
        if self.values == Values::Ratios {
            canvas.line([left, y_of(1.0)], [right, y_of(1.0)], Colour(0x777777));
        }
        let group_width = (right - left) / groups;
        let bar_width = (group_width / (bars + 1.0)).min(44.0);
        for (group, name) in self.groups.iter().enumerate() {
            let middle = left + group_width * (group as f64 + 0.5);
            let shown = shortened(name, (group_width / 7.0) as usize);
            canvas.label([middle, bottom + 13.0], Anchor::Middle, &shown);
            for (index, series) in self.series.iter().enumerate() {
                let Some(value) = series.values[group] else {
                    continue;
                };
                let x = middle + bar_width * (index as f64 - bars / 2.0);
                let (mut y, text) = (y_of(value), self.text(value));
                let tooltip = format!("{}, {name}: {text}", series.name);
                canvas.rectangle([x, y, bar_width, bottom - y], series.colour, &tooltip);
                let (middle, interval) = (x + bar_width / 2.0, series.intervals.get(group));
                if let Some(&Some(interval)) = interval {
                    canvas.error_bar(interval.map(|it| [middle, y_of(it)]), true);
                    y = y_of(interval[1]);
                }
                if text_width(&text) * 0.83 < bar_width {
                    let label = Element::label([middle, y - 8.0], Anchor::Middle, &text);
                    let haloed = label.stroke("white", 3.0).set("paint-order", "stroke");
                    canvas.add(haloed.set("font-size", 10));
                }
            }
        }
        canvas.line([left, bottom], [right, bottom], INK);
        canvas.finish(bottom + 30.0)
    }

    fn heat_map(&self, values: &[f64]) -> Chart {
        const ROW_HEIGHT: f64 = 19.0;
        let left = left_of_plot(&Vec::from_iter(self.series.iter().map(|it| it.name)));
        let names = Vec::from_iter(self.groups.iter().map(|name| shortened(name, 20)));
        let even_width = ((WIDTH - MARGIN - left) / names.len() as f64).max(44.0);
        let cell_width = (names.iter().map(|it| text_width(it) + 10.0)).fold(even_width, f64::max);
        let mut canvas = Canvas::new(&self.title, left + cell_width * names.len() as f64 + MARGIN);
        canvas.label([MARGIN, canvas.top + 4.0], Anchor::Start, self.axis_title);
        let top = canvas.top + 36.0;
        for (group, name) in names.iter().enumerate() {
            let x = left + cell_width * (group as f64 + 0.5);
            canvas.label([x, top - 10.0], Anchor::Middle, name);
        }
        let farthest = values.iter().map(|it| it.ln().abs()).fold(0.4, f64::max);
        for (row, series) in self.series.iter().enumerate() {
            let y = top + ROW_HEIGHT * row as f64;
            let label = short_label(series.name);
            canvas.label([left - 8.0, y + ROW_HEIGHT / 2.0], Anchor::End, &label);
            for (group, value) in series.values.iter().enumerate() {
                let Some(value) = *value else { continue };
                let fill = match self.values {
                    Values::Ratios if value < 1.0 => VERMILION.tint(-value.ln() / farthest),
                    Values::Ratios => BLUE.tint(value.ln() / farthest),
                    Values::Percentages => BLUE.tint(value / 100.0),
                };
                let bounds = [left + cell_width * group as f64, y, cell_width, ROW_HEIGHT];
                let tooltip = format!("{}, {}", series.name, self.groups[group]);
                canvas.rectangle(bounds, fill, &tooltip);
                canvas.label_inside(bounds, fill, &self.text(value));
            }
        }
        canvas.finish(top + ROW_HEIGHT * self.series.len() as f64 + MARGIN)
    }
}
