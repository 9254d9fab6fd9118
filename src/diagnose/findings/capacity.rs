//! Backlogs that no hot key or broken commit explains: too little capacity, or capacity in the
//! wrong place.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{EXAMPLES, Finding, Kind, names, snapshots_command, undecided};
use crate::diagnose::curve::Curve;
use crate::diagnose::history::GroupHistory;
use crate::diagnose::reading::{
    GroupReading, Member, PartitionReading, Phase, Status, median, moment,
};
use crate::units::format::{counted, number, rate};

/// A member with less than this share of another's output is slow.
const SLOW: f64 = 0.75;

pub fn find(
    group: &GroupReading,
    rows: &[&PartitionReading],
    history: &GroupHistory,
    known: &[&Finding],
) -> Vec<Finding> {
    let explains = |finding: &&&Finding| finding.cause && finding.group.is_none();
    let causes: Vec<&Finding> = known.iter().filter(explains).copied().collect();
    let halted = [Kind::NoMembers, Kind::StalledGroup, Kind::RebalanceLoop];
    if causes.iter().any(|finding| halted.contains(&finding.kind)) {
        return Vec::new();
    }
    let explained_by = |kinds: &[Kind], row: &PartitionReading| {
        causes.iter().any(|finding| {
            kinds.contains(&finding.kind)
                && finding.topic.as_ref().is_none_or(|topic| {
                    *topic == row.topic && finding.partitions.contains(&row.partition)
                })
        })
    };
    let members = Member::all(rows.iter().copied());
    let most = Member::most_output(&members);
    let hot = |row: &&PartitionReading| {
        row.input_rate > Some(most) && explained_by(&[Kind::KeySkew, Kind::CollidingKeys], row)
    };
    // Two backlogs with no known owner may be one member's, which serves them in turns.
    let compares = |member: &&Member| {
        member.partitions[0].owner.is_some() || !member.partitions[0].status.has_backlog()
    };
    let best = members
        .iter()
        .filter(compares)
        .max_by(|a, b| a.output_range.low.total_cmp(&b.output_range.low));
    let (best, slow_below) = best.map_or((0.0, 0.0), |it| (it.output, SLOW * it.output_range.low));
    let behind: Vec<&Member> = members.iter().filter(|member| member.falls_behind()).collect();
    let (slow, others): (Vec<&Member>, Vec<_>) =
        behind.iter().partition(|member| member.output_range.high < slow_below);
    let few_slow = slow.len() * 2 <= members.len();
    let mut overloaded = if few_slow { others } else { behind.clone() };
    overloaded.retain(|member| !member.partitions.iter().any(hot));

    let mut found = Vec::new();
    if few_slow && !slow.is_empty() {
        found.push(slow_members(group, &slow, best));
    }
    if !overloaded.is_empty() {
        found.push(
            bad_assignment(group, &members, &overloaded)
                .unwrap_or_else(|| too_slow(group, &members, &overloaded)),
        );
    } else if behind.is_empty()
        && group.status <= Status::Draining
        && !causes.iter().any(|f| f.kind <= Kind::Rewind)
    {
        found.extend(past_backlog(group, rows, history));
    }
    let unmeasured = |row: &&PartitionReading| {
        let unrated =
            row.status.has_backlog() && row.output_rate.is_none() && row.status != Status::Draining;
        // Beside a backlog that surely grows, the doubt about others changes nothing.
        let is_open = row.status == Status::Undecided && group.status <= Status::Behind;
        (unrated || is_open || row.status == Status::Steady)
            && row.status != Status::Stuck
            && !explained_by(&[Kind::Rewind, Kind::RetentionLoss, Kind::UnownedPartitions], row)
    };
    found.extend(undecided::find(group, rows, rows.iter().copied().filter(unmeasured).collect()));
    found
}

fn backlogs<'a>(members: &[&Member<'a>]) -> Vec<&'a PartitionReading> {
    let all = members.iter().flat_map(|member| member.partitions.iter().copied());
    let mut rows: Vec<_> =
        all.filter(|row| row.status.has_backlog() && row.status != Status::Stuck).collect();
    rows.sort_by_key(|row| (&row.topic, row.partition));
    rows
}

fn workload(member: &Member) -> String {
    let (of, input, output) = (names(&member.partitions), rate(member.input), rate(member.output));
    match member.partitions[0].owner {
        Some(_) => format!("The owner of {of} gets {input} and handles {output}."),
        None => format!("The input of {of} is {input}, and {output} are handled."),
    }
}

