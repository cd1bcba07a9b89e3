//! The settings for profiling.

use core::fmt::{self, Formatter};

use super::kind::{Bytes, Choice, Count, Kind, Switch};
use crate::pmu::Source;

/// The most bytes in a setting that holds text.
pub(super) const TEXT_BYTES: usize = 512;

/// The value of a setting that holds text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(heapless::String<TEXT_BYTES>);

impl core::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Any text that fits, where the given word stands for the empty text.
pub(super) struct TextOr(pub &'static str);

impl Kind<Text> for TextOr {
    const UNIT: &'static str = "text";

    fn parse(&self, text: &str) -> Option<Text> {
        let text = if text.eq_ignore_ascii_case(self.0) { "" } else { text };
        text.try_into().ok().map(Text)
    }

    fn show(&self, value: &Text, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if value.is_empty() { self.0 } else { value })
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}, or up to {TEXT_BYTES} bytes of text", self.0)
    }
}

const SOURCES: Choice<Option<Source>> = Choice(&[
    ("auto", None),
    (Source::Perf.name(), Some(Source::Perf)),
    (Source::Msr.name(), Some(Source::Msr)),
    (Source::Step.name(), Some(Source::Step)),
    (Source::Time.name(), Some(Source::Time)),
]);

section! {
    /// The settings for profiling.
    pub struct Profile in profile {
        /// The directory in which each rank stores its profile. Naming one turns profiling on.
        profile_dir: Text = Text::default() => TextOr("none");
        /// Where counts come from. Left to itself it is perf, or time if there is no PMU.
        profile_source: Option<Source> = None => SOURCES;
        /// The groups and events to count, between commas. The default is the group BRANCH.
        profile_events: Text = Text::default() => TextOr("default");
        /// The memory in which each rank keeps the events of a timeline, 32 bytes for each. When it is
        /// full, further events are dropped. `rondo profile --trace` raises it from 0 to 8M.
        trace_memory: u64 = 0 => Bytes(0, 1 << 36);
        /// Under the source time, reads the clock around copies of up to inline_limit bytes too.
        /// Otherwise their few nanoseconds count as protocol.
        time_inline_copies: bool = false => Switch;
        /// The most instructions stepped between two calls in a region, or in a whole program. After
        /// as many, the rest of one call's protocol work is estimated.
        step_limit: u32 = 4 << 20 => Count(1, u32::MAX);
        /// The instructions stepped in one call's waits, and after which its further copies, or
        /// reductions, are estimated.
        step_loop_limit: u32 = 4 << 10 => Count(0, u32::MAX);
        /// The most `MPI_T` events that wait for their callbacks. Further ones are dropped.
        event_backlog: u32 = 64 << 10 => Count(1, u32::MAX);
    }
}
