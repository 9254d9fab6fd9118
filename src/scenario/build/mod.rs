//! The tree to a [`Scenario`], with the rules that span several keys.

mod action;
mod alert;
mod assignment;
mod change;
mod check;
mod cleanup;
mod client;
mod commit;
mod context;
mod delivery;
mod emit;
mod fixed_orders;
mod group;
mod handler;
mod loose_ends;
mod membership;
mod names;
mod partition_map;
mod plugin;
mod pods;
mod producer;
mod profile;
mod record_size;
mod restart;
mod route;
mod sending;
mod setup;
mod timeline;
mod topic;
mod trace;

use std::sync::Arc;

use context::Context;
use names::Names;
pub use plugin::{find, plug_in};

use super::error::Problems;
use super::item::Item;
use super::limits;
use super::node::Node;
use crate::model::{Input, Scenario};
use crate::trace::File;

/// The result means something only if no problem was found. `traces` are open already.
pub fn scenario(tree: &Node, mut traces: Vec<Arc<File>>, problems: &Problems) -> Option<Scenario> {
    let root = Item::root(tree, problems);
    root.validate();
    root.validate_nouns();
    let (mut names, duration) = (Names::read(&root)?, root.get("duration").whole());
    names.traces = trace::read_all(&root, duration, &mut traces)?;
    let mut resolved = tree.to_table();
    trace::note_digests(&mut resolved, &names);
    let context = Context { names, duration, partitioners: Default::default() };
    let setup = Arc::new(setup::read(&root, &context, None)?);
    let mut scenario = Scenario {
        input: Arc::new(Input { resolved, plugins: Vec::new(), traces }),
        title: root.get("title").text().unwrap_or_default(),
        description: root.get("description").text().unwrap_or_default(),
        duration: context.duration.unwrap_or(limits::DURATION),
        seed: seed(&root.get("seed")),
        target_utilisation: root.get("target_utilisation").amount(),
        memory_limit: root.get("memory_limit").amount() as u64,
        setup,
        timeline: Vec::new(),
        checks: Vec::new(),
        alerts: Vec::new(),
        measured: Vec::new(),
        notices: Vec::new(),
    };
    timeline::read(&root, &context, &mut scenario)?;
    cleanup::check_compacted_keys(&root, &scenario);
    cleanup::drop_unreachable_expiry(&mut scenario);
    pods::check_surges(&root, &scenario);
    scenario.alerts = alert::read_all(&root, &context, &scenario);
    scenario.checks = check::read_all(&root, &context, &scenario);
    emit::check(&root, &scenario);
    delivery::check(&root, &scenario);
    loose_ends::report(&root, &scenario);
    scenario.notices = problems.notices();
    Some(scenario)
}

fn seed(item: &Item) -> u64 {
    let seed = item.text().map_or(Ok(0), |text| text.parse());
    seed.map_err(|_| item.refuse("expected a whole number from 0 to 2^64 - 1", "")).unwrap_or(0)
}
