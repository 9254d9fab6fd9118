//! Input, output, slope and drain time, over the latest stretch in which they held.

use std::collections::{BTreeMap, BTreeSet};

use super::curve::Curve;
use super::evidence::{GroupState, Owner, Place};
use super::history::{GroupHistory, Lane};
use super::reading::{GroupReading, Member, PartitionReading, Phase, Status, median};
use super::settings::{ClientSettings, DEFAULT_COMMIT_SECONDS};
use crate::units::format::{duration, percent};

/// A shorter stretch would mostly measure when the commits happened to fall.
const MIN_PHASE_SECONDS: f64 = 30.0;
/// With no input rate to compare it with, lag from this size up counts as a backlog.
const BACKLOG_RECORDS: f64 = 1000.0;
/// Transaction markers and aborted records leave a little lag that never goes.
const NOISE_RECORDS: f64 = 10.0;
/// A partition can wait this many of its owner's records for its turn: librdkafka's default queue.
const TURN_RECORDS: f64 = 100_000.0;

pub fn of_group(
    name: &str,
    history: &GroupHistory,
    client: Option<&ClientSettings>,
    notes: &mut Vec<String>,
) -> (GroupReading, Vec<PartitionReading>) {
    let commit = client.map_or(0.0, ClientSettings::commit_seconds).max(DEFAULT_COMMIT_SECONDS);
    let owned = |(place, lane): (&Place, &Lane)| {
        matches!(lane.owner, Owner::Member(_)).then(|| place.topic.clone())
    };
    let read_topics: BTreeSet<String> = history.lanes.iter().filter_map(owned).collect();
    let is_read = |place: &Place, lane: &Lane| {
        read_topics.is_empty() || read_topics.contains(&place.topic) || lane.owner != Owner::Nobody
    };
    let lanes: Vec<&Lane> = history
        .lanes
        .iter()
        .filter(|(place, lane)| is_read(place, lane))
        .map(|lane| lane.1)
        .collect();
    let phases = phases(&lanes, commit);
    let from = phases.last().map_or(f64::MIN, |phase| phase.from);

    let row = |(place, lane)| {
        let row =
            PartitionReading { group: Some(name.to_owned()), ..of_lane(place, lane, from, commit) };
        match is_read(place, lane) {
            true => row,
            false => PartitionReading { status: Status::Unread, drain_time: None, ..row },
        }
    };
    let mut rows: Vec<PartitionReading> = history.lanes.iter().map(row).collect();
    excuse_waiting_turns(&mut rows);

    let counted = || rows.iter().filter(|row| row.status != Status::Unread);
    let sum = |figure: fn(&PartitionReading) -> Option<f64>| {
        counted().filter_map(figure).reduce(|a, b| a + b)
    };
    let status = counted().map(|row| row.status).max().unwrap_or_default();
    let owners =
        rows.iter().filter_map(|row| row.owner.as_ref()).collect::<BTreeSet<_>>().len() as u32;
    let (members, idle_members) = headcount(history, owners);
    let nobody = !lanes.is_empty() && lanes.iter().all(|lane| lane.owner == Owner::Nobody);
    let busy = Member::all(&rows).into_iter().filter(Member::is_busy);
    let lag = Curve::sum(lanes.iter().map(|lane| &lane.lag));
    let window = phases.last().map(|phase| phase.to - phase.from);
    let output_rate = sum(|row| row.output_rate);
    let by_commits = !lanes.iter().all(|lane| lane.is_simulated());
    let group = GroupReading {
        name: name.to_owned(),
        state: history.roster.state.or(nobody.then_some(GroupState::Empty)),
        members: members.or(nobody.then_some(0)),
        idle_members,
        window,
        input_rate: sum(|row| row.input_rate),
        output_rate,
        output_error: output_rate
            .and(window)
            .filter(|_| by_commits)
            .map(|window| (commit / window).min(1.0)),
        lag: sum(|row| row.lag),
        lag_slope: sum(|row| row.lag_slope),
        peak_lag: lag.points().iter().map(|point| point.1).reduce(f64::max),
        status,
        drain_time: (counted().filter_map(|row| row.drain_time).reduce(f64::max))
            .filter(|_| status <= Status::Draining),
        capacity: median(busy.map(|member| member.output)).filter(|_| owners > 0),
        phases,
    };

    if let Some((error, window)) = group.output_error.zip(window).filter(|pair| pair.0 > 0.02)
        && status.has_backlog()
    {
        let (every, over) = (duration(commit), duration(window));
        let error = percent((error * 100.0).round() / 100.0);
        notes.push(format!(
            "With a commit every {every}, output over {over} may be off by up to {error}; \
             a longer time between the first and last snapshot narrows that."
        ));
    }
    if status != Status::Unknown {
        notes.extend(gaps(history, name));
    }
    if lanes.iter().any(|lane| lane.log_end.last_drop().is_some()) {
        notes.push(
            "A log end went down, as when a topic is truncated or created again, or the times are \
             wrong. Only later samples of that partition count."
                .into(),
        );
    }
    (group, rows)
}

