//! The ranks that run an algorithm together: a whole group, a node, or the leaders of the nodes.

use super::{Call, Nodes, Peers};

/// Some ranks, numbered from 0 as members. An algorithm sees only the members' numbers.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    /// This rank's number. In the remote group, which it is no member of, its own rank.
    pub me: u32,
    pub size: u32,
    members: TeamMembers<'a>,
    /// How [`Step::SendMany`](super::Step::SendMany) names the other members, if it can.
    peers: Option<Peers>,
}

#[derive(Clone, Copy)]
enum TeamMembers<'a> {
    /// Consecutive ranks from this one on.
    From(u32),
    Listed(&'a [u32]),
    /// The leader of each node, except that `stand_in` leads its own.
    Leaders {
        nodes: Nodes<'a>,
        stand_in: u32,
    },
}

impl<'a> Team<'a> {
    /// This rank's group.
    #[inline]
    pub fn all(call: &Call) -> Self {
        let peers = Some(Peers::Others);
        Self { me: call.rank, size: call.size, members: TeamMembers::From(0), peers }
    }

    /// The other group of an intercommunicator.
    pub fn remote(call: &Call) -> Self {
        let members = TeamMembers::From(call.size);
        Self { me: call.rank, size: call.remote_size, members, peers: None }
    }

    /// This rank's node.
    pub fn node(call: &Call<'a>) -> Self {
        call.nodes.ranks(call.nodes.node(call.rank)).map_or(Self::all(call), |ranks| Self {
            me: call.nodes.place(call.rank),
            size: ranks.len() as u32,
            members: TeamMembers::Listed(ranks),
            peers: Some(Peers::OthersOnNode),
        })
    }

    /// This team without member 0, for the members that are left.
    pub fn rest(&self) -> Self {
        let members = match self.members {
            TeamMembers::From(first) => TeamMembers::From(first + 1),
            TeamMembers::Listed(ranks) => TeamMembers::Listed(&ranks[1..]),
            TeamMembers::Leaders { .. } => unreachable!("no algorithm leaves out a leader"),
        };
        let peers = (self.peers == Some(Peers::OthersOnNode)).then_some(Peers::Followers);
        Self { me: self.me - 1, size: self.size - 1, members, peers }
    }

    /// The rank of a member.
    #[inline(always)]
    pub fn rank(&self, member: u32) -> u32 {
        match self.members {
            TeamMembers::From(first) => first + member,
            TeamMembers::Listed(ranks) => ranks[member as usize],
            TeamMembers::Leaders { nodes, stand_in } if nodes.node(stand_in) == member => stand_in,
            TeamMembers::Leaders { nodes, .. } => nodes.leader(member),
        }
    }

    /// The other members as the readers of one message, if that is possible and saves anything.
    #[inline]
    pub fn readers(&self) -> Option<Peers> {
        self.peers.filter(|_| self.size > 2)
    }

    /// The member `distance` places up the ring, for a distance of at most the size.
    #[inline]
    pub fn after(&self, distance: u32) -> u32 {
        wrap(self.me + distance, self.size)
    }

    /// The member `distance` places down the ring, for a distance of at most the size.
    #[inline]
    pub fn before(&self, distance: u32) -> u32 {
        self.after(self.size - distance)
    }

    /// The other members, starting with the next one, so that not all turn to the same one first.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = u32> {
        (1..self.size).map(|distance| self.after(distance))
    }

    /// How many doublings reach the size.
    #[inline]
    pub fn doublings(&self) -> u32 {
        self.size.next_power_of_two().ilog2()
    }
}

/// `value % size`, for a value below twice the size.
#[inline]
pub(super) fn wrap(value: u32, size: u32) -> u32 {
    if value < size { value } else { value - size }
}

/// The hierarchy adapter: this rank's node, and the team with one rank of each node.
pub(super) struct Levels<'a> {
    pub node: Team<'a>,
    /// In this team `me` is the number of the node, also for ranks that do not lead it.
    pub leaders: Team<'a>,
    /// The member of `node` that leads it.
    pub leader: u32,
}

impl<'a> Levels<'a> {
    /// Each node is led by its lowest rank.
    pub fn new(call: &Call<'a>) -> Self {
        Self::around(call, 0)
    }

    /// Each node is led by its lowest rank, except that `stand_in` leads its own.
    pub fn around(call: &Call<'a>, stand_in: u32) -> Self {
        let nodes = call.nodes;
        let (me, members) = (nodes.node(call.rank), TeamMembers::Leaders { nodes, stand_in });
        Self {
            node: Team::node(call),
            leaders: Team { me, size: nodes.count(), members, peers: None },
            leader: if nodes.node(stand_in) == me { nodes.place(stand_in) } else { 0 },
        }
    }

    /// Whether this rank leads its node.
    pub fn leads(&self) -> bool {
        self.node.me == self.leader
    }
}
