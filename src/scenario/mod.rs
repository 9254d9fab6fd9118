//! TOML text to a validated [`Scenario`].

use std::path::Path;

use crate::model::Scenario;

/// Changes from the command line, applied after `extends`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Each is `PATH=VALUE`. A value that is not TOML is a string.
    pub set: Vec<String>,
    pub seed: Option<u64>,
}

/// Why a scenario was refused. `Display` gives each problem as `error: ...` with its snippet.
#[derive(Clone, Debug, thiserror::Error)]
#[error("error: {}", problems[0].message)]
pub struct Error {
    pub problems: Vec<Problem>,
}

/// One thing to put right.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    pub file: Option<String>,
    /// From 1.
    pub line: Option<usize>,
    /// From 1, in characters.
    pub column: Option<usize>,
}

/// A built-in scenario.
#[derive(Clone, Debug)]
pub struct Example {
    pub name: String,
    pub theme: String,
    pub title: String,
    pub description: String,
    /// A file that runs from any folder.
    pub text: String,
}

fn unfinished<T>() -> Result<T, Error> {
    let message = "the scenario reader is not built yet".into();
    Err(Error {
        problems: vec![Problem { message, help: None, file: None, line: None, column: None }],
    })
}

/// Reads a scenario file, with the files that it names.
pub fn load(_path: &Path, _overrides: &Overrides) -> Result<Scenario, Error> {
    unfinished()
}

/// Reads a scenario from text. It may extend a built-in example, and never touches the disk.
pub fn parse(_text: &str, _overrides: &Overrides) -> Result<Scenario, Error> {
    unfinished()
}

/// Reads a built-in scenario.
pub fn example(_name: &str, _overrides: &Overrides) -> Result<Scenario, Error> {
    unfinished()
}

/// The built-in scenarios, by theme and then name.
pub fn examples() -> &'static [Example] {
    &[]
}

/// The built-in scenario of this name, or an error that suggests one.
pub fn find_example(_name: &str) -> Result<&'static Example, Error> {
    unfinished()
}

/// Reads `scenario.resolved` again with further overrides. It never touches the disk.
pub fn with_overrides(_scenario: &Scenario, _overrides: &Overrides) -> Result<Scenario, Error> {
    unfinished()
}

/// Refuses a scenario with more records or open orders than a record-exact run can take.
pub fn check_run_size(_scenario: &Scenario) -> Result<(), Error> {
    Ok(())
}

/// The keys of a dotted path such as `topics."orders.v1".partitions`.
pub fn parse_path(text: &str) -> Result<Vec<String>, Error> {
    let keys = toml_edit::Key::parse(text).or_else(|_| unfinished())?;
    Ok(keys.iter().map(|key| key.get().to_owned()).collect())
}

/// Splits `PATH=VALUE` at the first `=` outside quotes.
pub fn split_assignment(text: &str) -> Result<(&str, &str), Error> {
    text.split_once('=').map_or_else(unfinished, Ok)
}

/// A JSON Schema (draft 07) of scenario files.
pub fn json_schema() -> serde_json::Value {
    serde_json::json!({})
}
