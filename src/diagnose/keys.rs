//! Who sends the records: key shares from dumps and frequency lists, and where the keys land.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Options;
use super::evidence::{Dump, Evidence, Sighting, Sightings, Span, is_word};
use super::hash_fit::{self, CLIENTS, HashFit, hash_name};
use super::reading::PartitionReading;
use crate::kafka::partition_for;
use crate::model::ProducerClient;
use crate::trace::Spell;
use crate::trace::dump::{cut_short, many_reach_the_most};
use crate::units::format::{counted, percent};

/// The keys that are kept by name, busiest first.
const KEPT_KEYS: usize = 2000;
/// The share of the records that listed keys may put on other partitions than were measured.
const MATCH: f64 = 0.05;

#[derive(Clone, Debug, Default, Serialize)]
pub struct KeyReading {
    /// Empty where the files name none.
    pub topic: String,
    pub records: u64,
    pub distinct_keys: u64,
    pub null_keys: u64,
    pub tombstones: u64,
    /// Keys seen on more than one partition.
    pub split_keys: u64,
    pub partitions: Option<u32>,
    /// The hashes that place the keys: found to fit if `hash_confirmed`, and else assumed.
    pub hashes: Vec<&'static str>,
    pub hash_confirmed: bool,
    /// The records of a dump, by partition.
    pub partition_records: Vec<u64>,
    /// Each partition's share of the input; empty if the keys could not be placed.
    pub partition_shares: Vec<f64>,
    /// Busiest first.
    #[serde(serialize_with = "first_ten")]
    pub top_keys: Vec<KeyShare>,
    /// When which key was hot, in a dump with times.
    #[serde(skip)]
    pub(super) hot_spells: Vec<Spell>,
    /// Whether the dump has the times that give rates.
    #[serde(skip)]
    pub(super) has_times: bool,
    #[serde(skip)]
    pub(super) fit: Option<HashFit>,
    /// Producers named by a header, each with the one hash that fits its records.
    #[serde(skip)]
    pub(super) senders: Vec<(String, ProducerClient)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct KeyShare {
    pub key: String,
    /// Of the topic's input.
    pub share: f64,
    pub partitions: Vec<u32>,
}

fn first_ten<S: serde::Serializer>(keys: &[KeyShare], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(keys.iter().take(10))
}

/// Reads every dump and list, and adds to `rows` the input that only a dump gives.
pub fn read(
    evidence: &Evidence,
    topics: &BTreeSet<String>,
    options: &Options,
    rows: &mut Vec<PartitionReading>,
    notes: &mut Vec<String>,
) -> Vec<KeyReading> {
    let dumps = evidence.dumps.iter().map(|(topic, dump)| (&topic[..], dump));
    let mut readings = Vec::new();
    for (topic, dump) in dumps.chain(evidence.key_list.iter().map(|list| ("", list))) {
        let topic = match (topic, topics.first()) {
            ("", Some(only)) if topics.len() == 1 => only,
            ("", Some(_)) => {
                notes
                    .push("Some keys belong to no topic that the files name; pass --topic.".into());
                ""
            }
            (topic, _) if topic.is_empty() || topics.contains(topic) => topic,
            _ => continue,
        };
        let mut measured = BTreeMap::new();
        for row in rows.iter().filter(|row| row.topic == topic) {
            let rate: &mut Option<f64> = measured.entry(row.partition).or_default();
            *rate = rate.or(row.input_rate);
        }
        let described = evidence.topics.get(topic).and_then(|topic| topic.partitions);
        let known = options.partitions.or(described).or(measured.keys().last().map(|it| it + 1));
        let mut reading = KeyReading {
            topic: topic.to_owned(),
            records: dump.records,
            distinct_keys: dump.keys.len() as u64,
            null_keys: dump.null_keys,
            tombstones: dump.tombstones,
            ..KeyReading::default()
        };
        if dump.spans.is_empty() {
            let client =
                options.client.or(evidence.clients.iter().find_map(|client| client.hash()));
            reading.place(dump, known, client, &measured, notes);
        } else {
            let rates = dump_rates(dump);
            reading.observe(dump, known, &rates, notes);
            let (within, partitions) = (covered(dump), reading.partitions.unwrap_or(1));
            reading.has_times = !rates.is_empty();
            reading.hot_spells = dump.history.hot_keys(dump, within, partitions);
            if measured.values().all(Option::is_none) {
                rows.extend(dump.spans.iter().map(|(&partition, span)| PartitionReading {
                    topic: topic.to_owned(),
                    partition,
                    input_rate: rates.get(&partition).copied(),
                    sample: span.records as f64,
                    ..PartitionReading::default()
                }));
            }
        }
        if dump.keys_guessed
            && !dump.keys.is_empty()
            && reading.fit.is_none()
            && !look_like_keys(dump)
        {
            notes.push(
                "The field after the offset fits no client's hash and might be the payload, so it \
                 is left out. If it is the key, say so with --record-format."
                    .into(),
            );
            (reading.distinct_keys, reading.split_keys, reading.null_keys) = (0, 0, 0);
            reading.top_keys.clear();
            reading.hot_spells.clear();
        }
        if dump.binary_keys > 0 {
            let records = counted(dump.binary_keys, "record");
            notes.push(format!("The keys of {records} are not plain text, and are left out."));
        }
        readings.push(reading);
    }
    readings
}

/// Keys come again, stay on one partition, and are neither documents nor sentences.
fn look_like_keys(dump: &Dump) -> bool {
    dump.spans.len() != 1
        && dump.keys.len() > 1
        && dump.keys.values().any(|seen| seen.first.records > 1)
        && dump.keys.iter().all(|(key, seen)| is_word(key) && !seen.is_split())
}

/// Records a second on each partition, by offsets and times. Counts mislead where a dump takes the
/// same number from each partition, so a common clock is used only if it plainly covers them all.
fn dump_rates(dump: &Dump) -> BTreeMap<u32, f64> {
    let records = |span: &Span| span.length() as f64;
    let whole = Span::of_all(&dump.spans);
    let total: f64 = dump.spans.values().map(records).sum();
    let together = !is_capped(dump)
        && dump
            .spans
            .values()
            .all(|span| span.records < 5 || span.seconds() >= whole.seconds() / 2.0);
    let rate = |span: &Span| match together {
        true => records(span) / total * (total - 1.0) / whole.seconds(),
        false => (records(span) - 1.0) / span.seconds(),
    };
    let rates = dump.spans.iter().map(|(&partition, span)| (partition, rate(span)));
    rates.filter(|(_, rate)| rate.is_finite()).collect()
}

/// Whether the dump seems to stop at the same number of records on each busy partition.
fn is_capped(dump: &Dump) -> bool {
    many_reach_the_most(&dump.spans, |span| span.records) || !cut_short(&dump.spans).is_empty()
}

/// The milliseconds for which the dump has the records of every partition.
fn covered(dump: &Dump) -> std::ops::Range<u64> {
    let most = dump.spans.values().map(|span| span.records).max().filter(|_| is_capped(dump));
    let cut = dump.spans.values().filter(|span| Some(span.records) == most);
    let times = cut
        .copied()
        .chain(cut_short(&dump.spans).into_values())
        .filter_map(|span| span.milliseconds);
    times.fold(0..u64::MAX, |all, (from, to)| all.start.max(from)..all.end.min(to))
}

/// The busiest keys, where a record seen on a partition stands for `weight` of the input.
fn busiest(dump: &Dump, weight: impl Fn(Option<u32>) -> f64) -> Vec<(f64, &str, &Sightings)> {
    let share = |seen: &Sighting| seen.records as f64 * weight(seen.partition);
    let mut keys: Vec<_> = dump
        .keys
        .iter()
        .map(|(key, seen)| (seen.iter().map(share).sum::<f64>(), &key[..], seen))
        .collect();
    let order =
        |a: &(f64, &str, _), b: &(f64, &str, _)| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(b.1));
    if keys.len() > KEPT_KEYS {
        keys.select_nth_unstable_by(KEPT_KEYS, order);
        keys.truncate(KEPT_KEYS);
    }
    keys.sort_by(order);
    keys
}

