//! The group's client, its settings and its autoscaler.

use super::{File, quoted};
use crate::diagnose::reading::GroupReading;
use crate::diagnose::{Autoscaler, Basis, ClientSettings, Library};
use crate::model::{Choice, ConsumerClient};

const FROM: &str = "from the settings";

fn client_of(library: Library) -> ConsumerClient {
    match library {
        Library::Java => ConsumerClient::Java,
        Library::Librdkafka => ConsumerClient::Librdkafka,
        Library::Spring => ConsumerClient::Spring,
        Library::Streams => ConsumerClient::Streams,
        Library::Connect => ConsumerClient::Connect,
        Library::Sarama => ConsumerClient::Sarama,
    }
}

/// `is_managed` is false under a manual assignment, where there is no membership to configure.
/// `slowest` is the least that a member handles a second.
pub fn write(
    file: &mut File,
    group: &GroupReading,
    is_managed: bool,
    is_classic: bool,
    slowest: f64,
) {
    let (client, commits) = (group.client.as_ref(), group.commits);
    if let Some(library) = group.library {
        let remarks = [FROM, "going by how it names itself"];
        file.measured_if(client.is_some(), "client", quoted(client_of(library).word()), remarks);
        if library == Library::Sarama {
            let why =
                "capacity is a whole member's here; without this, each partition has a worker";
            file.assumed("workers", 1, why);
        }
    }
    let has_timer = group.library.and_then(Library::own_commit_seconds).is_some();
    // Steps in the commits may as well be polls, which the scenario has anyway.
    let by_polls = commits.interval <= 1.25 * (5.0 + commits.poll_records / slowest);
    let is_plain = matches!(group.library, None | Some(Library::Java | Library::Librdkafka));
    let is_usual = is_plain && commits.interval == 5.0;
    let (interval, mark, why) = match commits.basis {
        Basis::Given => (true, "assumed", "from --commit-interval"),
        Basis::Settings => (commits.interval > 0.0 && !is_usual, "measured", FROM),
        Basis::Steps => {
            (has_timer || !by_polls, "assumed", "about the step between the commits seen")
        }
        Basis::Framework | Basis::Confirmed | Basis::Assumed | Basis::Simulated => (false, "", ""),
    };
    if interval {
        let milliseconds = (commits.interval * 1e3).round().max(1.0);
        let setting = match group.library {
            Some(Library::Streams) => "commit.interval.ms",
            Some(Library::Connect) => "offset.flush.interval.ms",
            _ => "auto.commit.interval.ms",
        };
        if group.library == Some(Library::Spring) {
            file.marked("commit", quoted("auto"), mark, "it commits on a timer");
        }
        file.marked(&format!("config.\"{setting}\""), milliseconds, mark, why);
    } else if let Some(client) = client.filter(|client| !client.auto_commit && !has_timer) {
        let is_known = client.commit_seconds() == Some(0.0);
        let remarks = [FROM, "the application commits, which is taken to be after each poll"];
        file.measured_if(is_known, "config.\"enable.auto.commit\"", false, remarks);
    }
    if let Some(client) = client {
        settings(file, client, is_managed && is_classic, is_managed);
    }
}

/// The size of a poll. Unless the real members were evicted, their polls ended in time.
pub fn polls(file: &mut File, group: &GroupReading, slowest: f64, is_evicted: bool) {
    const NAME: &str = "config.\"max.poll.records\"";
    if matches!(group.library, Some(Library::Librdkafka | Library::Sarama)) {
        return;
    }
    let client = group.client.as_ref();
    let most = slowest * client.and_then(ClientSettings::poll_seconds).unwrap_or(300.0);
    let fitting = (most / 2.0).ceil();
    let default = f64::from(group.library.unwrap_or(Library::Java).poll_records());
    match client.and_then(|client| client.numbers.get("max.poll.records")) {
        Some(&set) if is_evicted || f64::from(set) < most => file.measured(NAME, set, FROM),
        Some(set) => {
            let why = format!("the settings allow {set}, but so long a poll would evict a member");
            file.assumed(NAME, fitting, &why);
        }
        None if fitting < default => {
            file.assumed(NAME, fitting, "so that a poll ends in time");
        }
        None => {}
    }
}

