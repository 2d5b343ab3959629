//! This module encodes the words that the cache lacks: the tail's steps, then the model, then
//! cells. A word's cells have one of these forms:
//!
//! ```text
//! IDs only       | ID | ID | ...
//! with offsets   | ID | start | end | ID | start | end | ...
//! running sum    | groups | limit | term term term | ... | and then either of the above
//! ```
//!
//! A start and an end count from the start of the word, so the cells hold wherever it stands. An
//! end may carry `OPENS_PIECE`. The limit and the terms are the bits of an `f32`, and
//! `model::unigram` explains them.

use super::input::Options;
use super::offsets::OPENS_PIECE;
use super::pipeline::Pipeline;
use super::queue::{ADDED, PART, added_id};
use crate::cache::{Entry, PADDING};
use crate::error::Result;
use crate::fragment::{CLOSES, FIRST, Fragment, OPENS, Offsets, Origin};
use crate::model::{self, NONE, Work};
use crate::steps::{self, Buffer, Context, Step};

/// Terms are padded with zeros to groups of this size, so that a short word takes one fixed step.
pub const TERMS_PER_GROUP: usize = 3;

/// A piece of more bytes than this is not given to the model with the others, since that takes
/// dozens of bytes of memory for each of its own.
const LONG_PIECE: usize = 256 << 10;

/// This is the working memory for a batch of misses, and then holds their cells.
#[derive(Default)]
pub struct Tail {
    buffers: Vec<Buffer>,
    pub work: Work,
    pub model: model::Scratch,
    items: Vec<Item>,
    long: Vec<Vec<u32>>,
    offsets: Vec<Offsets>,
    /// These say where each word's items end, and later where its cells do.
    ends: Vec<usize>,
    /// Each word's cells are followed by their count, so that an `Entry` can point here.
    cells: Vec<u32>,
}

/// An item is one thing that the steps left of a word.
enum Item {
    Added(u32, Offsets),
    /// This is the next piece of the model's work.
    Piece(PieceOrigin),
    /// This is an enormous piece, whose IDs have this index in `Tail::long`.
    Long(usize),
}

/// This is an `Origin` that borrows nothing, since the steps' buffers are used again.
#[derive(Clone, Copy)]
enum PieceOrigin {
    At(u32),
    /// The offsets of the piece's bytes start at this index of `Tail::offsets`.
    Mapped(usize),
}

impl Tail {
    #[inline]
    pub fn cells_of(&self, word: usize) -> &[u32] {
        let end = self.ends[word];
        &self.cells[end - self.cells[end] as usize..end]
    }

    /// Gives a word's entry, which has no label or text. It is valid until the next call of
    /// `encode`.
    #[inline]
    pub fn entry(&self, word: usize) -> Entry {
        Entry(self.cells.as_ptr().wrapping_add(self.ends[word]))
    }

