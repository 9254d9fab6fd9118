//! Remedies for those who write to a topic, whichever group is in trouble.

use toml::{Table, Value};

use super::catalogue::{Recipe, Rung, recipe};
use crate::explain::{self, Shortage, Writer};
use crate::model::{Action, Commit, Instance, ProducerClient, Scenario, Sending, Step, TopicId};
use crate::search::Setting;
use crate::units::{MILLISECOND, Nanos, SECOND, format, seconds};

/// That of Kafka Streams with exactly-once processing.
const PROMPT_COMMITS: Nanos = 100 * MILLISECOND;

pub fn recipes(scenario: &Scenario) -> [Recipe; 4] {
    let slow = explain::slow_writers(scenario);
    let short_of =
        |shortage| Vec::from_iter(slow.iter().filter(|it| it.1 == shortage).map(|it| it.0));
    [
        recipe(
            larger_batches(scenario, &short_of(Shortage::Batches)),
            "The producer needs more memory for its batches.",
        ),
        recipe(
            larger_buffers(scenario, &short_of(Shortage::Buffer)),
            "The producer needs more memory, and loses more if it crashes.",
        ),
        recipe(
            longer_retries(scenario),
            "The producer holds its records for as long as it retries.",
        ),
        recipe(shorter_transactions(scenario), "The brokers get more transactions to commit."),
    ]
}

fn larger_batches(scenario: &Scenario, writers: &[Writer]) -> Vec<Rung> {
    let rung = |bytes: u64| {
        let enlarge = |it: &Sending| {
            Vec::from_iter((it.batch_bytes < bytes).then_some(("batch.size", bytes)))
        };
        let settings = writers.iter().flat_map(|&it| configure(scenario, it, enlarge));
        if_any(format!("Batches of {}", format::bytes(bytes as f64)), settings)
    };
    (15..20).filter_map(|power| rung(1 << power)).collect()
}

fn larger_buffers(scenario: &Scenario, writers: &[Writer]) -> Vec<Rung> {
    let rung = |factor: u64| {
        let enlarge = |it: &Sending| {
            let [bytes, records] =
                [it.buffer_bytes, it.buffer_records].map(|it| it.saturating_mul(factor));
            buffer_for(it, bytes, records)
        };
        let settings = writers.iter().flat_map(|&it| configure(scenario, it, enlarge));
        if_any(format!("Producers' buffers {factor} times as large"), settings)
    };
    [2, 8, 32, 128].into_iter().filter_map(rung).collect()
}

/// For those whose retries, time or buffer run out before a broker is back.
fn longer_retries(scenario: &Scenario) -> Vec<Rung> {
    let outage = |step: &Step| match step.action {
        Action::BrokerRestart(restart) => Some((restart.downtime, step.at)),
        _ => None,
    };
    let Some((longest, at)) = scenario.timeline.iter().filter_map(outage).max() else {
        return Vec::new();
    };
    let (setup, time) = (&scenario.setup, (2 * longest).next_multiple_of(SECOND));
    let load = explain::load(scenario, at).map_or(Vec::new(), |it| it.topics);
    let outlast = |(writer, topics): (Writer, Vec<TopicId>)| {
        let partitions = topics.iter().filter_map(|&it| load.get(it)).flatten();
        let (bytes, records) = partitions
            .fold((0.0, 0.0), |sum, it| (sum.0 + it.bytes_per_s, sum.1 + it.records_per_s));
        let held = |rate: f64, time| (rate * seconds(time)).ceil() as u64;
        configure(scenario, writer, |it| {
            let backoffs = |time: Nanos| time.div_ceil(it.backoff.max(MILLISECOND));
            let mut config = Vec::new();
            config.extend((it.retries < backoffs(longest)).then(|| ("retries", backoffs(time))));
            if it.delivery_timeout <= longest + it.max_backoff {
                config.push(("delivery.timeout.ms", (time + it.delivery_timeout) / MILLISECOND));
            }
            let room = longest.saturating_sub(it.max_block);
            if it.buffer_bytes < held(bytes, room) || it.buffer_records < held(records, room) {
                config.extend(buffer_for(it, held(bytes, time), held(records, time)));
            }
            config
        })
    };
    let producers = setup.producers.iter().enumerate();
    let producers = producers.map(|(id, it)| (Writer::Producer(id), vec![it.route.topic]));
    let groups = setup.groups.iter().enumerate();
    let groups = groups
        .map(|(id, it)| (Writer::Group(id), it.emits.iter().map(|it| it.route.topic).collect()));
    let label = format!("Producers that keep trying for {}", format::exact_duration(time));
    Vec::from_iter(if_any(label, producers.chain(groups).flat_map(outlast)))
}

/// The client's own settings for a buffer that holds at least so much.
fn buffer_for(it: &Sending, bytes: u64, records: u64) -> Vec<(&'static str, u64)> {
    let settings = match it.library {
        ProducerClient::Java => vec![("buffer.memory", it.buffer_bytes, bytes)],
        ProducerClient::Librdkafka => vec![
            ("queue.buffering.max.kbytes", it.buffer_bytes >> 10, bytes.div_ceil(1 << 10)),
            ("queue.buffering.max.messages", it.buffer_records, records),
        ],
        _ => Vec::new(),
    };
    let larger = settings.into_iter().filter(|&(_, now, wanted)| wanted > now);
    larger.map(|(name, _, wanted)| (name, wanted)).collect()
}

/// Gives each of a writer's clients the `config` that it wants. An override cannot reach into a
/// list, so a list of instances or emits is written anew.
fn configure(
    scenario: &Scenario,
    writer: Writer,
    wanted: impl Fn(&Sending) -> Vec<(&'static str, u64)>,
) -> Vec<Setting> {
    let setup = &scenario.setup;
    let (path, clients): ([&str; 3], Vec<&Instance>) = match writer {
        Writer::Producer(id) => {
            let Some(it) = setup.producers.get(id) else { return Vec::new() };
            (["producers", &it.name, "instances"], it.instances.iter().collect())
        }
        Writer::Group(id) => {
            let it = &setup.groups[id];
            (["groups", &it.name, "emit"], it.emits.iter().map(|it| &it.instance).collect())
        }
    };
    let configs = Vec::from_iter(clients.iter().map(|it| wanted(&it.sending)));
    let [section, name, key] = path;
    let given = scenario.input.resolved[section].get(name).and_then(|it| it.get(key));
    let Some(list) = given.and_then(Value::as_array) else {
        let table = if key == "emit" { &path[..] } else { &path[..2] };
        let set = |&(name, value)| Setting::new(&[table, &["config", name]].concat(), value);
        return configs.iter().take(1).flatten().map(set).collect();
    };
    let mut first = 0;
    let entries = list.iter().map(|entry| {
        let word = || Table::from_iter([("client".to_owned(), entry.clone())]);
        let mut table = entry.as_table().cloned().unwrap_or_else(word);
        for &(name, value) in configs.get(first).into_iter().flatten() {
            if let Value::Table(config) = table.entry("config").or_insert(Table::new().into()) {
                config.insert(name.into(), (value as i64).into());
            }
        }
        first += entry.get("count").and_then(Value::as_integer).unwrap_or(1) as usize;
        Value::Table(table)
    });
    let setting = Setting::new(&path, Value::Array(entries.collect()));
    Vec::from_iter(configs.iter().any(|it| !it.is_empty()).then_some(setting))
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
