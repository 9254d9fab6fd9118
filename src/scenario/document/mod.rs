//! Files and overrides to one self-contained tree.

mod csv_file;
mod inline;
mod merge;
mod node;
mod overrides;
mod print;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use inline::inline_files;
pub use merge::merge;
pub use node::{Node, Table, Value};
pub use overrides::{apply_overrides, parse_path, split_assignment};
pub use print::{key_text, to_toml};
pub use source::{Home, Place, Source};

use super::error::{Problem, Problems, suggest};
use super::keys::{Kind, SCENARIO};
use super::{config, limits};

/// The tree of a source, laid over everything that it extends.
pub fn read(source: Source, problems: &Problems) -> Option<Node> {
    let stem = Path::new(&source.name).file_stem().unwrap_or_default();
    let title = Node::new(Value::Text(stem.to_string_lossy().into_owned()), None);
    let mut root = read_chain(source, &mut Vec::new(), problems)?;
    let table = root.table_mut()?;
    if !table.contains_key("title") {
        table.shift_insert(0, "title".into(), title);
    }
    Some(root)
}

/// The file that a source extends, and whether the source itself has checks.
pub fn outline(source: Source) -> Option<(Option<PathBuf>, bool)> {
    let source = Arc::new(source);
    let mut layer = Node::parse(&source, &Problems::default())?;
    let base = layer.take("extends").and_then(|extends| base_of(&source, &extends, &[]).ok());
    Some((
        base.filter(Source::is_on_disk).map(|base| base.identity()),
        layer.take("checks").is_some(),
    ))
}

fn read_chain(source: Source, chain: &mut Vec<PathBuf>, problems: &Problems) -> Option<Node> {
    chain.push(source.identity());
    let source = Arc::new(source);
    let mut layer = Node::parse(&source, problems)?;
    let mut root = match layer.take("extends") {
        Some(extends) => match base_of(&source, &extends, chain) {
            Ok(base) => read_chain(base, chain, problems)?,
            Err(problem) => {
                problems.add(|| problem.at(extends.place.as_ref()));
                return None;
            }
        },
        None => Node::default(),
    };
    root.place = layer.place.clone();
    apply_layer(&mut root, layer, problems);
    Some(root)
}

fn base_of(source: &Source, extends: &Node, chain: &[PathBuf]) -> Result<Source, Problem> {
    let name = extends.text().ok_or_else(|| Problem::new("extends takes the name of one file"))?;
    let base = source.base(&name)?;
    let identity = base.identity();
    if let Some(start) = chain.iter().position(|file| *file == identity) {
        let circle = chain[start..].iter().chain([&identity]);
        let names: Vec<_> =
            circle.map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect();
        return Err(Problem::new(format!("extends goes in a cycle: {}", names.join(" -> ")))
            .help("a scenario cannot build on itself; move what is shared to a file of its own"));
    }
    if chain.len() >= limits::EXTENDS_DEPTH {
        let limit = limits::EXTENDS_DEPTH;
        return Err(Problem::new(format!("extends goes deeper than the limit of {limit} files")));
    }
    Ok(base)
}

fn apply_layer(root: &mut Node, mut layer: Node, problems: &Problems) {
    for path in layer.take("remove").iter().flat_map(Node::elements) {
        let removed = parse_path(&path.text().unwrap_or_default())
            .map_err(Problem::new)
            .and_then(|keys| remove(root, &keys, SCENARIO));
        if let Err(problem) = removed {
            problems.add(|| problem.at(path.place.as_ref()));
        }
    }
    flatten_configs(&mut layer, SCENARIO, problems);
    merge(root, &layer, SCENARIO);
}

fn remove(node: &mut Node, keys: &[String], kind: Kind) -> Result<(), Problem> {
    let kind = kind.of(node);
    let (key, rest) = match kind {
        Kind::Config => (keys.join("."), &[][..]),
        _ => (keys[0].clone(), &keys[1..]),
    };
    match node.get_mut(&key) {
        Some(child) if !rest.is_empty() => remove(child, rest, kind.child(&key)),
        Some(_) => {
            node.take(&key);
            Ok(())
        }
        None => Err(Problem::new(format!("remove: nothing inherited is called \"{key}\""))
            .help(suggest(&key, node.entries().map(|(key, _)| key)))),
    }
}

/// Makes `config.max.poll.records` the same as `config."max.poll.records"`, and drops credentials.
fn flatten_configs(node: &mut Node, kind: Kind, problems: &Problems) {
    match (kind.of(node), &mut node.value) {
        (Kind::Config, Value::Table(table)) => {
            let mut flat = Table::new();
            flatten(table, "", &mut flat, problems);
            *table = Arc::new(flat);
        }
        (kind, Value::Table(table)) => {
            for (key, child) in Arc::make_mut(table) {
                flatten_configs(child, kind.child(key), problems);
            }
        }
        (Kind::List(&kind), Value::List(list)) => {
            for child in Arc::make_mut(list) {
                flatten_configs(child, kind, problems);
            }
        }
        _ => {}
    }
}

fn flatten(table: &Table, prefix: &str, flat: &mut Table, problems: &Problems) {
    for (key, node) in table {
        let name = format!("{prefix}{key}");
        if let Some(inner) = node.table() {
            flatten(inner, &format!("{name}."), flat, problems);
            continue;
        }
        let mut node = node.clone();
        if config::is_private(&name) {
            node.value = Value::Text("(hidden)".into());
        }
        if let Some(first) = flat.insert(name.clone(), node) {
            problems.add(|| Problem::new(format!("{name} is set twice")).at(first.place.as_ref()));
        }
    }
}
