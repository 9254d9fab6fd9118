//! What the arithmetic does not see in a scenario, so that nobody takes it for the whole story.

use indexmap::IndexSet;

use super::cluster::Bind;
use super::fluid::Fluid;
use super::spread::lasting_orders;
use super::supply::swings;
use super::{cost, senders};
use crate::model::*;
use crate::units::{format, seconds};

const ALWAYS: [&str; 2] = [
    "Queueing: chance bursts, producers' batches and fetches in turn make records wait even on a partition that keeps up.",
    "Order and duplicates: only a run can count them.",
];

pub fn omissions(scenario: &Scenario, fluid: &Fluid) -> Vec<String> {
    let found = particular(scenario, fluid).into_iter().map(|it| it.words(&scenario.setup));
    let mut omissions: Vec<_> = found.collect::<IndexSet<_>>().into_iter().collect();
    let last = fluid.forecast();
    let swings = |producer| swings(producer, scenario.duration);
    if last.phase.setup.producers.iter().any(swings)
        && last.group_partitions.iter().any(|group_partition| group_partition.course.peak > 0.0)
    {
        omissions
            .push("Swings after the run: the last rates are the mean of the last cycle.".into());
    }
    omissions.extend(ALWAYS.map(String::from));
    omissions
}

/// Whether a run's lag can differ from the arithmetic's by chance alone.
pub fn is_exact(scenario: &Scenario, fluid: &Fluid) -> bool {
    let groups = || scenario.setups().flat_map(|(_, setup)| &setup.groups);
    let used = scenario.shared_mechanisms() | groups().map(Group::mechanisms).collect();
    used.iter().all(|it| matches!(treatment(it), Treatment::Exact))
        && !groups().any(may_overrun)
        && particular(scenario, fluid).is_empty()
        && !fluid.nears_retention()
        && !super::sending::may_hold_back(fluid, 0..fluid.group_partitions.len())
}

/// What the arithmetic does with a mechanism.
enum Treatment {
    /// It is worked out, or it cannot change lag.
    Exact,
    /// It is worked out at its mean, which a run can miss on either side.
    Averaged,
    /// It is left out or estimated, as these sentences say.
    LeftOut(&'static [&'static str]),
    Hazard(Hazard),
}

fn treatment(mechanism: Mechanism) -> Treatment {
    use Mechanism::*;
    use Treatment::{Averaged, Exact, LeftOut};
    const REBALANCES: &str = "Rebalances of a consumer group: partitions change hands at once here, with no pause and no replay, and a run may give them to other consumers";
    match mechanism {
        RandomSalt | MixedHashes | PlacementByOrder | SeveralProducers | BrokerLimit
        | RetryInPlace | RetryTopic | OrderedDispatch | UnorderedWork | PoolInBatches
        | CommitAfterPoll | CommitBeforeBatch | CommitWait | BatchTime | LongTail | Downstream
        | SharedSink | Throttle | RouteChange | JoinedInputs => Exact,
        // A custom partitioner's spread of orders is only sampled.
        Keyless | CustomPartitioner | Pauses | UnevenCosts | Stalls => Averaged,
        Trace | ColumnKey => LeftOut(&["The rows of a trace"]),
        TenantRhythm | FixedOrders | SharedOrders => Averaged,
        RandomCrashes => LeftOut(&["Random crashes, with their rebalances"]),
        Failures => LeftOut(&["Runs of failures: retries count at their mean cost"]),
        UncommittedLimit => LeftOut(&["Pauses at the limit on uncommitted records"]),
        Compaction => LeftOut(&["Compaction, which can take superseded records from a backlog"]),
        OffsetExpiry => Treatment::Hazard(Hazard::ExpiredOffsets),
        FetchWait => LeftOut(&["Waiting for fetch.min.bytes"]),
        Merger => LeftOut(&["Waiting in the merger"]),
        PartitionsAdded => LeftOut(&[
            REBALANCES,
            "Metadata refresh: producers and groups use new partitions at once here",
        ]),
        Scaling | CrashOrPause | Reassignment => LeftOut(&[REBALANCES]),
        RollingRestart => LeftOut(&["The rolling restart, with its rebalances"]),
        NewSettings => LeftOut(&[
            "The time that new poll settings take to reach every consumer: here they apply at once",
        ]),
        Coalescing => LeftOut(&[
            "Coalescing is an estimate: the records that wait and can be merged are taken to end as one",
        ]),
        Barrier => LeftOut(&[
            "The barrier: the events that it holds back go straight to the new route here",
        ]),
        GradualMigration => {
            LeftOut(&["The migration's course: the old route's share is taken to fall evenly"])
        }
        Emit => LeftOut(&[
            "Waves and replays between stages: each is sized for the input that it gets while no stage before it is behind",
        ]),
        Transactions => LeftOut(&["The wait of read_committed readers for open transactions"]),
        ShareGroup | KeyShared | MessageGroups | Redelivery => LeftOut(&[
            "The course of a backlog, and what a failure or a change of members costs: this delivery has only its ceiling here",
        ]),
        BrokerRestart => Treatment::Hazard(Hazard::BrokerRestart),
        EndlessPoison => Treatment::Hazard(Hazard::Poison),
        Autoscaler => Treatment::Hazard(Hazard::Autoscaler),
        LockedDispatch => Treatment::Hazard(Hazard::Locks),
    }
}

