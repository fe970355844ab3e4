//! Symbols as people read them.

use cpp_demangle::{DemangleOptions, Symbol};

/// What compilers append to the copies and parts that they make of a function.
const CLONE_SUFFIXES: [&str; 7] = [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"];

/// The name of a function, without parameters, symbol version or clone suffix.
pub(super) fn demangle(symbol: &str) -> String {
    let end = CLONE_SUFFIXES.iter().chain(&["@"]).filter_map(|suffix| symbol.find(suffix)).min();
    let symbol = &symbol[..end.filter(|&end| end > 0).unwrap_or(symbol.len())];
    // Rust's older scheme is valid C++, and is told by the hash at its end.
    let is_rust =
        symbol.starts_with("_R") || symbol.len().checked_sub(20).and_then(|at| symbol.get(at..at + 3)) == Some("17h");
    if let Some(name) = rustc_demangle::try_demangle(symbol).ok().filter(|_| is_rust) {
        return format!("{name:#}");
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let cpp = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()?.demangle(&options).ok());
    cpp.flatten().unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn parts_of_one_function_get_one_name() {
        for (symbol, name) in [
            ("_ZN8PhaseIFG4initEj", "PhaseIFG::init"),
            ("_ZN8PhaseIFG4initEj.part.0.cold", "PhaseIFG::init"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("d", "d"),
        ] {
            assert_eq!(super::demangle(symbol), name);
        }
    }
}
