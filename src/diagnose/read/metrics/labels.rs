//! What a metric is of, going by its name and labels, and where its series belongs.

use std::collections::BTreeMap;

use crate::diagnose::curve::Curve;
use crate::diagnose::evidence::{
    Evidence, GroupState, Owner, Place, Quantity, Roster, Subject, Zone,
};
use crate::diagnose::read::offsets::{burrow, group_state};
use crate::diagnose::read::text::within_limit;
use crate::diagnose::settings::assignor_name;
use crate::diagnose::{Error, Range};
use crate::units::format::counted;

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Offsets(Quantity),
    Leader,
    Members,
    /// KMinion's, whose labels hold the group's state and assignor.
    GroupInfo,
}

/// The names of kafka_exporter, kafka-lag-exporter, KMinion and Burrow. Anything may stand before
/// them, since KMinion's namespace is a setting and collectors add their own.
const METRICS: [(&str, Metric); 18] = [
    ("kafka_topic_partition_current_offset", Metric::Offsets(Quantity::LogEnd)),
    ("kafka_topic_partition_oldest_offset", Metric::Offsets(Quantity::LogStart)),
    ("kafka_consumergroup_current_offset", Metric::Offsets(Quantity::Committed)),
    ("kafka_consumergroup_lag", Metric::Offsets(Quantity::Lag)),
    ("kafka_topic_partition_leader", Metric::Leader),
    ("kafka_consumergroup_members", Metric::Members),
    ("kafka_partition_latest_offset", Metric::Offsets(Quantity::LogEnd)),
    ("kafka_partition_earliest_offset", Metric::Offsets(Quantity::LogStart)),
    ("kafka_consumergroup_group_offset", Metric::Offsets(Quantity::Committed)),
    ("kafka_consumergroup_group_lag", Metric::Offsets(Quantity::Lag)),
    ("kafka_topic_partition_high_water_mark", Metric::Offsets(Quantity::LogEnd)),
    ("kafka_topic_partition_low_water_mark", Metric::Offsets(Quantity::LogStart)),
    ("kafka_consumer_group_topic_partition_lag", Metric::Offsets(Quantity::Lag)),
    ("kafka_consumer_group_members", Metric::Members),
    ("kafka_consumer_group_info", Metric::GroupInfo),
    ("burrow_kafka_topic_partition_offset", Metric::Offsets(Quantity::LogEnd)),
    ("burrow_kafka_consumer_current_offset", Metric::Offsets(Quantity::Committed)),
    ("burrow_kafka_consumer_partition_lag", Metric::Offsets(Quantity::Lag)),
];

/// Prometheus renames a label that its target has too.
pub const TOPIC: [&str; 3] = ["exported_topic", "topic", "topic_name"];
pub const PARTITION: [&str; 2] = ["partition", "partition_id"];
pub const GROUP: [&str; 5] =
    ["consumergroup", "consumer_group", "group_id", "exported_group", "group"];
pub const CLUSTER: [&str; 2] = ["cluster_name", "cluster"];
const OWNER: [&str; 4] = ["__name__", "consumer_id", "client_id", "member_host"];

/// Two exporters of one cluster differ by what can change within this time.
const REPLICA_SECONDS: f64 = 120.0;

pub const EXPECTED: &str = "expected a series for each partition, with a partition label and no \
    sum over it, of the offsets or lag of kafka_exporter, kafka-lag-exporter, KMinion or Burrow";

pub fn two_sources(label: Option<&str>) -> String {
    let remedy = match label {
        Some(label) => format!("select one by its {label} label"),
        None => "give the files of one".into(),
    };
    format!("the same partition is there twice, as if for two clusters; {remedy}")
}

pub fn metric(name: &str) -> Option<Metric> {
    METRICS.iter().find(|metric| name.ends_with(metric.0)).map(|metric| metric.1)
}

#[derive(Default)]
pub struct Series {
    /// The metric's name is `__name__`.
    pub labels: BTreeMap<String, String>,
    pub points: Vec<(f64, f64)>,
    /// Some values were cut to three digits for display.
    pub rounded: bool,
}

