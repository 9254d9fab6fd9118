//! Snapshots and series, lined up in time for each group and partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexSet;

use super::curve::Curve;
use super::evidence::{
    Evidence, GroupState, MemberLogs, Owner, Place, Quantity, Roster, Row, Snapshot, Subject, Zone,
};
use super::settings::Library;
use super::{Error, Options};

/// What a table of members says holds for the offsets that were printed this soon after it.
const SAME_RUN_SECONDS: f64 = 30.0;
/// Series that were exported one after another may end this far apart.
const SAME_EXPORT_SECONDS: f64 = 300.0;

#[derive(Default)]
pub struct Histories {
    pub groups: BTreeMap<String, GroupHistory>,
    /// Log ends that came with no group.
    pub logs: BTreeMap<Place, Curve>,
}

#[derive(Default)]
pub struct GroupHistory {
    pub group_partitions: BTreeMap<Place, GroupPartitionCurves>,
    /// The latest word on each point.
    pub roster: Roster,
    pub snapshots: u32,
    /// Snapshots that found a rebalance under way, or partitions in new hands.
    pub rebalances: u32,
    pub member_logs: MemberLogs,
}

/// One group's reading of one partition.
#[derive(Default)]
pub struct GroupPartitionCurves {
    pub log_start: Curve,
    pub log_end: Curve,
    pub committed: Curve,
    pub lag: Curve,
    pub lost: Curve,
    pub owner: Owner,
    /// The records by which the last commit is past the log end.
    pub past_end: Option<f64>,
    /// Burrow has found that the commit no longer moves.
    pub stopped: bool,
    /// The latest table or samples of its topic leave it out, so its figures are out of date.
    pub is_unlisted: bool,
    /// The seconds by which its samples stop before the others, if that is why.
    pub stops_early: Option<f64>,
    /// By how much the last lag that was given differs from the offsets beside it.
    pub lag_mismatch: f64,
    /// Outlasts the times with no owner, which is how members that were put out show.
    last_member: Option<Arc<str>>,
}

pub fn line_up(
    evidence: &Evidence,
    options: &Options,
    notes: &mut IndexSet<String>,
) -> Result<Histories, Error> {
    let mut series = evidence.series.clone();
    let mut histories = Histories::default();
    let mut by_subject: BTreeMap<&Subject, Vec<&Snapshot>> = BTreeMap::new();
    let asked_for = only_group_asked_for(evidence);
    for snapshot in &evidence.snapshots {
        let is_unnamed = snapshot.subject == Subject::Group(String::new());
        let subject = asked_for.as_ref().filter(|_| is_unnamed).unwrap_or(&snapshot.subject);
        by_subject.entry(subject).or_default().push(snapshot);
    }
    for (name, roster) in &evidence.rosters {
        histories.groups.entry(name.clone()).or_default().hear(roster);
    }
    for (name, logs) in &evidence.member_logs {
        histories.groups.entry(name.clone()).or_default().member_logs.clone_from(logs);
    }
    let with_series: BTreeSet<&Subject> = evidence.series.keys().map(|key| &key.0).collect();
    for (subject, all) in by_subject {
        let (tables, rosters): (Vec<_>, Vec<_>) = all.into_iter().partition(|s| !s.rows.is_empty());
        // Beside series, a paste that cannot be placed among them can only say who owns what.
        let zone = evidence.series_zone.as_ref().unwrap_or(&Zone::Utc);
        let placeless = with_series.contains(subject)
            && tables.iter().any(|table| table.time.as_ref().is_none_or(|time| time.zone != *zone));
        let is_start = matches!(subject, Subject::LogStart(_));
        let timed = match placeless || (is_start && tables.iter().any(|it| it.time.is_none())) {
            true => tables.into_iter().enumerate().map(|(n, table)| (n as f64, table)).collect(),
            false => in_time_order(tables, options.interval, notes)?,
        };
        if let Subject::Group(name) = subject {
            let group = histories.groups.entry(name.clone()).or_default();
            timed.iter().for_each(|(_, table)| group.see(table));
            let latest = timed.last().and_then(|(_, table)| table.time.as_ref());
            let is_stale = |snapshot: &Snapshot| {
                let times = snapshot.time.as_ref().zip(latest).filter(|(a, b)| a.zone == b.zone);
                times.is_some_and(|(own, latest)| own.seconds < latest.seconds - SAME_RUN_SECONDS)
            };
            let current = rosters.into_iter().filter(|snapshot| !is_stale(snapshot));
            current.for_each(|snapshot| group.hear(&snapshot.roster));
        }
        let mut points: BTreeMap<(&Place, Quantity), Vec<(f64, f64)>> = BTreeMap::new();
        for (time, table) in timed.iter().filter(|_| !placeless) {
            for (place, Row { log_start, log_end, committed, lag, .. }) in &table.rows {
                let figures = [
                    (Quantity::LogStart, log_start),
                    (Quantity::LogEnd, log_end),
                    (Quantity::Committed, committed),
                    (Quantity::Lag, lag),
                ];
                for (quantity, value) in figures {
                    points.entry((place, quantity)).or_default().extend(value.map(|v| (*time, v)));
                }
            }
        }
        for ((place, quantity), points) in points {
            series.entry((subject.clone(), place.clone(), quantity)).or_default().fill(points);
        }
    }

    for ((subject, place, quantity), curve) in &series {
        match (subject, quantity) {
            (Subject::Group(name), _) => {
                let group = histories.groups.entry(name.clone()).or_default();
                let group_partition = group.group_partitions.entry(place.clone()).or_default();
                *match quantity {
                    Quantity::LogStart => &mut group_partition.log_start,
                    Quantity::LogEnd => &mut group_partition.log_end,
                    Quantity::Committed => &mut group_partition.committed,
                    Quantity::Lag => &mut group_partition.lag,
                    Quantity::Lost => &mut group_partition.lost,
                } = curve.clone();
            }
            (Subject::Log(_), Quantity::LogEnd) => {
                histories.logs.insert(place.clone(), curve.clone());
            }
            _ => {}
        }
    }
    let mut latest: BTreeMap<&str, f64> = BTreeMap::new();
    for ((_, place, _), curve) in &evidence.series {
        let time = latest.entry(&place.topic).or_default();
        *time = curve.ends().map_or(*time, |(_, last)| last.max(*time));
    }
    for (name, group) in &mut histories.groups {
        let has_series = with_series.contains(&Subject::Group(name.clone()));
        for (place, group_partition) in &mut group.group_partitions {
            let key = (Subject::LogStart(place.topic.clone()), place.clone(), Quantity::LogStart);
            group_partition.complete(histories.logs.get(place), series.get(&key));
            group_partition.date(latest.get(&place.topic[..]).copied().filter(|_| has_series));
        }
    }
    histories.groups.values_mut().for_each(GroupHistory::take_listed_owners);
    Ok(histories)
}

