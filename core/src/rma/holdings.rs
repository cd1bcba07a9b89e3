//! The memory, mappings and registrations that a rank has for one window.

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

use crate::Error;
use crate::runtime::Runtime;
use crate::seam::{Key, Shell};
use crate::store::{Array, Growing, LINE};

enum Block {
    Node(NonNull<u8>, usize),
    /// Other ranks may use it after the window has been dropped.
    Heap(ManuallyDrop<Array<MaybeUninit<u8>>>),
    Mapping(NonNull<u8>, usize),
}

/// What a rank gives back when a window is freed, or fails.
#[derive(Default)]
pub(super) struct Holdings {
    blocks: Growing<Option<Block>>,
    pub registration: Option<Key>,
    pub number: Option<u32>,
}

impl Holdings {
    /// Makes room for one more block, and fills it with what `take` gives.
    fn keep<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        take: impl FnOnce() -> Option<Block>,
    ) -> Option<NonNull<u8>> {
        let index = self.blocks.push(runtime.heap(), None).ok()?;
        Some(match self.blocks[index].insert(take()?) {
            Block::Node(start, _) | Block::Mapping(start, _) => *start,
            Block::Heap(bytes) => NonNull::from(&mut ***bytes).cast(),
        })
    }

    pub(super) fn allocate<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        size: u64,
        align: usize,
    ) -> Option<*mut u8> {
        let len = usize::try_from(size).ok()?.checked_add(align.saturating_sub(LINE))?;
        let start = self.keep(runtime, || {
            let shared = runtime
                .enter(|it| Ok(it.messages.node_memory().and_then(|node| node.allocate(len))));
            let private = || Some(Block::Heap(ManuallyDrop::new(runtime.heap().uninit(len).ok()?)));
            shared.ok()?.map(|start| Block::Node(start, len)).or_else(private)
        })?;
        Some(start.as_ptr().map_addr(|address| address.next_multiple_of(align.max(1))))
    }

    pub(super) fn map<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        owner: u32,
        key: Key,
        len: usize,
    ) -> Option<NonNull<u8>> {
        self.keep(runtime, || {
            let mapped = runtime.enter(|it| {
                Ok(it.messages.node_memory().and_then(|node| node.map(owner, key, len)))
            });
            mapped.ok()?.map(|start| Block::Mapping(start, len))
        })
    }

    /// # Safety
    /// No rank uses the window again.
    pub(super) unsafe fn release<S: Shell>(&mut self, runtime: &Runtime<S>) -> Result<(), Error> {
        let Self { mut blocks, registration, number } = core::mem::take(self);
        runtime.enter(|engine| {
            let messages = &mut engine.messages;
            number.into_iter().for_each(|number| messages.close_window(number));
            if let Some((key, network)) = registration.zip(messages.network_memory()) {
                network.unregister(key);
            }
            for block in blocks.iter_mut().rev().filter_map(Option::take) {
                // SAFETY: the caller's contract.
                unsafe {
                    match (block, messages.node_memory()) {
                        (Block::Heap(bytes), _) => drop(ManuallyDrop::into_inner(bytes)),
                        (Block::Node(start, len), Some(node)) => node.free(start, len),
                        (Block::Mapping(start, len), Some(node)) => node.unmap(start, len),
                        (_, None) => {}
                    }
                }
            }
            Ok(())
        })
    }
}
