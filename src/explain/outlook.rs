//! The run as a whole: its worst backlog, what retention would take, and the answer in words.

use serde::Serialize;

use super::fluid::{Fluid, Lane, Stage};
use super::limit::{Limit, limit};
use super::working::highest;
use crate::model::Excess;
use crate::units::format::{self, long_duration, number};
use crate::units::seconds;

/// One group's backlog on one partition. Times are seconds of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Backlog {
    pub group: String,
    pub topic: String,
    pub partition: u32,
    /// The highest lag within the run.
    pub peak_lag: f64,
    pub peak_at_s: f64,
    pub final_lag: f64,
    /// When it is first gone after the peak, even beyond the end of the run; `None` for never.
    pub drained_at_s: Option<f64>,
    /// What made it grow. `None` for a starting backlog that only falls.
    pub limit: Option<Limit>,
    #[serde(skip)]
    lane: usize,
}

/// The earliest that retention could delete a record that a group has yet to handle.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Expiry {
    pub group: String,
    pub topic: String,
    pub partition: u32,
    pub at_s: f64,
    pub text: String,
}

pub fn worst_backlog(fluid: &Fluid) -> Option<Backlog> {
    let peak_stage = |lane: usize| {
        highest(0..fluid.run().len(), |stage| fluid.stages[stage].lanes[lane].outcome.peak)
            .unwrap_or(0)
    };
    let peak = |lane: usize| fluid.stages[peak_stage(lane)].lanes[lane].outcome.peak;
    let stays = |&lane: &usize| {
        let beyond = &fluid.forecast().lanes[lane].outcome;
        beyond.lag_before >= 1.0 && beyond.lag >= 1.0
    };
    let lanes = (0..fluid.lanes.len()).filter(|&lane| peak(lane) >= 1.0);
    let lane = highest(lanes.clone().filter(stays), peak).or_else(|| highest(lanes, peak))?;

    let first = peak_stage(lane);
    let outcomes = || fluid.stages[first..].iter().map(|stage| &stage.lanes[lane].outcome);
    let drains = |stage: &Stage| {
        let outcome = &stage.lanes[lane].outcome;
        outcome
            .drained_at
            .or((outcome.lag_before == 0.0 && outcome.peak == 0.0).then_some(outcome.peak_at))
    };
    let (Lane { group, at }, setup) = (fluid.lanes[lane], &fluid.forecast().phase.setup);
    let growth =
        |stage: &Stage| stage.lanes[lane].outcome.peak - stage.lanes[lane].outcome.lag_before;
    let cause = match stays(&lane) {
        true => fluid.run().iter().rfind(|stage| growth(stage) > 0.0),
        false => highest(fluid.stages[..=first].iter(), growth),
    };
    Some(Backlog {
        group: setup.groups[group].name.clone(),
        topic: setup.topics[at.topic].name.clone(),
        partition: at.partition,
        peak_lag: peak(lane),
        peak_at_s: outcomes().next()?.peak_at,
        final_lag: fluid.forecast().lanes[lane].outcome.lag_before,
        drained_at_s: fluid.stages[first..].iter().find_map(drains).filter(|_| !stays(&lane)),
        limit: cause.and_then(|stage| limit(fluid, stage, lane)),
        lane,
    })
}

pub fn expiries(fluid: &Fluid) -> Vec<Expiry> {
    let end = &fluid.forecast().phase;
    let mut first = vec![None; end.setup.topics.len()];
    for stage in &fluid.stages {
        for (lane, figures) in fluid.lanes.iter().zip(&stage.lanes) {
            let Some((at_s, by_size)) = figures.outcome.first_loss else { continue };
            let known = &mut first[lane.at.topic];
            if known.is_none_or(|(known_s, _, _)| at_s < known_s) {
                *known = Some((at_s, by_size, *lane));
            }
        }
    }
    let expiry = |(at_s, by_size, lane): (f64, bool, Lane)| {
        let topic = &end.setup.topics[lane.at.topic];
        let what = match by_size {
            true => {
                let size = format::bytes(topic.retention.bytes.unwrap_or_default() as f64);
                format!(
                    "the backlog of {} outgrows the {size} that are kept",
                    lane.name(&end.setup)
                )
            }
            false => {
                let time = long_duration(seconds(topic.retention.time.unwrap_or_default()));
                format!("the oldest record waiting on {} is {time} old", lane.name(&end.setup))
            }
        };
        let condition =
            if at_s > seconds(end.from) { "If the last rates hold, after" } else { "After" };
        Expiry {
            group: end.setup.groups[lane.group].name.clone(),
            topic: topic.name.clone(),
            partition: lane.at.partition,
            at_s,
            text: format!(
                "{condition} {} {what}, and retention can start to delete records that were never handled.",
                long_duration(at_s)
            ),
        }
    };
    first.into_iter().flatten().map(expiry).collect()
}