fn slow_members(group: &GroupReading, slow: &[&Member], best: f64) -> Finding {
    let rows = backlogs(slow);
    let finding = Finding::cause(Kind::SlowMember, format!("Slow handling of {}", names(&rows)))
        .on(&rows)
        .says_all(slow.iter().take(EXAMPLES).map(|member| workload(member)))
        .says(format!("Another handles {}, so the input is not the trouble.", rate(best)));
    let doubt = match rows[0].owner {
        Some(_) => {
            "A slow machine looks the same as larger or costlier records, or an overloaded \
                    leader broker. Restart that member and measure again: if the lag stays with \
                    the partition, it is not the machine."
        }
        None => {
            "These partitions may share one member, which the files do not show; or their \
                 machine, records or leader broker are slow."
        }
    };
    finding.asks(doubt, snapshots_command(group))
}

/// Inputs, busiest first.
fn inputs(members: &[Member]) -> Vec<f64> {
    let mut inputs: Vec<f64> = members
        .iter()
        .flat_map(|member| &member.partitions)
        .filter_map(|row| row.input_rate)
        .collect();
    inputs.sort_by(|a, b| b.total_cmp(a));
    inputs
}

fn bad_assignment(
    group: &GroupReading,
    members: &[Member],
    overloaded: &[&Member],
) -> Option<Finding> {
    let least = overloaded.iter().map(|member| member.output_range.low);
    let capacity = group.capacity.and(median(least))?;
    // Each partition in turn goes to the member with the least so far. The bits of positive
    // floats sort as the floats do.
    let mut loads: BinaryHeap<_> = (0..group.members?).map(|_| Reverse(0f64.to_bits())).collect();
    for input in inputs(members) {
        let mut least = loads.peek_mut()?;
        least.0 = (f64::from_bits(least.0) + input).to_bits();
    }
    let heaviest = f64::from_bits(loads.iter().map(|load| load.0).max()?);
    let rows = backlogs(overloaded);
    let finding = Finding::cause(
        Kind::BadAssignment,
        format!("Bad assignment: {} share too few members", names(&rows)),
    )
    .on(&rows)
    .says_all(overloaded.iter().take(EXAMPLES).map(|member| workload(member)))
    .says(format!(
        "Dealt by load over the same {}, none would get more than {}.",
        counted(group.members?.into(), "member"),
        rate(heaviest)
    ))
    .advises(
        "Kafka's assignors count partitions and ignore load. Try another assignor or more \
              members, or assign by hand.",
    );
    (heaviest < capacity
        && overloaded.iter().all(|member| heaviest < member.input && member.partitions.len() > 1))
    .then_some(finding)
}

fn too_slow(group: &GroupReading, members: &[Member], overloaded: &[&Member]) -> Finding {
    // A partition whose commit was just reset has an input, and no output to set against it.
    let rows = || members.iter().flat_map(|member| &member.partitions);
    let rates = || rows().filter_map(|row| row.input_rate.zip(row.output_rate));
    let (input, output) = rates().fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    let scope = if rates().count() < rows().count() { "Where both are known, " } else { "" };
    let each = median(overloaded.iter().map(|member| member.output)).unwrap_or(0.0);
    let [least, most] = [|it: &&Member| it.output_range.low, |it: &&Member| it.output_range.high]
        .map(|bound| median(overloaded.iter().map(bound)).unwrap_or(0.0));
    let unit = if group.capacity.is_some() { "member" } else { "partition" };
    let verb = if overloaded.len() == 1 { "falls" } else { "fall" };
    let onset = Onset::of(group);
    let finding =
        onset.as_ref().map_or_else(slow_consumers, Onset::finding).on(&backlogs(overloaded)).says(
            format!(
                "{scope}{} come in and {} go out; {} of {} {verb} behind, at about {} each.",
                rate(input),
                rate(output),
                overloaded.len(),
                counted(members.len() as u64, unit),
                rate(each)
            ),
        );
    // Assignors deal by count, so the busiest partitions may well end up together.
    let inputs = inputs(members);
    let fitting = inputs
        .iter()
        .scan(0.0, |sum, input| {
            *sum += input;
            Some(*sum)
        })
        .take_while(|&sum| sum < least)
        .count();
    let doubt = format!(
        "Slow members look the same as a downstream that caps them all at {}. \
         Add a member, or speed one up, and measure again: under a shared cap the total stays.",
        rate(output)
    );
    let finding = finding.asks(doubt, snapshots_command(group));
    match (group.capacity, fitting) {
        (None, _) => finding.says("The files do not show how many members share these partitions."),
        (_, 0) if inputs[0] <= most => finding.says(format!(
            "The busiest partition takes {}. A member handles {} to {}, so the files cannot tell \
             whether more members would be enough.",
            rate(inputs[0]),
            number(least),
            rate(most)
        )),
        (_, 0) => finding
            .says(format!(
                "The busiest partition alone takes {}, so more members are not enough.",
                rate(inputs[0])
            ))
            .advises(
                "It takes a faster handler, workers inside each member, or more partitions \
                      as well.",
            ),
        _ => {
            let needed = counted(inputs.len().div_ceil(fitting) as u64, "member");
            let has_topics = rows().any(|row| row.topic != overloaded[0].partitions[0].topic);
            let assignor = match group.known_assignor() {
                None | Some("range") if has_topics => {
                    " That takes an assignor that deals all topics together, such as \
                     cooperative-sticky. Range deals each from the same first member, so new \
                     ones can stay idle."
                }
                _ => "",
            };
            finding.advises(format!(
                "{needed} would drain it, unless {} is a shared cap.{assignor}",
                rate(output)
            ))
        }
    }
}

