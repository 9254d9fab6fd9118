//! The frameworks' own settings, and the names under which they pass on those of Kafka.

use super::settings::Treatment::*;
use super::settings::{CONNECT, JAVA, LIBRDKAFKA, SARAMA, SPRING, STREAMS, Setting};
use crate::model::ConsumerClient;

/// What a framework strips from a consumer's setting. An earlier prefix overrides a later one.
const PREFIXES: &[(&str, u8)] = &[
    ("spring.kafka.consumer.properties.", SPRING),
    ("spring.kafka.consumer.", SPRING),
    ("spring.kafka.properties.", SPRING),
    ("spring.kafka.", SPRING),
    ("main.consumer.", STREAMS),
    ("consumer.override.", CONNECT),
    ("consumer.", STREAMS | CONNECT),
];

/// (a framework's name for a setting, its clients, Kafka's name).
const RENAMED: &[(&str, u8, &str)] = &[
    ("auto.commit.interval", SPRING, "auto.commit.interval.ms"),
    ("heartbeat.interval", SPRING, "heartbeat.interval.ms"),
    ("max.poll.interval", SPRING, "max.poll.interval.ms"),
    ("fetch.max.wait", SPRING, "fetch.max.wait.ms"),
    ("fetch.min.size", SPRING, "fetch.min.bytes"),
    ("Consumer.Group.Session.Timeout", SARAMA, "session.timeout.ms"),
    ("Consumer.Group.Heartbeat.Interval", SARAMA, "heartbeat.interval.ms"),
    ("Consumer.Group.Rebalance.GroupStrategies", SARAMA, "partition.assignment.strategy"),
    ("Consumer.Group.InstanceId", SARAMA, "group.instance.id"),
    ("Consumer.Offsets.AutoCommit.Enable", SARAMA, "enable.auto.commit"),
    ("Consumer.Offsets.AutoCommit.Interval", SARAMA, "auto.commit.interval.ms"),
    ("Consumer.Offsets.Initial", SARAMA, "auto.offset.reset"),
    ("Consumer.Fetch.Min", SARAMA, "fetch.min.bytes"),
    ("Consumer.Fetch.Default", SARAMA, "max.partition.fetch.bytes"),
    ("Consumer.Fetch.MaxBytes", SARAMA, "fetch.max.bytes"),
    ("Consumer.MaxWaitTime", SARAMA, "fetch.max.wait.ms"),
    ("Metadata.RefreshFrequency", SARAMA, "metadata.max.age.ms"),
];

/// Without a prefix, these are about the group that Connect's workers form among themselves.
const OF_CONNECT_WORKERS: [&str; 3] =
    ["session.timeout.ms", "heartbeat.interval.ms", "metadata.max.age.ms"];

/// The clients whose settings this one takes.
pub fn clients_of(client: ConsumerClient) -> u8 {
    match client {
        ConsumerClient::Java => JAVA,
        ConsumerClient::Librdkafka => LIBRDKAFKA,
        ConsumerClient::Spring => JAVA | SPRING,
        ConsumerClient::Streams => JAVA | STREAMS,
        ConsumerClient::Connect => JAVA | CONNECT,
        ConsumerClient::Sarama => SARAMA,
    }
}

/// Kafka's name for what these clients call `given`, and its rank. A lower rank overrides a higher.
pub fn kafka_name(given: &str, clients: u8) -> (String, usize) {
    let is_own = |setting: &Setting| {
        setting.1 & clients & !JAVA != 0 && setting.names().any(|it| it == given)
    };
    let stripped = PREFIXES.iter().enumerate().find_map(|(rank, &(prefix, owners))| {
        Some((given.strip_prefix(prefix).filter(|_| owners & clients != 0)?, rank))
    });
    let (name, rank) = match stripped.filter(|_| !SETTINGS.iter().any(is_own)) {
        Some((name, rank)) if clients & SPRING != 0 => (name.replace('-', "."), rank),
        Some((name, rank)) => (name.to_owned(), rank),
        None if clients & CONNECT != 0 && OF_CONNECT_WORKERS.contains(&given) => {
            (format!("worker.{given}"), PREFIXES.len())
        }
        None => (given.to_owned(), PREFIXES.len()),
    };
    let renamed = RENAMED.iter().find(|it| it.0 == name && it.1 & clients != 0);
    (renamed.map_or(name, |it| it.2.to_owned()), rank)
}

