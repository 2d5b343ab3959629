//! The kernel: everything that runs per byte or per token. It executes plans that Python compiles,
//! and knows no file format and no model's name.

mod batch;
mod bindings;
mod cache;
mod chars;
mod collect;
mod decode;
mod encode;
mod error;
mod fragment;
mod json;
mod loss;
mod matcher;
mod memory;
mod model;
mod normalize;
mod scan;
mod simd;
mod split;
mod steps;
mod text;
mod threads;
mod train;
