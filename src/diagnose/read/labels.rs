//! What a time series is of, from its metric name and labels, for Prometheus and Grafana.

use std::collections::{BTreeMap, BTreeSet};

use super::text::within_limit;
use crate::diagnose::curve::Curve;
use crate::diagnose::evidence::{Evidence, Place, Quantity, Subject};
use crate::units::format::counted;

/// The names of kafka_exporter, then those of kafka-lag-exporter.
const METRICS: [(&str, Quantity); 8] = [
    ("kafka_topic_partition_current_offset", Quantity::LogEnd),
    ("kafka_topic_partition_oldest_offset", Quantity::LogStart),
    ("kafka_consumergroup_current_offset", Quantity::Committed),
    ("kafka_consumergroup_lag", Quantity::Lag),
    ("kafka_partition_latest_offset", Quantity::LogEnd),
    ("kafka_partition_earliest_offset", Quantity::LogStart),
    ("kafka_consumergroup_group_offset", Quantity::Committed),
    ("kafka_consumergroup_group_lag", Quantity::Lag),
];

#[derive(Default)]
pub struct Series {
    /// The metric's name is `__name__`.
    pub labels: BTreeMap<String, String>,
    pub points: Vec<(f64, f64)>,
    /// Some values were cut to three digits for display.
    pub rounded: bool,
}

impl Series {
    fn label(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.labels.get(*name)).map(String::as_str)
    }

    /// `None` for some other metric.
    fn quantity(&self, unnamed: Option<Quantity>) -> Option<Quantity> {
        let Some(name) = self.label(&["__name__"]) else { return unnamed };
        METRICS.iter().find(|metric| metric.0 == name).map(|metric| metric.1)
    }
}

/// Files each series under its group and partition. `unnamed` is what those without a metric name
/// are. An error is what was expected.
pub fn add(
    file: &str,
    all: Vec<Series>,
    unnamed: Option<Quantity>,
    evidence: &mut Evidence,
) -> Result<(), String> {
    let (mut used, mut others, mut repeats, mut guessed) = (BTreeSet::new(), 0, 0, false);
    // Beside named series, one with no name could be anything.
    let any_named = all.iter().any(|series| series.label(&["__name__"]).is_some());
    let assumed = unnamed.or((!any_named).then_some(Quantity::Lag));
    for series in &all {
        let partition = series.label(&["partition"]).and_then(|text| text.parse().ok());
        let Some((quantity, partition)) = series.quantity(assumed).zip(partition) else {
            others += 1;
            continue;
        };
        within_limit(partition)?;
        if unnamed.is_none() && series.label(&["__name__"]).is_none() {
            guessed = true;
            if series.points.iter().any(|point| point.1.fract().abs() > 0.0) {
                return Err("a series has no metric name and holds fractions, as a rate or an \
                            average does; export the offsets themselves, or pass --metric"
                    .into());
            }
        }
        if series.rounded && quantity != Quantity::Lag {
            return Err("offsets rounded for display give no rates; \
                        export again with \"Formatted data\" off"
                .into());
        }
        let topic = series.label(&["topic"]).unwrap_or_default().to_owned();
        let group = series.label(&["consumergroup", "consumer_group", "group"]);
        let subject = match quantity {
            Quantity::LogEnd => Subject::Log(topic.clone()),
            Quantity::LogStart => Subject::LogStart(topic.clone()),
            _ => Subject::Group(group.unwrap_or_default().to_owned()),
        };
        // The exporter writes -1 where nothing is committed. Other negative lag is a scrape race.
        let known = series.points.iter().filter(|point| point.1.is_finite() && point.1 != -1.0);
        let points = known.map(|&(time, value)| (time, value.max(0.0)));
        let key = (subject, Place { topic, partition }, quantity);
        repeats += u64::from(!used.insert(key.clone()));
        let curve: &mut Curve = evidence.series.entry(key).or_default();
        *curve = curve.or(points);
    }
    if used.is_empty() {
        let names = METRICS[..4].iter().map(|metric| metric.0).collect::<Vec<_>>().join(", ");
        return Err(format!(
            "expected a series for each partition, with a partition label and no sum over it, of \
             {names}"
        ));
    }
    let mut note = |text: String| evidence.notes.push(format!("{file}: {text}"));
    if guessed {
        note("series with no metric name are read as lag; pass --metric if they are not.".into());
    }
    if others > 0 {
        note(format!("left out {others} series of another metric or with no partition."));
    }
    if repeats > 0 {
        let repeats = counted(repeats, "repeated partition");
        note(format!("{repeats}, as from a second exporter; the first series of each counts."));
    }
    Ok(())
}
