//! Hashes the kernel's source, so that a plan which another kernel compiled is never used.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn add(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if !path.is_dir() {
        (path, std::fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut paths =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| add(path, hasher))
}

fn main() -> std::io::Result<()> {
    pyo3_build_config::use_pyo3_cfgs(); // Sets `Py_GIL_DISABLED` for a free-threaded interpreter.
    let mut hasher = DefaultHasher::new();
    // The lock file and the compiler decide the Unicode tables.
    for path in ["src", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
        add(Path::new(path), &mut hasher)?;
    }
    char::UNICODE_VERSION.hash(&mut hasher);
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
