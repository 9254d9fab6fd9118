//! Each stage of a chain: its load, its lag and its share of the latency.

use super::selection::{Selection, highest};
use super::window::Window;
use super::{Backlog, Measurement, RunResult};
use crate::model::{GroupId, Metric, Outcome, Query};
use crate::observed::{Hop, Trace, TraceKind};
use crate::units::Nanos;
use crate::{explain, sim};

#[derive(Clone, Debug, PartialEq)]
pub struct StageRow {
    pub group: GroupId,
    pub outcome: Outcome,
    /// The most that is asked of it over what it can handle, if no stage before it holds records up.
    pub load: f64,
    /// Its place among the limits of the chain, from 0.
    pub rank: usize,
    /// The highest sample of its summed lag, and that lag at the end.
    pub peak_lag: u64,
    pub lag: u64,
    pub stage_latency_p99: Measurement,
    /// From creation until this stage has handled the record.
    pub latency_p99: Measurement,
    /// What it adds to the mean latency, over the mean at the end of the chain, to a thousandth.
    pub latency_share: Option<f64>,
}

impl RunResult {
    /// A row for each group that feeds another or is fed by one, each after all that feed it.
    pub(crate) fn stage_rows(&self) -> &[StageRow] {
        self.stages.get_or_init(|| {
            let stages = self.scenario.setup.chain.stages();
            if stages.is_empty() {
                return Vec::new();
            }
            let loads = explain::stage_loads(&self.scenario);
            let mut rows: Vec<_> =
                stages.into_iter().map(|id| self.stage_row(id, loads[id])).collect();
            // A stage that stays behind limits the chain, however much is asked of others for a while.
            let lasting =
                |row: &StageRow| Some(row.outcome).filter(|&it| it >= Outcome::FallingBehind);
            let key = |row: &StageRow| (lasting(row), row.load);
            let mut order: Vec<_> = (0..rows.len()).collect();
            order.sort_by(|&a, &b| {
                key(&rows[b]).partial_cmp(&key(&rows[a])).expect("loads compare")
            });
            order.into_iter().enumerate().for_each(|(rank, index)| rows[index].rank = rank);
            rows
        })
    }

    fn stage_row(&self, group: GroupId, on_paper: Option<f64>) -> StageRow {
        let own = Selection::whole(self).of_group(group);
        let outcome = self.outcomes()[group].outcome();
        // The arithmetic leaves out much that can slow a group.
        let load = on_paper.unwrap_or_else(|| self.measured_peak_load(group));
        let load = if outcome == Outcome::FallingBehind { load.max(1.0) } else { load };
        StageRow {
            group,
            outcome,
            load,
            rank: 0,
            peak_lag: self.of_group(Metric::PeakLag, group).get().unwrap_or(0.0) as u64,
            lag: own.lag(own.window.last),
            stage_latency_p99: self.of_group(Metric::StageLatencyP99, group),
            latency_p99: self.of_group(Metric::LatencyP99, group),
            latency_share: self.latency_share(group),
        }
    }

    /// Idle time must not dilute it, and a consumer that is always busy may be asked for far more.
    fn measured_peak_load(&self, group: GroupId) -> f64 {
        const PARTS: usize = 20;
        let mut own = Selection::whole(self).of_group(group);
        own.scope.group = Some(group);
        let of_part = |part: usize| {
            let [first, last] = [part, part + 1].map(|it| it * own.window.last / PARTS);
            own.over(Window { first, last, ..own.window }).measure(&Metric::Load.into()).get()
        };
        let busiest = (0..PARTS).filter_map(of_part).fold(0.0, f64::max);
        let backlog = self.outcomes()[group].backlog.as_ref();
        let climb = backlog.filter(|it| self.held_up_by(it).is_none()).and_then(|it| it.climb);
        let climb = climb.filter(|climb| busiest > 0.95 && climb.output_rate > 0.0);
        climb.map_or(busiest, |climb| busiest.max(climb.input_rate / climb.output_rate))
    }

    fn of_group(&self, metric: Metric, group: GroupId) -> Measurement {
        let mut query = Query::from(metric);
        query.scope.group = Some(group);
        self.measure(&query)
    }

