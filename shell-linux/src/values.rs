//! Values of any type that serde can describe, as messages in postcard's format.

use std::any::type_name;
use std::fmt;

use rondo_core::seam::Shell;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::vectors::sealed;
use crate::{Error, Status, Tag, Vectors};

/// Sends strings, maps, enums and anything else that has `Serialize` and `Deserialize`. It needs the
/// feature `serde`, and works on the simulator's communicators too.
///
/// ```
/// use rondo::{Tag, Values};
/// use std::collections::BTreeMap;
///
/// let world = rondo::init()?;
/// let ages = BTreeMap::from([("Ada".to_owned(), Some(36u8))]);
/// world.send_value(&ages, world.rank(), Tag(0))?;
/// let (copy, _): (BTreeMap<String, Option<u8>>, _) = world.recv_value(world.rank(), Tag(0))?;
/// assert_eq!(copy, ages);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The format does not describe itself. So both ends must use one type, and that may not rely on serde's
/// `untagged`, `tag`, `flatten` or `skip_serializing_if`. In a collective, a value that cannot be encoded
/// is an error both on its own rank and on those that it was meant for.
pub trait Values: sealed::Sealed {
    /// Sends one value.
    fn send_value<T: Serialize + ?Sized>(
        &self,
        value: &T,
        to: u32,
        tag: Tag,
    ) -> Result<(), ValueError>;

    /// Receives one value. A message that is not a `T` is received too, and gives an error.
    fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(T, Status), ValueError>;

    /// Replaces `value` by the root's.
    fn bcast_value<T: Serialize + DeserializeOwned>(
        &self,
        value: &mut T,
        root: u32,
    ) -> Result<(), ValueError>;

    /// Gives the root the value of each rank, and the others an empty vector.
    fn gather_values<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        root: u32,
    ) -> Result<Vec<T>, ValueError>;

    /// Gives every rank the value of each rank.
    fn allgather_values<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
    ) -> Result<Vec<T>, ValueError>;
}

impl<S: Shell> Values for rondo_core::Comm<'_, S> {
    fn send_value<T: Serialize + ?Sized>(
        &self,
        value: &T,
        to: u32,
        tag: Tag,
    ) -> Result<(), ValueError> {
        Ok(self.send(&encode(value)?, to, tag)?)
    }

    fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(T, Status), ValueError> {
        let (bytes, status) = self.recv_vec(from, tag)?;
        Ok((decode(&bytes, status.source)?, status))
    }

    fn bcast_value<T: Serialize + DeserializeOwned>(
        &self,
        value: &mut T,
        root: u32,
    ) -> Result<(), ValueError> {
        if self.is_root(root) {
            return with_encoded(value, |mut bytes| self.bcast_vec(&mut bytes, root));
        }
        let mut bytes = Vec::new();
        self.bcast_vec(&mut bytes, root)?;
        if root != rondo_core::InterComm::<S>::BESIDE_ROOT {
            *value = decode(&bytes, root)?;
        }
        Ok(())
    }

    fn gather_values<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        root: u32,
    ) -> Result<Vec<T>, ValueError> {
        decode_each(with_encoded(value, |bytes| self.gather_vec(&bytes, root))?)
    }

    fn allgather_values<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
    ) -> Result<Vec<T>, ValueError> {
        decode_each(with_encoded(value, |bytes| self.allgather_vec(&bytes))?)
    }
}

/// The first byte of a value. No bytes at all then mean a failure, even where the value is `()`.
const MARK: u8 = 0xd7;

fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, ValueError> {
    postcard::to_extend(value, vec![MARK])
        .map_err(|error| ValueError::Encode { name: type_name::<T>(), cause: explain(&error) })
}

/// Runs `collective` even if `value` cannot be encoded, so that no other rank is left waiting.
fn with_encoded<T: Serialize, R>(
    value: &T,
    collective: impl FnOnce(Vec<u8>) -> Result<R, Error>,
) -> Result<R, ValueError> {
    match encode(value) {
        Ok(bytes) => Ok(collective(bytes)?),
        Err(error) => collective(Vec::new()).map_err(Into::into).and(Err(error)),
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8], from: u32) -> Result<T, ValueError> {
    let cause = match bytes {
        [] => "it is empty, or that rank could not encode its value".into(),
        [MARK, encoded @ ..] => match postcard::take_from_bytes(encoded) {
            Ok((value, [])) => return Ok(value),
            Ok((_, rest)) => format!("{} bytes are left over", rest.len()),
            Err(error) => explain(&error),
        },
        _ => "it was not sent as a value".into(),
    };
    Err(ValueError::Decode { name: type_name::<T>(), from, cause })
}

fn decode_each<T: DeserializeOwned>(
    (bytes, counts): (Vec<u8>, Vec<usize>),
) -> Result<Vec<T>, ValueError> {
    let mut end = 0;
    let each = (0..).zip(counts).map(|(from, count)| {
        end += count;
        decode(&bytes[end - count..end], from)
    });
    each.collect()
}

fn explain(error: &postcard::Error) -> String {
    match error {
        postcard::Error::WontImplement | postcard::Error::SerializeSeqLengthUnknown => {
            "the type needs a format that describes itself, as `untagged`, `tag` and `flatten` do"
                .into()
        }
        other => other.to_string(),
    }
}

/// Why a call of [`Values`] has failed.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueError {
    /// The message or the collective itself has failed.
    Call(Error),
    /// A value cannot be encoded.
    #[non_exhaustive]
    Encode {
        /// The name of its type.
        name: &'static str,
        /// What is wrong.
        cause: String,
    },
    /// A message is not a value of the type that was asked for.
    #[non_exhaustive]
    Decode {
        /// The name of that type.
        name: &'static str,
        /// The rank that has sent the message.
        from: u32,
        /// What is wrong.
        cause: String,
    },
}

impl From<Error> for ValueError {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(error) => error.fmt(f),
            Self::Encode { name, cause } => write!(f, "cannot encode a {name}: {cause}"),
            Self::Decode { name, from, cause } => {
                write!(f, "the message from rank {from} is not a {name}: {cause}")
            }
        }
    }
}

rondo_core::impl_error!(ValueError);
