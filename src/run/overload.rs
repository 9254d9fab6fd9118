//! Finds, before a run, a backlog that is sure to outgrow the memory.
//!
//! Every figure here errs towards less memory, so that a run which fits is never refused. One that
//! this misses is stopped when it reaches the limit.

use std::cmp::Reverse;

use super::footprint::Footprint;
use crate::explain;
use crate::model::{Commit, Group, GroupId, Key, KeyPart, Producer, Scenario, Service};
use crate::scenario::limits::{spans, traffic};
use crate::sim::Size;
use crate::units::{Nanos, seconds};

/// The run is looked at this many times, evenly spread.
const LOOKS: u64 = 64;

/// Chance may bring somewhat fewer records than the mean, and handle somewhat more.
const FEWEST_ARRIVALS: f64 = 0.99;
const MOST_HANDLINGS: f64 = 1.1;

/// No record takes more than this by the reckoning here.
const MOST_RECORD_BYTES: f64 = 16.0;

/// An early time at which more than `limit` bytes are waiting.
pub fn outgrowing(scenario: &Scenario, limit: u64) -> Option<Size> {
    let sent = spans(scenario).flat_map(|(setup, from, to)| {
        setup.producers.iter().map(move |producer| traffic(producer, from, to).0)
    });
    if sent.sum::<f64>() * MOST_RECORD_BYTES <= limit as f64 {
        return None;
    }
    let groups = 0..scenario.setup.groups.len();
    let end = groups.clone().map(|group| horizon(scenario, group)).min()?;
    let by = |end| worked_out(scenario, end).filter(|backlog| backlog.bytes > limit);
    if let Some(mut found) = by(end) {
        let mut fits_until = 0;
        while found.at - fits_until > found.at / LOOKS + 1 {
            let middle = fits_until.midpoint(found.at);
            match by(middle) {
                Some(earlier) if earlier.at > fits_until => found = earlier,
                _ => fits_until = middle,
            }
        }
        return Some(found);
    }
    let found = groups.filter_map(|group| {
        let horizon = horizon(scenario, group);
        let mut backlogs = (1..=LOOKS).map(|look| {
            let at = horizon - horizon / LOOKS * (LOOKS - look);
            let records = least_waiting(scenario, group, at);
            let bytes = records * Footprint::new(scenario, group, at).record_bytes(f64::INFINITY);
            Size { at, backlog: records as u64, bytes: bytes as u64, open_orders: None }
        });
        backlogs.find(|backlog| backlog.bytes > limit)
    });
    found.min_by_key(|backlog| backlog.at)
}

/// The highest backlog up to `end`, where the arithmetic follows every partition exactly.
fn worked_out(scenario: &Scenario, end: Nanos) -> Option<Size> {
    let (at, waiting) = explain::certain_peak(scenario, end.max(1))?;
    let of_group = |(id, group)| {
        let footprint = Footprint::new(scenario, id, at);
        let own = waiting.iter().filter(|it| it.group == id && it.records > 0.0);
        let bytes = own.clone().map(|it| it.records * footprint.record_bytes(it.top_input));
        (group, own.map(|it| it.records).sum::<f64>() as u64, bytes.sum::<f64>() as u64)
    };
    let mut groups: Vec<(&Group, _, _)> =
        scenario.setup.groups.iter().enumerate().map(of_group).collect();
    groups.sort_by_key(|&(.., bytes)| Reverse(bytes));
    let (mut size, mut counted) =
        (Size { at, backlog: 0, bytes: 0, open_orders: None }, Vec::new());
    for (Group { topics, .. }, records, bytes) in groups {
        // Groups that read the same topic share its records.
        if !topics.iter().any(|topic| counted.contains(topic)) {
            counted.extend_from_slice(topics);
            (size.backlog, size.bytes) = (size.backlog + records, size.bytes + bytes);
        }
    }
    Some(size)
}

