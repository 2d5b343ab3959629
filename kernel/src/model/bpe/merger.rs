//! This module merges runs of symbols: short ones in `lanes`, and long or sampled ones by `heap`.
//!
//! A long run is merged a window at a time. A sequence of tokens is the answer exactly when every
//! two neighbours in it, merged on their own, come out as they are. So a window may replace the
//! end of what is done whenever both agree on the token at which it starts.

use std::ops::Range;

use super::heap::Heap;
use super::lanes::{self, Lanes};
use super::pairs::Pairs;
use crate::error::{Result, Stop};
use crate::model::token::{NONE, Token};
use crate::model::work::Sampler;
use crate::simd::Level;

/// A window takes at least this many new symbols, if the run has them.
const WINDOW: usize = 1024;
/// A window goes back over this many tokens at its first attempt.
const OVERLAP: usize = 8;

/// The rules are what a merge depends on besides its symbols.
pub struct Rules<'a> {
    pub pairs: &'a Pairs,
    pub no_special: bool,
    pub level: Level,
    pub stop: &'a Stop,
}

#[derive(Default)]
pub struct RunMerger {
    /// These are the runs that `merge` is to take.
    pub runs: Vec<Range<usize>>,
    lanes: Lanes,
    heap: Heap,
    /// These two are the last window before and after merging. A run that repeats itself soon
    /// repeats them.
    given: Vec<u32>,
    window: Vec<Token>,
    /// These are the tokens of a long run so far, each with the place of its first symbol.
    done: Vec<(u32, Token)>,
}

impl RunMerger {
    /// Merges each run in place, and forgets it. A symbol that is absorbed becomes NONE.
    pub fn merge(
        &mut self,
        rules: &Rules,
        mut sampler: Option<&mut Sampler>,
        symbols: &mut [Token],
    ) -> Result<()> {
        let rank = |left, right| rules.pairs.get(left, right, rules.no_special);
        self.lanes.clear();
        for at in 0..self.runs.len() {
            let run = self.runs[at].clone();
            if let Some(sampler) = &mut sampler {
                let skips = || sampler.rng.f64() < sampler.strength;
                self.heap.merge(&mut symbols[run], rank, skips, |_, _, _| rules.stop.check())?;
            } else if run.len() > lanes::WIDTH {
                self.merge_long(&mut symbols[run], rank, rules.stop)?;
            } else if run.len() > 1 {
                self.lanes.push(run);
            }
        }
        self.runs.clear();
        self.lanes.merge(rules.level, rules.pairs, rules.no_special, symbols);
        Ok(())
    }

    fn merge_long(
        &mut self,
        run: &mut [Token],
        rank: impl Fn(u32, u32) -> (u32, u32) + Copy,
        stop: &Stop,
    ) -> Result<()> {
        let Self { heap, given, window, done, .. } = self;
        let (mut reached, mut overlap) = (0, OVERLAP);
        given.clear();
        done.clear();
        while reached < run.len() {
            stop.check()?;
            let kept = done.len().saturating_sub(overlap);
            let from = done.get(kept).map_or(0, |entry| entry.0 as usize);
            let to = run.len().min(reached + WINDOW.max(2 * (reached - from)));
            let (own, ids) = (&run[from..to], run[from..to].iter().map(|symbol| symbol.id));
            if ids.clone().eq(given.iter().copied()) {
                // The same symbols merge in the same way, so only the tokens' positions are new.
                let mut last = own.len() - 1;
                for (at, token) in window.iter_mut().enumerate().rev().filter(|at| at.1.id != NONE)
                {
                    (token.start, token.end, last) =
                        (own[at].start, own[last].end, at.wrapping_sub(1));
                }
            } else {
                given.clear();
                given.extend(ids);
                window.clear();
                window.extend_from_slice(own);
                heap.merge(window, rank, || false, |_, _, _| Ok(()))?;
            }
            if kept > 0 && (window[0].id, window[0].end) != (done[kept].1.id, done[kept].1.end) {
                // The new symbols changed even the window's first token, so it must start further
                // back.
                overlap *= 4;
                continue;
            }
            done.truncate(kept);
            done.extend((from as u32..).zip(window.iter().copied()).filter(|at| at.1.id != NONE));
            (reached, overlap) = (to, OVERLAP);
        }
        run.iter_mut().for_each(|symbol| symbol.id = NONE);
        for &(at, token) in done.iter() {
            run[at as usize] = token;
        }
        Ok(())
    }
}
