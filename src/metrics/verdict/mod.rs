//! What happened, in plain words.

mod alerts;
mod cause;
mod chain;
mod delivery;
mod fetches;
mod lag;
mod pods;
mod producers;
mod traced;

use super::shed::records_were;
use super::{Backlog, Forecast, RunResult};
use crate::model::{GroupId, Metric, OffsetReset, Outcome, Pauses};
use crate::observed::IncidentKind;
use crate::units::format::{self, counted, long_duration};
use crate::units::{Nanos, SECOND, seconds};

/// What happened, in plain words. Names from the scenario stand in it as they are, unescaped.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The worst group's.
    pub outcome: Outcome,
    /// How the system fared, in one word.
    pub tone: Tone,
    /// The finding.
    pub headline: String,
    /// Its causes and its costs, a sentence each.
    pub details: Vec<String>,
}

/// How the system fared, whatever the checks expected.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tone {
    /// It kept up, and nothing was reordered, repeated, lost or shed.
    Healthy,
    /// It fell behind and recovered, or repeated or shed records.
    Strained,
    /// It does not recover, or it lost or reordered records.
    Failing,
}

impl Verdict {
    /// Harm that a calmer headline would hide is moved up into it.
    fn add(&mut self, tone: Tone, words: String) {
        if tone > self.tone { self.lead_with(tone, words) } else { self.details.push(words) }
    }

    /// A backlog that is not gone stays in the headline, after these words.
    fn lead_with(&mut self, tone: Tone, words: String) {
        self.tone = tone;
        if self.outcome.is_clear() {
            self.details.insert(0, std::mem::replace(&mut self.headline, words));
        } else {
            self.headline = format!("{words} {}", self.headline);
        }
    }
}

