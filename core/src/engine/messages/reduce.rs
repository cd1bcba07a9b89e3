//! Receives that reduce what arrives, straight from the packet, instead of copying it.

use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::Messages;
use super::request::{Request, State};
use crate::Error;
use crate::buffer::Buffer;
use crate::op::{Pieces, Reduction};
use crate::schedule::Order;
use crate::seam::{SMALL_PAYLOAD, Shell};
use crate::store::Slot;

/// A reduction, and the temporary memory that applying it takes.
pub(in crate::engine) struct Reducer {
    pub reduction: Option<Reduction>,
    /// The packed size of an element, at least 1.
    pub element: u64,
    pub scratch: *mut u8,
    /// Where operands are packed, a piece at a time, if any buffer has gaps.
    pub pieces: Option<Pieces>,
}

impl Reducer {
    /// Whether applying it runs the program's own code, which only the rank may.
    pub(in crate::engine) fn is_users(&self) -> bool {
        self.reduction.as_ref().is_some_and(Reduction::is_users)
    }
}

/// Makes a receive reduce what arrives with the bytes of `with`.
pub(in crate::engine) struct Operand {
    reducer: NonNull<Reducer>,
    /// Dropped by [`Messages::free_operand`], so that freeing other requests need not look here.
    with: ManuallyDrop<Buffer>,
    order: Order,
    /// Where an element that is cut by the end of a fragment waits for its rest, if that can happen.
    stage: Option<NonNull<u8>>,
    /// If the helper has met a user's operation: where the bytes from some offset on wait for the rank.
    spill: Option<(NonNull<u8>, u64)>,
}

impl Operand {
    #[inline(always)]
    pub(super) fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }
}

impl<S: Shell> Messages<S> {
    /// The operand for a receive of `len` bytes.
    ///
    /// # Safety
    /// `with` has at least `len` bytes. Until the receive has completed, it stays readable, and
    /// `reducer` stays as it is.
    #[inline(always)]
    pub(in crate::engine) unsafe fn operand(
        &mut self,
        reducer: NonNull<Reducer>,
        (with, order): (Buffer, Order),
        len: u64,
    ) -> Result<Operand, Error> {
        // SAFETY: the caller's contract.
        let (element, mut stage) = (unsafe { reducer.as_ref() }.element, None);
        if !element.is_power_of_two() || element > SMALL_PAYLOAD as u64 {
            stage = Some(self.allocate(element.min(len))?);
        }
        Ok(Operand { reducer, with: ManuallyDrop::new(with), order, stage, spill: None })
    }

    /// Ends the operand of a receive that has completed.
    #[inline(always)]
    pub(super) fn free_operand(&mut self, operand: Operand) {
        drop(ManuallyDrop::into_inner(operand.with));
        if let Some(stage) = operand.stage {
            // SAFETY: the stage is the operand's own.
            unsafe { self.free(stage) };
        }
    }

    /// Runs a reduction, which may be the program's own code.
    #[inline(always)]
    pub(in crate::engine) fn reducing<const PROBED: bool>(&self, work: impl FnOnce()) {
        self.mover.reducing::<PROBED>(&self.direct, || (core::ptr::null(), 0), work);
    }

    /// Computes `out` from two operands.
    ///
    /// # Safety
    /// The operands are readable, and at least as long as `out`, which is writable. They have gaps
    /// only if the reducer has pieces.
    #[inline(always)]
    pub(in crate::engine) unsafe fn reduce(
        &self,
        reducer: &Reducer,
        operands: [&Buffer; 2],
        out: &Buffer,
    ) {
        let Some(reduction) = &reducer.reduction else { return };
        let (len, scratch) = (out.len as usize, reducer.scratch);
        // A user's operation may go through its operands in any order.
        let is_pass = || !reducer.is_users() && out.layout.is_none();
        let pass = || (out.base.cast_const(), if is_pass() { len } else { 0 });
        // SAFETY: the caller's contract.
        self.mover.reducing::<true>(&self.direct, pass, || unsafe {
            match &reducer.pieces {
                None => reduction.apply(operands[0].base, operands[1].base, out.base, len, scratch),
                Some(pieces) => reduction.apply_in_pieces(operands, out, pieces, scratch),
            }
        });
    }

