//! Snapshots and series, lined up in time for each group and partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::curve::Curve;
use super::evidence::{
    Evidence, GroupState, Owner, Place, Quantity, Roster, Row, Snapshot, Subject,
};
use super::{Error, Options};

#[derive(Default)]
pub struct Histories {
    pub groups: BTreeMap<String, GroupHistory>,
    /// Log ends that came with no group.
    pub logs: BTreeMap<Place, Curve>,
}

#[derive(Default)]
pub struct GroupHistory {
    pub lanes: BTreeMap<Place, Lane>,
    /// The latest word on each point.
    pub roster: Roster,
    pub snapshots: u32,
    /// Snapshots that found a rebalance under way, or partitions in new hands.
    pub rebalances: u32,
}

/// One group's reading of one partition.
#[derive(Default)]
pub struct Lane {
    pub log_start: Curve,
    pub log_end: Curve,
    pub committed: Curve,
    pub lag: Curve,
    pub lost: Curve,
    pub owner: Owner,
    /// Outlasts the times with no owner, which is how members that were put out show.
    last_member: Option<Arc<str>>,
}

pub fn line_up(
    evidence: &Evidence,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Histories, Error> {
    let mut series = evidence.series.clone();
    let mut histories = Histories::default();
    let mut by_subject: BTreeMap<&Subject, Vec<&Snapshot>> = BTreeMap::new();
    for snapshot in &evidence.snapshots {
        by_subject.entry(&snapshot.subject).or_default().push(snapshot);
    }
    for (subject, all) in by_subject {
        let (tables, rosters): (Vec<_>, Vec<_>) = all.into_iter().partition(|s| !s.rows.is_empty());
        // Beside series, a paste with no time can only say who owns what.
        let placeless = tables.iter().any(|table| table.time.is_none())
            && evidence.series.keys().any(|key| key.0 == *subject);
        let timed = match placeless || matches!(subject, Subject::LogStart(_)) {
            true => tables.into_iter().enumerate().map(|(n, table)| (n as f64, table)).collect(),
            false => in_time_order(tables, options.interval, notes)?,
        };
        if let Subject::Group(name) = subject {
            let group = histories.groups.entry(name.clone()).or_default();
            timed.iter().for_each(|(_, table)| group.see(table));
            rosters.iter().for_each(|snapshot| group.hear(&snapshot.roster));
        }
        let mut points: BTreeMap<(&Place, Quantity), Vec<(f64, f64)>> = BTreeMap::new();
        for (time, table) in timed.iter().filter(|_| !placeless) {
            for (place, Row { log_start, log_end, committed, .. }) in &table.rows {
                let quantities = [Quantity::LogStart, Quantity::LogEnd, Quantity::Committed];
                for (quantity, value) in quantities.into_iter().zip([log_start, log_end, committed])
                {
                    points.entry((place, quantity)).or_default().extend(value.map(|v| (*time, v)));
                }
            }
        }
        for ((place, quantity), points) in points {
            let curve = series.entry((subject.clone(), place.clone(), quantity)).or_default();
            *curve = curve.or(points);
        }
    }

    for ((subject, place, quantity), curve) in &series {
        match (subject, quantity) {
            (Subject::Group(name), _) => {
                let group = histories.groups.entry(name.clone()).or_default();
                let lane = group.lanes.entry(place.clone()).or_default();
                *match quantity {
                    Quantity::LogStart => &mut lane.log_start,
                    Quantity::LogEnd => &mut lane.log_end,
                    Quantity::Committed => &mut lane.committed,
                    Quantity::Lag => &mut lane.lag,
                    Quantity::Lost => &mut lane.lost,
                } = curve.clone();
            }
            (Subject::Log(_), Quantity::LogEnd) => {
                histories.logs.insert(place.clone(), curve.clone());
            }
            _ => {}
        }
    }
    for (place, lane) in histories.groups.values_mut().flat_map(|group| &mut group.lanes) {
        let key = (Subject::LogStart(place.topic.clone()), place.clone(), Quantity::LogStart);
        lane.complete(histories.logs.get(place), series.get(&key));
    }
    Ok(histories)
}

/// Each table with its time: its own if all have one, and else `interval` after the one before.
fn in_time_order<'a>(
    mut tables: Vec<&'a Snapshot>,
    interval: Option<f64>,
    notes: &mut Vec<String>,
) -> Result<Vec<(f64, &'a Snapshot)>, Error> {
    let mut note = |text: &str| {
        if !notes.iter().any(|note| note == text) {
            notes.push(text.to_owned());
        }
    };
    let Some(untimed) = tables.iter().find(|table| table.time.is_none()) else {
        if interval.is_some() && tables.len() > 1 {
            note("--interval is not used where the snapshots carry their own times.");
        }
        tables.sort_by(|a, b| a.time.unwrap_or(0.0).total_cmp(&b.time.unwrap_or(0.0)));
        return Ok(tables.into_iter().map(|table| (table.time.unwrap_or(0.0), table)).collect());
    };
    let (file, line) = &untimed.origin;
    let interval = interval.or((tables.len() == 1).then_some(0.0)).ok_or_else(|| {
        let message = "this snapshot carries no time; say how far apart the snapshots are, as in \
                       --interval 60s, or put the output of `date` above each";
        Error::at(file, *line, message)
    })?;
    // Logs only grow, which orders the snapshots better than file names do.
    let end = |table: &Snapshot, place: &Place| table.rows.get(place).and_then(|row| row.log_end);
    let common: Vec<&Place> = tables[0]
        .rows
        .keys()
        .filter(|place| tables.iter().all(|t| end(t, place).is_some()))
        .collect();
    let total = |table: &&Snapshot| common.iter().filter_map(|p| end(table, p)).sum::<f64>() as u64;
    if !tables.is_sorted_by_key(total) {
        note("The snapshots were put in the order in which their log ends rise.");
        tables.sort_by_cached_key(total);
    }
    Ok(tables.into_iter().enumerate().map(|(n, table)| (n as f64 * interval, table)).collect())
}