impl Series {
    pub fn label(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.labels.get(*name)).map(String::as_str)
    }

    /// A label that tells it from `other`, which is of the same partition. An owner may change.
    pub fn differs_by<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let mut names = self.labels.keys().chain(other.labels.keys()).map(String::as_str);
        names
            .find(|&name| !OWNER.contains(&name) && self.labels.get(name) != other.labels.get(name))
    }

    /// kafka-lag-exporter asks the brokers every 30 s by default, and Burrow every 10 s. They
    /// serve the same figures until then.
    pub fn staleness(&self) -> f64 {
        match self.name().unwrap_or_default() {
            name if name.contains("kafka_consumergroup_group_") => 30.0,
            name if name.contains("burrow_") => burrow::REFRESH_SECONDS,
            _ => 0.0,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.label(&["__name__"])
    }

    pub fn group(&self) -> &str {
        self.label(&GROUP).unwrap_or_default()
    }

    /// `None` for a sum over partitions. An error is what was expected.
    pub fn place(&self) -> Result<Option<Place>, String> {
        let partition = self.label(&PARTITION).and_then(|text| text.parse().ok());
        let topic = self.label(&TOPIC).unwrap_or_default();
        let place = |partition| Place { topic: topic.to_owned(), partition };
        Ok(partition.map(within_limit).transpose()?.map(place))
    }

    pub fn subject(&self, quantity: Quantity, place: &Place) -> Subject {
        match quantity {
            Quantity::LogEnd => Subject::Log(place.topic.clone()),
            Quantity::LogStart => Subject::LogStart(place.topic.clone()),
            _ => Subject::Group(self.group().to_owned()),
        }
    }

    /// Only kafka-lag-exporter names it.
    pub fn owner(&self) -> Owner {
        match self.label(&["consumer_id"]) {
            None | Some("" | "unknown") => Owner::Unknown,
            Some(id) => Owner::Member(id.into()),
        }
    }

    /// Exporters write -1 or NaN where there is no value. Lag alone can be below zero.
    pub fn known_points(&self, quantity: Quantity) -> impl Iterator<Item = (f64, f64)> {
        let possible =
            move |value: f64| value >= 0.0 || (quantity == Quantity::Lag && value != -1.0);
        self.points.iter().copied().filter(move |point| point.1.abs() < 1e19 && possible(point.1))
    }

    /// Adds what its last value says, if it is of a group as a whole or of a partition's leader.
    pub fn add_fact(
        &self,
        metric: Metric,
        rosters: &mut BTreeMap<String, Roster>,
        to: &mut Evidence,
    ) {
        let Some(&(_, value)) = self.points.last().filter(|point| point.1.is_finite()) else {
            return;
        };
        if let (Metric::Leader, Ok(Some(place))) = (metric, self.place()) {
            let leader = (value >= 0.0).then_some(value as u32);
            to.topic(&place.topic).leaders.insert(place.partition, leader);
        } else if let Some(group) = self.label(&GROUP) {
            let roster = rosters.entry(group.to_owned()).or_default();
            if metric == Metric::Members {
                roster.members = Some(value as u32);
                roster.state = roster.state.or((value == 0.0).then_some((GroupState::Empty, None)));
            }
            roster.state = self.label(&["state"]).and_then(group_state).or(roster.state);
            roster.assignor = self.label(&["protocol"]).and_then(assignor_name).or(roster.assignor);
        }
    }
}

