//! What to tell someone whose run needs more memory than it can have.

use std::fmt;

use crate::free_memory::Cap;
use crate::units::{Nanos, format, seconds};

/// A run that was refused or stopped for want of memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shortage {
    /// What set the limit.
    pub cap: Cap,
    /// In bytes.
    pub limit: u64,
    /// The simulated time reached.
    pub at: Nanos,
    /// Records waiting.
    pub backlog: u64,
    /// The open orders, counted in the scenario's words, if they take most of the memory.
    pub(crate) open_orders: Option<String>,
    /// For a run that was not started: the least bytes that it would hold at `at`.
    pub(crate) foreseen: Option<u64>,
    /// What is left of the limit for those bytes, if that is not all of it.
    pub(crate) room: Option<u64>,
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (limit, more) = self.cap.words();
        let (orders, less) = match &self.open_orders {
            Some(open) => (format!(" and {open} to hold"), "shorten `orders.lifetime`"),
            None if self.at == 0 => (String::new(), "lower the topics' `backlog`"),
            None => (String::new(), "shorten `duration`"),
        };
        let size = |bytes: u64| format::bytes(bytes as f64);
        let room = self.room.map(|it| format!(" where {} is free for them", size(it)));
        let room = room.unwrap_or_default();
        let (outgrew, need) = match self.foreseen {
            Some(bytes) => ("would outgrow", format!(", which take {} or more{room}", size(bytes))),
            None => ("outgrew", String::new()),
        };
        let time = format::duration(seconds(self.at));
        let when = match self.foreseen {
            Some(_) if self.at == 0 => "from the start, with".into(),
            Some(_) => format!("within {time} of simulated time, with at least"),
            None => format!("after {time} of simulated time, with"),
        };
        write!(
            out,
            "the run {outgrew} {limit} of {} {when} {} waiting{orders}{need}\n\
             help: {less}, {more}, or divide rates and capacities by one factor; \
             `skewsim explain` works out any horizon without holding records",
            size(self.limit),
            format::counted(self.backlog, "record"),
        )
    }
}
