//! How an instance batches and retries, with each client's own defaults and refusals.

use crate::model::{Acks, NEVER, ProducerClient, Sending};
use crate::scenario::config::Config;
use crate::scenario::keys::Measure;
use crate::units::{MILLISECOND, Nanos, SECOND, format};

const IDEMPOTENCE: &str = "enable.idempotence";
const IN_FLIGHT: &str = "max.in.flight.requests.per.connection";
const TIMEOUT: &str = "delivery.timeout.ms";

/// Java's largest `int`, which the clients use for "no limit".
const MOST: u64 = i32::MAX as u64;

/// Reads each setting from the table that decides it.
struct Settings<'a, 'b>(&'a dyn Fn(&str) -> &'a Config<'b>);

impl Settings<'_, '_> {
    fn time(&self, name: &str, least: Nanos) -> Option<Nanos> {
        self.0(name).time(name, least)
    }

    fn count(&self, name: &str, least: u64, most: u64) -> Option<u64> {
        self.0(name).whole(name, Measure::Count, least, most)
    }

    fn bytes(&self, name: &str, least: u64, most: u64) -> Option<u64> {
        self.0(name).whole(name, Measure::Bytes, least, most)
    }

    fn clash(&self, name: &str, other: &str, help: impl AsRef<str>) {
        self.0(name).item(name).contradicts(&self.0(other).item(other), help);
    }
}

pub fn read<'a, 'b: 'a>(
    library: ProducerClient,
    config: &'a dyn Fn(&str) -> &'a Config<'b>,
) -> Sending {
    let settings = Settings(config);
    let defaults = defaults(library);
    let acks = [
        ("all", Acks::AllReplicas),
        ("-1", Acks::AllReplicas),
        ("1", Acks::Leader),
        ("0", Acks::Nobody),
    ];
    let mut sending = Sending {
        linger: settings.time("linger.ms", 0).unwrap_or(defaults.linger),
        acks: config("acks").word("acks", &acks).unwrap_or(defaults.acks),
        is_idempotent: config(IDEMPOTENCE).flag(IDEMPOTENCE).unwrap_or(defaults.is_idempotent),
        max_in_flight: settings.count(IN_FLIGHT, 1, MOST).unwrap_or(defaults.max_in_flight),
        retries: settings.count("retries", 0, MOST).unwrap_or(defaults.retries),
        backoff: settings.time("retry.backoff.ms", 0).unwrap_or(defaults.backoff),
        request_timeout: settings.time("request.timeout.ms", 0).unwrap_or(defaults.request_timeout),
        ..defaults
    };
    match library {
        ProducerClient::Java => java(&mut sending, &settings),
        ProducerClient::Librdkafka => librdkafka(&mut sending, &settings),
        ProducerClient::Sarama => sending.max_backoff = sending.backoff,
    }
    check_idempotence(&sending, &settings);
    sending
}

fn defaults(library: ProducerClient) -> Sending {
    let java = Sending {
        library,
        linger: 5 * MILLISECOND,
        batch_bytes: 16_384,
        batch_records: MOST,
        acks: Acks::AllReplicas,
        is_idempotent: true,
        max_in_flight: 5,
        retries: MOST,
        backoff: 100 * MILLISECOND,
        max_backoff: SECOND,
        request_timeout: 30 * SECOND,
        delivery_timeout: 120 * SECOND,
        buffer_bytes: 32 << 20,
        buffer_records: u64::MAX,
        max_block: 60 * SECOND,
    };
    match library {
        ProducerClient::Java => java,
        ProducerClient::Librdkafka => Sending {
            batch_bytes: 1_000_000,
            batch_records: 10_000,
            is_idempotent: false,
            max_in_flight: 1_000_000,
            delivery_timeout: 300 * SECOND,
            buffer_bytes: 1 << 30,
            buffer_records: 100_000,
            max_block: 0,
            ..java
        },
        ProducerClient::Sarama => Sending {
            linger: 0,
            batch_bytes: 1 << 20,
            acks: Acks::Leader,
            is_idempotent: false,
            retries: 3,
            request_timeout: 10 * SECOND,
            delivery_timeout: NEVER,
            buffer_bytes: u64::MAX,
            ..java
        },
    }
}

