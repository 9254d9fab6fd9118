//! From the names and values of a client's settings to [`ClientSettings`].

use serde_json::Value;

use super::{Pair, flatten};
use crate::diagnose::evidence::Evidence;
use crate::diagnose::read::text::squeezed;
use crate::diagnose::settings::{AckMode, ClientSettings, Library, Placement, assignor_name};
use crate::model::ProducerClient;

/// In these lists, a name that ends in a dot stands for all that begin with it.
const SETTINGS: &str = "acks auto. batch. bootstrap. buffer. client. compression. consumer. \
    delivery. enable. fetch. group. heartbeat. isolation. key. linger. max. message. metadata. \
    partition. partitioner partitioner. producer. queue. queued. request. sasl. security. session. \
    ssl. topic.metadata. value.";
const ONLY_JAVA: &str = "key.serializer key.deserializer value.serializer value.deserializer \
    sasl.jaas.config sasl.client. sasl.login. max.poll.records buffer.memory partitioner. \
    ssl.truststore. ssl.keystore.type ssl.protocol max.block.ms max.request.size fetch.max.wait.ms \
    interceptor.classes default.api.timeout.ms send.buffer.bytes receive.buffer.bytes metrics.";
const ONLY_LIBRDKAFKA: &str = "metadata.broker.list queued. queue.buffering. topic.metadata. \
    partitioner sasl.username sasl.password sasl.mechanisms enable.auto.offset.store ssl.ca. \
    ssl.certificate. ssl.key.location fetch.wait.max.ms fetch.message.max.bytes fetch.queue. \
    fetch.error. enable.partition.eof message. compression.codec compression.level \
    batch.num.messages request.required.acks statistics.interval.ms sticky. api.version. \
    socket.keepalive.enable socket.timeout.ms socket.nagle.disable max.in.flight debug \
    delivery.report. broker.address. enable.gapless.guarantee enable.ssl.";
const ONLY_PRODUCERS: &str = "acks linger.ms queue.buffering. batch. buffer.memory partitioner \
    partitioner. key.serializer value.serializer enable.idempotence compression. retries sticky. \
    message.timeout.ms message.send. request.required.acks delivery. transactional.id max.block.ms";
const ONLY_STREAMS: &str = "application.id num.stream.threads commit.interval.ms \
    processing.guarantee default.key.serde default.value.serde main.consumer.";
const ONLY_CONNECT: &str = "offset.flush. offset.storage. key.converter value.converter \
    connector.class consumer.override. config.storage.topic tasks.max";
const CONNECTION: &str =
    "bootstrap. metadata.broker.list client. sasl. security. ssl. request.timeout.ms";
const ONLY_BROKERS: &str = "broker.id node.id log.dirs process.roles zookeeper.connect";

/// The name that is kept, and then librdkafka's other name for the same.
const NUMBERS: [&[&str]; 17] = [
    &["max.poll.records"],
    &["max.poll.interval.ms"],
    &["session.timeout.ms"],
    &["heartbeat.interval.ms"],
    &["auto.commit.interval.ms"],
    &["commit.interval.ms"],
    &["offset.flush.interval.ms"],
    &["ack.time.ms"],
    &["concurrency"],
    &["num.stream.threads"],
    &["max.partition.fetch.bytes", "fetch.message.max.bytes"],
    &["fetch.max.bytes"],
    &["queued.min.messages"],
    &["queued.max.messages.kbytes"],
    &["linger.ms", "queue.buffering.max.ms"],
    &["metadata.max.age.ms"],
    &["topic.metadata.refresh.interval.ms"],
];
const WORDS: &str = "group.id application.id client.id group.instance.id enable.auto.commit \
    enable.auto.offset.store group.protocol auto.offset.reset partition.assignment.strategy \
    group.remote.assignor partitioner partitioner.class partitioner.ignore.keys \
    processing.guarantee ack.mode";

/// No program has more kinds of client, and looking further back would be slow.
const RECENT_CLIENTS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Consumer,
    Producer,
    /// A plain file, whose names show which it is for.
    Either,
}

fn among(names: &str, name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    names.split(' ').any(|known| name == known || (known.ends_with('.') && name.starts_with(known)))
}

