//! The rules that a round must obey, whatever the data.

use rondo_core::schedule::{Span, Step};

use super::failure::{Fault, Finding, ensure};
use super::memory::Memory;

/// The spans that a step reads, and the one that it writes.
fn uses(step: &Step) -> ([Option<Span>; 2], Option<Span>) {
    match *step {
        Step::Send { from, .. } | Step::SendMany { from, .. } => ([Some(from), None], None),
        Step::Recv { into, .. } => ([None, None], Some(into)),
        Step::RecvReduce { with, into, .. } => ([Some(with), None], Some(into)),
        Step::Reduce { left, right, into } => ([Some(left), Some(right)], Some(into)),
        Step::Copy { from, into } => ([Some(from), None], Some(into)),
        _ => unreachable!("the verifier is released together with the steps"),
    }
}

fn spans(step: &Step) -> impl Iterator<Item = Span> + Clone {
    let ([first, second], written) = uses(step);
    [first, second, written].into_iter().flatten()
}

fn overlap(a: Span, b: Span) -> bool {
    a.place == b.place && a.offset.max(b.offset) < (a.offset + a.len).min(b.offset + b.len)
}

/// Checks one step's spans against the buffers and against each other.
pub(super) fn check_step(step: &Step, memory: &Memory, element: u64) -> Result<(), Finding> {
    let written = uses(step).1;
    for span in spans(step) {
        memory.admit(span, Some(span) == written)?;
        let whole = span.offset.is_multiple_of(element) && span.len.is_multiple_of(element);
        ensure!(whole, CutElement, "{span} cuts an element of {element} bytes");
    }
    let may_alias = !matches!(step, Step::Copy { .. });
    for (index, a) in spans(step).enumerate() {
        for b in spans(step).skip(index + 1) {
            ensure!(a.len == b.len, Mismatch, "{a} and {b} differ in length");
            ensure!(!overlap(a, b) || may_alias && a == b, Conflict, "{a} overlaps {b}");
        }
    }
    Ok(())
}

/// Checks that no other step of a round touches what the step at `index` writes.
pub(super) fn check_apart(steps: &[Step], index: usize) -> Result<(), Finding> {
    let Some(written) = uses(&steps[index]).1 else { return Ok(()) };
    for other in steps[..index].iter().chain(&steps[index + 1..]) {
        let apart = !spans(other).any(|span| overlap(span, written));
        ensure!(apart, Conflict, "{written} is written while `{other}` uses it");
    }
    Ok(())
}
