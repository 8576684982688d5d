//! The syntax of `sasl.jaas.config`: `MODULE FLAG OPTION="VALUE" … ;`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\b").expect("a valid pattern")
});
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"#)
        .expect("a valid pattern")
});
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)").expect("a valid pattern"));

pub struct Login {
    /// Without its package.
    pub module: String,
    pub options: Vec<(String, String)>,
}

/// `None` unless it is one login module. The last semicolon, which is often forgotten, may be missing.
pub fn parse(text: &str) -> Option<Login> {
    let head = HEAD.captures(text)?;
    let (mut rest, mut options) = (&text[head[0].len()..], Vec::new());
    while let Some(option) = OPTION.captures(rest) {
        let value = option.get(2).or(option.get(3)).or(option.get(4))?.as_str();
        options.push((option[1].into(), ESCAPE.replace_all(value, unescape).into()));
        rest = &rest[option[0].len()..];
    }
    let module = head[1].rsplit('.').next()?.into();
    ["", ";"].contains(&rest.trim()).then_some(Login { module, options })
}

/// As Java's `StreamTokenizer` does, with which Kafka reads the line.
fn unescape(escape: &Captures<'_>) -> String {
    let control = || "abtnvfr".find(&escape[1]).map(|at| at as u8 + 7);
    let code = u8::from_str_radix(&escape[1], 8).ok().or_else(control);
    code.map_or_else(|| escape[1].into(), |code| char::from(code).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_in_each_way_of_quoting() {
        let login =
            parse(r#"a.b.PlainLoginModule REQUIRED username = 'u 1'password="p\"; \\\t\101'" x=y.z ;"#)
                .unwrap();
        let options: Vec<_> = login.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(login.module, "PlainLoginModule");
        assert_eq!(options, ["username=u 1", "password=p\"; \\\tA'", "x=y.z"]);
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "",
            "M",
            r#"M username="u";"#,
            r#"M required a="open;"#,
            "M required; N required;",
            "M required a=“b c”;",
        ] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
