//! Remedies that change one setting, or mend one fault.

use super::catalogue::{FACTORS, Rung, multiples, two_digits};
use super::patient::Patient;
use crate::explain;
use crate::model::{
    Action, Commit, ConsumerClient, Group, GroupId, Pauses, Protocol, Retention, Scenario, Step,
    Strategy,
};
use crate::search::Setting;
use crate::units::format::{self, counted};
use crate::units::{MILLISECOND, Nanos, SECOND};

impl Patient<'_> {
    fn of_config(&self, name: &str, value: impl ToString) -> Setting {
        // Without a prefix, some are the settings of Connect's worker.
        let prefix =
            if self.group.client == ConsumerClient::Connect { "consumer.override." } else { "" };
        Setting::new(&["groups", &self.group.name, "config", &format!("{prefix}{name}")], value)
    }

    pub fn smaller_polls(&self) -> Vec<Rung> {
        let fit = self.group.membership.max_poll_interval as f64 / self.group.handler.mean_ns;
        let records = two_digits(fit / 2.0).floor().max(1.0);
        let setting = self.of_config("max.poll.records", records);
        let overruns =
            self.group.pool.workers == 1 && f64::from(self.group.fetch.max_poll_records) >= fit;
        let label = format!("Polls of {}", counted(records as u64, "record"));
        overruns.then(|| Rung { label, settings: vec![setting] }).into_iter().collect()
    }

    pub fn fewer_commits(&self) -> Vec<Rung> {
        if explain::commit_share(self.group) < 0.05 && explain::costly_batches(self.group).is_none()
        {
            return Vec::new();
        }
        // librdkafka hands over one record at a time, so it has no larger polls.
        if self.group.fetch.prefetch.is_some() {
            let settings = vec![self.of_group("commit", "watermark")];
            return vec![Rung { label: "Commits on a timer".into(), settings }];
        }
        // Spring's commit for each record is run as polls of one, whatever max.poll.records says.
        let Group { client, commit, ref fetch, .. } = *self.group;
        let commits_each = (client, commit, fetch.max_poll_records)
            == (ConsumerClient::Spring, Commit::AfterBatch, 1);
        let mode = commits_each.then(|| self.of_config("spring.kafka.listener.ack-mode", "batch"));
        let rung = |records: u32| Rung {
            label: format!(
                "{} of {}",
                if commits_each { "A commit for each poll" } else { "Polls" },
                counted(records.into(), "record")
            ),
            settings: mode
                .iter()
                .cloned()
                .chain([self.of_config("max.poll.records", records)])
                .collect(),
        };
        multiples(fetch.max_poll_records).into_iter().map(rung).collect()
    }

    pub fn prompt_fetches(&self) -> Vec<Rung> {
        let setting = self.of_config("fetch.min.bytes", 1);
        let label = "Fetches that wait for one byte".into();
        let waits = self.group.fetch.waits_for_bytes();
        waits.then(|| Rung { label, settings: vec![setting] }).into_iter().collect()
    }

    pub fn longer_session(&self) -> Vec<Rung> {
        let Group { pauses, ref membership, .. } = *self.group;
        let evicting =
            pauses.filter(|_| self.group.pauses_can_evict() && self.group.delivery.has_owners());
        let name = match membership.protocol {
            Protocol::Consumer(_) => "group.consumer.session.timeout.ms",
            _ => "session.timeout.ms",
        };
        let rung = |pauses: Pauses| {
            let time = (pauses.time + membership.heartbeat_interval).next_multiple_of(5 * SECOND);
            Rung {
                label: format!("A session timeout of {}", format::exact_duration(time)),
                settings: vec![self.of_config(name, time / MILLISECOND)],
            }
        };
        evicting.map(rung).into_iter().collect()
    }

    /// For a topic whose retention overtakes the group.
    pub fn default_retention(&self, expires: bool) -> Vec<Rung> {
        const WEEK: Nanos = 7 * 86_400 * SECOND;
        let set =
            |name, value: i64| Setting::new(&["topics", &self.topic.name, "config", name], value);
        let Retention { time, bytes, .. } = self.topic.retention;
        let time =
            time.filter(|&it| it < WEEK).map(|_| set("retention.ms", (WEEK / MILLISECOND) as i64));
        let settings =
            Vec::from_iter(time.into_iter().chain(bytes.map(|_| set("retention.bytes", -1))));
        let label = "Retention of at least 7 days, whatever the size".into();
        (expires && !settings.is_empty()).then_some(Rung { label, settings }).into_iter().collect()
    }

    pub fn dead_letters(&self) -> Vec<Rung> {
        let setting = Setting::new(&["groups", &self.group.name, "failures", "retries"], 3);
        let never_gives_up =
            self.group.failures.as_ref().is_some_and(|failures| failures.retries.is_none());
        let label = "Dead letters after 3 retries".into();
        never_gives_up.then(|| Rung { label, settings: vec![setting] }).into_iter().collect()
    }

    pub fn mended(&self) -> Vec<Rung> {
        let slowest = self.group.handler.slow_consumers.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let rung = |&(consumer, _): &(u32, f64)| Rung {
            label: format!("Consumer {consumer} as fast as the others"),
            settings: vec![Setting::new(
                &["groups", &self.group.name, "slow_consumers", &consumer.to_string()],
                1,
            )],
        };
        slowest.filter(|&&(_, factor)| factor >= FACTORS[0]).map(rung).into_iter().collect()
    }
}

/// For every merger that would wait long for a dead letter, whichever group is in trouble.
pub fn merger_timeouts(scenario: &Scenario) -> Vec<Rung> {
    let setup = &scenario.setup;
    let waits = |&id: &GroupId| setup.merger_with_gaps(id).is_some_and(|it| it.timeout.is_none());
    let groups = Vec::from_iter((0..setup.groups.len()).filter(waits).map(|id| &setup.groups[id]));
    let has_own =
        |it: &&&Group| scenario.input.resolved["groups"][&it.name].get("merger").is_some();
    let merges = |step: &&Step| {
        matches!(&step.action, Action::Migrate(it) if it.strategy == Strategy::Merge
            && groups.iter().any(|group| group.topics.contains(&it.to.topic)))
    };
    let rung = |seconds: u64| {
        let time = format!("{seconds}s");
        let own = groups.iter().filter(has_own).map(|it| {
            Setting::new(&["groups", &it.name, "merger"], format!("{{timeout=\"{time}\"}}"))
        });
        let of_event = |it: &Step| Setting::new(&["events", &it.name, "migrate", "timeout"], &time);
        Rung {
            label: format!("A merger that gives up after {seconds} s"),
            settings: scenario.timeline.iter().filter(merges).map(of_event).chain(own).collect(),
        }
    };
    [1, 10, 60].into_iter().filter(|_| !groups.is_empty()).map(rung).collect()
}