/// A note on the partitions that the files pass over, where a backlog could hide.
fn gaps(history: &GroupHistory, name: &str) -> Option<String> {
    let mut highest: BTreeMap<&str, u64> = BTreeMap::new();
    highest.extend(
        history.lanes.keys().map(|place| (&place.topic[..], u64::from(place.partition) + 1)),
    );
    let all: u64 = highest.values().sum();
    let seen = |lane: &&Lane| lane.lag.last().or(lane.log_end.last()).is_some();
    let missing = all - history.lanes.values().filter(seen).count() as u64;
    let of = if name.is_empty() { "the group" } else { name };
    (missing > 0).then(|| {
        format!("The files have no figures for {missing} of the {all} partitions of {of}.")
    })
}

/// The partitions whose input no group's figures give.
pub fn of_logs(logs: &BTreeMap<Place, Curve>, known: &[PartitionReading]) -> Vec<PartitionReading> {
    let covered = |rated: bool| -> BTreeSet<(&str, u32)> {
        let rows = known.iter().filter(|row| !rated || row.input_rate.is_some());
        rows.map(|row| (&row.topic[..], row.partition)).collect()
    };
    let (listed, rated) = (covered(false), covered(true));
    let ends: Vec<&Curve> = logs.values().collect();
    let from =
        boundaries(input_bends(&ends), &Curve::sum(ends.iter().copied())).into_iter().rev().nth(1);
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
        sample: recent.rate().unwrap_or(0.0) * recent.span(),
        ..PartitionReading::default()
    }
}

/// An offset that went down says nothing about the rate until then.
fn since_last_drop(offsets: &Curve, from: f64) -> Curve {
    offsets.since(offsets.last_drop().map_or(from, |drop| drop.0.max(from)))
}

fn of_lane(place: &Place, lane: &Lane, from: f64, commit: f64) -> PartitionReading {
    let log = of_log(place, &lane.log_end, from);
    let after_skip = lane.last_skip().map_or(from, |skip| skip.0.max(from));
    let output_rate = since_last_drop(&lane.committed, after_skip).rate();
    let recent_lag = lane.lag.since(from);
    let lag_slope = match lane.committed.last() {
        Some(_) => log.input_rate.zip(output_rate).map(|(input, output)| input - output),
        None => recent_lag.slope(),
    };
    let lag = lane.lag.last();
    let still_for = still_for(lane, commit);
    let (explained, level) = match log.input_rate {
        Some(input) => (2.0 * commit * input + NOISE_RECORDS, 0.005 * input),
        None => (
            BACKLOG_RECORDS,
            (BACKLOG_RECORDS / 10.0 + 4.0 * lane.lag.jitter()) / recent_lag.span(),
        ),
    };
    let status = match (lag, lag_slope) {
        (None, _) => Status::Unknown,
        _ if still_for.is_some() => Status::Stuck,
        (Some(lag), _) if lag <= explained => Status::NoBacklog,
        (_, None) => Status::Behind,
        (_, Some(slope)) if slope.abs() <= level => Status::Steady,
        (_, Some(slope)) if slope > 0.0 => Status::Growing,
        _ => Status::Draining,
    };
    let drain_time = match status {
        Status::NoBacklog => Some(0.0),
        Status::Draining => lag.zip(lag_slope).map(|(lag, slope)| lag / -slope),
        _ => None,
    };
    let owner = if let Owner::Member(id) = &lane.owner { Some(id.to_string()) } else { None };
    PartitionReading { output_rate, lag, lag_slope, status, drain_time, owner, still_for, ..log }
}

