//! Input, output, slope and drain time, over the latest stretch in which they held.
//!
//! `commits` finds how often the group commits, and `phases` the stretch. `flow` bounds what each
//! member handled in it, and `outlook` says only what holds across those bounds.

mod backlog;
mod commits;
mod flow;
mod hands;
mod outlook;
mod phases;
mod standstill;

use std::collections::{BTreeMap, BTreeSet};

pub use commits::{Basis, Commits};
use flow::{Stretch, Timing};
use hands::Hand;
use indexmap::IndexSet;
use outlook::Measured;

use super::curve::Curve;
use super::evidence::{Evidence, GroupState, Owner, Place};
use super::history::{GroupHistory, GroupPartitionCurves};
use super::reading::{GroupReading, Member, PartitionReading, Status, median};
use super::settings::{ClientSettings, TopicSettings};
use crate::units::format::duration;

/// With no input rate to compare it with, lag from this size up counts as a backlog.
const BACKLOG_RECORDS: f64 = 1000.0;
/// Transaction markers and aborted records leave a little lag that never goes.
const NOISE_RECORDS: f64 = 10.0;
/// A partition can wait this many of its owner's records for its turn: librdkafka's default queue.
const TURN_RECORDS: f64 = 100_000.0;
/// Records of one key come in clumps, so a count varies as one of this many times fewer would.
const CLUMP_RECORDS: f64 = 5.0;
/// Rates are rough if the times may be off by more than this share of the window.
const ROUGH_SHARE: f64 = 0.1;

pub fn of_group(
    name: &str,
    history: &GroupHistory,
    evidence: &Evidence,
    commit_interval: Option<f64>,
    notes: &mut IndexSet<String>,
) -> (GroupReading, Vec<PartitionReading>) {
    let (mut group, rows) = measure(name, history, evidence, commit_interval);
    if group.status == Status::Undecided && group.commits.basis == Basis::Assumed {
        let (usual, _) = measure(name, history, evidence, Some(commits::DEFAULT_SECONDS));
        let is_decided = |slope: &f64| match usual.status {
            Status::Growing => *slope > 0.0,
            status => status == Status::Draining && *slope < 0.0,
        };
        group.slope_by_default = usual.lag_slope.filter(is_decided);
    }
    let differs = |(row, group_partition): (&PartitionReading, &GroupPartitionCurves)| {
        let minute = backlog::explained_lag(row.input_rate.unwrap_or(0.0), 60.0);
        group_partition.lag_mismatch
            > minute.max(BACKLOG_RECORDS).max(row.lag.unwrap_or(0.0) / 10.0)
    };
    if rows.iter().zip(history.group_partitions.values()).any(differs) {
        notes.insert(
            "Some lag differs from the log end less the commit by more than a scrape explains. \
             The series may be of different clusters or exporters, and then the rates are wrong."
                .into(),
        );
    }
    let gaps = history.group_partitions.values().filter_map(|it| it.stops_early);
    if let Some(gap) = gaps.reduce(f64::max) {
        let of = if name.is_empty() { "the group" } else { name };
        notes.insert(format!(
            "Some series of {of} stop {} before the others, so they give no lag. Exporters drop \
             a group that was deleted or whose offsets expired, and some drop one with no members.",
            duration(gap)
        ));
    }
    if group.is_roughly_timed {
        notes.insert(format!(
            "The figures may be {} older than their times, which makes every rate rough. Watch \
             for {} or more.",
            duration(evidence.staleness),
            duration(evidence.staleness / ROUGH_SHARE)
        ));
    }
    if group.by_client && Member::all(&rows).iter().any(|member| member.partitions.len() > 1) {
        notes.insert(
            "The files tell members apart only by client id and host, so several may count as one."
                .into(),
        );
    }
    (group, rows)
}