/// Until then the group's records go where they went at first, and leave only by being handled.
fn horizon(scenario: &Scenario, group: GroupId) -> Nanos {
    let first = &scenario.setup;
    let own = scenario
        .setups()
        .map(|(at, it)| (at, it.shared_mechanisms() | it.groups[group].mechanisms()));
    let steps = scenario.step_mechanisms().map(|(step, mechanisms)| (step.at, mechanisms));
    let reliefs = own.chain(steps).filter(|(_, it)| it.may_relieve_backlog()).map(|(at, _)| at);
    let deletions = first.groups[group].topics.iter().filter_map(|&topic| {
        let retention = &first.topics[topic].retention;
        if retention.bytes.is_some() { Some(retention.check_interval) } else { retention.time }
    });
    deletions.chain(reliefs).fold(scenario.duration, Nanos::min)
}

/// The group's backlog at `at`: that of all its partitions, or of its busiest key if that is more.
fn least_waiting(scenario: &Scenario, id: GroupId, at: Nanos) -> f64 {
    let (mut all, mut carried) = (0.0_f64, 0.0);
    let mut hottest = vec![0.0_f64; scenario.setup.producers.len()];
    let (mut most_consumers, mut most_held) = (0.0_f64, 0.0_f64);
    let overlaps = scenario.setups().any(|(_, setup)| shares_partitions(&setup.groups[id]));
    for (setup, from, to) in spans(scenario).take_while(|&(_, from, _)| from < at) {
        let (group, to) = (&setup.groups[id], to.min(at));
        let producers = setup.producers.iter().zip(&scenario.setup.producers).zip(&mut hottest);
        for ((producer, at_first), hottest) in producers {
            if group.topics.contains(&producer.route.topic) {
                let sent = traffic(producer, from, to).0 * FEWEST_ARRIVALS;
                let share =
                    busiest_key(at_first).map_or(0.0, |it| producer.tenants.named[it].share);
                (all, *hottest) = (all + sent, *hottest + sent * share);
            }
        }
        // An autoscaler may overrule a `set`.
        let consumers = group.most_consumers() + scenario.surge_room(id);
        let partitions: u32 = group.topics.iter().map(|&it| setup.topics[it].partitions).sum();
        let handled = |partitions: u32| {
            let working = if overlaps { consumers } else { consumers.min(partitions) };
            let shared =
                group.downstream.map_or(f64::INFINITY, |it| setup.downstreams[it].capacity);
            (f64::from(working) * top_speed(group)).min(shared)
                * seconds(to - from)
                * MOST_HANDLINGS
        };
        all = (all - handled(partitions)).max(0.0);
        hottest.iter_mut().for_each(|waiting| *waiting = (*waiting - handled(1)).max(0.0));
        // A consumer that has to go finishes the records that it holds.
        most_consumers = most_consumers.max(consumers.into());
        most_held =
            most_held.max(group.fetch.max_poll_records.max(group.pool.max_in_flight).into());
        carried += most_consumers * most_held;
    }
    // A crash can lose the records that a consumer holds.
    let random = scenario.setup.groups[id].random_crashes.map_or(0, |it| 2 * at / it.every);
    let pod = f64::from(scenario.setup.groups[id].consumers_per_pod);
    let lost = (random as f64 + scenario.timeline.len() as f64) * most_held * pod;
    (hottest.into_iter().fold(all, f64::max) - carried - lost).max(0.0)
}

/// Whether a partition's last owner may work on records that its next owner will not read again.
fn shares_partitions(group: &Group) -> bool {
    match group.commit {
        Commit::Watermark { .. } | Commit::AfterBatch => false,
        Commit::Auto { .. } | Commit::HighestDone { .. } => group.pool.workers > 1,
        Commit::BeforeBatch => true,
    }
}

/// The named tenant with the largest share, among those whose records all go to one partition.
fn busiest_key(Producer { route, tenants, instances, .. }: &Producer) -> Option<usize> {
    let by_tenant = matches!(&route.key, Key::Template(parts) if !parts.contains(&KeyPart::Order));
    let one_hash = instances.iter().all(|it| it.client == instances[0].client);
    let named = tenants.named.iter().enumerate().filter(|_| by_tenant && one_hash);
    let unsalted =
        named.filter(|(_, it)| !route.salt.as_ref().is_some_and(|salt| salt.applies_to(&it.name)));
    unsalted.max_by(|a, b| a.1.share.total_cmp(&b.1.share)).map(|(index, _)| index)
}

