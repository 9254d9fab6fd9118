//! A value at each sample time.

/// Stores nothing past its last change, so the many series that stay at zero cost nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Series(Vec<u64>);

impl Series {
    /// The value at sample `index`.
    pub fn at(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or_else(|| self.last())
    }

    /// The value at the end of the run.
    pub fn last(&self) -> u64 {
        self.0.last().copied().unwrap_or(0)
    }

    /// Sets the value from sample `index` on. Samples are recorded in rising order.
    pub fn record(&mut self, index: usize, value: u64) {
        let last = self.last();
        if value != last {
            self.0.resize(index, last);
            self.0.push(value);
        }
    }
}

impl FromIterator<u64> for Series {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut series = Self::default();
        values.into_iter().enumerate().for_each(|(index, value)| series.record(index, value));
        series
    }
}
