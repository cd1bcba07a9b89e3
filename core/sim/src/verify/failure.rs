//! What the verifier reports.

use std::fmt::{self, Formatter};

use crate::case::{Case, CaseError};

/// The kind of fault in a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The case itself describes no call.
    BadCase,
    /// A step names a rank that does not exist, or its own.
    BadPeer,
    /// A span lies outside its buffer.
    OutOfBounds,
    /// A span of a reduction cuts an element.
    CutElement,
    /// A step writes to a buffer that must stay as it is.
    ReadOnly,
    /// A step writes bytes that are in use in the same round.
    Conflict,
    /// A step reads bytes that nothing has written.
    Undefined,
    /// Spans that belong together differ in length, or operands in position.
    Mismatch,
    /// Some ranks would wait for ever if no message were buffered.
    Deadlock,
    /// A result is missing, or is not what MPI defines.
    WrongResult,
    /// Ranks compute different expressions, so their floating-point results could differ.
    Diverges,
    /// A rank leaves a barrier without having heard that every other has entered it.
    LeftEarly,
    /// The schedule does not end, or pushes steps as it ends.
    BadEnd,
}

/// A counterexample.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of fault.
    pub fault: Fault,
    /// The call that shows it.
    pub case: Box<Case>,
    /// Where it happens, and what.
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:\n  {}", self.case, self.detail.replace('\n', "\n  "))
    }
}

rondo_core::impl_error!(Failure);

/// A failure on its way up, which gathers context.
pub(crate) struct Finding(pub Fault, pub String);

impl Finding {
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self(self.0, format!("{place}: {}", self.1))
    }

    pub fn in_case(self, case: &Case) -> Failure {
        Failure { fault: self.0, case: Box::new(case.clone()), detail: self.1 }
    }
}

impl From<CaseError> for Finding {
    fn from(error: CaseError) -> Self {
        Self(Fault::BadCase, error.to_string())
    }
}

/// Returns a [`Finding`] unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $fault:ident, $($detail:tt)+) => {
        if !$holds {
            return Err(Finding(Fault::$fault, format!($($detail)+)));
        }
    };
}
pub(super) use ensure;
