//! Tells one tenant's records from the rest.

use crate::sim::catalog::{Catalog, StreamTenants, TenantId};
use crate::sim::store::Record;

#[derive(Clone)]
pub struct TenantFilter {
    /// `None` lets every record pass.
    pub tenant: Option<TenantId>,
    /// Whether each stream's records pass, where that is the same for them all.
    by_stream: Vec<Option<bool>>,
    picked: Vec<usize>,
}

impl TenantFilter {
    pub fn new(tenant: Option<TenantId>, catalog: &Catalog) -> Self {
        let passes = |tenants: &StreamTenants| match (tenant, tenants) {
            (None, _) => Some(true),
            (Some(tenant), _) if !tenants.may_include(tenant) => Some(false),
            (_, StreamTenants::Even { count: 1, .. }) => Some(true),
            _ => None,
        };
        let by_stream = catalog.streams.iter().map(|it| passes(&it.tenants)).collect();
        Self { tenant, by_stream, picked: Vec::new() }
    }

    #[inline(always)]
    pub fn passes(&self, record: Record, catalog: &Catalog) -> bool {
        self.by_stream[record.stream()].unwrap_or_else(|| catalog.tenant_of(record) == self.tenant)
    }

    /// The indices of the records that pass. Which they are cannot be predicted, so there is no branch.
    pub fn pick(
        &mut self,
        records: &[Record],
        catalog: &Catalog,
    ) -> impl ExactSizeIterator<Item = usize> + Clone + use<'_> {
        let (mut picked, mut count) = (std::mem::take(&mut self.picked), 0);
        picked.resize(picked.len().max(records.len()), 0);
        for (index, &record) in records.iter().enumerate() {
            picked[count] = index;
            count += usize::from(self.passes(record, catalog));
        }
        self.picked = picked;
        self.picked[..count].iter().copied()
    }
}
