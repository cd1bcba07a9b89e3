//! What the scenarios share: random jobs with tiny limits, and buffers between guard bytes.

use arbitrary::{Result, Unstructured};
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::runtime::Buffer;
use rondo_sim::job::{Abilities, Runtime, Setup, Simulation, Wire};

/// A job on either wire, with thresholds that messages of a few hundred bytes cross.
pub fn tiny(input: &mut Unstructured, ranks: u32) -> Result<Setup> {
    let mut setup = Setup::new(ranks);
    let mut abilities: Abilities = input.arbitrary()?;
    abilities.window %= 6;
    setup.wire = *input.choose(&[Wire::Network(abilities), Wire::SharedMemory])?;
    let protocol = &mut setup.settings.protocol;
    protocol.eager_limit = *input.choose(&[256, 0, 8, 64, 100, 1000])?;
    protocol.max_send_size = *input.choose(&[64, 128, 256, 1024])?;
    protocol.piece_size = Some(64);
    protocol.single_copy_min = *input.choose(&[None, Some(0), Some(300)])?;
    protocol.inline_limit = *input.choose(&[40, 32])?;
    protocol.fifo_size = *input.choose(&[256, 512, 1024])?;
    protocol.busy_peers = *input.choose(&[32, 1, 2])?;
    protocol.bulk_size = *input.choose(&[256, 700, 4096])?;
    protocol.watched_peers = *input.choose(&[16, 0, 1, 2])?;
    protocol.synchronous_sends = input.int_in_range(0..=9)? == 9;
    setup.settings.memory.eager_memory = u64::from(ranks) * input.choose(&[4000, 0, 200, 900])?;
    let progress = &mut setup.settings.progress;
    progress.helper = input.arbitrary()?;
    progress.stall_polls = *input.choose(&[1, 2, 8])?;
    progress.pull_min = *input.choose(&[Some(1), Some(300), None])?;
    progress.pull_size = *input.choose(&[100, 4096])?;
    Ok(setup)
}

/// Whoever calls this keeps nothing of the job longer than the job, and drops it after a failed run.
pub fn start(setup: &Setup, seed: u64) -> Simulation {
    // SAFETY: as above.
    unsafe { Simulation::new(setup, seed) }.unwrap()
}

/// Bytes that differ from those of every other `seed`.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Elements of `size` bytes, each followed by `gap` bytes that are not data.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub size: usize,
    pub gap: usize,
}

impl Shape {
    pub const BYTES: Self = Self { size: 1, gap: 0 };

    pub fn datatype(self, runtime: &Runtime) -> Datatype {
        let element = Datatype::of(Primitive::Byte).contiguous(runtime.heap(), self.size as u64);
        element.unwrap().resized(runtime.heap(), 0, (self.size + self.gap) as i64).unwrap()
    }
}

/// The value of guard bytes, gaps, and data that has not been written.
pub const BLANK: u8 = 0xa5;
const GUARD: usize = 64;

/// A user's buffer.
pub struct Guarded {
    memory: Vec<u8>,
    shape: Shape,
    len: usize,
}

impl Guarded {
    /// Room for `len` packed bytes, which are whole elements.
    pub fn blank(shape: Shape, len: usize) -> Self {
        let extent = len / shape.size * (shape.size + shape.gap);
        Self { memory: vec![BLANK; GUARD + extent + GUARD], shape, len }
    }

    pub fn holding(shape: Shape, packed: &[u8]) -> Self {
        let mut buffer = Self::blank(shape, packed.len());
        buffer.write(0, packed);
        buffer
    }

    fn place(&self, packed: usize) -> usize {
        GUARD + packed + packed / self.shape.size * self.shape.gap
    }

    pub fn write(&mut self, offset: usize, packed: &[u8]) {
        for (index, byte) in (offset..self.len).zip(packed) {
            // SAFETY: the place is in the memory. No reference is made, for the engine has a pointer.
            unsafe { self.memory.as_mut_ptr().add(self.place(index)).write(*byte) };
        }
    }

    /// The packed bytes. Panics if a gap or a guard has been written.
    pub fn read(&self) -> Vec<u8> {
        let mut rest = self.memory.clone();
        let take = |index| std::mem::replace(&mut rest[self.place(index)], BLANK);
        let packed = (0..self.len).map(take).collect();
        assert!(rest.iter().all(|byte| *byte == BLANK), "a byte outside the buffer was written");
        packed
    }

    pub fn first_byte(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(GUARD)
    }

    pub fn part(&mut self, runtime: &Runtime, offset: usize, len: usize) -> Buffer {
        let origin = self.memory.as_mut_ptr().wrapping_add(self.place(offset));
        let count = (len / self.shape.size) as u64;
        Buffer::new(origin, count, &self.shape.datatype(runtime)).unwrap()
    }

    pub fn whole(&mut self, runtime: &Runtime) -> Buffer {
        self.part(runtime, 0, self.len)
    }
}

/// A buffer's shape and packed length, which is often next to a threshold of [`tiny`].
pub fn extent(input: &mut Unstructured) -> Result<(Shape, usize)> {
    let near = *input.choose(&[1, 8, 32, 40, 64, 100, 128, 256, 300, 1000, 1024, 2500])?;
    let len = match input.int_in_range(0..=3)? {
        3 => input.int_in_range(0..=near)?,
        step => near + step - 1,
    };
    let shape = *input.choose(&[Shape::BYTES, Shape::BYTES, Shape { size: 3, gap: 2 }])?;
    Ok((shape, len / shape.size * shape.size))
}
