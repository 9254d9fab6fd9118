//! One small scenario for each mechanism. Its description works out the expected values.

use crate::sandbox::{Ran, Sandbox};

#[test]
fn every_mechanism_gives_its_worked_out_values() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mechanisms");
    let output = Sandbox::with(&[]).command("test").arg(folder).output().unwrap();
    Ran::from(output).exits(0).prints(": all");
}
