//! Where only a run can tell how a group fares, or by how much.

use super::cluster::Bind;
use super::cost;
use super::fluid::{Fluid, GroupPartitionFlow, Stage};
use super::holder::{Holder, holders};
use super::loss::closes_a_segment;
use super::omissions::{Hazard, hazards, longest_poll_s, warning};
use super::sizing::shared_load_of;
use super::stops::Stop;
use crate::model::*;
use crate::units::format::{long_duration, percent};
use crate::units::seconds;

/// Standard deviations within which chance decides.
const DEVIATIONS: f64 = 2.0;
/// A backlog is in doubt if something unseen could move it by this share.
const TOLERANCE: f64 = 0.15;
/// Below this load, chance makes no queue that lasts.
const SAFE_LOAD: f64 = 0.9;

pub struct Doubt {
    pub text: String,
    /// Whether the backlogs within the run are unknown too.
    pub hides_figures: bool,
    /// Whether a backlog that never drains on paper never does in a run.
    pub spares_overload: bool,
}

impl Doubt {
    /// A doubt about the outcome alone.
    pub fn new(group: &Group, why: &str) -> Doubt {
        Doubt { text: warning(group, why), hides_figures: false, spares_overload: false }
    }

    /// Something that can only make the backlogs larger.
    fn worsens(group: &Group, why: &str) -> Doubt {
        Doubt { hides_figures: true, spares_overload: true, ..Doubt::new(group, why) }
    }
}

pub fn doubts(scenario: &Scenario, fluid: &Fluid, id: GroupId, stops: &[Stop]) -> Vec<Doubt> {
    let of_stage = |stage| holders(fluid, stage, id).into_iter().map(move |holder| (stage, holder));
    let case = Case {
        fluid,
        id,
        group: &fluid.forecast().phase.setup.groups[id],
        run: fluid.run().iter().flat_map(of_stage).collect(),
        left: holders(fluid, fluid.forecast(), id),
        stops,
    };
    let (mut doubts, shared) = (Vec::<Doubt>::new(), scenario.shared_mechanisms());
    for (_, setup) in scenario.setups() {
        let group = &setup.groups[id];
        for doubt in hazards(group, shared).filter_map(|hazard| case.hazard(group, hazard)) {
            if doubts.iter().all(|known| known.text != doubt.text) {
                doubts.push(doubt);
            }
        }
    }
    doubts.extend(
        [
            case.slow_producer(),
            case.lost_members(),
            case.lasting_gaps(),
            case.compaction(),
            refused_successor(scenario, id),
            case.long_records(),
            case.held_pool(),
            case.dry_queue(),
            case.uneven_waits(),
            case.idle_during_pauses(),
        ]
        .into_iter()
        .flatten(),
    );
    if doubts.is_empty() {
        doubts.extend(case.unsettled().or_else(|| case.chance()).or_else(|| case.late_stop()));
    }
    doubts
}

/// The old session ends up to a heartbeat before its timeout, by when the last one was sent.
fn refused_successor(scenario: &Scenario, id: GroupId) -> Option<Doubt> {
    let is_close = |step: &Step| {
        let rules = &scenario.setup_at(step.at).groups[id].membership;
        matches!(step.action, Action::Crash { group, restart_after: Some(time), .. }
            if group == id
                && rules.may_refuse_successor(time)
                && !rules.may_refuse_successor(time + rules.heartbeat_interval))
    };
    let why = "a static member is replaced just as its session ends, and its successor dies if it is early";
    let doubt = || Doubt { hides_figures: true, ..Doubt::new(&scenario.setup.groups[id], why) };
    scenario.timeline.iter().any(is_close).then(doubt)
}

struct Case<'a> {
    fluid: &'a Fluid,
    id: GroupId,
    /// As it is at the end.
    group: &'a Group,
    run: Vec<(&'a Stage, Holder)>,
    /// In the forecast.
    left: Vec<Holder>,
    stops: &'a [Stop],
}

