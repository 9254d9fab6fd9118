//! A dump of records as the trace of a scenario.

use std::path::PathBuf;
use std::sync::Arc;

use super::{File, Replica, SLOW_PRODUCER, figure, holds_input_back, name_or, quoted};
use crate::diagnose::Error;
use crate::diagnose::keys::KeyReading;
use crate::diagnose::reading::Diagnosis;
use crate::model::Choice;
use crate::scenario::{self, Overrides};
use crate::trace;
use crate::units::seconds;

const FORMATS: [&str; 3] = ["kcat -J", "kcat -f", "kafka-console-consumer"];

/// Where a scenario finds the one dump among the files.
pub struct DumpFile {
    /// As seen from the scenario's folder.
    pub name: String,
    pub path: PathBuf,
    pub record_format: Option<String>,
}

/// A dump that a scenario has been able to read.
pub struct Replayable<'a> {
    pub keys: &'a KeyReading,
    pub files: Vec<Arc<trace::File>>,
    table: String,
    rate: f64,
    seconds: f64,
}

impl Diagnosis {
    /// The file that holds a dump, if just one does.
    pub fn dump_file(&self) -> Option<&str> {
        let mut dumps = self.sources.iter().filter(|source| FORMATS.contains(&source.format));
        dumps.next().filter(|_| dumps.next().is_none()).map(|source| source.file.as_str())
    }

    /// The error says why the dump cannot be a trace.
    pub(super) fn replayable(&self, dump: &DumpFile) -> Result<Replayable<'_>, String> {
        let mut dumps = self.keys.iter().filter(|keys| !keys.partition_records.is_empty());
        let keys = dumps
            .next()
            .filter(|keys| keys.has_times && keys.client().is_some())
            .ok_or("it needs times, and keys that one client's hash places")?;
        let text = |text: &String| toml::Value::from(text.as_str()).to_string();
        let format =
            dump.record_format.as_ref().map(|it| format!(", record_format = {}", text(it)));
        let table = format!(
            "{{ file = {}{}, repeat = true }}",
            text(&dump.name),
            format.unwrap_or_default()
        );
        let files = vec![Arc::new(trace::File::on_disk(&dump.name, dump.path.clone()))];
        let trial = format!(
            "duration = '1s'\ntopics.t.partitions = 1\ngroups.g = {{ consumers = 1, capacity = 1 }}\n\
             producers.p.trace = {table}"
        );
        let trial = scenario::parse_with_traces(&trial, &Overrides::default(), &files);
        let trial = trial.map_err(|mut error| error.problems.swap_remove(0).message)?;
        let producer = &trial.setup.producers[0];
        let seconds = producer.trace().map_or(0.0, |trace| seconds(trace.length()));
        Ok(Replayable { keys, files, table, rate: producer.rate, seconds })
    }
}

impl Replayable<'_> {
    /// The keys of its producer.
    pub(super) fn write(&self, file: &mut File) {
        file.measured("trace", &self.table, "the dump, played over and over");
        file.assumed("record_size", "\"200B\"", "");
        if let Some(client) = self.keys.client() {
            file.measured("client", quoted(client.word()), "its hash fits the keys");
        }
    }

    /// A scenario in which nothing is known of the consumers.
    pub(super) fn alone(&self) -> Result<Replica, Error> {
        let (topic, partitions) = (name_or(&self.keys.topic, "topic"), self.keys.partitions);
        let partitions = partitions.unwrap_or(1);
        let mut file = File::begin(&format!("{topic}, replayed"));
        let minutes = (2.0 * self.seconds / 60.0).ceil();
        file.assumed("duration", format!("\"{minutes}m\""), "about twice the dump");
        file.table(&["topics", topic]);
        file.measured("partitions", partitions, "");
        file.table(&["producers", topic]);
        self.write(&mut file);
        file.table(&["groups", "group"]);
        file.assumed("consumers", partitions, "one for each partition");
        let capacity = figure(2.0 * self.rate / f64::from(partitions));
        file.assumed(
            "capacity",
            format!("\"{capacity}/s\""),
            "twice an even share; put in your own",
        );
        file.assumed("ordered_by", "\"tenant_id\"", "the records of one key must stay in order");
        if holds_input_back(&file.accepted(&self.files)?.0)? {
            file.put_on_paper(SLOW_PRODUCER);
        }
        let group = String::new();
        Ok(Replica {
            group,
            text: file.0,
            replay: None,
            refused_settings: 0,
            omits_autoscaler: false,
            replays_dump: true,
        })
    }
}
