//! Explicit assignments of partitions to consumers.

use std::collections::{BTreeMap, BTreeSet};

use super::names;
use crate::model::{Topic, TopicId, TopicPartition};
use crate::scenario::item::Item;
use crate::units::format;

type Assignment = Vec<Vec<TopicPartition>>;

fn all_partitions(topics: &[Topic], read: &[TopicId]) -> impl Iterator<Item = TopicPartition> {
    read.iter().flat_map(|&topic| {
        (0..topics[topic].partitions).map(move |partition| TopicPartition { topic, partition })
    })
}

/// One list for each of `consumers`, with every partition in exactly one.
pub fn manual(item: &Item, consumers: &Item, topics: &[Topic], read: &[TopicId]) -> Assignment {
    let describe = |place: TopicPartition| {
        format!("partition {} of \"{}\"", place.partition, topics[place.topic].name)
    };
    let mut assignment = vec![Vec::new(); consumers.count() as usize];
    let mut owners = BTreeMap::new();
    let mut is_whole = true;
    for (consumer, list) in item.indexed() {
        if consumer >= consumers.count() && consumers.number().is_some() {
            let count = format::counted(consumers.count().into(), "consumer");
            list.contradicts(consumers, format!("the group has {count}, counted from 0"));
        }
        for entry in list.elements() {
            let Some(place) = names::partition(&entry, None, topics, read) else {
                is_whole = false;
                continue;
            };
            if let Some(owner) = owners.insert(place, list.path.clone()) {
                entry.refuse(
                    format!("{} is also in {owner}", describe(place)),
                    "a partition has one owner",
                );
            }
            if let Some(owned) = assignment.get_mut(consumer as usize) {
                owned.push(place);
            }
        }
    }
    if let Some(place) =
        all_partitions(topics, read).find(|place| is_whole && !owners.contains_key(place))
    {
        let topic = &topics[place.topic];
        item.refuse(
            format!("leaves out {}, which has partitions = {}", describe(place), topic.partitions),
            "give every partition to one consumer",
        );
    }
    assignment
}

/// The listed partitions go to the first consumers, one each; the others are dealt to the rest.
pub fn isolating(
    list: &Item,
    topic: &Item,
    consumers: &Item,
    topics: &[Topic],
    read: &[TopicId],
) -> Assignment {
    let isolated: BTreeSet<TopicPartition> = list
        .elements()
        .filter_map(|entry| names::partition(&entry, Some(topic), topics, read))
        .collect();
    let others: Vec<TopicPartition> =
        all_partitions(topics, read).filter(|place| !isolated.contains(place)).collect();
    let needed = isolated.len() + usize::from(!others.is_empty());
    let count = consumers.count() as usize;
    if count < needed {
        if consumers.number().is_some() {
            list.contradicts(consumers, format!("this takes at least {needed} consumers"));
        }
        return Vec::new();
    }
    let mut assignment: Assignment = isolated.iter().map(|&place| vec![place]).collect();
    assignment.resize(count, Vec::new());
    for (place, consumer) in others.into_iter().zip((isolated.len()..count).cycle()) {
        assignment[consumer].push(place);
    }
    assignment
}
