//! Puts a block's handlings in order. `spare` is empty before and after.

use crate::sim::consume::Handling;

pub fn sort_by_time(handlings: &mut Vec<Handling>, spare: &mut Vec<Handling>) {
    let Some((first, last)) = bounds(handlings, |it| it.at) else { return };
    // Times are spread over the block, so dealing them into about as many spans leaves little to do.
    let span = (last - first) / (4 * handlings.len() as u64);
    let shift = span.checked_ilog2().map_or(0, |it| it + 1);
    let span_of = |handling: &Handling| ((handling.at - first) >> shift) as usize;
    deal(handlings, spare, ((last - first) >> shift) as usize + 1, span_of);
    for together in handlings.chunk_by_mut(|a, b| span_of(a) == span_of(b)) {
        // At one instant the older record goes first, so that a tie is no violation.
        let rank = |&Handling { entry, lane, offset, consumer, .. }: &Handling| {
            (entry.created(), entry.tenant_seq(), entry.order_seq(), lane, offset, consumer)
        };
        together.sort_unstable_by(|a, b| a.at.cmp(&b.at).then_with(|| rank(a).cmp(&rank(b))));
    }
}

/// Each lane's keep their order.
pub fn sort_by_lane(handlings: &mut Vec<Handling>, spare: &mut Vec<Handling>) {
    let Some((first, last)) = bounds(handlings, |it| it.lane.into()) else { return };
    deal(handlings, spare, (last - first) as usize + 1, |it| it.lane as usize - first as usize);
}

fn bounds(handlings: &[Handling], key: impl Fn(&Handling) -> u64) -> Option<(u64, u64)> {
    handlings.iter().map(|it| (key(it), key(it))).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// A counting sort, which moves each of these large items only once.
fn deal(
    handlings: &mut Vec<Handling>,
    spare: &mut Vec<Handling>,
    piles: usize,
    pile_of: impl Fn(&Handling) -> usize,
) {
    let mut starts = vec![0u32; piles + 1];
    handlings.iter().for_each(|handling| starts[pile_of(handling) + 1] += 1);
    (1..piles).for_each(|pile| starts[pile] += starts[pile - 1]);
    spare.resize(handlings.len(), handlings[0]);
    for handling in handlings.drain(..) {
        let start = &mut starts[pile_of(&handling)];
        spare[*start as usize] = handling;
        *start += 1;
    }
    std::mem::swap(handlings, spare);
}
