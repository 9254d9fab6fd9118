//! The checks on compaction and on the expiry of offsets, which need the whole timeline.

use crate::model::{Action, GroupId, Key, KeyPart, Route, SaltBy, Scenario};
use crate::scenario::item::Item;
use crate::units::{Nanos, seconds};

/// The engine must know each key of a compacted topic from the record's order and tenant alone.
pub fn check_compacted_keys(root: &Item, scenario: &Scenario) {
    let topics = scenario.setup.topics.iter().enumerate();
    for (id, topic) in topics.filter(|(_, topic)| topic.compaction.is_some()) {
        for (producer, (_, item)) in root.get("producers").entries().enumerate() {
            let routes: Vec<_> = scenario.routes_into(id, producer).collect();
            let trace = scenario.setup.producers[producer].trace();
            let has_blanks = trace.is_some_and(|trace| trace.recording.has_blanks);
            let (what, help) = if routes.iter().any(|route| route.key == Key::None || has_blanks) {
                ("records without a key", "a broker rejects them: give them a key")
            } else if routes.iter().any(|route| splits_keys(route)) {
                ("a salt that makes several keys of one", "that is not modelled: remove the salt")
            } else if routes.iter().any(|route| has_column(route)) {
                ("a key with other columns", "that is not modelled: make the key trace.order")
            } else if routes.iter().any(|route| route.key != routes[0].key) {
                ("a key that changes", "that is not modelled: migrate to another topic")
            } else {
                continue;
            };
            item.refuse(format!("sends {what} to the compacted topic \"{}\"", topic.name), help);
        }
    }
}

fn has_column(route: &Route) -> bool {
    let is_column = |part: &KeyPart| matches!(part, KeyPart::Column { .. });
    matches!(&route.key, Key::Template(parts) if parts.iter().any(is_column))
}

fn splits_keys(route: &Route) -> bool {
    let has_order = matches!(&route.key, Key::Template(parts) if parts.contains(&KeyPart::Order));
    route.salt.as_ref().is_some_and(|salt| salt.by == SaltBy::Random || !has_order)
}

/// Drops the expiry of offsets from each group that is never away for long enough, since a group
/// that may start again from the beginning needs its whole log.
pub fn drop_unreachable_expiry(scenario: &mut Scenario) {
    for id in 0..scenario.setup.groups.len() {
        let Some(expiry) = scenario.setup.groups[id].offset_expiry else { continue };
        let is_in_reach = expiry.retention < scenario.duration
            && (time_away(scenario, id) >= expiry.retention
                || may_idle(scenario, id, expiry.retention));
        if !is_in_reach {
            scenario.edit_setups(|setup| setup.groups[id].offset_expiry = None);
        }
    }
}

/// At least the longest time for which events can leave the group without a member.
fn time_away(scenario: &Scenario, id: GroupId) -> Nanos {
    let sizes: Vec<_> = scenario.setups().map(|(at, it)| (at, it.groups[id].consumers)).collect();
    let ends = sizes.iter().skip(1).map(|&(at, _)| at).chain([scenario.duration]);
    let stops = sizes.iter().zip(ends).filter(|(size, _)| size.1 == 0);
    let mut times: Vec<Nanos> = stops.map(|(size, end)| end.saturating_sub(size.0)).collect();
    times.extend(scenario.setup.groups[id].random_crashes.map(|it| it.restart_after));
    let mut single = Vec::new();
    for step in &scenario.timeline {
        match step.action {
            Action::Crash { group, restart_after, .. } if group == id => {
                single.push(restart_after.unwrap_or(scenario.duration))
            }
            Action::Pause { group, time, .. } if group == id => single.push(time),
            Action::RollingRestart { group, downtime, .. }
            | Action::Reassign { group, downtime, .. }
                if group == id =>
            {
                times.push(downtime)
            }
            _ => {}
        }
    }
    let fewest = sizes.iter().map(|size| size.1).filter(|&count| count > 0).min().unwrap_or(0);
    let fewest = scenario.setup.groups[id].pods_for(fewest);
    if single.len() >= fewest as usize {
        times.extend(single);
    }
    times.into_iter().fold(0, Nanos::saturating_add)
}

/// Whether so few records can come in `time` that an autoscaler leaves the group stopped.
fn may_idle(scenario: &Scenario, id: GroupId, time: Nanos) -> bool {
    let topics = &scenario.setup.groups[id].topics;
    let scalers = scenario.spans_of(id).filter_map(|(group, _)| group.autoscaler.as_ref());
    let thresholds = scalers.filter(|it| it.min == 0).map(|it| it.activation_lag_threshold);
    let Some(threshold) = thresholds.max() else { return false };
    let is_quiet = |at| {
        let producers = scenario.setup_at(at).producers.iter();
        let rates =
            producers.filter(|it| topics.contains(&it.route.topic)).map(|it| it.rate_at(at));
        rates.sum::<f64>() * seconds(time) < 20.0 * (threshold + 1) as f64
    };
    let looks = (0..scenario.duration).step_by((time / 2).max(scenario.duration / 10_000) as usize);
    looks.into_iter().any(is_quiet)
}
