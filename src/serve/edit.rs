//! A control's change, made in the scenario's text with its comments and layout kept.

use indexmap::IndexMap;
use serde::Deserialize;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// (a key that a control sets, the alternative to it that must then go).
const ALTERNATIVES: [(&str, &str); 2] = [("capacity", "handler_time"), ("key", "weights")];
/// The value of the salt's control that takes the salt away.
pub const OFF: &str = "off";
/// Longer than any control's.
const LONGEST_PATH: usize = 8;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    /// A blank value leaves the key to its default.
    Set { path: Vec<String>, value: String },
    /// Blank fields are left out.
    Event { action: String, at: String, fields: IndexMap<String, String> },
}

impl Edit {
    /// `None` if the text is not TOML, or has no place for the change.
    pub fn apply(&self, text: &str) -> Option<String> {
        let mut document: DocumentMut = text.parse().ok()?;
        match self {
            Self::Set { path, value } => {
                let path: Vec<&str> = path.iter().map(String::as_str).collect();
                turn_control(&mut document, &path, value.trim())?;
            }
            Self::Event { action, at, fields } => add_event(&mut document, action, at, fields)?,
        }
        Some(document.to_string())
    }
}

fn turn_control(document: &mut DocumentMut, path: &[&str], text: &str) -> Option<()> {
    let inherits = document.contains_key("extends");
    let (&[section, name], keys) =
        path.split_first_chunk().filter(|_| path.len() <= LONGEST_PATH)?;
    let owner = child(child(document.as_table_mut(), section, true)?, name, true)?;
    match keys {
        ["salt", "buckets"] if [OFF, "0", ""].contains(&text) => {
            set(owner, "salt", inherits.then(|| false.into()));
            return Some(());
        }
        // A share needs the key spelt out, and until now it was the default.
        ["tenants", ..]
            if !inherits && !owner.contains_key("key") && !owner.contains_key("weights") =>
        {
            set(owner, "key", Some("order_id".into()));
        }
        _ => {}
    }
    for (_, alternative) in ALTERNATIVES.iter().filter(|(key, _)| keys == [*key]) {
        set(owner, alternative, None);
    }
    let (last, above) = keys.split_last()?;
    let table = above.iter().try_fold(owner, |table, key| child(table, key, false))?;
    set(table, last, value(text));
    Some(())
}

fn add_event(
    document: &mut DocumentMut,
    action: &str,
    at: &str,
    fields: &IndexMap<String, String>,
) -> Option<()> {
    let events = child(document.as_table_mut(), "events", true)?;
    let mut names = std::iter::once(action.into()).chain((2..).map(|n| format!("{action}-{n}")));
    let name: String = names.find(|name: &String| !events.contains_key(name))?;
    let fields = fields.iter().filter_map(|(key, text)| Some((key, value(text.trim())?)));
    let event = child(events, &name, true)?;
    set(event, "at", Some(at.trim().into()));
    set(event, action, Some(InlineTable::from_iter(fields).into()));
    Some(())
}

/// The table under `key`, made if there is none: with a `[header]` of its own, or inline.
fn child<'a>(
    table: &'a mut dyn TableLike,
    key: &str,
    headed: bool,
) -> Option<&'a mut dyn TableLike> {
    if !table.get(key).is_some_and(Item::is_table_like) {
        let mut fresh = Table::new();
        fresh.set_implicit(true);
        if headed {
            table.insert(key, Item::Table(fresh));
        } else {
            set(table, key, Some(InlineTable::new().into()));
        }
    }
    table.get_mut(key)?.as_table_like_mut()
}

fn set(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => {
            // In an inline table the space before the brace belongs to the last value.
            let last = table.iter_mut().filter_map(|(_, item)| item.as_value_mut()).last();
            let spacing =
                |last: &&mut Value| last.decor().suffix().and_then(|it| it.as_str()) == Some(" ");
            last.filter(spacing).into_iter().for_each(|last| last.decor_mut().set_suffix(""));
            table.insert(key, Item::Value(new));
        }
        (_, None) => drop(table.remove(key)),
    }
}

/// A whole number where the text is just that, and otherwise a string.
fn value(text: &str) -> Option<Value> {
    let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text);
    (!text.is_empty()).then(|| number.map_or_else(|| text.into(), Value::from))
}
