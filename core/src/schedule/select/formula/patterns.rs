//! The times of the patterns that algorithms are made of, in nanoseconds.

use super::message::{FRAGMENT, Load, Message, POST, TIERS, plain, segments};
use crate::schedule::MAX_STEPS;

/// The default `segment_size`.
pub(super) const SEGMENT: u64 = 8 << 10;
/// A receiver polls this many of the classes of its senders.
const WATCHED: u64 = 16;
const CLASSES: u64 = 64;
/// The partners in one round of an exchange.
const WINDOW: u64 = MAX_STEPS as u64 / 2 - 1;

/// Ranks that run an algorithm together.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub size: u64,
    /// How many consecutive members share a node.
    pub together: u64,
    /// How many ranks of a node use its ports alike, in this team or in others.
    pub alike: u64,
    /// Whether every receive takes a request.
    pub is_run: bool,
    /// Whether one payload can be written for all members, which it cannot for leaders.
    pub shares: bool,
}

/// 1, 2, 4 and so on, below `end`.
pub(super) fn doublings(end: u64) -> impl Iterator<Item = u64> {
    (0..end.next_power_of_two().ilog2()).map(|level| 1 << level)
}

impl Team {
    pub fn nodes(&self) -> u64 {
        self.size.div_ceil(self.together)
    }

    /// The largest power of two of members.
    pub fn folded(&self) -> u64 {
        1 << self.size.ilog2()
    }

    /// A message between members that are `distance` apart.
    pub fn message(&self, distance: u64, load: Load) -> Message {
        let tier = TIERS.iter().position(|tier| distance < tier.0);
        Message::new(tier.filter(|_| distance < self.together), load, 1, self.is_run)
    }

    pub fn farthest(&self, load: Load) -> Message {
        self.message(self.size - 1, load)
    }

    fn farthest_on_node(&self, load: Load) -> Message {
        self.message(self.together - 1, load)
    }

    /// The sum of `each` over a message from the first member to every other.
    fn over_peers(&self, load: Load, each: impl Fn(Message) -> u64) -> u64 {
        self.over_tiers(|ranks| ranks.min(self.together), load, each)
    }

    /// The same from the last member of a node, who may share a cache with few.
    fn over_peers_of_last(&self, load: Load, each: impl Fn(Message) -> u64) -> u64 {
        self.over_tiers(|ranks| (self.together - 1) % ranks + 1, load, each)
    }

    /// `within` says how many members share with it a tier that has room for so many.
    fn over_tiers(
        &self,
        within: impl Fn(u64) -> u64,
        load: Load,
        each: impl Fn(Message) -> u64,
    ) -> u64 {
        let (mut sum, mut counted) = ((self.size - self.together) * each(self.farthest(load)), 1);
        for (tier, &(ranks, ..)) in TIERS.iter().enumerate() {
            if within(ranks) > counted {
                sum += (within(ranks) - counted)
                    * each(Message::new(Some(tier), load, 1, self.is_run));
                counted = within(ranks);
            }
        }
        sum
    }

    /// What a message costs more from the least lucky sender, when all of a node send to all.
    fn notice(&self, message: Message) -> u64 {
        if self.together - 1 > WATCHED { message.notice } else { 0 }
    }

    /// How far apart two ranks can be whose positions in the folded team are `distance` apart. With
    /// `at_borders`, that counts those that the surplus has pushed across the border of a cache.
    pub fn apart(&self, distance: u64, at_borders: bool) -> u64 {
        let surplus = self.size - self.folded();
        let offset = surplus | if self.nodes() > 1 { self.together } else { 0 };
        let is_across = at_borders && distance.trailing_zeros() >= offset.trailing_zeros();
        let apart =
            (distance << u32::from(surplus != 0)).max(if is_across { TIERS[0].0 } else { 0 });
        if distance < self.together { apart.min(self.together - 1) } else { distance }
    }

    /// The share of `time` for those of a node's ranks whose rings a rank that hears from all does not poll.
    fn unwatched(&self, time: u64) -> u64 {
        let classes = (self.together - 1).min(CLASSES);
        time * classes.saturating_sub(WATCHED) / classes.max(1)
    }

