//! Judges the state that one consumer is in as a window ends.
//!
//! There are two kinds of evidence. The scenario's arithmetic knows the expected input without any
//! chance in it, but leaves out much that can slow a consumer. The run leaves out nothing, but its
//! lag also moves by chance. So an overload by arithmetic is believed, growth beyond chance is
//! believed, and room to spare by arithmetic is believed only where it leaves nothing out.

use super::Course;
use super::ending::Ending;
use super::membership::{Membership, Scaling};
use super::trend::Trend;
use crate::explain::Expected;
use crate::metrics::drain::Episode;
use crate::metrics::selection::{Selection, highest};
use crate::metrics::window::Window;
use crate::model::{Commit, Metric, NO_BACKLOG, Service, Workers};
use crate::units::{Nanos, SECOND, seconds};

/// The group partitions of one consumer, which it serves in turns, or those of a group that is judged whole.
pub(super) struct Consumer<'a> {
    group: &'a Membership<'a>,
    own: Selection<'a>,
    expected: &'a [Option<Expected>],
    behind: Vec<usize>,
    trend: Option<Trend<'a>>,
    lag: u64,
}

impl<'a> Consumer<'a> {
    pub fn new(
        group: &'a Membership,
        own: Selection<'a>,
        expected: &'a [Option<Expected>],
    ) -> Self {
        let behind = own
            .group_partitions
            .iter()
            .copied()
            .filter(|&group_partition| own.is_behind(group_partition))
            .collect();
        let since = group.settled_since(&own.group_partitions).max(own.behind_since().unwrap_or(0));
        Self {
            group,
            expected,
            behind,
            trend: own.trend(since),
            lag: own.lag(own.window.last),
            own,
        }
    }

    /// `None` if it ends clear. `closing` is the first closing sample.
    pub fn ending(self, closing: usize) -> Option<Ending> {
        let (overloaded, group_partitions) =
            (self.group_partitions_where(|it| it.excess > 0.0), &self.own.group_partitions);
        let is_hidden =
            |&it: &usize| self.own.view.group_partitions[it].hidden.at(self.own.window.last) > 0;
        let hidden: Vec<_> = group_partitions.iter().copied().filter(is_hidden).collect();
        if !hidden.is_empty() && overloaded.is_empty() {
            let course = self.after_open_transaction();
            return Some(Ending { course, group_partitions: hidden, stretch: None });
        }
        let course = if self.group.scaling == Some(Scaling::MayAct) && overloaded.is_empty() {
            self.under_autoscaler()?
        } else if !overloaded.is_empty() {
            self.overloaded(closing)
        } else if self.behind.is_empty() {
            self.without_backlog(closing)?
        } else {
            match self.with_backlog() {
                // Work that is being done twice comes back as a backlog, whatever the lag does now.
                Course::Draining(_) if self.has_lost_locks_since(closing) => {
                    self.needs(4.0 * seconds(self.own.window.to()))
                }
                course => course,
            }
        };
        // In a group that is judged whole, one consumer may be overloaded while another drains.
        let is_named = |group_partition: &usize| {
            overloaded.is_empty() || overloaded.binary_search(group_partition).is_ok()
        };
        let is_one_consumer = self.own.one_owner().is_some() && self.group.group.pool.workers == 1;
        let in_trouble = match course {
            Course::FallingBehind(_) if is_one_consumer => {
                // It serves its partitions in turns, so one that is clear just now has not caught up.
                let lately = |group_partition: &usize| {
                    let mut backlogs =
                        self.own.view.group_partitions[*group_partition].backlogs.iter();
                    backlogs.any(|it| {
                        it.start < self.own.window.to() && it.end > self.own.window.times[closing]
                    })
                };
                let troubled =
                    |group_partition: &usize| lately(group_partition) || is_named(group_partition);
                group_partitions.iter().copied().filter(troubled).collect()
            }
            _ if self.behind.is_empty() => {
                group_partitions.iter().copied().filter(is_named).collect()
            }
            _ => self.behind.clone(),
        };
        // Over less than a period of pauses, the rates depend on whether one fell in that time.
        let period = self.group.group.pauses.map_or(0, |pauses| pauses.every);
        let trend = self.trend.filter(|trend| trend.length() >= period);
        let stretch = trend.map(|trend| (trend.window.first, trend.window.last));
        Some(Ending { course, group_partitions: in_trouble, stretch })
    }

