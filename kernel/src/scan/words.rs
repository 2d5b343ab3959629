//! This module reads the grammars one word at a time, where bit arithmetic cannot tell. It starts
//! from the last start before an uncertain place, and goes on until it lands on a start that the
//! masks found too. From there both agree again.

use super::grammar::*;
use super::window::Window;

/// Corrects the window's starts around each of its uncertain places.
pub fn reread_uncertain(grammar: &Grammar, window: &mut Window) {
    let Window { len, text, tags, starts, uncertain, .. } = window;
    let reader = Reader { grammar, text, tags, len: *len };
    let is_start = |starts: &[u64], at: usize| starts[at / 64] >> (at % 64) & 1 != 0;
    let mut settled = 0;
    for place in uncertain.iter().map(|&place| place as usize) {
        if place < settled || text[place] == b'\'' && reader.contraction(place).is_none() {
            continue;
        }
        // Starts among the blanks just before the place may be wrong too, so reading begins before
        // them.
        let blanks = tags[settled..place].iter().rev().take_while(|&&tag| tag == BLANK).count();
        let mut at = (settled..place - blanks).rfind(|&at| is_start(starts, at)).unwrap_or(settled);
        while at < *len {
            let end = reader.word_end(at).clamp(at + 1, *len);
            (at + 1..end).for_each(|inner| starts[inner / 64] &= !(1 << (inner % 64)));
            at = end;
            if end > place && is_start(starts, end) {
                break;
            }
            starts[end / 64] |= 1 << (end % 64);
        }
        settled = at;
    }
}

/// Finds the window's starts with no masks, for a family whose words are long.
pub fn read_all(grammar: &Grammar, window: &mut Window) {
    let Window { len, text, tags, starts, .. } = window;
    let reader = Reader { grammar, text, tags, len: *len };
    starts.resize(*len / 64 + 1, 0);
    let mut at = 0;
    while at < *len {
        at = reader.word_end(at).clamp(at + 1, *len);
        starts[at / 64] |= 1 << (at % 64);
    }
}

/// A reader's methods are the branches of the patterns. Most take the start of a word and give its
/// end, or None if the branch does not match there.
struct Reader<'a> {
    grammar: &'a Grammar,
    text: &'a [u8],
    tags: &'a [u8],
    len: usize,
}

