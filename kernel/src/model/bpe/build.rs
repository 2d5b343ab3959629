//! This module builds BPE's tables from a vocabulary, when a plan is compiled.
//!
//! Whenever a token forms, in any text, the merges inside it ran as they do on its own text alone.
//! So only the last of those can ever make it, and every other pair that spells it is left out.
//!
//! With the merges (a, b), (b, c), (ab, c) and (a, bc), the text "abc" forms by (ab, c). So (a, bc)
//! is dropped.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashMapExt};

use super::heap::Heap;
use super::pairs::{Merge, Pairs, SPECIAL};
use super::start::neighbour_class;
use crate::error::{Error, Result};
use crate::model::token::{NONE, Token};
use crate::model::trie;
use crate::scan;
use crate::threads::map_in_parallel;

pub struct Input<'a> {
    /// Each symbol has what it matches here, by ID. It is empty for one that matches nothing.
    pub texts: Vec<&'a [u8]>,
    /// This tells whether each symbol is a special token.
    pub special: &'a [bool],
    pub merges: Merges<'a>,
    /// Pieces start from bytes, not characters.
    pub bytes: bool,
    /// A symbol's text may differ from what it covers, so that none can be encoded from its text.
    pub affixed: bool,
    /// A piece that is a token as a whole is given at once.
    pub whole: bool,
    /// The pairs that never merge are kept, as they must be if merges are skipped at random.
    pub complete: bool,
    /// These symbols, which are sorted, are split again if they are left.
    pub undone: &'a [u32],
    /// After that, any neighbours join that spell a token that is formed and not undone.
    pub rejoin: bool,
}

pub enum Merges<'a> {
    Listed(Vec<Merge>),
    /// Any two symbols that spell a third merge, with that one's rank.
    Ranked(&'a [u32]),
}

/// These become the fields of `Bpe` and of its `Start`, which describe them.
pub struct Tables {
    pub pairs: Pairs,
    pub rejoins: Option<Pairs>,
    pub whole: Vec<u64>,
    pub joins: Vec<u64>,
    /// These two are the tables of `scan::Bonds`.
    pub wide_bonds: Vec<u16>,
    pub byte_bonds: Vec<u64>,
    pub undo: Vec<[u32; 3]>,
    /// Each byte has its symbol here, or else each common character does.
    pub first_symbols: Vec<u32>,
    pub whole_chars: Vec<[u32; 2]>,
    pub all_symbols: Vec<u64>,
}

/// Turns pairs of token strings into merges. A result leaves out the right part's `prefix`.
pub fn resolve(
    tokens: &[Option<&str>],
    pairs: &[(&str, &str)],
    prefix: &str,
) -> Result<Vec<Merge>> {
    let mut ids = HashMap::with_capacity(tokens.len());
    ids.extend(tokens.iter().zip(0..).filter_map(|(token, id)| Some(((*token)?, id))));
    let merges = map_in_parallel(pairs.len(), String::new, |joined, rank| {
        let (left, right) = pairs[rank];
        joined.clear();
        joined.extend([left, right.get(prefix.len()..)?]);
        Some(Merge {
            left: *ids.get(left)?,
            right: *ids.get(right)?,
            rank: rank as u32,
            result: *ids.get(&joined[..])?,
        })
    });
    merges.into_iter().enumerate().map(|(rank, merge)| merge.ok_or(Error::BadMerge(rank))).collect()
}