    /// A consumer works through its whole poll even so, which can take it past the closing samples.
    fn has_lost_locks_since(&self, closing: usize) -> bool {
        let (window, config) = (&self.own.window, self.group.group);
        let poll = config.handler.mean_ns * f64::from(config.fetch.max_poll_records);
        let since = window.to().saturating_sub(poll as Nanos);
        let sample = window.times.partition_point(|&time| time <= since).saturating_sub(1);
        let group = self.own.group_partition(self.own.group_partitions[0]).group;
        let expired = &self.own.result.observations.groups[group].expired_locks;
        expired.at(window.last) > expired.at(sample.min(closing))
    }

    /// The broker will abort it, and only then can the run show what becomes of the records behind it.
    fn after_open_transaction(&self) -> Course {
        let timeouts = self.own.result.scenario.setup.emits().map(|it| it.1.transaction_timeout);
        self.needs(2.0 * seconds(timeouts.max().unwrap_or(0)))
    }

    /// More consumers may be on their way, so the closing rates are not the last word.
    fn under_autoscaler(&self) -> Option<Course> {
        self.behind.first()?;
        let has_coped = self.has_cleared_the_like(&self.group.all, 0);
        Some(if has_coped { Course::Draining(None) } else { self.undecided() })
    }

    fn overloaded(&self, closing: usize) -> Course {
        let (input, excess) = (self.sum(|it| it.input), self.sum(|it| it.excess));
        let lately = self.own.over(Window { first: closing, ..self.own.window });
        let lost = lately.total(|it| &it.lost) + lately.total(|it| &it.compacted);
        let rises = self.trend.as_ref().is_some_and(|trend| trend.slope() > 0.0);
        if !self.behind.is_empty() || lost > 0 || rises && self.lag > NO_BACKLOG {
            return Course::FallingBehind(self.growth().unwrap_or(excess));
        }
        let usual = self.own.usual_queue(self.group.id);
        let to_backlog = usual.most_at(input) / excess;
        self.needs(self.own.time_to_show(input, excess).max(2.0 * to_backlog))
    }

    /// A slight overload takes a while to become a backlog, and so does a slow handler's.
    fn without_backlog(&self, closing: usize) -> Option<Course> {
        // A pause that is being waited out can lift the last sample alone, the more so at a crest.
        let pause = self.group.group.routine_pauses().map_or(0, |pauses| 2 * pauses.time);
        let paused = self.trend.as_ref().map_or(0.0, |trend| trend.output * seconds(pause));
        let is_notable = self.lag as f64 > NO_BACKLOG as f64 + paused;
        if let Some(slope) = self.growth().filter(|_| is_notable && !self.surely_fits()) {
            return Some(Course::FallingBehind(slope));
        }
        let all = &self.group.all;
        let is_untried =
            self.lag > 0 && all.total(|it| &it.processed) + all.total(|it| &it.dead_letters) == 0;
        let may_loop = self
            .own
            .group_partitions
            .iter()
            .any(|&group_partition| self.group.has_lost_its_commits(group_partition, closing));
        (is_untried || may_loop || is_notable && self.holds_a_young_flood())
            .then(|| self.undecided())
    }

    /// Records that came just before the end have not waited for long yet, however many they are.
    fn holds_a_young_flood(&self) -> bool {
        let config = self.group.group;
        let consumers = self.own.one_owner().map_or(self.group.members().max(1), |_| 1);
        let cheapest = config.handler.tenant_costs.iter().map(|it| it.1).fold(1.0, f64::min);
        let workers = consumers as f64 * f64::from(config.pool.workers);
        let usual =
            self.own.usual_queue(self.group.id).wait + config.pauses.map_or(0, |it| it.time);
        self.lag as f64 * config.handler.mean_ns * cheapest / workers > 3.0 * usual as f64
    }

    fn with_backlog(&self) -> Course {
        if !self.falls() && self.may_be_its_turn() || self.clears_in_each_repeat() {
            return Course::Draining(None);
        }
        if let Some(slope) = self.growth() {
            return Course::FallingBehind(slope);
        }
        if !self.group_partitions_where(|it| it.is_full).is_empty() && !self.falls() {
            return Course::FallingBehind(0.0);
        }
        let (end, trend) = (self.own.window.to(), self.trend.as_ref());
        let comes_and_goes = self.has_cleared_the_like(&self.own, end / 2)
            && !self.group.is_unsettled
            && self.has_time_for_crashes();
        let drains = self.falls() || self.fits() && comes_and_goes || self.surely_fits();
        if drains && !self.awaits_overrun() {
            return Course::Draining(self.time_left());
        }
        match trend.filter(|trend| self.spans_all_that_recurs(trend) && trend.is_level(self.lag)) {
            Some(_) => Course::FallingBehind(0.0),
            None => self.undecided(),
        }
    }

