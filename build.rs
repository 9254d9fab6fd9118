//! The built-in scenarios are embedded, so a new or changed one must trigger a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
