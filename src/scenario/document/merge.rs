//! Lays one tree over another, as `extends`, `--set` and timed changes all do.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{Choice, ConsumerClient};
use crate::scenario::keys::Kind;
use crate::scenario::keys::frameworks::{clients_of, kafka_name};
use crate::scenario::node::{Node, Table, Value};

/// Tables merge key by key, and a key clears its alternatives. Anything else is replaced.
pub fn merge(base: &mut Node, over: &Node, kind: Kind) {
    let kind = kind.of(over);
    if let (Kind::Indexed(_), Value::List(list), Some(_)) = (kind, &base.value, over.table()) {
        let numbered =
            list.iter().enumerate().map(|(index, node)| (index.to_string(), node.clone()));
        base.value = Value::Table(Arc::new(numbered.collect::<Table>()));
    }
    if kind.field("config").is_some() {
        clear_other_names(base, over);
    }
    let (Some(entries), Some(table)) = (over.table(), base.table_mut()) else {
        *base = over.clone();
        return;
    };
    for field in entries.keys().filter_map(|key| kind.field(key)) {
        for &cleared in field.clears.iter().filter(|&&key| !entries.contains_key(key)) {
            table.shift_remove(cleared);
        }
    }
    for (key, node) in entries {
        match table.get_mut(key) {
            Some(earlier) => merge(earlier, node, kind.child(key)),
            None => drop(table.insert(key.clone(), node.clone())),
        }
    }
}

/// A framework has several names for one of Kafka's settings, and an earlier one could outrank the
/// name that `over` uses.
fn clear_other_names(base: &mut Node, over: &Node) {
    let name = naming(if over.get("client").is_some() { over } else { base });
    let Some((earlier, later)) = base
        .get_mut("config")
        .and_then(Node::table_mut)
        .zip(over.get("config").and_then(Node::table))
    else {
        return;
    };
    let names: BTreeSet<_> = later.keys().map(|key| name(key)).collect();
    earlier.retain(|key, _| later.contains_key(key) || !names.contains(&name(key)));
}

/// Gives Kafka's name for a key in the `config` of this group or producer.
pub fn naming(owner: &Node) -> impl Fn(&str) -> String + use<> {
    let word = owner.get("client").and_then(Node::text).unwrap_or_default();
    let clients = ConsumerClient::spelt(&word.trim().to_lowercase()).map_or(0, clients_of);
    move |key| kafka_name(key, clients).0
}
