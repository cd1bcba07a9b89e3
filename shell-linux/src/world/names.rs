//! The names that a program gives its communicators (MPI 4.1, 7.8).

use std::collections::BTreeMap;
use std::sync::Mutex;

use rondo_core::runtime::Context;

use crate::Comm;
use crate::thread::lock;

/// No context is used twice, so a name that outlasts its communicator never stands for another.
static NAMES: Mutex<BTreeMap<Context, String>> = Mutex::new(BTreeMap::new());

pub(super) fn name_of(context: Context) -> String {
    lock(&NAMES).get(&context).cloned().unwrap_or_default()
}

mod sealed {
    #[expect(unnameable_types, reason = "it seals")]
    pub trait Sealed {}

    impl Sealed for crate::Comm {}
}

/// Names for communicators, which deadlock reports and profiles show.
///
/// ```
/// use rondo::Named;
///
/// let world = rondo::init()?;
/// let solver = world.dup()?;
/// solver.set_name("solver");
/// assert_eq!(solver.name(), "solver");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Named: sealed::Sealed {
    /// Names it on this rank only. A duplicate does not inherit the name. A profile shows the name that
    /// it had at the first call from each place, so give one before using it.
    ///
    /// The name is kept until the process ends, or until an empty one replaces it.
    fn set_name(&self, name: &str);

    /// The name that [`set_name`](Self::set_name) has given it, or else an empty one.
    fn name(&self) -> String;
}

impl Named for Comm {
    fn set_name(&self, name: &str) {
        let (mut names, context) = (lock(&NAMES), self.raw().1.context());
        match name {
            "" => names.remove(&context),
            name => names.insert(context, name.into()),
        };
    }

    fn name(&self) -> String {
        name_of(self.raw().1.context())
    }
}
