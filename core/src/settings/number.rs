//! Settings as numbers, which is how a tool reads and writes control variables.
//!
//! A number is turned into the setting's text and back, so it has the same bounds as text has.

use core::fmt::Write;

use super::kind::{Kind, NO_NUMBER, Time};
use super::profile::TEXT_BYTES;
use super::{Setting, Settings, parse_bytes};

/// What a setting's number means. In each form, -1 is a word such as `auto`, if the setting has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A size.
    Bytes,
    /// A whole number of 32 bits.
    Count,
    /// A time.
    Milliseconds,
    /// The position of a word among the choices. `off` is 0, and `on` is 1.
    Choice,
    /// It has no number, and its text has at most so many bytes.
    Text(usize),
}

/// Room for any number and any choice.
type Spelled = heapless::String<64>;

#[doc(hidden)]
impl Setting {
    /// What its number means.
    pub fn form(&self) -> Form {
        match self.unit {
            _ if (self.word)(0).is_some() => Form::Choice,
            "bytes" => Form::Bytes,
            "count" => Form::Count,
            Time::UNIT => Form::Milliseconds,
            _ => Form::Text(TEXT_BYTES),
        }
    }

    /// The numbers that stand for words, in order, each with its word.
    pub fn words(&self) -> impl Iterator<Item = (i32, &'static str)> + use<> {
        let word = self.word;
        let numbered = move |number| Some((number, word(number)?));
        numbered(NO_NUMBER).into_iter().chain((0..).map_while(numbered))
    }

    /// Its number in `settings`, unless it is text.
    pub fn number(&self, settings: &Settings) -> Option<i64> {
        let mut text = Spelled::new();
        write!(text, "{}", self.value(settings)).ok()?;
        let word = self.words().find(|(_, word)| *word == text);
        match (self.form(), word) {
            (Form::Text(_), _) => None,
            (_, Some((number, _))) => Some(number.into()),
            (Form::Milliseconds, _) => Time.parse(&text)?.as_millis().try_into().ok(),
            _ => parse_bytes(&text)?.try_into().ok(),
        }
    }

    /// The text that `number` stands for, if any. [`Setting::set`] may still find it out of bounds.
    pub fn spell(&self, number: i64) -> Option<impl AsRef<str> + use<>> {
        let mut text = Spelled::new();
        match (self.form(), number.try_into().ok().and_then(self.word)) {
            (Form::Text(_), _) | (Form::Choice, None) => return None,
            (_, Some(word)) => text.write_str(word),
            (Form::Milliseconds, None) => write!(text, "{number}ms"),
            (_, None) => write!(text, "{number}"),
        }
        .ok()?;
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(row: &Setting, settings: &mut Settings, number: i64) -> bool {
        row.spell(number).is_some_and(|text| row.set(settings, text.as_ref()))
    }

    #[test]
    fn every_default_and_every_word_reads_back() {
        for row in Settings::rows().filter(|row| !matches!(row.form(), Form::Text(_))) {
            let mut settings = Settings::default();
            let default = row.number(&settings).expect(row.name);
            for number in row.words().map(|(number, _)| number.into()).chain([default]) {
                assert!(write(row, &mut settings, number), "{} = {number}", row.name);
                assert_eq!(row.number(&settings), Some(number), "{}", row.name);
            }
            assert!(!write(row, &mut settings, -2) && !write(row, &mut settings, i64::MAX));
            assert_eq!(settings, Settings::default(), "{}", row.name);
        }
    }

    #[test]
    fn only_text_has_no_number_and_every_choice_has_words() {
        for row in Settings::rows() {
            assert_eq!(row.form() == Form::Choice, ["name", "switch"].contains(&row.unit));
            let is_text = matches!(row.form(), Form::Text(_));
            assert_eq!(row.number(&Settings::default()).is_none(), is_text, "{}", row.name);
        }
    }
}
