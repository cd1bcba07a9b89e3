//! The traits through which a shell supplies what the core cannot do for itself.

mod helper;
mod probe;
mod transport;
mod wait;
mod window;

pub use helper::{Helper, Presence, Rest};
pub(crate) use helper::{count, state};
#[doc(hidden)]
pub use probe::{Milestone, Observation, Role, Traced};
pub use probe::{NoProbe, Phase, Probe};
pub(crate) use transport::LENT;
pub use transport::{
    Arrival, Claims, Fetch, Header, Key, Limits, MIN_FRAGMENT, SMALL_PAYLOAD, Transport,
};
pub use wait::{Idle, Spin, Waiter};
pub use window::{NetworkMemory, NodeMemory, RemoteCopy};

/// Names a shell's choice for each seam.
pub trait Shell {
    /// How packets move.
    type Transport: Transport;
    /// How a rank waits.
    type Waiter: Waiter;
    /// Who is told where the time goes. The engine keeps a copy, so this is usually a reference.
    type Probe: Probe + Copy;

    /// The socket and shared cache that this rank runs in, for placing grids. The node is ignored.
    fn locate() -> crate::grid::Location {
        crate::grid::Location::default()
    }

    /// The piece of a kind of hardware that this rank stays in, by a number that no other such piece
    /// of its node has. It is asked about the kinds that [`Shell::locate`] leaves out.
    fn piece(_kind: crate::grid::Hardware) -> Option<u32> {
        None
    }
}
