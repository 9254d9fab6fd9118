//! The group: its members, what each owns, and how fast each is.

use std::collections::BTreeMap;

use super::{File, figure, inline_table, list, name_or, quoted};
use crate::diagnose::reading::{Diagnosis, GroupReading, Member, PartitionReading, Status, median};
use crate::diagnose::{ClientSettings, GroupState, Library};
use crate::kafka::assign;
use crate::model::{Assignor, TopicPartition};

/// How busy a member with no backlog is taken to be, for want of a measurement.
const ASSUMED_UTILISATION: f64 = 0.7;

/// One consumer of the scenario.
#[derive(Default)]
struct Hand {
    partitions: Vec<TopicPartition>,
    /// The records a second that it gets through.
    work: f64,
    /// It has a backlog, so `work` is its capacity.
    busy: bool,
    stuck: bool,
}

/// `topics` holds each topic's rows, by name. With `keyed`, the producers have the real keys.
pub fn write(
    file: &mut File,
    diagnosis: &Diagnosis,
    group: &GroupReading,
    topics: &[&[&PartitionReading]],
    keyed: bool,
) {
    let client = diagnosis.clients.iter().rfind(|client| client.configures(&group.name));
    let stopped = group.state == Some(GroupState::Empty) && group.output_rate == Some(0.0);
    let owners_known = topics.iter().copied().flatten().any(|row| row.owner.is_some());
    let mut hands = hands(topics);
    let stuck = !stopped && hands.iter().any(|hand| hand.stuck);
    if owners_known {
        hands.extend((0..group.idle_members.unwrap_or(0)).map(|_| Hand::default()));
    }
    let assignor = arrange(&mut hands, client).filter(|_| !stuck);
    let topic_name = |place: &TopicPartition| name_or(&topics[place.topic][0].topic, "topic");

    file.table(&["groups", name_or(&group.name, "group")]);
    match (stopped, owners_known, stuck) {
        (true, ..) => file.measured("consumers", 0, ""),
        (_, false, _) => {
            file.assumed("consumers", hands.len(), "one a partition, as the files name no owners")
        }
        (_, _, true) => {
            file.assumed("consumers", hands.len(), "those seen, and one for each stuck partition")
        }
        _ => file.measured("consumers", hands.len(), ""),
    }
    let capacity = capacity(file, &hands, group.input_rate.unwrap_or(0.0));
    let factors = hands
        .iter()
        .enumerate()
        .filter(|(_, hand)| hand.busy && (capacity / hand.work - 1.0).abs() > 1e-4);
    let factors: Vec<_> =
        factors.map(|(number, hand)| (number.to_string(), figure(capacity / hand.work))).collect();
    if !factors.is_empty() {
        file.measured(
            "slow_consumers",
            inline_table(factors),
            "each one's time per record, relative to that",
        );
    }
    match assignor {
        _ if stopped => {}
        Some(name) if owners_known => {
            file.measured("assignment", quoted(name), "it deals the partitions as seen")
        }
        Some(name) => file.assumed("assignment", quoted(name), ""),
        None => {
            let place = |place: &TopicPartition| match topics.len() {
                1 => place.partition.to_string(),
                _ => quoted(&format!("{}:{}", topic_name(place), place.partition)),
            };
            let lists = list(hands.iter().map(|hand| list(hand.partitions.iter().map(place))));
            let mark = if owners_known && !stuck { "measured" } else { "assumed" };
            file.marked("assignment", lists, mark, "remove it to vary consumers or partitions");
        }
    }
    if stuck {
        let poison = hands.iter().filter(|hand| hand.stuck).map(|hand| {
            let (topic, partition) =
                (quoted(topic_name(&hand.partitions[0])), hand.partitions[0].partition);
            format!("{{ topic = {topic}, partition = {partition}, offset = 0 }}")
        });
        file.assumed("failures.poison_offsets", list(poison), "the stuck record always fails");
        file.assumed("failures.retries", "\"forever\"", "a number sets it aside after so many");
    }
    if keyed {
        file.assumed(
            "ordered_by",
            "\"tenant_id\"",
            "each key needs order; \"order_id\" if a finer order is enough",
        );
    }
    match client {
        Some(client) => settings(file, client, assignor.is_some()),
        None => {
            // The real members were not evicted, so their polls fit the default 5 minutes.
            let slowest = hands
                .iter()
                .filter(|hand| hand.busy)
                .map(|hand| hand.work)
                .fold(capacity, f64::min);
            if slowest * 150.0 < 500.0 {
                file.assumed(
                    "config.\"max.poll.records\"",
                    (slowest * 150.0).ceil(),
                    "so that a poll ends in time",
                );
            }
        }
    }
}