impl GroupHistory {
    fn see(&mut self, table: &Snapshot) {
        let rebalancing = table.roster.state == Some(GroupState::Rebalancing);
        let mut moved = false;
        for (place, row) in &table.rows {
            let lane = self.lanes.entry(place.clone()).or_default();
            lane.owner = if rebalancing { Owner::Unknown } else { row.owner.clone() };
            if let Owner::Member(id) = &lane.owner {
                moved |= lane.last_member.replace(id.clone()).is_some_and(|last| last != *id);
            }
        }
        self.snapshots += 1;
        self.rebalances += u32::from(moved || rebalancing);
        self.roster = table.roster.clone();
    }

    fn hear(&mut self, roster: &Roster) {
        self.roster.state = roster.state.or(self.roster.state);
        self.roster.members = roster.members.or(self.roster.members);
        if !roster.loads.is_empty() {
            self.roster.loads.clone_from(&roster.loads);
        }
    }
}

impl Lane {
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
        let behind = |end: f64, committed: f64| (end - committed).max(0.0);
        if empty(&self.committed) {
            // Lag and log end are not read at one instant, so the difference may dip.
            let mut highest = 0.0;
            let raw = combine(&self.log_end, &self.lag, behind);
            self.committed = Curve::new(raw.points().iter().map(|&(time, committed)| {
                highest = if committed < highest - RACE_RECORDS {
                    committed
                } else {
                    committed.max(highest)
                };
                (time, highest)
            }));
        } else {
            let lag = combine(&self.committed, &self.log_end, |committed, end| {
                (end - committed).max(0.0)
            });
            self.lag = self.lag.or(lag.points().iter().copied());
        }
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
        let lanes = self.groups.values().flat_map(|group| group.lanes.keys());
        lanes.chain(self.logs.keys()).map(|place| place.topic.clone()).collect()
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
            self.logs.retain(|log, _| group.lanes.keys().any(|lane| lane.topic == log.topic));
            self.groups = [(name.clone(), group)].into();
            *topics = self.topics();
        }
        if let Some(name) = &options.topic {
            if !topics.is_empty() && !topics.contains(name) && !topics.contains("") {
                return Err(absent("topic", topics.iter().map(|topic| &topic[..]).collect()));
            }
            self.groups.retain(|_, group| {
                let had_lanes = !group.lanes.is_empty();
                group.lanes = only_topic(std::mem::take(&mut group.lanes), name);
                !had_lanes || !group.lanes.is_empty()
            });
            self.logs = only_topic(std::mem::take(&mut self.logs), name);
            *topics = [name.clone()].into();
        }
        Ok(())
    }
}

fn only_topic<T>(all: BTreeMap<Place, T>, topic: &str) -> BTreeMap<Place, T> {
    let kept = all.into_iter().filter(|(place, _)| place.topic.is_empty() || place.topic == topic);
    kept.map(|(place, value)| (Place { topic: topic.to_owned(), ..place }, value)).collect()
}
