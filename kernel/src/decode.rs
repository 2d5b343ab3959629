//! Joins the bytes of tokens.

use crate::memory::Array;

const UNASSIGNED: u8 = 1;
const SPECIAL: u8 = 2;
/// A token no longer than this is copied as one fixed block, of which only its length is kept.
const BLOCK: usize = 16;

pub struct Joiner {
    pub blob: Array<u8>,
    pub bounds: Array<u32>,
    pub flags: Array<u8>,
}

impl Joiner {
    /// Appends the bytes of `ids`, or gives the index of one that has none.
    pub fn join(&self, ids: &[u32], skip_special: bool, out: &mut Vec<u8>) -> Result<(), usize> {
        let examined = if skip_special { UNASSIGNED | SPECIAL } else { UNASSIGNED };
        let (blob, bounds, flags) = (&self.blob[..], &self.bounds[..], &self.flags[..]);
        out.reserve(ids.len() * 5);
        for (index, id) in ids.iter().map(|&id| id as usize).enumerate() {
            let (Some(flag), Some(&[start, end])) = (flags.get(id), bounds.get(id..id + 2)) else {
                return Err(index);
            };
            match flag & examined {
                0 => {}
                SPECIAL => continue,
                _ => return Err(index),
            }
            let (rest, len) =
                (blob.get(start as usize..).ok_or(index)?, end.wrapping_sub(start) as usize);
            match rest.first_chunk::<BLOCK>() {
                Some(block) if len <= BLOCK => {
                    out.extend_from_slice(block);
                    out.truncate(out.len() - BLOCK + len);
                }
                _ => out.extend_from_slice(rest.get(..len).ok_or(index)?),
            }
        }
        Ok(())
    }
}
