//! One random operation, and what it does to an array of bytes.

use std::collections::BTreeSet;

use arbitrary::{Result, Unstructured};
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::Op;
use rondo_core::rma::{Target, Update, Window};
use rondo_core::store::Heap;
use rondo_sim::job::Runtime;

use crate::setup::{Guarded, Shape, noise};
use crate::typemap;

/// The bytes of a part that one origin has to itself during a round.
pub const LANE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Put,
    Get,
    Sum,
    MaxLoc,
    Replace,
    NoOp,
    CompareAndSwap,
}

#[derive(Debug)]
pub struct Operation {
    kind: Kind,
    fetches: bool,
    datatype: Datatype,
    count: u64,
    /// In the lane.
    displacement: i64,
    /// Where in the lane each packed byte lies.
    places: Vec<usize>,
    /// Of the operand and of the result.
    shape: Shape,
    operand: Vec<u8>,
    /// What the target held, once the model has been run.
    before: Vec<u8>,
}

/// A type whose elements are all one primitive, and the offsets of its bytes.
fn uniform(
    input: &mut Unstructured,
    heap: Heap,
    primitive: Primitive,
) -> Result<(Datatype, Vec<i64>)> {
    let element = Datatype::of(primitive);
    let (count, len, gap) =
        (input.int_in_range(1..=9)?, input.int_in_range(1..=12)?, input.int_in_range(0..=2)?);
    let (extent, stride) = (element.extent(), (len + gap) * input.choose(&[1, -1])?);
    let (datatype, blocks): (_, Vec<_>) = match input.int_in_range(0..=2)? {
        0 => (Ok(element.clone()), vec![(0, 1)]),
        1 => (
            element.vector(heap, count as u64, len as u64, stride),
            (0..count).map(|i| (i * stride, len)).collect(),
        ),
        _ => {
            let blocks: Vec<_> =
                (0..count).map(|i| (i * stride + i % 2, (len - i % 3).max(0))).collect();
            (
                element.hindexed(heap, blocks.iter().map(|&(at, len)| (at * extent, len as u64))),
                blocks,
            )
        }
    };
    let bytes: Vec<_> = match primitive {
        Primitive::ShortInt => vec![0, 1, 4, 5, 6, 7],
        _ => (0..element.size() as i64).collect(),
    };
    let elements = blocks.into_iter().flat_map(|(at, len)| at..at + len);
    Ok((
        datatype.unwrap(),
        elements.flat_map(|at| bytes.iter().map(move |it| at * extent + it)).collect(),
    ))
}

impl Operation {
    pub fn choose(input: &mut Unstructured, heap: Heap, kind: Kind) -> Result<Self> {
        use Primitive::*;
        let primitive = match kind {
            Kind::Put | Kind::Get => U8,
            Kind::MaxLoc => *input.choose(&[ShortInt, IntInt, LongInt])?,
            Kind::Sum | Kind::CompareAndSwap => *input.choose(&[U64, I32, U8, I16, U128])?,
            Kind::Replace | Kind::NoOp => *input.choose(&[F64, F32, ShortInt, LongDoubleInt])?,
        };
        let (mut datatype, mut offsets) = match kind {
            Kind::Put | Kind::Get => {
                typemap::generate(input, heap, 2).map(|(it, map)| (it, map.bytes()))?
            }
            Kind::CompareAndSwap => {
                (Datatype::of(primitive), (0..primitive.size() as i64).collect())
            }
            _ => uniform(input, heap, primitive)?,
        };
        let mut count = if kind == Kind::CompareAndSwap {
            1
        } else {
            *input.choose(&[1, 1, 0, 2, 7, 40, 120])?
        };
        offsets = (0..count)
            .flat_map(|i| offsets.iter().map(move |it| (i, *it)))
            .map(|(i, at)| i * datatype.extent() + at)
            .collect();
        let distinct = BTreeSet::from_iter(offsets.iter().copied());
        let (mut low, mut high) = (*distinct.first().unwrap_or(&0), *distinct.last().unwrap_or(&0));
        if distinct.len() != offsets.len() || high - low >= LANE as i64 {
            let bytes = if primitive == ShortInt {
                vec![0, 1, 4, 5, 6, 7]
            } else {
                (0..primitive.size() as i64).collect()
            };
            (datatype, count, low, high) = (Datatype::of(primitive), 1, 0, bytes[bytes.len() - 1]);
            offsets = bytes;
        }
        let start = input.int_in_range(0..=LANE as i64 - 1 - (high - low))?
            & *input.choose(&[!7, !7, 0, !0])?;
        let size = primitive.size() as usize;
        let elements = offsets.len() / size;
        let (spare, operands) = (usize::from(input.ratio(1, 8)?), usize::from(kind != Kind::NoOp));
        let operand = match kind {
            Kind::CompareAndSwap => 2 * size,
            _ => elements.saturating_sub(spare) * size * operands,
        };
        Ok(Self {
            kind,
            fetches: kind != Kind::Put
                && (input.arbitrary()?
                    || !matches!(kind, Kind::Sum | Kind::MaxLoc | Kind::Replace)),
            datatype,
            count: count as u64,
            displacement: start - low,
            places: offsets.iter().map(|at| (start - low + at) as usize).collect(),
            shape: Shape {
                size,
                gap: if kind == Kind::CompareAndSwap { 0 } else { *input.choose(&[0, 0, 3])? },
            },
            operand: noise(input.arbitrary()?, operand),
            before: Vec::new(),
        })
    }

