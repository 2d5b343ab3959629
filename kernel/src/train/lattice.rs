//! The lattice holds every way to cut counted words into the tokens of a vocabulary that shrinks.
//!
//! The tokens that start at one place are prefixes of one another. So each place holds only its
//! longest, each token links to its own longest prefix, and no text is looked at after the start.
//! If "the" links to "th" and that to "t", then a place that holds "the" has all three.

use super::rows::Rows;
use super::tasks::{Poll, run_tasks};
use crate::error::{Error, Result};
use crate::model::trie::{self, Trie};

const MOST_TOKENS: usize = (1 << 23) - 1;
const NONE: u32 = MOST_TOKENS as u32;
const ROWS_PER_TASK: usize = 512;

#[derive(Clone, Copy)]
struct Token {
    score: f32,
    /// This is its longest proper prefix, above eight bits for its length in characters.
    link: u32,
}

/// This holds the longest token at each character of some texts.
struct Places {
    longest: Vec<u32>,
    bounds: Vec<usize>,
}

impl Places {
    fn new(texts: Rows<u8>, trie: &Trie, poll: Poll) -> Result<Self> {
        let (mut longest, mut bounds) = (Vec::new(), vec![0]);
        for row in 0..texts.len() {
            let text = texts.text(row);
            for (at, c) in text.char_indices() {
                let mut found = trie.prefixes(trie.root(), &text.as_bytes()[at..], false);
                let single = found.next().filter(|first| first.0 == c.len_utf8());
                let single = single.ok_or(Error::BadPlan("alphabet"))?;
                longest.push(found.last().unwrap_or(single).1);
            }
            bounds.push(longest.len());
            if row % ROWS_PER_TASK == 0 {
                poll()?;
            }
        }
        Ok(Self { longest, bounds })
    }

    fn get(&self, row: usize) -> &[u32] {
        &self.longest[self.bounds[row]..self.bounds[row + 1]]
    }
}

/// This is one thread's counts and working memory.
#[derive(Default)]
struct Work {
    counts: Vec<u64>,
    /// Each place has the score of the rest of the word, and its first token or the end of its
    /// edges.
    rest: Vec<(f64, u32)>,
    /// Each token at each place, from the last place on, has its ID, its length and its likelihood.
    edges: Vec<(u32, u32, f64)>,
    /// So much of the word's weight passes through each place.
    flow: Vec<f64>,
}

pub struct Lattice {
    tokens: Vec<Token>,
    words: Places,
    weights: Vec<u64>,
    /// These are the tokens' own texts.
    spellings: Places,
    threads: usize,
}

impl Lattice {
    /// Makes the lattice. The tokens must be distinct, and each character of a word or of a token
    /// must be one.
    pub fn new(
        (words, weights): (Rows<u8>, &[u64]),
        tokens: Rows<u8>,
        threads: usize,
        poll: Poll,
    ) -> Result<Self> {
        if tokens.len() > MOST_TOKENS {
            return Err(Error::TooLong);
        }
        let entries = (0..tokens.len()).map(|id| (tokens.get(id), id as u32));
        let trie = Trie(trie::build(entries.collect(), |_| false).into());
        let spellings = Places::new(tokens, &trie, poll)?;
        let link = |id: usize| {
            let len = u8::try_from(spellings.get(id).len()).ok().filter(|&len| len > 0);
            let shorter = tokens.get(id).split_last().map_or(&[][..], |split| split.1);
            let prefix = trie.prefixes(trie.root(), shorter, false).last();
            let len = u32::from(len.ok_or(Error::BadPlan("pieces"))?);
            Ok(Token { score: 0.0, link: prefix.map_or(NONE, |found| found.1) << 8 | len })
        };
        let tokens = (0..tokens.len()).map(link).collect::<Result<_>>()?;
        let words = Places::new(words, &trie, poll)?;
        Ok(Self { tokens, words, weights: weights.to_vec(), spellings, threads })
    }

