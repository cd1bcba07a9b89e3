//! Compares names as people type them.

/// Longer than any name in the table. Only so much of a mistyped name is compared.
const MAX_NAME: usize = 64;

fn fold(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() })
}

/// Whether two names differ only in case, and in `-` for `_`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    fold(a).eq(fold(b))
}

/// How unlike two names are: the share of their bytes, in thousandths, that lie outside their
/// longest common subsequence. Unlike an edit distance, it finds `eager_limit` from `eager`.
pub(super) fn distance(a: &str, b: &str) -> usize {
    let mut common = [0; MAX_NAME + 1];
    for x in fold(a).take(MAX_NAME) {
        let mut diagonal = 0;
        for (i, y) in fold(b).take(MAX_NAME).enumerate() {
            let longest = if x == y { diagonal + 1 } else { common[i].max(common[i + 1]) };
            diagonal = core::mem::replace(&mut common[i + 1], longest);
        }
    }
    1000 - 2000 * common[b.len().min(MAX_NAME)] / (a.len() + b.len()).max(1)
}
