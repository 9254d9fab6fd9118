//! Partitions that take far more than their share, or nothing, and the keys behind that.

use std::collections::BTreeMap;

use super::{EXAMPLES, Finding, Kind, in_topic, keys_command, list, names, numbers};
use crate::diagnose::keys::{KeyReading, KeyShare};
use crate::diagnose::reading::{Diagnosis, Member, PartitionReading, Status, median};
use crate::units::format::{counted, percent, rate, ratio, signed_rate};

/// One topic's input.
struct Topic<'a> {
    name: &'a str,
    /// By partition: its share, and the number of records that this rests on.
    shares: BTreeMap<u32, (f64, f64)>,
    rate: Option<f64>,
    rows: Vec<&'a PartitionReading>,
    keys: Option<&'a KeyReading>,
}

pub fn find(diagnosis: &Diagnosis) -> Vec<Finding> {
    let mut rows: BTreeMap<&str, Vec<&PartitionReading>> = BTreeMap::new();
    for row in &diagnosis.partitions {
        rows.entry(&row.topic).or_default().push(row);
    }
    for keys in &diagnosis.keys {
        rows.entry(&keys.topic).or_default();
    }
    let findings = rows.into_iter().flat_map(|(name, rows)| {
        let of_topic = diagnosis.keys.iter().filter(|keys| keys.topic == name);
        let keys = of_topic.max_by_key(|keys| (!keys.partition_shares.is_empty(), keys.records));
        let topic = Topic::new(name, rows, keys);
        [topic.skew(diagnosis).or_else(|| topic.unplaced_hot_key()), topic.empty_partitions()]
    });
    findings.flatten().collect()
}

impl<'a> Topic<'a> {
    fn new(name: &'a str, rows: Vec<&'a PartitionReading>, keys: Option<&'a KeyReading>) -> Self {
        let inputs =
            rows.iter().filter_map(|row| Some((row.partition, (row.input_rate?, row.sample))));
        let mut shares: BTreeMap<u32, (f64, f64)> = inputs.collect();
        let rate =
            Some(shares.values().map(|input| input.0).sum::<f64>()).filter(|&rate| rate > 0.0);
        match (rate, keys) {
            (Some(rate), _) => shares.values_mut().for_each(|input| input.0 /= rate),
            (None, Some(keys)) => {
                let sampled =
                    keys.partition_shares.iter().map(|&share| (share, share * keys.records as f64));
                shares = (0..).zip(sampled).collect();
            }
            (None, None) => shares.clear(),
        }
        Self { name, shares, rate, rows, keys }
    }

    /// A share as people want it: with its rate, if that is known.
    fn amount(&self, share: f64) -> String {
        match self.rate {
            Some(total) => format!("{} ({})", rate(share * total), percent(share)),
            None => percent(share),
        }
    }

    /// The partitions well above the others, busiest first, and the share of a usual one.
    fn hot(&self) -> (Vec<u32>, f64) {
        let mut active: Vec<f64> =
            self.shares.values().map(|input| input.0).filter(|&share| share > 0.0).collect();
        active.sort_by(f64::total_cmp);
        active.pop();
        let (usual, even) = (median(active).unwrap_or(0.0), 1.0 / self.shares.len() as f64);
        let growing: Vec<u32> = self
            .rows
            .iter()
            .filter(|row| row.status == Status::Growing)
            .map(|row| row.partition)
            .collect();
        let is_hot = |(partition, &(share, records)): (&u32, &(f64, f64))| {
            // A modest excess matters where it alone tips a partition over.
            let tipped = growing.len() * 4 <= self.shares.len() && growing.contains(partition);
            let far =
                share >= (2.0 * even).min(usual * if tipped { 1.25 } else { 2.0 }).max(1.2 * even);
            // Four standard deviations of a count.
            far && (1.0 - usual.min(even) / share) * records.sqrt() > 4.0
        };
        let mut hot: Vec<u32> =
            self.shares.iter().filter(|&input| is_hot(input)).map(|input| *input.0).collect();
        hot.sort_by(|a, b| self.shares[b].0.total_cmp(&self.shares[a].0));
        (hot, usual)
    }

