//! A scenario that starts from the observed backlog and behaves as the group was seen to.

mod client;
mod consumers;
mod dump;
mod traffic;

use std::fmt::Display;
use std::sync::Arc;

use serde::Serialize;

pub use self::dump::DumpFile;
use super::Error;
use super::curve::Curve;
use super::reading::{Diagnosis, GroupReading, PartitionReading, Status};
use crate::explain;
use crate::model::{Producer, Scenario, Setup};
use crate::scenario::{self, Overrides, key_text};
use crate::sim;
use crate::trace::{self, moving_keys};
use crate::units::{format, seconds};

/// A run of this many records takes a few seconds.
const QUICK_RECORDS: f64 = 200e6;
/// Long enough for the turns that a consumer takes among its partitions to even out.
const REPLAY_SECONDS: f64 = 600.0;
const SLOW_PRODUCER: &str =
    "one producer with default settings might not send all that was seen to arrive";

#[derive(Clone, Debug, Serialize)]
pub struct Replica {
    pub group: String,
    /// The scenario, as TOML.
    #[serde(skip)]
    pub text: String,
    /// `None` where no lag is changing, or the backlog is too large for a quick run.
    pub replay: Option<Replay>,
    /// How many settings of the files a scenario does not accept. They are there as comments.
    pub refused_settings: u64,
    /// Whether the autoscaler is only a comment, since it allows fewer pods than the group needs.
    pub omits_autoscaler: bool,
    /// Whether its traffic is the dump, as a trace.
    pub replays_dump: bool,
}

/// How a run of the scenario compares with the files. The slopes are those of the whole group.
#[derive(Clone, Debug, Serialize)]
pub struct Replay {
    pub seconds: f64,
    pub observed_slope: f64,
    pub simulated_slope: f64,
    /// The largest relative difference in the slope of a partition that surely grows or drains.
    pub worst_error: f64,
    /// Whether the scenario gives an owner to a partition that was seen to have none.
    #[serde(skip)]
    pub adds_owner: bool,
}

impl Diagnosis {
    /// A scenario of the group that is furthest behind among those with rates, tried out by a run.
    /// The `dump` becomes its trace if its hot key moves, or if there is no such group.
    pub fn replica(&self, dump: Option<&DumpFile>) -> Result<Replica, Error> {
        const NEEDED: &str = "a scenario needs a group's input and output: give two snapshots of \
                              kafka-consumer-groups --describe, or series of its offsets";
        let measured =
            self.groups.iter().filter(|group| group.input_rate.and(group.output_rate).is_some());
        let Some(group) = measured.max_by_key(|group| group.lag.unwrap_or(0.0) as u64) else {
            let dump = self.replayable(dump.ok_or(Error::new(NEEDED))?);
            let why_not = |why| Error::new(format!("{NEEDED}. The dump cannot be replayed: {why}"));
            return dump.map_err(why_not)?.alone();
        };
        let moves = self.keys.iter().any(|keys| moving_keys(&keys.hot_spells).is_some());
        let dump = dump.filter(|_| moves).and_then(|dump| self.replayable(dump).ok());
        let mut rows = self.partitions_of(group);
        rows.retain(|row| row.status != Status::Unread);
        // An hour shows most backlogs drain. A busy topic gets less, and a known drain its due.
        let quick = (QUICK_RECORDS / group.input_rate.unwrap_or(0.0)).clamp(600.0, 3600.0);
        let minutes =
            (quick.max(1.25 * group.drain_time.unwrap_or(0.0)).min(86_400.0) / 60.0).ceil();

        let mut file = File::begin(&format!("{}, as observed", name_or(&group.name, "The group")));
        file.assumed("duration", format!("\"{minutes}m\""), "how far to look ahead");
        traffic::brokers(&mut file, self, &rows);
        let topics: Vec<&[&PartitionReading]> = rows.chunk_by(|a, b| a.topic == b.topic).collect();
        let dump = dump.filter(|it| topics.iter().any(|rows| rows[0].topic == it.keys.topic));
        if moves && dump.is_none() {
            file.comment("The hot key moves, which these steady rates hide. A whole dump of one");
            file.comment("topic, in a file of its own, would be replayed as a trace.");
        }
        let write = |rows: &&[_]| traffic::write(&mut file, self, group, rows, dump.as_ref());
        let keyed: Vec<bool> = topics.iter().map(write).collect();
        let omits_autoscaler =
            consumers::write(&mut file, self, group, &topics, keyed.iter().all(|&keyed| keyed));
        file.line("");
        file.comment(
            "With no checks, plan keeps every consumer under 70% busy. To set a deadline instead:",
        );
        file.comment("[checks]");
        file.comment(&format!(
            "drains = {{ metric = \"drain_time\", max = \"{}m\" }}",
            (minutes / 2.0).ceil()
        ));
        let traces = dump.as_ref().map_or(&[][..], |dump| &dump.files);
        let (mut scenario, refused_settings) = file.accepted(traces)?;
        // The real group's pace already holds its waits for requests, so they must not count twice.
        let Setup { producers, groups, .. } = &*scenario.setup;
        let waits = |it: &Producer| explain::request_share(&groups[0], it.record_bytes.into());
        let on_paper = if producers.iter().any(|producer| waits(producer) > 0.005) {
            Some("the capacity includes waits for commits and fetches")
        } else {
            holds_input_back(&scenario)?.then_some(SLOW_PRODUCER)
        };
        if let Some(why) = on_paper {
            file.put_on_paper(why);
            scenario = file.accepted(traces)?.0;
        }
        // The slopes of a moment say little about a whole dump.
        let replays_dump = dump.is_some();
        let replay = if replays_dump { None } else { replay(scenario, group, &rows)? };
        let group = group.name.clone();
        Ok(Replica {
            group,
            text: file.0,
            replay,
            refused_settings,
            omits_autoscaler,
            replays_dump,
        })
    }
}

