//! What the files show. Rates are records a second, times are seconds, and `None` is unknown.

use serde::Serialize;

use super::{ClientSettings, Finding, GroupState, KeyReading, Source};
use crate::units::{SECOND, format};

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub sources: Vec<Source>,
    /// Causes first, then remarks.
    pub findings: Vec<Finding>,
    pub groups: Vec<GroupReading>,
    /// Group by group, then those known only by their input.
    pub partitions: Vec<PartitionReading>,
    pub keys: Vec<KeyReading>,
    pub clients: Vec<ClientSettings>,
    /// What was assumed or left out, and how far the figures can be trusted.
    pub notes: Vec<String>,
}

impl Diagnosis {
    /// The partitions that `group` reads.
    pub fn partitions_of(&self, group: &GroupReading) -> Vec<&PartitionReading> {
        self.partitions.iter().filter(|row| row.group.as_ref() == Some(&group.name)).collect()
    }
}

/// Sums are over the partitions that have the figure, leaving out topics that no member reads.
#[derive(Clone, Debug, Serialize)]
pub struct GroupReading {
    /// Empty where the files name none.
    pub name: String,
    pub state: Option<GroupState>,
    /// With the idle ones, where those are known.
    pub members: Option<u32>,
    pub idle_members: Option<u32>,
    /// How long the latest stretch of even behaviour is. The rates are over it.
    pub window: Option<f64>,
    pub input_rate: Option<f64>,
    pub output_rate: Option<f64>,
    /// The share by which the timing of commits may put the output off.
    pub output_error: Option<f64>,
    pub lag: Option<f64>,
    pub lag_slope: Option<f64>,
    pub peak_lag: Option<f64>,
    /// That of its worst partition.
    pub status: Status,
    /// That of its slowest partition, if all of them drain.
    pub drain_time: Option<f64>,
    /// The median output of the members that work on a backlog. Output is a capacity only then.
    pub capacity: Option<f64>,
    /// Stretches of even behaviour, oldest first.
    pub phases: Vec<Phase>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Phase {
    /// Since 1970 if the files carry dates.
    pub from: f64,
    pub to: f64,
    pub input_rate: Option<f64>,
    pub output_rate: Option<f64>,
    pub lag_slope: Option<f64>,
    /// At its end.
    pub lag: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PartitionReading {
    /// `None` where only the input is known.
    pub group: Option<String>,
    /// Empty where the files name none.
    pub topic: String,
    pub partition: u32,
    pub input_rate: Option<f64>,
    pub output_rate: Option<f64>,
    pub lag: Option<f64>,
    pub lag_slope: Option<f64>,
    pub status: Status,
    /// Lag over its rate of fall; zero with no backlog, and `None` if unknown or never.
    pub drain_time: Option<f64>,
    pub log_end: Option<f64>,
    /// The member's id.
    pub owner: Option<String>,
    /// The number of records that `input_rate` rests on.
    #[serde(skip)]
    pub(super) sample: f64,
    /// How long the commit has stood still with records waiting, if that is suspiciously long.
    #[serde(skip)]
    pub(super) still_for: Option<f64>,
}

/// From harmless to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// No commit, so no lag.
    #[default]
    Unknown,
    /// The group has members, and none reads this topic any more.
    Unread,
    /// No more lag than the time between commits explains.
    NoBacklog,
    Draining,
    /// A backlog that neither grows nor shrinks.
    Steady,
    /// A backlog, seen only once.
    Behind,
    Growing,
    Stuck,
}

impl Status {
    pub fn has_backlog(self) -> bool {
        self > Self::NoBacklog
    }
}

/// One consumer, or one partition where the owners are unknown.
pub(super) struct Member<'a> {
    pub partitions: Vec<&'a PartitionReading>,
    /// Both leave out stuck partitions.
    pub input: f64,
    pub output: f64,
}

impl<'a> Member<'a> {
    /// The members behind `rows`, in the order of their first partitions.
    pub fn all(rows: impl IntoIterator<Item = &'a PartitionReading>) -> Vec<Self> {
        let mut hands: indexmap::IndexMap<_, Vec<_>> = indexmap::IndexMap::new();
        for (index, row) in rows.into_iter().filter(|row| row.status != Status::Unread).enumerate()
        {
            hands.entry(row.owner.as_deref().ok_or(index)).or_default().push(row);
        }
        let member = |partitions: Vec<&'a PartitionReading>| {
            let moving = || partitions.iter().filter(|row| row.status != Status::Stuck);
            let rates = || moving().filter_map(|row| row.input_rate.zip(row.output_rate));
            let (input, output) =
                rates().fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            Self { partitions, input, output }
        };
        hands.into_values().map(member).collect()
    }

    /// Whether it works on a backlog, so that its output is all that it can do.
    pub fn is_busy(&self) -> bool {
        let working =
            |row: &&PartitionReading| matches!(row.status, Status::Growing | Status::Draining);
        self.output > 0.0 && self.partitions.iter().any(working)
    }

    pub fn falls_behind(&self) -> bool {
        self.is_busy() && self.input > self.output
    }
}

/// A time of the files: the time of day if they carry dates, and else the time since their start.
pub fn moment(time: f64) -> String {
    match time.round() as u64 {
        dated @ 1_000_000_000.. => {
            format!("{:02}:{:02}:{:02}", dated / 3600 % 24, dated / 60 % 60, dated % 60)
        }
        seconds => format::clock(seconds * SECOND),
    }
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((upper + values[(values.len() - 1) / 2]) / 2.0)
}
