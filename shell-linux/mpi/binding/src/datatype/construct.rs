//! The constructors (MPI 4.1, 5.1.2 to 5.1.4 and 5.1.7).

use std::iter::{repeat_n, zip};

use rondo_core::datatype::{ArrayOrder, Datatype, Distribution, Field, Share, Window};

use super::{Contents, Type, heap};
use crate::frame::*;

/// Which twin was called, for the constructors that have no array to tell by.
pub const NARROW: bool = false;
pub const WIDE: bool = true;

type Old<'a> = &'a Named<Type>;
type New = Out<DatatypeHandle>;

pub fn contiguous(wide: bool, count: u64, old: Old, new: New) -> Result {
    let contents = Contents::new(COMBINER_CONTIGUOUS, wide).counts([count as i64]);
    contents.types([old]).create(old.layout.contiguous(heap(), count)?, new)
}

pub fn vector(wide: bool, count: u64, length: i64, stride: i64, old: Old, new: New) -> Result {
    let layout = old.layout.vector(heap(), count, blocklength(length)?, stride)?;
    let contents = Contents::new(COMBINER_VECTOR, wide).counts([count as i64, length, stride]);
    contents.types([old]).create(layout, new)
}

pub fn hvector(wide: bool, count: u64, length: i64, stride: i64, old: Old, new: New) -> Result {
    let layout = old.layout.hvector(heap(), count, blocklength(length)?, stride)?;
    let contents = Contents::new(COMBINER_HVECTOR, wide).counts([count as i64, length]);
    contents.addresses([stride]).types([old]).create(layout, new)
}

pub fn resized(wide: bool, old: Old, lb: i64, extent: i64, new: New) -> Result {
    let contents = Contents::new(COMBINER_RESIZED, wide).addresses([lb, extent]);
    contents.types([old]).create(old.layout.resized(heap(), lb, extent)?, new)
}

pub fn type_indexed(count: u64, lengths: Counts, places: Counts, old: Old, new: New) -> Result {
    let contents = Contents::new(COMBINER_INDEXED, lengths.is_wide()).counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    let layout = blocks(old, lengths.clone(), places.clone(), old.layout.extent())?;
    contents.counts(lengths).counts(places).types([old]).create(layout, new)
}

pub fn hindexed(count: u64, lengths: Counts, places: Counts, old: Old, new: New) -> Result {
    let contents = Contents::new(COMBINER_HINDEXED, lengths.is_wide()).counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    let layout = blocks(old, lengths.clone(), places.clone(), 1)?;
    contents.counts(lengths).addresses(places).types([old]).create(layout, new)
}

pub fn type_create_indexed_block(
    count: u64,
    length: i64,
    places: Counts,
    old: Old,
    new: New,
) -> Result {
    let contents = Contents::new(COMBINER_INDEXED_BLOCK, places.is_wide());
    let (lengths, places) = (repeat_n(length, count as usize), places.read(count as usize)?);
    let layout = blocks(old, lengths, places.clone(), old.layout.extent())?;
    contents.counts([count as i64, length]).counts(places).types([old]).create(layout, new)
}

pub fn hindexed_block(
    wide: bool,
    count: u64,
    length: i64,
    places: Counts,
    old: Old,
    new: New,
) -> Result {
    let contents = Contents::new(COMBINER_HINDEXED_BLOCK, wide).counts([count as i64, length]);
    let places = places.read(count as usize)?;
    let layout = blocks(old, repeat_n(length, count as usize), places.clone(), 1)?;
    contents.addresses(places).types([old]).create(layout, new)
}

/// Blocks whose places count in `unit` bytes.
fn blocks(
    old: Old,
    lengths: impl Iterator<Item = i64>,
    places: impl Iterator<Item = i64>,
    unit: i64,
) -> Result<Datatype> {
    let block = |(length, place): (i64, i64)| {
        let offset = place.checked_mul(unit);
        Ok((
            offset.ok_or_else(|| error!(ERR_ARG, "displacement {place} overflows"))?,
            blocklength(length)?,
        ))
    };
    let blocks = zip(lengths, places).map(block).collect::<Result<Vec<_>>>()?;
    Ok(old.layout.hindexed(heap(), blocks.into_iter())?)
}