    /// The time at a node's port when all its members send to all others.
    fn all_at_port(&self, far: Message) -> u64 {
        self.alike * (self.size - self.together) * far.port
    }

    /// Ranks that share a port do not quite overlap their work with their time there.
    fn interference(&self, work: u64, port: u64) -> u64 {
        if self.together > 1 { work.min(port) / 8 } else { 0 }
    }

    /// How long the last rank of a node queues at its port, in a round at this distance. After the
    /// first such round, the ranks no longer come all at once.
    fn queueing(&self, distance: u64, message: Message) -> u64 {
        (self.alike - 1) * message.port / if distance < 2 * self.together { 1 } else { 2 }
    }

    /// A round in which members swap with the one whose number differs in one bit.
    pub fn swap(&self, distance: u64, load: Load, at_borders: bool) -> u64 {
        let it = self.message(self.apart(distance, at_borders), load);
        let time =
            (it.time + self.queueing(distance, it)).max(it.both_ways()).max(it.port * self.alike);
        // Unless nodes end at a multiple of the distance, some of the pairs span two.
        let aligned = 1 << self.together.trailing_zeros() >> u32::from(self.folded() != self.size);
        if self.nodes() > 1 && (aligned..self.together).contains(&distance) {
            let far = self.farthest(load);
            // Between two others, a node has such pairs at both of its ends.
            let has_two_ends = self.nodes() > 3 && !self.together.is_power_of_two();
            let crossing = far.port * distance * if has_two_ends { 5 } else { 4 } / 4;
            return time.max(far.time).max(crossing);
        }
        time
    }

    /// A round in which members send to the one that is `distance` places on. See also [`Self::skew`].
    pub fn shift(&self, distance: u64, load: Load) -> u64 {
        let (worst, crossing) = match distance < self.together {
            true => ((8 * distance).min(self.together - 1), distance),
            false => (distance, self.alike),
        };
        let (it, worst) = (self.message(distance, load), self.message(worst, load));
        // A rank that is writing fragments for the network is late to answer the one before it.
        let late = if it.port != 0 && it.handshake != 0 { it.send / 2 } else { 0 };
        let time = it.time + self.queueing(distance, it) + late;
        time.max(worst.both_ways()).max(self.farthest(load).port * crossing)
    }

    /// The short shifts together take some chain of messages across one more border.
    pub fn skew(&self, bytes: u64) -> u64 {
        let has_border = self.together > 1 && (self.size > TIERS[0].0 || self.nodes() > 1);
        if has_border { self.farthest(plain(bytes)).time } else { 0 }
    }

    /// One member sends to each of the others.
    pub fn fan_out(&self, bytes: u64) -> u64 {
        let far = self.farthest(plain(bytes));
        self.over_peers(plain(bytes), |it| it.outflow()) + far.beyond(far.outflow())
    }

    /// One member receives from each of the others.
    pub fn fan_in(&self, load: Load) -> u64 {
        let (near, far) = (self.message(1, load), self.farthest(load));
        if load.reduces && far.is_rendezvous {
            return self.over_peers(load, |it| if it.is_rendezvous { it.time } else { it.receive });
        }
        let work = self.over_peers(load, |it| match it.port {
            0 => it.receive.max(it.latency / 8).max(self.unwatched(it.latency)),
            _ => it.receive,
        });
        let from_network = (self.size - self.together) * far.inflow() + far.beyond(far.inflow());
        (work + near.beyond(near.receive)).max(from_network).max(far.time)
    }

    /// All send to all, as many at once as a round holds.
    pub fn exchange(&self, bytes: u64) -> u64 {
        let (load, rounds) = (plain(bytes), (self.size - 1).div_ceil(WINDOW));
        let far = self.farthest(load);
        let wait = far.beyond(far.inflow());
        let work = self.over_peers_of_last(load, |it| it.send + it.receive + self.notice(it));
        // In rounds in which the ranks of a node meet only each other, its port is idle, but those of the others are not.
        let idle = if self.together > WINDOW && self.nodes() > 2 {
            self.all_at_port(far) / (self.nodes() - 1)
        } else {
            0
        };
        let (port, inflow) =
            (self.all_at_port(far) + idle, self.over_peers_of_last(load, |it| it.inflow()));
        (work + rounds * far.handshake).max(port + wait).max(inflow + rounds * wait)
            + self.interference(work, port)
    }

