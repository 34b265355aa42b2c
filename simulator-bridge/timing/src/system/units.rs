//! The values of a system file: numbers with units, and choices.

use std::ops::RangeInclusive;

use crate::server::Cost;

/// A value, or what was expected in its place.
pub(super) type Parsed<T> = Result<T, String>;

const KIB: f64 = 1024.0;
/// About a second at a GPU's clock. It keeps every sum of delays far from overflow.
const LONGEST: f64 = 1e9;

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(end.unwrap_or(text.len()));
    let unit: String = unit.split_whitespace().collect();
    // `Gb` is gigabits.
    let bits = unit.contains('b') && unit.contains(char::is_uppercase);
    let known = units
        .iter()
        .find(|known| known.0.eq_ignore_ascii_case(&unit) && !bits)?;
    Some(number.parse::<f64>().ok()? * known.1)
}

pub(super) fn count(range: RangeInclusive<u32>) -> impl Fn(&str) -> Parsed<u32> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        let (least, most) = (range.start(), range.end());
        number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
    }
}

/// A capacity. As usual for memories, `KB` means `KiB`.
pub(super) fn bytes(range: RangeInclusive<u64>) -> impl Fn(&str) -> Parsed<u64> {
    let mut units = vec![("B", 1.0)];
    let names = [
        ["K", "KB", "KiB"],
        ["M", "MB", "MiB"],
        ["G", "GB", "GiB"],
        ["T", "TB", "TiB"],
    ];
    for (names, power) in names.into_iter().zip(1..) {
        units.extend(names.map(|name| (name, KIB.powi(power))));
    }
    move |text| {
        let size = quantity(text, &units).filter(|size| size.fract() == 0.0);
        let size = size.ok_or("expected a size with its unit, such as \"64 B\" or \"16 KiB\"")?;
        let (least, most) = (range.start(), range.end());
        Some(size as u64)
            .filter(|size| range.contains(size))
            .ok_or_else(|| format!("expected from {least} to {most} bytes"))
    }
}

pub(super) fn power_of_two_bytes(range: RangeInclusive<u64>) -> impl Fn(&str) -> Parsed<u64> {
    let bytes = bytes(range);
    move |text| match bytes(text)? {
        size if size.is_power_of_two() => Ok(size),
        _ => Err("expected a power of two".to_owned()),
    }
}

pub(super) fn choice<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let found = choices.iter().find(|it| it.0.eq_ignore_ascii_case(text));
        found.map(|it| it.1).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|it| it.0).collect();
            format!("expected one of {}", names.join(", "))
        })
    }
}

/// A share from 0 to 1.
pub(super) fn percentage(text: &str) -> Parsed<f64> {
    let share = quantity(text, &[("%", 0.01)]).filter(|share| *share <= 1.0);
    share.ok_or_else(|| "expected a percentage such as \"51%\"".to_owned())
}

pub(super) fn name(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

/// The clock by which everything is counted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clock {
    pub gigahertz: f64,
}

impl Clock {
    pub(super) fn parse(text: &str) -> Parsed<Self> {
        quantity(text, &[("GHz", 1.0), ("MHz", 1e-3)])
            .filter(|gigahertz| (1e-3..=1e3).contains(gigahertz))
            .map(|gigahertz| Self { gigahertz })
            .ok_or_else(|| "expected a frequency from \"1 MHz\" to \"1000 GHz\"".to_owned())
    }

    pub fn nanoseconds(self, cycles: f64) -> f64 {
        cycles / self.gigahertz
    }

    /// A time, rounded to whole cycles.
    pub(super) fn cycles(self, least: u64) -> impl Fn(&str) -> Parsed<u64> {
        move |text| Ok(self.time(text, least)?.round() as u64)
    }

    /// A time, with its fraction of a cycle.
    pub(super) fn exact_cycles(self) -> impl Fn(&str) -> Parsed<Cost> {
        move |text| Ok(Cost::of_cycles(self.time(text, 0)?))
    }

    fn time(self, text: &str, least: u64) -> Parsed<f64> {
        let nanosecond = self.gigahertz;
        let units = [
            ("cycle", 1.0),
            ("cycles", 1.0),
            ("ns", nanosecond),
            ("us", nanosecond * 1e3),
            ("µs", nanosecond * 1e3),
            ("ms", nanosecond * 1e6),
        ];
        let cycles = quantity(text, &units)
            .ok_or("expected a time with its unit, such as \"10 cycles\" or \"5 ns\"")?;
        Some(cycles)
            .filter(|cycles| (least as f64..=LONGEST).contains(&cycles.round()))
            .ok_or_else(|| format!("expected from {least} to {LONGEST} cycles"))
    }

    /// The cost of one byte.
    pub(super) fn bandwidth(self) -> impl Fn(&str) -> Parsed<Cost> {
        let byte_a_second = 1e-9 / self.gigahertz;
        move |text| {
            let units = [
                ("B/cycle", 1.0),
                ("MB/s", byte_a_second * 1e6),
                ("GB/s", byte_a_second * 1e9),
                ("TB/s", byte_a_second * 1e12),
                ("MiB/s", byte_a_second * KIB.powi(2)),
                ("GiB/s", byte_a_second * KIB.powi(3)),
                ("TiB/s", byte_a_second * KIB.powi(4)),
            ];
            let rate = quantity(text, &units)
                .ok_or("expected bytes in a unit of time, such as \"32 GB/s\" or \"64 B/cycle\"")?;
            cost(rate, "bytes")
        }
    }
}

/// The cost of one event.
pub(super) fn rate(text: &str) -> Parsed<Cost> {
    let rate = quantity(text, &[("/cycle", 1.0)]).ok_or("expected a rate such as \"4 /cycle\"")?;
    cost(rate, "events")
}

fn cost(rate: f64, what: &str) -> Parsed<Cost> {
    if (1e-3..=1e6).contains(&rate) {
        Ok(Cost::at_rate(rate))
    } else {
        Err(format!("expected from 0.001 to a million {what} a cycle"))
    }
}
