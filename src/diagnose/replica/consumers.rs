//! The group: its members, what each owns, and how fast each is.

use std::collections::BTreeMap;

use super::{File, client, figure, inline_table, list, name_or, quoted, traffic};
use crate::diagnose::reading::{Diagnosis, GroupReading, Member, PartitionReading, Status, median};
use crate::diagnose::{Finding, GroupState, Kind, Library, Range};
use crate::kafka::assign;
use crate::model::{Assignor, TopicPartition};
use crate::units::format::number;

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
    /// The range of `work`, if that is surely its capacity.
    measured: Option<Range>,
    stuck: bool,
}

/// `topics` holds each topic's rows, by name. With `keyed`, the producers have the real keys.
/// Returns whether the autoscaler had to be left out.
pub fn write(
    file: &mut File,
    diagnosis: &Diagnosis,
    group: &GroupReading,
    topics: &[&[&PartitionReading]],
    keyed: bool,
) -> bool {
    let stopped = group.state == Some(GroupState::Empty) && group.output_rate == Some(0.0);
    let owners_known = topics.iter().copied().flatten().all(|row| row.owner.is_some());
    let mut hands = hands(topics);
    // Every partition needs an owner, also one that the files leave out.
    let absent = topics.iter().enumerate().flat_map(|(topic, rows)| {
        let gaps = (0..traffic::partitions(diagnosis, rows))
            .filter(|number| rows.binary_search_by_key(number, |row| row.partition).is_err());
        gaps.map(move |partition| TopicPartition { topic, partition })
    });
    let partitions: Vec<_> = absent.collect();
    let as_seen = owners_known && !group.by_client && partitions.is_empty();
    hands.extend((!partitions.is_empty()).then(|| Hand { partitions, ..Hand::default() }));
    let stuck = !stopped && hands.iter().any(|hand| hand.stuck);
    if owners_known {
        hands.extend((0..group.idle_members.unwrap_or(0)).map(|_| Hand::default()));
    }
    let autoscaler = diagnosis.autoscalers.iter().rfind(|it| it.scales(&group.name) && !it.paused);
    let own = own_assignor(group);
    let assignor = arrange(&mut hands, own).filter(|&name| {
        !stuck && (group.library != Some(Library::Streams) || name == "cooperative_sticky")
    });
    let topic_name = |place: &TopicPartition| name_or(&topics[place.topic][0].topic, "topic");

    file.table(&["groups", name_or(&group.name, "group")]);
    match (stopped, owners_known, stuck) {
        (true, ..) => file.measured("consumers", 0, ""),
        (_, false, _) => {
            file.assumed("consumers", hands.len(), "one for each partition whose owner is unknown")
        }
        (_, _, true) => {
            file.assumed("consumers", hands.len(), "those seen, and one for each stuck partition")
        }
        _ => {
            let doubt = "the files may not show every member";
            file.measured_if(as_seen, "consumers", hands.len(), ["", doubt]);
        }
    }
    // Members that go by client id and host may be several that look like one.
    let is_shared = |hand: &Hand| group.by_client && hand.busy && hand.partitions.len() > 1;
    let members_known = owners_known && !hands.iter().any(is_shared);
    let capacity = capacity(file, &hands, group.input_rate.unwrap_or(0.0), members_known);
    let changed = |hand: &&Hand| hand.busy && (capacity / hand.work - 1.0).abs() > 1e-4;
    let factors = hands.iter().enumerate().filter(|(_, hand)| changed(hand));
    let factors: Vec<_> =
        factors.map(|(number, hand)| (number.to_string(), figure(capacity / hand.work))).collect();
    if !factors.is_empty() {
        let differs = |hand: &Hand| hand.measured.is_some_and(|range| !range.contains(capacity));
        let is_sure = members_known && hands.iter().filter(changed).all(differs);
        let remarks = [
            "each one's time per record, relative to that",
            "as the commits moved, which their timing may explain",
        ];
        file.measured_if(is_sure, "slow_consumers", inline_table(factors), remarks);
    }
    let is_managed = assignor.is_some() || autoscaler.is_some() || stopped;
    match assignor {
        _ if stopped => {}
        Some(name) if as_seen => {
            let is_named = own.is_some_and(|own| own.0 == name);
            let remarks =
                ["it deals the partitions as seen", "it would deal the partitions as seen"];
            file.measured_if(is_named, "assignment", quoted(name), remarks);
        }
        Some(name) => file.assumed("assignment", quoted(name), ""),
        None if is_managed => {
            let name = quoted(own.map_or("range", |own| own.0));
            file.assumed(
                "assignment",
                name,
                "an autoscaler needs one; it deals otherwise than seen",
            );
        }
        None => {
            let place = |place: &TopicPartition| match topics.len() {
                1 => place.partition.to_string(),
                _ => quoted(&format!("{}:{}", topic_name(place), place.partition)),
            };
            let lists = list(hands.iter().map(|hand| list(hand.partitions.iter().map(place))));
            let remarks = ["remove it to vary consumers or partitions"; 2];
            file.measured_if(as_seen && !stuck, "assignment", lists, remarks);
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
    let slowest =
        hands.iter().filter(|hand| hand.busy).map(|hand| hand.work).fold(capacity, f64::min);
    let is_classic = assignor != Some("uniform") && own.is_none_or(|own| own.0 != "uniform");
    let is_loop =
        |it: &Finding| it.kind == Kind::RebalanceLoop && it.group.as_ref() == Some(&group.name);
    let is_evicted = diagnosis.findings.iter().any(is_loop);
    client::write(file, group, is_managed, is_classic, slowest);
    client::polls(file, group, slowest, is_evicted);
    client::pods(file, group, autoscaler, hands.len())
}

/// The members as seen. A stuck partition gets a consumer to itself, so that its neighbours go on.
fn hands(topics: &[&[&PartitionReading]]) -> Vec<Hand> {
    let ids: BTreeMap<&str, usize> =
        topics.iter().enumerate().map(|(id, rows)| (&rows[0].topic[..], id)).collect();
    let place = |row: &&PartitionReading| TopicPartition {
        topic: ids[&row.topic[..]],
        partition: row.partition,
    };
    // A partition that has no owner, while others have, is held up by no record.
    let shows_owners = topics.iter().copied().flatten().any(|row| row.owner.is_some());
    let is_stuck = |row: &&PartitionReading| {
        row.status == Status::Stuck && (row.owner.is_some() || !shows_owners)
    };
    let mut hands = Vec::new();
    for member in Member::all(topics.iter().copied().flatten().copied()) {
        let measured = member.is_busy().then_some(member.output_range);
        let (stuck, moving): (Vec<_>, Vec<_>) = member.partitions.into_iter().partition(is_stuck);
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
                measured,
                stuck: false,
            });
        }
        hands.extend(stuck.iter().map(|row| Hand {
            partitions: vec![place(row)],
            stuck: true,
            ..Hand::default()
        }));
    }
    hands
}

