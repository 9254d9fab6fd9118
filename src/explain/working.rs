//! Each phase as the lines of arithmetic that a person would write down.

use std::collections::BTreeMap;

use super::fluid::{Fluid, Stage};
use super::sheet::{Sheet, span};
use super::supply::Throttled;
use super::{Phase, Section, Step};
use crate::model::*;
use crate::units::format::{self, number, rate};
use crate::units::seconds;

pub fn phases(fluid: &Fluid) -> Vec<Phase> {
    let mut phases: Vec<Phase> = fluid.run().iter().map(|stage| phase(fluid, stage)).collect();
    let stage = fluid.forecast();
    let groups: Vec<Section> = (0..stage.phase.groups.len())
        .filter_map(|group| {
            let left =
                fluid.lanes_of(group).filter(|&lane| stage.lanes[lane].outcome.lag_before >= 1.0);
            let lane =
                highest(left, |lane| stage.lanes[lane].outcome.drained_at.unwrap_or(f64::MAX))?;
            let drains = stage.lanes[lane].outcome.drained_at.is_some();
            drains.then(|| Sheet::new(fluid, stage, lane, true).forecast())
        })
        .collect();
    if !groups.is_empty() {
        phases.push(Phase {
            heading: "After the run, if its last rates hold".into(),
            from_s: seconds(stage.phase.from),
            to_s: None,
            events: stage.phase.events.clone(),
            throttles: Vec::new(),
            groups,
        });
    }
    phases
}

fn phase(fluid: &Fluid, stage: &Stage) -> Phase {
    let (from, to, events) = (stage.phase.from, stage.phase.to, &stage.phase.events);
    let start = if from == 0 { "the start".into() } else { format::exact_duration(from) };
    let mut heading = format!("From {start} to {}", format::exact_duration(to));
    if !events.is_empty() {
        heading += &format!(": {}", events.join(", "));
    }
    let section =
        |group| Some(Sheet::new(fluid, stage, focus(fluid, stage, group)?, false).section());
    let throttles = stage.phase.throttles.iter().zip(&stage.supply.throttles);
    Phase {
        heading,
        from_s: seconds(from),
        to_s: Some(seconds(to)),
        events: events.clone(),
        throttles: throttles
            .flat_map(|((name, rule), totals)| throttle(stage, name, rule, totals))
            .collect(),
        groups: (0..stage.phase.groups.len()).filter_map(section).collect(),
    }
}

/// The first of the items with the highest score, rounding aside.
pub fn highest<T: Copy>(items: impl Iterator<Item = T>, score: impl Fn(T) -> f64) -> Option<T> {
    items.reduce(|best, item| if score(item) > score(best) * (1.0 + 1e-9) { item } else { best })
}

/// The group's lane with the highest lag, or else the busiest one of its busiest consumer.
fn focus(fluid: &Fluid, stage: &Stage, group: GroupId) -> Option<usize> {
    let lanes =
        fluid.lanes_of(group).filter(|&lane| stage.load.partition(fluid.lanes[lane].at).is_some());
    let lagging = lanes.clone().filter(|&lane| stage.lanes[lane].outcome.peak >= 1.0);
    highest(lagging, |lane| stage.lanes[lane].outcome.peak).or_else(|| {
        let mut busy = BTreeMap::new();
        for figures in lanes.clone().map(|lane| &stage.lanes[lane]) {
            *busy.entry(figures.owner).or_insert(0.0) += figures.outcome.busy_s;
        }
        let busiest = highest(busy.keys().copied(), |owner| busy[&owner])?;
        let owned = lanes.filter(|&lane| stage.lanes[lane].owner == busiest);
        highest(owned, |lane| stage.lanes[lane].input)
    })
}

fn throttle(stage: &Stage, name: &str, rule: &Throttle, totals: &Throttled) -> Vec<Step> {
    let length = stage.length();
    let (offered, passed) = (totals.offered / length, totals.passed / length);
    let query = |metric, from| {
        let scope = Scope { tenant: rule.tenant.clone(), ..Scope::default() };
        Some(Query { metric, scope, from, to: Some(stage.phase.to) })
    };
    let excess = |records: f64| {
        let (offered, passed, left) = (rate(offered), rate(passed), rate(offered - passed));
        format!("{offered} − {passed} = {left}; × {} = {}", span(length), number(records))
    };
    let shed = match rule.excess {
        Excess::Drop => Some(("dropped", "drops", Metric::Dropped, excess(totals.shed))),
        Excess::Divert(_) => Some(("diverted", "diverts", Metric::Diverted, excess(totals.shed))),
        Excess::Coalesce => {
            let working = format!("about {} of {}", number(totals.shed), number(totals.offered));
            Some(("coalesced", "coalesces", Metric::Coalesced, working))
        }
        Excess::Defer => None,
    };
    let mut steps = Vec::new();
    if let Some((key, verb, metric, working)) = shed {
        let step =
            Step::new(key, Unit::Count, format!("Throttle {name} {verb}"), working, totals.shed);
        steps.push(Step { query: query(metric, Some(stage.phase.from)), ..step });
    }
    if rule.excess == Excess::Defer || totals.held >= 1.0 {
        let working = match rule.excess {
            Excess::Defer if totals.held_before == 0.0 => excess(totals.held),
            Excess::Defer => {
                let [before, offered, passed, held] =
                    [totals.held_before, totals.offered, totals.passed, totals.held].map(number);
                format!("{before} + {offered} offered − {passed} passed = {held}")
            }
            _ => format!("about {}", number(totals.held)),
        };
        let label = format!("Throttle {name} holds back");
        let step = Step::new("deferred", Unit::Count, label, working, totals.held);
        steps.push(Step { query: query(Metric::Deferred, None), ..step });
    }
    steps
}