impl KeyReading {
    /// The one client whose hash is known to place these keys.
    pub(super) fn client(&self) -> Option<ProducerClient> {
        if let Some(HashFit::One(client)) = self.fit { Some(client) } else { None }
    }

    /// For a dump, which shows where each record went.
    fn observe(
        &mut self,
        dump: &Dump,
        known: Option<u32>,
        rates: &BTreeMap<u32, f64>,
        notes: &mut Vec<String>,
    ) {
        let timed = rates.len() == dump.spans.len();
        if !timed && is_capped(dump) {
            notes.push(
                "The dump has as many records from one partition as from another and too few \
                 times, so it may hide skew. Print the timestamp and offset too."
                    .into(),
            );
        }
        let input = |partition: &u32| {
            if timed { rates[partition] } else { dump.spans[partition].records as f64 }
        };
        let total = dump.spans.keys().map(input).sum::<f64>().max(f64::MIN_POSITIVE);
        let share = |partition: &u32| input(partition) / total;
        let keys = busiest(dump, |partition| {
            partition
                .map_or(0.0, |partition| share(&partition) / dump.spans[&partition].records as f64)
        });
        let partitions_of =
            |seen: &Sightings| seen.iter().filter_map(|s| s.partition).collect::<BTreeSet<_>>();
        let pairs: Vec<(&str, u32)> = keys
            .iter()
            .flat_map(|&(_, key, seen)| partitions_of(seen).into_iter().map(move |p| (key, p)))
            .collect();
        let fewest = dump.spans.keys().last().map_or(1, |last| last + 1).max(known.unwrap_or(1));
        let (fit, count) = hash_fit::fit(&pairs, fewest, known == Some(fewest)).unzip();
        let count = count.unwrap_or(fewest);
        let clients = match &fit {
            Some(HashFit::One(client) | HashFit::Resized { client, .. }) => vec![*client],
            Some(HashFit::Mixed(clients)) => clients.clone(),
            None => Vec::new(),
        };
        for (index, sender) in dump.senders.iter().enumerate() {
            let mut own = clients.iter().filter(|&&client| {
                keys.iter().all(|(_, key, seen)| {
                    let place = Some(partition_for(client, key.as_bytes(), count));
                    seen.iter()
                        .all(|seen| seen.sender != Some(index as u8) || seen.partition == place)
                })
            });
            if let (Some(&client), None) = (own.next(), own.next()) {
                self.senders.push((sender.clone(), client));
            }
        }
        self.split_keys = dump.keys.values().filter(|seen| seen.is_split()).count() as u64;
        self.partitions = Some(count);
        self.hashes = clients.into_iter().map(hash_name).collect();
        (self.hash_confirmed, self.fit) = (fit.is_some(), fit);
        let spans = (0..count).map(|partition| dump.spans.get_key_value(&partition));
        (self.partition_records, self.partition_shares) = spans
            .map(|span| span.map_or((0, 0.0), |(partition, span)| (span.records, share(partition))))
            .unzip();
        let entry = |(share, key, seen): (f64, &str, &Sightings)| KeyShare {
            key: key.to_owned(),
            share,
            partitions: partitions_of(seen).into_iter().collect(),
        };
        self.top_keys = keys.into_iter().map(entry).collect();
    }