/// Something that could make a run's lag differ from the arithmetic's by more than chance.
enum Omission {
    /// A mechanism, with the group whose setting it is.
    Mechanism(&'static str, Option<GroupId>),
    Stickiness,
    LongOrders,
    LargeOrders {
        rate: f64,
        seconds: f64,
    },
    FullPool,
    SharedLimit,
    SegmentEnds,
    SmallFetches,
    FastSwings {
        seconds: f64,
    },
}

impl Omission {
    fn words(&self, setup: &Setup) -> String {
        let Nouns { tenant, order } = &setup.nouns;
        match *self {
            Self::Mechanism(text, None) => format!("{text}."),
            Self::Mechanism(text, Some(id)) => format!("{text} (group {}).", setup.groups[id].name),
            Self::Stickiness => "Stickiness: records without a key reach the partitions in bursts, and are even only on average.".into(),
            Self::LongOrders => format!("Where long {order:#} land: that depends on their numbers and {tenant:#}, so a run may put them on other partitions."),
            Self::LargeOrders { rate, seconds } => format!(
                "Large {order:#}: one sends {} for {}, all to one partition, but here they spread evenly.",
                format::rate(rate),
                format::duration(seconds)
            ),
            Self::FullPool => "A full pool: records that wait for their turn can hold up the consumer's other partitions.".into(),
            Self::SharedLimit => "Who gets what of a full downstream or broker: workers are taken to share it equally, or partitions where a broker has a limit.".into(),
            Self::SegmentEnds => "Where segments and fetches end: that can move a loss, and the lag that it leaves, by a tenth.".into(),
            Self::SmallFetches => "Small fetches: each is taken to bring records of all of a consumer's partitions, so one with a backlog on only some waits more.".into(),
            Self::FastSwings { seconds } => {
                format!("Swings of the rate within {}, which are averaged.", format::duration(seconds))
            }
        }
    }
}

fn particular(scenario: &Scenario, fluid: &Fluid) -> Vec<Omission> {
    let mut found = Vec::new();
    found.extend(scenario.step_mechanisms().flat_map(|(_, used)| left_out(used, None)));
    for (_, setup) in scenario.setups() {
        found.extend(left_out(setup.shared_mechanisms(), None));
        for (id, group) in setup.groups.iter().enumerate() {
            found.extend(left_out(group.mechanisms(), Some(id)));
            let waits = |producer: &Producer| {
                cost::request_share(group, producer.record_bytes.into()) - cost::commit_share(group)
            };
            let waits_much = setup.producers.iter().any(|producer| waits(producer) > 0.02);
            found.extend(waits_much.then_some(Omission::SmallFetches));
        }
        let senders = fluid.senders.iter().filter(|sender| sender.share(setup) > 0.0);
        found.extend(senders.filter_map(|it| of_sender(it, setup, seconds(scenario.duration))));
    }
    for course in fluid
        .run()
        .iter()
        .flat_map(|stage| &stage.group_partitions)
        .map(|group_partition| &group_partition.course)
    {
        match course.bind {
            Some(Bind::Serial(_)) => found.push(Omission::FullPool),
            Some(Bind::Downstream(_) | Bind::Broker(_)) => found.push(Omission::SharedLimit),
            _ => {}
        }
        found.extend((course.lost.total() > 0.0).then_some(Omission::SegmentEnds));
    }
    found.extend(fluid.averaged_over.map(|seconds| Omission::FastSwings { seconds }));
    found
}

fn left_out(used: Mechanisms, group: Option<GroupId>) -> impl Iterator<Item = Omission> {
    let sentences = used.iter().flat_map(|mechanism| match treatment(mechanism) {
        Treatment::LeftOut(sentences) => sentences,
        Treatment::Exact | Treatment::Averaged | Treatment::Hazard(_) => &[],
    });
    sentences.map(move |text| Omission::Mechanism(text, group))
}

/// A setting under which a run can go quite another way than the arithmetic.
#[derive(Clone, Copy)]
pub enum Hazard {
    Overrun,
    Poison,
    Autoscaler,
    Locks,
    BrokerRestart,
    ExpiredOffsets,
    UnfilledFetches,
}

impl Hazard {
    /// Whether the group can handle more or less than its settings say, even while it keeps up.
    pub fn changes_capacity(self) -> bool {
        match self {
            Hazard::Autoscaler | Hazard::Locks | Hazard::UnfilledFetches => true,
            Hazard::Overrun | Hazard::Poison | Hazard::BrokerRestart | Hazard::ExpiredOffsets => {
                false
            }
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Hazard::Overrun => {
                "a full poll can outlast max.poll.interval.ms, and in the rebalance loop that follows nothing may get done"
            }
            Hazard::Poison => {
                "poison is retried for ever, so it never finishes and can stop its partition or key for good"
            }
            Hazard::BrokerRestart => {
                "a broker restarts, so producers may hold records back and then send them at once, or give up on them"
            }
            Hazard::Autoscaler => "an autoscaler changes the number of consumers",
            Hazard::ExpiredOffsets => {
                "the committed offsets can expire while it is empty, and it then starts where auto.offset.reset says"
            }
            Hazard::UnfilledFetches => {
                "fetch.min.bytes is more than max.partition.fetch.bytes, so a fetch can wait out fetch.max.wait.ms however long the backlog"
            }
            Hazard::Locks => "workers that wait for a lock are held, so the pool may do far less",
        }
    }
}

pub fn warning(group: &Group, why: &str) -> String {
    format!("Only a run can tell: in group {}, {why}.", group.name)
}

/// The hazards of a group's own settings, and of those `shared` mechanisms that can touch it.
pub fn hazards(group: &Group, shared: Mechanisms) -> impl Iterator<Item = Hazard> {
    let used = (shared | group.mechanisms()).iter().filter_map(|it| match treatment(it) {
        // With room for only one record, no worker can wait for another.
        Treatment::Hazard(Hazard::Locks) if cost::workers(group) == 1 => None,
        Treatment::Hazard(hazard) => Some(hazard),
        Treatment::Exact | Treatment::Averaged | Treatment::LeftOut(_) => None,
    });
    let fetch = &group.fetch;
    let is_unfilled = fetch.waits_for_bytes() && fetch.awaited_bytes() > fetch.partition_bytes;
    let own = [(may_overrun(group), Hazard::Overrun), (is_unfilled, Hazard::UnfilledFetches)];
    own.into_iter().filter_map(|(holds, hazard)| holds.then_some(hazard)).chain(used)
}

fn may_overrun(group: &Group) -> bool {
    longest_poll_s(group) > seconds(group.membership.max_poll_interval)
        && (cost::workers(group) == 1 || group.commit == Commit::AfterBatch)
}

/// A full poll of the dearest records on the slowest consumer, with a stall or a pause in it.
pub fn longest_poll_s(group: &Group) -> f64 {
    let poll_s = cost::tenant_seconds(group, None) * f64::from(group.fetch.max_poll_records)
        / f64::from(cost::workers(group));
    let slowest = group.handler.slow_consumers.iter().map(|slow| slow.1).fold(1.0, f64::max);
    let dearest = group.handler.tenant_costs.iter().map(|cost| cost.1).fold(1.0, f64::max);
    let pause_s = group.pauses.map_or(0.0, |pauses| seconds(pauses.time));
    (poll_s * slowest * dearest).max(poll_s + cost::longest_extra(group) + pause_s)
}

fn of_sender(sender: &senders::Sender, setup: &Setup, duration_s: f64) -> Option<Omission> {
    let producer = &setup.producers[sender.producer];
    let by_order = match &producer.route.key {
        Key::None => return Some(Omission::Stickiness),
        Key::Weights(_) => true,
        Key::Template(parts) => {
            parts.contains(&KeyPart::Order)
                || sender.tenant().is_none()
                || producer.route.salt.as_ref().is_some_and(|salt| salt.by == SaltBy::Order)
        }
    };
    if !by_order {
        return None;
    }
    if lasting_orders(sender, setup, duration_s).is_some() {
        return Some(Omission::LongOrders);
    }
    let each = producer.rate * sender.share(setup) / sender.open_orders(setup) as f64;
    let lasts_s = producer.orders.mean_events() / each;
    let is_heavy = |group: &Group| each * cost::tenant_seconds(group, sender.tenant()) > 0.1;
    (lasts_s >= 1.0 && setup.groups.iter().any(is_heavy))
        .then_some(Omission::LargeOrders { rate: each, seconds: lasts_s })
}
