//! A progress bar on standard error, shown only on a terminal and only for a long wait.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use skewsim::model::Scenario;
use skewsim::{Error, RunResult};

const STEPS_PER_RUN: u64 = 1000;
const QUIET_START: Duration = Duration::from_millis(300);

/// Follows a number of runs, on any threads, and clears itself when dropped.
pub struct Progress {
    bar: ProgressBar,
    steps: AtomicU64,
    started: Instant,
}

impl Progress {
    pub fn new(runs: usize) -> Self {
        let style = ProgressStyle::with_template("simulating {bar:40} {percent}%, {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::new(runs as u64 * STEPS_PER_RUN)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, steps: AtomicU64::new(0), started: Instant::now() }
    }

    /// [`skewsim::run`], moving the bar.
    pub fn run(&self, scenario: Scenario) -> Result<RunResult, Error> {
        let duration = scenario.duration as f64;
        let mut done = 0;
        let result = skewsim::run_with(scenario, |progress| {
            let reached = (progress.now() as f64 / duration * STEPS_PER_RUN as f64) as u64;
            self.advance(reached - done);
            done = reached;
            ControlFlow::Continue(())
        });
        self.advance(STEPS_PER_RUN.saturating_sub(done));
        result
    }

    /// For work that reports its own progress, through [`Progress::add`].
    pub fn of_shares() -> Self {
        // Fine enough that a moment of one run among many still moves it.
        Self::new(1_000_000_000)
    }

    /// Moves the bar by a share of the whole.
    pub fn add(&self, share: f64) {
        self.advance((share * self.bar.length().unwrap_or(0) as f64) as u64);
    }

    fn advance(&self, steps: u64) {
        let total = self.steps.fetch_add(steps, Ordering::Relaxed) + steps;
        if steps > 0 && self.started.elapsed() > QUIET_START {
            self.bar.set_position(total);
        }
    }
}
