//! Output.

use crate::model::NONE;

/// Rows of tokens, end to end. Spans and words are there only if the call asked for them.
#[derive(Default)]
pub struct Output {
    pub ids: Vec<u32>,
    pub spans: Vec<[i32; 2]>,
    pub words: Vec<i32>,
    pub ends: Vec<usize>,
}

impl Output {
    pub fn clear(&mut self) {
        self.ids.clear();
        self.spans.clear();
        self.words.clear();
        self.ends.clear();
    }

    /// Removes each ID that is NONE, and gives its span to the token before it.
    pub fn close_gaps(&mut self) {
        let (mut from, mut kept, traced) = (0, 0, !self.spans.is_empty());
        for end in &mut self.ends {
            for at in from..*end {
                let absorbed = self.ids[at] == NONE;
                if traced && absorbed {
                    self.spans[kept - 1][1] = self.spans[at][1];
                } else if traced {
                    self.spans[kept] = self.spans[at];
                }
                if let Some(&word) = self.words.get(at) {
                    self.words[kept] = word;
                }
                self.ids[kept] = self.ids[at];
                kept += usize::from(!absorbed);
            }
            from = std::mem::replace(end, kept);
        }
        self.ids.truncate(kept);
        self.spans.truncate(kept);
        self.words.truncate(kept);
    }
}
