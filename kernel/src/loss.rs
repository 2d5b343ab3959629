//! This module counts the characters of a text that are missing from what its tokens decode to.
//!
//! Each character of the decoded text accounts for one equal character of the original, wherever
//! the two stand. So `"A  b\n"` decoded as `"a b"` has lost three: the capital, a space and the
//! line feed. The two texts need not be lined up, and the time is linear.

/// The counter is working memory, which is all zero between calls.
pub struct LossCounter {
    /// Each code point has its uses in the original, less those in the decoded text.
    counts: Vec<i64>,
    /// These are the characters beyond ASCII whose count may not be zero.
    touched: Vec<char>,
}

impl LossCounter {
    pub fn new() -> Self {
        Self { counts: vec![0; 128], touched: Vec::new() }
    }

    /// Counts the characters of `original` that `decoded` lacks. Invalid bytes account for none.
    pub fn lost(&mut self, original: &str, decoded: &[u8]) -> i64 {
        if original.as_bytes() == decoded {
            return 0;
        }
        self.add(original, 1);
        match simdutf::validate_utf8(decoded) {
            // SAFETY: it was just validated.
            true => self.add(unsafe { str::from_utf8_unchecked(decoded) }, -1),
            false => decoded.utf8_chunks().for_each(|chunk| self.add(chunk.valid(), -1)),
        }
        let codes = (0..128).chain(self.touched.drain(..).map(|c| c as usize));
        codes.map(|code| std::mem::take(&mut self.counts[code]).max(0)).sum()
    }

    fn add(&mut self, text: &str, step: i64) {
        for c in text.chars() {
            if !c.is_ascii() {
                if self.counts.len() <= c as usize {
                    self.counts.resize((c as usize + 1).next_power_of_two(), 0);
                }
                if self.counts[c as usize] == 0 {
                    self.touched.push(c);
                }
            }
            self.counts[c as usize] += step;
        }
    }
}
