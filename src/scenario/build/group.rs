//! A consumer group: what it reads, how it fetches and commits, and what disturbs it.

use super::client::defaults;
use super::context::Context;
use super::{commit, delivery, emit, handler, membership, pods};
use crate::model::{
    Commit, ConsumerClient, Delivery, Dispatch, Fetch, Group, Merger, Network, OffsetExpiry,
    OffsetReset, OrderedBy, Pauses, Pool, Prefetch, Protocol, RandomCrashes, Topic, TopicId,
};
use crate::scenario::config::Config;
use crate::scenario::item::Item;
use crate::scenario::keys::Measure;
use crate::scenario::keys::frameworks::clients_of;
use crate::scenario::keys::settings::Owner;
use crate::scenario::limits;
use crate::units::{MILLISECOND, SECOND, format};

pub fn read(
    name: &str,
    item: &Item,
    context: &Context,
    all_topics: &[Topic],
    network: Option<Network>,
) -> Group {
    let client = item.get("client").chosen();
    let owner = Owner::Group(item.get("delivery").chosen());
    let config = Config::read(item.get("config"), owner, clients_of(client));
    let topics = topics(&item.get("topics"), context);
    let ordered_by = item.get("ordered_by").chosen();
    let partitions = topics.iter().map(|&topic| all_topics[topic].partitions).sum();
    let pool = pool(item, &config, client, ordered_by, partitions);
    let sink = commit::sink(item, &config);
    let mut group = Group {
        name: name.to_owned(),
        consumers: item.get("consumers").count(),
        consumers_per_pod: item.get("consumers_per_pod").count(),
        price: item.get("price").amount(),
        delivery: Delivery::Partitions,
        client,
        membership: membership::read(item, &config, client, all_topics, &topics, network),
        fetch: fetch(item, &config, client),
        handler: handler::read(item, context),
        commit: match sink.is_transactional() && item.get("emit").is_given() {
            true => commit::transactions(item, &config, client, pool.workers),
            false => commit::read(item, &config, client, pool.workers),
        },
        pool,
        offset_expiry: Some(OffsetExpiry {
            retention: config
                .time("offsets.retention.minutes", SECOND)
                .unwrap_or(7 * 86_400 * SECOND),
            check_interval: config
                .time("offsets.retention.check.interval.ms", MILLISECOND)
                .unwrap_or(600 * SECOND),
        }),
        ordered_by,
        sink,
        emits: emit::read_all(item, sink, client, context, all_topics),
        effects: item.get("effects").text(),
        downstream: item
            .get("downstream")
            .given()
            .and_then(|name| name.pick("downstream", &context.names.downstreams)),
        failures: item
            .get("failures")
            .given()
            .map(|failures| handler::failures(&failures, client, context, all_topics, &topics)),
        merger: item.get("merger").given().map(|item| merger(&item)),
        pauses: item.get("pauses").given().map(|item| pauses(&item)),
        random_crashes: item
            .get("random_crashes")
            .given()
            .map(|item| random_crashes(&item, context)),
        autoscaler: item.get("autoscaler").given().map(|item| pods::autoscaler(&item, context)),
        topics,
        network,
    };
    if commit::follows_each_record(item, &config, group.commit) {
        group.fetch.max_poll_records = 1;
    } else if client == ConsumerClient::Streams {
        group.fetch.max_poll_records = group.fetch.max_poll_records.min(records_in_time(&group));
    }
    delivery::read(item, &config, &mut group);
    if let Some(setting) = config.get("max.poll.interval.ms") {
        // A group that always overruns it rebalances that often.
        context.limit_ticks(setting, group.membership.max_poll_interval, 1, limits::TIMER_TICKS);
    }
    config.finish();
    check_combinations(item, &group, context);
    pods::notice_spare_room(item, &group);
    group
}

