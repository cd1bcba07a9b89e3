//! Which ranks of a node share a cache, a NUMA node or a socket, and the tree that follows from it.
//!
//! A *domain* is the ranks that share one such piece. The domains of one kind are a *tier*. Ranks are given
//! *positions*, so that every domain is a run of them:
//!
//! ```text
//!   position   0 1 2 3   4 5 6 7   8 9 10 11   12 13 14 15
//!   caches     [  0  ]   [  1  ]   [   2   ]   [    3    ]     starts: 0 4 8 12 16
//!   sockets    [       0       ]   [          1          ]     starts: 0 2 4
//! ```
//!
//! The *units* of a tier are the domains of the tier below, or the ranks. The units of each domain form a
//! k-nomial [`Tree`], whose root stands for the domain in the next tier. So data crosses into each cache,
//! NUMA node and socket once.

use core::ops::Range;

use super::Call;
use super::team::Levels;
use super::tree::Tree;

/// The socket, NUMA node and last-level cache of a rank. The numbers only tell them apart.
pub type Pieces = [u32; TIERS];

const TIERS: usize = 3;
/// A rank has up to three children at each level. Posting a cell takes about a third of the time that
/// one takes to reach another core, so a fourth child would hear later than a grandchild.
const FACTOR: u32 = 4;
/// No node with shared memory has more ranks.
const MAX_RANKS: u32 = 1 << 14;
/// With the whole node there are four tiers, and each has at most seven levels. A node without domains has one
/// tier of at most 16.
const MAX_CHILDREN: usize = (TIERS + 1) * 7 * (FACTOR as usize - 1);

/// The words before the tables: the ranks, whether positions are places, and the domains of each tier.
const HEADER: usize = 2 + TIERS;

/// The domains of the ranks that one communicator has on one node.
#[derive(Clone, Copy, Debug)]
pub struct Domains<'a> {
    /// Empty if no tier divides the node. Otherwise the header, each position's place on the node, each
    /// place's position, and for each tier from the narrowest, the unit at which each domain starts.
    words: &'a [u32],
}

impl<'a> Domains<'a> {
    /// All ranks are alike, or nothing is known of them.
    pub const NONE: Self = Self { words: &[] };

    /// The storage that [`Domains::build`] needs for a node of so many ranks.
    pub const fn words(ranks: u32) -> usize {
        HEADER + (2 + TIERS) * (ranks as usize + 1)
    }

    /// Fills `words`, which are as many as [`Domains::words`] says, from the pieces of the rank at each place.
    /// Returns how many of them [`Domains::view`] needs.
    pub fn build(words: &mut [u32], ranks: u32, pieces: impl Fn(u32) -> Pieces) -> usize {
        if ranks > MAX_RANKS {
            return 0;
        }
        let (header, tables) = words.split_at_mut(HEADER);
        let (places, tables) = tables.split_at_mut(ranks as usize);
        let (positions, mut starts) = tables.split_at_mut(ranks as usize);
        // Whether a domain starts at a position, in the tier that the first `depth` pieces make.
        let cuts = |places: &[u32], depth: usize, at: usize| {
            at == 0 || pieces(places[at])[..depth] != pieces(places[at - 1])[..depth]
        };
        let count =
            |places: &[u32], depth| (0..places.len()).filter(|&at| cuts(places, depth, at)).count();
        let counts = |places: &[u32]| [0, 1, 2, 3].map(|depth| count(places, depth));

        (0..).zip(&mut *places).for_each(|(place, it)| *it = place);
        let runs = counts(places);
        places.sort_unstable_by_key(|&place| (pieces(place), place));
        let domains = counts(places);
        if runs == domains {
            places.sort_unstable();
        }
        (0..).zip(&*places).for_each(|(position, &place)| positions[place as usize] = position);

        header.fill(0);
        header[..2].copy_from_slice(&[ranks, u32::from(runs == domains)]);
        let (mut tiers, mut below, mut used) = (0, None, HEADER + 2 * ranks as usize);
        for depth in (1..=TIERS).rev() {
            let units = below.map_or(ranks as usize, |below: usize| domains[below]);
            if domains[depth] == 1 || domains[depth] == units {
                continue;
            }
            let firsts =
                (0..places.len()).filter(|&at| below.is_none_or(|it| cuts(places, it, at)));
            let tier =
                (0..).zip(firsts).filter(|&(_, at)| cuts(places, depth, at)).map(|(unit, _)| unit);
            let table;
            (table, starts) = starts.split_at_mut(domains[depth] + 1);
            table
                .iter_mut()
                .zip(tier.chain([units as u32]))
                .for_each(|(start, unit)| *start = unit);
            header[2 + tiers] = domains[depth] as u32;
            (tiers, below, used) = (tiers + 1, Some(depth), used + table.len());
        }
        if tiers == 0 { 0 } else { used }
    }