fn java(it: &mut Sending, settings: &Settings) {
    it.batch_bytes = settings.bytes("batch.size", 0, MOST).unwrap_or(it.batch_bytes);
    it.buffer_bytes = settings.bytes("buffer.memory", 0, 1 << 63).unwrap_or(it.buffer_bytes);
    it.max_block = settings.time("max.block.ms", 0).unwrap_or(it.max_block);
    it.max_backoff = settings.time("retry.backoff.max.ms", 0).unwrap_or(it.max_backoff);
    if it.batch_bytes > it.buffer_bytes {
        settings.clash(
            "batch.size",
            "buffer.memory",
            "no batch would fit, so every send would fail",
        );
    }

    let least = it.linger + it.request_timeout;
    it.delivery_timeout = settings.time(TIMEOUT, 0).unwrap_or(it.delivery_timeout.max(least));
    if it.delivery_timeout < least {
        let least = format::exact_duration(least);
        settings.0(TIMEOUT).item(TIMEOUT).refuse(
            format!("Java refuses less than linger.ms + request.timeout.ms, which is {least}"),
            "lower request.timeout.ms too",
        );
    }

    // Idempotence that nobody asked for gives way to these two settings, but not to a third.
    let gives_way = it.acks != Acks::AllReplicas || it.retries == 0;
    if gives_way && it.max_in_flight <= 5 && settings.0(IDEMPOTENCE).get(IDEMPOTENCE).is_none() {
        it.is_idempotent = false;
    }
}

fn librdkafka(it: &mut Sending, settings: &Settings) {
    it.batch_bytes = settings.bytes("batch.size", 1, MOST).unwrap_or(it.batch_bytes);
    it.batch_records =
        settings.count("batch.num.messages", 1, 1_000_000).unwrap_or(it.batch_records);
    it.max_backoff = settings.time("retry.backoff.max.ms", MILLISECOND).unwrap_or(it.max_backoff);
    if let Some(kibibytes) = settings.count("queue.buffering.max.kbytes", 1, MOST) {
        it.buffer_bytes = kibibytes << 10;
    }
    if let Some(records) = settings.count("queue.buffering.max.messages", 0, MOST) {
        it.buffer_records = if records == 0 { u64::MAX } else { records };
    }
    if let Some(timeout) = settings.time(TIMEOUT, 0) {
        it.delivery_timeout = if timeout == 0 { NEVER } else { timeout };
    }
    if it.delivery_timeout <= it.linger {
        if settings.time("linger.ms", 0).is_some() {
            settings.clash(
                TIMEOUT,
                "linger.ms",
                "librdkafka needs a timeout longer than the linger",
            );
        }
        it.linger = it.delivery_timeout.saturating_sub(MILLISECOND / 10);
    }
    if it.is_idempotent && settings.count(IN_FLIGHT, 1, MOST).is_none() {
        it.max_in_flight = 5;
    }
}

fn check_idempotence(it: &Sending, settings: &Settings) {
    let most = if it.library == ProducerClient::Sarama { 1 } else { 5 };
    let needs = [
        (IN_FLIGHT, it.max_in_flight <= most, format!("{IN_FLIGHT} of at most {most}")),
        ("acks", it.acks == Acks::AllReplicas, "acks = \"all\"".into()),
        ("retries", it.retries > 0, "retries of at least 1".into()),
    ];
    if let Some((name, _, need)) = needs.into_iter().find(|need| it.is_idempotent && !need.1) {
        let help = format!("an idempotent producer needs {need}; or set {IDEMPOTENCE} = false");
        settings.clash(name, IDEMPOTENCE, help);
    }
}
