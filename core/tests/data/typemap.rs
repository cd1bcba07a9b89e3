//! Random datatypes, each with its type map written out entry by entry as the standard defines it.

use std::ptr::NonNull;

use arbitrary::{Result, Unstructured};
use rondo_core::datatype::{ArrayOrder, Datatype, Distribution, Field, Primitive, Share, Window};
use rondo_core::store::{Heap, Region};

/// Runs `test` with a heap, and then checks that everything in it was freed.
pub fn with_heap<T>(test: impl FnOnce(Heap) -> T) -> T {
    const LEN: usize = 1 << 20;
    let mut memory = Box::<[u8]>::new_uninit_slice(LEN);
    // SAFETY: nothing that is built on the heap leaves this function.
    let region = unsafe { Region::from_raw(NonNull::from(&mut *memory).cast(), LEN) };
    let heap = Heap::new(region).unwrap();
    let first = || heap.filled([0u8; 64], 1).unwrap().as_ptr();
    let before = first();
    let result = test(heap);
    assert_eq!(first(), before);
    assert!(
        heap.array((0..(LEN - 1024) / 4096).map(|_| std::mem::MaybeUninit::<[u8; 4096]>::uninit()))
            .is_ok()
    );
    result
}

#[derive(Clone, Debug, Default)]
pub struct TypeMap {
    /// The offset and size of each basic element.
    pub entries: Vec<(i64, i64)>,
    /// The bounds of each part, with its padding.
    spans: Vec<(i64, i64)>,
    /// The bounds of the parts that were resized.
    markers: Vec<(i64, i64)>,
    alignment: i64,
}

impl TypeMap {
    pub fn bounds(&self) -> (i64, i64) {
        hull(if self.markers.is_empty() { &self.spans } else { &self.markers }.iter().copied())
    }

    pub fn true_bounds(&self) -> (i64, i64) {
        hull(self.entries.iter().map(|&(at, size)| (at, at + size)))
    }

    pub fn extent(&self) -> i64 {
        self.bounds().1 - self.bounds().0
    }

    /// The offset of each byte of the packed stream.
    pub fn bytes(&self) -> Vec<i64> {
        self.entries.iter().flat_map(|&(at, size)| at..at + size).collect()
    }

    /// A copy at each of the offsets.
    pub fn at(&self, offsets: impl IntoIterator<Item = i64>) -> Self {
        let mut map = Self::default();
        offsets.into_iter().for_each(|offset| map.append(self, offset));
        map
    }

    /// Blocks of consecutive copies, each given by its offset and length.
    pub fn blocks(&self, blocks: impl IntoIterator<Item = (i64, u64)>) -> Self {
        let extent = self.extent();
        self.at(blocks
            .into_iter()
            .flat_map(|(at, len)| (0..len as i64).map(move |i| at + i * extent)))
    }

    fn append(&mut self, other: &Self, by: i64) {
        self.entries.extend(other.entries.iter().map(|&(at, size)| (at + by, size)));
        self.spans.extend(other.spans.iter().map(|&(low, high)| (low + by, high + by)));
        self.markers.extend(other.markers.iter().map(|&(low, high)| (low + by, high + by)));
        self.alignment = self.alignment.max(other.alignment);
    }

    fn resized(self, lb: i64, extent: i64) -> Self {
        Self { markers: vec![(lb, lb + extent)], ..self }
    }

    /// The elements of an array whose every index is `owned` in its dimension.
    fn selection(
        &self,
        sizes: &[u64],
        order: ArrayOrder,
        owned: impl Fn(usize, u64) -> bool,
    ) -> Self {
        let (total, extent) = (sizes.iter().product::<u64>(), self.extent());
        let chosen = (0..total).filter(|i| {
            (0..sizes.len()).all(|d| {
                let faster = if order == ArrayOrder::C { &sizes[d + 1..] } else { &sizes[..d] };
                owned(d, i / faster.iter().product::<u64>() % sizes[d])
            })
        });
        self.at(chosen.map(|i| i as i64 * extent)).resized(0, total as i64 * extent)
    }
}

