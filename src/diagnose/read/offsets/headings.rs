//! The one table of the names that tools give their columns.

use crate::diagnose::read::text::squeezed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Group,
    Topic,
    Partition,
    Committed,
    LogEnd,
    LogStart,
    Lag,
    MemberId,
    /// Like `MemberId`, but rpk leaves it blank for nobody, and puts no slash before the host.
    RpkMemberId,
    /// The id and host in one, of Kafka before 0.10.2.
    Owner,
    ClientId,
    Host,
    State,
    PartitionCount,
    MemberCount,
    Assigned,
    /// Known, and of no use.
    Other,
    Unknown,
}

/// In upper case, with nothing between the words.
const NAMES: [(Column, &str); 17] = [
    (Column::Group, "GROUP GROUPID CONSUMERGROUP"),
    (Column::Topic, "TOPIC"),
    (Column::Partition, "PARTITION PART PID"),
    // Despite its name, the BROKER.OFFSET of jbvmio's kafkactl is the group's commit.
    (Column::Committed, "CURRENTOFFSET CONSUMEROFFSET GROUPOFFSET OFFSET BROKEROFFSET"),
    (Column::LogEnd, "LOGENDOFFSET ENDOFFSET NEWESTOFFSET NEWEST HIGHWATERMARK LOGSIZE"),
    (Column::LogStart, "LOGSTARTOFFSET OLDESTOFFSET OLDEST"),
    (Column::Lag, "LAG"),
    (Column::MemberId, "CONSUMERID"),
    (Column::RpkMemberId, "MEMBERID"),
    (Column::Owner, "OWNER"),
    (Column::ClientId, "CLIENTID MEMBER"),
    (Column::Host, "HOST CLIENTHOST"),
    (Column::State, "STATE"),
    (Column::PartitionCount, "#PARTITIONS"),
    (Column::MemberCount, "#MEMBERS"),
    (Column::Assigned, "ASSIGNEDPARTITIONS"),
    (
        Column::Other,
        "LEADEREPOCH LEAD METADATA INSTANCEID GROUPINSTANCEID ERROR VALIDLAG BURROW TOPICLAG \
         STATUS CODE",
    ),
];

pub fn column(heading: &str) -> Column {
    let heading = squeezed(heading);
    let known = NAMES.iter().find(|(_, names)| names.split(' ').any(|name| name == heading));
    known.map_or(Column::Unknown, |known| known.0)
}

/// The headings of a header that is lined up with spaces, where a heading may be several words.
pub fn join_words(words: Vec<String>) -> Vec<String> {
    if words.iter().all(|word| column(word) != Column::Unknown) {
        return words;
    }
    let (mut headings, mut rest) = (Vec::new(), &words[..]);
    while !rest.is_empty() {
        let known = |&count: &usize| column(&rest[..count].concat()) != Column::Unknown;
        let count = (2..=rest.len().min(3)).rev().find(known).unwrap_or(1);
        headings.push(rest[..count].join(" "));
        rest = &rest[count..];
    }
    headings
}
