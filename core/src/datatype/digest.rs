//! A type signature in a few words, by which `check_types` compares a message with its receive
//! (MPI 5.0, sections 3.3.1 and 5.1.11).
//!
//! The hash is a polynomial over the basic elements, so it does not depend on how a type was built, and
//! a repetition takes logarithmic time. It is worked out for each message, so no type pays for it.

use core::fmt;

use super::node::{Node, Shape};
use super::{Datatype, Field, Primitive, TypeError};
use crate::store::Heap;

#[derive(Clone, Copy)]
struct Hash {
    sum: u64,
    /// `BASE` to the number of elements.
    power: u64,
}

impl Hash {
    const EMPTY: Self = Self { sum: 0, power: 1 };
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    /// The first `bytes` of a basic element.
    fn of(primitive: Primitive, bytes: u64) -> Self {
        let code = ((primitive.plain() as u64) << 8 | bytes).wrapping_mul(Self::BASE);
        Self { sum: code ^ code >> 32, power: Self::BASE }
    }

    fn then(self, next: Self) -> Self {
        let sum = self.sum.wrapping_mul(next.power).wrapping_add(next.sum);
        Self { sum, power: self.power.wrapping_mul(next.power) }
    }

    fn repeated(self, count: u64) -> Self {
        (0..u64::BITS - count.leading_zeros()).rev().fold(Self::EMPTY, |half, bit| {
            half.then(half).then(if count >> bit & 1 == 0 { Self::EMPTY } else { self })
        })
    }

    /// The first `bytes` of a stream of elements of `node`, unless `MPI_PACKED` is among them.
    fn of_stream(node: &Node, bytes: u64) -> Option<Self> {
        let node = node.primitive.map_or(node, |only| Node::of(only));
        let (whole, rest) = (bytes.checked_div(node.size)?, bytes % node.size);
        let one = Self::of_element(node, if whole == 0 { 0 } else { node.size })?;
        Some(one.repeated(whole).then(Self::of_element(node, rest)?))
    }

    fn of_element(node: &Node, mut bytes: u64) -> Option<Self> {
        let (mut hash, mut parts) = (Self::EMPTY, node.shape.parts());
        while bytes != 0 {
            let Some(part) = parts.next() else {
                return node
                    .primitive
                    .filter(|it| *it != Primitive::Packed)
                    .map(|it| Self::of(it, bytes));
            };
            let taken = bytes.min(part.count * part.node.size);
            (hash, bytes) = (hash.then(Self::of_stream(part.node, taken)?), bytes - taken);
        }
        Some(hash)
    }
}

/// How one element of a type begins, for a sentence: its first runs of equal primitives.
///
/// Each run has [`Self::RUN`] bits, with its length above the number of its primitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outline(pub u64);

impl Outline {
    const RUNS: u32 = 4;
    const RUN: u32 = 15;
    const PRIMITIVE: u32 = 6;
    /// The element goes on after the runs.
    const CUT: u64 = 1 << 63;

    fn runs(self) -> impl Iterator<Item = (u64, Primitive)> + Clone {
        const { assert!(Primitive::ALL.len() <= 1 << Self::PRIMITIVE) };
        (0..Self::RUNS).map_while(move |index| {
            let run = (self.0 >> (index * Self::RUN)) % (1 << Self::RUN);
            let primitive = Primitive::ALL.get(run as usize % (1 << Self::PRIMITIVE))?;
            Some((run >> Self::PRIMITIVE, *primitive)).filter(|(count, _)| *count != 0)
        })
    }

    /// Adds `count` elements of `node`, and gives `None` once there is no more room.
    fn add(&mut self, node: &Node, count: u64) -> Option<()> {
        let Some(primitive) = node.primitive else {
            let mut parts = (0..count).flat_map(|_| node.shape.parts());
            return parts.try_for_each(|part| self.add(part.node, part.count));
        };
        let (used, count) = (self.runs().count() as u32, count * (node.size / primitive.size()));
        let (index, before) = match self.runs().last() {
            Some((before, last)) if last == primitive => (used - 1, before),
            _ => (used, 0),
        };
        let added = count.min((1 << (Self::RUN - Self::PRIMITIVE)) - 1 - before);
        let run = added << Self::PRIMITIVE | if before == 0 { primitive as u64 } else { 0 };
        self.0 += (index < Self::RUNS).then(|| run << (index * Self::RUN))?;
        (added == count).then_some(())
    }

    /// Says what so many `bytes` of such elements are, as in `3 MPI_INT` or `2 x {1 MPI_INT, 4 MPI_CHAR}`.
    pub(crate) fn of_bytes(self, bytes: u64) -> impl fmt::Display {
        let (mut runs, is_cut) = (self.runs(), self.0 & Self::CUT != 0);
        let size: u64 = runs.clone().map(|(count, primitive)| count * primitive.size()).sum();
        let (count, first) = (bytes.checked_div(size).filter(|_| !is_cut), runs.next());
        fmt::from_fn(move |f| {
            match (count, first, runs.clone().next()) {
                (Some(count), Some((_, only)), None) => {
                    return write!(f, "{count} {}", only.name());
                }
                (Some(count), ..) => write!(f, "{count} x {{")?,
                (None, ..) => write!(f, "{bytes} bytes of {{")?,
            }
            for (index, (count, primitive)) in self.runs().enumerate() {
                write!(f, "{}{count} {}", if index == 0 { "" } else { ", " }, primitive.name())?;
            }
            f.write_str(if is_cut { ", ...}" } else { "}" })
        })
    }
}

