//! Schedules for people to read: one rank's rounds as text, and all ranks' messages as a picture.

mod svg;

use std::fmt::{self, Formatter};

use rondo_core::schedule::{Call, Schedule};

use crate::cost::rounds;
pub use svg::{PictureError, svg};

/// One rank's scratch and its first `max_rounds` rounds, a step to a line.
///
/// ```
/// use rondo_core::schedule::{Call, Collective, Plan};
/// use rondo_core::settings::Collectives;
///
/// let mut call = Call::new(Collective::Bcast, 1, 2);
/// call.bytes = 64;
/// let text = rondo_sim::print::text(&call, Plan::select(&call, &Collectives::default()), 10);
/// assert_eq!(text.to_string(), "rank 1\n     0  output[0..64] = receive from 0\n");
/// ```
pub fn text(call: &Call, schedule: impl Schedule + Clone, max_rounds: usize) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        heading(f, call, schedule.scratch(call))?;
        for (number, round) in rounds(call, schedule.clone()).enumerate() {
            if number == max_rounds {
                return writeln!(f, "   ...  more rounds follow");
            }
            for (index, step) in round.iter().enumerate() {
                let label = if index == 0 { number.to_string() } else { String::new() };
                writeln!(f, "{label:>6}  {step}")?;
            }
        }
        Ok(())
    })
}

fn heading(f: &mut Formatter<'_>, call: &Call, scratch: u64) -> fmt::Result {
    write!(f, "rank {}", call.rank)?;
    if call.nodes.count() > 1 {
        write!(f, ", node {}", call.nodes.node(call.rank))?;
    }
    if scratch > 0 {
        write!(f, ", {scratch} bytes of scratch")?;
    }
    writeln!(f)
}
