//! Why a backlog built up, and what ended it or would.

use crate::explain::{self, Limit, LimitKind};
use crate::metrics::{Backlog, Course, RunResult, Stall};
use crate::model::{Action, Group, GroupId, Metric, OrderedBy, Producer, RetryVia, Step, jumps};
use crate::observed::IncidentKind;
use crate::units::{MILLISECOND, Nanos, SECOND, format};

impl RunResult {
    pub(super) fn causes(&self, backlog: &Backlog) -> Vec<String> {
        let group = self.observations.group_partitions[backlog.group_partition].group;
        if self.observations.all.group_partitions[backlog.group_partition].hidden.last() > 0 {
            return vec!["The records wait behind a transaction that is still open.".into()];
        }
        let is_of_lag = backlog.course != Course::Stalled(Stall::Gap);
        let mut words = Vec::from_iter(self.trigger(backlog, group).filter(|_| is_of_lag));
        if let Course::Stalled(stall) = backlog.course {
            words.push(cure_for_stall(stall, &self.scenario.setup.groups[group]).into());
            return words;
        }
        // The arithmetic's input is not the real one while an earlier stage is behind.
        if self.held_up_by(backlog).is_some() {
            words.extend(self.end_of_trace(backlog));
            return words;
        }
        let limit = self.limit(backlog);
        let held_back = self.held_back(backlog, limit.as_ref().map(|it| it.0.kind));
        let held_back = held_back.or_else(|| self.unfilled_fetches(backlog));
        // More consumers are no cure for a hot key, a downstream or a broker.
        let is_beyond_scaling =
            limit.as_ref().is_some_and(|(it, _)| it.kind != LimitKind::Consumer)
                && !backlog.course.outcome().is_clear();
        let is_scaled = self.has_scaled(group);
        match (self.autoscaler(backlog, group).filter(|_| !is_beyond_scaling), limit) {
            (Some(autoscaler), _) => words.push(autoscaler),
            (None, Some((limit, time))) => words.extend(self.limit_in_words(backlog, &limit, time)),
            (None, None) if self.scenario.has_trace() => {
                words.extend(self.rows_behind(backlog, self.growing(backlog)));
            }
            (None, None) if words.is_empty() && held_back.is_none() && !is_scaled => {
                words.push(without_overload(
                    &self.scenario.setup_before(backlog.peak.at).groups[group],
                ));
            }
            (None, None) => {}
        }
        words.extend(held_back);
        words.extend(self.recovery(backlog).or_else(|| self.end_of_trace(backlog)));
        words
    }

    /// The event, burst or pause that came just before the backlog.
    fn trigger(&self, backlog: &Backlog, group: GroupId) -> Option<String> {
        let (scenario, group_partition) =
            (&self.scenario, &self.observations.group_partitions[backlog.group_partition]);
        if backlog.from == 0 {
            return Some("The backlog is there from the start.".into());
        }
        // A small overload needs some time to become a backlog, in proportion to its whole climb.
        let wait = scenario.setup_before(backlog.from).usual_queue(group).wait;
        let lead = (backlog.peak.at.saturating_sub(backlog.from) / 2).max(3 * wait);
        let stall = group_partition
            .stalls
            .iter()
            .find(|&&(from, to)| from < backlog.peak.at && to >= backlog.from);
        let began = stall.map_or(backlog.from, |&(from, _)| from.min(backlog.from));
        let lately = began.saturating_sub(lead)..=began;
        let is_recent = |step: &&Step| step.at > 0 && lately.contains(&step.at);
        // An event can find a regular pause under way, with which the backlog then seems to begin.
        let pause = scenario.setup.groups[group].routine_pauses().map_or(0, |it| it.longest_wait());
        let follows_pause =
            |step: &&Step| (began..backlog.peak.at.min(began + pause)).contains(&step.at);
        let events = scenario.events_of(group).into_iter();
        if let Some(step) = events.clone().rfind(is_recent).or(events.clone().find(follows_pause)) {
            return Some(format!("It begins with {}, {}.", event(step), when(step.at)));
        }
        // What a restart holds up arrives when it is over, or at the producer's next retry.
        let has_held_up = |step: &&Step| match step.action {
            Action::BrokerRestart(restart) => {
                // A producer that gave up on its oldest records shows no wait as long as the outage.
                let held = match self.tally(Metric::SendFailures) {
                    0 => restart.downtime.min(self.observations.longest_send),
                    _ => restart.downtime,
                };
                (step.at..=step.at + held + lead).contains(&began)
            }
            _ => false,
        };
        if let Some(step) = scenario.timeline.iter().rfind(has_held_up) {
            return Some(format!(
                "It begins when the records that {} held up arrive.",
                event(step)
            ));
        }
        if let Some((tenant, at)) = self.surge(backlog, began.saturating_sub(lead)..began + 1) {
            return Some(format!("It begins when {tenant} sends more, {}.", when(at)));
        }
        let mut producers = scenario.setup.producers.iter();
        let jump =
            |it: &Producer| jumps(&it.profile).find(|(at, rises)| *rises && lately.contains(at));
        if let Some((producer, at)) = producers.find_map(|it| Some((it, jump(it)?.0))) {
            return Some(format!(
                "It begins when producer {} sends more, {}.",
                producer.name,
                when(at)
            ));
        }
        stall?;
        let incidents = self.observations.groups[group].incidents.iter();
        let mut causes = incidents.filter(|incident| lately.contains(&incident.at)).rev();
        let (what, at) = causes.find_map(|incident| match incident.kind {
            IncidentKind::Crashed => Some(("crashes", incident)),
            IncidentKind::Paused => Some(("pauses", incident)),
            IncidentKind::PollOverrun => Some(("overruns max.poll.interval.ms", incident)),
            _ => None,
        })?;
        Some(format!("It begins when consumer {} {what}, {}.", at.consumer?, when(at.at)))
    }

