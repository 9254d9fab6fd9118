//! Numbers the tenants, orders, keys and sizes of each row as the file is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Error;
use super::dictionary::Dictionary;
use super::dump::{Span, cut_short, partition_number};
use super::read::{Clock, Column, Layout, Reader, TextLines, TimeUnit};
use super::recording::{BETWEEN_CELLS, Order, Recording};
use super::spool::{Row, Spool};
use crate::units::{MILLISECOND, Nanos, SECOND, format, parse};

/// Of orders, and of values of the key columns.
const MOST_DISTINCT: usize = 200_000_000;
const MOST_KEY_BYTES: usize = 4096;
const MOST_RECORD_BYTES: f64 = 1e9;
/// Sizes that agree in so many leading bits are one class, and all count as its mean.
const SIZE_BITS: u32 = 5;

/// The columns to read.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub time_unit: Option<TimeUnit>,
    pub tenant: Vec<Piece>,
    pub order: Vec<Piece>,
    pub size: Option<Column>,
    /// Those that some key needs besides.
    pub keys: Vec<Column>,
}

/// A part of a tenant's or an order's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Cell(Column),
}

pub fn record(
    lines: TextLines,
    layout: Arc<Layout>,
    selection: Selection,
) -> Result<Recording, Error> {
    let mut reader = Reader::new(lines, &layout);
    let time = reader.want(&layout.time);
    let size = selection.size.as_ref().map(|column| reader.want(column));
    let mut tenant = Name::new(&selection.tenant, &mut reader);
    let mut order = Name::new(&selection.order, &mut reader);
    let between = || Piece::Text(BETWEEN_CELLS.into());
    let keys = selection.keys.iter().flat_map(|column| [between(), Piece::Cell(column.clone())]);
    let mut key = Name::new(&Vec::from_iter(keys.skip(1)), &mut reader);
    let [partition, offset] =
        ["partition", "offset"].map(|name| layout.column(name).map(|column| reader.want(column)));

    let mut spans: BTreeMap<u32, Span> = BTreeMap::new();
    let mut clock = Clock::new(&layout.time.name, selection.time_unit);
    let mut recorder = Recorder::new(selection.tenant == selection.order);
    while let Some((line, cells)) = reader.next()? {
        let mut add = || {
            let time = clock.read(&cells[time])?;
            if let Some(partition) = partition.and_then(|cell| partition_number(&cells[cell])) {
                let offset = offset.and_then(|cell| cells[cell].parse().ok());
                let (offsets, at) = (offset.zip(offset), time / MILLISECOND);
                let row = Span { records: 1, null_keys: 0, offsets, milliseconds: Some((at, at)) };
                spans.entry(partition).or_default().absorb(row);
            }
            let size = size.map_or(Ok(0), |size| recorder.size_class(&cells[size]))?;
            let key = if selection.keys.is_empty() {
                0
            } else {
                recorder.key(key.of(cells), selection.keys.len())?
            };
            let order = recorder.order(tenant.of(cells), order.of(cells), time)?;
            recorder.add(Row { time, order, key, size })
        };
        add().map_err(|message| Error::at(line, message))?;
    }
    if let Some((partition, span)) = cut_short(&spans).pop_first() {
        let [own, all] = [span, Span::of_all(&spans)].map(|it| format::duration(it.seconds()));
        return Err(Error::new(format!(
            "partition {partition} covers only {own} of the file's {all}, as when a number of \
             records is taken from each, so the rate would be too low; save the same stretch of \
             time from all, as with kcat -o s@START_MS -o e@END_MS, or remove the partition column if \
             it was idle"
        )));
    }
    let (digest, remark) = reader.finish();
    recorder.finish(layout, selection, digest, remark)
}

/// Puts a name together from a row's cells.
struct Name {
    /// Text, or the index of a cell.
    pieces: Vec<Result<String, usize>>,
    text: String,
}

