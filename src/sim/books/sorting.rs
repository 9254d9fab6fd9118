//! Puts a block's handlings in time order.

use crate::sim::consume::Handling;

/// `spare` is empty before and after.
pub fn sort_by_time(handlings: &mut Vec<Handling>, spare: &mut Vec<Handling>) {
    let Some(&any) = handlings.first() else { return };
    // Times are spread over the block, so dealing them into about as many spans leaves little to do.
    let (first, last) = handlings
        .iter()
        .fold((any.at, any.at), |(low, high), it| (low.min(it.at), high.max(it.at)));
    let shift =
        ((last - first) / (4 * handlings.len() as u64)).checked_ilog2().map_or(0, |it| it + 1);
    let span_of = |handling: &Handling| ((handling.at - first) >> shift) as usize;
    let mut starts = vec![0u32; ((last - first) >> shift) as usize + 2];
    handlings.iter().for_each(|handling| starts[span_of(handling) + 1] += 1);
    (1..starts.len()).for_each(|span| starts[span] += starts[span - 1]);
    spare.resize(handlings.len(), any);
    for handling in handlings.drain(..) {
        let start = &mut starts[span_of(&handling)];
        spare[*start as usize] = handling;
        *start += 1;
    }
    std::mem::swap(handlings, spare);
    for together in handlings.chunk_by_mut(|a, b| span_of(a) == span_of(b)) {
        // At one instant the older record goes first, so that a tie is no violation.
        let rank = |&Handling { entry, lane, offset, consumer, .. }: &Handling| {
            (entry.created(), entry.tenant_seq(), entry.order_seq(), lane, offset, consumer)
        };
        together.sort_unstable_by(|a, b| a.at.cmp(&b.at).then_with(|| rank(a).cmp(&rank(b))));
    }
}
