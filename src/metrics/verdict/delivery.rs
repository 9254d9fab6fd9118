//! What held back a group whose broker hands out single records.

use crate::explain::{self, LimitKind};
use crate::metrics::shed::records_were;
use crate::metrics::{Backlog, RunResult};
use crate::model::Delivery;
use crate::units::format::{self, exact_duration};
use crate::units::{Nanos, seconds};

/// With so many records expected, it is all but sure that some came.
const SURELY_SOME: f64 = 10.0;

impl RunResult {
    /// The system's own limit, if the samples of a backlog mostly found the broker at it.
    pub(super) fn held_back(&self, backlog: &Backlog, limit: Option<LimitKind>) -> Option<String> {
        let (history, times) = (
            &self.observations.group_partitions[backlog.group_partition],
            &self.observations.times,
        );
        let behind = || (0..times.len()).filter(|&it| self.is_behind(backlog.group_partition, it));
        let held = behind().filter(|&sample| history.held_back.at(sample) > 0);
        let held = Vec::from_iter(held.map(|sample| times[sample]));
        let group = &self.scenario.setup_before(self.end()).groups[history.group];
        let name = self.partition_name(self.observations.partitions[history.partition]);
        (3 * held.len() > behind().count() && limit != Some(LimitKind::Downstream)).then_some(())?;
        match group.delivery {
            Delivery::Partitions => None,
            Delivery::Share(rules) => Some(format!(
                "The broker often had nothing to hand out from {name}, because it goes no more than {} records past the oldest that is unacknowledged.",
                format::count(rules.max_locks)
            )),
            Delivery::KeyShared(_) if self.has_other_keys(backlog, &held) => Some(format!(
                "The broker reached its look-ahead limit on {name}, and from then on the other keys there waited too."
            )),
            Delivery::KeyShared(_) => Some(format!("The broker reached its look-ahead limit on {name}.")),
            // A queue that is being worked on is always held, which matters only if a consumer is free.
            Delivery::MessageGroups(_) if limit == Some(LimitKind::Consumer) => None,
            Delivery::MessageGroups(_) if limit == Some(LimitKind::Key) && !self.has_other_keys(backlog, &held) => None,
            Delivery::MessageGroups(_) => Some(
                "While any record of a queue is unacknowledged, RocketMQ holds back that whole queue, and not only the record's key.".into()
            ),
        }
    }

    /// Whether records of more than one key reached the backlog's partition around these rising
    /// times. The engine keeps no counts by key, so this goes by arithmetic.
    fn has_other_keys(&self, backlog: &Backlog, times: &[Nanos]) -> bool {
        let (place, first, last) =
            (self.place_of(backlog.group_partition), times[0], times[times.len() - 1]);
        let others = |time: Nanos| {
            let load = explain::load(&self.scenario, time.min(self.end() - 1)).ok()?;
            let load = load.partition(place)?;
            Some(load.records_per_s - load.top_keys.first().map_or(0.0, |it| it.records_per_s))
        };
        let mut rates = [times[times.len() / 2], first, last].into_iter().filter_map(others);
        rates.any(|rate| rate * seconds(last - first) >= SURELY_SOME)
    }

    pub(super) fn add_expired_locks(&self, details: &mut Vec<String>) {
        let setup = &self.scenario.setup;
        for (id, (group, history)) in setup.groups.iter().zip(&self.observations.groups).enumerate()
        {
            let (limit, time, cure) = match group.delivery {
                Delivery::Share(rules) => ("lock", rules.lock_time, "max.poll.records"),
                Delivery::MessageGroups(rules) => {
                    ("invisible time", rules.invisible_time, "maxMessageNum")
                }
                Delivery::Partitions | Delivery::KeyShared(_) => continue,
            };
            if let expired @ 1.. = history.expired_locks.last() {
                details.push(format!(
                    "{} taken back{}, because a consumer outlasted the {limit} of {}. Raise that, or if a full poll is what takes so long, lower {cure}.",
                    records_were(expired),
                    setup.group_suffix(id),
                    exact_duration(time),
                ));
            }
        }
    }
}
