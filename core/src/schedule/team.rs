//! The ranks that run an algorithm together: a whole group, a node, or the leaders of the nodes.

use super::nodes::Members;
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
    Node(Members<'a>),
    /// The rank at one place of each node, except that `stand_in` takes that of its own.
    Across {
        nodes: Nodes<'a>,
        place: u32,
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
        if call.nodes.count() == 1 {
            return Self::all(call);
        }
        let ranks = call.nodes.members(call.nodes.node(call.rank), call.size);
        let (members, peers) = (TeamMembers::Node(ranks), Some(Peers::OthersOnNode));
        Self { me: call.nodes.place(call.rank), size: ranks.len(), members, peers }
    }

    /// The ranks that have this rank's place on their nodes, which must all be of one size.
    pub fn same_place(call: &Call<'a>) -> Self {
        Self::across(call, call.nodes.place(call.rank), call.rank)
    }

    fn across(call: &Call<'a>, place: u32, stand_in: u32) -> Self {
        let (nodes, peers) = (call.nodes, None);
        let members = TeamMembers::Across { nodes, place, stand_in };
        Self { me: nodes.node(call.rank), size: nodes.count(), members, peers }
    }

    /// This team without member 0, for the members that are left.
    pub fn rest(&self) -> Self {
        let members = match self.members {
            TeamMembers::From(first) => TeamMembers::From(first + 1),
            TeamMembers::Node(ranks) => TeamMembers::Node(ranks.rest()),
            TeamMembers::Across { .. } => unreachable!("no algorithm leaves out a leader"),
        };
        let peers = (self.peers == Some(Peers::OthersOnNode)).then_some(Peers::Followers);
        Self { me: self.me - 1, size: self.size - 1, members, peers }
    }

    /// The rank of a member.
    #[inline(always)]
    pub fn rank(&self, member: u32) -> u32 {
        match self.members {
            TeamMembers::From(first) => first + member,
            TeamMembers::Node(ranks) => ranks.rank(member),
            TeamMembers::Across { nodes, stand_in, .. } if nodes.node(stand_in) == member => {
                stand_in
            }
            TeamMembers::Across { nodes, place, .. } => {
                nodes.members(member, place + 1).rank(place)
            }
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
        let (nodes, leaders) = (call.nodes, Team::across(call, 0, stand_in));
        let leader = if nodes.node(stand_in) == leaders.me { nodes.place(stand_in) } else { 0 };
        Self { node: Team::node(call), leaders, leader }
    }

    /// Whether this rank leads its node.
    pub fn leads(&self) -> bool {
        self.node.me == self.leader
    }
}
