//! The Kafka settings of Spring Boot and Spring Cloud Stream, put under Kafka's names for them.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::Pair;
use super::client::{self, Role};
use crate::diagnose::evidence::Evidence;
use crate::diagnose::read::text::squeezed;
use crate::diagnose::settings::Library;

/// Spring binds `max-poll-records`, `maxPollRecords` and `MAX_POLL_RECORDS` alike, so every name
/// here is in upper case with nothing between its words.
const KAFKA: &str = "SPRINGKAFKA";
const STREAM: &str = "SPRINGCLOUDSTREAM";
const ON_PROFILE: [&str; 2] = ["SPRINGCONFIGACTIVATEONPROFILE", "SPRINGPROFILES"];

/// No application has more, and each takes a pass over the file.
const MOST_BINDINGS: usize = 200;

/// Spring's own settings that it spells otherwise than Kafka, all of which take a duration.
const DURATIONS: [(&str, &str); 4] = [
    ("AUTOCOMMITINTERVAL", "auto.commit.interval.ms"),
    ("HEARTBEATINTERVAL", "heartbeat.interval.ms"),
    ("MAXPOLLINTERVAL", "max.poll.interval.ms"),
    ("ACKTIME", "ack.time.ms"),
];

pub fn knows(name: &str) -> bool {
    let name = squeezed(name);
    name.starts_with(KAFKA) || name.starts_with(STREAM) || ON_PROFILE.contains(&&*name)
}

/// Reads the documents of one file, of which a later one overrides an earlier one.
pub fn read(file: &str, documents: Vec<Vec<Pair>>, to: &mut Evidence) -> Option<&'static str> {
    let first_line = documents.iter().flatten().next()?.line;
    let settings = Settings::in_force(file, documents, to);
    let consumer = settings.client(&["CONSUMER", "LISTENER"]);
    let bindings = settings.bindings(consumer.as_deref().unwrap_or_default());
    // Beside bindings, the consumer's settings are a client of their own only with their own group.
    let has_group = settings.value(&format!("{KAFKA}CONSUMERGROUPID")).is_some();
    let consumers =
        consumer.filter(|_| bindings.is_empty() || has_group).into_iter().chain(bindings);
    let clients = (consumers.map(|pairs| (pairs, Library::Spring, Role::Consumer)))
        .chain(settings.client(&["PRODUCER"]).map(|it| (it, Library::Spring, Role::Producer)))
        .chain(settings.client(&["STREAMS"]).map(|it| (it, Library::Streams, Role::Consumer)));
    let mut format = None;
    for (pairs, library, role) in clients {
        client::add(file, &pairs, &[], Some(library), role, to);
        format = Some("Spring's settings");
    }
    if let Some(pair) = settings.other_binder() {
        let reason = "of Spring Cloud Stream, only the default Kafka binder is read; the \
                      application's log has the settings that its clients really got";
        to.leave_out(file, pair.line, reason);
    } else if format.is_none() && !settings.0.is_empty() {
        let expected = "expected settings under spring.kafka.consumer, producer or streams, or a \
                        Kafka binding with a group";
        to.leave_out(file, first_line, expected);
    }
    format
}

/// In the order in which they apply, with squeezed names.
struct Settings(Vec<Pair>);

