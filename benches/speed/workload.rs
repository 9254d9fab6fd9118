//! The parts of workload W1 that do not depend on the engine, shared so that
//! the yardsticks differ only in how they schedule and deliver events.

use std::collections::VecDeque;

use hdrhistogram::Histogram;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp;

pub const PARTITIONS: usize = 24;
const ARRIVAL_RATE: f64 = 120_000.0;
const SERVICE_RATE: f64 = 8_000.0;
const HOT_SHARE: f64 = 0.45;
const OTHER_TENANTS: u32 = 10_000;
const OPEN_ORDERS: u32 = 50_000;
const EVENTS_PER_ORDER: u8 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    /// Variant A.
    Tenant,
    /// Variant B.
    Order,
}

fn partition_of(prefix: &str, n: u32) -> u8 {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(n).as_bytes();
    let len = prefix.len() + digits.len();
    let mut key = [0; 24];
    key[..prefix.len()].copy_from_slice(prefix.as_bytes());
    key[prefix.len()..len].copy_from_slice(digits);
    ((murmur2::murmur2(&key[..len], murmur2::KAFKA_SEED) & 0x7fff_ffff) % PARTITIONS as u32) as u8
}

#[derive(Clone, Copy)]
pub struct Record {
    pub created: f64,
    pub order: u32,
    pub seq: u8,
    pub partition: u8,
}

struct Order {
    id: u32,
    next_seq: u8,
    partition: u8,
}

/// The producer side: the pool of open orders.
pub struct Workload {
    key: Key,
    rng: Xoshiro256PlusPlus,
    gap: Exp<f64>,
    tenant_partition: Vec<u8>,
    open: Vec<Order>,
    next_id: u32,
}

impl Workload {
    pub fn new(key: Key) -> Self {
        let mut w = Self {
            key,
            rng: Xoshiro256PlusPlus::seed_from_u64(1),
            gap: Exp::new(ARRIVAL_RATE).unwrap(),
            tenant_partition: (0..=OTHER_TENANTS).map(|t| partition_of("tenant-", t)).collect(),
            open: Vec::new(),
            next_id: 0,
        };
        w.open = (0..OPEN_ORDERS).map(|_| w.new_order()).collect();
        w
    }

    fn new_order(&mut self) -> Order {
        let id = self.next_id;
        self.next_id += 1;
        let hot = self.rng.random_bool(HOT_SHARE);
        let tenant = if hot { 0 } else { self.rng.random_range(1..=OTHER_TENANTS) };
        let partition = match self.key {
            Key::Tenant => self.tenant_partition[tenant as usize],
            Key::Order => partition_of("order-", id),
        };
        Order { id, next_seq: 0, partition }
    }

    #[inline]
    pub fn gap(&mut self) -> f64 {
        self.rng.sample(self.gap)
    }

    #[inline]
    pub fn record(&mut self, now: f64) -> Record {
        let slot = self.rng.random_range(0..OPEN_ORDERS) as usize;
        let o = &mut self.open[slot];
        let record = Record { created: now, order: o.id, seq: o.next_seq, partition: o.partition };
        o.next_seq += 1;
        if o.next_seq == EVENTS_PER_ORDER {
            self.open[slot] = self.new_order();
        }
        record
    }
}

/// The consumer side: one queue and one serial consumer per partition.
/// The record at the front of a queue is the one in service.
pub struct Consumers {
    rng: Xoshiro256PlusPlus,
    service: Exp<f64>,
    queues: [VecDeque<Record>; PARTITIONS],
    /// Next expected sequence number, by order id (ids are dense).
    expected: Vec<u8>,
    violations: u64,
    latency_us: Histogram<u64>,
    lag: Vec<[usize; PARTITIONS]>,
}

impl Default for Consumers {
    fn default() -> Self {
        Self {
            rng: Xoshiro256PlusPlus::seed_from_u64(2),
            service: Exp::new(SERVICE_RATE).unwrap(),
            queues: Default::default(),
            expected: Vec::new(),
            violations: 0,
            latency_us: Histogram::new_with_max(1 << 40, 3).unwrap(),
            lag: Vec::new(),
        }
    }
}

impl Consumers {
    /// Queues a record. Returns its service time if the consumer was idle.
    #[inline]
    pub fn append(&mut self, record: Record) -> Option<f64> {
        let queue = &mut self.queues[record.partition as usize];
        queue.push_back(record);
        (queue.len() == 1).then(|| self.rng.sample(self.service))
    }

    /// Finishes the record in service. Returns the next one's service time, if any.
    #[inline]
    pub fn complete(&mut self, partition: u8, now: f64) -> Option<f64> {
        let queue = &mut self.queues[partition as usize];
        let record = queue.pop_front().unwrap();
        self.latency_us.saturating_record(((now - record.created) * 1e6) as u64);
        let order = record.order as usize;
        if order >= self.expected.len() {
            self.expected.resize(order + 4096, 0);
        }
        self.violations += u64::from(self.expected[order] != record.seq);
        self.expected[order] = record.seq + 1;
        (!queue.is_empty()).then(|| self.rng.sample(self.service))
    }

    pub fn sample_lag(&mut self) {
        self.lag.push(std::array::from_fn(|p| self.queues[p].len()));
    }

    /// Records produced so far.
    pub fn records(&self) -> u64 {
        assert_eq!(self.violations, 0);
        self.latency_us.len() + self.queues.iter().map(|queue| queue.len() as u64).sum::<u64>()
    }
}
