//! The values of a system file: numbers with units, and choices.

use std::ops::RangeInclusive;

use cohesim_text::size::parse_capacity;

/// A value, or what was expected in its place.
pub(super) type Parsed<T> = Result<T, String>;

const KIB: f64 = 1024.0;
/// The longest delay in cycles, about a second. The limit keeps sums of delays far from overflow.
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

/// Parses a capacity. As usual for memories, `KB` means `KiB`.
pub(super) fn bytes(range: RangeInclusive<u64>) -> impl Fn(&str) -> Parsed<u64> {
    move |text| {
        let size = parse_capacity(text);
        let size = size.ok_or("expected a size with its unit, such as \"64 B\" or \"16 KiB\"")?;
        let (least, most) = (range.start(), range.end());
        Some(size)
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

/// Parses a percentage into a share from 0 to 1.
pub(super) fn percentage(text: &str) -> Parsed<f64> {
    let share = quantity(text, &[("%", 0.01)]).filter(|share| *share <= 1.0);
    share.ok_or_else(|| "expected a percentage such as \"51%\"".to_owned())
}

pub(super) fn name(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

/// A fixed-point time in cycles, with 32 bits of fraction so that rates need not divide the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ServiceTime(u64);

impl ServiceTime {
    pub fn at_rate(per_cycle: f64) -> Self {
        // Rounding down lets three requests of a third of a cycle each fit in one cycle.
        Self(((1u64 << 32) as f64 / per_cycle + 1e-3) as u64)
    }

    pub fn of_cycles(cycles: f64) -> Self {
        Self((cycles * (1u64 << 32) as f64) as u64)
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0 * u64::from(count))
    }

    /// The part of this time that is left after `other`.
    pub fn beyond(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The time in units of 2⁻³² cycles.
    pub fn fixed_point(self) -> u64 {
        self.0
    }

    /// The cycles that `count` requests or bytes take.
    pub fn cycles(self, count: u64) -> f64 {
        self.0 as f64 * count as f64 / (1u64 << 32) as f64
    }
}

/// The clock in whose cycles every time is counted.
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

    /// Parses a time, and rounds it to whole cycles.
    pub(super) fn cycles(self, least: u64) -> impl Fn(&str) -> Parsed<u64> {
        move |text| Ok(self.time(text, least)?.round() as u64)
    }

    /// Parses a time, and keeps its fraction of a cycle.
    pub(super) fn exact_cycles(self) -> impl Fn(&str) -> Parsed<ServiceTime> {
        move |text| Ok(ServiceTime::of_cycles(self.time(text, 0)?))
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

    /// Parses a bandwidth into the service time of one byte.
    pub(super) fn bandwidth(self) -> impl Fn(&str) -> Parsed<ServiceTime> {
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
            service_time(rate, "bytes")
        }
    }
}

/// Parses a rate into the service time of one event.
pub(super) fn rate(text: &str) -> Parsed<ServiceTime> {
    let rate = quantity(text, &[("/cycle", 1.0)]).ok_or("expected a rate such as \"4 /cycle\"")?;
    service_time(rate, "events")
}

fn service_time(rate: f64, what: &str) -> Parsed<ServiceTime> {
    if (1e-3..=1e6).contains(&rate) {
        Ok(ServiceTime::at_rate(rate))
    } else {
        Err(format!("expected from 0.001 to a million {what} a cycle"))
    }
}
