//! Jobs of several nodes.
//!
//! A shell implements [`Endpoint`] on its network. [`Datagrams`] makes a transport of that, and
//! [`Routed`] puts it beside the transport that reaches the ranks of this node.

mod contact;
mod copies;
mod datagrams;
mod endpoint;
mod flows;
mod frame;
mod inbound;
mod links;
mod neighbours;
#[doc(hidden)]
pub mod nic;
mod outbound;
mod routed;

pub use datagrams::{Datagrams, Fault, OPERATIONS, Traffic};
pub use endpoint::{Code, Completion, Endpoint, Sizes};
pub use routed::Routed;