    /// As [`Self::reduce_arrival`], but the bytes for a user's operation are only kept for later.
    ///
    /// # Safety
    /// They are readable, and the receive's buffer has room for them.
    #[cold]
    pub(super) unsafe fn reduce_or_spill(
        &mut self,
        slot: Slot<Request>,
        from: *const u8,
        len: usize,
    ) {
        let request @ Request { moved, .. } = &self.requests[slot];
        let (moved, Some(operand)) = (*moved, &request.operand) else { return };
        // SAFETY: the reducer outlives the receive, and the rest is the caller's contract.
        unsafe {
            if !operand.reducer.as_ref().is_users() {
                return self.reduce_arrival(request, operand, from, len);
            }
        }
        let (spill, left) = (operand.spill, request.buffer.len.saturating_sub(moved));
        match spill.map_or_else(|| self.allocate(left).map(|block| (block, moved)), Ok) {
            Ok((block, start)) => {
                self.requests[slot]
                    .operand
                    .iter_mut()
                    .for_each(|it| it.spill = Some((block, start)));
                let to = block.as_ptr().wrapping_add((moved - start) as usize);
                // SAFETY: the block has room for all of the buffer from `start` on.
                unsafe { self.mover.copy::<true>(to, from, len) };
            }
            Err(error) => self.fail(error),
        }
    }

    /// Reduces what a receive that has all its bytes has spilled. The helper leaves that to the rank's
    /// next poll, and returns false.
    #[cold]
    pub(super) fn reduce_spill(&mut self, slot: Slot<Request>) -> bool {
        let request = &mut self.requests[slot];
        if self.mover.helping || self.fault.is_some() {
            request.state = State::Reducing;
            self.ready.push(&mut self.requests, slot);
            return false;
        }
        let Some((block, start)) = request.operand.as_mut().and_then(|it| it.spill.take()) else {
            return true;
        };
        request.moved = start;
        let len = request.size.min(request.buffer.len).saturating_sub(start);
        // SAFETY: the block holds those bytes, and is the operand's own.
        unsafe {
            self.deliver(slot, block.as_ptr(), len as usize);
            self.free(block);
        }
        true
    }

    /// Takes the next `len` bytes of a receive, all of which its buffer has room for.
    #[inline(always)]
    pub(super) unsafe fn reduce_arrival(
        &self,
        request: &Request,
        operand: &Operand,
        from: *const u8,
        len: usize,
    ) {
        let arrived = Buffer::contiguous(from, len as u64);
        // SAFETY: the caller gives `len` readable bytes.
        unsafe {
            match operand.stage {
                None => self.reduce_elements((request, operand), &arrived, request.moved),
                Some(stage) => self.reduce_cut((request, operand), &arrived, stage),
            }
        }
    }

    /// As [`Self::reduce_arrival`], where `arrived` may begin and end inside an element.
    #[inline(never)]
    unsafe fn reduce_cut(
        &self,
        receive: (&Request, &Operand),
        arrived: &Buffer,
        stage: NonNull<u8>,
    ) {
        // SAFETY: the reducer outlives the receive.
        let (element, offset) = (unsafe { receive.1.reducer.as_ref() }.element, receive.0.moved);
        let (stage, held) = (Buffer::contiguous(stage.as_ptr(), element), offset % element);
        let head = arrived.slice(0, (element - held) % element);
        let whole = arrived.slice(head.len, (arrived.len - head.len) / element * element);
        // SAFETY: the stage has room for an element, or for the receive's whole buffer.
        unsafe {
            self.mover.transfer(&stage.slice(held, element), &head);
            if held + head.len == element {
                self.reduce_elements(receive, &stage, offset - held);
            }
            self.reduce_elements(receive, &whole, offset + head.len);
            self.mover.transfer(&stage, &arrived.slice(head.len + whole.len, element));
        }
    }

    /// Reduces the whole elements that have `arrived`, which belong at `offset` in the receive.
    #[inline(always)]
    unsafe fn reduce_elements(
        &self,
        (request, operand): (&Request, &Operand),
        arrived: &Buffer,
        offset: u64,
    ) {
        let with = &operand.with.slice(offset, arrived.len);
        let left = operand.order == Order::ReceivedLeft;
        let operands = if left { [arrived, with] } else { [with, arrived] };
        let out = request.buffer.slice(offset, arrived.len);
        // SAFETY: the reducer outlives the receive, whose buffer is no longer than the other
        // operand.
        unsafe { self.reduce(operand.reducer.as_ref(), operands, &out) };
    }
}