    /// The last tenant in `span` to begin a burst or a turn of its own that reached the backlog.
    fn surge(&self, backlog: &Backlog, span: std::ops::Range<Nanos>) -> Option<(&str, Nanos)> {
        let rises = self.producers_of(backlog).flat_map(|producer| {
            producer.rhythm.tenants.iter().flat_map(|own| {
                let name = producer.tenants.named[own.tenant].name.as_str();
                let rises = own.steps.array_windows().filter(|[before, after]| after.1 > before.1);
                rises.map(move |[_, after]| (name, after.0))
            })
        });
        rises.filter(|(_, at)| span.contains(at)).max_by_key(|&(_, at)| at)
    }

    /// What arithmetic finds to be too slow, at its largest if the group has been scaled. The
    /// engine keeps no counts by key, tenant or broker.
    pub(crate) fn limit(&self, backlog: &Backlog) -> Option<(Limit, Nanos)> {
        let group = self.observations.group_partitions[backlog.group_partition].group;
        // A backlog that moves may have grown elsewhere than where it was highest.
        let places = [&backlog.group_partition].into_iter().chain(&backlog.group_partitions);
        let places = places.map(|&it| self.place_of(it));
        let span = self.growing(backlog);
        let scenario =
            if self.has_scaled(group) { &self.scenario.scaled_up() } else { &self.scenario };
        let limit = explain::limit_during(scenario, group, places, span.clone());
        Some((limit?, span.start.midpoint(span.end)))
    }

    fn has_scaled(&self, group: GroupId) -> bool {
        let mut incidents = self.observations.groups[group].incidents.iter();
        incidents.any(|it| matches!(it.kind, IncidentKind::Scaled(_)))
    }

    /// A time in which the backlog grew.
    pub(crate) fn growing(&self, backlog: &Backlog) -> std::ops::Range<Nanos> {
        let end = self.end();
        match (backlog.course, backlog.climb) {
            (_, Some(climb)) => climb.from..climb.to,
            (Course::FallingBehind(_) | Course::Undecided(_), None) => {
                // Within a wave, even a backlog that never drains falls for a time.
                let cycles = self.producers_of(backlog).flat_map(|it| it.rhythm.cycles_before(end));
                let wave = cycles.map(|cycle| cycle.period).max().unwrap_or(0);
                let last_event = self.scenario.last_event_before(end).map_or(0, |step| step.at);
                end - wave.min(end - last_event).max(end / 100)..end
            }
            // The partition's highest lag was that of an earlier hot key.
            (Course::Draining(None), None)
                if backlog.peak.at < backlog.from && self.scenario.has_trace() =>
            {
                backlog.from..end
            }
            (_, None) => backlog.from.min(backlog.peak.at)..backlog.from.midpoint(backlog.peak.at),
        }
    }

    fn limit_in_words(&self, backlog: &Backlog, limit: &Limit, time: Nanos) -> Vec<String> {
        let (group, kind) =
            (self.observations.group_partitions[backlog.group_partition].group, limit.kind);
        let mut words = vec![format!("The limit: {}.", limit.text)];
        if kind == LimitKind::Key && !backlog.course.outcome().is_clear() {
            let may_split = self.scenario.setup.groups[group].ordered_by != OrderedBy::Tenant;
            let finer_key = if may_split { "A finer key, a" } else { "A" };
            let tenant = &self.scenario.setup.nouns.tenant;
            let which = if self.has_tenants_in_turns(backlog) { "every" } else { "that" };
            words.push(format!(
                "{finer_key} quota on {which} {tenant} or a faster handler would help."
            ));
        }
        if matches!(kind, LimitKind::Partition | LimitKind::Consumer)
            && backlog.group_partitions.len() == 1
        {
            words.extend(self.heavy_key(backlog, time));
        }
        words
    }

