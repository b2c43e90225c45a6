//! Symbols to names that people read.

use cpp_demangle::{DemangleOptions, Symbol};

/// A C++ or Rust symbol's full name. Anything else is returned as it is.
pub fn demangle(symbol: &str) -> String {
    demangle_with(symbol, &DemangleOptions::new())
}

/// A function's name with its template arguments, and no parameters, return type or clone suffix.
pub(super) fn function_name(symbol: &str) -> String {
    let is_rust = rustc_demangle::try_demangle(symbol).is_ok();
    // Compilers name a function's pieces `f.cold` or `f.isra.0`.
    let whole = if is_rust { symbol } else { symbol.split('.').next().unwrap_or(symbol) };
    let is_piece = whole.starts_with("_Z") || is_clone_suffix(&symbol[whole.len()..]);
    let options = DemangleOptions::new().no_params().no_return_type();
    demangle_with(if is_piece { whole } else { symbol }, &options)
}

fn is_clone_suffix(suffix: &str) -> bool {
    let kinds = [".cold", ".isra", ".part", ".constprop", ".lto_priv", ".llvm", ".localalias"];
    kinds.iter().any(|kind| suffix.starts_with(kind))
}

fn demangle_with(symbol: &str, options: &DemangleOptions) -> String {
    if is_rust(symbol)
        && let Ok(name) = rustc_demangle::try_demangle(symbol)
    {
        return format!("{name:#}");
    }
    // Without the prefix, `f` or `i` would be read as a type.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    parsed
        .and_then(|parsed| parsed.demangle_with_options(options).ok())
        .unwrap_or_else(|| symbol.to_owned())
}

/// Rust's older symbols are C++ ones that end in a hash.
fn is_rust(symbol: &str) -> bool {
    let is_hash = |(_, rest): (&str, &str)| rest.as_bytes().get(16) == Some(&b'E');
    symbol.starts_with("_R") || symbol.rsplit_once("17h").is_some_and(is_hash)
}

/// A name, mangled or not, without its template arguments, parameters and return type.
pub fn short_name(name: &str) -> String {
    let full = function_name(name).replace("(anonymous namespace)::", "");
    let mut short = String::new();
    let mut rest = full.as_str();
    while let Some(next) = rest.chars().next() {
        let (piece, after) = match next {
            _ if ends_with_operator(&short) && !next.is_alphanumeric() => split_operator(rest),
            // Rust's `<Type as Trait>::method` is shown as `Type::method`.
            '<' if short.is_empty() => {
                let (inside, after) = split_group(rest);
                let inside = inside.trim_start_matches(['<', '&']);
                short.extend(inside.split(['<', ' ']).next());
                ("", after)
            }
            '<' | '(' | '[' => ("", split_group(rest).1),
            '{' if rest.starts_with("{lambda") => ("{lambda}", split_group(rest).1),
            _ => rest.split_at(next.len_utf8()),
        };
        short.push_str(piece);
        rest = after;
    }
    let short = short.replace(" const", "").replace("::::", "::");
    let short = short.trim_end_matches([' ', '&', ':']);
    let is_signature = full.contains(['(', '<']) && !short.contains("operator ");
    match short.rsplit(' ').next().filter(|_| is_signature).unwrap_or(short) {
        "" => full,
        short => short.to_owned(),
    }
}

fn ends_with_operator(name: &str) -> bool {
    name.rsplit([':', ' ']).next() == Some("operator")
}

/// Splits off what follows the word `operator`.
fn split_operator(text: &str) -> (&str, &str) {
    let symbols = text.find(|letter| !"<>=+-*/%&|^!~,".contains(letter)).unwrap_or(text.len());
    let first = text.chars().next().map_or(0, char::len_utf8);
    text.split_at(if text.starts_with("()") || text.starts_with("[]") {
        2
    } else {
        symbols.max(first)
    })
}

/// What is inside the brackets that `text` starts with, and what follows them.
fn split_group(text: &str) -> (&str, &str) {
    let mut open = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        match (byte, open.last()) {
            // Inside parentheses, `<` and `>` may be comparisons.
            (b'<' | b'>', Some(b'(')) => {}
            (b'<' | b'(' | b'[' | b'{', _) => open.push(byte),
            (b'>', Some(b'<')) | (b')' | b']' | b'}', _) => drop(open.pop()),
            _ => {}
        }
        if open.is_empty() {
            return (&text[1..at], &text[at + 1..]);
        }
    }
    (&text[1..], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(demangle("_Z5scalePfi"), "scale(float*, int)");
        assert_eq!(demangle("_ZN3app4main17h0123456789abcdefE"), "app::main");
        for name in ["f", "i", "triton_poi_fused_add_0", "_Znot a symbol", ""] {
            assert_eq!(demangle(name), name);
        }
    }

    #[test]
    fn a_function_is_named_alike_in_all_its_pieces() {
        assert_eq!(function_name("_Z4grabm.isra.0.cold"), "grab");
        assert_eq!(function_name("grab.part.0"), "grab");
        assert_eq!(function_name("_Z4grabIfEPT_m"), "grab<float>");
        assert_eq!(function_name("main.main"), "main.main");
    }

    #[test]
    fn a_short_name_has_no_template_arguments_parameters_or_return_type() {
        let cases = [
            ("_ZN2at6native6kernelILi4EfEEviT0_", "at::native::kernel"),
            (
                "void at::native::(anonymous namespace)::k<4, F<float>>(int, F<float>)",
                "at::native::k",
            ),
            ("std::enable_if<(3 > 2), void>::type gemm<float>(float const*)", "gemm"),
            ("run()::{lambda(int)#1}::operator()(int) const", "run::{lambda}::operator()"),
            ("Matrix<float>::operator<<(int)", "Matrix::operator<<"),
            ("operator new(unsigned long)", "operator new"),
            ("<app::Pool<T> as core::ops::Drop>::drop", "app::Pool::drop"),
            ("my_operator(int)", "my_operator"),
            ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
            ("a name with spaces", "a name with spaces"),
            ("<unclosed", "unclosed"),
            ("()", "()"),
        ];
        for (name, expected) in cases {
            assert_eq!(short_name(name), expected);
        }
    }
}