    /// The domains that [`Domains::build`] left in `words`.
    #[inline]
    pub fn view(words: &'a [u32]) -> Self {
        Self { words }
    }

    /// Whether these are the domains of a node of so many ranks, in which each domain's ranks are consecutive if
    /// they have to be.
    fn serve(self, ranks: u32, in_order: bool) -> bool {
        matches!(*self.words, [own, ordered, ..] if own == ranks && (ordered != 0 || !in_order))
    }

    fn place(self, position: u32) -> u32 {
        self.words.get(HEADER + position as usize).map_or(position, |&place| place)
    }

    fn position(self, place: u32) -> u32 {
        self.words.first().map_or(place, |&ranks| self.words[HEADER + (ranks + place) as usize])
    }

    /// The starts of each tier, from the narrowest.
    fn tiers(self) -> heapless::Vec<&'a [u32], TIERS> {
        let Some((header, tables)) = self.words.split_at_checked(HEADER) else {
            return heapless::Vec::new();
        };
        let mut rest = &tables[2 * header[0] as usize..];
        let counts = header[2..].iter().take_while(|&&count| count != 0);
        counts.filter_map(|&count| rest.split_off(..count as usize + 1)).collect()
    }
}

/// A rank's neighbours in the tree of its node.
pub(super) struct Family {
    pub parent: Option<u32>,
    /// From the nearest on. Each one's subtree adjoins what the rank and the earlier ones cover, so a reduction
    /// in this order keeps rank order.
    pub children: heapless::Vec<u32, MAX_CHILDREN>,
}

impl Family {
    /// The root of the tree is the call's if that is on this node, and otherwise the node's lowest rank.
    pub fn of(call: &Call) -> Self {
        let root = if call.collective.is_rooted() { call.root } else { 0 };
        let Levels { node, leader, .. } = Levels::around(call, root);
        let in_order = call.collective.is_reduction() && !call.commutative;
        let domains =
            if call.domains.serve(node.size, in_order) { call.domains } else { Domains::NONE };
        let tiers = domains.tiers();

        let mut children = heapless::Vec::new();
        let (mut own, mut root) = (domains.position(node.me), domains.position(leader));
        for tier in 0..=tiers.len() {
            let domain_of = |unit| {
                tiers.get(tier).map_or(0, |it| it.partition_point(|&start| start <= unit) - 1)
            };
            let units: Range<u32> = match tiers.get(tier) {
                Some(starts) => starts[domain_of(own)]..starts[domain_of(own) + 1],
                None => 0..tiers.last().map_or(node.size, |starts| starts.len() as u32 - 1),
            };
            // A unit is stood for by the root if it has that, and otherwise by its first rank.
            let rank = |member: u32| match units.start + member {
                unit if unit == root => node.rank(leader),
                unit => {
                    let first =
                        tiers[..tier].iter().rfold(unit, |unit, starts| starts[unit as usize]);
                    node.rank(domains.place(first))
                }
            };
            let top = if units.contains(&root) { root - units.start } else { 0 };
            let (tree, me) = (Tree::over(units.len() as u32, top, FACTOR), own - units.start);
            let branch = tree.branch(me);
            for level in 0..branch.height {
                let before = children.len();
                let members = tree.children(me, level).map(|(child, _)| child);
                children.extend(members.clone().map(rank));
                children[before..][..members.filter(|&child| child < me).count()].reverse();
            }
            if let Some(parent) = branch.parent {
                return Self { parent: Some(rank(parent)), children };
            }
            (own, root) = (domain_of(own) as u32, domain_of(root) as u32);
        }
        Self { parent: None, children }
    }
}
