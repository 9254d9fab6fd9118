//! The order in which one Java poll hands over its partitions.
//!
//! The records come in a `HashMap` keyed by partition, so a loop over them goes by hash bucket,
//! whatever the order in which they were fetched.

/// `TopicPartition.hashCode()`, as `HashMap` spreads it.
pub fn java_map_hash(topic: &str, partition: u32) -> u32 {
    let step = |hash: u32, value: u32| hash.wrapping_mul(31).wrapping_add(value);
    let name = topic.encode_utf16().map(u32::from).fold(0, step);
    let hash = step(step(1, partition), name);
    hash ^ hash >> 16
}

/// The bucket of a hash in a `HashMap` of so many entries.
#[inline(always)]
pub fn java_map_bucket(hash: u32, entries: usize) -> usize {
    let buckets = if entries <= 12 { 16 } else { (entries * 4).div_ceil(3).next_power_of_two() };
    hash as usize & (buckets - 1)
}

/// Puts `entries`, given in the order of insertion, in the order that a `HashMap` visits them.
pub fn sort_as_java_map<T>(entries: &mut [T], hash: impl Fn(&T) -> u32) {
    let count = entries.len();
    entries.sort_by_key(|entry| java_map_bucket(hash(entry), count));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected orders are those of a `HashMap<TopicPartition, _>` on Java 17 and Kafka 4.4.0.
    #[test]
    fn partitions_come_in_the_order_of_a_real_map() {
        let order = |topic, count| {
            let mut partitions: Vec<u32> = (0..count).collect();
            sort_as_java_map(&mut partitions, |&partition| java_map_hash(topic, partition));
            partitions
        };
        assert_eq!(order("orders", 12), [7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(order("orders", 13), [7, 8, 9, 10, 11, 12, 0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(order("payments", 6), [4, 3, 5, 0, 2, 1]);
    }
}
