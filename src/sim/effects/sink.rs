//! What handlers write to, and what each kind of sink does with a repeated or late write.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::model::{GroupId, OrderedBy, Setup, Sink};
use crate::sim::catalog::Catalog;
use crate::sim::handling::{Finding, Findings, Handling};
use crate::sim::risks::Risks;
use crate::sim::store::{Entry, LiveOrders, Offsets, OutOfTurn, Record, Sequences};

pub struct Sinks<'a> {
    catalog: &'a Catalog,
    stores: Vec<Store>,
    /// Each group's index into `stores`.
    of_group: Vec<usize>,
    out_of_turn: OutOfTurn,
}

struct Store {
    kind: Sink,
    /// The latest record of each order or tenant that has been written.
    versions: Sequences,
    /// For a sink that several groups share: the offsets of each log that any of them has written.
    written: Option<FxHashMap<usize, Offsets>>,
}

#[derive(Clone, Copy)]
struct Write {
    /// The sink has had this record before.
    is_repeat: bool,
    /// The sink has had a later record of the same order or tenant.
    is_late: bool,
}

/// Notes the harm that a write does to a sink of this kind.
#[inline(always)]
fn apply(kind: Sink, write: Write, handling: &Handling, findings: &mut impl Findings) {
    let (ignores_repeats, if_late) = match kind {
        Sink::Plain | Sink::Transactional => (false, Finding::StaleEffect),
        Sink::Idempotent => (true, Finding::StaleEffect),
        Sink::Versioned => (true, Finding::RefusedEffect),
    };
    if write.is_repeat {
        if ignores_repeats {
            return;
        }
        findings.note(Finding::DuplicateEffect, handling);
    }
    if write.is_late {
        findings.note(if_late, handling);
    }
}

impl<'a> Sinks<'a> {
    pub fn new(setup: &Setup, catalog: &'a Catalog, risks: &[Risks]) -> Self {
        let mut stores: IndexMap<_, Store> = IndexMap::new();
        let of_group = setup.groups.iter().enumerate().map(|(id, group)| {
            let by = if risks[id].late_effects { group.ordered_by } else { OrderedBy::None };
            let store = stores.entry(group.effects.as_ref().ok_or(id));
            let index = store.index();
            let own = Store {
                kind: group.sink,
                versions: Sequences::new(by, setup, catalog),
                written: None,
            };
            store.and_modify(|shared| shared.written = Some(FxHashMap::default())).or_insert(own);
            index
        });
        let of_group = of_group.collect();
        let stores = stores.into_values().collect();
        Self { catalog, stores, of_group, out_of_turn: OutOfTurn::default() }
    }

    /// `is_first` says whether the record's own group handles it for the first time.
    #[inline(always)]
    pub fn write(&mut self, handling: &Handling, is_first: bool, findings: &mut impl Findings) {
        let reader = self.catalog.group_partitions[handling.partition as usize];
        let Store { kind, versions, written } = &mut self.stores[self.of_group[reader.group]];
        // A group's transaction holds its offset too, so only one for each record can commit.
        let is_aborted = !is_first && kind.is_transactional();
        let is_repeat = match written {
            Some(_) if is_aborted => return,
            Some(written) => !written.entry(reader.log).or_default().insert(handling.offset),
            None => !is_first,
        } || handling.entry.is_copy();
        let place = self.catalog.sequence_of(&handling.entry, versions.by);
        let is_late = place.is_some_and(|place| place.seq + 1 < versions.advance(place));
        if !is_aborted {
            apply(*kind, Write { is_repeat, is_late }, handling, findings);
        }
    }

    /// Writes first handlings, which are in time order, to a sink that is the group's own.
    #[inline]
    pub fn write_all(
        &mut self,
        group: GroupId,
        records: &[Record],
        handling: impl Fn(usize) -> Handling,
        findings: &mut impl Findings,
    ) {
        let Store { kind, ref mut versions, .. } = self.stores[self.of_group[group]];
        let by = versions.by;
        let place = |index| self.catalog.sequence_of(&handling(index).entry, by);
        versions.advance_all(records, place, &mut self.out_of_turn);
        for turn in &self.out_of_turn.behind {
            let is_late = place(turn.index).is_some_and(|place| place.seq + 1 < turn.next);
            apply(kind, Write { is_repeat: false, is_late }, &handling(turn.index), findings);
        }
    }

    #[inline]
    pub fn warm_up<'e>(&self, group: GroupId, entries: impl Iterator<Item = &'e Entry>) {
        self.stores[self.of_group[group]].versions.warm_up(entries);
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.stores.iter_mut().for_each(|store| store.versions.keep_only(live));
    }

    pub fn bytes(&self) -> usize {
        self.stores.iter().map(|store| store.versions.bytes()).sum()
    }
}
