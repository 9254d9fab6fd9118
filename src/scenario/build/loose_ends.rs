//! What can be judged only once the whole timeline is known.

use super::setup::most_consumers_ever;
use crate::model::{Action, Excess, Scenario};
use crate::scenario::document::key_text;
use crate::scenario::error::Problems;
use crate::scenario::item::Item;
use crate::units::format;

pub fn report(root: &Item, scenario: &Scenario) {
    for (id, (_, group)) in root.get("groups").entries().enumerate() {
        let slow =
            scenario.setups().flat_map(|(_, setup)| &setup.groups[id].handler.slow_consumers);
        let (last_slow, most) =
            (slow.map(|&(consumer, _)| consumer).max(), most_consumers_ever(scenario, id));
        if last_slow.is_some_and(|consumer| consumer >= most)
            && group.get("consumers").number().is_some()
        {
            let help = format!(
                "the group has at most {}, counted from 0",
                format::counted(most.into(), "consumer")
            );
            group.get("slow_consumers").contradicts(&group.get("consumers"), help);
        }
    }
    notice_unused(scenario, root.problems);
}

/// Names what is defined and never used, which is often a slip in a name.
fn notice_unused(scenario: &Scenario, problems: &Problems) {
    let setup = &scenario.setup;
    let mut is_written: Vec<bool> =
        setup.topics.iter().map(|topic| !topic.backlog.is_empty()).collect();
    for producer in scenario.setups().flat_map(|(_, setup)| &setup.producers) {
        is_written[producer.route.topic] = true;
    }
    for step in &scenario.timeline {
        match &step.action {
            Action::Migrate(migration) => is_written[migration.to.topic] = true,
            Action::Throttle(throttle) => {
                if let Excess::Divert(topic) = throttle.excess {
                    is_written[topic] = true;
                }
            }
            _ => {}
        }
    }
    for (id, topic) in setup.topics.iter().enumerate() {
        let path = format!("topics.{}", key_text(&topic.name));
        if !is_written[id] {
            problems.notice(format!("nothing writes to {path}"));
        } else if !setup.groups.iter().any(|group| group.topics.contains(&id)) {
            problems.notice(format!("no group reads {path}, so its records count in no lag"));
        }
    }
    for (id, downstream) in setup.downstreams.iter().enumerate() {
        if !setup.groups.iter().any(|group| group.downstream == Some(id)) {
            problems.notice(format!("no group uses downstreams.{}", key_text(&downstream.name)));
        }
    }
}
