//! How many ranks each program has, and which host each of them goes to.

use std::collections::HashMap;

use rondo_core::affinity::deal;

use super::App;
use super::hosts::Host;
use super::placement::PlacementOptions;
use crate::Result;

/// The most ranks that are dealt to hosts.
const MOST_RANKS: usize = 1 << 24;

pub(super) struct HostLayout {
    /// Each host once, with all its slots.
    pub hosts: Vec<Host>,
    /// The index of each rank's host.
    pub of_rank: Vec<usize>,
}

impl HostLayout {
    /// It gives each of the `apps` its count. The first has hosts.
    pub fn new(
        apps: &mut [App],
        placement: &PlacementOptions,
        per_node: Option<u32>,
    ) -> Result<Self> {
        let mut layout = Self { hosts: Vec::new(), of_rank: Vec::new() };
        let mut indices = HashMap::new();
        for host in apps.iter().flat_map(|app| &app.hosts) {
            let index = *indices.entry(host.name.clone()).or_insert(layout.hosts.len());
            match layout.hosts.get_mut(index) {
                Some(known) => {
                    let sum = |a: Option<u32>, b: Option<u32>| Some(a?.saturating_add(b?));
                    known.slots = sum(known.slots, host.slots);
                    known.max_slots = sum(known.max_slots, host.max_slots);
                }
                None => layout.hosts.push(host.clone()),
            }
        }
        // The ranks that each entry of a list takes in one round.
        let rooms = |hosts: &[Host]| {
            let cores = placement.cpus_per_rank.unwrap_or(1);
            let room = |host: &Host| per_node.unwrap_or((host.slots.unwrap_or(1) / cores).max(1));
            let mut rooms = Vec::from_iter(hosts.iter().map(|it| (indices[&it.name], room(it))));
            if per_node.is_some() || placement.maps_by_node() {
                rooms.sort_by_key(|(index, _)| *index);
                rooms.dedup_by(|next, first| {
                    let more = if next.0 == first.0 && per_node.is_none() { next.1 } else { 0 };
                    first.1 = first.1.saturating_add(more);
                    next.0 == first.0
                });
            }
            rooms
        };
        let shared = rooms(&apps[0].hosts);
        let lists =
            Vec::from_iter(apps.iter().enumerate().map(|(index, app)| {
                (index != 0 && !app.hosts.is_empty()).then(|| rooms(&app.hosts))
            }));
        for (app, own) in apps.iter_mut().zip(&lists) {
            let rooms = own.as_ref().unwrap_or(&shared).iter();
            app.ranks.get_or_insert(rooms.fold(0, |sum, (_, room)| room.saturating_add(sum)));
        }
        let size: usize = apps.iter().filter_map(|app| app.ranks).map(|it| it as usize).sum();
        if size > MOST_RANKS {
            return Err(format!("a job cannot have {size} ranks").into());
        }
        let in_turn = placement.maps_by_node();
        let mut shared = deal(shared.iter().copied(), in_turn);
        for (app, own) in apps.iter().zip(&lists) {
            let (first, ranks) = (layout.size(), app.ranks.unwrap_or(0) as usize);
            match own {
                Some(own) => layout.of_rank.extend(deal(own.iter().copied(), in_turn).take(ranks)),
                None => layout.of_rank.extend(shared.by_ref().take(ranks)),
            }
            if let Some(in_turn) = placement.ranks_by_node() {
                let counts = layout.counts_from(first);
                layout.of_rank.truncate(first);
                layout
                    .of_rank
                    .extend(deal(counts.iter().copied().enumerate(), in_turn).take(ranks));
            }
        }
        layout.check(placement, per_node).and(Ok(layout))
    }

    pub fn size(&self) -> usize {
        self.of_rank.len()
    }

    /// The ranks of each host.
    pub fn counts(&self) -> Vec<u32> {
        self.counts_from(0)
    }

    fn counts_from(&self, first_rank: usize) -> Vec<u32> {
        let mut counts = vec![0; self.hosts.len()];
        self.of_rank[first_rank..].iter().for_each(|host| counts[*host] += 1);
        counts
    }

    fn check(&self, placement: &PlacementOptions, per_node: Option<u32>) -> Result<()> {
        for (host, count) in self.hosts.iter().zip(self.counts()) {
            for (limit, source) in [
                (per_node.filter(|_| placement.limits_each_node()), "the count for each node"),
                (host.max_slots, "its max_slots"),
                (host.slots.filter(|_| placement.oversubscribe == Some(false)), "its slots"),
            ] {
                if let Some(limit) = limit.filter(|limit| count > *limit) {
                    let name = &host.name;
                    return Err(format!(
                        "{name} would get {count} ranks, and has room for {limit} by {source}"
                    )
                    .into());
                }
            }
        }
        Ok(())
    }

    /// Hosts, each with a count of consecutive ranks. If the ranks go round the hosts evenly, it is one round.
    pub fn pattern(&self) -> Vec<(usize, u32)> {
        let runs = self.of_rank.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as u32));
        let mut runs = Vec::from_iter(runs);
        let round = self.counts().iter().filter(|count| **count != 0).count();
        let repeated = deal(runs[..round].iter().copied(), false).take(self.size());
        if repeated.eq(self.of_rank.iter().copied()) {
            runs.truncate(round);
        }
        runs
    }
}