fn refused(why: impl Display) -> Error {
    Error::new(format!("the figures make no scenario that can run: {why}"))
}

/// Whether the scenario's producers would delay or refuse records that did in fact arrive.
fn holds_input_back(scenario: &Scenario) -> Result<bool, Error> {
    let Setup { producers, network, .. } = &*scenario.setup;
    let length = producers.iter().find_map(|it| Some(it.trace()?.length()));
    let Some((length, network)) = length.zip(*network) else {
        return Ok(!explain::slow_writers(scenario).is_empty());
    };
    // Mean rates hide a dump's bursts and its moving hot key, so only a run can tell.
    let quick = QUICK_RECORDS / producers.iter().map(|it| it.rate).sum::<f64>();
    let duration = (2 * length).min((quick * 1e9) as u64);
    let mut trial = Scenario { duration, ..scenario.clone() };
    Arc::make_mut(&mut trial.setup).topics.iter_mut().for_each(|topic| topic.backlog.clear());
    let run = sim::simulate(&trial).map_err(refused)?;
    let usual = trial.setup.longest_linger() + network.round_trip + network.replication;
    Ok(run.longest_send.max(run.unsent_age) > 2 * usual || run.all.send_failures.last() > 0)
}

/// Runs the scenario for as long as the observed slopes can hold: until a partition drains.
fn replay(
    mut scenario: Scenario,
    group: &GroupReading,
    rows: &[&PartitionReading],
) -> Result<Option<Replay>, Error> {
    // The slopes were observed with the members that there were, and before any records expired.
    let setup = Arc::make_mut(&mut scenario.setup);
    setup.groups[0].autoscaler = None;
    setup
        .topics
        .iter_mut()
        .for_each(|topic| (topic.retention.time, topic.retention.bytes) = (None, None));
    let changes = |row: &PartitionReading| {
        matches!(row.status, Status::Draining | Status::Growing | Status::Stuck)
    };
    let changing = || rows.iter().filter(|row| changes(row));
    let room = (QUICK_RECORDS - group.lag.unwrap_or(0.0)) / group.input_rate.unwrap_or(0.0);
    let first_drain = changing().filter_map(|row| row.drain_time).fold(f64::MAX, f64::min);
    let time = (0.9 * first_drain).min(room).min(REPLAY_SECONDS).floor();
    if time < 1.0 || changing().all(|row| row.lag_slope.unwrap_or(0.0) == 0.0) {
        return Ok(None);
    }
    scenario.duration = (time * 1e9) as u64;
    let run = sim::simulate(&scenario).map_err(refused)?;
    let adds_owner = rows.iter().any(|row| row.owner.is_some())
        && changing().any(|row| row.owner.is_none() && row.status == Status::Stuck);
    let mut replay = Replay {
        seconds: time,
        observed_slope: 0.0,
        simulated_slope: 0.0,
        worst_error: 0.0,
        adds_owner,
    };
    for (group_partition, counts) in run.group_partitions.iter().zip(&run.all.group_partitions) {
        let place = run.partitions[group_partition.partition];
        let topic = &scenario.setup.topics[place.topic].name;
        let row = rows
            .iter()
            .find(|row| row.partition == place.partition && name_or(&row.topic, "topic") == topic);
        if let Some((row, observed)) = row.and_then(|row| Some((row, row.lag_slope?))) {
            let lag = |(sample, &at)| (seconds(at), counts.lag.at(sample) as f64);
            let simulated =
                Curve::new(run.times.iter().enumerate().map(lag)).slope().unwrap_or(0.0);
            replay.observed_slope += observed;
            replay.simulated_slope += simulated;
            if changes(row) && observed != 0.0 {
                replay.worst_error = replay.worst_error.max((simulated / observed - 1.0).abs());
            }
        }
    }
    Ok(Some(replay))
}

