//! A look at a manifest's brackets before the YAML parser gets it.
//!
//! That parser takes time in proportion to the length times the depth, and checks the depth last.

/// How deep a manifest's brackets may go.
pub const MAX_DEPTH: usize = 128;

/// Where the first bracket past [`MAX_DEPTH`] is. Those in quotes and comments count too.
pub fn too_deep(yaml: &str) -> Option<usize> {
    let mut depth = 0_usize;
    yaml.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Manifest;

    #[test]
    fn only_brackets_that_stay_open_add_up() {
        assert_eq!(too_deep(&("{a: [1]}".repeat(1000) + &"[".repeat(MAX_DEPTH))), None);
        assert_eq!(too_deep(&format!("]]{}", "[".repeat(MAX_DEPTH + 1))), Some(2 + MAX_DEPTH));
    }

    #[test]
    fn a_manifest_of_brackets_is_refused_unparsed() {
        let error = Manifest::parse(&"{".repeat(Manifest::MAX_BYTES)).unwrap_err();
        assert!(error.message.contains("brackets are open"), "{error}");
        assert_eq!(error.place, MAX_DEPTH..MAX_DEPTH + 1);
    }
}
