//! The call that made a type, kept so that a program can decode it (MPI 4.1, 5.1.13).

use rondo_abi::*;
use rondo_core::datatype::Datatype;

use super::Type;
use crate::frame::*;

/// A constructor's arguments, sorted by kind and each kind in the constructor's order.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) combiner: i32,
    /// Whether the constructor was a large-count one, whose counts and addresses go together.
    wide: bool,
    integers: Vec<i32>,
    addresses: Vec<i64>,
    large_counts: Vec<i64>,
    types: Vec<Held<Type>>,
}

impl Drop for Contents {
    /// Types that were made one from another may form a chain of any length, so this is a loop.
    fn drop(&mut self) {
        while let Some(held) = self.types.pop() {
            if let Some(mut ended) = held.into_last() {
                self.types.append(&mut ended.contents.types);
            }
        }
    }
}

impl Contents {
    pub(super) fn new(combiner: i32, wide: bool) -> Self {
        let mut contents = Self::default();
        (contents.combiner, contents.wide) = (combiner, wide);
        contents
    }

    pub(super) fn integers(mut self, values: &[i32]) -> Self {
        self.integers.extend(values);
        self
    }

    /// Arguments that are `int` in the narrow constructor.
    pub(super) fn counts(mut self, values: impl IntoIterator<Item = i64>) -> Self {
        match self.wide {
            true => self.large_counts.extend(values),
            false => self.integers.extend(values.into_iter().map(|value| value as i32)),
        }
        self
    }

    /// Arguments that are `MPI_Aint` in the narrow constructor.
    pub(super) fn addresses(mut self, values: impl IntoIterator<Item = i64>) -> Self {
        if self.wide { &mut self.large_counts } else { &mut self.addresses }.extend(values);
        self
    }

    pub(super) fn types<'a>(mut self, types: impl IntoIterator<Item = &'a Named<Type>>) -> Self {
        self.types.extend(types.into_iter().map(Named::hold));
        self
    }

    /// Hands the program the type that the call made.
    pub(super) fn create(self, layout: Datatype, new: Out<DatatypeHandle>) -> Result {
        new.set(Type::new(layout, self).register()?);
        Ok(())
    }

    fn check_narrow(&self) -> Result {
        ensure!(
            !self.wide,
            ERR_TYPE,
            "a large-count call made the datatype: use this call's _c form"
        );
        Ok(())
    }
}

pub(crate) fn type_get_envelope(
    datatype: &Type,
    integers: OutCount,
    addresses: OutCount,
    datatypes: OutCount,
    combiner: Out<i32>,
) -> Result {
    datatype.contents.check_narrow()?;
    // The number of large counts, which is 0, is overwritten at once.
    type_get_envelope_c(datatype, integers, addresses, datatypes, datatypes, combiner)
}

pub(crate) fn type_get_envelope_c(
    Type { contents, .. }: &Type,
    integers: OutCount,
    addresses: OutCount,
    large_counts: OutCount,
    datatypes: OutCount,
    combiner: Out<i32>,
) -> Result {
    integers.set(contents.integers.len());
    addresses.set(contents.addresses.len());
    large_counts.set(contents.large_counts.len());
    datatypes.set(contents.types.len());
    combiner.set(contents.combiner);
    Ok(())
}

pub(crate) fn type_get_contents(
    Type { contents, .. }: &Type,
    max_integers: i64,
    max_addresses: i64,
    max_datatypes: i64,
    integers: OutList<i32>,
    addresses: OutList<i64>,
    datatypes: OutList<DatatypeHandle>,
) -> Result {
    contents.check_narrow()?;
    copy_out(
        contents,
        (max_integers, integers),
        (max_addresses, addresses),
        (max_datatypes, datatypes),
    )
}

pub(crate) fn type_get_contents_c(
    Type { contents, .. }: &Type,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    integers: OutList<i32>,
    addresses: OutList<i64>,
    large_counts: OutList<i64>,
    datatypes: OutList<DatatypeHandle>,
) -> Result {
    let wanted = &contents.large_counts;
    room((max_large_counts, large_counts), wanted.len(), "large_counts")?.copy_from_slice(wanted);
    copy_out(
        contents,
        (max_integers, integers),
        (max_addresses, addresses),
        (max_datatypes, datatypes),
    )
}

/// An array, after the length that the program says it has.
type Room<T> = (i64, OutList<T>);

fn room<'call, T>(
    (most, list): Room<T>,
    needed: usize,
    name: &'static str,
) -> Result<&'call mut [T]> {
    ensure!(most >= needed as i64, ERR_ARG, "max_{name} is {most}, but the datatype has {needed}");
    list.write(needed)
}

fn copy_out(
    contents: &Contents,
    integers: Room<i32>,
    addresses: Room<i64>,
    types: Room<DatatypeHandle>,
) -> Result {
    ensure!(contents.combiner != COMBINER_NAMED, ERR_TYPE, "a predefined datatype has no contents");
    room(integers, contents.integers.len(), "integers")?.copy_from_slice(&contents.integers);
    room(addresses, contents.addresses.len(), "addresses")?.copy_from_slice(&contents.addresses);
    for (handle, held) in
        room(types, contents.types.len(), "datatypes")?.iter_mut().zip(&contents.types)
    {
        *handle = held.reissue();
    }
    Ok(())
}
