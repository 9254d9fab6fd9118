//! TOML text to a validated [`Scenario`].

// A `source` is the text of a file or of a built-in, and an `error` points into one. A `node` is
// a tree of values that remember their places, and `keys` says what it may hold. `document` merges
// files and overrides into one tree, `item` and `config` read it by those rules, and `build` makes
// the model and checks what spans several keys. None imports one that is named after it.

mod build;
mod built_in;
mod config;
mod document;
mod error;
mod examples;
mod item;
pub(crate) mod keys;
pub(crate) mod limits;
mod node;
mod run_size;
mod secrets;
mod source;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use build::plug_in;
pub use document::Overrides;
pub(crate) use document::{key_text, to_toml};
use error::Problems;
pub use error::{Error, Problem};
pub(crate) use examples::{Example, examples, find_example};
pub(crate) use keys::json_schema;
use node::Node;
pub(crate) use run_size::check_run_size;
pub(crate) use secrets::mentions_secret;
pub(crate) use source::GivenFiles;
use source::{Home, Source};

use crate::model::{GroupId, Input, Scenario, TopicId};
use crate::trace::File;

/// Reads a scenario file, with the files that it names.
pub fn load(path: &Path, overrides: &Overrides) -> Result<Scenario, Error> {
    read(Source::open(path, limits::SCENARIO_BYTES).map_err(Error::new)?, overrides)
}

/// Reads a scenario from text. It may extend a built-in example, and never touches the disk.
pub fn parse(text: &str, overrides: &Overrides) -> Result<Scenario, Error> {
    read(Source::from_text(text).map_err(Error::new)?, overrides)
}

/// Like [`parse`], but the text may also name the traces that are already open.
pub(crate) fn parse_with_traces(
    text: &str,
    overrides: &Overrides,
    traces: &[Arc<File>],
) -> Result<Scenario, Error> {
    read_with_traces(Source::from_text(text).map_err(Error::new)?, overrides, traces)
}

/// Like [`parse_with_traces`], but the text may also name the `files` that came with it.
pub(crate) fn parse_with_files(
    text: &str,
    files: &Arc<GivenFiles>,
    traces: &[Arc<File>],
) -> Result<Scenario, Error> {
    let home = Home::Given(files.clone(), String::new());
    let source = Source { home, ..Source::from_text(text).map_err(Error::new)? };
    read_with_traces(source, &Overrides::default(), traces)
}

/// Reads a built-in scenario.
pub fn example(name: &str, overrides: &Overrides) -> Result<Scenario, Error> {
    read(document::open_built_in(name)?, overrides)
}

/// A variant of `scenario`, with its partitioners and assignors. It reads no file, except a trace
/// that `scenario` has, for columns that it did not need so far.
///
/// An override that leaves one of those no place, such as a producer without keys, is an error.
pub fn with_overrides(scenario: &Scenario, overrides: &Overrides) -> Result<Scenario, Error> {
    let Input { resolved, plugins, traces } = &*scenario.input;
    let stock = finish(Node::from_table(resolved), overrides, false, traces, Problems::default())?;
    plugins.iter().try_fold(stock, |scenario, plugin| {
        plug_in(scenario, plugin.clone())
            .map_err(|cause| Error::new(format!("{plugin} has no place: {cause}")))
    })
}

impl Scenario {
    /// The topic of this name, for a [`Scope`](crate::model::Scope).
    pub fn topic_id(&self, name: &str) -> Result<TopicId, Error> {
        build::find("topic", name, &self.topics()).map_err(Error::new)
    }

    /// The group of this name, for a [`Scope`](crate::model::Scope).
    pub fn group_id(&self, name: &str) -> Result<GroupId, Error> {
        build::find("group", name, &self.groups()).map_err(Error::new)
    }
}

/// Those of `paths` that only serve as the base of another: extended, and without checks of their
/// own. Such a file need not be a whole scenario.
pub(crate) fn mere_bases(paths: &[PathBuf]) -> Vec<&PathBuf> {
    let outline = |path| document::outline(Source::open(path, limits::SCENARIO_BYTES).ok()?);
    let outlines: Vec<_> = paths.iter().filter_map(|path| Some((path, outline(path)?))).collect();
    let extended: BTreeSet<_> =
        outlines.iter().filter_map(|(_, (base, _))| base.as_ref()).collect();
    let is_extended = |path: &Path| path.canonicalize().is_ok_and(|path| extended.contains(&path));
    let bases = outlines.iter().filter(|(path, (_, has_checks))| !has_checks && is_extended(path));
    bases.map(|&(path, _)| path).collect()
}

/// The keys of a dotted path such as `topics."orders.v1".partitions`.
pub(crate) fn parse_path(text: &str) -> Result<Vec<String>, Error> {
    document::parse_path(text).map_err(Error::new)
}

/// Splits `PATH=VALUE` at the first `=` outside quotes.
pub(crate) fn split_assignment(text: &str) -> Result<(&str, &str), Error> {
    document::split_assignment(text).map_err(Error::new)
}

fn read(source: Source, overrides: &Overrides) -> Result<Scenario, Error> {
    read_with_traces(source, overrides, &[])
}

fn read_with_traces(
    source: Source,
    overrides: &Overrides,
    traces: &[Arc<File>],
) -> Result<Scenario, Error> {
    let problems = Problems::default();
    let on_disk = source.is_on_disk();
    match document::read(source, &problems) {
        Some(root) => finish(root, overrides, on_disk, traces, problems),
        None => Err(problems.into_error()),
    }
}

fn finish(
    mut root: Node,
    overrides: &Overrides,
    on_disk: bool,
    traces: &[Arc<File>],
    problems: Problems,
) -> Result<Scenario, Error> {
    document::apply_overrides(&mut root, overrides, on_disk, &problems);
    document::inline_files(&mut root, &problems);
    let scenario = build::scenario(&root, traces.to_vec(), &problems);
    scenario.filter(|_| problems.is_empty()).ok_or_else(|| problems.into_error())
}
