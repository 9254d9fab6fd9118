//! The checks of many scenarios over many seeds, as text, JSON and JUnit XML.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Map, Value, json};

use super::{checks, json};
use crate::metrics::RunResult;
use crate::units::format::{counted, one_line};

/// How every [`Suite::junit`] begins.
pub const JUNIT_OPENING: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"skewsim\"";

/// One scenario file.
#[derive(Clone, Debug)]
pub struct Tested {
    pub file: String,
    /// Its checks, or why it could not be run.
    pub outcome: Result<Vec<Held>, String>,
}

/// One check over all seeds. The fields after `failed_seeds` are of the first seed that fails it,
/// or else of the first seed.
#[derive(Clone, Debug)]
pub struct Held {
    name: String,
    failed_seeds: Vec<u64>,
    sentence: String,
    json: Value,
    replay: String,
}

impl Held {
    /// The checks of one run, which the command `replay` repeats.
    pub fn from_run(result: &RunResult, replay: &str) -> Vec<Self> {
        let held = result.checks.iter().map(|outcome| Self {
            name: outcome.check.name.clone(),
            failed_seeds: (!outcome.passed).then_some(result.scenario.seed).into_iter().collect(),
            sentence: checks::sentence(result, outcome),
            json: json::check(result, outcome),
            replay: replay.into(),
        });
        held.collect()
    }

    /// Takes in the same check under later seeds.
    pub fn merge(mut self, later: Self) -> Self {
        if self.passed() && !later.passed() {
            return later;
        }
        self.failed_seeds.extend(later.failed_seeds);
        self
    }

    fn passed(&self) -> bool {
        self.failed_seeds.is_empty()
    }

    fn failure(&self, seeds: u64) -> String {
        let (first, failed) = (self.failed_seeds[0], self.failed_seeds.len());
        match seeds {
            1 => self.sentence.clone(),
            _ => format!(
                "fails with {failed} of {seeds} seeds; with seed {first}, {}",
                self.sentence
            ),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Suite {
    pub files: Vec<Tested>,
    /// Files without checks of their own that others extend.
    pub bases: Vec<String>,
    pub seeds: u64,
}

impl Suite {
    /// How many files could not be run.
    pub fn errors(&self) -> usize {
        self.files.iter().filter(|file| file.outcome.is_err()).count()
    }

    pub fn passed(&self) -> bool {
        self.errors() == 0 && self.checks().all(Held::passed)
    }

    fn checks(&self) -> impl Iterator<Item = &Held> {
        self.files.iter().flat_map(|file| file.outcome.iter().flatten())
    }

    pub fn text(&self) -> String {
        let base = |file| format!("base   {file} (no checks; tested through what extends it)");
        let mut lines: Vec<String> = self.bases.iter().map(base).collect();
        for Tested { file, outcome } in &self.files {
            let Ok(checks) = outcome else {
                lines.push(format!("ERROR  {file}"));
                continue;
            };
            let status = if checks.iter().all(Held::passed) { "pass " } else { "FAIL " };
            lines.push(format!("{status}  {file} ({})", counted(checks.len() as u64, "check")));
            let mut failed = checks.iter().filter(|check| !check.passed()).peekable();
            while let Some(check) = failed.next() {
                lines.push(format!("         {}: {}", check.name, check.failure(self.seeds)));
                if failed.peek().is_none_or(|next| next.replay != check.replay) {
                    lines.push(format!("         replay: {}", check.replay));
                }
            }
        }
        lines.extend([String::new(), self.tally()]);
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }

    fn tally(&self) -> String {
        let passed = self.checks().filter(|check| check.passed()).count();
        let mut tally = counted((self.files.len() - self.errors()) as u64, "scenario");
        if self.seeds > 1 {
            tally += &format!(" with {} seeds each", self.seeds);
        }
        tally += &format!(": {}.", checks::tally(passed, self.checks().count()));
        if self.errors() > 0 {
            tally += &format!(" {} could not be tested.", counted(self.errors() as u64, "file"));
        }
        tally
    }

    pub fn json(&self) -> Value {
        let check = |held: &Held| {
            let mut entry = held.json.clone();
            if !held.passed() {
                entry["failed_seeds"] = json!(held.failed_seeds);
                entry["replay"] = json!(held.replay);
            }
            (held.name.clone(), entry)
        };
        let files = self.files.iter().map(|Tested { file, outcome }| match outcome {
            Ok(checks) => json!({
                "file": file,
                "passed": checks.iter().all(Held::passed),
                "checks": checks.iter().map(check).collect::<Map<_, _>>(),
            }),
            Err(error) => json!({ "file": file, "passed": false, "error": error }),
        });
        json::envelope(json!({
            "passed": self.passed(),
            "seeds": self.seeds,
            "scenarios": files.collect::<Value>(),
            "bases": self.bases,
        }))
    }

    /// A suite for each file and a case for each check, with no times, so that reruns are alike.
    pub fn junit(&self) -> String {
        let mut report = Report::new("skewsim");
        for Tested { file, outcome } in &self.files {
            let mut suite = TestSuite::new(one_line(file));
            let mut add = |name: &str, status| {
                let mut case = TestCase::new(one_line(name), status);
                case.set_classname(one_line(file));
                suite.add_test_case(case);
            };
            match outcome {
                Ok(checks) => checks.iter().for_each(|check| add(&check.name, self.status(check))),
                Err(error) => add("scenario", problem(NonSuccessKind::Error, error)),
            }
            report.add_test_suite(suite);
        }
        report.to_string().expect("memory takes every write")
    }

    fn status(&self, check: &Held) -> TestCaseStatus {
        if check.passed() {
            return TestCaseStatus::success();
        }
        let text = format!("{}\nreplay: {}", check.failure(self.seeds), check.replay);
        problem(NonSuccessKind::Failure, &text)
    }
}

fn problem(kind: NonSuccessKind, text: &str) -> TestCaseStatus {
    let lines: Vec<String> = text.lines().map(one_line).collect();
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(lines.first().cloned().unwrap_or_default());
    status.set_description(lines.join("\n"));
    status
}