/// The assignor that the broker reports or the settings ask for, with its name in a scenario.
fn own_assignor(group: &GroupReading) -> Option<(&'static str, &'static Assignor)> {
    if group.library == Some(Library::Streams) {
        return Some(("cooperative_sticky", &Assignor::Sticky));
    }
    match group.known_assignor()? {
        "range" => Some(("range", &Assignor::Range)),
        "roundrobin" => Some(("round_robin", &Assignor::RoundRobin)),
        "uniform" => Some(("uniform", &Assignor::Uniform)),
        "cooperative-sticky" => Some(("cooperative_sticky", &Assignor::Sticky)),
        "sticky" if group.library != Some(Library::Librdkafka) => {
            Some(("sticky", &Assignor::Sticky))
        }
        _ => None,
    }
}

/// An assignor that deals these very hands, if one does. They are then put in its order.
fn arrange(hands: &mut [Hand], own: Option<(&'static str, &Assignor)>) -> Option<&'static str> {
    let mut all: Vec<TopicPartition> =
        hands.iter().flat_map(|hand| hand.partitions.clone()).collect();
    all.sort();
    let mut candidates = own
        .into_iter()
        .chain([("range", &Assignor::Range), ("round_robin", &Assignor::RoundRobin)]);
    candidates.find_map(|(name, assignor)| {
        let dealt = assign(assignor, &all, &vec![Vec::new(); hands.len()]).ok()?;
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
fn capacity(file: &mut File, hands: &[Hand], input: f64, members_known: bool) -> f64 {
    let keeping_up =
        hands.iter().filter(|hand| !hand.busy).map(|hand| hand.work).fold(0.0, f64::max);
    let busy = || hands.iter().filter(|hand| hand.busy);
    let bound = |end: fn(Range) -> f64| {
        median(busy().map(|hand| hand.measured.map(end)).collect::<Option<Vec<_>>>()?)
    };
    let range = bound(|range| range.low).zip(bound(|range| range.high));
    let (capacity, mark, remark) = match (median(busy().map(|hand| hand.work)), range) {
        (Some(output), Some((low, high))) if output > keeping_up && members_known => {
            let (low, high) = (number(low), number(high));
            let remark = format!(
                "output under backlog, {low} to {high}/s; a shared downstream would look the same"
            );
            (output, "measured", remark)
        }
        (Some(output), Some(_)) if output > keeping_up => {
            (output, "assumed", "the files do not show which partitions share a member".into())
        }
        (Some(output), None) if output > keeping_up => (
            output,
            "assumed",
            "the pace of the commits, which may be far off; watch longer".into(),
        ),
        _ if keeping_up > 0.0 => (
            keeping_up / ASSUMED_UTILISATION,
            "assumed",
            "the busiest member without a backlog is 70% busy".into(),
        ),
        _ => (
            (input / hands.len() as f64 / ASSUMED_UTILISATION).max(1.0),
            "assumed",
            "nothing was handled, so put in your own figure".into(),
        ),
    };
    file.marked("capacity", format!("\"{}/s\"", figure(capacity)), mark, &remark);
    capacity
}
