//! Partitions that draw on the same capacities, followed through one phase.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cleaner::Cleaner;
use super::cost::{self, Cost, Mix, Serial};
use super::course::{Course, Lost};
use super::queue::Queue;
use super::senders::Sender;
use super::share::{Claim, Grant, Sharer, UNUSED};
use super::supply::Spans;
use crate::model::{GroupId, Retention, Setup, TopicId};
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

/// The backlogs of one consumer, or of one group, summed at every step.
pub struct Total {
    pub stations: Vec<usize>,
    pub is_group: bool,
    pub course: Course,
}

impl Station {
    pub fn input(&self, rates: &[f64]) -> f64 {
        self.feeds.iter().map(|&(feed, part)| rates[feed] * part).sum()
    }

    pub fn retention<'a>(&self, setup: &'a Setup) -> &'a Retention {
        &setup.topics[self.topic].retention
    }

    /// Notes in the log alone records that were handled as they came.
    pub fn pass(&mut self, setup: &Setup, records: f64, times: (f64, f64)) {
        let (bytes, rules) = (self.mix.record_bytes, self.retention(setup));
        let queue = Rc::make_mut(&mut self.queue);
        queue.segments.append(records, bytes, times, rules);
        queue.segments.forget_closed();
        queue.is_overtaken &= self.consumer.is_none();
    }

    /// Moves its backlog on by one step. Returns when that outgrew retention, and whether by size.
    fn follow(
        &mut self,
        setup: &Setup,
        (input, output): (f64, f64),
        (from, to): (f64, f64),
    ) -> Option<(f64, bool)> {
        let rules = self.retention(setup);
        let size_limit = rules.bytes.map(|bytes| bytes as f64);
        let queue = Rc::make_mut(&mut self.queue);
        let bytes_before = size_limit.map(|_| queue.bytes());
        queue.push(&self.mix, input * (to - from), (from, to), rules);
        let time_limit = rules.time.map_or(f64::INFINITY, seconds);
        let too_old = queue.serve(output, (from, to), time_limit).map(|at| (at, false));
        let too_large = size_limit.zip(bytes_before).and_then(|(limit, before)| {
            let part =
                if before > limit { 0.0 } else { (limit - before) / (queue.bytes() - before) };
            (before.max(queue.bytes()) > limit).then_some((from + (to - from) * part, true))
        });
        too_old.into_iter().chain(too_large).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Whether its backlog is half as old or half as large as retention allows.
    fn nears_retention(&self, setup: &Setup, now: f64) -> bool {
        let rules = self.retention(setup);
        let age = self.queue.oldest_at().map_or(0.0, |at| now - at);
        rules.time.is_some_and(|most| 2.0 * age > seconds(most))
            || rules.bytes.is_some_and(|most| 2.0 * self.queue.bytes() > most as f64)
    }

    fn head(&self) -> &Rc<Mix> {
        self.queue.head().map_or(&self.mix, |(mix, _)| mix)
    }
}

pub struct Cluster<'a> {
    setup: &'a Setup,
    senders: &'a [Sender],
    pub stations: Vec<Station>,
    pub courses: Vec<Course>,
    /// Filled in by `run`.
    pub totals: Vec<Total>,
    /// Each station's claim, and the records that it was worked out for.
    claims: Vec<Claim>,
    costs: Vec<(Rc<Mix>, Cost)>,
    capacities: Vec<f64>,
    binds: Vec<Bind>,
    /// A capacity's index, by its kind and its owner: a consumer, a station or nobody.
    indices: FxHashMap<(Bind, usize), usize>,
    sharer: Sharer,
    /// For each consumer: the records in a byte of each of its partitions that has any, summed.
    records_in_bytes: FxHashMap<usize, f64>,
    /// Each station's next retention check and its latest loss, kept to spare each step a buffer.
    checks: Vec<(f64, Lost)>,
}

