//! These calls do the compiler's work that runs for each token or character. The tables that they
//! build go into a plan as plain arrays, so a stored plan loads without building them again.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::arrays::{array, texts, to_numpy};
use crate::chars;
use crate::error::Error;
use crate::model::bpe::build::{self, Input, Merges};
use crate::model::bpe::pairs::{Merge, Pairs};
use crate::model::trie;
use crate::normalize::Charsmap;
use crate::simd::Level;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(build_bpe, module)?)?;
    module.add_function(wrap_pyfunction!(build_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(build_trie, module)?)?;
    module.add_function(wrap_pyfunction!(charsmap_contexts, module)?)?;
    module.add_function(wrap_pyfunction!(class_ranges, module)?)?;
    module.add_function(wrap_pyfunction!(digest, module)?)?;
    module.add_function(wrap_pyfunction!(flatten, module)?)?;
    module.add_function(wrap_pyfunction!(members, module)?)?;
    module.add(
        "SIMD_LEVELS",
        PyTuple::new(module.py(), Level::available().iter().map(|level| level.0))?,
    )
}

/// Borrows a string for as long as the tuple that holds it, directly or not, is borrowed.
fn borrow_str<'a>(item: Borrowed<'a, '_, PyAny>) -> PyResult<&'a str> {
    item.extract()
}

fn strings<'a>(tokens: &'a Bound<PyTuple>) -> PyResult<Vec<Option<&'a str>>> {
    tokens
        .iter_borrowed()
        .map(|token| (!token.is_none()).then(|| borrow_str(token)).transpose())
        .collect()
}

type Flat<'py> = (Bound<'py, PyArray1<u8>>, Bound<'py, PyArray1<u32>>);

/// Gives the bytes of all `tokens` end to end, and where each starts. With an `alphabet`, each
/// character stands for a byte, and a token with any other character is left empty.
#[pyfunction]
fn flatten<'py>(tokens: &Bound<'py, PyTuple>, alphabet: Option<&str>) -> PyResult<Flat<'py>> {
    let mut bytes = [None; 0x200];
    for (c, byte) in alphabet.unwrap_or("").chars().zip(0..=u8::MAX) {
        *bytes.get_mut(c as usize).ok_or(Error::BadPlan("alphabet"))? = Some(byte);
    }
    let (mut blob, mut bounds) = (Vec::new(), vec![0]);
    for token in strings(tokens)?.into_iter().map(Option::unwrap_or_default) {
        let start = blob.len();
        if alphabet.is_none() {
            blob.extend_from_slice(token.as_bytes());
        } else if token
            .chars()
            .try_for_each(|c| (*bytes.get(c as usize)?).map(|byte| blob.push(byte)))
            .is_none()
        {
            blob.truncate(start);
        }
        bounds.push(u32::try_from(blob.len()).map_err(|_| Error::TooLong)?);
    }
    Ok((PyArray1::from_vec(tokens.py(), blob), PyArray1::from_vec(tokens.py(), bounds)))
}

/// Builds the trie of a vocabulary. `control` tells whether each token is special.
#[pyfunction]
fn build_trie<'py>(
    blob: &Bound<'py, PyAny>,
    bounds: &Bound<PyAny>,
    control: PyReadonlyArray1<bool>,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let (bytes, control) = (array::<u8>(blob)?, control.as_slice()?);
    let entries = texts(&bytes, &array(bounds)?)?.into_iter().zip(0..).collect();
    let is_special = |id| control.get(id as usize) == Some(&true);
    Ok(to_numpy(blob.py(), &blob.py().detach(|| trie::build(entries, is_special))))
}

