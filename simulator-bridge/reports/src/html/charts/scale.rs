//! Axes with round ticks.

/// The nanoseconds in the unit that suits times up to `longest`, and its name.
fn time_unit(longest: f64) -> (f64, &'static str) {
    match longest {
        ..2e3 => (1.0, "ns"),
        ..2e6 => (1e3, "µs"),
        ..2e9 => (1e6, "ms"),
        _ => (1e9, "s"),
    }
}

pub struct Scale {
    /// What it measures, and in which unit.
    pub title: String,
    /// Rising, from one end of the axis to the other.
    ticks: Vec<(f64, String)>,
    is_logarithmic: bool,
}

/// Of those that are numbers, and `start`.
fn extremes(values: impl Iterator<Item = f64>, start: [f64; 2]) -> [f64; 2] {
    let finite = values.filter(|value| value.is_finite());
    finite.fold(start, |[low, high], it| [low.min(it), high.max(it)])
}

/// The `index`-th of 1, 2, 5, 10, 20 and so on, which go below 1 as well.
fn round_number(index: i32) -> f64 {
    [1.0, 2.0, 5.0][index.rem_euclid(3) as usize] * 10f64.powi(index.div_euclid(3))
}

/// The first index whose round number is at least `value`.
fn round_up(value: f64) -> i32 {
    (-90..90)
        .find(|&it| round_number(it) >= value * (1.0 - 1e-9))
        .unwrap_or(90)
}

fn written(value: f64, index: i32) -> String {
    let decimals = (-index.div_euclid(3)).max(0) as usize;
    format!("{:.decimals$}", value + 0.0).replace('-', "−")
}

impl Scale {
    /// It has zero and every value. Its ticks are written in multiples of `unit`.
    pub fn linear(title: String, unit: f64, values: impl Iterator<Item = f64>) -> Self {
        let [low, high] = extremes(values.map(|it| it / unit), [0.0; 2]);
        let high = if low == high { 1.0 } else { high };
        let index = round_up((high - low) / 7.0);
        let step = round_number(index);
        let ticks = (low / step + 1e-9).floor() as i32..=(high / step - 1e-9).ceil() as i32;
        let ticks = ticks.take(16).map(|it| f64::from(it) * step);
        Self {
            title,
            ticks: ticks.map(|it| (it * unit, written(it, index))).collect(),
            is_logarithmic: false,
        }
    }

    /// The same for nanoseconds, with the unit added to the title.
    pub fn time(what: &str, values: impl Iterator<Item = f64>) -> Self {
        let ends @ [low, high] = extremes(values, [0.0; 2]);
        let (unit, name) = time_unit(high.max(-low));
        Self::linear(format!("{what} ({name})"), unit, ends.into_iter())
    }

    /// It has every value above zero.
    pub fn logarithmic(title: &str, unit: f64, values: impl Iterator<Item = f64>) -> Self {
        let positive = values.map(|it| it / unit).filter(|&it| it > 0.0);
        let [low, high] = match extremes(positive, [f64::MAX, 0.0]) {
            [_, 0.0] => [1.0; 2],
            ends => ends,
        };
        let (mut first, mut last) = (round_up(low * 1.001) - 1, round_up(high));
        // Many decades get one tick each, or one for every two.
        let stride = match last - first {
            ..=8 => 1,
            9..=21 => 3,
            _ => 6,
        };
        last = (last + stride - 1).div_euclid(stride) * stride;
        first = (first.div_euclid(stride) * stride).min(last - stride);
        let tick = |index| {
            (
                round_number(index) * unit,
                written(round_number(index), index),
            )
        };
        Self {
            title: title.to_owned(),
            ticks: (first..=last).step_by(stride as usize).map(tick).collect(),
            is_logarithmic: true,
        }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high] =
            [self.ticks.first(), self.ticks.last()].map(|it| it.map_or(0.0, |it| it.0));
        let share = match self.is_logarithmic {
            true => (value / low).ln() / (high / low).ln(),
            false => (value - low) / (high - low),
        };
        if share.is_nan() {
            0.0
        } else {
            share.clamp(0.0, 1.0)
        }
    }

    /// Each with its share of the axis.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let ticks = self.ticks.iter();
        ticks
            .map(|(value, text)| (self.share(*value), text.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Scale;

    fn texts(scale: Scale) -> String {
        let texts: Vec<_> = scale.ticks().into_iter().map(|tick| tick.1).collect();
        format!("{}: {}", scale.title, texts.join(" "))
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        let time = |values: &[f64]| texts(Scale::time("t", values.iter().copied()));
        assert_eq!(time(&[12_300.0]), "t (µs): 0 2 4 6 8 10 12 14");
        assert_eq!(time(&[-0.3, 0.7]), "t (ns): −0.4 −0.2 0.0 0.2 0.4 0.6 0.8");
        assert_eq!(time(&[f64::NAN]), "t (ns): 0.0 0.2 0.4 0.6 0.8 1.0");
        let log = |values: &[f64]| texts(Scale::logarithmic("t", 1.0, values.iter().copied()));
        assert_eq!(log(&[0.0, 126.0, 900.0]), "t: 100 200 500 1000");
        assert_eq!(log(&[0.003, 100.0]), "t: 0.001 0.01 0.1 1 10 100");
        assert_eq!(log(&[]), "t: 0.5 1");
    }
}