/// How long the commit has not moved, if records have waited through three commit intervals and the
/// pause is well beyond those seen before.
fn still_for(lane: &Lane, commit: f64) -> Option<f64> {
    let points = lane.committed.points();
    let (since, now) = (lane.committed.level_since()?, points.last()?.0);
    let levels =
        points.chunk_by(|a, b| a.1 == b.1).map(|level| level[level.len() - 1].0 - level[0].0);
    let usual = median(levels.rev().skip(1)).unwrap_or(0.0);
    let long = now - since >= (3.0 * commit).max(2.0 * usual);
    (long && lane.lag.at(now - 3.0 * commit)? > NOISE_RECORDS).then_some(now - since)
}

/// A consumer with several backlogs works through them a fetch at a time, so one may stand still.
fn excuse_waiting_turns(rows: &mut [PartitionReading]) {
    let busy = Member::all(&*rows).into_iter().filter(Member::is_busy);
    let outputs: BTreeMap<String, f64> = busy
        .filter_map(|member| Some((member.partitions[0].owner.clone()?, member.output)))
        .collect();
    for row in rows {
        if let Some((still, output)) =
            row.still_for.zip(row.owner.as_ref().and_then(|id| outputs.get(id)))
            && still * output < TURN_RECORDS
        {
            row.status = Status::Growing;
        }
    }
}

/// Members, and those among them with no partition.
fn headcount(history: &GroupHistory, owners: u32) -> (Option<u32>, Option<u32>) {
    let roster = &history.roster;
    let settled = roster.state != Some(GroupState::Rebalancing);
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

fn phases(lanes: &[&Lane], commit: f64) -> Vec<Phase> {
    let total = |curve: fn(&Lane) -> &Curve| Curve::sum(lanes.iter().map(|&lane| curve(lane)));
    let (input, output, lag) = (total(|l| &l.log_end), total(|l| &l.committed), total(|l| &l.lag));
    let mut bends = input_bends(&lanes.iter().map(|lane| &lane.log_end).collect::<Vec<_>>());
    // Output by partition is too uneven to judge: a consumer serves its partitions in turns.
    bends.extend(output.bends(|change, seconds| 2.0 * commit * change / seconds + NOISE_RECORDS));
    for lane in lanes {
        bends.extend(still_for(lane, commit).and(lane.committed.level_since()));
        if lane.committed.points().is_empty() {
            bends.extend(lane.lag.bends(|change, _| 0.02 * change + BACKLOG_RECORDS));
        }
    }
    let whole = [&lag, &input].into_iter().find(|curve| curve.span() > 0.0).unwrap_or(&output);
    let phase = |times: &[f64]| {
        let (from, to) = (times[0], times[1]);
        let rate = |curve: &Curve| Some((curve.at(to)? - curve.at(from)?) / (to - from));
        let forward = |curve| rate(curve).filter(|&rate| rate >= 0.0);
        let (input_rate, output_rate) = (forward(&input), forward(&output));
        Phase { from, to, input_rate, output_rate, lag_slope: rate(&lag), lag: lag.at(to) }
    };
    boundaries(bends, whole).windows(2).map(phase).collect()
}

/// When the input of any partition changed by more than chance and bursts explain.
fn input_bends(ends: &[&Curve]) -> Vec<f64> {
    let mean = ends.iter().filter_map(|end| end.rate()).sum::<f64>() / ends.len() as f64;
    let slack = |change: f64, seconds: f64| {
        10.0 * (change / seconds).max(mean) + 4.0 * change.sqrt() + NOISE_RECORDS
    };
    ends.iter().flat_map(|end| end.bends(slack)).collect()
}

/// The ends of `whole`, and between them the bends that leave no stretch too short.
fn boundaries(mut bends: Vec<f64>, whole: &Curve) -> Vec<f64> {
    let [(start, _), .., (end, _)] = *whole.points() else { return Vec::new() };
    bends.sort_by(|a, b| b.total_cmp(a));
    let mut times = vec![end];
    for bend in bends {
        // A change too recent to measure alone still ends the stretch before it.
        let bend = bend.min(end - MIN_PHASE_SECONDS);
        if bend > start && times[times.len() - 1] - bend >= MIN_PHASE_SECONDS {
            times.push(bend);
        }
    }
    times.push(start);
    times.reverse();
    times
}

impl Lane {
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
            let sudden = pace > 0.0 && leap > 10.0 * pace * seconds.max(MIN_PHASE_SECONDS);
            (sudden && waiting > input * MIN_PHASE_SECONDS)
                .then_some((after.0, leap - pace * seconds))
        })
    }
}