    /// One of many small puts, each to a word of its own.
    pub fn word(index: usize, seed: u64) -> Self {
        Self {
            kind: Kind::Put,
            fetches: false,
            datatype: Datatype::of(Primitive::U64),
            count: 1,
            displacement: 8 * index as i64,
            places: (8 * index..8 * index + 8).collect(),
            shape: Shape::BYTES,
            operand: noise(seed, 8),
            before: Vec::new(),
        }
    }

    /// Does it to the model.
    pub fn apply(&mut self, lane: &mut [u8]) {
        self.before = self.places.iter().map(|at| lane[*at]).collect();
        let size = self.shape.size;
        if self.kind == Kind::CompareAndSwap && self.operand[0].is_multiple_of(2) {
            self.operand[size..].copy_from_slice(&self.before);
        }
        let signed = |bytes: &[u8]| {
            bytes.iter().rfold(i128::from(bytes[bytes.len() - 1] as i8 >> 7), |all, it| {
                all << 8 | i128::from(*it)
            })
        };
        let pair = |bytes: &[u8]| (signed(&bytes[..size - 4]), -signed(&bytes[size - 4..]));
        let combine = |(old, new): (&[u8], &[u8])| match self.kind {
            Kind::Sum => signed(old).wrapping_add(signed(new)).to_le_bytes()[..size].to_vec(),
            Kind::MaxLoc if pair(old) > pair(new) => old.to_vec(),
            Kind::CompareAndSwap if *old != self.operand[size..] => old.to_vec(),
            Kind::Get | Kind::NoOp => old.to_vec(),
            _ => new.to_vec(),
        };
        let after = self.before.chunks(size).zip(self.operand.chunks(size)).flat_map(combine);
        self.places.iter().zip(after).for_each(|(at, byte)| lane[*at] = byte);
    }

    /// Does it to the lane that begins at a displacement of `rank`.
    pub fn issue(
        &self,
        (runtime, window): (&Runtime, &Window),
        rank: u32,
        lane: i64,
    ) -> Issued<'_> {
        let Self { kind, ref datatype, count, shape, .. } = *self;
        let target = &Target { rank, displacement: lane + self.displacement, count, datatype };
        let (mut operand, mut result) =
            (Guarded::holding(shape, &self.operand), Guarded::blank(shape, self.places.len()));
        let (from, into) = (&operand.whole(runtime), &result.whole(runtime));
        // SAFETY: both buffers are kept until the operation is complete.
        let issued = unsafe {
            let accumulate = |update: std::result::Result<Update, _>| {
                window.accumulate(runtime, &update?, from, self.fetches.then_some(into), target)
            };
            match kind {
                Kind::Put => window.put(runtime, from, target),
                Kind::Get => window.get(runtime, into, target),
                Kind::Sum => accumulate(Update::reduce(&Op::Sum, datatype)),
                Kind::MaxLoc => accumulate(Update::reduce(&Op::MaxLoc, datatype)),
                Kind::Replace => accumulate(Update::replace(datatype)),
                Kind::NoOp => accumulate(Update::no_op(datatype)),
                Kind::CompareAndSwap => {
                    let operands = [0, shape.size].map(|at| self.operand[at..].as_ptr());
                    window.compare_and_swap(runtime, operands, result.first_byte(), target)
                }
            }
        };
        issued.unwrap();
        Issued { operation: self, operand, result }
    }
}

/// The buffers of an operation that is under way.
pub struct Issued<'a> {
    operation: &'a Operation,
    operand: Guarded,
    result: Guarded,
}

impl Issued<'_> {
    /// Once it is complete at the origin, the result is there and the operand is free.
    pub fn check(&mut self) {
        let operation = self.operation;
        assert!(!operation.fetches || self.result.read() == operation.before, "{operation:?}");
        self.operand.write(0, &vec![0xee; operation.operand.len()]);
    }
}
