//! A group's protocol, assignor and timeouts.

use super::assignment;
use super::client::defaults;
use crate::model::{Assignor, ConsumerClient, Membership, Network, Protocol, Topic, TopicId};
use crate::scenario::config::Config;
use crate::scenario::item::Item;
use crate::scenario::keys::AssignorName;
use crate::scenario::keys::frameworks::clients_of;
use crate::scenario::keys::settings::Owner;
use crate::units::{MILLISECOND, Nanos, SECOND, format};

const PROTOCOL: &str = "group.protocol";
const STRATEGY: &str = "partition.assignment.strategy";
const REMOTE_ASSIGNOR: &str = "group.remote.assignor";
const BROKER_ASSIGNORS: &str = "group.consumer.assignors";
const ASSIGNMENT_INTERVAL: &str = "group.consumer.assignment.interval.ms";
const CLASSIC_TIMERS: [&str; 2] = ["session.timeout.ms", "heartbeat.interval.ms"];
const CONSUMER_TIMERS: [&str; 2] =
    ["group.consumer.session.timeout.ms", "group.consumer.heartbeat.interval.ms"];

pub fn read(
    group: &Item,
    config: &Config,
    client: ConsumerClient,
    topics: &[Topic],
    read: &[TopicId],
    network: Option<Network>,
) -> Membership {
    let chosen = group.get("assignment");
    let protocol = if chosen.is_compound() {
        for setting in [STRATEGY, REMOTE_ASSIGNOR].into_iter().filter_map(|name| config.get(name)) {
            chosen.contradicts(setting, "a manual assignment uses no assignor");
        }
        Protocol::Manual(assignment::manual(&chosen, &group.get("consumers"), topics, read))
    } else if config
        .word(PROTOCOL, &[("classic", false), ("consumer", true)])
        .unwrap_or(chosen.choice() == Some(AssignorName::Uniform))
    {
        consumer_protocol(&chosen, config, client)
    } else {
        classic_protocol(&chosen, config, client)
    };

    let is_classic = !matches!(protocol, Protocol::Consumer(_));
    let usual = defaults(client);
    let ([session, heartbeat], usual_session, usual_heartbeat) = match is_classic {
        true => (CLASSIC_TIMERS, usual.session_timeout, 3 * SECOND),
        false => (CONSUMER_TIMERS, 45 * SECOND, 5 * SECOND),
    };
    let timer = |name, default| config.time(name, 10 * MILLISECOND).unwrap_or(default);
    let is_manual = matches!(protocol, Protocol::Manual(_));
    let callback = |key| {
        if is_manual {
            group.get(key).unused("with a manual assignment, which has no rebalances");
        }
        if is_manual { 0 } else { group.get(key).time() }
    };
    let assignment_interval = match is_classic {
        true => 0,
        false => config.time(ASSIGNMENT_INTERVAL, 0).unwrap_or(network.map_or(0, |_| SECOND)),
    };
    let membership = Membership {
        protocol,
        static_members: static_members(&group.get("static_members"), config),
        session_timeout: timer(session, usual_session),
        heartbeat_interval: timer(heartbeat, usual_heartbeat),
        max_poll_interval: timer("max.poll.interval.ms", usual.max_poll_interval),
        initial_rebalance_delay: config
            .time("group.initial.rebalance.delay.ms", 0)
            .unwrap_or(3 * SECOND),
        metadata_refresh: match client == ConsumerClient::Librdkafka {
            true => config.librdkafka_refresh(),
            false => config
                .time("metadata.max.age.ms", 100 * MILLISECOND)
                .unwrap_or(usual.metadata_refresh),
        },
        assignment_interval,
        revoke_time: callback("revoke_time"),
        assign_time: callback("assign_time"),
    };

    let [heartbeat_time, session_time, poll_time] =
        [membership.heartbeat_interval, membership.session_timeout, membership.max_poll_interval]
            .map(format::exact_duration);
    if membership.heartbeat_interval >= membership.session_timeout {
        let help = format!(
            "the heartbeat interval ({heartbeat_time}) must be shorter than the session \
             timeout ({session_time})"
        );
        match config.get(heartbeat) {
            Some(item) => item.contradicts(&config.item(session), help),
            None => config.item(session).contradicts(&config.item(heartbeat), help),
        }
    }
    if client == ConsumerClient::Librdkafka
        && is_classic
        && membership.max_poll_interval < membership.session_timeout
    {
        let help = format!(
            "librdkafka refuses a poll interval ({poll_time}) below the session timeout \
             ({session_time})"
        );
        config.item("max.poll.interval.ms").contradicts(&config.item(session), help);
    }
    match membership.protocol {
        Protocol::Manual(_) => {}
        Protocol::Eager(_) | Protocol::Cooperative(_) => {
            check_broker_limits(config, session, membership.session_timeout, "group", [6, 1800])
        }
        Protocol::Consumer(_) => {
            check_broker_limits(
                config,
                session,
                membership.session_timeout,
                "group.consumer",
                [45, 60],
            );
            check_broker_limits(
                config,
                heartbeat,
                membership.heartbeat_interval,
                "group.consumer",
                [5, 15],
            );
        }
    }
    membership
}

