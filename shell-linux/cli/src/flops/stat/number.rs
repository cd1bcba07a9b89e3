//! Numbers as perf prints them in any locale.

const GROUP_MARKS: [char; 6] = [',', '.', ' ', '\'', '’', '_'];

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn decimal(text: &str) -> Option<f64> {
    let is_plain =
        text.trim().chars().all(|letter| letter.is_ascii_digit() || ".,".contains(letter));
    text.trim().replace(',', ".").parse().ok().filter(|number: &f64| is_plain && number.is_finite())
}

/// A count has no fraction, so `1.234` and `1,234` are the same. JSON adds six decimals.
pub(super) fn whole_number(text: &str) -> Option<u64> {
    let is_decimals = |digits: &str| {
        digits.bytes().all(|digit| digit.is_ascii_digit())
            && (digits.len() == 6 || (digits.len() < 3 && digits.trim_matches('0').is_empty()))
    };
    let text = text
        .rsplit_once(['.', ','])
        .filter(|(_, last)| is_decimals(last))
        .map_or(text, |(whole, _)| whole);
    let groups: Vec<_> =
        text.split(text.chars().find(|mark| GROUP_MARKS.contains(mark)).unwrap_or(',')).collect();
    // India groups by two above the thousands.
    let is_grouped = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && last.len() == 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_grouped)
}
