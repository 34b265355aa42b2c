//! Linear and logarithmic axes, whose ticks are "nice numbers": 1, 2 or 5 times a power of ten.

pub struct Scale {
    /// What the axis measures, and in which unit.
    pub title: String,
    /// Each tick's value and text, rising from one end of the axis to the other.
    pub ticks: Vec<(f64, String)>,
    is_logarithmic: bool,
}

/// Widens the range `start` to hold every finite value.
fn extremes(values: impl Iterator<Item = f64>, start: [f64; 2]) -> [f64; 2] {
    let finite = values.filter(|value| value.is_finite());
    finite.fold(start, |[low, high], it| [low.min(it), high.max(it)])
}

/// The nice numbers 1, 2, 5, 10, 20 and so on, counted from 0. Negative indices go below 1.
fn nice_number(index: i32) -> f64 {
    [1.0, 2.0, 5.0][index.rem_euclid(3) as usize] * 10f64.powi(index.div_euclid(3))
}

/// The index of the smallest nice number that is at least `value`.
fn nice_index(value: f64) -> i32 {
    let index = (-90..90).find(|&it| nice_number(it) >= value * (1.0 - 1e-9));
    index.unwrap_or(90)
}

/// Writes `value` with as many decimals as the nice number of this index has.
fn tick_text(value: f64, index: i32) -> String {
    let decimals = (-index.div_euclid(3)).max(0) as usize;
    format!("{:.decimals$}", value + 0.0).replace('-', "−")
}

impl Scale {
    /// An axis that holds zero and every value. Its ticks are written in multiples of `unit`.
    pub fn linear(title: &str, unit: f64, values: &[f64]) -> Self {
        let [low, high] = extremes(values.iter().map(|it| it / unit), [0.0; 2]);
        let high = if low == high { 1.0 } else { high };
        let index = nice_index((high - low) / 7.0);
        let step = nice_number(index);
        let ticks = (low / step + 1e-9).floor() as i32..=(high / step - 1e-9).ceil() as i32;
        let ticks = ticks.take(16).map(|it| f64::from(it) * step);
        Self {
            title: title.to_owned(),
            ticks: ticks.map(|it| (it * unit, tick_text(it, index))).collect(),
            is_logarithmic: false,
        }
    }

    /// A linear axis for values in nanoseconds. It picks a unit, and adds that to the title.
    pub fn time(title: &str, values: &[f64]) -> Self {
        let [low, high] = extremes(values.iter().copied(), [0.0; 2]);
        let (unit, name) = match high.max(-low) {
            ..2e3 => (1.0, "ns"),
            ..2e6 => (1e3, "µs"),
            ..2e9 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        Self::linear(&format!("{title} ({name})"), unit, values)
    }

    /// As [`Self::time`], but logarithmic if the shortest values would vanish beside the longest.
    pub fn any_times(title: &str, values: &[f64]) -> Self {
        match extremes(values.iter().copied(), [f64::MAX, 0.0]) {
            [low, high] if high > 30.0 * low => {
                Self::logarithmic(&format!("{title} (ns)"), 1.0, values)
            }
            _ => Self::time(title, values),
        }
    }

    /// A linear axis for bytes. It picks a unit, and adds that to the title.
    pub fn bytes(title: &str, values: &[f64]) -> Self {
        let (unit, name) = match values.iter().copied().fold(0.0, f64::max) {
            1e9.. => (1e9, "GB"),
            1e6.. => (1e6, "MB"),
            1e3.. => (1e3, "kB"),
            _ => (1.0, "B"),
        };
        Self::linear(&format!("{title} ({name})"), unit, values)
    }

    /// An axis with these ticks, whose values rise. It is logarithmic if that spaces them more evenly.
    pub fn with_ticks(title: &str, ticks: Vec<(f64, String)>) -> Self {
        let mut scale = Self {
            title: title.to_owned(),
            ticks,
            is_logarithmic: false,
        };
        let widest_gap = |scale: &Self| {
            let gaps = scale.ticks.windows(2);
            (gaps.map(|pair| scale.fraction(pair[1].0) - scale.fraction(pair[0].0)))
                .fold(0.0, f64::max)
        };
        let linear = widest_gap(&scale);
        scale.is_logarithmic = scale.ticks.iter().all(|it| it.0 > 0.0);
        scale.is_logarithmic &= widest_gap(&scale) < linear;
        scale
    }

    /// An axis that holds every positive value.
    pub fn logarithmic(title: &str, unit: f64, values: &[f64]) -> Self {
        let positive = values.iter().map(|it| it / unit).filter(|&it| it > 0.0);
        let [low, high] = match extremes(positive, [f64::MAX, 0.0]) {
            [_, 0.0] => [1.0; 2],
            ends => ends,
        };
        let (mut first, mut last) = (nice_index(low * 1.001) - 1, nice_index(high));
        // An axis of many decades gets one tick for each, or one for every two.
        let stride = match last - first {
            ..=8 => 1,
            9..=21 => 3,
            _ => 6,
        };
        last = (last + stride - 1).div_euclid(stride) * stride;
        first = (first.div_euclid(stride) * stride).min(last - stride);
        let tick = |it| (nice_number(it) * unit, tick_text(nice_number(it), it));
        Self {
            title: title.to_owned(),
            ticks: (first..=last).step_by(stride as usize).map(tick).collect(),
            is_logarithmic: true,
        }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        let [low, high] =
            [self.ticks.first(), self.ticks.last()].map(|it| it.map_or(0.0, |it| it.0));
        let fraction = match self.is_logarithmic {
            true => (value / low).ln() / (high / low).ln(),
            false => (value - low) / (high - low),
        };
        match fraction.is_nan() {
            true => 0.0,
            false => fraction.clamp(0.0, 1.0),
        }
    }

    /// The coordinate of a value, if the axis is drawn from `start` to `end`.
    pub fn position(&self, value: f64, [start, end]: [f64; 2]) -> f64 {
        start + self.fraction(value) * (end - start)
    }
}

#[cfg(test)]
mod tests {
    use super::Scale;

    fn texts(scale: Scale) -> String {
        let texts: Vec<_> = scale.ticks.into_iter().map(|tick| tick.1).collect();
        format!("{}: {}", scale.title, texts.join(" "))
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        let time = |values: &[f64]| texts(Scale::time("t", values));
        assert_eq!(time(&[12_300.0]), "t (µs): 0 2 4 6 8 10 12 14");
        assert_eq!(time(&[-0.3, 0.7]), "t (ns): −0.4 −0.2 0.0 0.2 0.4 0.6 0.8");
        assert_eq!(time(&[f64::NAN]), "t (ns): 0.0 0.2 0.4 0.6 0.8 1.0");
        let log = |values: &[f64]| texts(Scale::logarithmic("t", 1.0, values));
        assert_eq!(log(&[0.0, 126.0, 900.0]), "t: 100 200 500 1000");
        assert_eq!(log(&[0.003, 100.0]), "t: 0.001 0.01 0.1 1 10 100");
        assert_eq!(log(&[]), "t: 0.5 1");
    }
}