impl Name {
    fn new(pieces: &[Piece], reader: &mut Reader) -> Self {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Cell(column) => Err(reader.want(column)),
        };
        Self { pieces: pieces.iter().map(piece).collect(), text: String::new() }
    }

    /// Empty if all its cells are.
    #[inline]
    fn of<'a>(&'a mut self, cells: &'a [String]) -> &'a str {
        if let [Err(cell)] = self.pieces[..] {
            return &cells[cell];
        }
        self.text.clear();
        if self.pieces.iter().any(|it| matches!(it, &Err(cell) if !cells[cell].is_empty())) {
            let texts = self.pieces.iter().map(|it| it.as_ref().unwrap_or_else(|&at| &cells[at]));
            self.text.extend(texts.map(String::as_str));
        }
        &self.text
    }
}

#[derive(Default)]
struct Recorder {
    tenants: Dictionary,
    /// Where each tenant is also an order, this holds the order, and `order_names` stays empty.
    order_of_tenant: Option<Vec<u32>>,
    order_names: Dictionary,
    orders: Vec<Order>,
    first_times: Vec<Nanos>,
    /// By the first order of a name and another tenant: that tenant's own order of the name.
    namesakes: FxHashMap<(u32, u32), u32>,
    tenant_rows: Vec<u64>,
    keys: Dictionary,
    /// The class of each range of sizes, plus one.
    classes: Vec<u16>,
    /// The rows and bytes of each class.
    sizes: Vec<(u64, u64)>,
    has_blanks: bool,
    rows: u64,
    latest: Nanos,
    resolution: Nanos,
    spool: Spool,
}

impl Recorder {
    fn new(tenants_are_orders: bool) -> Self {
        Self {
            order_of_tenant: tenants_are_orders.then(Vec::new),
            classes: vec![0; 32 << SIZE_BITS],
            resolution: SECOND,
            ..Self::default()
        }
    }

    #[inline]
    fn size_class(&mut self, cell: &str) -> Result<u16, String> {
        let bytes = cell.parse().ok().filter(|&bytes: &u32| f64::from(bytes) <= MOST_RECORD_BYTES);
        let bytes = bytes.map_or_else(|| unusual_size(cell), Ok)?.max(1);
        let shift = (u32::BITS - bytes.leading_zeros()).saturating_sub(SIZE_BITS);
        let class = &mut self.classes[(shift << SIZE_BITS | bytes >> shift) as usize];
        if *class == 0 {
            self.sizes.push((0, 0));
            *class = self.sizes.len() as u16;
        }
        let (rows, sum) = &mut self.sizes[usize::from(*class - 1)];
        (*rows, *sum) = (*rows + 1, *sum + u64::from(bytes));
        Ok(*class - 1)
    }

    #[inline]
    fn key(&mut self, text: &str, columns: usize) -> Result<u32, String> {
        if let Some(key) = self.keys.find_recent(text) {
            return Ok(key);
        }
        text.splitn(columns, BETWEEN_CELLS).try_for_each(|cell| check(cell, self.keys.len()))?;
        Ok(self.keys.add(text))
    }

    /// An order belongs to one tenant, and a row without an order is one of its own.
    #[inline]
    fn order(&mut self, tenant_name: &str, name: &str, time: Nanos) -> Result<u32, String> {
        let (tenant, new) = (self.tenant(tenant_name)?, self.orders.len() as u32);
        let order = match &mut self.order_of_tenant {
            Some(_) if name.is_empty() => new,
            Some(orders) => {
                orders.resize(self.tenants.len(), new);
                orders[tenant as usize]
            }
            None => match self.order_names.find_recent(name) {
                Some(order) if self.orders[order as usize].tenant == tenant => order,
                Some(first) => *(self.namesakes.entry((first, tenant)))
                    .or_insert_with(|| self.order_names.add_unlisted(name)),
                None if name.is_empty() => self.order_names.add_unlisted(name),
                None => self.order_names.add(name),
            },
        };
        if order == new {
            check(name, self.orders.len())?;
            self.has_blanks |= name.is_empty() || tenant_name.is_empty();
            self.orders.push(Order { tenant, events: 0, name: new });
            self.first_times.push(time);
        }
        let (events, first) =
            (&mut self.orders[order as usize].events, &mut self.first_times[order as usize]);
        *events = events.checked_add(1).ok_or("one order has over 4 billion rows")?;
        *first = time.min(*first);
        Ok(order)
    }

