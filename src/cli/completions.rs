//! `skewsim completions`.

use clap::CommandFactory;

use super::{Cli, Status, console};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn execute(args: &Args) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "skewsim", &mut script);
    console::print(str::from_utf8(&script)?)?;
    Ok(Status::Passed)
}