    /// Sets each token's log-probability.
    pub fn score(&mut self, scores: &[f64]) -> Result<()> {
        if scores.len() != self.tokens.len() || !scores.iter().all(|score| score.abs() < 1e30) {
            return Err(Error::BadPlan("scores"));
        }
        self.tokens.iter_mut().zip(scores).for_each(|(token, &score)| token.score = score as f32);
        Ok(())
    }

    /// Gives the ID, length and score of `longest` and of each token that it starts with.
    #[inline(always)]
    fn starting(&self, longest: u32) -> impl Iterator<Item = (u32, usize, f64)> {
        let mut next = longest;
        std::iter::from_fn(move || {
            let (id, token) = (next, self.tokens.get(next as usize)?);
            next = token.link >> 8;
            Some((id, usize::from(token.link as u8), token.score.into()))
        })
    }

    /// Runs `add` for every word, on all threads, and sums the threads' counts.
    fn count(&self, poll: Poll, add: impl Fn(usize, &mut Work) + Sync) -> Result<Vec<u64>> {
        let (rows, tokens) = (self.weights.len(), self.tokens.len());
        let mut works: Vec<_> = (0..self.threads).map(|_| Work::default()).collect();
        let done = run_tasks(rows.div_ceil(ROWS_PER_TASK), &mut works, poll, |work, task| {
            work.counts.resize(tokens, 0);
            (task * ROWS_PER_TASK..rows).take(ROWS_PER_TASK).for_each(|row| add(row, work));
            Ok(())
        });
        done.map_err(|failure| failure.1)?;
        let mut counts = vec![0; tokens];
        for work in works {
            counts.iter_mut().zip(work.counts).for_each(|(sum, count)| *sum += count);
        }
        Ok(counts)
    }

    /// Gives each token's expected count, over all the ways to cut the words. A word's weight
    /// enters at its start, and at each place divides among the edges by their probability.
    pub fn expected(&self, poll: Poll) -> Result<Vec<f64>> {
        // The sums are in fixed point, so that their order is no matter.
        let lengths = self.words.bounds.windows(2).map(|bounds| (bounds[1] - bounds[0]) as u128);
        let most: u128 = lengths.zip(&self.weights).map(|(len, &n)| len * u128::from(n)).sum();
        let unit = 2f64.powi(61 - most.max(1).ilog2() as i32);
        let counts = self.count(poll, |row, work| {
            self.weigh(self.words.get(row), work);
            let Work { counts, rest, edges, flow } = work;
            flow.clear();
            flow.resize(rest.len(), 0.0);
            flow[0] = self.weights[row] as f64 * unit;
            for (at, ends) in rest.windows(2).enumerate() {
                let arrived = flow[at];
                for &(id, len, share) in &edges[ends[1].1 as usize..ends[0].1 as usize] {
                    counts[id as usize] += (arrived * share) as i64 as u64;
                    flow[at + len as usize] += arrived * share;
                }
            }
        })?;
        Ok(counts.into_iter().map(|count| count as f64 / unit).collect())
    }

    /// Gives each edge its probability among those that leave the same place.
    #[inline(always)]
    fn weigh(&self, word: &[u32], Work { rest, edges, .. }: &mut Work) {
        rest.clear();
        rest.resize(word.len() + 1, (0.0, 0));
        edges.clear();
        for (at, &longest) in word.iter().enumerate().rev() {
            let (first, mut best, mut sum) = (edges.len(), f64::MIN, 0.0);
            for (id, len, score) in self.starting(longest) {
                let score = score + rest[at + len].0;
                best = best.max(score);
                edges.push((id, len as u32, score));
            }
            for edge in &mut edges[first..] {
                edge.2 = ((edge.2 - best) as f32).exp().into();
                sum += edge.2;
            }
            let scale = sum.recip();
            edges[first..].iter_mut().for_each(|edge| edge.2 *= scale);
            rest[at] = (best + f64::from((sum as f32).ln()), edges.len() as u32);
        }
    }

