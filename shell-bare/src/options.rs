//! The boot loader's command line: `[IMAGE] NAME=VALUE... [-- ARGUMENT...]`.

use core::fmt;

use rondo_core::settings::{Setting, Settings, ShowBytes, parse_bytes};

const K: u64 = 1 << 10;
const M: u64 = 1 << 20;

/// The most bytes in a command line.
pub(crate) const MAX_LINE: usize = 2048;
/// The most cores that are started.
pub(crate) const MAX_RANKS: usize = 1024;
const MIN_STACK: u64 = 128 * K;
const MAX_STACK: u64 = 1024 * M;

/// All that can be chosen at boot.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Options {
    pub settings: Settings,
    /// How many cores to use, unless all.
    pub ranks: Option<usize>,
    pub stack_size: usize,
}

/// What is wrong with a word of the command line.
#[derive(Debug)]
pub(crate) enum Fault<'a> {
    NoValue(&'a str),
    Unknown(&'a str),
    NeedsLinux(&'static Setting),
    Invalid(&'static Setting, &'a str),
    Ranks(&'a str),
    StackSize(&'a str),
}

impl Default for Options {
    /// There is no lazily committed memory here, so the pools are far smaller than on Linux.
    fn default() -> Self {
        let mut settings = Settings::default();
        let pools = &mut settings.memory;
        (pools.max_requests, pools.max_envelopes) = (4096, 4096);
        (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (M, 4 * M, M);
        // A rendezvous is one plain copy here, so it pays from a smaller size.
        (settings.protocol.eager_limit, settings.protocol.single_copy_min) = (M / 16, Some(0));
        Self { settings, ranks: None, stack_size: M as usize }
    }
}

impl Options {
    /// Applies the words before `--`.
    pub(crate) fn read<'a>(&mut self, line: &'a str) -> Result<(), Fault<'a>> {
        let mut words = words(line).take_while(|&word| word != "--").peekable();
        // QEMU puts the image's path first, and GRUB does not.
        words.next_if(|&word| !word.contains('=') && Settings::find(word).is_none());
        words.try_for_each(|word| self.set(word))
    }

    /// Applies one `NAME=VALUE`.
    pub(crate) fn set<'a>(&mut self, word: &'a str) -> Result<(), Fault<'a>> {
        let (name, value) = word.split_once('=').ok_or(Fault::NoValue(word))?;
        let within = |least, most| {
            parse_bytes(value).filter(|value| (least..=most).contains(value)).map(|x| x as usize)
        };
        if is(name, "ranks") {
            self.ranks = Some(within(1, MAX_RANKS as u64).ok_or(Fault::Ranks(value))?);
        } else if is(name, "stack_size") {
            self.stack_size = within(MIN_STACK, MAX_STACK).ok_or(Fault::StackSize(value))?;
        } else {
            let row = Settings::find(name).ok_or(Fault::Unknown(name))?;
            if needs_linux(row) {
                return Err(Fault::NeedsLinux(row));
            }
            row.set(&mut self.settings, value).then_some(()).ok_or(Fault::Invalid(row, value))?;
        }
        Ok(())
    }
}

/// The words after `--`.
pub(crate) fn arguments(line: &str) -> impl Iterator<Item = &str> + Clone {
    words(line).skip_while(|&word| word != "--").skip(1)
}

/// Splits at white space, except within a word in double quotes, which is how GRUB passes one.
fn words(mut line: &str) -> impl Iterator<Item = &str> + Clone {
    core::iter::from_fn(move || {
        let text = Some(line.trim_start()).filter(|text| !text.is_empty())?;
        let quoted = text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let word;
        (word, line) = quoted.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        Some(word)
    })
}

fn is(typed: &str, name: &str) -> bool {
    let fold = |c: char| if c == '-' { '_' } else { c.to_ascii_lowercase() };
    typed.trim().chars().map(fold).eq(name.chars())
}

/// Whether a setting is about processes, sleeping, files or networks.
fn needs_linux(row: &Setting) -> bool {
    let of_linux = |(section, rows): &(&str, &[Setting])| {
        ["job", "network", "profile"].contains(section)
            && rows.iter().any(|other| other.name() == row.name())
    };
    match row.name() {
        "check_collectives" => false,
        "spin_time" | "sleep_after" | "node_buffer_memory" | "retained_memory" => true,
        _ => Settings::TABLE.iter().any(of_linux),
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoValue(word) => {
                write!(f, "{word:?} is not NAME=VALUE; the program's own arguments go after --")
            }
            Self::Unknown(name) => write!(
                f,
                "there is no setting {name:?}; the nearest is {}, and this shell adds ranks and \
                 stack_size",
                Settings::nearest(name).name()
            ),
            Self::NeedsLinux(row) => {
                write!(f, "{} has no meaning without an operating system", row.name())
            }
            Self::Invalid(row, value) => {
                write!(f, "{} cannot be {value:?}: it must be {}", row.name(), row.expected())
            }
            Self::Ranks(value) => {
                write!(f, "ranks cannot be {value:?}: it must be from 1 to {MAX_RANKS}")
            }
            Self::StackSize(value) => write!(
                f,
                "stack_size cannot be {value:?}: it must be a size from {} to {}",
                ShowBytes(MIN_STACK),
                ShowBytes(MAX_STACK)
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Options, String> {
        let mut options = Options::default();
        options.read(line).map_err(|fault| fault.to_string()).and(Ok(options))
    }

    #[test]
    fn a_line_means_the_same_however_it_is_typed() {
        let mut expected = Options { ranks: Some(3), stack_size: 2 << 20, ..Options::default() };
        expected.settings.protocol.eager_limit = 32768;
        for line in [
            "eager_limit=32K ranks=3 stack_size=2M",
            "/boot/image  EAGER-LIMIT=32768\tRanks=3 Stack-Size=2mb\r\n",
            "\"eager_limit = 32 KiB\" ranks=8 ranks=3 stack_size=2097152 -- ranks=5 more",
        ] {
            assert_eq!(read(line).as_ref(), Ok(&expected), "{line}");
        }
        assert_eq!(read(""), Ok(Options::default()));
    }

    #[test]
    fn a_bad_word_is_named() {
        for (line, message) in [
            ("eager_limit 32K", "\"eager_limit\" is not NAME=VALUE"),
            ("eager_limit=32 K", "\"K\" is not NAME=VALUE"),
            ("eager_limt=1", "the nearest is eager_limit"),
            ("eager_limit=lots", "eager_limit cannot be \"lots\": it must be a size"),
            ("timeout=5s", "timeout has no meaning without an operating system"),
            ("ranks=0", "from 1 to 1024"),
            ("stack_size=4K", "from 128K to 1G"),
        ] {
            let fault = read(line).unwrap_err();
            assert!(fault.contains(message), "{line}: {fault}");
        }
    }

    #[test]
    fn the_arguments_follow_the_first_separator() {
        assert!(arguments("image a=1 -- x \"y z\" \"\" -- \"w").eq(["x", "y z", "", "--", "\"w"]));
        assert_eq!(arguments("image a=1").count(), 0);
    }
}
