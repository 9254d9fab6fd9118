//! The scenarios that are built into the program.

use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};

use super::document::{self, Source};
use super::error::{Error, Problem, Problems, suggest};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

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

/// The built-in scenarios, by theme and then name.
pub fn examples() -> &'static [Example] {
    static ALL: LazyLock<Vec<Example>> = LazyLock::new(|| {
        let mut all: Vec<Example> = scenario_files().map(describe).collect();
        all.sort_by(|a, b| (&a.theme, &a.name).cmp(&(&b.theme, &b.name)));
        all
    });
    &ALL
}

/// The built-in scenario of this name, or an error that suggests one.
pub fn find_example(name: &str) -> Result<&'static Example, Error> {
    let found = examples().iter().find(|example| example.name == stem(Path::new(name)));
    found.ok_or_else(|| unknown(name).into())
}

pub(super) fn source(name: &str) -> Result<Source, Problem> {
    let file = scenario_files().find(|file| stem(file.path()) == stem(Path::new(name)));
    file.map(Source::built_in).ok_or_else(|| unknown(name))
}

/// A file that a built-in scenario names. File names are unique across themes.
pub(super) fn data_file(name: &str) -> Option<Source> {
    files()
        .find(|file| file.path().file_name() == Path::new(name).file_name())
        .map(Source::built_in)
}

fn unknown(name: &str) -> Problem {
    Problem::new(format!("there is no built-in scenario \"{name}\""))
        .help(suggest(name, scenario_files().map(|file| stem(file.path()))))
}

fn files() -> impl Iterator<Item = &'static File<'static>> {
    FOLDER.dirs().flat_map(Dir::files)
}

fn scenario_files() -> impl Iterator<Item = &'static File<'static>> {
    files().filter(|file| file.path().extension().is_some_and(|extension| extension == "toml"))
}

fn stem(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.strip_suffix(".toml").unwrap_or(name)
}

fn describe(file: &'static File<'static>) -> Example {
    let problems = Problems::default();
    let mut root = document::read(Source::built_in(file), &problems).unwrap_or_default();
    document::inline_files(&mut root, &problems);
    let whole = root.to_table();
    let written = Source::built_in(file).text;
    let text_of = |key| whole.get(key).and_then(toml::Value::as_str).unwrap_or_default().to_owned();
    Example {
        name: stem(file.path()).to_owned(),
        theme: file.path().parent().map(stem).unwrap_or_default().to_owned(),
        title: text_of("title"),
        description: text_of("description"),
        // A file that stands alone keeps its comments.
        text: if written.parse().as_ref() == Ok(&whole) {
            written
        } else {
            document::to_toml(&whole)
        },
    }
}