/// Builds BPE's tables, by name. The merges are pairs of `tokens`, or an array with the IDs of each
/// one's parts and result, or else follow from `ranks`. `build::Input` describes the options.
#[allow(clippy::too_many_arguments)]
#[pyfunction]
#[pyo3(signature = (blob, bounds, control, *, tokens, merges, ranks, prefix, bytes, affixed, whole, complete, undone, rejoin))]
fn build_bpe<'py>(
    blob: &Bound<'py, PyAny>,
    bounds: &Bound<PyAny>,
    control: PyReadonlyArray1<bool>,
    tokens: &Bound<PyTuple>,
    merges: Option<&Bound<PyAny>>,
    ranks: PyReadonlyArray1<u32>,
    prefix: &str,
    bytes: bool,
    affixed: bool,
    whole: bool,
    complete: bool,
    undone: Vec<u32>,
    rejoin: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, all) = (blob.py(), array::<u8>(blob)?);
    let merges = match merges {
        Some(rows) if !rows.is_instance_of::<PyTuple>() => {
            let (rows, count) = (array::<[u32; 3]>(rows)?, tokens.len());
            if rows.as_flattened().iter().any(|&id| id as usize >= count) {
                return Err(Error::BadPlan("merges").into());
            }
            let merge = |(&[left, right, result], rank): (&[u32; 3], u32)| Merge {
                left,
                right,
                rank,
                result,
            };
            Merges::Listed(rows.iter().zip(0..).map(merge).collect())
        }
        Some(merges) => {
            let pairs = merges
                .cast::<PyTuple>()?
                .iter()
                .map(|pair| Ok(pair.cast_into::<PyTuple>()?))
                .collect::<PyResult<Vec<_>>>()?;
            let pairs = pairs.iter().map(|pair| {
                Ok((
                    borrow_str(pair.get_borrowed_item(0)?)?,
                    borrow_str(pair.get_borrowed_item(1)?)?,
                ))
            });
            Merges::Listed(build::resolve(
                &strings(tokens)?,
                &pairs.collect::<PyResult<Vec<_>>>()?,
                prefix,
            )?)
        }
        None => Merges::Ranked(ranks.as_slice()?),
    };
    let (texts, control) = (texts(&all, &array(bounds)?)?, control.as_slice()?);
    let input = Input {
        texts,
        special: control,
        merges,
        bytes,
        affixed,
        whole,
        complete,
        undone: &undone,
        rejoin,
    };
    let tables = py.detach(|| build::build(input))?;
    let arrays = PyDict::new(py);
    arrays.set_item("pairs", describe(py, &tables.pairs)?)?;
    arrays.set_item("rejoins", tables.rejoins.map(|pairs| describe(py, &pairs)).transpose()?)?;
    arrays.set_item("trie", to_numpy(py, &tables.whole))?;
    arrays.set_item("joins", to_numpy(py, &tables.joins))?;
    arrays.set_item("wide_bonds", to_numpy(py, &tables.wide_bonds))?;
    arrays.set_item("byte_bonds", to_numpy(py, &tables.byte_bonds))?;
    arrays.set_item("undo", to_numpy(py, &tables.undo))?;
    arrays.set_item("first_symbols", to_numpy(py, &tables.first_symbols))?;
    arrays.set_item("whole_chars", to_numpy(py, &tables.whole_chars))?;
    arrays.set_item("all_symbols", to_numpy(py, &tables.all_symbols))?;
    Ok(arrays)
}

/// Builds the table of merges from rows of left, right, rank and result, in which no pair repeats.
#[pyfunction]
fn build_pairs<'py>(merges: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    describe(merges.py(), &Pairs::build(&array(merges)?)?)
}

/// Gives a table of merges as a plan's node.
fn describe<'py>(py: Python<'py>, pairs: &Pairs) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("seed", pairs.seed)?;
    fields.set_item("pilots", to_numpy(py, &pairs.pilots))?;
    fields.set_item("grid", to_numpy(py, &pairs.grid))?;
    fields.set_item("first", pairs.first)?;
    fields.set_item("slots", to_numpy(py, &pairs.slots))?;
    Ok(fields)
}

/// Sums up a charsmap's rules for several characters, in four strings. The first has the characters
/// that some rule has before another, and the second those that some rule has after another. The
/// third has the last characters of rules that leave nothing, a space or `marker` at their end. The
/// fourth has two characters for each rule that starts in ASCII: that one, and the first that the
/// rule gives, or NUL.
#[pyfunction]
fn charsmap_contexts(charsmap: &Bound<PyAny>, marker: char) -> PyResult<[String; 4]> {
    let mut found = [const { String::new() }; 4];
    let mut seen = vec![0u8; 0x11_0000];
    Charsmap::new(&array(charsmap)?)?.each_rule(&mut |text, replacement| {
        if let Some(first) = text.chars().next().filter(|c| c.is_ascii() && text.len() > 1) {
            found[3].extend([first, replacement.chars().next().unwrap_or('\0')]);
        }
        let mut note = |set: usize, c: char| {
            if seen[c as usize] & 1 << set == 0 {
                seen[c as usize] |= 1 << set;
                found[set].push(c);
            }
        };
        for (before, after) in text.chars().zip(text.chars().skip(1)) {
            note(0, before);
            note(1, after);
        }
        if text.chars().nth(1).is_some()
            && replacement.chars().next_back().is_none_or(|c| c.is_whitespace() || c == marker)
        {
            text.chars().next_back().into_iter().for_each(|c| note(2, c));
        }
    })?;
    Ok(found)
}

#[pyfunction]
fn class_ranges(class: &str) -> PyResult<Vec<(u32, u32)>> {
    Ok(chars::class_ranges(class)?)
}

/// Tells whether each code point is in one of the kernel's named sets.
#[pyfunction]
fn members<'py>(
    name: &str,
    codes: PyReadonlyArray1<'py, u32>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let set = chars::CharSet::named(name)?;
    let contains = |&code| char::from_u32(code).is_some_and(|c| set.contains(c));
    Ok(PyArray1::from_iter(codes.py(), codes.as_slice()?.iter().map(contains)))
}

/// Gives a quick 128-bit hash of the bytes of some NumPy arrays, end to end.
/// It finds damage and change, not forgery.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn digest(arrays: &Bound<PyTuple>) -> PyResult<u128> {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    for data in arrays {
        hasher.update(&array(&data)?);
    }
    Ok(hasher.digest128())
}
