//! The call that made a type, kept so that a program can decode it (MPI 4.1, 5.1.13).

use smallvec::SmallVec;

use super::Type;
use crate::frame::*;

/// A constructor's arguments, sorted by kind and each kind in the constructor's order. Those of a vector
/// need no allocation, because some programs make one for each message.
pub(super) struct Contents {
    pub(super) combiner: Constant,
    /// Whether the constructor was a large-count one, whose counts and addresses go together.
    pub(super) wide: bool,
    pub(super) integers: SmallVec<[Int; 3]>,
    /// Its addresses, and in a large-count constructor also its counts.
    pub(super) longs: SmallVec<[i64; 3]>,
    pub(super) types: SmallVec<[Held<Type>; 2]>,
}

impl Drop for Contents {
    /// Types that were made one from another may form a chain of any length, so this is a loop.
    #[inline]
    fn drop(&mut self) {
        while let Some(held) = self.types.pop() {
            held.give_up_with(|ended| self.types.append(&mut ended.contents.types));
        }
    }
}

impl Contents {
    #[inline(always)]
    pub(super) fn new(combiner: Constant, wide: bool) -> Self {
        let (integers, longs, types) = Default::default();
        Self { combiner, wide, integers, longs, types }
    }

    #[inline(always)]
    pub(super) fn integers(
        &mut self,
        values: impl IntoIterator<Item = impl Into<Int>>,
    ) -> &mut Self {
        values.into_iter().for_each(|value| self.integers.push(value.into()));
        self
    }

    /// Arguments that are `int` in the narrow constructor.
    #[inline(always)]
    pub(super) fn counts(&mut self, values: impl IntoIterator<Item = i64>) -> &mut Self {
        match self.wide {
            true => self.addresses(values),
            false => self.integers(values.into_iter().map(|value| value as i32)),
        }
    }

    /// Arguments that are `MPI_Aint` in the narrow constructor.
    #[inline(always)]
    pub(super) fn addresses(&mut self, values: impl IntoIterator<Item = i64>) -> &mut Self {
        values.into_iter().for_each(|value| self.longs.push(value));
        self
    }

    #[inline(always)]
    pub(super) fn types<'a>(
        &mut self,
        types: impl IntoIterator<Item = &'a Named<Type>>,
    ) -> &mut Self {
        types.into_iter().for_each(|old| self.types.push(old.hold()));
        self
    }

    /// Ends a chain of the calls above.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.combiner, self.wide))
    }

    /// What the program is given as addresses, and as large counts.
    fn addresses_and_large_counts(&self) -> (&[i64], &[i64]) {
        self.longs.split_at(if self.wide { 0 } else { self.longs.len() })
    }

    /// Hands the program the type that the call made.
    pub(super) fn create(&mut self, new: Out<DatatypeHandle>) -> Result {
        let layout = self.layout(|old| Ok(old.layout.clone()))?;
        new.set(Type::new(layout, self.take()).register()?);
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
    addresses.set(contents.addresses_and_large_counts().0.len());
    large_counts.set(contents.addresses_and_large_counts().1.len());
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
    let counts = contents.addresses_and_large_counts().1.iter().copied();
    store((max_large_counts, large_counts), counts, "large_counts")?;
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
    store(addresses, contents.addresses_and_large_counts().0.iter().copied(), "addresses")?;
    store(types, contents.types.iter().map(|held| held.reissue()), "datatypes")
}
