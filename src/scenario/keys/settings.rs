//! Kafka's settings (Java client 4.4, librdkafka 2), and what becomes of each.

use Treatment::*;

use super::{deliveries, frameworks};
use crate::model::DeliveryKind;

pub const JAVA: u8 = 1;
pub const LIBRDKAFKA: u8 = 2;
pub const SARAMA: u8 = 4;
// A framework also has the bit of the client that it is built on.
pub const SPRING: u8 = 8;
pub const STREAMS: u8 = 16;
pub const CONNECT: u8 = 32;
pub const ANY: u8 = JAVA | LIBRDKAFKA | SARAMA;

pub enum Treatment {
    /// With its description. Further names are aliases.
    Modelled(&'static str),
    /// It cannot affect results.
    Harmless,
    /// The model is right only for these values; the text says what to do for others.
    Only(&'static [&'static str], &'static str),
    /// It would affect results; the text says what to do.
    Refused(&'static str),
}

/// Names with spaces between them, the clients that know them, and their treatment.
/// A name that ends in a dot stands for every setting that starts with it.
pub struct Setting(pub &'static str, pub u8, pub Treatment);

/// What a `config` table belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Topic,
    Producer,
    Group(DeliveryKind),
}

impl Owner {
    pub const ALL: [Owner; 6] = [
        Owner::Topic,
        Owner::Producer,
        Owner::Group(DeliveryKind::Partitions),
        Owner::Group(DeliveryKind::Share),
        Owner::Group(DeliveryKind::KeyShared),
        Owner::Group(DeliveryKind::MessageGroups),
    ];

    pub fn settings(self) -> impl Iterator<Item = &'static Setting> {
        let lists = match self {
            Owner::Topic => [TOPIC, &[], &[]],
            Owner::Producer => [PRODUCER, CONNECTION, &[]],
            Owner::Group(DeliveryKind::Partitions) => [GROUP, CONNECTION, frameworks::SETTINGS],
            Owner::Group(DeliveryKind::Share) => [deliveries::SHARE, CONNECTION, &[]],
            Owner::Group(DeliveryKind::KeyShared) => [deliveries::KEY_SHARED, &[], &[]],
            Owner::Group(DeliveryKind::MessageGroups) => [deliveries::MESSAGE_GROUPS, &[], &[]],
        };
        lists.into_iter().flatten()
    }

    /// Whether a setting is the broker's default, which that of a topic or group overrides.
    pub fn is_broker_wide(self, name: &str) -> bool {
        match self {
            Owner::Topic => name.starts_with("log.") || name == "message.max.bytes",
            Owner::Producer => false,
            Owner::Group(_) => {
                name.starts_with("group.consumer.") || name.starts_with("group.share.")
            }
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Owner::Topic => "topic",
            Owner::Producer => "producer",
            Owner::Group(_) => "group",
        }
    }
}

impl Setting {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.split_whitespace()
    }

    pub fn covers(&self, name: &str) -> bool {
        self.names().any(|known| known == name || (known.ends_with('.') && name.starts_with(known)))
    }
}

/// The settings that affect results, with their descriptions.
pub fn modelled_settings() -> impl Iterator<Item = (&'static str, &'static str)> {
    Owner::ALL.into_iter().flat_map(Owner::settings).filter_map(|setting| match setting.2 {
        Treatment::Modelled(about) => Some((setting.names().next()?, about)),
        _ => None,
    })
}

/// Whether `key` is a Kafka setting, or the first word of one written without quotes.
pub fn starts_a_setting(key: &str, is_table: bool) -> bool {
    let mut names = Owner::ALL.into_iter().flat_map(Owner::settings).flat_map(Setting::names);
    key.contains('.') || (is_table && names.any(|name| name.starts_with(&format!("{key}."))))
}

const QUOTA: &str = "use an event with a throttle";