pub fn structure(
    count: u64,
    lengths: Counts,
    places: Counts,
    types: Slots<DatatypeHandle>,
    new: New,
) -> Result {
    let contents = Contents::new(COMBINER_STRUCT, lengths.is_wide()).counts([count as i64]);
    let (lengths, places) = (lengths.read(count as usize)?, places.read(count as usize)?);
    let types = types.read(count as usize)?.map(|handle| Type::get(handle, "one of types"));
    let types = types.collect::<Result<Vec<_>>>()?;
    let fields = zip(lengths.clone(), places.clone()).zip(&types).map(|((length, offset), old)| {
        Ok(Field { offset, count: blocklength(length)?, datatype: old.layout.clone() })
    });
    let layout = Datatype::structure(heap(), &fields.collect::<Result<Vec<_>>>()?)?;
    contents.counts(lengths).addresses(places).types(types).create(layout, new)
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
    let (n, contents) = (dimensions(ndims)?, Contents::new(COMBINER_SUBARRAY, sizes.is_wide()));
    let (sizes, subsizes, starts) = (sizes.read(n)?, subsizes.read(n)?, starts.read(n)?);
    let windows =
        zip(sizes.clone(), subsizes.clone()).zip(starts.clone()).map(|((size, len), start)| {
            let (size, len) =
                (at_least(0, size, "one of sizes")?, at_least(0, len, "one of subsizes")?);
            Ok(Window { size, len, start: at_least(0, start, "one of starts")? })
        });
    let windows = windows.collect::<Result<Vec<_>>>()?;
    let layout = old.layout.subarray(heap(), &windows, array_order(order)?)?;
    let contents = contents.integers([ndims]).counts(sizes.chain(subsizes).chain(starts));
    contents.integers([order]).types([old]).create(layout, new)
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
    let (n, contents) = (dimensions(ndims)?, Contents::new(COMBINER_DARRAY, gsizes.is_wide()));
    let (gsizes, distribs, dargs, psizes): (_, Vec<_>, Vec<_>, _) =
        (gsizes.read(n)?, distribs.read(n)?.collect(), dargs.read(n)?.collect(), psizes.read(n)?);
    let shares = gsizes.clone().enumerate().map(|(d, gsize)| {
        Ok(Share {
            size: at_least(0, gsize, "one of gsizes")?,
            processes: at_least(1, psizes[d].into(), "one of psizes")?,
            distribution: distribution(distribs[d], dargs[d])?,
        })
    });
    let shares = shares.collect::<Result<Vec<_>>>()?;
    let grid = psizes.iter().fold(1i64, |grid, &side| grid.saturating_mul(side.into()));
    ensure!(grid == size.into(), ERR_ARG, "size is {size}, but psizes make a grid of {grid}");
    ensure!(rank >= 0, ERR_RANK, "rank is {rank}, and cannot be negative");
    let layout = old.layout.darray(heap(), rank as u64, &shares, array_order(order)?)?;
    let contents = contents.integers([size, rank, ndims]).counts(gsizes);
    let contents = contents.integers(distribs).integers(dargs).integers(psizes.iter().copied());
    contents.integers([order]).types([old]).create(layout, new)
}

fn distribution(kind: Int, argument: Int) -> Result<Distribution> {
    let block = || match argument.constant {
        Some(DISTRIBUTE_DFLT_DARG) => Ok(None),
        _ => at_least(1, argument.number.into(), "one of dargs").map(Some),
    };
    match kind.constant {
        Some(DISTRIBUTE_BLOCK) => block().map(Distribution::Block),
        Some(DISTRIBUTE_CYCLIC) => block().map(Distribution::Cyclic),
        Some(DISTRIBUTE_NONE) => Ok(Distribution::Whole),
        _ => Err(error!(ERR_ARG, "distribs has {kind}, which is no MPI_DISTRIBUTE_ constant")),
    }
}

fn array_order(order: Int) -> Result<ArrayOrder> {
    match order.constant {
        Some(ORDER_C) => Ok(ArrayOrder::C),
        Some(ORDER_FORTRAN) => Ok(ArrayOrder::Fortran),
        _ => Err(error!(ERR_ARG, "order is {order}, not MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
}

fn dimensions(ndims: i32) -> Result<usize> {
    ensure!(ndims > 0, ERR_DIMS, "ndims is {ndims}, and must be at least 1");
    Ok(ndims as usize)
}

fn blocklength(length: i64) -> Result<u64> {
    ensure!(length >= 0, ERR_COUNT, "a block length is {length}, and cannot be negative");
    Ok(length as u64)
}

fn at_least(least: i64, value: i64, what: &'static str) -> Result<u64> {
    ensure!(value >= least, ERR_ARG, "{what} is {value}, and must be at least {least}");
    Ok(value as u64)
}