    /// All send to all, one a round.
    pub fn pairwise(&self, load: Load) -> u64 {
        let (near, far) = (self.farthest_on_node(load), self.farthest(load));
        let round =
            far.time.max(far.both_ways()).max(near.both_ways() + self.unwatched(near.notice));
        let (time, port) = ((self.size - 1) * round, self.all_at_port(far));
        time.max(port) + if self.alike > 1 { time.min(port) / 3 } else { 0 }
    }

    /// All send the same bytes to all, and write them once if they are few enough members.
    pub fn share(&self, bytes: u64) -> u64 {
        if !self.shares || !(3..MAX_STEPS as u64).contains(&self.size) {
            return self.exchange(bytes);
        }
        let (count, bytes) = segments(bytes, FRAGMENT);
        let (near, far) = (self.message(0, plain(bytes)), self.farthest(plain(bytes)));
        let each =
            |it: Message| if it.port == 0 { POST } else { it.send } + it.receive + self.notice(it);
        let writing = if self.together > 1 { near.send - POST } else { 0 };
        let work = (self.over_peers_of_last(plain(bytes), each) + writing + far.time)
            .saturating_sub(far.both_ways());
        let port = self.all_at_port(far);
        count * (work.max(port + far.beyond(far.port)) + self.interference(work, port))
    }

    /// A message is passed from each member to the next, from the first to the last.
    pub fn relay(&self, load: Load) -> u64 {
        let (mut time, mut groups) = (0, self.size);
        for (ranks, ..) in TIERS {
            let ranks = ranks.min(self.together);
            let wider = (self.nodes() * self.together.div_ceil(ranks)).min(groups);
            time += (groups - wider) * self.message(ranks - 1, load).time;
            groups = wider;
        }
        time + (groups - 1) * self.farthest(load).time
    }

    /// The time from one message to the next, when many follow each other that way.
    pub fn pace(&self, load: Load) -> u64 {
        let (near, far) = (self.farthest_on_node(load), self.farthest(load));
        let (on_node, port) = match self.together {
            1 => (0, far.port * self.alike),
            _ => (near.receive + near.send.max(far.send), far.port),
        };
        let rendezvous = far.time + if self.together == 2 { near.send } else { 0 };
        on_node.max(port).max(if far.is_rendezvous { rendezvous } else { 0 }).max(far.both_ways())
    }

    /// Every member's block goes round the ring.
    pub fn ring(&self, load: Load) -> u64 {
        let mean_hop = (self.relay(load) + self.farthest(load).time) / self.size;
        let round = mean_hop.max(self.pace(load));
        (self.size - 2) * round + round.max(self.farthest(load).time)
    }

    /// The first members.
    fn first(&self, size: u64) -> Self {
        Self { size, together: self.together.min(size), ..*self }
    }

    /// Down a k-nomial tree, in which a subtree of so many members gets `bytes(members)`.
    pub fn descend(&self, factor: u64, bytes: &dyn Fn(u64) -> u64) -> u64 {
        let (mut time, mut width) = (0, 1);
        while width < self.size {
            let children = factor.min(self.size.div_ceil(width)) - 1;
            let rest = width.min(self.size - children * width);
            let [whole, last] =
                [width, rest].map(|it| self.message(children * width, plain(bytes(it))));
            let below_last =
                if rest == width { time } else { self.first(rest).descend(factor, bytes) };
            let before_last = (children - 1) * whole.outflow();
            let own =
                time + before_last + if whole.is_rendezvous { last.time } else { whole.outflow() };
            let others =
                if children > 1 { before_last - whole.outflow() + whole.time + time } else { 0 };
            (time, width) =
                (own.max(others).max(before_last + last.time + below_last), width * factor);
        }
        time
    }

    /// Up a binomial tree, in which a subtree of so many members sends `load(members)`.
    pub fn ascend(&self, load: &dyn Fn(u64) -> Load) -> u64 {
        doublings(self.size).fold(0, |time, width| {
            let members = width.min(self.size - width);
            let it = self.message(width, load(members));
            let below = if members == width { time } else { self.first(members).ascend(load) };
            (time + if it.is_rendezvous { it.time } else { it.inflow() }).max(below + it.time)
        })
    }