    fn skew(&self, diagnosis: &Diagnosis) -> Option<Finding> {
        let (hot, usual) = self.hot();
        let (&hottest, on) = (hot.first()?, in_topic(self.name, hot.iter().copied()));
        let share = self.shares[&hottest].0;
        let on_it = |key: &&KeyShare| key.partitions == [hottest];
        let keys: Vec<&KeyShare> =
            self.keys.iter().flat_map(|keys| &keys.top_keys).filter(on_it).take(8).collect();
        // A dump may give the partition another share than the offsets do.
        let scale = self
            .keys
            .and_then(|keys| keys.partition_shares.get(hottest as usize))
            .map_or(1.0, |seen| share / seen);
        let shares: Vec<f64> = keys.iter().map(|key| key.share * scale).collect();
        let key_list = |count| {
            list(
                keys.iter()
                    .zip(&shares)
                    .take(count)
                    .map(|(key, &share)| format!("{} with {}", key.key, self.amount(share))),
            )
        };
        let one_key = shares.first().filter(|&&top| {
            top >= share * 2.0 / 3.0
                || top >= 2.0 * usual.max(1.0 / self.shares.len() as f64) && top >= share / 2.0
        });
        let several = one_key.is_none() && shares.iter().sum::<f64>() >= share * 2.0 / 3.0;

        let sizes = hot.iter().take(EXAMPLES).map(|partition| {
            let share = self.shares[partition].0;
            let against = match usual > 0.0 {
                true => format!("{} the median of the others in use", ratio(share / usual)),
                false => "and the others get none".into(),
            };
            format!("The input of p{partition} is {}, {against}.", self.amount(share))
        });
        let (kind, title) = if several {
            (Kind::CollidingKeys, "Colliding keys")
        } else {
            (Kind::KeySkew, "Key skew")
        };
        let mut finding = Finding::cause(kind, format!("{title} on {on}")).says_all(sizes);
        finding = if one_key.is_some() {
            finding.says(format!("One key sends most of that: {}.", key_list(1))).advises(
                "Neither members nor partitions split a key. Throttle it or run workers inside its \
                 consumer now, and choose a finer key for good.",
            )
        } else if several {
            finding.says(format!("No one key is to blame: {} meet there.", key_list(5))).advises(
                "Another partition count may part them, or may not: try it with `skewsim locate`. \
                 A finer key spreads them for certain.",
            )
        } else if self
            .keys
            .is_some_and(|keys| !keys.partition_records.is_empty() && keys.distinct_keys > 0)
        {
            finding.says("No few keys account for it, so look at null keys and at the partitioner.")
        } else {
            let doubt = "One hot key looks the same as several that collide, and only those can be parted by adding partitions.";
            finding.asks(doubt, keys_command(self.name))
        };

        let mut lags = Vec::new();
        for group in &diagnosis.groups {
            let members = Member::all(diagnosis.partitions_of(group));
            let best = members.iter().map(|member| member.output).fold(0.0, f64::max);
            let is_it =
                |row: &&PartitionReading| row.topic == self.name && row.partition == hottest;
            let Some((member, row)) =
                members.iter().find_map(|m| Some((m, m.partitions.iter().copied().find(is_it)?)))
            else {
                continue;
            };
            let (Some(input), Some(slope)) = (row.input_rate, row.lag_slope) else { continue };
            let overloads = row.status == Status::Growing && input > best;
            lags.push(overloads);
            if overloads {
                let others: Vec<_> =
                    member.partitions.iter().copied().filter(|row| !is_it(row)).collect();
                let owner = if diagnosis.groups.len() > 1 {
                    format!("Its owner in {}", group.name)
                } else {
                    "Its owner".into()
                };
                finding = finding.says(format!(
                    "{owner} handles {} in all, so its lag grows by {}.",
                    rate(member.output),
                    rate(slope)
                ));
                if !others.is_empty() {
                    let left = signed_rate(input - member.output);
                    finding = finding.says(format!("That owner also has {}. A member to itself would still leave p{hottest} at {left}.", names(&others)));
                }
                if let Some(key_rate) = one_key
                    .zip(self.rate)
                    .map(|(top, total)| top * total)
                    .filter(|&key_rate| key_rate > best)
                {
                    finding = finding.says(format!("That key alone, at {}, is more than a member handles, so no partition count helps.", rate(key_rate)));
                }
            }
        }
        finding.cause = lags.is_empty() || lags.contains(&true);
        (finding.topic, finding.partitions) = (Some(self.name.to_owned()), hot);
        Some(finding)
    }

    /// A dominant key in a list that could not be laid over partitions.
    fn unplaced_hot_key(&self) -> Option<Finding> {
        let keys = self.keys.filter(|_| self.shares.is_empty())?;
        let top = keys.top_keys.first()?;
        let usual = median(keys.top_keys[1..].iter().map(|key| key.share)).unwrap_or(0.0);
        let finding = if top.share >= 0.1 && top.share >= 3.0 * usual {
            Finding::cause(
                Kind::KeySkew,
                format!("Key skew: {} sends {} of the listed records", top.key, percent(top.share)),
            )
            .says("However many partitions there are, one of them takes at least that share.")
        } else if keys.distinct_keys < 100 {
            Finding::remark(
                Kind::CollidingKeys,
                format!("Only {}, which may collide", counted(keys.distinct_keys, "key")),
            )
            .says(format!(
                "None sends more than {}, but so few keys seldom spread evenly.",
                percent(top.share)
            ))
        } else {
            return None;
        };
        Some(finding)
    }

    fn empty_partitions(&self) -> Option<Finding> {
        // In a small sample a partition may be empty by chance.
        let mean =
            self.shares.values().map(|input| input.1).sum::<f64>() / self.shares.len() as f64;
        let empty: Vec<u32> =
            self.shares.iter().filter(|(_, input)| input.0 == 0.0).map(|input| *input.0).collect();
        if empty.is_empty() || mean < 20.0 {
            return None;
        }
        let title = format!("No input on {}", in_topic(self.name, empty.iter().copied()));
        let verb = if empty.len() == 1 { "is" } else { "are" };
        let finding = Finding::remark(Kind::EmptyPartitions, title).says(format!(
            "{} {verb} quiet: no key in use lands there, or producers do not know of it yet.",
            numbers(empty.iter().copied())
        ));
        Some(Finding { topic: Some(self.name.to_owned()), partitions: empty, ..finding })
    }
}