pub fn build(input: Input) -> Result<Tables> {
    let Input { texts, special, .. } = &input;
    let is_special = |id: u32| special.get(id as usize) == Some(&true);
    let entries = || texts.iter().copied().zip(0u32..).filter(|entry| !entry.0.is_empty());
    let only_char = |text: &[u8]| {
        let mut chars = str::from_utf8(text.get(..=4).map_or(text, |_| &[])).ok()?.chars();
        chars.next().filter(|_| chars.next().is_none())
    };
    let is_first =
        |text: &[u8]| if input.bytes { text.len() == 1 } else { only_char(text).is_some() };
    let firsts: HashMap<&[u8], u32> = entries().filter(|entry| is_first(entry.0)).collect();
    let mut first_symbols = vec![NONE; if input.bytes { 256 } else { 0x10000 }];
    for (text, &id) in &firsts {
        let index =
            if input.bytes { text[0] as usize } else { only_char(text).map_or(0, |c| c as usize) };
        if index < first_symbols.len() && (input.bytes || !input.affixed && !is_special(id)) {
            first_symbols[index] = id;
        }
    }

    let mut all = HashMap::new();
    let listed = match &input.merges {
        Merges::Listed(merges) => merges,
        Merges::Ranked(ranks) => &splits(texts, ranks),
    };
    all.reserve(listed.len());
    all.extend(listed.iter().map(|merge| ((merge.left, merge.right), (merge.rank, merge.result))));
    // This merges a token's own text and reports each step. It succeeds if that gives the token.
    let form = |(heap, symbols): &mut (Heap, Vec<Token>),
                id: usize,
                steps: &mut dyn FnMut(Token, Token, u32)| {
        let text = texts[id];
        symbols.clear();
        let mut at = 0;
        while let Some(&lead) = text.get(at) {
            let end = at + if input.bytes { 1 } else { lead.leading_ones().max(1) as usize };
            let symbol = if input.bytes {
                first_symbols[lead as usize]
            } else {
                *firsts.get(text.get(at..end)?)?
            };
            symbols.push(Token::new(Some(symbol).filter(|&symbol| symbol != NONE)?, at..end));
            at = end;
        }
        let rank = |left, right| all.get(&(left, right)).copied().unwrap_or((NONE, NONE));
        let merged = |left, right, rank| {
            steps(left, right, rank);
            Ok(())
        };
        heap.merge(symbols, rank, || false, merged).ok()?;
        symbols
            .first()
            .filter(|only| only.id as usize == id && only.end as usize == text.len())
            .map(|_| ())
    };
    // Where only one pair spells a token, there is nothing to choose. To keep a pair that never
    // merges does no harm, so such a token is taken to form, unless that matters for itself.
    let mut only = vec![(0u8, None); texts.len()];
    for merge in listed {
        let own = &mut only[merge.result as usize];
        *own = (own.0.saturating_add(1), Some(merge));
    }
    let takes_on_trust = !input.whole && input.undone.is_empty() && !input.rejoin;
    let has_text = |id: u32| !texts[id as usize].is_empty();
    // A token has None if it does not form, and otherwise its last merge, if it needs any.
    let formed = map_in_parallel(texts.len(), Default::default, |scratch, id| {
        if let (1, Some(&merge)) = only[id]
            && takes_on_trust
            && [merge.left, merge.right, merge.result].into_iter().all(has_text)
        {
            return Some(Some(merge));
        }
        let mut last = None;
        let mut note = |left: Token, right: Token, rank| {
            last = Some(Merge { left: left.id, right: right.id, rank, result: id as u32 })
        };
        (!input.affixed).then(|| form(scratch, id, &mut note))?.map(|()| last)
    });
    let mut merges: Vec<Merge> = if input.affixed || input.complete {
        all.iter()
            .map(|(&(left, right), &(rank, result))| Merge { left, right, rank, result })
            .collect()
    } else {
        formed.iter().flatten().flatten().copied().collect()
    };

    let mut whole_chars = Vec::new();
    if input.bytes && !input.complete && !input.affixed {
        let conflicts = Conflicts::new(texts, &merges);
        let mut scratch = Default::default();
        whole_chars.resize(0x10000, [NONE; 2]);
        for (text, id) in
            entries().filter(|&(text, id)| (2..=3).contains(&text.len()) && !is_special(id))
        {
            let mut steps = Vec::new();
            if let Some(c) = only_char(text)
                && form(&mut scratch, id as usize, &mut |left, right, rank| {
                    steps.push((left, right, rank))
                })
                .is_some()
            {
                let ends = [text[0], text[text.len() - 1]].map(|byte| first_symbols[byte as usize]);
                whole_chars[c as usize] = conflicts.of_char(id, ends, &steps);
            }
        }
    }
    let mut undo = vec![[0; 3]; if input.undone.is_empty() { 0 } else { texts.len() }];
    for merge in input.undone.iter().filter_map(|&id| *formed.get(id as usize)?.as_ref()?) {
        undo[merge.result as usize] =
            [merge.left, merge.right, texts[merge.left as usize].len() as u32];
    }
    let joins = if input.affixed { Vec::new() } else { joined_bytes(texts, &merges) };
    let table = |merges: &mut [Merge]| {
        merges
            .iter_mut()
            .for_each(|merge| merge.rank |= SPECIAL * u32::from(is_special(merge.result)));
        Pairs::build(merges)
    };
    let is_undone = |id: u32| input.undone.binary_search(&id).is_ok();
    let rejoins = input.rejoin.then(|| {
        let rank = |(last, id): (&Option<Option<Merge>>, u32)| {
            last.flatten().filter(|_| !is_undone(id)).map_or(NONE, |merge| merge.rank)
        };
        table(&mut splits(texts, &formed.iter().zip(0..).map(rank).collect::<Vec<_>>()))
    });
    let unreached =
        |&(_, id): &(&[u8], u32)| input.whole && formed[id as usize].is_none() && !is_undone(id);
    let symbols = entries().filter(|entry| !input.bytes && (input.affixed || is_first(entry.0)));
    let whole: Vec<_> = entries().filter(unreached).collect();
    // A byte with no symbol is dropped, so that others meet which were no neighbours.
    let has_symbols = |bytes: RangeInclusive<usize>| {
        input.bytes && !input.affixed && !first_symbols[bytes].contains(&NONE)
    };
    let (mut wide_bonds, mut byte_bonds) = (Vec::new(), Vec::new());
    if has_symbols(0x80..=0xBF) && has_symbols(0xE3..=0xEF) {
        let sides = |merge: &Merge| (texts[merge.left as usize], texts[merge.right as usize]);
        wide_bonds = scan::wide_bonds(merges.iter().map(sides), whole.iter().map(|entry| entry.0));
    }
    if has_symbols(0..=0xBF) {
        byte_bonds.clone_from(&joins);
        // A token that only a whole piece gives must not be cut.
        for pair in whole.iter().flat_map(|entry| entry.0.windows(2)) {
            let pair = usize::from(pair[0]) << 8 | usize::from(pair[1]);
            byte_bonds[pair / 64] |= 1 << (pair % 64);
        }
    }
    let mut pairs = table(&mut merges)?;
    if input.bytes {
        pairs = pairs.with_grid(first_symbols.iter().copied().min().unwrap_or(0));
    }
    Ok(Tables {
        wide_bonds,
        byte_bonds,
        pairs,
        rejoins: rejoins.transpose()?,
        whole: trie::build(whole, is_special),
        all_symbols: trie::build(symbols.collect(), is_special),
        joins,
        undo,
        first_symbols,
        whole_chars,
    })
}

