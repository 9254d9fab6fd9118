//! Spring Boot's `spring.kafka` settings, put under the names that Kafka has for them.

use jiff::SignedDuration;

use super::Pair;
use super::client::{self, Role};
use crate::diagnose::evidence::Evidence;
use crate::diagnose::read::text::squeezed;
use crate::diagnose::settings::Library;

/// Spring's own settings that it spells otherwise than Kafka, all of which take a duration.
const DURATIONS: [(&str, &str); 4] = [
    ("AUTOCOMMITINTERVAL", "auto.commit.interval.ms"),
    ("HEARTBEATINTERVAL", "heartbeat.interval.ms"),
    ("MAXPOLLINTERVAL", "max.poll.interval.ms"),
    ("ACKTIME", "ack.time.ms"),
];

/// Spring binds `max-poll-records`, `maxPollRecords` and `MAX_POLL_RECORDS` alike.
pub fn knows(name: &str) -> bool {
    squeezed(name).starts_with("SPRINGKAFKA") || names_a_profile(name)
}

fn names_a_profile(name: &str) -> bool {
    ["SPRINGCONFIGACTIVATEONPROFILE", "SPRINGPROFILES"].contains(&&*squeezed(name))
}

pub fn read(file: &str, pairs: &[Pair], evidence: &mut Evidence) -> Option<&'static str> {
    if let Some(pair) = pairs.iter().find(|pair| names_a_profile(&pair.name)) {
        let reason = "these settings are for one profile, which may not be active; to use them, \
                      give them without the line that names it";
        evidence.leave_out(file, pair.line, reason);
        return None;
    }
    let under = |prefix: &str| -> Vec<Pair> {
        let renamed = |pair: &Pair| {
            let name = squeezed(&pair.name);
            let name = name.strip_prefix("SPRINGKAFKA")?.strip_prefix(prefix)?;
            let duration = DURATIONS.iter().find(|duration| duration.0 == name);
            let value = duration.and_then(|_| milliseconds(&pair.value));
            let name = duration.map_or(name, |duration| duration.1).to_owned();
            Some(Pair { line: pair.line, name, value: value.unwrap_or(pair.value.clone()) })
        };
        pairs.iter().filter_map(renamed).collect()
    };
    let clients = [
        (&["CONSUMER", "LISTENER"][..], Library::Spring, Role::Consumer),
        (&["PRODUCER"], Library::Spring, Role::Producer),
        (&["STREAMS"], Library::Streams, Role::Consumer),
    ];
    let mut format = None;
    for (parts, library, role) in clients {
        let own: Vec<Pair> = parts.iter().flat_map(|part| under(part)).collect();
        if !own.is_empty() {
            // A later setting replaces an earlier one, and this is Spring's order.
            let all = [under("PROPERTIES"), own, under(&format!("{}PROPERTIES", parts[0]))];
            client::add(file, &all.concat(), Some(library), role, evidence);
            format = Some("Spring's settings");
        }
    }
    if format.is_none() {
        let expected = "expected settings under spring.kafka.consumer, producer or streams";
        evidence.leave_out(file, pairs.first()?.line, expected);
    }
    format
}

/// Of `20s` or `PT20S`.
fn milliseconds(duration: &str) -> Option<String> {
    Some(duration.trim().parse::<SignedDuration>().ok()?.as_millis().to_string())
}
