//! The k-nomial tree behind the rooted algorithms.
//!
//! At level `l` the members fall into aligned blocks of `k^l`. A block is held by the root if the
//! root is in it, and otherwise by its first member. Members are not renumbered around the root,
//! so every subtree is a run of consecutive members: a gather needs no rotation, and a reduction
//! keeps rank order with no extra hop, whatever the root.

use core::ops::Range;

use super::Span;
use super::script::Script;
use super::team::Team;

#[derive(Clone, Copy)]
pub(super) struct Tree {
    size: u32,
    root: u32,
    factor: u32,
}

/// A member's place in the tree.
pub(super) struct Branch {
    pub parent: Option<u32>,
    /// The member may have children at the levels below this.
    pub height: u32,
    /// The member and its descendants.
    pub covers: Range<u32>,
}

impl Tree {
    /// A tree over a team, with a factor from 2 to [`MAX_STEPS`](super::MAX_STEPS).
    pub fn new(team: &Team, root: u32, factor: u32) -> Self {
        Self::over(team.size, root, factor)
    }

    /// The same over any `size` things.
    pub fn over(size: u32, root: u32, factor: u32) -> Self {
        Self { size, root, factor }
    }

    pub fn binomial(team: &Team, root: u32) -> Self {
        Self::new(team, root, 2)
    }

    /// The block of a level that a member lies in.
    pub fn block(&self, member: u32, level: u32) -> Range<u32> {
        let width = self.width(level);
        let start = member - member % width;
        start..self.size.min(start + width)
    }

    pub fn branch(&self, member: u32) -> Branch {
        let mut branch = Branch { parent: None, height: 0, covers: member..member + 1 };
        while branch.covers != (0..self.size) {
            let block = self.block(member, branch.height + 1);
            if self.holder(&block) != member {
                return Branch { parent: Some(self.holder(&block)), ..branch };
            }
            (branch.height, branch.covers) = (branch.height + 1, block);
        }
        branch
    }

    /// The children of a member at a level below its height, and what each of them covers.
    pub fn children(
        self,
        member: u32,
        level: u32,
    ) -> impl Iterator<Item = (u32, Range<u32>)> + Clone {
        let (block, width) = (self.block(member, level + 1), self.width(level));
        block
            .step_by(width as usize)
            .map(move |start| start..self.size.min(start + width))
            .map(move |covers| (self.holder(&covers), covers))
            .filter(move |(child, _)| *child != member)
    }

    /// Passes data from the root to the leaves, the largest subtrees first. `data` gives the span
    /// that is meant for a run of members.
    pub fn descend(&self, s: &mut Script, team: &Team, data: impl Fn(Range<u32>) -> Span) {
        let Branch { parent, height, covers } = self.branch(team.me);
        if let Some(parent) = parent
            && s.round()
        {
            s.recv(team, parent, data(covers));
        }
        if let Some(done) = s.rounds(height) {
            for (child, covers) in self.children(team.me, height - 1 - done) {
                s.send(team, child, data(covers));
            }
        }
    }

    /// The mirror image of [`Tree::descend`].
    pub fn ascend(&self, s: &mut Script, team: &Team, data: impl Fn(Range<u32>) -> Span) {
        let Branch { parent, height, covers } = self.branch(team.me);
        if let Some(level) = s.rounds(height) {
            for (child, covers) in self.children(team.me, level) {
                s.recv(team, child, data(covers));
            }
        }
        if let Some(parent) = parent
            && s.round()
        {
            s.send(team, parent, data(covers));
        }
    }

    fn width(&self, level: u32) -> u32 {
        self.factor.saturating_pow(level).min(self.size)
    }

    fn holder(&self, block: &Range<u32>) -> u32 {
        if block.contains(&self.root) { self.root } else { block.start }
    }
}
