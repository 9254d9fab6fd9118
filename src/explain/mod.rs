//! The arithmetic of a scenario, without running it.
