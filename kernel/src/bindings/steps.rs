//! This module lets Python run steps without a model, to show what they do or to prove something
//! about them. They are the encoder's own steps, so the two cannot differ.

use pyo3::prelude::*;

use super::plan;
use crate::fragment::Fragment;
use crate::split::Special;
use crate::steps::{self, Context, Step};

/// This is a list of steps on its own.
#[pyclass(frozen)]
pub struct Steps(pub Vec<Step>);

#[pymethods]
impl Steps {
    #[new]
    fn new<'py>(steps: Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self(plan::steps(&steps, plan::level(None)?)?))
    }

    /// Gives the pieces that the steps leave of `text`, each with its ID if it is an added token.
    fn pieces(&self, text: &str) -> PyResult<Vec<(String, Option<u32>)>> {
        Ok(steps::pieces(&self.0, text, Special::Parse)?)
    }

    /// Gives the first and the last character that the steps make of each code point, alone and
    /// away from any real edge. It gives 0 for none.
    fn ends<'py>(
        &self,
        py: Python<'py>,
        codes: numpy::PyReadonlyArray1<u32>,
    ) -> PyResult<Bound<'py, numpy::PyArray1<u32>>> {
        let context = Context::new(Special::Text, false);
        let codes = codes.as_slice()?;
        let (mut ends, mut buffers) = (Vec::with_capacity(2 * codes.len()), Vec::new());
        for &code in codes {
            let (mut bytes, mut first, mut last) = ([0; 4], None, None);
            let text = char::from_u32(code).map_or("", |c| c.encode_utf8(&mut bytes));
            steps::run(
                &self.0,
                Fragment { edges: 0, ..Fragment::whole(text) },
                &context,
                &mut buffers,
                &mut |piece, _| {
                    (first, last) =
                        (first.or(piece.text.chars().next()), piece.text.chars().next_back());
                    Ok(())
                },
            )?;
            ends.extend([first, last].map(|end| end.map_or(0, u32::from)));
        }
        Ok(numpy::PyArray1::from_vec(py, ends))
    }
}