/// A broker's bounds on the setting `name` are themselves settings, which begin with `prefix`.
fn check_broker_limits(config: &Config, name: &str, time: Nanos, prefix: &str, seconds: [u64; 2]) {
    let timer = name.trim_start_matches("group.consumer.");
    for (bound, default) in ["min", "max"].into_iter().zip(seconds) {
        let setting = format!("{prefix}.{bound}.{timer}");
        let limit = config.time(&setting, 0).unwrap_or(default * SECOND);
        let (is_beyond, side) =
            if bound == "min" { (time < limit, "least") } else { (time > limit, "most") };
        if is_beyond {
            let (limit, needed) = (format::exact_duration(limit), time / MILLISECOND);
            config.item(name).refuse(
                format!(
                    "the broker allows {limit} at {side}, not {}",
                    format::exact_duration(time)
                ),
                format!("if yours allows it, say so: config.\"{setting}\" = {needed}"),
            );
        }
    }
}

fn static_members(item: &Item, config: &Config) -> bool {
    let instance_id = config.get("group.instance.id");
    if let Some(setting) = instance_id.filter(|_| item.is_given() && !item.flag()) {
        item.contradicts(setting, "an instance id makes a member static");
    }
    item.flag() || instance_id.is_some()
}

fn consumer_protocol(chosen: &Item, config: &Config, client: ConsumerClient) -> Protocol {
    let instead = [
        (STRATEGY, REMOTE_ASSIGNOR),
        (CLASSIC_TIMERS[0], CONSUMER_TIMERS[0]),
        (CLASSIC_TIMERS[1], CONSUMER_TIMERS[1]),
    ];
    let cause = config.get(PROTOCOL).unwrap_or(chosen);
    if matches!(client, ConsumerClient::Streams | ConsumerClient::Sarama) {
        cause.refuse("this client does not speak the consumer protocol (KIP-848)", "remove it");
    }
    for (classic, replacement) in instead {
        if let Some(setting) = config.get(classic) {
            setting.contradicts(cause, format!("under the consumer protocol, use {replacement}"));
        }
    }
    let by_key = match chosen.choice() {
        None => None,
        Some(AssignorName::Range) => Some(Assignor::Range),
        Some(AssignorName::Uniform) => Some(Assignor::Uniform),
        Some(AssignorName::RoundRobin | AssignorName::Sticky | AssignorName::CooperativeSticky) => {
            chosen.contradicts(
                cause,
                "the consumer protocol has only the uniform and range assignors",
            );
            None
        }
    };
    let assignors = [
        ("uniform", Assignor::Uniform),
        ("range", Assignor::Range),
        ("UniformAssignor", Assignor::Uniform),
        ("RangeAssignor", Assignor::Range),
    ];
    let by_config = config.words(REMOTE_ASSIGNOR, &assignors).into_iter().next();
    let asked = agreed(chosen, by_key, &config.item(REMOTE_ASSIGNOR), by_config);
    let offered = config.words(BROKER_ASSIGNORS, &assignors);
    if asked.as_ref().is_some_and(|it| !offered.is_empty() && !offered.contains(it)) {
        let asker = config.get(REMOTE_ASSIGNOR).unwrap_or(chosen);
        asker.contradicts(&config.item(BROKER_ASSIGNORS), "the broker must have that assignor");
    }
    Protocol::Consumer(asked.or(offered.into_iter().next()).unwrap_or(Assignor::Uniform))
}

