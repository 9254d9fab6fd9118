//! Tells one tenant's records from the rest.

use crate::sim::catalog::{Catalog, StreamTenants, TenantId};
use crate::sim::store::Record;

#[derive(Clone)]
pub struct TenantFilter {
    /// `None` lets every record pass.
    pub tenant: Option<TenantId>,
    /// Whether each stream's records pass, where that is the same for them all.
    by_stream: Vec<Option<bool>>,
}

impl TenantFilter {
    pub fn new(tenant: Option<TenantId>, catalog: &Catalog) -> Self {
        let passes = |tenants: &StreamTenants| match (tenant, tenants) {
            (None, _) => Some(true),
            (Some(tenant), _) if !tenants.may_include(tenant) => Some(false),
            (_, StreamTenants::Even { count: 1, .. }) => Some(true),
            _ => None,
        };
        Self { tenant, by_stream: catalog.streams.iter().map(|it| passes(&it.tenants)).collect() }
    }

    #[inline(always)]
    pub fn passes(&self, record: Record, catalog: &Catalog) -> bool {
        self.by_stream[record.stream()].unwrap_or_else(|| catalog.tenant_of(record) == self.tenant)
    }

    /// Lists the records that pass, each with what `beside` has for it. Which they are cannot be
    /// predicted, so there is no branch.
    pub fn keep<T: Copy + Default>(
        &self,
        records: &[Record],
        beside: impl Iterator<Item = T>,
        catalog: &Catalog,
    ) -> (Vec<Record>, Vec<T>) {
        let (mut kept, mut count) = ((records.to_vec(), vec![T::default(); records.len()]), 0);
        for (&record, other) in records.iter().zip(beside) {
            (kept.0[count], kept.1[count]) = (record, other);
            count += usize::from(self.passes(record, catalog));
        }
        kept.0.truncate(count);
        kept.1.truncate(count);
        kept
    }
}
