//! This module merges one run of any length, in `n log n` time.
//!
//! The symbols form a linked list, and their pairs wait in a priority queue. An entry is the rank
//! above the position, so the least is the lowest rank and of those the leftmost. Entries are never
//! removed: one whose rank is no longer its position's is passed over when it comes up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::error::Result;
use crate::model::token::{NONE, Token};

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
    /// The rank and the result are those of the pair that starts here.
    rank: u32,
    result: u32,
}

#[derive(Default)]
pub struct Heap {
    links: Vec<Link>,
    /// The first pairs are sorted once, with the least last. Only pairs that merges create need a
    /// heap.
    first: Vec<Reverse<u64>>,
    later: BinaryHeap<Reverse<u64>>,
    skipped: Vec<Reverse<u64>>,
}

impl Heap {
    /// Merges `symbols` in place: one that is absorbed becomes NONE. `rank` gives a pair's rank
    /// and result, and `merged` hears of each merge's two parts and rank. A pair at which `skips`
    /// says so is set aside, and returns after the next one at which it does not.
    pub fn merge(
        &mut self,
        symbols: &mut [Token],
        rank: impl Fn(u32, u32) -> (u32, u32),
        mut skips: impl FnMut() -> bool,
        mut merged: impl FnMut(Token, Token, u32) -> Result<()>,
    ) -> Result<()> {
        let Self { links, first, later, skipped } = self;
        let entry = |link: &Link, at: usize| {
            (link.rank != NONE).then_some(Reverse(u64::from(link.rank) << 32 | at as u64))
        };
        let pair = |symbols: &[Token], at: usize, next: u32| {
            symbols.get(next as usize).map_or((NONE, NONE), |right| rank(symbols[at].id, right.id))
        };
        links.clear();
        first.clear();
        later.clear();
        skipped.clear();
        links.extend((0..symbols.len() as u32).map(|at| {
            let (rank, result) = pair(symbols, at as usize, at + 1);
            Link { previous: at.wrapping_sub(1), next: at + 1, rank, result }
        }));
        first.extend(links.iter().enumerate().filter_map(|(at, link)| entry(link, at)));
        first.sort_unstable();
        while let Some(Reverse(least)) =
            if first.last() > later.peek() { first.pop() } else { later.pop() }
        {
            if skips() {
                skipped.push(Reverse(least));
                continue;
            }
            if !skipped.is_empty() {
                later.extend(skipped.drain(..));
            }
            let at = least as u32 as usize;
            let link = links[at];
            if link.rank != (least >> 32) as u32 {
                continue;
            }
            let absorbed = link.next as usize;
            merged(symbols[at], symbols[absorbed], link.rank)?;
            (symbols[at].id, symbols[at].end, symbols[absorbed].id) =
                (link.result, symbols[absorbed].end, NONE);
            let next = links[absorbed].next;
            (links[at].next, links[absorbed].rank) = (next, NONE);
            if let Some(following) = links.get_mut(next as usize) {
                following.previous = at as u32;
            }
            for at in [link.previous as usize, at].into_iter().filter(|&at| at < symbols.len()) {
                let link = &mut links[at];
                (link.rank, link.result) = pair(symbols, at, link.next);
                later.extend(entry(link, at));
            }
        }
        Ok(())
    }
}
