//! Partitions that draw on the same capacities, followed through one phase.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cost::{self, Cost, Mix, Serial};
use super::queue::Queue;
use super::senders::Sender;
use super::share::{Claim, Grant, Sharer, UNUSED};
use super::supply::Spans;
use crate::model::{GroupId, Setup, TopicId};
use crate::units::seconds;

/// In a larger cluster a step is at least a fiftieth of the time gone by, so that thousands of
/// partitions that drain one after another do not take a step each.
const SMALL_CLUSTER: usize = 64;

/// One group's reading of one partition, in one phase.
#[derive(Clone, PartialEq)]
pub struct Station {
    pub group: GroupId,
    pub topic: TopicId,
    /// The consumer's place among those of the cluster, and its slowness; `None` if nobody works.
    pub consumer: Option<(usize, f64)>,
    /// Its leader, if that has a limit.
    pub broker: Option<usize>,
    /// (feed, the part of it that lands here).
    pub feeds: Vec<(usize, f64)>,
    pub mix: Rc<Mix>,
    pub queue: Rc<Queue>,
}

/// What holds a partition back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bind {
    NoConsumer,
    Workers,
    Serial(Serial),
    Downstream(usize),
    Broker(usize),
}

/// What became of a station. Times are seconds of the run.
#[derive(Clone, Default)]
pub struct Outcome {
    pub lag_before: f64,
    pub lag: f64,
    pub peak: f64,
    pub peak_at: f64,
    /// When the lag first came down to nothing after its peak.
    pub drained_at: Option<f64>,
    /// How long it had a backlog, and the records handled in that time.
    pub behind_s: f64,
    pub handled_behind: f64,
    /// Of its consumer's workers.
    pub busy_s: f64,
    /// What held it back on the way to its peak, or else at first.
    pub bind: Option<Bind>,
    /// When its backlog first outgrew retention, and whether by size.
    pub first_loss: Option<(f64, bool)>,
}

impl Station {
    pub fn input(&self, rates: &[f64]) -> f64 {
        self.feeds.iter().map(|&(feed, part)| rates[feed] * part).sum()
    }

    pub fn retention_s(&self, setup: &Setup) -> f64 {
        setup.topics[self.topic].retention.time.map_or(f64::INFINITY, seconds)
    }

    fn head(&self) -> &Rc<Mix> {
        self.queue.head().map_or(&self.mix, |(mix, _)| mix)
    }
}

pub struct Cluster<'a> {
    setup: &'a Setup,
    senders: &'a [Sender],
    pub stations: Vec<Station>,
    pub outcomes: Vec<Outcome>,
    /// Each station's claim, and the records that it was worked out for.
    claims: Vec<Claim>,
    costs: Vec<(Rc<Mix>, Cost)>,
    capacities: Vec<f64>,
    binds: Vec<Bind>,
    /// A capacity's index, by its kind and its owner: a consumer, a station or nobody.
    indices: FxHashMap<(Bind, usize), usize>,
    sharer: Sharer,
}

impl<'a> Cluster<'a> {
    pub fn new(setup: &'a Setup, senders: &'a [Sender], stations: Vec<Station>, from: f64) -> Self {
        let outcome = |station: &Station| {
            let lag = station.queue.records();
            Outcome { lag_before: lag, lag, peak: lag, peak_at: from, ..Outcome::default() }
        };
        let mut cluster = Cluster {
            setup,
            senders,
            outcomes: stations.iter().map(outcome).collect(),
            stations,
            claims: Vec::new(),
            costs: Vec::new(),
            capacities: Vec::new(),
            binds: Vec::new(),
            indices: FxHashMap::default(),
            sharer: Sharer::default(),
        };
        (cluster.claims, cluster.costs) =
            (0..cluster.stations.len()).map(|index| cluster.claim(index)).unzip();
        cluster
    }

    /// Whether nothing waits, and nothing will even when every feed is at its highest.
    pub fn keeps_up(&mut self, peak_rates: &[f64]) -> bool {
        self.stations.iter().all(|station| station.queue.records() == 0.0)
            && self.grants(peak_rates).iter().all(|grant| grant.held_by.is_none())
    }

    /// What each station gets if nothing waits and the feeds have these rates.
    pub fn grants(&mut self, rates: &[f64]) -> &[Grant] {
        for (claim, station) in self.claims.iter_mut().zip(&self.stations) {
            claim.wanted = station.input(rates);
        }
        self.sharer.share(&self.claims, &self.capacities)
    }

    pub fn run(&mut self, spans: &Spans, from: f64) {
        let mut now = from;
        let mut inputs = vec![0.0; self.stations.len()];
        for (span, &end) in spans.ends.iter().enumerate() {
            for (input, station) in inputs.iter_mut().zip(&self.stations) {
                *input = station.input(spans.rates(span));
            }
            while now < end {
                let least = if inputs.len() > SMALL_CLUSTER { (now - from) / 50.0 } else { 0.0 };
                now = self.step(&inputs, now, (now + least).next_up().min(end), end);
            }
        }
    }