impl Settings {
    /// Those of the documents that are for every profile, or for one that the file makes active.
    fn in_force(file: &str, documents: Vec<Vec<Pair>>, to: &mut Evidence) -> Self {
        let mut settings = Self(Vec::new());
        for mut document in documents {
            document.iter_mut().for_each(|pair| pair.name = squeezed(&pair.name));
            let active = settings.value("SPRINGPROFILESACTIVE").unwrap_or_default();
            let is_active = |name: &str| active.split(',').any(|it| it.trim() == name.trim());
            match document.iter().find(|pair| ON_PROFILE.contains(&&*pair.name)) {
                Some(pair) if !pair.value.split(',').any(is_active) => {
                    let reason = "these settings are for one profile, which the file does not \
                                  make active; to use them, set spring.profiles.active above them";
                    to.leave_out(file, pair.line, reason);
                }
                _ => settings.0.append(&mut document),
            }
        }
        if let Some(name) = settings.value("SPRINGAPPLICATIONNAME").map(str::to_owned) {
            for pair in &mut settings.0 {
                pair.value = pair.value.replace("${spring.application.name}", &name);
            }
        }
        settings
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|pair| pair.name == name).map(|pair| &pair.value[..])
    }

    /// What stands under `prefix`, as Kafka names it.
    fn under(&self, prefix: &str) -> Vec<Pair> {
        let renamed = |pair: &Pair| {
            let name = pair.name.strip_prefix(prefix)?;
            let (name, value) = match (name, DURATIONS.iter().find(|it| it.0 == name)) {
                (_, Some(duration)) => (duration.1, milliseconds(&pair.value)),
                ("STARTOFFSET", _) => ("auto.offset.reset", None),
                ("AUTOCOMMITOFFSET", _) if pair.value == "false" => {
                    ("ack.mode", Some("manual".into()))
                }
                _ => (name, None),
            };
            let value = value.unwrap_or_else(|| pair.value.clone());
            Some(Pair { line: pair.line, name: name.to_owned(), value })
        };
        self.0.iter().filter_map(renamed).collect()
    }

    /// The settings of one kind of client under `spring.kafka`, if it has any of its own. A later
    /// one replaces an earlier one, and this is Spring's order.
    fn client(&self, parts: &[&str]) -> Option<Vec<Pair>> {
        let under = |part: &str| self.under(&format!("{KAFKA}{part}"));
        let own: Vec<Pair> = parts.iter().flat_map(|part| under(part)).collect();
        let properties = under(&format!("{}PROPERTIES", parts[0]));
        (!own.is_empty()).then(|| [under("PROPERTIES"), own, properties].concat())
    }

    /// The settings of each binding with a group, on top of those of Spring Boot's `consumer`.
    fn bindings(&self, consumer: &[Pair]) -> Vec<Vec<Pair>> {
        let kafka = format!("{STREAM}KAFKA");
        // Bindings look the same for any broker.
        let names_kafka =
            |pair: &Pair| pair.name.starts_with(KAFKA) || pair.name.starts_with(&kafka);
        if !self.0.iter().any(names_kafka) || self.other_binder().is_some() {
            return Vec::new();
        }
        let all = self.under(&format!("{STREAM}BINDINGS"));
        let groups: BTreeMap<&str, &Pair> =
            all.iter().filter_map(|it| Some((it.name.strip_suffix("GROUP")?, it))).collect();
        let binding = |(name, group): (&str, &Pair)| {
            let pair = |name: &str, value: &str| Pair {
                line: group.line,
                name: name.into(),
                value: value.into(),
            };
            let own = format!("BINDINGS{name}CONSUMER");
            let layers = [
                "BINDERCONFIGURATION",
                "BINDERCONSUMERPROPERTIES",
                "DEFAULTCONSUMERCONFIGURATION",
                &format!("{own}CONFIGURATION"),
            ];
            // The binder has no use for the listener's settings.
            let boot = consumer
                .iter()
                .filter(|it| !squeezed(&it.name).starts_with("ACK") && it.name != "CONCURRENCY");
            let mut pairs = vec![pair("auto.offset.reset", "earliest")];
            pairs
                .extend(self.under(&format!("{KAFKA}PROPERTIES")).into_iter().chain(boot.cloned()));
            pairs.extend(layers.iter().flat_map(|layer| self.under(&format!("{kafka}{layer}"))));
            // Kafka's own settings have no effect beside the binder's.
            let binders = ["DEFAULTCONSUMER", &own].map(|it| self.under(&format!("{kafka}{it}")));
            let names = ["ACKMODE", "ack.mode", "auto.offset.reset"];
            pairs.extend(binders.concat().into_iter().filter(|it| names.contains(&&*it.name)));
            let common = ["DEFAULTCONSUMER", &own].map(|it| self.under(&format!("{STREAM}{it}")));
            pairs.extend(common.concat().into_iter().filter(|it| it.name == "CONCURRENCY"));
            pairs.push(pair("group.id", &group.value));
            pairs
        };
        groups.into_iter().take(MOST_BINDINGS).map(binding).collect()
    }

    /// A setting of the binder for Kafka Streams, of RabbitMQ's, or of one with a name.
    fn other_binder(&self) -> Option<&Pair> {
        self.0.iter().find(|pair| {
            let name = pair.name.strip_prefix(STREAM).unwrap_or_default();
            ["KAFKASTREAMS", "RABBIT", "BINDERS"].iter().any(|binder| name.starts_with(binder))
        })
    }
}

/// Of `20s` or `PT20S`.
fn milliseconds(duration: &str) -> Option<String> {
    Some(duration.trim().parse::<SignedDuration>().ok()?.as_millis().to_string())
}
