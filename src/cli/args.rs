//! The arguments of every command that reads a scenario.

use std::path::{Path, PathBuf};

use skewsim::model::Scenario;
use skewsim::scenario::{self, Overrides};

use super::console;

/// One scenario, with overrides.
#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// The scenario file
    #[arg(required_unless_present = "example")]
    file: Option<PathBuf>,
    /// A built-in scenario instead of a file; `skewsim example` lists them
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    example: Option<String>,
    #[command(flatten)]
    pub overrides: OverrideArgs,
}

impl ScenarioArgs {
    pub fn source(&self) -> Source {
        match &self.example {
            Some(name) => Source::Example(name.clone()),
            None => Source::File(self.file.clone().expect("clap requires a file or an example")),
        }
    }

    /// Reads the scenario and shows its notices.
    pub fn load(&self) -> Result<Scenario, scenario::Error> {
        let scenario = self.source().load(&self.overrides.get())?;
        scenario.notices.iter().for_each(|notice| console::note(notice));
        Ok(scenario)
    }

    /// The shell command that does `subcommand` on this scenario again.
    pub fn command(&self, subcommand: &str) -> String {
        self.source().command(subcommand, &self.overrides.get())
    }
}

#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Override a key, as in --set groups.billing.consumers=48; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Override the seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl OverrideArgs {
    pub fn get(&self) -> Overrides {
        Overrides { set: self.set.clone(), seed: self.seed }
    }
}

/// Where a scenario comes from.
#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Example(String),
}

impl Source {
    pub fn load(&self, overrides: &Overrides) -> Result<Scenario, scenario::Error> {
        match self {
            Self::File(path) => scenario::load(path, overrides),
            Self::Example(name) => scenario::example(name, overrides),
        }
    }

    /// The file's stem or the example's name.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
            Self::Example(name) => name.clone(),
        }
    }

    /// The shell command that does `subcommand` on this scenario with these overrides.
    pub fn command(&self, subcommand: &str, overrides: &Overrides) -> String {
        let mut words = vec![subcommand.to_owned()];
        match self {
            Self::File(path) => words.push(path_word(path)),
            Self::Example(name) => words.extend(["--example".into(), name.clone()]),
        }
        shell_command(words, overrides)
    }
}

/// `skewsim` with these words and overrides, for a POSIX shell.
pub fn shell_command(mut words: Vec<String>, overrides: &Overrides) -> String {
    words.extend(overrides.set.iter().flat_map(|set| ["--set".into(), set.clone()]));
    words.extend(overrides.seed.iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
    words.iter().fold("skewsim".into(), |command, word| command + " " + &shell_word(word))
}

/// A path that cannot be taken for an option.
pub fn path_word(path: &Path) -> String {
    let path = path.display().to_string();
    if path.starts_with('-') { format!("./{path}") } else { path }
}

/// Quoted for a POSIX shell where it needs to be.
pub fn shell_word(word: &str) -> String {
    let plain = |character: char| character.is_alphanumeric() || "-_./=:,+%@".contains(character);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
