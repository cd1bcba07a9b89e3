//! What a user asks to have counted.

use std::io;

use rondo_core::pmu::{self, CoreKind, EventSelect, Formula, Group, Model, Quantity};

/// One thing to count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metric {
    /// Something that has the same name on every CPU.
    Portable(Quantity),
    /// An event of one CPU, as the user wrote it.
    Event(String, EventSelect),
}

impl Metric {
    /// Reads groups, quantities and events between commas. An empty list is the default group.
    pub fn parse_list(list: &str, model: &'static Model) -> io::Result<Vec<Self>> {
        // The commas of `cpu/event=1,umask=2/` do not separate.
        let mut between_slashes = false;
        let separates = |letter: char| {
            between_slashes ^= letter == '/';
            letter == ',' && !between_slashes
        };
        let mut items: Vec<_> = list.split(separates).map(str::trim).collect();
        items.retain(|item| !item.is_empty());
        if items.is_empty() {
            items.push(Group::ALL[0].name);
        }
        let mut metrics = Vec::new();
        for item in items {
            for metric in Self::parse(item, model)? {
                if !metrics.contains(&metric) {
                    metrics.push(metric);
                }
            }
        }
        Ok(metrics)
    }

    fn parse(item: &str, model: &'static Model) -> io::Result<Vec<Self>> {
        if let Some(group) = Group::named(item) {
            // Where precisions are not told apart, their sum is the nearest answer.
            let is_merged = |quantity: &Quantity| {
                Formula::measuring(model, *quantity) == Err(pmu::Error::PrecisionsTogether(model))
            };
            let nearest = group.quantities.iter().any(is_merged).then_some(Quantity::Flops);
            return Ok(group
                .quantities
                .iter()
                .copied()
                .chain(nearest)
                .map(Self::Portable)
                .collect());
        }
        if let Some(quantity) = Quantity::named(item) {
            return Ok(vec![Self::Portable(quantity)]);
        }
        match Self::event(item, model) {
            Ok(select) => Ok(vec![Self::Event(item.to_owned(), select)]),
            Err(error) => Err(io::Error::other(format!("`{item}`: {error}"))),
        }
    }

    /// Reads an event of `model`, or else of another kind of core in the same CPU.
    pub(super) fn event(text: &str, model: &'static Model) -> Result<EventSelect, pmu::Error> {
        let others = CoreKind::ALL.iter().filter_map(|kind| model.of_kind(*kind));
        let mut selects = others.filter_map(|other| EventSelect::parse(text, other).ok());
        EventSelect::parse(text, model).or_else(|error| selects.next().ok_or(error))
    }

    /// The name of its column.
    pub fn name(&self) -> &str {
        match self {
            Self::Portable(quantity) => quantity.name(),
            Self::Event(name, _) => name,
        }
    }
}