/// The members as seen. A stuck partition gets a consumer to itself, so that its neighbours go on.
fn hands(topics: &[&[&PartitionReading]]) -> Vec<Hand> {
    let ids: BTreeMap<&str, usize> =
        topics.iter().enumerate().map(|(id, rows)| (&rows[0].topic[..], id)).collect();
    let place = |row: &&PartitionReading| TopicPartition {
        topic: ids[&row.topic[..]],
        partition: row.partition,
    };
    let mut hands = Vec::new();
    for member in Member::all(topics.iter().copied().flatten().copied()) {
        let (stuck, moving): (Vec<_>, Vec<_>) =
            member.partitions.into_iter().partition(|row| row.status == Status::Stuck);
        // With no backlog, any gap between input and output is only the timing of commits.
        let work = moving.iter().filter_map(|row| {
            if row.status.has_backlog() {
                row.output_rate.or(row.input_rate)
            } else {
                row.input_rate
            }
        });
        let work: f64 = work.sum();
        let busy = work > 0.0
            && moving.iter().any(|row| row.status.has_backlog() && row.output_rate.is_some());
        if !moving.is_empty() {
            hands.push(Hand {
                partitions: moving.iter().map(place).collect(),
                work,
                busy,
                stuck: false,
            });
        }
        hands.extend(stuck.iter().map(|row| Hand {
            partitions: vec![place(row)],
            stuck: true,
            ..Hand::default()
        }));
    }
    // Every partition needs an owner, also one that the files leave out.
    let absent = topics.iter().enumerate().flat_map(|(topic, rows)| {
        let gaps = (0..rows[rows.len() - 1].partition)
            .filter(|number| rows.binary_search_by_key(number, |row| row.partition).is_err());
        gaps.map(move |partition| TopicPartition { topic, partition })
    });
    let partitions: Vec<_> = absent.collect();
    hands.extend((!partitions.is_empty()).then(|| Hand { partitions, ..Hand::default() }));
    hands
}

/// An assignor that deals these very hands, if one does. They are then put in its order.
fn arrange(hands: &mut [Hand], client: Option<&ClientSettings>) -> Option<&'static str> {
    let own = client.and_then(|client| match client.assignors.first().copied() {
        _ if client.consumer_protocol => Some(("uniform", Assignor::Uniform)),
        Some("cooperative-sticky") => Some(("cooperative_sticky", Assignor::Sticky)),
        Some("sticky") if client.library == Library::Java => Some(("sticky", Assignor::Sticky)),
        Some("roundrobin") => Some(("round_robin", Assignor::RoundRobin)),
        _ => None,
    });
    let mut all: Vec<TopicPartition> =
        hands.iter().flat_map(|hand| hand.partitions.clone()).collect();
    all.sort();
    let mut candidates =
        own.into_iter().chain([("range", Assignor::Range), ("round_robin", Assignor::RoundRobin)]);
    candidates.find_map(|(name, assignor)| {
        let dealt = assign(&assignor, &all, &vec![Vec::new(); hands.len()]).ok()?;
        let numbers: BTreeMap<&[TopicPartition], usize> =
            dealt.iter().map(|hand| &hand[..]).zip(0..).collect();
        let number = |hand: &Hand| numbers.get(&hand.partitions[..]).copied();
        hands.iter().all(|hand| number(hand).is_some()).then(|| {
            hands.sort_by_key(number);
            name
        })
    })
}

/// Writes and returns the capacity of a usual consumer.
fn capacity(file: &mut File, hands: &[Hand], input: f64) -> f64 {
    let keeping_up =
        hands.iter().filter(|hand| !hand.busy).map(|hand| hand.work).fold(0.0, f64::max);
    let measured = median(hands.iter().filter(|hand| hand.busy).map(|hand| hand.work));
    let (capacity, mark, remark) = match measured {
        Some(output) if output > keeping_up => {
            (output, "measured", "output under backlog; a shared downstream would look the same")
        }
        _ if keeping_up > 0.0 => (
            keeping_up / ASSUMED_UTILISATION,
            "assumed",
            "the busiest member without a backlog is 70% busy",
        ),
        _ => (
            (input / hands.len() as f64 / ASSUMED_UTILISATION).max(1.0),
            "assumed",
            "nothing was handled, so put in your own figure",
        ),
    };
    file.marked("capacity", format!("\"{}/s\"", figure(capacity)), mark, remark);
    capacity
}

/// `managed` is false under a manual assignment, where there is no membership to configure.
fn settings(file: &mut File, client: &ClientSettings, managed: bool) {
    const FROM: &str = "from the properties";
    let librdkafka = client.library == Library::Librdkafka;
    if librdkafka {
        file.measured("client", "\"librdkafka\"", FROM);
    }
    if client.static_member && managed {
        file.measured("static_members", true, FROM);
    }
    let applies = |name: &str| match name {
        "max.poll.interval.ms" | "max.partition.fetch.bytes" | "fetch.max.bytes" => true,
        "max.poll.records" => !librdkafka,
        "queued.min.messages" | "queued.max.messages.kbytes" => librdkafka,
        "session.timeout.ms" | "heartbeat.interval.ms" => managed && !client.consumer_protocol,
        "auto.commit.interval.ms" => client.auto_commit,
        _ => false,
    };
    let numbers = client
        .numbers
        .iter()
        .filter(|(name, _)| applies(name))
        .map(|(&name, value)| (name, value.to_string()));
    let others = [
        (!client.auto_commit).then(|| ("enable.auto.commit", "false".into())),
        (librdkafka && !client.auto_store).then(|| ("enable.auto.offset.store", "false".into())),
        (client.offset_reset == "earliest").then(|| ("auto.offset.reset", quoted("earliest"))),
    ];
    for (name, value) in numbers.chain(others.into_iter().flatten()) {
        file.measured(&format!("config.\"{name}\""), value, FROM);
    }
}
