//! The call that made a type, kept so that a program can decode it (MPI 4.1, 5.1.13).

use super::Type;
use crate::frame::*;

/// A constructor's arguments, sorted by kind and each kind in the constructor's order.
pub(super) struct Contents {
    pub(super) combiner: Constant,
    /// Whether the constructor was a large-count one, whose counts and addresses go together.
    pub(super) wide: bool,
    pub(super) integers: Vec<Int>,
    pub(super) addresses: Vec<i64>,
    pub(super) large_counts: Vec<i64>,
    pub(super) types: Vec<Held<Type>>,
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
    pub(super) fn new(combiner: Constant, wide: bool) -> Self {
        let (integers, addresses, large_counts, types) = Default::default();
        Self { combiner, wide, integers, addresses, large_counts, types }
    }

    pub(super) fn integers(mut self, values: impl IntoIterator<Item = impl Into<Int>>) -> Self {
        self.integers.extend(values.into_iter().map(Into::into));
        self
    }

    /// Arguments that are `int` in the narrow constructor.
    pub(super) fn counts(mut self, values: impl IntoIterator<Item = i64>) -> Self {
        match self.wide {
            true => self.large_counts.extend(values),
            false => self.integers.extend(values.into_iter().map(|value| Int::from(value as i32))),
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
    pub(super) fn create(self, new: Out<DatatypeHandle>) -> Result {
        let layout = self.layout(|old| Ok(old.layout.clone()))?;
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

pub fn type_get_envelope(
    datatype: &Type,
    integers: OutCount,
    addresses: OutCount,
    datatypes: OutCount,
    combiner: Out<Int>,
) -> Result {
    datatype.contents.check_narrow()?;
    // The number of large counts, which is 0, is overwritten at once.
    type_get_envelope_c(datatype, integers, addresses, datatypes, datatypes, combiner)
}

pub fn type_get_envelope_c(
    Type { contents, .. }: &Type,
    integers: OutCount,
    addresses: OutCount,
    large_counts: OutCount,
    datatypes: OutCount,
    combiner: Out<Int>,
) -> Result {
    integers.set(contents.integers.len());
    addresses.set(contents.addresses.len());
    large_counts.set(contents.large_counts.len());
    datatypes.set(contents.types.len());
    combiner.set(contents.combiner);
    Ok(())
}

pub fn type_get_contents(
    Type { contents, .. }: &Type,
    max_integers: i64,
    max_addresses: i64,
    max_datatypes: i64,
    integers: Slots<Int>,
    addresses: Slots<i64>,
    datatypes: Slots<DatatypeHandle>,
) -> Result {
    contents.check_narrow()?;
    copy_out(
        contents,
        (max_integers, integers),
        (max_addresses, addresses),
        (max_datatypes, datatypes),
    )
}

pub fn type_get_contents_c(
    Type { contents, .. }: &Type,
    max_integers: i64,
    max_addresses: i64,
    max_large_counts: i64,
    max_datatypes: i64,
    integers: Slots<Int>,
    addresses: Slots<i64>,
    large_counts: Slots<i64>,
    datatypes: Slots<DatatypeHandle>,
) -> Result {
    store((max_large_counts, large_counts), contents.large_counts.iter().copied(), "large_counts")?;
    copy_out(
        contents,
        (max_integers, integers),
        (max_addresses, addresses),
        (max_datatypes, datatypes),
    )
}

/// An array, after the length that the program says it has.
type Room<T> = (i64, Slots<T>);

fn store<T>(
    (most, list): Room<T>,
    values: impl ExactSizeIterator<Item = T>,
    name: &'static str,
) -> Result {
    let needed = values.len();
    ensure!(most >= needed as i64, ERR_ARG, "max_{name} is {most}, but the datatype has {needed}");
    list.fill(values)
}

fn copy_out(
    contents: &Contents,
    integers: Room<Int>,
    addresses: Room<i64>,
    types: Room<DatatypeHandle>,
) -> Result {
    ensure!(contents.combiner != COMBINER_NAMED, ERR_TYPE, "a predefined datatype has no contents");
    store(integers, contents.integers.iter().copied(), "integers")?;
    store(addresses, contents.addresses.iter().copied(), "addresses")?;
    store(types, contents.types.iter().map(|held| held.reissue()), "datatypes")
}
