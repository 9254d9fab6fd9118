//! How often a group commits, from the best source that there is.

use serde::Serialize;

use super::NOISE_RECORDS;
use super::flow;
use super::hands::Hand;
use crate::diagnose::curve::Curve;
use crate::diagnose::history::GroupPartitionCurves;
use crate::diagnose::reading::median;
use crate::diagnose::settings::{ClientSettings, Library};

/// Of the Java client and librdkafka.
pub const DEFAULT_SECONDS: f64 = 5.0;
/// Kafka Connect's, which is the longest of any common client.
pub const LONGEST_DEFAULT_SECONDS: f64 = 60.0;
/// So long a time of little lag is no coincidence of when the snapshots fell.
const PROOF_SECONDS: f64 = 180.0;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Commits {
    /// In seconds. Zero is a commit after every poll.
    pub interval: f64,
    pub basis: Basis,
    /// The records that a member may handle past that time before it can commit.
    pub poll_records: f64,
    /// The interval that ranges allow for. One found in snapshots is only as exact as they are.
    #[serde(skip)]
    pub(super) bound: f64,
    /// The longest interval that nothing in the files rules out.
    #[serde(skip)]
    pub(in crate::diagnose) longest: f64,
    /// The longest that a poll can last before its member is put out.
    #[serde(skip)]
    pub(super) poll_seconds: f64,
}

/// Where the interval comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// `--commit-interval`.
    Given,
    Settings,
    /// The default of the framework that the group's ids show.
    Framework,
    /// The steps in which its commits were seen to move.
    Steps,
    /// The clients' default, borne out by low lag or by a commit between all close snapshots.
    Confirmed,
    /// The clients' default, for want of anything else.
    Assumed,
    /// A simulation counts each record as it is handled.
    Simulated,
}

impl Commits {
    pub(super) fn of(
        hands: &[Hand],
        library: Option<Library>,
        client: Option<&ClientSettings>,
        given: Option<f64>,
    ) -> Self {
        let group_partitions = || {
            hands
                .iter()
                .flat_map(|hand| &hand.group_partitions)
                .map(|group_partition| group_partition.1)
        };
        let poll_records = (client.and_then(ClientSettings::poll_records))
            .unwrap_or(library.unwrap_or(Library::Java).poll_records().into());
        let poll_seconds = client.and_then(ClientSettings::poll_seconds).unwrap_or(300.0);
        let known = |interval, basis| Self {
            interval,
            basis,
            poll_records,
            bound: interval,
            longest: interval,
            poll_seconds,
        };
        if group_partitions().next().is_some()
            && group_partitions().all(GroupPartitionCurves::is_simulated)
        {
            return Self { poll_records: 0.0, ..known(0.0, Basis::Simulated) };
        }
        let set = client.and_then(|client| Some((client.commit_seconds()?, client)));
        let configured = match (given, set, library.and_then(Library::own_commit_seconds)) {
            (Some(interval), ..) => known(interval, Basis::Given),
            (_, Some((interval, client)), _) if !client.leaves_commits_to_framework() => {
                known(interval, Basis::Settings)
            }
            (.., Some(interval)) => known(interval, Basis::Framework),
            _ if has_low_lag(group_partitions()) => known(DEFAULT_SECONDS, Basis::Confirmed),
            _ => {
                Self { longest: LONGEST_DEFAULT_SECONDS, ..known(DEFAULT_SECONDS, Basis::Assumed) }
            }
        };

        let steps: Vec<Step> = hands.iter().filter_map(Step::of).collect();
        let seen: Vec<&Step> = steps.iter().filter(|step| step.is_seen).collect();
        let usual =
            median(seen.iter().map(|step| step.usual)).filter(|_| seen.len() * 2 >= steps.len());
        let mean_at_most = |step: &Step| step.usual * (1.0 + 1.0 / step.count as f64);
        let longest = steps.iter().map(mean_at_most).fold(0.0, f64::max);
        match usual {
            Some(usual) if usual > 1.25 * configured.interval.max(DEFAULT_SECONDS) => {
                let bound = median(seen.iter().map(|step| step.longest)).unwrap_or(usual);
                Self { bound, longest: bound, ..known(usual, Basis::Steps) }
            }
            // A commit in each of many short gaps between snapshots rules out the long intervals.
            _ if configured.basis == Basis::Assumed
                && longest <= 0.75 * LONGEST_DEFAULT_SECONDS
                && steps.iter().any(|step| step.count >= 5) =>
            {
                let bound = longest.max(DEFAULT_SECONDS);
                Self { bound, longest: bound, ..known(DEFAULT_SECONDS, Basis::Confirmed) }
            }
            _ => configured,
        }
    }
}

