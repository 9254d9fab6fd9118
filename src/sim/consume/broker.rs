//! Records on their way from a broker with a byte limit.
//!
//! A client fetches from each broker separately, so a slow one holds up only its own partitions.
//! Each of them takes turns in the broker's queue, and a fetch finds only what has come through.

use super::fetch::Fetcher;
use super::rate_limits::BrokerQueue;
use super::{Cluster, GroupPartition, Rules};
use crate::sim::fast_path::FastPath;
use crate::sim::store::Cursor;
use crate::units::Nanos;

/// What a partition's leader has sent to its owner.
#[derive(Default)]
pub struct BrokerState {
    /// A broker with no byte limit has sent every record, and this is then `u64::MAX`.
    pub sent: u64,
    transfer: Option<Box<Transfer>>,
}

impl BrokerState {
    #[inline(always)]
    pub fn is_limited(&self) -> bool {
        self.transfer.is_some()
    }
}

/// One partition's progress with a limited broker.
struct Transfer {
    queue: BrokerQueue,
    step: Step,
    /// The size of the records that are sent and not yet fetched.
    bytes_ahead: u64,
    /// What is left of its last turn.
    bytes_in_hand: u64,
    cursor: Cursor,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// The log has no further record.
    Idle,
    /// The client will ask for the next record when that can be fetched.
    Asking,
    /// The client is waiting for its turn at the broker to end.
    Queued,
    /// A whole fetch is waiting for the client.
    Full,
}

impl Fetcher {
    /// When a partition next asks its broker, or is answered.
    #[inline]
    pub fn next_transfer(&self) -> Nanos {
        self.transfers.next_time()
    }

    /// The group calls this when leaders or their limits may have changed.
    pub fn follow_leaders(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let changes = self.partitions.iter().filter_map(|&index| {
            let partition = &cluster.partitions[index];
            let queue = cluster.limits.queue_of(partition.log);
            let link = self.links.to(cluster.limits.leader_of(partition.log, rules));
            let before = partition.broker.transfer.as_ref().map(|it| it.queue);
            ((queue, link) != (before, partition.fetch.link)).then_some((index, queue, link))
        });
        let changes: Vec<_> = changes.collect();
        if !changes.is_empty() {
            // What was answered before the change is not held up by it.
            self.catch_up(now, rules, cluster);
        }
        for (index, queue, link) in changes {
            let partition = &mut cluster.partitions[index];
            self.start_transfer(index, partition, queue);
            let former = std::mem::replace(&mut partition.fetch.link, link);
            if link != former && rules.client.queue().is_none() {
                // A partition that is new to a fetch session comes last in it.
                self.move_to_back(partition);
            }
            self.links.get(former).awaited.remove(partition.fetch.seat, index);
            self.read_from(index, now + rules.round_trip, rules, cluster);
        }
    }

    /// Has the fetches of each partition that has no leader wait until it has one.
    pub fn await_leaders(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        self.catch_up(now, rules, cluster);
        for index in self.partitions.clone() {
            let partition = &cluster.partitions[index];
            let served = cluster.logs[partition.log].leaderless_until;
            if served.max(partition.fetch.readable_from) > now && !partition.is_revoked() {
                self.read_from(index, now + rules.round_trip, rules, cluster);
            }
        }
    }

    /// No fetch finds a record of the partition before `time`, nor while it has no leader.
    pub(super) fn read_from(
        &mut self,
        index: usize,
        time: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) {
        let partition = &mut cluster.partitions[index];
        partition.fetch.readable_from = time.max(cluster.logs[partition.log].leaderless_until);
        self.await_afresh(index, rules, cluster);
    }

    /// The consumer calls this when the partition's fetch offset has jumped.
    pub fn restart_transfer(&mut self, index: usize, partition: &mut GroupPartition) {
        let queue = partition.broker.transfer.take().map(|it| it.queue);
        self.transfers.retain(|other| other != index);
        self.start_transfer(index, partition, queue);
    }

