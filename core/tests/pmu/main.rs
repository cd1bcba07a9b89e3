//! The counter tables, plans and formulas, against published facts and a simulated PMU.

mod diagnose;
mod flops;
mod hybrid;
mod names;
mod plans;
mod simulated;
mod tables;

use rondo_core::pmu::{EventSelect, Model};

fn model(name: &str) -> &'static Model {
    Model::named(name).unwrap()
}

fn event(model: &'static Model, text: &str) -> EventSelect {
    EventSelect::parse(text, model).unwrap_or_else(|error| panic!("{text}: {error}"))
}