/// A stream thread breaks off its work to poll once half of `max.poll.interval.ms` has passed.
fn records_in_time(Group { handler, membership, .. }: &Group) -> u32 {
    let slowest = handler.slow_consumers.iter().map(|it| it.1).fold(1.0, f64::max);
    let dearest = handler.tenant_costs.iter().map(|it| it.1).fold(1.0, f64::max);
    let record_ns = handler.mean_ns * slowest * dearest;
    ((membership.max_poll_interval as f64 / 2.0 / record_ns) as u32).max(1)
}

fn check_combinations(item: &Item, group: &Group, context: &Context) {
    if group.handler.batch_time > 0 && group.pool.workers > 1 && group.commit != Commit::AfterBatch
    {
        item.get("batch_time").contradicts(
            &item.get("workers"),
            "a pool polls apart from handling and so has no batches, unless commit = \
             \"after_batch\"",
        );
    }
    if group.merger.is_some() && group.ordered_by == OrderedBy::None {
        item.get("merger")
            .contradicts(&item.get("ordered_by"), "a merger needs an order to restore");
    }
    if group.autoscaler.is_some() && matches!(group.membership.protocol, Protocol::Manual(_)) {
        item.get("autoscaler")
            .contradicts(&item.get("assignment"), "new consumers would get no partitions");
    }
    if let Some(pauses) =
        group.pauses.filter(|_| item.get("pauses").get("every").number().is_some())
    {
        let consumers = group.most_consumers().into();
        context.limit_ticks(&item.get("pauses"), pauses.every, consumers, limits::TIMER_TICKS);
    }
    if group.pool.max_in_flight < group.pool.workers {
        let (path, limit) = (item.get("max_in_flight").path, group.pool.max_in_flight);
        item.problems
            .notice(format!("{path} is {limit}, so no more workers than that can be busy"));
    }
}

fn topics(list: &Item, context: &Context) -> Vec<TopicId> {
    let names = &context.names.topics;
    if !list.is_given() {
        return (0..names.len()).collect();
    }
    if list.elements().next().is_none() {
        list.refuse("a group needs at least one topic", "leave the key out to read them all");
    }
    let mut topics = Vec::new();
    for item in list.elements() {
        match item.pick("topic", names) {
            Some(topic) if topics.contains(&topic) => item.refuse("this topic is listed twice", ""),
            topic => topics.extend(topic),
        }
    }
    topics
}

fn pool(
    item: &Item,
    config: &Config,
    client: ConsumerClient,
    ordered_by: OrderedBy,
    partitions: u32,
) -> Pool {
    let mut pool = Pool {
        workers: item.get("workers").count(),
        is_per_partition: false,
        max_in_flight: item.get("max_in_flight").count(),
        max_uncommitted: item.get("max_uncommitted").whole(),
        dispatch: item.get("dispatch").chosen(),
        dispatch_by: item.get("dispatch_by").choice().unwrap_or(ordered_by),
    };
    // Sarama gives each partition a goroutine, and a channel that holds up no other partition.
    if client == ConsumerClient::Sarama && !item.get("dispatch").is_given() {
        let channel = config.whole("ChannelBufferSize", Measure::Count, 0, 10_000).unwrap_or(256);
        let window = *pool.max_uncommitted.get_or_insert(channel + 1);
        pool.dispatch = Dispatch::Partition;
        if !item.get("workers").is_given() {
            pool.workers = partitions.clamp(1, limits::WORKERS as u32);
            pool.is_per_partition = true;
        }
        if !item.get("max_in_flight").is_given() {
            pool.max_in_flight = (window * u64::from(partitions.max(1))).min(10_000_000) as u32;
        }
    }
    pool
}