fn settings(file: &mut File, client: &ClientSettings, has_session: bool, is_managed: bool) {
    let librdkafka = client.library == Some(Library::Librdkafka);
    if client.static_member && is_managed {
        file.measured("static_members", true, FROM);
    }
    let applies = |name: &str| match name {
        "max.poll.interval.ms" | "max.partition.fetch.bytes" | "fetch.max.bytes" => true,
        "queued.min.messages" | "queued.max.messages.kbytes" => librdkafka,
        "session.timeout.ms" | "heartbeat.interval.ms" => has_session && !client.consumer_protocol,
        _ => false,
    };
    let numbers = client.numbers.iter().filter(|(name, _)| applies(name));
    let starts_early = matches!(client.library, Some(Library::Streams | Library::Connect));
    let other_reset = if starts_early { "latest" } else { "earliest" };
    let prefix = if client.library == Some(Library::Connect) { "consumer." } else { "" };
    let others = [
        (librdkafka && !client.auto_store).then(|| ("enable.auto.offset.store", "false".into())),
        (client.offset_reset == other_reset).then(|| ("auto.offset.reset", quoted(other_reset))),
    ];
    let numbers = numbers.map(|(&name, value)| (name, value.to_string()));
    for (name, value) in numbers.chain(others.into_iter().flatten()) {
        file.measured(&format!("config.\"{prefix}{name}\""), value, FROM);
    }
    // The members are running, so their broker allows their session.
    let session =
        client.numbers.get("session.timeout.ms").filter(|_| applies("session.timeout.ms"));
    if let Some(&session) = session.filter(|it| !(6000..=1_800_000).contains(*it)) {
        let bound = if session < 6000 { "min" } else { "max" };
        let name = format!("config.\"group.{bound}.session.timeout.ms\"");
        file.assumed(&name, session, "the broker must allow that session");
    }
}

/// Writes the size of a pod and the autoscaler, which counts pods. Returns whether that had to be
/// left out, because it would cut the group to fewer consumers than give the output seen.
pub fn pods(
    file: &mut File,
    group: &GroupReading,
    scaler: Option<&Autoscaler>,
    consumers: usize,
) -> bool {
    let set = group.client.as_ref().and_then(ClientSettings::consumers_per_pod);
    let size = set.map_or(1, |size| consumers.min(size as usize).max(1));
    if size > 1 || scaler.is_some() {
        let fits = set == Some(size as u32) && consumers.is_multiple_of(size);
        let remarks = [FROM, "the files do not show how many consumers share a pod"];
        file.measured_if(fits, "consumers_per_pod", size, remarks);
    }
    let Some(scaler) = scaler else { return false };
    let mut lines = File::default();
    autoscaler(&mut lines, scaler);
    let cuts = consumers.div_ceil(size) as u64 > scaler.max;
    if cuts {
        file.comment(
            "Left out, since it allows too few pods; correct consumers or consumers_per_pod:",
        );
    }
    lines.0.lines().for_each(|line| if cuts { file.comment(line) } else { file.line(line) });
    cuts
}

fn autoscaler(file: &mut File, autoscaler: &Autoscaler) {
    const FROM: &str = "from the ScaledObject";
    file.measured("autoscaler.min", autoscaler.min, FROM);
    file.measured("autoscaler.max", autoscaler.max, FROM);
    file.measured("autoscaler.lag_threshold", autoscaler.lag_threshold, FROM);
    file.measured("autoscaler.activation_lag_threshold", autoscaler.activation_lag_threshold, FROM);
    // A scenario polls at most once a second.
    let polling_interval = autoscaler.polling_interval.max(1);
    for (key, time) in [("polling_interval", polling_interval), ("cooldown", autoscaler.cooldown)] {
        file.measured(&format!("autoscaler.{key}"), quoted(&format!("{time}s")), FROM);
    }
    for flag in &autoscaler.flags {
        file.measured(&format!("autoscaler.{flag}"), true, FROM);
    }
    file.assumed("autoscaler.startup_time", "\"30s\"", "until a new pod has joined the group");
}