fn measure(
    name: &str,
    history: &GroupHistory,
    evidence: &Evidence,
    commit_interval: Option<f64>,
) -> (GroupReading, Vec<PartitionReading>) {
    let shown = history.library(name);
    let client = ClientSettings::of_group(&evidence.clients, name, shown);
    let library = client.as_ref().map_or(shown, |client| client.library);
    let owned = |(place, group_partition): (&Place, &GroupPartitionCurves)| {
        matches!(group_partition.owner, Owner::Member(_)).then(|| place.topic.clone())
    };
    let read_topics: BTreeSet<String> = history.group_partitions.iter().filter_map(owned).collect();
    let is_read = |place: &Place, group_partition: &GroupPartitionCurves| {
        read_topics.is_empty()
            || read_topics.contains(&place.topic)
            || group_partition.owner != Owner::Nobody
    };
    let read = history
        .group_partitions
        .iter()
        .enumerate()
        .filter(|(_, (place, group_partition))| is_read(place, group_partition));
    let hands = Hand::all(read.map(|(index, (_, group_partition))| (index, group_partition)));
    let indexed = || hands.iter().flat_map(|hand| hand.group_partitions.iter().copied());
    let group_partitions: Vec<&GroupPartitionCurves> =
        indexed().map(|group_partition| group_partition.1).collect();

    let commits = Commits::of(&hands, library, client.as_ref(), commit_interval);
    let standstills = standstill::find(&hands, commits);
    let stuck = indexed().filter(|(index, _)| standstills.get(index).is_some_and(|it| it.is_stuck));
    let stops =
        stuck.filter_map(|(_, group_partition)| group_partition.committed.level_since()).collect();
    let clock = match commits.basis {
        Basis::Simulated => 0.0,
        _ => flow::clock(&Curve::sum(
            group_partitions.iter().map(|group_partition| &group_partition.log_end),
        )),
    };
    let staleness = evidence.staleness;
    let timing = Timing { commits, members: hands.len(), is_even: false, clock, staleness };
    // A series that has stopped would look like a fall in output.
    let current: Vec<_> =
        group_partitions.iter().copied().filter(|it| it.stops_early.is_none()).collect();
    let phases = phases::find(&current, timing, stops);
    let from = phases.last().map_or(f64::MIN, |phase| phase.from);

    let mut measured: Vec<Measured> = Vec::new();
    for (index, (place, group_partition)) in history.group_partitions.iter().enumerate() {
        let standstill = standstills.get(&index);
        let (mut row, stretch) = of_group_partition(place, group_partition, from);
        (row.group, row.still_for) = (Some(name.to_owned()), standstill.map(|it| it.seconds));
        if !is_read(place, group_partition) {
            row.status = Status::Unread;
        } else if row.lag.is_some()
            && (group_partition.stopped || standstill.is_some_and(|it| it.is_stuck))
        {
            row.status = Status::Stuck;
        }
        measured.push(Measured { row, stretch });
    }
    let totals = outlook::judge(
        &hands,
        &mut measured,
        Timing { members: 1, ..timing },
        history.rebalances > 0,
    );
    let rows: Vec<PartitionReading> = measured.into_iter().map(|it| it.row).collect();

    let counted = || rows.iter().filter(|row| row.status != Status::Unread);
    let sum = |figure: fn(&PartitionReading) -> Option<f64>| {
        counted().filter_map(figure).reduce(|a, b| a + b)
    };
    let status = counted().map(|row| row.status).max().unwrap_or_default();
    let owners =
        rows.iter().filter_map(|row| row.owner.as_ref()).collect::<BTreeSet<_>>().len() as u32;
    let all_known =
        group_partitions.iter().all(|group_partition| group_partition.owner != Owner::Unknown);
    let (members, idle_members) = headcount(history, if all_known { owners } else { 0 });
    let nobody = !group_partitions.is_empty()
        && group_partitions.iter().all(|group_partition| group_partition.owner == Owner::Nobody);
    let busy = Member::all(&rows).into_iter().filter(Member::is_busy);
    let lag = Curve::sum(group_partitions.iter().map(|group_partition| &group_partition.lag));
    let window = phases.last().map(|phase| phase.to - phase.from);
    let (output_rate, lag_slope) = (sum(|row| row.output_rate), sum(|row| row.lag_slope));
    let output_range = totals.output.zip(output_rate).map(|(range, rate)| range.including(rate));
    let error =
        |(range, rate): (super::Range, f64)| (range.high - rate).max(rate - range.low) / rate;
    let drains = status <= Status::Draining;
    let group = GroupReading {
        name: name.to_owned(),
        state: history.state().or(nobody.then_some(GroupState::Empty)),
        members: members.or(nobody.then_some(0)),
        idle_members,
        missing_partitions: missing(history, &evidence.topics),
        library,
        assignor: history.roster.assignor,
        commits,
        window,
        input_rate: sum(|row| row.input_rate),
        output_rate,
        output_range,
        output_error: (output_range.zip(output_rate).map(|it| error(it).min(1.0)))
            .filter(|_| commits.basis != Basis::Simulated),
        lag: sum(|row| row.lag),
        lag_slope,
        slope_range: totals.slope.zip(lag_slope).map(|(range, slope)| range.including(slope)),
        peak_lag: lag.points().iter().map(|point| point.1).reduce(f64::max),
        status,
        drain_time: counted().filter_map(|row| row.drain_time).reduce(f64::max).filter(|_| drains),
        drain_range: (counted().filter_map(|row| row.drain_range).reduce(super::Range::later))
            .filter(|_| drains),
        watch_time: outlook::watch_time(&rows, commits, window),
        capacity: median(busy.map(|member| member.output)).filter(|_| owners > 0 && all_known),
        phases,
        client,
        by_client: history.roster.by_client,
        slope_by_default: None,
        is_roughly_timed: window.is_some_and(|window| staleness > ROUGH_SHARE * window),
    };
    (group, rows)
}