impl Case<'_> {
    fn group_in<'a>(&self, stage: &'a Stage) -> &'a Group {
        &stage.phase.setup.groups[self.id]
    }

    /// The holder's input over what one consumer handles.
    fn load(&self, stage: &Stage, holder: &Holder) -> f64 {
        let consumers = holder.consumer.map_or(self.group_in(stage).consumers, |_| 1);
        let workers = cost::working(self.group_in(stage)) * f64::from(consumers.max(1));
        holder.sum(stage, |group_partition| group_partition.input * group_partition.record_s)
            / workers
    }

    fn closing_load(&self) -> f64 {
        self.left.iter().map(|holder| self.load(self.fluid.forecast(), holder)).fold(0.0, f64::max)
    }

    fn peak(&self) -> f64 {
        self.run.iter().map(|(_, holder)| holder.course.peak).fold(0.0, f64::max)
    }

    fn hazard(&self, group: &Group, hazard: Hazard) -> Option<Doubt> {
        let doubt = Doubt::worsens(group, hazard.words());
        match hazard {
            Hazard::Overrun => self.fills_polls(group).then_some(doubt),
            Hazard::Poison | Hazard::Locks | Hazard::UnfilledFetches => Some(doubt),
            // What a producer gives up on, or a reset skips, is load that never comes.
            Hazard::BrokerRestart | Hazard::ExpiredOffsets => {
                Some(Doubt { spares_overload: false, ..doubt })
            }
            Hazard::Autoscaler => {
                Some(Doubt { spares_overload: self.is_beyond_scaling(), ..doubt })
            }
        }
    }

    /// Whether enough records can wait to make a poll that outlasts `max.poll.interval.ms`.
    fn fills_polls(&self, group: &Group) -> bool {
        let share = seconds(group.membership.max_poll_interval) / longest_poll_s(group);
        let loads = self.run.iter().map(|(stage, holder)| self.load(stage, holder));
        let spare = 1.0 - loads.fold(0.0, f64::max);
        let by_chance = NO_BACKLOG as f64 / spare.max(0.0);
        let stopped = self.stops.iter().map(|stop| stop.records).sum::<f64>();
        cost::longest_extra(group) > 0.0
            || self.peak() + stopped + by_chance >= share * f64::from(group.fetch.max_poll_records)
    }

    /// Whether the closing input is too much for any number of consumers that the autoscaler allows.
    fn is_beyond_scaling(&self) -> bool {
        let end = self.fluid.forecast();
        let group_partitions = &end.group_partitions[self.fluid.group_partitions_of(self.id)];
        let consumers = |group_partition: &GroupPartitionFlow| {
            let slowness =
                group_partition.owner.map_or(1.0, |owner| cost::slowness(self.group, owner));
            group_partition.input * group_partition.record_s
                / slowness.max(1.0)
                / cost::working(self.group)
        };
        let most = self.group.most_scaled();
        let own = |id, flow: &GroupPartitionFlow| if id == self.id { flow.input } else { 0.0 };
        self.left.iter().all(|holder| holder.is_working(end))
            && (group_partitions.iter().any(|group_partition| consumers(group_partition) > 1.0)
                || group_partitions.iter().map(consumers).sum::<f64>() > f64::from(most)
                || shared_load_of(self.fluid, end, self.id..self.id + 1, own) > 1.0)
    }

    fn lasting_gaps(&self) -> Option<Doubt> {
        let why = "the merger waits for ever for a record that becomes a dead letter";
        let doubt = Doubt { spares_overload: true, ..Doubt::new(self.group, why) };
        let merger = self.fluid.forecast().phase.setup.merger_with_gaps(self.id)?;
        (!merger.can_give_up()).then_some(doubt)
    }

    fn slow_producer(&self) -> Option<Doubt> {
        let why = "a producer may not be able to send as fast as records come";
        let doubt = Doubt { hides_figures: true, ..Doubt::new(self.group, why) };
        super::sending::may_hold_back(self.fluid, self.fluid.group_partitions_of(self.id))
            .then_some(doubt)
    }

    /// Compaction touches only closed segments, and matters only to a backlog.
    fn compaction(&self) -> Option<Doubt> {
        let is_compacted = |&group_partition: &usize| {
            self.fluid.forecast().phase.setup.topics
                [self.fluid.group_partitions[group_partition].at.topic]
                .compaction
                .is_some()
        };
        let behind = self.run.iter().filter(|(_, holder)| holder.course.peak >= 1.0);
        let mut group_partitions =
            behind.flat_map(|(_, it)| it.group_partitions.iter().copied().filter(is_compacted));
        let why = "compaction can remove the records of a backlog that later ones supersede";
        let is_left = |it: &Holder| {
            it.course.lag_before >= 1.0 && it.group_partitions.iter().any(is_compacted)
        };
        if group_partitions.any(|group_partition| closes_a_segment(self.fluid, group_partition)) {
            Some(Doubt { hides_figures: true, ..Doubt::new(self.group, why) })
        } else {
            let doubt = || Doubt {
                spares_overload: true,
                ..Doubt::new(self.group, &format!("{why}, once a segment closes after the run"))
            };
            self.left.iter().any(is_left).then(doubt)
        }
    }

    fn lost_members(&self) -> Option<Doubt> {
        let why = if self.group.random_crashes.is_some() {
            "consumers crash at random"
        } else if self.group.pauses_can_evict() {
            "a pause can outlast the session timeout, and put its consumer out of the group"
        } else {
            return None;
        };
        Some(Doubt::worsens(self.group, why))
    }

    /// The fluid finishes a little of every record at once. A run finishes none of a long record
    /// until its time is up, and meanwhile handles others with the workers that are still free.
    fn long_records(&self) -> Option<Doubt> {
        let peak = self.peak();
        let longest_in_doubt = |(stage, holder): &(&Stage, Holder)| {
            let group = self.group_in(stage);
            let slowness = holder.consumer.map_or(1.0, |owner| cost::slowness(group, owner));
            let loads = holder
                .group_partitions
                .iter()
                .filter_map(|&it| stage.load.partition(self.fluid.group_partitions[it].at));
            let (mut input, mut unfinished_s, mut longest_s) = (0.0, 0.0, 0.0f64);
            for &(sender, rate) in loads.flat_map(|load| &load.senders) {
                for (share, time) in
                    cost::times(group, self.fluid.senders[sender].tenant(), slowness)
                {
                    unfinished_s += rate * share * time * time / 2.0;
                    longest_s = longest_s.max(time);
                }
                input += rate;
            }
            let record_s = holder
                .sum(stage, |group_partition| group_partition.input * group_partition.record_s)
                / input;
            let unfinished = unfinished_s / record_s;
            let is_notable = unfinished > (TOLERANCE * peak).max(NO_BACKLOG as f64);
            (holder.is_working(stage) && holder.course.peak >= 1.0 && is_notable)
                .then_some(longest_s)
        };
        let longest_s = self.run.iter().filter_map(longest_in_doubt).reduce(f64::max)?;
        let why = format!(
            "one record can hold a worker for {}, so the backlog depends on when such records come \
             and how soon they hold every worker",
            long_duration(longest_s)
        );
        let spares_overload = longest_s < self.fluid.end_s() / 2.0;
        Some(Doubt { spares_overload, ..Doubt::worsens(self.group, &why) })
    }

    /// A pool whose workers stand idle while it is full, or waits for one record.
    fn held_pool(&self) -> Option<Doubt> {
        let peak = self.peak();
        let is_held = |(stage, holder): &(&Stage, Holder)| {
            let group = self.group_in(stage);
            let (input, extra_s) = (holder.sum(stage, |it| it.input), cost::longest_extra(group));
            let records = match group.commit {
                Commit::AfterBatch => f64::from(group.fetch.max_poll_records),
                _ => group.pool.max_uncommitted.map_or(f64::INFINITY, |most| most as f64),
            };
            // At worst it waits for a slow record once in every so many.
            let waiting = input * extra_s / records;
            cost::workers(group) > 1
                && (waiting > TOLERANCE && self.load(stage, holder) + waiting > 1.0
                    || self.jammed(stage, holder) > TOLERANCE * peak)
        };
        let why = "the pool fills with records that wait for one another, while workers stand idle";
        self.run.iter().any(is_held).then(|| Doubt::worsens(self.group, why))
    }

    /// The records that go unhandled if the pool holds one partition's fetch at a time, and those
    /// of some partition must go one by one. The fluid serves all partitions side by side.
    fn jammed(&self, stage: &Stage, holder: &Holder) -> f64 {
        let group = self.group_in(stage);
        if holder.group_partitions.len() == 1
            || holder.consumer.is_none()
            || holder.course.peak <= f64::from(group.pool.max_in_flight)
        {
            return 0.0;
        }
        let is_serial = |group_partition: &GroupPartitionFlow| {
            matches!(group_partition.course.bind, Some(Bind::Serial(_)))
        };
        let output = |group_partition: &GroupPartitionFlow| match group_partition.course.behind_s {
            0.0 => group_partition.input,
            _ => group_partition.course.output(),
        };
        let time = holder.sum(stage, |group_partition| match group.pool.dispatch {
            Dispatch::Partition => output(group_partition) * group_partition.record_s,
            _ if is_serial(group_partition) => 1.0,
            _ => output(group_partition) * group_partition.record_s / cost::working(group),
        });
        let slowed = holder.sum(stage, |group_partition| {
            if group_partition.course.peak > 0.0 { output(group_partition) } else { 0.0 }
        });
        // Each fetch takes as much of a partition that could go faster as of the slowest.
        let group_partitions = holder
            .group_partitions
            .iter()
            .map(|&group_partition| &stage.group_partitions[group_partition]);
        let pace = group_partitions
            .filter(|group_partition| is_serial(group_partition))
            .map(output)
            .fold(f64::INFINITY, f64::min);
        let starved =
            holder.sum(stage, |group_partition| (output(group_partition) - pace).max(0.0));
        (slowed * (1.0 - 1.0 / time.max(1.0))).max(starved) * holder.course.behind_s
    }

    /// The fluid takes every record to need the mean time. Where times vary, a worker also waits for
    /// the slowest record of its batch, or for a turn at a downstream that it has left idle.
    fn uneven_waits(&self) -> Option<Doubt> {
        let could_overload = |(stage, holder): &(&Stage, Holder)| {
            let (group, load) = (self.group_in(stage), self.load(stage, holder));
            let (spread, workers) = (group.handler.service.variance().sqrt(), cost::working(group));
            let for_slowest = match group.commit {
                Commit::AfterBatch => {
                    let rounds = f64::from(group.fetch.max_poll_records) / workers;
                    load * spread * (workers - 1.0).max(0.0).sqrt() / rounds.max(1.0).sqrt()
                }
                _ => 0.0,
            };
            let for_turns = group.downstream.map_or(0.0, |id| {
                let capacity = stage.phase.setup.downstreams[id].capacity;
                holder.sum(stage, |group_partition| group_partition.input) / capacity / workers
                    * spread.min(1.0)
            });
            load < 1.0 && load + for_slowest + for_turns > 1.0
        };
        let why = "handler times vary, so workers wait for a batch's slowest record or for their turn at the downstream";
        self.run.iter().any(could_overload).then(|| Doubt::worsens(self.group, why))
    }

    /// The fluid lets a downstream or a broker work all the time. At worst, all consumers pause
    /// together and it stands idle meanwhile.
    fn idle_during_pauses(&self) -> Option<Doubt> {
        let paused = Some(1.0 - cost::uptime(self.group)).filter(|&share| share > 0.0)?;
        let matters = |stage| {
            let spare = 1.0
                - shared_load_of(self.fluid, stage, self.id..self.id + 1, |_, it| it.peak_input);
            paused > spare && paused > TOLERANCE * -spare
        };
        let why =
            "a downstream or a broker with little to spare can stand idle while consumers pause";
        self.fluid.run().iter().any(matters).then(|| Doubt::worsens(self.group, why))
    }

    /// librdkafka backs off once its queue is full, and a fast handler empties the queue meanwhile.
    fn dry_queue(&self) -> Option<Doubt> {
        let backoff_s = seconds(self.group.fetch.prefetch?.backoff);
        let runs_dry = |(stage, holder): &(&Stage, Holder)| {
            let load = stage.load.partition(self.fluid.group_partitions[holder.heaviest(stage)].at);
            let bytes = load.map_or(0.0, |load| load.bytes_per_s / load.records_per_s);
            let queued = cost::fetched_ahead(self.group_in(stage), bytes);
            holder.course.peak > queued && holder.course.output() * backoff_s > queued
        };
        let why = "the handlers can empty the client's queue within fetch.queue.backoff.ms, and then wait";
        self.run.iter().any(runs_dry).then(|| Doubt::worsens(self.group, why))
    }

    /// The forecast begins with every consumer back that is going to be.
    fn unsettled(&self) -> Option<Doubt> {
        let (last, end) = (self.fluid.run().last()?, self.fluid.forecast());
        let resumes = |group_partition: usize| {
            last.group_partitions[group_partition].course.lag > 0.0
                && !last.is_working(self.id, last.group_partitions[group_partition].owner)
                && end.is_working(self.id, end.group_partitions[group_partition].owner)
        };
        let why = "the scenario ends before every partition has a working consumer again";
        let doubt = || Doubt { spares_overload: true, ..Doubt::new(self.group, why) };
        self.fluid.group_partitions_of(self.id).any(resumes).then(doubt)
    }

    /// The variance of a holder's arrivals less its completions, for each record.
    fn scatter(&self, holder: &Holder) -> f64 {
        let end = self.fluid.forecast();
        let producers = &end.phase.setup.producers;
        let is_one_key = |&group_partition: &usize| {
            end.load
                .partition(self.fluid.group_partitions[group_partition].at)
                .is_some_and(|load| load.keys == Some(1))
        };
        let is_steady = producers.iter().all(|producer| producer.arrivals == Arrivals::Steady);
        let arrivals = match self.left.len() == 1 || holder.group_partitions.iter().all(is_one_key)
        {
            true if is_steady => 0.0,
            true => 1.0,
            // An order's records go to one consumer together. Giant orders are placed one by one.
            false => {
                producers.iter().map(|it| it.orders.mean_events().min(10.0)).fold(1.0, f64::max)
            }
        };
        arrivals + self.group.handler.service.variance()
    }

    /// A load so near to 100% that chance decides the outcome, or the size of the backlog.
    fn chance(&self) -> Option<Doubt> {
        let (last, end) = (self.fluid.run().last()?, self.fluid.forecast());
        let working = || self.left.iter().filter(|holder| holder.is_working(end));
        let by_chance = |holder: &Holder, time: f64| {
            let records = holder.sum(end, |group_partition| group_partition.input) * time;
            (records, DEVIATIONS * (self.scatter(holder) * records).sqrt())
        };
        if self.left.iter().any(|holder| holder.course.lag >= 1.0) {
            let is_small = |holder: &Holder| {
                let behind = holder
                    .group_partitions
                    .iter()
                    .map(|&group_partition| last.group_partitions[group_partition].course.behind_s);
                holder.course.lag_before < by_chance(holder, behind.fold(0.0, f64::max)).1.max(1.0)
            };
            let mut lasting = self.left.iter().filter(|holder| holder.course.lag >= 1.0);
            let why = "the backlog grows so slowly that chance decides its size within the run";
            let is_all_chance = lasting.all(|holder| holder.is_working(end) && is_small(holder));
            let is_alone = self.peak()
                <= working().map(|it| by_chance(it, self.fluid.end_s()).1).fold(1.0, f64::max);
            return (is_all_chance && is_alone).then(|| Doubt::worsens(self.group, why));
        }
        let load_in_doubt = |holder: &Holder| {
            let (load, (records, chance)) =
                (self.load(end, holder), by_chance(holder, self.fluid.end_s()));
            (load > SAFE_LOAD && chance > ((1.0 - load) * records).max(NO_BACKLOG as f64))
                .then_some(load)
        };
        let load = working().filter_map(load_in_doubt).reduce(f64::max)?;
        let why = format!(
            "a consumer gets {} of what it can handle, so chance decides whether it keeps up",
            percent(load)
        );
        Some(Doubt::new(self.group, &why))
    }

    /// A stop whose backlog may still be there at the end.
    fn late_stop(&self) -> Option<Doubt> {
        let (load, end_s) = (self.closing_load(), self.fluid.end_s());
        let is_late = |stop: &&Stop| {
            let over_at_s = stop.over_at_s.unwrap_or(end_s / 2.0 + stop.seconds);
            !stop.is_routine && load < 1.0 && over_at_s + stop.seconds * load / (1.0 - load) > end_s
        };
        let stop = self.stops.iter().find(is_late)?;
        let why = format!("the backlog from {} may not be gone by the end", stop.name);
        Some(Doubt { spares_overload: true, ..Doubt::new(self.group, &why) })
    }
}