/// What overturns the arithmetic comes first, because many read only the headline.
pub fn answer(
    fluid: &Fluid,
    warnings: Vec<String>,
    backlog: Option<&Backlog>,
    expiries: &[Expiry],
) -> Vec<String> {
    let end = &fluid.forecast().phase;
    let mut sentences = warnings;
    sentences.extend(unread(fluid));
    let caveats = sentences.len();
    match backlog {
        None => sentences.push("Every partition keeps up.".into()),
        Some(backlog) => {
            let name = fluid.lanes[backlog.lane].name(&end.setup);
            let when = match backlog.peak_at_s {
                0.0 => "At the start".into(),
                time => format!("After {}", long_duration(time)),
            };
            let fate = match backlog.drained_at_s {
                None => "at the last rates it never drains".into(),
                Some(at) => {
                    let beyond =
                        if at > seconds(end.from) { ", if the last rates hold" } else { "" };
                    format!("it drains {} later{beyond}", long_duration(at - backlog.peak_at_s))
                }
            };
            sentences.push(format!(
                "{when}, {name} has {} records waiting; {fate}.",
                number(backlog.peak_lag)
            ));
            sentences
                .extend(backlog.limit.iter().map(|limit| format!("The limit: {}.", limit.text)));
        }
    }
    if caveats > 0 {
        let finding = &mut sentences[caveats];
        finding[..1].make_ascii_lowercase();
        finding.insert_str(0, "Apart from that, ");
    }
    let left =
        fluid.forecast().lanes.iter().map(|lane| lane.outcome.lag_before).filter(|&lag| lag >= 1.0);
    if let backlogs @ 2.. = left.clone().count() {
        let (backlogs, records) = (format::count(backlogs as u64), number(left.sum()));
        sentences.push(format!("At the end, {backlogs} backlogs hold {records} records in all."));
    }
    sentences.extend(shed_load(fluid));
    let within_run = expiries.iter().filter(|expiry| expiry.at_s <= seconds(end.from));
    sentences.extend(within_run.map(|expiry| expiry.text.clone()));
    sentences
}

/// Records that go where no group reads make no lag, and so would pass for handled. Diverted ones
/// are told as shed load.
fn unread(fluid: &Fluid) -> Vec<String> {
    let setup = &fluid.forecast().phase.setup;
    let is_routed = |topic: usize| {
        let mut routes = fluid.run().iter().flat_map(|stage| &stage.phase.routes);
        routes.any(|routing| routing.route.topic == topic)
    };
    let is_read = |topic: usize| setup.groups.iter().any(|group| group.topics.contains(&topic));
    let sentence = |topic: usize| {
        let feeds = fluid.run().iter().flat_map(|stage| &stage.supply.feeds);
        let own = feeds.filter(|feed| feed.route.topic == topic);
        let records: f64 = own.map(|feed| feed.records + feed.burst).sum();
        (records >= 1.0).then(|| {
            format!(
                "No group reads topic {}, so {} records sent there are never handled.",
                setup.topics[topic].name,
                number(records)
            )
        })
    };
    let topics = (0..setup.topics.len()).filter(|&topic| !is_read(topic) && is_routed(topic));
    topics.filter_map(sentence).collect()
}

/// A drain means little without what was kept out to get it.
fn shed_load(fluid: &Fluid) -> Option<String> {
    let mut totals = [("drop", 0.0), ("coalesce", 0.0), ("divert", 0.0), ("still hold back", 0.0)];
    for stage in fluid.run() {
        totals[3].1 = stage.supply.throttles.iter().map(|throttle| throttle.held).sum();
        for ((_, rule), throttle) in stage.phase.throttles.iter().zip(&stage.supply.throttles) {
            match rule.excess {
                Excess::Drop => totals[0].1 += throttle.shed,
                Excess::Coalesce => totals[1].1 += throttle.shed,
                Excess::Divert(_) => totals[2].1 += throttle.shed,
                Excess::Defer => {}
            }
        }
    }
    let parts: Vec<String> = (totals.iter().filter(|(_, records)| *records >= 1.0))
        .map(|(verb, records)| format!("{verb} {} records", number(*records)))
        .collect();
    (!parts.is_empty()).then(|| format!("By the end, throttles {}.", parts.join(" and ")))
}
