//! What the autoscaler did, and what the pods cost.

use crate::metrics::outcome::Scaling;
use crate::metrics::{Backlog, RunResult};
use crate::model::{Action, GroupId};
use crate::observed::IncidentKind;
use crate::units::format::{self, counted};

impl RunResult {
    /// The autoscaler's part in a backlog.
    pub(super) fn autoscaler(&self, backlog: &Backlog, group: GroupId) -> Option<String> {
        let config = &self.scenario.setup_before(self.end()).groups[group];
        let (rules, history) = (config.autoscaler.as_ref()?, &self.observations.groups[group]);
        let asked = history.incidents.iter().filter_map(|incident| match incident.kind {
            IncidentKind::Scaled(consumers) => Some(consumers),
            _ => None,
        });
        let counts = [self.scenario.setup.groups[group].consumers].into_iter().chain(asked);
        let counts: Vec<u32> = counts.map(|consumers| config.pods_for(consumers)).collect();
        let (least, most) = (*counts.iter().min()?, *counts.iter().max()?);
        let rises_again = counts.array_windows().filter(|[a, b, c]| b < a && b < c).count();
        let partitions = self.group_partitions_of(group).len();
        let is_short = !backlog.course.outcome().is_clear();
        let pods = config.pods_for(history.members.last() as u32);
        let noun = match config.consumers_per_pod {
            1 => "consumers".into(),
            size => format!("pods of {size} consumers"),
        };
        let is_within_tolerance = f64::from(pods) * (1.0 + rules.tolerance) >= partitions as f64;
        Some(match self.endings(self.observations.times.len() - 1).scaling[group]? {
            Scaling::Held if is_short && rules.target_utilisation.is_some() => format!(
                "The autoscaler stays at {pods} {noun} for {partitions} partitions: it goes by their mean utilisation, which does not show that some are full. A lower autoscaler.target_utilisation or a higher autoscaler.min would help."
            ),
            Scaling::Held if is_short && !is_within_tolerance => format!(
                "The autoscaler stays at {pods} {noun} for {partitions} partitions, in spite of the lag. A higher autoscaler.min would help."
            ),
            Scaling::Held if is_short => format!(
                "The autoscaler is held at {pods} {noun} for {partitions} partitions: KEDA reports no more lag than one pod for each partition calls for, and Kubernetes ignores a change within its {} tolerance. A higher autoscaler.min or a lower autoscaler.tolerance frees it.",
                format::percent(rules.tolerance)
            ),
            Scaling::AtMost if is_short && (config.most_scaled() as usize) < partitions => format!(
                "The autoscaler is at its maximum of {pods} {noun}. A higher autoscaler.max would help."
            ),
            _ if least < most && rules.target_utilisation.is_some() => format!(
                "The autoscaler runs between {least} and {most} {noun}, and ends with {pods}. It goes by their mean utilisation, which shows neither lag nor that some are full."
            ),
            _ if rises_again >= 2 => format!(
                "The autoscaler swings between {least} and {most} {noun}: once lag is gone it scales down, and the rest fall behind. A higher autoscaler.min stops that, and a longer autoscaler.scale_down_window makes it rarer."
            ),
            _ if least < most => {
                format!(
                    "The autoscaler runs between {least} and {most} {noun}, and ends with {pods}."
                )
            }
            _ => return None,
        })
    }

    pub(super) fn add_pods(&self, details: &mut Vec<String>) {
        let scenario = &self.scenario;
        for step in &scenario.timeline {
            if let Action::RollingRestart { surge: surge @ 1.., .. } = step.action
                && step.at < self.end()
            {
                let (name, pods) = (&step.name, counted(surge.into(), "new pod"));
                details.push(format!(
                    "Event {name} starts {pods} at a time, before as many old ones close."
                ));
            }
        }
        if !scenario.is_about_pods() {
            return;
        }
        let rows = self.pod_rows();
        let parts = rows.iter().map(|row| {
            let least = (row.least < row.most).then(|| format!("{} to ", row.least));
            let pods = least.unwrap_or_default() + &counted(row.most.into(), "pod");
            let name = &scenario.setup.groups[row.group].name;
            if rows.len() > 1 { format!("{pods} for {name}") } else { pods }
        });
        let hours = format::number(rows.iter().map(|row| row.hours).sum());
        let cost = format::number(self.cost().amount());
        let cost =
            if scenario.has_prices() { format!(", which cost {cost}") } else { String::new() };
        details.push(format!(
            "It takes {}: {hours} pod-hours{cost}.",
            Vec::from_iter(parts).join(", ")
        ));
    }
}
