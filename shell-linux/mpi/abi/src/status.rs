//! The layout of `MPI_Status`, which Fortran sees as five integers.

/// `MPI_Status`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Status {
    bytes_low: u32,
    /// The rest of the byte count, above one bit that says whether the request was cancelled.
    bytes_high: u32,
    /// `MPI_SOURCE`
    pub source: i32,
    /// `MPI_TAG`
    pub tag: i32,
    /// `MPI_ERROR`
    pub error: i32,
}

impl Status {
    /// The status of a null or inactive request (MPI 4.1, 3.7.3).
    pub const EMPTY: Self = Self::new(crate::ANY_SOURCE, crate::ANY_TAG, 0, false);
    /// The status of a receive from `MPI_PROC_NULL` (MPI 4.1, 3.10).
    pub const PROC_NULL: Self = Self::new(crate::PROC_NULL, crate::ANY_TAG, 0, false);

    /// A status without an error.
    #[inline]
    pub const fn new(source: i32, tag: i32, bytes: u64, cancelled: bool) -> Self {
        let bytes_high = ((bytes >> 32) as u32) << 1 | cancelled as u32;
        Self { bytes_low: bytes as u32, bytes_high, source, tag, error: crate::SUCCESS }
    }

    /// How many bytes arrived.
    #[inline]
    pub fn bytes(&self) -> u64 {
        u64::from(self.bytes_high >> 1) << 32 | u64::from(self.bytes_low)
    }

    /// Whether the request was cancelled.
    #[inline]
    pub fn cancelled(&self) -> bool {
        self.bytes_high & 1 == 1
    }

    /// Changes the two fields that C cannot reach.
    pub fn set_hidden(&mut self, bytes: u64, cancelled: bool) {
        *self = Self { error: self.error, ..Self::new(self.source, self.tag, bytes, cancelled) };
    }
}