/// What a member's commits show of the time between them.
struct Step {
    count: usize,
    usual: f64,
    longest: f64,
    /// Snapshots fell between its commits, so `usual` is its step and not just theirs.
    is_seen: bool,
}

impl Step {
    fn of(hand: &Hand) -> Option<Self> {
        let (points, moves) = (hand.committed.points(), hand.committed.rises());
        let seconds = |pair: &[usize]| points[pair[1]].0 - points[pair[0]].0;
        // An outage is no step, and neither is a time with nothing to commit.
        let outage = 3.0 * median(moves.windows(2).map(seconds))?;
        let waited = |pair: &[usize]| {
            hand.lag.at(points[pair[0]].0) > Some(NOISE_RECORDS)
                || hand.lag.at(points[(pair[0] + 1).min(pair[1] - 1)].0) > Some(NOISE_RECORDS)
        };
        // A query with a shorter step than the scrapes repeats the log ends as it does the commits.
        let input = Curve::sum(hand.group_partitions.iter().map(|it| &it.1.log_end));
        let (scrape, end) = (flow::clock(&input), |index: usize| input.at(points[index].0));
        let repeats = |pair: &[usize]| {
            let last = pair[1] - 1;
            end(pair[0]) == end(last) && end(last) < end(pair[1]) || seconds(pair) <= scrape
        };
        let stood = |pair: &[usize]| pair[1] - pair[0] > 1 && !repeats(pair);
        let counts = |pair: &&[usize]| seconds(pair) <= outage && (!stood(pair) || waited(pair));
        let gaps: Vec<&[usize]> = moves.windows(2).filter(counts).collect();
        // A commit came at some time after the snapshot before the one that shows it.
        let at_most = |pair: &&[usize]| points[pair[1]].0 - points[pair[0] - 1].0;
        let longest = gaps.iter().map(at_most).reduce(f64::max)?;
        Some(Self {
            count: gaps.len(),
            usual: gaps.iter().map(|pair| seconds(pair)).sum::<f64>() / gaps.len() as f64,
            longest,
            is_seen: gaps.iter().filter(|pair| stood(pair)).count() * 5 >= gaps.len(),
        })
    }
}

/// Whether half the partitions with input kept so close to it as only frequent commits allow.
fn has_low_lag<'a>(group_partitions: impl Iterator<Item = &'a GroupPartitionCurves>) -> bool {
    let is_low = |lag: &Curve, input: f64| {
        let low = |point: &(f64, f64)| point.1 <= (DEFAULT_SECONDS + 1.0) * input + NOISE_RECORDS;
        let runs = lag.points().chunk_by(|a, b| low(a) == low(b));
        let mut low_runs = runs.filter(|run| run.len() > 1 && low(&run[0]));
        low_runs.any(|run| run[run.len() - 1].0 - run[0].0 >= PROOF_SECONDS.min(lag.span()))
    };
    // Where a minute brings only a few records, lag is low whenever the commits come.
    let busy = |input: &f64| input * LONGEST_DEFAULT_SECONDS > 10.0 * NOISE_RECORDS;
    let group_partitions = group_partitions.filter_map(|group_partition| {
        Some(is_low(&group_partition.lag, group_partition.log_end.rate().filter(busy)?))
    });
    let (low, all) =
        group_partitions.fold((0, 0), |(low, all), is_low| (low + u32::from(is_low), all + 1));
    all > 0 && low * 2 >= all
}
