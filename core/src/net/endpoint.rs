//! What a shell supplies: reliable datagrams, remote reads and remote writes, as network interfaces
//! offer them.

use crate::seam::Key;

/// An endpoint's own number for what went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i32);

/// The most bytes that an endpoint takes in one operation.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// In [`Endpoint::inject`].
    pub inject: usize,
    /// In a send, a read or a write.
    pub message: usize,
}

/// The end of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Completion {
    /// The number that it was started with. A failure of something else has none.
    pub operation: Option<u32>,
    /// For a receive, the bytes that came.
    pub result: Result<usize, Code>,
}

/// Reliable datagrams between world ranks. No method blocks.
///
/// One peer's datagrams take the posted receives in the order that they were sent, and wait if
/// there is none. Operations may complete in any order. Each has a number below
/// [`OPERATIONS`](super::OPERATIONS) that no other is using. A method that starts one returns
/// `Ok(false)` if it cannot do so now, and is called again after a [`poll`](Self::poll).
///
/// # Safety
/// An operation touches only the bytes that it was given, and none after its completion.
pub unsafe trait Endpoint {
    /// Asked once.
    fn sizes(&self) -> Sizes;

    /// Whether it may lose what it sends to a peer from which it has received nothing yet, as when both
    /// connect at once. Such a peer is then sent only greetings, until it answers. Asked once.
    fn needs_handshake(&self) -> bool {
        false
    }

    /// Names, once, the memory in which all sends and receives will lie.
    fn pin(&mut self, start: *mut u8, len: usize) -> Result<(), Code>;

    /// Sends a copy of `bytes`. There is no completion unless it fails.
    fn inject(&mut self, peer: u32, bytes: &[u8]) -> Result<bool, Code>;

    /// Starts a send.
    ///
    /// # Safety
    /// The bytes are pinned, and stay as they are until the completion.
    unsafe fn send(&mut self, operation: u32, peer: u32, bytes: *const [u8]) -> Result<bool, Code>;

    /// Posts a receive for a datagram from any peer.
    ///
    /// # Safety
    /// The bytes are pinned, and are left alone until the completion.
    unsafe fn receive(&mut self, operation: u32, into: *mut [u8]) -> Result<bool, Code>;

    /// Lets peers read a buffer until [`withdraw`](Self::withdraw).
    fn expose(&mut self, bytes: *const [u8]) -> Option<Key>;

    /// Lets peers both read and write a window's memory until [`withdraw`](Self::withdraw). The same
    /// bytes may be exposed more than once. Without this, a window's operations travel as packets.
    fn expose_writable(&mut self, _bytes: *mut [u8]) -> Option<Key> {
        None
    }

    /// Ends an exposure.
    fn withdraw(&mut self, key: Key);

    /// Starts to read from `offset` in a buffer that `peer` has exposed.
    ///
    /// # Safety
    /// `into` stays writable until the completion.
    unsafe fn read(
        &mut self,
        operation: u32,
        peer: u32,
        source: (Key, usize),
        into: *mut [u8],
    ) -> Result<bool, Code>;

    /// Starts to write at `offset` in memory that `peer` has exposed as writable. The completion
    /// must come only once the bytes are in that memory. An error means that nothing was written.
    ///
    /// # Safety
    /// `from` stays as it is until the completion.
    unsafe fn write(
        &mut self,
        _operation: u32,
        _peer: u32,
        _target: (Key, usize),
        _from: *const [u8],
    ) -> Result<bool, Code> {
        Err(Code(0))
    }

    /// Advances all operations, and writes some completions. Returns how many.
    fn poll(&mut self, completions: &mut [Completion]) -> usize;
}
