//! `kafka-topics --describe`: a line for each topic, and one for each of its partitions.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnose::evidence::Evidence;
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::sections::Taken;
use crate::diagnose::read::text::{pattern, within_limit};

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?i)^Topic:\s*([\w.-]+)\s+(?:TopicId:\s*\S+\s+)?";
    pattern(&format!(r"{start}(PartitionCount|Partition):\s*(\S*)(.*)"))
});
static LEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s+Leader:\s*(none|-1|[0-9]{1,9})\s+Replicas:"));
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)[\s,:]((?:retention|segment)\.(?:ms|bytes))=(-1|[0-9]{1,18})\b")
});

const KEPT: [&str; 4] = ["retention.ms", "retention.bytes", "segment.ms", "segment.bytes"];

pub fn claims(line: &str) -> bool {
    LINE.is_match(line)
}

pub fn read(line: &str, lines: &Lines, evidence: &mut Evidence) -> Taken {
    let Some(found) = LINE.captures(line) else { return Ok(None) };
    let (_, [name, label, number, rest]) = found.extract();
    let number: u32 =
        number.parse().map_err(|_| lines.error(format!("expected a number after {label}:")))?;
    let topic = evidence.topic(name);
    if label.eq_ignore_ascii_case("Partition") {
        let leader = LEADER.captures(rest).ok_or_else(|| {
            lines.error("expected Leader: and Replicas: after the partition; paste whole lines")
        })?;
        let partition = within_limit(number).map_err(|over| lines.error(over))?;
        topic.leaders.insert(partition, leader[1].parse().ok());
    } else {
        within_limit(number.saturating_sub(1)).map_err(|over| lines.error(over))?;
        topic.partitions = Some(number).filter(|&count| count > 0);
        let rest = rest.to_ascii_lowercase();
        for (_, [name, value]) in SETTING.captures_iter(&rest).map(|found| found.extract()) {
            topic
                .config
                .extend(KEPT.into_iter().find(|&kept| kept == name).zip(value.parse().ok()));
        }
        topic.compacted_only = rest.contains("cleanup.policy=compact")
            && !rest.contains("cleanup.policy=compact,delete");
    }
    Ok(Some("kafka-topics"))
}
