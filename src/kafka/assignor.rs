//! How a group shares its partitions among its members.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::model::{Assignor, TopicPartition};

/// Each member's partitions, as indices into the list of all partitions.
type Hands = Vec<Vec<usize>>;

/// What each member should own, in the order of `partitions`.
///
/// `partitions` is sorted by topic name, then number. `owned` is in member order, which also
/// stands in for the hash-map order in which Kafka's sticky assignors visit members. Fails if a
/// custom assignor breaks its contract.
pub fn assign(
    assignor: &Assignor,
    partitions: &[TopicPartition],
    owned: &[Vec<TopicPartition>],
) -> Result<Vec<Vec<TopicPartition>>, String> {
    if owned.is_empty() {
        return Ok(Vec::new());
    }
    let hands = match assignor {
        Assignor::Range => range(partitions, owned.len()),
        Assignor::RoundRobin => round_robin(partitions.len(), owned.len()),
        Assignor::Sticky => sticky(partitions, claims(partitions, owned)),
        Assignor::Uniform => uniform(partitions.len(), claims(partitions, owned)),
        Assignor::Custom(custom) => {
            checked(partitions, owned.len(), &custom.0.assign(partitions, owned))?
        }
    };
    let named = hands.into_iter().map(|mut hand| {
        hand.sort_unstable();
        hand.into_iter().map(|index| partitions[index]).collect()
    });
    Ok(named.collect())
}

fn range(partitions: &[TopicPartition], members: usize) -> Hands {
    let mut hands = vec![Vec::new(); members];
    let mut next = 0;
    for topic in partitions.chunk_by(|a, b| a.topic == b.topic) {
        let (quota, extras) = (topic.len() / members, topic.len() % members);
        for (member, hand) in hands.iter_mut().enumerate().take(topic.len()) {
            let count = quota + usize::from(member < extras);
            hand.extend(next..next + count);
            next += count;
        }
    }
    hands
}

fn round_robin(partitions: usize, members: usize) -> Hands {
    (0..members).map(|member| (member..partitions).step_by(members).collect()).collect()
}

/// Members keep their lowest partition numbers up to quota; the others are dealt one at a time.
fn sticky(partitions: &[TopicPartition], mut hands: Hands) -> Hands {
    let quota = partitions.len() / hands.len();
    let mut extras = partitions.len() % hands.len();
    let (mut below_quota, mut at_quota) = (VecDeque::new(), VecDeque::new());
    for (member, hand) in hands.iter_mut().enumerate() {
        hand.sort_by_key(|&index| partitions[index].partition);
        if hand.len() < quota {
            below_quota.push_back(member);
        } else if hand.len() > quota && extras > 0 {
            hand.truncate(quota + 1);
            extras -= 1;
        } else {
            hand.truncate(quota);
            at_quota.push_back(member);
        }
    }
    for index in unowned(partitions.len(), &hands) {
        let member = below_quota.pop_front().or_else(|| at_quota.pop_front());
        let member = member.expect("the quotas add up to the partitions");
        hands[member].push(index);
        match hands[member].len() {
            count if count < quota => below_quota.push_back(member),
            count if count == quota => at_quota.push_back(member),
            _ => {}
        }
    }
    hands
}

/// KIP-848: members shed their surplus, and then fill up one after another.
fn uniform(partitions: usize, mut hands: Hands) -> Hands {
    let members = hands.len();
    let (quota, mut extras) = (partitions / members, partitions % members);
    let mut free = unowned(partitions, &hands);
    let mut quotas = Vec::with_capacity(members);
    for (member, hand) in hands.iter_mut().enumerate() {
        // Whoever holds an extra keeps it, and the last members take the others (KAFKA-18688).
        let extra = usize::from(extras > 0 && (hand.len() > quota || members - member == extras));
        extras -= extra;
        quotas.push(quota + extra);
        free.extend(hand.drain(hand.len().min(quota + extra)..));
    }
    let mut free = free.into_iter();
    for (hand, quota) in hands.iter_mut().zip(quotas) {
        hand.extend(free.by_ref().take(quota - hand.len()));
    }
    hands
}

/// What the members own, in rising order. A partition that two of them claim is nobody's.
fn claims(partitions: &[TopicPartition], owned: &[Vec<TopicPartition>]) -> Hands {
    let mut owners = FxHashMap::default();
    for (member, hand) in owned.iter().enumerate() {
        for partition in hand {
            owners.entry(partition).and_modify(|owner| *owner = None).or_insert(Some(member));
        }
    }
    let mut hands = vec![Vec::new(); owned.len()];
    for (index, partition) in partitions.iter().enumerate() {
        if let Some(&Some(member)) = owners.get(partition) {
            hands[member].push(index);
        }
    }
    hands
}

fn unowned(partitions: usize, hands: &Hands) -> Vec<usize> {
    let mut free = vec![true; partitions];
    hands.iter().flatten().for_each(|&index| free[index] = false);
    (0..partitions).filter(|&index| free[index]).collect()
}

