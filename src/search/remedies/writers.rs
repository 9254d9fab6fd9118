//! Remedies for those who write to a topic, whichever group is in trouble.

use super::catalogue::{Recipe, Rung, recipe, two_digits};
use crate::explain::{self, Writer};
use crate::model::{Action, Commit, Producer, Scenario, Step};
use crate::search::Setting;
use crate::units::{MILLISECOND, Nanos, format};

/// That of Kafka Streams with exactly-once processing.
const PROMPT_COMMITS: Nanos = 100 * MILLISECOND;

pub fn recipes(scenario: &Scenario) -> [Recipe; 3] {
    [
        recipe(larger_batches(scenario), "The producer needs more memory for its batches."),
        recipe(more_retries(scenario), "The producer holds its records for as long as it retries."),
        recipe(shorter_transactions(scenario), "The brokers get more transactions to commit."),
    ]
}

/// For those of which the arithmetic finds that they cannot send their records.
fn larger_batches(scenario: &Scenario) -> Vec<Rung> {
    let (setup, writers) = (&scenario.setup, explain::slow_writers(scenario));
    let enlarge = |writer: Writer, bytes: u64| {
        let (path, now) = match writer {
            Writer::Producer(id) => {
                let Producer { name, instances, .. } = setup.producers.get(id)?;
                (vec!["producers", name], instances.iter().map(|it| it.sending.batch_bytes).max())
            }
            Writer::Group(id) => {
                let group = &setup.groups[id];
                let sizes = group.emits.iter().map(|it| it.instance.sending.batch_bytes);
                (vec!["groups", &group.name, "emit"], sizes.max())
            }
        };
        (now? < bytes)
            .then(|| Setting::new(&[&path[..], &["config", "batch.size"]].concat(), bytes))
    };
    let rung = |bytes: u64| {
        let settings = writers.iter().filter_map(|&it| enlarge(it, bytes));
        if_any(format!("Batches of {}", format::bytes(bytes as f64)), settings)
    };
    (15..20).filter_map(|power| rung(1 << power)).collect()
}

/// For producers whose retries are over before a broker is back.
fn more_retries(scenario: &Scenario) -> Vec<Rung> {
    let outage = |step: &Step| match step.action {
        Action::BrokerRestart(restart) => Some(restart.downtime),
        _ => None,
    };
    let Some(longest) = scenario.timeline.iter().filter_map(outage).max() else {
        return Vec::new();
    };
    let needed = |producer: &Producer| {
        let needs = producer.instances.iter().filter_map(|it| {
            let backoffs = longest.div_ceil(it.sending.backoff.max(MILLISECOND));
            (it.sending.retries < backoffs).then_some(two_digits(2.0 * backoffs as f64) as u64)
        });
        needs.max()
    };
    let producers = scenario.setup.producers.iter();
    let Some(retries) = producers.clone().filter_map(needed).max() else { return Vec::new() };
    let set = |it: &Producer| Setting::new(&["producers", &it.name, "config", "retries"], retries);
    let settings = producers.filter(|it| needed(it).is_some()).map(set);
    Vec::from_iter(if_any(
        format!("Producers that retry {} times", format::count(retries)),
        settings,
    ))
}

/// For groups whose readers wait for their transactions.
fn shorter_transactions(scenario: &Scenario) -> Vec<Rung> {
    let (setup, interval) = (&scenario.setup, format::exact_duration(PROMPT_COMMITS));
    let awaited = setup.groups.iter().enumerate().filter(|&(id, group)| {
        matches!(group.commit, Commit::Watermark { interval } if interval > PROMPT_COMMITS)
            && group.emits.iter().any(|emit| setup.is_read_committed(id, emit))
    });
    let set =
        |name: &str| Setting::new(&["groups", name, "commit_interval"], interval.replace(' ', ""));
    let settings = awaited.map(|(_, group)| set(&group.name));
    Vec::from_iter(if_any(format!("Transactions of {interval}"), settings))
}

fn if_any(label: String, settings: impl Iterator<Item = Setting>) -> Option<Rung> {
    Some(Rung { label, settings: settings.collect() }).filter(|it| !it.settings.is_empty())
}