/// Files each series under its group and partition, and returns whether any was of use. `at` is
/// their file and line, and `unnamed` is what those without a metric name are.
pub fn add(
    at: (&str, usize),
    mut all: Vec<Series>,
    zone: Zone,
    unnamed: Option<Quantity>,
    evidence: &mut Evidence,
) -> Result<bool, Error> {
    let error = |message: &str| Error::at(at.0, at.1, message);
    let (mut others, mut repeats, mut guessed) = (0, 0, false);
    let mut seen: BTreeMap<_, &Series> = BTreeMap::new();
    let mut rosters: BTreeMap<String, Roster> = BTreeMap::new();
    // Beside named series, one with no name could be anything.
    let any_named = all.iter().any(|series| series.name().is_some());
    let assumed = unnamed.or((!any_named).then_some(Quantity::Lag)).map(Metric::Offsets);
    // A new owner or state starts a new series, so the one that ends last has the last word.
    let end = |series: &Series| series.points.last().map_or(0.0, |point| point.0);
    all.sort_by(|a, b| end(a).total_cmp(&end(b)));
    let facts_before = evidence.topics.len();
    for series in &all {
        let place = series.place().map_err(|over| error(&over))?;
        let (quantity, place) = match (series.name().map_or(assumed, metric), place) {
            (Some(Metric::Offsets(quantity)), Some(place)) => (quantity, place),
            (Some(Metric::Offsets(_)) | None, _) => {
                others += 1;
                continue;
            }
            (Some(fact), _) => {
                series.add_fact(fact, &mut rosters, evidence);
                continue;
            }
        };
        if unnamed.is_none() && series.name().is_none() {
            guessed = true;
            if series.points.iter().any(|point| point.1.fract().abs() > 0.0) {
                return Err(error(
                    "a series has no metric name and holds fractions, as a rate or an average \
                     does; export the offsets themselves, or pass --metric",
                ));
            }
        }
        if series.rounded && quantity != Quantity::Lag {
            return Err(error(
                "offsets rounded for display give no rates; \
                 export again with \"Formatted data\" off",
            ));
        }
        if let Owner::Member(id) = series.owner() {
            let roster = rosters.entry(series.group().to_owned()).or_default();
            roster.see_id(&id);
            roster.owners.insert(place.clone(), Owner::Member(id));
        }
        let key = (series.subject(quantity, &place), place, quantity);
        let is_unnamed = key.0 == Subject::Group(String::new());
        let before = seen.insert(key.clone(), series);
        let points = Curve::new(series.known_points(quantity));
        let curve = evidence.series.entry(key).or_default();
        let other_cluster = before.is_some_and(|it| it.label(&CLUSTER) != series.label(&CLUSTER));
        if other_cluster || contradict(curve, &points) {
            return Err(error(&two_sources(before.and_then(|it| it.differs_by(series)))));
        }
        let repeated = before.filter(|it| it.owner() == series.owner());
        let may_be_another_group = |it: &Series| {
            is_unnamed
                && it.label(&["instance"]) == series.label(&["instance"])
                && it.points != series.points
        };
        if repeated.is_some_and(may_be_another_group) {
            return Err(error(
                "two series of one partition differ and name no group, so they may be of two; \
                 keep the group's label in the query and the legend, as in group=billing",
            ));
        }
        repeats += u64::from(repeated.is_some());
        curve.fill(points.points().iter().copied());
        evidence.may_be_stale(series.staleness());
    }
    if seen.is_empty() && rosters.is_empty() && evidence.topics.len() == facts_before {
        evidence.leave_out(at.0, at.1, EXPECTED);
        return Ok(false);
    }
    if *evidence.series_zone.get_or_insert(zone.clone()) != zone {
        return Err(error(
            "these times cannot be compared with those of the other series, since only some name \
             their zone; export again with \"Formatted data\" off",
        ));
    }
    evidence.rosters.extend(rosters);
    let mut note = |text: String| evidence.note(format!("{}: {text}", at.0));
    if guessed {
        note("series with no metric name are read as lag; pass --metric if they are not.".into());
    }
    if others > 0 {
        note(format!("left out {others} series of another metric or with no partition."));
    }
    if repeats > 0 {
        let repeats = counted(repeats, "repeated partition");
        note(format!("{repeats}, as from a second exporter; one series of each counts."));
    }
    Ok(true)
}

/// Whether the two are too far apart to be of one partition, at the last time that both cover.
fn contradict(one: &Curve, other: &Curve) -> bool {
    let Some((a, b)) = one.ends().zip(other.ends()) else { return false };
    let time = a.1.min(b.1);
    let around = |curve: &Curve| {
        let value = curve.at(time)?;
        let near = curve.between(time - REPLICA_SECONDS, time + REPLICA_SECONDS);
        let values = near.points().iter().map(|point| point.1);
        Some(values.fold(Range { low: value, high: value }, Range::including))
    };
    around(one).zip(around(other)).is_some_and(|(a, b)| {
        let gap = a.low.max(b.low) - a.high.min(b.high);
        gap > 1000.0 + a.width() + b.width() + 0.01 * a.high
    })
}