/// A custom assignor's answer, if it gives every partition to exactly one member.
fn checked(
    partitions: &[TopicPartition],
    members: usize,
    answer: &[Vec<TopicPartition>],
) -> Result<Hands, String> {
    if answer.len() != members {
        let count = answer.len();
        return Err(format!("the custom assignor answered for {count} of {members} members"));
    }
    let fault = |TopicPartition { topic, partition }, what: &str| {
        format!("the custom assignor gave partition {partition} of topic {topic} {what}")
    };
    let mut left: FxHashMap<_, _> = partitions.iter().copied().zip(0..).collect();
    let mut take = |partition: &TopicPartition| {
        left.remove(partition).ok_or_else(|| match partitions.contains(partition) {
            true => fault(*partition, "out twice"),
            false => fault(*partition, "out, but the group reads no such partition"),
        })
    };
    let hands = answer.iter().map(|hand| hand.iter().map(&mut take).collect());
    let hands = hands.collect::<Result<Hands, String>>()?;
    match left.into_keys().min() {
        Some(partition) => Err(fault(partition, "to nobody")),
        None => Ok(hands),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::{Assign, CustomAssignor};

    fn topic(topic: usize, partitions: u32) -> Vec<TopicPartition> {
        (0..partitions).map(|partition| TopicPartition { topic, partition }).collect()
    }

    /// Members are parted by `;`, and `15` is partition 5 of topic 1.
    fn hands(text: &str) -> Vec<Vec<TopicPartition>> {
        let partition = |word: &str| {
            let number: u32 = word.parse().unwrap();
            TopicPartition { topic: number as usize / 10, partition: number % 10 }
        };
        text.split(';').map(|hand| hand.split_whitespace().map(partition).collect()).collect()
    }

    #[track_caller]
    fn check(assignor: Assignor, partitions: &[TopicPartition], owned: &str, expected: &str) {
        assert_eq!(assign(&assignor, partitions, &hands(owned)), Ok(hands(expected)));
    }

    /// What the Java classes give for three members, once a fourth joins, and once the first leaves.
    #[test]
    fn classic_assignors_equal_the_java_client() {
        let eight = topic(0, 8);
        check(Assignor::Range, &eight, ";;", "0 1 2; 3 4 5; 6 7");
        check(Assignor::Range, &eight, "0 1 2; 3 4 5; 6 7;", "0 1; 2 3; 4 5; 6 7");
        check(Assignor::Range, &eight, "3 4 5; 6 7", "0 1 2 3; 4 5 6 7");
        check(Assignor::RoundRobin, &eight, ";;", "0 3 6; 1 4 7; 2 5");
        check(Assignor::RoundRobin, &eight, "0 3 6; 1 4 7; 2 5;", "0 4; 1 5; 2 6; 3 7");
        check(Assignor::RoundRobin, &eight, "1 4 7; 2 5", "0 2 4 6; 1 3 5 7");
        check(Assignor::Sticky, &eight, ";;", "0 3 6; 1 4 7; 2 5");
        check(Assignor::Sticky, &eight, "0 3 6; 1 4 7; 2 5;", "0 3; 1 4; 2 5; 6 7");
        check(Assignor::Sticky, &eight, "1 4 7; 2 5", "0 1 4 7; 2 3 5 6");
    }

    #[test]
    fn only_range_leaves_a_member_idle_on_two_small_topics() {
        let by_name = [topic(1, 2), topic(0, 2)].concat();
        check(Assignor::Range, &by_name, ";;", "10 0; 11 1;");
        check(Assignor::RoundRobin, &by_name, ";;", "10 1; 11; 0");
        check(Assignor::Sticky, &by_name, ";;", "10 1; 11; 0");
    }

    #[test]
    fn uniform_assigns_in_runs_and_leaves_extras_with_their_holders() {
        let eight = topic(0, 8);
        check(Assignor::Uniform, &eight, ";;", "0 1; 2 3 4; 5 6 7");
        check(Assignor::Uniform, &eight, "0 1 2; 3 4; 5 6 7", "0 1 2; 3 4; 5 6 7");
        check(Assignor::Uniform, &eight, "0 1; 2 3 4; 5 6 7;", "0 1; 2 3; 5 6; 4 7");
    }

    #[test]
    fn sticky_assignors_stay_whole_balanced_and_still() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for assignor in [Assignor::Sticky, Assignor::Uniform] {
            let mut owned = vec![Vec::new()];
            for _ in 0..500 {
                let all = [0, 1].map(|id| topic(id, random.random_range(1..20))).concat();
                owned.remove(random.random_range(0..owned.len()));
                owned.resize(random.random_range(1..12), Vec::new());
                owned = assign(&assignor, &all, &owned).unwrap();

                let mut given = owned.concat();
                given.sort();
                assert_eq!(given, all);
                let quota = all.len() / owned.len();
                assert!(owned.iter().all(|hand| (quota..=quota + 1).contains(&hand.len())));
                assert_eq!(assign(&assignor, &all, &owned).unwrap(), owned);
            }
        }
    }

    #[test]
    fn a_custom_assignor_is_held_to_its_contract() {
        #[derive(Debug)]
        struct Fixed(&'static str);
        impl Assign for Fixed {
            fn assign(
                &self,
                _: &[TopicPartition],
                _: &[Vec<TopicPartition>],
            ) -> Vec<Vec<TopicPartition>> {
                hands(self.0)
            }
        }
        let custom = |text| Assignor::Custom(CustomAssignor(Arc::new(Fixed(text))));
        check(custom("2; 1 0"), &topic(0, 3), ";", "2; 0 1");
        for (answer, fault) in [
            ("0 1 2", "1 of 2 members"),
            ("0 1; 1 2", "partition 1 of topic 0 out twice"),
            ("0 1; 2 3", "no such partition"),
            ("0; 2", "partition 1 of topic 0 to nobody"),
        ] {
            let error = assign(&custom(answer), &topic(0, 3), &hands(";")).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }
}
