//! KEDA's Kafka scaler over the Kubernetes horizontal pod autoscaler (HPA), both at their defaults.

use std::collections::VecDeque;

use crate::model::Autoscaler;
use crate::units::{Nanos, SECOND};

/// How often KEDA looks whether to go to or from zero.
const POLLING_INTERVAL: Nanos = 30 * SECOND;
/// How long KEDA waits without activity before it goes to zero.
const COOLDOWN: Nanos = 300 * SECOND;
/// How long the HPA holds to its highest recommendation.
const STABILISATION: Nanos = 300 * SECOND;
const TOLERANCE: f64 = 0.1;

/// Decides how many consumers a group should have.
#[derive(Clone, Debug)]
pub struct Scaler {
    rules: Autoscaler,
    committed_before: Vec<u64>,
    recommendations: VecDeque<(Nanos, u64)>,
    last_active: Nanos,
}

impl Scaler {
    /// The time between two calls of [`Scaler::decide`].
    pub const PERIOD: Nanos = 15 * SECOND;

    pub fn new(rules: &Autoscaler) -> Scaler {
        Scaler {
            rules: rules.clone(),
            committed_before: Vec::new(),
            recommendations: VecDeque::new(),
            last_active: 0,
        }
    }

    /// The number of consumers wanted, where `current` were asked for so far. `partitions` holds
    /// each one's (committed lag, committed offset), in the same order at every call.
    pub fn decide(&mut self, now: Nanos, current: u32, partitions: &[(u64, u64)]) -> u32 {
        let Autoscaler { min, max, activation_lag_threshold, .. } = self.rules;
        let metric = self.metric(partitions);
        if now % POLLING_INTERVAL < Self::PERIOD {
            let lag: u64 = partitions.iter().map(|&(lag, _)| lag).sum();
            if lag > activation_lag_threshold {
                self.last_active = now;
                if current == 0 {
                    return min.max(1);
                }
            } else if min == 0 && now - self.last_active > COOLDOWN {
                return 0;
            }
        }
        if current == 0 || current < min || current > max {
            return current.clamp(min, max);
        }
        let wanted = self.stabilised(now, current, self.recommendation(current, metric));
        let step_limit = current.saturating_mul(2).max(4);
        (wanted.min(u64::from(step_limit.min(max))) as u32).max(min).max(1)
    }

    /// The lag that KEDA reports to the HPA, which it trims to steer the number of consumers.
    fn metric(&mut self, partitions: &[(u64, u64)]) -> u64 {
        let (mut total, mut lagging) = (0, 0);
        for (index, &(lag, committed)) in partitions.iter().enumerate() {
            let stuck = self.committed_before.get(index) == Some(&committed);
            if lag > 0 && !(stuck && self.rules.exclude_persistent_lag) {
                total += lag;
                lagging += 1;
            }
        }
        self.committed_before.clear();
        self.committed_before.extend(partitions.iter().map(|&(_, committed)| committed));

        let rules = &self.rules;
        let (count, threshold) = (partitions.len() as u64, rules.lag_threshold);
        if rules.ensure_even_distribution {
            let least = total.div_ceil(threshold).max(1);
            let divisor = (least..count).find(|&n| count.is_multiple_of(n)).unwrap_or(count);
            total = divisor.saturating_mul(threshold);
        }
        let most = match (rules.limit_to_partitions_with_lag, rules.allow_idle_consumers) {
            (true, _) => lagging,
            (false, false) => count,
            (false, true) => u64::MAX,
        };
        if total / threshold > most { most * threshold } else { total }
    }

    fn recommendation(&self, current: u32, metric: u64) -> u64 {
        let ratio = metric as f64 / (self.rules.lag_threshold as f64 * f64::from(current));
        if (1.0 - TOLERANCE..=1.0 + TOLERANCE).contains(&ratio) {
            current.into()
        } else {
            metric.div_ceil(self.rules.lag_threshold)
        }
    }

    /// The highest recent recommendation. The count that the HPA first finds is one of them.
    fn stabilised(&mut self, now: Nanos, current: u32, recommendation: u64) -> u64 {
        if self.recommendations.is_empty() {
            self.recommendations.push_back((now, current.into()));
        }
        self.recommendations.retain(|&(at, _)| now - at <= STABILISATION);
        self.recommendations.push_back((now, recommendation));
        self.recommendations.iter().fold(0, |most, &(_, count)| most.max(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: Autoscaler = Autoscaler {
        min: 1,
        max: 100,
        lag_threshold: 10,
        activation_lag_threshold: 0,
        allow_idle_consumers: false,
        limit_to_partitions_with_lag: false,
        ensure_even_distribution: false,
        exclude_persistent_lag: false,
        startup_time: 0,
    };

    /// The decisions at 15 s, 30 s, ... for these lags on one of 12 partitions, none committing.
    fn decisions(rules: Autoscaler, mut current: u32, lags: &[u64]) -> Vec<u32> {
        let mut scaler = Scaler::new(&rules);
        let mut partitions = [(0, 0); 12];
        let decide = |(tick, &lag): (u64, &u64)| {
            partitions[3].0 = lag;
            current = scaler.decide(tick * Scaler::PERIOD, current, &partitions);
            current
        };
        (1..).zip(lags).map(decide).collect()
    }

    #[test]
    fn it_doubles_up_to_the_partition_count() {
        assert_eq!(decisions(RULES, 1, &[1000; 4]), [4, 8, 12, 12]);
        assert_eq!(decisions(RULES, 8, &[129]), [13]);
        assert_eq!(decisions(Autoscaler { max: 6, ..RULES }, 1, &[1000; 3]), [4, 6, 6]);
    }

    #[test]
    fn it_ignores_a_tenth_too_much() {
        assert_eq!(decisions(RULES, 10, &[110, 111]), [10, 12]);
    }

    #[test]
    fn it_comes_down_after_five_minutes() {
        assert_eq!(decisions(RULES, 8, &[20; 22])[20..], [8, 2]);
    }

    #[test]
    fn each_option_changes_the_count() {
        let idle = Autoscaler { allow_idle_consumers: true, ..RULES };
        assert_eq!(decisions(idle, 12, &[200]), [20]);
        let lagging = Autoscaler { limit_to_partitions_with_lag: true, ..RULES };
        assert_eq!(decisions(lagging, 1, &[200]), [1]);
        let even = Autoscaler { ensure_even_distribution: true, ..RULES };
        assert_eq!(decisions(even, 4, &[50, 70]), [6, 12]);
        let persistent = Autoscaler { exclude_persistent_lag: true, ..RULES };
        assert_eq!(decisions(persistent, 1, &[20, 500]), [2, 2]);
    }

    #[test]
    fn it_wakes_at_a_poll_and_sleeps_after_the_cooldown() {
        let rules = Autoscaler { min: 0, activation_lag_threshold: 5, ..RULES };
        assert_eq!(decisions(rules.clone(), 0, &[5, 5, 6, 6]), [0, 0, 0, 1]);
        assert_eq!(decisions(rules, 1, &[0; 22])[20..], [1, 0]);
    }
}