    /// Goes on at constant rates until some backlog or stretch of one runs out, within the bounds.
    fn step(&mut self, inputs: &[f64], now: f64, earliest: f64, latest: f64) -> f64 {
        for (index, &input) in inputs.iter().enumerate() {
            if !Rc::ptr_eq(self.stations[index].head(), &self.costs[index].0) {
                (self.claims[index], self.costs[index]) = self.claim(index);
            }
            let waits = self.stations[index].queue.records() > 0.0;
            self.claims[index].wanted = if waits { f64::INFINITY } else { input };
        }
        let grants = self.sharer.share(&self.claims, &self.capacities);
        let mut next = latest;
        for ((station, grant), input) in self.stations.iter().zip(grants).zip(inputs) {
            match station.queue.head() {
                Some((mix, records)) if !Rc::ptr_eq(mix, &station.mix) => {
                    next = next.min(now + records / grant.rate);
                }
                Some((_, records)) if grant.rate > *input => {
                    next = next.min(now + records / (grant.rate - input));
                }
                _ => {}
            }
        }
        let next = next.max(earliest);
        for (index, station) in self.stations.iter_mut().enumerate() {
            let (grant, input, outcome) = (grants[index], inputs[index], &mut self.outcomes[index]);
            let handled = match grant.held_by {
                None => input * (next - now),
                Some(capacity) => {
                    let bind = &self.binds[capacity];
                    outcome.follow(station, self.setup, (input, grant.rate), (now, next), bind)
                }
            };
            outcome.busy_s += handled * self.costs[index].1.seconds;
        }
        next
    }

    fn claim(&mut self, index: usize) -> (Claim, (Rc<Mix>, Cost)) {
        let Station { group, consumer, broker, .. } = self.stations[index];
        let (group, mix) = (&self.setup.groups[group], self.stations[index].head().clone());
        // Fetches give each backlogged partition about the same number of bytes.
        let mut claim = Claim { wanted: 0.0, size: mix.record_bytes.max(1.0), uses: [UNUSED; 4] };
        let Some((consumer, slowness)) = consumer else {
            claim.uses[0] = (self.capacity(Bind::NoConsumer, 0, 0.0), 1.0);
            return (claim, (mix, Cost::default()));
        };
        let cost = mix.cost(self.setup, group, slowness, self.senders);
        let uptime = cost::uptime(group);
        let workers = cost::working(group);
        claim.uses[0] = (self.capacity(Bind::Workers, consumer, workers), cost.seconds);
        if let Some((serial, seconds)) = &cost.serial {
            let owner = if matches!(serial, Serial::Tenant(_)) { consumer } else { index };
            claim.uses[1] = (self.capacity(Bind::Serial(serial.clone()), owner, uptime), *seconds);
        }
        if let Some(id) = group.downstream {
            let capacity = self.setup.downstreams[id].capacity;
            claim.uses[2] = (self.capacity(Bind::Downstream(id), 0, capacity), cost.attempts);
        }
        if let Some((id, limit)) =
            broker.and_then(|id| Some((id, self.setup.brokers[id].fetch_limit?)))
        {
            claim.uses[3] = (self.capacity(Bind::Broker(id), 0, limit), mix.record_bytes);
        }
        (claim, (mix, cost))
    }

    fn capacity(&mut self, bind: Bind, owner: usize, amount: f64) -> usize {
        *self.indices.entry((bind.clone(), owner)).or_insert_with(|| {
            self.capacities.push(amount);
            self.binds.push(bind);
            self.binds.len() - 1
        })
    }
}

impl Outcome {
    /// Moves a station's backlog on by one step, and returns the records handled.
    fn follow(
        &mut self,
        station: &mut Station,
        setup: &Setup,
        (input, output): (f64, f64),
        (from, to): (f64, f64),
        bind: &Bind,
    ) -> f64 {
        let retention_s = station.retention_s(setup);
        let size_limit = setup.topics[station.topic].retention.bytes.map(|bytes| bytes as f64);
        let queue = Rc::make_mut(&mut station.queue);
        let (before, bytes_before) = (queue.records(), size_limit.map(|_| queue.bytes()));
        queue.push(&station.mix, input * (to - from), (from, to), retention_s);
        let too_old = queue.serve(output, (from, to), retention_s).map(|at| (at, false));
        let too_large = size_limit.zip(bytes_before).and_then(|(limit, before)| {
            let part =
                if before > limit { 0.0 } else { (limit - before) / (queue.bytes() - before) };
            (before.max(queue.bytes()) > limit).then_some((from + (to - from) * part, true))
        });
        let loss = too_old.into_iter().chain(too_large).min_by(|a, b| a.0.total_cmp(&b.0));
        self.first_loss = self.first_loss.or(loss);

        self.lag = queue.records();
        let mut behind_s = to - from;
        if self.lag == 0.0 && before > 0.0 {
            behind_s = behind_s.min(before / (output - input).max(0.0));
            self.drained_at.get_or_insert(from + behind_s);
        }
        self.behind_s += behind_s;
        self.handled_behind += output * behind_s;
        // Equal daily peaks differ by rounding, and the first is the one to tell.
        let is_peak = self.lag > self.peak * (1.0 + 1e-9);
        if is_peak {
            (self.peak, self.peak_at, self.drained_at) = (self.lag, to, None);
        }
        if (is_peak || self.bind.is_none()) && self.bind.as_ref() != Some(bind) {
            self.bind = Some(bind.clone());
        }
        before + input * (to - from) - self.lag
    }
}
