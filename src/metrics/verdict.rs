//! What happened, in plain words.

use super::{Course, RunResult};
use crate::units::format;

/// Sentences that hold users' names as they are: each output escapes them in its own way.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub tone: Tone,
    pub headline: String,
    pub details: Vec<String>,
}

/// How the system fared, whatever the checks expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    /// It kept up, and nothing was reordered, repeated, lost or shed.
    Healthy,
    /// It fell behind and recovered, or repeated or shed records.
    Strained,
    /// It does not recover, or it lost or reordered records.
    Failing,
}

impl RunResult {
    pub fn verdict(&self) -> Verdict {
        let (tone, headline) = match self.worst_backlog() {
            None => (Tone::Healthy, "Every partition keeps up.".into()),
            Some(backlog) => (
                if matches!(backlog.course, Course::Drained(_)) {
                    Tone::Strained
                } else {
                    Tone::Failing
                },
                format!(
                    "Lag on {} reaches {}.",
                    self.lane_name(backlog.lane),
                    format::count(backlog.peak)
                ),
            ),
        };
        Verdict { tone, headline, details: Vec::new() }
    }
}