/// Lists every way to spell a symbol that has a rank as two others.
fn splits(texts: &[&[u8]], ranks: &[u32]) -> Vec<Merge> {
    let ids: HashMap<&[u8], u32> = texts.iter().copied().zip(0..).collect();
    let of_symbol = |(): &mut (), id: usize| {
        let text = texts[id];
        let split = |at| {
            Some(Merge {
                left: *ids.get(&text[..at])?,
                right: *ids.get(&text[at..])?,
                rank: *ranks.get(id).filter(|&&rank| rank != NONE)?,
                result: id as u32,
            })
        };
        (1..text.len()).filter_map(split).collect::<Vec<_>>()
    };
    map_in_parallel(texts.len(), || (), of_symbol).concat()
}

/// Sets a bit for each pair of bytes that meet where some merge joins its two symbols.
fn joined_bytes(texts: &[&[u8]], merges: &[Merge]) -> Vec<u64> {
    let mut joins = vec![0; 1024];
    for merge in merges {
        if let (Some(&last), Some(&first)) =
            (texts[merge.left as usize].last(), texts[merge.right as usize].first())
        {
            let pair = usize::from(last) << 8 | usize::from(first);
            joins[pair / 64] |= 1 << (pair % 64);
        }
    }
    joins
}

/// Conflicts are the merges that could keep a character's bytes from becoming one symbol first.
struct Conflicts {
    /// A short symbol has here the lowest rank at which it merges with each class of neighbour.
    ranks: HashMap<u32, [u32; 32]>,
}

impl Conflicts {
    fn new(texts: &[&[u8]], merges: &[Merge]) -> Self {
        let mut ranks = HashMap::new();
        for merge in merges {
            let (left, right) = (texts[merge.left as usize], texts[merge.right as usize]);
            let sides = [
                (merge.right, right, neighbour_class(left[left.len() - 1]) & 0xFFFF),
                (merge.left, left, neighbour_class(right[0]) & !0xFFFF),
            ];
            for (id, _, class) in
                sides.into_iter().filter(|side| side.1.len() <= 3 && !side.1.is_ascii())
            {
                let lowest = &mut ranks.entry(id).or_insert([NONE; 32])[class.ilog2() as usize];
                *lowest = merge.rank.min(*lowest);
            }
        }
        Self { ranks }
    }

    /// Gives the classes of neighbour with which `symbol` merges at `rank` or below.
    fn classes(&self, symbol: u32, rank: u32) -> u32 {
        let ranks = self.ranks.get(&symbol).into_iter().flatten();
        ranks
            .enumerate()
            .fold(0, |classes, (class, &lowest)| classes | u32::from(lowest <= rank) << class)
    }

    /// Gives a character's entry in `whole_chars`. It may start whole if nothing takes its outer
    /// symbols while its own `steps` wait, and nothing could use it before they are done. There are
    /// at most two steps.
    fn of_char(
        &self,
        id: u32,
        [mut first, mut last]: [u32; 2],
        steps: &[(Token, Token, u32)],
    ) -> [u32; 2] {
        let mut conflicts = 0;
        for (index, &(_, _, rank)) in steps.iter().enumerate() {
            if index + 1 == steps.len() {
                (first, last) = (steps[index].0.id, steps[index].1.id);
            }
            conflicts |= self.classes(first, rank) & 0xFFFF | self.classes(last, rank) & !0xFFFF;
            if self.classes(id, rank) != 0 {
                return [NONE; 2];
            }
        }
        [id, conflicts]
    }
}
