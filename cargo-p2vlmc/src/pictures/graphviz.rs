//! Users' text, as Graphviz takes it.

/// Graphviz reads backslashes and HTML entities inside a label, too.
pub fn dot_string(text: &str) -> String {
    let escaped =
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::dot_string("a\"]; \\N &lt;\r\nb\\"), r#""a\"]; \\N &amp;lt; \nb\\""#);
    }
}