fn classic_protocol(chosen: &Item, config: &Config, client: ConsumerClient) -> Protocol {
    use Assignor::*;
    use Protocol::{Cooperative, Eager};
    if let Some(setting) = config.get(REMOTE_ASSIGNOR) {
        setting.contradicts(&config.item(PROTOCOL), "it needs group.protocol = \"consumer\"");
    }
    let by_key = match chosen.choice() {
        Some(AssignorName::Range) => Some(Eager(Range)),
        Some(AssignorName::RoundRobin) => Some(Eager(RoundRobin)),
        Some(AssignorName::Sticky) => Some(Eager(Sticky)),
        Some(AssignorName::CooperativeSticky) => Some(Cooperative(Sticky)),
        Some(AssignorName::Uniform) => {
            chosen.contradicts(
                &config.item(PROTOCOL),
                "uniform is an assignor of the consumer protocol",
            );
            None
        }
        None => None,
    };
    let listed = strategies(config);
    let is_mixed = listed.contains(&Cooperative(Sticky))
        && listed.iter().any(|entry| matches!(entry, Eager(_)));
    if is_mixed && client == ConsumerClient::Librdkafka {
        config.item(STRATEGY).refuse("librdkafka cannot mix cooperative and eager assignors", "");
    }
    // The first assignor wins the vote, and a Java member cooperates only if all of its own can.
    let by_config = match listed.first().cloned() {
        Some(Cooperative(assignor)) if is_mixed => Some(Eager(assignor)),
        first => first,
    };
    let cause = config.get(STRATEGY).unwrap_or(chosen);
    match (client, agreed(chosen, by_key, &config.item(STRATEGY), by_config)) {
        (ConsumerClient::Streams, protocol) => {
            if protocol.is_some_and(|it| it != Cooperative(Sticky)) {
                cause.refuse(
                    "Kafka Streams always uses its own cooperative, sticky assignor",
                    "remove it",
                );
            }
            Cooperative(Sticky)
        }
        (_, protocol) => {
            let has_sticky = protocol == Some(Eager(Sticky)) || listed.contains(&Eager(Sticky));
            if client == ConsumerClient::Librdkafka && has_sticky && !is_mixed {
                cause.refuse(
                    "librdkafka has no eager sticky assignor",
                    "use range, round robin or cooperative sticky, or client = \"java\"",
                );
            }
            protocol.unwrap_or(Eager(Range))
        }
    }
}

/// The classic assignors that a group's `config` lists, if it does.
pub fn listed_assignors(group: &Item, client: ConsumerClient) -> Vec<Protocol> {
    let owner = Owner::Group(group.get("delivery").chosen());
    strategies(&Config::read(group.get("config"), owner, clients_of(client)))
}

fn strategies(config: &Config) -> Vec<Protocol> {
    use Assignor::*;
    use Protocol::{Cooperative, Eager};
    let strategies = [
        ("RangeAssignor", Eager(Range)),
        ("RoundRobinAssignor", Eager(RoundRobin)),
        ("StickyAssignor", Eager(Sticky)),
        ("CooperativeStickyAssignor", Cooperative(Sticky)),
        ("range", Eager(Range)),
        ("roundrobin", Eager(RoundRobin)),
        ("sticky", Eager(Sticky)),
        ("cooperative-sticky", Cooperative(Sticky)),
    ];
    config.words(STRATEGY, &strategies)
}

/// What a key and the Kafka setting for the same thing say, which must not differ.
fn agreed<T: PartialEq>(
    key: &Item,
    by_key: Option<T>,
    setting: &Item,
    by_setting: Option<T>,
) -> Option<T> {
    if by_key.is_some() && by_setting.is_some() && by_key != by_setting {
        key.contradicts(setting, "they name different assignors: keep one");
    }
    by_key.or(by_setting)
}
