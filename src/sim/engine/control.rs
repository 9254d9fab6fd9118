//! What happens at an instant, and when the next such instant is.

use super::Engine;
use super::turns::Turns;
use crate::model::{Action, Excess, Step};
use crate::sim::consume::World;
use crate::sim::produce::{Outlet, Source};
use crate::units::{MILLISECOND, Nanos};

impl<'a> Engine<'a> {
    pub(super) fn control(&mut self) {
        let now = self.now;
        for cleaner in self.cleaners.iter_mut().filter(|cleaner| cleaner.next_check <= now) {
            self.groups
                .iter_mut()
                .for_each(|group| group.fleet.note_first_waiting(&self.lanes, &self.logs));
            cleaner.check(now, &mut self.logs);
            self.groups
                .iter_mut()
                .for_each(|group| group.fleet.follow_retention(now, world!(self)));
        }
        self.settle_control();
        while self.steps.first().is_some_and(|step| step.at <= now) {
            let step = self.steps.split_off_first().expect("one is due");
            if self.changes_a_route(step) {
                self.books.watch_for_splits(&self.sources, &self.logs);
            }
            self.apply(step);
            self.settle_control();
            self.longest_block = MILLISECOND;
        }
        let watched = &mut self.books.meter.splits.watched;
        if watched.end == u64::MAX && !self.sources.iter().any(Source::mixes_routes) {
            watched.end =
                self.sources.iter().map(|source| source.orders.ids.next).fold(0, u64::max);
        }
    }

    /// Lets groups and producers do what is due.
    fn settle_control(&mut self) {
        for group in &mut self.groups {
            group.control(self.now, &self.setup, world!(self));
            if std::mem::take(&mut group.fleet.disturbed) {
                self.books.reckon_losses(&group.fleet, &self.lanes, &self.logs, self.now);
            }
        }
        for index in 0..self.sources.len() {
            let consumed = if self.sources[index].looks_at_consumers(self.now) {
                self.consumed()
            } else {
                Vec::new()
            };
            self.sources[index].control(self.now, &consumed, &mut outlet!(self));
        }
    }

    /// For each partition, the lowest offset that some group has yet to settle.
    pub(super) fn consumed(&self) -> Vec<u64> {
        self.logs
            .iter()
            .enumerate()
            .map(|(partition, log)| self.books.consumed(partition, log))
            .collect()
    }

    fn changes_a_route(&self, step: &Step) -> bool {
        match &step.action {
            Action::Set(setup) => self
                .sources
                .iter()
                .zip(&setup.producers)
                .any(|(old, new)| *old.routing.newest() != new.route),
            Action::Throttle(throttle) => matches!(throttle.excess, Excess::Divert(_)),
            action => matches!(action, Action::Migrate(_)),
        }
    }

    fn apply(&mut self, step: &'a Step) {
        let now = self.now;
        match &step.action {
            Action::Set(new) => {
                let old = std::mem::replace(&mut self.setup, new.clone());
                for (source, config) in self.sources.iter_mut().zip(&new.producers) {
                    source.reconfigure(config, now);
                    for (id, (old, new)) in old.topics.iter().zip(&new.topics).enumerate() {
                        if new.partitions > old.partitions {
                            source.routing.partitions_added(id, new.partitions, now);
                        }
                    }
                }
                self.books.meter.reconfigure(new, now);
                self.pacers.configure(new, self.catalog, now);
                for group in &mut self.groups {
                    group.reconfigure(self.scenario, [&old, new], now, world!(self));
                }
            }
            Action::Throttle(throttle) => {
                self.sources[throttle.producer].throttle(&step.name, throttle, now, &outlet!(self));
            }
            Action::Unthrottle => {
                self.sources.iter_mut().for_each(|it| it.gates.lift(&step.name, now))
            }
            Action::Migrate(migration) => {
                let (consumed, source) = (self.consumed(), &mut self.sources[migration.producer]);
                let from = source.routing.newest().topic;
                if from != migration.to.topic {
                    self.departures.push((step, from));
                }
                source.migrate(migration, now, &consumed, &outlet!(self));
            }
            Action::Crash { group, .. }
            | Action::Pause { group, .. }
            | Action::RollingRestart { group, .. }
            | Action::Reassign { group, .. } => {
                self.groups[*group].act(&step.action, now, world!(self))
            }
        }
    }

    pub(super) fn block_end(&mut self) -> Nanos {
        let now = self.now;
        let rate: f64 = self.sources.iter().map(|source| source.rate(now)).sum();
        let span = ((self.block_records as f64 * 1e9 / rate) as Nanos).clamp(1, self.longest_block);
        let mut end = self.books.meter.next_sample().min(now + span);
        if self.groups.iter().any(|group| group.fleet.rules.coupled) {
            end = end.min(now + Turns::LONGEST);
        }
        end = self.sources.iter().filter_map(Source::next_deadline).fold(end, Nanos::min);
        end = self.cleaners.iter().map(|cleaner| cleaner.next_check).fold(end, Nanos::min);
        for group in &mut self.groups {
            end = end.min(group.next_deadline(now, world!(self)));
        }
        assert!(end > now, "control has done all that was due");
        end
    }
}
