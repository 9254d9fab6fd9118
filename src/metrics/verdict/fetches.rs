//! What waiting for `fetch.min.bytes` cost a group.

use std::collections::BTreeMap;

use crate::metrics::{Backlog, RunResult, Stretch};
use crate::model::{Fetch, GroupId};
use crate::observed::Histogram;
use crate::units::format::{self, exact_duration};
use crate::units::seconds;

impl RunResult {
    /// The wait, if a backlog is too little to fill its fetches and was handled at their pace.
    pub(super) fn unfilled_fetches(&self, backlog: &Backlog) -> Option<String> {
        let (own, seen, span) =
            (backlog.group_partition, &self.observations, self.growing(backlog));
        let (id, stretch) =
            (seen.group_partitions[own].group, self.stretch_around(span.start, span.end));
        let group = &self.scenario.setup_before(span.end).groups[id];
        let fetch = Some(&group.fetch).filter(|it| it.waits_for_bytes())?;
        let (link, most) = (self.link(own, stretch)?, fetch.partition_bytes as f64);
        let is_full = |it: usize| {
            seen.all.group_partitions[it].lag.at(stretch.1) as f64 * self.record_bytes(it) >= most
        };
        let (mut missing, mut filling) = (fetch.awaited_bytes() as f64, 0.0);
        for other in self.group_partitions_of(id).filter(|&it| self.link(it, stretch) == Some(link))
        {
            match is_full(other) {
                true => missing -= most,
                false => filling += self.byte_rate(other, stretch),
            }
        }
        (is_full(own) && missing > 0.0).then_some(())?;
        let wait = (missing / filling).min(seconds(fetch.max_wait));

        // At worst a consumer handles all of one fetch before it sends the next.
        let consumer = &seen.groups[id].consumers[link.0 as usize];
        let busy = self.rate_in(&consumer.busy_us, stretch)
            / self.rate_in(&consumer.available_us, stretch);
        let output = self.rate_in(&seen.all.group_partitions[own].processed, stretch);
        let cycle = most / self.record_bytes(own) / output;
        let is_cause = busy < 0.9 && wait > 0.8 * cycle * (1.0 - busy) && wait < 1.25 * cycle;
        is_cause.then(|| {
            format!(
                "Its consumer is only {} busy: {}, and a partition gives it no more than max.partition.fetch.bytes ({}). A fetch.min.bytes below that would help.",
                format::percent(busy),
                rule(fetch),
                format::bytes(most),
            )
        })
    }

    /// Names the wait where it makes up much of a group's mean latency.
    pub(super) fn add_fetch_waits(&self, details: &mut Vec<String>) {
        let setup = &self.scenario.setup;
        for id in 0..setup.groups.len() {
            let waits = self.scenario.setups().any(|(_, it)| it.groups[id].fetch.waits_for_bytes());
            let Some((wait, rule)) = waits.then(|| self.mean_fetch_wait(id)).flatten() else {
                continue;
            };
            let mut latency = Histogram::default();
            for counts in &self.observations.all.group_partitions[self.group_partitions_of(id)] {
                latency.merge(counts.stage_latency.as_ref().unwrap_or(&counts.latency));
            }
            let share = latency.mean().map(|mean| wait / (mean / 1e9));
            // Far more than the whole latency means that records came in bursts that filled their fetches.
            if share.is_some_and(|share| (0.4..1.25).contains(&share)) {
                details.push(format!(
                    "Much of the latency{} is spent at the broker: {rule}. Lower either to shorten it.",
                    setup.group_suffix(id),
                ));
            }
        }
    }

    /// The seconds for which a record is held back, at the byte rates between the samples, and the
    /// rule that accounts for most of them.
    fn mean_fetch_wait(&self, id: GroupId) -> Option<(f64, String)> {
        let (seen, mut records, mut waited) = (&self.observations, 0.0, BTreeMap::new());
        for stretch in (1..seen.times.len()).map(|last| (last - 1, last)) {
            let mut links = BTreeMap::new();
            for own in self.group_partitions_of(id) {
                let produced = &seen.all.produced[seen.group_partitions[own].partition];
                let (count, bytes) = links.entry(self.link(own, stretch)).or_insert((0.0, 0.0));
                *count += (produced.at(stretch.1) - produced.at(stretch.0)) as f64;
                *bytes += self.byte_rate(own, stretch);
            }
            let setup = self.scenario.setup_before(seen.times[stretch.1]);
            let (fetch, length) =
                (&setup.groups[id].fetch, seen.times[stretch.1] - seen.times[stretch.0]);
            let own: &mut f64 = waited.entry(rule(fetch)).or_default();
            for (link, (count, byte_rate)) in links.into_iter().filter(|it| it.1.0 > 0.0) {
                // What a producer sends in one batch arrives together, and is at least one record.
                let together = seconds(setup.longest_linger()).max(seconds(length) / count);
                let filling = fetch.awaited_bytes() as f64 / byte_rate - together;
                let wait = link.map_or(0.0, |_| filling.clamp(0.0, seconds(fetch.max_wait)));
                (records, *own) = (records + count, *own + count * wait / 2.0);
            }
        }
        let mean = waited.values().sum::<f64>() / records;
        Some((mean, waited.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?.0))
    }

    /// The consumer and the broker between which a group partition is fetched.
    fn link(&self, group_partition: usize, stretch: Stretch) -> Option<(u32, usize)> {
        let setup = self.scenario.setup_before(self.observations.times[stretch.1]);
        let place = self.place_of(group_partition);
        let leader =
            setup.network.and(setup.topics[place.topic].leaders.get(place.partition as usize));
        Some((self.owner_in(group_partition, stretch)?, leader.copied().unwrap_or(0)))
    }

    fn byte_rate(&self, group_partition: usize, stretch: Stretch) -> f64 {
        let partition = self.observations.group_partitions[group_partition].partition;
        self.rate_in(&self.observations.bytes[partition], stretch)
    }

    /// The mean over the run.
    fn record_bytes(&self, group_partition: usize) -> f64 {
        let (seen, partition) =
            (&self.observations, self.observations.group_partitions[group_partition].partition);
        seen.bytes[partition].last() as f64 / seen.all.produced[partition].last() as f64
    }
}

fn rule(fetch: &Fetch) -> String {
    format!(
        "each fetch waits for fetch.min.bytes ({}), for up to fetch.max.wait.ms ({})",
        format::bytes(fetch.min_bytes as f64),
        exact_duration(fetch.max_wait),
    )
}
