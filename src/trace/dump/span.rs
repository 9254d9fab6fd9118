//! What a dump holds of each partition, and whether that is the same stretch of time for all.

use std::collections::BTreeMap;

/// Records go on arriving while a dump is taken, so a count that was asked for comes out higher.
const OVERSHOOT: f64 = 0.02;
/// A partition may lack this share of the dump's time, or the time for this many of its records.
const GAP_SHARE: f64 = 0.05;
const GAP_RECORDS: f64 = 30.0;
/// A count that is a multiple of this was most likely asked for.
const ROUND: u64 = 500;

/// What a dump holds of one partition.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub records: u64,
    pub null_keys: u64,
    /// Lowest and highest.
    pub offsets: Option<(u64, u64)>,
    pub milliseconds: Option<(u64, u64)>,
}

impl Span {
    pub fn absorb(&mut self, other: Span) {
        let widen = |a: Option<(u64, u64)>, b: Option<(u64, u64)>| {
            a.into_iter().chain(b).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        self.records += other.records;
        self.null_keys += other.null_keys;
        self.offsets = widen(self.offsets, other.offsets);
        self.milliseconds = widen(self.milliseconds, other.milliseconds);
    }

    pub fn seconds(&self) -> f64 {
        self.milliseconds.map_or(0.0, |(from, to)| (to - from) as f64 / 1e3)
    }

    /// With the transaction markers and the records that compaction has removed.
    pub fn length(&self) -> u64 {
        self.offsets.map_or(self.records, |(from, to)| (to - from).saturating_add(1))
    }

    pub fn of_all(spans: &BTreeMap<u32, Self>) -> Self {
        let mut whole = Self::default();
        spans.values().for_each(|&span| whole.absorb(span));
        whole
    }
}

/// Whether more partitions have exactly the highest `count` than chance would give.
pub fn many_reach_the_most(spans: &BTreeMap<u32, Span>, count: fn(&Span) -> u64) -> bool {
    let most = spans.values().map(count).max().unwrap_or(0);
    spans.values().filter(|span| count(span) == most).count() > (spans.len() / 4).max(1)
}

/// The partitions that lack a part of the dump's time because it stops at a number of records or
/// offsets from each, as `kcat -o -10000` does. A quiet partition never reaches that number.
pub fn cut_short(spans: &BTreeMap<u32, Span>) -> BTreeMap<u32, Span> {
    let lacks_part_of = |span: &Span, seconds: f64| {
        let gap = seconds - span.seconds();
        gap > GAP_SHARE * seconds
            && gap * span.records as f64 > GAP_RECORDS * span.seconds()
            && span.records as f64 > GAP_RECORDS
    };
    let (all, mut cut) = (Span::of_all(spans), BTreeMap::new());
    let whole = all.seconds();
    for count in [|span: &Span| span.records, Span::length as fn(&Span) -> u64] {
        let most = spans.values().map(count).max().unwrap_or(0);
        let full = spans.iter().filter(|it| count(it.1) as f64 >= (1.0 - OVERSHOOT) * most as f64);
        let longest = full.clone().map(|it| it.1.seconds()).fold(0.0, f64::max);
        // By chance, partitions have about the same count only if they have the same rate.
        let is_limit = many_reach_the_most(spans, count)
            || full
                .clone()
                .any(|(_, it)| count(it).is_multiple_of(ROUND) || lacks_part_of(it, longest));
        let short = full.filter(|it| is_limit && lacks_part_of(it.1, whole));
        // A count is taken from the same end of each. A burst or a moving key lies anywhere.
        let reach = |end: fn((u64, u64)) -> u64| {
            short.clone().all(|(_, it)| {
                let gap =
                    it.milliseconds.zip(all.milliseconds).map(|(a, b)| end(a).abs_diff(end(b)));
                !lacks_part_of(it, it.seconds() + gap.unwrap_or(0) as f64 / 1e3)
                    || gap < Some((GAP_SHARE * whole * 1e3) as u64)
            })
        };
        if reach(|it| it.0) || reach(|it| it.1) {
            cut.extend(short);
        }
    }
    cut
}