    /// In a trace a hot key can move on. That is believed if, in the later half of the time, other
    /// consumers have cleared backlogs that lasted at least half as long as this one has.
    fn may_be_its_turn(&self) -> bool {
        let (all, end) = (&self.group.all, self.own.window.to());
        let present = self.own.behind_since().map_or(0, |from| end - from);
        let since = self.last_event().max(end / 2);
        let others = all
            .group_partitions
            .iter()
            .filter(|group_partition| !self.own.group_partitions.contains(group_partition));
        let mut backlogs = others
            .flat_map(|&group_partition| &all.view.group_partitions[group_partition].backlogs);
        all.result.scenario.has_trace()
            && all.total(|it| &it.lost) == 0
            && backlogs
                .any(|it| (since..end).contains(&it.end) && 2 * (it.end - it.start) >= present)
    }

    /// Whether a trace is played again and again, and the like of this backlog went in its last round.
    fn clears_in_each_repeat(&self) -> bool {
        let (end, producers) = (self.own.window.to(), &self.own.result.scenario.setup.producers);
        let repeated = producers.iter().filter_map(|it| it.trace().filter(|trace| trace.repeats));
        let round = repeated.map(|trace| trace.length()).max();
        round.is_some_and(|round| round <= end && self.has_cleared_the_like(&self.own, end - round))
    }

    /// The slope, if lag grows beyond chance and for a reason that will last.
    fn growth(&self) -> Option<f64> {
        let trend = self.trend.as_ref()?;
        let outage = self
            .group
            .random_crashes()
            .map_or(0, |crashes| crashes.restart_after + self.group.group.crash_outage());
        let spans_periods = self.spans_periods(trend) && trend.length() >= 3 * outage;
        // Growth passes if it comes of extra input, of one long wait, or of older and dearer records.
        let first = trend.window.first;
        let oldest = self.own.counts().map(|it| it.lag_age.at(first)).max().unwrap_or(0);
        let has_older_costs = !self.group.group.handler.tenant_costs.is_empty()
            && trend.window.from() - oldest <= self.last_event() + trend.length();
        let passes = self.fits()
            && !self.group.is_looping()
            && (trend.output >= self.sum(|it| it.input)
                || self.is_plain() && (trend.has_gap || has_older_costs));
        (trend.strength() > 1.0 && !trend.is_brief && spans_periods && !passes)
            .then(|| trend.slope())
    }

    fn falls(&self) -> bool {
        self.trend.as_ref().is_some_and(|trend| {
            let lasts = self.fits() && self.group.random_crashes().is_none();
            trend.strength() < -1.0 && (lasts || self.spans_all_that_recurs(trend))
        })
    }

    /// How long the measured fall takes to end the backlog, if there is one to go by.
    fn time_left(&self) -> Option<f64> {
        let trend =
            self.trend.as_ref().filter(|it| it.strength() < -0.5 && self.spans_periods(it))?;
        let (input, usual) = (trend.output + trend.slope(), self.own.usual_queue(self.group.id));
        Some((self.lag as f64 - usual.most_at(input)).max(0.0) / -trend.slope())
    }

    /// Whether the trend was taken over whole periods of every wave, burst and pause.
    fn spans_periods(&self, trend: &Trend) -> bool {
        self.longest_period() <= trend.length()
    }

    fn spans_all_that_recurs(&self, trend: &Trend) -> bool {
        let crashes = self.group.random_crashes().map_or(0, |crashes| crashes.every);
        self.spans_periods(trend) && trend.length() / 3 >= crashes
    }

    fn longest_period(&self) -> Nanos {
        let (setup, end) = (&self.own.result.scenario.setup, self.own.window.to());
        let cycles = setup.producers.iter().flat_map(|producer| producer.rhythm.cycles_before(end));
        let pauses = self.group.group.pauses.map(|pauses| pauses.every);
        cycles.map(|cycle| cycle.period).chain(pauses).max().unwrap_or(0)
    }

