//! Matches a kernel's name in an export with its name in a log.
//!
//! `ncu` and a demangler spell one name differently: `ncu` drops namespaces unless asked, writes
//! `<unnamed>` and `(int)4`, and puts `const` and `*` elsewhere.

/// The function's own name, with no return type, namespace, template or parameters.
pub(super) fn base(name: &str) -> String {
    let name = name.replace("(anonymous namespace)", "").replace("<unnamed>", "");
    let (mut depth, mut outside) = (0_u32, String::new());
    for letter in name.chars() {
        match letter {
            '<' | '{' | '[' => depth += 1,
            '>' | '}' | ']' => depth = depth.saturating_sub(1),
            '(' if depth == 0 => break,
            _ if depth == 0 => outside.push(letter),
            _ => {}
        }
    }
    outside.trim_end().rsplit([' ', ':']).next().unwrap_or_default().to_owned()
}

/// The words and numbers of a name in order, less those that the two spellings disagree on.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut name = name.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    for cast in ["(int)", "(bool)", "(unsigned int)", "(long)", "(unsigned long)"] {
        // Before a digit it is a cast; elsewhere it is a parameter list.
        for digit in '0'..='9' {
            name = name.replace(&format!("{cast}{digit}"), &digit.to_string());
        }
    }
    name.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter))
        .filter_map(|word| word.rsplit(':').next())
        .map(|word| match word {
            "true" => "1",
            "false" => "0",
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                word.trim_end_matches(['u', 'l'])
            }
            _ => word,
        })
        .filter(|word| !["", "void", "const"].contains(word))
        .map(str::to_owned)
        .collect()
}

/// The same up to the parameters, for which `ncu` writes a template's `T1` and `T2`.
pub(super) fn words_before_parameters(name: &str) -> Vec<String> {
    let mut depth = 0_i32;
    let opening = name.char_indices().rev().find(|&(_, letter)| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    });
    words(opening.filter(|_| name.ends_with(')')).map_or(name, |(at, _)| &name[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_function_in_a_signature() {
        assert_eq!(base("void at::(anonymous namespace)::fill<4, F<float(int)>>(int)"), "fill");
        assert_eq!(base("ampere_sgemm_128x64_nn"), "ampere_sgemm_128x64_nn");
    }

    #[test]
    fn two_spellings_have_the_same_words() {
        let profiled = "void <unnamed>::scale<(int)4, (bool)1, Op<float>>(const float *, int)";
        let demangled = "void ns::scale<4u, true, ns::Op<float> >(float const*, int)";
        assert_eq!(words(profiled), words(demangled));
        assert_ne!(words("scale<4>(int)"), words("scale<2>(int)"));
        assert_eq!(words_before_parameters("void k<float>(T1 *)"), ["k", "float"]);
    }
}
