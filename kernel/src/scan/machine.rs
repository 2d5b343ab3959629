//! A machine stands for any split pattern, or a chain of them. Python builds it, and its
//! `compile/automata` explains how. It is two automata, each of which takes one look-up for a byte.
//! The first reads the tags from right to left, and notes at each byte what lies ahead. The second
//! reads those notes from left to right, and so knows what to do without ever going back:
//!
//! ```text
//! text     Hi  you
//! notes    aabcaaa    the second space is the last before a word
//! starts   1.11...
//! ```
//!
//! Any tables give words that are whole characters, and no read outside them.

use super::bits::{Shift, Spread};
use super::window::{Window, block, continuations};
use crate::error::{Error, Result};
use crate::simd::Simd;

/// The second automaton writes this where a piece starts,
const STARTS: u8 = 1;
/// and this at each character that is in no piece.
pub const DROPPED: u8 = 2;

/// Every 16-bit index lies within a table, so a look-up needs no check.
const ENTRIES: usize = 1 << 16;
/// Each look-up waits for the one before it, so this many stretches are read side by side.
const LANES: usize = 6;
/// A shorter stretch does not pay for the check of its start.
const SHORTEST_LANE: usize = 16;

fn padded<T: bytemuck::Pod>(items: &[T]) -> Result<Box<[T; ENTRIES]>> {
    let mut table: Box<[T; ENTRIES]> = bytemuck::zeroed_box();
    table.get_mut(..items.len()).ok_or(Error::BadPlan("machine"))?.copy_from_slice(items);
    Ok(table)
}

/// This says between which two tags a cut is safe. Each left tag has a row of 256 bytes.
pub struct Neighbours(Box<[u8; ENTRIES]>);

impl Neighbours {
    pub fn new(rows: &[u8]) -> Result<Self> {
        padded(rows).map(Self)
    }

    #[inline(always)]
    pub fn may_cut(&self, left: u8, right: u8) -> bool {
        self.0[usize::from(left) << 8 | usize::from(right)] != 0
    }

    /// Finds the window's starts: its safe cuts.
    #[inline(always)]
    pub fn find_starts(&self, simd: impl Simd, window: &mut Window) {
        let (mut space_shift, mut lone_shift, mut left) = (Shift::default(), Shift::default(), 0);
        for base in (0..=window.len).step_by(64) {
            let (text, mut marks) = (block(&window.text, base), [0; 64]);
            let own = (window.len - base).min(64);
            for (mark, &right) in marks[..own].iter_mut().zip(block(&window.tags, base)) {
                *mark = self.0[usize::from(left) << 8 | usize::from(right)];
                left = right;
            }
            let cuts = simd.test(&marks, 1) & !continuations(simd, text);
            // A lone space that starts a word stays with what follows, to save a look-up.
            let space = simd.equal(text, b' ');
            window.starts.push(cuts & !lone_shift.after(cuts & space & !space_shift.after(space)));
        }
    }
}

/// A state is the index of its row, and the first is 0. A row has an entry for each byte that may
/// be read: the next state in its low half, and above that the byte to write.
struct Automaton<const BACKWARD: bool>(Box<[u32; ENTRIES]>);

impl<const BACKWARD: bool> Automaton<BACKWARD> {
    #[inline(always)]
    fn step(&self, state: &mut u16, read: u8) -> u8 {
        let entry = self.0[usize::from(state.wrapping_add(read.into()))];
        *state = entry as u16;
        (entry >> 16) as u8
    }

    /// Gives the numbers below `len`, in the order of reading.
    #[inline(always)]
    fn order(len: usize) -> impl Iterator<Item = usize> {
        (0..len).map(move |at| if BACKWARD { len - 1 - at } else { at })
    }

    /// Reads all of `input`, and writes as many bytes to `output`.
    fn run(&self, input: &[u8], output: &mut [u8]) {
        let (len, mut state) = (input.len(), 0);
        let width = if len < LANES * SHORTEST_LANE { 0 } else { len / LANES };
        let (bulk, rest) = match len - LANES * width {
            spare if BACKWARD => (spare..len, 0..spare),
            spare => (0..len - spare, len - spare..len),
        };
        if width > 0 {
            state = self.run_lanes(&input[bulk.clone()], &mut output[bulk], width);
        }
        let (input, output) = (&input[rest.clone()], &mut output[rest]);
        Self::order(input.len()).for_each(|at| output[at] = self.step(&mut state, input[at]));
    }

    /// Does the same for lanes of `width` bytes, and gives the last state. Each lane starts in the
    /// first state, which is a guess. It is then read again from its true state, until that meets
    /// the state that the guess led to. Most meet within a word.
    #[inline(never)]
    fn run_lanes(&self, input: &[u8], output: &mut [u8], width: usize) -> u16 {
        assert!(width.checked_mul(LANES) == Some(input.len()) && input.len() == output.len());
        let mut states = [0; LANES];
        for at in Self::order(width) {
            for (lane, state) in states.iter_mut().enumerate() {
                let at = lane * width + at;
                // SAFETY: this is below `LANES * width`, which is the length of both.
                unsafe {
                    *output.get_unchecked_mut(at) = self.step(state, *input.get_unchecked(at))
                };
            }
        }
        Self::order(LANES).fold(0, |mut state, lane| {
            let mut guess = 0;
            for at in Self::order(width).map(|at| lane * width + at) {
                if state == guess {
                    return states[lane];
                }
                self.step(&mut guess, input[at]);
                output[at] = self.step(&mut state, input[at]);
            }
            state
        })
    }
}

pub struct Machine {
    backward: Automaton<true>,
    forward: Automaton<false>,
    pub cuts: Neighbours,
}

impl Machine {
    pub fn new(backward: &[u32], forward: &[u32], cuts: Neighbours) -> Result<Self> {
        let (backward, forward) = (Automaton(padded(backward)?), Automaton(padded(forward)?));
        Ok(Self { backward, forward, cuts })
    }

    /// Finds the window's starts: those of the pieces, and of each dropped run. A byte that
    /// continues a character must have the tag 0. The tags become what the second automaton wrote.
    #[inline(always)]
    pub fn find_starts(&self, simd: impl Simd, window: &mut Window) {
        let Window { len, text, tags, notes, starts, .. } = window;
        if notes.len() < *len {
            notes.resize(*len, 0);
        }
        self.backward.run(&tags[..*len], &mut notes[..*len]);
        self.forward.run(&notes[..*len], &mut tags[..*len]);
        let (mut spread, mut shift) = (Spread::default(), Shift::default());
        for base in (0..=*len).step_by(64) {
            let (marks, inner) = (block(tags, base), continuations(simd, block(text, base)));
            let leads = simd.test(marks, DROPPED);
            let dropped = spread.along(leads, leads | inner);
            starts.push((simd.test(marks, STARTS) | dropped & !shift.after(dropped)) & !inner);
        }
    }
}
