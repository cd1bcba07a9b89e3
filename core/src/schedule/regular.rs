//! Layouts of ranks on nodes that a formula describes, and finding that formula.

/// Consecutive ranks on each node, where the node of a rank is `(offset + rank * rise) / run`.
///
/// That covers nodes of one size, also with a short first or last one, nodes whose sizes differ by one,
/// and every k-th rank of nodes of one size, such as a column of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Blocks {
    pub offset: u32,
    pub rise: u32,
    pub run: u32,
}

impl Blocks {
    #[inline]
    pub fn node(self, rank: u32) -> u32 {
        let scaled = u64::from(self.offset) + u64::from(rank) * u64::from(self.rise);
        (scaled / u64::from(self.run)) as u32
    }

    /// The lowest rank of a node. There must be several nodes.
    #[inline]
    pub fn first(self, node: u32) -> u32 {
        let scaled = (u64::from(node) * u64::from(self.run)).saturating_sub(self.offset.into());
        scaled.div_ceil(self.rise.into()).min(u32::MAX.into()) as u32
    }

    /// The formula for `size` ranks, if there is one. Only nodes whose numbers keep rising or keep falling
    /// are known to differ, so it finds no others.
    ///
    /// The points (rank, node) must form a digital straight line. This is the method of Debled-Rennesson
    /// and Reveillès: keep the first and last points that touch each edge of the line's band, and
    /// tilt the line about one of them when a new point lies just outside.
    pub fn fit(size: u32, node_of: impl Fn(u32) -> u32) -> Option<Self> {
        let (mut rise, mut run, mut least) = (0i64, 1i64, 0i64);
        let (mut upper, mut lower) = ([(0i64, 0i64); 2], [(0i64, 0i64); 2]);
        let (mut y, mut last, mut direction) = (0, node_of(0), None);
        for rank in 1..size {
            let node = node_of(rank);
            if node != last {
                (*direction.get_or_insert(node > last) == (node > last)).then_some(())?;
                (y, last) = (y + 1, node);
            }
            let x = i64::from(rank);
            let rest = rise * x - run * y;
            if rest == least - 1 {
                (rise, run, lower[0]) = (y - upper[0].1, x - upper[0].0, lower[1]);
                least = rise * x - run * y;
            } else if rest == least + run {
                (rise, run, upper[0]) = (y - lower[0].1, x - lower[0].0, upper[1]);
                least = rise * x - run * y - run + 1;
            }
            let height = rise * x - run * y - least;
            (0..run).contains(&height).then_some(())?;
            if height == 0 {
                upper[1] = (x, y);
            }
            if height == run - 1 {
                lower[1] = (x, y);
            }
        }
        Some(Self { offset: -least as u32, rise: rise as u32, run: run as u32 })
    }
}

/// The number of nodes, if the ranks are dealt to them in turn.
pub(super) fn dealt_in_turn(size: u32, node_of: impl Fn(u32) -> u32) -> Option<u32> {
    let count = (1..size).find(|&rank| node_of(rank) <= node_of(rank - 1))?;
    (count..size).all(|rank| node_of(rank) == node_of(rank - count)).then_some(count)
}