/// Some tables name no group. If the commands above them name just one, all are taken to be of it.
fn only_group_asked_for(evidence: &Evidence) -> Option<Subject> {
    let name = evidence.asked_for.first().filter(|_| evidence.asked_for.len() == 1)?;
    Some(Subject::Group(name.clone()))
}

/// Each table with its time: its own if all have one, and else `interval` after the one before.
fn in_time_order<'a>(
    mut tables: Vec<&'a Snapshot>,
    interval: Option<f64>,
    notes: &mut IndexSet<String>,
) -> Result<Vec<(f64, &'a Snapshot)>, Error> {
    let mut note = |text: &str| notes.insert(text.to_owned());
    let Some(untimed) = tables.iter().find(|table| table.time.is_none()) else {
        if interval.is_some() && tables.len() > 1 {
            note("--interval is not used where the snapshots carry their own times.");
        }
        let times = tables.iter().filter_map(|table| Some((table.time.as_ref()?, *table)));
        if let Some((first, _)) = times.clone().next()
            && let Some((other, table)) = times.clone().find(|(time, _)| time.zone != first.zone)
        {
            let message = format!(
                "the time of this snapshot ({}) cannot be compared with that of the first ({}); \
                 put the output of `date +%s` above each, or take the times out and pass \
                 --interval",
                other.zone, first.zone
            );
            return Err(Error::at(&table.origin.0, table.origin.1, message));
        }
        let mut timed: Vec<_> = times.map(|(time, table)| (time.seconds, table)).collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        return Ok(timed);
    };
    let (file, line) = &untimed.origin;
    let interval = interval.or((tables.len() == 1).then_some(0.0)).ok_or_else(|| {
        let message = "this snapshot carries no time; say how far apart the snapshots are, as in \
                       --interval 60s, or put the output of `date` above each";
        Error::at(file, *line, message)
    })?;
    if let Some(after) = tables.iter().find(|table| table.gaps != tables[0].gaps) {
        let message = "a file or a run before this snapshot gave nothing, and may have been a \
                       snapshot too, so --interval cannot place this one; put the output of `date` \
                       above each, or give a file that is no snapshot last";
        return Err(Error::at(&after.origin.0, after.origin.1, message));
    }
    // Logs only grow, which orders the snapshots better than file names do.
    let end = |table: &Snapshot, place: &Place| table.rows.get(place).and_then(|row| row.log_end);
    let common: Vec<&Place> = tables[0]
        .rows
        .keys()
        .filter(|place| tables.iter().all(|t| end(t, place).is_some()))
        .collect();
    let total = |table: &&Snapshot| common.iter().filter_map(|p| end(table, p)).sum::<f64>() as u64;
    // A topic that was created again looks like an earlier snapshot, but of a far shorter log.
    if let Some(pair) = tables.windows(2).find(|pair| total(&pair[1]) < total(&pair[0]) / 2) {
        let message = "the logs of this snapshot end far below those of the one before, so it is \
                       out of order, of another cluster, or of a topic that was created again; \
                       give the snapshots in order, or put the output of `date` above each";
        return Err(Error::at(&pair[1].origin.0, pair[1].origin.1, message));
    }
    if !tables.is_sorted_by_key(total) {
        note("The snapshots were put in the order in which their log ends rise.");
        tables.sort_by_cached_key(total);
    }
    Ok(tables.into_iter().enumerate().map(|(n, table)| (n as f64 * interval, table)).collect())
}

