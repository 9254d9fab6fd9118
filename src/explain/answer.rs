//! The groups' outcomes in a few sentences.

use super::backlog::{Backlog, Cut};
use super::fluid::Fluid;
use super::outlook::Outlook;
use super::supply::swings;
use crate::model::{Excess, Outcome};
use crate::units::format::{self, long_duration, number};

/// Loss and what overturns the arithmetic come first, because many read only the headline. `told`
/// is the group whose backlog is the worst.
pub fn answer(fluid: &Fluid, outlooks: &[Outlook], told: Option<&Outlook>) -> Vec<String> {
    let losses = outlooks.iter().flat_map(|outlook| &outlook.losses);
    let mut sentences: Vec<String> = losses.map(|loss| loss.text.clone()).collect();
    let doubts = |has_known_input: bool| {
        let groups = outlooks.iter().filter(move |it| it.has_known_input == has_known_input);
        groups.flat_map(|outlook| &outlook.doubts).map(|doubt| doubt.text.clone())
    };
    sentences.extend(doubts(true));
    sentences.extend(unread(fluid));
    sentences.extend(outlooks.iter().filter_map(|outlook| outlook.ceiling.clone()));

    let outcome =
        outlooks.iter().filter(|it| it.ceiling.is_none()).map(|outlook| outlook.outcome).max();
    let apart = if sentences.is_empty() { "" } else { "Apart from that, " };
    match (told, outcome) {
        (Some(told), _) => {
            let backlogs = told.backlog.iter().chain(&told.leftover);
            let end = &fluid.forecast().phase;
            let swings = end.setup.producers.iter().any(|it| swings(it, end.from));
            sentences.extend(backlogs.filter_map(|backlog| story(backlog, fluid.end_s(), swings)));
            let limit = told.backlog.iter().flat_map(|backlog| &backlog.limit);
            sentences.extend(limit.map(|limit| format!("The limit: {}.", limit.text)));
            sentences.extend(all_lag(fluid, outlooks, told));
        }
        (None, Some(Outcome::Undecided)) => {}
        (None, None) if !outlooks.is_empty() => {}
        (None, Some(Outcome::Recovered)) => sentences.push(sentence(apart, "no backlog lasts")),
        (None, _) => sentences.push(sentence(apart, "every partition keeps up")),
    }
    // What a backlog does to the later stages of a chain is told after the backlog itself.
    sentences.extend(doubts(false));
    sentences.extend(super::chain::answer(fluid));
    sentences.extend(outlooks.iter().filter_map(|outlook| stops(fluid, outlook)));
    sentences.extend(shed_load(fluid));
    sentences
}

fn sentence(opening: &str, text: &str) -> String {
    let mut sentence = format!("{opening}{text}.");
    sentence[..1].make_ascii_uppercase();
    sentence
}

/// What becomes of the backlog, as far as that is known.
fn story(backlog: &Backlog, end_s: f64, swings: bool) -> Option<String> {
    let Backlog { name, whereabouts, outcome, peak_lag, peak_at_s, final_lag, .. } = backlog;
    let waiting = |at_s: f64, records: f64| {
        let when = match at_s {
            0.0 => "At the start".into(),
            _ => format!("After {}", long_duration(at_s)),
        };
        let records = format::counted(records.round() as u64, "record");
        format!("{when}, {name} has {records} waiting{whereabouts}")
    };
    let never = match outcome {
        Outcome::Stalled => "with no consumer at work, it never drains",
        _ => "at the last rates it never drains",
    };
    let peak = waiting(*peak_at_s, *peak_lag);
    let hold = |at_s: f64| if at_s > end_s { ", if the last rates hold" } else { "" };
    let later = |from: f64, at: f64| format!("{} later{}", long_duration(at - from), hold(at));
    let unknown = match backlog.is_peak_known {
        true => format!("{peak}, and only a run can tell how many wait after that"),
        false => format!("Only a run can tell how far {name} falls behind"),
    };
    let text = match (outcome, backlog.is_known) {
        (Outcome::Undecided, false) => return None,
        (Outcome::Undecided, true) => peak,
        (Outcome::FallingBehind | Outcome::Stalled, false) => format!("{unknown}; {never}"),
        (Outcome::FallingBehind | Outcome::Stalled, true) => {
            format!("{}; {never}", waiting(end_s, *final_lag))
        }
        (Outcome::KeepsUp | Outcome::Recovered | Outcome::Draining, false) => {
            format!("{unknown}; at the last rates the backlog does not last")
        }
        (Outcome::KeepsUp | Outcome::Recovered | Outcome::Draining, true) => {
            match (backlog.cut, backlog.drained_at_s) {
                (None, Some(at)) if swings && at > end_s => format!(
                    "{peak}; at the mean rate it drains {} later, but a lull can end it much \
                     sooner, as a longer duration would show",
                    long_duration(at - peak_at_s)
                ),
                (None, Some(at)) => format!("{peak}; it drains {}", later(*peak_at_s, at)),
                (Some(Cut::Leaves { lag, at_s }), Some(at)) => format!(
                    "{}, not counting those lost; these are all handled {}",
                    waiting(at_s, lag),
                    later(at_s, at)
                ),
                (Some(Cut::Expires), Some(at)) => format!(
                    "{peak}; the last of those that do not expire is handled {}",
                    later(*peak_at_s, at)
                ),
                (Some(Cut::Later), _) => format!(
                    "{peak}; if the last rates hold, retention overtakes the group after the run, \
                     and only a longer run can tell how many of them are lost"
                ),
                (Some(Cut::Skipped), _) => format!("{peak}; that backlog ends by being skipped"),
                (_, None) => format!("{peak}; retention deletes that backlog"),
            }
        }
    };
    Some(text + ".")
}

/// The lag at the end, if the backlogs that were told are not all of it.
fn all_lag(fluid: &Fluid, outlooks: &[Outlook], told: &Outlook) -> Option<String> {
    let all: f64 = fluid
        .forecast()
        .group_partitions
        .iter()
        .map(|group_partition| group_partition.course.lag_before)
        .sum();
    let told = told.leftover.as_ref().or(told.backlog.as_ref())?.final_lag;
    let is_known = outlooks.iter().all(|outlook| outlook.known_stages >= fluid.run().len());
    (is_known && all - told >= 1.0)
        .then(|| format!("At the end, {} records wait in all.", number(all.round())))
}

fn stops(fluid: &Fluid, outlook: &Outlook) -> Option<String> {
    let (last, others) = outlook.stops.split_last()?;
    let and = if others.is_empty() { "" } else { " and " };
    let whose = fluid.forecast().phase.setup.group_suffix(outlook.group);
    let more = if outlook.backlog.is_some() { " more" } else { "" };
    Some(format!(
        "Only a run can tell how many{more} records wait during {}{and}{last}{whose}.",
        others.join(", ")
    ))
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
