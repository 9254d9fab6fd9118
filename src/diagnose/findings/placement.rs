//! Keys that do not stay on one partition, and so lose their order.

use super::{EXAMPLES, Finding, Kind, list, numbers};
use crate::diagnose::hash_fit::{HashFit, hash_name};
use crate::diagnose::keys::KeyReading;
use crate::units::format::{count, counted};

pub fn find(keys: &KeyReading) -> Option<Finding> {
    let partitions = keys.partitions?;
    let on = if keys.topic.is_empty() { String::new() } else { format!(" on {}", keys.topic) };
    let split = keys.top_keys.iter().filter(|key| key.partitions.len() > 1).take(EXAMPLES);
    let examples =
        split.map(|key| format!("{} on {}", key.key, numbers(key.partitions.iter().copied())));
    let spread = (keys.split_keys > 0).then(|| {
        let (split, all) = (count(keys.split_keys), counted(keys.distinct_keys, "key"));
        let examples: Vec<String> = examples.collect();
        let examples =
            if examples.is_empty() { String::new() } else { format!(": {}", examples.join("; ")) };
        format!("{split} of {all} went to more than one partition{examples}.")
    });
    let finding = match &keys.fit {
        Some(HashFit::Mixed(_)) => {
            let senders = keys
                .senders
                .iter()
                .map(|(sender, client)| format!("{sender} fit {}", hash_name(*client)));
            Finding::cause(Kind::HashMismatch, format!("Hash mismatch between producers{on}"))
                .says_all(spread)
                .says(format!(
                    "Every record is where {} puts it, over {partitions} partitions.",
                    keys.hashes.join(" or ")
                ))
                .says_all(
                    (!keys.senders.is_empty())
                        .then(|| format!("Records with the header {}.", list(senders))),
                )
                .advises(
                    "Give all producers one partitioner; in librdkafka, \
                          partitioner=murmur2_random matches Java. Until then a split key has no \
                          order.",
                )
        }
        Some(HashFit::Resized { client, before }) => {
            Finding::cause(Kind::SplitKeys, format!("Keys moved when partitions were added{on}"))
                .says_all(spread)
                .says(format!(
                    "Every record is where {} puts it, over {before} or over {partitions} \
                     partitions.",
                    hash_name(*client)
                ))
                .advises(
                    "A moved key's new records can overtake its old ones until the old \
                          backlog is gone.",
                )
        }
        _ => Finding::cause(Kind::SplitKeys, format!("Keys do not keep to one partition{on}"))
            .says(spread?)
            .says(
                "No client's hash explains it, so a producer picks partitions itself or deals \
                   them in turn.",
            )
            .advises("If these keys need order, give every producer a hashing partitioner."),
    };
    Some(Finding { topic: Some(keys.topic.clone()), cause: keys.split_keys > 0, ..finding })
}
