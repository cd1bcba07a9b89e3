//! What happens next: the earliest event first.

/// A radix heap, which is quick both when most times differ and when many ranks act at once.
/// Times are held as bits, which sort as the times do because none is negative.
pub(super) struct Agenda<E> {
    now: u64,
    /// Bucket 0 is for `now`. Bucket i has the times whose highest bit that differs from it is i - 1.
    buckets: [Vec<(u64, E)>; 65],
    /// How many events of bucket 0 have been taken.
    taken: usize,
}

impl<E: Copy> Agenda<E> {
    pub fn new() -> Self {
        Self { now: 0, buckets: [const { Vec::new() }; _], taken: 0 }
    }

    /// A time that has passed counts as now.
    pub fn push(&mut self, time: f64, event: E) {
        self.file((time.to_bits().max(self.now), event));
    }

    pub fn pop(&mut self) -> Option<(f64, E)> {
        if self.taken == self.buckets[0].len() {
            self.buckets[0].clear();
            self.taken = 0;
            let index = self.buckets.iter().position(|bucket| !bucket.is_empty())?;
            let mut earliest = std::mem::take(&mut self.buckets[index]);
            self.now = earliest.iter().map(|&(time, _)| time).min()?;
            earliest.drain(..).for_each(|entry| self.file(entry));
            self.buckets[index] = earliest;
        }
        self.taken += 1;
        Some((f64::from_bits(self.now), self.buckets[0][self.taken - 1].1))
    }

    fn file(&mut self, entry: (u64, E)) {
        self.buckets[(u64::BITS - (entry.0 ^ self.now).leading_zeros()) as usize].push(entry);
    }
}
