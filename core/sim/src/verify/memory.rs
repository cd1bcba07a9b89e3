//! One rank's buffers, as runs of bytes with a symbolic value. Their size costs nothing.

use rondo_core::schedule::{Breach, Place, Span};

use super::term::Term;

/// Consecutive bytes, each the `term` of the inputs' bytes at the same distance from `origin`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub len: u64,
    pub term: Term,
    pub origin: u64,
}

impl Stretch {
    pub fn part(self, offset: u64, len: u64) -> Self {
        Self { len, origin: self.origin + offset, ..self }
    }
}

#[derive(Default)]
struct Contents {
    len: u64,
    writable: bool,
    /// The offset and contents of what has been written, in order.
    runs: Vec<(u64, Stretch)>,
}

impl Contents {
    /// Cuts the run that holds `offset` there, and gives the index of the first run from there on.
    fn cut(&mut self, offset: u64) -> usize {
        let index = self.runs.partition_point(|(start, _)| *start < offset);
        if let Some((start, run)) = self.runs[..index].last_mut()
            && *start + run.len > offset
        {
            let kept = offset - *start;
            let rest = run.part(kept, run.len - kept);
            run.len = kept;
            self.runs.insert(index, (offset, rest));
        }
        index
    }
}

#[derive(Default)]
pub(super) struct Memory {
    buffers: Vec<Option<Contents>>,
}

fn index(place: Place) -> usize {
    match place {
        Place::Input => 0,
        Place::Output => 1,
        Place::Scratch => 2,
        Place::InputBlock(block) => 3 + 2 * block as usize,
        Place::OutputBlock(block) => 4 + 2 * block as usize,
    }
}

impl Memory {
    /// Makes sure that a span exists.
    pub fn provide(&mut self, span: Span, writable: bool) {
        let buffer = self.buffer(span.place);
        buffer.len = buffer.len.max(span.offset + span.len);
        buffer.writable |= writable;
    }

    /// Checks that a step may use a span. An empty one may name a buffer that is absent.
    pub fn admit(&self, span: Span, written: bool) -> Result<(), Breach> {
        let buffer = self.buffers.get(index(span.place)).and_then(Option::as_ref);
        let is_block = matches!(span.place, Place::InputBlock(_) | Place::OutputBlock(_));
        let exists = buffer.is_some() || span.len == 0 && !is_block;
        let room = buffer.map_or(0, |buffer| buffer.len);
        let inside = span.offset.checked_add(span.len).is_some_and(|end| end <= room);
        let writable = span.len == 0 || buffer.is_some_and(|buffer| buffer.writable);
        if !exists {
            Err(Breach::NoBuffer(span))
        } else if !inside {
            Err(Breach::PastEnd { span, room })
        } else if written && !writable {
            Err(Breach::ReadOnly(span))
        } else {
            Ok(())
        }
    }

    /// The contents of an admitted span, or the first part of it that has never been written.
    pub fn read(&mut self, span: Span) -> Result<Vec<Stretch>, Span> {
        let (buffer, end) = (self.buffer(span.place), span.offset + span.len);
        let (first, last) = (buffer.cut(span.offset), buffer.cut(end));
        let mut next = span.offset;
        for (start, len) in
            buffer.runs[first..last].iter().map(|(at, run)| (*at, run.len)).chain([(end, 0)])
        {
            if start > next {
                return Err(Span::new(span.place, next, start - next));
            }
            next += len;
        }
        Ok(buffer.runs[first..last].iter().map(|(_, run)| *run).collect())
    }

    /// Fills an admitted span with runs of the same total length.
    pub fn write(&mut self, span: Span, runs: &[Stretch]) {
        let buffer = self.buffer(span.place);
        let replaced = buffer.cut(span.offset)..buffer.cut(span.offset + span.len);
        let mut next = span.offset;
        let placed = runs.iter().filter(|run| run.len > 0).map(|&run| {
            next += run.len;
            (next - run.len, run)
        });
        buffer.runs.splice(replaced, placed);
    }

    fn buffer(&mut self, place: Place) -> &mut Contents {
        self.buffers.resize_with(self.buffers.len().max(index(place) + 1), || None);
        self.buffers[index(place)].get_or_insert_default()
    }
}