/// TOML under construction. Users' text goes in only through [`key_text`] and [`quoted`], and never
/// into a comment.
#[derive(Default)]
struct File(String);

impl File {
    fn begin(title: &str) -> Self {
        let mut file = Self::default();
        file.comment(
            "Written by skewsim diagnose. Each value is marked as measured or assumed; \
             check those assumed.",
        );
        file.line(format!("title = {}", quoted(title)));
        file
    }

    /// Turns the settings that a scenario refuses into comments, and counts them. Real settings can
    /// contradict a default that the files do not show, or go past what is modelled.
    fn accepted(&mut self, traces: &[Arc<trace::File>]) -> Result<(Scenario, u64), Error> {
        let mut left_out = 0;
        loop {
            let problem = match scenario::parse_with_traces(&self.0, &Overrides::default(), traces)
            {
                Ok(scenario) => return Ok((scenario, left_out)),
                Err(mut error) => error.problems.swap_remove(0),
            };
            let above = self.0.split_inclusive('\n').take(problem.line.unwrap_or(1) - 1);
            let start: usize = above.map(str::len).sum();
            if !["config.", "autoscaler."].iter().any(|it| self.0[start..].starts_with(it)) {
                return Err(refused(problem.message));
            }
            self.0.insert_str(start, "# Left out, since a run would refuse it:\n# ");
            left_out += 1;
        }
    }

    /// Turns the network off, in a line above the first table.
    fn put_on_paper(&mut self, why: &str) {
        let tables = self.0.split_off(self.0.find("\n[").expect("it has a topic"));
        self.assumed("network", false, why);
        self.0 += &tables;
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.0.extend([line.as_ref(), "\n"]);
    }

    fn comment(&mut self, text: &str) {
        self.line(format!("# {text}"));
    }

    fn table(&mut self, path: &[&str]) {
        self.line(format!(
            "\n[{}]",
            path.iter().map(|name| key_text(name)).collect::<Vec<_>>().join(".")
        ));
    }

    fn measured(&mut self, name: &str, value: impl Display, how: &str) {
        self.marked(name, value, "measured", how);
    }

    fn assumed(&mut self, name: &str, value: impl Display, why: &str) {
        self.marked(name, value, "assumed", why);
    }

    /// A value that is measured only `if_so`, with the remark for either case.
    fn measured_if(&mut self, if_so: bool, name: &str, value: impl Display, remarks: [&str; 2]) {
        let (mark, remark) = if if_so { ("measured", remarks[0]) } else { ("assumed", remarks[1]) };
        self.marked(name, value, mark, remark);
    }

    fn marked(&mut self, name: &str, value: impl Display, mark: &str, remark: &str) {
        let colon = if remark.is_empty() { "" } else { ": " };
        self.line(format!("{:<32} # {mark}{colon}{remark}", format!("{name} = {value}")));
    }
}

fn name_or<'a>(name: &'a str, otherwise: &'a str) -> &'a str {
    if name.is_empty() { otherwise } else { name }
}

fn quoted(text: &str) -> String {
    toml::Value::from(format::one_line(text)).to_string()
}

/// To six digits, far finer than any measurement.
fn figure(value: f64) -> String {
    format!("{value:.5e}").parse::<f64>().unwrap_or(value).to_string()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

fn inline_table(entries: impl IntoIterator<Item = (String, String)>) -> String {
    let entries: Vec<String> =
        entries.into_iter().map(|(name, value)| format!("{} = {value}", key_text(&name))).collect();
    format!("{{ {} }}", entries.join(", "))
}