/// The partitions that the files pass over, where a backlog could hide.
fn missing(history: &GroupHistory, topics: &BTreeMap<String, TopicSettings>) -> u64 {
    let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
    counts.extend(
        history.group_partitions.keys().map(|place| (&place.topic[..], place.partition + 1)),
    );
    let count = |(name, least): (&str, u32)| {
        u64::from(topics.get(name).and_then(|topic| topic.partitions).unwrap_or(0).max(least))
    };
    let all =
        counts.into_iter().map(count).sum::<u64>().max(history.roster.partitions.unwrap_or(0));
    let seen = |group_partition: &&GroupPartitionCurves| {
        !group_partition.is_unlisted
            && group_partition.lag.last().or(group_partition.log_end.last()).is_some()
    };
    all - history.group_partitions.values().filter(seen).count() as u64
}

/// The partitions whose input no group's figures give.
pub fn of_logs(logs: &BTreeMap<Place, Curve>, known: &[PartitionReading]) -> Vec<PartitionReading> {
    let covered = |rated: bool| -> BTreeSet<(&str, u32)> {
        let rows = known.iter().filter(|row| !rated || row.input_rate.is_some());
        rows.map(|row| (&row.topic[..], row.partition)).collect()
    };
    let (listed, rated) = (covered(false), covered(true));
    let ends: Vec<&Curve> = logs.values().collect();
    let from = phases::input_steady_since(&ends);
    let new = logs.iter().filter(|(place, end)| {
        let covered = if end.rate().is_some() { &rated } else { &listed };
        !covered.contains(&(&place.topic[..], place.partition))
    });
    new.map(|(place, end)| of_log(place, end, from.unwrap_or(f64::MIN))).collect()
}

fn of_log(place: &Place, end: &Curve, from: f64) -> PartitionReading {
    let recent = since_last_drop(end, from);
    PartitionReading {
        topic: place.topic.clone(),
        partition: place.partition,
        input_rate: recent.rate(),
        log_end: end.last(),
        sample: recent.rate().unwrap_or(0.0) * recent.span() / CLUMP_RECORDS,
        ..PartitionReading::default()
    }
}

/// An offset that went down says nothing about the rate until then.
fn since_last_drop(offsets: &Curve, from: f64) -> Curve {
    offsets.since(offsets.last_drop().map_or(from, |drop| drop.0.max(from)))
}