    /// The partition gives up any place in a queue, and keeps what an earlier transfer has brought.
    pub fn start_transfer(
        &mut self,
        index: usize,
        partition: &mut GroupPartition,
        queue: Option<BrokerQueue>,
    ) {
        if partition.broker.transfer.is_some() {
            self.transfers.retain(|other| other != index);
        }
        let earlier =
            partition.broker.transfer.take().map(|it| (partition.broker.sent, it.bytes_ahead));
        let (sent, bytes_ahead) = earlier.unwrap_or((partition.fetch.offset, 0));
        partition.broker.sent = if queue.is_some() { sent } else { u64::MAX };
        partition.broker.transfer = queue.map(|queue| {
            let (step, cursor) = (Step::Idle, Cursor::default());
            Box::new(Transfer { queue, step, bytes_ahead, bytes_in_hand: 0, cursor })
        });
    }

    /// Has an idle partition ask at `now`, if its log has grown.
    #[inline]
    pub(super) fn wake_transfer(&mut self, index: usize, now: Nanos, cluster: &mut Cluster) {
        let partition = &mut cluster.partitions[index];
        if partition.broker.sent < cluster.logs[partition.log].end() {
            self.ask_after(Step::Idle, index, partition, now);
        }
    }

    /// A fetch at `now` has taken `bytes` of the partition, which makes room for more.
    #[inline(always)]
    pub(super) fn note_fetched(
        &mut self,
        index: usize,
        partition: &mut GroupPartition,
        bytes: u64,
        now: Nanos,
    ) {
        if let Some(transfer) = &mut partition.broker.transfer {
            transfer.bytes_ahead -= bytes;
            self.ask_after(Step::Full, index, partition, now);
        }
    }

    #[inline(never)]
    fn ask_after(&mut self, step: Step, index: usize, partition: &mut GroupPartition, now: Nanos) {
        if let Some(transfer) = partition.broker.transfer.as_mut().filter(|it| it.step == step) {
            transfer.step = Step::Asking;
            self.transfers.add(now, index as u64);
        }
    }

    /// Does what is due at [`Fetcher::next_transfer`]. Consumers must call it in time order.
    pub fn transfer(&mut self, rules: &Rules, cluster: &mut Cluster) {
        let now = self.next_transfer();
        while self.next_transfer() == now {
            let index = self.transfers.first();
            match take_turn(index, now, rules, cluster) {
                Some(due) => self.transfers.put_off_first(due),
                None => _ = self.transfers.remove_first(),
            }
            let link = cluster.partitions[index].fetch.link;
            let is_soonest = self.links.get(link).is_answered_at_once(rules);
            self.await_next(index, rules, cluster);
            if !(is_soonest && FastPath::KnownFill.is_on()) {
                self.links.get(link).wait_for_bytes(rules, cluster);
            }
        }
    }
}

/// Sends what the partition has bytes in hand for, and returns when it is next due.
///
/// Consumers fetch by bytes, so every turn is of one size, that of the largest record.
fn take_turn(index: usize, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> Option<Nanos> {
    let GroupPartition { log, broker: BrokerState { sent, transfer }, .. } =
        &mut cluster.partitions[index];
    let transfer = transfer.as_mut().expect("only a partition with a transfer is due");
    let (log, turn) = (&cluster.logs[*log], cluster.catalog.largest_record);
    if transfer.step == Step::Queued {
        transfer.bytes_in_hand += turn;
    }
    let due;
    (transfer.step, due) = loop {
        if *sent == log.end() {
            break (Step::Idle, None);
        }
        let next = log.next_kept(*sent);
        let record = log.entry(next, &mut transfer.cursor).record;
        let arrival = record.appended + rules.delay;
        let bytes = cluster.catalog.bytes_of(record);
        let ahead = transfer.bytes_ahead + bytes;
        if arrival > now {
            break (Step::Asking, Some(arrival));
        } else if ahead > rules.fetch().partition_bytes.max(bytes) {
            break (Step::Full, None);
        } else if transfer.bytes_in_hand < bytes {
            break (Step::Queued, Some(cluster.limits.send(transfer.queue, turn, now)));
        }
        (transfer.bytes_in_hand, transfer.bytes_ahead) = (transfer.bytes_in_hand - bytes, ahead);
        *sent = next + 1;
    };
    due
}