impl<'a> Cluster<'a> {
    pub fn new(setup: &'a Setup, senders: &'a [Sender], stations: Vec<Station>, from: f64) -> Self {
        let course = |station: &Station| Course::starting(station.queue.records(), from);
        let mut records_in_bytes = FxHashMap::default();
        for station in stations.iter().filter(|it| it.mix.record_bytes > 0.0) {
            if let Some((consumer, _)) = station.consumer {
                *records_in_bytes.entry(consumer).or_default() += 1.0 / station.mix.record_bytes;
            }
        }
        // A broker shares by bytes, and the claims of a cluster must all have one measure.
        if stations.iter().any(|it| it.broker.is_some()) {
            records_in_bytes.clear();
        }
        let mut cluster = Cluster {
            records_in_bytes,
            setup,
            senders,
            courses: stations.iter().map(course).collect(),
            totals: Vec::new(),
            checks: vec![Default::default(); stations.len()],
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

    pub fn run(&mut self, spans: &Spans, cleaner: &Cleaner) {
        let (from, mut now) = (cleaner.from, cleaner.from);
        self.totals = self.totals(from);
        for (station, (_, lost)) in self.stations.iter_mut().zip(&mut self.checks) {
            *lost = cleaner.resume(station);
        }
        self.note_losses();
        let mut inputs = vec![0.0; self.stations.len()];
        for (span, &end) in spans.ends.iter().enumerate() {
            for (input, station) in inputs.iter_mut().zip(&self.stations) {
                *input = station.input(spans.rates(span));
            }
            while now < end {
                let least = if inputs.len() > SMALL_CLUSTER { (now - from) / 50.0 } else { 0.0 };
                now = self.step(&inputs, now, ((now + least).next_up().min(end), end), cleaner);
            }
        }
    }

    /// One for each working consumer, and one for each group whose consumers share a downstream.
    fn totals(&self, from: f64) -> Vec<Total> {
        let mut sets: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, station) in self.stations.iter().enumerate() {
            let Some((place, _)) = station.consumer else { continue };
            sets.entry((station.group, Some(place))).or_default().push(index);
            if self.setup.groups[station.group].downstream.is_some() {
                sets.entry((station.group, None)).or_default().push(index);
            }
        }
        let total = |((_, place), stations): ((_, Option<_>), Vec<usize>)| {
            let lag = stations.iter().map(|&index| self.courses[index].lag).sum();
            Total { stations, is_group: place.is_none(), course: Course::starting(lag, from) }
        };
        sets.into_iter().filter(|(_, stations)| stations.len() > 1).map(total).collect()
    }

    /// Goes on at constant rates until some backlog or stretch of one runs out, within the bounds,
    /// or until retention could take something.
    fn step(
        &mut self,
        inputs: &[f64],
        now: f64,
        (earliest, latest): (f64, f64),
        cleaner: &Cleaner,
    ) -> f64 {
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
        next = next.max(earliest);
        for (index, station) in self.stations.iter().enumerate() {
            let Grant { rate, held_by } = grants[index];
            let check = held_by.map(|_| cleaner.next_check(station, (inputs[index], rate), now));
            self.checks[index].0 = check.unwrap_or(f64::INFINITY);
            next = next.min(self.checks[index].0.max(now.next_up()));
        }

        for (index, station) in self.stations.iter_mut().enumerate() {
            let (grant, input, course) = (grants[index], inputs[index], &mut self.courses[index]);
            let offered = course.lag + input * (next - now);
            match grant.held_by.map(|capacity| &self.binds[capacity]) {
                None => station.pass(self.setup, offered, (now, next)),
                Some(bind) => {
                    let (rates, times) = ((input, grant.rate), (now, next));
                    let outgrew = station.follow(self.setup, rates, times);
                    course.outgrew_retention = course.outgrew_retention.or(outgrew);
                    course.nears_retention |= station.nears_retention(self.setup, next);
                    let is_peak = course.advance(station.queue.records(), rates, times);
                    if (is_peak || course.bind.is_none()) && course.bind.as_ref() != Some(bind) {
                        course.bind = Some(bind.clone());
                    }
                }
            }
            course.busy_s += (offered - course.lag) * self.costs[index].1.seconds;
        }
        for Total { stations, course, .. } in &mut self.totals {
            let (mut lag, mut input, mut output) = (0.0, 0.0, 0.0);
            for &index in stations.iter() {
                lag += self.courses[index].lag;
                (input, output) = (input + inputs[index], output + grants[index].rate);
            }
            course.advance(lag, (input, output), (now, next));
        }

        if self.checks.iter().any(|&(check, _)| check <= next) {
            let rate = |is_behind: bool| -> f64 {
                let grants = grants.iter().filter(|grant| grant.held_by.is_some() == is_behind);
                grants.map(|grant| grant.rate).sum()
            };
            let quiet = if rate(true) > 0.0 { rate(false) / rate(true) } else { 0.0 };
            for (station, (check, lost)) in self.stations.iter_mut().zip(&mut self.checks) {
                if *check <= next {
                    *lost = cleaner.check(station, quiet, next);
                }
            }
            self.note_losses();
        }
        next
    }

    fn note_losses(&mut self) {
        for Total { stations, course, .. } in &mut self.totals {
            let lag = stations.iter().map(|&index| self.stations[index].queue.records()).sum();
            course.lose(stations.iter().map(|&index| self.checks[index].1).sum(), lag);
        }
        for (index, (_, lost)) in self.checks.iter_mut().enumerate() {
            self.courses[index].lose(std::mem::take(lost), self.stations[index].queue.records());
        }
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
            // Workers stand in line there, so a consumer gets a share for each of them.
            claim.size *= self.records_in_bytes.get(&consumer).map_or(1.0, |sum| sum / workers);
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
