//! Performance-counter events and register plans.