pub fn knows(name: &str) -> bool {
    [SETTINGS, ONLY_STREAMS, ONLY_CONNECT].iter().any(|names| among(names, name))
}

/// Reads a plain list of settings, and returns what it took that for.
pub fn read(file: &str, pairs: &[Pair], evidence: &mut Evidence) -> Option<&'static str> {
    let any = |names| pairs.iter().any(|pair| among(names, &pair.name));
    let has_value = |part: &str| pairs.iter().any(|pair| pair.value.contains(part));
    let first = pairs.iter().find(|pair| knows(&pair.name))?;
    if any(ONLY_BROKERS) {
        evidence.leave_out(file, first.line, "expected a client's settings, and not a broker's");
        return None;
    }
    let names_assignors =
        |pair: &Pair| pair.name.eq_ignore_ascii_case("partition.assignment.strategy");
    let (library, role, format) = if any(ONLY_CONNECT) {
        (Some(Library::Connect), Role::Consumer, "Kafka Connect's settings")
    } else if any(ONLY_STREAMS) {
        (Some(Library::Streams), Role::Consumer, "Kafka Streams' settings")
    } else if any(ONLY_JAVA) || has_value("org.apache.kafka") || has_value("Assignor") {
        (Some(Library::Java), Role::Either, "client properties")
    } else {
        // Only librdkafka names an assignor by a word, and not by its class.
        let librdkafka = any(ONLY_LIBRDKAFKA) || pairs.iter().any(names_assignors);
        (librdkafka.then_some(Library::Librdkafka), Role::Either, "client properties")
    };
    // Such a file is for the command-line tools, and its defaults say nothing of a consumer.
    if role == Role::Either
        && pairs.iter().all(|it| !knows(&it.name) || among(CONNECTION, &it.name))
        && !any(ONLY_PRODUCERS)
    {
        evidence.leave_out(file, first.line, "these settings only say how to connect");
        return None;
    }
    add(file, pairs, &[], library, role, evidence);
    Some(format)
}

/// A connector's settings, as Connect's REST interface gives them. `at` is their file and line.
pub fn read_connector(value: &Value, at: (&str, usize), to: &mut Evidence) -> Option<&'static str> {
    let config = value.get("config").unwrap_or(value);
    config.get("connector.class")?;
    let mut pairs = Vec::new();
    flatten(&value["name"], "name", at.1, &mut pairs);
    flatten(config, "", at.1, &mut pairs);
    read(at.0, &pairs, to)
}