#[rustfmt::skip]
const TOPIC: &[Setting] = &[
    Setting("retention.ms log.retention.ms log.retention.minutes log.retention.hours", ANY, Modelled("How long segments are kept (7 days); -1 is for ever.")),
    Setting("retention.bytes log.retention.bytes", ANY, Modelled("The size kept per partition (-1, no limit).")),
    Setting("segment.ms log.roll.ms log.roll.hours", ANY, Modelled("The age at which a segment rolls (7 days).")),
    Setting("segment.bytes log.segment.bytes", ANY, Modelled("The size at which a segment rolls (1 GiB), at least 1 MiB.")),
    Setting("internal.segment.bytes", ANY, Modelled("Kafka's setting for tests, which overrides segment.bytes and may be below 1 MiB.")),
    Setting("log.retention.check.interval.ms", ANY, Modelled("How often old segments are deleted (5 minutes).")),
    Setting("cleanup.policy log.cleanup.policy", ANY, Modelled("delete, compact, or both (delete).")),
    Setting("min.cleanable.dirty.ratio log.cleaner.min.cleanable.ratio", ANY, Modelled("Compaction waits until this share of the closed segments is new (0.5).")),
    Setting("min.compaction.lag.ms log.cleaner.min.compaction.lag.ms", ANY, Modelled("Compaction spares a segment with a record younger than this (0).")),
    Setting("max.compaction.lag.ms log.cleaner.max.compaction.lag.ms", ANY, Modelled("The age at which a record's segment is closed and compacted in any case (never).")),
    Setting("log.cleaner.backoff.ms", ANY, Modelled("How often the cleaner looks for something to compact (15000).")),
    Setting("log.cleaner.enable", ANY, Only(&["true"], "without a cleaner, use cleanup.policy = \"delete\" with retention.ms = -1")),
    Setting("segment.jitter.ms log.roll.jitter.ms log.roll.jitter.hours", ANY, Only(&["0"], "remove it to let segments roll on time")),
    Setting("remote.storage.enable", ANY, Only(&["false"], "remove it, and give the total retention as retention.ms")),
    Setting("max.message.bytes message.max.bytes", ANY, Modelled("The largest record that the topic takes (1048588); a larger record_size is an error.")),
    Setting("replication.factor default.replication.factor", ANY, Modelled("How many brokers keep each partition, which matters when one restarts (3, or all if there are fewer).")),
    Setting("min.insync.replicas", ANY, Modelled("With fewer replicas up, writes with acks = all are refused (1).")),
    Setting("unclean.leader.election.enable \
             flush.messages flush.ms file.delete.delay.ms index.interval.bytes segment.index.bytes preallocate \
             message.timestamp.type message.timestamp.after.max.ms message.timestamp.before.max.ms \
             message.timestamp.difference.max.ms message.format.version message.downconversion.enable \
             delete.retention.ms \
             local.retention.ms local.retention.bytes leader.replication.throttled.replicas \
             follower.replication.throttled.replicas compression.gzip.level compression.lz4.level \
             compression.zstd.level compression.type max.decompressed.message.bytes remote.copy. remote.log. \
             errors.deadletterqueue.group.enable", ANY, Harmless),
    Setting("num.partitions auto.create.topics.enable alter.config.policy.class.name create.topic.policy.class.name \
             cordoned.log.dirs log.dir log.dirs log.dir.failure.timeout.ms log.flush. log.index. log.message. \
             log.preallocate log.segment.delete.delay.ms num.recovery.threads.per.data.dir \
             log.cleaner.dedupe.buffer.size log.cleaner.delete.retention.ms log.cleaner.io. log.cleaner.threads", ANY, Harmless),
];

