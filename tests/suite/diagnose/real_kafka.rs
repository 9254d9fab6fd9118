//! What a real broker's tools printed during the experiments of `tests/kafka`.

use super::*;

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/samples");

fn kept(name: &str) -> String {
    fs::read_to_string(format!("{KEPT}/{name}.txt")).unwrap()
}

#[test]
fn every_row_is_read() {
    for entry in fs::read_dir(KEPT).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let found = read(&text);
        let is_row = |line: &&str| {
            !line.is_empty() && !line.contains("GROUP") && !line.contains("onsumer group")
        };
        let rows = text.lines().filter(is_row).count();
        match found.partitions.len() {
            0 if text.contains("#MEMBERS") => assert!(found.groups[0].state.is_some()),
            0 => assert_eq!(found.groups[0].members, Some(rows as u32), "{path:?}"),
            partitions => assert_eq!(partitions, rows, "{path:?}"),
        }
    }
}

#[test]
fn the_hot_tenant_shows_in_either_tool() {
    for pair in [["describe-6s", "describe-21s"], ["get-offsets-10s", "get-offsets-25s"]] {
        let found = diagnose(&pair.map(|name| kept(&format!("hot-tenant-{name}"))), &apart(15.0));
        assert_eq!(causes(&found), [Kind::KeySkew], "{}", report(&found));
        assert_eq!(found.findings[0].partitions, [0]);
    }
}

#[test]
fn a_crashed_member_leaves_its_partitions_stuck() {
    let found = diagnose(&["crash-describe-30s", "crash-describe-45s"].map(kept), &apart(15.0));
    assert_eq!(causes(&found), [Kind::StuckPartition]);
    assert_eq!(found.findings[0].partitions.len(), 2);
    says(&found, &["that died", "rates are rough"]);
}

#[test]
fn members_and_state_each_show_the_idle_ones() {
    for tool in ["members-15s", "state-20s"] {
        let files = ["10s", tool].map(|name| kept(&format!("surplus-consumers-describe-{name}")));
        says(&diagnose(&files, &Options::default()), &["2 of 6 members are idle", "4 partitions"]);
    }
}