    #[inline]
    fn tenant(&mut self, name: &str) -> Result<u32, String> {
        let tenant = match self.tenants.find_recent(name) {
            Some(tenant) => tenant,
            None => {
                check(name, 0)?;
                self.tenant_rows.push(0);
                self.tenants.add(name)
            }
        };
        self.tenant_rows[tenant as usize] += 1;
        Ok(tenant)
    }

    #[inline]
    fn add(&mut self, row: Row) -> Result<(), String> {
        if self.resolution == SECOND && !row.time.is_multiple_of(SECOND) {
            self.resolution = MILLISECOND;
        }
        if !row.time.is_multiple_of(MILLISECOND) {
            self.resolution = 1;
        }
        (self.rows, self.latest) = (self.rows + 1, self.latest.max(row.time));
        self.spool.push(row).map_err(no_room)
    }

    fn finish(
        mut self,
        layout: Arc<Layout>,
        selection: Selection,
        digest: String,
        remark: Option<String>,
    ) -> Result<Recording, Error> {
        let start = *self.first_times.iter().min().ok_or(Error::new("the file has no rows"))?;
        let mut remarks = Vec::from_iter(remark);
        if let Some(&(first, _)) = self.namesakes.keys().min() {
            remarks.push(format!(
                "some orders, such as \"{}\", come under several tenants, and count as a separate \
                 order for each; if they are one, give tenant the same column as order",
                self.order_names.text(first)
            ));
        }
        self.order_names.unlist_all();
        self.keys.unlist_all();
        let first_times = std::mem::take(&mut self.first_times);
        self.orders.sort_by_key(|order| first_times[order.name as usize]);
        let mut ranks = vec![0; self.orders.len()];
        self.orders.iter().zip(0..).for_each(|(order, rank)| ranks[order.name as usize] = rank);
        let bytes: u64 = self.sizes.iter().map(|class| class.1).sum();
        let recording = Recording {
            layout,
            selection,
            digest,
            rows: self.rows,
            span: self.latest - start,
            resolution: self.resolution,
            rows_by_step: Vec::new(),
            step: 0,
            most_events: self.orders.iter().map(|order| order.events).fold(1, u32::max),
            sizes: self.sizes.iter().map(|(rows, sum)| ((sum + rows / 2) / rows) as u32).collect(),
            mean_size: (bytes > 0).then(|| bytes as f64 / self.rows as f64),
            tenant_rows: self.tenant_rows,
            has_blanks: self.has_blanks,
            remarks,
            tenants: self.tenants,
            orders: self.orders,
            order_names: self.order_names,
            ranks,
            keys: self.keys,
            spool: self.spool.close().map_err(|error| Error::new(no_room(error)))?,
            start,
        };
        Ok(recording.count_by_step())
    }
}

fn no_room(error: std::io::Error) -> String {
    format!("cannot keep the rows in a temporary file: {error}; TMPDIR names the folder")
}

/// A size with a unit or with decimals. A tombstone's is -1.
#[cold]
fn unusual_size(cell: &str) -> Result<u32, String> {
    let has_three_decimals = cell.split_once('.').is_some_and(|(_, rest)| rest.len() == 3);
    let size = if cell == "-1" { Some(0.0) } else { parse::bytes(cell).ok() };
    match size.filter(|size| (0.0..=MOST_RECORD_BYTES).contains(size)) {
        Some(_) if has_three_decimals && cell.ends_with(|last: char| last.is_ascii_digit()) => {
            Err(format!("the size {cell} may hold decimals or thousands; write plain bytes"))
        }
        Some(size) => Ok(size.round() as u32),
        None => Err(format!("expected a size in bytes, up to 1 GB, and found \"{cell:.40}\"")),
    }
}

/// Whether `text` can join `known` other values.
fn check(text: &str, known: usize) -> Result<(), String> {
    if text.contains([char::REPLACEMENT_CHARACTER, BETWEEN_CELLS]) {
        Err("a key is not UTF-8 text, so its hash cannot be known; save the file as UTF-8".into())
    } else if text.len() > MOST_KEY_BYTES {
        Err(format!("a key is over the limit of {} bytes", format::count(MOST_KEY_BYTES as u64)))
    } else if known >= MOST_DISTINCT {
        Err(format!("a trace can have {} orders or keys", format::count(MOST_DISTINCT as u64)))
    } else {
        Ok(())
    }
}