/// The settings in `unknown` have values that the file does not show.
pub fn add(
    file: &str,
    pairs: &[Pair],
    unknown: &[&'static str],
    library: Option<Library>,
    role: Role,
    to: &mut Evidence,
) {
    let mut settings = ClientSettings::new(file, library);
    settings.unreadable.extend(unknown);
    let (connect, streams) = (library == Some(Library::Connect), library == Some(Library::Streams));
    let value_of = |name: &str| pairs.iter().rfind(|pair| pair.name == name).map(|it| &it.value);
    // These frameworks hand on what has such a prefix, and the more exact prefix wins.
    let prefixes = ["", "CONSUMER", "MAINCONSUMER", "CONSUMEROVERRIDE"];
    for prefix in &prefixes[..if connect || streams { 4 } else { 1 }] {
        for pair in pairs {
            let Some(name) = squeezed(&pair.name).strip_prefix(prefix).and_then(known_name) else {
                continue;
            };
            // A worker's own group.id and timeouts are those of the cluster of workers.
            if connect && prefix.is_empty() && name != "offset.flush.interval.ms" {
                continue;
            }
            settings.unreadable.remove(name);
            if set(&mut settings, name, pair.value.trim().trim_matches(['"', '\''])).is_none() {
                settings.unreadable.insert(name);
                settings.numbers.remove(name);
                let place = format!("{file}:{}", pair.line);
                to.note(format!("{place}: the value of {name} is not understood, and left out."));
            }
        }
    }
    if connect && value_of("connector.class").is_some() {
        let connector = value_of("name").filter(|name| *name != "null");
        settings.group = settings.group.or(connector.map(|name| format!("connect-{name}")));
    }
    let has_producers_own = pairs.iter().any(|pair| among(ONLY_PRODUCERS, &pair.name));
    settings.produces = role == Role::Producer || (role == Role::Either && has_producers_own);
    settings.consumes = role == Role::Consumer
        || (role == Role::Either && (settings.group.is_some() || !settings.produces));
    // Streams restores its state with consumers that are in no group.
    if settings.consumes && value_of("group.id").is_some_and(|group| group == "null") {
        return;
    }
    // A plain file is told by its own name.
    let is_name = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    settings.name = settings.group.clone().filter(|name| role == Role::Consumer && is_name(name));
    // A program logs the same settings for each of its threads, and again at each start.
    let mut recent = to.clients.iter_mut().rev().take(RECENT_CLIENTS).filter(|it| it.file == file);
    let is_same = |it: &ClientSettings| {
        let same_application = it.library == Some(Library::Streams) && it.group == settings.group;
        *it == settings
            || (same_application
                && settings.library == it.library
                && it.consumes == settings.consumes)
    };
    match recent.find(|it| is_same(it)) {
        // Streams logs its own settings, and then those of its consumer.
        Some(earlier) => {
            settings.fill_from(earlier);
            *earlier = settings;
        }
        None => to.clients.push(settings),
    }
}

fn known_name(squeezed_name: &str) -> Option<&'static str> {
    let is = |name: &str| {
        name.bytes()
            .filter(|&byte| byte != b'.')
            .eq(squeezed_name.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    let number = NUMBERS.iter().find(|names| names.iter().any(|name| is(name)));
    number.map(|names| names[0]).or_else(|| WORDS.split(' ').find(|name| is(name)))
}

/// `None` if the value is not understood, as with a placeholder that was not filled in.
fn set(settings: &mut ClientSettings, name: &'static str, value: &str) -> Option<()> {
    let word = value.to_ascii_lowercase();
    match name {
        _ if matches!(&word[..], "" | "null" | "[]") => {}
        "group.id" | "application.id" if value.contains("${") => return None,
        "group.id" | "application.id" => settings.group = Some(value.to_owned()),
        "client.id" => settings.library = settings.library.max(Library::of_framework(value)),
        "group.instance.id" => settings.static_member = true,
        "enable.auto.commit" => settings.auto_commit = word.parse().ok()?,
        "enable.auto.offset.store" => settings.auto_store = word.parse().ok()?,
        "group.protocol" => {
            settings.consumer_protocol = match &word[..] {
                "classic" => false,
                "consumer" | "streams" => true,
                _ => return None,
            }
        }
        "auto.offset.reset" => {
            settings.offset_reset = match &word[..] {
                "earliest" | "smallest" | "beginning" => "earliest",
                "latest" | "largest" | "end" => "latest",
                "none" | "error" => "none",
                _ => return None,
            }
        }
        "partition.assignment.strategy" => {
            settings.assignors = value.split(',').map(assignor_name).collect::<Option<_>>()?;
        }
        "group.remote.assignor" => settings.remote_assignor = Some(assignor_name(value)?),
        "processing.guarantee" if word.starts_with("exactly_once") => {
            settings.numbers.entry("commit.interval.ms").or_insert(100);
        }
        "processing.guarantee" => (word == "at_least_once").then_some(())?,
        "ack.mode" => {
            settings.ack_mode = match &squeezed(value)[..] {
                "RECORD" | "BATCH" => AckMode::EachPoll,
                "TIME" | "COUNTTIME" => AckMode::Time,
                "COUNT" | "MANUAL" | "MANUALIMMEDIATE" => AckMode::Application,
                _ => return None,
            }
        }
        "partitioner.ignore.keys" => settings.ignores_keys = word.parse().ok()?,
        "partitioner" | "partitioner.class" => {
            let class = word.rsplit('.').next().unwrap_or_default();
            settings.partitioner = Some(match class.trim_end_matches("_random") {
                "consistent" => Placement::Hash(ProducerClient::Librdkafka),
                "murmur2" | "defaultpartitioner" => Placement::Hash(ProducerClient::Java),
                "fnv1a" => Placement::Hash(ProducerClient::Sarama),
                "random" | "roundrobinpartitioner" | "uniformstickypartitioner" => {
                    Placement::IgnoresKeys
                }
                _ => Placement::Unknown,
            });
        }
        _ => drop(settings.numbers.insert(name, value.parse().ok()?)),
    }
    Some(())
}