/// Of producers and consumers alike.
#[rustfmt::skip]
const CONNECTION: &[Setting] = &[
    Setting("bootstrap.servers client.id client.rack client.dns.lookup connections.max.idle.ms \
             request.timeout.ms retry.backoff.ms retry.backoff.max.ms reconnect.backoff.ms \
             reconnect.backoff.max.ms enable.metrics.push allow.auto.create.topics metadata.recovery.strategy \
             metadata.recovery.rebootstrap.trigger.ms security.protocol sasl. ssl. socket. \
             schema.registry. basic.auth. bearer.auth.", ANY, Harmless),
    Setting("send.buffer.bytes receive.buffer.bytes interceptor.classes metric.reporters metrics. \
             security.providers config.providers config.providers. auto.include.jmx.reporter \
             auto.register.schemas use.latest.version specific.avro.reader specific.protobuf. json.value.type \
             key.subject.name.strategy value.subject.name.strategy bootstrap.resolve.timeout.ms \
             metadata.cluster.check.enable spring.json. spring.deserializer.", JAVA, Harmless),
    Setting("metadata.broker.list debug log_level log. statistics.interval.ms api.version. \
             broker.address.family broker.address.ttl broker.version.fallback enable.ssl.certificate.verification \
             receive.message.max.bytes topic.metadata.refresh.fast. topic.metadata.refresh.sparse \
             topic.metadata.propagation.max.ms client.software.name client.software.version \
             builtin.features message.copy.max.bytes topic.blacklist reconnect.backoff.jitter.ms enabled_events \
             enable.random.seed internal.termination.signal https.ca. enable.sasl.oauthbearer.unsecure.jwt \
             plugin.library.paths", LIBRDKAFKA, Harmless),
    Setting("topic.metadata.refresh.interval.ms", LIBRDKAFKA, Modelled("librdkafka: how often it looks for new partitions (5 minutes); -1 leaves that to metadata.max.age.ms.")),
    Setting("metadata.max.age.ms", ANY, Modelled("How often it looks for new partitions (5 minutes; Sarama 10, librdkafka 15).")),
    Setting("message.max.bytes", LIBRDKAFKA | SARAMA, Modelled("The largest record that a producer sends, and librdkafka's least fetch.max.bytes (1000000).")),
];

#[rustfmt::skip]
const PRODUCER: &[Setting] = &[
    Setting("linger.ms queue.buffering.max.ms", ANY, Modelled("How long a batch waits for more records (5; Sarama 0).")),
    Setting("batch.size", JAVA | LIBRDKAFKA, Modelled("The most bytes in a batch (Java 16384, librdkafka 1000000).")),
    Setting("batch.num.messages", LIBRDKAFKA, Modelled("librdkafka: the most records in a batch (10000).")),
    Setting("acks request.required.acks", ANY, Modelled("Who must have a write before it is acknowledged: all, 1 or 0 (all; Sarama 1).")),
    Setting("enable.idempotence", ANY, Modelled("Keeps retries from repeating or reordering records (Java true, the others false).")),
    Setting("max.in.flight.requests.per.connection max.in.flight", ANY, Modelled("The requests to one broker that may await an answer (5; librdkafka 1000000).")),
    Setting("retries message.send.max.retries", ANY, Modelled("How often a batch is sent again (2147483647; Sarama 3).")),
    Setting("retry.backoff.ms", ANY, Modelled("The first wait before a producer's retry (100).")),
    Setting("retry.backoff.max.ms", JAVA | LIBRDKAFKA, Modelled("The longest wait before a producer's retry (1000).")),
    Setting("delivery.timeout.ms message.timeout.ms", ANY, Modelled("When a producer gives up on a record (Java 120000, librdkafka 300000).")),
    Setting("request.timeout.ms", ANY, Modelled("How long a write waits for a follower that is down (30000; Sarama 10000).")),
    Setting("buffer.memory", JAVA, Modelled("Java: the most bytes that await an acknowledgement (32 MiB).")),
    Setting("max.block.ms", JAVA, Modelled("Java: how long a record waits for room in the buffer (60000).")),
    Setting("queue.buffering.max.messages", LIBRDKAFKA, Modelled("librdkafka: the most records that await an acknowledgement (100000).")),
    Setting("queue.buffering.max.kbytes", LIBRDKAFKA, Modelled("librdkafka: the most KiB that await an acknowledgement (1048576).")),
    Setting("partitioner.adaptive.partitioning.enable", JAVA, Modelled("Java: keyless records avoid partitions for which batches wait (true).")),
    Setting("partitioner.ignore.keys", JAVA, Modelled("Java: places every record as if it had no key (false).")),
    Setting("partitioner", LIBRDKAFKA, Modelled("librdkafka: the hash (consistent_random).")),
    Setting("sticky.partitioning.linger.ms", LIBRDKAFKA, Modelled("librdkafka: how long keyless records go to one partition (twice linger.ms).")),
    Setting("partitioner.class", JAVA, Modelled("Java: RoundRobinPartitioner deals records in turn, whatever their key.")),
    Setting("compression.type compression.codec", ANY, Only(&["none", "gzip", "snappy", "lz4", "zstd"], "use none, gzip, snappy, lz4 or zstd, and give the compressed size as record_size")),
    Setting("max.request.size", JAVA, Modelled("Java: the largest record that it sends (1048576).")),
    Setting("partitioner.rack.aware transaction.two.phase.commit.enable", JAVA, Harmless),
    Setting("queuing.strategy", LIBRDKAFKA, Only(&["fifo"], "remove it")),
    Setting("produce.offset.report", LIBRDKAFKA, Harmless),
    Setting("transactional.id", ANY, Refused("producers' transactions are not modelled; for a consumer's, use sink = \"transactional\"")),
    Setting("producer_byte_rate request_percentage", ANY, Refused(QUOTA)),
    Setting("transaction.timeout.ms", ANY, Modelled("In a transactional emit: how long a dead consumer's transaction stays open (60000).")),
    Setting("key.serializer", JAVA, Only(&["StringSerializer", "UUIDSerializer", "ByteArraySerializer", "BytesSerializer"], "keys are hashed as UTF-8 text; for other bytes, give each key's place in partition_file")),
    Setting("value.serializer metadata.max.idle.ms partitioner.availability.timeout.ms \
             compression.gzip.level compression.lz4.level compression.zstd.level", JAVA, Harmless),
    Setting("queue.buffering.backpressure.threshold compression.level delivery.report.only.error \
             enable.gapless.guarantee", LIBRDKAFKA, Harmless),
];

