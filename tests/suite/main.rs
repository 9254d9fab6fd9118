//! The integration tests, as one binary because linking is slow.

mod acceptance;
mod commands;
mod compare;
mod diagnose;
mod explain;
mod files;
mod invariants;
mod library;
mod metrics;
mod sandbox;
mod scenario;
mod search;