/// What a message tells its receiver of its type signature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Signature {
    pub hash: u64,
    pub outline: Outline,
}

impl Datatype {
    /// The signature of the first `bytes` of a packed stream, unless they match any other: because
    /// there are none, or `MPI_PACKED` is among them.
    pub(crate) fn signature(&self, bytes: u64) -> Option<Signature> {
        let hash = Hash::of_stream(self.node(), bytes).filter(|_| bytes != 0)?.sum;
        let (mut outline, node) = (Outline(0), self.node());
        if outline.add(node.primitive.map_or(node, |only| Node::of(only)), 1).is_none() {
            outline.0 |= Outline::CUT;
        }
        Some(Signature { hash, outline })
    }

    /// A type with the same signature, which describes a packed copy.
    pub(crate) fn without_gaps(&self, heap: Heap) -> Result<Self, TypeError> {
        without_gaps(self.node(), heap)
    }
}

fn without_gaps(node: &Node, heap: Heap) -> Result<Datatype, TypeError> {
    if let (Shape::Primitive(primitive), true) = (&node.shape, node.dense_count == u64::MAX) {
        return Ok(Datatype::of(*primitive));
    }
    let (mut parts, mut end) = (node.shape.parts(), 0);
    let fields = heap.try_array((0..node.shape.parts().count()).map(|_| {
        let part = parts.next().expect("the parts were counted");
        let offset = end;
        end += (part.count * part.node.size) as i64;
        without_gaps(part.node, heap).map(|datatype| Field { offset, count: part.count, datatype })
    }))?;
    Datatype::list(heap, &fields, 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Region;

    /// A random type, and its basic elements written out.
    fn random(
        next: &mut impl FnMut(u64) -> u64,
        heap: Heap,
        depth: u32,
    ) -> (Datatype, Vec<Primitive>) {
        use Primitive::*;
        if depth == 0 || next(4) == 0 {
            let leaves = [(I32, vec![I32]), (F32, vec![F32]), (FloatInt, vec![F32, I32])];
            let more = [(IntInt, vec![I32; 2]), (ShortInt, vec![I16, I32]), (I16, vec![I16])];
            let (primitive, elements) = [leaves, more].concat().swap_remove(next(6) as usize);
            return (Datatype::of(primitive), elements);
        }
        let (mut fields, mut all) = (Vec::new(), Vec::new());
        for _ in 0..=next(2) {
            let ((datatype, elements), count) = (random(next, heap, depth - 1), 1 + next(3));
            fields.push(Field { offset: 8 * next(99) as i64, count, datatype });
            all.extend(elements.repeat(count as usize));
        }
        (Datatype::structure(heap, &fields).unwrap(), all)
    }

    fn heap() -> Heap {
        Heap::new(Region::new(Box::leak(Box::new_uninit_slice(1 << 20)))).unwrap()
    }

    #[test]
    fn hashes_are_equal_exactly_where_the_elements_are() {
        let (heap, mut state) = (heap(), 1u64);
        let mut next = |bound| {
            state = state.wrapping_mul(Hash::BASE).wrapping_add(1);
            (state >> 40) % bound
        };
        let (mut hashes, mut prefixes) =
            (std::collections::HashMap::new(), std::collections::HashMap::new());
        for _ in 0..400 {
            let (datatype, elements) = random(&mut next, heap, 3);
            let (packed, mut prefix) = (datatype.without_gaps(heap).unwrap(), Vec::new());
            assert_eq!((packed.size(), packed.dense(2)), (datatype.size(), Some(0)));
            for element in elements.repeat(2).into_iter().take(40) {
                prefix.push(element);
                let bytes = prefix.iter().map(|it| it.size()).sum();
                let [hash, cut] = [bytes, bytes - 1].map(|it| datatype.signature(it).unwrap().hash);
                assert_eq!(packed.signature(bytes).unwrap().hash, hash);
                assert_eq!(*hashes.entry(prefix.clone()).or_insert(hash), hash);
                assert_eq!(*prefixes.entry(hash).or_insert(prefix.clone()), prefix);
                assert!(!prefixes.contains_key(&cut));
            }
        }
    }

    #[test]
    fn an_outline_names_the_first_runs() {
        use Primitive::*;
        let heap = heap();
        let outline = |runs: &[(u64, Primitive)], items: u64| {
            let field = |&(count, it)| Field { offset: 0, count, datatype: Datatype::of(it) };
            let datatype = Datatype::structure(heap, &runs.iter().map(field).collect::<Vec<_>>());
            let bytes = items * datatype.as_ref().unwrap().size();
            datatype.unwrap().signature(bytes).map(|it| it.outline.of_bytes(bytes).to_string())
        };
        let (int, real) = ((1, I32), (1, F32));
        for (runs, expected) in [
            (&[(1 << 40, Char)][..], "2199023255552 MPI_CHAR"),
            (&[int, (2, I32), (1, F64)], "2 x {3 MPI_INT, 1 MPI_DOUBLE}"),
            (&[int, (512, Byte)], "1032 bytes of {1 MPI_INT, 511 MPI_BYTE, ...}"),
            (
                &[int, real, int, real, int],
                "40 bytes of {1 MPI_INT, 1 MPI_FLOAT, 1 MPI_INT, 1 MPI_FLOAT, ...}",
            ),
        ] {
            assert_eq!(outline(runs, 2).unwrap(), expected);
        }
        assert_eq!([outline(&[int, (1, Packed)], 1), outline(&[int], 0)], [None, None]);
    }
}
