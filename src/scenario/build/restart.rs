//! Events that change what a consumer reads only as it starts: its assignor and its Kafka settings.

use super::membership::listed_assignors;
use crate::model::{Action, Assignor, ConsumerClient, Group, Protocol};
use crate::scenario::document::{merge, naming};
use crate::scenario::item::Item;
use crate::scenario::keys::SCENARIO;
use crate::scenario::node::{Node, Value};

const STRATEGIES: [&str; 3] = [
    "partition.assignment.strategy",
    "consumer.override.partition.assignment.strategy",
    "group.remote.assignor",
];
const CLASSIC_TIMERS: [&str; 2] = ["session.timeout.ms", "heartbeat.interval.ms"];
const PROTOCOL: &str = "group.protocol";

/// Takes from a group the choice of assignor that `change` replaces, however each is written.
pub fn drop_old_choice(group: &mut Node, change: &Node) {
    let name_of = naming(group);
    let word = |node: Option<&Node>| node.and_then(Node::text).map(|it| it.trim().to_lowercase());
    let setting = |node: &Node, name: &str| {
        node.get("config")?.entries().find(|it| name_of(it.0) == name).map(|it| it.1.clone())
    };
    let says_classic = |node: &Node| {
        let by_setting = word(setting(node, PROTOCOL).as_ref());
        let by_key = word(node.get("assignment")).filter(|name| name != "range");
        by_setting.map(|name| name == "classic").or(by_key.map(|name| name != "uniform"))
    };
    let was_classic = says_classic(group).unwrap_or(true);
    let is_classic = says_classic(change).unwrap_or(was_classic);
    let names_assignor = change.get("assignment").is_some()
        || STRATEGIES.iter().any(|name| setting(change, name).is_some());
    if !names_assignor && is_classic == was_classic {
        return;
    }
    group.take("assignment");
    if let Some(config) = group.get_mut("config").and_then(Node::table_mut) {
        let timers = CLASSIC_TIMERS.iter().filter(|_| !is_classic);
        config.retain(|key, _| {
            !STRATEGIES.iter().chain(timers.clone()).any(|it| *it == name_of(key))
        });
    }
    let protocol = Value::Text(if is_classic { "classic" } else { "consumer" }.into());
    let protocol = Node::new(protocol, change.place.clone()).nested(&["config", PROTOCOL]);
    merge(group, &protocol, SCENARIO.child("groups").child(""));
}

/// A group before or after a change, as the model and as the scenario has it.
pub struct Side<'a>(pub &'a Group, pub Item<'a>);

/// Refuses a change that this restart cannot make in real Kafka, or that is not modelled.
pub fn check(event: &Item, before: &Side, after: &Side, restart: &Action) {
    let (old, new) = (before.0, after.0);
    let is_manual = |it: &Group| matches!(it.membership.protocol, Protocol::Manual(_));
    let is_all_at_once = matches!(*restart, Action::RollingRestart { interval, downtime, surge: 0, .. }
        if old.last_turn(interval, downtime, 0) < downtime);
    if (is_manual(old) || is_manual(new)) && old.membership.protocol != new.membership.protocol {
        event.refuse(
            "cannot set a manual assignment, or replace one",
            "for new partitions by hand, use reassign",
        );
    } else if (old.consumers > 1 || matches!(restart, Action::RollingRestart { surge: 1.., .. }))
        && !is_all_at_once
        && let Some((reason, help)) = clash(before, after)
    {
        event.refuse(
            format!("in group {}, {reason}", new.name),
            format!(
                "{help}stop them all at once, with an event at the same time that has \
                 rolling_restart = {{ interval = \"1ms\" }}"
            ),
        );
    }
}

/// Refuses a change to a setting that holds for the whole run.
pub fn check_fixed(event: &Item, old: &Group, new: &Group) {
    let fixed = [
        ("group.instance.id", old.membership.static_members != new.membership.static_members),
        ("auto.offset.reset", old.fetch.offset_reset != new.fetch.offset_reset),
        ("the retention of offsets", old.offset_expiry != new.offset_expiry),
        ("whether there is an autoscaler", old.autoscaler.is_some() != new.autoscaler.is_some()),
        (
            "the config of this delivery",
            !old.delivery.has_owners()
                && (old.delivery != new.delivery || new.started_like(old) != *new),
        ),
    ];
    for (what, _) in fixed.into_iter().filter(|&(_, differs)| differs) {
        event
            .refuse(format!("a change to {what} is not modelled"), "compare two scenarios instead");
    }
}

/// Why old and new members cannot be in one group, and the beginning of a remedy.
fn clash(before: &Side, after: &Side) -> Option<(&'static str, &'static str)> {
    use Protocol::{Consumer, Cooperative, Eager};
    let (old, new) = (&before.0.membership.protocol, &after.0.membership.protocol);
    let policy = after.1.get("config").get("group.consumer.migration.policy").text();
    let forbids = |needed: &str| {
        policy.as_ref().is_some_and(|it| !["bidirectional", needed].contains(&&*it.to_lowercase()))
    };
    let (had, has) = (offered(before), listed_assignors(&after.1, after.0.client));
    match (old, new) {
        (Consumer(_), Consumer(_)) => None,
        (_, Consumer(_)) | (Consumer(_), _) => {
            let needed = if matches!(new, Consumer(_)) { "upgrade" } else { "downgrade" };
            forbids(needed)
                .then_some(("group.consumer.migration.policy forbids this change of protocol", ""))
        }
        (Eager(_), Cooperative(_)) | (Cooperative(_), Eager(_))
            if after.0.client == ConsumerClient::Librdkafka =>
        {
            Some(("librdkafka cannot have eager and cooperative members side by side", ""))
        }
        (Eager(_), Cooperative(_)) => (!had.contains(new)).then_some((
            "the old members do not list the cooperative assignor, so new ones could not join",
            "restart twice: first set partition.assignment.strategy to \"cooperative-sticky\" \
             followed by the old assignor; or ",
        )),
        // An `assignment` stands for a list that names the old assignor second.
        _ => (!has.is_empty() && !has.iter().any(|it| had.contains(it))).then_some((
            "old and new members list no assignor in common, so new ones could not join",
            "list the old assignor after the new one, or ",
        )),
    }
}

/// The classic assignors that a group's members can use.
fn offered(Side(group, item): &Side) -> Vec<Protocol> {
    let mut listed = listed_assignors(item, group.client);
    if listed.is_empty() {
        let protocol = &group.membership.protocol;
        listed.push(protocol.clone());
        if *protocol == Protocol::Eager(Assignor::Range) {
            listed.extend(match group.client {
                ConsumerClient::Java | ConsumerClient::Spring | ConsumerClient::Connect => {
                    Some(Protocol::Cooperative(Assignor::Sticky))
                }
                ConsumerClient::Librdkafka => Some(Protocol::Eager(Assignor::RoundRobin)),
                ConsumerClient::Streams | ConsumerClient::Sarama => None,
            });
        }
    }
    listed
}
