//! What became of a backlog in one phase: a partition's, or the sum over several.

use super::cluster::Bind;

/// Times are seconds of the run.
#[derive(Clone, Default)]
pub struct Course {
    pub lag_before: f64,
    pub lag: f64,
    pub peak: f64,
    pub peak_at: f64,
    /// When the lag was first worked off after its peak.
    pub drained_at: Option<f64>,
    /// How long it had a backlog, and the records handled in that time.
    pub behind_s: f64,
    pub handled_behind: f64,
    /// Of its consumer's workers.
    pub busy_s: f64,
    /// What held it back on the way to its peak, or else at first.
    pub bind: Option<Bind>,
    /// When its backlog first outgrew retention, and whether by size.
    pub outgrew_retention: Option<(f64, bool)>,
    /// Whether it came near enough to that for luck to matter.
    pub nears_retention: bool,
    pub lost: Lost,
}

#[derive(Clone, Copy, Default)]
pub struct Lost {
    /// Deleted by retention before they were fetched.
    pub expired: f64,
    /// Still in the log, and passed over by `auto.offset.reset = latest`.
    pub skipped: f64,
    /// How many could be of the other kind, had the fetch before a reset ended elsewhere.
    pub either: f64,
}

impl Lost {
    pub fn total(self) -> f64 {
        self.expired + self.skipped
    }
}

impl std::iter::Sum for Lost {
    fn sum<I: Iterator<Item = Lost>>(parts: I) -> Lost {
        parts.fold(Lost::default(), |sum, part| Lost {
            expired: sum.expired + part.expired,
            skipped: sum.skipped + part.skipped,
            either: sum.either + part.either,
        })
    }
}

impl Course {
    pub fn starting(lag: f64, at: f64) -> Course {
        Course { lag_before: lag, lag, peak: lag, peak_at: at, ..Course::default() }
    }

    /// The mean rate at which records were handled while it had a backlog.
    pub fn output(&self) -> f64 {
        self.handled_behind / self.behind_s
    }

    /// How far it rose, or would have without loss.
    pub fn growth(&self) -> f64 {
        let growth = self.peak.max(self.lag + self.lost.total()) - self.lag_before;
        if growth > self.lag_before * 1e-9 { growth } else { 0.0 }
    }

    /// Goes on to `lag` between two times at constant rates. Returns whether that is a new peak.
    pub fn advance(
        &mut self,
        lag: f64,
        (input, output): (f64, f64),
        (from, to): (f64, f64),
    ) -> bool {
        let before = std::mem::replace(&mut self.lag, lag);
        let mut behind_s = if lag > 0.0 || before > 0.0 { to - from } else { 0.0 };
        if lag == 0.0 && before > 0.0 {
            behind_s = behind_s.min(before / (output - input).max(0.0));
            self.drained_at.get_or_insert(from + behind_s);
        }
        self.behind_s += behind_s;
        self.handled_behind += output * behind_s;
        // Equal daily peaks differ by rounding, and the first is the one to tell.
        let is_peak = lag > self.peak * (1.0 + 1e-9);
        if is_peak {
            (self.peak, self.peak_at, self.drained_at) = (lag, to, None);
        }
        is_peak
    }

    /// Takes records off the backlog that were not handled, and leaves `lag`.
    pub fn lose(&mut self, lost: Lost, lag: f64) {
        (self.lost, self.lag) = ([self.lost, lost].into_iter().sum(), lag);
    }

    /// Backlogs that were followed apart, between two times. Peaks add up only where they coincide.
    pub fn sum(parts: &[&Course], (from, to): (f64, f64)) -> Course {
        let sum = |figure: &dyn Fn(&Course) -> f64| parts.iter().map(|part| figure(part)).sum();
        let mut course = Course {
            lag: sum(&|part| part.lag),
            behind_s: parts.iter().map(|part| part.behind_s).fold(0.0, f64::max),
            handled_behind: sum(&|part| part.handled_behind),
            lost: parts.iter().map(|part| part.lost).sum(),
            ..Course::starting(sum(&|part| part.lag_before), from)
        };
        let top = parts.iter().max_by(|a, b| a.peak.total_cmp(&b.peak));
        let top_at = top.map_or(from, |top| top.peak_at);
        let then = |part: &Course| match part.peak_at == top_at {
            true => part.peak,
            false => part.lag_before.min(part.lag),
        };
        for (peak, at) in [(sum(&then), top_at), (course.lag, to)] {
            if peak > course.peak {
                (course.peak, course.peak_at) = (peak, at);
            }
        }
        let drains = parts.iter().filter(|part| part.peak > 0.0).map(|part| part.drained_at);
        course.drained_at = drains.reduce(|a, b| Some(a?.max(b?))).flatten();
        course
    }
}
