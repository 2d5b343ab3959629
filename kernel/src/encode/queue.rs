//! Words that wait to be looked up. They lie end to end, whichever piece or row they came from.

use crate::piece::{Origin, Piece, Span};

// A word's label is the edges of `piece`, and these. It is part of the cache key.
/// The word is the ID of an added token.
pub const ADDED: u16 = 1 << 8;
pub const GUARDED: u16 = 1 << 9;
pub const TRACED: u16 = 1 << 10;

/// Where a run of words came from.
#[derive(Clone, Copy)]
pub enum Source {
    /// Unchanged text: add this to a position in the queue.
    Shifted(u32),
    /// Rewritten text: the run starts at this position, and its spans at this index.
    Mapped(u32, usize),
    Added(Span),
    Untraced,
    /// As Untraced, and a row ends after it.
    RowEnd,
}

#[derive(Default)]
pub struct Queue {
    text: String,
    /// Word `i` is `bounds[i]..bounds[i + 1]`. They never decrease or pass the end of the text.
    pub bounds: Vec<u32>,
    pub labels: Vec<u16>,
    /// The number of words up to the end of each run, and the run's source.
    pub runs: Vec<(usize, Source)>,
    pub spans: Vec<Span>,
}

impl Queue {
    pub fn clear(&mut self) {
        self.text.clear();
        self.bounds.clear();
        self.bounds.push(0);
        self.labels.clear();
        self.runs.clear();
        self.spans.clear();
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn text(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn word(&self, index: usize) -> &str {
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    pub fn push_word(&mut self, piece: Piece, label: u16, traced: bool) {
        self.bounds.push((self.text.len() + piece.text.len()) as u32);
        self.labels.push(label);
        self.push_text(piece, traced);
    }

    /// `find_ends` appends the end of each word, counting from the base that it is given. `labels`
    /// are what the first word gets, what each gets, and what the last gets.
    pub fn push_words(
        &mut self,
        piece: Piece,
        find_ends: impl FnOnce(u32, &mut Vec<u32>),
        labels: [u16; 3],
        traced: bool,
    ) {
        let first = self.labels.len();
        find_ends(self.text.len() as u32, &mut self.bounds);
        self.labels.resize(self.bounds.len() - 1, labels[1]);
        self.labels[first] |= labels[0];
        self.labels[self.bounds.len() - 2] |= labels[2];
        self.push_text(piece, traced);
    }

    /// An added token is queued as a word that spells its ID, seven bits to a byte.
    pub fn push_added(&mut self, id: u32, label: u16, span: Option<Span>) {
        self.text.extend([21, 14, 7, 0].map(|shift| char::from((id >> shift) as u8 & 0x7F)));
        self.bounds.push(self.text.len() as u32);
        self.labels.push(label | ADDED);
        self.runs.extend(span.map(|span| (self.labels.len(), Source::Added(span))));
    }

    fn push_text(&mut self, piece: Piece, traced: bool) {
        let start = self.text.len() as u32;
        self.text.push_str(piece.text);
        match piece.origin {
            Origin::At(at) if traced => {
                self.runs.push((self.labels.len(), Source::Shifted(at.wrapping_sub(start))))
            }
            Origin::Mapped(spans) if traced => {
                self.runs.push((self.labels.len(), Source::Mapped(start, self.spans.len())));
                self.spans.extend_from_slice(spans);
            }
            _ => {}
        }
    }

    pub fn end_row(&mut self) {
        self.runs.push((self.labels.len(), Source::RowEnd));
    }

    /// Ends the last run, and lets a key be loaded at any word.
    pub fn pad(&mut self) {
        self.runs.push((self.labels.len(), Source::Untraced));
        self.text.push_str("                                ");
    }
}

/// The ID that `push_added` spelled.
pub fn added_id(word: &str) -> u32 {
    word.bytes().fold(0, |id, byte| id << 7 | u32::from(byte))
}