    /// Encodes words, given with their flags. `sum` is the model's running sum before them, if it
    /// is known; the sum after them is returned.
    pub fn encode<'a>(
        &mut self,
        pipeline: &Pipeline,
        context: &Context,
        options: Options,
        words: impl Iterator<Item = (&'a str, u16)>,
        sum: Option<f32>,
    ) -> Result<Option<f32>> {
        let Self { buffers, work, model, items, long, offsets, ends, .. } = self;
        work.clear();
        items.clear();
        long.clear();
        offsets.clear();
        ends.clear();
        (work.no_special, work.escape, work.sum) = (options.no_special, options.escape, sum);
        let mut take = |piece: Fragment, id: Option<u32>, is_part: bool, items: &mut Vec<Item>| {
            if let Some(id) = id {
                items.push(Item::Added(id, piece.offsets(0..piece.text.len())));
                return Ok(());
            }
            if piece.text.len() > LONG_PIECE && options.offsets.is_none() {
                // Room that is never touched costs nothing, and growing would leave holes.
                let mut ids = Vec::with_capacity(piece.text.len());
                if pipeline.model.encode_long(piece.text, work, context.stop, model, &mut ids)? {
                    items.push(Item::Long(long.len()));
                    long.push(ids);
                    return Ok(());
                }
            }
            let origin = match piece.origin {
                Origin::At(at) => PieceOrigin::At(at),
                Origin::Mapped(own) => {
                    offsets.extend_from_slice(own);
                    PieceOrigin::Mapped(offsets.len() - own.len())
                }
            };
            items.push(Item::Piece(origin));
            if is_part {
                work.parts.push(work.pieces.len());
            }
            work.push(piece.text, piece.edges & OPENS != 0);
            Ok(())
        };
        let context = &Context { triggers: Some(&pipeline.triggers), ..*context };
        for (text, flags) in words {
            let word =
                Fragment { text, origin: Origin::At(0), edges: flags & (OPENS | CLOSES | FIRST) };
            if flags & ADDED != 0 {
                take(word, Some(added_id(text)), false, items)?;
            } else if pipeline.tail.is_empty() {
                take(word, None, flags & PART != 0, items)?;
            } else {
                steps::run(&pipeline.tail, word, context, buffers, &mut |piece, id| {
                    take(piece, id, false, items)
                })?;
            }
            ends.push(items.len());
        }
        pipeline.model.encode(&mut self.work, context.stop, &mut self.model)?;
        let cuts_tokens_out = matches!(pipeline.tail.last(), Some(Step::Added(_)));
        self.write_cells(
            options.offsets.is_some(),
            pipeline.model.has_running_sum(),
            cuts_tokens_out,
        );
        Ok(self.work.sum)
    }

    /// Turns each word's items into cells. `cuts_tokens_out` says that the last step cuts out added
    /// tokens.
    fn write_cells(&mut self, with_offsets: bool, running: bool, cuts_tokens_out: bool) {
        let Self { work, items, long, offsets, ends, cells, .. } = self;
        cells.clear();
        let (mut first, mut piece) = (0, 0);
        for end in ends {
            let own = &items[std::mem::replace(&mut first, *end)..*end];
            let start = cells.len();
            if running {
                // A word with no items adds nothing, whatever the sum. Any other that is not one
                // piece gets the limit 0, so it is always encoded in place.
                let terms = match own {
                    [] => &[f32::MAX][..],
                    [Item::Piece(_)] => work.terms_of(piece),
                    _ => &[0.0],
                };
                let groups = (terms.len() - 1).div_ceil(TERMS_PER_GROUP).max(1);
                cells.push(groups as u32);
                cells.extend(terms.iter().map(|term| term.to_bits()));
                cells.resize(start + 2 + groups * TERMS_PER_GROUP, 0);
            }
            for item in own {
                match *item {
                    // What follows opens a piece, even if a cut has put it in the next word.
                    Item::Added(id, (start, end)) if with_offsets => {
                        cells.extend([id, start, end | OPENS_PIECE]);
                        if cuts_tokens_out {
                            cells.extend([NONE, end, end]);
                        }
                    }
                    Item::Added(id, _) => cells.push(id),
                    Item::Long(index) => {
                        cells.reserve(long[index].len() + 1 + PADDING);
                        cells.extend(std::mem::take(&mut long[index]));
                    }
                    Item::Piece(_) if !with_offsets => {
                        cells.extend(work.tokens_of(piece).iter().map(|token| token.id))
                    }
                    Item::Piece(origin) => {
                        let text = &work.text[work.pieces[piece].clone()];
                        let origin = match origin {
                            PieceOrigin::At(at) => Origin::At(at),
                            PieceOrigin::Mapped(index) => {
                                Origin::Mapped(&offsets[index..][..text.len()])
                            }
                        };
                        let mut flag = OPENS_PIECE * u32::from(work.opens[piece]);
                        for token in work.tokens_of(piece) {
                            let (start, end) = Fragment { text, origin, edges: 0 }
                                .offsets(token.start as usize..token.end as usize);
                            cells.extend([token.id, start, end | std::mem::take(&mut flag)]);
                        }
                        // A piece that gives no token still takes a number.
                        if flag != 0 {
                            cells.extend([NONE, 0, flag]);
                        }
                    }
                }
                piece += usize::from(matches!(item, Item::Piece(_)));
            }
            *end = cells.len();
            cells.push((*end - start) as u32);
        }
        cells.extend([0; PADDING]);
    }
}
