//! What happened to records before they reached a log.

use super::{Tone, Verdict, moment};
use crate::explain::{Shortage, slow_writers};
use crate::metrics::RunResult;
use crate::metrics::shed::records_were;
use crate::model::{Action, Metric, Step};
use crate::observed::TooFewReplicas;
use crate::units::format::{counted, long_duration};
use crate::units::{Nanos, SECOND, seconds};

/// Of more spells without a leader than this, the verdict tells only the longest.
const TOLD: usize = 3;

impl RunResult {
    pub(super) fn add_producers(&self, verdict: &mut Verdict) {
        let (observations, usual) = (&self.observations, self.usual_send_wait());
        if self.ends_with_held_up_producer() {
            let records = records_were(observations.all.unsent.last());
            let age = long_duration(seconds(observations.unsent_age));
            let words = format!(
                "{records} still on the way from a producer at the end, after up to {age}."
            );
            verdict.add(Tone::Failing, words);
        } else if observations.longest_send > usual {
            let wait = long_duration(seconds(observations.longest_send));
            let words =
                format!("Records took up to {wait} to reach their partition, which no lag shows.");
            verdict.add(Tone::Strained, words);
        }

        let mut gaps = observations.leaderless.clone();
        if gaps.len() > TOLD {
            gaps.sort_by_key(|gap| std::cmp::Reverse(gap.to - gap.from));
            gaps.truncate(1);
        }
        for gap in &gaps {
            let span = self.lasting(gap.from, gap.to);
            let (partitions, from) =
                (counted(gap.partitions.into(), "partition"), moment(gap.from));
            verdict.details.push(format!(
                "A broker went down {from}, and left {partitions} without a leader {span}."
            ));
        }
        if gaps.len() < observations.leaderless.len() {
            let count = observations.leaderless.len();
            verdict.details.push(format!("That was the longest of {count} such spells."));
        }
        verdict.details.extend(self.too_few_replicas());
        let is_slow = observations.longest_send.max(observations.unsent_age) > usual;
        if (is_slow || observations.all.send_failures.last() > 0) && self.can_blame_producer() {
            let slow = slow_writers(&self.scenario);
            let cure = if slow.iter().any(|it| it.1 == Shortage::Buffer) {
                "enlarge its buffer, or lower its linger.ms"
            } else if self.scenario.setup.orders_tenants() {
                "raise its batch.size"
            } else {
                "raise its batch.size, or give it more instances"
            };
            verdict
                .details
                .push(format!("A producer could not send as fast as records came; {cure}."));
        }
    }

    /// The longest spell below `min.insync.replicas` in which writes failed or waited it out.
    fn too_few_replicas(&self) -> Option<String> {
        let seen = &self.observations;
        let length = |spell: &TooFewReplicas| spell.to.min(self.end()) - spell.from;
        let longest_wait = seen.longest_send.max(seen.unsent_age);
        let harmful = seen.too_few_replicas.iter().filter_map(|spell| {
            let written = spell.partitions.iter().filter(|&&it| seen.all.produced[it].last() > 0);
            let stretch = self.stretch_around(spell.from, spell.to.min(self.end()));
            let has_failures = self.rate_in(&seen.all.send_failures, stretch) > 0.0;
            let has_waits = longest_wait > self.usual_send_wait().max(length(spell) / 2);
            let is_long = length(spell) > self.usual_send_wait();
            let first =
                *written.clone().next().filter(|_| is_long && (has_failures || has_waits))?;
            Some((spell, written.count(), seen.partitions[first].topic))
        });
        let (spell, partitions, topic) = harmful.max_by_key(|it| length(it.0))?;
        Some(format!(
            "{} fell below min.insync.replicas ({}) {}, which held up every write there {}.",
            counted(partitions as u64, "partition"),
            self.scenario.setup.topics[topic].replicas.min_in_sync,
            moment(spell.from),
            self.lasting(spell.from, spell.to),
        ))
    }

    fn lasting(&self, from: Nanos, to: Nanos) -> String {
        match to > self.end() {
            true => "for the rest of the run".into(),
            false => format!("for {}", long_duration(seconds(to - from))),
        }
    }

    pub(super) fn send_failures(&self) -> Option<String> {
        let records = Some(self.tally(Metric::SendFailures)).filter(|&records| records > 0)?;
        Some(format!("{} never written, because a producer gave up.", records_were(records)))
    }

    /// Whether the records that producers hold at the end are more than just on their way.
    pub(crate) fn ends_with_held_up_producer(&self) -> bool {
        self.observations.unsent_age > self.usual_send_wait()
    }

    /// The records that producers still hold at the end, for being too slow.
    pub(crate) fn left_unsent(&self) -> u64 {
        let is_slow = self.ends_with_held_up_producer() && self.can_blame_producer();
        if is_slow { self.observations.all.unsent.last() } else { 0 }
    }

    /// Otherwise a broker's restart may be all that held records up.
    fn can_blame_producer(&self) -> bool {
        let restarts = |step: &Step| matches!(step.action, Action::BrokerRestart(_));
        !self.scenario.timeline.iter().any(restarts) || !slow_writers(&self.scenario).is_empty()
    }

    fn usual_send_wait(&self) -> Nanos {
        let setup = &self.scenario.setup;
        SECOND
            + setup.longest_linger()
            + setup.network.map_or(0, |it| it.round_trip + it.replication)
    }
}