impl GroupHistory {
    pub fn state(&self) -> Option<GroupState> {
        self.roster.state.map(|state| state.0)
    }

    /// What its members' ids show, or else the names that the frameworks give groups and topics.
    pub fn library(&self, name: &str) -> Option<Library> {
        let is_internal = |place: &Place| {
            !name.is_empty()
                && place.topic.starts_with(name)
                && place.topic.ends_with("-repartition")
        };
        let streams =
            self.roster.assignor == Some("stream") || self.group_partitions.keys().any(is_internal);
        let logged = self.member_logs.keys().filter_map(|(.., id)| Library::of_framework(id)).max();
        (self.roster.library.max(logged).max(streams.then_some(Library::Streams)))
            .or(name.starts_with("connect-").then_some(Library::Connect))
    }

    fn see(&mut self, table: &Snapshot) {
        let rebalancing = table.roster.state.is_some_and(|it| it.0 == GroupState::Rebalancing);
        let topics: BTreeSet<&str> = table.rows.keys().map(|place| &place.topic[..]).collect();
        for (place, group_partition) in
            self.group_partitions.iter_mut().filter(|it| topics.contains(&it.0.topic[..]))
        {
            group_partition.is_unlisted = !table.rows.contains_key(place);
        }
        let mut moved = false;
        for (place, row) in &table.rows {
            let group_partition = self.group_partitions.entry(place.clone()).or_default();
            group_partition.owner = if rebalancing { Owner::Unknown } else { row.owner.clone() };
            group_partition.stopped = row.stopped;
            if let Owner::Member(id) = &group_partition.owner {
                moved |=
                    group_partition.last_member.replace(id.clone()).is_some_and(|last| last != *id);
            }
        }
        self.snapshots += 1;
        self.rebalances += u32::from(moved || rebalancing);
        let Roster { library, assignor, .. } = self.roster;
        self.roster =
            Roster { library, assignor, idle_rows: table.roster.idle_rows, ..Roster::default() };
        self.hear(&table.roster);
    }

    fn hear(&mut self, heard: &Roster) {
        let roster = &mut self.roster;
        roster.state = heard.state.or(roster.state);
        roster.assignor = heard.assignor.or(roster.assignor);
        roster.library = heard.library.max(roster.library);
        roster.members = heard.members.or(roster.members);
        roster.partitions = heard.partitions.or(roster.partitions);
        roster.by_client |= heard.by_client;
        roster.owners.extend(heard.owners.clone());
        if !heard.loads.is_empty() {
            roster.loads.clone_from(&heard.loads);
        }
    }

    fn take_listed_owners(&mut self) {
        let is_empty = self.state() == Some(GroupState::Empty);
        for (place, group_partition) in self
            .group_partitions
            .iter_mut()
            .filter(|group_partition| group_partition.1.owner == Owner::Unknown)
        {
            let listed = self.roster.owners.get(place).cloned().unwrap_or_default();
            group_partition.owner = if is_empty { Owner::Nobody } else { listed };
        }
    }
}

impl GroupPartitionCurves {
    /// Marks a lag that is known only until well before the offsets or its topic's series end.
    fn date(&mut self, series_end: Option<f64>) {
        let Some((_, last)) = self.lag.ends() else { return };
        let ends = [&self.log_end, &self.committed].map(|curve| Some(curve.ends()?.1));
        let now = ends.into_iter().chain([series_end]).flatten().fold(last, f64::max);
        let step = self.lag.span() / (self.lag.points().len() - 1).max(1) as f64;
        self.stops_early = Some(now - last).filter(|&gap| gap > SAME_EXPORT_SECONDS.max(step));
        self.is_unlisted |= self.stops_early.is_some();
    }

