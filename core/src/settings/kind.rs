//! How the value of a setting is written.

use core::fmt::{self, Formatter};
use core::time::Duration;

use super::spelling::{distance, same_name};

/// A way to read and write the values of a setting.
pub(crate) trait Kind<T> {
    /// The unit or type, for the table of settings.
    const UNIT: &'static str;

    /// Reads a value whose surrounding white space has been removed.
    fn parse(&self, text: &str) -> Option<T>;

    /// The valid value to suggest for text that `parse` refuses.
    fn nearest(&self, _text: &str) -> Option<T> {
        None
    }

    /// Writes a value in a form that `parse` reads back.
    fn show(&self, value: &T, f: &mut Formatter<'_>) -> fmt::Result;

    /// Describes the valid values.
    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result;

    /// The word that `number` stands for: a choice from 0 up, or at [`NO_NUMBER`] the word of an [`Or`].
    fn word(&self, _number: i32) -> Option<&'static str> {
        None
    }
}

/// The number of a word such as `auto` or `never`.
pub(super) const NO_NUMBER: i32 = -1;

const UNITS: [(&str, u32); 4] = [("T", 40), ("G", 30), ("M", 20), ("K", 10)];

/// Reads a size such as `32768`, `32K`, `32 KiB`, `32kb` or `1.5M`. Every prefix is a power of
/// 1,024. A fraction needs a prefix, because `4.000` may mean 4,000, and must give whole bytes.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub fn parse_bytes(text: &str) -> Option<u64> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
    }
    let (whole, rest) = digits(text.trim());
    let (fraction, unit) = rest.strip_prefix('.').map_or(("0", rest), digits);
    let (number, unit): (u64, _) = (whole.parse().ok()?, unit.trim_start());
    let is = |text: &str, names: &[&str]| names.iter().any(|name| text.eq_ignore_ascii_case(name));
    if is(rest.trim_start(), &["", "b"]) {
        return Some(number);
    }
    let (prefix, rest) = unit.split_at_checked(1)?;
    let (_, shift) =
        UNITS.iter().find(|(name, _)| is(prefix, &[name]) && is(rest, &["", "b", "ib"]))?;
    let part = fraction.parse::<u64>().ok()?.checked_mul(1 << shift)?;
    let scale = 10u64.checked_pow(fraction.len() as u32).filter(|it| part.is_multiple_of(*it))?;
    number.checked_mul(1 << shift)?.checked_add(part / scale)
}

/// Shows a size with the largest prefix that divides it: `32K`, `1000`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct ShowBytes(pub u64);

impl fmt::Display for ShowBytes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, shift)| self.0 != 0 && self.0.trailing_zeros() >= *shift) {
            Some((name, shift)) => write!(f, "{}{name}", self.0 >> shift),
            None => write!(f, "{}", self.0),
        }
    }
}

/// A size between two bounds, both included.
pub(crate) struct Bytes(pub u64, pub u64);

impl Kind<u64> for Bytes {
    const UNIT: &'static str = "bytes";

    fn parse(&self, text: &str) -> Option<u64> {
        parse_bytes(text).filter(|value| (self.0..=self.1).contains(value))
    }

    fn nearest(&self, text: &str) -> Option<u64> {
        Some(parse_bytes(text)?.clamp(self.0, self.1))
    }

    fn show(&self, value: &u64, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", ShowBytes(*value))
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "a size from {} to {}", ShowBytes(self.0), ShowBytes(self.1))
    }
}

/// A whole number between two bounds, both included.
pub(crate) struct Count(pub u32, pub u32);

impl Kind<u32> for Count {
    const UNIT: &'static str = "count";

    fn parse(&self, text: &str) -> Option<u32> {
        u32::try_from(parse_bytes(text)?).ok().filter(|value| (self.0..=self.1).contains(value))
    }

    fn nearest(&self, text: &str) -> Option<u32> {
        Some(u32::try_from(parse_bytes(text)?).unwrap_or(u32::MAX).clamp(self.0, self.1))
    }

    fn show(&self, value: &u32, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{value}")
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from {} to {}", self.0, self.1)
    }
}