    /// Means add up along a chain, where percentiles do not. The way to a stage counts as its own.
    pub(crate) fn latency_share(&self, group: GroupId) -> Option<f64> {
        let (setup, chain) = (&self.scenario.setup, &self.scenario.setup.chain);
        let mean = |group| self.of_group(Metric::LatencyMean, group).get();
        let added = match setup.feeders(group).next() {
            None => mean(group)?,
            Some(feeder) if chain.ways[group] == 1.0 => (mean(group)? - mean(feeder)?).max(0.0),
            Some(_) => self.of_group(Metric::StageLatencyMean, group).get()?,
        };
        let later = (0..chain.depths.len())
            .filter(|&it| it == group || chain.upstream[it].contains(&group));
        let total = later.filter_map(mean).fold(added, f64::max);
        (total > 0.0).then(|| (1000.0 * added / total).round() / 1000.0)
    }

    /// A group's lag, summed over its partitions.
    pub(crate) fn group_lag(&self, group: GroupId, sample: usize) -> u64 {
        self.observations.all.group_partitions[self.group_partitions_of(group)]
            .iter()
            .map(|it| it.lag.at(sample))
            .sum()
    }

    /// The earlier stage that was furthest behind while this backlog built up, and whether it was
    /// catching up then.
    pub(crate) fn held_up_by(&self, backlog: &Backlog) -> Option<(GroupId, bool)> {
        let group = self.observations.group_partitions[backlog.group_partition].group;
        let (first, last) = self.stretch_around(backlog.from.min(backlog.peak.at), backlog.peak.at);
        // A stage that falls behind on its own input has only itself to blame.
        let is_lasting = backlog.course.outcome() >= Outcome::FallingBehind;
        let first = if is_lasting { self.observations.times.len() - 1 } else { first };
        let last = last.max(first);
        let was_behind = |&&id: &&GroupId| {
            self.group_partitions_of(id).any(|group_partition| {
                (first..=last).any(|sample| self.is_behind(group_partition, sample))
            })
        };
        let behind = self.scenario.setup.chain.upstream[group].iter().filter(was_behind);
        let lags = |id| (first..=last).map(move |sample| self.group_lag(id, sample));
        let &id = highest(behind, |&&id| lags(id).max())?;
        Some((id, lags(id).max()? > 2 * self.group_lag(id, last)))
    }

    /// What the other stages did with the records of each trace, from a second run.
    pub(crate) fn hops(&self) -> &[Hop] {
        self.hops.get_or_init(|| {
            let stages = self.scenario.setup.chain.stages();
            let traces = self.observations.traces.iter().filter(|it| stages.contains(&it.group));
            let traces: Vec<_> = traces.collect();
            let orders = traces.iter().flat_map(|it| &it.records).map(|it| it.order_number);
            let is_enough = |now, hops: &[Hop]| traces.iter().all(|it| self.is_told(it, now, hops));
            match traces.is_empty() {
                true => Vec::new(),
                false => sim::follow(&self.scenario, orders.collect(), is_enough),
            }
        })
    }

    /// Whether a second run that has come to `now` has shown all that there is to tell of a trace.
    fn is_told(&self, trace: &Trace, now: Nanos, hops: &[Hop]) -> bool {
        let (setup, first) = (&self.scenario.setup, &trace.records[0]);
        let has_reached = |group: GroupId, is_repeat: bool| {
            let wanted = (first.order_number, first.event, group, is_repeat);
            hops.iter().any(|it| (it.order, it.event, it.group, it.is_repeat) == wanted)
        };
        let handled = trace.records.iter().flat_map(|it| &it.handled).map(|it| it.1);
        let ended = handled.chain(trace.cause.map(|it| it.at)).max().unwrap_or(Nanos::MAX);
        let later =
            (0..setup.groups.len()).filter(|&it| setup.chain.upstream[it].contains(&trace.group));
        let emits = &setup.groups[trace.group].emits;
        let repeats = !emits.iter().all(|emit| setup.is_read_committed(trace.group, emit));
        now > ended
            && match trace.kind {
                TraceKind::Duplicate => later.into_iter().all(|it| has_reached(it, repeats)),
                TraceKind::OrderViolation => !first.handled.is_empty(),
                TraceKind::Loss => true,
            }
    }
}