impl Reader<'_> {
    fn is(&self, at: usize, class: u8) -> bool {
        self.tags[at] & class != 0
    }

    fn run_while(&self, at: usize, test: impl Fn(usize) -> bool) -> usize {
        (at..self.len).find(|&at| !test(at)).unwrap_or(self.len)
    }

    /// Gives the end of the run of `class` that starts at `at`.
    fn run(&self, at: usize, class: u8) -> usize {
        self.run_while(at, |at| self.is(at, class))
    }

    /// Gives the start of the next character.
    fn next(&self, at: usize) -> usize {
        at + (self.text[at].leading_ones() as usize).max(1)
    }

    fn after_plain_space(&self, at: usize) -> usize {
        at + usize::from(self.text[at] == b' ')
    }

    fn contraction(&self, at: usize) -> Option<usize> {
        let any_case = self.grammar.family != Family::Plain;
        let letter =
            |at: usize| if any_case { self.text[at].to_ascii_lowercase() } else { self.text[at] };
        match (self.text[at], letter(at + 1), letter(at + 2)) {
            _ if !self.grammar.contractions => None,
            (b'\'', b's' | b't' | b'm' | b'd', _) => Some(at + 2),
            (b'\'', b'r' | b'v', b'e') | (b'\'', b'l', b'l') => Some(at + 3),
            (b'\'', 0xC5, 0xBF) if any_case => Some(at + 3), // The long s folds to "s".
            _ => None,
        }
    }

    /// Gives the end of the word that starts at `at`, by the first branch that matches.
    fn word_end(&self, at: usize) -> usize {
        if self.is(at, NUMBER) && self.grammar.digits > 0 {
            let digit = |at, _| if self.is(at, NUMBER) { self.next(at) } else { at };
            return (0..self.grammar.digits).fold(at, digit);
        }
        let word = match self.grammar.family {
            Family::Plain => self.contraction(at).or_else(|| self.plain(at)),
            Family::Caseless => self.contraction(at).or_else(|| self.caseless(at)),
            Family::Cased => self.cased(at),
            Family::Staged => self.staged(at),
            Family::Sparse => self.set_apart(at).or_else(|| Some(self.stretch(at))),
        };
        word.unwrap_or_else(|| self.spaces(at))
    }

    fn plain(&self, at: usize) -> Option<usize> {
        let body = self.after_plain_space(at);
        let class = [LETTER, NUMBER, OTHER]
            .into_iter()
            .find(|class| self.is(body, class & self.grammar.takes_space()))?;
        Some(self.run(body, class))
    }

    /// Tells where the letters start in a word that starts at `at`, after at most one other
    /// character.
    fn letters(&self, at: usize) -> Option<usize> {
        let body = if self.is(at, BLANK | OTHER) { self.next(at) } else { at };
        self.is(body, LETTER).then_some(body)
    }

    /// Matches an optional space, a run of symbols, and then any of the bytes in `tail`.
    fn symbols(&self, at: usize, class: u8, tail: &[u8]) -> Option<usize> {
        let body = Some(self.after_plain_space(at)).filter(|&body| self.is(body, OTHER))?;
        Some(self.run_while(self.run(body, class), |at| tail.contains(&self.text[at])))
    }

    fn caseless(&self, at: usize) -> Option<usize> {
        self.letters(at)
            .map(|body| self.run(body, LETTER))
            .or_else(|| self.symbols(at, OTHER, b"\r\n"))
    }

    fn cased(&self, at: usize) -> Option<usize> {
        let Some(body) = self.letters(at) else { return self.symbols(at, OTHER | APART, b"\r\n/") };
        let capitals = self.run(body, UPPER);
        let end = if self.is(capitals, LOWER) {
            self.run(capitals, LOWER)
        } else {
            // The pattern backs up to the last caseless letter, if there is one.
            (body..capitals).rfind(|&at| self.is(at, LOWER)).map_or(capitals, |last| last + 1)
        };
        Some(self.contraction(end).unwrap_or(end))
    }

    fn staged(&self, at: usize) -> Option<usize> {
        let is = |i: usize, class| self.is(i, class) && self.is(i, APART) == self.is(at, APART);
        let unmatched = |i| is(i, ODD) && !is(i, LETTER | OTHER);
        if self.text[at].is_ascii_punctuation() && self.text[at + 1].is_ascii_alphabetic() {
            return Some(self.run_while(at + 1, |i| self.text[i].is_ascii_alphabetic()));
        }
        let body = if is(at, BLANK) || unmatched(at) { self.next(at) } else { at };
        if is(body, LETTER) {
            return Some(self.run_while(body, |i| is(i, LETTER)));
        }
        if is(self.after_plain_space(at), OTHER) {
            let symbols = self.run_while(self.after_plain_space(at), |i| is(i, OTHER));
            return Some(self.run_while(symbols, |i| is(i, NEWLINE)));
        }
        let is_lead = |i: usize| self.text[i].leading_ones() != 1;
        unmatched(at).then(|| {
            self.run_while(at, |i| unmatched(i) && !(is_lead(i) && is(self.next(i), LETTER)))
        })
    }

    /// Matches two or more symbols, or spaces that no word needs.
    fn set_apart(&self, at: usize) -> Option<usize> {
        let body = self.after_plain_space(at);
        if self.is(body, OTHER) && self.is(self.next(body), OTHER) {
            return self.symbols(at, OTHER, b"\r\n/");
        }
        let end = self.run_while(at, |at| self.text[at] == b' ');
        Some(end.saturating_sub(usize::from(self.is(end, !SPACE)))).filter(|&end| end > at)
    }

    /// Matches everything up to the next number, or the next word that is set apart.
    fn stretch(&self, at: usize) -> usize {
        self.run_while(at + 1, |at| {
            let by_letter = (self.tags[at] | self.tags[at + 1]) & LETTER != 0;
            let inside = self.text[at].leading_ones() == 1;
            !self.is(at, NUMBER) && (by_letter || inside || self.set_apart(at).is_none())
        })
    }

    /// Matches white space, which is every pattern's last branch.
    fn spaces(&self, at: usize) -> usize {
        let end = self.run(at, SPACE);
        if self.grammar.whole_ending && end == self.len {
            return end;
        }
        if self.grammar.family != Family::Plain
            && let Some(newline) = (at..end).rfind(|&at| self.is(at, NEWLINE))
        {
            return newline + 1;
        }
        let split_off = self.grammar.family == Family::Staged && self.is(end, APART);
        let last = (at + 1..end).rfind(|&at| self.text[at].leading_ones() != 1);
        last.filter(|_| self.is(end, self.grammar.takes_space()) && !split_off).unwrap_or(end)
    }
}