fn slow_consumers() -> Finding {
    Finding::cause(Kind::SlowConsumers, "Slow consumers or downstream")
}

/// The stretch in which most of the lag built up, and the last one before it that kept up.
struct Onset {
    before: (f64, f64),
    during: (f64, f64),
    phase: Phase,
}

impl Onset {
    fn of(group: &GroupReading) -> Option<Self> {
        let rates = |phase: &Phase| phase.input_rate.zip(phase.output_rate);
        let growth = |phase: &Phase| phase.lag_slope.unwrap_or(0.0) * (phase.to - phase.from);
        let rated = group.phases.iter().enumerate().filter(|(_, phase)| rates(phase).is_some());
        let (index, phase) = rated.max_by(|a, b| growth(a.1).total_cmp(&growth(b.1)))?;
        let during = rates(phase).filter(|(input, _)| growth(phase) > 20.0 * input)?;
        let before = group.phases[..index]
            .iter()
            .filter_map(rates)
            .rfind(|(input, output)| *output >= 0.95 * input)?;
        Some(Self { before, during, phase: *phase })
    }

    fn finding(&self) -> Finding {
        let fell = self.during.1 < 0.9 * self.before.1.min(self.before.0);
        let rose = self.during.0 > 1.1 * self.before.0;
        let finding = if rose && !fell {
            Finding::cause(Kind::InputSurge, "Input rose past what the consumers handle")
        } else {
            slow_consumers()
        };
        finding.says(self.sentence())
    }

    fn sentence(&self) -> String {
        let change = |before: f64, during: f64| match (during / before - 1.0).abs() < 0.05 {
            true => format!("stayed near {}", rate(during)),
            false => format!("went from {} to {}", rate(before), rate(during)),
        };
        let (input, output) =
            (change(self.before.0, self.during.0), change(self.before.1, self.during.1));
        format!("At {}, output {output} and input {input}.", moment(self.phase.from))
    }
}

/// What built a backlog that is now going, or gone.
fn past_backlog(
    group: &GroupReading,
    rows: &[&PartitionReading],
    history: &GroupHistory,
) -> Option<Finding> {
    let onset = Onset::of(group)?;
    let Phase { from, to, .. } = onset.phase;
    let rise = |curve: &Curve| Some((curve.at(to)? - curve.at(from)?) / (to - from));
    let mean = onset.during.0 / rows.len() as f64;
    let group_partitions = || rows.iter().copied().zip(history.group_partitions.values());
    let built: Vec<_> = group_partitions()
        .filter(|(_, group_partition)| {
            rise(&group_partition.lag)
                .zip(rise(&group_partition.log_end))
                .is_some_and(|(lag, input)| lag > 0.05 * input.max(mean))
        })
        .collect();
    let built_rows: Vec<_> = built.iter().map(|pair| pair.0).collect();
    let (first, group_partition) = built.first()?;
    let mut finding = if built.len() * 2 >= rows.len() {
        onset.finding()
    } else {
        let (input, output) = (rise(&group_partition.log_end)?, rise(&group_partition.committed)?);
        let (kind, title) = match (input >= 1.5 * mean, output > 0.0) {
            (true, true) => (Kind::KeySkew, "Key skew on"),
            (false, true) => (Kind::SlowMember, "Slow handling of"),
            (_, false) => (Kind::StuckPartition, "A pause on"),
        };
        Finding::cause(kind, format!("{title} {}", names(&built_rows))).says(format!(
            "From {}, p{} took {} and {} were handled; the mean partition took {}.",
            moment(from),
            first.partition,
            rate(input),
            rate(output),
            rate(mean)
        ))
    };
    finding.cause = group.status == Status::Draining;
    finding.title += if finding.cause { ", now recovering" } else { ", now over" };
    let last = group.phases.last()?;
    let peak = format!(
        "Lag peaked at {}. Since {} output has been {}.",
        number(group.peak_lag?),
        moment(last.from),
        rate(group.output_rate?)
    );
    Some(finding.on(&built_rows).says(peak))
}
