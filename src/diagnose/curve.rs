//! A quantity sampled over time, and the straight stretches that it falls into.

/// (seconds, value), in rising time.
#[derive(Clone, Debug, Default)]
pub struct Curve(Vec<(f64, f64)>);

impl Curve {
    /// Of several points at one time, the first is kept.
    pub fn new(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let mut points: Vec<_> = points.into_iter().collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.dedup_by_key(|point| point.0);
        Self(points)
    }

    /// Adds the points of `other` at the times that this curve lacks.
    pub fn fill(&mut self, other: impl IntoIterator<Item = (f64, f64)>) {
        let known = self.0.len().saturating_sub(1);
        self.0.extend(other);
        // Points mostly come in order, and then need no sorting.
        if !self.0[known..].is_sorted_by(|a, b| a.0 < b.0) {
            *self = Self::new(std::mem::take(&mut self.0));
        }
    }

    pub fn points(&self) -> &[(f64, f64)] {
        &self.0
    }

    pub fn last(&self) -> Option<f64> {
        self.0.last().map(|point| point.1)
    }

    /// The value at `time`, on a straight line between samples. Absent outside them.
    pub fn at(&self, time: f64) -> Option<f64> {
        let next = self.0.partition_point(|point| point.0 < time);
        let after = *self.0.get(next)?;
        if after.0 == time {
            return Some(after.1);
        }
        Some(on_chord(self.0[next.checked_sub(1)?], after, time))
    }

    /// Like [`Curve::at`], but level before the first sample and after the last.
    pub fn held_at(&self, time: f64) -> Option<f64> {
        self.at(time.clamp(self.0.first()?.0, self.0.last()?.0))
    }

    /// The part from `time` on.
    pub fn since(&self, time: f64) -> Self {
        let later = self.0.iter().copied().filter(|point| point.0 > time);
        Self(self.at(time).map(|value| (time, value)).into_iter().chain(later).collect())
    }

    /// The part from one time to another.
    pub fn between(&self, from: f64, to: f64) -> Self {
        let end = |time: f64| self.at(time).map(|value| (time, value)).filter(|_| from <= to);
        let within = self.0.iter().copied().filter(|point| from < point.0 && point.0 < to);
        Self::new(end(from).into_iter().chain(within).chain(end(to)))
    }

    /// The times of the first sample and the last.
    pub fn ends(&self) -> Option<(f64, f64)> {
        Some((self.0.first()?.0, self.0.last()?.0))
    }

    /// The index of each sample that is higher than the one before.
    pub fn rises(&self) -> Vec<usize> {
        (1..self.0.len()).filter(|&index| self.0[index].1 > self.0[index - 1].1).collect()
    }

    /// Of the longest time without a change, the seconds that it lasted at least and at most.
    pub fn longest_level(&self) -> (f64, f64) {
        let (mut start, mut longest) = (0, (0.0, 0.0));
        for level in self.0.chunk_by(|a, b| a.1 == b.1) {
            let end = start + level.len() - 1;
            let around = self.0[(end + 1).min(self.0.len() - 1)].0 - self.0[start.max(1) - 1].0;
            if self.0[end].0 - self.0[start].0 > longest.0 {
                longest = (self.0[end].0 - self.0[start].0, around);
            }
            start = end + 1;
        }
        longest
    }

    /// The furthest that a sample lies off the line from the first to the last.
    pub fn swing(&self) -> f64 {
        let [first, .., last] = self.0[..] else { return 0.0 };
        let off = |point: &(f64, f64)| (point.1 - on_chord(first, last, point.0)).abs();
        self.0.iter().map(off).fold(0.0, f64::max)
    }

    /// Seconds from the first sample to the last.
    pub fn span(&self) -> f64 {
        self.ends().map_or(0.0, |(first, last)| last - first)
    }

    /// Change per second from the first sample to the last.
    pub fn rate(&self) -> Option<f64> {
        let [first, .., last] = self.0[..] else { return None };
        Some((last.1 - first.1) / (last.0 - first.0))
    }

    /// Least-squares change per second, for a level that jitters.
    pub fn slope(&self) -> Option<f64> {
        let [(origin, _), _, ..] = self.0[..] else { return None };
        let mean = self.0.iter().map(|point| point.0 - origin).sum::<f64>() / self.0.len() as f64;
        let centred = self.0.iter().map(|&(time, value)| (time - origin - mean, value));
        let (cross, square) = centred.fold((0.0, 0.0), |(xy, xx), (x, y)| (xy + x * y, xx + x * x));
        Some(cross / square)
    }

    /// The last step down: the time that it was seen, and its size.
    pub fn last_drop(&self) -> Option<(f64, f64)> {
        let step = self.0.windows(2).rfind(|step| step[1].1 < step[0].1)?;
        Some((step[1].0, step[0].1 - step[1].1))
    }

    /// The time since which the value has not changed.
    pub fn level_since(&self) -> Option<f64> {
        let last = self.last()?;
        self.0.iter().rev().take_while(|point| point.1 == last).last().map(|point| point.0)
    }

    /// How far a sample commonly lies off the line between its neighbours. Zero for a few samples,
    /// where jitter cannot be told from a bend.
    pub fn jitter(&self) -> f64 {
        if self.0.len() < 12 {
            return 0.0;
        }
        let off = |three: &[(f64, f64)]| three[1].1 - on_chord(three[0], three[2], three[1].0);
        let mut offs: Vec<f64> = self.0.windows(3).map(|three| off(three).abs()).collect();
        let rank = offs.len() * 2 / 3;
        *offs.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    /// The times at which the curve bends, by Douglas and Peucker's method. A stretch is straight
    /// if it stays within `slack(its change, its seconds)` of its chord, beyond jitter.
    pub fn bends(&self, slack: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        let jitter = 4.0 * self.jitter();
        let mut bends = Vec::new();
        let mut stretches = vec![&self.0[..]];
        while let Some(stretch) = stretches.pop() {
            let &[first, _, .., last] = stretch else { continue };
            let off = |point: &(f64, f64)| (point.1 - on_chord(first, last, point.0)).abs();
            let furthest = (1..stretch.len() - 1)
                .max_by(|&a, &b| off(&stretch[a]).total_cmp(&off(&stretch[b])))
                .unwrap_or(1);
            if off(&stretch[furthest]) > jitter + slack((last.1 - first.1).abs(), last.0 - first.0)
            {
                bends.push(stretch[furthest].0);
                stretches.extend([&stretch[..=furthest], &stretch[furthest..]]);
            }
        }
        bends.sort_by(f64::total_cmp);
        bends
    }

    /// The sum of `curves` at every time that one of them has, each held level outside its samples.
    pub fn sum<'a>(curves: impl Iterator<Item = &'a Curve> + Clone) -> Self {
        let times = Self::new(curves.clone().flat_map(|curve| curve.0.iter().copied()));
        let total = |time| curves.clone().filter_map(|curve| curve.held_at(time)).sum();
        Self(times.0.iter().map(|&(time, _)| (time, total(time))).collect())
    }
}

fn on_chord(from: (f64, f64), to: (f64, f64), time: f64) -> f64 {
    from.1 + (to.1 - from.1) * (time - from.0) / (to.0 - from.0)
}