    /// For a list of counts, whose keys have to be hashed.
    fn place(
        &mut self,
        list: &Dump,
        partitions: Option<u32>,
        client: Option<ProducerClient>,
        measured: &BTreeMap<u32, Option<f64>>,
        notes: &mut Vec<String>,
    ) {
        let weight = 1.0 / list.records as f64;
        let entry = |(share, key, _): (f64, &str, _)| KeyShare {
            key: key.to_owned(),
            share,
            partitions: Vec::new(),
        };
        self.top_keys = busiest(list, |_| weight).into_iter().map(entry).collect();
        let Some(count) = partitions else {
            notes.push(
                "To see where the keys land, pass --partitions, and --client if it is not Java."
                    .into(),
            );
            return;
        };
        let shares = |client| {
            let mut records = vec![0; count as usize];
            for (key, seen) in &list.keys {
                records[partition_for(client, key.as_bytes(), count) as usize] +=
                    seen.first.records;
            }
            let spread = (list.null_keys + list.binary_keys) as f64 / f64::from(count);
            records
                .into_iter()
                .map(|records| (records as f64 + spread) * weight)
                .collect::<Vec<_>>()
        };
        let rates: Option<Vec<f64>> =
            (0..count).map(|partition| *measured.get(&partition)?).collect();
        let total: f64 = rates.iter().flatten().sum();
        let mut client = client.map_or(CLIENTS.to_vec(), |client| vec![client]);
        if let Some(rates) = rates.filter(|_| total > 0.0) {
            let misplaced = |&client: &ProducerClient| {
                let gaps = shares(client)
                    .into_iter()
                    .zip(&rates)
                    .map(|(share, rate)| (share - rate / total).abs());
                (gaps.sum::<f64>() / 2.0, client)
            };
            let mut fits: Vec<_> = client.iter().map(misplaced).collect();
            fits.sort_by(|a, b| a.0.total_cmp(&b.0));
            if fits[0].0 > MATCH {
                notes.push(format!(
                    "The listed keys do not give the measured input: at best {} of the records \
                     land elsewhere. The list may lack its tail, or be of another time or \
                     partitioner.",
                    percent(fits[0].0)
                ));
                return;
            }
            client = vec![fits[0].1];
            (self.hash_confirmed, self.fit) = (true, Some(HashFit::One(client[0])));
        }
        self.partitions = Some(count);
        self.hashes = vec![hash_name(client[0])];
        self.partition_shares = shares(client[0]);
        for top in &mut self.top_keys {
            top.partitions = vec![partition_for(client[0], top.key.as_bytes(), count)];
        }
    }
}
