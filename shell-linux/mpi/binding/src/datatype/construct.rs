//! The constructors (MPI 4.1, 5.1.2 to 5.1.4 and 5.1.7). Each records its arguments, and `recipe`
//! checks them and makes the layout.

use super::{Contents, Type};
use crate::frame::*;

/// Which twin was called, for the constructors that have no array to tell by.
pub const NARROW: bool = false;
pub const WIDE: bool = true;

type Old<'a> = &'a Named<Type>;
type New = Out<DatatypeHandle>;

pub fn contiguous(wide: bool, count: u64, old: Old, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_CONTIGUOUS, wide);
    contents.counts([count as i64]);
    contents.types([old]).create(new)
}

pub fn vector(wide: bool, count: u64, length: i64, stride: i64, old: Old, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_VECTOR, wide);
    contents.counts([count as i64, length, stride]);
    contents.types([old]).create(new)
}

pub fn hvector(wide: bool, count: u64, length: i64, stride: i64, old: Old, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_HVECTOR, wide);
    contents.counts([count as i64, length]);
    contents.addresses([stride]).types([old]).create(new)
}

pub fn resized(wide: bool, old: Old, lb: i64, extent: i64, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_RESIZED, wide);
    contents.addresses([lb, extent]);
    contents.types([old]).create(new)
}

pub fn type_indexed(count: u64, lengths: Counts, places: Counts, old: Old, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_INDEXED, lengths.is_wide());
    contents.counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    contents.counts(lengths).counts(places).types([old]).create(new)
}

pub fn hindexed(count: u64, lengths: Counts, places: Counts, old: Old, new: New) -> Result {
    let mut contents = Contents::new(COMBINER_HINDEXED, lengths.is_wide());
    contents.counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    contents.counts(lengths).addresses(places).types([old]).create(new)
}

pub fn type_create_indexed_block(
    count: u64,
    length: i64,
    places: Counts,
    old: Old,
    new: New,
) -> Result {
    let mut contents = Contents::new(COMBINER_INDEXED_BLOCK, places.is_wide());
    let places = places.read(count as usize)?;
    contents.counts([count as i64, length]).counts(places).types([old]).create(new)
}

pub fn hindexed_block(
    wide: bool,
    count: u64,
    length: i64,
    places: Counts,
    old: Old,
    new: New,
) -> Result {
    let mut contents = Contents::new(COMBINER_HINDEXED_BLOCK, wide);
    contents.counts([count as i64, length]);
    let places = places.read(count as usize)?;
    contents.addresses(places).types([old]).create(new)
}

pub fn structure(
    count: u64,
    lengths: Counts,
    places: Counts,
    types: Slots<DatatypeHandle>,
    new: New,
) -> Result {
    let mut contents = Contents::new(COMBINER_STRUCT, lengths.is_wide());
    contents.counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    let types = types.read(count as usize)?.map(|handle| Type::get(handle, "one of types"));
    let types = types.collect::<Result<Vec<_>>>()?;
    contents.counts(lengths).addresses(places).types(types).create(new)
}

pub fn type_create_subarray(
    ndims: i32,
    sizes: Counts,
    subsizes: Counts,
    starts: Counts,
    order: Int,
    old: Old,
    new: New,
) -> Result {
    let (n, mut contents) = (dimensions(ndims)?, Contents::new(COMBINER_SUBARRAY, sizes.is_wide()));
    let (sizes, subsizes, starts) = (sizes.read(n)?, subsizes.read(n)?, starts.read(n)?);
    let contents = contents.integers([ndims]).counts(sizes.chain(subsizes).chain(starts));
    contents.integers([order]).types([old]).create(new)
}

pub fn type_create_darray(
    size: i32,
    rank: i32,
    ndims: i32,
    gsizes: Counts,
    distribs: Slots<Int>,
    dargs: Slots<Int>,
    psizes: List<i32>,
    order: Int,
    old: Old,
    new: New,
) -> Result {
    let (n, mut contents) = (dimensions(ndims)?, Contents::new(COMBINER_DARRAY, gsizes.is_wide()));
    let (gsizes, distribs, dargs, psizes) =
        (gsizes.read(n)?, distribs.read(n)?, dargs.read(n)?, psizes.read(n)?);
    let contents = contents.integers([size, rank, ndims]).counts(gsizes);
    let contents = contents.integers(distribs).integers(dargs).integers(psizes.iter().copied());
    contents.integers([order]).types([old]).create(new)
}

fn dimensions(ndims: i32) -> Result<usize> {
    ensure!(ndims > 0, ERR_DIMS, "ndims is {ndims}, and must be at least 1");
    Ok(ndims as usize)
}
