//! This module holds what the pipeline gives: a row of tokens for each part. Every array but `ends`
//! is either empty or has an item for each token.

use crate::model::NONE;

/// The rows lie end to end. Offsets and piece numbers are there only if the call asked for them.
#[derive(Default)]
pub struct Output {
    pub ids: Vec<u32>,
    pub offsets: Vec<[i32; 2]>,
    pub piece_numbers: Vec<i32>,
    /// Each row ends at this index of `ids`.
    pub ends: Vec<usize>,
}

impl Output {
    pub fn clear(&mut self) {
        self.ids.clear();
        self.offsets.clear();
        self.piece_numbers.clear();
        self.ends.clear();
    }

    /// Removes each ID that is NONE, and extends the offsets of the token before it, which absorbed
    /// it.
    pub fn close_gaps(&mut self) {
        let (mut from, mut kept, with_offsets) = (0, 0, !self.offsets.is_empty());
        for end in &mut self.ends {
            for at in from..*end {
                let absorbed = self.ids[at] == NONE;
                if with_offsets && absorbed {
                    self.offsets[kept - 1][1] = self.offsets[at][1];
                } else if with_offsets {
                    self.offsets[kept] = self.offsets[at];
                }
                if let Some(&number) = self.piece_numbers.get(at) {
                    self.piece_numbers[kept] = number;
                }
                self.ids[kept] = self.ids[at];
                kept += usize::from(!absorbed);
            }
            from = std::mem::replace(end, kept);
        }
        self.ids.truncate(kept);
        self.offsets.truncate(kept);
        self.piece_numbers.truncate(kept);
    }
}
