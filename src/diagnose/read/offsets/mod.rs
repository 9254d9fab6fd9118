//! What command-line tools and Burrow say of a group or a topic at one moment.

pub mod burrow;
mod headings;
pub mod kaf;
pub mod kafkactl;
pub mod paste;
pub mod snapshots;
mod table;
pub mod topics;

use crate::diagnose::evidence::{GroupState, Owner};

/// The state that `word` names, with Kafka's spelling of it.
pub fn group_state(word: &str) -> Option<(GroupState, Option<&'static str>)> {
    const STATES: [(&str, GroupState); 8] = [
        ("Stable", GroupState::Stable),
        ("Empty", GroupState::Empty),
        ("Dead", GroupState::Empty),
        ("PreparingRebalance", GroupState::Rebalancing),
        ("CompletingRebalance", GroupState::Rebalancing),
        ("AwaitingSync", GroupState::Rebalancing),
        ("Assigning", GroupState::Rebalancing),
        ("Reconciling", GroupState::Rebalancing),
    ];
    let word = word.replace('_', "");
    let (name, state) = STATES.into_iter().find(|state| state.0.eq_ignore_ascii_case(&word))?;
    Some((state, Some(name)))
}

/// A member, for tools that show no member id.
fn client_on(client: &str, host: &str) -> Owner {
    Owner::Member(format!("{client}/{}", host.trim_start_matches('/')).into())
}