/// A time in whole milliseconds, up to a year. A number without a unit counts seconds.
pub(crate) struct Time;

impl Time {
    const MILLIS: [(&str, u128); 5] =
        [("h", 3_600_000), ("m", 60_000), ("min", 60_000), ("s", 1000), ("ms", 1)];
}

impl Kind<Duration> for Time {
    const UNIT: &'static str = "time";

    fn parse(&self, text: &str) -> Option<Duration> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = if unit.is_empty() { "s" } else { unit };
        let (_, scale) = Self::MILLIS.iter().find(|(name, _)| same_name(name, unit))?;
        let millis = number.trim_end().parse::<f64>().ok()? * *scale as f64;
        (1.0..=366.0 * 24.0 * 3.6e6)
            .contains(&millis)
            .then(|| Duration::from_millis((millis + 0.5) as u64))
    }

    fn show(&self, value: &Duration, f: &mut Formatter<'_>) -> fmt::Result {
        let millis = value.as_millis();
        let whole = Self::MILLIS.iter().find(|(_, scale)| millis.is_multiple_of(*scale));
        whole.map_or(Ok(()), |(name, scale)| write!(f, "{}{name}", millis / scale))
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a time from 1ms to a year, such as 90, 1.5s, 10m or 2h")
    }
}

/// On or off.
pub(crate) struct Switch;

impl Kind<bool> for Switch {
    const UNIT: &'static str = "switch";

    fn parse(&self, text: &str) -> Option<bool> {
        let among = |names: [&str; 4]| names.iter().any(|name| text.eq_ignore_ascii_case(name));
        let on = among(["on", "true", "yes", "1"]);
        (on || among(["off", "false", "no", "0"])).then_some(on)
    }

    fn show(&self, value: &bool, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if *value { "on" } else { "off" })
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("on or off")
    }

    fn word(&self, number: i32) -> Option<&'static str> {
        ["off", "on"].get(number as usize).copied()
    }
}

/// One of a list of names.
pub(crate) struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Kind<T> for Choice<T> {
    const UNIT: &'static str = "name";

    fn parse(&self, text: &str) -> Option<T> {
        self.0.iter().find(|(name, _)| same_name(name, text)).map(|(_, value)| *value)
    }

    fn nearest(&self, text: &str) -> Option<T> {
        self.0.iter().min_by_key(|(name, _)| distance(name, text)).map(|(_, value)| *value)
    }

    fn show(&self, value: &T, f: &mut Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .find(|(_, known)| known == value)
            .map_or(Ok(()), |(name, _)| f.write_str(name))
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, (name, _)) in self.0.iter().enumerate() {
            write!(f, "{}{name}", if index == 0 { "one of " } else { ", " })?;
        }
        Ok(())
    }

    /// A second name for a value has no number.
    fn word(&self, number: i32) -> Option<&'static str> {
        let is_first = |at: &usize| self.0[..*at].iter().all(|(_, it)| *it != self.0[*at].1);
        (0..self.0.len()).filter(is_first).nth(number as usize).map(|at| self.0[at].0)
    }
}

/// A value of another kind, or a word such as `auto` or `never` that stands for `None`.
pub(crate) struct Or<K>(pub &'static str, pub K);

impl<T, K: Kind<T>> Kind<Option<T>> for Or<K> {
    const UNIT: &'static str = K::UNIT;

    fn parse(&self, text: &str) -> Option<Option<T>> {
        if text.eq_ignore_ascii_case(self.0) { Some(None) } else { self.1.parse(text).map(Some) }
    }

    fn nearest(&self, text: &str) -> Option<Option<T>> {
        self.1.nearest(text).map(Some)
    }

    fn show(&self, value: &Option<T>, f: &mut Formatter<'_>) -> fmt::Result {
        match value {
            Some(value) => self.1.show(value, f),
            None => f.write_str(self.0),
        }
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}, or ", self.0)?;
        self.1.expected(f)
    }

    fn word(&self, number: i32) -> Option<&'static str> {
        if number == NO_NUMBER { Some(self.0) } else { self.1.word(number) }
    }
}
