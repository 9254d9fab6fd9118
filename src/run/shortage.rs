//! What to tell someone whose run needs more memory than it can have.

use std::fmt;

use super::room::Cap;
use crate::units::{Nanos, format, seconds};

/// A run that stopped for want of memory.
#[derive(Clone, Debug)]
pub struct Shortage {
    pub cap: Cap,
    /// In bytes.
    pub limit: u64,
    /// The simulated time reached.
    pub at: Nanos,
    /// Records waiting.
    pub backlog: u64,
    /// The open orders, if they take most of the memory.
    pub open_orders: Option<u64>,
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (limit, more) = match self.cap {
            Cap::Scenario => ("its memory limit", "raise `memory_limit`"),
            Cap::AddressSpace => ("the process's address-space limit", "raise `ulimit -v`"),
            Cap::Cgroup => ("the container's memory limit", "give the container more memory"),
            Cap::Machine => ("what is free of this machine's memory", "free some memory"),
        };
        let (orders, less) = match self.open_orders {
            Some(open) => (
                format!(" and {} to hold", format::counted(open, "open order")),
                "shorten `orders.lifetime`",
            ),
            None if self.at == 0 => (String::new(), "lower the topics' `backlog`"),
            None => (String::new(), "shorten `duration`"),
        };
        write!(
            out,
            "the run outgrew {limit} of {} after {} of simulated time, with {} waiting{orders}\n\
             help: {less}, {more}, or divide rates and capacities by one factor; \
             `skewsim explain` works out any horizon without holding records",
            format::bytes(self.limit as f64),
            format::duration(seconds(self.at)),
            format::counted(self.backlog, "record"),
        )
    }
}
