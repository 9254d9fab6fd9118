//! A client's `.properties`. Only known settings are kept, each as a number or one of a few known
//! words, so that no text of the file, and so no credential, can get any further.

use java_properties::{LineContent, PropertiesIter};

use super::text::Lines;
use crate::diagnose::Error;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::settings::{ClientSettings, Library};
use crate::model::ProducerClient;

/// How the names of Kafka's client settings begin.
const PREFIXES: &str = "acks auto. batch. bootstrap. buffer. client. compression. enable. fetch. \
    group. heartbeat. isolation. key. linger. max. metadata. partition. partitioner queue. queued. \
    sasl. security. session. ssl. topic.metadata. value.";
const ONLY_JAVA: &str = "key.serializer key.deserializer value.serializer value.deserializer \
    sasl.jaas.config max.poll.records buffer.memory partitioner.class ssl.truststore.location";
const ONLY_LIBRDKAFKA: &str = "metadata.broker.list queued.min.messages queued.max.messages.kbytes \
    queue.buffering.max.ms queue.buffering.max.messages topic.metadata.refresh.interval.ms \
    partitioner sasl.username sasl.password sasl.mechanisms enable.auto.offset.store \
    ssl.ca.location fetch.wait.max.ms fetch.message.max.bytes enable.partition.eof";
const ONLY_PRODUCERS: &str = "acks linger.ms queue.buffering.max.ms queue.buffering.max.messages \
    batch.size buffer.memory partitioner partitioner.class key.serializer enable.idempotence";

/// (name in the file, name kept).
const NUMBERS: [(&str, &str); 14] = [
    ("max.poll.records", "max.poll.records"),
    ("max.poll.interval.ms", "max.poll.interval.ms"),
    ("session.timeout.ms", "session.timeout.ms"),
    ("heartbeat.interval.ms", "heartbeat.interval.ms"),
    ("auto.commit.interval.ms", "auto.commit.interval.ms"),
    ("max.partition.fetch.bytes", "max.partition.fetch.bytes"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("fetch.max.bytes", "fetch.max.bytes"),
    ("queued.min.messages", "queued.min.messages"),
    ("queued.max.messages.kbytes", "queued.max.messages.kbytes"),
    ("linger.ms", "linger.ms"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("metadata.max.age.ms", "metadata.max.age.ms"),
    ("topic.metadata.refresh.interval.ms", "topic.metadata.refresh.interval.ms"),
];

pub fn claims(line: &str) -> bool {
    let Some((name, _)) = line.split_once(['=', ':']) else { return false };
    let name = name.trim().to_ascii_lowercase();
    name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c))
        && PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
}

pub fn read(lines: &mut Lines, evidence: &mut Evidence) -> Result<(), Error> {
    let text = lines.rest()?;
    let mut settings = ClientSettings::new(lines.file);
    let (mut java, mut librdkafka) = (false, false);
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        // The library's own message would quote the value.
        let line = line.map_err(|error| {
            let expected = "expected name=value, with \\u only before four hexadecimal digits";
            lines.error_after(error.line_number().unwrap_or(1), expected)
        })?;
        let LineContent::KVPair(name, value) = line.content() else { continue };
        let name = name.to_ascii_lowercase();
        let among = |names: &str| names.split(' ').any(|known| known == name);
        java |= among(ONLY_JAVA) || value.contains("org.apache.kafka");
        librdkafka |= among(ONLY_LIBRDKAFKA);
        settings.produces |= among(ONLY_PRODUCERS);
        if set(&mut settings, &name, value.trim().trim_matches(['"', '\''])).is_none() {
            // Only a known name gets here.
            let place = format!("{}:{}", lines.file, lines.number + line.line_number());
            evidence
                .notes
                .push(format!("{place}: the value of {name} is not understood, and left out."));
        }
    }
    let by_words = settings.assignor_words && !java;
    settings.library =
        if (librdkafka && !java) || by_words { Library::Librdkafka } else { Library::Java };
    evidence.clients.push(settings);
    Ok(())
}

/// `None` if the setting is known and its value is not.
fn set(settings: &mut ClientSettings, name: &str, value: &str) -> Option<()> {
    let word = value.to_ascii_lowercase();
    if let Some(&(_, kept)) = NUMBERS.iter().find(|number| number.0 == name) {
        settings.numbers.insert(kept, value.parse().ok()?);
    }
    match name {
        "group.id" => settings.group = Some(value.to_owned()),
        "group.instance.id" => settings.static_member = !value.is_empty(),
        "enable.auto.commit" => settings.auto_commit = word.parse().ok()?,
        "enable.auto.offset.store" => settings.auto_store = word.parse().ok()?,
        "group.protocol" => settings.consumer_protocol = word == "consumer",
        "auto.offset.reset" => {
            settings.offset_reset = match word.as_str() {
                "earliest" | "smallest" | "beginning" => "earliest",
                "latest" | "largest" | "end" => "latest",
                "none" | "error" => "none",
                _ => return None,
            }
        }
        "partition.assignment.strategy" => {
            let known = ["cooperative-sticky", "roundrobin", "sticky", "range"];
            let assignor = |entry: &str| {
                let entry =
                    entry.trim().rsplit('.').next()?.trim_end_matches("assignor").replace('-', "");
                known.into_iter().find(|name| name.replace('-', "") == entry)
            };
            settings.assignors = word.split(',').map(assignor).collect::<Option<_>>()?;
            settings.assignor_words = !word.contains("assignor");
        }
        "partitioner" | "partitioner.class" => {
            settings.partitioner = Some(match word.trim_end_matches("_random") {
                "consistent" => Some(ProducerClient::Librdkafka),
                "murmur2" => Some(ProducerClient::Java),
                "fnv1a" => Some(ProducerClient::Sarama),
                class => class.ends_with(".defaultpartitioner").then_some(ProducerClient::Java),
            });
        }
        _ => {}
    }
    Some(())
}
