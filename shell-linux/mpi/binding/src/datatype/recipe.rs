//! From a constructor's arguments to a layout: in memory when the type is made, and again for a file
//! in which the predefined types have other sizes.

use std::iter::{repeat_n, zip};

use rondo_core::datatype::{ArrayOrder, Datatype, Distribution, Field, Share, Window};

use super::{Contents, Type, heap};
use crate::frame::*;

/// Reads the arguments back in the order in which [`Contents`] was given them.
struct Arguments<'a> {
    integers: &'a [Int],
    /// In a large-count constructor, its counts and its addresses.
    longs: &'a [i64],
    wide: bool,
}

fn take<'a, T>(list: &mut &'a [T], n: usize) -> &'a [T] {
    list.split_off(..n).expect("the constructor has recorded its arguments")
}

impl<'a> Arguments<'a> {
    fn of(contents: &'a Contents) -> Self {
        Self { integers: &contents.integers, longs: &contents.longs, wide: contents.wide }
    }

    fn integers(&mut self, n: usize) -> &'a [Int] {
        take(&mut self.integers, n)
    }

    fn addresses(&mut self, n: usize) -> impl Iterator<Item = i64> + use<'a> {
        take(&mut self.longs, n).iter().copied()
    }

    fn counts(&mut self, n: usize) -> impl Iterator<Item = i64> + use<'a> {
        let (narrow, wide) = if self.wide { (0, n) } else { (n, 0) };
        self.integers(narrow).iter().map(|it| it.number.into()).chain(self.addresses(wide))
    }

    fn integer(&mut self) -> Int {
        self.integers(1)[0]
    }

    fn address(&mut self) -> i64 {
        take(&mut self.longs, 1)[0]
    }

    fn count(&mut self) -> i64 {
        if self.wide { self.address() } else { self.integer().number.into() }
    }
}

impl Contents {
    /// The layout of a derived type, given those of the types that it was made from.
    pub(super) fn layout(
        &self,
        mut layout_of: impl FnMut(&Named<Type>) -> Result<Datatype>,
    ) -> Result<Datatype> {
        let mut it = Arguments::of(self);
        if self.combiner == COMBINER_STRUCT {
            let n = it.count() as usize;
            let field = |((length, offset), old): (_, &Held<Type>)| {
                Ok(Field { offset, count: blocklength(length)?, datatype: layout_of(old)? })
            };
            let fields = zip(it.counts(n), it.addresses(n)).zip(&self.types).map(field);
            return Ok(Datatype::structure(heap(), &fields.collect::<Result<Vec<_>>>()?)?);
        }
        let old = layout_of(&self.types[0])?;
        let (heap, extent) = (heap(), old.extent());
        let n = match self.combiner {
            COMBINER_DUP => return Ok(old),
            COMBINER_RESIZED => return Ok(old.resized(heap, it.address(), it.address())?),
            COMBINER_SUBARRAY => return subarray(&old, it),
            COMBINER_DARRAY => return darray(&old, it),
            _ => it.count() as usize,
        };
        match self.combiner {
            COMBINER_VECTOR => {
                Ok(old.vector(heap, n as u64, blocklength(it.count())?, it.count())?)
            }
            COMBINER_HVECTOR => {
                Ok(old.hvector(heap, n as u64, blocklength(it.count())?, it.address())?)
            }
            COMBINER_INDEXED => blocks(&old, it.counts(n), it.counts(n), extent),
            COMBINER_HINDEXED => blocks(&old, it.counts(n), it.addresses(n), 1),
            COMBINER_INDEXED_BLOCK => blocks(&old, repeat_n(it.count(), n), it.counts(n), extent),
            COMBINER_HINDEXED_BLOCK => blocks(&old, repeat_n(it.count(), n), it.addresses(n), 1),
            _ => Ok(old.contiguous(heap, n as u64)?),
        }
    }

    /// The signature of a derived type of `size` bytes: so many of one type, then of the next.
    pub(super) fn signature(&self, size: u64) -> Vec<(u64, &Named<Type>)> {
        let (mut it, types) = (Arguments::of(self), self.types.iter().map(|held| &**held));
        if self.combiner == COMBINER_STRUCT {
            let n = it.count() as usize;
            return it.counts(n).map(i64::cast_unsigned).zip(types).collect();
        }
        types.map(|old| (size.checked_div(old.layout.size()).unwrap_or(0), old)).collect()
    }
}

/// Blocks whose places count in `unit` bytes.
fn blocks(
    old: &Datatype,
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
    Ok(old.hindexed(heap(), blocks.into_iter())?)
}

fn subarray(old: &Datatype, mut it: Arguments) -> Result<Datatype> {
    let n = it.integer().number as usize;
    let windows = zip(it.counts(n), it.counts(n)).zip(it.counts(n)).map(|((size, len), start)| {
        let (size, len) =
            (at_least(0, size, "one of sizes")?, at_least(0, len, "one of subsizes")?);
        Ok(Window { size, len, start: at_least(0, start, "one of starts")? })
    });
    Ok(old.subarray(heap(), &windows.collect::<Result<Vec<_>>>()?, array_order(it.integer())?)?)
}

fn darray(old: &Datatype, mut it: Arguments) -> Result<Datatype> {
    let [size, rank, ndims] = [(); 3].map(|()| it.integer().number);
    let gsizes = it.counts(ndims as usize);
    let [distribs, dargs, psizes] = [(); 3].map(|()| it.integers(ndims as usize));
    let shares = gsizes.enumerate().map(|(d, gsize)| {
        Ok(Share {
            size: at_least(0, gsize, "one of gsizes")?,
            processes: at_least(1, psizes[d].number.into(), "one of psizes")?,
            distribution: distribution(distribs[d], dargs[d])?,
        })
    });
    let shares = shares.collect::<Result<Vec<_>>>()?;
    let grid = psizes.iter().fold(1i64, |grid, side| grid.saturating_mul(side.number.into()));
    ensure!(grid == size.into(), ERR_ARG, "size is {size}, but psizes make a grid of {grid}");
    ensure!(rank >= 0, ERR_RANK, "rank is {rank}, and cannot be negative");
    Ok(old.darray(heap(), rank as u64, &shares, array_order(it.integer())?)?)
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

fn blocklength(length: i64) -> Result<u64> {
    ensure!(length >= 0, ERR_COUNT, "a block length is {length}, and cannot be negative");
    Ok(length as u64)
}

fn at_least(least: i64, value: i64, what: &'static str) -> Result<u64> {
    ensure!(value >= least, ERR_ARG, "{what} is {value}, and must be at least {least}");
    Ok(value as u64)
}