    /// Visits the tokens of the best way to cut `word` without the token `excluded`.
    #[inline(always)]
    fn best_path(
        &self,
        word: &[u32],
        excluded: u32,
        rest: &mut Vec<(f64, u32)>,
        mut visit: impl FnMut(u32),
    ) {
        rest.clear();
        rest.resize(word.len(), (f64::NEG_INFINITY, NONE));
        rest.push((0.0, NONE));
        for (at, &longest) in word.iter().enumerate().rev() {
            for (id, len, score) in self.starting(longest).filter(|edge| edge.0 != excluded) {
                if score + rest[at + len].0 > rest[at].0 {
                    rest[at] = (score + rest[at + len].0, id);
                }
            }
        }
        let mut at = 0;
        while let Some((id, len, _)) = self.starting(rest[at].1).next() {
            visit(id);
            at += len;
        }
    }

    /// Gives each token's count when every word is cut in its best way.
    pub fn used(&self, poll: Poll) -> Result<Vec<u64>> {
        self.count(poll, |row, Work { counts, rest, .. }| {
            let add = |id: u32| counts[id as usize] += self.weights[row];
            self.best_path(self.words.get(row), NONE, rest, add);
        })
    }

    /// Gives the tokens that would best stand in for each of `wanted`, end to end, and the rows'
    /// bounds.
    pub fn substitutes(&self, wanted: &[u32], poll: Poll) -> Result<(Vec<u32>, Vec<i64>)> {
        let (mut ids, mut bounds, mut rest) = (Vec::new(), vec![0], Vec::new());
        for some in wanted.chunks(ROWS_PER_TASK) {
            for &id in some {
                self.tokens.get(id as usize).ok_or(Error::BadPlan("pieces"))?;
                self.best_path(self.spellings.get(id as usize), id, &mut rest, |id| ids.push(id));
                bounds.push(ids.len() as i64);
            }
            poll()?;
        }
        Ok((ids, bounds))
    }

    /// Drops the other tokens, and numbers the kept ones afresh. Single characters must be kept.
    pub fn keep(&mut self, kept: &[bool]) -> Result<()> {
        let is_lost = |(token, &kept): (&Token, &bool)| !kept && token.link >> 8 == NONE;
        if kept.len() != self.tokens.len() || self.tokens.iter().zip(kept).any(is_lost) {
            return Err(Error::BadPlan("kept"));
        }
        let ids: Vec<usize> = (0..kept.len()).filter(|&id| kept[id]).collect();
        let mut new_ids = vec![NONE; kept.len()];
        ids.iter().enumerate().for_each(|(new, &old)| new_ids[old] = new as u32);
        // Whatever led to a dropped token now leads to its longest prefix that is kept.
        for id in (0..kept.len()).filter(|&id| !kept[id]) {
            let mut prefixes = self.starting(id as u32).map(|edge| new_ids[edge.0 as usize]);
            new_ids[id] = prefixes.find(|&new_id| new_id != NONE).unwrap_or(NONE);
        }
        let new_id = |id: u32| new_ids.get(id as usize).copied().unwrap_or(NONE);
        self.words.longest.iter_mut().for_each(|id| *id = new_id(*id));
        let mut spellings = Places { longest: Vec::new(), bounds: vec![0] };
        for (new, &old) in ids.iter().enumerate() {
            spellings.longest.extend(self.spellings.get(old).iter().map(|&id| new_id(id)));
            spellings.bounds.push(spellings.longest.len());
            let Token { score, link } = self.tokens[old];
            self.tokens[new] = Token { score, link: new_id(link >> 8) << 8 | link & 0xFF };
        }
        self.tokens.truncate(ids.len());
        self.spellings = spellings;
        Ok(())
    }
}
