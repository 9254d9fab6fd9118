//! Kafka's own rules, as pure functions: key hashes and assignors.