    /// Whether these group partitions have cleared a backlog after `since`, under the closing settings and
    /// traffic, that lasted at least half as long as the present one has.
    fn has_cleared_the_like(&self, group_partitions: &Selection, since: Nanos) -> bool {
        let since = since.max(self.last_event()).max(group_partitions.same_traffic_since());
        let present =
            group_partitions.behind_since().map_or(0, |from| group_partitions.window.to() - from);
        let is_alike =
            |it: &Episode| it.to.is_some_and(|to| to > since && 2 * (to - it.from) >= present);
        group_partitions.total(|it| &it.lost) == 0
            && group_partitions.episodes().iter().any(is_alike)
    }

    /// Arithmetic leaves out what random crashes cost, so the run must show time to spare.
    fn has_time_for_crashes(&self) -> bool {
        let mut group = self.group.all.clone();
        group.scope.group = Some(self.group.id);
        self.group.random_crashes().is_none()
            || group.measure(&Metric::Load.into()).get().is_some_and(|load| load < 0.9)
    }

    /// Whether the records that wait fill a poll that outlasts `max.poll.interval.ms`.
    fn fills_too_long_a_poll(&self) -> bool {
        let group = self.group.group;
        let records = self.lag.min(group.fetch.max_poll_records.into()) as f64;
        (group.pool.workers == 1 || group.commit == Commit::AfterBatch)
            && records * group.handler.mean_ns / f64::from(group.pool.workers)
                >= group.membership.max_poll_interval as f64
    }

    /// Whether the backlog is too young to have shown what such a poll does.
    fn awaits_overrun(&self) -> bool {
        let age = self.own.behind_since().map_or(0, |from| self.own.window.to() - from);
        self.fills_too_long_a_poll() && age < 3 * self.group.group.membership.max_poll_interval
    }

    fn last_event(&self) -> Nanos {
        self.own.result.scenario.last_event_before(self.own.window.to()).map_or(0, |step| step.at)
    }

    /// Whether arithmetic finds room to spare on every group partition that has records.
    fn fits(&self) -> bool {
        self.own.group_partitions.iter().all(|&group_partition| {
            match self.expected[group_partition] {
                Some(expected) => !expected.is_full,
                None => {
                    self.own.view.produced[self.own.group_partition(group_partition).partition]
                        .at(self.own.window.last)
                        == 0
                        && !self.own.is_behind(group_partition)
                }
            }
        })
    }

    fn surely_fits(&self) -> bool {
        self.fits() && self.is_plain() && !self.group.is_unsettled
    }

    /// Whether the group works as arithmetic takes it to: its workers never wait for each other, its
    /// pauses leave nothing idle that it shares, and its consumers stay in the group.
    fn is_plain(&self) -> bool {
        let (group, pool) = (self.group.group, &self.group.group.pool);
        let is_free = |workers| match workers {
            Workers::Free => true,
            Workers::MayWait => pool.workers == 1 && group.delivery.has_owners(),
            Workers::WaitIfUneven => group.handler.service == Service::Fixed,
        };
        group.mechanisms().consequences().all(|it| is_free(it.workers))
            && (group.pauses.is_none() || !self.group.is_coupled())
            && !self.group.churns()
            && !self.fills_too_long_a_poll()
    }

    fn group_partitions_where(&self, holds: impl Fn(&Expected) -> bool) -> Vec<usize> {
        let group_partitions = self.own.group_partitions.iter().copied();
        group_partitions
            .filter(|&group_partition| self.expected[group_partition].as_ref().is_some_and(&holds))
            .collect()
    }

    fn sum(&self, figure: impl Fn(&Expected) -> f64) -> f64 {
        self.own
            .group_partitions
            .iter()
            .flat_map(|&group_partition| &self.expected[group_partition])
            .map(figure)
            .sum()
    }

    /// A change grows with the length of its stretch, and its error only with the root of that.
    fn undecided(&self) -> Course {
        let strength = self.trend.as_ref().map_or(1.0, |trend| trend.strength().abs().max(0.25));
        let crashes = self.group.random_crashes().map_or(0, |crashes| crashes.every);
        let to_stand_out = seconds(self.own.window.to()) / (strength * strength);
        self.needs(to_stand_out.max(seconds(12 * crashes)))
    }

    /// Asks for at least `more` further seconds, and for a round length of run.
    fn needs(&self, more: f64) -> Course {
        let end = seconds(self.own.window.to());
        let length = end + more.max(end).max(3.0 * seconds(self.longest_period()));
        let units = [1.0, 60.0, 3600.0, 86_400.0].into_iter().filter(|unit| length >= 2.0 * unit);
        let unit = highest(units, |&unit| unit).unwrap_or(1.0);
        Course::Undecided((((length / unit).ceil() * unit) as Nanos).saturating_mul(SECOND))
    }
}