impl RunResult {
    /// What happened, whatever the checks expected.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = self.lag_verdict();
        verdict.details.extend(self.chain_details());
        self.add_transactions(&mut verdict);
        self.add_unread_topics(&mut verdict);
        self.add_merger(&mut verdict);
        self.add_shed_load(&mut verdict);
        self.add_producers(&mut verdict);
        self.add_fetch_waits(&mut verdict.details);
        self.add_group_life(&mut verdict.details);
        self.add_expired_locks(&mut verdict.details);
        self.add_migrations(&mut verdict.details);
        self.add_pods(&mut verdict.details);
        self.add_alerts(&mut verdict.details);
        self.add_correctness(&mut verdict);
        verdict
    }

    fn tally(&self, metric: Metric) -> u64 {
        self.overall(metric).get().unwrap_or(0.0) as u64
    }

    /// Such records count in no lag, so sending them there looks like a cure.
    fn add_unread_topics(&self, verdict: &mut Verdict) {
        let (setup, observations) = (&self.scenario.setup, &self.observations);
        let mut produced = vec![0; setup.topics.len()];
        for (partition, series) in observations.partitions.iter().zip(&observations.all.produced) {
            produced[partition.topic] += series.last();
        }
        for (id, topic) in setup.topics.iter().enumerate() {
            let is_read = setup.groups.iter().any(|group| group.topics.contains(&id));
            if produced[id] > 0 && !is_read && !setup.is_emitted_to(id) && !setup.groups.is_empty()
            {
                let sent = records_were(produced[id]);
                let words = format!("{sent} sent to topic {}, which no group reads.", topic.name);
                verdict.add(Tone::Strained, words);
            }
        }
    }

    fn add_shed_load(&self, verdict: &mut Verdict) {
        let shed = self.shed_load();
        let Some(words) = shed.words() else { return };
        let offered = self.observations.all.offered.last().max(1);
        let share = format::percent(self.shed() as f64 / offered as f64);
        verdict.tone = verdict.tone.max(Tone::Strained);
        verdict.details.push(format!("{words}: {share} of all that was offered."));
        let Some(release) = shed.release else { return };
        verdict.details.extend(match (release.forecast, release.without_traffic) {
            (Forecast::After(time), _) => Some(format!(
                "Forecast: releasing the deferred records takes another {}.",
                long_duration(time),
            )),
            (Forecast::Never, Some(time)) => Some(format!(
                "At these rates the throttle never catches up; what it holds would take {} to release if the traffic stopped.",
                long_duration(time),
            )),
            (Forecast::Never, None) => Some("The throttle releases none of what it holds.".into()),
            (Forecast::Unknown, _) => None,
        });
    }

    fn add_group_life(&self, details: &mut Vec<String>) {
        let (rebalances, stall) = (self.tally(Metric::Rebalances), self.overall(Metric::StallTime));
        let stall = stall.get().filter(|&time| time > 0.0).map(long_duration);
        let rebalanced = format!("{} completed", counted(rebalances, "rebalance"));
        details.extend(match (rebalances, stall) {
            (0, None) => None,
            (0, Some(stall)) => {
                let has_owners =
                    self.scenario.setup.groups.iter().all(|it| it.delivery.has_owners());
                let who = if has_owners { "owner" } else { "consumer on their partition" };
                Some(format!("Records waited up to {stall} with no working {who}."))
            }
            (_, None) => Some(format!("{rebalanced}.")),
            (_, Some(stall)) => Some(format!(
                "{rebalanced}, and records waited up to {stall} with no working owner."
            )),
        });
        details.extend((0..self.observations.groups.len()).filter_map(|id| self.pauses(id)));
        let incidents = |kind: IncidentKind| {
            let all = self.observations.groups.iter().flat_map(|group| &group.incidents);
            Some(all.filter(|one| one.kind == kind).count() as u64).filter(|&times| times > 0)
        };
        details.extend(incidents(IncidentKind::PollOverrun).map(|times| {
            let times = counted(times, "time");
            format!("A consumer overran max.poll.interval.ms and was put out of its group {times}.")
        }));
        details.extend(incidents(IncidentKind::Refused).map(|times| {
            format!(
                "{} died of UNRELEASED_INSTANCE_ID: under KIP-848, a static member that has crashed \
                 can be replaced only once its session has timed out.",
                counted(times, "new consumer")
            )
        }));
        for (id, history) in self.observations.groups.iter().enumerate() {
            let expiry =
                history.incidents.iter().find(|it| it.kind == IncidentKind::OffsetsExpired);
            details.extend(expiry.map(|incident| {
                let setup = &self.scenario.setup;
                let then = match setup.groups[id].fetch.offset_reset {
                    OffsetReset::Earliest => "reads the topic again from its beginning",
                    OffsetReset::Latest => "skips all that waits for it",
                };
                format!(
                    "The committed offsets{} expired {}, since the group had been empty for \
                     offsets.retention.minutes. When it is back, it {then}.",
                    setup.group_suffix(id),
                    moment(incident.at),
                )
            }));
        }
        details.extend(incidents(IncidentKind::Missed).map(|times| {
            format!("A crash or pause found no running consumer to hit {}.", counted(times, "time"))
        }));
        let (idle, all) = (self.tally(Metric::IdleConsumers), self.tally(Metric::Consumers));
        if idle > 0 {
            let verb = if idle == 1 { "has" } else { "have" };
            details.push(format!(
                "{idle} of {} {verb} no partition at the end.",
                counted(all, "consumer")
            ));
        }
    }

    /// Regular pauses, if they are long enough to be felt.
    fn pauses(&self, id: GroupId) -> Option<String> {
        let (setup, history) = (&self.scenario.setup, &self.observations.groups[id]);
        let Pauses { every, time } = setup.groups[id].pauses.filter(|it| it.time >= SECOND)?;
        let [every, time, session] =
            [every, time, setup.groups[id].membership.session_timeout].map(format::exact_duration);
        let has_expired =
            history.incidents.iter().any(|it| it.kind == IncidentKind::SessionExpired);
        let effect = match setup.groups[id].routine_pauses() {
            Some(_) => "What waits for a pause is no backlog if it is soon worked off".into(),
            None if has_expired => format!(
                "That can outlast its session timeout of {session}, and put it out of its group"
            ),
            None => return None,
        };
        Some(format!(
            "Each consumer{} pauses for {time} in every {every}. {effect}.",
            setup.group_suffix(id)
        ))
    }

    /// A merger's records are no lag, so a long wait there shows nowhere else.
    fn add_merger(&self, verdict: &mut Verdict) {
        let waiting @ 1.. = self.tally(Metric::MergeBuffer) else { return };
        let (setup, seen) = (self.scenario.setup_before(self.end()), &self.observations);
        let is_long = seen.group_partitions.iter().any(|it| {
            it.merge_age > setup.usual_queue(it.group).wait
                && seen.groups[it.group].merge_gaps.last() == 0
        });
        let age = seen.group_partitions.iter().map(|it| it.merge_age).max().unwrap_or(0);
        let words = format!(
            "{} still waiting in the merger at the end, after up to {}.",
            records_were(waiting),
            long_duration(seconds(age))
        );
        verdict.add(if is_long { Tone::Strained } else { Tone::Healthy }, words);
    }

    fn add_migrations(&self, details: &mut Vec<String>) {
        if let split @ 1.. = self.tally(Metric::SplitOrders) {
            details.push(format!(
                "{} had records waiting on two routes at once.",
                self.scenario.setup.nouns.order.counted(split)
            ));
        }
        details.extend(self.observations.retirements.iter().map(
            |(event, retired)| match retired {
                Some(at) => {
                    format!("The topic that {event} leaves can be retired {}.", moment(*at))
                }
                None => format!("The topic that {event} leaves is still in use at the end."),
            },
        ));
    }

    fn add_correctness(&self, verdict: &mut Verdict) {
        let harms = [
            (
                Metric::OrderViolations,
                Tone::Failing,
                "overtaken by a later record, against the required order",
            ),
            (
                Metric::RefusedEffects,
                Tone::Failing,
                "refused by the versioned sink and never applied",
            ),
            (Metric::StaleEffects, Tone::Strained, "applied on top of a later record's effect"),
        ];
        let mut found: Vec<(Tone, String)> = Vec::new();
        for (metric, tone, fate) in harms {
            if let records @ 1.. = self.tally(metric) {
                found.push((tone, format!("{} {fate}.", records_were(records))));
            }
        }
        found.extend(self.repeats().map(|words| (Tone::Strained, words)));
        found.extend(self.repeats_passed_on().map(|words| (Tone::Strained, words)));
        if let gaps @ 1.. = self.tally(Metric::MergeGaps) {
            found
                .push((Tone::Strained, format!("The merger gave up on {}.", counted(gaps, "gap"))));
        }
        if let records @ 1.. = self.tally(Metric::Compacted) {
            verdict.details.push(format!(
                "{} removed unread by compaction, each in favour of a later record of its key.",
                records_were(records)
            ));
        }
        let losses: Vec<_> = self.send_failures().into_iter().chain(self.loss()).collect();
        if found.is_empty() && losses.is_empty() {
            verdict.details.push("Nothing was reordered, repeated or lost.".into());
        }
        losses.into_iter().for_each(|words| verdict.lead_with(Tone::Failing, words));
        found.into_iter().for_each(|(tone, words)| verdict.add(tone, words));
    }

    fn loss(&self) -> Option<String> {
        let ways = [
            (Metric::Expired, "", "expired under retention"),
            (Metric::Skipped, "were ", "skipped by the group"),
            (
                Metric::Unreplicated,
                "were ",
                "counted as delivered, but on no follower when their leader went down",
            ),
        ];
        let ways = ways.map(|(metric, verb, way)| (self.tally(metric), verb, way));
        let how = match Vec::from_iter(ways.iter().filter(|way| way.0 > 0))[..] {
            [] => return None,
            [(_, verb, way)] => format!("they {verb}{way}"),
            ref ways => {
                let parts =
                    ways.iter().map(|(count, _, way)| format!("{} {way}", format::count(*count)));
                Vec::from_iter(parts).join(", and ")
            }
        };
        Some(format!(
            "{} lost and will never be handled: {how}.",
            records_were(self.tally(Metric::Lost))
        ))
    }

    /// Whether the backlog's group lost records, so that it cannot be said to have drained.
    pub(crate) fn has_lost_records(&self, backlog: &Backlog) -> bool {
        let group_partitions = self
            .group_partitions_of(self.observations.group_partitions[backlog.group_partition].group);
        self.observations.all.group_partitions[group_partitions]
            .iter()
            .any(|counts| counts.lost.last() > 0)
    }

    fn repeats(&self) -> Option<String> {
        let (handlings, effects) =
            (self.tally(Metric::Duplicates), self.tally(Metric::DuplicateEffects));
        let replayed = format!("{} handled again", records_were(handlings));
        Some(match (handlings, effects) {
            (0, 0) => return None,
            (0, _) => format!(
                "The sink applied {} from groups that share it.",
                counted(effects, "repeated effect")
            ),
            (_, 0) => format!("{replayed}, and the sink applied none of them twice."),
            _ => {
                format!("{replayed}, and the sink applied {}.", counted(effects, "repeated effect"))
            }
        })
    }
}

fn moment(time: Nanos) -> String {
    match time {
        0 => "at the start".into(),
        _ => format!("after {}", long_duration(seconds(time))),
    }
}
