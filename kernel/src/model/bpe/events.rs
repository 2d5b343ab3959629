//! This is BPE with deletions. Merges and deletions form one numbered list of events. Each has one
//! turn, at which it applies everywhere from left to right. A deletion breaks a token back into the
//! symbols that it started from.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::pairs::{Merge, SPECIAL};
use crate::error::{Result, Stop};
use crate::memory::Array;
use crate::model::token::{NONE, Token};
use crate::model::work::Sampler;

pub struct Events {
    /// The events are sorted by pair, then by rank, which is the event's number. A deletion has
    /// NONE on its right.
    list: Array<Merge>,
    first_of_pair: HashMap<(u32, u32), usize>,
}

#[derive(Default)]
pub struct Scratch {
    /// These are the symbols before any merge, which a deletion puts back.
    originals: Vec<Token>,
    /// Each symbol that is not absorbed has the places of those before and after it.
    links: Vec<(u32, u32)>,
    /// Each entry is an event's number and a place. It is checked again when it comes up.
    due: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Events {
    pub fn new(list: Array<Merge>) -> Self {
        let pairs =
            list.iter().enumerate().rev().map(|(at, merge)| ((merge.left, merge.right), at));
        Self { first_of_pair: pairs.collect(), list }
    }

    /// Gives the number and result of the pair's first event from `from` on.
    fn next(&self, pair: (u32, u32), from: u32, no_special: bool) -> Option<(u32, u32)> {
        let own = self.list[*self.first_of_pair.get(&pair)?..].iter();
        own.take_while(|event| (event.left, event.right) == pair)
            .filter(|event| !no_special || event.rank & SPECIAL == 0)
            .map(|event| (event.rank & !SPECIAL, event.result))
            .find(|event| event.0 >= from)
    }

    /// Merges `symbols` in place: one that is absorbed becomes NONE.
    pub fn replay(
        &self,
        symbols: &mut [Token],
        no_special: bool,
        mut sampler: Option<&mut Sampler>,
        stop: &Stop,
        Scratch { originals, links, due }: &mut Scratch,
    ) -> Result<()> {
        let count = symbols.len() as u32;
        originals.clear();
        originals.extend_from_slice(symbols);
        links.clear();
        links.extend((0..count).map(|at| (at.wrapping_sub(1), at + 1)));
        due.clear();
        // The next merge with the following symbol, and the next deletion.
        let events = |symbols: &[Token], links: &[(u32, u32)], at: u32, from: u32| {
            let (id, following) = (symbols[at as usize].id, links[at as usize].1);
            let right = symbols.get(following as usize);
            let merge = right.and_then(|right| self.next((id, right.id), from, no_special));
            [merge, self.next((id, NONE), from, false)]
        };
        let (mut changed, mut now) = (0..count, 0);
        loop {
            // The symbols that the last event touched queue their next events. At first that is all
            // of them.
            let mut at = changed.start;
            while at < changed.end {
                let own = events(symbols, links, at, now).into_iter().flatten();
                due.extend(own.map(|event| Reverse((event.0, at))));
                at = links[at as usize].1;
            }
            let Some(Reverse((number, at))) = due.pop() else { return Ok(()) };
            while due.peek() == Some(&Reverse((number, at))) {
                due.pop();
            }
            stop.check()?;
            let (previous, following) = links[at as usize];
            let [merge, deletion] = events(symbols, links, at, number)
                .map(|event| event.filter(|event| event.0 == number));
            let skips = |sampler: &mut &mut Sampler| sampler.rng.f64() < sampler.strength;
            let (last, end) = if deletion.is_some() {
                for at in at..following {
                    symbols[at as usize] = originals[at as usize];
                    links[at as usize] = (at.wrapping_sub(1), at + 1);
                }
                (following - 1, following)
            } else if let Some((_, result)) = merge
                && !sampler.as_mut().is_some_and(skips)
            {
                (symbols[at as usize].id, symbols[following as usize].id) = (result, NONE);
                symbols[at as usize].end = symbols[following as usize].end;
                (at, links[following as usize].1)
            } else {
                changed = 0..0;
                continue;
            };
            (links[at as usize].0, links[last as usize].1) = (previous, end);
            if let Some(link) = links.get_mut(end as usize) {
                link.0 = last;
            }
            (changed, now) = (at.min(previous)..end, number + 1);
        }
    }
}
