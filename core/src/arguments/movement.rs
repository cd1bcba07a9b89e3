//! The collectives that only move data (MPI 4.1, 6.3 to 6.8 and 8.6).

use super::*;
use crate::grid;

impl Arguments<'_> {
    /// `MPI_Barrier`
    #[inline(always)]
    pub fn barrier(&mut self) -> &Operation {
        &self.operation
    }

    /// `MPI_Bcast`
    #[inline(always)]
    pub fn bcast<S: Side>(&mut self, buffer: &S, root: Root) -> Result<&Operation, S::Error> {
        let role = self.rooted(Collective::Bcast, root)?;
        if role.is_root || role.is_leaf {
            fill(&mut self.operation.output, whole(buffer)?);
            self.operation.bytes = self.operation.output.bytes();
        }
        Ok(&self.operation)
    }

    /// `MPI_Gather`
    #[inline(always)]
    pub fn gather<S: Side>(
        &mut self,
        send: &S,
        receive: &S,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        self.gather_or_scatter(Collective::Gather, receive, send, root)
    }

    /// `MPI_Scatter`
    #[inline(always)]
    pub fn scatter<S: Side>(
        &mut self,
        send: &S,
        receive: &S,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        self.gather_or_scatter(Collective::Scatter, send, receive, root)
    }

    /// The two mirror each other. The root has `all`, and each leaf its `own`.
    #[inline(always)]
    fn gather_or_scatter<S: Side>(
        &mut self,
        collective: Collective,
        all: &S,
        own: &S,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        let (role, peers) = (self.rooted(collective, root)?, self.peers());
        let Operation { input, output, bytes, in_place, .. } = &mut *self.operation;
        let gathers = collective == Collective::Gather;
        let (all_buffer, own_buffer) = if gathers { (output, input) } else { (input, output) };
        if role.is_root {
            *bytes = for_each(all_buffer, all, peers)?;
        }
        *in_place = role.is_in_place(own);
        if role.is_leaf && !*in_place {
            let (block, own) = (*bytes, for_each(own_buffer, own, 1)?);
            if role.is_root {
                if gathers { check_own_size(own, block) } else { check_own_size(block, own) }?;
                check_own_place(self.comm, all_buffer, own_buffer)?;
            }
            *bytes = own;
        }
        Ok(&self.operation)
    }

    /// `MPI_Gatherv`
    #[inline(always)]
    pub fn gatherv<S: Side>(
        &mut self,
        send: &S,
        receive: &impl Blocks<Error = S::Error>,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        let role = self.rooted(Collective::Gatherv, root)?;
        self.operation.in_place = role.is_in_place(send);
        self.with_blocks(role, receive, send)
    }

    /// `MPI_Scatterv`
    #[inline(always)]
    pub fn scatterv<S: Side>(
        &mut self,
        send: &impl Blocks<Error = S::Error>,
        receive: &S,
        root: Root,
    ) -> Result<&Operation, S::Error> {
        let role = self.rooted(Collective::Scatterv, root)?;
        self.operation.in_place = role.is_in_place(receive);
        self.with_blocks(role, send, receive)
    }

    /// `MPI_Allgatherv`, in which every rank is a root.
    #[inline(always)]
    pub fn allgatherv<S: Side>(
        &mut self,
        send: &S,
        receive: &impl Blocks<Error = S::Error>,
    ) -> Result<&Operation, S::Error> {
        self.unrooted(Collective::Allgatherv, send.is_in_place())?;
        self.with_blocks(Role { is_root: true, is_leaf: true }, receive, send)
    }

    /// A root has `all`, with a block for each peer, and a leaf has its `own`.
    fn with_blocks<S: Side>(
        &mut self,
        role: Role,
        all: &impl Blocks<Error = S::Error>,
        own: &S,
    ) -> Result<&Operation, S::Error> {
        let (scatters, mut own_block) =
            (self.operation.collective == Collective::Scatterv, Buffer::EMPTY);
        if role.is_root {
            let (n, comm) = (self.peers() as usize, self.comm);
            let lengths = if scatters { [n, 0] } else { [0, n] };
            self.operation.cut_blocks(self.heap, lengths, &[], |input, output| {
                let blocks = if scatters { input } else { output };
                all.cut(blocks).map(|()| own_block = block_of(comm, blocks).clone())
            })?;
        }
        let has_own = role.is_leaf && !self.operation.in_place;
        let has_block = role.is_root && !self.is_inter();
        let own = match all.exact_count(self.comm.rank()).filter(|_| has_block) {
            _ if !has_own => Buffer::EMPTY,
            Some(count) => own.elements(count)?.0,
            None => whole(own)?,
        };
        refuse_overlap(own_block.aliases(0, &own))?;
        let operation = &mut *self.operation;
        operation.bytes = if has_own { own.bytes() } else { own_block.bytes() };
        fill(if scatters { &mut operation.output } else { &mut operation.input }, own);
        Ok(operation)
    }

    /// `MPI_Allgather`
    #[inline(always)]
    pub fn allgather<S: Side>(&mut self, send: &S, receive: &S) -> Result<&Operation, S::Error> {
        self.exchange(Collective::Allgather, send, receive)
    }

    /// `MPI_Alltoall`
    #[inline(always)]
    pub fn alltoall<S: Side>(&mut self, send: &S, receive: &S) -> Result<&Operation, S::Error> {
        self.exchange(Collective::Alltoall, send, receive)
    }

    /// An allgather or an all-to-all, which differ in whether each peer has a block of the input.
    #[inline(always)]
    fn exchange<S: Side>(
        &mut self,
        collective: Collective,
        send: &S,
        receive: &S,
    ) -> Result<&Operation, S::Error> {
        self.unrooted(collective, send.is_in_place())?;
        let (peers, is_inter, gathers) =
            (self.peers(), self.is_inter(), collective == Collective::Allgather);
        let operation = &mut *self.operation;
        let received = for_each(&mut operation.output, receive, peers)?;
        operation.bytes = received;
        if !operation.in_place {
            operation.bytes =
                for_each(&mut operation.input, send, if gathers { 1 } else { peers })?;
            refuse_overlap(!gathers && send.is_same(receive) && operation.bytes.min(received) > 0)?;
            if is_inter {
                operation.remote_bytes = Some(received);
            } else {
                check_own_size(operation.bytes, received)?;
                if gathers {
                    check_own_place(self.comm, &operation.output, &operation.input)?;
                }
            }
        }
        Ok(operation)
    }

    /// `MPI_Alltoallv` and `MPI_Alltoallw`
    pub fn alltoallv<B: Blocks>(&mut self, send: &B, receive: &B) -> Result<&Operation, B::Error> {
        self.unrooted(Collective::Alltoallv, send.is_in_place())?;
        let (comm, n, in_place) = (self.comm, self.peers() as usize, self.operation.in_place);
        self.operation.cut_blocks(
            self.heap,
            [if in_place { 0 } else { n }, n],
            &[],
            |input, output| {
                if !in_place {
                    send.cut(input)?;
                }
                receive.cut(output)?;
                Ok::<_, B::Error>(refuse_overlap(
                    block_of(comm, output).aliases(0, block_of(comm, input)),
                )?)
            },
        )?;
        Ok(&self.operation)
    }

    /// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`
    pub fn neighbor_allgather<S: Side>(
        &mut self,
        send: &S,
        receive: &impl Blocks<Error = S::Error>,
    ) -> Result<&Operation, S::Error> {
        self.among_neighbors(receive, |blocks| {
            // A rank that sends to nobody may pass anything.
            if !blocks.is_empty() {
                blocks.fill(whole(send)?);
            }
            Ok(())
        })
    }

    /// `MPI_Neighbor_alltoall`, and its v and w forms
    pub fn neighbor_alltoall<B: Blocks>(
        &mut self,
        send: &B,
        receive: &B,
    ) -> Result<&Operation, B::Error> {
        self.among_neighbors(receive, |blocks| send.cut(blocks))
    }

    /// `send` fills in a block for each destination.
    fn among_neighbors<B: Blocks>(
        &mut self,
        receive: &B,
        send: impl FnOnce(&mut [Buffer]) -> Result<(), B::Error>,
    ) -> Result<&Operation, B::Error> {
        let topology = self.comm.topology().ok_or(Error::from(grid::Error::NoTopology))?;
        let lengths = [topology.destinations().len(), topology.sources().len()];
        self.operation.collective = Collective::Neighbor;
        let edges = topology.transfers().map_err(Error::from)?;
        let cut = |input: &mut _, output: &mut _| send(input).and_then(|()| receive.cut(output));
        self.operation.cut_blocks(self.heap, lengths, edges, cut)?;
        Ok(&self.operation)
    }
}

/// This rank's own block, which is empty on an intercommunicator. The same data on the call's other side
/// must lie elsewhere.
#[inline]
fn block_of<'a>(comm: &Communicator, blocks: &'a [Buffer]) -> &'a Buffer {
    const NONE: &Buffer = &Buffer::EMPTY;
    blocks.get(comm.rank() as usize).filter(|_| comm.remote_group().is_none()).unwrap_or(NONE)
}

/// Refuses `own` if it is this rank's block of `all`.
#[inline(always)]
fn check_own_place(comm: &Communicator, all: &Buffer, own: &Buffer) -> Result<(), Error> {
    refuse_overlap(all.aliases(u64::from(comm.rank()) * own.bytes(), own))
}

/// A rank is one of its own peers, so its two sides must agree.
#[inline(always)]
fn check_own_size(sent: u64, room: u64) -> Result<(), Error> {
    if sent == room { Ok(()) } else { Err(ArgumentError::OwnSize { sent, room }.into()) }
}
