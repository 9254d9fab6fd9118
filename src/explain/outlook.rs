//! Each group's outcome, and the backlog that shows it.

use super::backlog::Backlog;
use super::ceiling::SURE_EXCESS;
use super::doubts::{Doubt, doubts};
use super::fluid::{Fluid, Stage};
use super::holder::{Holder, holders, undivided_stages};
use super::limit::{Limit, LimitKind};
use super::loss::{self, Loss, Lucks};
use super::stops::stops;
use super::working::highest;
use crate::model::{GroupId, Outcome, Scenario};
use crate::units::format::rate;

/// Stops are told if they could add this share to the group's largest backlog.
const NOTABLE: f64 = 0.1;
/// Up to this share of its ceiling, the waits that a ceiling leaves out make no backlog.
const AMPLE_ROOM: f64 = 0.6;

pub struct Outlook {
    pub group: GroupId,
    pub outcome: Outcome,
    /// The largest that never drains, or else the largest.
    pub backlog: Option<Backlog>,
    /// One that is left at the end, and outlasts `backlog`.
    pub leftover: Option<Backlog>,
    pub losses: Vec<Loss>,
    pub doubts: Vec<Doubt>,
    /// What makes short backlogs that the arithmetic does not see.
    pub stops: Vec<&'static str>,
    /// How many stages from the first have backlogs that the arithmetic can size.
    pub known_stages: usize,
    pub has_known_input: bool,
    /// For a group without owners: its ceiling, and what follows from that.
    pub ceiling: Option<String>,
}

impl Outlook {
    /// `wave` is there if an earlier stage holds the group's input up.
    pub fn new(scenario: &Scenario, lucks: &Lucks, group: GroupId, wave: Option<Doubt>) -> Outlook {
        let fluid = &lucks.0[0];
        if !scenario.setup.groups[group].delivery.has_owners() {
            return Outlook::by_ceiling(scenario, fluid, group, wave);
        }
        let paper = Paper::new(fluid, group);
        let peak = paper.largest.as_ref().map_or(0.0, |holder| holder.course.peak);
        let mut stops = stops(scenario, fluid, group);
        let longest_stop_s = stops.iter().map(|stop| stop.seconds).fold(0.0, f64::max);
        let mut doubts = doubts(scenario, fluid, group, &stops);
        let has_known_input = wave.is_none();
        if let Some(wave) = wave {
            // The other doubts rest on an input that the group does not get.
            doubts = vec![Doubt {
                spares_overload: wave.spares_overload && doubts.iter().all(|it| it.spares_overload),
                ..wave
            }];
        }
        let is_in_doubt = doubts.iter().any(|doubt| doubt.hides_figures);
        let expiry = lucks.to_retention(group, is_in_doubt, longest_stop_s);
        if lucks.0[1..].iter().any(|other| Paper::new(other, group).outcome != paper.outcome) {
            let why = "what is left of the backlog depends on when retention deletes it";
            doubts.push(Doubt::new(&scenario.setup.groups[group], why));
        }

        let lasts = paper.outcome >= Outcome::FallingBehind;
        let outcome = if doubts.iter().any(|doubt| !(lasts && doubt.spares_overload)) {
            Outcome::Undecided
        } else if stops.iter().all(|stop| stop.is_routine) {
            paper.outcome
        } else {
            paper.outcome.max(Outcome::Recovered)
        };
        stops.retain(|stop| doubts.is_empty() && stop.records > NOTABLE * peak);
        let known_stages = match is_in_doubt {
            true => 0,
            false => {
                lucks.known_stages(group, expiry.as_ref()).min(undivided_stages(fluid, group, peak))
            }
        };
        let known_s = fluid.stages[known_stages].times().0;
        let follow = |holder: &Holder, first: usize| {
            let backlog = Backlog::new(fluid, holder, first, outcome);
            Backlog {
                is_known: known_stages == fluid.run().len(),
                is_peak_known: known_stages > 0 && backlog.peak_at_s <= known_s,
                ..backlog
            }
        };
        let told = if lasts { &paper.left } else { &paper.largest };
        let told = told.as_ref().filter(|_| has_known_input || outcome != Outcome::Undecided);
        let backlog = told.map(|holder| follow(holder, 0));
        let outlasts = |left: &Backlog| {
            let drained_at = |backlog: &Backlog| backlog.drained_at_s.unwrap_or(f64::MAX);
            let is_later = |told: &Backlog| match told.drained_at_s {
                Some(at) => drained_at(left) > at * (1.0 + 1e-6),
                None => told.final_lag < 1.0,
            };
            outcome == Outcome::Draining && left.is_known && backlog.as_ref().is_some_and(is_later)
        };
        let leftover = paper.left.map(|left| follow(&left, fluid.run().len())).filter(outlasts);
        let losses = expiry.into_iter().chain(loss::passed_over(scenario, group)).collect();
        let stops = stops.iter().map(|stop| stop.name).collect();
        Outlook {
            group,
            outcome,
            backlog,
            leftover,
            losses,
            doubts,
            stops,
            known_stages,
            has_known_input,
            ceiling: None,
        }
    }

    /// Names the limit that its group has in another fluid, if it falls behind there too.
    pub fn take_limit_from(&mut self, fluid: &Fluid) {
        let Some(backlog) = &mut self.backlog else { return };
        let Paper { outcome, largest, left } = Paper::new(fluid, self.group);
        let told = if outcome >= Outcome::FallingBehind { left } else { largest };
        let limit = told.and_then(|holder| Backlog::new(fluid, &holder, 0, outcome).limit);
        let at_most = |Limit { kind, text }| match kind {
            LimitKind::Consumer => {
                Limit { kind, text: format!("at the autoscaler's maximum, {text}") }
            }
            _ => Limit { kind, text },
        };
        backlog.limit = limit.map(at_most).or(backlog.limit.take());
    }