    /// Whether several tenants of the backlog's topic rise and fall on their own, so that the hot
    /// one changes.
    pub(super) fn has_tenants_in_turns(&self, backlog: &Backlog) -> bool {
        self.producers_of(backlog).any(|producer| producer.rhythm.tenants.len() > 1)
    }

    fn producers_of(&self, backlog: &Backlog) -> impl Iterator<Item = &Producer> {
        let topic = self.place_of(backlog.group_partition).topic;
        self.scenario.setup.producers.iter().filter(move |it| it.route.topic == topic)
    }

    fn heavy_key(&self, backlog: &Backlog, time: Nanos) -> Option<String> {
        const WORTH_NAMING: f64 = 0.25;
        let at = self.place_of(backlog.group_partition);
        let load = explain::load(&self.scenario, time.min(self.end() - 1)).ok()?;
        let load = load.partition(at)?;
        let key = load.top_keys.first()?;
        let share =
            Some(key.records_per_s / load.records_per_s).filter(|&it| it >= WORTH_NAMING)?;
        let (share, partition) = (format::percent(share), self.partition_name(at));
        let key = match self.scenario.setup.shown(&key.key) {
            key_itself if key_itself == key.key => format!("\"{key_itself}\""),
            owner => format!("of {owner}"),
        };
        Some(format!("The key {key} makes up {share} of the input of {partition}."))
    }

    /// The events around the peak of a backlog that then falls.
    fn recovery(&self, backlog: &Backlog) -> Option<String> {
        let until = match backlog.course {
            Course::Drained(time) => backlog.peak.at + (time * 1e9) as Nanos,
            Course::Draining(Some(_)) => self.end(),
            _ => return None,
        };
        let from = backlog.from.midpoint(backlog.peak.at);
        let events = self
            .scenario
            .events_of(self.observations.group_partitions[backlog.group_partition].group);
        let steps = events.into_iter().filter(|step| (from..until).contains(&step.at));
        let helps =
            |step: &&Step| !matches!(step.action, Action::Crash { .. } | Action::Pause { .. });
        let steps: Vec<_> = steps.filter(helps).collect();
        let at = steps.iter().map(|step| step.at).min_by_key(|at| at.abs_diff(backlog.peak.at))?;
        let names: Vec<_> =
            steps.iter().filter(|step| step.at == at).map(|step| event(step)).collect();
        Some(format!("It turns with {}, {}.", names.join(" and "), when(at)))
    }
}

/// To the second, or in full if that is how the scenario gives it.
pub(super) fn when(time: Nanos) -> String {
    let is_round = time.is_multiple_of(MILLISECOND);
    format!("at {}", format::exact_duration(if is_round { time } else { time / SECOND * SECOND }))
}

fn event(step: &Step) -> String {
    format!("{}event {}", if step.undoes { "the end of " } else { "" }, step.name)
}

fn without_overload(group: &Group) -> String {
    let retries = group.failures.as_ref().is_some_and(|it| it.via == RetryVia::InPlace);
    let own = [
        (group.pauses.is_some(), "the consumers' regular pauses"),
        (group.handler.stalls.is_some(), "the handler's stalls"),
        (retries, "retries in place"),
    ];
    let own = Vec::from_iter(own.iter().filter(|it| it.0).map(|it| it.1));
    let causes = match own.is_empty() {
        true => "chance, or of waits that only a run shows".into(),
        false => format!("waits, such as {}, or of chance", own.join(" and ")),
    };
    format!("Arithmetic finds no overload, so it comes of {causes}.")
}

fn cure_for_stall(stall: Stall, group: &Group) -> &'static str {
    let is_redelivered = group.failures.as_ref().is_some_and(|it| it.via == RetryVia::Redelivery);
    match stall {
        Stall::NoConsumer => "Nothing in the scenario brings a working consumer back.",
        Stall::StuckRecord if is_redelivered => {
            "deadLetterPolicy.maxRedeliverCount would set it aside as a dead letter."
        }
        Stall::StuckRecord => "A limit on failures.retries would set it aside as a dead letter.",
        Stall::Gap => {
            "A timeout or a buffer on the merger would let it give up on a missing record."
        }
        Stall::RedeliveryLoop => {
            "A poll takes longer than max.poll.interval.ms. Raise that, or lower max.poll.records."
        }
    }
}
