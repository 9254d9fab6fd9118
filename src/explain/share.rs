//! Max-min fair sharing: every claim grows alike until it is met or a capacity that it uses is full.

/// Marks a place in [`Claim::uses`] that holds nothing.
pub const UNUSED: (usize, f64) = (0, 0.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    /// The rate that would satisfy it. May be infinite.
    pub wanted: f64,
    /// Its rate grows in inverse proportion to this.
    pub size: f64,
    /// (capacity's index, how much of it each unit of rate takes).
    pub uses: [(usize, f64); 4],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub rate: f64,
    /// The capacity that kept it from getting what it wanted.
    pub held_by: Option<usize>,
}

/// Keeps its buffers, since it is called for every step of the arithmetic.
#[derive(Default)]
pub struct Sharer {
    grants: Vec<Grant>,
    open: Vec<usize>,
    tanks: Vec<Tank>,
}

#[derive(Clone, Copy)]
struct Tank {
    left: f64,
    demand: f64,
    /// The common level at which the open claims would fill it.
    level: f64,
    /// Whether none of its open claims is held lower by something else.
    is_tight: bool,
}

impl Claim {
    fn used(&self) -> impl Iterator<Item = (usize, f64)> {
        self.uses.into_iter().filter(|&(_, amount)| amount > 0.0)
    }

    /// The lowest level at which something stops it, and which capacity that is.
    fn ceiling(&self, tanks: &[Tank]) -> (f64, Option<usize>) {
        // Rounding must not make an exact fit look like an overload.
        let met = (self.wanted * self.size * (1.0 - 1e-12), None);
        let levels = self.used().map(|(index, _)| (tanks[index].level, Some(index)));
        levels.fold(met, |lowest, level| if level.0 < lowest.0 { level } else { lowest })
    }
}

impl Sharer {
    /// Each claim's grant. A claim that wants no end of it must use some capacity.
    pub fn share(&mut self, claims: &[Claim], capacities: &[f64]) -> &[Grant] {
        let Sharer { grants, open, tanks } = self;
        let full = |&left: &f64| Tank { left, demand: 0.0, level: 0.0, is_tight: true };
        tanks.clear();
        tanks.extend(capacities.iter().map(full));
        grants.resize(claims.len(), Grant { rate: 0.0, held_by: None });
        open.clear();
        open.extend(0..claims.len());
        while !open.is_empty() {
            for claim in open.iter().map(|&index| &claims[index]) {
                claim.used().for_each(|(tank, amount)| tanks[tank].demand += amount / claim.size);
            }
            for tank in tanks.iter_mut() {
                tank.level = tank.left.max(0.0) / std::mem::take(&mut tank.demand);
                tank.is_tight = true;
            }
            for claim in open.iter().map(|&index| &claims[index]) {
                let (ceiling, _) = claim.ceiling(tanks);
                for (tank, _) in claim.used() {
                    tanks[tank].is_tight &= tanks[tank].level <= ceiling;
                }
            }
            open.retain(|&index| {
                let claim = &claims[index];
                let (level, held_by) = claim.ceiling(tanks);
                let settles =
                    |&(tank, _): &(usize, f64)| tanks[tank].is_tight && tanks[tank].level <= level;
                grants[index] = match (held_by, claim.used().find(settles)) {
                    (None, _) => Grant { rate: claim.wanted, held_by },
                    (_, Some((tank, _))) => Grant { rate: level / claim.size, held_by: Some(tank) },
                    _ => return true,
                };
                claim
                    .used()
                    .for_each(|(tank, amount)| tanks[tank].left -= amount * grants[index].rate);
                false
            });
        }
        grants
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(wanted: f64, size: f64, capacities: &[usize]) -> Claim {
        let mut uses = [UNUSED; 4];
        uses.iter_mut().zip(capacities).for_each(|(place, &index)| *place = (index, 1.0));
        Claim { wanted, size, uses }
    }

    fn share(claims: &[Claim], capacities: &[f64]) -> Vec<(f64, Option<usize>)> {
        let mut sharer = Sharer::default();
        let grants = sharer.share(claims, capacities);
        grants.iter().map(|grant| (grant.rate.round(), grant.held_by)).collect()
    }

    #[test]
    fn small_claims_are_met_and_the_others_share_by_size() {
        let claims = [claim(10.0, 1.0, &[0]), claim(500.0, 1.0, &[0]), claim(500.0, 2.0, &[0])];
        assert_eq!(share(&claims, &[100.0]), [(10.0, None), (60.0, Some(0)), (30.0, Some(0))]);
    }

    #[test]
    fn what_one_cannot_use_goes_to_the_others() {
        let claims = [claim(f64::INFINITY, 1.0, &[0, 2]), claim(f64::INFINITY, 1.0, &[1, 2])];
        assert_eq!(share(&claims, &[20.0, 90.0, 100.0]), [(20.0, Some(0)), (80.0, Some(2))]);
    }
}