/// The records a second of the fastest consumer on the cheapest tenant.
fn top_speed(Group { handler, pool, .. }: &Group) -> f64 {
    let cost = handler.tenant_costs.iter().map(|it| it.1).fold(1.0, f64::min);
    let slowness = handler.slow_consumers.iter().map(|it| it.1).fold(1.0, f64::min);
    // A run may never draw the rare long times that make up the mean.
    let usual = match &handler.service {
        Service::Fixed | Service::Exponential => 1.0,
        Service::Lognormal { sigma } => (-sigma * sigma / 2.0).exp(),
        Service::Percentiles(points) => {
            points.windows(2).map(|it| (it[1].0 - it[0].0) * it[0].1).sum()
        }
    };
    f64::from(pool.workers) * 1e9 / (handler.mean_ns * cost * slowness * usual).floor().max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::RunResult;
    use crate::scenario::{Overrides, parse};
    use crate::sim::{SimError, simulate};

    /// 50,000/s come in and 4,000/s are handled, so 920,000 wait after 20 s.
    const OVERLOAD: &str = "
        duration = '20s'
        topics.t.partitions = 4
        downstreams.db.capacity = 4000
        producers.p = { rate = '50k', key = 'order_id', tenants.shares.acme = '60%' }
        groups.g = { consumers = 4, capacity = 1000 }";

    fn overload(set: &str) -> Scenario {
        let set = set.split_whitespace().map(String::from).collect();
        parse(OVERLOAD, &Overrides { set, seed: None }).unwrap()
    }

    #[test]
    fn a_backlog_that_is_sure_to_come_is_foreseen_and_does_not_fit() {
        for (set, waiting) in [
            ("", 920_000.0),
            ("groups.g.consumers=40", 920_000.0),
            ("groups.g.capacity=1M groups.g.downstream=db", 920_000.0),
            ("producers.p.arrivals=steady producers.p.orders.events=1", 920_000.0),
            // One key sends 30,000/s to a consumer that handles 15,000/s.
            (
                "producers.p.key=tenant_id producers.p.reserve.acme=0 groups.g.capacity=15k",
                300_000.0,
            ),
            // The group keeps up for 5 s, and is then stopped for 15.
            ("groups.g.capacity=100k events.e={at='5s',set.groups.g.consumers=0}", 750_000.0),
        ] {
            let scenario = overload(set);
            let least = least_waiting(&scenario, 0, scenario.duration);
            assert!((0.8 * waiting..waiting).contains(&least), "{least} with {set}");

            let found = outgrowing(&scenario, waiting as u64).expect(set);
            let cut_short = Scenario { duration: found.at, memory_limit: found.bytes, ..scenario };
            assert!(matches!(simulate(&cut_short), Err(SimError::OutOfMemory(_))), "{set}");
        }
    }

    #[test]
    fn whatever_keeps_a_backlog_down_is_allowed_for() {
        for set in [
            "groups.g.workers=20",
            "groups.g.tenant_costs.acme=0.01 producers.p.tenants.shares.acme=1",
            "groups.g.slow_consumers={0=0.05,1=0.05,2=0.05,3=0.05}",
            "groups.g.consumers=1 groups.g.capacity=20k groups.g.autoscaler={max=4,startup_time='0s'}",
            "events.e={at='1s',set.groups.g.capacity='20k'}",
            "events.e={at='1s',set.producers.p.rate=100}",
            "events.e={at='1s',throttle={limit=100,excess='drop'}}",
            "producers.p.key=tenant_id groups.g.capacity=15k producers.p.salt={buckets=99}",
            "topics.t.config={retention.ms=1000,segment.ms=1000,log.retention.check.interval.ms=1000}",
            "topics.t.config={retention.bytes=1,segment.ms=1000,log.retention.check.interval.ms=1000}",
        ] {
            let scenario = overload(set);
            let at = horizon(&scenario, 0);
            let least = least_waiting(&scenario, 0, at);
            let scenario = Scenario { duration: at, ..scenario };
            let observed = simulate(&scenario).unwrap();
            let lag = RunResult::new(scenario, observed).metric("lag").unwrap();
            assert!(least <= lag, "{least} were foreseen and {lag} wait with {set}");
        }
    }
}