    /// Only a lasting overload is certain, or much room to spare where nothing ever goes wrong.
    fn by_ceiling(scenario: &Scenario, fluid: &Fluid, id: GroupId, wave: Option<Doubt>) -> Outlook {
        let (group, all) =
            (&scenario.setup.groups[id], fluid.run().iter().map(|it| &it.ceilings[&id]));
        let busiest = highest(all.clone(), |it| it.load()).expect("a run has a stage");
        let last = &fluid.forecast().ceilings[&id];
        let has_lasting_input = wave.as_ref().is_none_or(|it| it.spares_overload);
        let is_calm = scenario.timeline.is_empty()
            && wave.is_none()
            && group.mechanisms().iter().count() == 1
            && group.topics.iter().all(|&it| scenario.setup.topics[it].backlog.is_empty())
            && group.handler.mean_ns > 2.0 * group.round_trip() as f64
            && busiest.overrun.is_none();
        let (outcome, ceiling, then) = match all.map(|it| it.load_behind()).fold(0.0, f64::max) {
            _ if last.load() > 1.0 + SURE_EXCESS
                && has_lasting_input
                && group.autoscaler.is_none() =>
            {
                match last.top_speed() > 0.0 {
                    true => (Outcome::FallingBehind, last, "so it falls behind for good"),
                    false => (Outcome::Stalled, last, "and no consumer is left to handle that"),
                }
            }
            load if load <= AMPLE_ROOM && is_calm => {
                (Outcome::KeepsUp, busiest, "so it has room to spare")
            }
            _ => (Outcome::Undecided, busiest, "and only a run can tell how it fares"),
        };
        let (most, input) = (rate(ceiling.rate()), rate(ceiling.input));
        let limit = ceiling.limit().map_or(String::new(), |it| format!(" The limit: {}.", it.text));
        let (name, noun) = (&group.name, group.delivery.kind().noun());
        let unscaled = if group.autoscaler.is_some() { ", before the autoscaler acts" } else { "" };
        let overrun = ceiling.overrun.as_ref().map_or(String::new(), |it| format!(" {it}"));
        Outlook {
            group: id,
            outcome,
            backlog: None,
            leftover: None,
            losses: Vec::new(),
            has_known_input: wave.is_none(),
            doubts: Vec::from_iter(wave),
            stops: Vec::new(),
            known_stages: 0,
            ceiling: Some(format!(
                "As {noun}, {name} keeps up with at most {most} of these keys{unscaled}. It gets up to {input}, {then}.{limit}{overrun}"
            )),
        }
    }
}

/// Of the groups with a backlog, the one that fares worst, and then has the largest.
pub fn worst(outlooks: &[Outlook]) -> Option<&Outlook> {
    let behind = outlooks.iter().filter_map(|outlook| Some((outlook, outlook.backlog.as_ref()?)));
    let outcome = behind.clone().map(|(outlook, _)| outlook.outcome).max()?;
    let worst = behind.filter(|(outlook, _)| outlook.outcome == outcome);
    highest(worst, |(_, backlog)| backlog.peak_lag).map(|(outlook, _)| outlook)
}

/// What the fluid alone says of a group.
struct Paper {
    outcome: Outcome,
    largest: Option<Holder>,
    /// In the forecast: the largest that fares worst, or the last to drain.
    left: Option<Holder>,
}

impl Paper {
    fn new(fluid: &Fluid, group: GroupId) -> Paper {
        // A run goes by the same measure, so that records on their way are no backlog.
        let is_backlog = |stage: &Stage, holder: &Holder, lag: f64| {
            lag > stage
                .phase
                .setup
                .usual_queue(group)
                .most_at(holder.sum(stage, |group_partition| group_partition.input))
        };
        let mut backlogs = Vec::new();
        for stage in fluid.run() {
            let holders = holders(fluid, stage, group).into_iter();
            let behind = holders.filter(|it| is_backlog(stage, it, it.course.peak));
            backlogs.extend(largest(behind.collect(), |holder| holder.course.peak));
        }
        let largest_in_run = largest(backlogs, |holder| holder.course.peak);

        let end = fluid.forecast();
        let fate = |holder: &Holder| match holder.course.lag >= 1.0 {
            true if holder.is_working(end) => Outcome::FallingBehind,
            true => Outcome::Stalled,
            false if is_backlog(end, holder, holder.course.lag_before) => Outcome::Draining,
            false if largest_in_run.is_some() => Outcome::Recovered,
            false => Outcome::KeepsUp,
        };
        let mut left = holders(fluid, end, group);
        let had_one = if largest_in_run.is_some() { Outcome::Recovered } else { Outcome::KeepsUp };
        let outcome = left.iter().map(fate).fold(had_one, Outcome::max);
        left.retain(|holder| fate(holder) == outcome && !outcome.is_clear());
        let left = largest(left, |Holder { course, .. }| match outcome {
            Outcome::Draining => course.drained_at.unwrap_or(0.0),
            _ => course.lag_before,
        });
        Paper { outcome, largest: largest_in_run.or(left.clone()), left }
    }
}

fn largest(holders: Vec<Holder>, size: impl Fn(&Holder) -> f64) -> Option<Holder> {
    highest(holders.iter(), size).cloned()
}
