//! The ways in which `perf`, libpfm, LIKWID and the manuals spell an event.

use super::{Error, EventSelect, Flags, Model, Quantity, Vendor, letters, same_letters};

impl EventSelect {
    /// Reads an event, in any letter case:
    ///
    /// - a name of the model's table, or of a portable quantity that one event counts;
    /// - `r10c7`, of which `perf` takes only the fields that say what is counted;
    /// - `0x4110c7`, a whole word;
    /// - `cpu/event=0xc7,umask=0x10/`, `cpu/NAME/` or `cpu_core/NAME:u/`.
    ///
    /// Modifiers follow a colon or the last slash: `u` and `k` for the privilege levels, `e` for
    /// edge, `i` for invert, `t` for AnyThread, `g` for guest, and `c=N` for the threshold.
    pub fn parse(text: &str, model: &'static Model) -> Result<Self, Error> {
        let (text, mut added) = Self::default().modify_from_end(text.trim(), model)?;
        let select = match text.split_once('/') {
            Some((_pmu, rest)) => {
                let (terms, modifiers) = rest.rsplit_once('/').ok_or(Error::Syntax)?;
                added = added.modify(modifiers, model).ok_or(Error::Syntax)??;
                terms.split(',').try_fold(Self::default(), |select, term| {
                    let (term, more) = added.modify_from_end(term.trim(), model)?;
                    added = more;
                    Ok(Self(select.0 | Self::from_term(term, model)?.0))
                })?
            }
            None => Self::from_word(text, model)?,
        };
        let select = select.with(added.flags());
        Ok(if added.cmask() == 0 { select } else { select.with_cmask(added.cmask()) })
    }

    /// Applies the modifiers that follow colons at the end of `text`, and gives what is left.
    fn modify_from_end<'a>(
        mut self,
        mut text: &'a str,
        model: &Model,
    ) -> Result<(&'a str, Self), Error> {
        while let Some((before, last)) = text.rsplit_once(':')
            && !last.contains('/')
            && let Some(modified) = self.modify(last, model)
        {
            (text, self) = (before, modified?);
        }
        Ok((text, self))
    }

    /// Applies the modifiers in `text`, or gives `None` if it is something else.
    fn modify(self, text: &str, model: &Model) -> Option<Result<Self, Error>> {
        if let Some((key, value)) = text.split_once('=') {
            if same_letters(key, "c") || same_letters(key, "cmask") {
                return Some(field("threshold", value, 0xff).map(|n| self.with_cmask(n as u8)));
            }
            let flags = flags(key, model)?;
            return Some(
                field("flag", value, 1).map(|on| if on == 1 { self.with(flags) } else { self }),
            );
        }
        Some(Ok(self.with(flags(text, model)?)))
    }

    /// Reads one of the terms between `perf`'s slashes.
    fn from_term(term: &str, model: &'static Model) -> Result<Self, Error> {
        let (key, value) = term.split_once('=').unwrap_or((term, "1"));
        let is = |name| same_letters(key, name);
        let flag = |flag: Flags| Ok(Self(field("flag", value, 1)? * flag.bits()));
        let most_code = if model.vendor() == Vendor::Amd { 0xfff } else { 0xff };
        match key {
            _ if is("event") => Ok(Self::new(field("event code", value, most_code)? as u16, 0)),
            _ if is("umask") => Ok(Self::new(0, field("umask", value, 0xff)? as u8)),
            _ if is("cmask") => Ok(Self(0).with_cmask(field("threshold", value, 0xff)? as u8)),
            _ if is("config") => Ok(Self(field("config", value, u64::MAX)?).without_control()),
            _ if is("edge") => flag(Flags::EDGE),
            _ if is("inv") => flag(Flags::INVERT),
            _ if is("any") => flag(Flags::ANY_THREAD),
            _ if ["name", "period", "metric-id", "percore"].into_iter().any(is) => {
                Ok(Self::default())
            }
            _ => Self::from_word(term, model),
        }
    }

    /// Reads a name or a number.
    fn from_word(word: &str, model: &'static Model) -> Result<Self, Error> {
        if let Some(event) = model.event_named(word) {
            return Ok(event.select());
        }
        if let Some(quantity) = Quantity::named(word) {
            return Ok(model.event_for(quantity)?.select());
        }
        let is_hex = |digits: &&str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let raw = word.strip_prefix(['r', 'R']).map(|rest| without_0x(rest).unwrap_or(rest));
        if let Some(digits) = raw.or(without_0x(word)).filter(is_hex) {
            let number = u64::from_str_radix(digits, 16);
            let select = Self(number.map_err(|_| Error::Field("word", u64::MAX))?);
            return Ok(if raw.is_some() { select.without_control() } else { select });
        }
        let is_flop_event = letters(word).take(7).eq(letters("fp_arith"));
        Err(match word {
            _ if is_flop_event && model.is_haswell() => Error::NoFlopEvents(model),
            _ if word.is_empty() || word.contains(['=', ',', ' ']) => Error::Syntax,
            _ => Error::UnknownEvent(model),
        })
    }
}

/// The flags for a run of modifier letters.
fn flags(text: &str, model: &Model) -> Option<Flags> {
    text.bytes().try_fold(Flags::empty(), |flags, letter| {
        let flag = match letter.to_ascii_lowercase() {
            b'u' => Flags::USR,
            b'k' => Flags::OS,
            b'e' => Flags::EDGE,
            b'i' => Flags::INVERT,
            b't' => Flags::ANY_THREAD,
            b'g' if model.vendor() == Vendor::Amd => Flags::GUEST,
            // The rest of perf's letters are about sampling and scheduling.
            b'g' | b'h' | b'p' | b's' | b'd' | b'w' | b'b' => Flags::empty(),
            _ => return None,
        };
        Some(flags | flag)
    })
}

fn without_0x(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or(text.strip_prefix("0X"))
}

/// Reads the value of a field, in decimal or with `0x`.
fn field(name: &'static str, text: &str, most: u64) -> Result<u64, Error> {
    let text = text.trim();
    let number = without_0x(text).map_or(text.parse(), |digits| u64::from_str_radix(digits, 16));
    number.ok().filter(|number| *number <= most).ok_or(Error::Field(name, most))
}
