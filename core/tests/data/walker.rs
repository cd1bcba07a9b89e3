//! Checks everything that a random type says and does against its type map.

use arbitrary::{Result, Unstructured};
use rondo_core::copy::Copier;
use rondo_core::datatype::Datatype;

use crate::typemap::{TypeMap, generate, with_heap};

pub fn check(u: &mut Unstructured) -> Result<()> {
    with_heap(|heap| {
        let (datatype, map) = generate(u, heap, 4)?;
        let ((true_lb, true_ub), bytes) = (map.true_bounds(), map.bytes());
        assert_eq!(datatype.size(), bytes.len() as u64);
        assert_eq!((datatype.lb(), datatype.extent()), (map.bounds().0, map.extent()));
        assert_eq!((datatype.true_lb(), datatype.true_extent()), (true_lb, true_ub - true_lb));

        let count = u.int_in_range(0..=5)?;
        let stream = map.blocks([(0, count)]);
        let offsets = stream.bytes();
        let dense = offsets.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        assert_eq!(datatype.dense(count), dense.then_some(true_lb));
        counts_elements(u, &datatype, &stream)?;

        let start = u.int_in_range(0..=offsets.len())?;
        let end = u.int_in_range(start..=offsets.len())?;
        for range in [0..offsets.len(), start..end] {
            moves(&datatype, &stream, range.start as u64, &offsets[range]);
        }
        Ok(())
    })
}

fn counts_elements(u: &mut Unstructured, datatype: &Datatype, stream: &TypeMap) -> Result<()> {
    let elements = u.int_in_range(0..=stream.entries.len())?;
    let bytes = stream.entries[..elements].iter().map(|entry| entry.1 as u64).sum();
    assert_eq!(datatype.elements_in(bytes), Some(elements as u64));
    assert_eq!(datatype.bytes_of(elements as u64), Some(bytes));
    if stream.entries.get(elements).is_some_and(|next| next.1 > 1) {
        assert_eq!(datatype.elements_in(bytes + 1), None);
    }
    Ok(())
}

/// Packs, unpacks and copies the part of the stream from `start` on, whose bytes lie at `offsets`.
fn moves(datatype: &Datatype, stream: &TypeMap, start: u64, offsets: &[i64]) {
    const GUARD: usize = 80;
    let ((low, high), len, copier) = (stream.true_bounds(), offsets.len(), &Copier::default());
    let origin = GUARD as isize - low as isize;
    let place = |offset: &i64| (origin + *offset as isize) as usize;
    let memory: Vec<_> =
        (0..(high - low) as usize + 2 * GUARD).map(|i| (1 + i % 251) as u8).collect();
    let (mut packed, mut unpacked) = (vec![0; len + GUARD], vec![0; memory.len()]);
    let mut copied = unpacked.clone();
    // SAFETY: each typed buffer covers the whole stream, and `packed` the part of it.
    unsafe {
        let base = memory.as_ptr().wrapping_offset(origin);
        datatype.pack(base, start, packed.as_mut_ptr(), len, copier);
        datatype.unpack(
            unpacked.as_mut_ptr().wrapping_offset(origin),
            start,
            packed.as_ptr(),
            len,
            copier,
        );
        let to = copied.as_mut_ptr().wrapping_offset(origin);
        Datatype::copy((datatype, to, start), (datatype, base, start), len, copier);
    }
    let gathered = offsets.iter().map(|offset| memory[place(offset)]);
    assert!(gathered.chain([0; GUARD]).eq(packed), "packing {stream:?}");
    let mut scattered = vec![0; memory.len()];
    offsets.iter().map(place).for_each(|i| scattered[i] = memory[i]);
    assert!(unpacked == scattered && copied == scattered, "unpacking {stream:?}");
}