    /// A payload that all other members of a node read, and what its writer spends on it.
    pub fn published(&self, bytes: u64) -> (Message, u64) {
        if self.size == 1 {
            return Default::default();
        }
        let tier = TIERS.iter().position(|tier| self.size <= tier.0);
        let it = Message::new(tier, plain(bytes), self.size - 1, self.is_run);
        (it, it.send + (self.size - 2) * POST)
    }

    /// One member of a node writes each segment once for all the others.
    pub fn publish(&self, bytes: u64) -> u64 {
        if self.size < 3 {
            return self.fan_out(bytes);
        }
        let (count, bytes) = segments(bytes, FRAGMENT);
        let (it, writing) = self.published(bytes);
        writing - it.send + it.time + (count - 1) * writing.max(it.receive)
    }

    /// Along the tree of a node, where each further child takes a parent `each(message)`. Gives the
    /// time, and the children of the root.
    fn along_tree(&self, load: Load, each: &dyn Fn(Message) -> u64) -> (u64, u64) {
        let widths = [1, 4, 8, 32, 128, 256, 1024, 4096].into_iter();
        let levels = widths.clone().zip(widths.skip(1)).filter(|it| it.0 < self.size);
        levels.fold((0, 0), |(time, all), (width, next)| {
            let (it, children) =
                (self.message(width, load), next.min(self.size).div_ceil(width) - 1);
            let time = match self.size - width {
                rest if rest < width => {
                    (time + each(it)).max(it.time + self.first(rest).along_tree(load, each).0)
                }
                _ => time + it.time + (children - 1) * each(it),
            };
            (time, all + children)
        })
    }

    pub fn down_tree(&self, bytes: u64) -> u64 {
        let (count, bytes) = segments(bytes, FRAGMENT);
        let (time, children) = self.along_tree(plain(bytes), &|_| POST);
        time + (count - 1) * (self.farthest(plain(bytes)).both_ways() + children * POST)
    }

    pub fn up_tree(&self, load: Load) -> u64 {
        let each =
            |it: Message| if it.is_rendezvous { it.time } else { it.receive.max(it.latency / 8) };
        self.along_tree(load, &each).0
    }

    /// Segments flow down a binary tree, in which each member spends `more` on each besides.
    pub fn pipeline(&self, bytes: u64, more: u64) -> u64 {
        let (count, bytes) = segments(bytes, SEGMENT);
        let (far, children) = (self.farthest(plain(bytes)), (self.size - 1).min(2));
        let inner = far.receive + self.size.saturating_sub(3).min(2) * far.send;
        let pace = (children * far.port).max(inner.max(children * far.send) + more);
        let hop = |width: u64| {
            self.message((2 * width).min(self.size - 1), plain(bytes)).time
                + (children - 1) * far.outflow()
        };
        doublings(self.folded()).map(hop).sum::<u64>() + (count - 1) * pace
    }

    /// The surplus members hand over their vectors and may get the result, in the messages `folds`. In
    /// between, the others swap `swaps(distance)` at each distance. The slowest are either those that have
    /// waited for a vector, or others at a border.
    pub fn folding<const N: usize>(
        &self,
        folds: [Load; N],
        swaps: impl Fn(u64) -> [Option<Load>; 2],
    ) -> u64 {
        let all_swaps = |at_borders| -> u64 {
            let loads = |it| {
                swaps(it).into_iter().flatten().map(move |load| self.swap(it, load, at_borders))
            };
            doublings(self.folded()).flat_map(loads).sum()
        };
        if self.folded() == self.size {
            return all_swaps(false);
        }
        let may_cross = self.together % 2 == 1 && self.nodes() > 1;
        let fold = |load| self.message(if may_cross { self.together } else { 1 }, load).time;
        (folds.into_iter().map(fold).sum::<u64>() + all_swaps(false)).max(all_swaps(true))
    }

    /// What a member keeps of a vector, once it has halved with the one at this distance.
    pub fn kept(&self, bytes: u64, distance: u64) -> u64 {
        bytes.min(bytes.next_multiple_of(8 * self.folded()) / (2 * distance))
    }
}