fn hull(spans: impl Iterator<Item = (i64, i64)>) -> (i64, i64) {
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

type Pair = (Datatype, TypeMap);

/// A type of at most `depth` nested constructors.
pub fn generate(u: &mut Unstructured, heap: Heap, depth: u32) -> Result<Pair> {
    if depth == 0 || u.ratio(1, 6)? {
        return leaf(u);
    }
    let (old, map) = generate(u, heap, depth - 1)?;
    if map.entries.len() + map.spans.len() + map.markers.len() > 200 || map.extent().abs() > 2000 {
        return Ok((old, map));
    }
    let (count, len) = (u.int_in_range(0..=6)?, u.int_in_range(0..=4)?);
    let order = *u.choose(&[ArrayOrder::C, ArrayOrder::Fortran])?;
    let (new, map) = match u.int_in_range(0..=7)? {
        0 => (old.contiguous(heap, count), map.blocks([(0, count)])),
        1 => {
            let stride = u.int_in_range(-5..=5)?;
            let blocks = (0..count as i64).map(|i| (i * stride * map.extent(), len));
            (old.vector(heap, count, len, stride), map.blocks(blocks))
        }
        2 => {
            let stride = offset(u, &map)?;
            let blocks = (0..count as i64).map(|i| (i * stride, len));
            (old.hvector(heap, count, len, stride), map.blocks(blocks))
        }
        3 => {
            let blocks = (0..count).map(|_| Ok((offset(u, &map)?, u.int_in_range(0..=len)?)));
            let blocks = blocks.collect::<Result<Vec<_>>>()?;
            (old.hindexed(heap, blocks.iter().copied()), map.blocks(blocks))
        }
        4 => {
            let (lb, extent) = (offset(u, &map)?, offset(u, &map)?);
            (old.resized(heap, lb, extent), map.resized(lb, extent))
        }
        5 => return subarray(u, heap, (old, map), order),
        6 => return darray(u, heap, (old, map), order),
        _ => return structure(u, heap, (old, map), depth),
    };
    Ok((new.unwrap(), map))
}

fn leaf(u: &mut Unstructured) -> Result<Pair> {
    let leaves: [(_, &[_], _, _); 8] = [
        (Primitive::U8, &[(0, 1)], 1, 1),
        (Primitive::I16, &[(0, 2)], 2, 2),
        (Primitive::F32, &[(0, 4)], 4, 4),
        (Primitive::F64, &[(0, 8)], 8, 8),
        (Primitive::ComplexF64, &[(0, 16)], 16, 8),
        (Primitive::ShortInt, &[(0, 2), (4, 4)], 8, 4),
        (Primitive::DoubleInt, &[(0, 8), (8, 4)], 16, 8),
        (Primitive::LongDoubleInt, &[(0, 16), (16, 4)], 32, 16),
    ];
    let &(primitive, entries, extent, alignment) = u.choose(&leaves)?;
    let map =
        TypeMap { entries: entries.to_vec(), spans: vec![(0, extent)], markers: vec![], alignment };
    Ok((Datatype::of(primitive), map))
}

/// Often a whole number of extents, so that blocks touch and can be joined.
fn offset(u: &mut Unstructured, map: &TypeMap) -> Result<i64> {
    if u.arbitrary()? {
        Ok(u.int_in_range(-2..=5)? * map.extent())
    } else {
        u.int_in_range(-40..=90)
    }
}

fn structure(u: &mut Unstructured, heap: Heap, first: Pair, depth: u32) -> Result<Pair> {
    let (mut fields, mut whole, mut next) = (Vec::new(), TypeMap::default(), first);
    for _ in 0..u.int_in_range(1..=4)? {
        let (datatype, map) = std::mem::replace(&mut next, generate(u, heap, depth / 2)?);
        let offset = if u.arbitrary()? { whole.true_bounds().1 } else { offset(u, &map)? };
        let count = u.int_in_range(0..=3)?;
        let mut field = map.blocks([(offset, count)]);
        field.alignment *= i64::from(!field.entries.is_empty());
        whole.append(&field, 0);
        fields.push(Field { offset, count, datatype });
    }
    let (lb, ub) = whole.bounds();
    if whole.markers.is_empty() && !whole.entries.is_empty() {
        whole
            .spans
            .push((lb, lb + ((ub - lb) as u64).next_multiple_of(whole.alignment as u64) as i64));
    }
    Ok((Datatype::structure(heap, &fields).unwrap(), whole))
}

fn sizes(u: &mut Unstructured) -> Result<Vec<u64>> {
    let dimensions = u.int_in_range(1..=3)?;
    (0..dimensions).map(|_| u.int_in_range(1..=12 / dimensions)).collect()
}

fn subarray(u: &mut Unstructured, heap: Heap, (old, map): Pair, order: ArrayOrder) -> Result<Pair> {
    let (sizes, mut windows) = (sizes(u)?, Vec::new());
    for &size in &sizes {
        let start = u.int_in_range(0..=size - 1)?;
        windows.push(Window { size, start, len: u.int_in_range(0..=size - start)? });
    }
    let inside = |d: usize, i| (windows[d].start..windows[d].start + windows[d].len).contains(&i);
    Ok((old.subarray(heap, &windows, order).unwrap(), map.selection(&sizes, order, inside)))
}

fn darray(u: &mut Unstructured, heap: Heap, (old, map): Pair, order: ArrayOrder) -> Result<Pair> {
    let (sizes, mut shares, mut places, mut rank) = (sizes(u)?, Vec::new(), Vec::new(), 0);
    for &size in &sizes {
        let (processes, block) = (u.int_in_range(1..=3)?, u.int_in_range(1..=4)?);
        let even = size.div_ceil(processes);
        let &(distribution, block) = u.choose(&[
            (Distribution::Block(None), even),
            (Distribution::Block(Some(even + block)), even + block),
            (Distribution::Cyclic(None), 1),
            (Distribution::Cyclic(Some(block)), block),
            (Distribution::Whole, size),
        ])?;
        let position = u.int_in_range(0..=processes - 1)?;
        rank = rank * processes + position;
        shares.push(Share { size, processes, distribution });
        places.push((block, position));
    }
    let owned = |d: usize, i| i / places[d].0 % shares[d].processes == places[d].1;
    Ok((old.darray(heap, rank, &shares, order).unwrap(), map.selection(&sizes, order, owned)))
}
