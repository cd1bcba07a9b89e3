//! The collectives that combine data (MPI 4.1, 6.9 to 6.11). Both sides have one count and one
//! datatype, and `op` gives the operation on it.

use super::*;
use crate::op::Reduction;

impl Arguments<'_> {
    /// `MPI_Reduce`
    #[inline(always)]
    pub fn reduce<S: Side>(
        &mut self,
        send: &S,
        receive: &S,
        op: impl FnOnce() -> Result<Reduction, S::Error>,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        let role = self.rooted(Collective::Reduce, root)?;
        if !role.is_root && !role.is_leaf {
            return Ok(&self.operation);
        }
        let count = send.count()?;
        let (operands, results) = (role.is_leaf.then_some(count), role.is_root.then_some(count));
        self.operation.in_place = role.is_in_place(send);
        let size = self.set_buffers((send, operands), (receive, results))?;
        Ok(self.combining(count * size, op()?))
    }

    /// `MPI_Allreduce`, `MPI_Scan` or `MPI_Exscan`: each rank gets a whole vector, but for the first
    /// of an exclusive scan.
    #[inline(always)]
    pub fn reduce_everywhere<S: Side>(
        &mut self,
        collective: Collective,
        send: &S,
        receive: &S,
        op: impl FnOnce() -> Result<Reduction, S::Error>,
    ) -> Result<&Operation, S::Error> {
        self.unrooted(collective, send.is_in_place())?;
        // That rank needs no buffer. One that it has is checked, so that all ranks fail alike.
        let gets_nothing = collective == Collective::Exscan && self.comm.rank() == 0;
        let is_left_out = gets_nothing && (receive.is_null() || receive.is_in_place());
        let count = send.count()?;
        let size =
            self.set_buffers((send, Some(count)), (receive, (!is_left_out).then_some(count)))?;
        Ok(self.combining(count * size, op()?))
    }

    /// `MPI_Reduce_scatter_block`
    #[inline(always)]
    pub fn reduce_scatter_block<S: Side>(
        &mut self,
        send: &S,
        receive: &S,
        op: impl FnOnce() -> Result<Reduction, S::Error>,
    ) -> Result<&Operation, S::Error> {
        self.unrooted(Collective::ReduceScatterBlock, send.is_in_place())?;
        let count = send.count()?;
        let operands = count.saturating_mul(self.comm.size().into());
        let size = self.set_buffers((send, Some(operands)), (receive, Some(count)))?;
        Ok(self.combining(count * size, op()?))
    }

    /// `MPI_Reduce_scatter`. `counts` gives the count of each of so many ranks.
    pub fn reduce_scatter<S: Side, C: ExactSizeIterator<Item = u64> + Clone>(
        &mut self,
        send: &S,
        receive: &S,
        counts: impl FnOnce(usize) -> Result<C, S::Error>,
        op: impl FnOnce() -> Result<Reduction, S::Error>,
    ) -> Result<&Operation, S::Error> {
        self.unrooted(Collective::ReduceScatter, send.is_in_place())?;
        let counts = counts(self.comm.size() as usize)?;
        let operands = counts.clone().fold(0, u64::saturating_add);
        let results = counts.clone().nth(self.comm.rank() as usize);
        let size = self.set_buffers((send, Some(operands)), (receive, results))?;
        self.operation.list_shares(self.heap, counts.len(), counts.map(|count| count * size))?;
        Ok(self.combining(operands * size, op()?))
    }

    /// Each side comes with its number of elements, if this rank uses it. In place, the operands lie
    /// in the receive buffer. Gives the packed size of an element.
    #[inline(always)]
    fn set_buffers<S: Side>(
        &mut self,
        (send, operands): (&S, Option<u64>),
        (receive, results): (&S, Option<u64>),
    ) -> Result<u64, S::Error> {
        let Operation { input, output, in_place, .. } = &mut *self.operation;
        let (operands, results) = if *in_place { (None, operands) } else { (operands, results) };
        let mut size = 0;
        if let Some(count) = operands {
            size = fill_with(input, send, count)?;
        }
        if let Some(count) = results {
            size = fill_with(output, receive, count)?;
        }
        refuse_overlap(send.is_same(receive) && input.bytes().min(output.bytes()) > 0)?;
        Ok(size)
    }

    #[inline(always)]
    fn combining(&mut self, bytes: u64, reduction: Reduction) -> &Operation {
        self.operation.bytes = bytes;
        fill(&mut self.operation.reduction, Some(reduction));
        &self.operation
    }
}
