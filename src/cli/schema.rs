//! `skewsim schema`.

use super::{Status, console};

pub fn execute() -> anyhow::Result<Status> {
    console::print_json(&skewsim::scenario::json_schema())?;
    Ok(Status::Passed)
}
