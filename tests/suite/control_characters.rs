//! No control character in users' text reaches a file or the terminal as it is.

use crate::sandbox::Sandbox;

/// A bell, an escape, a return, a delete, the one-byte start of an escape sequence, a reversal of
/// the text's direction, and a character that XML cannot hold.
const CONTROLS: &str = "\u{7}\u{1b}\r\u{7f}\u{9b}\u{202e}\u{ffff}";
const IN_TOML: &str = r"\u0007\u001b\r\u007f\u009b\u202e\uffff";

/// Each `~` stands for the control characters.
const SCENARIO: &str = r#"
title = "title~"
description = "description~"
duration = "1m"
topics."topic~".partitions = 4
brokers."broker~".fetch_limit = "100kB/s"
downstreams."downstream~".capacity = 5000

[producers."producer~"]
rate = 800
key = "key~{tenant_id}"
tenants = { keys = { "listed~" = 1 }, shares = { "tenant~" = "60%" } }

[groups."group~"]
consumers = 4
capacity = 200
downstream = "downstream~"
config."client.id" = "client~"

[events."event~"]
at = "10s"
crash = { consumer = 0, restart_after = "1s" }

[checks]
"check~" = { metric = "lag", tenant = "tenant~", max = 0 }
"#;

fn sandbox() -> Sandbox {
    let text = SCENARIO.replace('~', IN_TOML);
    Sandbox::with(&[("a.toml", &text), (&format!("b{CONTROLS}.toml"), &text)])
}

#[test]
fn every_command_shows_them_as_escapes() {
    for (line, status) in [
        ("run b~.toml --out out", 1),
        ("run b~.toml --json", 1),
        ("run b~.toml --markdown", 1),
        ("explain b~.toml", 0),
        ("explain b~.toml --json", 0),
        ("compare a.toml b~.toml --out out", 1),
        ("sweep b~.toml --vary title=x~,y --out out", 1),
        ("plan b~.toml --out out", 1),
        ("test . --junit out/junit.xml", 1),
        ("test . --json", 1),
        ("locate key~ --partitions 4", 0),
        ("locate key~ --partitions 4 --json", 0),
        ("run missing~.toml", 2),
        ("run a.toml --set unknown~=1", 2),
        ("run a.toml --seed ~", 2),
    ] {
        let sandbox = sandbox();
        std::fs::create_dir(sandbox.path("out")).unwrap();
        let arguments = line.split(' ').map(|word| word.replace('~', CONTROLS));
        let output = sandbox.command("").args(arguments).output().unwrap();
        let ran = crate::sandbox::Ran::from(output).exits(status);
        let files = sandbox.list("out").into_iter();
        let files = files.map(|name| (sandbox.read(&format!("out/{name}")), name));
        for (text, name) in files.chain([(ran.stdout + &ran.stderr, "the terminal".into())]) {
            let raw = text.lines().find(|line| line.contains(|it| CONTROLS.contains(it)));
            assert_eq!(raw, None, "{name} of {line}");
        }
    }
}

#[test]
fn json_keeps_the_text_and_csv_keeps_a_row_on_one_line() {
    let sandbox = Sandbox::with(&[("a.toml", &SCENARIO.replace('~', &format!(r"\n{IN_TOML}")))]);
    let json = sandbox.run("run a.toml --json --out out").json();
    assert_eq!(json["scenario"]["title"], format!("title\n{CONTROLS}"));
    let csv = sandbox.read("out/partitions.csv");
    let shown = r"0.0,group\n\u{7}\u{1b}\r\u{7f}\u{9b}\u{202e}\u{ffff},topic\n";
    assert!(csv.lines().nth(1).unwrap().starts_with(shown), "{csv}");
}