    /// Of log end, commit and lag, any two give the third.
    fn complete(&mut self, log_end: Option<&Curve>, log_start: Option<&Curve>) {
        let combine = |a: &Curve, b: &Curve, rule: fn(f64, f64) -> f64| {
            Curve::new(
                a.points().iter().filter_map(|&(time, a)| Some((time, rule(a, b.at(time)?)))),
            )
        };
        let empty = |curve: &Curve| curve.points().is_empty();
        if empty(&self.log_end) {
            self.log_end = match log_end {
                Some(end) => end.clone(),
                None => combine(&self.committed, &self.lag, |committed, lag| committed + lag),
            };
        }
        if empty(&self.committed) {
            // Lag and log end are not read at one instant, so the difference may dip.
            let mut highest = 0.0;
            let raw = combine(&self.log_end, &self.lag, |end, lag| (end - lag).max(0.0));
            self.committed = Curve::new(raw.points().iter().map(|&(time, committed)| {
                highest = if committed < highest - RACE_RECORDS {
                    committed
                } else {
                    committed.max(highest)
                };
                (time, highest)
            }));
        } else {
            let lag = combine(&self.committed, &self.log_end, |committed, end| end - committed);
            // Some exporters cut a negative lag off at zero, so the offsets have the last word.
            self.past_end = lag.last().map(|lag| -lag);
            let given = lag.ends().and_then(|(_, now)| self.lag.at(now));
            self.lag_mismatch = given.zip(lag.last()).map_or(0.0, |(a, b)| (a - b.max(0.0)).abs());
            self.lag.fill(lag.points().iter().copied());
        }
        self.past_end = self.past_end.or(self.lag.last().map(|lag| -lag)).filter(|&it| it > 0.0);
        self.lag = Curve::new(self.lag.points().iter().map(|&(time, lag)| (time, lag.max(0.0))));
        if let Some(start) = log_start.filter(|_| empty(&self.log_start)) {
            // Offsets fetched apart from the group's are taken to hold at its latest sample.
            let now = self.committed.points().last().map(|point| point.0);
            self.log_start = match now.and_then(|now| start.at(now)) {
                Some(_) if start.points()[0].0 > 1e9 => start.clone(),
                _ => Curve::new(now.zip(start.last())),
            };
        }
    }
}

/// How far a commit worked out from two scrapes may seem to go back without having done so.
const RACE_RECORDS: f64 = 1000.0;

impl Histories {
    pub fn topics(&self) -> BTreeSet<String> {
        let group_partitions = self.groups.values().flat_map(|group| group.group_partitions.keys());
        group_partitions.chain(self.logs.keys()).map(|place| place.topic.clone()).collect()
    }

    /// Keeps only the group and topic that the user asked for. What has no name takes theirs.
    pub fn select(
        &mut self,
        options: &Options,
        topics: &mut BTreeSet<String>,
    ) -> Result<(), Error> {
        let absent = |what: &str, names: Vec<&str>| {
            Error::new(format!("the files hold no such {what}; they have {}", names.join(", ")))
        };
        if let Some(name) = options.group.as_ref().filter(|_| !self.groups.is_empty()) {
            let group = self.groups.remove(name).or_else(|| self.groups.remove(""));
            let group = group
                .ok_or_else(|| absent("group", self.groups.keys().map(|g| &g[..]).collect()))?;
            self.logs.retain(|log, _| {
                group
                    .group_partitions
                    .keys()
                    .any(|group_partition| group_partition.topic == log.topic)
            });
            self.groups = [(name.clone(), group)].into();
            *topics = self.topics();
        }
        if let Some(name) = &options.topic {
            if !topics.is_empty() && !topics.contains(name) && !topics.contains("") {
                return Err(absent("topic", topics.iter().map(|topic| &topic[..]).collect()));
            }
            self.groups.retain(|_, group| {
                let had_group_partitions = !group.group_partitions.is_empty();
                group.roster.partitions = None;
                group.group_partitions =
                    only_topic(std::mem::take(&mut group.group_partitions), name);
                !had_group_partitions || !group.group_partitions.is_empty()
            });
            self.logs = only_topic(std::mem::take(&mut self.logs), name);
            *topics = [name.clone()].into();
        } else {
            // Kafka's own topics are skewed by design, and exporters list them with the rest.
            self.logs.retain(|place, _| !place.topic.starts_with("__"));
        }
        Ok(())
    }
}

fn only_topic<T>(all: BTreeMap<Place, T>, topic: &str) -> BTreeMap<Place, T> {
    let kept = all.into_iter().filter(|(place, _)| place.topic.is_empty() || place.topic == topic);
    kept.map(|(place, value)| (Place { topic: topic.to_owned(), ..place }, value)).collect()
}