#[rustfmt::skip]
const GROUP: &[Setting] = &[
    Setting("group.protocol", ANY, Modelled("classic, or consumer for KIP-848 (classic).")),
    Setting("partition.assignment.strategy", ANY, Modelled("The assignors of the classic protocol; the first one wins (range).")),
    Setting("group.remote.assignor", ANY, Modelled("The assignor of the consumer protocol: uniform or range (the broker's first).")),
    Setting("group.consumer.assignors", ANY, Modelled("The broker's assignors for the consumer protocol (uniform, range).")),
    Setting("group.instance.id", ANY, Modelled("Any value makes the members static.")),
    Setting("session.timeout.ms", ANY, Modelled("Classic protocol: how long a silent member is kept (45000).")),
    Setting("heartbeat.interval.ms", ANY, Modelled("Classic protocol: the time between heartbeats (3000).")),
    Setting("group.consumer.session.timeout.ms consumer.session.timeout.ms", ANY, Modelled("Consumer protocol: how long a silent member is kept (45000).")),
    Setting("group.consumer.heartbeat.interval.ms consumer.heartbeat.interval.ms", ANY, Modelled("Consumer protocol: the time between heartbeats (5000).")),
    Setting("group.consumer.assignment.interval.ms consumer.assignment.interval.ms", ANY, Modelled("Consumer protocol: the least time between two assignments (1000, or 0 with network = false).")),
    Setting("group.initial.rebalance.delay.ms", ANY, Modelled("How long an empty classic group waits for more members (3000).")),
    Setting("group.min.session.timeout.ms", ANY, Modelled("The shortest classic session that the broker allows (6000).")),
    Setting("group.max.session.timeout.ms", ANY, Modelled("The longest classic session that it allows (1800000).")),
    Setting("group.consumer.min.session.timeout.ms", ANY, Modelled("Consumer protocol: the shortest session that the broker allows (45000).")),
    Setting("group.consumer.max.session.timeout.ms", ANY, Modelled("Consumer protocol: the longest session that it allows (60000).")),
    Setting("group.consumer.min.heartbeat.interval.ms", ANY, Modelled("Consumer protocol: the shortest heartbeat interval that it allows (5000).")),
    Setting("group.consumer.max.heartbeat.interval.ms", ANY, Modelled("Consumer protocol: the longest heartbeat interval that it allows (15000).")),
    Setting("max.poll.interval.ms", JAVA | LIBRDKAFKA, Modelled("The longest time between polls before a member is evicted (300000).")),
    Setting("max.poll.records", JAVA, Modelled("Java: the most records that one poll returns (500).")),
    Setting("max.partition.fetch.bytes fetch.message.max.bytes", ANY, Modelled("The most bytes of one partition in a fetch (1 MiB).")),
    Setting("fetch.max.bytes", ANY, Modelled("The most bytes in a fetch (50 MiB).")),
    Setting("queued.min.messages", LIBRDKAFKA, Modelled("librdkafka: the records that it fetches ahead (100000).")),
    Setting("queued.max.messages.kbytes", LIBRDKAFKA, Modelled("librdkafka: the kB that it fetches ahead (65536).")),
    Setting("fetch.queue.backoff.ms", LIBRDKAFKA, Modelled("librdkafka: the wait before it fetches again once the queue is full (1000).")),
    Setting("auto.offset.reset", ANY, Modelled("Where to go without a valid offset: earliest or latest (latest).")),
    Setting("enable.auto.commit", ANY, Modelled("Whether the client commits by itself (true).")),
    Setting("auto.commit.interval.ms", ANY, Modelled("How often it does (5000). To librdkafka, 0 is only when it gives partitions up.")),
    Setting("enable.auto.offset.store", LIBRDKAFKA, Modelled("librdkafka: false stores an offset only after the work (true).")),
    Setting("isolation.level", ANY, Modelled("read_committed waits for what a transactional group emits to commit (read_uncommitted; librdkafka read_committed).")),
    Setting("fetch.min.bytes", ANY, Modelled("The bytes that a broker waits for before it answers a fetch (1).")),
    Setting("fetch.max.wait.ms fetch.wait.max.ms", ANY, Modelled("The longest that it waits for them (500).")),
    Setting("consumer_byte_rate request_percentage", ANY, Refused("use a broker's fetch_limit")),
    Setting("offsets.retention.minutes", ANY, Modelled("How long an empty group's offsets are kept (10080).")),
    Setting("offsets.retention.check.interval.ms", ANY, Modelled("How often expired offsets are deleted (600000).")),
    Setting("group.max.size group.consumer.max.size", ANY, Only(&["2147483647"], "use consumers, or autoscaler.max")),
    Setting("group.id check.crcs share. streams. group.share. group.streams. \
             group.consumer.migration.policy group.coordinator. \
             offset.metadata.max.bytes offsets.commit.timeout.ms offsets.load.buffer.size \
             offsets.topic. errors.deadletterqueue. group.consumer.min.assignment.interval.ms \
             group.consumer.max.assignment.interval.ms", ANY, Harmless),
    Setting("key.deserializer value.deserializer default.api.timeout.ms exclude.internal.topics", JAVA, Harmless),
    Setting("fetch.error.backoff.ms enable.partition.eof coordinator.query.interval.ms \
             group.protocol.type max.poll.records max.in.flight max.in.flight.requests.per.connection \
             offset.store. auto.commit.enable consume.callback.max.messages", LIBRDKAFKA, Harmless),
];

/// Real values of modelled settings that are not modelled, as (setting, value, what to do instead).
#[rustfmt::skip]
pub const REFUSED_VALUES: &[(&str, &str, &str)] = &[
    ("partitioner", "random", "to spread records whatever their key, use key = \"none\" with sticky.partitioning.linger.ms = 0"),
    ("group.protocol", "streams", "use classic, whose rebalances are cooperative in Kafka Streams"),
    ("spring.kafka.listener.ack-mode", "count", "use batch, with the count as max.poll.records"),
    ("spring.kafka.listener.ack-mode", "count_time", "use batch or time"),
    ("auto.offset.reset", "none", "use earliest or latest"),
    ("auto.offset.reset", "error", "use earliest or latest"),
    ("auto.offset.reset", "by_duration", "use earliest or latest"),
];
