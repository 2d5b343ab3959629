//! This module lets Python run steps without a model, to show what they do or to prove something
//! about them. They are the encoder's own steps, so the two cannot differ.

use pyo3::prelude::*;

use super::plan;
use crate::error::Error;
use crate::fragment::Fragment;
use crate::normalize::Normalizer;
use crate::split::Special;
use crate::steps::{self, Context, Step};
use crate::threads::map_in_parallel;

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
        let codes = codes.as_slice()?;
        // Away from an edge, nothing is put in front.
        let is_idle = |step: &Step, c| {
            matches!(step, Step::Normalize(Normalizer::Prepend { .. })) || !step.may_act_on(c)
        };
        let ends_of = |buffers: &mut Vec<_>, at: usize| {
            let Some(c) = char::from_u32(codes[at]) else { return Ok([0; 2]) };
            if self.0.iter().all(|step| is_idle(step, c)) {
                return Ok([codes[at]; 2]);
            }
            let (mut bytes, mut first, mut last) = ([0; 4], None, None);
            steps::run(
                &self.0,
                Fragment { edges: 0, ..Fragment::whole(c.encode_utf8(&mut bytes)) },
                &Context::new(Special::Text, false),
                buffers,
                &mut |piece, _| {
                    (first, last) =
                        (first.or(piece.text.chars().next()), piece.text.chars().next_back());
                    Ok(())
                },
            )?;
            Ok([first, last].map(|end| end.map_or(0, u32::from)))
        };
        let all = map_in_parallel(codes.len(), Vec::new, |buffers, at| {
            ends_of(buffers, at).map_err(Box::new)
        });
        let ends = all
            .into_iter()
            .collect::<Result<Vec<_>, Box<Error>>>()
            .map_err(|error| *error)?
            .into_flattened();
        Ok(numpy::PyArray1::from_vec(py, ends))
    }
}