fn fetch(item: &Item, config: &Config, client: ConsumerClient) -> Fetch {
    use OffsetReset::*;
    let usual = defaults(client);
    let mut resets = vec![("earliest", Earliest), ("latest", Latest)];
    if client == ConsumerClient::Librdkafka {
        resets.extend([
            ("smallest", Earliest),
            ("largest", Latest),
            ("beginning", Earliest),
            ("end", Latest),
        ]);
    } else if client == ConsumerClient::Sarama {
        resets.extend([("OffsetOldest", Earliest), ("OffsetNewest", Latest)]);
    }
    // The first record is sent whatever the limit, so 0 acts as 1.
    let bytes = |name| config.whole(name, Measure::Bytes, 0, i32::MAX as u64).map(|it| it.max(1));
    let records = |default| {
        config
            .whole("max.poll.records", Measure::Count, 1, i32::MAX as u64)
            .map_or(default, |it| it as u32)
    };
    let mut fetch = Fetch {
        max_poll_records: usual.poll_records.map_or(1, records),
        partition_bytes: bytes("max.partition.fetch.bytes").unwrap_or(1 << 20),
        total_bytes: bytes("fetch.max.bytes").unwrap_or(50 << 20),
        prefetch: None,
        offset_reset: config.word("auto.offset.reset", &resets).unwrap_or(usual.offset_reset),
        reads_committed: config
            .word("isolation.level", &[("read_committed", true), ("read_uncommitted", false)])
            .unwrap_or(client == ConsumerClient::Librdkafka || commit::is_exactly_once(config)),
        delivery_delay: item.get("delivery_delay").time(),
        min_bytes: config.whole("fetch.min.bytes", Measure::Bytes, 0, i32::MAX as u64).unwrap_or(1),
        max_wait: config.time("fetch.max.wait.ms", 0).unwrap_or(500 * MILLISECOND),
    };
    if client == ConsumerClient::Librdkafka {
        add_queue(&mut fetch, config);
    }
    fetch
}

/// librdkafka's queue, which also bounds its default size of a fetch.
fn add_queue(fetch: &mut Fetch, config: &Config) {
    let count = |name, most| config.whole(name, Measure::Count, 1, most);
    let kbytes = count("queued.max.messages.kbytes", 2_097_151).unwrap_or(65_536);
    fetch.prefetch = Some(Prefetch {
        records: count("queued.min.messages", 10_000_000).unwrap_or(100_000),
        // It counts 1,000 bytes to a kbyte here, and 1,024 below.
        bytes: kbytes * 1000,
        backoff: config.time("fetch.queue.backoff.ms", 0).unwrap_or(SECOND),
    });
    let least =
        config.whole("message.max.bytes", Measure::Bytes, 1000, 1_000_000_000).unwrap_or(1_000_000);
    match config.get("fetch.max.bytes") {
        None => fetch.total_bytes = fetch.total_bytes.min(kbytes << 10).max(least),
        Some(setting) if fetch.total_bytes < least => setting.contradicts(
            &config.item("message.max.bytes"),
            format!(
                "librdkafka refuses a fetch smaller than that, which is {}; lower it too",
                format::count(least)
            ),
        ),
        Some(_) => {}
    }
}

/// Reads `buffer` and `timeout`, which a merge migration has too.
pub fn merger(item: &Item) -> Merger {
    Merger { buffer: item.get("buffer").whole(), timeout: item.get("timeout").whole() }
}

fn pauses(item: &Item) -> Pauses {
    let pauses = Pauses { every: item.get("every").time(), time: item.get("time").time() };
    if item.get("every").whole().is_some_and(|every| every <= pauses.time) {
        item.get("time")
            .contradicts(&item.get("every"), "a pause must end before the next one starts");
    }
    pauses
}

fn random_crashes(item: &Item, context: &Context) -> RandomCrashes {
    let from = context.moment(&item.get("from")).unwrap_or(0);
    let until = item.get("until").whole();
    if until.is_some_and(|until| until <= from) {
        item.get("until").contradicts(&item.get("from"), "until must be later");
    }
    if let Some(every) = item.get("every").whole() {
        context.limit_ticks(&item.get("every"), every, 1, limits::RANDOM_CRASHES);
    }
    RandomCrashes {
        every: item.get("every").time(),
        restart_after: item.get("restart_after").time(),
        from,
        until: until.or(context.duration).unwrap_or(0),
    }
}