/// The figures as the files give them, with no judgement yet.
fn of_group_partition<'a>(
    place: &Place,
    group_partition: &'a GroupPartitionCurves,
    from: f64,
) -> (PartitionReading, Stretch<'a>) {
    let from = if group_partition.is_unlisted { f64::MAX } else { from };
    let log = of_log(place, &group_partition.log_end, from);
    let after_skip = group_partition.last_skip().map_or(from, |skip| skip.0.max(from));
    let log_end = since_last_drop(&group_partition.log_end, from);
    let committed = since_last_drop(&group_partition.committed, after_skip);
    // Offsets that are read one after the other can cross by a few seconds of input.
    let race = match (log.input_rate, log.log_end) {
        (Some(input), _) => backlog::explained_lag(input, 0.0),
        (_, Some(end)) => (end / 100.0).min(BACKLOG_RECORDS),
        (None, None) => BACKLOG_RECORDS,
    };
    let past_end = group_partition.past_end.filter(|&records| records > race);
    let output_rate = committed.rate().filter(|_| past_end.is_none());
    let lag_slope = match group_partition.committed.last() {
        Some(_) => log.input_rate.zip(output_rate).map(|(input, output)| input - output),
        None => group_partition.lag.since(from).slope().filter(|_| past_end.is_none()),
    };
    let lag =
        group_partition.lag.last().filter(|_| past_end.is_none() && !group_partition.is_unlisted);
    let owner =
        if let Owner::Member(id) = &group_partition.owner { Some(id.to_string()) } else { None };
    let log_end_now = log.log_end.filter(|_| !group_partition.is_unlisted);
    let log = PartitionReading { log_end: log_end_now, ..log };
    let row = PartitionReading { output_rate, lag, lag_slope, past_end, owner, from, ..log };
    (row, Stretch { log_end, committed, lag: &group_partition.lag })
}

/// Members, and those among them with no partition.
fn headcount(history: &GroupHistory, owners: u32) -> (Option<u32>, Option<u32>) {
    let roster = &history.roster;
    let settled = history.state() != Some(GroupState::Rebalancing);
    let (members, idle) = match (roster.loads.len() as u32, roster.members) {
        (0, Some(members)) => (Some(members), members.checked_sub(owners).filter(|_| owners > 0)),
        (0, None) if roster.idle_rows > 0 => {
            (Some(owners + roster.idle_rows), Some(roster.idle_rows))
        }
        (0, None) => ((owners > 0).then_some(owners), None),
        (listed, _) => {
            (Some(listed), Some(roster.loads.iter().filter(|&&load| load == 0).count() as u32))
        }
    };
    (members, idle.filter(|_| settled))
}

impl GroupPartitionCurves {
    /// A run counts records as they are handled, and needs no commit to show them.
    fn is_simulated(&self) -> bool {
        self.lost.last().is_some()
    }

    /// The last time that the commit leapt over a backlog, far faster than it had been working
    /// through it, and the records that it passed.
    pub fn last_skip(&self) -> Option<(f64, f64)> {
        let points = self.committed.points();
        (2..points.len()).rev().find_map(|index| {
            let (before, after) = (points[index - 1], points[index]);
            let (leap, seconds) = (after.1 - before.1, after.0 - before.0);
            let waiting = self.lag.at(before.0)?;
            if waiting < BACKLOG_RECORDS || self.lag.at(after.0)? > waiting / 3.0 {
                return None;
            }
            let steps = points[index.saturating_sub(10)..index].windows(2);
            let pace = median(steps.map(|step| (step[1].1 - step[0].1) / (step[1].0 - step[0].0)))?;
            let input = (self.log_end.at(after.0)? - self.log_end.at(before.0)?) / seconds;
            let sudden = pace > 0.0 && leap > 10.0 * pace * seconds.max(phases::MIN_SECONDS);
            (sudden && waiting > input * phases::MIN_SECONDS)
                .then_some((after.0, leap - pace * seconds))
        })
    }
}
