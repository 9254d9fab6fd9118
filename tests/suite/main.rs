//! The tests of the command and of the public library, as one binary because linking is slow.

mod acceptance;
mod advice;
mod alerts;
mod causes;
mod charts;
mod cheapest;
mod commands;
mod compare;
mod control_characters;
mod diagnose;
mod digests;
mod examples;
mod explain;
mod files;
mod library;
mod manual;
mod mechanisms;
mod names;
mod network;
mod peaks;
#[cfg(target_os = "linux")]
mod progress;
mod quiz;
mod released;
#[cfg(target_os = "linux")]
mod remedies;
mod room;
mod sandbox;
mod saved;
mod search;
mod serve;
mod trace;
