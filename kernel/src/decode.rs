//! This module joins the bytes of tokens. Each ID has a *slot* of 16 bytes. A short, ordinary token
//! lies in its slot, so the whole slot is copied and the output advances by only the token's
//! length.
//!
//! ```text
//! byte   0         4         8                15
//! short  | the token's bytes, then zeros      | length         |
//! other  | start   | length  | zeros          | `LONG` + flags |
//! ```
//!
//! The other tokens (long, special or unassigned) lie in the blob. No ID and no slot can cause a
//! read out of bounds.

use crate::memory::Array;

/// Callers hand over at most this many IDs at once.
pub const GROUP: usize = 256;

const BLOCK: usize = 16;
/// A last byte from this up marks a token that is not in its slot.
const LONG: u8 = BLOCK as u8;
/// Python sets this flag and the next.
const UNASSIGNED: u8 = 1;
const SPECIAL: u8 = 2;

// A last byte is either a length below `LONG`, or `LONG` with flags in the bits below it.
const _: () = assert!(LONG.is_power_of_two() && UNASSIGNED < LONG && SPECIAL < LONG);

pub struct Joiner {
    pub slots: Array<[u8; BLOCK]>,
    /// This has the bytes of all tokens, end to end.
    pub blob: Array<u8>,
}

/// Makes the slots of tokens that lie end to end in a blob.
pub fn slots(tokens: &[&[u8]], flags: &[u8]) -> Vec<[u8; BLOCK]> {
    let (mut slots, mut start) = (vec![[0; BLOCK]; tokens.len()], 0);
    for ((slot, token), &flags) in slots.iter_mut().zip(tokens).zip(flags) {
        if flags == 0 && token.len() < BLOCK {
            slot[..token.len()].copy_from_slice(token);
            slot[BLOCK - 1] = token.len() as u8;
        } else {
            *slot = bytemuck::cast([start, token.len() as u32, 0, 0]);
            slot[BLOCK - 1] = LONG | flags;
        }
        start += token.len() as u32;
    }
    slots
}

impl Joiner {
    /// Appends the bytes of `ids`, or gives the index of one that has none.
    pub fn join(&self, ids: &[u32], skip_special: bool, out: &mut Vec<u8>) -> Result<(), usize> {
        let (slots, mut len) = (&self.slots[..], 0);
        // Short tokens gather here, and go to `out` when it fills or another kind comes.
        let mut room = [0; 8 * GROUP];
        for (index, &id) in ids.iter().enumerate() {
            let slot = slots.get(id as usize).ok_or(index)?;
            let last = slot[BLOCK - 1];
            if last < LONG && len <= room.len() - BLOCK {
                room[len..len + BLOCK].copy_from_slice(slot);
                len += usize::from(last);
                continue;
            }
            out.extend_from_slice(&room[..std::mem::take(&mut len)]);
            let [start, count, ..] = bytemuck::cast::<_, [u32; 4]>(*slot).map(|n| n as usize);
            out.extend_from_slice(match last {
                ..LONG => &slot[..last.into()],
                _ if last & UNASSIGNED != 0 => return Err(index),
                _ if last & SPECIAL != 0 && skip_special => &[],
                _ => self.blob.get(start..start + count).ok_or(index)?,
            });
        }
        out.extend_from_slice(&room[..len]);
        Ok(())
    }
}
