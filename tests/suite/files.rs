//! What a command leaves on the disk, also when it is stopped or the disk refuses.

use crate::sandbox::{HOT, Ran, Sandbox};

fn hot() -> Sandbox {
    Sandbox::with(&[("hot.toml", HOT)])
}

#[test]
fn the_series_are_csv_with_no_live_formula() {
    let sandbox = Sandbox::with(&[("hot.toml", &HOT.replace("billing", "'=1+1,x'"))]);
    sandbox.run("run hot.toml --out out").exits(0);
    let mut reader = csv::Reader::from_path(sandbox.path("out/partitions.csv")).unwrap();
    let rows = reader.deserialize::<std::collections::HashMap<String, String>>();
    let last = rows.map(Result::unwrap).filter(|row| row["partition"] == "2").last().unwrap();
    assert_eq!(
        [&last["time_s"], &last["group"], &last["lag_records"]],
        ["60.0", "'=1+1,x", "18000"]
    );
    assert!(
        sandbox.read("out/totals.csv").lines().last().unwrap().starts_with("60.0,48000,48000,")
    );
}

#[test]
fn a_rerun_removes_only_what_it_wrote_and_nobody_has_changed() {
    let sandbox = hot();
    sandbox.write("out/mine.svg", "mine");
    sandbox.run("run hot.toml --out out").exits(0);
    let fresh = sandbox.list("out");

    // As if an earlier run had drawn two more charts, one of which was then edited.
    let mut manifest: serde_json::Value =
        serde_json::from_str(&sandbox.read("out/.skewsim-files.json")).unwrap();
    for name in ["stale.svg", "edited.svg", "../hot.toml"] {
        manifest[name] =
            serde_json::json!({ "command": "run", "crc32": crc32fast::hash(HOT.as_bytes()) });
    }
    sandbox.write("out/.skewsim-files.json", manifest.to_string());
    sandbox.write("out/stale.svg", HOT);
    sandbox.write("out/edited.svg", "edited");
    sandbox.run("run hot.toml --out out").exits(0);

    let extra: Vec<_> =
        sandbox.list("out").into_iter().filter(|name| !fresh.contains(name)).collect();
    assert_eq!(extra, ["edited.svg"]);
    assert_eq!(
        (sandbox.read("out/mine.svg"), sandbox.read("hot.toml")),
        ("mine".into(), HOT.into())
    );
}

#[test]
fn a_file_that_is_not_ours_is_not_overwritten() {
    let sandbox = hot();
    sandbox.write("docs/report.md", "mine");
    sandbox.run("run hot.toml --out docs").exits(2).tells("report.md is there");
    assert_eq!(sandbox.list("docs"), ["report.md"]);
    assert_eq!(sandbox.read("docs/report.md"), "mine");
}

#[test]
fn an_edited_report_is_replaced_only_by_force() {
    let sandbox = hot();
    sandbox.run("run hot.toml --out out").exits(0);
    sandbox.run("run hot.toml --out out --seed 2").exits(0);
    sandbox.write("out/report.md", "my notes");
    sandbox.run("run hot.toml --out out").exits(2).tells("report.md is there and has been edited");
    assert_eq!(sandbox.read("out/report.md"), "my notes");
    sandbox.run("run hot.toml --out out --force").exits(0);
    assert!(sandbox.read("out/report.md").starts_with("# A hot key"));
}

#[test]
fn a_named_file_is_replaced_only_if_nothing_is_lost_or_by_force() {
    let commands = [
        ("diagnose t0.txt t1.txt --interval 1m --scenario mine.toml", "mine.toml"),
        ("quiz --seed 7 --save mine.toml", "mine.toml"),
        ("test hot.toml --junit mine.toml", "mine.toml"),
        ("sweep hot.toml --vary seed=1,2 --shard 1/2 --out .", "sweep-1-of-2.json"),
    ];
    for (command, file) in commands {
        let sandbox = hot();
        sandbox.write("t0.txt", include_str!("diagnose/samples/describe-skew-t0.txt"));
        sandbox.write("t1.txt", include_str!("diagnose/samples/describe-skew-t1.txt"));
        sandbox.write(file, "# mine");
        sandbox.run(command).exits(2).tells("add --force");
        assert_eq!(sandbox.read(file), "# mine");
        sandbox.run(&format!("{command} --force")).exits(0);
        assert_ne!(sandbox.read(file), "# mine");
        sandbox.run(command).exits(0);
    }
}

#[test]
fn a_result_for_programs_replaces_an_earlier_one() {
    let sandbox = hot();
    for seed in [1, 2] {
        sandbox
            .run(&format!("sweep hot.toml --vary duration=1m --seed {seed} --shard 1/1"))
            .exits(0);
    }
    sandbox.run("test hot.toml --junit ci.xml").exits(0);
    sandbox.run("test hot.toml --junit ci.xml --set duration=1s").exits(1);
    assert!(sandbox.read("ci.xml").contains("<failure"));
}

#[test]
fn a_folder_that_cannot_be_made_still_shows_the_result() {
    let ran = hot().run("run hot.toml --out hot.toml/out").exits(2);
    ran.prints("never drains").tells("cannot write to hot.toml/out");
}

#[test]
fn a_closed_pipe_keeps_the_exit_status_of_the_checks() {
    let sandbox = hot();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command("test hot.toml --set groups.billing.capacity=100");
    Ran::from(command.stdout(writer).output().unwrap()).exits(1).tells("output was closed");
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_leaves_the_earlier_run_whole() {
    let sandbox = hot();
    sandbox.run("run hot.toml --out out").exits(0);
    let contents = || -> Vec<_> {
        let read = |name: String| (sandbox.read(&format!("out/{name}")), name);
        sandbox.list("out").into_iter().map(read).collect()
    };
    let before = contents();
    // A limit on file size fails a write midway, as a full disk does.
    let ran = sandbox.run_after("ulimit -f 16", "run hot.toml --out out --seed 2");
    ran.exits(2).tells("cannot write to out").tells("File too large");
    assert!(contents() == before);
}

#[cfg(unix)]
#[test]
fn ctrl_c_says_so_and_writes_nothing() {
    use std::io::{BufRead, BufReader, read_to_string};
    use std::process::{Command, Stdio};

    // The notice about the idle setting shows that the program is under way.
    let long =
        "duration = '10h'\ntopics.t.partitions = 1\ngroups.g = { consumers = 1, capacity = '2M' }
        producers.p = { rate = '1M', config.'client.id' = 'shop' }";
    let sandbox = Sandbox::with(&[("long.toml", long)]);
    let mut child = sandbox.command("run long.toml").stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    stderr.read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(read_to_string(stderr).unwrap().contains("interrupted"));
    assert_eq!(sandbox.list("."), ["long.toml"]);
}