/// Threads and tasks are harmless because `consumers` counts each of them as a member.
#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    Setting("spring.kafka.listener.ack-mode", SPRING, Modelled("Spring: when the listener's container commits (batch).")),
    Setting("spring.kafka.listener.ack-time", SPRING, Modelled("Spring: the time between commits with ack-mode time (5 seconds).")),
    Setting("spring.kafka.listener.idle-between-polls", SPRING, Only(&["0"], "remove it, and add the wait to batch_time")),
    Setting("spring.kafka.listener.async-acks", SPRING, Only(&["false"], "remove it, and use workers with commit = \"watermark\"")),
    Setting("listener.concurrency listener.type listener.client.id listener.poll.timeout listener.auto.startup \
             listener.missing.topics.fatal listener.observation.enabled listener.log.container.config \
             listener.idle.event.interval listener.idle.partition.event.interval listener.monitor.interval \
             listener.no.poll.threshold listener.ack.count jaas. template.", SPRING, Harmless),
    Setting("producer. admin.", SPRING | STREAMS | CONNECT, Harmless),

    Setting("commit.interval.ms", STREAMS, Modelled("Kafka Streams: the time between commits (30000, or 100 with exactly_once_v2).")),
    Setting("processing.guarantee", STREAMS, Modelled("Kafka Streams: exactly_once_v2 shortens the time between commits, and emits in transactions (at_least_once).")),
    Setting("task.assignor.class", STREAMS, Refused("remove it, or give each consumer's partitions as assignment")),
    Setting("application. acceptable.recovery.lag allow.os.group.write.access buffered.records.per.partition \
             built.in.metrics.version cache.max.bytes.buffering default. deserialization.exception.handler dsl. \
             enable.transactional.statestores ensure.explicit.internal.resource.naming global.consumer. \
             log.summary.interval.ms max.task.idle.ms max.warmup.replicas num.standby.replicas num.stream.threads \
             poll.ms probing.rebalance.interval.ms processing.exception.handler processing.exception.handler. \
             processor.wrapper.class production.exception.handler rack.aware. repartition.purge.interval.ms \
             replication.factor restore.consumer. rocksdb. state. statestore. task.timeout.ms topology. upgrade.from \
             window.size.ms windowed.inner.class.serde windowstore.", STREAMS, Harmless),
    Setting("errors. topic.", STREAMS | CONNECT, Harmless),

    Setting("offset.flush.interval.ms", CONNECT, Modelled("Kafka Connect: the time between commits (60000).")),
    Setting("name connector. topics topics.regex tasks.max tasks.max.enforce transforms transforms. predicates \
             predicates. key.converter key.converter. value.converter value.converter. header.converter \
             header.converter. config.action.reload config.storage. status.storage. offset.storage. \
             offset.flush.timeout.ms access.control. connect.protocol exactly.once.source.support inter.worker. \
             internal.topics.automatic.creation.enable listeners listeners. plugin. rebalance.timeout.ms \
             response.http.headers.config rest. scheduled.rebalance.max.delay.ms task.shutdown.graceful.timeout.ms \
             worker.", CONNECT, Harmless),

    Setting("ChannelBufferSize", SARAMA, Modelled("Sarama: the records that wait for each partition's goroutine (256).")),
    Setting("ClientID RackID Version Net. Metadata. Consumer.Return.Errors Consumer.Retry. Consumer.Offsets.Retry.Max \
             Consumer.IsolationLevel Consumer.MaxProcessingTime Consumer.Group.Rebalance.Timeout \
             Consumer.Group.Rebalance.Retry.", SARAMA, Harmless),
];
