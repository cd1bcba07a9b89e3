//! Every size and choice at which behaviour changes, in one table.
//!
//! The table has a section for each part of the runtime. A row is written once, and gives the
//! typed field, its default, its parser and its line in `rondo info`.

pub(crate) mod kind;
mod number;
mod spelling;

use core::fmt::{self, Formatter};

pub use kind::{ShowBytes, parse_bytes};
#[doc(hidden)]
pub use number::Form;
pub(crate) use spelling::same_name;

/// One row of the table.
#[derive(Debug)]
pub struct Setting {
    pub(crate) name: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) meaning: &'static str,
    pub(crate) set: fn(&mut Settings, &str) -> Option<()>,
    pub(crate) show: fn(&Settings, &mut Formatter<'_>) -> fmt::Result,
    pub(crate) expected: fn(&mut Formatter<'_>) -> fmt::Result,
    pub(crate) set_nearest: fn(&mut Settings, &str) -> Option<()>,
    pub(crate) word: fn(i32) -> Option<&'static str>,
    pub(crate) is_for_launcher: bool,
}

impl Setting {
    /// The name, in lower case with underscores.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The unit or type of the value.
    pub fn unit(&self) -> &'static str {
        self.unit
    }

    /// What the setting does.
    pub fn meaning(&self) -> &'static str {
        self.meaning.trim_start()
    }

    /// Whether the launcher acts on it, so that it is fixed before a rank's first instruction.
    #[doc(hidden)]
    pub fn is_for_launcher(&self) -> bool {
        self.is_for_launcher
    }

    /// Its value in `settings`, in a form that reads back.
    pub fn value(&self, settings: &Settings) -> impl fmt::Display {
        fmt::from_fn(|f| (self.show)(settings, f))
    }

    /// A description of the valid values.
    pub fn expected(&self) -> impl fmt::Display {
        fmt::from_fn(self.expected)
    }

    /// The valid value that is nearest to what `text` spells, if any is near.
    pub fn nearest(&self, text: &str) -> Option<impl fmt::Display> {
        let mut settings = Settings::default();
        (self.set_nearest)(&mut settings, text.trim())?;
        Some(fmt::from_fn(move |f| (self.show)(&settings, f)))
    }

    /// Stores the value that `text` spells, and says whether it is a valid one.
    #[must_use]
    pub fn set(&self, settings: &mut Settings, text: &str) -> bool {
        (self.set)(settings, text.trim()).is_some()
    }
}

/// Defines a section, which is the field `$field` of [`Settings`]. A row is
/// `name: Type = default => kind;` under a doc comment that gives its meaning. If the launcher
/// acts on it, `, for launcher` follows the kind.
macro_rules! section {
    (
        $(#[$about:meta])*
        pub struct $section:ident in $field:ident {
            $(
                $(#[doc = $meaning:literal])+
                $name:ident: $type:ty = $default:expr => $kind:expr $(, for $reader:ident)?;
            )*
        }
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $section {
            $($(#[doc = $meaning])+ pub $name: $type,)*
        }

        impl Default for $section {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl $section {
            pub(crate) const ROWS: &[$crate::settings::Setting] = &[$($crate::settings::Setting {
                name: stringify!($name),
                unit: $crate::settings::unit_of::<$type, _>(&$kind),
                meaning: concat!($($meaning),+),
                set: |settings, text| {
                    settings.$field.$name = $crate::settings::kind::Kind::<$type>::parse(&$kind, text)?;
                    Some(())
                },
                set_nearest: |settings, text| {
                    settings.$field.$name = $crate::settings::kind::Kind::<$type>::nearest(&$kind, text)?;
                    Some(())
                },
                show: |settings, f| {
                    $crate::settings::kind::Kind::<$type>::show(&$kind, &settings.$field.$name, f)
                },
                expected: |f| $crate::settings::kind::Kind::<$type>::expected(&$kind, f),
                word: |number| $crate::settings::kind::Kind::<$type>::word(&$kind, number),
                is_for_launcher: is_for_launcher!($($reader)?),
            },)*];
        }
    };
}

macro_rules! is_for_launcher {
    () => {
        false
    };
    (launcher) => {
        true
    };
}

pub(crate) const fn unit_of<T, K: kind::Kind<T>>(_kind: &K) -> &'static str {
    K::UNIT
}

macro_rules! table {
    ($(#[doc = $about:literal] $field:ident: $section:ty,)*) => {
        /// A value for every setting. All ranks of a job must have the same.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Settings {
            $(#[doc = $about] pub $field: $section,)*
        }

        impl Settings {
            /// The name and rows of each section.
            pub const TABLE: &[(&str, &[Setting])] = &[$((stringify!($field), <$section>::ROWS),)*];
            /// What each section of [`Self::TABLE`] is about.
            #[doc(hidden)]
            pub const ABOUT: &[&str] = &[$($about.trim_ascii_start(),)*];
        }
    };
}

mod collectives;
mod connections;
mod files;
mod grid;
mod job;
mod network;
mod profile;
mod progress;
mod protocol;
mod windows;

pub use collectives::{Collectives, Placement, Preset};
pub use connections::Connections;
pub use files::Files;
pub use grid::Grid;
pub use job::{Bind, Job};
pub use network::{Network, NetworkWait, Transports};
pub use profile::{Profile, Text};
pub use progress::Progress;
pub use protocol::{Memory, Protocol};
pub use windows::Windows;

table! {
    /// Messages between the ranks of a node.
    protocol: Protocol,
    /// The sizes of the pools.
    memory: Memory,
    /// What moves while ranks are away from MPI.
    progress: Progress,
    /// The choice of collective algorithms.
    collectives: Collectives,
    /// The shape and placement of process grids.
    grid: Grid,
    /// One-sided communication.
    windows: Windows,
    /// MPI-IO.
    files: Files,
    /// Launching and watching a job.
    job: Job,
    /// Spawning processes, and connecting to other jobs.
    connections: Connections,
    /// Messages between nodes.
    network: Network,
    /// Profiling.
    profile: Profile,
}

impl Settings {
    /// Every row, section by section.
    pub fn rows() -> impl Iterator<Item = &'static Setting> {
        Self::TABLE.iter().flat_map(|(_, rows)| *rows)
    }

    /// The row with this name, in any case and with `-` or `_`.
    pub fn find(name: &str) -> Option<&'static Setting> {
        Self::rows().find(|row| same_name(row.name, name.trim()))
    }

    /// The row whose name is most like this one.
    pub fn nearest(name: &str) -> &'static Setting {
        let nearest = Self::rows().min_by_key(|row| spelling::distance(row.name, name.trim()));
        nearest.expect("the table has rows")
    }
}
